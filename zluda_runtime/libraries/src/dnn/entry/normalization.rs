//! Batch normalisation under its three sets of names, and local response normalisation.
//!
//! None needs a reserve space, and the little workspace that they need is the stream's.

use super::Activating;
use super::common::*;
use crate::dnn::ops::activation::{Activation, Function};
use crate::dnn::ops::elementwise::staged;
use crate::dnn::ops::ensure_alike;
use crate::dnn::ops::normalize::{BatchNorm, Lrn, Pair, Statistics};

fn parameter_sizes(mode: cudnnBatchNormMode_t, x: &Tensor) -> Result<Vec<usize>> {
    known!(mode).and(ensure(x.rank() > 1))?;
    let is_kept = |axis| axis == 1 || (axis > 1 && mode == CUDNN_BATCHNORM_PER_ACTIVATION);
    Ok(x.sizes().iter().enumerate().map(|(axis, &size)| if is_kept(axis) { size } else { 1 }).collect())
}

fn batch_norm(mode: cudnnBatchNormMode_t, x: Tensor, parameters: Layout, epsilon: f64) -> Result<BatchNorm> {
    let parameters = parameters.tensor()?.reshaped(&parameter_sizes(mode, &x)?).ok_or(Error::InvalidSize)?;
    Ok(BatchNorm { x, parameters, epsilon })
}

/// The program gives both or neither.
fn pair(first: Maybe<Memory>, second: Maybe<Memory>) -> Result<Option<Pair>> {
    ensure(first.0.is_some() == second.0.is_some())?;
    Ok(first.0.zip(second.0).map(|(first, second)| [first.0, second.0]))
}

/// What follows the normalisation. The gradient is found from y alone, which rules swish out.
fn fused_activation(operations: cudnnBatchNormOps_t, activating: Maybe<Activating>) -> Result<Option<Activation>> {
    known!(operations)?;
    if operations == CUDNN_BATCHNORM_OPS_BN {
        return Ok(None);
    }
    match activating.required()?.activation() {
        Activation { function: Function::Swish, .. } => Err(Error::unsupported("swish after a batch normalisation")),
        activation => Ok(Some(activation)),
    }
}

/// Everything about a pass forward but the statistics.
struct Forward {
    norm: BatchNorm,
    affine: [Memory; 2],
    z: Option<Tensor>,
    activation: Option<Activation>,
    y: Tensor,
    blend: Blend,
}

impl Forward {
    fn submit(self, dnn: Dnn, statistics: Statistics) -> Result {
        let Self { norm, affine, z, activation, y, blend } = self;
        let affine = affine.map(|memory| memory.0);
        dnn.submit(move |pass| {
            let Some(activation) = activation else { return norm.forward(pass, affine, statistics, Some(y), blend) };
            let y_is_read = blend.beta.get() != 0.0 || z.is_some_and(|z| z.address == y.address);
            let normalized = if y_is_read { pass.arena.place(y.compacted(y.ty)) } else { y };
            norm.forward(pass, affine, statistics, Some(normalized), Blend::SET)?;
            let terms: Vec<_> = [normalized].into_iter().chain(z).map(|term| (term, 1.0)).collect();
            activation.forward(pass, &terms, y, blend)
        })
    }
}

fn addend(operations: cudnnBatchNormOps_t, of_z: Maybe<Layout>, z: Maybe<Memory>) -> Result<Option<Tensor>> {
    (operations == CUDNN_BATCHNORM_OPS_BN_ADD_ACTIVATION).then(|| of_z.required_at(z)).transpose()
}

pub fn cudnnDeriveBNTensorDescriptor(slot: Slot<Layout>, of_x: Layout, mode: cudnnBatchNormMode_t) -> Result {
    let ty = if of_x.data_type() == CUDNN_DATA_DOUBLE { CUDNN_DATA_DOUBLE } else { CUDNN_DATA_FLOAT };
    slot.set(Layout::packed(ty, CUDNN_TENSOR_NCHW, &parameter_sizes(mode, &of_x.shape()?)?)?)
}

