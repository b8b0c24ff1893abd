//! Between CUDA's records for each type of node, and the work that a node holds.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use cuda_api::*;
use hip_backend::Shape;
use hip_backend::memory::{Pattern, Rows};

use crate::entry::{CopyRecord, apply_attribute, host_function, prepare_launch, word_operations};
use crate::error::{Error, Result, ensure};
use crate::export::{Call, slice};
use crate::graph::{Dependency, Given, Graph, Task, Work};
use crate::launch::{Launch, Mode};
use crate::memory::Fill;
use crate::stream::Operation;

pub type Attributes = Vec<(CUlaunchAttributeID, CUlaunchAttributeValue)>;

/// What some work is made for.
#[derive(Clone, Copy)]
pub enum Site<'a> {
    /// A node that is to be added to the graph, after these.
    New(&'a Graph, &'a [Dependency]),
    /// A node that has this work now.
    Old(&'a Work),
}

impl<'a> Site<'a> {
    pub fn previous(self) -> Option<&'a Work> {
        if let Self::Old(work) = self { Some(work) } else { None }
    }
}

fn wrong_type() -> Error {
    Error::invalid("the node is of another type")
}

/// A node's task and the part of its operation that `pick` is after.
fn task_with<'a, T>(work: &'a Work, pick: impl FnOnce(&'a Operation) -> Option<T>) -> Result<(&'a Task, T)> {
    work.task().and_then(|task| Some((task, pick(&task.operation)?))).ok_or_else(wrong_type)
}

macro_rules! task {
    ($work:expr, $variant:ident) => {
        task_with($work, |operation| if let Operation::$variant(inner) = operation { Some(inner) } else { None })
    };
}

/// The task of a kernel node, which holds a launch or a library's call, and how that runs.
fn kernel_task(work: &Work) -> Result<(&Task, Mode)> {
    let task = work.task().filter(|_| work.kind() == CU_GRAPH_NODE_TYPE_KERNEL).ok_or_else(wrong_type)?;
    Ok((task, task.launch().map(|launch| launch.mode).unwrap_or_default()))
}

/// New parameters for a kernel node keep the attributes of the previous ones.
///
/// # Safety
/// The record's pointers must be as `cuLaunchKernel` documents them.
pub unsafe fn kernel_work(call: Call, kernel: &CUDA_KERNEL_NODE_PARAMS, site: Site) -> Result<Work> {
    // A function knows its context; a kernel needs one.
    let function = match call.function(kernel.func) {
        Ok(function) => function.into(),
        Err(_) => {
            let handle = if kernel.func.is_null() { CUfunction(kernel.kern.0) } else { kernel.func };
            call.function_in(&*call.context(kernel.ctx)?, handle)?.clone()
        }
    };
    let shape = Shape {
        grid: [kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ],
        block: [kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ],
        dynamic_shared: kernel.sharedMemBytes,
    };
    let previous = site.previous().map(kernel_task).transpose()?;
    let (attributes, mode) = previous.map(|(task, mode)| (task.given.attributes.clone(), mode)).unwrap_or_default();
    // SAFETY: the caller's promise.
    Ok(Work::kernel(unsafe { prepare_launch(function, shape, mode, kernel.kernelParams, kernel.extra) }?, attributes))
}

/// Its pointers lead into the node, and last as long as the work does.
///
/// A library's call has no function. Programs look through all kernel nodes for their own, and pass over such a one.
#[inline]
pub fn kernel_record(work: &Work) -> Result<CUDA_KERNEL_NODE_PARAMS> {
    let (task, _) = kernel_task(work)?;
    let Some(launch) = task.launch() else { return Ok(CUDA_KERNEL_NODE_PARAMS::default()) };
    let (function, Shape { grid, block, dynamic_shared }) = (&launch.function, launch.shape);
    let pointers = &task.parameters;
    Ok(CUDA_KERNEL_NODE_PARAMS {
        func: function.handle,
        gridDimX: grid[0],
        gridDimY: grid[1],
        gridDimZ: grid[2],
        blockDimX: block[0],
        blockDimY: block[1],
        blockDimZ: block[2],
        sharedMemBytes: dynamic_shared,
        kernelParams: if pointers.is_empty() { null_mut() } else { pointers.as_ptr().cast_mut().cast() },
        extra: null_mut(),
        // NVIDIA's runtime finds the host function by this from CUDA 13 on.
        kern: if function.kernel.library.is_private { CUkernel::NULL } else { function.kernel.handle },
        ctx: function.context().handle,
    })
}

