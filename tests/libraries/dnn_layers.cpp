// cuDNN's normalisations, pooling, spatial transformer and CTC loss.

#include "dnn.h"

const Factor one = {F32, 1}, zero = {F32, 0}, two = {F32, 2};
constexpr double epsilon = 1e-3;

// The values of a batch normalisation, and the same on the device.
struct Norm {
    Type type;
    Layout layout;
    Index kept;
    Values inputs, scales = some(kept), biases = some(kept), slopes = some(inputs.sizes);
    Values old_means = some(kept), old_variances = some(kept) + Values(kept, 3);
    Tensor x{inputs, type, layout}, y{garbage(inputs.sizes), type, layout};
    Tensor dy{slopes, type, layout}, dx{garbage(inputs.sizes), type, layout};
    Tensor scale{scales, wide(type)}, bias{biases, wide(type)};
    Tensor running_mean{old_means, wide(type)}, running_variance{old_variances, wide(type)};
    Tensor mean{garbage(kept), wide(type)}, inverse{garbage(kept), wide(type)};
    Tensor scale_gradient{garbage(kept), wide(type)}, bias_gradient{garbage(kept), wide(type)};
    Factor one{type, 1}, zero{type, 0};

    double count() const { return count_of(inputs.sizes) / count_of(kept); }
    Values means() const { return 1 / count() * inputs.sum(kept); }
    Values variances() const {
        const Values distances = inputs + -1 * means();
        return 1 / count() * (distances * distances).sum(kept);
    }
    static Values inverses(const Values& variances) {
        return variances.map([](double x) { return 1 / std::sqrt(x + epsilon); });
    }
    Values normalized(const Values& means, const Values& variances) const {
        return (inputs + -1 * means) * inverses(variances) * scales + biases;
    }
    Values outputs() const { return normalized(means(), variances()); }

    void check_statistics() const {
        HAS(mean, means());
        HAS(inverse, inverses(variances()));
        HAS(running_mean, 0.75 * old_means + 0.25 * means());
        HAS(running_variance, 0.75 * old_variances + 0.25 * count() / (count() - 1) * variances());
    }

    void check_gradients(const std::function<Values()>& forward) {
        const auto loss = [&] { return dot(forward(), slopes); };
        HAS(dx, gradient(inputs, loss));
        HAS_WITHIN(type, scale_gradient, gradient(scales, loss));
        HAS_WITHIN(type, bias_gradient, gradient(biases, loss));
    }

    void train(cudnnBatchNormMode_t mode) const {
        OK(cudnnBatchNormalizationForwardTraining(dnn, mode, one, zero, BOTH(x), BOTH(y), BOTH(scale), bias.data, 0.25,
                                                  running_mean.data, running_variance.data, epsilon, mean.data,
                                                  inverse.data));
        HAS(y, outputs());
        check_statistics();
    }
};

void check_batch_norm(cudnnBatchNormMode_t mode, const Index& sizes, Type type, Layout layout) {
    VARIANT("mode " << mode << ", type " << type << ", layout " << layout);
    Index kept(sizes.size(), 1);
    std::copy_n(&sizes[1], mode == CUDNN_BATCHNORM_PER_ACTIVATION ? sizes.size() - 1 : 1, &kept[1]);
    Norm it{type, layout, kept, some(sizes)};
    OK(cudnnDeriveBNTensorDescriptor(it.scale, it.x, mode));
    it.y.write(it.slopes);
    OK(cudnnBatchNormalizationForwardInference(dnn, mode, Factor{type, 2}, it.one, BOTH(it.x), BOTH(it.y),
                                               BOTH(it.scale), it.bias.data, it.running_mean.data,
                                               it.running_variance.data, epsilon));
    HAS(it.y, 2 * it.normalized(it.old_means, it.old_variances) + it.slopes);
    it.train(mode);
    for (bool was_saved : {true, false}) {
        it.dx.write(garbage(sizes));
        OK(cudnnBatchNormalizationBackward(dnn, mode, it.one, it.zero, it.one, it.zero, BOTH(it.x), BOTH(it.dy),
                                           BOTH(it.dx), BOTH(it.scale), it.scale_gradient.data, it.bias_gradient.data,
                                           epsilon, was_saved ? it.mean.data : nullptr,
                                           was_saved ? it.inverse.data : nullptr));
        it.check_gradients([&] { return it.outputs(); });
    }
}

