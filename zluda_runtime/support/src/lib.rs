//! Which of the functions that a program imports Carmine supports. The loader and `carmine check` must agree on that.

#![forbid(unsafe_code)]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use library_manifest::{FileName, Library};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object};

/// Whether Carmine exports the function only to refuse it.
pub fn is_refused(function: &str) -> bool {
    static REFUSED: LazyLock<BTreeSet<&str>> =
        LazyLock::new(|| include_str!("generated/unsupported-functions.txt").lines().collect());
    REFUSED.contains(function)
}

/// A function that an object imports from one of NVIDIA's libraries, and that our replacement refuses or lacks.
pub struct Unsupported {
    pub library: &'static Library,
    pub function: String,
}

/// `replacements` is the folder of Carmine's libraries. What is not a linked ELF file with sections imports nothing.
pub fn unsupported_imports(object: &[u8], replacements: &Path) -> Vec<Unsupported> {
    let imports = ElfFile64::<LittleEndian>::parse(object).and_then(|elf| elf.imports()).unwrap_or_default();
    let mut exported = BTreeMap::new();
    let unsupported = |import: &object::Import| {
        let function = str::from_utf8(import.name()).ok()?;
        // Only a symbol's version tells a name that we do not know from one of the program's own.
        let Some(file) = FileName::parse(str::from_utf8(import.library()).ok()?) else {
            let library = Library::of_function(function).filter(|_| is_refused(function))?;
            return Some(Unsupported { library, function: function.into() });
        };
        let library = Library::of_file(file)?;
        let soname = library.soname_for(file)?;
        let exports = exported.entry(soname).or_insert_with(|| exports(&replacements.join(soname))).as_ref()?;
        let is_supported = exports.contains(import.name()) && !is_refused(function);
        (!is_supported).then(|| Unsupported { library, function: function.into() })
    };
    imports.iter().filter_map(unsupported).collect()
}

fn exports(library: &Path) -> Option<BTreeSet<Vec<u8>>> {
    let file = fs::read(library).ok()?;
    let exports = ElfFile64::<LittleEndian>::parse(&*file).ok()?.exports().ok()?;
    Some(exports.iter().map(|export| export.name().to_vec()).collect())
}