pub fn kernel_attribute(work: &Work, id: CUlaunchAttributeID) -> Result<CUlaunchAttributeValue> {
    let (task, mode) = kernel_task(work)?;
    ensure(id.name().is_some())?;
    let stored = task.given.attributes.iter().find(|(stored, _)| *stored == id);
    let mut value = stored.map(|&(_, value)| value).unwrap_or_default();
    if id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE {
        value.cooperative = mode.cooperative.into();
    }
    Ok(value)
}

pub fn with_attribute(work: &Work, id: CUlaunchAttributeID, value: &CUlaunchAttributeValue) -> Result<Work> {
    let (task, mut mode) = kernel_task(work)?;
    ensure(apply_attribute(&mut mode, id, value)?.is_none())?;
    let others = task.given.attributes.iter().copied().filter(|(stored, _)| *stored != id);
    relaunched(task, mode, others.chain([(id, *value)]).collect())
}

pub fn with_attributes_of(work: &Work, model: &Work) -> Result<Work> {
    let (model, mode) = kernel_task(model)?;
    relaunched(kernel_task(work)?.0, mode, model.given.attributes.clone())
}

fn relaunched(task: &Task, mode: Mode, attributes: Attributes) -> Result<Work> {
    let Some(launch) = task.launch() else {
        return Ok(Work::run(task.operation.clone(), task.context.clone(), Given { attributes, ..Given::default() }));
    };
    let parameters = ptx_abi::Arguments::Packed(launch.parameters());
    Ok(Work::kernel(Launch::new(launch.function.clone(), launch.shape, mode, parameters)?, attributes))
}

/// Addresses are unified, so a copy runs in whichever stream the launch has got to.
///
/// # Safety
/// Pageable memory that the record names must be valid at every launch.
pub unsafe fn copy_work(call: Call, copy: &CUDA_MEMCPY3D, owner: CUcontext) -> Result<Work> {
    call.context(owner)?;
    ensure(copy.WidthInBytes != 0 && copy.Height != 0 && copy.Depth != 0)?;
    // SAFETY: the caller's promise.
    let checked = unsafe { copy.checked(call.driver) }?;
    Ok(Work::run(Operation::Copy(checked), None, Given { copy: Some(*copy), ..Given::default() }))
}

pub fn copy_record(work: &Work) -> Result<CUDA_MEMCPY3D> {
    let (task, copy) = task!(work, Copy)?;
    let ([to, from], extent) = copy.shape();
    let height = |layout: crate::memory::Layout| layout.slice_pitch.checked_div(layout.pitch).unwrap_or(0);
    Ok(task.given.copy.unwrap_or(CUDA_MEMCPY3D {
        srcMemoryType: CU_MEMORYTYPE_UNIFIED,
        srcDevice: from.address,
        srcPitch: from.pitch,
        srcHeight: height(from),
        dstMemoryType: CU_MEMORYTYPE_UNIFIED,
        dstDevice: to.address,
        dstPitch: to.pitch,
        dstHeight: height(to),
        WidthInBytes: extent.width,
        Height: extent.height,
        Depth: extent.depth,
        ..CUDA_MEMCPY3D::default()
    }))
}

pub fn fill_work(call: Call, fill: &CUDA_MEMSET_NODE_PARAMS, owner: CUcontext) -> Result<Work> {
    let pattern = match fill.elementSize {
        1 => Pattern::U8(fill.value as u8),
        2 => Pattern::U16(fill.value as u16),
        4 => Pattern::U32(fill.value),
        _ => return Err(Error::InvalidValue),
    };
    ensure(fill.width != 0 && fill.height != 0)?;
    let rows = Rows { address: fill.dst, pitch: fill.pitch };
    let checked = Fill::new(&call.memory.space, rows, pattern, fill.width, fill.height)?;
    Ok(Work::run(Operation::Fill(checked), Some(Arc::clone(&*call.context(owner)?)), Given::default()))
}