#[rustfmt::skip]
pub fn cudnnBatchNormalizationForwardInference(
    dnn: Dnn, mode: cudnnBatchNormMode_t, alpha: Number, beta: Number, of_x: Layout, x: Memory, of_y: Layout, y: Memory,
    parameters: Layout, scale: Memory, bias: Memory, mean: Memory, variance: Memory, epsilon: f64,
) -> Result {
    let (norm, y) = (batch_norm(mode, of_x.at(x)?, parameters, epsilon)?, of_y.at(y)?);
    let forward = Forward { norm, affine: [scale, bias], z: None, activation: None, y, blend: blend(alpha, beta, &y) };
    forward.submit(dnn, Statistics::Given { estimated: [mean.0, variance.0] })
}

#[rustfmt::skip]
pub fn cudnnBatchNormalizationForwardTrainingEx(
    dnn: Dnn, mode: cudnnBatchNormMode_t, operations: cudnnBatchNormOps_t, alpha: Number, beta: Number,
    of_x: Layout, x: Memory, of_z: Maybe<Layout>, z: Maybe<Memory>, of_y: Layout, y: Memory,
    parameters: Layout, scale: Memory, bias: Memory,
    weight: f64, running_mean: Maybe<Memory>, running_variance: Maybe<Memory>,
    epsilon: f64, saved_mean: Maybe<Memory>, saved_inverse: Maybe<Memory>,
    activating: Maybe<Activating>, _: *mut c_void, _: usize, _: *mut c_void, _: usize,
) -> Result {
    let (norm, y) = (batch_norm(mode, of_x.at(x)?, parameters, epsilon)?, of_y.at(y)?);
    let (z, activation) = (addend(operations, of_z, z)?, fused_activation(operations, activating)?);
    let running = pair(running_mean, running_variance)?.unwrap_or_default();
    let saved = pair(saved_mean, saved_inverse)?.unwrap_or_default();
    let forward = Forward { norm, affine: [scale, bias], z, activation, y, blend: blend(alpha, beta, &y) };
    forward.submit(dnn, Statistics::Measured { running, weight, saved })
}

const NO_SPACE: *mut c_void = std::ptr::null_mut();

#[rustfmt::skip]
pub fn cudnnBatchNormalizationForwardTraining(
    dnn: Dnn, mode: cudnnBatchNormMode_t, alpha: Number, beta: Number, of_x: Layout, x: Memory, of_y: Layout, y: Memory,
    parameters: Layout, scale: Memory, bias: Memory,
    weight: f64, running_mean: Maybe<Memory>, running_variance: Maybe<Memory>,
    epsilon: f64, saved_mean: Maybe<Memory>, saved_inverse: Maybe<Memory>,
) -> Result {
    cudnnBatchNormalizationForwardTrainingEx(
        dnn, mode, CUDNN_BATCHNORM_OPS_BN, alpha, beta, of_x, x, Maybe(None), Maybe(None), of_y, y, parameters, scale,
        bias, weight, running_mean, running_variance, epsilon, saved_mean, saved_inverse,
        Maybe(None), NO_SPACE, 0, NO_SPACE, 0,
    )
}

