// cuDNN's backend interface, used as cudnn_frontend uses it.

#include <memory>

#include "dnn_convolution.h"

// A descriptor, whose attributes can be set in a chain.
struct Node {
    std::shared_ptr<void> handle;

    explicit Node(cudnnBackendDescriptorType_t kind)
        : handle(GET_LAST(cudnnBackendDescriptor_t, cudnnBackendCreateDescriptor, kind),
                 [](void* handle) { OK(cudnnBackendDestroyDescriptor(handle)); }) {}
    operator cudnnBackendDescriptor_t() const { return handle.get(); }

    template <class T>
    Node set(int name, cudnnBackendAttributeType_t type, const std::vector<T>& values) const {
        OK(cudnnBackendSetAttribute(*this, cudnnBackendAttributeName_t(name), type, values.size(), values.data()));
        return *this;
    }
    template <class T>
    Node set(int name, cudnnBackendAttributeType_t type, T value) const { return set(name, type, std::vector{value}); }
    Node set(int name, const Index& list) const {
        return set(name, CUDNN_TYPE_INT64, std::vector<int64_t>(list.begin(), list.end()));
    }
    Node set(int name, const Node& child) const { return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, child.handle.get()); }
    Node set(int name, Factor it) const {
        return it.type == F64 ? set(name, CUDNN_TYPE_DOUBLE, it.value) : set(name, CUDNN_TYPE_FLOAT, it.narrow);
    }

    Node done() const {
        OK(cudnnBackendFinalize(*this));
        return *this;
    }

    template <class T>
    std::vector<T> get(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type) const {
        int64_t count = 0;
        OK(cudnnBackendGetAttribute(*this, name, type, 0, &count, nullptr));
        std::vector<T> values(count);
        if (count) OK(cudnnBackendGetAttribute(*this, name, type, count, &count, values.data()));
        return values;
    }

    std::vector<Node> children(cudnnBackendAttributeName_t name, cudnnBackendDescriptorType_t kind,
                               int64_t count) const {
        std::vector<Node> nodes;
        for (int i = 0; i < count; i++) nodes.emplace_back(kind);
        std::vector<cudnnBackendDescriptor_t> handles(nodes.begin(), nodes.end());
        OK(cudnnBackendGetAttribute(*this, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, count, &count, handles.data()));
        return {nodes.begin(), nodes.begin() + count};
    }
};

Node tensor(int identifier, const Index& sizes, const Index& strides, Type type, bool is_virtual = false) {
    return Node(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type)
        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, sizes)
        .set(CUDNN_ATTR_TENSOR_STRIDES, strides)
        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, Index{identifier})
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, Index{16})
        .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, char(is_virtual))
        .done();
}

Node tensor(int identifier, const Tensor& it) { return tensor(identifier, it.sizes, it.strides, it.type); }
Node between(int identifier, const Tensor& like) { return tensor(identifier, like.sizes, like.strides, F32, true); }

Node convolution(const Problem& p, Direction direction, const std::vector<Node>& x_w_y, Factor alpha, Factor beta) {
    const Node how = Node(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
                         .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, wide(p.type))
                         .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, p.mode)
                         .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, Index{int(p.strides.size())})
                         .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, p.padding)
                         .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, p.after)
                         .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, p.dilations)
                         .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, p.strides)
                         .done();
#define OPERATION(KIND, NAME, X, W, Y)                                  \
    Node(CUDNN_BACKEND_OPERATION_CONVOLUTION_##KIND##_DESCRIPTOR)       \
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_##NAME##_##X, x_w_y[0])   \
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_##NAME##_##W, x_w_y[1])   \
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_##NAME##_##Y, x_w_y[2])   \
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_##NAME##_CONV_DESC, how)  \
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_##NAME##_ALPHA, alpha)    \
        .set(CUDNN_ATTR_OPERATION_CONVOLUTION_##NAME##_BETA, beta)      \
        .done()
    return direction == FORWARD ? OPERATION(FORWARD, FORWARD, X, W, Y)
           : direction == DATA  ? OPERATION(BACKWARD_DATA, BWD_DATA, DX, W, DY)
                                : OPERATION(BACKWARD_FILTER, BWD_FILTER, X, DW, DY);
}

Node function(cudnnPointwiseMode_t mode) {
    return Node(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
        .set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, F32);
}

// It is left to be finalised.
Node pointwise(const Node& function, const Node& x, const Node& y) {
    return Node(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
        .set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.done())
        .set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x)
        .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y);
}

