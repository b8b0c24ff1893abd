// cuBLAS: a handle's settings, streams, graphs, copies and errors.

#include <fstream>
#include <thread>

#include "../api/gate.h"
#include "widths.h"

// No header declares these. NVIDIA's cuSOLVER needs the second.
extern "C" cublasStatus_t cublasGetEnvironmentMode(cublasHandle_t, int*);
extern "C" cublasStatus_t cublasSetEnvironmentMode(cublasHandle_t, int);

constexpr int n = 8;

struct Product {
    Matrix p = sample<float>(n, n), r = sample<float>(n, n);
    Array<float> P{p}, R{r};

    // R = alpha P P + beta R
    cublasStatus_t run(cublasHandle_t blas, const float* alpha, const float* beta) const {
        return cublasSgemm(blas, N, N, n, n, n, alpha, P, P.ld, P, P.ld, beta, R, R.ld);
    }
};

static const float zero = 0, one = 1;

TEST(settings_start_at_their_defaults_and_are_kept) {
    Blas blas;
    EQUAL(GET_LAST(cublasPointerMode_t, cublasGetPointerMode, blas), CUBLAS_POINTER_MODE_HOST);
    EQUAL(GET_LAST(cublasAtomicsMode_t, cublasGetAtomicsMode, blas), CUBLAS_ATOMICS_NOT_ALLOWED);
    EQUAL(GET_LAST(cublasMath_t, cublasGetMathMode, blas), CUBLAS_DEFAULT_MATH);
    CHECK(GET_LAST(CUstream, cublasGetStream, blas) == nullptr);

    const auto mode = cublasMath_t(CUBLAS_TF32_TENSOR_OP_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    const CUstream stream = new_stream();
    OK(cublasSetMathMode(blas, mode));
    OK(cublasSetAtomicsMode(blas, CUBLAS_ATOMICS_ALLOWED));
    OK(cublasSetStream(blas, stream));
    OK(cublasSetSmCountTarget(blas, 2));
    EQUAL(GET_LAST(cublasMath_t, cublasGetMathMode, blas), mode);
    EQUAL(GET_LAST(cublasAtomicsMode_t, cublasGetAtomicsMode, blas), CUBLAS_ATOMICS_ALLOWED);
    EQUAL(GET_LAST(int, cublasGetSmCountTarget, blas), 2);
    CHECK(GET_LAST(CUstream, cublasGetStream, blas) == stream);

    const Product product;
    OK(cublasSetWorkspace(blas, (void*)GET(CUdeviceptr, cuMemAlloc, 1 << 20), 1 << 20));
    OK(product.run(blas, &one, &zero));
    OK(cuStreamSynchronize(stream));
    HOLDS(product.R, product.p * product.p);
}

template <class T, class Get, class Set>
static void is_a_setting(Get get, Set set, T first, T other, std::initializer_list<int> invalid) {
    const Blas blas;
    CHECK(GET_LAST(T, get, blas) == first);
    OK(set(blas, other));
    if constexpr (!std::is_pointer_v<T>)
        for (const int value : invalid) FAILS(CUBLAS_STATUS_INVALID_VALUE, set(blas, T(value)));
    CHECK(GET_LAST(T, get, blas) == other);
}

#define SETTING(name, ...)                                                                 \
    is_a_setting([](const Blas& blas, auto value) { return cublasGet##name(blas, value); }, \
                 [](const Blas& blas, auto value) { return cublasSet##name(blas, value); }, __VA_ARGS__)

TEST(the_settings_that_steer_emulation_are_checked_and_kept) {
    SETTING(EnvironmentMode, 0, 1, {2, -1});
    SETTING(EmulationStrategy, CUBLAS_EMULATION_STRATEGY_DEFAULT, CUBLAS_EMULATION_STRATEGY_EAGER, {3});
    SETTING(EmulationSpecialValuesSupport, CUDA_EMULATION_SPECIAL_VALUES_SUPPORT_DEFAULT,
            CUDA_EMULATION_SPECIAL_VALUES_SUPPORT_NAN, {65536});
    SETTING(FixedPointEmulationMantissaControl, CUDA_EMULATION_MANTISSA_CONTROL_DYNAMIC,
            CUDA_EMULATION_MANTISSA_CONTROL_FIXED, {2});
    SETTING(FixedPointEmulationMaxMantissaBitCount, 0, 60, {-1});
    SETTING(FixedPointEmulationMantissaBitOffset, 0, -4, {});
    SETTING(FixedPointEmulationMantissaBitCountPointer, (int*)nullptr, (int*)GET(CUdeviceptr, cuMemAlloc, 4), {});
}

TEST(the_log_names_each_call) {
    static std::string heard;
    const cublasLogCallback listener = [](const char* text) { heard += text; };
    const std::string file = "/tmp/cublas-log-" + std::to_string(getpid());
    Blas blas;
    const Product product;
    OK(cublasSetLoggerCallback(listener));
    CHECK(GET(cublasLogCallback, cublasGetLoggerCallback) == listener);
    OK(cublasLoggerConfigure(1, 0, 0, file.c_str()));
    OK(product.run(blas, &one, &zero));
    OK(cublasLoggerConfigure(0, 0, 0, nullptr));
    OK(cublasSscal(blas, n, &one, product.R, 1));
    std::string written;
    std::getline(std::ifstream(file), written, '\0');
    unlink(file.c_str());
    for (const Output& log : {Output{true, heard}, Output{true, written}})
        CHECK(log.has("cublasSgemm_v2") && !log.has("cublasSscal"));
}

CHILD(a_wrong_parameter_is_reported) { cublasXerbla("DGETRF", 4); }

TEST(xerbla_names_the_routine) { CHECK(run_child("a_wrong_parameter_is_reported").has("DGETRF")); }

TEST(the_version_is_that_of_the_soname) {
    Blas blas;
    EQUAL(GET_LAST(int, cublasGetVersion, blas) / 10000, CUBLAS_VER_MAJOR);
    EQUAL(GET_LAST(int, cublasGetProperty, MAJOR_VERSION), CUBLAS_VER_MAJOR);
    EQUAL(int(cublasGetCudartVersion() / 1000), CUBLAS_VER_MAJOR);
    CHECK(std::string(cublasGetStatusName(CUBLAS_STATUS_ALLOC_FAILED)) == "CUBLAS_STATUS_ALLOC_FAILED");
    CHECK(*cublasGetStatusString(CUBLAS_STATUS_ALLOC_FAILED));
}

TEST(wrong_arguments_are_refused_and_change_nothing) {
    Blas blas;
    const Product product;
    const auto &P = product.P, &R = product.R;
    constexpr auto INVALID = CUBLAS_STATUS_INVALID_VALUE;
    FAILS(CUBLAS_STATUS_NOT_INITIALIZED, product.run(nullptr, &one, &one));
    FAILS(INVALID, product.run(blas, nullptr, &one));
    FAILS(INVALID, cublasSgemm(blas, cublasOperation_t(9), N, n, n, n, &one, P, P.ld, P, P.ld, &one, R, R.ld));
    FAILS(INVALID, cublasSgemm(blas, N, N, -1, n, n, &one, P, P.ld, P, P.ld, &one, R, R.ld));
    FAILS(INVALID, cublasSgemm(blas, N, N, n, n, n, &one, P, n - 1, P, P.ld, &one, R, R.ld));
    FAILS(INVALID, cublasSetPointerMode(blas, cublasPointerMode_t(2)));
    OK(cublasSgemm(blas, N, N, 0, n, n, &one, P, P.ld, P, P.ld, &one, R, R.ld));
    HOLDS(R, product.r);
}

TEST(with_beta_at_zero_the_result_may_start_as_anything) {
    Blas blas;
    Product product;
    product.R = Array<float>(NAN * product.r);
    OK(product.run(blas, &one, &zero));
    HOLDS(product.R, product.p * product.p);
}

TEST(scalars_may_be_on_the_device) {
    Blas blas;
    const Product product;
    const Array<float> Dot(single(0.0)), Beta(single(2.0));
    OK(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
    OK(cublasSdot(blas, n, product.P, 1, product.P, 1, Dot));
    OK(product.run(blas, Dot, Beta));
    const Matrix column = product.p.part(0, 1);
    HOLDS(product.R, (column.t() * column)(0) * product.p * product.p + 2.0 * product.r);
}

TEST(work_keeps_its_place_in_a_stream) {
    Blas blas;
    const Product product;
    const CUstream stream = new_stream();
    OK(cublasSetStream(blas, stream));
    OK(product.run(blas, &zero, &one));
    OK(product.run(blas, &one, &one));
    OK(cuMemsetD2D32Async(CUdeviceptr(product.P.data), 4 * product.P.ld, 0x3f800000, n, n, stream));
    OK(product.run(blas, &one, &one));
    OK(cuStreamSynchronize(stream));
    HOLDS(product.R, (product.r + product.p * product.p).map([](int, int, Number x) { return x + double(n); }));
}

TEST(one_handle_serves_several_streams_at_once) {
    Blas blas;
    const Matrix x = sample<float>(20000, 3);
    const Array<float> X(x), Sums(sample<float>(1, 3));
    OK(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
    for (int i = 0; i < 3; i++) {
        OK(cublasSetStream(blas, new_stream()));
        OK(cublasSdot(blas, x.rows, X.data + i * X.ld, 1, X, 1, Sums.data + i * Sums.ld));
    }
    OK(cuCtxSynchronize());
    HOLDS(Sums, x.part(0, 1).t() * x);
}

TEST(workspaces_do_not_pile_up_with_streams_and_end_with_the_handle) {
    const Blas warm_up;
    const Product product;
    std::vector<CUstream> streams(12);
    for (CUstream& stream : streams) stream = new_stream();
    const auto use = [&](cublasHandle_t blas, CUstream stream) {
        OK(cublasSetStream(blas, stream));
        OK(product.run(blas, &one, &zero));
    };
    for (const CUstream stream : streams) use(Blas(), stream);
    const long long before = free_mebibytes();
    {
        const Blas blas;
        use(blas, streams[0]);
        const long long with_one = free_mebibytes();
        for (size_t i = 1; i < streams.size(); i++) {
            use(blas, streams[i]);
            OK(cuStreamSynchronize(streams[i]));
            if (i % 2) OK(cuStreamDestroy(streams[i]));
        }
        CHECK(free_mebibytes() > with_one - 16);
        Gate gate(streams[0]);
        for (int i : {0, 2, 4}) use(blas, streams[i]);
        gate.open();
        OK(cuCtxSynchronize());
    }
    CHECK(free_mebibytes() > before - 16);
    HOLDS(product.R, product.p * product.p);
}

TEST(a_product_may_use_the_allocations_of_a_graph) {
    Blas blas;
    const Matrix p = sample<float>(n, n);
    const Array<float> P(p, 0), R(0.0 * p, 0);
    const CUstream stream = new_stream();
    OK(cublasSetStream(blas, stream));
    replay(capture(stream, [&] {
        // The matrices lie across the middle of these, where Carmine's pages meet.
        CUdeviceptr memory[2];
        for (CUdeviceptr& each : memory) each = GET(CUdeviceptr, cuMemAllocAsync, 64 << 20, stream);
        float *first = (float*)(memory[0] + (32 << 20) - 64), *second = (float*)(memory[1] + (32 << 20) - 64);
        OK(cublasSgemm(blas, N, N, n, n, n, &one, P, n, P, n, &zero, first, n));
        OK(cublasStrmm(blas, LEFT, UPPER, N, UNIT, n, n, &zero, P, n, first, n, second, n));
        OK(cublasSgeam(blas, N, N, n, n, &one, first, n, &zero, first, n, second, n));
        OK(cublasScopy(blas, n * n, second, 1, R, 1));
        for (CUdeviceptr each : memory) OK(cuMemFreeAsync(each, stream));
    }));
    HOLDS(R, p * p);
}

TEST(a_graph_keeps_the_scalars_that_it_was_captured_with) {
    Blas blas;
    const Product product;
    const CUstream stream = new_stream();
    float alpha = 2;
    OK(cublasSetStream(blas, stream));
    const CUgraphExec graph = capture(stream, [&] { OK(product.run(blas, &alpha, &one)); });
    alpha = 100;
    OK(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
    OK(cuStreamSynchronize(stream));
    HOLDS(product.R, product.r);
    replay(graph);
    replay(graph);
    HOLDS(product.R, 4.0 * product.p * product.p + product.r);
}

TEST(a_captured_call_has_kernel_nodes_that_can_be_looked_through) {
    Blas blas;
    const Product product;
    const CUstream stream = new_stream();
    OK(cublasSetStream(blas, stream));
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(product.run(blas, &one, &zero));
    const CUgraph graph = GET_LAST(CUgraph, cuStreamEndCapture, stream);
    CUgraphNode node;
    size_t count = 1;
    OK(cuGraphGetRootNodes(graph, &node, &count));
    GET_LAST(CUDA_KERNEL_NODE_PARAMS, cuGraphKernelNodeGetParams, node);
    CUkernelNodeAttrValue value = {};
    value.priority = -1;
    OK(cuGraphKernelNodeSetAttribute(node, CU_KERNEL_NODE_ATTRIBUTE_PRIORITY, &value));
    value = GET_LAST(CUkernelNodeAttrValue, cuGraphKernelNodeGetAttribute, node, CU_KERNEL_NODE_ATTRIBUTE_PRIORITY);
    EQUAL(value.priority, -1);
    replay(GET(CUgraphExec, cuGraphInstantiate, graph, 0));
    HOLDS(product.R, product.p * product.p);
}

TEST(a_thread_without_a_context_gets_the_primary_one) {
    std::thread([] {
        const cublasHandle_t blas = GET(cublasHandle_t, cublasCreate);
        CHECK(GET(CUcontext, cuCtxGetCurrent) == GET(CUcontext, cuDevicePrimaryCtxRetain, 0));
        const Product product;
        std::thread([&] { OK(product.run(blas, &one, &zero)); }).join();
        HOLDS(product.R, product.p * product.p);
        OK(cublasDestroy(blas));
    }).join();
}

template <class SetMatrix, class SetVector, class GetMatrix, class GetVector, class... Stream>
static void copies(SetMatrix set_matrix, SetVector set_vector, GetMatrix get_matrix, GetVector get_vector,
                   Stream... in) {
    const std::vector<float> values{0, 1, 2, 3, 4, 5, 6, 7};
    const Array<float> R(sample<float>(2, 3));
    OK(set_matrix(2, 3, 4, values.data(), 3, R, R.ld, in...));
    HOLDS(R, Matrix(2, 3, [](int i, int j) { return i + 3 * j; }));
    OK(set_vector(3, 4, values.data() + 5, 1, R, R.ld, in...));
    std::vector<float> back(6, -1);
    OK(get_vector(3, 4, R, R.ld, back.data(), 2, in...));
    (OK(cuStreamSynchronize(in)), ...);
    CHECK(back == std::vector<float>{5, -1, 6, -1, 7, -1});
    OK(get_matrix(2, 3, 4, R, R.ld, back.data(), 2, in...));
    (OK(cuStreamSynchronize(in)), ...);
    CHECK(back == std::vector<float>{5, 1, 6, 4, 7, 7});
    FAILS(CUBLAS_STATUS_INVALID_VALUE, get_vector(3, 4, R, 0, back.data(), 1, in...));
}

IN_BOTH_WIDTHS(vectors_and_matrices_are_copied_with_their_strides) {
    Blas blas;
    copies(EITHER(SetMatrix), EITHER(SetVector), EITHER(GetMatrix), EITHER(GetVector));
    copies(EITHER(SetMatrixAsync), EITHER(SetVectorAsync), EITHER(GetMatrixAsync), EITHER(GetVectorAsync), CUstream());
}

// The last, since NVIDIA's runtime keeps the failure for a later call to find.
TEST(an_answer_for_the_host_cannot_be_captured) {
    Blas blas;
    const Product product;
    const CUstream stream = new_stream();
    float dot;
    CUgraph graph;
    OK(cublasSetStream(blas, stream));
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cublasSdot(blas, n, product.P, 1, product.P, 1, &dot) != CUBLAS_STATUS_SUCCESS);
    FAILS(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, cuStreamEndCapture(stream, &graph));
}
