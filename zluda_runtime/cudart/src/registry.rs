//! The code that a program registers before `main`, found later by the host address of a kernel or variable.
//!
//! Registering touches no driver. A fatbin becomes a library when something in it is first used, and the driver keeps
//! a library's instances in each context, so nothing here depends on contexts or their resets.

use std::ffi::CString;
use std::ptr;
use std::sync::Arc;

use once_cell::sync::OnceCell;
use parking_lot::{Mutex, RwLock};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::api::*;
use crate::driver::{Driver, ask};
use crate::error::{Error, Rename, Result};

static FATBINS: RwLock<FxHashMap<usize, Arc<Fatbin>>> = RwLock::new(FxHashMap::with_hasher(FxBuildHasher));
static SYMBOLS: RwLock<FxHashMap<usize, Arc<Symbol>>> = RwLock::new(FxHashMap::with_hasher(FxBuildHasher));
/// The host functions of the kernels that have been used, by name. Some may have been unregistered since.
static USED: RwLock<FxHashMap<CString, Vec<usize>>> = RwLock::new(FxHashMap::with_hasher(FxBuildHasher));
/// The same by their handles, while they are registered.
static ENTRIES: RwLock<FxHashMap<CUkernel, usize>> = RwLock::new(FxHashMap::with_hasher(FxBuildHasher));

/// Its address is the handle that the program holds. Generated code reads the first word, as a `void **`.
#[derive(Default)]
#[repr(C)]
pub struct Fatbin {
    wrapper: usize,
    library: OnceCell<CUlibrary>,
    /// Its keys in `SYMBOLS`.
    addresses: Mutex<Vec<usize>>,
    /// Those of its texture references that are bound, by the address of the host's struct.
    #[cfg(cuda = "11")]
    pub bindings: Mutex<FxHashMap<usize, crate::entry::Binding>>,
}

pub struct Symbol {
    pub fatbin: Arc<Fatbin>,
    pub name: CString,
    pub kind: Kind,
}

pub enum Kind {
    Kernel(OnceCell<CUkernel>),
    Variable,
    /// Registered by the address of a host pointer, through which host code reaches the variable.
    Managed,
    #[cfg(cuda = "11")]
    Texture {
        normalized_reads: bool,
    },
    #[cfg(cuda = "11")]
    Surface,
}

pub fn add_fatbin(wrapper: *const c_void) -> usize {
    let fatbin = Arc::new(Fatbin { wrapper: wrapper as usize, ..Fatbin::default() });
    let handle = Arc::as_ptr(&fatbin) as usize;
    FATBINS.write().insert(handle, fatbin);
    handle
}

/// Forgets a fatbin and its symbols, and returns its library if it was ever loaded.
pub fn remove_fatbin(handle: usize) -> Option<CUlibrary> {
    let fatbin = FATBINS.write().remove(&handle)?;
    let mut symbols = SYMBOLS.write();
    for address in fatbin.addresses.lock().drain(..) {
        if let Some(Symbol { kind: Kind::Kernel(kernel), .. }) = symbols.remove(&address).as_deref() {
            kernel.get().inspect(|kernel| _ = ENTRIES.write().remove(kernel));
        }
    }
    fatbin.library.get().copied()
}

pub fn add_symbol(handle: usize, address: *const c_void, name: &CStr, kind: Kind) {
    let Some(fatbin) = FATBINS.read().get(&handle).cloned() else { return };
    // Each unit that instantiates a template kernel registers the same address. Any of the copies will do.
    SYMBOLS.write().entry(address as usize).or_insert_with(|| {
        fatbin.addresses.lock().push(address as usize);
        Arc::new(Symbol { fatbin, name: name.into(), kind })
    });
}

pub fn symbol(address: *const c_void) -> Option<Arc<Symbol>> {
    SYMBOLS.read().get(&(address as usize)).cloned()
}

/// A fatbin's managed variables, each with the address of its host pointer.
pub fn managed_variables(handle: usize) -> Vec<(usize, Arc<Symbol>)> {
    let wanted =
        |symbol: &Symbol| matches!(symbol.kind, Kind::Managed) && Arc::as_ptr(&symbol.fatbin) as usize == handle;
    SYMBOLS.read().iter().filter(|(_, symbol)| wanted(symbol)).map(|(&slot, symbol)| (slot, symbol.clone())).collect()
}

