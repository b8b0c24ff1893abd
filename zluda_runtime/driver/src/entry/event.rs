//! Events.

use cuda_api::*;
use hip_backend::{EventName, EventOptions};

use super::graph::{record_work, wait_work};
use crate::error::{Error, Result, ensure};
use crate::event::Event;
use crate::export::{Call, Out};
use crate::graph::Work;
use crate::stream::Operation;

pub fn cuEventCreate(call: Call, event: Out<CUevent>, flags: u32) -> Result<()> {
    let context = call.current_context()?;
    ensure(flags & !(CU_EVENT_BLOCKING_SYNC.0 | CU_EVENT_DISABLE_TIMING.0 | CU_EVENT_INTERPROCESS.0) == 0)?;
    let options = EventOptions {
        timed: flags & CU_EVENT_DISABLE_TIMING.0 == 0,
        blocking: flags & CU_EVENT_BLOCKING_SYNC.0 != 0,
        shared: flags & CU_EVENT_INTERPROCESS.0 != 0,
    };
    event.give(Event::create(&context, options)?)
}

pub fn cuEventDestroy_v2(call: Call, event: CUevent) -> Result<()> {
    call.events.remove(event).map(drop)
}

pub fn cuEventRecord(call: Call, event: CUevent, stream: CUstream) -> Result<()> {
    let (stream, event) = (call.stream(stream)?, call.events.lend(event)?);
    event.check_owner(&stream.context)?;
    stream.enqueue(Operation::Record(event))
}

pub fn cuEventRecordWithFlags(call: Call, event: CUevent, stream: CUstream, flags: u32) -> Result<()> {
    match CUevent_record_flags(flags) {
        CU_EVENT_RECORD_DEFAULT => cuEventRecord(call, event, stream),
        CU_EVENT_RECORD_EXTERNAL => as_node(call, stream, || record_work(call, event)),
        _ => Err(Error::InvalidValue),
    }
}

pub fn cuStreamWaitEvent(call: Call, stream: CUstream, event: CUevent, flags: u32) -> Result<()> {
    match CUevent_wait_flags(flags) {
        CU_EVENT_WAIT_DEFAULT => call.stream(stream)?.enqueue(Operation::Wait(call.events.lend(event)?)),
        CU_EVENT_WAIT_EXTERNAL => as_node(call, stream, || wait_work(call, event)),
        _ => Err(Error::InvalidValue),
    }
}

pub fn cuEventQuery(call: Call, event: CUevent) -> Result<()> {
    call.events.lend(event)?.query()
}

pub fn cuEventSynchronize(call: Call, event: CUevent) -> Result<()> {
    call.events.lend(event)?.synchronize()
}

pub fn cuEventElapsedTime_v2(call: Call, milliseconds: Out<f32>, start: CUevent, end: CUevent) -> Result<()> {
    milliseconds.give(call.events.lend(end)?.milliseconds_since(&*call.events.lend(start)?)?)
}

pub use {cuEventDestroy_v2 as cuEventDestroy, cuEventElapsedTime_v2 as cuEventElapsedTime};

pub fn cuIpcGetEventHandle(call: Call, shared: Out<CUipcEventHandle>, event: CUevent) -> Result<()> {
    let name = call.events.lend(event)?.share()?;
    let bytes = [name.process, name.descriptor, name.token].map(u64::to_le_bytes);
    let byte = |index: usize| bytes.as_flattened().get(index).map_or(0, |&byte| byte as _);
    shared.give(CUipcEventHandle { reserved: std::array::from_fn(byte) })
}

pub fn cuIpcOpenEventHandle(call: Call, event: Out<CUevent>, shared: CUipcEventHandle) -> Result<()> {
    let bytes = shared.reserved.map(|byte| byte as u8);
    let [process, descriptor, token] = std::array::from_fn(|index| u64::from_le_bytes(bytes.as_chunks().0[index]));
    event.give(Event::open(&*call.current_context()?, EventName { process, descriptor, token })?)
}

/// An external event stays an event in the graph, where others become edges.
fn as_node(call: Call, stream: CUstream, work: impl FnOnce() -> Result<Work>) -> Result<()> {
    if call.graphs.captures.append(&*call.stream(stream)?, work)? {
        return Ok(());
    }
    Err(Error::refused(CUDA_ERROR_ILLEGAL_STATE, "an external event needs a stream that is being captured"))
}
