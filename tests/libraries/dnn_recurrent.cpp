// cuDNN's recurrent networks.

#include "dnn_recurrent.h"

constexpr auto PACKED = CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_PACKED, BY_STEP = CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED,
               BY_SEQUENCE = CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED;

struct Run : Batch {
    DESCRIPTOR(Dropout, dropout);
    DESCRIPTOR(RNN, rnn);
    DESCRIPTOR(RNNData, of_x);
    DESCRIPTOR(RNNData, of_y);
    const int* lengths = reinterpret_cast<const int*>(to_device(n.lengths));

    explicit Run(const Network& network) : Batch{network} {
        OK(cudnnSetDropoutDescriptor(dropout, dnn, 0, nullptr, 0, 0));
        describe_network();
        describe(of_x, x), describe(of_y, y);
    }

    void describe_network() const {
        OK(cudnnSetRNNDescriptor_v8(rnn, CUDNN_RNN_ALGO_STANDARD, n.cell, n.biases, n.direction(), n.input, n.type,
                                    wide(n.type), CUDNN_FMA_MATH, n.inputs, n.hidden, n.outputs, n.layers, dropout,
                                    CUDNN_RNN_PADDED_IO_ENABLED));
        if (n.clip < INFINITY) OK(cudnnRNNSetClip_v9(rnn, CUDNN_RNN_CLIP_MINMAX, -n.clip, n.clip));
    }

    void check_weights() const {
        EQUAL(GET_LAST(size_t, cudnnGetRNNWeightSpaceSize, dnn, rnn), w.space.size);
        DESCRIPTOR(Tensor, of_matrix);
        DESCRIPTOR(Tensor, of_bias);
        const auto sizes = [](cudnnTensorDescriptor_t descriptor) {
            Index sizes(3), strides(3);
            Type type;
            int rank;
            OK(cudnnGetTensorNdDescriptor(descriptor, 3, &type, &rank, sizes.data(), strides.data()));
            return sizes;
        };
        for_each_index({n.runs(), int(parts.matrices[0].size())}, [&](const Index& at) {
            void *matrix, *bias;
            OK(cudnnGetRNNWeightParams(dnn, rnn, at[0], w.space.size, w.data, at[1], of_matrix, &matrix, of_bias,
                                       &bias));
            VARIANT("part " << at[1] << " of run " << at[0] << ", at " << (char*)matrix - (char*)w.data << " and "
                            << (char*)bias - (char*)w.data);
            CHECK(is_at(parts.matrices[at[0]][at[1]], matrix, sizes(of_matrix)));
            CHECK(is_at(parts.biases[at[0]][at[1]], bias, sizes(of_bias)));
        });
    }

    // Forward, and in training also back. Without `has_states`, the first states and the last's gradients are null.
    void go(cudnnForwardMode_t mode, bool has_states = true) const {
        size_t sizes[2] = {};
        OK(cudnnGetRNNTempSpaceSizes(dnn, rnn, mode, of_x, &sizes[0], &sizes[1]));
        const Space space(sizes[0]), reserve(sizes[1]);
        const auto state = [&](const Tensor& it) { return has_states ? it.data : nullptr; };
        OK(cudnnRNNForward(dnn, rnn, mode, lengths, of_x, x.data, of_y, y.data, hx, state(hx), hy.data, cx, state(cx),
                           cy.data, w.space.size, w.data, space.size, space.data, reserve.size,
                           reserve.size ? reserve.data : nullptr));
        if (mode == CUDNN_FWD_MODE_TRAINING) {
            OK(cudnnRNNBackwardData_v8(dnn, rnn, lengths, of_y, y.data, dy.data, of_x, dx.data, hx, state(hx),
                                       state(dhy), dhx.data, cx, state(cx), state(dcy), dcx.data, w.space.size, w.data,
                                       space.size, space.data, reserve.size, reserve.data));
            OK(cudnnRNNBackwardWeights_v8(dnn, rnn, CUDNN_WGRAD_MODE_ADD, lengths, of_x, x.data, hx, state(hx), of_y,
                                          y.data, w.space.size, dw.data, space.size, space.data, reserve.size,
                                          reserve.data));
        }
        OK(cuCtxSynchronize());
    }
};

void check(const Network& network) {
    VARIANT(network);
    Run it(network);
    it.check_weights();
    it.go(CUDNN_FWD_MODE_INFERENCE);
    it.check_forward();
    it.y.write(garbage(it.y.sizes));
    it.go(CUDNN_FWD_MODE_TRAINING);
    it.check_forward();
    it.check_backward();
}

TEST(an_lstm_and_a_gru) {
    check({CUDNN_LSTM, 2, 2});
    check({CUDNN_GRU, 2, 2, BY_STEP, {2, 3, 1}});
}

TEST(plain_cells) {
    check({CUDNN_RNN_TANH, 4, 1, BY_SEQUENCE, {1, 4}});
    check({CUDNN_RNN_RELU, 1, 2});
}

TEST(other_types) {
    check({CUDNN_LSTM, 2, 1, PACKED, {3, 2}, F64});
    check({CUDNN_GRU, 1, 2, BY_STEP, {2, 2}, F16});
}

TEST(projections) { check({CUDNN_LSTM, 2, 2, PACKED, {3, 2}, F32, 3, 4, 2}); }

TEST(fewer_biases) {
    for (auto biases : {CUDNN_RNN_NO_BIAS, CUDNN_RNN_SINGLE_INP_BIAS, CUDNN_RNN_SINGLE_REC_BIAS})
        check({CUDNN_GRU, 2, 1, PACKED, {2, 2}, F32, 2, 3, 3, biases});
}

