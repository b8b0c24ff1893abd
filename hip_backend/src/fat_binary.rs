//! Asks HIP whether a library that clang built has kernels for a GPU. Launching one that it lacks ends the process.

use std::fs::File;
use std::io;
use std::path::Path;

use object::read::ReadCache;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};

use crate::error::released;
use crate::{Device, Result, imports, raw};

impl Device {
    /// `soname` names a library that is loaded. One that keeps its kernels elsewhere is taken to have them.
    ///
    /// This makes it the calling thread's device.
    pub fn can_run_kernels_of(self, soname: &str) -> Result<bool> {
        let Some((path, base)) = imports::loaded_libraries().into_iter().find(|(path, _)| path.ends_with(soname))
        else {
            return Ok(true);
        };
        let Some(offset) = first_bundle(&path)? else { return Ok(true) };
        let mut module = raw::hipModule_t::default();
        self.activate()?;
        // SAFETY: the bundle is part of a library that stays loaded, and nothing else has the module.
        unsafe {
            match raw::hipModuleLoadData(&mut module, (base + offset) as *const _) {
                Ok(()) => released(raw::hipModuleUnload(module)),
                Err(error)
                    if matches!(error.status(), Some(raw::hipErrorNoBinaryForGpu | raw::hipErrorInvalidImage)) =>
                {
                    return Ok(false);
                }
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }
}

/// Each source file has a bundle, and all of them have code for the same processors.
fn first_bundle(library: &Path) -> io::Result<Option<u64>> {
    let data = ReadCache::new(File::open(library)?);
    let file = ElfFile64::<LittleEndian, _>::parse(&data).map_err(io::Error::other)?;
    let bundles = file.section_by_name(".hip_fatbin").filter(|it| it.file_range().is_some_and(|(_, size)| size != 0));
    Ok(bundles.map(|section| section.address()))
}
