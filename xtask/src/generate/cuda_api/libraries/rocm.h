// rocSOLVER exports these for hipBLAS, which has the same need as we have, and no header declares them.
#define GEQRF(name, T) \
    rocblas_status name(rocblas_handle handle, int m, int n, T *const A[], int lda, T *const tau[], int batch_count)
GEQRF(rocsolver_sgeqrf_ptr_batched, float);
GEQRF(rocsolver_dgeqrf_ptr_batched, double);
GEQRF(rocsolver_cgeqrf_ptr_batched, rocblas_float_complex);
GEQRF(rocsolver_zgeqrf_ptr_batched, rocblas_double_complex);
