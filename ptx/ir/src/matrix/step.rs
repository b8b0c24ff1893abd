//! The instructions that only the passes for matrix kernels make.

use std::rc::Rc;

use ptx_parser::StateSpace;
use ptx_parser::instruction::matrix::Element;

use super::Core;
use crate::{Action, Instruction, Operand, RegisterId};

#[derive(Clone, Debug, PartialEq)]
pub struct FragmentStep {
    pub op: FragmentOp,
    pub results: Vec<Operand>,
    pub arguments: Vec<Operand>,
}

/// Operands are given as `results = arguments`. The first two need all lanes of the core's warp or wave.
#[derive(Clone, Debug, PartialEq)]
pub enum FragmentOp {
    /// `sums... = {left...}, {right...}, {sums...}`: a product of lines of 16 or 32 bytes, with every operand in the
    /// core's layout. A sink stands for a sum that nobody wants.
    Multiply(Core, Factors),
    /// `value = value, lane`: reads the lane that the list names for this one, which `lane` holds too. A list of 32
    /// counts within each warp, and one of 64 across the wave.
    Permute(Rc<[u8]>),
    /// `= condition, (address, {words...})...`: stores of so many bytes each, by the lanes whose condition holds.
    StoreIf(Option<StateSpace>, Rc<[usize]>),
    /// `= words...`: all of these must have been made by now. It costs no instruction.
    Anchor,
    /// `value = value`, which LLVM then cannot take apart, nor take out of a loop if it `stays`.
    Hide { stays: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Factors {
    pub left: Element,
    pub right: Element,
    /// The integer sum is clamped.
    pub saturate: bool,
}

impl Factors {
    /// What the products are added in.
    pub fn sum(self) -> ptx_parser::ScalarType {
        match self.left {
            Element::F64 => ptx_parser::ScalarType::F64,
            element if element.is_integer() => ptx_parser::ScalarType::B32,
            _ => ptx_parser::ScalarType::F32,
        }
    }
}

impl FragmentOp {
    pub(crate) fn with(self, results: &[RegisterId], arguments: Vec<Operand>, line: u32) -> Instruction {
        let results = results.iter().map(|&result| result.into()).collect();
        Instruction { action: Action::Fragment(FragmentStep { op: self, results, arguments }), line }
    }
}

pub(super) fn vector<'a>(values: impl IntoIterator<Item = &'a RegisterId>) -> Operand {
    Operand::Vector(values.into_iter().map(|&value| value.into()).collect())
}