TEST(a_skipped_input) {
    check({CUDNN_LSTM, 2, 2, PACKED, {2, 1}, F32, 3, 3, 3, CUDNN_RNN_DOUBLE_BIAS, CUDNN_SKIP_INPUT});
}

TEST(a_clipped_memory) {
    check({CUDNN_LSTM, 1, 1, PACKED, {3, 2}, F32, 2, 3, 3, CUDNN_RNN_DOUBLE_BIAS, CUDNN_LINEAR_INPUT, 0.3});
}

TEST(states_may_have_more_axes) {
    Run it({CUDNN_LSTM});
    const Index sizes = {1, 3, 3, 1, 1}, strides = strides_of(sizes, NCHW);
    for (const Tensor* state : {&it.hx, &it.cx})
        OK(cudnnSetTensorNdDescriptor(*state, F32, 5, sizes.data(), strides.data()));
    it.go(CUDNN_FWD_MODE_INFERENCE);
    it.check_forward();
}

TEST(missing_states_are_zero) {
    Run it({CUDNN_LSTM});
    for (Values* values : {&it.first_h, &it.first_c, &it.h_slopes, &it.c_slopes}) *values = 0 * *values;
    it.go(CUDNN_FWD_MODE_TRAINING, false);
    it.check_forward();
    it.check_backward();
}

// With one seed the mask is the same, so the library's own results give the gradient along a direction.
TEST(dropout_between_layers) {
    Run it({CUDNN_RNN_TANH, 3, 2, PACKED, {3, 3, 2}, F64});
    const Space state(GET_LAST(size_t, cudnnDropoutGetStatesSize, dnn));
    const Values direction = some(it.x.sizes);
    const auto loss = [&](double step) {
        OK(cudnnSetDropoutDescriptor(it.dropout, dnn, 0.5, state.data, state.size, 3));
        it.describe_network();
        it.x.write(it.inputs + step * direction);
        it.go(CUDNN_FWD_MODE_TRAINING);
        return dot(it.y.read(), it.y_slopes) + dot(it.hy.read(), it.h_slopes);
    };
    const double slope = (loss(1e-5) - loss(-1e-5)) / 2e-5;
    loss(0);
    CHECK(std::abs(dot(it.dx.read(), direction) - slope) < 1e-6);
    const Values change = it.y.read() + -1 * it.forward()[0];
    CHECK(dot(change, change) > 0.01);
    it.go(CUDNN_FWD_MODE_INFERENCE);
    it.check_forward();
}

TEST(descriptors_keep_what_they_are_given) {
    const Run it({CUDNN_LSTM, 3, 2, BY_SEQUENCE, {2, 4}, F32, 5, 7, 6});
    cudnnRNNAlgo_t algorithm;
    cudnnRNNMode_t cell;
    cudnnRNNBiasMode_t biases;
    cudnnDirectionMode_t direction;
    cudnnRNNInputMode_t input;
    Type type, precision;
    cudnnMathType_t math;
    cudnnDropoutDescriptor_t dropout;
    uint32_t flags;
    Index n(4), m(5);
    OK(cudnnGetRNNDescriptor_v8(it.rnn, &algorithm, &cell, &biases, &direction, &input, &type, &precision, &math, &n[0],
                                &n[1], &n[2], &n[3], &dropout, &flags));
    CHECK(n == Index{5, 7, 6, 3} && cell == CUDNN_LSTM && direction == CUDNN_BIDIRECTIONAL && dropout == it.dropout);

    cudnnRNNDataLayout_t layout;
    float padding = 1;
    OK(cudnnGetRNNDataDescriptor(it.of_y, &type, &layout, &m[0], &m[1], &m[2], 2, &m[3], &padding));
    CHECK(m == Index{4, 2, 12, 2, 4} && layout == BY_SEQUENCE && type == F32 && padding == 0);

    cudnnRNNClipMode_t mode;
    cudnnNanPropagation_t nan;
    double bounds[4];
    OK(cudnnRNNSetClip_v8(it.rnn, CUDNN_RNN_CLIP_MINMAX, CUDNN_PROPAGATE_NAN, -1, 2));
    OK(cudnnRNNGetClip_v8(it.rnn, &mode, &nan, &bounds[0], &bounds[1]));
    OK(cudnnRNNGetClip_v9(it.rnn, &mode, &bounds[2], &bounds[3]));
    CHECK(mode == CUDNN_RNN_CLIP_MINMAX && bounds[0] == -1 && bounds[1] == 2 && bounds[2] == -1 && bounds[3] == 2);
    OK(cudnnBuildRNNDynamic(dnn, it.rnn, 2));
}

TEST(wrong_arguments_are_refused) {
    const Run it({CUDNN_LSTM});
    const Index unsorted = {1, 3, 2}, too_long = {4, 1, 1};
    DESCRIPTOR(RNNData, data);
    CHECK(cudnnSetRNNDataDescriptor(data, F32, PACKED, 3, 3, 2, unsorted.data(), nullptr));
    CHECK(cudnnSetRNNDataDescriptor(data, F32, BY_STEP, 3, 3, 2, too_long.data(), nullptr));
    const Space space(1 << 24);
    const auto forward = [&](cudnnRNNDataDescriptor_t of_y, size_t weight_size, size_t reserve_size) {
        return cudnnRNNForward(dnn, it.rnn, CUDNN_FWD_MODE_TRAINING, it.lengths, it.of_x, it.x.data, of_y, it.y.data,
                               BOTH(it.hx), nullptr, BOTH(it.cx), nullptr, weight_size, it.w.data, space.size,
                               space.data, reserve_size, space.data);
    };
    CHECK(forward(it.of_x, it.w.space.size, space.size));
    CHECK(forward(it.of_y, 4, space.size));
    CHECK(forward(it.of_y, it.w.space.size, 4));
}