impl Symbol {
    pub fn library(&self, driver: &Driver) -> Result<CUlibrary> {
        let load = |library| {
            let (mut option, mut value) = (CU_LIBRARY_BINARY_IS_PRESERVED, ptr::without_provenance_mut(1));
            let image = self.fatbin.wrapper as *const c_void;
            driver.cuLibraryLoadData(library, image, ptr::null_mut(), ptr::null_mut(), 0, &mut option, &mut value, 1)
        };
        self.fatbin.library.get_or_try_init(|| ask(load)).copied()
    }

    /// Address and size, in the current context.
    pub fn variable(&self, driver: &Driver) -> Result<(CUdeviceptr, usize)> {
        let (library, name) = (self.library(driver)?, self.name.as_ptr());
        let (mut address, mut size) = (0, 0);
        match self.kind {
            Kind::Variable => driver.cuLibraryGetGlobal(&mut address, &mut size, library, name),
            Kind::Managed => driver.cuLibraryGetManaged(&mut address, &mut size, library, name),
            _ => Err(Error(cudaErrorInvalidSymbol)),
        }
        .renaming(cudaErrorSymbolNotFound, cudaErrorInvalidSymbol)?;
        Ok((address, size))
    }
}

pub fn variable(driver: &Driver, address: *const c_void) -> Result<(CUdeviceptr, usize)> {
    symbol(address).ok_or(Error(cudaErrorInvalidSymbol))?.variable(driver)
}

/// The kernel that has this host function, if one does.
pub fn registered_kernel(driver: &Driver, entry: *const c_void) -> Result<Option<CUkernel>> {
    if let Some(Symbol { kind: Kind::Kernel(kernel), .. }) = SYMBOLS.read().get(&(entry as usize)).map(Arc::as_ref)
        && let Some(&kernel) = kernel.get()
    {
        return Ok(Some(kernel));
    }
    let Some(symbol) = symbol(entry) else { return Ok(None) };
    let Kind::Kernel(kernel) = &symbol.kind else { return Err(Error(cudaErrorInvalidDeviceFunction)) };
    let find = || {
        let found = ask(|kernel| driver.cuLibraryGetKernel(kernel, symbol.library(driver)?, symbol.name.as_ptr()))?;
        ENTRIES.write().insert(found, entry as usize);
        let mut used = USED.write();
        let namesakes = used.entry(symbol.name.clone()).or_default();
        if !namesakes.contains(&(entry as usize)) {
            namesakes.push(entry as usize);
        }
        Ok(found)
    };
    Ok(Some(*kernel.get_or_try_init(find).renaming(cudaErrorSymbolNotFound, cudaErrorInvalidDeviceFunction)?))
}

/// The function in the current context, for a host function or, from CUDA 12 on, a handle of the driver's.
pub fn function(driver: &Driver, entry: *const c_void) -> Result<CUfunction> {
    let of_kernel = |kernel| ask(|function| driver.cuKernelGetFunction(function, kernel));
    match registered_kernel(driver, entry)? {
        Some(kernel) => of_kernel(kernel),
        None if cfg!(cuda = "11") || entry.is_null() => Err(Error(cudaErrorInvalidDeviceFunction)),
        None => match of_kernel(CUkernel(entry as usize)) {
            Err(Error(cudaErrorInvalidResourceHandle | cudaErrorInvalidValue)) => Ok(CUfunction(entry as usize)),
            result => result,
        },
    }
}

/// The reverse of [`function`]. `kernel` is the function's, or null if the driver does not say.
pub fn entry_of(driver: &Driver, function: CUfunction, kernel: CUkernel) -> *mut c_void {
    if let Some(&entry) = ENTRIES.read().get(&kernel) {
        return entry as *mut c_void;
    }
    let name = ask(|name| driver.cuFuncGetName(name, function)).ok();
    // SAFETY: the driver gives a C string that lasts as long as the function.
    let name = name.map(|name| unsafe { CStr::from_ptr(name) });
    // Asking for a function loads its module, so only namesakes that have been used are asked about.
    let candidates = name.and_then(|name| USED.read().get(name).cloned()).unwrap_or_default();
    let found = candidates.into_iter().find(|&entry| self::function(driver, entry as *const c_void) == Ok(function));
    found.unwrap_or(function.0) as *mut c_void
}
