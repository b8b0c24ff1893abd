//! Collects units of PTX into a [`Program`].

use std::sync::OnceLock;

use ptx_container::{Format, Inventory};
use ptx_ir::Rejection;
use ptx_parser::index::Index;

use super::Program;
use super::symbols::{Symbols, Unit};
use crate::{CAPABILITY, Error};

/// The state behind `cuLinkCreate`. A failed call leaves it as it was.
#[derive(Default)]
pub struct Linker {
    units: Vec<Unit>,
}

impl Linker {
    /// Adds an image's PTX. Text is checked, as its author may be waiting to hear; what came out of a container was
    /// written by a compiler, may be huge, and is only indexed.
    pub fn add(&mut self, image: &[u8]) -> Result<(), Error> {
        self.add_checked(image).map(drop)
    }

    /// Returns the first call in text to a function that the text does not define.
    fn add_checked(&mut self, image: &[u8]) -> Result<Option<Rejection>, Error> {
        let (is_text, mut undefined) = (Format::of(image) == Format::Text, None);
        let unit = |text: String| {
            // The parser has better words for a syntax error than the index.
            let explain = |error| is_text.then(|| ptx_parser::check(&text).err()).flatten().unwrap_or(error);
            let index = Index::new(&text).map_err(explain)?;
            if is_text {
                let verdict = ptx_ir::check_unit(&text, &index)?;
                undefined = verdict.undefined;
                verdict.invalid.map_or(Ok(()), |rejection| Err(Error::Rejected(rejection)))?;
            }
            Unit::new(text, index)
        };
        let units = ptx_container::extract_ptx(image, CAPABILITY)?.into_iter().map(unit);
        self.units.extend(units.collect::<Result<Vec<_>, _>>()?);
        Ok(undefined)
    }

    /// Adds those of the images that have PTX. NVIDIA's device runtime is linked in whether or not it is used, and need
    /// not have any.
    pub(super) fn add_all(&mut self, images: &[&[u8]]) -> Result<(), Error> {
        let mut others = Inventory::default();
        for image in images {
            match self.add_checked(image) {
                Err(Error::NoPtx(ptx_container::Error::NoPtx(held))) => others.extend(held.members().iter().copied()),
                Ok(Some(undefined)) if images.len() == 1 => return Err(Error::Rejected(undefined)),
                result => _ = result?,
            }
        }
        if self.units.is_empty() { Err(ptx_container::Error::NoPtx(others).into()) } else { Ok(()) }
    }

    /// Resolves names between the units. A name that none defines fails only the kernels that reach it.
    pub fn link(self) -> Result<Program, Error> {
        Ok(Program { symbols: Symbols::new(self.units)?, indirect_targets: OnceLock::new() })
    }
}
