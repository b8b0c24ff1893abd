//! Recurrent networks, by the functions that came with cuDNN 8.
//!
//! The sequences' lengths are those of their descriptors. The copy on the device is not read, as in cuDNN since 8.9.1.

use super::common::*;
use crate::dnn::ops::dropout::Dropout;
use crate::dnn::recurrent::{Cell, Gradients, Network, Packing, Sequences, States, Tape};

/// The settings as the program gave them.
#[derive(Clone, Copy, Default)]
pub struct Recurrent {
    pub(super) algorithm: cudnnRNNAlgo_t,
    pub(super) cell: cudnnRNNMode_t,
    pub(super) biases: cudnnRNNBiasMode_t,
    pub(super) direction: cudnnDirectionMode_t,
    pub(super) input: cudnnRNNInputMode_t,
    pub(super) ty: cudnnDataType_t,
    pub(super) precision: cudnnDataType_t,
    pub(super) math: cudnnMathType_t,
    pub(super) inputs: i32,
    pub(super) hidden: i32,
    pub(super) outputs: i32,
    pub(super) layers: i32,
    /// The descriptor, whose later changes count, and its contents in case the program destroys it.
    pub(super) dropout: (cudnnDropoutDescriptor_t, Dropout),
    pub(super) flags: u32,
    pub(super) clip: (cudnnRNNClipMode_t, cudnnNanPropagation_t, [f64; 2]),
}

descriptor!(Recurrent: cudnnRNNDescriptor_t, cudnnCreateRNNDescriptor, cudnnDestroyRNNDescriptor);
descriptor!(Sequences: cudnnRNNDataDescriptor_t, cudnnCreateRNNDataDescriptor, cudnnDestroyRNNDataDescriptor);

pub(super) fn remember(dropout: cudnnDropoutDescriptor_t) -> Result<(cudnnDropoutDescriptor_t, Dropout)> {
    Ok((dropout, if dropout.is_null() { Dropout::default() } else { Dropout::find(dropout)? }))
}

impl Recurrent {
    pub(super) fn network(&self) -> Result<Network> {
        known!(self.algorithm, self.biases, self.direction, self.input, self.precision, self.math)?;
        let (clip_mode, _, clip) = self.clip;
        let network = Network {
            cell: *[Cell::Relu, Cell::Tanh, Cell::Lstm, Cell::Gru]
                .get(self.cell.0 as usize)
                .ok_or(Error::InvalidValue)?,
            ty: Type::of(self.ty)?,
            inputs: at_least(1, self.inputs)?,
            hidden: at_least(1, self.hidden)?,
            outputs: at_least(1, self.outputs)?,
            layers: at_least(1, self.layers)?,
            directions: if self.direction == CUDNN_BIDIRECTIONAL { 2 } else { 1 },
            has_biases: [CUDNN_RNN_SINGLE_INP_BIAS, CUDNN_RNN_SINGLE_REC_BIAS]
                .map(|single| [single, CUDNN_RNN_DOUBLE_BIAS].contains(&self.biases)),
            skips_input: self.input == CUDNN_SKIP_INPUT,
            clip: if clip_mode == CUDNN_RNN_CLIP_MINMAX { clip } else { [f64::NEG_INFINITY, f64::INFINITY] },
            dropout: Dropout::find(self.dropout.0).unwrap_or(self.dropout.1),
        };
        ensure(self.outputs == self.hidden || (self.outputs < self.hidden && network.cell == Cell::Lstm))?;
        ensure(!network.skips_input || self.inputs == self.hidden).map(|()| network)
    }
}

#[rustfmt::skip]
pub fn cudnnSetRNNDescriptor_v8(
    slot: Slot<Recurrent>, algorithm: cudnnRNNAlgo_t, cell: cudnnRNNMode_t, biases: cudnnRNNBiasMode_t,
    direction: cudnnDirectionMode_t, input: cudnnRNNInputMode_t,
    ty: cudnnDataType_t, precision: cudnnDataType_t, math: cudnnMathType_t,
    inputs: i32, hidden: i32, outputs: i32, layers: i32, dropout: cudnnDropoutDescriptor_t, flags: u32,
) -> Result {
    // Programs say that there is no projection in either of two ways.
    let outputs = if outputs == 0 { hidden } else { outputs };
    let (dropout, clip) = (remember(dropout)?, slot.0.lock().clip);
    let it = Recurrent {
        algorithm, cell, biases, direction, input, ty, precision, math, inputs, hidden, outputs, layers, dropout, flags,
        clip,
    };
    it.network().and_then(|_| slot.set(it))
}

