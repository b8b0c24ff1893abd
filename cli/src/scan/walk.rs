//! From paths to files: through folders, into archives, and along the libraries that a binary needs.

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::ProgressBar;
use object::read::archive::ArchiveFile;

use super::archive::Source;
use super::elf::Payload;
use super::host::{Host, is_judged_by_name, is_missing};
use super::kind::{HEAD_BYTES, Kind, Unjudged};
use super::mapping::Mapping;

/// Of archives and compression. A package in a container image in a zip file has 7 layers; one that holds itself, more.
const MAX_DEPTH: u32 = 16;
/// How much of a module is searched for the names of GPU frameworks.
const MODULE_BYTES: u64 = 16 << 20;

pub enum Event<'a> {
    File(File<'a>),
    /// A library that a file needs and that is not where the loader would look.
    NotFound {
        library: &'a str,
        needed_by: &'a str,
    },
    Unreadable {
        name: &'a str,
        error: anyhow::Error,
    },
    NotJudged {
        name: &'a str,
        reason: Unjudged,
        /// By the user, rather than come upon.
        named: bool,
    },
}

pub struct File<'a> {
    /// Its path, continued past any archive that holds it.
    pub name: String,
    /// The file itself, or the members of a static library.
    pub(super) objects: &'a [Mapping],
    /// If it is code for the host.
    pub host: Option<&'a Host>,
}

/// Where a file was found.
#[derive(Clone, Copy)]
struct Place<'a> {
    /// As in [`File::name`].
    name: &'a str,
    /// The last part of the name, without the ending of any compression that was undone.
    file_name: &'a str,
    /// `None` inside an archive.
    folder: Option<&'a Path>,
    /// A file that the user named is taken for PTX if it is nothing else. One that was come upon has to end in `.ptx`.
    named: bool,
    depth: u32,
}

struct Walk<'a, V> {
    progress: &'a ProgressBar,
    visit: V,
    seen: HashSet<PathBuf>,
    /// The names of the files so far. The loader takes a library that is loaded already, wherever it came from.
    names: HashSet<String>,
    needs: VecDeque<Need>,
}

struct Need {
    library: String,
    needed_by: String,
    found: Option<PathBuf>,
}

pub fn walk(paths: &[PathBuf], progress: &ProgressBar, visit: impl FnMut(Event, &ProgressBar)) {
    let mut walk = Walk { progress, visit, seen: HashSet::new(), names: HashSet::new(), needs: VecDeque::new() };
    for path in paths {
        walk.path(path, true);
    }
    while let Some(Need { library, needed_by, found }) = walk.needs.pop_front() {
        match found {
            _ if !walk.names.insert(library.clone()) => {}
            Some(path) => walk.path(&path, false),
            None => walk.report(Event::NotFound { library: &library, needed_by: &needed_by }),
        }
    }
}

