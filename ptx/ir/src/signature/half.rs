//! Arithmetic on f16, bf16 and their pairs.

use ptx_parser::ScalarType::{BF16, BF16x2};
use ptx_parser::instruction::half::{HalfKind, HalfOp};

use super::{Signature, Subnormals, float};

pub fn signature(HalfOp { kind, ty, .. }: HalfOp) -> Signature {
    // bf16 is computed in f32, whose subnormals it shares.
    let in_f32 = if matches!(ty, BF16 | BF16x2) { Subnormals::Keep } else { Subnormals::Either };
    let (sources, rounds, subnormals) = match kind {
        HalfKind::Arithmetic { operation, .. } => (float::sources(operation), true, in_f32),
        HalfKind::Extreme(_) => (2, false, in_f32),
        HalfKind::Absolute | HalfKind::Negate => (1, false, Subnormals::Either),
        HalfKind::Exp2 | HalfKind::Tanh => (1, true, Subnormals::Either),
    };
    Signature { inexact: rounds.then_some(ty), subnormals, ..Signature::lane_wise(ty, &[ty; 3][..sources]) }
}