#[rustfmt::skip]
pub fn cudnnGetRNNDescriptor_v8(
    it: Recurrent, algorithm: Option<Out<cudnnRNNAlgo_t>>, cell: Option<Out<cudnnRNNMode_t>>,
    biases: Option<Out<cudnnRNNBiasMode_t>>, direction: Option<Out<cudnnDirectionMode_t>>,
    input: Option<Out<cudnnRNNInputMode_t>>, ty: Option<Out<cudnnDataType_t>>, precision: Option<Out<cudnnDataType_t>>,
    math: Option<Out<cudnnMathType_t>>, inputs: Option<Out<i32>>, hidden: Option<Out<i32>>, outputs: Option<Out<i32>>,
    layers: Option<Out<i32>>, dropout: Option<Out<cudnnDropoutDescriptor_t>>, flags: Option<Out<u32>>,
) -> Result {
    give!(
        algorithm = it.algorithm, cell = it.cell, biases = it.biases, direction = it.direction, input = it.input,
        ty = it.ty, precision = it.precision, math = it.math, inputs = it.inputs, hidden = it.hidden,
        outputs = it.outputs, layers = it.layers, dropout = it.dropout.0, flags = it.flags,
    )
}

#[rustfmt::skip]
pub fn cudnnRNNSetClip_v8(
    slot: Slot<Recurrent>, mode: cudnnRNNClipMode_t, nan: cudnnNanPropagation_t, lower: f64, upper: f64,
) -> Result {
    known!(mode, nan).and(ensure(mode == CUDNN_RNN_CLIP_NONE || lower <= upper))?;
    slot.change(|it| it.clip = (mode, nan, [lower, upper]))
}

pub fn cudnnRNNSetClip_v9(slot: Slot<Recurrent>, mode: cudnnRNNClipMode_t, lower: f64, upper: f64) -> Result {
    cudnnRNNSetClip_v8(slot, mode, CUDNN_PROPAGATE_NAN, lower, upper)
}

pub fn cudnnRNNGetClip_v8(
    it: Recurrent,
    mode: Option<Out<cudnnRNNClipMode_t>>,
    nan: Option<Out<cudnnNanPropagation_t>>,
    lower: Option<Out<f64>>,
    upper: Option<Out<f64>>,
) -> Result {
    give!(mode = it.clip.0, nan = it.clip.1, lower = it.clip.2[0], upper = it.clip.2[1])
}

pub fn cudnnRNNGetClip_v9(
    it: Recurrent,
    mode: Option<Out<cudnnRNNClipMode_t>>,
    lower: Option<Out<f64>>,
    upper: Option<Out<f64>>,
) -> Result {
    cudnnRNNGetClip_v8(it, mode, None, lower, upper)
}

/// NVIDIA's compiles a kernel here for one of its algorithms. Ours all run alike.
pub fn cudnnBuildRNNDynamic(_: Dnn, _: Recurrent, batch: i32) -> Result {
    at_least(1, batch).map(drop)
}

/// In the order of cuDNN's enumerators.
const PACKINGS: [Packing; 3] = [Packing::PaddedByStep, Packing::Packed, Packing::PaddedBySequence];

#[rustfmt::skip]
pub fn cudnnSetRNNDataDescriptor(
    slot: Slot<Sequences>, ty: cudnnDataType_t, layout: cudnnRNNDataLayout_t,
    steps: i32, batch: i32, width: i32, lengths: Integers, padding: Maybe<Number>,
) -> Result {
    let (ty, packing) = (Type::of(ty)?, *PACKINGS.get(layout.0 as usize).ok_or(Error::InvalidValue)?);
    let (steps, width, lengths) = (at_least(1, steps)?, at_least(1, width)?, lengths.read(at_least(1, batch)?, 0)?);
    ensure(lengths.iter().all(|&length| length <= steps))?;
    ensure(packing != Packing::Packed || lengths.is_sorted_by(|longer, shorter| longer >= shorter))?;
    slot.set(Sequences { ty, packing, steps, width, lengths, padding: padding.0.map_or(0.0, |it| it.element(ty)) })
}

#[rustfmt::skip]
pub fn cudnnGetRNNDataDescriptor(
    it: Sequences, ty: Option<Out<cudnnDataType_t>>, layout: Option<Out<cudnnRNNDataLayout_t>>,
    steps: Option<Out<i32>>, batch: Option<Out<i32>>, width: Option<Out<i32>>,
    room: i32, lengths: Integers<*mut i32>, padding: Maybe<Number>,
) -> Result {
    lengths.write(room, &it.lengths)?;
    padding.0.inspect(|padding| padding.set_element(it.ty, it.padding));
    let packing = PACKINGS.iter().position(|&packing| packing == it.packing).unwrap_or(0);
    give!(
        ty = it.ty.name(), layout = cudnnRNNDataLayout_t(packing as u32),
        steps = it.steps as i32, batch = it.lengths.len() as i32, width = it.width as i32,
    )
}

