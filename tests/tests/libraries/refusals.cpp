// Asks for what NVIDIA's libraries do and ours do not, and fails unless the answer is that it is not supported.

#include <cublasLt.h>
#include <cublasXt.h>

int main() {
    int boards;
    bool refused = true;
    for (int i = 0; i < 2; i++) refused &= cublasXtMaxBoards(&boards) == CUBLAS_STATUS_NOT_SUPPORTED;

    cublasLtHandle_t handle;
    cublasLtMatmulDesc_t matmul;
    cublasLtMatrixLayout_t layout;
    cublasLtCreate(&handle);
    cublasLtMatmulDescCreate(&matmul, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    cublasLtMatrixLayoutCreate(&layout, CUDA_R_32F, 1, 1, 1);
    float x = 1;
    const auto is_refused_with = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
        cublasLtMatmulDescSetAttribute(matmul, attribute, &value, sizeof value);
        return cublasLtMatmul(handle, matmul, &x, &x, layout, &x, layout, &x, &x, layout, &x, layout, nullptr, nullptr,
                              0, nullptr) == CUBLAS_STATUS_NOT_SUPPORTED;
    };
    refused &= is_refused_with(CUBLASLT_MATMUL_DESC_FILL_MODE, CUBLAS_FILL_MODE_LOWER);
    refused &= is_refused_with(CUBLASLT_MATMUL_DESC_ALPHA_BATCH_STRIDE, 1ll);
    return !refused;
}
