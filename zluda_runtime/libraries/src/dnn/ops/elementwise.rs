//! Copies, fills and arithmetic. Inputs broadcast to the result.

use std::array;

use crate::dnn::walk::{Blend, Real, Walk, in_parts};
use crate::dnn::{Pass, Tensor, Type};
use crate::module::Module;
use crate::prelude::*;

pub static MODULE: Module = module!("dnn_elementwise");

const UPLOADED_AT_ONCE: usize = 224;

arguments! {
    MODULE:
    struct Convert { walk: Walk<2>, to: usize, from: usize, blend: Blend }
    struct Fill { walk: Walk<1>, to: usize, value: Real }
    struct Upload { to: usize, count: u32, words: [u32; UPLOADED_AT_ONCE] }
    struct Combine {
        walk: Walk<3>,
        to: usize,
        operands: [usize; 2],
        factors: [Real; 2],
        blend: Blend,
        operator: cudnnOpTensorOp_t,
        keeps_nan: u32,
    }
}

/// The types may differ.
pub fn copy(pass: &mut Pass, from: Tensor, to: Tensor, blend: Blend) -> Result {
    in_parts([to, from], &mut |[to, from]| {
        let walk = Walk::new([to, from])?;
        let arguments = Convert { walk, to: to.address, from: from.address, blend };
        pass.launch(format_args!("convert_{}_{}", from.ty, to.ty), walk.blocks(), &arguments)
    })
}

pub fn fill(pass: &mut Pass, to: Tensor, value: f64) -> Result {
    in_parts([to], &mut |[to]| {
        let walk = Walk::new([to])?;
        pass.launch(
            format_args!("fill_{}", to.ty),
            walk.blocks(),
            &Fill { walk, to: to.address, value: Real::new(value) },
        )
    })
}

/// Gives the address of a temporary copy, as 32-bit numbers.
pub fn upload(pass: &mut Pass, numbers: &[usize]) -> Result<usize> {
    let start = pass.arena.take(numbers.len() * size_of::<u32>());
    store(pass, numbers, start).map(|()| start)
}

pub fn store(pass: &mut Pass, numbers: &[usize], start: usize) -> Result {
    numbers.chunks(UPLOADED_AT_ONCE).enumerate().try_for_each(|(index, chunk)| {
        let to = start + index * UPLOADED_AT_ONCE * size_of::<u32>();
        let words = array::from_fn(|word| chunk.get(word).map_or(0, |&number| number as u32));
        pass.launch_threads(format_args!("upload"), chunk.len(), &Upload { to, count: chunk.len() as u32, words })
    })
}

/// A temporary copy, with the type and strides of `layout`.
pub fn staged(pass: &mut Pass, tensor: Tensor, layout: Tensor) -> Result<Tensor> {
    let temporary = pass.arena.place(layout);
    copy(pass, tensor, temporary, Blend::SET).map(|()| temporary)
}

/// The tensor itself if it has that type, and else a temporary copy.
pub fn converted(pass: &mut Pass, tensor: Tensor, ty: Type) -> Result<Tensor> {
    if tensor.ty == ty { Ok(tensor) } else { staged(pass, tensor, tensor.compacted(ty)) }
}

/// Has `write` set a temporary with the type and strides of `layout`, and blends that into the result.
pub fn by_way_of(
    pass: &mut Pass,
    layout: Tensor,
    (result, blend): (Tensor, Blend),
    write: impl FnOnce(&mut Pass, Tensor) -> Result,
) -> Result {
    pass.scope(|pass| {
        let temporary = pass.arena.place(layout);
        write(pass, temporary)?;
        copy(pass, temporary, result, blend)
    })
}

#[derive(Clone, Copy)]
pub struct Operator {
    pub operator: cudnnOpTensorOp_t,
    pub keeps_nan: bool,
}

/// Each operand comes with its factor.
pub fn combine(pass: &mut Pass, operator: Operator, operands: [(Tensor, f64); 2], to: Tensor, blend: Blend) -> Result {
    let [(a, _), (b, _)] = operands;
    if a.ty != to.ty && to.ty != to.ty.wide() {
        let wide = to.compacted(to.ty.wide());
        return by_way_of(pass, wide, (to, blend), |pass, wide| combine(pass, operator, operands, wide, Blend::SET));
    }
    let (a, b) = (converted(pass, a, to.ty)?, converted(pass, b, to.ty)?);
    in_parts([to, a, b], &mut |[to, a, b]| {
        let walk = Walk::new([to, a, b])?;
        let arguments = Combine {
            walk,
            to: to.address,
            operands: [a.address, b.address],
            factors: operands.map(|(_, factor)| Real::new(factor)),
            blend,
            operator: operator.operator,
            keeps_nan: operator.keeps_nan.into(),
        };
        pass.launch(format_args!("combine_{}", to.ty), walk.blocks(), &arguments)
    })
}