pub fn cudnnGetRNNWeightSpaceSize(_: Dnn, it: Recurrent, bytes: Out<usize>) -> Result {
    bytes.give(it.network()?.weights(0).1)
}

/// One gate's matrix and bias. The input's gates are numbered first, then the state's, and then the projection.
pub(super) fn gate(network: &Network, weights: usize, run: i32, number: i32) -> Result<[Option<Tensor>; 2]> {
    let all = network.weights(weights).0;
    let (weights, number) = (all.get(at_least(0, run)?).ok_or(Error::InvalidValue)?, at_least(0, number)?);
    let (side, gate) = (number / network.cell.gates(), number % network.cell.gates());
    let rows = gate * network.hidden..(gate + 1) * network.hidden;
    match side {
        0 | 1 => Ok([
            [weights.input, Some(weights.recurrent)][side].map(|matrix| matrix.narrowed(1, rows.clone())),
            weights.biases[side].map(|bias| bias.permuted(&[0, 2, 1]).narrowed(1, rows)),
        ]),
        2 if gate == 0 && network.cell == Cell::Lstm => Ok([weights.projection, None]),
        _ => Err(Error::InvalidValue),
    }
}

#[rustfmt::skip]
pub fn cudnnGetRNNWeightParams(
    _: Dnn, it: Recurrent, run: i32, bytes: usize, weights: *const c_void, number: i32,
    of_matrix: cudnnTensorDescriptor_t, matrix: Option<Out<*mut c_void>>,
    of_bias: cudnnTensorDescriptor_t, bias: Option<Out<*mut c_void>>,
) -> Result {
    let network = it.network()?;
    // Some programs ask with a null address, to learn the offsets.
    ensure(weights.is_null() || bytes >= network.weights(0).1)?;
    let parts = gate(&network, weights as usize, run, number)?;
    for (part, (descriptor, address)) in parts.into_iter().zip([(of_matrix, matrix), (of_bias, bias)]) {
        if !descriptor.is_null() {
            let layout = part.map(|part| Layout::packed(it.ty, CUDNN_TENSOR_NCHW, part.sizes())).transpose()?;
            *Layout::TABLE.get(descriptor.0)?.lock() = layout.unwrap_or_default();
        }
        address.inspect(|address| address.set(part.map_or(0, |part| part.address) as *mut c_void));
    }
    Ok(())
}

/// The sizes of the workspace and of the reserve space.
pub(super) fn spaces(network: &Network, x: &Sequences, is_training: bool) -> Result<[usize; 2]> {
    let y = Sequences { width: network.outputs * network.directions, ..x.clone() };
    let (sequences, states) = ([(x, 0), (&y, 0)], [States::default(); 2]);
    let forward = Pass::measure(|pass| network.forward(pass, sequences, states, 0, is_training.then_some(0)))?;
    if !is_training {
        return Ok([forward, 0]);
    }
    let data = Pass::measure(|pass| network.backward_data(pass, sequences, states, 0, 0))?;
    let weights = Pass::measure(|pass| network.backward_weights(pass, x, 0, Gradients::Add, 0))?;
    Ok([forward.max(data).max(weights), Tape::training_bytes(network, x)])
}

#[rustfmt::skip]
pub fn cudnnGetRNNTempSpaceSizes(
    _: Dnn, it: Recurrent, mode: cudnnForwardMode_t, x: Sequences,
    workspace: Option<Out<usize>>, reserve: Option<Out<usize>>,
) -> Result {
    let sizes = known!(mode).and_then(|()| spaces(&it.network()?, &x, mode == CUDNN_FWD_MODE_TRAINING))?;
    give!(workspace = sizes[0], reserve = sizes[1])
}

/// What the ways forward and back both take.
pub(super) struct Call {
    pub network: Network,
    pub x: (Sequences, Memory),
    pub y: (Sequences, Memory),
    /// The first and the last.
    pub states: [States; 2],
    pub weights: Buffer,
    pub workspace: Buffer,
}

fn reserve_for(network: &Network, x: &Sequences, reserve: Buffer) -> Result<usize> {
    ensure(x.ty == network.ty && x.width == network.inputs)?;
    reserve.require(Tape::training_bytes(network, x))
}

impl Call {
    /// Training has a reserve space.
    pub fn forward(self, dnn: Dnn, reserve: Option<Buffer>) -> Result {
        let Self { network, x: (x, x_at), y: (y, y_at), states, weights, workspace } = self;
        let reserve = reserve.map(|reserve| reserve_for(&network, &x, reserve)).transpose()?;
        let weights = weights.require_unaligned(network.weights(0).1)?;
        dnn.submit_in(workspace, move |pass| {
            network.forward(pass, [(&x, x_at.0), (&y, y_at.0)], states, weights, reserve)
        })
    }

