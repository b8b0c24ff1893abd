//! Logic, shifts, bit fields and byte permutation.

use ptx_parser::ScalarType::{B32, Pred, U32};
use ptx_parser::instruction::bits::BitsOp;

use super::Role::{self, Value};
use super::{Effects, Literal, Signature};

pub fn signature(op: BitsOp) -> Signature {
    match op {
        BitsOp::Not(ty) | BitsOp::IsZero(ty) | BitsOp::Reverse(ty) => Signature::lane_wise(ty, &[ty]),
        BitsOp::Logic(_, ty) => Signature::lane_wise(ty, &[ty; 2]),
        BitsOp::TruthTable(combine) => {
            let result = if combine.is_some() { Value(B32).or_pair() } else { Value(B32) };
            let sources = [Value(B32), Value(B32), Value(B32), Role::Literal(Literal::TruthTable)];
            Signature::exact(result, sources.into_iter().chain(combine.map(|_| Value(Pred))), Effects::NONE)
        }
        BitsOp::Shift(_, ty) | BitsOp::Extend(ty, _) => Signature::lane_wise(ty, &[ty, U32]),
        BitsOp::FunnelShift(..) | BitsOp::FindNthSet | BitsOp::Permute(_) => Signature::lane_wise(B32, &[B32; 3]),
        BitsOp::CountOnes(ty) | BitsOp::LeadingZeros(ty) | BitsOp::FindHighest { ty, .. } => {
            Signature::lane_wise(U32, &[ty])
        }
        BitsOp::ExtractField(ty) => Signature::lane_wise(ty, &[ty, U32, U32]),
        BitsOp::InsertField(ty) => Signature::lane_wise(ty, &[ty, ty, U32, U32]),
        BitsOp::Mask(_) => Signature::lane_wise(B32, &[U32; 2]),
    }
}
