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

/// An object that imports this many of a library's functions offers them to its own callers, as a framework does, and
/// a run reaches few of them. PyTorch imports 83 to 145 from each.
const FRAMEWORK_IMPORTS: usize = 50;

/// A function that an object imports from a library that Carmine replaces.
pub struct Import {
    pub library: &'static Library,
    pub function: String,
    pub is_supported: bool,
}

/// `replacements` is the folder of Carmine's libraries. What is not a linked ELF file with sections imports nothing.
pub fn imports(object: &[u8], replacements: &Path) -> Vec<Import> {
    let imports = ElfFile64::<LittleEndian>::parse(object).and_then(|elf| elf.imports()).unwrap_or_default();
    let mut exported = BTreeMap::new();
    let judge = |import: &object::Import| {
        let function = str::from_utf8(import.name()).ok()?;
        // Only a symbol's version tells a name that we do not know from one of the program's own.
        let (library, is_known) = match FileName::parse(str::from_utf8(import.library()).ok()?) {
            None => (Library::of_function(function)?, true),
            Some(file) => {
                let library = Library::of_file(file)?;
                let soname = library.soname_for(file)?;
                let exports = exported.entry(soname).or_insert_with(|| exports(&replacements.join(soname)));
                (library, exports.as_ref()?.contains(import.name()))
            }
        };
        Some(Import { library, function: function.into(), is_supported: is_known && !is_refused(function) })
    };
    imports.iter().filter_map(judge).collect()
}

/// Whether an object with these imports is better served by NVIDIA's library. Any other object is taken to call all
/// that it imports, but a framework does not give up AMD's tuned routines for a tenth of its functions.
pub fn needs_original(imports: &[Import], library: &Library) -> bool {
    let own = || imports.iter().filter(|import| import.library.title == library.title);
    let tolerated = if own().count() < FRAMEWORK_IMPORTS { 0 } else { own().count() / 10 };
    own().filter(|import| !import.is_supported).count() > tolerated
}

fn exports(library: &Path) -> Option<BTreeSet<Vec<u8>>> {
    let file = fs::read(library).ok()?;
    let exports = ElfFile64::<LittleEndian>::parse(&*file).ok()?.exports().ok()?;
    Some(exports.iter().map(|export| export.name().to_vec()).collect())
}

#[cfg(test)]
mod tests {
    use library_manifest::{CUDNN, CUSOLVER};

    use super::*;

    #[test]
    fn only_a_framework_does_without_some_of_its_imports() {
        let imports = |count: usize, lacking: usize| {
            let import = |index| Import { library: &CUSOLVER, function: String::new(), is_supported: index >= lacking };
            Vec::from_iter((0..count).map(import))
        };
        let needs = |(count, lacking)| needs_original(&imports(count, lacking), &CUSOLVER);
        assert_eq!([(20, 0), (20, 1), (145, 14), (145, 15)].map(needs), [false, true, false, true]);
        assert!(!needs_original(&imports(20, 20), &CUDNN));
    }
}
