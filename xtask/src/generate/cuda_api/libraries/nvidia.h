// What NVIDIA's libraries take from headers that are replaced. Each type is passed by pointer.

typedef struct CUstream_st *cudaStream_t;
typedef struct CUgraph_st *cudaGraph_t;
typedef struct CUevent_st *cudaEvent_t;
typedef struct File FILE;
typedef struct Half __half, __nv_bfloat16;
typedef struct Complex {} cuComplex, cuDoubleComplex;

#define INT_MAX __INT_MAX__
#define INT_MIN (-INT_MAX - 1)

#include <library_types.h>