Node graph(const std::vector<Node>& operations) {
    const std::vector<cudnnBackendDescriptor_t> handles(operations.begin(), operations.end());
    return Node(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
        .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, handles)
        .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, dnn)
        .done();
}

Node new_plan() {
    return Node(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR).set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, dnn);
}

// The first that can be built from what the heuristics offer, if any.
std::vector<Node> plan_for(const Node& graph, bool must_repeat = false) {
    for (cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
        const Node heuristics = Node(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
                                    .set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
                                    .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
        int64_t count = 0;
        if (cudnnBackendFinalize(heuristics) != CUDNN_STATUS_SUCCESS) continue;
        cudnnBackendGetAttribute(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &count,
                                 nullptr);
        if (count == 0) continue;
        const auto kind = CUDNN_BACKEND_ENGINECFG_DESCRIPTOR;
        for (const Node& it : heuristics.children(CUDNN_ATTR_ENGINEHEUR_RESULTS, kind, count)) {
            const Node engine = it.children(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1).at(0);
            const auto notes = engine.get<int>(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE);
            if (must_repeat && std::count(notes.begin(), notes.end(), CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC)) continue;
            const Node plan = new_plan().set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, it);
            if (cudnnBackendFinalize(plan) == CUDNN_STATUS_SUCCESS) return {plan};
        }
    }
    return {};
}

// The tensors' identifiers count from 1.
cudnnStatus_t execute(const std::vector<Node>& plans, const std::vector<void*>& addresses) {
    if (plans.empty()) return CUDNN_STATUS_NOT_SUPPORTED;
    int64_t size = 0;
    OK(cudnnBackendGetAttribute(plans[0], CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, nullptr,
                                &size));
    const Space space(size);
    Index identifiers(addresses.size());
    std::iota(identifiers.begin(), identifiers.end(), 1);
    const Node pack = Node(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
                          .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, identifiers)
                          .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, addresses)
                          .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, space.data)
                          .done();
    const cudnnStatus_t status = cudnnBackendExecute(dnn, plans[0], pack);
    OK(cuCtxSynchronize());
    return status;
}

Node lone(const Problem& problem, Direction direction, const Tensors& t, Factor alpha, Factor beta) {
    return graph({convolution(problem, direction, {tensor(1, t.x), tensor(2, t.w), tensor(3, t.y)}, alpha, beta)});
}

void check(const Problem& problem, double alpha = 1, double beta = 0, bool must_repeat = false) {
    check_directions(problem, alpha, beta, [&](Direction direction, const Tensors& t, Factor alpha, Factor beta) {
        OK(execute(plan_for(lone(problem, direction, t, alpha, beta), must_repeat), {t.x.data, t.w.data, t.y.data}));
    });
}

const Problem small = {{2, 8, 6, 7}, {8, 8, 3, 2}, {1, 0}, {2, 1}, {1, 1}};
const Factor one = {F32, 1}, zero = {F32, 0};

TEST(three_directions) {
    check(small);
    check(small, 0.5, 2, true);
}

TEST(types_groups_and_dimensions) {
    check({{2, 16, 5, 6}, {16, 8, 3, 3}, {1, 1}, {1, 1}, {1, 1}, F16, NHWC});
    check({{1, 3, 4, 5, 4}, {4, 3, 2, 2, 3}, {0, 1, 1}, {1, 1, 2}, {1, 2, 1}, F64, NCHW, CUDNN_CONVOLUTION}, 2, 1);
}

TEST(unequal_padding) {
    Problem problem = {{2, 8, 6, 6}, {8, 8, 3, 3}, {0, 1}, {2, 2}, {1, 1}, F16, NHWC};
    problem.after = {1, 2};
    const Operands operands(problem);
    const Tensors t(problem, operands);
    OK(execute(plan_for(lone(problem, FORWARD, t, one, zero)), {t.x.data, t.w.data, t.y.data}));
    HAS(t.y, operands.results[FORWARD]);
}

