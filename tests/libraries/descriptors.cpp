// cuBLASLt: descriptors, algorithms, settings, the log and errors.

#include <fstream>

#include "lt.h"

// The headers of CUDA 13.2 lack these.
extern "C" cublasStatus_t cublasLtGetEnvironmentMode(cublasLtHandle_t, int*);
extern "C" cublasStatus_t cublasLtSetEnvironmentMode(cublasLtHandle_t, int);

constexpr int m = 24, k = 16;

TEST(attributes_have_defaults_and_sizes) {
    Matmul matmul;
    const auto get = [&](cublasLtMatmulDescAttributes_t attribute) {
        int value = 77;
        EQUAL(GET_LAST(size_t, cublasLtMatmulDescGetAttribute, matmul.description, attribute, &value, 4), 4u);
        return value;
    };
    EQUAL(get(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE), CUBLAS_COMPUTE_32F);
    EQUAL(get(CUBLASLT_MATMUL_DESC_EPILOGUE), CUBLASLT_EPILOGUE_DEFAULT);
    EQUAL(get(CUBLASLT_MATMUL_DESC_FILL_MODE), CUBLAS_FILL_MODE_FULL);
    EQUAL(get(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE), -1);
    const auto pointer = CUBLASLT_MATMUL_DESC_BIAS_POINTER;
    EQUAL(GET_LAST(size_t, cublasLtMatmulDescGetAttribute, matmul.description, pointer, nullptr, 0), 8u);
    const int small = 0;
    FAILS(CUBLAS_STATUS_INVALID_VALUE,
          cublasLtMatmulDescSetAttribute(matmul.description, pointer, &small, sizeof small));
}

TEST(shapes_that_do_not_fit_are_refused) {
    Matmul matmul;
    FACTORS(float);
    const Matrix p = sample<float>(m, k);
    const Array<float> P(p);
    const auto shape = layout(P);
    FAILS(CUBLAS_STATUS_INVALID_VALUE, cublasLtMatmul(matmul.handle, matmul.description, &alpha, P, shape, P, shape,
                                                      &beta, P, shape, P, shape, nullptr, nullptr, 0, nullptr));
    HOLDS(P, p);
    OK(cublasLtMatrixLayoutDestroy(shape));
}

// Reads an attribute's first value, changes it, and reads it again.
template <class T, class Get, class Set, class Descriptor, class Id>
static void keeps(Get get, Set set, Descriptor descriptor, Id id, T first, T other) {
    T value = 77;
    EQUAL(GET_LAST(size_t, get, descriptor, id, &value, sizeof value), sizeof value);
    EQUAL(value, first);
    OK(set(descriptor, id, &other, sizeof other));
    GET_LAST(size_t, get, descriptor, id, &value, sizeof value);
    EQUAL(value, other);
}

#define KEEPS(kind, ...) keeps(cublasLt##kind##GetAttribute, cublasLt##kind##SetAttribute, __VA_ARGS__)

