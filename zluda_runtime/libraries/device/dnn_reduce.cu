// Reductions and softmax.

#include "dnn/math.h"
#include "dnn/reduction.h"

// These are in the order of cuDNN's own.
enum class Operator : u32 { Sum, Product, Minimum, Maximum, Magnitude, Mean, Norm1, Norm2, NonzeroProduct };
enum class Type : u32 { F16, Bf16, F32, F64 };

// The offsets are in x, in the result, among the reduced elements, and in the indices.
template <class T>
struct Reduce {
    Reduction<4> reduction;
    const T* x;
    void* result;
    u32* indices;
    Blend blend;
    Type result_type;
    Operator op;
    u32 keeps_nan;

    INLINE void store(u32 offset, Wide<T> value) const {
        switch (result_type) {
            case Type::F16: return blend.store(static_cast<f16*>(result)[offset], value);
            case Type::Bf16: return blend.store(static_cast<bf16*>(result)[offset], value);
            case Type::F32: return blend.store(static_cast<f32*>(result)[offset], value);
            case Type::F64: return blend.store(static_cast<f64*>(result)[offset], value);
        }
    }

    // `term` makes what `merge` takes from an element and its number. `finish` gets the total and the result's place.
    template <class V, class Term, class Merge, class Finish>
    INLINE void run(V value, Term term, Merge merge, Finish finish) const {
        const Lane lane(reduction);
        const auto accumulate = [&] LAMBDA {
            lane.each([&](auto at) LAMBDA { return x[at[0]]; },
                      [&](auto at, T element) LAMBDA { value = merge(value, term(Wide<T>(element), at[2])); });
        };
        if (lane.total(value, accumulate, merge) && lane.leads()) finish(value, lane.base);
    }
};

template <class T>
INLINE void reduce_sum(const Reduce<T>& a) {
    using F = Wide<T>;
    const auto term = [&](F x, u32) LAMBDA {
        return a.op == Operator::Norm1 ? abs(x) : a.op == Operator::Norm2 ? x * x : x;
    };
    a.run(F(0), term, add, [&](F sum, auto at) LAMBDA {
        if (a.op == Operator::Mean) sum /= a.reduction.reduced.count;
        a.store(at[1], a.op == Operator::Norm2 ? root(sum) : sum);
    });
}
ENTRIES(reduce_sum, Reduce)

template <class T>
INLINE void reduce_product(const Reduce<T>& a) {
    using F = Wide<T>;
    const auto term = [&](F x, u32) LAMBDA { return a.op == Operator::NonzeroProduct && x == 0 ? 1 : x; };
    a.run(F(1), term, [](F x, F y) LAMBDA { return x * y; }, [&](F all, auto at) LAMBDA { a.store(at[1], all); });
}
ENTRIES(reduce_product, Reduce)

template <class F>
struct Candidate {
    F value;
    u32 index;
};

// A minimum is the maximum of the negated elements. Of equal ones the first wins.
template <class T>
INLINE void reduce_extreme(const Reduce<T>& a) {
    using F = Wide<T>;
    const F sign = a.op == Operator::Minimum ? -1 : 1;
    const auto term = [&](F x, u32 index) LAMBDA {
        const F value = a.op == Operator::Magnitude ? abs(x) : sign * x;
        return Candidate<F>{x != x && !a.keeps_nan ? -infinity<F> : value, index};
    };
    const auto better = [](Candidate<F> x, Candidate<F> y) LAMBDA {
        const bool x_is_nan = x.value != x.value, y_is_nan = y.value != y.value;
        const bool is_tie = x.value == y.value || (x_is_nan && y_is_nan);
        const bool keeps_x = is_tie ? x.index < y.index : x_is_nan || x.value > y.value;
        return Candidate<F>{keeps_x ? x.value : y.value, keeps_x ? x.index : y.index};
    };
    a.run(Candidate<F>{-infinity<F>, ~0u}, term, better, [&](Candidate<F> best, auto at) LAMBDA {
        a.store(at[1], sign * best.value);
        if (a.indices) a.indices[at[3]] = best.index;
    });
}
ENTRIES(reduce_extreme, Reduce)

// The offsets are in the result and in the two inputs: x twice going forward, and y and dy going back.
template <class T>
struct Softmax {
    Reduction<3> reduction;
    T* result;
    const T* inputs[2];
    Blend blend;
    u32 is_log;
};

// The sum of the exponentials is `scaled` times that of `largest`.
template <class F>
struct Exponentials {
    F largest, scaled;
};

template <class T>
INLINE void softmax_forward(const Softmax<T>& a) {
    using F = Wide<T>;
    using Sum = Exponentials<F>;
    const auto merge = [](Sum x, Sum y) LAMBDA {
        const F largest = max(x.largest, y.largest);
        return Sum{largest, x.scaled * exp(x.largest - largest) + y.scaled * exp(y.largest - largest)};
    };
    const auto load = [&](auto at) LAMBDA { return a.inputs[0][at[1]]; };
    const Lane lane(a.reduction);
    // A finite start lets elements be minus infinity.
    Sum sum{F(sizeof(F) == sizeof(f64) ? -__DBL_MAX__ : -__FLT_MAX__), 0};
    const auto accumulate = [&] LAMBDA { lane.each(load, [&](auto, T x) LAMBDA { sum = merge(sum, {F(x), 1}); }); };
    if (!lane.total(sum, accumulate, merge)) return;
    const F logarithm = log(sum.scaled), inverse = 1 / sum.scaled;
    lane.each(load, [&](auto at, T x) LAMBDA {
        const F shifted = F(x) - sum.largest;
        a.blend.store(a.result[at[0]], a.is_log ? shifted - logarithm : exp(shifted) * inverse);
    });
}
ENTRIES(softmax_forward, Softmax)

template <class T>
INLINE void softmax_backward(const Softmax<T>& a) {
    using F = Wide<T>;
    const auto load = [&](auto at) LAMBDA { return Array<T, 2>{a.inputs[0][at[1]], a.inputs[1][at[2]]}; };
    const Lane lane(a.reduction);
    F sum = 0;
    const auto accumulate = [&] LAMBDA {
        lane.each(load, [&](auto, auto pair) LAMBDA { sum += F(pair[1]) * (a.is_log ? 1 : F(pair[0])); });
    };
    if (!lane.total(sum, accumulate, add)) return;
    lane.each(load, [&](auto at, auto pair) LAMBDA {
        const F y = F(pair[0]), dy = F(pair[1]);
        a.blend.store(a.result[at[0]], a.is_log ? dy - exp(y) * sum : y * (dy - sum));
    });
}
ENTRIES(softmax_backward, Softmax)
