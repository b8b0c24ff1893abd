//! Carmine's own files, found relative to the running command so that the tree can be moved.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ptx_jit::{Compiler, Settings};

pub struct Installation {
    lib: PathBuf,
}

impl Installation {
    pub fn find() -> Result<Self> {
        let command = env::current_exe().context("cannot find Carmine's own folder")?;
        let root = command.ancestors().nth(2).context("the carmine command must stay in a bin folder")?;
        Ok(Self { lib: root.join("lib") })
    }

    /// The folder of the files that bear NVIDIA's sonames.
    pub fn libraries(&self) -> &Path {
        &self.lib
    }

    pub fn driver(&self) -> Result<PathBuf> {
        self.file("libcuda.so.1")
    }

    pub fn compiler(&self) -> Result<Compiler> {
        self.settings().map(Compiler::new)
    }

    pub fn settings(&self) -> Result<Settings> {
        Ok(Settings::from_environment(&self.lib)?)
    }

    pub fn emulator(&self) -> Result<PathBuf> {
        self.file("carmine/libcarmine_emulator.so")
    }

    pub fn loader(&self) -> Result<PathBuf> {
        self.file("carmine/libcarmine_loader.so")
    }

    pub fn preload(&self) -> Result<PathBuf> {
        self.file("carmine/libcarmine_preload.so")
    }

    pub fn selftest(&self) -> Result<PathBuf> {
        self.file("carmine/selftest")
    }

    fn file(&self, name: &str) -> Result<PathBuf> {
        let path = self.lib.join(name);
        ensure!(
            path.exists(),
            "{} is missing; keep bin/ and lib/ side by side, as `cargo xtask dist` lays them out",
            path.display()
        );
        Ok(path)
    }
}
