// A library with no kernels. Of the driver and of cuBLAS, it calls a function that Carmine has and one that it lacks.
int cuInit(unsigned flags);
int cuGLInit(void);
int cublasCreate_v2(void** handle);
int cublasXtMaxBoards(int* count);

int start(void** handle) { return cuInit(0) || cuGLInit() || cublasCreate_v2(handle) || cublasXtMaxBoards(0); }
