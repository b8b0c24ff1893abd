//! Finds each library, and makes sure that it belongs to the HIP that the process runs on and has code for the GPU.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};

use hip_backend::locate::{self, Hip};
use hip_backend::{Device, Runtime, imports};
use library_manifest::Rocm;
use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use crate::{Error, Result, life};

pub struct Library {
    facts: &'static Rocm,
    loaded: OnceCell<Result<libloading::Library>>,
    /// Whether it has code, by HIP's number for the GPU.
    verdicts: Mutex<BTreeMap<i32, Result>>,
}

/// This library has its own copy of `hip_backend`, which must find HIP before its first call.
pub(crate) fn join_hip() -> Result<&'static Runtime> {
    static RUNTIME: OnceCell<Runtime> = OnceCell::new();
    Ok(RUNTIME.get_or_try_init(Runtime::join)?)
}

impl Library {
    pub(crate) const fn new(facts: &'static Rocm) -> Self {
        Self { facts, loaded: OnceCell::new(), verdicts: Mutex::new(BTreeMap::new()) }
    }

    /// Loads it if this is the first call, and fails unless it can serve one of the GPUs.
    pub fn load(&self) -> Result {
        self.opened()?;
        let mut verdict = Ok(());
        for device in join_hip()?.devices() {
            match self.check(device.ordinal()) {
                Ok(()) => return Ok(()),
                failure => verdict = verdict.and(failure),
            }
        }
        verdict
    }

    /// Fails if it has no code for the GPU, on which it would end the process.
    pub fn check(&self, ordinal: i32) -> Result {
        let runtime = join_hip()?;
        let Some(device) = runtime.devices().find(|device| device.ordinal() == ordinal) else { return Ok(()) };
        self.opened()?;
        let mut verdicts = self.verdicts.lock();
        if let Some(verdict) = verdicts.get(&ordinal) {
            return verdict.clone();
        }
        let verdict = self.judge(runtime.hip(), device)?;
        verdicts.insert(ordinal, verdict.clone());
        verdict
    }

    /// Whether its file, if that is beside HIP, holds these bytes.
    pub(crate) fn file_contains(&self, bytes: &[u8]) -> bool {
        let file = join_hip().ok().and_then(|runtime| fs::File::open(runtime.hip().find(self.facts)?).ok());
        // SAFETY: the process runs this file's code, so it must not change anyway.
        let contents = file.and_then(|file| unsafe { memmap2::Mmap::map(&file) }.ok());
        contents.is_some_and(|contents| memchr::memmem::find(&contents, bytes).is_some())
    }

    /// The outer failure is HIP's, and may pass.
    fn judge(&self, hip: &Hip, device: Device) -> Result<Result> {
        let target = device.identity()?.target;
        let processor = target.split(':').next().unwrap_or_default();
        let products = if self.facts.name == library_manifest::ROCBLAS.name { hip.rocblas_targets() } else { None };
        let has_products = products.is_none_or(|targets| targets.contains(processor));
        if self.facts.serves_any_gpu || (has_products && device.can_run_kernels_of(&hip.soname(self.facts))?) {
            return Ok(Ok(()));
        }
        Ok(Err(Error::NoCode { library: self.facts.title, processor: processor.into(), hip: hip.folder().into() }))
    }

    /// A failure is final, and nothing is ever unloaded.
    fn opened(&self) -> Result<&libloading::Library> {
        self.loaded.get_or_init(|| self.open()).as_ref().map_err(Error::clone)
    }

    /// Takes the one beside HIP, or else whichever the dynamic loader finds.
    fn open(&self) -> Result<libloading::Library> {
        let hip = join_hip()?.hip();
        let (soname, title) = (hip.soname(self.facts), self.facts.title);
        let library = match hip.find(self.facts) {
            Some(path) => open(&path)?,
            None => open(Path::new(&soname)).map_err(|_| {
                // The launcher then offers to install them. Without the file, it only does not.
                _ = locate::libraries_wanted().map(|mark| fs::write(mark, ""));
                Error::NotInstalled { library: title, path: hip.folder().join(&soname), remedy: self.remedy(hip) }
            })?,
        };
        if address_in(&library, "hipInit") != address_in(&open(&hip.path)?, "hipInit") {
            // Unloading a HIP program's code is no safer than using it.
            std::mem::forget(library);
            return Err(Error::OtherHip { library: title, hip: hip.path.clone(), remedy: self.remedy(hip) });
        }
        // At exit this would wait for every stream, before the driver has had its turn to stop work that never ends.
        extern "C" fn keep_kernels(_: usize) {}
        let stem = format!("lib{}.so", self.facts.file);
        // SAFETY: it takes a handle and returns nothing.
        unsafe { imports::replace(&stem, &[("__hipUnregisterFatBinary", keep_kernels as _)]) }
            .map_err(hip_backend::Error::from)?;
        Ok(library)
    }

    fn remedy(&self, hip: &Hip) -> String {
        let debians = self.facts.debian_package(hip.version_of(self.facts));
        let packages = format!("`{}` (`{debians}` in Debian and Ubuntu)", self.facts.name);
        if hip.is_own() {
            format!("run `carmine setup --libraries`, or install ROCm with its package {packages}")
        } else {
            format!("install the package {packages} of the same ROCm release")
        }
    }
}

fn open(path: &Path) -> Result<libloading::Library> {
    // SAFETY: the initialisers of ROCm's libraries ask nothing of the caller.
    let library = unsafe { libloading::Library::new(path) };
    library.map_err(|error| Error::Unloadable { path: path.into(), reason: error.to_string() })
}

/// Searches what the library depends on too.
fn address_in(library: &libloading::Library, name: &str) -> Option<usize> {
    // SAFETY: only the address is taken.
    unsafe { library.get::<usize>(name.as_bytes()) }.ok().map(|address| *address)
}

pub(crate) struct Symbol {
    library: &'static Library,
    name: &'static str,
    /// Zero until it has been looked up.
    address: AtomicUsize,
    first_call: Once,
}

impl Symbol {
    pub const fn new(library: &'static Library, name: &'static str) -> Self {
        Self { library, name, address: AtomicUsize::new(0), first_call: Once::new() }
    }

    /// Gives `call` the function's address.
    pub fn call<T>(&self, call: impl FnOnce(usize) -> T) -> Result<T> {
        life::call(&self.first_call, || self.address().map(call))
    }

    fn address(&self) -> Result<usize> {
        let mut address = self.address.load(Ordering::Acquire);
        if address == 0 {
            let missing = Error::Missing { library: self.library.facts.title, function: self.name };
            address = address_in(self.library.opened()?, self.name).ok_or(missing)?;
            self.address.store(address, Ordering::Release);
        }
        Ok(address)
    }
}
