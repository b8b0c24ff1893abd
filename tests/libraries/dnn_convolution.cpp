// cuDNN's legacy interface to convolution.

#include "dnn_convolution.h"

#include <thread>

struct Described {
    DESCRIPTOR(Filter, filter);
    DESCRIPTOR(Convolution, convolution);

    explicit Described(const Problem& p) {
        const cudnnTensorFormat_t format = p.layout == NHWC ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW;
        OK(cudnnSetFilterNdDescriptor(filter, p.type, format, p.w.size(), p.w.data()));
        OK(cudnnSetConvolutionNdDescriptor(convolution, p.strides.size(), p.padding.data(), p.strides.data(),
                                           p.dilations.data(), p.mode, wide(p.type)));
        OK(cudnnSetConvolutionGroupCount(convolution, p.groups()));
    }
};

// With the algorithm that the library recommends, and the workspace that it asks for.
#define CONVOLVE(Name, Rating, a, b, c, a_data, b_data, c_data)                                                       \
    {                                                                                                                 \
        cudnnConvolution##Rating##AlgoPerf_t ratings[16];                                                             \
        int count = 0;                                                                                                \
        OK(cudnnGetConvolution##Name##Algorithm_v7(handle, a, b, it.convolution, c, 16, &count, ratings));            \
        CHECK(count > 0 && ratings[0].status == CUDNN_STATUS_SUCCESS);                                                \
        const auto algorithm = ratings[0].algo;                                                                       \
        const Space space(GET_LAST(size_t, cudnnGetConvolution##Name##WorkspaceSize, handle, a, b, it.convolution, c, \
                                   algorithm));                                                                       \
        OK(cudnnConvolution##Name(handle, alpha, a, a_data, b, b_data, it.convolution, algorithm, space.data,         \
                                  space.size, beta, c, c_data));                                                      \
        OK(cuCtxSynchronize());                                                                                       \
    }

void check(const Problem& problem, double alpha = 1, double beta = 0, cudnnHandle_t handle = dnn) {
    const Described it(problem);
    check_directions(problem, alpha, beta, [&](Direction direction, const Tensors& t, Factor alpha, Factor beta) {
        if (direction == FORWARD) CONVOLVE(Forward, Fwd, t.x, it.filter, t.y, t.x.data, t.w.data, t.y.data)
        if (direction == DATA) CONVOLVE(BackwardData, BwdData, it.filter, t.y, t.x, t.w.data, t.y.data, t.x.data)
        if (direction == FILTER) CONVOLVE(BackwardFilter, BwdFilter, t.x, t.y, it.filter, t.x.data, t.y.data, t.w.data)
    });
}

const Problem small = {{2, 5, 6, 7}, {6, 5, 3, 2}, {1, 0}, {1, 1}, {1, 1}};

Problem with(Problem problem, Type type, Layout layout) {
    problem.type = type, problem.layout = layout;
    return problem;
}

TEST(three_directions) {
    check(small);
    check(small, 0.5, -2);
}

TEST(layouts_and_types) {
    const Problem problem = {{2, 8, 5, 6}, {16, 8, 3, 3}, {1, 2}, {2, 1}, {1, 1}};
    for (Type type : {F16, BF16, F32})
        for (Layout layout : {NCHW, NHWC}) check(with(problem, type, layout), 2, 0.5);
    check(with(problem, F64, NCHW), 2, 0.5);
    check(with(small, F32, NHWC));
}

// NVIDIA's library has no gradients for these.
CHILD(rare_layouts) {
    check(with(small, F64, NHWC));
    check(with(small, F32, GAPS), 1, 1);
}

TEST(strides_dilations_and_a_flipped_filter) {
    check({{2, 3, 11, 9}, {4, 3, 3, 2}, {2, 3}, {3, 2}, {2, 3}});
    check({{1, 3, 8, 9}, {4, 3, 2, 3}, {0, 1}, {2, 1}, {1, 2}, F32, NCHW, CUDNN_CONVOLUTION});
}

TEST(one_and_three_dimensions) {
    check({{2, 4, 1, 13}, {5, 4, 1, 4}, {0, 2}, {1, 2}, {1, 1}});
    check({{2, 3, 4, 5, 6}, {4, 3, 2, 3, 2}, {1, 1, 0}, {1, 2, 2}, {2, 1, 1}});
    check({{2, 8, 3, 4, 3}, {8, 8, 2, 3, 1}, {0, 1, 0}, {1, 1, 1}, {1, 1, 1}, F16, NHWC});
}

