//! Integer arithmetic.

use ptx_parser::ScalarType::{self, B32, B64};
use ptx_parser::instruction::integer::{CarryLink, IntegerOp, Product, ProductPart};

use super::{Effects, Signature, State, Uniformity};

pub fn signature(op: IntegerOp) -> Signature {
    match op {
        IntegerOp::Absolute(ty) | IntegerOp::Negate(ty) => Signature::lane_wise(ty, &[ty]),
        IntegerOp::Add { ty, .. }
        | IntegerOp::Subtract { ty, .. }
        | IntegerOp::Divide(ty)
        | IntegerOp::Remainder(ty)
        | IntegerOp::Extreme { ty, paired: false, .. } => Signature::lane_wise(ty, &[ty; 2]),
        IntegerOp::AddPairs | IntegerOp::Extreme { paired: true, .. } => Signature::lane_wise(B32, &[B32; 2]),
        IntegerOp::AddDistance(ty) => Signature::lane_wise(ty, &[ty; 3]),
        IntegerOp::Multiply(product) => Signature::lane_wise(result(product), &[product.ty; 2]),
        IntegerOp::MultiplyAdd { product, .. } => {
            Signature::lane_wise(result(product), &[product.ty, product.ty, result(product)])
        }
        IntegerOp::Carry { link, ty, reads_carry, writes_carry } => {
            let mut effects = Effects::NONE;
            if reads_carry {
                effects = Effects::touching(State::READS_CARRY, Uniformity::Divergent);
            }
            effects.state.set(State::WRITES_CARRY, writes_carry);
            let sources: &[_] = match link {
                CarryLink::Add | CarryLink::Subtract => &[ty; 2],
                CarryLink::MultiplyAdd(_) => &[ty; 3],
            };
            Signature { effects, ..Signature::lane_wise(ty, sources) }
        }
    }
}

fn result(product: Product) -> ScalarType {
    match product.part {
        ProductPart::Low | ProductPart::High => product.ty,
        ProductPart::Wide if product.ty.bits() == 16 => B32,
        ProductPart::Wide => B64,
    }
}
