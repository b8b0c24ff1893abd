//! What is known of a kernel before it is compiled.

use ptx_abi::launch::{MAX_PARAMETER_BYTES, max_threads};
use ptx_abi::{CompileError, ErrorKind, Parameter};
use ptx_parser::index::EntryKind;
use ptx_parser::{Header, Tuning};

use super::Program;
use super::slice::Slice;
use super::symbols::Place;
use crate::Error;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelInfo {
    pub parameters: Vec<Parameter>,
    /// `.maxntid`, `.reqntid` and the like.
    pub tuning: Tuning,
    /// That of the kernel's unit. Its `architecture` is what CUDA reports as the kernel's PTX version.
    pub header: Header,
}

impl KernelInfo {
    /// The most threads that its directives allow a block.
    pub fn max_threads(&self) -> u32 {
        max_threads(self.tuning.required_threads.or(self.tuning.max_threads))
    }

    /// Whether its directives allow a block that is within CUDA's limits.
    pub fn allows(&self, block: [u32; 3]) -> bool {
        block.iter().product::<u32>() <= self.max_threads()
            && self.tuning.required_threads.is_none_or(|only| only == block)
    }
}

impl Program {
    /// The names of the kernels, in the order of the text.
    pub fn kernels(&self) -> impl Iterator<Item = &str> {
        let places = self.symbols.prevailing().filter(|&place| self.symbols.entry(place).kind == EntryKind::Kernel);
        // Of private kernels with one name, the host can reach only the first.
        let places = places.filter(|&place| self.kernel_place(self.symbols.name(place)).ok() == Some(place));
        places.map(|place| self.symbols.name(place))
    }

    /// Parses a kernel's signature. It fails with [`Error::NoKernel`] if there is no kernel of this name.
    pub fn kernel(&self, name: &str) -> Result<KernelInfo, Error> {
        let place = self.kernel_place(name)?;
        let unit = &self.symbols.units[place.unit];
        let head = self.symbols.entry(place).function_head(&unit.text)?;
        let layout = head.signature.parameter_layout();
        if layout.size > MAX_PARAMETER_BYTES.into() {
            let message = format!("its parameters take {} bytes, and the limit is {MAX_PARAMETER_BYTES}", layout.size);
            let error = CompileError::new(ErrorKind::Invalid, message).at(head.location.line);
            return Err(Error::Compile { kernel: name.to_owned(), error });
        }
        let parameters = layout.offsets.iter().zip(&head.signature.parameters);
        let parameters =
            parameters.map(|(&offset, each)| Parameter { offset: offset as u32, size: each.size() as u32 });
        Ok(KernelInfo { parameters: parameters.collect(), tuning: head.tuning, header: unit.index.header })
    }

    /// False only if the kernel has no static shared memory, which is then known without a worker. It reads all the
    /// text that the kernel reaches.
    pub fn may_declare_shared(&self, kernel: &str) -> Result<bool, Error> {
        let declares = |before: &str| {
            let word =
                &before[before.trim_end_matches(|it: char| it.is_ascii_alphanumeric() || "_.:".contains(it)).len()..];
            let is_modifier = word.starts_with(|it: char| it.is_ascii_alphabetic()) && !word.contains(':');
            !is_modifier && !before.trim_end().ends_with(".extern")
        };
        Ok(Slice::of(self, kernel)?
            .texts()
            .any(|text| text.match_indices(".shared").any(|(at, _)| declares(&text[..at]))))
    }

    pub(super) fn kernel_place(&self, name: &str) -> Result<Place, Error> {
        self.symbols.find(name, |kind| kind == EntryKind::Kernel).ok_or_else(|| Error::NoKernel(name.to_owned()))
    }
}
