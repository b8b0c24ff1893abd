// What the tests of cuDNN share. Expected values come from the definitions, and gradients from differences of those.

#pragma once

#include <cudnn.h>

#include <numeric>
#include <utility>

#include "matrix.h"

using Index = std::vector<int>;
using Type = cudnnDataType_t;

constexpr Type F16 = CUDNN_DATA_HALF, BF16 = CUDNN_DATA_BFLOAT16, F32 = CUDNN_DATA_FLOAT, F64 = CUDNN_DATA_DOUBLE;

inline const cudnnHandle_t dnn = [] { return GET(cudnnHandle_t, cudnnCreate); }();

template <class T, auto create, auto destroy>
struct Descriptor {
    T handle = nullptr;

    Descriptor() { OK(create(&handle)); }
    Descriptor(const Descriptor&) = delete;
    ~Descriptor() { OK(destroy(handle)); }
    operator T() const { return handle; }
};

// Declares one, as in `DESCRIPTOR(Pooling, pooling)`.
#define DESCRIPTOR(Kind, name) \
    const Descriptor<cudnn##Kind##Descriptor_t, cudnnCreate##Kind##Descriptor, cudnnDestroy##Kind##Descriptor> name {}

struct AtEnd {
    std::function<void()> action;

    explicit AtEnd(std::function<void()> action) : action(action) {}
    ~AtEnd() { action(); }
};

// Names the variant in which the checks of this scope failed, if any did.
#define VARIANT(text)                                                          \
    const AtEnd variant_end([&, before = failed_checks] {                      \
        if (failed_checks > before) std::cout << "  in " << text << std::endl; \
    })

inline int count_of(const Index& sizes) { return std::accumulate(sizes.begin(), sizes.end(), 1, std::multiplies()); }

// With the last axis fastest.
inline void for_each_index(const Index& sizes, const std::function<void(const Index&)>& body) {
    Index at(sizes.size());
    for (int left = count_of(sizes); left--;) {
        body(at);
        for (int axis = at.size(); axis-- && ++at[axis] == sizes[axis];) at[axis] = 0;
    }
}

// A tensor on the host. An axis of size 1 broadcasts.
struct Values {
    Index sizes;
    std::vector<double> data;

    Values(const Index& sizes = {1}, double value = 0) : sizes(sizes), data(count_of(sizes), value) {}

    int offset(const Index& at) const {
        int offset = 0;
        for (size_t axis = 0; axis < sizes.size(); axis++) offset = offset * sizes[axis] + at[axis] % sizes[axis];
        return offset;
    }
    double& operator[](const Index& at) { return data[offset(at)]; }
    double operator[](const Index& at) const { return data[offset(at)]; }

    Values map(const std::function<double(double, const Index&)>& change) const {
        Values result(sizes);
        for_each_index(sizes, [&](const Index& at) { result[at] = change((*this)[at], at); });
        return result;
    }
    Values map(const std::function<double(double)>& change) const {
        return map([&](double x, const Index&) { return change(x); });
    }

    // Along the axes on which `kept` has size 1.
    Values sum(const Index& kept) const {
        Values result(kept);
        for_each_index(sizes, [&](const Index& at) { result[at] += (*this)[at]; });
        return result;
    }
};

inline Values operator*(double factor, const Values& a) {
    return a.map([&](double x) { return factor * x; });
}
inline Values operator+(const Values& a, const Values& b) {
    return a.map([&](double x, const Index& at) { return x + b[at]; });
}
inline Values operator*(const Values& a, const Values& b) {
    return a.map([&](double x, const Index& at) { return x * b[at]; });
}

// Odd eighths between -2 and 2, which every type holds exactly, and which avoid the kinks of activations.
inline Values some(const Index& sizes) {
    static unsigned state = 1;
    return Values(sizes).map([](double) { return ((state = state * 1103515245 + 12345) >> 16 & 15) / 4.0 - 1.875; });
}

inline double dot(const Values& a, const Values& b) {
    return std::inner_product(a.data.begin(), a.data.end(), b.data.begin(), 0.0);
}

// Of a loss that reads `x`, which is changed for a moment.
inline Values gradient(Values& x, const std::function<double()>& loss) {
    constexpr double step = 1e-5;
    return Values(x).map([&](double value, const Index& at) {
        x[at] = value + step;
        const double above = loss();
        x[at] = value - step;
        const double below = loss();
        x[at] = value;
        return (above - below) / (2 * step);
    });
}

// Calls `body` with a value of the type.
template <class Body>
auto with_element(Type type, Body body) {
    return type == F16 ? body(__half()) : type == BF16 ? body(__nv_bfloat16()) : type == F32 ? body(0.f) : body(0.);
}

