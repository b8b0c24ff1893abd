//! Arithmetic on tensors, activations and dropout.

use super::common::*;
use crate::dnn::ops::activation::{Activation, Function};
use crate::dnn::ops::dropout::{Dropout, KEY_BYTES, STATE_BYTES};
use crate::dnn::ops::elementwise::{Operator, combine, copy, fill};
use crate::dnn::ops::ensure_alike;
use crate::dnn::walk::Real;

pub fn cudnnSetTensor(dnn: Dnn, of_y: Layout, y: Memory, value: Number) -> Result {
    let y = of_y.at(y)?;
    let value = value.factor(&y);
    dnn.submit(move |pass| fill(pass, y, value))
}

pub fn cudnnScaleTensor(dnn: Dnn, of_y: Layout, y: Memory, alpha: Number) -> Result {
    let y = of_y.at(y)?;
    let blend = Blend::new(alpha.factor(&y), 0.0);
    dnn.submit(move |pass| copy(pass, y, y, blend))
}

pub fn cudnnAddTensor(
    dnn: Dnn,
    alpha: Number,
    of_x: Layout,
    x: Memory,
    beta: Number,
    of_y: Layout,
    y: Memory,
) -> Result {
    let (x, y) = (of_x.at(x)?, of_y.at(y)?);
    // Each factor has the precision of the tensor that it scales.
    let blend = Blend::new(alpha.factor(&x), beta.factor(&y));
    dnn.submit(move |pass| copy(pass, x, y, blend))
}

#[rustfmt::skip]
pub fn cudnnTransformTensor(
    dnn: Dnn, alpha: Number, of_x: Layout, x: Memory, beta: Number, of_y: Layout, y: Memory,
) -> Result {
    ensure(of_x.shape()?.sizes() == of_y.shape()?.sizes())?;
    cudnnAddTensor(dnn, alpha, of_x, x, beta, of_y, y)
}

#[derive(Clone, Default)]
pub struct OpTensor(cudnnOpTensorOp_t, cudnnDataType_t, cudnnNanPropagation_t);

descriptor!(OpTensor: cudnnOpTensorDescriptor_t, cudnnCreateOpTensorDescriptor, cudnnDestroyOpTensorDescriptor);

pub fn cudnnSetOpTensorDescriptor(
    slot: Slot<OpTensor>,
    operator: cudnnOpTensorOp_t,
    ty: cudnnDataType_t,
    nan: cudnnNanPropagation_t,
) -> Result {
    known!(operator, ty, nan).and_then(|()| slot.set(OpTensor(operator, ty, nan)))
}

pub fn cudnnGetOpTensorDescriptor(
    it: OpTensor,
    operator: Option<Out<cudnnOpTensorOp_t>>,
    ty: Option<Out<cudnnDataType_t>>,
    nan: Option<Out<cudnnNanPropagation_t>>,
) -> Result {
    give!(operator = it.0, ty = it.1, nan = it.2)
}

#[rustfmt::skip]
pub fn cudnnOpTensor(
    dnn: Dnn, OpTensor(operator, _, nan): OpTensor,
    alpha1: Number, of_a: Layout, a: Memory, alpha2: Maybe<Number>, of_b: Maybe<Layout>, b: Maybe<Memory>,
    beta: Number, of_c: Layout, c: Memory,
) -> Result {
    let (a, c) = (of_a.at(a)?, of_c.at(c)?);
    let first = (a, alpha1.factor(&c));
    let second = match operator {
        CUDNN_OP_TENSOR_SQRT | CUDNN_OP_TENSOR_NOT => first,
        _ => (of_b.required_at(b)?, alpha2.required()?.factor(&c)),
    };
    let operator = Operator { operator, keeps_nan: nan == CUDNN_PROPAGATE_NAN };
    let blend = Blend::new(1.0, beta.factor(&c));
    dnn.submit(move |pass| combine(pass, operator, [first, second], c, blend))
}

#[derive(Clone)]
pub struct Activating {
    mode: cudnnActivationMode_t,
    nan: cudnnNanPropagation_t,
    coefficient: f64,
    swish_beta: f64,
}

impl Default for Activating {
    fn default() -> Self {
        Self { mode: CUDNN_ACTIVATION_SIGMOID, nan: CUDNN_NOT_PROPAGATE_NAN, coefficient: 0.0, swish_beta: 1.0 }
    }
}

impl Activating {
    pub fn activation(&self) -> Activation {
        let relu = Activation { keeps_nan: self.nan.0, ..Activation::new(Function::Relu, 0.0) };
        match self.mode {
            CUDNN_ACTIVATION_SIGMOID => Activation::new(Function::Sigmoid, 0.0),
            CUDNN_ACTIVATION_RELU => relu,
            CUDNN_ACTIVATION_CLIPPED_RELU => Activation { upper: Real::new(self.coefficient), ..relu },
            CUDNN_ACTIVATION_TANH => Activation::new(Function::Tanh, 0.0),
            CUDNN_ACTIVATION_ELU => Activation::new(Function::Elu, self.coefficient),
            CUDNN_ACTIVATION_SWISH => Activation::new(Function::Swish, self.swish_beta),
            _ => Activation::IDENTITY,
        }
    }
}

