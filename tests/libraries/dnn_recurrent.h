// Recurrent networks, by definition.

#pragma once

#include "dnn.h"

struct Network {
    cudnnRNNMode_t cell;
    int layers = 1, directions = 1;
    cudnnRNNDataLayout_t layout = CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED;
    Index lengths = {3, 3, 1};
    Type type = F32;
    int inputs = 2, hidden = 3, outputs = hidden;
    cudnnRNNBiasMode_t biases = CUDNN_RNN_DOUBLE_BIAS;
    cudnnRNNInputMode_t input = CUDNN_LINEAR_INPUT;
    double clip = INFINITY;

    int gates() const { return cell == CUDNN_LSTM ? 4 : cell == CUDNN_GRU ? 3 : 1; }
    int runs() const { return layers * directions; }
    int batch() const { return lengths.size(); }
    int steps() const { return *std::max_element(lengths.begin(), lengths.end()); }
    cudnnDirectionMode_t direction() const { return cudnnDirectionMode_t(directions - 1); }

    // Where a matrix or a bias lies among the weights. It has no rows if the network lacks it.
    struct Part {
        int start, rows, columns;
    };

    // By run and by cuDNN's number for the gate. Saved models depend on this layout.
    struct Parts {
        std::vector<std::vector<Part>> matrices, biases;
        int count;
    };

    Parts parts() const {
        Parts all{};
        const auto next = [&](bool exists, int rows, int columns) {
            return exists ? Part{std::exchange(all.count, all.count + rows * columns), rows, columns} : Part{};
        };
        all.matrices.resize(runs()), all.biases.resize(runs());
        for (int run = 0; run < runs(); run++) {
            const bool is_first = run < directions;
            for (int gate = 0; gate < gates(); gate++)
                all.matrices[run].push_back(
                    next(!is_first || input == CUDNN_LINEAR_INPUT, hidden, is_first ? inputs : outputs * directions));
            for (int gate = 0; gate < gates(); gate++) all.matrices[run].push_back(next(true, hidden, outputs));
            if (outputs < hidden) all.matrices[run].push_back(next(true, outputs, hidden));
        }
        for (int run = 0; run < runs(); run++) {
            for (auto single : {CUDNN_RNN_SINGLE_INP_BIAS, CUDNN_RNN_SINGLE_REC_BIAS})
                for (int gate = 0; gate < gates(); gate++)
                    all.biases[run].push_back(next(biases == single || biases == CUDNN_RNN_DOUBLE_BIAS, hidden, 1));
            all.biases[run].resize(all.matrices[run].size());
        }
        return all;
    }

    // The row of a step of a sequence.
    int row(int step, int sequence) const {
        if (layout == CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED) return sequence * steps() + step;
        if (layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED) return step * batch() + sequence;
        for (int length : lengths) sequence += std::min(length, step);
        return sequence;
    }
    int rows() const { return layout == CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED ? row(steps(), 0) : steps() * batch(); }
};

inline std::ostream& operator<<(std::ostream& out, const Network& it) {
    return out << "cell " << it.cell << ", " << it.layers << " by " << it.directions << ", layout " << it.layout
               << ", type " << it.type << ", biases " << it.biases;
}

// A batch with a network's weights, the gradients of its results, and all of that on the device.
struct Batch {
    using Vector = std::vector<double>;

    Network n;
    Network::Parts parts = n.parts();
    Values inputs = some({1, n.rows(), n.inputs}), weights = 0.5 * some({1, parts.count, 1});
    Values first_h = some({n.runs(), n.batch(), n.outputs}), first_c = some({n.runs(), n.batch(), n.hidden});
    Values y_slopes = some({1, n.rows(), n.outputs * n.directions});
    Values h_slopes = some(first_h.sizes), c_slopes = some(first_c.sizes), old_gradients = some(weights.sizes);
    Tensor x{inputs, n.type}, w{weights, n.type}, hx{first_h, n.type}, cx{first_c, n.type};
    Tensor y{garbage(y_slopes.sizes), n.type}, hy{garbage(hx.sizes), n.type}, cy{garbage(cx.sizes), n.type};
    Tensor dy{y_slopes, n.type}, dhy{h_slopes, n.type}, dcy{c_slopes, n.type}, dw{old_gradients, n.type};
    Tensor dx{Values(x.sizes), n.type}, dhx{garbage(hx.sizes), n.type}, dcx{garbage(cx.sizes), n.type};

