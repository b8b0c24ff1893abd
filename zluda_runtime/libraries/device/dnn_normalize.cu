// Batch normalisation and local response normalisation.

#include "dnn/math.h"
#include "dnn/reduction.h"

// `squares` is the sum of the squared distances from the mean.
template <class F>
struct Moments {
    F count, mean, squares;
};

// The offsets are in x, in y, and in each of the parameters. Whichever results are null are left out.
template <class T>
struct BatchNormForward {
    Reduction<3> reduction;
    const T* x;
    T* y;
    const Wide<T> *scale, *bias;
    Wide<T> *running_mean, *running_variance, *saved_mean, *saved_inverse;
    Blend blend, running;
    Real epsilon;
    u32 is_training;
};

template <class T>
INLINE void batch_norm_forward(const BatchNormForward<T>& a) {
    using F = Wide<T>;
    const Lane lane(a.reduction);
    const u32 channel = lane.base[2];
    const auto load = [&](auto at) LAMBDA { return a.x[at[0]]; };
    Moments<F> all{};
    F mean, variance;
    if (a.is_training) {
        // Each thread measures from its own first element, so that a large mean does not cancel the variance.
        const auto accumulate = [&] LAMBDA {
            F origin = 0, sum = 0, squares = 0;
            lane.each(load, [&](auto, T x) LAMBDA {
                origin = all.count++ == 0 ? F(x) : origin;
                const F distance = F(x) - origin;
                sum += distance, squares += distance * distance;
            });
            const F shift = sum / max(all.count, F(1));
            all.mean = origin + shift, all.squares = squares - sum * shift;
        };
        const auto merge = [](Moments<F> x, Moments<F> y) LAMBDA {
            const F count = x.count + y.count, share = y.count / max(count, F(1)), gap = y.mean - x.mean;
            return Moments<F>{count, x.mean + gap * share, x.squares + y.squares + gap * share * x.count * gap};
        };
        if (!lane.total(all, accumulate, merge)) return;
        mean = all.mean, variance = (all.squares < 0 ? 0 : all.squares) / all.count;
    } else {
        if (!lane.has_result()) return;
        mean = a.running_mean[channel], variance = a.running_variance[channel];
    }
    const F inverse = 1 / root(variance + a.epsilon.template as<F>());
    if (a.is_training && lane.leads()) {
        if (a.saved_mean) a.saved_mean[channel] = mean, a.saved_inverse[channel] = inverse;
        if (a.running_mean) {
            a.running.store(a.running_mean[channel], mean);
            a.running.store(a.running_variance[channel], variance * all.count / max(all.count - 1, F(1)));
        }
    }
    if (!a.y) return;
    const F factor = a.scale[channel] * inverse, bias = a.bias[channel];
    lane.each(load, [&](auto at, T x) LAMBDA { a.blend.store(a.y[at[1]], (F(x) - mean) * factor + bias); });
}
ENTRIES(batch_norm_forward, BatchNormForward)

// The offsets are in x, dy, dx, and each of the parameters.
template <class T>
struct BatchNormBackward {
    Reduction<4> reduction;
    const T *x, *dy;
    T* dx;
    const Wide<T> *scale, *mean, *inverse;
    Wide<T> *scale_gradient, *bias_gradient;
    Blend blend, parameters;
};

template <class T>
INLINE void batch_norm_backward(const BatchNormBackward<T>& a) {
    using F = Wide<T>;
    const Lane lane(a.reduction);
    const u32 channel = lane.has_result() ? lane.base[3] : 0;
    const F mean = a.mean[channel], inverse = a.inverse[channel], factor = a.scale[channel] * inverse;
    const auto load = [&](auto at) LAMBDA { return Array<T, 2>{a.x[at[0]], a.dy[at[1]]}; };
    Array<F, 2> sums{};
    const auto accumulate = [&] LAMBDA {
        lane.each(load, [&](auto, auto pair) LAMBDA {
            sums[0] += F(pair[1]), sums[1] += F(pair[1]) * (F(pair[0]) - mean);
        });
    };
    if (!lane.total(sums, accumulate, add)) return;
    if (lane.leads()) {
        a.parameters.store(a.bias_gradient[channel], sums[0]);
        a.parameters.store(a.scale_gradient[channel], sums[1] * inverse);
    }
    const F share = F(1) / a.reduction.reduced.count;
    const F offset = sums[0] * share, slope = sums[1] * inverse * inverse * share;
    lane.each(load, [&](auto at, auto pair) LAMBDA {
        a.blend.store(a.dx[at[2]], factor * (F(pair[1]) - offset - (F(pair[0]) - mean) * slope));
    });
}
ENTRIES(batch_norm_backward, BatchNormBackward)

// The offsets are in the result, x and dy, and the last is the channel's number.
template <class T>
struct LocalResponse {
    Walk<4> walk;
    T* result;
    const T *x, *dy;
    // From channel to channel.
    i32 x_stride, dy_stride;
    i32 channels, behind, ahead;
    // `alpha` has been divided by the window's size.
    Real alpha, beta, bias;
    Blend blend;

    using F = Wide<T>;

    // Calls `body` with the distances from `first` to `last` that lead from the channel to another.
    template <class Body>
    INLINE void for_each_near(i32 channel, i32 first, i32 last, Body body) const {
#pragma nounroll
        for (i32 distance = first; distance <= last; distance++)
            if (u32(channel + distance) < u32(channels)) body(distance);
    }

    INLINE F energy(u32 offset, i32 channel) const {
        F sum = 0;
        for_each_near(channel, -behind, ahead, [&](i32 distance) LAMBDA {
            const F element = F(x[offset + distance * x_stride]);
            sum += element * element;
        });
        return bias.as<F>() + alpha.as<F>() * sum;
    }
};

template <class T>
INLINE void local_response_forward(const LocalResponse<T>& a) {
    using F = Wide<T>;
    a.walk.each([&](auto at) LAMBDA { return a.x[at[1]]; }, [&](auto at, T x) LAMBDA {
        a.blend.store(a.result[at[0]], F(x) * pow(a.energy(at[1], at[3]), -a.beta.template as<F>()));
    });
}
ENTRIES(local_response_forward, LocalResponse)

template <class T>
INLINE void local_response_backward(const LocalResponse<T>& a) {
    using F = Wide<T>;
    const F beta = a.beta.template as<F>();
    a.walk.each([&](auto at) LAMBDA { return a.x[at[1]]; }, [&](auto at, T x) LAMBDA {
        F sum = 0;
        a.for_each_near(at[3], -a.ahead, a.behind, [&](i32 distance) LAMBDA {
            const u32 other = at[1] + distance * a.x_stride;
            const F energy = a.energy(other, at[3] + distance), dy = F(a.dy[at[2] + distance * a.dy_stride]);
            const F through_energy = 2 * a.alpha.template as<F>() * beta * F(x) * F(a.x[other]) / energy;
            sum += dy * pow(energy, -beta) * ((distance == 0) - through_energy);
        });
        a.blend.store(a.result[at[0]], sum);
    });
}
ENTRIES(local_response_backward, LocalResponse)