TEST(batch_norm) { check_batch_norm(CUDNN_BATCHNORM_SPATIAL, {2, 3, 4, 5}, F32, NCHW); }

TEST(batch_norm_in_other_forms) {
    check_batch_norm(CUDNN_BATCHNORM_SPATIAL, {2, 3, 2, 3, 2}, F64, NCHW);
    check_batch_norm(CUDNN_BATCHNORM_SPATIAL_PERSISTENT, {2, 4, 3, 3}, F16, NHWC);
    check_batch_norm(CUDNN_BATCHNORM_SPATIAL, {2, 3, 2, 3}, F32, GAPS);
    check_batch_norm(CUDNN_BATCHNORM_PER_ACTIVATION, {5, 3, 2, 2}, F32, NCHW);
}

TEST(batch_norm_of_large_images_with_a_large_mean) {
    for (Layout layout : {NCHW, NHWC}) {
        const Index sizes = {2, 2, 100, 90};
        Norm it{F32, layout, {1, 2, 1, 1}, some(sizes) + Values(sizes, 20)};
        it.train(CUDNN_BATCHNORM_SPATIAL);
        OK(cudnnBatchNormalizationBackward(dnn, CUDNN_BATCHNORM_SPATIAL, one, zero, one, zero, BOTH(it.x), BOTH(it.dy),
                                           BOTH(it.dx), BOTH(it.scale), it.scale_gradient.data, it.bias_gradient.data,
                                           epsilon, it.mean.data, it.inverse.data));
        const Values inverses = Norm::inverses(it.variances()), unit = (it.inputs + -1 * it.means()) * inverses;
        const Values sums = it.slopes.sum(it.kept), moments = (it.slopes * unit).sum(it.kept);
        HAS(it.bias_gradient, sums);
        HAS(it.scale_gradient, moments);
        HAS(it.dx, (it.slopes + -1 / it.count() * (unit * moments + sums)) * inverses * it.scales);
    }
}

// NVIDIA's library fuses these only for halves in NHWC.
struct Fused : Norm {
    Values addend = some(inputs.sizes);
    Tensor z{addend, F16, NHWC}, dz{garbage(inputs.sizes), F16, NHWC};
    DESCRIPTOR(Activation, activation);

    Fused() : Norm{F16, NHWC, {1, 8, 1, 1}, some({2, 8, 2, 3})} {
        OK(cudnnSetActivationDescriptor(activation, CUDNN_ACTIVATION_RELU, CUDNN_PROPAGATE_NAN, 0));
    }

    void check() {
        const auto forward = [&] { return relu(outputs() + addend); };
        HAS(y, forward());
        check_statistics();
        check_gradients(forward);
        HAS(dz, gradient(addend, [&] { return dot(forward(), slopes); }));
    }
};

TEST(batch_norm_with_a_residual_and_relu) {
    Fused it;
    const auto mode = CUDNN_BATCHNORM_SPATIAL_PERSISTENT;
    const auto ops = CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION;
    const Space ahead(GET_LAST(size_t, cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize, dnn, mode, ops, it.x,
                               it.z, it.y, it.scale, it.activation));
    const Space back(GET_LAST(size_t, cudnnGetBatchNormalizationBackwardExWorkspaceSize, dnn, mode, ops, it.x, it.y,
                              it.dy, it.dz, it.dx, it.scale, it.activation));
    const Space reserve(
        GET_LAST(size_t, cudnnGetBatchNormalizationTrainingExReserveSpaceSize, dnn, mode, ops, it.activation, it.x));
    OK(cudnnBatchNormalizationForwardTrainingEx(dnn, mode, ops, one, zero, BOTH(it.x), BOTH(it.z), BOTH(it.y),
                                                BOTH(it.scale), it.bias.data, 0.25, it.running_mean.data,
                                                it.running_variance.data, epsilon, it.mean.data, it.inverse.data,
                                                it.activation, ahead.data, ahead.size, reserve.data, reserve.size));
    OK(cudnnBatchNormalizationBackwardEx(dnn, mode, ops, one, zero, one, zero, BOTH(it.x), BOTH(it.y), BOTH(it.dy),
                                         BOTH(it.dz), BOTH(it.dx), BOTH(it.scale), it.bias.data, it.scale_gradient.data,
                                         it.bias_gradient.data, epsilon, it.mean.data, it.inverse.data, it.activation,
                                         back.data, back.size, reserve.data, reserve.size));
    it.check();
}

