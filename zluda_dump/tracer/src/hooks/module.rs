//! Loading code: keeps each module's PTX, and gives the driver edited PTX or, on request, PTX in place of machine code.

use std::error::Error;
use std::ffi::{CStr, c_char, c_void};
use std::fs;

use cuda_api::argument::path;
use cuda_api::*;
use dump_capture::{Event, Module, UnitId};
use dump_cuda::{image_of, read_replacement, target_of};
use ptx_container::{Format, images_at};
use ptx_jit::CAPABILITY;

use crate::code::Owner;
use crate::export::Call;
use crate::warn;

/// The images of a module, or why they cannot be read.
type Images<'a> = Result<Vec<&'a [u8]>, Box<dyn Error>>;

/// Loads a module. `real` is given `None` to make the program's call, or an image to load instead, and returns the
/// driver's answer. `owner` is called if that is success.
fn load(
    call: &Call,
    images: Images,
    real: impl Fn(Option<*const c_void>) -> CUresult,
    owner: impl Fn() -> Owner,
) -> CUresult {
    let mut record = Module::default();
    let is_text = matches!(images.as_deref(), Ok([image]) if Format::of(image) == Format::Text);
    let mut units = images.and_then(|images| units_in(call, &images)).unwrap_or_else(|problem| {
        record.problem = Some(problem.to_string());
        Vec::new()
    });
    record.replaces = units.iter_mut().filter_map(|unit| replace(call, unit)).collect();
    // They are stored first, in case the driver crashes on them.
    match units.iter().map(|unit| call.session.capture.store_unit(unit)).collect() {
        Ok(ids) => record.units = ids,
        Err(error) => call.session.fail(&error),
    }

    let is_edited = !record.replaces.is_empty();
    let prefers_ptx = call.session.settings.as_carmine && !is_text && device_can_run(call, &units);
    let substitute = (is_edited || prefers_ptx).then(|| image_of(call.driver, &units));
    let status = match substitute.as_ref().map(|image| image.as_ref().map(|image| real(Some(image.as_ptr().cast())))) {
        Some(Ok(CUDA_SUCCESS)) => CUDA_SUCCESS,
        Some(refusal) if is_edited => {
            let status = refusal.unwrap_or_else(|failure| failure.status);
            warn(format!("the driver refused the edited {}: {status:?}", record.replaces[0].file_name()));
            status
        }
        _ => real(None),
    };

    let owner = (status == CUDA_SUCCESS).then(owner);
    record.error = owner.is_none().then(|| format!("{status:?}"));
    let mut code = call.session.code.lock();
    record.number = code.add_module(owner, record.units.clone(), substitute.and_then(Result::ok));
    let files: Vec<_> = record.units.iter().map(|id| id.file_name()).collect();
    call.note(format!(
        "module {}: {}",
        record.number,
        if files.is_empty() { "no PTX".into() } else { files.join(" ") }
    ));
    call.session.log(&Event::Module(record));
    status
}

/// The PTX that Carmine would take from the images, of which some may have none.
pub(super) fn units_in(call: &Call, images: &[&[u8]]) -> Result<Vec<String>, Box<dyn Error>> {
    let (mut units, mut problem) = (Vec::new(), None);
    for image in images {
        let hash = (Format::of(image) == Format::Elf).then(|| blake3::hash(image));
        let linked = hash.and_then(|hash| call.session.code.lock().linked.get(&hash).cloned());
        match linked.map_or_else(|| ptx_container::extract_ptx(image, CAPABILITY), Ok) {
            Ok(found) => units.extend(found.into_iter().filter(|text| text.contains(".version"))),
            Err(error) => problem = Some(error),
        }
    }
    if units.is_empty() {
        return Err(problem.map_or_else(|| "the image is neither PTX, a fatbin nor a cubin".into(), Into::into));
    }
    Ok(units)
}

/// Swaps in the user's edit of a unit, if there is one, and returns the name of the original.
fn replace(call: &Call, unit: &mut String) -> Option<UnitId> {
    let folder = call.session.settings.replace.as_ref()?;
    let id = UnitId::of(unit);
    let edited = read_replacement(&folder.join(id.file_name())).inspect_err(|error| warn(error)).ok()??;
    (edited != *unit).then(|| {
        *unit = edited;
        id
    })
}

/// NVIDIA's driver refuses PTX for a newer GPU, and for a library it says so only at the first launch.
fn device_can_run(call: &Call, units: &[String]) -> bool {
    let capability = call.driver.capability(0).unwrap_or(0);
    units.iter().filter_map(|unit| target_of(unit)).any(|(target, _)| target <= capability)
}

