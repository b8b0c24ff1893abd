// rocSOLVER exports these for hipBLAS, which has the same need as we have, and no header declares them.
#define GEQRF(name, T) \
    rocblas_status name(rocblas_handle handle, int m, int n, T *const A[], int lda, T *const tau[], int batch_count)
GEQRF(rocsolver_sgeqrf_ptr_batched, float);
GEQRF(rocsolver_dgeqrf_ptr_batched, double);
GEQRF(rocsolver_cgeqrf_ptr_batched, rocblas_float_complex);
GEQRF(rocsolver_zgeqrf_ptr_batched, rocblas_double_complex);

// Likewise for hipSOLVER: LU with 64-bit sizes and a 32-bit `info`.
#define INFO32(letter, T) \
    rocblas_status rocsolver_##letter##getrf_info32(rocblas_handle handle, int64_t m, int64_t n, T *A, int64_t lda, \
                                                    int64_t *ipiv, int *info); \
    rocblas_status rocsolver_##letter##getrf_npvt_info32(rocblas_handle handle, int64_t m, int64_t n, T *A, \
                                                         int64_t lda, int *info)
INFO32(s, float);
INFO32(d, double);
INFO32(c, rocblas_float_complex);
INFO32(z, rocblas_double_complex);
