//! Instantiating, launching and updating graphs.

use std::ffi::c_char;
use std::sync::Arc;

use cuda_api::*;

use super::structure::fill;
use crate::error::{Error, Result, ensure};
use crate::export::{Call, Out};
use crate::graph::Executable;

const UPLOAD: u64 = CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD.0 as u64;

pub fn cuGraphInstantiateWithFlags(call: Call, executable: Out<CUgraphExec>, graph: CUgraph, flags: u64) -> Result<()> {
    executable.give(instantiate(call, graph, flags)?.handle)
}

fn instantiate(call: Call, graph: CUgraph, flags: u64) -> Result<Arc<Executable>> {
    if flags & u64::from(CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH.0) != 0 {
        return Err(Error::unsupported("launching a graph from the device"));
    }
    let known = CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH.0 | CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY.0;
    ensure(flags & !u64::from(known) == 0)?;
    call.driver.instantiate(&*call.graph(graph)?, flags)
}

pub fn cuGraphInstantiateWithParams(
    call: Call,
    executable: Out<CUgraphExec>,
    graph: CUgraph,
    options: &mut CUDA_GRAPH_INSTANTIATE_PARAMS,
) -> Result<()> {
    let stream = (options.flags & UPLOAD != 0).then(|| call.stream(options.hUploadStream)).transpose()?;
    let result = instantiate(call, graph, options.flags & !UPLOAD).and_then(|made| {
        let uploaded = stream.map_or(Ok(()), |stream| made.upload(&stream));
        uploaded.inspect_err(|_| _ = call.destroy_executable(made.handle)).and_then(|()| executable.give(made.handle))
    });
    let has_cycle = || call.graph(graph).is_ok_and(|graph| graph.topology().order().is_none());
    options.hErrNode_out = CUgraphNode::NULL;
    options.result_out = match result {
        Ok(()) => CUDA_GRAPH_INSTANTIATE_SUCCESS,
        Err(_) if has_cycle() => CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE,
        Err(_) => CUDA_GRAPH_INSTANTIATE_ERROR,
    };
    result
}

/// No single node is ever to blame, since each was checked when it was added.
pub unsafe fn cuGraphInstantiate_v2(
    call: Call,
    executable: Out<CUgraphExec>,
    graph: CUgraph,
    culprit: Option<Out<CUgraphNode>>,
    log: *mut c_char,
    size: usize,
) -> Result<()> {
    culprit.inspect(|culprit| culprit.set(CUgraphNode::NULL));
    cuGraphInstantiateWithFlags(call, executable, graph, 0).inspect_err(|error| {
        let text = error.to_string();
        // SAFETY: the program gave the log's size.
        unsafe { fill(log, size, text.bytes().take(size.saturating_sub(1)).map(u8::cast_signed)) }
    })
}

pub use cuGraphInstantiate_v2 as cuGraphInstantiate;

pub fn cuGraphLaunch(call: Call, executable: CUgraphExec, stream: CUstream) -> Result<()> {
    call.executable(executable)?.launch(&*call.stream(stream)?)
}

pub fn cuGraphUpload(call: Call, executable: CUgraphExec, stream: CUstream) -> Result<()> {
    call.executable(executable)?.upload(&*call.stream(stream)?)
}

pub fn cuGraphExecDestroy(call: Call, executable: CUgraphExec) -> Result<()> {
    call.destroy_executable(executable)
}

pub fn cuGraphExecGetFlags(call: Call, executable: CUgraphExec, flags: Out<u64>) -> Result<()> {
    flags.give(call.executable(executable)?.flags)
}

pub fn cuGraphExecGetId(call: Call, executable: CUgraphExec, id: Out<u32>) -> Result<()> {
    id.give(call.executable(executable)?.id as u32)
}

pub fn cuGraphExecUpdate_v2(
    call: Call,
    executable: CUgraphExec,
    graph: CUgraph,
    outcome: &mut CUgraphExecUpdateResultInfo,
) -> Result<()> {
    *outcome = CUgraphExecUpdateResultInfo { result: CU_GRAPH_EXEC_UPDATE_ERROR, ..Default::default() };
    let Some(mismatch) = call.executable(executable)?.update(&*call.graph(graph)?)? else {
        outcome.result = CU_GRAPH_EXEC_UPDATE_SUCCESS;
        return Ok(());
    };
    (outcome.result, outcome.errorNode, outcome.errorFromNode) = (mismatch.reason, mismatch.node, mismatch.from);
    Err(Error::refused(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, format!("{:?}", mismatch.reason)))
}

pub fn cuGraphExecUpdate(
    call: Call,
    executable: CUgraphExec,
    graph: CUgraph,
    culprit: Option<Out<CUgraphNode>>,
    reason: Out<CUgraphExecUpdateResult>,
) -> Result<()> {
    let mut outcome = CUgraphExecUpdateResultInfo::default();
    let result = cuGraphExecUpdate_v2(call, executable, graph, &mut outcome);
    culprit.inspect(|culprit| culprit.set(outcome.errorNode));
    reason.set(outcome.result);
    result
}

pub fn cuGraphNodeSetEnabled(call: Call, executable: CUgraphExec, node: CUgraphNode, enabled: u32) -> Result<()> {
    call.executable(executable)?.enabled(node, Some(enabled != 0)).map(drop)
}

pub fn cuGraphNodeGetEnabled(call: Call, executable: CUgraphExec, node: CUgraphNode, enabled: Out<u32>) -> Result<()> {
    enabled.give(call.executable(executable)?.enabled(node, None)?.into())
}
