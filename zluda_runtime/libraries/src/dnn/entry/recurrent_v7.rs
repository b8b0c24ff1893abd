//! The functions for recurrent networks that cuDNN 8 inherited and cuDNN 9 has dropped.
//!
//! Their descriptor lacks the data's type and the input's width, which come with each call.

use cuda_api::argument::slice;

use super::common::*;
use super::recurrent::{Call, gate, remember, spaces, states, weight_gradients};
use super::{Recurrent, cudnnRNNGetClip_v8, cudnnRNNSetClip_v8};
use crate::dnn::recurrent::{Gradients, Network, Packing, Sequences};
use crate::export::Parameter;

impl Recurrent {
    fn taking(&self, ty: Type, width: usize) -> Result<Network> {
        Self { ty: ty.name(), inputs: width as i32, ..*self }.network()
    }

    /// `step` describes one step's input, by sequence and element.
    fn taking_steps_like(&self, step: &Layout) -> Result<Network> {
        let step = step.tensor()?;
        self.taking(step.ty, step.count() / step.sizes()[0])
    }
}

#[rustfmt::skip]
pub fn cudnnSetRNNDescriptor_v6(
    _: Dnn, slot: Slot<Recurrent>, hidden: i32, layers: i32, dropout: cudnnDropoutDescriptor_t,
    input: cudnnRNNInputMode_t, direction: cudnnDirectionMode_t, cell: cudnnRNNMode_t, algorithm: cudnnRNNAlgo_t,
    precision: cudnnDataType_t,
) -> Result {
    let it = Recurrent {
        algorithm, cell, biases: CUDNN_RNN_DOUBLE_BIAS, direction, input, ty: precision, precision,
        inputs: hidden, hidden, outputs: hidden, layers, dropout: remember(dropout)?, ..Recurrent::default()
    };
    it.network().and_then(|_| slot.set(it))
}

#[rustfmt::skip]
pub fn cudnnGetRNNDescriptor_v6(
    _: Dnn, it: Recurrent, hidden: Option<Out<i32>>, layers: Option<Out<i32>>,
    dropout: Option<Out<cudnnDropoutDescriptor_t>>, input: Option<Out<cudnnRNNInputMode_t>>,
    direction: Option<Out<cudnnDirectionMode_t>>, cell: Option<Out<cudnnRNNMode_t>>,
    algorithm: Option<Out<cudnnRNNAlgo_t>>, precision: Option<Out<cudnnDataType_t>>,
) -> Result {
    give!(
        hidden = it.hidden, layers = it.layers, dropout = it.dropout.0, input = it.input, direction = it.direction,
        cell = it.cell, algorithm = it.algorithm, precision = it.precision,
    )
}

pub fn cudnnSetRNNMatrixMathType(slot: Slot<Recurrent>, math: cudnnMathType_t) -> Result {
    known!(math).and_then(|()| slot.change(|it| it.math = math))
}

pub fn cudnnGetRNNMatrixMathType(it: Recurrent, math: Out<cudnnMathType_t>) -> Result {
    math.give(it.math)
}

pub fn cudnnSetRNNBiasMode(slot: Slot<Recurrent>, biases: cudnnRNNBiasMode_t) -> Result {
    known!(biases).and_then(|()| slot.change(|it| it.biases = biases))
}

pub fn cudnnGetRNNBiasMode(it: Recurrent, biases: Out<cudnnRNNBiasMode_t>) -> Result {
    biases.give(it.biases)
}

pub fn cudnnSetRNNPaddingMode(slot: Slot<Recurrent>, flags: u32) -> Result {
    slot.change(|it| it.flags = flags)
}

pub fn cudnnGetRNNPaddingMode(it: Recurrent, flags: Out<u32>) -> Result {
    flags.give(it.flags)
}

pub fn cudnnSetRNNProjectionLayers(_: Dnn, slot: Slot<Recurrent>, outputs: i32, second: i32) -> Result {
    let it = Recurrent { outputs, ..*slot.0.lock() };
    ensure(second == 0).and(it.network()).and_then(|_| slot.set(it))
}

pub fn cudnnGetRNNProjectionLayers(
    _: Dnn,
    it: Recurrent,
    outputs: Option<Out<i32>>,
    second: Option<Out<i32>>,
) -> Result {
    give!(outputs = it.outputs, second = 0)
}

