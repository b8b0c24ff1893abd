//! Modules and libraries.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use cuda_api::*;
use ptx_jit::{Program, VariableKind};

use super::jit_options::JitOptions;
use crate::code::{Library, Module, Placed, load_file, load_images};
use crate::error::{Error, Result, ensure};
use crate::export::{Anytime, Call, Out, path, slice, write_all};

/// Kernels are compiled on first use whatever `CUDA_MODULE_LOADING` says: compiling all of a large program takes hours.
pub fn cuModuleGetLoadingMode(_: Anytime, mode: Out<CUmoduleLoadingMode>) -> Result<()> {
    mode.give(CU_MODULE_LAZY_LOADING)
}

pub fn cuModuleLoad(call: Call, module: Out<CUmodule>, file: &CStr) -> Result<()> {
    module.give(Module::load(&*call.current_context()?, load_file(path(file))?)?.handle)
}

pub unsafe fn cuModuleLoadData(call: Call, module: Out<CUmodule>, image: *const c_void) -> Result<()> {
    // SAFETY: the image is passed on as it came.
    unsafe { cuModuleLoadDataEx(call, module, image, 0, null_mut(), null_mut()) }
}

pub use cuModuleLoadData as cuModuleLoadFatBinary;

pub unsafe fn cuModuleLoadDataEx(
    call: Call,
    module: Out<CUmodule>,
    image: *const c_void,
    count: u32,
    keys: *mut CUjit_option,
    values: *mut *mut c_void,
) -> Result<()> {
    let context = call.current_context()?;
    // SAFETY: the program gave an image, and the arrays' length.
    let program = unsafe { JitOptions::read(count, keys, values)?.run(|| program_at(image)) }?;
    module.give(Module::load(&context, program)?.handle)
}

/// # Safety
/// `image` must be null, or lead to PTX text, a cubin, a fatbin or a fatbin's wrapper.
pub unsafe fn program_at(image: *const c_void) -> Result<Program> {
    ensure(!image.is_null())?;
    // SAFETY: the caller's promise. A program keeps a copy of what it needs.
    load_images(&unsafe { ptx_container::images_at(image) }.map_err(ptx_jit::Error::from)?)
}

pub fn cuModuleUnload(call: Call, module: CUmodule) -> Result<()> {
    call.modules.get(module)?.unload()
}

pub fn cuModuleGetFunction(call: Call, function: Out<CUfunction>, module: CUmodule, name: &CStr) -> Result<()> {
    let module = call.modules.get(module)?;
    let kernel = module.library.kernel(&name.to_string_lossy())?;
    kernel.expect_launch(module.context.device);
    function.give(module.function(&kernel)?.handle)
}

pub fn cuModuleGetFunctionCount(call: Call, count: Out<u32>, module: CUmodule) -> Result<()> {
    count.give(call.modules.get(module)?.library.program.kernels().count() as u32)
}

pub unsafe fn cuModuleEnumerateFunctions(call: Call, to: *mut CUfunction, room: u32, module: CUmodule) -> Result<()> {
    let module = call.modules.get(module)?;
    let handle = |name| Ok(module.function(&module.library.kernel(name)?)?.handle);
    let handles: Vec<_> = module.library.program.kernels().take(room as usize).map(handle).collect::<Result<_>>()?;
    // SAFETY: the program gave the array's length.
    Ok(unsafe { write_all(to, &handles) }?)
}

pub fn cuModuleGetGlobal_v2(
    call: Call,
    address: Option<Out<CUdeviceptr>>,
    size: Option<Out<usize>>,
    module: CUmodule,
    name: &CStr,
) -> Result<()> {
    let variable = call.modules.get(module)?.variable(&name.to_string_lossy())?;
    if matches!(variable.kind, VariableKind::Reference(_)) {
        return Err(Error::invalid("the name is that of a texture or surface reference"));
    }
    give_variable(variable, address, size)
}

