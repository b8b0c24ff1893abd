//! Convolutions for which MIOpen has a kernel that beats a plain product.

use std::array;

use rocm_libraries::convolution::{Element, Miopen, Problem};

use super::Convolution;
use super::products::{CHANNELS_FIRST, CHANNELS_LAST};
use crate::dnn::ops::elementwise::by_way_of;
use crate::dnn::ops::window::spatial;
use crate::dnn::pass::Arena;
use crate::dnn::walk::Blend;
use crate::dnn::{Pass, Tensor, Type};
use crate::prelude::*;

pub struct Tuned {
    problem: Problem,
    workspace: usize,
}

pub fn find(pass: &mut Pass, convolution: &Convolution) -> Result<Option<Tuned>> {
    let problem = describe(convolution).filter(|_| !pass.must_widen(convolution.x.ty));
    let (Some(problem), Some(queue)) = (problem, pass.queue()) else { return Ok(None) };
    Ok(queue.handle::<Miopen>()?.prepare(&problem)?.map(|workspace| Tuned { problem, workspace }))
}

/// MIOpen's tuned kernels take packed tensors of one layout, equal padding at both ends, and no flipped filter.
fn describe(convolution: &Convolution) -> Option<Problem> {
    let Convolution { direction, x, filter, y, window, may_vary } = *convolution;
    let tensors = [x, filter, y];
    let is_usable = |tensor: &Tensor| tensor.is_addressable() && tensor.address.is_multiple_of(Arena::ALIGNMENT);
    let are_in = |order: &[usize]| tensors.iter().all(|tensor| tensor.is_packed_in(order) && is_usable(tensor));
    let channels_last = [(CHANNELS_FIRST, false), (CHANNELS_LAST, true)].into_iter().find(|(it, _)| are_in(it))?.1;
    let is_plain = window.0.iter().zip(spatial(&x)).zip(spatial(&y)).all(|((slide, inputs), outputs)| {
        slide.dilation > 0 && slide.outputs(inputs, slide.padding as usize).is_ok_and(|count| count == outputs)
    });
    let element = match x.ty {
        Type::F16 => Element::F16,
        Type::Bf16 => Element::Bf16,
        Type::F32 => Element::F32,
        Type::F64 => return None,
    };
    is_plain.then(|| Problem {
        direction,
        element,
        channels_last,
        sizes: tensors.map(|tensor| array::from_fn(|axis| tensor.sizes()[axis] as i32)),
        padding: window.0.map(|slide| slide.padding as i32),
        strides: window.0.map(|slide| slide.stride as i32),
        dilations: window.0.map(|slide| slide.dilation as i32),
        may_vary,
    })
}

impl Tuned {
    pub fn run(&self, pass: &mut Pass, convolution: &Convolution, blend: Blend) -> Result {
        // MIOpen has no alpha and beta.
        if blend != Blend::SET {
            let write = |pass: &mut Pass, temporary| self.run(pass, &convolution.with_result(temporary), Blend::SET);
            return by_way_of(pass, convolution.result(), (convolution.result(), blend), write);
        }
        let workspace = pass.arena.take(self.workspace) as *mut c_void;
        let tensors = [convolution.x, convolution.filter, convolution.y].map(|tensor| tensor.address as *mut c_void);
        // SAFETY: the problem describes the tensors, and the workspace has the size that was asked for.
        pass.call(|queue| unsafe { queue.handle::<Miopen>()?.run(&self.problem, tensors, workspace) })
    }
}