#[rustfmt::skip]
pub fn cudnnRNNSetClip(
    _: Dnn, slot: Slot<Recurrent>, mode: cudnnRNNClipMode_t, nan: cudnnNanPropagation_t, lower: f64, upper: f64,
) -> Result {
    cudnnRNNSetClip_v8(slot, mode, nan, lower, upper)
}

#[rustfmt::skip]
pub fn cudnnRNNGetClip(
    _: Dnn, it: Recurrent, mode: Option<Out<cudnnRNNClipMode_t>>, nan: Option<Out<cudnnNanPropagation_t>>,
    lower: Option<Out<f64>>, upper: Option<Out<f64>>,
) -> Result {
    cudnnRNNGetClip_v8(it, mode, nan, lower, upper)
}

pub fn cudnnGetRNNParamsSize(_: Dnn, it: Recurrent, step: Layout, bytes: Out<usize>, ty: cudnnDataType_t) -> Result {
    bytes.give(Network { ty: Type::of(ty)?, ..it.taking_steps_like(&step)? }.weights(0).1)
}

/// A part that the network lacks has a null address, and a descriptor without axes.
fn give_part(part: Option<Tensor>, slot: Slot<Filter>, address: Out<*mut c_void>) -> Result {
    let filter = part.map(|part| Filter::new(part.ty.name(), CUDNN_TENSOR_NCHW, part.sizes())).transpose()?;
    slot.set(filter.unwrap_or_default())?;
    address.give(part.map_or(0, |part| part.address) as *mut c_void)
}

#[rustfmt::skip]
pub fn cudnnGetRNNLinLayerMatrixParams(
    _: Dnn, it: Recurrent, run: i32, step: Layout, _: Filter, weights: *const c_void, number: i32,
    slot: Slot<Filter>, address: Out<*mut c_void>,
) -> Result {
    give_part(gate(&it.taking_steps_like(&step)?, weights as usize, run, number)?[0], slot, address)
}

#[rustfmt::skip]
pub fn cudnnGetRNNLinLayerBiasParams(
    _: Dnn, it: Recurrent, run: i32, step: Layout, _: Filter, weights: *const c_void, number: i32,
    slot: Slot<Filter>, address: Out<*mut c_void>,
) -> Result {
    give_part(gate(&it.taking_steps_like(&step)?, weights as usize, run, number)?[1], slot, address)
}

/// An array with a descriptor for each step.
#[derive(Clone, Copy)]
pub struct Steps(*const cudnnTensorDescriptor_t);

impl Parameter<*const cudnnTensorDescriptor_t> for Steps {
    unsafe fn take(array: *const cudnnTensorDescriptor_t) -> Result<Self> {
        Ok(Self(array))
    }
}

impl Steps {
    /// Each step has a row for each sequence that is still under way.
    fn sequences(self, count: i32) -> Result<Sequences> {
        // SAFETY: cuDNN's contract gives the length, and a `Steps` lasts only for the call.
        let handles = unsafe { slice(self.0, at_least(1, count)?) }?;
        let steps = handles.iter().map(|&handle| Layout::find(handle)?.tensor()).collect::<Result<Vec<_>>>()?;
        let rows: Vec<usize> = steps.iter().map(|step| step.sizes()[0]).collect();
        let (ty, width) = (steps[0].ty, steps[0].count() / rows[0]);
        let is_packed =
            |step: &Tensor| step.ty == ty && step.count() == step.sizes()[0] * width && step.span() == step.count();
        ensure(steps.iter().all(is_packed) && rows.is_sorted_by(|earlier, later| earlier >= later))?;
        let lengths = (0..rows[0]).map(|sequence| rows.partition_point(|&rows| rows > sequence)).collect();
        Ok(Sequences { ty, packing: Packing::Packed, steps: steps.len(), width, lengths, padding: 0.0 })
    }
}

pub fn cudnnGetRNNWorkspaceSize(_: Dnn, it: Recurrent, count: i32, steps: Steps, bytes: Out<usize>) -> Result {
    let x = steps.sequences(count)?;
    let network = it.taking(x.ty, x.width)?;
    bytes.give(spaces(&network, &x, false)?[0].max(spaces(&network, &x, true)?[0]))
}

pub fn cudnnGetRNNTrainingReserveSize(_: Dnn, it: Recurrent, count: i32, steps: Steps, bytes: Out<usize>) -> Result {
    let x = steps.sequences(count)?;
    bytes.give(spaces(&it.taking(x.ty, x.width)?, &x, true)?[1])
}

type State = (Maybe<Layout>, Maybe<Memory>);

