// For cases that call each routine of cuBLAS and its twin with 64-bit sizes, from one body.

#pragma once

#include "blas.h"

// A case that runs its body twice. The second time, `is_wide` is true and the macros below name the twins.
#define IN_BOTH_WIDTHS(name)                                 \
    template <bool is_wide>                                  \
    static void name##_in();                                 \
    TEST(name) { name##_in<false>(), name##_in<true>(); }    \
    template <bool is_wide>                                  \
    static void name##_in()

// The same, as four cases in which T is the type.
#define IN_ALL_FORMS(name)                                                    \
    template <class T, bool is_wide>                                          \
    static void name##_in();                                                  \
    IN_FOUR_PRECISIONS(name) { name##_in<T, false>(), name##_in<T, true>(); } \
    template <class T, bool is_wide>                                          \
    static void name##_in()

#define EITHER(name)                                                    \
    [](auto&&... arguments) {                                           \
        if constexpr (is_wide) return cublas##name##_64(arguments...);  \
        else return cublas##name(arguments...);                         \
    }

#define FORM_OF(s, d, c, z) std::get<is_wide>(std::tuple{ONE_OF(s, d, c, z), ONE_OF(s##_64, d##_64, c##_64, z##_64)})
#define FORM_BY_KIND(real, complex) FORM_OF(S##real, D##real, C##complex, Z##complex)
#define FORM(name) FORM_BY_KIND(name, name)

template <bool is_wide>
using Index = std::conditional_t<is_wide, int64_t, int>;
