// Each distribution's `draw` gives `COUNT` values of its `Value` from an engine.

#pragma once

#include "engines.h"

// Mirrors `Request` in src/rand/distribution.rs.
struct Request {
    void* values;
    u64 count;
    f64 mean, deviation;
    // A Poisson distribution's table. Its first entry stands for `least`.
    const f64* bounds;
    const u32* aliases;
    u32 least, length;
};

template <class Engine>
struct Bits {
    using Value = decltype(Engine().bits());
    static constexpr i32 COUNT = 1;

    DEVICE static void draw(Engine& engine, const Request&, Value* values) { *values = engine.bits(); }
};

template <class Engine, class T>
struct Uniform {
    using Value = T;
    static constexpr i32 COUNT = 1;

    DEVICE static void draw(Engine& engine, const Request&, T* values) { *values = engine.template uniform<T>(); }
};

template <class Engine, class T>
struct Normal {
    using Value = T;
    static constexpr i32 COUNT = Engine::NORMALS;

    DEVICE static void draw(Engine& engine, const Request& request, T* values) {
        engine.normals(values);
        for (i32 k = 0; k < COUNT; k++) values[k] = fused(values[k], T(request.deviation), T(request.mean));
    }
};

template <class Engine, class T>
struct LogNormal : Normal<Engine, T> {
    DEVICE static void draw(Engine& engine, const Request& request, T* values) {
        Normal<Engine, T>::draw(engine, request, values);
        for (i32 k = 0; k < Engine::NORMALS; k++) values[k] = exponential(values[k]);
    }
};

// By Walker's method of aliases.
template <class Engine>
struct PoissonByAlias {
    using Value = u32;
    static constexpr i32 COUNT = 1;

    DEVICE static void draw(Engine& engine, const Request& request, u32* values) {
        const f64 u = unit_end(engine.bits());
        const u32 column = u < 1 ? u32(u * request.length) : request.length - 1;
        *values = request.least + (u < request.bounds[column] ? column : request.aliases[column]);
    }
};

// By a search of the cumulative distribution, which keeps the evenness of a quasi-random sequence.
template <class Engine>
struct PoissonByInversion {
    using Value = u32;
    static constexpr i32 COUNT = 1;

    DEVICE static void draw(Engine& engine, const Request& request, u32* values) {
        const f64 u = engine.template uniform<f64>();
        u32 low = 0;
        for (u32 high = request.length - 1; low < high;) {
            const u32 middle = (low + high) / 2;
            if (u <= request.bounds[middle]) high = middle;
            else low = middle + 1;
        }
        *values = request.least + low;
    }
};

// For a large mean.
template <class Engine>
struct PoissonAsNormal {
    using Value = u32;
    static constexpr bool KEEPS_A_SPARE = requires(Engine engine) { engine.spare; };
    static constexpr i32 COUNT = KEEPS_A_SPARE ? 1 : Engine::NORMALS;

    DEVICE static void draw(Engine& engine, const Request& request, u32* values) {
        f32 normals[Engine::NORMALS] = {};
        if constexpr (KEEPS_A_SPARE) {
            if (engine.spare.is_kept) normals[0] = engine.spare.value;
            else engine.normals(normals);
            engine.spare = {normals[1], !engine.spare.is_kept};
        } else {
            engine.normals(normals);
        }
        for (i32 k = 0; k < COUNT; k++) values[k] = u32(request.deviation * normals[k] + request.mean + 0.5);
    }
};
