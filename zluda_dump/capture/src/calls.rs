//! The driver calls of a process: `calls.txt` for people, and `trace.json` in Chrome's trace format for Perfetto.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::files::{self, Lines};
use crate::spool::Rest;
use crate::{Error, Result};

pub(crate) const TEXT: &str = "calls.txt";
pub(crate) const TRACE: &str = "trace.json";
const TRACE_END: &str = "]\n";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    #[serde(rename = "name")]
    pub function: String,
    #[serde(rename = "tid")]
    pub thread: u32,
    /// Microseconds of the monotonic clock, which the processes of a machine share.
    #[serde(rename = "ts")]
    pub start: f64,
    #[serde(rename = "dur")]
    pub microseconds: f64,
    #[serde(rename = "args")]
    pub detail: Detail,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Detail {
    pub arguments: String,
    pub result: String,
    /// What the tracer knows beyond the arguments, such as the name of the kernel.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
}

#[derive(Serialize)]
struct TraceEvent<'a> {
    ph: &'static str,
    pid: u32,
    #[serde(flatten)]
    call: &'a Call,
}

/// The process, and the time that `calls.txt` counts from, in nanoseconds of the monotonic clock.
#[derive(Clone, Copy)]
pub struct Origin {
    pub pid: u32,
    pub nanoseconds: u64,
}

/// What some calls add to the two files.
#[derive(Default)]
pub(crate) struct Texts {
    lines: Vec<u8>,
    trace: Vec<u8>,
}

impl Texts {
    pub fn add(&mut self, call: &Call, origin: Origin) {
        let Call { function, thread, start, microseconds, detail: Detail { arguments, result, note } } = call;
        // Whole numbers are formatted many times faster.
        let (since, tenths) = ((start - origin.nanoseconds as f64 / 1e3) as u64, (microseconds * 10.0).round() as u64);
        let separator = if note.is_empty() { "" } else { "  # " };
        _ = write!(self.lines, "{}.{:06} [{thread}] ", since / 1_000_000, since % 1_000_000);
        _ = writeln!(
            self.lines,
            "{function}({arguments}) = {result} <{}.{} us>{separator}{note}",
            tenths / 10,
            tenths % 10
        );
        self.add_event(b',', &TraceEvent { ph: "X", pid: origin.pid, call });
    }

    fn add_event(&mut self, separator: u8, event: &impl Serialize) {
        self.trace.push(separator);
        serde_json::to_writer(&mut self.trace, event).expect("events hold only numbers and strings");
        self.trace.push(b'\n');
    }

    /// The lines, and the trace with its closing bracket.
    pub fn finish(mut self) -> [Vec<u8>; 2] {
        self.trace.extend(TRACE_END.as_bytes());
        [self.lines, self.trace]
    }
}

pub(crate) struct CallLog {
    folder: PathBuf,
    text: File,
    trace: File,
    text_end: u64,
    /// Where the trace's closing bracket is. Calls are written over it, so the file is valid JSON at any time.
    trace_end: u64,
}

impl CallLog {
    pub fn create(folder: &Path, pid: u32, program: &str) -> Result<Self> {
        let (text, trace) = (files::create(&folder.join(TEXT))?, files::create(&folder.join(TRACE))?);
        let (mut log, mut texts) =
            (Self { folder: folder.into(), text, trace, text_end: 0, trace_end: 0 }, Texts::default());
        texts.add_event(b'[', &json!({"ph": "M", "pid": pid, "name": "process_name", "args": {"name": program}}));
        log.append(texts).map(|()| log)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn lengths(&self) -> [u64; 2] {
        [self.text_end, self.trace_end]
    }

    pub fn append(&mut self, texts: Texts) -> Result<()> {
        if texts.trace.is_empty() {
            return Ok(());
        }
        let failed = |name, cause| Error::writing(&self.folder.join(name))(cause);
        let [lines, trace] = texts.finish();
        self.text.write_all(&lines).map_err(|cause| failed(TEXT, cause))?;
        self.trace.write_all_at(&trace, self.trace_end).map_err(|cause| failed(TRACE, cause))?;
        self.text_end += lines.len() as u64;
        self.trace_end += (trace.len() - TRACE_END.len()) as u64;
        Ok(())
    }
}

/// The calls in a trace. An error is the last item.
pub struct Calls(Option<Lines>);

impl Calls {
    pub(crate) fn open(folder: &Path, rest: Option<Rest>) -> Result<Self> {
        let mut lines = Lines::open(folder.join(TRACE), rest)?;
        // The first line only names the process.
        lines.next()?;
        Ok(Self(Some(lines)))
    }
}

impl Iterator for Calls {
    type Item = Result<Call>;

    fn next(&mut self) -> Option<Result<Call>> {
        let mut lines = self.0.take()?;
        let call = match lines.next() {
            Ok(Some(line)) if line == b"]" => return None,
            Ok(Some(line)) => {
                serde_json::from_slice(line.get(1..).unwrap_or_default()).map_err(|error| lines.damaged(error))
            }
            Ok(None) => Err(Error::CutShort(lines.path.clone())),
            Err(error) => Err(error),
        };
        self.0 = call.is_ok().then_some(lines);
        Some(call)
    }
}
