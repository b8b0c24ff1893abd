// Has MIOpen time its kernels for the forward convolution of `large_images`, and note the winner in its database.

#include "../../libraries/dnn.h"

// Carmine's cuDNN has loaded the library.
template <class... Arguments>
void call(const std::string& name, Arguments... arguments) {
    void* const function = dlsym(dlopen("libMIOpen.so.1", RTLD_NOW | RTLD_NOLOAD), ("miopen" + name).c_str());
    OK(reinterpret_cast<int (*)(Arguments...)>(function)(arguments...));
}

void* create(const std::string& kind) {
    void* made = nullptr;
    call("Create" + kind, &made);
    return made;
}

void* describe(const Tensor& tensor) {
    constexpr int f32 = 1;
    void* const descriptor = create("TensorDescriptor");
    call("Set4dTensorDescriptor", descriptor, f32, tensor.sizes[0], tensor.sizes[1], tensor.sizes[2], tensor.sizes[3]);
    return descriptor;
}

TEST(search) {
    constexpr int normal_search = 1;
    const Tensor x(some({3, 4, 13, 12})), w(some({5, 4, 3, 3})), y(some({3, 5, 13, 12}));
    void* const convolution = create("ConvolutionDescriptor");
    call("InitConvolutionDescriptor", convolution, 0, 1, 1, 1, 1, 1, 1);
    call("SetConvolutionFindMode", convolution, normal_search);
    int count = 0;
    size_t winner[2];
    call("FindConvolutionForwardAlgorithm", create(""), describe(x), x.data, describe(w), w.data, convolution,
         describe(y), y.data, 1, &count, winner, nullptr, size_t(0), false);
    EQUAL(count, 1);
}
