// cuRAND's kernels. Each parameter is mirrored by the struct of the same name in src/rand.

#include "rand/distributions.h"
#include "rand/twister.h"

// XORWOW, MRG32k3a and Philox deal groups of values from their lanes in turn.

struct Seeding {
    void* states;
    // The jump to `position`, and then one for each bit of a lane's number, unless `seed_step` tells the lanes apart.
    const void* jumps;
    u64 seed, seed_step, position;
    // The lanes before `turn` are one step further.
    u32 lanes, turn;
};

template <class Engine>
DEVICE void seed(const Seeding& seeding) {
    const auto* jumps = static_cast<const Engine::Jump*>(seeding.jumps);
    for_each(seeding.lanes, [&](u32 lane) {
        Engine engine = Engine::seeded(seeding.seed + lane * seeding.seed_step);
        const u32 wanted = (seeding.seed_step ? 0 : lane << 1) | 1;
        for (u32 bit = 0; wanted >> bit; bit++) {
            if (wanted >> bit & 1) engine.jump(jumps[bit], bit ? 0 : seeding.position);
        }
        if (lane < seeding.turn) engine.bits();
        static_cast<Engine*>(seeding.states)[lane] = engine;
    });
}

KERNEL carmine_rand_xorwow_seed(Seeding seeding) { seed<Xorwow>(seeding); }
KERNEL carmine_rand_mrg32k3a_seed(Seeding seeding) { seed<Mrg32k3a>(seeding); }

KERNEL carmine_rand_philox_seed(Seeding seeding) {
    u64* counters = static_cast<u64*>(seeding.states);
    for_each(seeding.lanes, [&](u32 lane) { counters[lane] = seeding.position + (lane < seeding.turn); });
}

struct Deal {
    Request request;
    void* states;
    u64 seed;
    // The first group is that of lane `turn`, and an earlier call has had `taken` of its values.
    u32 lanes, turn, taken;
};

template <class Engine, class Distribution>
DEVICE void deal(const Deal& deal) {
    constexpr bool COUNTS = __is_same(Engine, Philox);
    constexpr u64 GROUP = COUNTS ? 4 : Distribution::COUNT;
    using Value = Distribution::Value;
    const u64 end = deal.taken + deal.request.count, thread = thread_in_grid();
    if (thread >= deal.lanes || thread * GROUP >= end) return;
    const u32 lane = (deal.turn + thread) % deal.lanes;

    Engine engine;
    if constexpr (COUNTS) engine = {{}, deal.seed, lane, static_cast<u64*>(deal.states)[lane]};
    else engine = static_cast<Engine*>(deal.states)[lane];
    for (u64 first = thread * GROUP; first < end; first += deal.lanes * GROUP) {
        Value values[GROUP];
        Engine advanced = engine;
        if constexpr (COUNTS) advanced.used = 4;
#pragma unroll
        for (u64 k = 0; k < GROUP; k += Distribution::COUNT) Distribution::draw(advanced, deal.request, values + k);
#pragma unroll
        for (u64 k = 0; k < GROUP; k++) {
            // This wraps round for a value that has been taken.
            const u64 index = first + k - deal.taken;
            if (index < deal.request.count) static_cast<Value*>(deal.request.values)[index] = values[k];
        }
        // The next call draws an unfinished group again.
        if (first + GROUP <= end) engine = advanced;
    }
    if constexpr (COUNTS) static_cast<u64*>(deal.states)[lane] = engine.counter;
    else static_cast<Engine*>(deal.states)[lane] = engine;
}

// MT19937 and Sobol's sequences have a word for each position.

struct Lookup {
    Request request;
    // The twisters' states, or 64 direction vectors for each dimension.
    const void* table;
    u64 position, points;
};

template <class Engine, class Distribution, class Find>
DEVICE void look_up(const Request& request, Find find) {
    for_each(request.count, [&](u64 index) {
        Engine engine{find(index)};
        Distribution::draw(engine, request, static_cast<Distribution::Value*>(request.values) + index);
    });
}

template <class Engine, class Distribution>
DEVICE void read_twisters(const Lookup& lookup) {
    const auto* states = static_cast<const TwisterState*>(lookup.table);
    look_up<Engine, Distribution>(lookup.request, [&](u64 index) { return word_at(states, lookup.position + index); });
}

