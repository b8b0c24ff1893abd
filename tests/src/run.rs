//! Runs a program under a time limit, with nothing of the developer's own settings, and keeps what it did.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, fmt, thread};

use serde::Deserialize;
use tempfile::TempDir;

use crate::build::Build;
use crate::paths::{toolchain, tree, work_folder};

/// Turns a hang into a failure; no test comes near it.
const TIME_LIMIT: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rocm {
    V6,
    V7,
}

pub struct Launch {
    command: Command,
    files: TempDir,
}

impl Launch {
    /// `carmine run --emulate GPUS -- PROGRAM`, in the emulator's checking mode.
    pub fn cuda(gpus: &str, program: impl AsRef<OsStr>) -> Self {
        Self::carmine().args(["run", "--emulate"]).on(gpus, program)
    }

    /// `carmine emulate GPUS -- PROGRAM`, in the emulator's checking mode.
    pub fn hip(gpus: &str, program: impl AsRef<OsStr>) -> Self {
        Self::carmine().arg("emulate").on(gpus, program)
    }

    /// The `carmine` command, with no arguments yet.
    pub fn carmine() -> Self {
        Self::plain(tree("bin/carmine"))
    }

    /// A program with no launcher.
    pub fn plain(program: impl AsRef<OsStr>) -> Self {
        let mut command = Command::new(program);
        let is_setting = |name: &str| ["CARMINE_", "CUDA_", "HIP_", "LD_"].iter().any(|start| name.starts_with(start));
        for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_setting)) {
            command.env_remove(name);
        }
        let files = TempDir::new().expect("there is a folder for temporary files");
        // With these two, which code runs and what is said would depend on the machine's speed.
        let launch = Self { command, files }.env("CARMINE_COMPILE_AHEAD", "0").env("CARMINE_PROGRESS", "0");
        launch.env("CARMINE_CACHE_DIR", work_folder("cache")).rocm(Rocm::V6)
    }

    /// Ends a launcher's command line: the GPUs, `--stats`, and the program.
    pub fn on(self, gpus: &str, program: impl AsRef<OsStr>) -> Self {
        let stats = self.files.path().join("stats");
        let launch = self.args([gpus, "--stats"]).arg(stats).arg("--").arg(program).env("CARMINE_EMULATE_CHECK", "1");
        // HIP 6 does not know this GPU.
        if gpus.contains("gfx950") { launch.rocm(Rocm::V7) } else { launch }
    }

    pub fn rocm(self, rocm: Rocm) -> Self {
        self.env("CARMINE_ROCM", toolchain(if rocm == Rocm::V6 { "rocm-6" } else { "rocm-7" }))
    }

    /// The disk has no room for whatever has this text in its path.
    pub fn full_disk(self, text: &str) -> Self {
        let library = Build::new("cc", "programs/full_disk.c").args(["-shared", "-fPIC"]).finish();
        self.env("LD_PRELOAD", library).env("FULL_DISK", text)
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn args(self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        args.into_iter().fold(self, Self::arg)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn env_remove(mut self, name: &str) -> Self {
        self.command.env_remove(name);
        self
    }

    /// Starts the program with pipes for its three streams, and without the time limit.
    #[track_caller]
    pub fn converse(mut self) -> Child {
        let started = self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        started.unwrap_or_else(|error| panic!("cannot start {:?}: {error}", self.command))
    }

    /// Runs the program and asserts that it exits with 0.
    #[track_caller]
    pub fn succeeds(self) -> Outcome {
        let outcome = self.run();
        assert!(outcome.status.success(), "{outcome}");
        outcome
    }

    #[track_caller]
    pub fn run(mut self) -> Outcome {
        let file = |name| self.files.path().join(name);
        let create = |name| File::create(file(name)).expect("the temporary folder is writable");
        self.command.stdin(Stdio::null()).stdout(create("stdout")).stderr(create("stderr")).process_group(0);
        let command = format!("{:?}", self.command);
        let child = self.command.spawn().unwrap_or_else(|error| panic!("cannot start {command}: {error}"));
        let status = wait_or_kill(child);
        // A process that is killed may leave its last line unfinished.
        let stats = read(&file("stats"));
        let lines = stats.split_inclusive('\n').filter(|line| status.success() || line.ends_with('\n'));
        let dispatches = lines.map(|line| serde_json::from_str(line).expect("stats are JSON")).collect();
        Outcome { command, status, stdout: read(&file("stdout")), stderr: read(&file("stderr")), dispatches }
    }
}

fn read(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned()
}

fn wait_or_kill(mut child: Child) -> ExitStatus {
    let deadline = Instant::now() + TIME_LIMIT;
    loop {
        if let Some(status) = child.try_wait().expect("the child is ours") {
            return status;
        }
        if Instant::now() > deadline {
            // SAFETY: `kill` takes no pointer, and the group is that of our child, which has not been reaped.
            unsafe { libc::kill(-child.id().cast_signed(), libc::SIGKILL) };
        }
        thread::sleep(Duration::from_millis(10));
    }
}

/// A line of `--stats`.
#[derive(Debug, Deserialize)]
pub struct Dispatch {
    pub kernel: String,
    pub instructions: u64,
    /// Under the emulator's cost model.
    pub cycles: u64,
    pub busy: ByPipeline,
    pub executed: ByPipeline,
    pub resident_groups: u32,
    pub vgprs: u32,
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
    pub asked_for_scratch: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct ByPipeline {
    pub vector: u64,
    pub scalar: u64,
    pub matrix: u64,
    pub lds: u64,
    pub memory: u64,
}

pub struct Outcome {
    command: String,
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub dispatches: Vec<Dispatch>,
}

impl Outcome {
    /// The first dispatch of a kernel with this in its name; asserts that there was one.
    #[track_caller]
    pub fn dispatch_of(&self, name: &str) -> &Dispatch {
        let found = self.dispatches.iter().find(|dispatch| dispatch.kernel.contains(name));
        found.unwrap_or_else(|| panic!("no kernel `{name}` ran, only {:?}\n{self}", self.dispatches))
    }

    /// The lines that Carmine wrote to stderr.
    pub fn messages(&self) -> Vec<&str> {
        self.stderr.lines().filter(|line| line.starts_with("carmine")).collect()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n{}\n--- stdout\n{}--- stderr\n{}", self.command, self.status, self.stdout, self.stderr)
    }
}
