//! Decoded instructions, in a form that no longer depends on the generation.

mod counter;
mod memory;
mod operand;
mod registers;
mod scalar;
mod vector;

pub use counter::*;
pub use memory::*;
pub use operand::*;
pub use registers::*;
pub use scalar::*;
pub use vector::*;

#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    /// LLVM's name for it, without an encoding suffix.
    pub mnemonic: &'static str,
    /// In bytes, with any literal.
    pub size: u32,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Scalar(Scalar),
    Control(Control),
    ScalarLoad(ScalarLoad),
    Vector(Vector),
    /// Two operations that both read before either writes: a dual issue, or the halves of a packed instruction.
    Pair(Vector, Vector),
    /// A vector operation done once, whatever EXEC holds, on scalar registers.
    Uniform(Vector),
    Lane(Lane),
    Access(Access),
    Matrix(Matrix),
}