/// Loads the image at a pointer into a `CUmodule`. `real` makes the program's call.
///
/// # Safety
/// `module` and `image` must be as `cuModuleLoadData` requires.
pub(super) unsafe fn load_module(
    call: &Call,
    module: *mut CUmodule,
    image: *const c_void,
    real: impl Fn() -> CUresult,
) -> CUresult {
    // SAFETY: the caller's promise.
    unsafe {
        let real = |other: Option<_>| other.map_or_else(&real, |other| call.driver.cuModuleLoadData(module, other));
        load(call, images(image), real, || Owner::Module(*module))
    }
}

unsafe fn images<'a>(image: *const c_void) -> Images<'a> {
    // SAFETY: the program passed an image, if anything.
    if image.is_null() { Err("the image is null".into()) } else { Ok(unsafe { images_at(image) }?) }
}

/// # Safety
/// `name` must be null or a string.
pub(super) unsafe fn read_file(name: *const c_char) -> Result<Vec<u8>, String> {
    // SAFETY: the caller's promise.
    let file = path(if name.is_null() { c"" } else { unsafe { CStr::from_ptr(name) } });
    fs::read(file).map_err(|error| format!("cannot read {}: {error}", file.display()))
}

fn as_images(file: &Result<Vec<u8>, String>) -> Images<'_> {
    Ok(vec![file.as_deref().map_err(String::as_str)?])
}

pub unsafe fn cuModuleLoadData(call: &Call, module: *mut CUmodule, image: *const c_void) -> CUresult {
    // SAFETY: the arguments are the program's.
    unsafe { load_module(call, module, image, || call.driver.cuModuleLoadData(module, image)) }
}

pub unsafe fn cuModuleLoadFatBinary(call: &Call, module: *mut CUmodule, image: *const c_void) -> CUresult {
    // SAFETY: the arguments are the program's.
    unsafe { load_module(call, module, image, || call.driver.cuModuleLoadFatBinary(module, image)) }
}

pub unsafe fn cuModuleLoadDataEx(
    call: &Call,
    module: *mut CUmodule,
    image: *const c_void,
    count: u32,
    keys: *mut CUjit_option,
    values: *mut *mut c_void,
) -> CUresult {
    // SAFETY: the arguments are the program's.
    unsafe {
        let real =
            |other: Option<_>| call.driver.cuModuleLoadDataEx(module, other.unwrap_or(image), count, keys, values);
        load(call, images(image), real, || Owner::Module(*module))
    }
}

pub unsafe fn cuModuleLoad(call: &Call, module: *mut CUmodule, name: *const c_char) -> CUresult {
    // SAFETY: the arguments are the program's.
    unsafe {
        let real = |other| match other {
            Some(image) => call.driver.cuModuleLoadData(module, image),
            None => call.driver.cuModuleLoad(module, name),
        };
        load(call, as_images(&read_file(name)), real, || Owner::Module(*module))
    }
}

pub unsafe fn cuLibraryLoadData(
    call: &Call,
    library: *mut CUlibrary,
    image: *const c_void,
    jit_keys: *mut CUjit_option,
    jit_values: *mut *mut c_void,
    jit_count: u32,
    keys: *mut CUlibraryOption,
    values: *mut *mut c_void,
    count: u32,
) -> CUresult {
    // SAFETY: the arguments are the program's.
    unsafe {
        let real = |other: Option<_>| {
            let image = other.unwrap_or(image);
            call.driver.cuLibraryLoadData(library, image, jit_keys, jit_values, jit_count, keys, values, count)
        };
        load(call, images(image), real, || Owner::Library(*library))
    }
}

pub unsafe fn cuLibraryLoadFromFile(
    call: &Call,
    library: *mut CUlibrary,
    name: *const c_char,
    jit_keys: *mut CUjit_option,
    jit_values: *mut *mut c_void,
    jit_count: u32,
    keys: *mut CUlibraryOption,
    values: *mut *mut c_void,
    count: u32,
) -> CUresult {
    let driver = call.driver;
    // SAFETY: the arguments are the program's.
    unsafe {
        let real = |other| match other {
            Some(it) => driver.cuLibraryLoadData(library, it, jit_keys, jit_values, jit_count, keys, values, count),
            None => driver.cuLibraryLoadFromFile(library, name, jit_keys, jit_values, jit_count, keys, values, count),
        };
        load(call, as_images(&read_file(name)), real, || Owner::Library(*library))
    }
}

pub unsafe fn cuModuleUnload(call: &Call, module: CUmodule) -> CUresult {
    let _image = call.session.code.lock().remove_module(Owner::Module(module));
    // SAFETY: the argument is the program's.
    unsafe { call.driver.cuModuleUnload(module) }
}

pub unsafe fn cuLibraryUnload(call: &Call, library: CUlibrary) -> CUresult {
    let _image = call.session.code.lock().remove_module(Owner::Library(library));
    // SAFETY: the argument is the program's.
    unsafe { call.driver.cuLibraryUnload(library) }
}
