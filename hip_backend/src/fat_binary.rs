//! Asks HIP whether a library that clang built has kernels for a GPU. Launching one that it lacks ends the process.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use object::read::elf::ElfFile64;
use object::read::{ReadCache, ReadRef};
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
        let Some((offset, targets)) = first_bundle(&path)? else { return Ok(true) };
        // HIP would unpack the code of every processor, which for RCCL is over a gigabyte.
        let own = self.identity()?.target;
        if targets.iter().any(|target| target.split(':').all(|part| own.split(':').any(|ours| ours == part))) {
            return self.activate().map(|()| true);
        }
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

/// Its address, and the targets that it is known to have. Each source file has a bundle, and all of them have code for
/// the same processors.
fn first_bundle(library: &Path) -> io::Result<Option<(u64, Vec<String>)>> {
    // Enough for the first block of a compressed one.
    const START: u64 = 256 << 10;
    let data = ReadCache::new(File::open(library)?);
    let file = ElfFile64::<LittleEndian, _>::parse(&data).map_err(io::Error::other)?;
    let first = || {
        let section = file.section_by_name(".hip_fatbin")?;
        let (offset, size) = section.file_range().filter(|&(_, size)| size != 0)?;
        let targets = (&data).read_bytes_at(offset, size.min(START)).ok().and_then(compressed_targets);
        Some((section.address(), targets.unwrap_or_default()))
    };
    Ok(first())
}

/// Reads the table at the start of a bundle that zstd has compressed. A target is spelt as in `gfx90a:xnack-`.
fn compressed_targets(bundle: &[u8]) -> Option<Vec<String>> {
    // The magic, the version and the method are followed by sizes and a hash.
    let frame = match bundle.get(..8)? {
        b"CCOB\x02\0\x01\0" => bundle.get(24..)?,
        b"CCOB\x03\0\x01\0" => bundle.get(32..)?,
        _ => return None,
    };
    let mut table = [0; 4096];
    zstd::Decoder::with_buffer(frame).ok()?.read_exact(&mut table).ok()?;
    let (count, mut rest) = table.strip_prefix(b"__CLANG_OFFLOAD_BUNDLE__")?.split_first_chunk()?;
    let mut targets = Vec::new();
    for _ in 0..u64::from_le_bytes(*count) {
        // Each entry starts with its code's offset and size.
        let (length, name) = rest.get(16..)?.split_first_chunk()?;
        let (name, next) = name.split_at_checked(u64::from_le_bytes(*length) as usize)?;
        targets.extend(str::from_utf8(name).ok()?.split_once("amdhsa--").map(|(_, target)| target.to_owned()));
        rest = next;
    }
    Some(targets)
}