descriptor!(Activating: cudnnActivationDescriptor_t, cudnnCreateActivationDescriptor, cudnnDestroyActivationDescriptor);

pub fn cudnnSetActivationDescriptor(
    slot: Slot<Activating>,
    mode: cudnnActivationMode_t,
    nan: cudnnNanPropagation_t,
    coefficient: f64,
) -> Result {
    known!(mode, nan).and_then(|()| slot.change(|it| *it = Activating { mode, nan, coefficient, ..*it }))
}

pub fn cudnnGetActivationDescriptor(
    it: Activating,
    mode: Option<Out<cudnnActivationMode_t>>,
    nan: Option<Out<cudnnNanPropagation_t>>,
    coefficient: Option<Out<f64>>,
) -> Result {
    give!(mode = it.mode, nan = it.nan, coefficient = it.coefficient)
}

pub fn cudnnSetActivationDescriptorSwishBeta(slot: Slot<Activating>, beta: f64) -> Result {
    slot.change(|it| it.swish_beta = beta)
}

pub fn cudnnGetActivationDescriptorSwishBeta(it: Activating, beta: Out<f64>) -> Result {
    beta.give(it.swish_beta)
}

#[rustfmt::skip]
pub fn cudnnActivationForward(
    dnn: Dnn, it: Activating, alpha: Number, of_x: Layout, x: Memory, beta: Number, of_y: Layout, y: Memory,
) -> Result {
    let (x, y, activation) = (of_x.at(x)?, of_y.at(y)?, it.activation());
    let blend = blend(alpha, beta, &y);
    ensure_alike(&[x, y])?;
    dnn.submit(move |pass| activation.forward(pass, &[(x, 1.0)], y, blend))
}

#[rustfmt::skip]
pub fn cudnnActivationBackward(
    dnn: Dnn, it: Activating, alpha: Number, of_y: Layout, y: Memory, of_dy: Layout, dy: Memory,
    of_x: Layout, x: Memory, beta: Number, of_dx: Layout, dx: Memory,
) -> Result {
    let (inputs, dx, activation) = ([of_x.at(x)?, of_y.at(y)?, of_dy.at(dy)?], of_dx.at(dx)?, it.activation());
    let blend = blend(alpha, beta, &dx);
    dnn.submit(move |pass| activation.backward(pass, inputs, dx, blend))
}

descriptor!(Dropout: cudnnDropoutDescriptor_t, cudnnCreateDropoutDescriptor, cudnnDestroyDropoutDescriptor);

pub fn cudnnDropoutGetStatesSize(_: Dnn, bytes: Out<usize>) -> Result {
    bytes.give(STATE_BYTES)
}

pub fn cudnnDropoutGetReserveSpaceSize(of_x: Layout, bytes: Out<usize>) -> Result {
    of_x.shape().and_then(|_| bytes.give(KEY_BYTES))
}

#[rustfmt::skip]
pub fn cudnnRestoreDropoutDescriptor(
    slot: Slot<Dropout>, _: Dnn, probability: f32, state: *mut c_void, bytes: usize, seed: u64,
) -> Result {
    ensure((0.0..=1.0).contains(&probability))?;
    // Without a state, only the probability changes.
    if state.is_null() {
        return slot.change(|it| *it = Dropout { probability, seed, ..*it });
    }
    slot.set(Dropout { probability, state: Buffer::new(state, bytes).require(STATE_BYTES)?, seed })
}

#[rustfmt::skip]
pub fn cudnnSetDropoutDescriptor(
    slot: Slot<Dropout>, dnn: Dnn, probability: f32, state: *mut c_void, bytes: usize, seed: u64,
) -> Result {
    cudnnRestoreDropoutDescriptor(slot, dnn.clone(), probability, state, bytes, seed)?;
    let dropout = Dropout { probability, state: state as usize, seed };
    if state.is_null() { Ok(()) } else { dnn.submit(move |pass| dropout.seed(pass)) }
}

pub fn cudnnGetDropoutDescriptor(
    it: Dropout,
    _: Dnn,
    probability: Option<Out<f32>>,
    state: Option<Out<*mut c_void>>,
    seed: Option<Out<u64>>,
) -> Result {
    give!(probability = it.probability, state = it.state as *mut c_void, seed = it.seed)
}

#[rustfmt::skip]
pub fn cudnnDropoutForward(
    dnn: Dnn, it: Dropout, of_x: Layout, x: Memory, of_y: Layout, y: Memory, reserve: *mut c_void, bytes: usize,
) -> Result {
    let (x, y, key) = (of_x.at(x)?, of_y.at(y)?, Buffer::new(reserve, bytes).require(KEY_BYTES)?);
    dnn.submit(move |pass| it.draw_key(pass, key).and_then(|()| it.apply(pass, key, x, y)))
}

#[rustfmt::skip]
pub fn cudnnDropoutBackward(
    dnn: Dnn, it: Dropout, of_dy: Layout, dy: Memory, of_dx: Layout, dx: Memory, reserve: *mut c_void, bytes: usize,
) -> Result {
    let (dy, dx, key) = (of_dy.at(dy)?, of_dx.at(dx)?, Buffer::new(reserve, bytes).require(KEY_BYTES)?);
    dnn.submit(move |pass| it.apply(pass, key, dy, dx))
}