TEST(filters_of_one_tap) {
    for (Layout layout : {NCHW, NHWC})
        for (Index x : {Index{1, 4, 3, 5}, {3, 4, 3, 5}, {2, 4, 12, 11}})
            for (int stride : {1, 2})
                for (int beta : {0, 2})
                    check({x, {6, 4, 1, 1}, {0, 0}, {stride, stride}, {1, 1}, F32, layout}, 0.5, beta);
}

TEST(large_images) {
    for (Layout layout : {NCHW, NHWC}) check({{3, 4, 13, 12}, {5, 4, 3, 3}, {1, 1}, {1, 1}, {1, 1}, F32, layout}, 2, 1);
}

TEST(groups) {
    for (Layout layout : {NCHW, NHWC}) {
        check({{2, 12, 5, 6}, {9, 4, 3, 3}, {1, 1}, {1, 1}, {1, 1}, F32, layout});
        check({{2, 12, 4, 3}, {9, 4, 1, 1}, {0, 0}, {1, 1}, {1, 1}, F32, layout});
    }
}

TEST(depthwise) {
    check({{2, 5, 7, 6}, {5, 1, 3, 3}, {1, 1}, {1, 1}, {1, 1}});
    check({{2, 8, 9, 8}, {16, 1, 3, 5}, {1, 2}, {2, 1}, {1, 1}, F16, NHWC}, 0.5, 1);
    check({{2, 6, 7, 9}, {6, 2, 2, 3}, {1, 2}, {1, 2}, {2, 2}, F32, NCHW, CUDNN_CONVOLUTION});
    check({{5, 2, 64, 60}, {2, 1, 2, 2}, {0, 0}, {1, 1}, {1, 1}});
    check({{2, 4, 25, 26}, {6, 2, 2, 5}, {1, 2}, {1, 1}, {2, 1}, F32, NHWC, CUDNN_CONVOLUTION});
}

// Unfolded, each of these images takes more than 64 MiB.
CHILD(huge_images) {
    check({{2, 1, 200, 150}, {9, 1, 25, 24}, {12, 12}, {1, 1}, {1, 1}}, 1, 1);
    check({{1, 1, 1, 70000}, {9, 1, 1, 500}, {0, 7}, {1, 2}, {1, 3}, F32, NCHW, CUDNN_CONVOLUTION});
}

TEST(subnormal_halves_count) {
    const Problem problem = {{1, 8, 2, 2}, {8, 8, 1, 1}, {0, 0}, {1, 1}, {1, 1}, F16};
    const Described it(problem);
    const Tensor x(Values(problem.x, 0x1p-20), F16), w(Values(problem.w, 0x1p15), F16), y(garbage(problem.y()), F16);
    OK(cudnnConvolutionForward(dnn, Factor{F16, 1}, BOTH(x), it.filter, w.data, it.convolution,
                               CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, nullptr, 0, Factor{F16, 0}, BOTH(y)));
    HAS(y, Values(problem.y(), 0.25));
}

TEST(bias_and_activation) {
    const Described it(small);
    const Operands operands(small);
    const Values biases = some({1, 6, 1, 1}), addend = some(small.y());
    const Tensors t(small, operands);
    const Tensor bias(biases), z(addend);
    const auto algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
    const Space space(GET_LAST(size_t, cudnnGetConvolutionForwardWorkspaceSize, dnn, t.x, it.filter, it.convolution,
                               t.y, algorithm));
    DESCRIPTOR(Activation, activation);
    OK(cudnnSetActivationDescriptor(activation, CUDNN_ACTIVATION_RELU, CUDNN_NOT_PROPAGATE_NAN, 0));
    for (const Tensor* y : {&t.y, &z}) {
        OK(cudnnConvolutionBiasActivationForward(dnn, Factor{F32, 2}, BOTH(t.x), it.filter, t.w.data, it.convolution,
                                                 algorithm, space.data, space.size, Factor{F32, 0.5}, BOTH(z),
                                                 BOTH(bias), activation, *y, y->data));
        HAS((*y), relu(2 * operands.results[FORWARD] + 0.5 * addend + biases));
    }
    t.y.write(operands.y);
    OK(cudnnConvolutionBackwardBias(dnn, Factor{F32, 2}, BOTH(t.y), Factor{F32, 1}, BOTH(bias)));
    HAS(bias, 2 * operands.y.sum(biases.sizes) + biases);
}

TEST(columns) {
    const Described it(small);
    const Values values = some(small.x);
    const Index y = small.y();
    const Values expected = Values({5, 3, 2, y[0], y[2], y[3]}).map([&](double, const Index& at) {
        const int row = at[4] + at[1] - 1;
        return row < 0 || row >= small.x[2] ? 0 : values[{at[3], at[0], row, at[5] + at[2]}];
    });
    const Tensor x(values), columns(garbage(expected.sizes));
    OK(cudnnIm2Col(dnn, BOTH(x), it.filter, it.convolution, columns.data));
    HAS(columns, expected);
}

