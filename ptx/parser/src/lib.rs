//! Parses and indexes PTX.
//!
//! The syntax tree borrows its names from the text. Instructions come out typed: each [`Op`] holds what the opcode
//! and its modifiers mean, and no operand, so later stages keep it as it is and only resolve the operands.
//!
//! Programs carry hundreds of megabytes of PTX and run a few kernels of it, so the [`index`] finds a module's items
//! without parsing them, and [`parse_fragments`] parses only those that were picked.

mod ast;
pub mod index;
pub mod instruction;
mod keyword;
mod layout;
mod operand;
mod parse;
mod scan;
mod special;
mod types;
mod variable;

pub use ast::*;
pub use instruction::{Op, Unsupported};
pub use keyword::Keyword;
pub use layout::{Contents, ParameterLayout};
pub use operand::*;
pub use parse::{SyntaxError, check, check_each, parse, parse_fragments, version_of};
pub use special::*;
pub use types::*;
pub use variable::*;
