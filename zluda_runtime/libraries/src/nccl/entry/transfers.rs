//! Collectives, sends and receives, and the operators of reductions.

use std::ptr::{null, null_mut};

use crate::nccl::communicator::{Communicator, Ready};
use crate::nccl::status::Progress;
use crate::nccl::transfer::{Factor, Pattern, Shape, Transfer};
use crate::nccl::{config, group};
use crate::prelude::*;

/// # Safety
/// `config` must be null or lead to a collective's configuration.
unsafe fn transfer(
    shape: Shape,
    from: *const c_void,
    to: *mut c_void,
    handle: ncclComm_t,
    stream: CUstream,
    config: *const ncclCollConfig_t,
) -> Result<Progress> {
    group::add(|group| {
        let communicator = Communicator::ready(handle)?;
        // SAFETY: the caller's promise.
        let launch_event = unsafe { config::launch_event(config) }?;
        let transfer = Transfer::new(shape, from, to, &communicator)?;
        group.batch_of(communicator).add(transfer, stream, launch_event);
        Ok(())
    })
}

/// Each row defines a collective without and with a configuration, from the parameters that follow the type.
macro_rules! collectives {
    ($($plain:ident, $configured:ident($($extra:ident: $ty:ty),*) => $pattern:expr;)*) => {$(
        pub fn $plain(
            from: *const c_void, to: *mut c_void, count: usize, datatype: ncclDataType_t, $($extra: $ty,)*
            handle: ncclComm_t, stream: CUstream,
        ) -> Result<Progress> {
            // SAFETY: there is no configuration.
            unsafe { $configured(from, to, count, datatype, $($extra,)* handle, stream, null()) }
        }

        pub unsafe fn $configured(
            from: *const c_void, to: *mut c_void, count: usize, datatype: ncclDataType_t, $($extra: $ty,)*
            handle: ncclComm_t, stream: CUstream, config: *const ncclCollConfig_t,
        ) -> Result<Progress> {
            // SAFETY: the program passes a configuration or null.
            unsafe { transfer(Shape { pattern: $pattern, count, datatype }, from, to, handle, stream, config) }
        }
    )*};
}

collectives! {
    ncclAllGather, ncclAllGatherConfig() => Pattern::AllGather;
    ncclAllReduce, ncclAllReduceConfig(operator: ncclRedOp_t) => Pattern::AllReduce(operator);
    ncclAlltoAll, ncclAlltoAllConfig() => Pattern::AllToAll;
    ncclBroadcast, ncclBroadcastConfig(root: i32) => Pattern::Broadcast(root);
    ncclGather, ncclGatherConfig(root: i32) => Pattern::Gather(root);
    ncclReduce, ncclReduceConfig(operator: ncclRedOp_t, root: i32) => Pattern::Reduce(operator, root);
    ncclReduceScatter, ncclReduceScatterConfig(operator: ncclRedOp_t) => Pattern::ReduceScatter(operator);
    ncclScatter, ncclScatterConfig(root: i32) => Pattern::Scatter(root);
}

pub fn ncclBcast(
    buffer: *mut c_void,
    count: usize,
    datatype: ncclDataType_t,
    root: i32,
    handle: ncclComm_t,
    stream: CUstream,
) -> Result<Progress> {
    ncclBroadcast(buffer, buffer, count, datatype, root, handle, stream)
}

pub fn ncclSend(
    from: *const c_void,
    count: usize,
    datatype: ncclDataType_t,
    peer: i32,
    handle: ncclComm_t,
    stream: CUstream,
) -> Result<Progress> {
    // SAFETY: there is no configuration.
    unsafe {
        transfer(Shape { pattern: Pattern::Send(peer), count, datatype }, from, null_mut(), handle, stream, null())
    }
}

pub fn ncclRecv(
    to: *mut c_void,
    count: usize,
    datatype: ncclDataType_t,
    peer: i32,
    handle: ncclComm_t,
    stream: CUstream,
) -> Result<Progress> {
    // SAFETY: there is no configuration.
    unsafe { transfer(Shape { pattern: Pattern::Receive(peer), count, datatype }, null(), to, handle, stream, null()) }
}

pub unsafe fn ncclRedOpCreatePreMulSum(
    operator: Out<ncclRedOp_t>,
    scalar: *mut c_void,
    datatype: ncclDataType_t,
    residence: ncclScalarResidence_t,
    Ready(communicator): Ready,
) -> Result {
    // SAFETY: the program passes a scalar of this type.
    operator.give(communicator.add_operator(unsafe { Factor::new(scalar, datatype, residence) }?))
}

/// It may follow at once a call that is still under way.
pub fn ncclRedOpDestroy(operator: ncclRedOp_t, handle: ncclComm_t) -> Result {
    crate::nccl::communicator::COMMUNICATORS.get(handle.0)?.remove_operator(operator)
}