fn buffer(of_weights: Filter, weights: Memory) -> Result<Buffer> {
    Ok(Buffer::new(weights.0 as *const c_void, of_weights.layout.tensor()?.bytes()))
}

/// The states are the first hidden one and memory, and then the last.
fn call(
    it: Recurrent,
    [x, y]: [(Sequences, Memory); 2],
    all: [State; 4],
    weights: Buffer,
    workspace: Buffer,
) -> Result<Call> {
    let states = [states(&it, [all[0], all[1]])?, states(&it, [all[2], all[3]])?];
    Ok(Call { network: it.taking(x.0.ty, x.0.width)?, x, y, states, weights, workspace })
}

/// The `Ex` forms have descriptors and addresses for attention, which cuDNN never used.
type Unused = cudnnRNNDataDescriptor_t;

#[rustfmt::skip]
pub fn cudnnRNNForwardInference(
    dnn: Dnn, it: Recurrent, count: i32, of_x: Steps, x: Memory,
    of_hx: Maybe<Layout>, hx: Maybe<Memory>, of_cx: Maybe<Layout>, cx: Maybe<Memory>, of_w: Filter, w: Memory,
    of_y: Steps, y: Memory, of_hy: Maybe<Layout>, hy: Maybe<Memory>, of_cy: Maybe<Layout>, cy: Maybe<Memory>,
    workspace: *mut c_void, bytes: usize,
) -> Result {
    let sequences = [(of_x.sequences(count)?, x), (of_y.sequences(count)?, y)];
    let states = [(of_hx, hx), (of_cx, cx), (of_hy, hy), (of_cy, cy)];
    call(it, sequences, states, buffer(of_w, w)?, Buffer::new(workspace, bytes))?.forward(dnn, None)
}

#[rustfmt::skip]
pub fn cudnnRNNForwardInferenceEx(
    dnn: Dnn, it: Recurrent, of_x: Sequences, x: Memory,
    of_hx: Maybe<Layout>, hx: Maybe<Memory>, of_cx: Maybe<Layout>, cx: Maybe<Memory>, of_w: Filter, w: Memory,
    of_y: Sequences, y: Memory, of_hy: Maybe<Layout>, hy: Maybe<Memory>, of_cy: Maybe<Layout>, cy: Maybe<Memory>,
    _: Unused, _: *const c_void, _: Unused, _: *mut c_void, _: Unused, _: *mut c_void, _: Unused, _: *mut c_void,
    workspace: *mut c_void, bytes: usize,
) -> Result {
    let states = [(of_hx, hx), (of_cx, cx), (of_hy, hy), (of_cy, cy)];
    call(it, [(of_x, x), (of_y, y)], states, buffer(of_w, w)?, Buffer::new(workspace, bytes))?.forward(dnn, None)
}

#[rustfmt::skip]
pub fn cudnnRNNForwardTraining(
    dnn: Dnn, it: Recurrent, count: i32, of_x: Steps, x: Memory,
    of_hx: Maybe<Layout>, hx: Maybe<Memory>, of_cx: Maybe<Layout>, cx: Maybe<Memory>, of_w: Filter, w: Memory,
    of_y: Steps, y: Memory, of_hy: Maybe<Layout>, hy: Maybe<Memory>, of_cy: Maybe<Layout>, cy: Maybe<Memory>,
    workspace: *mut c_void, bytes: usize, reserve: *mut c_void, reserve_bytes: usize,
) -> Result {
    let sequences = [(of_x.sequences(count)?, x), (of_y.sequences(count)?, y)];
    let states = [(of_hx, hx), (of_cx, cx), (of_hy, hy), (of_cy, cy)];
    let call = call(it, sequences, states, buffer(of_w, w)?, Buffer::new(workspace, bytes))?;
    call.forward(dnn, Some(Buffer::new(reserve, reserve_bytes)))
}

#[rustfmt::skip]
pub fn cudnnRNNForwardTrainingEx(
    dnn: Dnn, it: Recurrent, of_x: Sequences, x: Memory,
    of_hx: Maybe<Layout>, hx: Maybe<Memory>, of_cx: Maybe<Layout>, cx: Maybe<Memory>, of_w: Filter, w: Memory,
    of_y: Sequences, y: Memory, of_hy: Maybe<Layout>, hy: Maybe<Memory>, of_cy: Maybe<Layout>, cy: Maybe<Memory>,
    _: Unused, _: *const c_void, _: Unused, _: *mut c_void, _: Unused, _: *mut c_void, _: Unused, _: *mut c_void,
    workspace: *mut c_void, bytes: usize, reserve: *mut c_void, reserve_bytes: usize,
) -> Result {
    let states = [(of_hx, hx), (of_cx, cx), (of_hy, hy), (of_cy, cy)];
    let call = call(it, [(of_x, x), (of_y, y)], states, buffer(of_w, w)?, Buffer::new(workspace, bytes))?;
    call.forward(dnn, Some(Buffer::new(reserve, reserve_bytes)))
}