#define SEARCH(Name, Rating, a, b, c, a_data, b_data, c_data)                                                        \
    {                                                                                                                \
        std::vector<cudnnConvolution##Rating##AlgoPerf_t> found(                                                     \
            GET_LAST(int, cudnnGetConvolution##Name##AlgorithmMaxCount, dnn));                                       \
        int count = 0;                                                                                               \
        OK(cudnnFindConvolution##Name##Algorithm(dnn, a, b, it.convolution, c, found.size(), &count, found.data())); \
        CHECK(std::any_of(found.begin(), found.begin() + count, [](auto& each) {                                     \
            return each.status == CUDNN_STATUS_SUCCESS && each.determinism == CUDNN_DETERMINISTIC;                   \
        }));                                                                                                         \
        OK(cudnnFindConvolution##Name##AlgorithmEx(dnn, a, a_data, b, b_data, it.convolution, c, c_data, 1, &count,  \
                                                   found.data(), nullptr, 0));                                       \
        CHECK(count == 1 && found[0].status == CUDNN_STATUS_SUCCESS && found[0].memory == 0);                        \
        OK(cudnnConvolution##Name(dnn, alpha, a, a_data, b, b_data, it.convolution, found[0].algo, nullptr, 0, beta, \
                                  c, c_data));                                                                       \
    }

TEST(a_search_finds_an_algorithm_without_workspace) {
    const Described it(small);
    check_directions(small, 1, 0, [&](Direction direction, const Tensors& t, Factor alpha, Factor beta) {
        if (direction == FORWARD) SEARCH(Forward, Fwd, t.x, it.filter, t.y, t.x.data, t.w.data, t.y.data)
        if (direction == DATA) SEARCH(BackwardData, BwdData, it.filter, t.y, t.x, t.w.data, t.y.data, t.x.data)
        if (direction == FILTER) SEARCH(BackwardFilter, BwdFilter, t.x, t.y, it.filter, t.x.data, t.y.data, t.w.data)
    });
}

TEST(a_graph_repeats_a_convolution) {
    const Described it(small);
    const Operands operands(small);
    const Tensors t(small, operands);
    const CUstream stream = new_stream();
    const auto add = [&] {
        OK(cudnnConvolutionForward(dnn, Factor{F32, 1}, BOTH(t.x), it.filter, t.w.data, it.convolution,
                                   CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, nullptr, 0, Factor{F32, 1}, BOTH(t.y)));
    };
    OK(cudnnSetStream(dnn, stream));
    CHECK(GET_LAST(cudaStream_t, cudnnGetStream, dnn) == stream);
    add();
    OK(cuStreamSynchronize(stream));
    const CUgraphExec graph = capture(stream, add);
    OK(cudnnSetStream(dnn, nullptr));
    replay(graph), replay(graph);
    HAS(t.y, 3 * operands.results[FORWARD] + operands.y);
}

// No other process may use the GPU meanwhile.
CHILD(handles_of_other_threads_work_and_leave_no_memory) {
    const auto use_one = [] {
        OK(cuCtxSetCurrent(context));
        const cudnnHandle_t handle = GET(cudnnHandle_t, cudnnCreate);
        check(small, 1, 0, handle);
        OK(cudnnDestroy(handle));
    };
    std::thread(use_one).join();
    const long long before = free_mebibytes();
    for (int i = 0; i < 3; i++) std::thread(use_one).join();
    CHECK(free_mebibytes() > before - 16);
}

