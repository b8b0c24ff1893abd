// Opens the libraries of CUDA 9.2 to 11 by soname, and calls them as programs of those releases do.

#include <cublasLt.h>

#include "../../libraries/matrix.h"

struct Library {
    const char* soname;

    // The symbol must have the version that a program of that release asks for.
    template <class Result = int, class... Arguments>
    Result call(const char* name, Arguments... arguments) const {
        void* const function = dlvsym(dlopen(soname, RTLD_NOW), name, soname);
        CHECK(function);
        return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
    }
    template <class Got, class... Arguments>
    Got get(const char* name, Arguments... arguments) const {
        Got got{};
        OK(call(name, &got, arguments...));
        return got;
    }
};

constexpr int n = 8;

TEST(each_has_its_version) {
    using Version = std::pair<Library, int>;
    for (const auto& [library, number] : {Version{{"libcublas.so.9.2"}, 9020}, {{"libcublas.so.10.0"}, 10000},
                                          {{"libcublas.so.10"}, 10200}, {{"libcublas.so.11"}, 111100}}) {
        int with_handle = 0;
        OK(library.call("cublasGetVersion_v2", nullptr, &with_handle));
        CHECK(with_handle == number && library.get<int>("cublasGetVersion") == number);
    }
    for (const auto& [library, number] :
         {Version{{"libcufft.so.9.2"}, 9020}, {{"libcufft.so.10.0"}, 10000}, {{"libcufft.so.10"}, 10900}})
        EQUAL(library.get<int>("cufftGetVersion"), number);
    EQUAL(Library{"libcublasLt.so.10"}.call<size_t>("cublasLtGetVersion"), 10200u);
    EQUAL(Library{"libcublasLt.so.11"}.call<size_t>("cublasLtGetCudartVersion"), 11080u);
    // As a program finds the file beside it.
    CHECK(dlopen("/nowhere/libcublas.so.10.0.130", RTLD_NOW) == dlopen("libcublas.so.10.0", RTLD_NOW));
    CHECK(dlopen("/nowhere/libcublas.so.10.2.2.89", RTLD_NOW) == dlopen("libcublas.so.10", RTLD_NOW));
}

TEST(in_10_a_product_sums_in_a_data_type) {
    const Matrix p = sample<float>(n, n);
    const Array<__half> P(p, 0), R(p, 0);
    const float one = 1, zero = 0;
    const Library blas{"libcublas.so.10"};
    const auto handle = blas.get<void*>("cublasCreate_v2");
    OK(blas.call("cublasSetMathMode", handle, CUBLAS_TENSOR_OP_MATH));
    OK(blas.call("cublasGemmEx", handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, P.data, P.type, n, P.data, P.type, n,
                 &zero, R.data, R.type, n, CUDA_R_32F, CUBLAS_GEMM_DEFAULT_TENSOR_OP));
    HOLDS(R, p * p);
}

// A product with a bias, after a search with the preferences that CUDA 12 removed.
template <class Bias>
static void multiplies(const Library& lt, void* matmul, void* preference) {
    const Matrix p = sample<float>(n, n), bias = sample<float>(n);
    const Array<__half> P(p, 0), R(p, 0);
    const Array<Bias> B(bias);
    const float one = 1, zero = 0;
    const auto handle = lt.get<void*>("cublasLtCreate");
    const auto square = lt.get<void*>("cublasLtMatrixLayoutCreate", P.type, uint64_t(n), uint64_t(n), int64_t(n));
    const int epilogue = CUBLASLT_EPILOGUE_BIAS;
    OK(lt.call("cublasLtMatmulDescSetAttribute", matmul, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue));
    OK(lt.call("cublasLtMatmulDescSetAttribute", matmul, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &B.data, sizeof B.data));
    for (const int mask : {2, 4, 10, 11})
        OK(lt.call("cublasLtMatmulPreferenceSetAttribute", preference, mask, &epilogue, sizeof epilogue));
    cublasLtMatmulHeuristicResult_t found;
    int count = 0;
    OK(lt.call("cublasLtMatmulAlgoGetHeuristic", handle, matmul, square, square, square, square, preference, 1, &found,
               &count));
    OK(lt.call("cublasLtMatmul", handle, matmul, &one, P.data, square, P.data, square, &zero, R.data, square, R.data,
               square, &found.algo, nullptr, size_t(0), nullptr));
    HOLDS(R, (p * p).map([&](int i, int, Number x) { return x + bias(i); }));
}

TEST(in_10_a_matmul_has_one_type_which_is_also_that_of_the_bias) {
    const Library lt{"libcublasLt.so.10"};
    const auto matmul = lt.get<void*>("cublasLtMatmulDescCreate", CUDA_R_32F);
    multiplies<float>(lt, matmul, lt.get<void*>("cublasLtMatmulPreferenceCreate"));
}

TEST(in_11_the_descriptors_on_the_stack_are_smaller) {
    const Library lt{"libcublasLt.so.11"};
    for (const size_t size : {88, 184}) {
        std::vector<uint8_t> matmul(256, 0xa5), preference(256, 0xa5);
        OK(lt.call("cublasLtMatmulDescInit_internal", matmul.data(), size, CUBLAS_COMPUTE_32F, CUDA_R_32F));
        OK(lt.call("cublasLtMatmulPreferenceInit_internal", preference.data(), size_t(80)));
        multiplies<__half>(lt, matmul.data(), preference.data());
        EQUAL(size_t(std::count(matmul.begin() + size, matmul.end(), 0xa5)), 256 - size);
        EQUAL(std::count(preference.begin() + 80, preference.end(), 0xa5), 256 - 80);
    }
}
