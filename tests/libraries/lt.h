// What the tests of cuBLASLt share.

#pragma once

#include <cublasLt.h>

#include "blas.h"

template <class T>
cublasLtMatrixLayout_t layout(const Array<T>& array, int count = 1) {
    const auto result = GET(cublasLtMatrixLayout_t, cublasLtMatrixLayoutCreate, array.type, array.rows,
                            array.columns / count, array.ld);
    const long long stride = array.stride(count);
    OK(cublasLtMatrixLayoutSetAttribute(result, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &count, sizeof count));
    OK(cublasLtMatrixLayoutSetAttribute(result, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride, sizeof stride));
    return result;
}

inline cublasLtMatrixLayout_t layout(cudaDataType type, int rows, int columns, int ld, cublasLtOrder_t order) {
    const auto result = GET(cublasLtMatrixLayout_t, cublasLtMatrixLayoutCreate, type, rows, columns, ld);
    OK(cublasLtMatrixLayoutSetAttribute(result, CUBLASLT_MATRIX_LAYOUT_ORDER, &order, sizeof order));
    return result;
}

// The layout in row order of the matrix whose transpose the array holds.
template <class T>
cublasLtMatrixLayout_t by_rows(const Array<T>& array) {
    return layout(array.type, array.columns, array.rows, array.ld, CUBLASLT_ORDER_ROW);
}

struct Operand {
    void* data;
    cublasLtMatrixLayout_t layout;

    Operand(void* data, cublasLtMatrixLayout_t layout) : data(data), layout(layout) {}
    template <class T>
    Operand(const Array<T>& array, int count = 1) : data(array.data), layout(::layout(array, count)) {}
};

struct Matmul {
    cublasLtHandle_t handle = GET(cublasLtHandle_t, cublasLtCreate);
    cublasLtMatmulDesc_t description;
    CUstream stream = nullptr;
    // NVIDIA's needs one for the gradient of a bias.
    size_t workspace_size = 0;

    Matmul(cublasComputeType_t compute = CUBLAS_COMPUTE_32F, cudaDataType scalars = CUDA_R_32F)
        : description(GET(cublasLtMatmulDesc_t, cublasLtMatmulDescCreate, compute, scalars)) {}
    ~Matmul() {
        OK(cublasLtMatmulDescDestroy(description));
        OK(cublasLtDestroy(handle));
    }

    template <class V>
    void set(cublasLtMatmulDescAttributes_t attribute, V value) {
        OK(cublasLtMatmulDescSetAttribute(description, attribute, &value, sizeof value));
    }

    // With the algorithm that the heuristic names first.
    void run(const void* alpha, Operand a, Operand b, const void* beta, Operand c, Operand d) {
        const auto preference = GET(cublasLtMatmulPreference_t, cublasLtMatmulPreferenceCreate);
        const uint32_t alignment = 16;
        for (int attribute = 0; attribute < 4; attribute++) {
            const auto id =
                cublasLtMatmulPreferenceAttributes_t(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + attribute);
            OK(cublasLtMatmulPreferenceSetAttribute(preference, id, &alignment, sizeof alignment));
        }
        OK(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace_size,
                                                sizeof workspace_size));
        cublasLtMatmulHeuristicResult_t results[4];
        const int found = GET_LAST(int, cublasLtMatmulAlgoGetHeuristic, handle, description, a.layout, b.layout,
                                   c.layout, d.layout, preference, 4, results);
        OK(cublasLtMatmulPreferenceDestroy(preference));
        CHECK(found > 0 && results[0].state == CUBLAS_STATUS_SUCCESS && results[0].workspaceSize <= workspace_size);
        if (found == 0) return;
        void* const workspace = workspace_size ? (void*)GET(CUdeviceptr, cuMemAlloc, workspace_size) : nullptr;
        OK(cublasLtMatmul(handle, description, alpha, a.data, a.layout, b.data, b.layout, beta, c.data, c.layout,
                          d.data, d.layout, &results[0].algo, workspace, workspace_size, stream));
    }
};

struct Transform {
    cublasLtHandle_t handle = GET(cublasLtHandle_t, cublasLtCreate);
    cublasLtMatrixTransformDesc_t description;
    CUstream stream = nullptr;

    Transform(cudaDataType scalars = CUDA_R_32F)
        : description(GET(cublasLtMatrixTransformDesc_t, cublasLtMatrixTransformDescCreate, scalars)) {}
    ~Transform() {
        OK(cublasLtMatrixTransformDescDestroy(description));
        OK(cublasLtDestroy(handle));
    }

    void set(cublasLtMatrixTransformDescAttributes_t attribute, int value) {
        OK(cublasLtMatrixTransformDescSetAttribute(description, attribute, &value, sizeof value));
    }
    cublasStatus_t run(const void* alpha, Operand a, const void* beta, Operand b, Operand c) {
        return cublasLtMatrixTransform(handle, description, alpha, a.data, a.layout, beta, b.data, b.layout, c.data,
                                       c.layout, stream);
    }
    void copy(Operand from, Operand to) {
        const float one = 1, zero = 0;
        OK(run(&one, from, &zero, {nullptr, nullptr}, to));
    }
};