#[rustfmt::skip]
pub fn cudnnRNNBackwardData(
    dnn: Dnn, it: Recurrent, count: i32, _: Steps, _: Memory, of_dy: Steps, dy: Memory,
    of_dhy: Maybe<Layout>, dhy: Maybe<Memory>, of_dcy: Maybe<Layout>, dcy: Maybe<Memory>, of_w: Filter, w: Memory,
    _: Maybe<Layout>, _: Maybe<Memory>, _: Maybe<Layout>, _: Maybe<Memory>, of_dx: Steps, dx: Memory,
    of_dhx: Maybe<Layout>, dhx: Maybe<Memory>, of_dcx: Maybe<Layout>, dcx: Maybe<Memory>,
    workspace: *mut c_void, bytes: usize, reserve: *mut c_void, reserve_bytes: usize,
) -> Result {
    let sequences = [(of_dx.sequences(count)?, dx), (of_dy.sequences(count)?, dy)];
    let states = [(of_dhx, dhx), (of_dcx, dcx), (of_dhy, dhy), (of_dcy, dcy)];
    let call = call(it, sequences, states, buffer(of_w, w)?, Buffer::new(workspace, bytes))?;
    call.backward(dnn, Buffer::new(reserve, reserve_bytes))
}

#[rustfmt::skip]
pub fn cudnnRNNBackwardDataEx(
    dnn: Dnn, it: Recurrent, _: Sequences, _: Memory, of_dy: Sequences, dy: Memory, _: Unused, _: *const c_void,
    of_dhy: Maybe<Layout>, dhy: Maybe<Memory>, of_dcy: Maybe<Layout>, dcy: Maybe<Memory>, of_w: Filter, w: Memory,
    _: Maybe<Layout>, _: Maybe<Memory>, _: Maybe<Layout>, _: Maybe<Memory>, of_dx: Sequences, dx: Memory,
    of_dhx: Maybe<Layout>, dhx: Maybe<Memory>, of_dcx: Maybe<Layout>, dcx: Maybe<Memory>, _: Unused, _: *mut c_void,
    workspace: *mut c_void, bytes: usize, reserve: *mut c_void, reserve_bytes: usize,
) -> Result {
    let states = [(of_dhx, dhx), (of_dcx, dcx), (of_dhy, dhy), (of_dcy, dcy)];
    let call = call(it, [(of_dx, dx), (of_dy, dy)], states, buffer(of_w, w)?, Buffer::new(workspace, bytes))?;
    call.backward(dnn, Buffer::new(reserve, reserve_bytes))
}

#[rustfmt::skip]
pub fn cudnnRNNBackwardWeights(
    dnn: Dnn, it: Recurrent, count: i32, of_x: Steps, _: Memory,
    _: Maybe<Layout>, _: Maybe<Memory>, _: Steps, _: Memory,
    workspace: *const c_void, bytes: usize, of_dw: Filter, dw: Memory, reserve: *const c_void, reserve_bytes: usize,
) -> Result {
    let x = of_x.sequences(count)?;
    let buffers = [buffer(of_dw, dw)?, Buffer::new(workspace, bytes), Buffer::new(reserve, reserve_bytes)];
    weight_gradients(dnn, it.taking(x.ty, x.width)?, x, Gradients::Add, buffers)
}

#[rustfmt::skip]
pub fn cudnnRNNBackwardWeightsEx(
    dnn: Dnn, it: Recurrent, x: Sequences, _: Memory, _: Maybe<Layout>, _: Maybe<Memory>, _: Sequences, _: Memory,
    workspace: *mut c_void, bytes: usize, of_dw: Filter, dw: Memory, reserve: *mut c_void, reserve_bytes: usize,
) -> Result {
    let buffers = [buffer(of_dw, dw)?, Buffer::new(workspace, bytes), Buffer::new(reserve, reserve_bytes)];
    weight_gradients(dnn, it.taking(x.ty, x.width)?, x, Gradients::Add, buffers)
}