TEST(the_same_under_the_newer_names) {
    Fused it;
    const auto mode = CUDNN_NORM_PER_CHANNEL;
    const auto ops = CUDNN_NORM_OPS_NORM_ADD_ACTIVATION;
    const auto algorithm = CUDNN_NORM_ALGO_PERSIST;
    OK(cudnnDeriveNormTensorDescriptor(it.scale, it.mean, it.x, mode, 1));
    OK(cudnnNormalizationForwardInference(dnn, mode, CUDNN_NORM_OPS_NORM, CUDNN_NORM_ALGO_STANDARD, one, zero,
                                          BOTH(it.x), BOTH(it.scale), it.bias.data, it.mean, it.running_mean.data,
                                          it.running_variance.data, nullptr, nullptr, nullptr, BOTH(it.y), epsilon, 1));
    HAS(it.y, it.normalized(it.old_means, it.old_variances));
    size_t sizes[3] = {};
    OK(cudnnGetNormalizationForwardTrainingWorkspaceSize(dnn, mode, ops, algorithm, it.x, it.z, it.y, it.scale,
                                                         it.activation, it.mean, &sizes[0], 1));
    OK(cudnnGetNormalizationBackwardWorkspaceSize(dnn, mode, ops, algorithm, it.x, it.y, it.dy, it.dz, it.dx, it.scale,
                                                  it.activation, it.mean, &sizes[1], 1));
    OK(cudnnGetNormalizationTrainingReserveSpaceSize(dnn, mode, ops, algorithm, it.activation, it.x, &sizes[2], 1));
    const Space ahead(sizes[0]), back(sizes[1]), reserve(sizes[2]);
    OK(cudnnNormalizationForwardTraining(dnn, mode, ops, algorithm, one, zero, BOTH(it.x), BOTH(it.scale), it.bias.data,
                                         0.25, it.mean, it.running_mean.data, it.running_variance.data, epsilon,
                                         it.mean.data, it.inverse.data, it.activation, BOTH(it.z), BOTH(it.y),
                                         ahead.data, ahead.size, reserve.data, reserve.size, 1));
    OK(cudnnNormalizationBackward(dnn, mode, ops, algorithm, one, zero, one, zero, BOTH(it.x), BOTH(it.y), BOTH(it.dy),
                                  BOTH(it.dz), BOTH(it.dx), BOTH(it.scale), it.bias.data, it.scale_gradient.data,
                                  it.bias_gradient.data, epsilon, BOTH(it.mean), it.inverse.data, it.activation,
                                  back.data, back.size, reserve.data, reserve.size, 1));
    it.check();
}

TEST(local_response) {
    DESCRIPTOR(LRN, it);
    const auto mode = CUDNN_LRN_CROSS_CHANNEL_DIM1;
    for (int window : {3, 4}) {
        VARIANT("a window of " << window);
        Values values = some({2, 6, 2, 3});
        const auto forward = [&] {
            return values.map([&](double x, Index at) {
                const int first = std::max(at[1] - (window - 1) / 2, 0), last = std::min(at[1] + window / 2, 5);
                double sum = 0;
                for (at[1] = first; at[1] <= last; at[1]++) sum += values[at] * values[at];
                return x / std::pow(2 + 0.5 * sum / window, 0.75);
            });
        };
        const Values slopes = some(values.sizes);
        const Tensor x(values), y(garbage(values.sizes)), dy(slopes), dx(garbage(values.sizes));
        OK(cudnnSetLRNDescriptor(it, window, 0.5, 0.75, 2));
        OK(cudnnLRNCrossChannelForward(dnn, it, mode, one, BOTH(x), zero, BOTH(y)));
        HAS(y, forward());
        OK(cudnnLRNCrossChannelBackward(dnn, it, mode, two, BOTH(y), BOTH(dy), BOTH(x), zero, BOTH(dx)));
        HAS(dx, 2 * gradient(values, [&] { return dot(forward(), slopes); }));
    }
    unsigned window;
    double alpha, beta, bias;
    OK(cudnnGetLRNDescriptor(it, &window, &alpha, &beta, &bias));
    CHECK(window == 4 && alpha == 0.5 && beta == 0.75 && bias == 2);
    FAILS(CUDNN_STATUS_BAD_PARAM, cudnnSetLRNDescriptor(it, 17, 0.5, 0.75, 2));
}

