//! Linear copies, and how a copy of any shape reaches a stream.
//!
//! Every function here relies on the program for its pageable memory, which nothing can check.

use std::ffi::c_void;

use cuda_api::*;

use crate::error::Result;
use crate::export::Call;
use crate::memory::{Copy, Endpoint, Extent, Layout};
use crate::stream::Operation;

/// How a call issues its work.
#[derive(Clone, Copy)]
pub enum Issue {
    /// In the default stream, and waited for where the host could tell the difference.
    Blocking,
    In(CUstream),
}

impl Issue {
    /// `prepare` says whether a blocking call must wait for the work, and gives it.
    #[inline(always)]
    pub fn run(self, call: Call, prepare: impl FnOnce() -> Result<(bool, Operation)>) -> Result<()> {
        let stream = call.stream(if let Self::In(stream) = self { stream } else { CUstream::NULL })?;
        let (is_synchronous, operation) = prepare()?;
        stream.enqueue(operation)?;
        let waits = matches!(self, Self::Blocking)
            && (is_synchronous || call.anchor(stream.context.handle)?.flags() & CU_CTX_SYNC_MEMOPS.0 != 0);
        if waits { stream.finish() } else { Ok(()) }
    }

    #[inline(always)]
    pub fn copy(self, call: Call, prepare: impl FnOnce() -> Result<Copy>) -> Result<()> {
        self.run(call, || {
            let mut copy = prepare()?;
            if let Self::Blocking = self {
                copy.set_awaited();
            }
            let is_synchronous = matches!(self, Self::Blocking) && await_peers(call, &copy)? || copy.is_synchronous();
            Ok((is_synchronous, Operation::Copy(copy)))
        })
    }

    /// A blocking copy between contexts takes turns with the legacy streams of both.
    pub fn copy_between(
        self,
        call: Call,
        contexts: [CUcontext; 2],
        prepare: impl FnOnce() -> Result<Copy>,
    ) -> Result<()> {
        for handle in contexts {
            let context = call.context(handle)?;
            if let Self::Blocking = self {
                context.legacy_stream()?.synchronize()?;
            }
        }
        self.run(call, || Ok((true, Operation::Copy(prepare()?))))
    }
}

/// A blocking copy takes turns with the legacy stream of any other GPU whose memory it touches. Says if there is one.
fn await_peers(call: Call, copy: &Copy) -> Result<bool> {
    if call.devices().len() == 1 {
        return Ok(false);
    }
    let here = call.current_context()?.device.ordinal;
    let ends = copy.shape().0.into_iter().filter_map(|end| Some(call.memory.space.find(end.address)?.allocation));
    let mut peers = ends.filter(|end| !end.is_host() && !end.is_managed() && end.device.ordinal != here);
    peers.try_fold(false, |_, end| {
        let owner = end.owner.map(|(handle, _)| handle).or(end.device.primary.get().map(|primary| primary.handle));
        if let Some(context) = owner.and_then(|handle| call.context(handle).ok()) {
            context.legacy_stream()?.hip.synchronize()?;
        }
        Ok(true)
    })
}

pub(super) fn any(address: CUdeviceptr) -> Endpoint {
    Endpoint::Any(Layout::linear(address))
}

fn device(address: CUdeviceptr) -> Endpoint {
    Endpoint::Allocated(Layout::linear(address))
}

fn host(pointer: *const c_void) -> Endpoint {
    any(pointer as u64)
}

#[inline(always)]
pub(super) unsafe fn linear(call: Call, to: Endpoint, from: Endpoint, size: usize) -> Result<Copy> {
    // SAFETY: the caller vouches for pageable memory.
    unsafe { Copy::new(&call.memory.space, to, from, Extent::linear(size)) }
}

/// Defines the blocking and the asynchronous form of a copy, given what each end is.
macro_rules! linear_copies {
    ($($blocking:ident, $asynchronous:ident: $to:ident($to_type:ty) = $from:ident($from_type:ty);)*) => {$(
        pub unsafe fn $blocking(call: Call, to: $to_type, from: $from_type, size: usize) -> Result<()> {
            // SAFETY: the program vouches for pageable memory.
            Issue::Blocking.copy(call, || unsafe { linear(call, $to(to), $from(from), size) })
        }

        pub unsafe fn $asynchronous(
            call: Call,
            to: $to_type,
            from: $from_type,
            size: usize,
            stream: CUstream,
        ) -> Result<()> {
            // SAFETY: as above.
            Issue::In(stream).copy(call, || unsafe { linear(call, $to(to), $from(from), size) })
        }
    )*};
}

linear_copies! {
    cuMemcpy, cuMemcpyAsync: any(CUdeviceptr) = any(CUdeviceptr);
    cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2: device(CUdeviceptr) = host(*const c_void);
    cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2: host(*mut c_void) = device(CUdeviceptr);
    cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2: device(CUdeviceptr) = device(CUdeviceptr);
}

pub fn cuMemcpyPeer(
    call: Call,
    to: CUdeviceptr,
    to_context: CUcontext,
    from: CUdeviceptr,
    from_context: CUcontext,
    size: usize,
) -> Result<()> {
    // SAFETY: both ends are in allocations.
    let prepare = || unsafe { linear(call, device(to), device(from), size) };
    Issue::Blocking.copy_between(call, [to_context, from_context], prepare)
}

pub fn cuMemcpyPeerAsync(
    call: Call,
    to: CUdeviceptr,
    to_context: CUcontext,
    from: CUdeviceptr,
    from_context: CUcontext,
    size: usize,
    stream: CUstream,
) -> Result<()> {
    // SAFETY: both ends are in allocations.
    let prepare = || unsafe { linear(call, device(to), device(from), size) };
    Issue::In(stream).copy_between(call, [to_context, from_context], prepare)
}