// All the points' first coordinates come first.
template <class Engine, class Distribution>
DEVICE void sobol(const Lookup& lookup) {
    using Word = decltype(Engine::word);
    look_up<Engine, Distribution>(lookup.request, [&](u64 index) {
        const u64* directions = static_cast<const u64*>(lookup.table) + index / lookup.points * 64;
        const Word point = lookup.position + index % lookup.points;
        u64 sum = 0;
        for (Word gray = point ^ point >> 1; gray; gray &= gray - 1) sum ^= directions[__builtin_ctzg(gray)];
        return Word(sum >> (64 - Engine::BITS));
    });
}

struct Twist {
    TwisterState* states;
    // For a jump: the polynomial's 32 x 624 coefficients, and how many states there are already.
    const u16* polynomial;
    u32 known, seed;
};

DEVICE u32 block_in_grid() { return __nvvm_read_ptx_sreg_ctaid_x(); }

KERNEL carmine_rand_mt19937_seed(Twist twist) {
    u32 word = twist.seed;
    for (u32 k = 0; k < STATE_WORDS; word = 1812433253 * (word ^ word >> 30) + ++k) twist.states[0][k] = word;
}

// A later state is the sum of those of the next 19,937 that the polynomial picks.
KERNEL carmine_rand_mt19937_jump(Twist twist) {
    SHARED Window window;
    u32 sums[3] = {};
    for (u32 start = 0; start < 32 * STATE_WORDS; start += STATE_WORDS) {
        window.start_at(start ? window.words + STATE_WORDS : twist.states[block_in_grid()]);
        // A state's worth of coefficients is 39 half words.
        for (u32 half = 0; half < STATE_WORDS; half += 16) {
            for (u32 picked = twist.polynomial[(start + half) / 16]; picked; picked &= picked - 1) {
                const u32* state = window.words + half + __builtin_ctz(picked);
                Window::for_own_words([&](u32 k, u32 word) { sums[k] ^= state[word]; });
            }
        }
    }
    Window::for_own_words([&](u32 k, u32 word) { twist.states[twist.known + block_in_grid()][word] = sums[k]; });
}

KERNEL carmine_rand_mt19937_twist(Twist twist) {
    SHARED Window window;
    u32* state = twist.states[block_in_grid()];
    window.start_at(state);
    Window::for_own_words([&](u32, u32 word) { state[word] = window.words[STATE_WORDS + word]; });
}

#define DRAW(name, Parameter, body, Engine, ...) \
    KERNEL carmine_rand_##name(Parameter parameter) { body<Engine, __VA_ARGS__>(parameter); }

#define GENERATOR(name, Parameter, body, Engine)                                   \
    DRAW(name##_bits, Parameter, body, Engine, Bits<Engine>)                       \
    DRAW(name##_uniform_f32, Parameter, body, Engine, Uniform<Engine, f32>)        \
    DRAW(name##_uniform_f64, Parameter, body, Engine, Uniform<Engine, f64>)        \
    DRAW(name##_normal_f32, Parameter, body, Engine, Normal<Engine, f32>)          \
    DRAW(name##_normal_f64, Parameter, body, Engine, Normal<Engine, f64>)          \
    DRAW(name##_log_normal_f32, Parameter, body, Engine, LogNormal<Engine, f32>)   \
    DRAW(name##_log_normal_f64, Parameter, body, Engine, LogNormal<Engine, f64>)   \
    DRAW(name##_poisson_by_alias, Parameter, body, Engine, PoissonByAlias<Engine>) \
    DRAW(name##_poisson_as_normal, Parameter, body, Engine, PoissonAsNormal<Engine>)

GENERATOR(xorwow, Deal, deal, Xorwow)
GENERATOR(mrg32k3a, Deal, deal, Mrg32k3a)
GENERATOR(philox, Deal, deal, Philox)
GENERATOR(mt19937, Lookup, read_twisters, TwisterWord)
GENERATOR(sobol32, Lookup, sobol, OneWord<u32>)
GENERATOR(sobol64, Lookup, sobol, OneWord<u64>)
DRAW(sobol32_poisson_by_inversion, Lookup, sobol, OneWord<u32>, PoissonByInversion<OneWord<u32>>)
DRAW(sobol64_poisson_by_inversion, Lookup, sobol, OneWord<u64>, PoissonByInversion<OneWord<u64>>)