void check_pooling(cudnnPoolingMode_t mode, const Index& sizes, const Index& window, const Index& padding,
                   const Index& strides, Type type, Layout layout) {
    VARIANT("mode " << mode << " with " << window.size() << " axes, layout " << layout);
    DESCRIPTOR(Pooling, it);
    OK(cudnnSetPoolingNdDescriptor(it, mode, CUDNN_PROPAGATE_NAN, window.size(), window.data(), padding.data(),
                                   strides.data()));
    const Values values = some(sizes), old = some(sizes);
    const Tensor x(values, type, layout), dx(old, type, layout);
    Index out(sizes.size());
    OK(cudnnGetPoolingNdForwardOutputDim(it, x, out.size(), out.data()));
    const Values slopes = some(out);
    Values outputs(out), gradients(sizes);
    for_each_index(out, [&](const Index& at) {
        std::vector<Index> inside;
        for_each_index(window, [&](const Index& tap) {
            Index from = at;
            for (size_t i = 0; i < tap.size(); i++) {
                from[i + 2] = at[i + 2] * strides[i] - padding[i] + tap[i];
                if (from[i + 2] < 0 || from[i + 2] >= sizes[i + 2]) return;
            }
            inside.push_back(from);
        });
        // Of equal elements, the first is the maximum.
        const auto is_less = [&](const Index& a, const Index& b) { return values[a] < values[b]; };
        if (mode == CUDNN_POOLING_MAX || mode == CUDNN_POOLING_MAX_DETERMINISTIC)
            inside = {*std::max_element(inside.begin(), inside.end(), is_less)};
        const double count = mode == CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING ? count_of(window) : inside.size();
        for (const Index& from : inside) outputs[at] += values[from] / count, gradients[from] += slopes[at] / count;
    });
    const Tensor y(garbage(out), type, layout), dy(slopes, type, layout);
    OK(cudnnPoolingForward(dnn, it, one, BOTH(x), zero, BOTH(y)));
    HAS(y, outputs);
    OK(cudnnPoolingBackward(dnn, it, two, BOTH(y), BOTH(dy), BOTH(x), one, BOTH(dx)));
    HAS(dx, 2 * gradients + old);
}

TEST(pooling) {
    for (int mode = 0; mode < 4; mode++) {
        check_pooling(cudnnPoolingMode_t(mode), {2, 3, 7, 8}, {3, 2}, {1, 0}, {2, 3}, F32, NCHW);
        check_pooling(cudnnPoolingMode_t(mode), {2, 3, 7, 8}, {3, 3}, {1, 1}, {1, 2}, F16, NHWC);
        check_pooling(cudnnPoolingMode_t(mode), {1, 2, 4, 5, 4}, {2, 3, 2}, {1, 1, 0}, {1, 2, 2}, F32, NCHW);
    }
    DESCRIPTOR(Pooling, it);
    OK(cudnnSetPooling2dDescriptor(it, CUDNN_POOLING_MAX, CUDNN_PROPAGATE_NAN, 3, 4, 1, 2, 5, 6));
    Index n(6), m(6);
    cudnnPoolingMode_t mode;
    cudnnNanPropagation_t nan;
    int rank;
    OK(cudnnGetPooling2dDescriptor(it, &mode, &nan, &n[0], &n[1], &n[2], &n[3], &n[4], &n[5]));
    OK(cudnnGetPoolingNdDescriptor(it, 2, &mode, &nan, &rank, &m[0], &m[2], &m[4]));
    CHECK(n == Index{3, 4, 1, 2, 5, 6} && m == n && rank == 2 && mode == CUDNN_POOLING_MAX);
    OK(cudnnGetPooling2dForwardOutputDim(it, Tensor(some({2, 3, 11, 11})), &n[0], &n[1], &n[2], &n[3]));
    CHECK(n == Index{2, 3, 3, 2, 5, 6});
}