TEST(descriptors_keep_what_they_are_given) {
    DESCRIPTOR(Convolution, convolution);
    DESCRIPTOR(Filter, filter);
    OK(cudnnSetConvolution2dDescriptor(convolution, 1, 2, 3, 4, 2, 1, CUDNN_CONVOLUTION, F32));
    OK(cudnnSetConvolutionGroupCount(convolution, 2));
    OK(cudnnSetConvolutionMathType(convolution, CUDNN_FMA_MATH));
    OK(cudnnSetConvolutionReorderType(convolution, CUDNN_NO_REORDER));
    EQUAL(GET_LAST(int, cudnnGetConvolutionGroupCount, convolution), 2);
    EQUAL(GET_LAST(cudnnMathType_t, cudnnGetConvolutionMathType, convolution), CUDNN_FMA_MATH);
    EQUAL(GET_LAST(cudnnReorderType_t, cudnnGetConvolutionReorderType, convolution), CUDNN_NO_REORDER);
    Index n(6), m(6);
    int rank;
    cudnnConvolutionMode_t mode;
    Type type;
    OK(cudnnGetConvolution2dDescriptor(convolution, &n[0], &n[1], &n[2], &n[3], &n[4], &n[5], &mode, &type));
    OK(cudnnGetConvolutionNdDescriptor(convolution, 2, &rank, &m[0], &m[2], &m[4], &mode, &type));
    CHECK(n == Index{1, 2, 3, 4, 2, 1} && m == n && rank == 2 && mode == CUDNN_CONVOLUTION && type == F32);

    cudnnTensorFormat_t format;
    n = m = Index(4);
    OK(cudnnSetFilter4dDescriptor(filter, F16, CUDNN_TENSOR_NHWC, 6, 2, 3, 5));
    OK(cudnnGetFilter4dDescriptor(filter, &type, &format, &n[0], &n[1], &n[2], &n[3]));
    OK(cudnnGetFilterNdDescriptor(filter, 4, &type, &format, &rank, m.data()));
    CHECK(n == Index{6, 2, 3, 5} && m == n && rank == 4 && format == CUDNN_TENSOR_NHWC && type == F16);
    EQUAL(GET_LAST(size_t, cudnnGetFilterSizeInBytes, filter), 360u);

    const Tensor x(some({3, 4, 12, 13}), F16);
    OK(cudnnGetConvolution2dForwardOutputDim(convolution, x, filter, &n[0], &n[1], &n[2], &n[3]));
    OK(cudnnGetConvolutionNdForwardOutputDim(convolution, x, filter, 4, m.data()));
    CHECK(n == Index{3, 6, 4, 4} && m == n);
}

// cuDNN 9 has many statuses of each kind, which are told apart by the thousand.
#define BAD_PARAM(...) EQUAL(int(__VA_ARGS__) / 1000 * 1000, int(CUDNN_STATUS_BAD_PARAM))

TEST(wrong_arguments_are_refused) {
    const Described it(small);
    const Operands operands(small);
    const Tensors t(small, operands);
    const auto forward = [&](const Tensor& x, const void* w, const Tensor& y, int algorithm = 0) {
        return cudnnConvolutionForward(dnn, Factor{F32, 1}, BOTH(x), it.filter, w, it.convolution,
                                       cudnnConvolutionFwdAlgo_t(algorithm), nullptr, 0, Factor{F32, 0}, BOTH(y));
    };
    BAD_PARAM(forward(t.x, nullptr, t.y));
    BAD_PARAM(forward(t.x, t.w.data, Tensor(some({2, 7, 6, 6}))));
    BAD_PARAM(forward(Tensor(some({2, 4, 6, 7})), t.w.data, t.y));
    BAD_PARAM(forward(Tensor(some({3, 5, 6, 7})), t.w.data, t.y));
    CHECK(forward(t.x, t.w.data, t.y, 99) != CUDNN_STATUS_SUCCESS);
    BAD_PARAM(cudnnSetConvolution2dDescriptor(it.convolution, -1, 0, 1, 1, 1, 1, CUDNN_CONVOLUTION, F32));
    BAD_PARAM(cudnnSetConvolution2dDescriptor(it.convolution, 0, 0, 0, 1, 1, 1, CUDNN_CONVOLUTION, F32));
    BAD_PARAM(cudnnSetFilter4dDescriptor(it.filter, F32, CUDNN_TENSOR_NCHW, 0, 1, 1, 1));
    HAS(t.y, operands.y);

    char message[200] = "";
    cudnnGetLastErrorString(message, sizeof message);
    CHECK(message[0] != 0);
}

TEST(the_library_describes_itself) {
    const auto part = [](libraryPropertyType property) { return GET_LAST(int, cudnnGetProperty, property); };
    EQUAL(part(MAJOR_VERSION), 9);
    EQUAL(cudnnGetVersion(), size_t(90000 + part(MINOR_VERSION) * 100 + part(PATCH_LEVEL)));
    CHECK(cudnnGetCudartVersion() >= 12000 && cudnnGetMaxDeviceVersion() >= 900);
    CHECK(std::string(cudnnGetErrorString(CUDNN_STATUS_BAD_PARAM)) == "CUDNN_STATUS_BAD_PARAM");
    OK(cudnnGraphVersionCheck());
    OK(cudnnOpsVersionCheck());
    OK(cudnnCnnVersionCheck());
    OK(cudnnAdvVersionCheck());
    cudnnStatus_t status = CUDNN_STATUS_BAD_PARAM;
    OK(cudnnQueryRuntimeError(dnn, &status, CUDNN_ERRQUERY_BLOCKING, nullptr));
    OK(status);
}
