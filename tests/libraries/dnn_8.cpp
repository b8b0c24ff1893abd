// What libcudnn.so.8 does otherwise: its version, its statuses, and its older functions for recurrent networks.
//
// Build it with the headers of cuDNN 8.

#include <list>

#include "dnn_recurrent.h"

TEST(the_version_and_statuses_are_those_of_the_headers) {
    EQUAL(cudnnGetVersion(), size_t(CUDNN_VERSION));
    EQUAL(GET_LAST(int, cudnnGetProperty, MINOR_VERSION), CUDNN_MINOR);
    EQUAL(cudnnGetMaxDeviceVersion(), size_t(CUDNN_MAX_DEVICE_VERSION));
    DESCRIPTOR(Tensor, tensor);
    FAILS(CUDNN_STATUS_BAD_PARAM, cudnnSetTensor4dDescriptor(tensor, CUDNN_TENSOR_NCHW, F32, 1, -1, 1, 1));
    CHECK(std::string(cudnnGetErrorString(CUDNN_STATUS_NOT_SUPPORTED)) == "CUDNN_STATUS_NOT_SUPPORTED");
    cudnnStatus_t status = CUDNN_STATUS_BAD_PARAM;
    OK(cudnnQueryRuntimeError(dnn, &status, CUDNN_ERRQUERY_BLOCKING, nullptr));
    OK(status);
    OK(cudnnOpsInferVersionCheck() | cudnnOpsTrainVersionCheck() | cudnnCnnInferVersionCheck());
    OK(cudnnCnnTrainVersionCheck() | cudnnAdvInferVersionCheck() | cudnnAdvTrainVersionCheck());
}

struct Run : Batch {
    DESCRIPTOR(Dropout, dropout);
    DESCRIPTOR(RNN, rnn);
    DESCRIPTOR(Filter, of_w);
    std::list<Tensor> steps;
    std::vector<cudnnTensorDescriptor_t> x_steps, y_steps;

    explicit Run(const Network& network) : Batch{network} {
        OK(cudnnSetDropoutDescriptor(dropout, dnn, 0, nullptr, 0, 0));
        OK(cudnnSetRNNDescriptor_v6(dnn, rnn, n.hidden, n.layers, dropout, n.input, n.direction(), n.cell,
                                    CUDNN_RNN_ALGO_STANDARD, F32));
        OK(cudnnSetRNNMatrixMathType(rnn, CUDNN_FMA_MATH));
        OK(cudnnSetRNNBiasMode(rnn, n.biases));
        OK(cudnnSetRNNProjectionLayers(dnn, rnn, n.outputs, 0));
        OK(cudnnSetFilterNdDescriptor(of_w, F32, CUDNN_TENSOR_NCHW, 3, w.sizes.data()));
        for (int step = 0; step < n.steps(); step++) {
            const int rows = n.row(step + 1, 0) - n.row(step, 0);
            x_steps.push_back(steps.emplace_back(Values({rows, x.sizes[2], 1})));
            y_steps.push_back(steps.emplace_back(Values({rows, y.sizes[2], 1})));
        }
    }

    size_t workspace() const { return GET_LAST(size_t, cudnnGetRNNWorkspaceSize, dnn, rnn, n.steps(), x_steps.data()); }
    size_t reserve() const {
        return GET_LAST(size_t, cudnnGetRNNTrainingReserveSize, dnn, rnn, n.steps(), x_steps.data());
    }
};

TEST(the_weights_are_where_they_belong) {
    const Run it({CUDNN_GRU, 2, 2});
    size_t size = 0;
    OK(cudnnGetRNNParamsSize(dnn, it.rnn, it.x_steps[0], &size, F32));
    EQUAL(size, it.w.space.size);
    DESCRIPTOR(Filter, part);
    const auto sizes = [&] {
        Index sizes(3);
        Type type;
        cudnnTensorFormat_t format;
        int rank;
        OK(cudnnGetFilterNdDescriptor(part, 3, &type, &format, &rank, sizes.data()));
        return sizes;
    };
    for_each_index({4, 6}, [&](const Index& at) {
        void* address;
        OK(cudnnGetRNNLinLayerMatrixParams(dnn, it.rnn, at[0], it.x_steps[0], it.of_w, it.w.data, at[1], part,
                                           &address));
        CHECK(it.is_at(it.parts.matrices[at[0]][at[1]], address, sizes()));
        OK(cudnnGetRNNLinLayerBiasParams(dnn, it.rnn, at[0], it.x_steps[0], it.of_w, it.w.data, at[1], part, &address));
        CHECK(it.is_at(it.parts.biases[at[0]][at[1]], address, sizes()));
    });
}

#define STATES BOTH(it.hx), BOTH(it.cx), it.of_w, it.w.data
#define RESULTS BOTH(it.hy), BOTH(it.cy)
#define SPACES space.data, space.size, reserve.data, reserve.size

