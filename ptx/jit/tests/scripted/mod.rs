//! A worker that follows a script, for the failures that the real one cannot be made to have.

use std::fs::{self, File};
use std::num::NonZeroUsize;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::time::Duration;

use ptx_abi::{CompileError, Kernel, Options, Output, Response, wire};
use ptx_jit::{Ahead, Compiler, Error, Program, Settings};
use tempfile::TempDir;

pub struct Scripted(TempDir);

impl Scripted {
    /// Each line is a shell command. The answers are named `code`, `quick`, `outline`, `unsupported` and `internal`.
    pub fn new(script: &[&str]) -> Self {
        let this = Self(TempDir::new().unwrap());
        symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/scripted/worker.sh"), this.path("worker")).unwrap();
        fs::write(this.path("script"), script.join("\n")).unwrap();
        let kernel = Kernel { name: "k".to_owned(), code: vec![7; 1000], ..Kernel::default() };
        let answers: [(_, Response); 5] = [
            ("quick", Ok(Output::Kernel(Box::new(Kernel { is_quick: true, ..kernel.clone() })))),
            ("outline", Ok(Output::Kernel(Box::new(kernel.without_code())))),
            ("code", Ok(Output::Kernel(Box::new(kernel)))),
            ("unsupported", Err(CompileError::unsupported("no").at(3))),
            ("internal", Err(CompileError::internal("broken"))),
        ];
        for (name, answer) in answers {
            wire::send(&mut File::create(this.path(name)).unwrap(), &answer).unwrap();
        }
        this
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// One worker, and no cache.
    pub fn settings(&self) -> Settings {
        Settings {
            worker: self.path("worker"),
            max_workers: NonZeroUsize::MIN,
            time_limit: Duration::from_secs(600),
            cache_folder: None,
            max_cache_bytes: u64::MAX,
            ahead: Ahead::Always,
            shows_progress: false,
        }
    }

    /// How many workers were started.
    pub fn starts(&self) -> usize {
        fs::read_to_string(self.path("starts")).unwrap_or_default().lines().count()
    }
}

/// Compiles a kernel with this body for gfx1100.
pub fn compile(compiler: &Compiler, body: &str) -> Result<Kernel, Error> {
    compiler.compile(&program(body), "k", "gfx1100".parse().unwrap(), Options::default())
}

pub fn program(body: &str) -> Program {
    Program::new(format!(".version 8.0 .target sm_80 .address_size 64 .entry k() {{ {body} }}").as_bytes()).unwrap()
}
