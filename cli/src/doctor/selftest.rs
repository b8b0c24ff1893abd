//! Runs the tests that a release carries, on whatever GPU is there.
//!
//! `instructions` checks each file of cases against what an NVIDIA GPU computed, and each program in `api` checks
//! itself. All of them end their output with a line that counts what passed and failed.

use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};

use super::{Args, Finding, Weight, line};
use crate::installation::Installation;
use crate::output;

/// A wrong kernel may spin for ever. An emulated GPU needs a minute for the longest test.
const TIME_LIMIT: Duration = Duration::from_secs(900);

/// Returns whether all is well. The report grows test by test, so a machine that hangs still leaves one.
pub fn run(args: &Args, summary: &str, healthy: bool) -> Result<bool> {
    let tests = tests(args, &Installation::find()?.selftest()?)?;
    let cannot_write = || format!("cannot write {}; name another file with --report", args.report.display());
    let mut report = File::create(&args.report).with_context(cannot_write)?;
    let mut add = |text: &str| report.write_all(text.as_bytes()).with_context(cannot_write);
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    add(&format!("Carmine {} on Linux {}\n\n{summary}\n", env!("CARGO_PKG_VERSION"), kernel.trim()))?;

    let (count, mut passed) = (tests.len(), 0);
    for (name, command) in tests.into_iter().filter(|_| healthy) {
        let (finding, output) = finish(command)?;
        let line = line(&format!("{name:<28}"), Weight::Fault, &finding);
        output::print(&line)?;
        add(&line)?;
        match finding {
            Ok(_) => passed += 1,
            Err(_) => output.lines().try_for_each(|line| add(&format!("    {line}\n")))?,
        }
    }
    let verdict = match healthy {
        true => format!("{passed} of {count} groups of tests passed."),
        false => "No test ran: mend the faults above first.".into(),
    };
    add(&format!("\n{verdict}\n"))?;
    output::print(format!("{verdict} The report is in {}.\n", args.report.display()))?;
    Ok(passed == count)
}

fn tests(args: &Args, folder: &Path) -> Result<Vec<(String, Command)>> {
    let name = |kind, file: &Path| format!("{kind}/{}", file.file_stem().unwrap_or_default().display());
    let mut tests = Vec::new();
    for program in files_in(&folder.join("api"))? {
        tests.push((name("api", &program), args.under_carmine(&program)?));
    }
    for cases in files_in(&folder.join("cases"))? {
        let mut command = args.under_carmine(folder.join("instructions"))?;
        command.arg("check").arg(&cases);
        tests.push((name("instructions", &cases), command));
    }
    Ok(tests)
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).filter(|path| path.is_file()).collect();
    files.sort();
    Ok(files)
}

/// Runs a test, and gives all that it printed too.
fn finish(mut command: Command) -> Result<(Finding, String)> {
    let mut log = tempfile::tempfile().context("cannot make a temporary file")?;
    let mut child = command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?).spawn()?;
    let start = Instant::now();
    let mut status = None;
    while status.is_none() && start.elapsed() < TIME_LIMIT {
        thread::sleep(Duration::from_millis(20));
        status = child.try_wait()?;
    }
    // It is not waited for: a process whose GPU hangs may never end.
    child.kill()?;

    let mut output = Vec::new();
    log.rewind().and_then(|()| log.read_to_end(&mut output))?;
    let output = String::from_utf8_lossy(&output).into_owned();
    let finding = match (status, output.lines().rfind(|line| line.ends_with(" failed") && line.contains(" passed, "))) {
        (Some(status), Some(counts)) if status.success() => Ok(counts.to_owned()),
        (Some(status), Some(counts)) => Err(anyhow!("{counts} ({status})")),
        (Some(status), None) => Err(anyhow!("it stopped early ({status})")),
        (None, _) => Err(anyhow!("it did not end within {} s", TIME_LIMIT.as_secs())),
    };
    Ok((finding, output))
}
