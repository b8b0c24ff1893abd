//! Finds the parts of a local variable that only ever hold a copy of a kernel's parameter, or a table of constants.
//!
//! nvcc makes such copies of whatever is indexed. A byte that is read before it is stored has no defined value, so it
//! does not matter whether the stores come first.

use inkwell::module::{Linkage, Module};
use inkwell::values::{FunctionValue, InstructionOpcode as Opcode};

use super::Part;
use crate::emit::{Emitter, Space, Value};
use crate::llvm::Node;
use crate::optimize::{kernel, value, without_constant_offset};

pub enum Source<'c> {
    /// The part starts this far into the kernel's arguments.
    Arguments(Value<'c>, u32),
    Table(Vec<u8>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Byte {
    Literal(u8),
    /// That at this offset in the arguments.
    Argument(i64),
    Unknown,
}

impl<'c> Source<'c> {
    pub fn of(e: &Emitter<'c>, part: &Part<'c>, function: FunctionValue<'c>) -> Option<Self> {
        part.indexed().next()?;
        let arguments = Value(function.get_first_param().filter(|_| function == kernel(e))?);
        let mut contents = vec![None; part.bytes.len()];
        for access in
            part.accesses.iter().filter(|access| !(access.node.is(Opcode::Load) && access.node.is_plain_access()))
        {
            let start = access.fixed.filter(|_| access.node.is_plain_access())? - part.bytes.start;
            for (at, place) in (0..access.bytes).zip(&mut contents[start as usize..]) {
                let byte = byte_of(access.node.operand(0), at, arguments.into(), &e.module, MOST_STEPS);
                if byte == Byte::Unknown || *place.get_or_insert(byte) != byte {
                    return None;
                }
            }
        }
        let literal = |byte: &Option<Byte>| match byte.unwrap_or(Byte::Literal(0)) {
            Byte::Literal(byte) => Some(byte),
            _ => None,
        };
        if let Some(table) = contents.iter().map(literal).collect() {
            return Some(Self::Table(table));
        }
        let mut starts = (0..).zip(contents).filter_map(|(at, byte)| match byte? {
            Byte::Argument(offset) => Some(u32::try_from(offset - at).ok()),
            _ => Some(None),
        });
        let start = starts.next()?.filter(|start| start + part.bytes.len() as u32 <= e.argument_bytes())?;
        starts.all(|other| other == Some(start)).then_some(Self::Arguments(arguments, start))
    }

    /// A pointer that is aligned to 16 bytes, and how far from it the part starts.
    pub fn place(self, e: &Emitter<'c>, part: &Part) -> (Value<'c>, u32) {
        match self {
            Self::Arguments(arguments, start) => (arguments, start),
            Self::Table(bytes) => {
                let start = part.bytes.start % 16;
                let contents = e.context.const_string(&[vec![0; start as usize], bytes].concat(), false);
                let table = e.module.add_global(contents.get_type(), Some(Space::Constant.into()), "");
                table.set_initializer(&contents);
                table.set_constant(true);
                table.set_linkage(Linkage::Private);
                table.set_alignment(16);
                (Value(table.as_pointer_value().into()), start)
            }
        }
    }
}

const MOST_STEPS: u32 = 12;

/// Where a byte of a value comes from.
fn byte_of<'c>(node: Node<'c>, at: u32, arguments: Node<'c>, module: &Module, steps: u32) -> Byte {
    let of = |index, at| byte_of(node.operand(index), at, arguments, module, steps - 1);
    let bytes = |node| Some(value(node).ty().element().bits()).filter(|bits| bits % 8 == 0).map(|bits| bits / 8);
    let shift = || Some(node.operand(1).constant().filter(|bits| bits % 8 == 0)? as u32 / 8);
    let traced = || {
        let Some(opcode) = node.opcode() else { return node.constant_byte(at, module).map(Byte::Literal) };
        let is_scalar = node.integer_bits().is_some();
        Some(match opcode {
            Opcode::Load if node.is_plain_access() => match without_constant_offset(node.operand(0)) {
                (base, offset) if base == arguments => Byte::Argument(offset + i64::from(at)),
                _ => Byte::Unknown,
            },
            Opcode::BitCast => bytes(node.operand(0)).map(|_| of(0, at))?,
            Opcode::Trunc if is_scalar => of(0, at),
            Opcode::ZExt if is_scalar && at >= bytes(node.operand(0))? => Byte::Literal(0),
            Opcode::ZExt | Opcode::SExt if is_scalar && at < bytes(node.operand(0))? => of(0, at),
            Opcode::LShr if at + shift()? < bytes(node)? => of(0, at + shift()?),
            Opcode::Shl => at.checked_sub(shift()?).map_or(Byte::Literal(0), |at| of(0, at)),
            Opcode::Or if is_scalar => match [of(0, at), of(1, at)] {
                [Byte::Literal(0), only] | [only, Byte::Literal(0)] => only,
                _ => Byte::Unknown,
            },
            Opcode::ExtractElement => of(0, node.operand(1).constant()? as u32 * bytes(node)? + at),
            Opcode::InsertElement if i64::from(at / bytes(node)?) == node.operand(2).constant()? => {
                of(1, at % bytes(node)?)
            }
            Opcode::InsertElement => of(0, at),
            _ => Byte::Unknown,
        })
    };
    (steps > 0 && bytes(node).is_some()).then(traced).flatten().unwrap_or(Byte::Unknown)
}
