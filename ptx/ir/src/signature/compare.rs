//! Comparison and selection.

use ptx_parser::ScalarType::{self, BF16, BF16x2, F16x2, F32, Pred};
use ptx_parser::instruction::compare::{CompareOp, Comparison};

use super::Role::{self, Value};
use super::{Effects, Signature, Subnormals};

pub fn signature(op: CompareOp) -> Signature {
    match op {
        CompareOp::SetPredicate(comparison) => {
            let required = matches!(comparison.ty, F16x2 | BF16x2);
            compare(Role::Pair { first: Box::new(Value(Pred)), required }, comparison)
        }
        CompareOp::Set { comparison, result } => compare(Value(result), comparison),
        CompareOp::Select(ty) => Signature::lane_wise(ty, &[ty, ty, Pred]),
        CompareOp::SelectBySign { ty, test, flush } => {
            Signature { subnormals: subnormals(test, flush), ..Signature::lane_wise(ty, &[ty, ty, test]) }
        }
        CompareOp::Classify(_, ty) => Signature::lane_wise(Pred, &[ty]),
    }
}

fn compare(result: Role, Comparison { ty, flush, combine, .. }: Comparison) -> Signature {
    let sources = [ty; 2].into_iter().chain(combine.map(|_| Pred)).map(Value);
    Signature { subnormals: subnormals(ty, flush), ..Signature::exact(result, sources, Effects::NONE) }
}

/// bf16 is compared as f32.
fn subnormals(compared: ScalarType, flush: bool) -> Subnormals {
    if matches!(compared, F32 | BF16 | BF16x2) { Subnormals::as_named(flush) } else { Subnormals::Either }
}
