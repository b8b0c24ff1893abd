//! `cvt`. A float that it makes counts as inexact, since it takes on the errors of its source in a new type.

use ptx_parser::Rounding;
use ptx_parser::ScalarType::{B16, B32, BF16, BF16x2, F16, F16x2, F32, F64, S32};
use ptx_parser::instruction::convert::{ConvertOp, FloatConversion};
use ptx_parser::instruction::half::Clamp;

use super::{Signature, Subnormals};

pub fn signature(op: ConvertOp) -> Signature {
    let to_float = |to, sources: &[_]| Signature { inexact: Some(to), ..Signature::lane_wise(to, sources) };
    match op {
        ConvertOp::Integer { to, from, .. } => Signature::lane_wise(to, &[from]),
        ConvertOp::IntegerToFloat { to, from, .. } => to_float(to, &[from]),
        ConvertOp::FloatToInteger { to, from, rounding, flush } => {
            let follows_mode = matches!(from, F32 | BF16) && is_outward(rounding);
            let subnormals = if follows_mode { Subnormals::as_named(flush) } else { Subnormals::Either };
            Signature { subnormals, ..Signature::lane_wise(to, &[from]) }
        }
        ConvertOp::Float(conversion @ FloatConversion { to, from, .. }) => {
            let sources = if matches!(to, F16x2 | BF16x2) { 2 } else { 1 };
            Signature { subnormals: subnormals(conversion), ..to_float(to, &[from; 2][..sources]) }
        }
        ConvertOp::ToTensorFloat { .. } => to_float(F32, &[F32]),
        ConvertOp::ToFloat8Pair { from, .. } => {
            Signature::lane_wise(B16, &[from; 2][..if from == F32 { 2 } else { 1 }])
        }
        ConvertOp::FromFloat8Pair { .. } => to_float(F16x2, &[B16]),
        ConvertOp::Pack { bits, .. } => Signature::lane_wise(B32, &[S32, S32, B32][..if bits == 16 { 2 } else { 3 }]),
    }
}

fn subnormals(FloatConversion { to, from, rounding, flush, clamp, .. }: FloatConversion) -> Subnormals {
    // A result that rounds up to the smallest normal number is found from its subnormal neighbour.
    if (to, from) == (F32, F64) && is_outward(rounding) {
        return Subnormals::Keep;
    }
    let follows_mode = if matches!((to, from), (F16 | F16x2, F32)) {
        is_outward(rounding)
    } else if matches!((to, from), (F32, BF16) | (BF16 | BF16x2, F32)) {
        // These two only move and round bits.
        rounding != Rounding::NearestEven || clamp == Some(Clamp::Unit)
    } else {
        (to, from) != (F32, F16) && [to, from].iter().any(|ty| matches!(ty, F32 | BF16))
    };
    if follows_mode { Subnormals::as_named(flush && (to, from) != (F16, F32)) } else { Subnormals::Either }
}

/// Whether a tiny number can round to something other than zero.
fn is_outward(rounding: Rounding) -> bool {
    matches!(rounding, Rounding::Up | Rounding::Down)
}