#[rustfmt::skip]
pub fn cudnnBatchNormalizationBackwardEx(
    dnn: Dnn, mode: cudnnBatchNormMode_t, operations: cudnnBatchNormOps_t,
    alpha: Number, beta: Number, parameter_alpha: Number, parameter_beta: Number,
    of_x: Layout, x: Memory, of_y: Maybe<Layout>, y: Maybe<Memory>, of_dy: Layout, dy: Memory,
    of_dz: Maybe<Layout>, dz: Maybe<Memory>, of_dx: Layout, dx: Memory,
    parameters: Layout, scale: Memory, _bias: Maybe<Memory>, scale_gradient: Memory, bias_gradient: Memory,
    epsilon: f64, saved_mean: Maybe<Memory>, saved_inverse: Maybe<Memory>,
    activating: Maybe<Activating>, _: *mut c_void, _: usize, _: *mut c_void, _: usize,
) -> Result {
    let (norm, dy, dx) = (batch_norm(mode, of_x.at(x)?, parameters, epsilon)?, of_dy.at(dy)?, of_dx.at(dx)?);
    let activation = fused_activation(operations, activating)?;
    let activated = activation.map(|it| of_y.required_at(y).map(|y| (it, y))).transpose()?;
    let (dz, saved) = (addend(operations, of_dz, dz)?, pair(saved_mean, saved_inverse)?);
    let blends = [blend(alpha, beta, &dx), blend(parameter_alpha, parameter_beta, &dx)];
    dnn.submit(move |pass| {
        let mut dy = dy;
        if let Some((activation, y)) = activated {
            let before = dz.unwrap_or_else(|| pass.arena.place(dy.compacted(dy.ty)));
            activation.backward(pass, [y, y, dy], before, Blend::SET)?;
            dy = before;
        }
        norm.backward(pass, scale.0, saved, [dy, dx], [scale_gradient.0, bias_gradient.0], blends)
    })
}

#[rustfmt::skip]
pub fn cudnnBatchNormalizationBackward(
    dnn: Dnn, mode: cudnnBatchNormMode_t, alpha: Number, beta: Number, parameter_alpha: Number, parameter_beta: Number,
    of_x: Layout, x: Memory, of_dy: Layout, dy: Memory, of_dx: Layout, dx: Memory,
    parameters: Layout, scale: Memory, scale_gradient: Memory, bias_gradient: Memory,
    epsilon: f64, saved_mean: Maybe<Memory>, saved_inverse: Maybe<Memory>,
) -> Result {
    cudnnBatchNormalizationBackwardEx(
        dnn, mode, CUDNN_BATCHNORM_OPS_BN, alpha, beta, parameter_alpha, parameter_beta,
        of_x, x, Maybe(None), Maybe(None), of_dy, dy, Maybe(None), Maybe(None), of_dx, dx,
        parameters, scale, Maybe(None), scale_gradient, bias_gradient, epsilon, saved_mean, saved_inverse,
        Maybe(None), NO_SPACE, 0, NO_SPACE, 0,
    )
}

/// Defines questions about a space, each from the parameters between the handle and the answer, and those after.
macro_rules! needs_no_space {
    ($($function:ident($($before:ty),*; $($after:ty)?);)*) => {$(
        pub fn $function(_: Dnn, $(_: $before,)* bytes: Out<usize> $(, _: $after)?) -> Result {
            bytes.give(0)
        }
    )*};
}

type AnyTensor = cudnnTensorDescriptor_t;
type AnyActivation = cudnnActivationDescriptor_t;

needs_no_space! {
    cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
        cudnnBatchNormMode_t, cudnnBatchNormOps_t, Layout, AnyTensor, AnyTensor, AnyTensor, AnyActivation;
    );
    cudnnGetBatchNormalizationBackwardExWorkspaceSize(
        cudnnBatchNormMode_t, cudnnBatchNormOps_t, Layout, AnyTensor, AnyTensor, AnyTensor, AnyTensor, AnyTensor,
        AnyActivation;
    );
    cudnnGetBatchNormalizationTrainingExReserveSpaceSize(
        cudnnBatchNormMode_t, cudnnBatchNormOps_t, AnyActivation, Layout;
    );
    cudnnGetNormalizationForwardTrainingWorkspaceSize(
        cudnnNormMode_t, cudnnNormOps_t, cudnnNormAlgo_t, Layout, AnyTensor, AnyTensor, AnyTensor, AnyActivation,
        AnyTensor; i32
    );
    cudnnGetNormalizationBackwardWorkspaceSize(
        cudnnNormMode_t, cudnnNormOps_t, cudnnNormAlgo_t, Layout, AnyTensor, AnyTensor, AnyTensor, AnyTensor, AnyTensor,
        AnyActivation, AnyTensor; i32
    );
    cudnnGetNormalizationTrainingReserveSpaceSize(
        cudnnNormMode_t, cudnnNormOps_t, cudnnNormAlgo_t, AnyActivation, Layout; i32
    );
}

