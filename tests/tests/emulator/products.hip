// Multiplies two matrices of ones, with rocBLAS or with a naive kernel: `products LIBRARY TYPE M N K`.

#include <hip/hip_runtime.h>
#include <rocblas/rocblas.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

static void require(bool holds, const char* what) {
    if (holds) return;
    printf("%s failed\n", what);
    exit(1);
}

// All three are in column-major order, and B is transposed.
template <class T>
__global__ void naive(const T* a, const T* b, T* c, int m, int n, int k) {
    int row = blockIdx.x * 16 + threadIdx.x, column = blockIdx.y * 16 + threadIdx.y;
    float sum = 0;
    for (int i = 0; i < k; i++) sum += float(a[i * m + row]) * float(b[i * n + column]);
    c[column * m + row] = sum;
}

template <class T>
T* ones(size_t count) {
    T* data;
    require(hipMalloc(&data, count * sizeof(T)) == hipSuccess, "hipMalloc");
    std::vector<T> values(count, 1);
    require(hipMemcpy(data, values.data(), count * sizeof(T), hipMemcpyHostToDevice) == hipSuccess, "hipMemcpy");
    return data;
}

template <class T>
void multiply(bool with_rocblas, rocblas_datatype type, int m, int n, int k) {
    T *a = ones<T>(m * k), *b = ones<T>(k * n), *c = ones<T>(m * n);
    if (with_rocblas) {
        rocblas_handle handle;
        float one = 1, zero = 0;
        require(rocblas_create_handle(&handle) == rocblas_status_success, "rocblas_create_handle");
        rocblas_status status = rocblas_gemm_ex(handle, rocblas_operation_none, rocblas_operation_transpose, m, n, k,
                                                &one, a, type, m, b, type, n, &zero, c, type, m, c, type, m,
                                                rocblas_datatype_f32_r, rocblas_gemm_algo_standard, 0, 0);
        require(status == rocblas_status_success, "rocblas_gemm_ex");
    } else {
        naive<<<dim3(m / 16, n / 16), dim3(16, 16)>>>(a, b, c, m, n, k);
    }
    std::vector<T> product(m * n);
    require(hipMemcpy(product.data(), c, m * n * sizeof(T), hipMemcpyDeviceToHost) == hipSuccess, "hipMemcpy");
    require(product == std::vector<T>(m * n, k), "the product");
}

int main(int count, char** words) {
    require(count == 6, "counting the arguments");
    bool with_rocblas = words[1] == std::string("rocblas");
    int m = atoi(words[3]), n = atoi(words[4]), k = atoi(words[5]);
    if (words[2] == std::string("f16")) multiply<_Float16>(with_rocblas, rocblas_datatype_f16_r, m, n, k);
    else multiply<float>(with_rocblas, rocblas_datatype_f32_r, m, n, k);
}