// Of a descriptor on the heap, and of one on the stack.
#define BOTH_KEEP(kind, id, first, other, ...)                                           \
    {                                                                                    \
        const auto made = GET(cublasLt##kind##_t, cublasLt##kind##Create, ##__VA_ARGS__); \
        cublasLt##kind##Opaque_t local;                                                  \
        OK(cublasLt##kind##Init(&local, ##__VA_ARGS__));                                 \
        for (const auto descriptor : {made, &local}) KEEPS(kind, descriptor, id, first, other); \
        OK(cublasLt##kind##Destroy(made));                                               \
    }

TEST(each_kind_of_descriptor_keeps_its_attributes) {
    BOTH_KEEP(MatrixLayout, CUBLASLT_MATRIX_LAYOUT_LD, 8ll, 12ll, CUDA_R_32F, 4, 4, 8);
    BOTH_KEEP(MatmulDesc, CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET, 0, 2, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    BOTH_KEEP(MatmulPreference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 256, 16);
    BOTH_KEEP(MatrixTransformDesc, CUBLASLT_MATRIX_TRANSFORM_DESC_SCALE_TYPE, int(CUDA_R_16F), 0, CUDA_R_16F);
    BOTH_KEEP(EmulationDesc, CUBLASLT_EMULATION_DESC_SPECIAL_VALUES_SUPPORT, 0xffff, 1);
}

TEST(an_algorithm_is_found_by_its_number_checked_and_run) {
    constexpr cudaDataType F = CUDA_R_32F;
    constexpr cublasComputeType_t sums = CUBLAS_COMPUTE_32F;
    Matmul matmul;
    FACTORS(float);
    const Matrix p = sample<float>(k, k);
    const Array<float> P(p, 0), R(p, 0);
    const auto square = layout(P);
    int ids[64], ran = 0;
    const int found = GET_LAST(int, cublasLtMatmulAlgoGetIds, matmul.handle, sums, F, F, F, F, F, 64, ids);
    for (int i = 0; i < found && !ran; i++) {
        auto algorithm =
            GET_LAST(cublasLtMatmulAlgo_t, cublasLtMatmulAlgoInit, matmul.handle, sums, F, F, F, F, F, ids[i]);
        int id = -1, modes = 0;
        const int none = CUBLASLT_REDUCTION_SCHEME_NONE;
        GET_LAST(size_t, cublasLtMatmulAlgoConfigGetAttribute, &algorithm, CUBLASLT_ALGO_CONFIG_ID, &id, sizeof id);
        GET_LAST(size_t, cublasLtMatmulAlgoCapGetAttribute, &algorithm, CUBLASLT_ALGO_CAP_POINTER_MODE_MASK, &modes, 4);
        CHECK(id == ids[i] && modes & CUBLASLT_POINTER_MODE_MASK_HOST);
        OK(cublasLtMatmulAlgoConfigSetAttribute(&algorithm, CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME, &none, sizeof none));
        cublasLtMatmulHeuristicResult_t verdict;
        if (cublasLtMatmulAlgoCheck(matmul.handle, matmul.description, square, square, square, square, &algorithm,
                                    &verdict))
            continue;
        OK(cublasLtMatmul(matmul.handle, matmul.description, &alpha, P, square, P, square, &beta, R, square, R, square,
                          &algorithm, nullptr, 0, nullptr));
        ran++;
    }
    HOLDS(R, a * p * p + b * p);
}

// Only releases after 13.3 have these forms.
TEST(a_search_may_name_its_stream) {
    Matmul matmul;
    const auto square = layout(CUDA_R_32F, k, k, k, CUBLASLT_ORDER_COL);
    const auto call = [&](const char* name, auto... rest) {
        using Function = int(void*, void*, void*, void*, void*, void*, decltype(rest)..., CUstream);
        const auto function = reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
        if (function) OK(function(matmul.handle, matmul.description, square, square, square, square, rest..., nullptr));
        return function != nullptr;
    };
    cublasLtMatmulHeuristicResult_t found, checked;
    int count = 0;
    const auto preference = GET(cublasLtMatmulPreference_t, cublasLtMatmulPreferenceCreate);
    if (call("cublasLtMatmulAlgoGetHeuristicForStream", preference, 1, &found, &count))
        CHECK(count == 1 && call("cublasLtMatmulAlgoCheckForStream", &found.algo, &checked) && checked.wavesCount > 0);
}

TEST(the_library_has_a_version_and_settings) {
    Matmul matmul;
    EQUAL(int(cublasLtGetVersion() / 10000), CUBLAS_VER_MAJOR);
    EQUAL(int(cublasLtGetCudartVersion() / 1000), CUBLAS_VER_MAJOR);
    EQUAL(GET_LAST(int, cublasLtGetProperty, MAJOR_VERSION), CUBLAS_VER_MAJOR);
    CHECK(std::string(cublasLtGetStatusName(CUBLAS_STATUS_NOT_SUPPORTED)) == "CUBLAS_STATUS_NOT_SUPPORTED");
    CHECK(*cublasLtGetStatusString(CUBLAS_STATUS_NOT_SUPPORTED));
    // The header declares this one, and NVIDIA's library lacks it.
    const auto set_mask = (unsigned (*)(unsigned))dlsym(RTLD_DEFAULT, "cublasLtDisableCpuInstructionsSetMask");
    if (set_mask) CHECK(set_mask(1) == 0 && set_mask(0) == 1);
    OK(cublasLtHeuristicsCacheSetCapacity(64));
    EQUAL(GET(size_t, cublasLtHeuristicsCacheGetCapacity), 64u);
    OK(cublasLtSetEnvironmentMode(matmul.handle, 1));
    EQUAL(GET_LAST(int, cublasLtGetEnvironmentMode, matmul.handle), 1);
}

TEST(an_epilogue_needs_its_operands_and_a_scale_its_type) {
    FACTORS(float);
    const Matrix p = sample<float>(k, k);
    const Array<float> P(p, 0);
    const auto square = layout(P);
    const auto with = [&](auto... settings) {
        Matmul matmul;
        (matmul.set(settings.first, settings.second), ...);
        return cublasLtMatmul(matmul.handle, matmul.description, &alpha, P, square, P, square, &beta, P, square, P,
                              square, nullptr, nullptr, 0, nullptr);
    };
    using std::pair;
    FAILS(CUBLAS_STATUS_INVALID_VALUE, with(pair{CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS}));
    FAILS(CUBLAS_STATUS_INVALID_VALUE, with(pair{CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_RELU_AUX},
                                            pair{CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, P.data},
                                            pair{CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, 136ll}));
    FAILS(CUBLAS_STATUS_INVALID_VALUE, with(pair{CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, P.data}));
    FAILS(CUBLAS_STATUS_INVALID_VALUE, with(pair{CUBLASLT_MATMUL_DESC_SCALE_TYPE, CUDA_R_64F}));
    HOLDS(P, p);
}

// The last, since nothing turns the log on again.
TEST(the_log_has_levels) {
    static std::string heard;
    const std::string name = "/tmp/cublaslt-log-" + std::to_string(getpid());
    Matmul matmul;
    const auto oblong = layout(CUDA_R_32F, m, k, m, CUBLASLT_ORDER_COL);
    const Array<float> P(sample<float>(m, k), 0);
    const auto hear = [&] {
        const float one = 1;
        heard.clear();
        matmul.set(CUBLASLT_MATMUL_DESC_TRANSA, N);
        cublasLtMatmul(matmul.handle, matmul.description, &one, P, oblong, P, oblong, &one, P, oblong, P, oblong,
                       nullptr, nullptr, 0, nullptr);
        return Output{true, heard};
    };
    const auto listener = [](int level, const char* call, const char*) { heard += std::to_string(level) + call; };
    OK(cublasLtLoggerSetCallback(listener));
    OK(cublasLtLoggerOpenFile(name.c_str()));
    CHECK(hear().text.empty());
    OK(cublasLtLoggerSetLevel(1));
    CHECK(hear().text == "1cublasLtMatmul");
    FILE* const file = tmpfile();
    OK(cublasLtLoggerSetFile(file));
    OK(cublasLtLoggerSetMask(16));
    CHECK(hear().has("5cublasLtMatmulDescSetAttribute") && !hear().has("1cublasLt") && ftell(file) > 0);
    FAILS(CUBLAS_STATUS_INVALID_VALUE, cublasLtLoggerSetLevel(7));
    OK(cublasLtLoggerForceDisable());
    OK(cublasLtLoggerSetLevel(5));
    CHECK(hear().text.empty());
    std::string written;
    std::getline(std::ifstream(name), written, '\0');
    unlink(name.c_str());
    CHECK(Output{true, written}.has("[Error][cublasLtMatmul]"));
}
