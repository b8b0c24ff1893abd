//! Reductions and softmax.

use super::common::*;
use crate::dnn::ops::reduce::{Reducer, Softmax, is_extreme};

#[derive(Clone, Default)]
pub struct Reducing {
    operator: cudnnReduceTensorOp_t,
    ty: cudnnDataType_t,
    nan: cudnnNanPropagation_t,
    indices: cudnnReduceTensorIndices_t,
    index_type: cudnnIndicesType_t,
}

descriptor!(
    Reducing: cudnnReduceTensorDescriptor_t, cudnnCreateReduceTensorDescriptor, cudnnDestroyReduceTensorDescriptor
);

impl Reducing {
    fn index_bytes(&self, result: &Layout) -> Result<usize> {
        if self.indices == CUDNN_REDUCE_TENSOR_NO_INDICES || !is_extreme(self.operator) {
            return Ok(0);
        }
        if self.index_type != CUDNN_32BIT_INDICES {
            return Err(Error::unsupported(format!("{:?}", self.index_type)));
        }
        Ok(result.shape()?.count() * size_of::<u32>())
    }
}

pub fn cudnnSetReduceTensorDescriptor(
    slot: Slot<Reducing>,
    operator: cudnnReduceTensorOp_t,
    ty: cudnnDataType_t,
    nan: cudnnNanPropagation_t,
    indices: cudnnReduceTensorIndices_t,
    index_type: cudnnIndicesType_t,
) -> Result {
    known!(operator, ty, nan, indices, index_type)?;
    slot.set(Reducing { operator, ty, nan, indices, index_type })
}

pub fn cudnnGetReduceTensorDescriptor(
    it: Reducing,
    operator: Option<Out<cudnnReduceTensorOp_t>>,
    ty: Option<Out<cudnnDataType_t>>,
    nan: Option<Out<cudnnNanPropagation_t>>,
    indices: Option<Out<cudnnReduceTensorIndices_t>>,
    index_type: Option<Out<cudnnIndicesType_t>>,
) -> Result {
    give!(operator = it.operator, ty = it.ty, nan = it.nan, indices = it.indices, index_type = it.index_type)
}

pub fn cudnnGetReductionIndicesSize(_: Dnn, it: Reducing, _: Layout, of_c: Layout, bytes: Out<usize>) -> Result {
    bytes.give(it.index_bytes(&of_c)?)
}

pub fn cudnnGetReductionWorkspaceSize(_: Dnn, _: Reducing, of_a: Layout, of_c: Layout, bytes: Out<usize>) -> Result {
    bytes.give(Pass::measure(|pass| Reducer::SUM.run(pass, of_a.tensor()?, of_c.tensor()?, Blend::SET))?)
}

#[rustfmt::skip]
pub fn cudnnReduceTensor(
    dnn: Dnn, it: Reducing, indices: Maybe<Memory>, index_bytes: usize, workspace: *mut c_void, bytes: usize,
    alpha: Number, of_a: Layout, a: Memory, beta: Number, of_c: Layout, c: Memory,
) -> Result {
    let (a, c, needed) = (of_a.at(a)?, of_c.at(c)?, it.index_bytes(&of_c)?);
    ensure(index_bytes >= needed)?;
    let indices = if needed == 0 { 0 } else { indices.required()?.0 };
    let reducer = Reducer { operator: it.operator, keeps_nan: it.nan == CUDNN_PROPAGATE_NAN, indices };
    let blend = blend(alpha, beta, &c);
    dnn.submit_in(Buffer::new(workspace, bytes), move |pass| reducer.run(pass, a, c, blend))
}

#[rustfmt::skip]
pub fn cudnnConvolutionBackwardBias(
    dnn: Dnn, alpha: Number, of_dy: Layout, dy: Memory, beta: Number, of_db: Layout, db: Memory,
) -> Result {
    let (dy, db) = (of_dy.at(dy)?, of_db.at(db)?);
    ensure(dy.rank() > 1 && db.broadcasts_to(&dy) && db.count() == dy.sizes()[1] && db.count() == db.sizes()[1])?;
    let blend = blend(alpha, beta, &db);
    dnn.submit(move |pass| Reducer::SUM.run(pass, dy, db, blend))
}

fn softmax(algorithm: cudnnSoftmaxAlgorithm_t, mode: cudnnSoftmaxMode_t) -> Result<Softmax> {
    known!(algorithm, mode)?;
    let last_axis = if mode == CUDNN_SOFTMAX_MODE_CHANNEL { 1 } else { usize::MAX };
    Ok(Softmax { is_log: algorithm == CUDNN_SOFTMAX_LOG, last_axis })
}

#[rustfmt::skip]
pub fn cudnnSoftmaxForward(
    dnn: Dnn, algorithm: cudnnSoftmaxAlgorithm_t, mode: cudnnSoftmaxMode_t,
    alpha: Number, of_x: Layout, x: Memory, beta: Number, of_y: Layout, y: Memory,
) -> Result {
    let (softmax, x, y) = (softmax(algorithm, mode)?, of_x.at(x)?, of_y.at(y)?);
    let blend = blend(alpha, beta, &y);
    dnn.submit(move |pass| softmax.forward(pass, x, y, blend))
}

#[rustfmt::skip]
pub fn cudnnSoftmaxBackward(
    dnn: Dnn, algorithm: cudnnSoftmaxAlgorithm_t, mode: cudnnSoftmaxMode_t,
    alpha: Number, of_y: Layout, y: Memory, of_dy: Layout, dy: Memory, beta: Number, of_dx: Layout, dx: Memory,
) -> Result {
    let (softmax, y, dy, dx) = (softmax(algorithm, mode)?, of_y.at(y)?, of_dy.at(dy)?, of_dx.at(dx)?);
    let blend = blend(alpha, beta, &dx);
    dnn.submit(move |pass| softmax.backward(pass, y, dy, dx, blend))
}
