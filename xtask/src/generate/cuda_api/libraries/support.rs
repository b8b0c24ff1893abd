//! Measures the libraries' support. A function counts when it is exported with a body and a test calls it.
//!
//! Macros make many of the bodies and many of the calls. So the bodies are read from the built library, and the calls
//! from the test programs as the preprocessor leaves them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use library_manifest::{LIBRARIES, Library};
use object::read::{File, Object, ObjectSection, ObjectSymbol};

use crate::generate::cuda_api;
use crate::setup;
use crate::shell::{CommandExt, workspace};
use crate::tree;

pub struct Support {
    pub library: &'static Library,
    pub supported: BTreeSet<String>,
    pub refused: BTreeSet<String>,
}

pub fn measure() -> Result<Vec<Support>> {
    let path = tree::libraries()?;
    let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let file = File::parse(&*bytes)?;
    // See `export.rs` in `carmine-libraries`.
    let refusals = file.section_by_name(".carmine.refusals").context("the library lists no refusals")?;
    let refusals: BTreeSet<&str> = str::from_utf8(refusals.data()?)?.split('\0').collect();
    let exports = file.dynamic_symbols().filter(ObjectSymbol::is_definition).filter_map(|symbol| symbol.name().ok());
    let exports: Vec<&str> = exports.collect();
    let called = called(&workspace().join("tests/libraries"))?;

    let measure = |library: &'static Library| {
        let own = || exports.iter().filter_map(|&export| Some((export, function_of(library, export)?.to_owned())));
        let bodies: BTreeSet<_> = own().filter(|(export, _)| !refusals.contains(export)).map(|(_, it)| it).collect();
        let refused = own().map(|(_, function)| function).filter(|function| !bodies.contains(function)).collect();
        // A header's inline function adds a struct's size to the call of its `_internal` twin.
        let is_called = |name: &String| called.contains(name.trim_end_matches("_internal"));
        let (supported, untested): (BTreeSet<_>, _) = bodies.into_iter().partition(is_called);
        let title = library.title;
        ensure!(untested.is_empty(), "no program in tests/libraries calls these functions of {title}: {untested:?}");
        Ok(Support { library, supported, refused })
    };
    LIBRARIES.into_iter().map(measure).collect()
}

/// The `NAME` of `libcublas__NAME`, or of `libcublas_12__NAME`.
fn function_of<'a>(library: &Library, export: &'a str) -> Option<&'a str> {
    let (release, function) = export.strip_prefix("lib")?.strip_prefix(library.name())?.split_once("__")?;
    release.bytes().all(|byte| byte == b'_' || byte.is_ascii_digit()).then_some(function)
}

/// The words of the programs in a folder and of their own headers. Those in strings count, for `dlsym`.
fn called(folder: &Path) -> Result<BTreeSet<String>> {
    let mut words = BTreeSet::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            words.extend(called(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "cpp" || extension == "cu") {
            // A program may have parts for an older release.
            let ages = if fs::read_to_string(&path)?.contains("\n#if") { 0..2 } else { 0..1 };
            for age in ages {
                words.extend(own_words(&preprocess(&path, age)?).map(str::to_owned));
            }
        }
    }
    Ok(words)
}

/// With each library's newest headers, or those that are `age` releases older.
fn preprocess(program: &Path, age: usize) -> Result<String> {
    let headers = LIBRARIES.iter().filter_map(|library| library.headers.get(age).or(library.headers.last()));
    let folders = headers.map(|headers| setup::component(headers.folder).join("include"));
    let includes = folders.chain([cuda_api::include(13)]).flat_map(|folder| [PathBuf::from("-isystem"), folder]);
    let mut compiler = Command::new(setup::component("llvm").join("bin/clang++"));
    compiler.args(["-E", "-w", "-std=c++17", "-xc++"]).args(includes).arg(program).read()
}

/// Leaves out the lines of system headers, which a marker such as `# 12 "cublas_api.h" 3` begins.
fn own_words(preprocessed: &str) -> impl Iterator<Item = &str> {
    let mut is_own = true;
    let lines = preprocessed.lines().filter(move |line| {
        if let Some((_, flags)) = line.strip_prefix("# ").and_then(|marker| marker.rsplit_once('"')) {
            is_own = !flags.contains('3');
        }
        is_own
    });
    lines.flat_map(|line| line.split(|character: char| !character.is_ascii_alphanumeric() && character != '_'))
}
