//! The layout of a capture: a manifest, the PTX that all processes share, and a folder for each process.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::calls::{Calls, Origin};
use crate::{ChunkReader, ChunkWriter, Error, Events, Log, Result, UnitId, VERSION, failure, files, journal, spool};

const MANIFEST: &str = "capture.json";
const FORMAT: &str = "carmine-capture";
const MODULES: &str = "modules";
const PROCESS_PREFIX: &str = "process-";
/// That of a fatbin's entry.
const LARGEST_UNIT: u64 = 2 << 30;

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: String,
    version: u32,
}

#[derive(Clone, Debug)]
pub struct Capture {
    root: PathBuf,
}

impl Capture {
    /// Makes a capture, or joins the one that another process has made there.
    pub fn create(root: &Path) -> Result<Self> {
        fs::create_dir_all(root.join(MODULES)).map_err(Error::writing(root))?;
        if !root.join(MANIFEST).exists() {
            let manifest = serde_json::json!(Manifest { format: FORMAT.into(), version: VERSION });
            files::replace(root, MANIFEST, format!("{manifest}\n").as_bytes())?;
        }
        Self::open(root)
    }

    pub fn open(root: &Path) -> Result<Self> {
        fs::metadata(root).map_err(Error::reading(root))?;
        let path = root.join(MANIFEST);
        if path.symlink_metadata().is_err() {
            failure::check(root)?;
            return Err(Error::NotACapture(root.into()));
        }
        let manifest = serde_json::from_slice(&files::read(&path, 1 << 20)?);
        let manifest: Manifest = manifest.map_err(|error| Error::damaged(&path, error))?;
        if manifest.format != FORMAT || manifest.version == 0 {
            return Err(Error::damaged(&path, "it names another format"));
        }
        if manifest.version > VERSION {
            return Err(Error::TooNew(manifest.version));
        }
        if root.join(MODULES).is_symlink() {
            return Err(Error::damaged(&root.join(MODULES), "it is a link"));
        }
        Ok(Self { root: root.into() })
    }

    pub fn store_unit(&self, text: &str) -> Result<UnitId> {
        let id = UnitId::of(text);
        if !self.unit_path(id).exists() {
            files::replace(&self.root.join(MODULES), &id.file_name(), text.as_bytes())?;
        }
        Ok(id)
    }

    pub fn unit_path(&self, id: UnitId) -> PathBuf {
        self.root.join(MODULES).join(id.file_name())
    }

    pub fn unit(&self, id: UnitId) -> Result<String> {
        let path = self.unit_path(id);
        let text = String::from_utf8(files::read(&path, LARGEST_UNIT)?).ok();
        let problem = "it is not the text that was recorded; edit a copy in another folder, and name that in --replace";
        text.filter(|text| UnitId::of(text) == id).ok_or_else(|| Error::damaged(&path, problem))
    }

    /// Keeps what the compiler said of the module that begins with this unit.
    pub fn store_diagnostics(&self, id: UnitId, text: &str) -> Result<()> {
        files::replace(&self.root.join(MODULES), &format!("{id}.txt"), text.as_bytes())
    }

    pub fn diagnostics(&self, id: UnitId) -> Result<Option<String>> {
        let path = self.unit_path(id).with_extension("txt");
        let bytes = path.exists().then(|| files::read(&path, 64 << 20)).transpose()?;
        Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// A process that calls `exec` keeps its id, so a name may need a suffix.
    pub fn add_process(&self, pid: u32) -> Result<Process> {
        let mut folder = self.root.join(format!("{PROCESS_PREFIX}{pid}"));
        let mut count = 1;
        while let Err(error) = fs::create_dir(&folder) {
            if error.kind() != ErrorKind::AlreadyExists {
                return Err(Error::writing(&folder)(error));
            }
            count += 1;
            folder.set_file_name(format!("{PROCESS_PREFIX}{pid}-{count}"));
        }
        Ok(Process { folder })
    }

    /// The process that has this [`Process::name`].
    pub fn process(&self, name: &str) -> Result<Process> {
        let found = self.processes()?.into_iter().find(|process| process.name() == name);
        found.ok_or_else(|| Error::damaged(&self.root, format!("{name} has gone")))
    }

    /// In the order of their ids.
    pub fn processes(&self) -> Result<Vec<Process>> {
        let mut processes = Vec::new();
        for entry in fs::read_dir(&self.root).map_err(Error::reading(&self.root))? {
            let process = Process { folder: entry.map_err(Error::reading(&self.root))?.path() };
            if process.name().starts_with(PROCESS_PREFIX) {
                if process.folder.is_symlink() {
                    return Err(Error::damaged(&process.folder, "it is a link"));
                }
                processes.push(process);
            }
        }
        processes.sort_by_cached_key(|process| {
            Vec::from_iter(process.name().split('-').map(|number| number.parse::<u64>().ok()))
        });
        Ok(processes)
    }
}

/// The folder of one process.
#[derive(Clone, Debug)]
pub struct Process {
    folder: PathBuf,
}

impl Process {
    pub fn name(&self) -> String {
        self.folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn create_log(&self, origin: Origin, program: &str) -> Result<Log> {
        Log::create(&self.folder, origin, program)
    }

    pub fn create_memory(&self) -> Result<ChunkWriter> {
        ChunkWriter::create(&self.folder)
    }

    /// Empties the spool and marks the end of the journal, if the process has died without doing so.
    pub fn seal(&self) -> Result<()> {
        journal::seal(&self.folder)
    }

    pub fn events(&self) -> Result<Events> {
        Events::open(&self.folder, spool::rests(&self.folder)?.map(|[journal, ..]| journal))
    }

    pub fn calls(&self) -> Result<Calls> {
        Calls::open(&self.folder, spool::rests(&self.folder)?.map(|[.., trace]| trace))
    }

    pub fn memory(&self) -> Result<ChunkReader> {
        ChunkReader::open(&self.folder)
    }
}
