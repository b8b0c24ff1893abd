//! `zluda_dump`, as a user runs it under `carmine run`.

mod full_disk;
mod record;
mod replay;
mod round_trip;

use std::fs;
use std::path::{Path, PathBuf};

use carmine_tests::{Build, Cuda, Launch, Outcome, tree};
use serde_json::Value;
use tempfile::TempDir;

/// One of the programs here, with the static runtime.
fn program(name: &str) -> PathBuf {
    let build = Build::nvcc(Cuda::V13, format!("tests/dump/{name}.cu"));
    build.joined("-L", Cuda::V12.lib().join("stubs")).arg("-lcuda").finish()
}

/// A capture in a folder that goes with the test. Its path has a space and an accent, as a user's may.
struct Capture {
    path: PathBuf,
    scratch: TempDir,
}

impl Capture {
    fn new() -> Self {
        let scratch = TempDir::new().unwrap();
        Self { path: scratch.path().join("ma capture é"), scratch }
    }

    fn record(&self, options: &[&str], program: impl AsRef<Path>) -> Launch {
        let record = Launch::cuda("gfx1100", tree("bin/zluda_dump")).args(["record", "--out"]).arg(&self.path);
        record.args(options).arg("--").arg(program.as_ref())
    }

    fn replay(&self, gpu: &str, options: &[&str]) -> Outcome {
        Launch::cuda(gpu, tree("bin/zluda_dump")).arg("replay").args(options).arg(&self.path).run()
    }

    /// A command that needs no driver.
    fn examine(&self, command: &[&str]) -> Outcome {
        Launch::plain(tree("bin/zluda_dump")).args(command).arg(&self.path).run()
    }

    fn processes(&self) -> Vec<PathBuf> {
        entries(&self.path).into_iter().filter(|path| path.join("events.jsonl").exists()).collect()
    }

    /// A file of the only process.
    fn file(&self, name: &str) -> PathBuf {
        let [process] = &self.processes()[..] else { panic!("there is not one process: {:?}", self.processes()) };
        process.join(name)
    }

    /// The only unit of PTX.
    fn ptx(&self) -> PathBuf {
        let mut units = entries(&self.path.join("modules"));
        units.retain(|path| path.extension().is_some_and(|extension| extension == "ptx"));
        assert_eq!(units.len(), 1, "{units:?}");
        units.remove(0)
    }

    /// A folder for `--replace`, with the first of each text in the PTX changed.
    fn edited(&self, edits: &[(&str, &str)]) -> String {
        let mut text = fs::read_to_string(self.ptx()).unwrap();
        for (old, new) in edits {
            assert!(text.contains(old), "there is no `{old}` in\n{text}");
            text = text.replacen(old, new, 1);
        }
        let folder = self.scratch.path().join("edited");
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(self.ptx().file_name().unwrap()), text).unwrap();
        folder.to_str().unwrap().into()
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|error| panic!("{error} in\n{text}"))
}

/// Asserts the exit status, and that the command printed each text on one stream or the other.
#[track_caller]
fn expect(outcome: &Outcome, status: i32, texts: &[&str]) {
    assert_eq!(outcome.status.code(), Some(status), "{outcome}");
    for text in texts {
        assert!(outcome.stdout.contains(text) || outcome.stderr.contains(text), "there is no `{text}` in {outcome}");
    }
}
