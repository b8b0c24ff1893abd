//! Writes the events and the calls of a process, either at once or by way of a [`Spool`] and a thread that empties it.

use std::io;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::calls::{CallLog, Origin};
use crate::entry::{self, Entry, RawCall, Texts};
use crate::journal::Journal;
use crate::spool::{Lengths, RING_BYTES, Spool};
use crate::{Error, Event, Result};

/// The text files are no further behind than this, or than the time that so many bytes of entries take to write.
const FLUSH_INTERVAL: Duration = Duration::from_millis(50);
const FLUSH_BYTES: usize = RING_BYTES / 4;

pub struct Log {
    shared: Arc<Shared>,
    spool: Option<Arc<Spool>>,
    /// Room for one entry.
    entry: Vec<u8>,
}

/// Empties a log's spool.
pub struct Flusher(Arc<Shared>);

struct Shared {
    files: Mutex<Files>,
    is_due: Condvar,
}

struct Files {
    journal: Journal,
    calls: CallLog,
    origin: Origin,
    spool: Option<Arc<Spool>>,
}

impl Log {
    pub(crate) fn create(folder: &Path, origin: Origin, program: &str) -> Result<Self> {
        let (journal, calls) = (Journal::create(folder)?, CallLog::create(folder, origin.pid, program)?);
        let files = Mutex::new(Files { journal, calls, origin, spool: None });
        Ok(Self { shared: Arc::new(Shared { files, is_due: Condvar::new() }), spool: None, entry: Vec::new() })
    }

    /// From now on calls, and launches without data, go to a spool, if there can be one.
    pub fn start_spool(&mut self) -> Option<Flusher> {
        let mut files = self.shared.files();
        self.spool = Some(Arc::new(Spool::create(files.calls.folder(), files.origin, files.lengths())?));
        files.spool.clone_from(&self.spool);
        Some(Flusher(Arc::clone(&self.shared)))
    }

    /// Writes what is in the spool, and all that follows at once.
    pub fn end_spool(&mut self) -> Result<()> {
        let mut files = self.shared.files();
        self.spool = None;
        files.flush()?;
        files.spool.take().map_or(Ok(()), |spool| spool.remove())
    }

    #[inline]
    pub fn call(&mut self, call: RawCall) -> Result<()> {
        self.add(&Entry::Call(call))
    }

    #[inline]
    pub fn event(&mut self, event: &Event) -> Result<()> {
        match Entry::of(event) {
            Some(entry) => self.add(&entry),
            None => self.shared.files().in_order(|files| files.journal.write(event)),
        }
    }

    /// Writes no further event, since something that later ones would refer to is missing.
    pub fn abandon(&mut self) {
        _ = self.end_spool();
        self.shared.files().journal.abandon();
    }

    fn add(&mut self, entry: &Entry) -> Result<()> {
        self.entry.clear();
        entry::append(entry, &mut self.entry);
        let Some(waiting) = self.spool.as_ref().and_then(|spool| spool.push(&self.entry)) else {
            return self.shared.files().in_order(|files| files.write(&self.entry));
        };
        if waiting / FLUSH_BYTES != (waiting - self.entry.len()) / FLUSH_BYTES {
            self.shared.is_due.notify_one();
        }
        Ok(())
    }
}

impl Flusher {
    /// Returns once the spool has ended.
    pub fn run(self) -> Result<()> {
        let mut files = self.0.files();
        while files.spool.is_some() {
            files = self.0.is_due.wait_timeout(files, FLUSH_INTERVAL).unwrap_or_else(PoisonError::into_inner).0;
            files.flush()?;
        }
        Ok(())
    }
}

impl Shared {
    fn files(&self) -> MutexGuard<'_, Files> {
        self.files.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Files {
    fn lengths(&self) -> Lengths {
        let [lines, trace] = self.calls.lengths();
        [self.journal.length(), lines, trace]
    }

    /// After a failure the spool stays as it is, for readers.
    fn flush(&mut self) -> Result<()> {
        let Some(spool) = self.spool.take() else { return Ok(()) };
        let entries = spool.read();
        if !entries.is_empty() {
            self.write(&entries)?;
            spool.commit(entries.len(), self.lengths());
        }
        self.spool = Some(spool);
        Ok(())
    }

    /// Writes something after all that is in the spool.
    fn in_order(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.flush()?;
        write(self)?;
        self.spool.as_ref().inspect(|spool| spool.commit(0, self.lengths()));
        Ok(())
    }

    fn write(&mut self, entries: &[u8]) -> Result<()> {
        let unreadable = |error| Error::writing(self.calls.folder())(io::Error::other(error));
        let texts = Texts::of(entries, self.origin).map_err(unreadable)?;
        self.journal.append(texts.journal)?;
        self.calls.append(texts.calls)
    }
}
