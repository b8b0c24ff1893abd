//! Launches, in all their forms.

use std::ffi::c_void;
use std::ptr;

use cuda_api::argument::slice;
use cuda_api::*;
use dump_capture::{Argument, Event, Inputs, Launch, Outcome, Shape};
use dump_cuda::{Survey, apply_attribute, ask, check};

use super::kernel::kernel_of;
use crate::code::Kernel;
use crate::export::Call;
use crate::snapshot::{Skip, Snapshots, Variables};

/// Where a launch's arguments are.
#[derive(Clone, Copy)]
pub(super) enum Arguments {
    /// `cuLaunchKernel`'s last two parameters.
    Given { each: *mut *mut c_void, extra: *mut *mut c_void },
    /// Hidden from us by this function.
    Deprecated(&'static str),
}

pub unsafe fn cuLaunchKernel(
    call: &Call,
    function: CUfunction,
    gx: u32,
    gy: u32,
    gz: u32,
    bx: u32,
    by: u32,
    bz: u32,
    shared_bytes: u32,
    stream: CUstream,
    each: *mut *mut c_void,
    extra: *mut *mut c_void,
) -> CUresult {
    let shape = Shape { grid: [gx, gy, gz], block: [bx, by, bz], shared_bytes, ..Shape::default() };
    // SAFETY: the arguments are the program's.
    unsafe {
        let real = || call.driver.cuLaunchKernel(function, gx, gy, gz, bx, by, bz, shared_bytes, stream, each, extra);
        launch(call, function, shape, stream, Arguments::Given { each, extra }, &real)
    }
}

pub unsafe fn cuLaunchCooperativeKernel(
    call: &Call,
    function: CUfunction,
    gx: u32,
    gy: u32,
    gz: u32,
    bx: u32,
    by: u32,
    bz: u32,
    shared_bytes: u32,
    stream: CUstream,
    each: *mut *mut c_void,
) -> CUresult {
    let shape = Shape { grid: [gx, gy, gz], block: [bx, by, bz], shared_bytes, cooperative: true, cluster: None };
    let driver = call.driver;
    // SAFETY: the arguments are the program's.
    unsafe {
        let real = || driver.cuLaunchCooperativeKernel(function, gx, gy, gz, bx, by, bz, shared_bytes, stream, each);
        launch(call, function, shape, stream, Arguments::Given { each, extra: ptr::null_mut() }, &real)
    }
}

pub unsafe fn cuLaunchKernelEx(
    call: &Call,
    config: *const CUlaunchConfig,
    function: CUfunction,
    each: *mut *mut c_void,
    extra: *mut *mut c_void,
) -> CUresult {
    // SAFETY: the arguments are the program's.
    unsafe {
        let real = || call.driver.cuLaunchKernelEx(config, function, each, extra);
        let Some(config) = config.as_ref() else { return real() };
        launch(call, function, shape_of(config), config.hStream, Arguments::Given { each, extra }, &real)
    }
}

unsafe fn shape_of(config: &CUlaunchConfig) -> Shape {
    let mut shape = Shape {
        grid: [config.gridDimX, config.gridDimY, config.gridDimZ],
        block: [config.blockDimX, config.blockDimY, config.blockDimZ],
        shared_bytes: config.sharedMemBytes,
        ..Shape::default()
    };
    // SAFETY: the program gave the array's length.
    for attribute in unsafe { slice(config.attrs, config.numAttrs as usize) }.unwrap_or_default() {
        apply_attribute(&mut shape, attribute.id, &attribute.value);
    }
    shape
}

pub unsafe fn cuLaunch(call: &Call, function: CUfunction) -> CUresult {
    // SAFETY: the argument is the program's.
    deprecated(call, function, "cuLaunch", &|| unsafe { call.driver.cuLaunch(function) })
}

pub unsafe fn cuLaunchGrid(call: &Call, function: CUfunction, x: i32, y: i32) -> CUresult {
    // SAFETY: the arguments are the program's.
    deprecated(call, function, "cuLaunchGrid", &|| unsafe { call.driver.cuLaunchGrid(function, x, y) })
}

pub unsafe fn cuLaunchGridAsync(call: &Call, function: CUfunction, x: i32, y: i32, stream: CUstream) -> CUresult {
    // SAFETY: the arguments are the program's.
    deprecated(call, function, "cuLaunchGridAsync", &|| unsafe {
        call.driver.cuLaunchGridAsync(function, x, y, stream)
    })
}

pub unsafe fn cuLaunchCooperativeKernelMultiDevice(
    call: &Call,
    list: *mut CUDA_LAUNCH_PARAMS,
    count: u32,
    flags: u32,
) -> CUresult {
    // SAFETY: the arguments are the program's, which gave the array's length.
    unsafe {
        let real = || call.driver.cuLaunchCooperativeKernelMultiDevice(list, count, flags);
        let Ok([first, ..]) = slice(list, count as usize) else { return real() };
        deprecated(call, first.function, "cuLaunchCooperativeKernelMultiDevice", &real)
    }
}

fn deprecated(call: &Call, function: CUfunction, name: &'static str, real: &dyn Fn() -> CUresult) -> CUresult {
    // SAFETY: there are no arguments to read.
    unsafe { launch(call, function, Shape::default(), CUstream::NULL, Arguments::Deprecated(name), real) }
}

/// # Safety
/// `arguments` must be as `cuLaunchKernel` documents them.
pub(super) unsafe fn launch(
    call: &Call,
    function: CUfunction,
    shape: Shape,
    stream: CUstream,
    arguments: Arguments,
    real: &dyn Fn() -> CUresult,
) -> CUresult {
    let session = call.session;
    let kernel = kernel_of(call, function).unwrap_or_else(|| Kernel::unknown(function));
    call.note(kernel.escaped_name.clone());
    // SAFETY: the pointer leads to a number, and the stream is the program's.
    let state = || ask("cuStreamIsCapturing", |state| unsafe { call.driver.cuStreamIsCapturing(stream, state) });
    if session.is_capturing() && state().is_ok_and(|state| state != CU_STREAM_CAPTURE_STATUS_NONE) {
        // It only adds a node to a graph.
        return real();
    }
    let (name, module) = (kernel.name.clone(), kernel.module_number());
    let mut record = Launch { thread: call.thread, kernel: name, module, shape, ..Launch::default() };

    if let Some(snapshots) = session.snapshots.as_ref().filter(|_| !session.has_failed() && is_selected(call, &kernel))
    {
        let _alone = session.gate.write();
        let snapshots = &mut *snapshots.lock();
        if session.settings.per_kernel.is_none_or(|most| snapshots.count(&kernel) <= most) {
            // SAFETY: the caller's promise.
            match unsafe { save_inputs(call, snapshots, &kernel, arguments) } {
                Ok(inputs) => return launch_and_save(call, snapshots, record, inputs, real),
                Err(reason) => record.skipped = Some(explain(call, reason)),
            }
        }
    }
    let _pass = session.settings.data.then(|| session.gate.read());
    let status = real();
    if status == CUDA_SUCCESS {
        session.log_launch(call.driver, record);
    }
    status
}

/// Memory that could not be stored is the capture's failure, and not the launch's.
fn explain(call: &Call, reason: Skip) -> String {
    if let Skip::Store(error) = &reason {
        call.session.fail(error);
    }
    reason.to_string()
}

fn is_selected(call: &Call, kernel: &Kernel) -> bool {
    let names = &call.session.settings.kernels;
    names.is_empty() || names.iter().any(|name| kernel.name.contains(name))
}

unsafe fn save_inputs(
    call: &Call,
    snapshots: &mut Snapshots,
    kernel: &Kernel,
    arguments: Arguments,
) -> Result<Inputs, Skip> {
    let Call { session, driver, .. } = call;
    if session.is_capturing() {
        return Err(Skip::Graph);
    }
    snapshots.check_room()?;
    let (owner, program, survey) = kernel.examine(&session.capture).map_err(Skip::NoPtx)?;
    survey.obstacle.map_or(Ok(()), Err)?;
    let arguments = match arguments {
        // SAFETY: the caller's promise.
        Arguments::Given { each, extra } => unsafe { copy_arguments(survey, each, extra) }.ok_or(Skip::Arguments)?,
        Arguments::Deprecated(function) => return Err(Skip::Deprecated(function)),
    };
    driver.synchronize()?;
    let variables = Variables::locate(driver, owner, program, survey)?;
    snapshots.before(driver, &mut session.allocations.lock(), &variables, arguments)
}

/// The inputs are logged first, so that they are there if the kernel hangs or takes the process with it.
fn launch_and_save(
    call: &Call,
    snapshots: &mut Snapshots,
    record: Launch,
    inputs: Inputs,
    real: &dyn Fn() -> CUresult,
) -> CUresult {
    let regions = inputs.regions.clone();
    let launch = call.session.log_launch(call.driver, Launch { inputs: Some(inputs), ..record });
    let status = real();
    // A kernel's fault is sticky, so the program still learns of it from its next call.
    let finished = check("cuLaunchKernel", status).and_then(|()| call.driver.synchronize());
    let outcome = match finished.map_err(Skip::from).and_then(|()| snapshots.after(call.driver, &regions)) {
        Ok(changes) => Outcome { launch, error: None, changes },
        Err(reason) => Outcome { launch, error: Some(explain(call, reason)), changes: Vec::new() },
    };
    call.session.log(&Event::Outcome(outcome));
    status
}

unsafe fn copy_arguments(survey: &Survey, each: *mut *mut c_void, extra: *mut *mut c_void) -> Option<Vec<Argument>> {
    let parameters = survey.parameters.iter().map(|it| (it.offset as usize, it.size as usize));
    // SAFETY: either `each` has a pointer to the value of each parameter, or `extra` leads to all the values.
    unsafe {
        if let Ok(pointers) = slice(each, parameters.len()) {
            let copy =
                |(&value, (_, size)): (&*mut c_void, _)| Some(Argument(slice(value.cast(), size).ok()?.to_vec()));
            return pointers.iter().zip(parameters).map(copy).collect();
        }
        let packed = packed(extra)?;
        // The buffer may end before the padding of its last struct does.
        let byte = |offset: usize| packed.get(offset).copied().unwrap_or(0);
        Some(parameters.map(|(offset, size)| Argument((offset..offset + size).map(byte).collect())).collect())
    }
}

/// `extra` is null, or a list of keys and values up to the key that ends it.
unsafe fn packed<'a>(extra: *mut *mut c_void) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise; the values of these two keys lead to a buffer and to its size.
    unsafe {
        let keys = (0..).step_by(2).take_while(|&at| !extra.is_null() && *extra.add(at) != CU_LAUNCH_PARAM_END);
        let value = |key| keys.clone().find(|&at| *extra.add(at) == key).map(|at| *extra.add(at + 1));
        let size = value(CU_LAUNCH_PARAM_BUFFER_SIZE)?.cast::<usize>().as_ref()?;
        slice(value(CU_LAUNCH_PARAM_BUFFER_POINTER)?.cast(), *size).ok()
    }
}
