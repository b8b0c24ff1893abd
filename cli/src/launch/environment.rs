//! The variables that steer the dynamic loader, added to whatever the user has set.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{self, Path};
use std::process::{Command, ExitCode};

use anyhow::{Result, ensure};

#[derive(Default)]
pub struct Environment {
    preload: Vec<OsString>,
    audit: Vec<OsString>,
    search_first: Vec<OsString>,
    search_last: Vec<OsString>,
    settings: Vec<(&'static str, OsString)>,
}

impl Environment {
    pub fn preload(&mut self, library: &Path) -> Result<()> {
        match (library.parent(), library.file_name()) {
            // LD_PRELOAD splits at spaces and cannot escape them; LD_LIBRARY_PATH does not split there.
            (Some(folder), Some(name)) if folder.as_os_str().as_bytes().contains(&b' ') => {
                self.search_first(folder)?;
                self.preload.push(name.to_owned());
            }
            _ => self.preload.push(list_item(library)?),
        }
        Ok(())
    }

    /// Lets a library redirect the loader's searches.
    pub fn audit(&mut self, library: &Path) -> Result<()> {
        self.audit.push(list_item(library)?);
        Ok(())
    }

    /// Searches a folder for libraries before those that the user lists.
    pub fn search_first(&mut self, folder: &Path) -> Result<()> {
        self.search_first.push(list_item(folder)?);
        Ok(())
    }

    /// Searches a folder for libraries after those that the user lists.
    pub fn search_last(&mut self, folder: &Path) -> Result<()> {
        self.search_last.push(list_item(folder)?);
        Ok(())
    }

    pub fn set(&mut self, name: &'static str, value: impl Into<OsString>) {
        self.settings.push((name, value.into()));
    }

    /// Sets a variable unless the user has.
    pub fn set_default(&mut self, name: &'static str, value: &str) {
        if env::var_os(name).is_none() {
            self.set(name, value);
        }
    }

    /// Returns only if the program cannot start, with the status that a shell would give.
    pub fn exec(self, command_line: &[OsString]) -> ExitCode {
        let Some((program, args)) = command_line.split_first() else { return ExitCode::from(2) };
        let mut command = Command::new(program);
        command.args(args).envs(self.settings);
        // The user's preloads stay in front: sanitisers and tracers depend on being first.
        extend_list(&mut command, "LD_PRELOAD", &[], &self.preload);
        extend_list(&mut command, "LD_AUDIT", &[], &self.audit);
        extend_list(&mut command, "LD_LIBRARY_PATH", &self.search_first, &self.search_last);
        // AddressSanitizer would refuse to start behind our preloads, though they replace no allocator.
        extend_list(&mut command, "ASAN_OPTIONS", &["verify_asan_link_order=0".into()], &[]);
        let error = command.exec();
        eprintln!("carmine: cannot run {}: {error}", program.display());
        ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
    }
}

/// Absolute, because the program's children may start in another folder.
fn list_item(path: &Path) -> Result<OsString> {
    let path = path::absolute(path)?;
    let has_separator = path.as_os_str().as_bytes().iter().any(|byte| matches!(byte, b':' | b';'));
    ensure!(!has_separator, "the loader cannot use a path with `:` or `;` in it; move {}", path.display());
    Ok(path.into())
}

fn extend_list(command: &mut Command, name: &str, before: &[OsString], after: &[OsString]) {
    // An empty item would mean the working folder.
    let present = env::var_os(name).filter(|list| !list.is_empty());
    let items: Vec<&OsStr> = before.iter().chain(&present).chain(after).map(OsString::as_os_str).collect();
    if !items.is_empty() {
        command.env(name, items.join(OsStr::new(":")));
    }
}
