// cuDNN's operations on single elements, and its reductions.

#include "dnn.h"

const Index shape = {2, 3, 4, 5};
const Factor one = {F32, 1}, zero = {F32, 0}, two = {F32, 2}, a_half = {F32, 0.5};

TEST(descriptors_keep_what_they_are_given) {
    DESCRIPTOR(Tensor, it);
    Index n(8), m(8);
    Type type;
    int rank;
    const auto holds = [&](const Index& expected) {
        OK(cudnnGetTensor4dDescriptor(it, &type, &n[0], &n[1], &n[2], &n[3], &n[4], &n[5], &n[6], &n[7]));
        OK(cudnnGetTensorNdDescriptor(it, 4, &type, &rank, &m[0], &m[4]));
        return n == expected && m == expected && type == F16 && rank == 4;
    };
    OK(cudnnSetTensor4dDescriptor(it, CUDNN_TENSOR_NHWC, F16, 2, 3, 4, 5));
    CHECK(holds({2, 3, 4, 5, 60, 1, 15, 3}));
    OK(cudnnSetTensorNdDescriptorEx(it, CUDNN_TENSOR_NCHW, F16, 4, shape.data()));
    CHECK(holds({2, 3, 4, 5, 60, 20, 5, 1}));
    OK(cudnnSetTensor4dDescriptorEx(it, F16, 2, 3, 4, 5, 100, 30, 6, 1));
    CHECK(holds({2, 3, 4, 5, 100, 30, 6, 1}));
    EQUAL(GET_LAST(size_t, cudnnGetTensorSizeInBytes, it), 2u * 183);
    FAILS(CUDNN_STATUS_BAD_PARAM, cudnnSetTensor4dDescriptor(it, CUDNN_TENSOR_NCHW, F16, 2, -3, 4, 5));
}

TEST(set_scale_and_add) {
    const Values biases = some({1, 3, 1, 1});
    const Tensor y(garbage(shape), F32, GAPS), bias(biases), halves(garbage(shape), F16);
    OK(cudnnSetTensor(dnn, BOTH(halves), Factor{F16, 3}));
    HAS(halves, Values(shape, 3));
    OK(cudnnSetTensor(dnn, BOTH(y), two));
    OK(cudnnScaleTensor(dnn, BOTH(y), two));
    OK(cudnnAddTensor(dnn, two, BOTH(bias), a_half, BOTH(y)));
    HAS(y, Values(shape, 2) + 2 * biases);
    CHECK(cudnnAddTensor(dnn, one, BOTH(y), one, BOTH(bias)) != CUDNN_STATUS_SUCCESS);
}

TEST(transforms_change_layouts_and_types) {
    const Values values = some({3, 7, 9, 11}), old = some(values.sizes);
    for (auto [from, to] : {std::pair{F32, F32}, {F32, F16}, {F16, F32}, {BF16, BF16}, {F64, F64}}) {
        VARIANT(from << " to " << to);
        const Tensor x(values, from, GAPS), y(old, to, NHWC);
        OK(cudnnTransformTensor(dnn, Factor{from, 2}, BOTH(x), Factor{to, -1}, BOTH(y)));
        HAS(y, 2 * values + -1 * old);
    }
}

TEST(operators) {
    DESCRIPTOR(OpTensor, it);
    const std::function<double(double, double)> definitions[] = {
        std::plus(), std::multiplies(), fminf, fmaxf,
        [](double x, double) { return std::sqrt(x); }, [](double x, double) { return 1 - x; },
    };
    const Values first = some(shape) + Values(shape, 2), second = some({1, 3, 1, 5}), old = some(shape);
    for (int number = 0; number < 6; number++) {
        VARIANT("operator " << number);
        const Tensor a(first), b(second), c(old);
        OK(cudnnSetOpTensorDescriptor(it, cudnnOpTensorOp_t(number), F32, CUDNN_PROPAGATE_NAN));
        OK(cudnnOpTensor(dnn, it, a_half, BOTH(a), two, BOTH(b), one, BOTH(c)));
        HAS(c, first.map([&](double x, const Index& at) { return definitions[number](x / 2, 2 * second[at]); }) + old);
    }
    cudnnOpTensorOp_t op;
    Type type;
    cudnnNanPropagation_t nan;
    OK(cudnnGetOpTensorDescriptor(it, &op, &type, &nan));
    CHECK(op == CUDNN_OP_TENSOR_NOT && type == F32 && nan == CUDNN_PROPAGATE_NAN);
}