pub fn fill_record(work: &Work) -> Result<CUDA_MEMSET_NODE_PARAMS> {
    let (layout, extent, pattern) = task!(work, Fill)?.1.shape();
    let value = match pattern {
        Pattern::U8(value) => value.into(),
        Pattern::U16(value) => value.into(),
        Pattern::U32(value) => value,
    };
    Ok(CUDA_MEMSET_NODE_PARAMS {
        dst: layout.address,
        pitch: layout.pitch,
        value,
        elementSize: pattern.size() as u32,
        width: extent.width / pattern.size(),
        height: extent.height,
    })
}

/// # Safety
/// `function` must accept `data` on any thread.
pub unsafe fn host_work(function: CUhostFn, data: *mut c_void) -> Result<Work> {
    let given = Given { host: CUDA_HOST_NODE_PARAMS { fn_: function, userData: data }, ..Given::default() };
    // SAFETY: the caller's promise.
    Ok(Work::run(Operation::Host(unsafe { host_function(function, data) }?), None, given))
}

pub fn host_record(work: &Work) -> Result<CUDA_HOST_NODE_PARAMS> {
    Ok(task!(work, Host)?.0.given.host)
}

pub fn record_work(call: Call, event: CUevent) -> Result<Work> {
    let event = call.events.get(event)?;
    Ok(Work::run(Operation::Record(Arc::clone(&event).into()), Some(Arc::clone(&event.context)), Given::default()))
}

pub fn recorded_event(work: &Work) -> Result<CUevent> {
    Ok(task!(work, Record)?.1.handle)
}

pub fn wait_work(call: Call, event: CUevent) -> Result<Work> {
    Ok(Work::run(Operation::Wait(call.events.get(event)?.into()), None, Given::default()))
}

pub fn awaited_event(work: &Work) -> Result<CUevent> {
    Ok(task!(work, Wait)?.1.handle)
}

/// # Safety
/// The record's array must have the length that it gives.
pub unsafe fn batch_work(call: Call, batch: &CUDA_BATCH_MEM_OP_NODE_PARAMS) -> Result<Work> {
    ensure(batch.flags == 0)?;
    // SAFETY: the caller's promise.
    let items = unsafe { slice(batch.paramArray, batch.count as usize) }?;
    let given = Given { batch: items.to_vec(), ..Given::default() };
    Ok(Work::run(Operation::Words(word_operations(call, items)?), Some(Arc::clone(&*call.context(batch.ctx)?)), given))
}

pub fn batch_record(work: &Work) -> Result<CUDA_BATCH_MEM_OP_NODE_PARAMS> {
    let (task, _) = task!(work, Words)?;
    Ok(CUDA_BATCH_MEM_OP_NODE_PARAMS {
        ctx: task.context.as_ref().map(|context| context.handle).unwrap_or_default(),
        count: task.given.batch.len() as u32,
        paramArray: task.given.batch.as_ptr().cast_mut(),
        flags: 0,
    })
}

pub fn child_work(call: Call, graph: CUgraph) -> Result<Work> {
    call.graph(graph)?.duplicate_as_child().map(Work::Child)
}

pub fn child_graph(work: &Work) -> Result<CUgraph> {
    if let Work::Child(graph) = work { Ok(graph.handle) } else { Err(wrong_type()) }
}

/// Writes the address of the list of bodies into the record.
fn conditional_work(call: Call, record: &mut CUDA_CONDITIONAL_NODE_PARAMS) -> Result<Work> {
    call.context(record.ctx)?;
    let work = call.graphs.conditions.work(record.handle, record.type_, record.size)?;
    if let Work::Conditional(node) = &work {
        record.phGraph_out = node.handles.as_ptr().cast_mut();
    }
    Ok(work)
}

