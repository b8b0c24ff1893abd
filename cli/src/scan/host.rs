//! What an executable, a library or an object file asks of the linker and the loader.

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use anyhow::Result;
use library_manifest::{FileName, Library};
use object::LittleEndian as Le;
use object::elf::{self, FileHeader64};
use object::read::elf::{Dyn, FileHeader, Sym};

use super::elf::Linkage;

const SYSTEM_FOLDERS: [&str; 6] =
    ["/usr/local/lib", "/usr/lib/x86_64-linux-gnu", "/lib/x86_64-linux-gnu", "/usr/lib64", "/lib64", "/usr/lib"];

/// How the functions of the driver and the runtime are named, before a capital. The first that fits counts.
const FUNCTION_PREFIXES: [&str; 2] = ["cuda", "cu"];

/// Beside those of the manifest, NVIDIA's libraries whose contents do not matter: those that Carmine supplies, and
/// the compilers, which launch nothing.
const WORKING: &[&str] =
    &["cuda", "cudadevrt", "cudart", "nvidia-ml", "nvrtc", "nvrtc-builtins", "nvJitLink", "nvvm", "nvfatbin"];

/// How the names of the other parts of NVIDIA's driver start. They drive its hardware, so there is nothing to judge.
const DRIVER_PARTS: &[&str] = &["nvcuvid", "nvidia-", "nvoptix"];

fn stem(library: &str) -> Option<&str> {
    FileName::parse(library).map(|file| file.name)
}

/// Any other library is judged by the kernels that it holds, whoever made it.
pub fn is_judged_by_name(library: &str) -> bool {
    let works = |file: FileName| WORKING.contains(&file.name) || Library::replacing(file).is_some();
    is_missing(library) || FileName::parse(library).is_some_and(works)
}

pub fn is_missing(library: &str) -> bool {
    let is_driver_part = |stem: &str| DRIVER_PARTS.iter().any(|start| stem.starts_with(start));
    stem(library).is_some_and(|stem| is_driver_part(stem) && !WORKING.contains(&stem))
}

#[derive(Default)]
pub struct Host {
    pub soname: Option<String>,
    pub needed: Vec<String>,
    /// The undefined symbols that are named like CUDA's.
    pub imports: BTreeSet<String>,
    rpath: String,
    runpath: String,
}

impl Host {
    /// `None` for anything but an x86-64 ELF file.
    pub fn read(file: &[u8]) -> Result<Option<Self>> {
        let Some(header) = FileHeader64::<Le>::parse(file).ok().filter(|it| it.e_machine(Le) == elf::EM_X86_64) else {
            return Ok(None);
        };
        let Linkage { entries, symbols, strings } = Linkage::read(header, file)?;
        let mut host = Self::default();
        for entry in entries.iter().filter(|entry| entry.is_string(Le)) {
            let text = String::from_utf8_lossy(entry.string(Le, strings)?).into_owned();
            match entry.tag32(Le) {
                Some(elf::DT_NEEDED) => host.needed.push(text),
                Some(elf::DT_SONAME) => host.soname = Some(text),
                Some(elf::DT_RPATH) => host.rpath = text,
                Some(elf::DT_RUNPATH) => host.runpath = text,
                _ => {}
            }
        }
        for symbol in symbols.iter().filter(|symbol| symbol.is_undefined(Le)) {
            let name = String::from_utf8_lossy(symbol.name(Le, strings)?);
            let rest = FUNCTION_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix));
            if rest.is_some_and(|rest| rest.starts_with(char::is_uppercase)) || Library::of_function(&name).is_some() {
                host.imports.insert(name.into_owned());
            }
        }
        Ok(Some(host))
    }

    /// The parts of NVIDIA's driver that it needs and Carmine has no replacement for.
    pub fn missing_libraries(&self) -> impl Iterator<Item = &str> {
        self.needed.iter().map(String::as_str).filter(|library| is_missing(library))
    }

    /// The major release of the shared runtime that it needs.
    pub fn runtime_major(&self) -> Option<&str> {
        let runtime = self.needed.iter().find(|library| stem(library) == Some("cudart"))?;
        runtime.split_once(".so.")?.1.split('.').next()
    }

    /// Searches as the loader would. `origin` is the folder of the file that needs the library.
    pub(super) fn find(&self, library: &str, origin: Option<&Path>) -> Option<PathBuf> {
        let rpath = if self.runpath.is_empty() { self.rpath.as_str() } else { "" };
        let search_path = env::var("LD_LIBRARY_PATH").unwrap_or_default();
        let expand = |folder: &str| match folder.strip_prefix("$ORIGIN").or_else(|| folder.strip_prefix("${ORIGIN}")) {
            Some(rest) => Some(origin?.join(rest.trim_start_matches('/'))),
            None => Some(PathBuf::from(folder)),
        };
        let folders = [rpath, &search_path, &self.runpath].into_iter().flat_map(|list| list.split(':'));
        let folders = folders.filter(|folder| !folder.is_empty()).chain(SYSTEM_FOLDERS).filter_map(expand);
        folders.map(|folder| folder.join(library)).find(|path| path.is_file())
    }
}
