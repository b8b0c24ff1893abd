//! What `carmine check` found. Its JSON is a promise: fields may be added, and none changed or removed.

use std::fmt;

use library_manifest::Library;
use ptx_abi::Target;
use serde::{Serialize, Serializer};

use crate::scan::Unjudged;

#[derive(Serialize)]
pub struct Report {
    pub target: Target,
    pub verdict: Verdict,
    /// Only those that use CUDA or could not be read or judged.
    pub files: Vec<FileReport>,
    pub libraries_not_found: Vec<Unfound>,
    /// Files that could not be judged, and that matter only if nothing else uses CUDA.
    #[serde(skip)]
    set_aside: Vec<FileReport>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    NoCuda,
    Runs,
    /// There are gaps, and kernels that can run.
    Partly,
    DoesNotRun,
    /// Nothing that could be judged uses CUDA, and some files could not be.
    Unknown,
}

#[derive(Serialize)]
pub struct Unfound {
    pub library: String,
    pub needed_by: String,
}

#[derive(Serialize)]
pub struct FileReport {
    pub path: String,
    pub cuda: Option<Release>,
    /// Whether it imports a function of a library that Carmine replaces.
    #[serde(skip)]
    pub calls_cuda: bool,
    pub kernels: Kernels,
    pub gaps: Vec<Gap>,
}

#[derive(Default, Serialize)]
pub struct Kernels {
    pub runnable: Vec<String>,
    /// Their names are in the gaps.
    pub unsupported: usize,
    pub machine_code_only: usize,
}

/// A major release of CUDA, and the minor one if that is known.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub u32, pub Option<u32>);

#[derive(Serialize)]
pub struct Gap {
    pub kind: GapKind,
    pub subject: String,
    pub advice: &'static str,
    pub kernels: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GapKind {
    Unreadable,
    NoPtx,
    Library,
    Instruction,
    Function,
    NotJudged,
}

impl GapKind {
    fn advice(self) -> &'static str {
        match self {
            Self::Unreadable => "Check that the file is whole, and that it is a program, an archive, a fatbin or PTX.",
            Self::NoPtx => "Get a build that includes PTX (nvcc -arch=sm_86 does). NVIDIA machine code cannot be used.",
            Self::Library => "Carmine has no replacement. Use a build or a setting that does without it.",
            Self::Instruction => "Only these kernels fail, and only if they are launched. A build for sm_86 has fewer.",
            Self::Function => "It returns a not-supported error, which matters only if the program calls it.",
            Self::NotJudged => "Unpack an archive and check that. `zluda_dump record` shows what a script runs.",
        }
    }
}

impl Gap {
    pub fn new(kind: GapKind, subject: String, kernels: Vec<String>) -> Self {
        Self { kind, subject, advice: kind.advice(), kernels }
    }

    pub fn function(name: String) -> Self {
        const KEPT: &str = "`--libraries program` keeps NVIDIA's library, which has it. Name that file to check it.";
        let has_way_out = Library::of_function(&name).is_some_and(|library| library.runs_through_ptx);
        let gap = Self::new(GapKind::Function, name, Vec::new());
        if has_way_out { Self { advice: KEPT, ..gap } } else { gap }
    }
}

impl FileReport {
    pub fn new(path: &str) -> Self {
        Self { path: path.to_owned(), cuda: None, calls_cuda: false, kernels: Kernels::default(), gaps: Vec::new() }
    }

    pub fn unreadable(path: &str, reason: &str) -> Self {
        Self::with_gap(path, GapKind::Unreadable, reason)
    }

    fn with_gap(path: &str, kind: GapKind, subject: &str) -> Self {
        Self { gaps: vec![Gap::new(kind, subject.to_owned(), Vec::new())], ..Self::new(path) }
    }

    pub fn is_judged(&self) -> bool {
        self.gaps.iter().all(|gap| gap.kind != GapKind::NotJudged)
    }
}

impl Report {
    pub fn new(target: Target) -> Self {
        let (files, libraries_not_found, set_aside) = Default::default();
        Self { target, verdict: Verdict::NoCuda, files, libraries_not_found, set_aside }
    }

    pub fn add(&mut self, file: FileReport) {
        if file.cuda.is_some() || !file.gaps.is_empty() || file.calls_cuda {
            self.files.push(file);
        }
    }

    pub fn add_unjudged(&mut self, path: &str, reason: Unjudged, named: bool) {
        let can_wait = !named && matches!(reason, Unjudged::Module | Unjudged::NvidiaLibrary);
        let list = if can_wait { &mut self.set_aside } else { &mut self.files };
        list.push(FileReport::with_gap(path, GapKind::NotJudged, reason.description()));
    }

    /// Settles the verdict, once all files are in.
    pub fn conclude(&mut self) {
        let any_is_judged = self.files.iter().any(FileReport::is_judged);
        if !any_is_judged {
            self.files.append(&mut self.set_aside);
        }
        let has_kernels = self.files.iter().any(|file| !file.kernels.runnable.is_empty());
        let gaps: Vec<_> = self.files.iter().flat_map(|file| &file.gaps).map(|gap| gap.kind).collect();
        let has_fatal_gap = gaps.iter().any(|kind| !matches!(kind, GapKind::Function | GapKind::NotJudged));
        self.verdict = match (any_is_judged, gaps.is_empty()) {
            (false, true) => Verdict::NoCuda,
            (false, false) => Verdict::Unknown,
            (true, true) => Verdict::Runs,
            (true, false) if has_kernels || !has_fatal_gap => Verdict::Partly,
            (true, false) => Verdict::DoesNotRun,
        };
    }

    pub fn add_unfound(&mut self, library: &str, needed_by: &str) {
        self.libraries_not_found.push(Unfound { library: library.to_owned(), needed_by: needed_by.to_owned() });
    }

    pub fn can_run(&self) -> bool {
        matches!(self.verdict, Verdict::NoCuda | Verdict::Runs)
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.1.map_or_else(|| self.0.to_string(), |minor| format!("{}.{minor}", self.0)))
    }
}

impl Serialize for Release {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