    pub fn backward(self, dnn: Dnn, reserve: Buffer) -> Result {
        let Self { network, x: (x, dx), y: (y, dy), states, weights, workspace } = self;
        let (reserve, weights) =
            (reserve_for(&network, &x, reserve)?, weights.require_unaligned(network.weights(0).1)?);
        dnn.submit_in(workspace, move |pass| {
            network.backward_data(pass, [(&x, dx.0), (&y, dy.0)], states, weights, reserve)
        })
    }
}

/// The buffers are the gradients, the workspace and the reserve space.
pub(super) fn weight_gradients(
    dnn: Dnn,
    network: Network,
    x: Sequences,
    mode: Gradients,
    buffers: [Buffer; 3],
) -> Result {
    let [gradients, workspace, reserve] = buffers;
    let (reserve, start) = (reserve_for(&network, &x, reserve)?, gradients.require_unaligned(network.weights(0).1)?);
    dnn.submit_in(workspace, move |pass| network.backward_weights(pass, &x, start, mode, reserve))
}

/// Only an LSTM looks at the second.
pub(super) fn states(it: &Recurrent, [hidden, memory]: [(Maybe<Layout>, Maybe<Memory>); 2]) -> Result<States> {
    let given = [hidden.0.at(hidden.1)?, if it.cell == CUDNN_LSTM { memory.0.at(memory.1)? } else { None }];
    // PyTorch adds axes of size 1.
    Ok(given.map(|state| state.map(|it| it.sizes().get(..3).and_then(|sizes| it.reshaped(sizes)).unwrap_or(it))))
}

#[rustfmt::skip]
pub fn cudnnRNNForward(
    dnn: Dnn, it: Recurrent, mode: cudnnForwardMode_t, _: *const i32,
    of_x: Sequences, x: Memory, of_y: Sequences, y: Memory,
    of_h: Maybe<Layout>, hx: Maybe<Memory>, hy: Maybe<Memory>,
    of_c: Maybe<Layout>, cx: Maybe<Memory>, cy: Maybe<Memory>,
    weight_bytes: usize, weights: *const c_void, bytes: usize, workspace: *mut c_void,
    reserve_bytes: usize, reserve: *mut c_void,
) -> Result {
    known!(mode)?;
    let states = [states(&it, [(of_h, hx), (of_c, cx)])?, states(&it, [(of_h, hy), (of_c, cy)])?];
    let (weights, workspace) = (Buffer::new(weights, weight_bytes), Buffer::new(workspace, bytes));
    let call = Call { network: it.network()?, x: (of_x, x), y: (of_y, y), states, weights, workspace };
    call.forward(dnn, (mode == CUDNN_FWD_MODE_TRAINING).then(|| Buffer::new(reserve, reserve_bytes)))
}

/// What it would need of y and the first states is in the reserve space.
#[rustfmt::skip]
pub fn cudnnRNNBackwardData_v8(
    dnn: Dnn, it: Recurrent, _: *const i32, of_y: Sequences, _: Memory, dy: Memory, of_x: Sequences, dx: Memory,
    of_h: Maybe<Layout>, _: Maybe<Memory>, dhy: Maybe<Memory>, dhx: Maybe<Memory>,
    of_c: Maybe<Layout>, _: Maybe<Memory>, dcy: Maybe<Memory>, dcx: Maybe<Memory>,
    weight_bytes: usize, weights: *const c_void, bytes: usize, workspace: *mut c_void,
    reserve_bytes: usize, reserve: *mut c_void,
) -> Result {
    let states = [states(&it, [(of_h, dhx), (of_c, dcx)])?, states(&it, [(of_h, dhy), (of_c, dcy)])?];
    let (weights, workspace) = (Buffer::new(weights, weight_bytes), Buffer::new(workspace, bytes));
    let call = Call { network: it.network()?, x: (of_x, dx), y: (of_y, dy), states, weights, workspace };
    call.backward(dnn, Buffer::new(reserve, reserve_bytes))
}

#[rustfmt::skip]
pub fn cudnnRNNBackwardWeights_v8(
    dnn: Dnn, it: Recurrent, mode: cudnnWgradMode_t, _: *const i32, x: Sequences, _: Memory,
    _: Maybe<Layout>, _: Maybe<Memory>, _: Sequences, _: Memory,
    weight_bytes: usize, gradients: *mut c_void, bytes: usize, workspace: *mut c_void,
    reserve_bytes: usize, reserve: *mut c_void,
) -> Result {
    known!(mode)?;
    let mode = if mode == CUDNN_WGRAD_MODE_ADD { Gradients::Add } else { Gradients::Set };
    let gradients = Buffer::new(gradients, weight_bytes);
    let buffers = [gradients, Buffer::new(workspace, bytes), Buffer::new(reserve, reserve_bytes)];
    weight_gradients(dnn, it.network()?, x, mode, buffers)
}
