// Convolution and its gradients, by definition.

#pragma once

#include "dnn.h"

enum Direction { FORWARD, DATA, FILTER };

struct Problem {
    Index x, w, padding, strides, dilations;
    Type type = F32;
    Layout layout = NCHW;
    cudnnConvolutionMode_t mode = CUDNN_CROSS_CORRELATION;
    // Only the backend can have other padding after the inputs.
    Index after = padding;

    int groups() const { return x[1] / w[1]; }
    Layout filter_layout() const { return layout == NHWC ? NHWC : NCHW; }

    Index y() const {
        Index y = {x[0], w[0]};
        for (size_t i = 0; i < strides.size(); i++)
            y.push_back((x[i + 2] + padding[i] + after[i] - (w[i + 2] - 1) * dilations[i] - 1) / strides[i] + 1);
        return y;
    }
};

inline std::ostream& operator<<(std::ostream& out, const Problem& problem) {
    for (const Index& sizes : {problem.x, problem.w}) {
        for (int size : sizes) out << size << " ";
        out << "; ";
    }
    return out << "type " << problem.type << ", layout " << problem.layout;
}

// Operands, and what each direction makes of the other two.
struct Operands {
    Values x, w, y, results[3];

    explicit Operands(const Problem& p)
        : x(some(p.x)), w(0.25 * some(p.w)), y(some(p.y())), results{y.sizes, x.sizes, w.sizes} {
        // Each tap's distance along each axis from the first.
        std::vector<Index> taps;
        for_each_index(Index(p.w.begin() + 2, p.w.end()), [&](Index tap) {
            for (size_t i = 0; i < tap.size(); i++)
                tap[i] = (p.mode == CUDNN_CONVOLUTION ? p.w[i + 2] - 1 - tap[i] : tap[i]) * p.dilations[i];
            taps.push_back(tap);
        });
        const int plane = count_of(p.x) / (p.x[0] * p.x[1]);
        for_each_index(y.sizes, [&](const Index& at) {
            const int output = y.offset(at), first_channel = at[1] / (p.w[0] / p.groups()) * p.w[1];
            for (size_t tap = 0; tap < taps.size(); tap++) {
                int place = 0;
                bool is_inside = true;
                for (size_t i = 0; i < p.strides.size(); i++) {
                    const int position = at[i + 2] * p.strides[i] - p.padding[i] + taps[tap][i];
                    is_inside &= position >= 0 && position < p.x[i + 2], place = place * p.x[i + 2] + position;
                }
                for (int channel = 0; is_inside && channel < p.w[1]; channel++) {
                    const int input = (at[0] * p.x[1] + first_channel + channel) * plane + place;
                    const int weight = (at[1] * p.w[1] + channel) * taps.size() + tap;
                    results[FORWARD].data[output] += x.data[input] * w.data[weight];
                    results[DATA].data[input] += y.data[output] * w.data[weight];
                    results[FILTER].data[weight] += x.data[input] * y.data[output];
                }
            }
        });
    }

    const Values& old(Direction direction) const { return direction == FORWARD ? y : direction == DATA ? x : w; }
};

// The three on the device.
struct Tensors {
    Tensor x, w, y;

    Tensors(const Problem& p, const Operands& it)
        : x(it.x, p.type, p.layout), w(it.w, p.type, p.filter_layout()), y(it.y, p.type, p.layout) {}

    const Tensor& result(Direction direction) const { return direction == FORWARD ? y : direction == DATA ? x : w; }
};

// Has `run(direction, tensors, alpha, beta)` compute each direction.
inline void check_directions(const Problem& problem, double alpha, double beta,
                             const std::function<void(Direction, const Tensors&, Factor, Factor)>& run) {
    const Operands operands(problem);
    for (Direction direction : {FORWARD, DATA, FILTER}) {
        VARIANT("direction " << direction << " of " << problem);
        const Tensors tensors(problem, operands);
        const Tensor& result = tensors.result(direction);
        if (beta == 0) result.write(garbage(result.sizes));
        run(direction, tensors, {problem.type, alpha}, {problem.type, beta});
        HAS(result, alpha * operands.results[direction] + beta * operands.old(direction));
    }
}