TEST(spatial_transformer) {
    const Index out = {2, 3, 4, 5};
    Values maps = 0.37 * some({2, 2, 3}), values = some({2, 3, 3, 6});
    const auto generated = [&] {
        return Values({2, 4, 5, 2}).map([&](double, const Index& at) {
            const auto entry = [&](int column) { return maps[{at[0], at[3], column}]; };
            return entry(0) * (at[2] / 2.0 - 1) + entry(1) * (at[1] / 1.5 - 1) + entry(2);
        });
    };
    Values points = generated();
    const auto sampled = [&] {
        return Values(out).map([&](double sum, const Index& at) {
            const auto along = [&](int axis, int size, int pixel) {
                return std::max(1 - std::abs((points[{at[0], at[2], at[3], axis}] + 1) / 2 * (size - 1) - pixel), 0.0);
            };
            for_each_index({3, 6}, [&](const Index& from) {
                sum += values[{at[0], at[1], from[0], from[1]}] * along(1, 3, from[0]) * along(0, 6, from[1]);
            });
            return sum;
        });
    };
    DESCRIPTOR(SpatialTransformer, it);
    OK(cudnnSetSpatialTransformerNdDescriptor(it, CUDNN_SAMPLER_BILINEAR, F32, 4, out.data()));
    const Values slopes = some(out);
    const Tensor theta(maps), grid(garbage(points.sizes)), grid_gradient(garbage(points.sizes));
    const Tensor x(values), y(garbage(out)), dy(slopes), dx(garbage(values.sizes));
    OK(cudnnSpatialTfGridGeneratorForward(dnn, it, theta.data, grid.data));
    HAS(grid, points);
    OK(cudnnSpatialTfSamplerForward(dnn, it, one, BOTH(x), grid.data, zero, BOTH(y)));
    HAS(y, sampled());
    OK(cudnnSpatialTfSamplerBackward(dnn, it, one, BOTH(x), zero, BOTH(dx), one, BOTH(dy), grid.data, zero,
                                     grid_gradient.data));
    const auto loss = [&] { return dot(sampled(), slopes); };
    const Values by_point = gradient(points, loss);
    HAS(dx, gradient(values, loss));
    HAS(grid_gradient, by_point);
    OK(cudnnSpatialTfGridGeneratorBackward(dnn, it, grid_gradient.data, theta.data));
    HAS(theta, gradient(maps, [&] { return dot(generated(), by_point); }));
}

// Three sequences of up to 5 steps with 3 symbols, and a fourth that is too short for its labels.
struct Ctc {
    Index labels = {1, 2, 2, 2, 1, 1, 2, 1}, lengths = {3, 1, 1, 3}, steps = {5, 5, 3, 2};
    Values scores = some({5, 4, 3});

    Values probabilities() const {
        const Values powers = scores.map([](double x) { return std::exp(x); });
        return powers * powers.sum({5, 4, 1}).map([](double x) { return 1 / x; });
    }

    // By trying every path.
    Values costs(const Values& each) const {
        auto next = labels.begin();
        return Values({4, 1, 1}).map([&](double sum, const Index& at) {
            const Index wanted(next, next + lengths[at[0]]);
            next += wanted.size();
            for_each_index(Index(steps[at[0]], 3), [&](Index path) {
                double product = 1;
                for (int step = 0; step < int(path.size()); step++) product *= each[{step, at[0], path[step]}];
                path.erase(std::remove(path.begin(), std::unique(path.begin(), path.end()), 0), path.end());
                sum += path == wanted ? product : 0;
            });
            return sum > 0 ? -std::log(sum) : 0;
        });
    }

    void check(const Tensor& its_costs, const Tensor& gradients, bool of_scores) {
        Values each = probabilities();
        const auto loss = [&] { return costs(of_scores ? probabilities() : each).sum({1, 1, 1}).data[0]; };
        HAS(its_costs, costs(each));
        const Values expected = gradient(of_scores ? scores : each, loss);
        // For a probability that no path uses, NVIDIA's library gives that probability in place of zero.
        const Values found = gradients.read().map([&](double x, const Index& at) {
            return !of_scores && expected[at] == 0 && std::abs(x - each[at]) < 1e-5 ? 0 : x;
        });
        expect_values(found, expected, F32, "gradients", __LINE__);
    }

