//! Lets a library or program from Debian's newest suites load on glibc 2.36, from whatever prefix it is in.
//!
//! What those libraries want of a later glibc are new versions of old functions: `fmod` without its SVID wrapper, or
//! `strtol` and `sscanf` that also read binary numbers, or `inet_ntop` with a check of its buffer's size. So the
//! library is pointed at the first version of each. A function that has no first version would be missed only when it
//! is called, so [`check_loads`] looks for those.

use std::path::Path;
use std::process::Command;
use std::{fs, iter};

use anyhow::{Context, Result, anyhow, bail};
use object::LittleEndian as LE;
use object::elf::{self, Dyn64, FileHeader64, Sym64, Vernaux, Verneed};
use object::pod::{self, Pod};
use object::read::elf::FileHeader;

const NEWEST_MINOR: u32 = 36;
const FIRST_VERSION: &[u8] = b"GLIBC_2.2.5";
const C23_PREFIX: &[u8] = b"__isoc23_";
/// Each is the plain function with one more parameter at the end.
const FORTIFIED: [&[u8]; 2] = [b"__inet_ntop_chk", b"__inet_pton_chk"];
const OWN_FOLDER: &[u8] = b"$ORIGIN\0";
const SYSTEM_LIB: &[u8] = b"/usr/lib/x86_64-linux-gnu";
const PREFIX_LIB: &[u8] = b"$ORIGIN/../lib\0";

pub fn adapt(path: &Path) -> Result<()> {
    let mut library = Library(fs::read(path)?);
    if !library.0.starts_with(&elf::ELFMAG) {
        return Ok(());
    }
    let relocated = library.relocate_run_path()?;
    let unused_string = library.ask_for_first_versions()?;
    if let Some(unused_string) = unused_string {
        library.use_plain_names()?;
        if !relocated {
            library.search_own_folder(unused_string)?;
        }
    }
    if relocated || unused_string.is_some() {
        fs::write(path, library.0)?;
    }
    Ok(())
}

/// Has the system's loader find all that the library needs, and bind every symbol.
pub fn check_loads(library: &Path) -> Result<()> {
    let mut ldd = Command::new("ldd");
    ldd.arg("--function-relocs").arg(library).env("LC_ALL", "C").env_remove("LD_PRELOAD");
    // The libraries of a prefix hand their folder down to those that they load.
    let output =
        ldd.env("LD_LIBRARY_PATH", library.parent().unwrap_or(library)).output().context("cannot start ldd")?;
    let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if let Some(line) = report.lines().find(|line| line.contains("not found") || line.contains("undefined symbol")) {
        bail!(
            "Debian's {} does not load on this system ({}); install ROCm from AMD or from your distribution",
            library.file_name().unwrap_or_default().display(),
            line.trim()
        );
    }
    Ok(())
}

fn is_too_new(version: &[u8]) -> bool {
    let Some(version) = str::from_utf8(version).ok().and_then(|name| name.strip_prefix("GLIBC_")) else { return false };
    match version.split('.').nth(1) {
        Some(minor) => minor.parse().is_ok_and(|minor: u32| minor > NEWEST_MINOR),
        // A mark of a bug fix in the loader. Packed relocations are a real need, which 2.36 meets.
        None => version != "ABI_DT_RELR",
    }
}

struct Library(Vec<u8>);

/// File offsets.
struct Section {
    start: usize,
    end: usize,
    strings: usize,
}

impl Library {
    /// Returns a string that nothing refers to any more, if anything changed.
    fn ask_for_first_versions(&mut self) -> Result<Option<usize>> {
        let Some(section) = self.section(elf::SHT_GNU_VERNEED)? else { return Ok(None) };
        let mut versions = Vec::new();
        for file in self.chain::<Verneed<LE>>(section.start, |file| file.vn_next.get(LE)) {
            let first = file + self.at::<Verneed<LE>>(file)?.vn_aux.get(LE) as usize;
            versions.extend(self.chain::<Vernaux<LE>>(first, |version| version.vna_next.get(LE)));
        }
        let mut named = Vec::new();
        for offset in versions {
            let version = *self.at::<Vernaux<LE>>(offset)?;
            named.push((offset, version, self.string(&section, version.vna_name.get(LE)).to_vec()));
        }
        let mut unused_string = None;
        for (offset, old, _) in named.iter().filter(|(.., name)| is_too_new(name)) {
            let (_, first, _) =
                named.iter().find(|(.., name)| name == FIRST_VERSION).context("no old version is named")?;
            *self.at(*offset)? = Vernaux { vna_name: first.vna_name, vna_hash: first.vna_hash, ..*old };
            unused_string = Some(old.vna_name.get(LE) as usize);
        }
        Ok(unused_string)
    }

