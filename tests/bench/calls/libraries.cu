// The libraries' part of the call benchmark: cuBLAS, cuBLASLt and cuFFT, or the calls of rocBLAS and rocFFT that do the
// same.

#include "rows.h"

const float ONE = 1, ZERO = 0;

template <typename Status> void check(Status status) {
    if (int(status) != 0) std::fprintf(stderr, "a library's call returned %d\n", int(status)), std::exit(1);
}

#ifdef __HIP__
#include <rocblas/rocblas.h>
#include <rocfft/rocfft.h>

struct Blas {
    rocblas_handle handle;
    static constexpr auto N = rocblas_operation_none;

    Blas(Stream stream) { check(rocblas_create_handle(&handle)), check(rocblas_set_stream(handle, stream)); }
    void axpy(int n, float* x, float* y) { check(rocblas_saxpy(handle, n, &ONE, x, 1, y, 1)); }
    void dot(int n, float* x, float* result) { check(rocblas_sdot(handle, n, x, 1, x, 1, result)); }
    void gemm(int n, float* a, float* c) { check(rocblas_sgemm(handle, N, N, n, n, n, &ONE, a, n, a, n, &ZERO, c, n)); }

    void gemm_halves(int n, void* a, void* c) {
        const auto half = rocblas_datatype_f16_r;
        check(rocblas_gemm_ex(handle, N, N, n, n, n, &ONE, a, half, n, a, half, n, &ZERO, c, half, n, c, half, n,
                              rocblas_datatype_f32_r, rocblas_gemm_algo_standard, 0, 0));
    }

    auto matmul(int n, void* a, void* c, Stream) {
        return [=, this] { gemm_halves(n, a, c); };
    }
};

auto transform(size_t length, void* data, Stream stream) {
    rocfft_plan plan;
    rocfft_execution_info info;
    check(rocfft_setup());
    check(rocfft_plan_create(&plan, rocfft_placement_inplace, rocfft_transform_type_complex_forward,
                             rocfft_precision_single, 1, &length, 1, nullptr));
    check(rocfft_execution_info_create(&info)), check(rocfft_execution_info_set_stream(info, stream));
    return [=]() mutable { check(rocfft_execute(plan, &data, nullptr, info)); };
}
#else
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cufft.h>

struct Blas {
    cublasHandle_t handle;
    static constexpr auto N = CUBLAS_OP_N;

    Blas(Stream stream) { check(cublasCreate(&handle)), check(cublasSetStream(handle, stream)); }
    void axpy(int n, float* x, float* y) { check(cublasSaxpy(handle, n, &ONE, x, 1, y, 1)); }
    void dot(int n, float* x, float* result) { check(cublasSdot(handle, n, x, 1, x, 1, result)); }
    void gemm(int n, float* a, float* c) { check(cublasSgemm(handle, N, N, n, n, n, &ONE, a, n, a, n, &ZERO, c, n)); }

    void gemm_halves(int n, void* a, void* c) {
        check(cublasGemmEx(handle, N, N, n, n, n, &ONE, a, CUDA_R_16F, n, a, CUDA_R_16F, n, &ZERO, c, CUDA_R_16F, n,
                           CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    }

    auto matmul(int n, void* a, void* c, Stream stream) {
        cublasLtHandle_t lt;
        cublasLtMatmulDesc_t product;
        cublasLtMatrixLayout_t square;
        check(cublasLtCreate(&lt)), check(cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
        check(cublasLtMatrixLayoutCreate(&square, CUDA_R_16F, n, n, n));
        return [=] {
            check(cublasLtMatmul(lt, product, &ONE, a, square, a, square, &ZERO, c, square, c, square, nullptr, nullptr,
                                 0, stream));
        };
    }
};

auto transform(int length, void* data, Stream stream) {
    cufftHandle plan;
    check(cufftPlan1d(&plan, length, CUFFT_C2C, 1)), check(cufftSetStream(plan, stream));
    const auto values = static_cast<cufftComplex*>(data);
    return [=] { check(cufftExecC2C(plan, values, values, CUFFT_FORWARD)); };
}
#endif

int main() {
    const Stream stream = new_stream();
    float *a = device_memory<float>(MIB), *c = device_memory<float>(MIB), result;
    Blas blas(stream);
    for (const int n : {16, 256}) {
        const auto vector = std::to_string(n * n) + " floats", matrix = std::to_string(n) + " x " + std::to_string(n);
        const int count = n == 16 ? 10 : 2;
        row("cublasSaxpy of " + vector, count, stream, [&] { blas.axpy(n * n, a, c); });
        row("cublasSdot of " + vector + ", to the host", count, stream, [&] { blas.dot(n * n, a, &result); });
        row("cublasSgemm of " + matrix, count, stream, [&] { blas.gemm(n, a, c); });
        row("cublasGemmEx of " + matrix + " halves", count, stream, [&] { blas.gemm_halves(n, a, c); });
        row("cublasLtMatmul of " + matrix + " halves", count, stream, blas.matmul(n, a, c, stream));
    }
    for (const int length : {64, 4096}) {
        row("cufftExecC2C of " + std::to_string(length), 10, stream, transform(length, a, stream));
    }
}
