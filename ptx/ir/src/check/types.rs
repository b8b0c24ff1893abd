//! PTX's rules for the types of operands. Passes and lowering need only the widths that [`Role`] describes, and do not
//! keep these rules, so they apply only to instructions as they were written.

use ptx_abi::CompileError;
use ptx_parser::ScalarType::{self, F16x2, F32, F64, S8, S16, S32, S64, U8, U16, U32, U64};
use ptx_parser::instruction::memory::MemoryOp;
use ptx_parser::{Immediate, Keyword, Op};

use super::{Checker, ensure};
use crate::signature::{Role, Signature};
use crate::{Operand, Result};

impl Checker<'_> {
    pub(super) fn types(&self, op: &Op, signature: &Signature, operands: &[Operand]) -> Result<()> {
        let may_be_wider = match op {
            Op::Memory(MemoryOp::Load(_) | MemoryOp::Store(_)) | Op::Convert(_) => true,
            Op::Integer(_)
            | Op::Bits(_)
            | Op::Float(_)
            | Op::Half(_)
            | Op::Compare(_)
            | Op::Atomic(_)
            | Op::Warp(_) => false,
            Op::Memory(MemoryOp::Move { .. }) => false,
            // NVIDIA's assembler is loose with the others, each in its own way.
            _ => return Ok(()),
        };
        let mut pairs = signature.result.iter().chain(&signature.sources).zip(operands);
        pairs.try_for_each(|(role, operand)| self.typed(role, operand, may_be_wider))
    }

    fn typed(&self, role: &Role, operand: &Operand, may_be_wider: bool) -> Result<()> {
        let ty = match *role {
            Role::Value(ty) | Role::Vector(ty, 1) | Role::Data(ty, 1) | Role::Previous(ty, 1) => ty,
            Role::Pair { ref first, .. } => return self.typed(first, operand.results()[0], may_be_wider),
            _ => return Ok(()),
        };
        match *operand {
            Operand::Register(register) => {
                let has = self.function.registers[register].ty;
                // NVIDIA's assembler takes a pair of halves for bits.
                let clashes = has.is_float() && has != F16x2 && is_integer(ty) || is_integer(has) && ty.is_float();
                if clashes || has.bits() > ty.bits() && !may_be_wider {
                    let message = format!("has a register of type `.{}` where it needs `.{}`", has.text(), ty.text());
                    return Err(CompileError::invalid(message));
                }
                Ok(())
            }
            Operand::Immediate(Immediate::F32(_) | Immediate::F64(_)) => {
                ensure(!is_integer(ty), "has a floating-point constant where it needs an integer")
            }
            Operand::Immediate(_) => {
                ensure(!matches!(ty, F32 | F64), "has an integer where it needs a floating-point constant")
            }
            _ => Ok(()),
        }
    }
}

/// As against both floats and untyped bits.
fn is_integer(ty: ScalarType) -> bool {
    matches!(ty, U8 | U16 | U32 | U64 | S8 | S16 | S32 | S64)
}