    /// The plain name is a part of the other one.
    fn use_plain_names(&mut self) -> Result<()> {
        let section = self.section(elf::SHT_DYNSYM)?.context("no dynamic symbols")?;
        for offset in (section.start..section.end).step_by(size_of::<Sym64<LE>>()) {
            let name = self.at::<Sym64<LE>>(offset)?.st_name.get(LE);
            let text = self.string(&section, name);
            if text.starts_with(C23_PREFIX) {
                self.at::<Sym64<LE>>(offset)?.st_name.set(LE, name + C23_PREFIX.len() as u32);
            } else if FORTIFIED.contains(&text) {
                let end = section.strings + name as usize + text.len() - "_chk".len();
                *self.at::<u8>(end)? = 0;
                self.at::<Sym64<LE>>(offset)?.st_name.set(LE, name + "__".len() as u32);
            }
        }
        Ok(())
    }

    /// Turns a search of the system's folders into one of the prefix's `lib`, and tells whether there was one.
    fn relocate_run_path(&mut self) -> Result<bool> {
        let Some(section) = self.section(elf::SHT_DYNAMIC)? else { return Ok(false) };
        for offset in (section.start..section.end).step_by(size_of::<Dyn64<LE>>()) {
            let entry = *self.at::<Dyn64<LE>>(offset)?;
            let path = entry.d_val.get(LE) as u32;
            if entry.d_tag.get(LE) == u64::from(elf::DT_RUNPATH) && self.string(&section, path).starts_with(SYSTEM_LIB)
            {
                self.at::<Dyn64<LE>>(offset)?.d_tag.set(LE, elf::DT_RPATH.into());
                self.0[section.strings + path as usize..][..PREFIX_LIB.len()].copy_from_slice(PREFIX_LIB);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// GNU ld leaves spare entries at the end of the dynamic section. A library that has none makes do with the search
    /// path of the one that loads it, which `DT_RPATH` hands down.
    fn search_own_folder(&mut self, unused_string: usize) -> Result<()> {
        let section = self.section(elf::SHT_DYNAMIC)?.context("no dynamic section")?;
        let entry_size = size_of::<Dyn64<LE>>();
        for offset in (section.start..section.end - entry_size).step_by(entry_size) {
            let entry = self.at::<Dyn64<LE>>(offset)?;
            if entry.d_tag.get(LE) == u64::from(elf::DT_NULL) {
                entry.d_tag.set(LE, elf::DT_RPATH.into());
                entry.d_val.set(LE, unused_string as u64);
                self.0[section.strings + unused_string..][..OWN_FOLDER.len()].copy_from_slice(OWN_FOLDER);
                break;
            }
        }
        Ok(())
    }

    fn section(&self, kind: u32) -> Result<Option<Section>> {
        let headers = FileHeader64::<LE>::parse(&*self.0)?.section_headers(LE, &*self.0)?;
        Ok(headers.iter().find(|header| header.sh_type.get(LE) == kind).and_then(|header| {
            let start = header.sh_offset.get(LE) as usize;
            let strings = headers.get(header.sh_link.get(LE) as usize)?.sh_offset.get(LE) as usize;
            Some(Section { start, end: start + header.sh_size.get(LE) as usize, strings })
        }))
    }

    /// The offsets of a list whose members each give the distance to the next, or 0.
    fn chain<T: Pod>(&mut self, first: usize, distance: impl Fn(&T) -> u32) -> Vec<usize> {
        let next = |&offset: &usize| Some(offset + distance(self.at(offset).ok()?) as usize).filter(|&it| it != offset);
        iter::successors(Some(first), next).collect()
    }

    fn string(&self, section: &Section, offset: u32) -> &[u8] {
        let rest = self.0.get(section.strings + offset as usize..).unwrap_or_default();
        rest.split(|&byte| byte == 0).next().unwrap_or_default()
    }

    fn at<T: Pod>(&mut self, offset: usize) -> Result<&mut T> {
        let found = self.0.get_mut(offset..).and_then(|bytes| pod::from_bytes_mut(bytes).ok());
        found.map(|(value, _)| value).ok_or_else(|| anyhow!("the file ends before offset {offset}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::CommandExt;

    #[test]
    fn a_function_that_the_system_lacks_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let build = |callee: &str| {
            let (source, library) = (folder.path().join("a.c"), folder.path().join("liba.so"));
            fs::write(&source, format!("int {callee}(void); int f(void) {{ return {callee}(); }}")).unwrap();
            Command::new("cc").args(["-shared", "-fPIC", "-o"]).args([&library, &source]).run().unwrap();
            library
        };
        check_loads(&build("getpid")).unwrap();
        assert!(check_loads(&build("from_the_future")).unwrap_err().to_string().contains("from_the_future"));
    }
}