impl<V: FnMut(Event, &ProgressBar)> Walk<'_, V> {
    fn report(&mut self, event: Event) {
        (self.visit)(event, self.progress);
    }

    fn report_failure(&mut self, name: &str, outcome: Result<()>) {
        outcome.unwrap_or_else(|error| self.report(Event::Unreadable { name, error }));
    }

    fn not_judged(&mut self, Place { name, named, .. }: Place, reason: Unjudged) {
        self.report(Event::NotJudged { name, reason, named });
    }

    fn path(&mut self, path: &Path, named: bool) {
        let name = path.display().to_string();
        let outcome = self.open(path, &name, named);
        self.report_failure(&name, outcome);
    }

    fn open(&mut self, path: &Path, name: &str, named: bool) -> Result<()> {
        // A link that leads nowhere holds no code.
        let real = match path.canonicalize() {
            Err(error) if !named && error.kind() == io::ErrorKind::NotFound => return Ok(()),
            real => real?,
        };
        if !self.seen.insert(real.clone()) {
            return Ok(());
        }
        if real.is_dir() {
            let mut entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
            entries.sort();
            entries.iter().for_each(|entry| self.path(entry, false));
            return Ok(());
        }
        if !real.is_file() {
            return if named { Err(anyhow!("it is neither a file nor a folder")) } else { Ok(()) };
        }
        let place = Place { name, file_name: last_part(name), folder: real.parent(), named, depth: 0 };
        let file = fs::File::open(&real)?;
        let kind = Kind::of(place.file_name, &head_of(&file)?);
        self.contents(place, kind, Source::File(file, 0))
    }

    /// A member of the archive at `parent`.
    fn member(&mut self, parent: Place, member: &str, stream: Result<&mut dyn Read>) {
        let member = member.trim_start_matches("./").trim_start_matches('/');
        if is_packaging(parent.file_name, member) {
            return;
        }
        let name = if member.is_empty() { parent.name.to_owned() } else { format!("{}/{member}", parent.name) };
        // A nameless payload stands for its package, and is damaged if it is no archive.
        let place = Place { name: &name, file_name: last_part(&name), folder: None, named: false, ..parent };
        let outcome = stream.and_then(|stream| self.stream(place, stream));
        self.report_failure(&name, outcome);
    }

    fn stream(&mut self, place: Place, stream: &mut dyn Read) -> Result<()> {
        ensure!(place.depth < MAX_DEPTH, "it is packed more than {MAX_DEPTH} times over");
        let head = head_of(&mut *stream)?;
        let place = Place { depth: place.depth + 1, ..place };
        self.contents(place, Kind::of(place.file_name, &head), Source::Stream(&mut head.chain(stream)))
    }

    fn contents(&mut self, place: Place, kind: Kind, source: Source) -> Result<()> {
        match kind {
            Kind::Host | Kind::Ar if !place.named && is_judged_by_name(place.file_name) => {
                if is_missing(place.file_name) {
                    self.not_judged(place, Unjudged::NvidiaLibrary);
                }
            }
            Kind::Host => self.host(place, source.into_file()?.0)?,
            Kind::Ar => self.ar(place, &Mapping::new(&source.into_file()?.0)?)?,
            Kind::Compressed(compression) => {
                let place = Place { file_name: place.file_name.rsplit_once('.').map_or("", |(stem, _)| stem), ..place };
                self.stream(place, &mut compression.decoder(source.into_stream()?)?)?;
            }
            Kind::Archive(archive) => archive.members(source, &mut |name, stream| self.member(place, name, stream))?,
            // Python's copies of modules that lie beside them.
            Kind::Unjudged(Unjudged::Module) if !place.named && place.name.contains("/__pycache__/") => {}
            Kind::Unjudged(Unjudged::Module) => {
                let mut text = Vec::new();
                source.into_stream()?.take(MODULE_BYTES).read_to_end(&mut text)?;
                self.not_judged(place, Unjudged::of_module(&text));
            }
            Kind::Unjudged(reason) => self.not_judged(place, reason),
            Kind::Damaged => bail!("it is not the kind of file that its name says"),
            Kind::Data if !place.named => {}
            Kind::Image | Kind::Data => self.code(place, &[Mapping::new(&source.into_file()?.0)?], None),
        }
        Ok(())
    }

    fn host(&mut self, place: Place, file: fs::File) -> Result<()> {
        let mapping = Mapping::new(&file)?;
        let (host, payload) = (Host::read(mapping.as_slice())?, Payload::of(mapping.as_slice())?);
        self.code(place, &[mapping], host.as_ref());
        match payload {
            Payload::None => {}
            Payload::Packed => self.not_judged(place, Unjudged::Packed),
            Payload::Appended(offset) => {
                let mut head = [0; HEAD_BYTES as usize];
                file.read_at(&mut head, offset)?;
                match Kind::by_content(&head) {
                    Some(kind @ (Kind::Archive(_) | Kind::Compressed(_))) => {
                        self.contents(Place { folder: None, named: false, ..place }, kind, Source::File(file, offset))?;
                    }
                    _ => self.not_judged(place, Unjudged::Packed),
                }
            }
        }
        Ok(())
    }

    /// The objects of a static library are judged as one file, since their device code is linked together.
    fn ar(&mut self, place: Place, mapping: &Mapping) -> Result<()> {
        let (mut objects, mut host) = (Vec::new(), Host::default());
        for member in ArchiveFile::parse(mapping.as_slice())?.members() {
            let member = member?;
            let name = String::from_utf8_lossy(member.name());
            let (offset, size) = member.file_range();
            let contents = if member.is_thin() {
                map_beside(place, &name)
            } else {
                mapping.part(offset, size).map_err(Into::into)
            };
            match contents.and_then(|contents| Ok((Host::read(contents.as_slice())?, contents))) {
                Ok((Some(object), contents)) => {
                    host.imports.extend(object.imports);
                    contents.release();
                    objects.push(contents);
                }
                Ok((None, mut contents)) => self.member(place, &name, Ok(&mut contents)),
                Err(error) => self.member(place, &name, Err(error)),
            }
        }
        self.code(place, &objects, Some(&host));
        Ok(())
    }

    fn code(&mut self, place: Place, objects: &[Mapping], host: Option<&Host>) {
        self.names.insert(place.file_name.to_owned());
        if let Some(host) = host {
            self.names.extend(host.soname.clone());
            self.needs.extend(host.needed.iter().filter(|library| !is_judged_by_name(library)).map(|library| Need {
                library: library.clone(),
                needed_by: place.name.to_owned(),
                found: host.find(library, place.folder),
            }));
        }
        self.report(Event::File(File { name: place.name.to_owned(), objects, host }));
    }
}

fn last_part(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

fn head_of(stream: impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    stream.take(HEAD_BYTES).read_to_end(&mut head).map(|_| head)
}

/// What only a package manager runs, and how the package was built.
fn is_packaging(archive: &str, member: &str) -> bool {
    archive.ends_with(".deb") && member.starts_with("control.tar")
        || archive.ends_with(".conda") && member.starts_with("info-")
}

/// A member of a thin archive, which holds only its path.
fn map_beside(archive: Place, member: &str) -> Result<Mapping> {
    let path = archive.folder.context("it belongs to a thin archive that was packed without it")?.join(member);
    // Opening a pipe would wait for a writer.
    ensure!(fs::metadata(&path)?.is_file(), "it is not a file");
    Ok(Mapping::new(&fs::File::open(path)?)?)
}