void check_reduction(cudnnReduceTensorOp_t op, const Values& values, const Index& kept, Type type, Layout layout) {
    VARIANT("reduction " << op << " of " << values.data.size() << " to " << count_of(kept));
    std::vector<std::vector<double>> lists(count_of(kept));
    const Values old = some(kept);
    for_each_index(values.sizes, [&](const Index& at) { lists[old.offset(at)].push_back(values[at]); });
    const bool is_extreme = op >= CUDNN_REDUCE_TENSOR_MIN && op <= CUDNN_REDUCE_TENSOR_AMAX;
    const auto reduced = [&](const std::vector<double>& list) {
        double sum = 0, product = 1, nonzero = 1, least = INFINITY, most = -INFINITY, magnitudes = 0, squares = 0;
        for (double x : list) {
            sum += x, product *= x, nonzero *= x ? x : 1, magnitudes += std::abs(x), squares += x * x;
            least = std::min(least, x), most = std::max(most, x);
        }
        const double largest = std::max(most, -least), mean = sum / list.size();
        return std::vector{sum, product, least, most, largest, mean, magnitudes, std::sqrt(squares), nonzero}[op];
    };

    DESCRIPTOR(ReduceTensor, it);
    const auto wanted = is_extreme ? CUDNN_REDUCE_TENSOR_FLATTENED_INDICES : CUDNN_REDUCE_TENSOR_NO_INDICES;
    OK(cudnnSetReduceTensorDescriptor(it, op, wide(type), CUDNN_PROPAGATE_NAN, wanted, CUDNN_32BIT_INDICES));
    const Tensor a(values, type, layout), c(old, type);
    const Space indices(GET_LAST(size_t, cudnnGetReductionIndicesSize, dnn, it, a, c));
    const Space space(GET_LAST(size_t, cudnnGetReductionWorkspaceSize, dnn, it, a, c));
    OK(cudnnReduceTensor(dnn, it, indices.data, indices.size, space.data, space.size, Factor{type, 0.5}, BOTH(a),
                         Factor{type, 1}, BOTH(c)));
    HAS(c, old.map([&](double x, const Index& at) { return x + reduced(lists[old.offset(at)]) / 2; }));
    for (size_t i = 0; is_extreme && i < lists.size(); i++) {
        const unsigned index = to_host(CUdeviceptr(indices.data), lists.size())[i];
        CHECK(index < lists[i].size() && reduced({lists[i][index]}) == reduced(lists[i]));
    }

    cudnnReduceTensorOp_t its_op;
    cudnnNanPropagation_t nan;
    cudnnReduceTensorIndices_t its_wanted;
    cudnnIndicesType_t index_type;
    OK(cudnnGetReduceTensorDescriptor(it, &its_op, &type, &nan, &its_wanted, &index_type));
    CHECK(its_op == op && its_wanted == wanted && index_type == CUDNN_32BIT_INDICES);
}

TEST(reductions) {
    Values values = some(shape);
    values[{1, 1, 2, 3}] = 0;
    for (int op = 0; op < 9; op++) check_reduction(cudnnReduceTensorOp_t(op), values, {2, 1, 4, 1}, F32, GAPS);
    check_reduction(CUDNN_REDUCE_TENSOR_NORM2, values, {1, 3, 1, 1}, F16, NHWC);
    check_reduction(CUDNN_REDUCE_TENSOR_AVG, values, {1, 1, 1, 1}, F64, NCHW);
}

TEST(long_reductions) {
    Values values = some({3, 2, 90, 100});
    values[{2, 1, 50, 7}] = 3;
    for (Layout layout : {NCHW, NHWC})
        for (auto op : {CUDNN_REDUCE_TENSOR_ADD, CUDNN_REDUCE_TENSOR_MAX})
            check_reduction(op, values, {1, 2, 1, 1}, F32, layout);
}

TEST(activations) {
    const std::function<double(double)> definitions[] = {
        [](double x) { return 1 / (1 + std::exp(-x)); },
        [](double x) { return std::max(x, 0.0); },
        [](double x) { return std::tanh(x); },
        [](double x) { return std::clamp(x, 0.0, 1.5); },
        [](double x) { return x > 0 ? x : 1.5 * std::expm1(x); },
    };
    DESCRIPTOR(Activation, it);
    for (Type type : {F32, F64, F16})
        for (int mode = 0; mode < 5; mode++) {
            VARIANT("activation " << mode << " of type " << type);
            Values values = some(shape);
            const Values slopes = some(shape), old = some(shape);
            const Tensor x(values, type), y(garbage(shape), type), dy(slopes, type), dx(old, type);
            OK(cudnnSetActivationDescriptor(it, cudnnActivationMode_t(mode), CUDNN_PROPAGATE_NAN, 1.5));
            OK(cudnnActivationForward(dnn, it, Factor{type, 1}, BOTH(x), Factor{type, 0}, BOTH(y)));
            HAS(y, values.map(definitions[mode]));
            OK(cudnnActivationBackward(dnn, it, Factor{type, 2}, BOTH(y), BOTH(dy), BOTH(x), Factor{type, 1},
                                       BOTH(dx)));
            HAS(dx, 2 * gradient(values, [&] { return dot(values.map(definitions[mode]), slopes); }) + old);
        }
    cudnnActivationMode_t mode;
    cudnnNanPropagation_t nan;
    double coefficient;
    OK(cudnnGetActivationDescriptor(it, &mode, &nan, &coefficient));
    CHECK(mode == CUDNN_ACTIVATION_ELU && nan == CUDNN_PROPAGATE_NAN && coefficient == 1.5);
    OK(cudnnSetActivationDescriptorSwishBeta(it, 0.75));
    EQUAL(GET_LAST(double, cudnnGetActivationDescriptorSwishBeta, it), 0.75);
}