    Vector linear(int run, int number, const Vector& in) const {
        const Network::Part matrix = parts.matrices[run][number], bias = parts.biases[run][number];
        Vector out = matrix.rows ? Vector(matrix.rows) : in;
        for (int i = 0; i < matrix.rows * matrix.columns; i++)
            out[i / matrix.columns] += weights.data[matrix.start + i] * in[i % matrix.columns];
        for (int i = 0; i < bias.rows; i++) out[i] += weights.data[bias.start + i];
        return out;
    }

    void step(int run, const Vector& in, Vector& h, double* c) const {
        std::vector<Vector> a, b;
        for (int gate = 0; gate < n.gates(); gate++)
            a.push_back(linear(run, gate, in)), b.push_back(linear(run, n.gates() + gate, h));
        h.resize(n.hidden);
        for (int i = 0; i < n.hidden; i++) {
            const auto sum = [&](int gate) { return a[gate][i] + b[gate][i]; };
            const auto open = [&](int gate) { return 1 / (1 + std::exp(-sum(gate))); };
            if (n.cell == CUDNN_RNN_RELU) h[i] = std::max(sum(0), 0.0);
            if (n.cell == CUDNN_RNN_TANH) h[i] = std::tanh(sum(0));
            if (n.cell == CUDNN_GRU) h[i] = (1 - open(1)) * std::tanh(a[2][i] + open(0) * b[2][i]) + open(1) * h[i];
            if (n.cell != CUDNN_LSTM) continue;
            c[i] = open(1) * std::clamp(c[i], -n.clip, n.clip) + open(0) * std::tanh(sum(2));
            h[i] = open(3) * std::tanh(std::clamp(c[i], -n.clip, n.clip));
        }
        if (n.outputs < n.hidden) h = linear(run, 8, h);
    }

    // y, hy and cy. The padding of y is zero.
    std::vector<Values> forward() const {
        Values in = inputs, out(y.sizes), last_h = first_h, last_c = first_c;
        for (int run = 0; run < n.runs(); run++) {
            const int direction = run % n.directions;
            for (int sequence = 0; sequence < n.batch(); sequence++) {
                double* const state = &last_h[{run, sequence, 0}];
                Vector h(state, state + n.outputs);
                for (int length = n.lengths[sequence], i = 0; i < length; i++) {
                    const int row = n.row(direction ? length - 1 - i : i, sequence);
                    const double* const vector = &in[{0, row, 0}];
                    step(run, Vector(vector, vector + in.sizes[2]), h, &last_c[{run, sequence, 0}]);
                    std::copy(h.begin(), h.end(), &out[{0, row, direction * n.outputs}]);
                }
                std::copy(h.begin(), h.end(), state);
            }
            if (direction == n.directions - 1) in = out;
        }
        return {out, last_h, last_c};
    }

    void check_forward() const {
        const std::vector<Values> expected = forward();
        HAS(y, expected[0]);
        HAS(hy, expected[1]);
        if (n.cell == CUDNN_LSTM) HAS(cy, expected[2]);
    }

    void check_backward() {
        const auto loss = [&] {
            const std::vector<Values> results = forward();
            return dot(results[0], y_slopes) + dot(results[1], h_slopes) + dot(results[2], c_slopes);
        };
        HAS(dx, gradient(inputs, loss));
        HAS(dhx, gradient(first_h, loss));
        if (n.cell == CUDNN_LSTM) HAS(dcx, gradient(first_c, loss));
        HAS(dw, gradient(weights, loss) + old_gradients);
    }

    // The padding of results is zero in every type.
    void describe(cudnnRNNDataDescriptor_t descriptor, const Tensor& rows) const {
        double zero = 0;
        OK(cudnnSetRNNDataDescriptor(descriptor, n.type, n.layout, n.steps(), n.batch(), rows.sizes[2],
                                     n.lengths.data(), &zero));
    }

    // Whether the library's account of a part of the weights is ours.
    bool is_at(const Network::Part& part, const void* address, const Index& sizes) const {
        if (!part.rows) return address == nullptr;
        return address == static_cast<char*>(w.data) + part.start * size_of(n.type) &&
               sizes == Index{1, part.rows, part.columns};
    }
};