TEST(a_descriptor_for_each_step) {
    Run it({CUDNN_LSTM, 2, 2});
    const Space space(it.workspace()), reserve(it.reserve());
    const auto x = it.x_steps.data(), y = it.y_steps.data();
    OK(cudnnRNNForwardInference(dnn, it.rnn, 3, x, it.x.data, STATES, y, it.y.data, RESULTS, space.data, space.size));
    it.check_forward();
    it.y.write(garbage(it.y.sizes));
    OK(cudnnRNNForwardTraining(dnn, it.rnn, 3, x, it.x.data, STATES, y, it.y.data, RESULTS, SPACES));
    it.check_forward();
    OK(cudnnRNNBackwardData(dnn, it.rnn, 3, y, it.y.data, y, it.dy.data, BOTH(it.dhy), BOTH(it.dcy), it.of_w, it.w.data,
                            BOTH(it.hx), BOTH(it.cx), x, it.dx.data, BOTH(it.dhx), BOTH(it.dcx), SPACES));
    OK(cudnnRNNBackwardWeights(dnn, it.rnn, 3, x, it.x.data, BOTH(it.hx), y, it.y.data, space.data, space.size, it.of_w,
                               it.dw.data, reserve.data, reserve.size));
    it.check_backward();
}

#define UNUSED nullptr, nullptr

TEST(padded_sequences) {
    Run it({CUDNN_LSTM, 1, 2, CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED, {2, 3}, F32, 2, 4, 3,
            CUDNN_RNN_SINGLE_REC_BIAS});
    OK(cudnnSetRNNPaddingMode(it.rnn, CUDNN_RNN_PADDED_IO_ENABLED));
    DESCRIPTOR(RNNData, x);
    DESCRIPTOR(RNNData, y);
    it.describe(x, it.x), it.describe(y, it.y);
    const Space space(it.workspace()), reserve(it.reserve());
    OK(cudnnRNNForwardInferenceEx(dnn, it.rnn, x, it.x.data, STATES, y, it.y.data, RESULTS, UNUSED, UNUSED, UNUSED,
                                  UNUSED, space.data, space.size));
    it.check_forward();
    it.y.write(garbage(it.y.sizes));
    OK(cudnnRNNForwardTrainingEx(dnn, it.rnn, x, it.x.data, STATES, y, it.y.data, RESULTS, UNUSED, UNUSED, UNUSED,
                                 UNUSED, SPACES));
    it.check_forward();
    OK(cudnnRNNBackwardDataEx(dnn, it.rnn, y, it.y.data, y, it.dy.data, UNUSED, BOTH(it.dhy), BOTH(it.dcy), it.of_w,
                              it.w.data, BOTH(it.hx), BOTH(it.cx), x, it.dx.data, BOTH(it.dhx), BOTH(it.dcx), UNUSED,
                              SPACES));
    OK(cudnnRNNBackwardWeightsEx(dnn, it.rnn, x, it.x.data, BOTH(it.hx), y, it.y.data, space.data, space.size, it.of_w,
                                 it.dw.data, reserve.data, reserve.size));
    it.check_backward();

    EQUAL(GET_LAST(unsigned, cudnnGetRNNPaddingMode, it.rnn), CUDNN_RNN_PADDED_IO_ENABLED);
    EQUAL(GET_LAST(cudnnRNNBiasMode_t, cudnnGetRNNBiasMode, it.rnn), CUDNN_RNN_SINGLE_REC_BIAS);
    EQUAL(GET_LAST(cudnnMathType_t, cudnnGetRNNMatrixMathType, it.rnn), CUDNN_FMA_MATH);
    Index n(4);
    cudnnDropoutDescriptor_t dropout;
    cudnnRNNInputMode_t input;
    cudnnDirectionMode_t direction;
    cudnnRNNMode_t cell;
    cudnnRNNAlgo_t algorithm;
    Type type;
    OK(cudnnGetRNNDescriptor_v6(dnn, it.rnn, &n[0], &n[1], &dropout, &input, &direction, &cell, &algorithm, &type));
    OK(cudnnGetRNNProjectionLayers(dnn, it.rnn, &n[2], &n[3]));
    CHECK(n == Index{4, 1, 3, 0} && cell == CUDNN_LSTM && direction == CUDNN_BIDIRECTIONAL);
    cudnnRNNClipMode_t mode;
    cudnnNanPropagation_t nan;
    double lower, upper;
    OK(cudnnRNNSetClip(dnn, it.rnn, CUDNN_RNN_CLIP_MINMAX, CUDNN_PROPAGATE_NAN, -1, 2));
    OK(cudnnRNNGetClip(dnn, it.rnn, &mode, &nan, &lower, &upper));
    CHECK(mode == CUDNN_RNN_CLIP_MINMAX && lower == -1 && upper == 2);
}
