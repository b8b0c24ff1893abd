// The loss of connectionist temporal classification. The blank is symbol 0.
//
// A sequence of L labels has 2 L + 1 states: the labels, with blanks around each. Probabilities are kept as logarithms.

#include "dnn/math.h"

template <class F>
struct Ctc {
    const F* scores;
    F *gradients, *costs;
    const i32 *labels, *label_lengths, *input_lengths;
    // [2][batch][steps][most_states]: the paths from the start and from the end that reach a state, without its symbol.
    F* paths;
    // For each sequence, the probability of its labels and where they begin.
    F* likelihoods;
    u32* starts;
    // By step, sequence and symbol.
    u32 score_strides[3], gradient_strides[3];
    u32 steps, batch, symbols, most_states, scores_are_logs, skips_impossible;
};

template <class F>
struct Sequence {
    const Ctc<F>& a;
    u32 index, steps, states;
    const i32* labels;

    INLINE Sequence(const Ctc<F>& a, u32 index, u32 start)
        : a(a), index(index), steps(a.input_lengths[index]), states(2 * a.label_lengths[index] + 1),
          labels(a.labels + start) {}

    // Lengths that are on the device have not been checked.
    INLINE bool fits() const { return steps - 1 < a.steps && states <= a.most_states; }

    INLINE u32 symbol(u32 state) const { return state % 2 ? labels[state / 2] : 0; }

    INLINE F score(u32 step, u32 symbol) const {
        if (symbol >= a.symbols) return -infinity<F>;
        const F score = a.scores[step * a.score_strides[0] + index * a.score_strides[1] + symbol * a.score_strides[2]];
        return a.scores_are_logs ? score : log(score);
    }

    INLINE F& path(u32 side, u32 step, u32 state) const {
        return a.paths[(u64(side * a.batch + index) * a.steps + step) * a.most_states + state];
    }
};

template <class F>
INLINE F add_logs(F x, F y, F z) {
    const F largest = max(max(x, y), z), base = largest == -infinity<F> ? 0 : largest;
    return base + log(exp(x - base) + exp(y - base) + exp(z - base));
}

// A block for each sequence and side. From the end, steps and states are counted backwards.
template <class F>
INLINE void ctc_paths(const Ctc<F>& a) {
    const u32 side = block_y();
    u32 start = 0;
    for (u32 earlier = 0; earlier < block_x(); earlier++) start += a.label_lengths[earlier];
    const Sequence<F> sequence(a, block_x(), start);
    const auto step_of = [&](u32 step) LAMBDA { return side ? sequence.steps - 1 - step : step; };
    const auto state_of = [&](u32 state) LAMBDA { return side ? sequence.states - 1 - state : state; };
    const auto symbol = [&](u32 state) LAMBDA { return sequence.symbol(state_of(state)); };
    const auto leaving = [&](u32 step, i32 state) LAMBDA {
        if (state < 0) return -infinity<F>;
        return sequence.path(side, step_of(step), state_of(state)) + sequence.score(step_of(step), symbol(state));
    };

    F likelihood = -infinity<F>;
    if (sequence.fits()) {
        for (u32 step = 0; step < sequence.steps; step++) {
            for (u32 state = thread_in_block(); state < sequence.states; state += BLOCK) {
                F paths = state < 2 ? 0 : -infinity<F>;
                if (step > 0) {
                    const bool may_skip = state >= 2 && symbol(state) != symbol(state - 2);
                    const F skipping = leaving(step - 1, may_skip ? state - 2 : -1);
                    paths = add_logs(leaving(step - 1, state), leaving(step - 1, state - 1), skipping);
                }
                sequence.path(side, step_of(step), state_of(state)) = paths;
            }
            __syncthreads();
        }
        const u32 last = sequence.steps - 1;
        likelihood = add_logs(leaving(last, sequence.states - 1), leaving(last, sequence.states - 2), -infinity<F>);
    }
    if (side || thread_in_block()) return;
    a.starts[block_x()] = start, a.likelihoods[block_x()] = likelihood;
    a.costs[block_x()] = likelihood == -infinity<F> ? 0 : -likelihood;
}
TYPED_ENTRY(ctc_paths, Ctc, f32)
TYPED_ENTRY(ctc_paths, Ctc, f64)

// A block for each step of each sequence. Before a softmax, a symbol's gradient is its probability less the share of
// the paths that have it there. That of a probability is minus that share, divided by the probability.
template <class F>
INLINE void ctc_gradients(const Ctc<F>& a) {
    const u32 step = block_x() / a.batch, index = block_x() % a.batch;
    const Sequence<F> sequence(a, index, a.starts[index]);
    const F likelihood = a.likelihoods[index];
    const bool is_possible = likelihood != -infinity<F>, counts = is_possible && step < sequence.steps;
    if (!is_possible && a.skips_impossible) return;
    F* const gradients = a.gradients + step * a.gradient_strides[0] + index * a.gradient_strides[1];
    for (u32 symbol = thread_in_block(); symbol < a.symbols; symbol += BLOCK)
        gradients[symbol * a.gradient_strides[2]] = counts && a.scores_are_logs ? exp(sequence.score(step, symbol)) : 0;
    if (!counts) return;
    __syncthreads();

    // The first state with a symbol sums for all that have it.
    for (u32 state = thread_in_block(); state < sequence.states; state += BLOCK) {
        const u32 symbol = sequence.symbol(state);
        u32 other = 0;
        while (sequence.symbol(other) != symbol) other++;
        if (other != state || symbol >= a.symbols) continue;
        const F rest = (a.scores_are_logs ? sequence.score(step, symbol) : 0) - likelihood;
        F share = 0;
        for (; other < sequence.states; other++)
            if (sequence.symbol(other) == symbol)
                share += exp(sequence.path(0, step, other) + sequence.path(1, step, other) + rest);
        gradients[symbol * a.gradient_strides[2]] -= share;
    }
}
TYPED_ENTRY(ctc_gradients, Ctc, f32)
TYPED_ENTRY(ctc_gradients, Ctc, f64)