/// The enumerators of the newest names have the numbers of the older ones.
fn older_mode(mode: cudnnNormMode_t, groups: i32) -> Result<cudnnBatchNormMode_t> {
    known!(mode)?;
    if groups == 1 { Ok(cudnnBatchNormMode_t(mode.0)) } else { Err(Error::unsupported("a normalisation in groups")) }
}

pub fn cudnnDeriveNormTensorDescriptor(
    affine: Slot<Layout>,
    statistics: Slot<Layout>,
    of_x: Layout,
    mode: cudnnNormMode_t,
    groups: i32,
) -> Result {
    let mode = older_mode(mode, groups)?;
    [affine, statistics].into_iter().try_for_each(|slot| cudnnDeriveBNTensorDescriptor(slot, of_x, mode))
}

#[rustfmt::skip]
pub fn cudnnNormalizationForwardInference(
    dnn: Dnn, mode: cudnnNormMode_t, operations: cudnnNormOps_t, _: cudnnNormAlgo_t, alpha: Number, beta: Number,
    of_x: Layout, x: Memory, parameters: Layout, scale: Memory, bias: Memory, _: AnyTensor, mean: Memory,
    variance: Memory, of_z: Maybe<Layout>, z: Maybe<Memory>, activating: Maybe<Activating>, of_y: Layout, y: Memory,
    epsilon: f64, groups: i32,
) -> Result {
    let (norm, y) = (batch_norm(older_mode(mode, groups)?, of_x.at(x)?, parameters, epsilon)?, of_y.at(y)?);
    let operations = cudnnBatchNormOps_t(operations.0);
    let (z, activation) = (addend(operations, of_z, z)?, fused_activation(operations, activating)?);
    let forward = Forward { norm, affine: [scale, bias], z, activation, y, blend: blend(alpha, beta, &y) };
    forward.submit(dnn, Statistics::Given { estimated: [mean.0, variance.0] })
}

#[rustfmt::skip]
pub fn cudnnNormalizationForwardTraining(
    dnn: Dnn, mode: cudnnNormMode_t, operations: cudnnNormOps_t, _: cudnnNormAlgo_t, alpha: Number, beta: Number,
    of_x: Layout, x: Memory, parameters: Layout, scale: Memory, bias: Memory,
    weight: f64, _: AnyTensor, running_mean: Maybe<Memory>, running_variance: Maybe<Memory>,
    epsilon: f64, saved_mean: Maybe<Memory>, saved_inverse: Maybe<Memory>, activating: Maybe<Activating>,
    of_z: Maybe<Layout>, z: Maybe<Memory>, of_y: Layout, y: Memory,
    _: *mut c_void, _: usize, _: *mut c_void, _: usize, groups: i32,
) -> Result {
    cudnnBatchNormalizationForwardTrainingEx(
        dnn, older_mode(mode, groups)?, cudnnBatchNormOps_t(operations.0), alpha, beta, of_x, x, of_z, z, of_y, y,
        parameters, scale, bias, weight, running_mean, running_variance, epsilon, saved_mean, saved_inverse,
        activating, NO_SPACE, 0, NO_SPACE, 0,
    )
}