TEST(relu_keeps_nan_if_asked) {
    DESCRIPTOR(Activation, it);
    for (auto nan : {CUDNN_NOT_PROPAGATE_NAN, CUDNN_PROPAGATE_NAN}) {
        const Tensor x(garbage({1, 1, 1, 1}));
        OK(cudnnSetActivationDescriptor(it, CUDNN_ACTIVATION_RELU, nan, 0));
        OK(cudnnActivationForward(dnn, it, one, BOTH(x), zero, BOTH(x)));
        EQUAL(std::isnan(x.read().data[0]), nan == CUDNN_PROPAGATE_NAN);
    }
}

Values softmax(const Values& x, cudnnSoftmaxAlgorithm_t algorithm, cudnnSoftmaxMode_t mode) {
    const Index kept = mode == CUDNN_SOFTMAX_MODE_CHANNEL ? Index{x.sizes[0], 1, x.sizes[2], x.sizes[3]}
                                                          : Index{x.sizes[0], 1, 1, 1};
    const Values sums = x.map([](double x) { return std::exp(x); }).sum(kept);
    return x.map([&](double x, const Index& at) {
        return algorithm == CUDNN_SOFTMAX_LOG ? x - std::log(sums[at]) : std::exp(x) / sums[at];
    });
}

TEST(softmax_and_its_gradient) {
    for (auto [type, layout] : {std::pair{F32, NCHW}, {F64, NHWC}})
        for (auto algorithm : {CUDNN_SOFTMAX_FAST, CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_LOG})
            for (auto mode : {CUDNN_SOFTMAX_MODE_INSTANCE, CUDNN_SOFTMAX_MODE_CHANNEL}) {
                VARIANT("algorithm " << algorithm << ", mode " << mode << ", type " << type);
                Values values = some(shape);
                const Values slopes = some(shape), old = some(shape);
                const Tensor x(values, type, layout), y(garbage(shape), type, layout);
                const Tensor dy(slopes, type, layout), dx(old, type, layout);
                OK(cudnnSoftmaxForward(dnn, algorithm, mode, Factor{type, 1}, BOTH(x), Factor{type, 0}, BOTH(y)));
                HAS(y, softmax(values, algorithm, mode));
                OK(cudnnSoftmaxBackward(dnn, algorithm, mode, Factor{type, 2}, BOTH(y), BOTH(dy), Factor{type, 1},
                                        BOTH(dx)));
                HAS(dx, 2 * gradient(values, [&] { return dot(softmax(values, algorithm, mode), slopes); }) + old);
            }
}

TEST(a_long_softmax_of_large_numbers_in_place) {
    const Values values = some({2, 20000, 1, 1});
    const Tensor x(values + Values(values.sizes, 500));
    OK(cudnnSoftmaxForward(dnn, CUDNN_SOFTMAX_LOG, CUDNN_SOFTMAX_MODE_INSTANCE, one, BOTH(x), zero, BOTH(x)));
    HAS(x, softmax(values, CUDNN_SOFTMAX_LOG, CUDNN_SOFTMAX_MODE_INSTANCE));
}

TEST(dropout) {
    const Values values = some({4, 10, 10, 10});
    const Tensor x(values), y(garbage(values.sizes));
    const Space state(GET_LAST(size_t, cudnnDropoutGetStatesSize, dnn));
    const Space reserve(GET_LAST(size_t, cudnnDropoutGetReserveSpaceSize, x));
    DESCRIPTOR(Dropout, it);
    DESCRIPTOR(Dropout, restored);
    const auto draw = [&](cudnnDropoutDescriptor_t descriptor) {
        OK(cudnnDropoutForward(dnn, descriptor, BOTH(x), BOTH(y), reserve.data, reserve.size));
        return y.read().map([](double x) { return x != 0; });
    };
    OK(cudnnSetDropoutDescriptor(it, dnn, 0.25, state.data, state.size, 7));
    const Values first = draw(it), second = draw(it);
    HAS(y, 4 / 3.0 * (values * second));
    // Four standard deviations.
    CHECK(std::abs(dot(first, first) - 3000) < 110 && std::abs(dot(first, second) - 2250) < 126);
    const Tensor dx(garbage(values.sizes));
    OK(cudnnDropoutBackward(dnn, it, BOTH(x), BOTH(dx), reserve.data, reserve.size));
    HAS(dx, 4 / 3.0 * (values * second));

    OK(cudnnSetDropoutDescriptor(it, dnn, 0.25, state.data, state.size, 7));
    CHECK(draw(it).data == first.data);
    OK(cudnnRestoreDropoutDescriptor(restored, dnn, 0.25, state.data, state.size, 7));
    CHECK(draw(restored).data == second.data);
    float probability;
    void* address;
    unsigned long long seed;
    OK(cudnnGetDropoutDescriptor(restored, dnn, &probability, &address, &seed));
    CHECK(probability == 0.25 && address == state.data && seed == 7);
}