pub unsafe fn cuLibraryLoadData(
    call: Call,
    library: Out<CUlibrary>,
    image: *const c_void,
    jit_keys: *mut CUjit_option,
    jit_values: *mut *mut c_void,
    jit_count: u32,
    keys: *mut CUlibraryOption,
    _values: *mut *mut c_void,
    count: u32,
) -> Result<()> {
    // SAFETY: the program gave an image, and the arrays' lengths.
    let program = unsafe {
        check_library_options(slice(keys, count as usize)?)?;
        JitOptions::read(jit_count, jit_keys, jit_values)?.run(|| program_at(image))
    }?;
    library.give(Library::load(call.driver, program)?.handle)
}

pub unsafe fn cuLibraryLoadFromFile(
    call: Call,
    library: Out<CUlibrary>,
    file: &CStr,
    jit_keys: *mut CUjit_option,
    jit_values: *mut *mut c_void,
    jit_count: u32,
    keys: *mut CUlibraryOption,
    _values: *mut *mut c_void,
    count: u32,
) -> Result<()> {
    // SAFETY: the program gave the arrays' lengths.
    let program = unsafe {
        check_library_options(slice(keys, count as usize)?)?;
        JitOptions::read(jit_count, jit_keys, jit_values)?.run(|| load_file(path(file)))
    }?;
    library.give(Library::load(call.driver, program)?.handle)
}

/// One option promises that the image will stay, which we do not need. The other is for unified function pointers,
/// which the device does not report.
fn check_library_options(keys: &[CUlibraryOption]) -> Result<()> {
    ensure(keys.iter().all(|key| key.0 < CU_LIBRARY_NUM_OPTIONS.0))
}

pub fn cuLibraryUnload(call: Call, library: CUlibrary) -> Result<()> {
    call.libraries.get(library)?.unload()
}

pub fn cuLibraryGetKernel(call: Call, kernel: Out<CUkernel>, library: CUlibrary, name: &CStr) -> Result<()> {
    kernel.give(call.libraries.get(library)?.kernel(&name.to_string_lossy())?.handle)
}

pub fn cuLibraryGetKernelCount(call: Call, count: Out<u32>, library: CUlibrary) -> Result<()> {
    count.give(call.libraries.get(library)?.program.kernels().count() as u32)
}

pub unsafe fn cuLibraryEnumerateKernels(call: Call, to: *mut CUkernel, room: u32, library: CUlibrary) -> Result<()> {
    let library = call.libraries.get(library)?;
    let handle = |name| Ok(library.kernel(name)?.handle);
    let handles: Vec<_> = library.program.kernels().take(room as usize).map(handle).collect::<Result<_>>()?;
    // SAFETY: the program gave the array's length.
    Ok(unsafe { write_all(to, &handles) }?)
}

pub fn cuLibraryGetModule(call: Call, module: Out<CUmodule>, library: CUlibrary) -> Result<()> {
    module.give(call.libraries.get(library)?.module(&*call.current_context()?)?.handle)
}

pub fn cuLibraryGetGlobal(
    call: Call,
    address: Option<Out<CUdeviceptr>>,
    size: Option<Out<usize>>,
    library: CUlibrary,
    name: &CStr,
) -> Result<()> {
    let module = call.libraries.get(library)?.module(&*call.current_context()?)?;
    cuModuleGetGlobal_v2(call, address, size, module.handle, name)
}

pub fn cuLibraryGetManaged(
    call: Call,
    address: Option<Out<CUdeviceptr>>,
    size: Option<Out<usize>>,
    library: CUlibrary,
    name: &CStr,
) -> Result<()> {
    give_variable(call.libraries.get(library)?.managed_variable(&name.to_string_lossy())?, address, size)
}

/// CUDA documents `NOT_FOUND` for a name that is no unified function, but NVIDIA's driver gives `INVALID_VALUE`.
pub fn cuLibraryGetUnifiedFunction(call: Call, _: Out<*mut c_void>, library: CUlibrary, name: &CStr) -> Result<()> {
    call.libraries.get(library)?;
    Err(Error::invalid(format!("{name:?} is not a unified function, as those need capability 9.0")))
}

fn give_variable(variable: Placed, address: Option<Out<CUdeviceptr>>, size: Option<Out<usize>>) -> Result<()> {
    ensure(address.is_some() || size.is_some())?;
    address.inspect(|address| address.set(variable.address));
    size.map_or(Ok(()), |size| size.give(variable.size))
}
