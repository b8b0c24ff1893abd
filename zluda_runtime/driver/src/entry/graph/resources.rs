//! What graphs hold on to: memory, conditions, and objects of the program's.

use std::ffi::c_void;
use std::sync::Arc;

use cuda_api::*;

use crate::entry::host_function;
use crate::error::{Result, ensure};
use crate::export::{Call, Out, slice};

pub unsafe fn cuDeviceGetGraphMemAttribute(
    call: Call,
    device: CUdevice,
    attribute: CUgraphMem_attribute,
    value: *mut c_void,
) -> Result<()> {
    let found = call.graphs.allocations.attribute(call.device(device)?.ordinal, attribute)?;
    ensure(!value.is_null())?;
    // SAFETY: every such attribute has 64 bits.
    unsafe { value.cast::<u64>().write_unaligned(found) };
    Ok(())
}

pub unsafe fn cuDeviceSetGraphMemAttribute(
    call: Call,
    device: CUdevice,
    attribute: CUgraphMem_attribute,
    value: *mut c_void,
) -> Result<()> {
    // SAFETY: every such attribute has 64 bits.
    let value = unsafe { slice(value.cast::<u64>(), 1) }?[0];
    call.graphs.allocations.set_attribute(call.device(device)?.ordinal, attribute, value)
}

pub fn cuDeviceGraphMemTrim(call: Call, device: CUdevice) -> Result<()> {
    call.graphs.allocations.trim(call.device(device)?).map(drop)
}

pub fn cuGraphConditionalHandleCreate(
    call: Call,
    handle: Out<CUgraphConditionalHandle>,
    graph: CUgraph,
    context: CUcontext,
    initial: u32,
    flags: u32,
) -> Result<()> {
    ensure(flags & !CU_GRAPH_COND_ASSIGN_DEFAULT == 0)?;
    let (graph, context) = (call.graph(graph)?, call.context(context)?);
    handle.give(graph.add_condition(Arc::clone(&context), (flags != 0).then_some(initial))?)
}

fn reference_count(count: u32) -> Result<u64> {
    ensure(count.cast_signed() > 0).map(|()| count.into())
}

pub unsafe fn cuUserObjectCreate(
    call: Call,
    object: Out<CUuserObject>,
    data: *mut c_void,
    destroy: CUhostFn,
    count: u32,
    flags: u32,
) -> Result<()> {
    ensure(flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC.0)?;
    // SAFETY: the program's function and data are passed on as they came.
    let destroy = unsafe { host_function(destroy, data) }?;
    object.give(call.driver.create_user_object(destroy, reference_count(count)?)?.handle)
}

pub fn cuUserObjectRetain(call: Call, object: CUuserObject, count: u32) -> Result<()> {
    call.user_object(object)?.retain(reference_count(count)?);
    Ok(())
}

pub fn cuUserObjectRelease(call: Call, object: CUuserObject, count: u32) -> Result<()> {
    call.user_object(object)?.release(reference_count(count)?)
}

pub fn cuGraphRetainUserObject(call: Call, graph: CUgraph, object: CUuserObject, count: u32, flags: u32) -> Result<()> {
    ensure(flags & !CU_GRAPH_USER_OBJECT_MOVE.0 == 0)?;
    let (graph, object, count) = (call.graph(graph)?, call.user_object(object)?, reference_count(count)?);
    if flags == 0 {
        object.retain(count);
    }
    graph.adopt(object, count);
    Ok(())
}

pub fn cuGraphReleaseUserObject(call: Call, graph: CUgraph, object: CUuserObject, count: u32) -> Result<()> {
    call.graph(graph)?.release(&call.user_object(object)?, reference_count(count)?)
}
