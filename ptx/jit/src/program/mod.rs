//! A loaded module. It owns a copy of its PTX, and never changes, so threads and contexts can share it.
//!
//! Loading only indexes, unless the image is plain text. A kernel's signature, a variable's initialiser and a
//! function's body are each parsed when they are asked for, so a fault in one leaves the others usable.

mod blocks;
mod kernel;
mod linker;
mod slice;
mod symbols;
mod variable;

use std::sync::OnceLock;

use ptx_container::HostBinary;

pub use blocks::Blocks;
pub use kernel::KernelInfo;
pub use linker::Linker;
use symbols::{Place, Symbols};
pub use variable::{Relocation, Variable, VariableKind};

use crate::Error;

pub struct Program {
    symbols: Symbols,
    /// The functions whose address is taken. Finding them reads all the text, so it waits for an indirect call.
    indirect_targets: OnceLock<Vec<Place>>,
}

impl Program {
    /// Loads PTX text, a fatbin, a cubin with embedded PTX, or what [`Program::to_image`] made.
    pub fn new(image: &[u8]) -> Result<Self, Error> {
        Self::linked(&[image])
    }

    /// Loads the images of relocatable device code as one module. Those without PTX are passed over, unless all are.
    pub fn linked(images: &[&[u8]]) -> Result<Self, Error> {
        let mut linker = Linker::default();
        linker.add_all(images)?;
        linker.link()
    }

    /// Loads each module of a file in turn: those of a host binary, or the one that any other image is.
    pub fn all_in(file: &[u8]) -> Result<impl Iterator<Item = Result<Self, Error>>, Error> {
        Ok(HostBinary::modules_in(file)?.into_iter().map(|images| Self::linked(&images)))
    }

    /// An image that loads as this program again: the output of `cuLinkComplete`.
    pub fn to_image(&self) -> Vec<u8> {
        ptx_container::bundle::write(&self.units().collect::<Vec<_>>())
    }

    /// The PTX of each unit.
    pub fn units(&self) -> impl Iterator<Item = &str> {
        self.symbols.units.iter().map(|unit| unit.text.as_str())
    }
}
