// What a recurrent network does between its products. Its tensors are padded, with time outermost.

#include "dnn/math.h"

// Copies sequences between the program's layout and that one.
template <class T>
struct Rows {
    T *program, *padded;
    const u32* lengths;
    // The first row of each step, if the program's rows are packed.
    const u32* starts;
    Divisor width, batch;
    u32 count, step_rows, sequence_rows, is_result;
    Real padding;
};

template <class T>
INLINE void recurrent_rows(const Rows<T>& a) {
    u32 step = thread_index();
    if (step >= a.count) return;
    T& padded = a.padded[step];
    const u32 column = a.width.take(step), sequence = a.batch.take(step);
    const u32 row = (a.starts ? a.starts[step] : step * a.step_rows) + sequence * a.sequence_rows;
    T& program = a.program[row * a.width.value + column];
    const bool exists = step < a.lengths[sequence];
    if (!a.is_result) padded = exists ? program : T(0);
    else if (exists) program = padded;
    else if (!a.starts) program = T(a.padding.template as<Wide<T>>());
}
ENTRIES(recurrent_rows, Rows)

// The first four are in the order of cuDNN's. A projection follows an LSTM, as a cell that passes `recurrent` on.
enum class Cell : u32 { Relu, Tanh, Lstm, Gru, Projection };

// One step of each sequence. One that is not under way keeps its state. What a cell does not have is null.
template <class T>
struct Step {
    using F = Wide<T>;

    const u32* lengths;
    Cell cell;
    u32 time, count, gate_count;
    Divisor width;
    // Those of the layer's output, in which the directions lie side by side.
    u32 output_width;
    // On the way forward, the input's products give way to the gates' activations.
    F* gates;
    // Before and after the step. A GRU has no memory, and keeps there what its reset gate multiplies.
    T* hidden[2];
    F* memory[2];
    Real clip[2];

    // cuDNN keeps an LSTM's memory as it is, and clips it wherever it is read.
    INLINE F clipped(F x) const { return x == x ? min(max(x, clip[0].as<F>()), clip[1].as<F>()) : x; }
};

// A thread's hidden unit in one sequence.
struct Unit {
    u32 index, column, width, first_gate, output;
    bool is_under_way;

    template <class T>
    INLINE explicit Unit(const Step<T>& step) : index(thread_index()), width(step.width.value) {
        u32 sequence = index;
        column = step.width.take(sequence);
        first_gate = sequence * step.gate_count * width + column, output = sequence * step.output_width + column;
        is_under_way = step.time < step.lengths[sequence];
    }

    INLINE u32 gate(u32 number) const { return first_gate + number * width; }
};

template <class T>
struct Forward {
    Step<T> step;
    const Wide<T>* recurrent;
    const T* biases[2];
    T* output;
};

template <class T>
INLINE void recurrent_forward(const Forward<T>& a) {
    using F = Wide<T>;
    const Step<T>& step = a.step;
    if (thread_index() >= step.count) return;
    const Unit unit(step);
    if (!unit.is_under_way) {
        if (step.hidden[0]) step.hidden[1][unit.index] = step.hidden[0][unit.index];
        if (step.cell == Cell::Lstm) step.memory[1][unit.index] = step.memory[0][unit.index];
        a.output[unit.output] = T(0);
        return;
    }
    const auto bias = [&](int side, u32 gate) LAMBDA {
        return a.biases[side] ? F(a.biases[side][gate * unit.width + unit.column]) : 0;
    };
    const auto from_input = [&](u32 gate) LAMBDA { return step.gates[unit.gate(gate)] + bias(0, gate); };
    const auto from_state = [&](u32 gate) LAMBDA { return a.recurrent[unit.gate(gate)] + bias(1, gate); };
    const auto sum = [&](u32 gate) LAMBDA { return from_input(gate) + from_state(gate); };
    const auto keep = [&](auto... values) LAMBDA {
        u32 gate = 0;
        ((step.gates[unit.gate(gate++)] = values), ...);
    };
    F hidden;
    switch (step.cell) {
        case Cell::Relu: hidden = sum(0), keep(hidden = hidden < 0 ? 0 : hidden); break;
        case Cell::Tanh: keep(hidden = tanh(sum(0))); break;
        case Cell::Lstm: {
            const F input = sigmoid(sum(0)), forget = sigmoid(sum(1)), fresh = tanh(sum(2)), output = sigmoid(sum(3));
            const F memory = forget * step.clipped(step.memory[0][unit.index]) + input * fresh;
            keep(input, forget, fresh, output);
            step.memory[1][unit.index] = memory, hidden = output * tanh(step.clipped(memory));
            break;
        }
        case Cell::Gru: {
            const F reset = sigmoid(sum(0)), update = sigmoid(sum(1)), recalled = from_state(2);
            const F fresh = tanh(from_input(2) + reset * recalled);
            hidden = (1 - update) * fresh + update * F(step.hidden[0][unit.index]);
            keep(reset, update, fresh);
            step.memory[1][unit.index] = recalled;
            break;
        }
        case Cell::Projection: hidden = a.recurrent[unit.index]; break;
    }
    if (step.hidden[1]) step.hidden[1][unit.index] = T(hidden);
    a.output[unit.output] = T(hidden);
}
ENTRIES(recurrent_forward, Forward)

