// cuBLAS: the interface of cublas.h, which has no handles.

#include <cublas.h>

#include <thread>

#include "../api/gate.h"
#include "twins.h"

#define V2(s, d, c, z) ONE_OF(s##_v2, d##_v2, c##_v2, z##_v2)

#define TWINS_OF(s, d, c, z, ...)                                                                \
    expect_twins<T>(false, CALL(ONE_OF(s, d, c, z)(__VA_ARGS__); OK(cublasGetError())),          \
                    CALL(OK(V2(s, d, c, z)(blas, __VA_ARGS__))), #s, __LINE__)
#define TWINS_BY_KIND(real, complex, ...) TWINS_OF(S##real, D##real, C##complex, Z##complex, __VA_ARGS__)
#define TWINS(name, ...) TWINS_BY_KIND(name, name, __VA_ARGS__)

#define SAME_RESULT(s, d, c, z, ...)                                  \
    {                                                                 \
        const auto result = ONE_OF(s, d, c, z)(__VA_ARGS__);          \
        auto expected = decltype(result){};                           \
        OK(V2(s, d, c, z)(blas, __VA_ARGS__, &expected));             \
        NEAR(T, single(result), single(expected));                    \
    }

IN_FOUR_PRECISIONS(level1) {
    Blas blas;
    TWINS(axpy, n, alpha, A, 1, B, 2);
    TWINS(copy, n, A, -2, B, 1);
    TWINS(swap, n, A, 1, B, 3);
    TWINS(scal, n, alpha, A, 2);
    TWINS(rot, n, A, 1, B, 2, alpha, beta);
    TWINS_OF(Sscal, Dscal, Csscal, Zdscal, n, alpha, A, 2);
    TWINS_OF(Srot, Drot, Csrot, Zdrot, n, A, 1, B, 2, alpha, beta);

    const Array<T> X(sample<T>(20)), Y(sample<T>(20));
    SAME_RESULT(Sdot, Ddot, Cdotu, Zdotu, 9, X, 2, Y, 1);
    SAME_RESULT(Sdot, Ddot, Cdotc, Zdotc, 9, X, 2, Y, 1);
    SAME_RESULT(Snrm2, Dnrm2, Scnrm2, Dznrm2, 9, X, 2);
    SAME_RESULT(Sasum, Dasum, Scasum, Dzasum, 9, X, 2);
    SAME_RESULT(Isamax, Idamax, Icamax, Izamax, 9, X, 2);
    SAME_RESULT(Isamin, Idamin, Icamin, Izamin, 9, X, 2);

    T first = Element<T>::from(3), second = Element<T>::from(4), sine;
    typename Element<T>::Real cosine;
    if constexpr (Element<T>::is_complex) BLAS(rotg)(&first, second, &cosine, &sine);
    else BLAS(rotg)(&first, &second, &cosine, &sine);
    NEAR(T, single(first), single(5.0));
    NEAR(T, beside(single(cosine), single(sine)), beside(single(0.6), single(0.8)));
}

template <class T, class Make, class Apply>
static void with_a_modified_rotation(Make make, Apply apply) {
    T d1 = 2, d2 = 3, x1 = 5, y1 = 1, rotation[5] = {};
    const Array<T> X(single(x1)), Y(single(y1));
    make(&d1, &d2, &x1, &y1, rotation);
    apply(1, X, 1, Y, 1, rotation);
    HOLDS(X, single(x1));
    HOLDS(Y, single(0.0));
}

TEST(a_modified_rotation_clears_the_second_component) {
    with_a_modified_rotation<float>(cublasSrotmg, cublasSrotm);
    with_a_modified_rotation<double>(cublasDrotmg, cublasDrotm);
}

IN_FOUR_PRECISIONS(level2) {
    Blas blas;
    TWINS(gemv, conjugated, m, n, alpha, A, ld, B, 2, beta, C, 1);
    TWINS(gbmv, plain, m, n, 1, 2, alpha, A, ld, B, 2, beta, C, 1);
    TWINS(trmv, above, transposed, unit, n, A, ld, B, 2);
    TWINS(trsv, below, plain, non_unit, n, A, ld, B, 2);
    TWINS(tbmv, above, conjugated, non_unit, n, 2, A, ld, B, 2);
    TWINS(tbsv, below, plain, non_unit, n, 2, A, ld, B, 2);
    TWINS(tpmv, below, transposed, unit, n, A, B, 2);
    TWINS(tpsv, above, plain, non_unit, n, A, B, 2);
    TWINS_BY_KIND(symv, hemv, below, n, alpha, A, ld, B, 2, beta, C, 1);
    TWINS_BY_KIND(sbmv, hbmv, above, n, 2, alpha, A, ld, B, 2, beta, C, 1);
    TWINS_BY_KIND(spmv, hpmv, below, n, alpha, A, B, 2, beta, C, 1);
    TWINS_BY_KIND(ger, geru, m, n, alpha, A, 1, B, 2, C, ld);
    TWINS_BY_KIND(ger, gerc, m, n, alpha, A, 1, B, 2, C, ld);
    TWINS_BY_KIND(syr, her, above, n, alpha, A, 2, C, ld);
    TWINS_BY_KIND(spr, hpr, below, n, alpha, A, 2, C);
    TWINS_BY_KIND(syr2, her2, below, n, alpha, A, 1, B, 2, C, ld);
    TWINS_BY_KIND(spr2, hpr2, above, n, alpha, A, 1, B, 2, C);
}

IN_FOUR_PRECISIONS(level3) {
    Blas blas;
    TWINS(gemm, conjugated, plain, m, n, k, alpha, A, ld, B, ld, beta, C, ld);
    TWINS(symm, left, above, m, n, alpha, A, ld, B, ld, beta, C, ld);
    TWINS(syrk, below, transposed, n, k, alpha, A, ld, beta, C, ld);
    TWINS(syr2k, above, plain, n, k, alpha, A, ld, B, ld, beta, C, ld);
    TWINS(trsm, right, below, plain, non_unit, m, n, alpha, A, ld, B, ld);
    TWINS_BY_KIND(symm, hemm, right, below, m, n, alpha, A, ld, B, ld, beta, C, ld);
    TWINS_BY_KIND(syrk, herk, above, plain, n, k, alpha, A, ld, beta, C, ld);
    TWINS_BY_KIND(syr2k, her2k, below, plain, n, k, alpha, A, ld, B, ld, beta, C, ld);

    // This one works in place.
    const Matrix p = sample<T>(m, m), q = sample<T>(m, n);
    const Array<T> P(p), Q(q);
    BLAS(trmm)('L', 'U', 'N', 'N', m, n, alpha, P, P.ld, Q, Q.ld);
    HOLDS(Q, single(T(alpha))(0) * upper(p) * q);
}

TEST(the_last_routines_status_is_kept_until_it_is_read) {
    const Matrix x = sample<float>(n);
    const Array<float> P(sample<float>(n, n)), X(x);
    cublasStrmv('?', 'N', 'N', n, P, P.ld, X, 1);
    FAILS(CUBLAS_STATUS_INVALID_VALUE, cublasGetError());
    OK(cublasGetError());
    cublasStrmv('U', 'N', '?', n, P, P.ld, X, 1);
    cublasSscal(n, 2, X, 1);
    OK(cublasGetError());
    HOLDS(X, 2.0 * x);
}

TEST(a_session_has_memory_and_a_stream) {
    OK(cublasInit());
    EQUAL(GET(int, cublasGetVersion) / 10000, CUBLAS_VER_MAJOR);
    void* memory;
    FAILS(CUBLAS_STATUS_INVALID_VALUE, cublasAlloc(0, 4, &memory));
    FAILS(CUBLAS_STATUS_ALLOC_FAILED, cublasAlloc(1 << 30, 1 << 20, &memory));
    OK(cublasAlloc(2, 4, &memory));
    std::vector<float> values{3, 4};
    OK(cublasSetVector(2, 4, values.data(), 1, memory, 1));

    const CUstream stream = new_stream();
    OK(cublasSetKernelStream(stream));
    EQUAL(cublasSnrm2(2, (float*)memory, 1), 5);
    Gate gate(stream);
    OK(cuMemsetD32Async(CUdeviceptr(memory), 0, 1, stream));
    std::thread opener([&] { usleep(100000), gate.open(); });
    EQUAL(cublasSnrm2(2, (float*)memory, 1), 4);
    opener.join();
    OK(cublasSetKernelStream(nullptr));
    OK(cublasFree(memory));
    OK(cublasFree(nullptr));
    OK(cublasShutdown());
}
