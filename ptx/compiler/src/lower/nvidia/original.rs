//! Writes an instruction out again, as inline PTX.

use ptx_ir::{Address, Base, Instruction, Operand, RegisterId, Storage};
use ptx_parser::instruction::bits::BitsOp;
use ptx_parser::instruction::convert::ConvertOp;
use ptx_parser::instruction::float::FloatKind;
use ptx_parser::instruction::half::HalfKind;
use ptx_parser::instruction::memory::{MemoryOp, Strength};
use ptx_parser::instruction::video::VideoKind;
use ptx_parser::{Op, Rounding, ScalarType, StateSpace};

use super::refusal;
use crate::emit::{Effect, Emitter, Result, Type, Value};

/// Whether the instruction stays as it is.
pub fn keeps(op: &Op) -> bool {
    use FloatKind::*;
    match op {
        Op::Integer(_) | Op::Compare(_) => false,
        Op::Bits(op) => matches!(op, BitsOp::Permute(_)),
        Op::Video(op) => matches!(op.kind, VideoKind::DotBytes | VideoKind::DotHalves { .. }),
        Op::Convert(ConvertOp::IntegerToFloat { to, .. }) => to.bits() == 16,
        Op::Convert(op) => !matches!(op, ConvertOp::Integer { .. }),
        Op::Float(op) => match op.kind {
            Arithmetic(_, Some(rounding)) | Divide(rounding) | Reciprocal(rounding) | SquareRoot(rounding) => {
                rounding != Rounding::NearestEven
            }
            kind => matches!(kind, FastDivide | FullRangeDivide | Approximate(_)),
        },
        Op::Half(op) => {
            matches!(op.ty, ScalarType::BF16 | ScalarType::BF16x2) || matches!(op.kind, HalfKind::Exp2 | HalfKind::Tanh)
        }
        Op::Memory(MemoryOp::Load(access) | MemoryOp::Store(access)) => match access.space {
            Some(StateSpace::Local) => false,
            Some(StateSpace::Param | StateSpace::Const) => true,
            _ => !matches!(access.strength, Strength::Weak | Strength::ReadOnly),
        },
        Op::Memory(MemoryOp::ToGeneric(space) | MemoryOp::FromGeneric(space)) => *space != StateSpace::Global,
        Op::Memory(op) => !matches!(op, MemoryOp::Move { .. }),
        _ => true,
    }
}

fn effect(op: &Op) -> Effect {
    match op {
        Op::Bits(_) | Op::Video(_) | Op::Convert(_) | Op::Float(_) | Op::Half(_) => Effect::None,
        Op::Memory(MemoryOp::ToGeneric(_) | MemoryOp::FromGeneric(_) | MemoryOp::IsIn(_)) => Effect::None,
        Op::Memory(MemoryOp::Load(access)) if matches!(access.space, Some(StateSpace::Param | StateSpace::Const)) => {
            Effect::None
        }
        _ => Effect::Ordered,
    }
}

pub fn repeat(e: &Emitter, op: &Op, mnemonic: &str, instruction: &Instruction) -> Result<()> {
    let (results, sources) = instruction.operands();
    let mut writer = Writer { e, constraints: Vec::new(), outputs: Vec::new(), inputs: Vec::new() };
    // Outputs are numbered first.
    let mut texts = results.iter().map(|result| writer.operand(result, true)).collect::<Result<Vec<_>>>()?;
    texts.extend(sources.iter().map(|source| writer.operand(source, false)).collect::<Result<Vec<_>>>()?);
    let Writer { mut constraints, outputs, inputs, .. } = writer;
    constraints.extend((effect(op) == Effect::Ordered).then(|| "~{memory}".into()));
    let types: Vec<_> = outputs.iter().map(|&output| Type::integer(e.register_type(output).bits())).collect();
    let text = format!("{mnemonic} {};", texts.join(", "));
    let values = e.assembly_with(&text, &constraints.join(","), effect(op), &types, &inputs);
    outputs.into_iter().zip(values).for_each(|(output, value)| e.set_register(output, value));
    Ok(())
}

struct Writer<'a, 'c> {
    e: &'a Emitter<'c>,
    constraints: Vec<String>,
    outputs: Vec<RegisterId>,
    inputs: Vec<Value<'c>>,
}

impl<'c> Writer<'_, 'c> {
    fn operand(&mut self, operand: &Operand, is_written: bool) -> Result<String> {
        let e = self.e;
        let mut list = |parts: &[Operand], separator| {
            parts
                .iter()
                .map(|part| self.operand(part, is_written))
                .collect::<Result<Vec<_>>>()
                .map(|all| all.join(separator))
        };
        Ok(match operand {
            Operand::Immediate(_) | Operand::Sink => operand.to_string(),
            Operand::Pair(pair) => list(&pair[..], "|")?,
            Operand::Vector(elements) => format!("{{{}}}", list(elements, ", ")?),
            Operand::Tuple(parts) => format!("[{}]", list(parts, ", ")?),
            &Operand::Register(register) if is_written => {
                self.outputs.push(register);
                self.placeholder("=", e.register_type(register).bits())?
            }
            &Operand::Register(register) => self.input(e.register(register))?,
            &Operand::Not(register) => format!("!{}", self.input(e.register(register))?),
            &Operand::Special(register) => self.input(e.platform.special_register(e, register))?,
            Operand::AddressOf(address) => self.input(e.address_value(address, 64))?,
            Operand::Memory(address) => format!("[{}]", self.address(address)?),
            Operand::Minus(_) | Operand::Selected(..) => return Err(refusal("a part of a register")),
        })
    }

    fn address(&mut self, address @ &Address { base, offset }: &Address) -> Result<String> {
        let e = self.e;
        Ok(match base {
            Base::Register(register) => format!("{}+{offset}", self.input(e.register(register))?),
            // By its name, a parameter can stay where it is.
            Base::Variable(id) if matches!(e.program.variables[id].storage, Storage::KernelParameter(_)) => {
                format!("{}+{offset}", e.program.variables[id].name.replace('$', "$$"))
            }
            _ => self.input(e.address_value(address, 64))?,
        })
    }

    fn input(&mut self, value: Value<'c>) -> Result<String> {
        self.inputs.push(self.e.to_bits(value));
        self.placeholder("", value.bits())
    }

    fn placeholder(&mut self, prefix: &str, bits: u32) -> Result<String> {
        let class = match bits {
            1 => 'b',
            16 => 'h',
            32 => 'r',
            64 => 'l',
            _ => return Err(refusal(&format!("a register of {bits} bits"))),
        };
        self.constraints.push(format!("{prefix}{class}"));
        Ok(format!("${}", self.constraints.len() - 1))
    }
}