inline Type wide(Type type) { return type == F64 ? F64 : F32; }

inline size_t size_of(Type type) {
    return with_element(type, [](auto element) { return sizeof element; });
}

// That of f64 leaves room for the error of `gradient`.
inline double tolerance(Type type) { return type == F16 ? 4e-3 : type == BF16 ? 3e-2 : type == F32 ? 5e-5 : 1e-8; }

inline void store(Type type, void* memory, const std::vector<double>& values) {
    with_element(type, [&](auto element) {
        std::vector<decltype(element)> elements;
        for (double value : values) elements.push_back(Element<decltype(element)>::from(value));
        OK(cuMemcpyHtoD(CUdeviceptr(memory), elements.data(), values.size() * sizeof element));
        OK(cuStreamSynchronize(nullptr));
        return 0;
    });
}

inline std::vector<double> load(Type type, const void* memory, size_t count) {
    return with_element(type, [&](auto element) {
        std::vector<double> values;
        for (auto each : to_host<decltype(element)>(CUdeviceptr(memory), count))
            values.push_back(Element<decltype(element)>::widen(each).real());
        return values;
    });
}

// Device memory, which starts as NaN in every type.
struct Space {
    size_t size;
    void* data;

    explicit Space(size_t size) : size(size), data(reinterpret_cast<void*>(GET(CUdeviceptr, cuMemAlloc, size + 1))) {
        OK(cuMemsetD8(CUdeviceptr(data), 0xff, size));
        OK(cuStreamSynchronize(nullptr));
    }
    Space(const Space&) = delete;
    ~Space() { OK(cuMemFree(CUdeviceptr(data))); }
};

// A factor such as alpha, in the precision that goes with a tensor's type.
struct Factor {
    Type type;
    double value;
    float narrow = value;

    operator const void*() const { return type == F64 ? static_cast<const void*>(&value) : &narrow; }
};

enum Layout { NCHW, NHWC, GAPS };

inline Index strides_of(const Index& sizes, Layout layout) {
    Index order(sizes.size()), strides(sizes.size());
    std::iota(order.begin(), order.end(), 0);
    if (layout == NHWC) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
    for (int at = order.size(), stride = 1; at--; stride = stride * sizes[order[at]] + (layout == GAPS))
        strides[order[at]] = stride;
    return strides;
}

// It stands for its descriptor. Reading it checks that the gaps are untouched.
struct Tensor {
    static constexpr double filler = 96;
    Type type;
    Index sizes, strides;
    Space space;
    void* data = space.data;
    DESCRIPTOR(Tensor, descriptor);

    Tensor(const Values& values, Type type = F32, Layout layout = NCHW)
        : type(type), sizes(values.sizes), strides(strides_of(sizes, layout)), space(span() * size_of(type)) {
        OK(cudnnSetTensorNdDescriptor(descriptor, type, sizes.size(), sizes.data(), strides.data()));
        write(values);
    }
    operator cudnnTensorDescriptor_t() const { return descriptor; }

    size_t span() const { return size_t(sizes[0]) * strides[0]; }
    int offset(const Index& at) const { return std::inner_product(at.begin(), at.end(), strides.begin(), 0); }

    void write(const Values& values) const {
        std::vector<double> memory(span(), filler);
        for_each_index(sizes, [&](const Index& at) { memory[offset(at)] = values[at]; });
        store(type, data, memory);
    }

    Values read() const {
        std::vector<double> memory = load(type, data, span());
        const Values values = Values(sizes).map([&](double, const Index& at) {
            return std::exchange(memory[offset(at)], filler);
        });
        CHECK(std::count(memory.begin(), memory.end(), filler) == long(span()));
        return values;
    }
};

// A result that must not be read before it is written.
inline Values garbage(const Index& sizes) { return Values(sizes, NAN); }

// The two arguments that most functions take for a tensor.
#define BOTH(tensor) tensor, tensor.data

inline void expect_values(const Values& actual, const Values& expected, Type type, const char* text, int line) {
    const auto column = [](const Values& values) {
        return Matrix(values.data.size(), 1, [&](int i, int) { return values.data[i]; });
    };
    expect_near(column(actual), column(expected), tolerance(type), text, line);
}

#define HAS(tensor, ...) expect_values(tensor.read(), __VA_ARGS__, tensor.type, #tensor, __LINE__)
// For what was computed from tensors of a narrower type.
#define HAS_WITHIN(type, tensor, ...) expect_values(tensor.read(), __VA_ARGS__, type, #tensor, __LINE__)

inline Values relu(const Values& x) {
    return x.map([](double x) { return std::max(x, 0.0); });
}
