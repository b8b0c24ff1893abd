// cuBLASXt, with matrices in the host's memory.

#include <cublasXt.h>

#include "twins.h"

struct Xt {
    cublasXtHandle_t handle = GET(cublasXtHandle_t, cublasXtCreate);

    Xt() {
        int device = 0;
        OK(cublasXtDeviceSelect(handle, 1, &device));
    }
    // NVIDIA's leaves the device's primary context current.
    ~Xt() {
        OK(cublasXtDestroy(handle));
        OK(cuCtxSetCurrent(context));
    }
    operator cublasXtHandle_t() const { return handle; }
};

#define XT(real, complex) ONE_OF(XtS##real, XtD##real, XtC##complex, XtZ##complex)

#define TWINS_BY_KIND(real, complex, ...)                                         \
    expect_twins<T>(true, CALL(OK(XT(real, complex)(Xt(), __VA_ARGS__))),         \
                    CALL(OK(REAL_OR_COMPLEX(real, complex)(blas, __VA_ARGS__))), #complex, __LINE__)
#define TWINS(name, ...) TWINS_BY_KIND(name, name, __VA_ARGS__)

IN_FOUR_PRECISIONS(level3) {
    Blas blas;
    TWINS(gemm, conjugated, plain, m, n, k, alpha, A, ld, B, ld, beta, C, ld);
    TWINS(symm, left, above, m, n, alpha, A, ld, B, ld, beta, C, ld);
    TWINS(syrk, below, transposed, n, k, alpha, A, ld, beta, C, ld);
    TWINS(syr2k, above, plain, n, k, alpha, A, ld, B, ld, beta, C, ld);
    TWINS(syrkx, above, plain, n, k, alpha, A, ld, A, ld, beta, C, ld);
    TWINS(trsm, right, below, plain, non_unit, m, n, alpha, A, ld, B, ld);
    TWINS(trmm, left, above, transposed, unit, m, n, alpha, A, ld, B, ld, C, ld);
    TWINS_BY_KIND(symm, hemm, right, below, m, n, alpha, A, ld, B, ld, beta, C, ld);
    TWINS_BY_KIND(syrk, herk, above, plain, n, k, alpha, A, ld, beta, C, ld);
    TWINS_BY_KIND(syr2k, her2k, below, plain, n, k, alpha, A, ld, B, ld, beta, C, ld);
    TWINS_BY_KIND(syrkx, herkx, below, plain, n, k, Scalar{2}, A, ld, A, ld, beta, C, ld);

    const Array<T> Full(sample<T>(m, m));
    expect_twins<T>(true, CALL(OK(XT(spmm, spmm)(Xt(), left, above, m, n, alpha, A, B, ld, beta, C, ld))),
                    CALL(OK(BLAS(tpttr)(blas, above, m, A, Full, Full.ld));
                         OK(BLAS(symm)(blas, left, above, m, n, alpha, Full, Full.ld, B, ld, beta, C, ld))),
                    "spmm", __LINE__);
}

TEST(a_product_has_many_blocks) {
    const Matrix p = sample<float>(19, 21), q = sample<float>(18, 19), r = sample<float>(21, 18);
    const auto floats = [](const Matrix& x) {
        std::vector<float> values;
        for (const Number each : x.values) values.push_back(each.real());
        return values;
    };
    std::vector<float> result = floats(r);
    const Xt xt;
    OK(cublasXtSetBlockDim(xt, 2));
    OK(cublasXtSgemm(xt, TRANSPOSED, TRANSPOSED, 21, 18, 19, alpha, floats(p).data(), 19, floats(q).data(), 18, beta,
                     result.data(), 21));
    CHECK(result == floats(1.5 * p.t() * q.t() + -2.0 * r));
}

TEST(settings_start_at_their_defaults_and_are_kept) {
    const Xt xt;
    EQUAL(GET_LAST(int, cublasXtGetBlockDim, xt), 1024);
    EQUAL(GET_LAST(cublasXtPinnedMemMode_t, cublasXtGetPinningMemMode, xt), CUBLASXT_PINNING_DISABLED);
    OK(cublasXtSetBlockDim(xt, 64));
    FAILS(CUBLAS_STATUS_INVALID_VALUE, cublasXtSetBlockDim(xt, 0));
    OK(cublasXtSetPinningMemMode(xt, CUBLASXT_PINNING_ENABLED));
    EQUAL(GET_LAST(int, cublasXtGetBlockDim, xt), 64);
    EQUAL(GET_LAST(cublasXtPinnedMemMode_t, cublasXtGetPinningMemMode, xt), CUBLASXT_PINNING_ENABLED);
    OK(cublasXtSetCpuRoutine(xt, CUBLASXT_GEMM, CUBLASXT_FLOAT, (void*)abort));
    OK(cublasXtSetCpuRatio(xt, CUBLASXT_GEMM, CUBLASXT_FLOAT, 0));
}