    // The gradients after a sequence's end need not be written.
    Values old_gradients() const {
        return scores.map([&](double, const Index& at) { return at[0] < steps[at[1]] ? NAN : 0; });
    }
};

TEST(ctc_with_labels_on_the_host) {
    DESCRIPTOR(CTCLoss, it);
    for (auto mode : {CUDNN_LOSS_NORMALIZATION_NONE, CUDNN_LOSS_NORMALIZATION_SOFTMAX}) {
        VARIANT("normalisation " << mode);
        Ctc ctc;
        const bool is_raw = mode == CUDNN_LOSS_NORMALIZATION_SOFTMAX;
        OK(is_raw ? cudnnSetCTCLossDescriptorEx(it, F32, mode, CUDNN_NOT_PROPAGATE_NAN)
                  : cudnnSetCTCLossDescriptor(it, F32));
        const Tensor scores(is_raw ? ctc.scores : ctc.probabilities()), costs(garbage({4, 1, 1}));
        const Tensor gradients(ctc.old_gradients());
        const auto algorithm = CUDNN_CTC_LOSS_ALGO_DETERMINISTIC;
        const Space space(GET_LAST(size_t, cudnnGetCTCLossWorkspaceSize, dnn, scores, gradients, ctc.labels.data(),
                                   ctc.lengths.data(), ctc.steps.data(), algorithm, it));
        OK(cudnnCTCLoss(dnn, BOTH(scores), ctc.labels.data(), ctc.lengths.data(), ctc.steps.data(), costs.data,
                        BOTH(gradients), algorithm, it, space.data, space.size));
        ctc.check(costs, gradients, is_raw);
    }
    Type type;
    cudnnLossNormalizationMode_t mode;
    cudnnNanPropagation_t nan;
    OK(cudnnGetCTCLossDescriptorEx(it, &type, &mode, &nan));
    CHECK(mode == CUDNN_LOSS_NORMALIZATION_SOFTMAX && nan == CUDNN_NOT_PROPAGATE_NAN);
    EQUAL(GET_LAST(Type, cudnnGetCTCLossDescriptor, it), F32);
}

TEST(ctc_with_labels_on_the_device) {
    DESCRIPTOR(CTCLoss, it);
    Type type;
    cudnnLossNormalizationMode_t mode = CUDNN_LOSS_NORMALIZATION_SOFTMAX;
    cudnnNanPropagation_t nan;
    cudnnCTCGradMode_t impossible;
    int longest;
    OK(cudnnSetCTCLossDescriptor_v8(it, F32, mode, CUDNN_PROPAGATE_NAN, 9));
    OK(cudnnGetCTCLossDescriptor_v9(it, &type, &mode, &impossible, &longest));
    CHECK(impossible == CUDNN_CTC_SKIP_OOB_GRADIENTS && longest == 9);
    OK(cudnnSetCTCLossDescriptor_v9(it, F32, mode, CUDNN_CTC_ZERO_OOB_GRADIENTS, 3));
    OK(cudnnGetCTCLossDescriptor_v8(it, &type, &mode, &nan, &longest));
    CHECK(nan == CUDNN_NOT_PROPAGATE_NAN && longest == 3);

    Ctc ctc;
    const Tensor scores(ctc.scores), costs(garbage({4, 1, 1})), gradients(ctc.old_gradients());
    const auto algorithm = CUDNN_CTC_LOSS_ALGO_DETERMINISTIC;
    const Space space(GET_LAST(size_t, cudnnGetCTCLossWorkspaceSize_v8, dnn, algorithm, it, scores, gradients));
    const auto copy = [](const Index& list) { return reinterpret_cast<const int*>(to_device(list)); };
    OK(cudnnCTCLoss_v8(dnn, algorithm, it, BOTH(scores), copy(ctc.labels), copy(ctc.lengths), copy(ctc.steps),
                       costs.data, BOTH(gradients), space.size, space.data));
    ctc.check(costs, gradients, true);
}
