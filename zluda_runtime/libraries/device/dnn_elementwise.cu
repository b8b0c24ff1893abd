// Kernels that treat each element alone. The result is the first tensor of each walk.

#include "dnn/math.h"

template <class From, class To>
struct Convert {
    Walk<2> walk;
    To* to;
    const From* from;
    Blend blend;
};

template <class From, class To>
INLINE void convert(const Convert<From, To>& a) {
    using F = decltype(Wide<From>() * Wide<To>());
    a.walk.each([&](auto at) LAMBDA { return a.from[at[1]]; },
                [&](auto at, From x) LAMBDA { a.blend.store(a.to[at[0]], F(Wide<From>(x))); });
}

#define CONVERT(From, To) ENTRY(convert_##From##_##To, Convert<From, To>) { convert(argument); }
#define CONVERT_FROM(From) CONVERT(From, f16) CONVERT(From, bf16) CONVERT(From, f32) CONVERT(From, f64)
CONVERT_FROM(f16)
CONVERT_FROM(bf16)
CONVERT_FROM(f32)
CONVERT_FROM(f64)

template <class T>
struct Fill {
    Walk<1> walk;
    T* to;
    Real value;
};

template <class T>
INLINE void fill(const Fill<T>& a) {
    a.walk.each([&](auto) LAMBDA { return T(a.value.template as<Wide<T>>()); },
                [&](auto at, T x) LAMBDA { a.to[at[0]] = x; });
}
ENTRIES(fill, Fill)

// Brings words from the host in a way that a graph can repeat.
struct Upload {
    u32* to;
    u32 count, words[224];
};

ENTRY(upload, Upload) {
    if (thread_index() < argument.count) argument.to[thread_index()] = argument.words[thread_index()];
}

enum class Operator : u32 { Add, Multiply, Minimum, Maximum, Root, Not };

template <class T>
struct Combine {
    Walk<3> walk;
    T* to;
    const T* operands[2];
    Real factors[2];
    Blend blend;
    Operator op;
    u32 keeps_nan;
};

template <class T>
INLINE void combine(const Combine<T>& a) {
    using F = Wide<T>;
    const auto load = [&](auto at) LAMBDA { return Array<T, 2>{a.operands[0][at[1]], a.operands[1][at[2]]}; };
    a.walk.each(load, [&](auto at, auto operands) LAMBDA {
        const F x = a.factors[0].template as<F>() * F(operands[0]), y = a.factors[1].template as<F>() * F(operands[1]);
        const bool gives_nan = a.keeps_nan && (x != x || y != y);
        F result = x + y;
        switch (a.op) {
            case Operator::Add: break;
            case Operator::Multiply: result = x * y; break;
            case Operator::Minimum: result = gives_nan ? result : min(x, y); break;
            case Operator::Maximum: result = gives_nan ? result : max(x, y); break;
            case Operator::Root: result = root(x); break;
            case Operator::Not: result = 1 - x; break;
        }
        a.blend.store(a.to[at[0]], result);
    });
}
ENTRIES(combine, Combine)

struct Activation {
    enum : u32 { Identity, Relu, Sigmoid, Tanh, Elu, Swish } function;
    u32 keeps_nan;
    // The coefficient is ReLU's slope below its lower bound, ELU's alpha, or swish's beta.
    Real lower, upper, coefficient;

    template <class F>
    INLINE F of(F x) const {
        const F c = coefficient.as<F>(), low = lower.as<F>();
        switch (function) {
            case Identity: return x;
            case Relu:
                if (x > low) return min(x, upper.as<F>());
                return c != 0 || (keeps_nan && x != x) ? low + c * (x - low) : low;
            case Sigmoid: return sigmoid(x);
            case Tanh: return tanh(x);
            case Elu: return x > 0 ? x : c * expm1(x);
            case Swish: return x * sigmoid(c * x);
        }
    }

    // Only swish needs x, so that the others may have worked in place.
    template <class F>
    INLINE F gradient(F x, F y, F dy) const {
        const F c = coefficient.as<F>();
        switch (function) {
            case Identity: return dy;
            case Relu: return y > lower.as<F>() && y < upper.as<F>() ? dy : 0;
            case Sigmoid: return dy * y * (1 - y);
            case Tanh: return dy * (1 - y * y);
            case Elu: return y > 0 ? dy : dy * (y + c);
            case Swish: return dy * sigmoid(c * x) * (1 + c * x * sigmoid(-c * x));
        }
    }
};

// The activation of a weighted sum. Missing terms are null.
template <class T>
struct Activate {
    Walk<4> walk;
    T* to;
    const T* terms[3];
    Real factors[3];
    Activation activation;
    Blend blend;
};

template <class T>
INLINE void activate(const Activate<T>& a) {
    using F = Wide<T>;
    const auto load = [&](auto at) LAMBDA {
        Array<T, 3> terms;
        for (int i = 0; i < 3; i++) terms[i] = a.terms[i] ? a.terms[i][at[i + 1]] : T(0);
        return terms;
    };
    a.walk.each(load, [&](auto at, auto terms) LAMBDA {
        F sum = 0;
        for (int i = 0; i < 3; i++) sum += a.factors[i].template as<F>() * F(terms[i]);
        a.blend.store(a.to[at[0]], a.activation.of(sum));
    });
}
ENTRIES(activate, Activate)

template <class T>
struct ActivateBackward {
    Walk<4> walk;
    T* dx;
    const T *x, *y, *dy;
    Activation activation;
    Blend blend;
};

template <class T>
INLINE void activate_backward(const ActivateBackward<T>& a) {
    using F = Wide<T>;
    const auto load = [&](auto at) LAMBDA { return Array<T, 3>{a.x[at[1]], a.y[at[2]], a.dy[at[3]]}; };
    a.walk.each(load, [&](auto at, auto values) LAMBDA {
        a.blend.store(a.dx[at[0]], a.activation.gradient(F(values[0]), F(values[1]), F(values[2])));
    });
}
ENTRIES(activate_backward, ActivateBackward)

// Number `index` of the SplitMix64 sequence that starts at `seed`.
INLINE u64 split_mix(u64 seed, u64 index) {
    u64 bits = seed + (index + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

// The state is a seed, and how many keys have been drawn.
struct DrawKey {
    u64 *state, *key;
};

ENTRY(draw_key, DrawKey) {
    if (thread_index() == 0) *argument.key = split_mix(argument.state[0], argument.state[1]++);
}

// The mask follows from the key and an element's number, which is the walk's last offset.
template <class T>
struct Dropout {
    Walk<3> walk;
    T* to;
    const T* from;
    const u64* key;
    // The probability, as a multiple of 2^-32.
    u64 threshold;
    Real scale;
};

template <class T>
INLINE void dropout(const Dropout<T>& a) {
    using F = Wide<T>;
    const u64 key = *a.key;
    a.walk.each([&](auto at) LAMBDA { return a.from[at[1]]; }, [&](auto at, T x) LAMBDA {
        a.to[at[0]] = T(split_mix(key, at[2]) >> 32 < a.threshold ? 0 : F(x) * a.scale.template as<F>());
    });
}
ENTRIES(dropout, Dropout)