/// Writes the address into the record.
///
/// # Safety
/// The record's array must have the length that it gives.
pub unsafe fn allocation_work(call: Call, record: &mut CUDA_MEM_ALLOC_NODE_PARAMS, site: Site) -> Result<Work> {
    let Site::New(graph, after) = site else { return Err(Error::invalid("an allocation node cannot be changed")) };
    let properties = &record.poolProps;
    ensure(properties.allocType == CU_MEM_ALLOCATION_TYPE_PINNED && properties.handleTypes == CU_MEM_HANDLE_TYPE_NONE)?;
    let device = call.driver.device_at(properties.location)?;
    // SAFETY: the caller's promise.
    let peers = unsafe { slice(record.accessDescs, record.accessDescCount) }?;
    let allocation = graph.allocate(after, device, record.bytesize, peers.to_vec())?;
    record.dptr = allocation.address;
    Ok(Work::Allocate(allocation))
}

pub fn allocation_record(work: &Work) -> Result<CUDA_MEM_ALLOC_NODE_PARAMS> {
    let allocation = work.allocates().ok_or_else(wrong_type)?;
    let location = crate::memory::Place::Device(allocation.device().ordinal).location();
    Ok(CUDA_MEM_ALLOC_NODE_PARAMS {
        poolProps: CUmemPoolProps { allocType: CU_MEM_ALLOCATION_TYPE_PINNED, location, ..Default::default() },
        accessDescs: allocation.peers.as_ptr(),
        accessDescCount: allocation.peers.len(),
        bytesize: allocation.size,
        dptr: allocation.address,
    })
}

pub fn freed_address(work: &Work) -> Result<CUdeviceptr> {
    work.frees().map(|allocation| allocation.address).ok_or_else(wrong_type)
}

/// From the tagged union that describes any node. Each of its members begins like that type's own record.
///
/// # Safety
/// As for the function that reads the member in use.
pub unsafe fn any_work(call: Call, any: &mut CUgraphNodeParams, site: Site) -> Result<Work> {
    ensure(any.reserved0 == [0; 3] && any.reserved2 == 0)?;
    let start = &raw mut any.anonymous;
    // SAFETY: the tag says which member the program has filled; the rest is the caller's promise.
    unsafe {
        let member = &*start;
        match any.type_ {
            CU_GRAPH_NODE_TYPE_EMPTY => Ok(Work::Empty),
            CU_GRAPH_NODE_TYPE_KERNEL => kernel_work(call, &*start.cast(), site),
            CU_GRAPH_NODE_TYPE_MEMCPY => copy_work(call, &member.memcpy.copyParams, member.memcpy.copyCtx),
            CU_GRAPH_NODE_TYPE_MEMSET => fill_work(call, &*start.cast(), member.memset.ctx),
            CU_GRAPH_NODE_TYPE_HOST => host_work(member.host.fn_, member.host.userData),
            CU_GRAPH_NODE_TYPE_EVENT_RECORD => record_work(call, member.eventRecord.event),
            CU_GRAPH_NODE_TYPE_WAIT_EVENT => wait_work(call, member.eventWait.event),
            CU_GRAPH_NODE_TYPE_BATCH_MEM_OP => batch_work(call, &*start.cast()),
            CU_GRAPH_NODE_TYPE_MEM_ALLOC => allocation_work(call, &mut *start.cast(), site),
            CU_GRAPH_NODE_TYPE_MEM_FREE => call.graphs.allocations.free_work(member.free.dptr),
            CU_GRAPH_NODE_TYPE_GRAPH => match member.graph.ownership {
                CU_GRAPH_CHILD_GRAPH_OWNERSHIP_CLONE => child_work(call, member.graph.graph),
                CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE if site.previous().is_none() => {
                    call.graph(member.graph.graph)?.into_work()
                }
                _ => Err(Error::InvalidValue),
            },
            CU_GRAPH_NODE_TYPE_CONDITIONAL => conditional_work(call, &mut *start.cast()),
            other => Err(other.name().map_or(Error::InvalidValue, Error::unsupported)),
        }
    }
}