// All but the step are gradients.
template <class T>
struct Backward {
    Step<T> step;
    const Wide<T>* output;
    // Of the state after the step, and then before it. The host adds what goes through the recurrent weights.
    Wide<T> *hidden, *memory;
    // Of the products with the input and with the state, which differ only in a GRU.
    T* products[2];
};

template <class T>
INLINE void recurrent_backward(const Backward<T>& a) {
    using F = Wide<T>;
    const Step<T>& step = a.step;
    if (thread_index() >= step.count) return;
    const Unit unit(step);
    if (!unit.is_under_way) {
        for (u32 gate = 0; gate < step.gate_count; gate++)
            a.products[0][unit.gate(gate)] = a.products[1][unit.gate(gate)] = T(0);
        return;
    }
    const auto gate = [&](u32 number) LAMBDA { return step.gates[unit.gate(number)]; };
    const auto give = [&](int side, auto... values) LAMBDA {
        u32 gate = 0;
        ((a.products[side][unit.gate(gate++)] = T(values)), ...);
    };
    const F total = a.hidden[unit.index] + (a.output ? a.output[unit.output] : 0);
    F bypassing = 0;
    switch (step.cell) {
        case Cell::Relu: give(0, gate(0) > 0 ? total : 0); break;
        case Cell::Tanh: give(0, total * (1 - gate(0) * gate(0))); break;
        case Cell::Lstm: {
            const F input = gate(0), forget = gate(1), fresh = gate(2), output = gate(3);
            const auto read = [&](int side) LAMBDA { return step.clipped(step.memory[side][unit.index]); };
            const auto unless_clipped = [&](int side, F gradient) LAMBDA {
                return abs(read(side) - step.memory[side][unit.index]) > 0 ? 0 : gradient;
            };
            const F before = read(0), squashed = tanh(read(1));
            const F memory = a.memory[unit.index] + unless_clipped(1, total * output * (1 - squashed * squashed));
            give(0, memory * fresh * input * (1 - input), memory * before * forget * (1 - forget),
                 memory * input * (1 - fresh * fresh), total * squashed * output * (1 - output));
            a.memory[unit.index] = unless_clipped(0, memory * forget);
            break;
        }
        case Cell::Gru: {
            const F reset = gate(0), update = gate(1), fresh = gate(2);
            const F to_fresh = total * (1 - update) * (1 - fresh * fresh);
            const F to_reset = to_fresh * step.memory[1][unit.index] * reset * (1 - reset);
            const F to_update = total * (F(step.hidden[0][unit.index]) - fresh) * update * (1 - update);
            give(0, to_reset, to_update, to_fresh), give(1, to_reset, to_update, to_fresh * reset);
            bypassing = total * update;
            break;
        }
        case Cell::Projection: give(0, total); break;
    }
    a.hidden[unit.index] = bypassing;
}
ENTRIES(recurrent_backward, Backward)