#[rustfmt::skip]
pub fn cudnnNormalizationBackward(
    dnn: Dnn, mode: cudnnNormMode_t, operations: cudnnNormOps_t, _: cudnnNormAlgo_t,
    alpha: Number, beta: Number, parameter_alpha: Number, parameter_beta: Number,
    of_x: Layout, x: Memory, of_y: Maybe<Layout>, y: Maybe<Memory>, of_dy: Layout, dy: Memory,
    of_dz: Maybe<Layout>, dz: Maybe<Memory>, of_dx: Layout, dx: Memory,
    parameters: Layout, scale: Memory, bias: Maybe<Memory>, scale_gradient: Memory, bias_gradient: Memory,
    epsilon: f64, _: AnyTensor, saved_mean: Maybe<Memory>, saved_inverse: Maybe<Memory>,
    activating: Maybe<Activating>, _: *mut c_void, _: usize, _: *mut c_void, _: usize, groups: i32,
) -> Result {
    cudnnBatchNormalizationBackwardEx(
        dnn, older_mode(mode, groups)?, cudnnBatchNormOps_t(operations.0), alpha, beta, parameter_alpha, parameter_beta,
        of_x, x, of_y, y, of_dy, dy, of_dz, dz, of_dx, dx, parameters, scale, bias, scale_gradient, bias_gradient,
        epsilon, saved_mean, saved_inverse, activating, NO_SPACE, 0, NO_SPACE, 0,
    )
}

descriptor!(Lrn: cudnnLRNDescriptor_t, cudnnCreateLRNDescriptor, cudnnDestroyLRNDescriptor);

pub fn cudnnSetLRNDescriptor(slot: Slot<Lrn>, channels: u32, alpha: f64, beta: f64, bias: f64) -> Result {
    const LEAST_BETA: f64 = 0.01;
    const LEAST_BIAS: f64 = 1e-5;
    ensure((CUDNN_LRN_MIN_N..=CUDNN_LRN_MAX_N).contains(&channels) && beta >= LEAST_BETA && bias >= LEAST_BIAS)?;
    slot.set(Lrn { channels, alpha, beta, bias })
}

pub fn cudnnGetLRNDescriptor(
    it: Lrn,
    channels: Option<Out<u32>>,
    alpha: Option<Out<f64>>,
    beta: Option<Out<f64>>,
    bias: Option<Out<f64>>,
) -> Result {
    give!(channels = it.channels, alpha = it.alpha, beta = it.beta, bias = it.bias)
}

/// Each element of the result reads its neighbours' inputs, so it cannot be written over them.
fn apart(pass: &mut Pass, input: Tensor, result: &Tensor) -> Result<Tensor> {
    if input.address == result.address { staged(pass, input, input.compacted(input.ty)) } else { Ok(input) }
}

#[rustfmt::skip]
pub fn cudnnLRNCrossChannelForward(
    dnn: Dnn, it: Lrn, mode: cudnnLRNMode_t,
    alpha: Number, of_x: Layout, x: Memory, beta: Number, of_y: Layout, y: Memory,
) -> Result {
    let (x, y) = known!(mode).and_then(|()| Ok((of_x.at(x)?, of_y.at(y)?)))?;
    let blend = blend(alpha, beta, &y);
    dnn.submit(move |pass| apart(pass, x, &y).and_then(|x| it.run(pass, x, None, y, blend)))
}

#[rustfmt::skip]
pub fn cudnnLRNCrossChannelBackward(
    dnn: Dnn, it: Lrn, mode: cudnnLRNMode_t, alpha: Number, of_y: Layout, y: Memory, of_dy: Layout, dy: Memory,
    of_x: Layout, x: Memory, beta: Number, of_dx: Layout, dx: Memory,
) -> Result {
    let (x, dy, dx) = (of_x.at(x)?, of_dy.at(dy)?, of_dx.at(dx)?);
    known!(mode).and(ensure_alike(&[x, of_y.at(y)?]))?;
    let blend = blend(alpha, beta, &dx);
    dnn.submit(move |pass| {
        let (x, dy) = (apart(pass, x, &dx)?, apart(pass, dy, &dx)?);
        it.run(pass, x, Some(dy), dx, blend)
    })
}