// This is the graph that XLA and PyTorch build.
void check_fused(const Node& activation, const std::function<double(double)>& definition) {
    Problem problem = small;
    problem.layout = NHWC;
    const Operands operands(problem);
    const Values addend = some(problem.y()), biases = some({1, 8, 1, 1});
    const Tensors t(problem, operands);
    const Tensor z(addend, F32, NHWC), bias(biases, F32, NHWC);
    const Node product = between(10, z), with_z = between(11, z), with_bias = between(12, z);
    const Node all = graph({
        convolution(problem, FORWARD, {tensor(1, t.x), tensor(2, t.w), product}, one, zero),
        pointwise(function(CUDNN_POINTWISE_ADD), product, with_z)
            .set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, tensor(4, z))
            .set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1, Factor{F32, 2})
            .set(CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, Factor{F32, 0.5})
            .done(),
        pointwise(function(CUDNN_POINTWISE_ADD), with_z, with_bias)
            .set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, tensor(5, bias))
            .done(),
        pointwise(activation, with_bias, tensor(3, t.y)).done(),
    });
    OK(execute(plan_for(all), {t.x.data, t.w.data, t.y.data, z.data, bias.data}));
    HAS(t.y, (2 * operands.results[FORWARD] + 0.5 * addend + biases).map(definition));
}

TEST(a_residual_a_bias_and_an_activation) {
    check_fused(function(CUDNN_POINTWISE_RELU_FWD), [](double x) { return std::max(x, 0.0); });
    check_fused(function(CUDNN_POINTWISE_RELU_FWD).set(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, Factor{F64, 6}),
                [](double x) { return std::clamp(x, 0.0, 6.0); });
    check_fused(function(CUDNN_POINTWISE_ELU_FWD), [](double x) { return x > 0 ? x : std::expm1(x); });
}

// NVIDIA's library has no engine for this one in f32.
CHILD(a_leaky_relu) {
    check_fused(function(CUDNN_POINTWISE_RELU_FWD).set(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, Factor{F64, 0.25}),
                [](double x) { return x > 0 ? x : x / 4; });
}

// A program takes another way if there is no engine, but an engine must be right.
TEST(another_graph_is_right_or_has_no_engine) {
    const Problem problem = {{2, 8, 6, 7}, {8, 8, 3, 2}, {1, 0}, {2, 1}, {1, 1}, F16, NHWC};
    const Operands operands(problem);
    const Tensors t(problem, operands);
    const Node product = between(10, t.y);
    const Node first = convolution(problem, FORWARD, {tensor(1, t.x), tensor(2, t.w), product}, one, zero);
    const Node second = pointwise(function(CUDNN_POINTWISE_ABS), product, tensor(3, t.y)).done();
    const auto plans = plan_for(graph({first, second}));
    if (!plans.empty()) OK(execute(plans, {t.x.data, t.w.data, t.y.data}));
    HAS(t.y, plans.empty() ? operands.y : operands.results[FORWARD].map([](double x) { return std::abs(x); }));
}

TEST(a_plan_is_saved_and_loaded) {
    const Operands operands(small);
    const Tensors t(small, operands);
    const Node saved = plan_for(lone(small, FORWARD, t, one, zero)).at(0);
    const auto text = saved.get<char>(CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, CUDNN_TYPE_CHAR);
    const Node loaded = new_plan().set(CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, CUDNN_TYPE_CHAR, text).done();
    OK(execute({loaded}, {t.x.data, t.w.data, t.y.data}));
    HAS(t.y, operands.results[FORWARD]);
}

TEST(attributes_are_read_back) {
    const Node it = tensor(7, {2, 3, 4, 5}, {60, 20, 5, 1}, F16);
    std::vector<int64_t> sizes(8);
    int64_t count = 0;
    OK(cudnnBackendGetAttribute(it, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, 8, &count, sizes.data()));
    CHECK(count == 4 && sizes == std::vector<int64_t>{2, 3, 4, 5, 0, 0, 0, 0});
    CHECK(cudnnBackendGetAttribute(it, CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_FLOAT, 8, &count, sizes.data()));
}

TEST(wrong_arguments_are_refused) {
    const Operands operands(small);
    const Tensors t(small, operands);
    CHECK(cudnnBackendFinalize(Node(CUDNN_BACKEND_TENSOR_DESCRIPTOR)));
    CHECK(cudnnBackendFinalize(Node(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)));
    CHECK(cudnnBackendFinalize(new_plan()));
    const int64_t identifier = 9;
    CHECK(cudnnBackendSetAttribute(tensor(1, t.x), CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, 1, &identifier));
    CHECK(execute(plan_for(lone(small, FORWARD, t, one, zero)), {t.x.data, t.w.data}));
    HAS(t.y, operands.y);
}
