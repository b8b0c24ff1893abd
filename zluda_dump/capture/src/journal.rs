//! `events.jsonl`: a line for each event, with a checksum.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::event::checksum;
use crate::files::{self, Lines};
use crate::spool::{self, Rest};
use crate::{Error, Event, Region, Result, calls};

const NAME: &str = "events.jsonl";
/// An empty file that says that something could not be written. A full disk usually still has room for it.
const INCOMPLETE: &str = "incomplete";

pub(crate) struct Journal {
    path: PathBuf,
    file: File,
    length: u64,
    ended: bool,
    failed: bool,
}

impl Journal {
    /// The file stays locked while its process lives, which keeps [`seal`] away.
    pub fn create(folder: &Path) -> Result<Self> {
        let path = folder.join(NAME);
        let file = files::create(&path)?;
        // Some network file systems have no locks. Nothing is sealed there either.
        let _ = file.try_lock();
        Ok(Self { path, file, length: 0, ended: false, failed: false })
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn write(&mut self, event: &Event) -> Result<()> {
        self.append(line(event).into()).map(|()| self.ended |= matches!(event, Event::End { .. }))
    }

    /// After an error nothing more is written, so the journal reads as cut short.
    pub fn append(&mut self, mut lines: Vec<u8>) -> Result<()> {
        if self.failed || lines.is_empty() {
            return Ok(());
        }
        // Destructors that run after the tracer's may still make calls.
        if self.ended {
            lines.extend(line(&Event::End { exited: true }).as_bytes());
        }
        self.file.write_all(&lines).map(|()| self.length += lines.len() as u64).map_err(|cause| {
            self.abandon();
            Error::writing(&self.path)(cause)
        })
    }

    /// Writes nothing more, since something that later events would refer to is missing.
    pub fn abandon(&mut self) {
        if !std::mem::replace(&mut self.failed, true) {
            let _ = File::create_new(self.path.with_file_name(INCOMPLETE));
        }
    }
}

pub(crate) fn line(event: &Event) -> String {
    let json = serde_json::to_string(event).expect("events hold only numbers, strings and lists");
    format!("{}{json}]\n", prefix(json.as_bytes()))
}

fn prefix(json: &[u8]) -> String {
    format!("[\"{:016x}\",", checksum(json))
}

/// Ends the journal of a process that died without ending it. From then on, a missing end means a truncated file.
pub(crate) fn seal(folder: &Path) -> Result<()> {
    let path = folder.join(NAME);
    let file = files::open(&path, File::options().write(true))?;
    if file.try_lock().is_err() || folder.join(INCOMPLETE).exists() {
        return Ok(());
    }
    spool::empty_into(folder, [NAME, calls::TEXT, calls::TRACE])?;
    let (mut lines, mut length, mut last) = (Lines::open(path.clone(), None)?, 0, Vec::new());
    while let Some(line) = lines.next()? {
        length += line.len() as u64 + 1;
        last = line;
    }
    if matches!(parse(&last), Ok(Event::End { .. })) {
        return Ok(());
    }
    files::end_with(&path, &Rest { kept: length, more: line(&Event::End { exited: false }).into() })
}

fn parse(line: &[u8]) -> std::result::Result<Event, String> {
    let json = line.iter().position(|&byte| byte == b',').and_then(|comma| {
        let (start, rest) = line.split_at(comma + 1);
        rest.strip_suffix(b"]").filter(|json| start == prefix(json).as_bytes())
    });
    let event = serde_json::from_slice(json.ok_or("it does not match its checksum")?);
    match event.map_err(|error| error.to_string())? {
        Event::Launch(launch) if !launch.inputs.iter().flat_map(|it| &it.regions).all(Region::is_consistent) => {
            Err("the size of a region is impossible".into())
        }
        event => Ok(event),
    }
}

/// The events of a journal. An error is the last item.
pub struct Events {
    lines: Option<Lines>,
    ended: bool,
}

impl Events {
    pub(crate) fn open(folder: &Path, rest: Option<Rest>) -> Result<Self> {
        let path = folder.join(NAME);
        // The process made its folder, and got no further.
        if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none()) {
            return Err(Error::CutShort(path));
        }
        Ok(Self { lines: Some(Lines::open(path, rest)?), ended: false })
    }
}

impl Iterator for Events {
    type Item = Result<Event>;

    fn next(&mut self) -> Option<Result<Event>> {
        let mut lines = self.lines.take()?;
        let event = match lines.next() {
            Ok(Some(line)) => parse(&line).map_err(|problem| lines.damaged(problem)),
            Ok(None) if self.ended => return None,
            Ok(None) => Err(Error::CutShort(lines.path.clone())),
            Err(error) => Err(error),
        };
        self.ended = matches!(event, Ok(Event::End { .. }));
        self.lines = event.is_ok().then_some(lines);
        Some(event)
    }
}
