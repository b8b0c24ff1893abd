//! Adding nodes, and reading and changing their parameters. `parameters` does the converting.

use std::ptr::null;

use cuda_api::*;

use super::parameters::*;
use super::structure::dependencies;
use crate::error::Result;
use crate::export::{Call, Out};
use crate::graph::Work;

type After = *const CUgraphNode;

/// # Safety
/// `after` and `data` must each be null or have `count` elements.
unsafe fn add(
    call: Call,
    graph: CUgraph,
    (after, data, count): (After, *const CUgraphEdgeData, usize),
    work: impl FnOnce(Site) -> Result<Work>,
) -> Result<CUgraphNode> {
    let graph = call.graph(graph)?;
    // SAFETY: the caller's promise.
    let after = unsafe { dependencies(&graph, after, data, count) }?;
    Ok(graph.add(work(Site::New(&graph, &after))?, &after)?.handle)
}

/// Defines calls that take a node's parameters, and `add` the node, `set` it, or `update` it in an executable.
///
/// The expression makes the work. It may use the [`Site`], and is the last to read the parameters.
macro_rules! node_calls {
    ($($form:ident $name:ident $parameters:tt |$call:pat_param, $site:pat_param| $work:expr;)*) => {$(
        node_calls!(@$form $name $parameters, |$call, $site| $work);
    )*};
    (@add $name:ident($($parameter:ident: $ty:ty),*), |$call:pat_param, $site:pat_param| $work:expr) => {
        pub unsafe fn $name(
            call: Call, node: Out<CUgraphNode>, graph: CUgraph, after: After, count: usize, $($parameter: $ty),*
        ) -> Result<()> {
            let $call = call;
            // SAFETY: the program gave the array's length, and its record is as CUDA documents.
            node.give(unsafe { add(call, graph, (after, null(), count), |$site| $work) }?)
        }
    };
    (@set $name:ident($($parameter:ident: $ty:ty),*), |$call:pat_param, $site:pat_param| $work:expr) => {
        #[allow(unused_unsafe, reason = "not every record has pointers")]
        pub unsafe fn $name(call: Call, node: CUgraphNode, $($parameter: $ty),*) -> Result<()> {
            let ($call, $site) = (call, Site::Old(&call.node_work(node)?));
            // SAFETY: the program's record is as CUDA documents.
            call.set_node_work(node, unsafe { $work }?)
        }
    };
    (@update $name:ident($($parameter:ident: $ty:ty),*), |$call:pat_param, $site:pat_param| $work:expr) => {
        #[allow(unused_unsafe, reason = "not every record has pointers")]
        pub unsafe fn $name(call: Call, exec: CUgraphExec, node: CUgraphNode, $($parameter: $ty),*) -> Result<()> {
            let executable = call.executable(exec)?;
            let ($call, $site) = (call, Site::Old(&executable.work(node)?));
            // SAFETY: the program's record is as CUDA documents.
            executable.set_work(node, unsafe { $work }?)
        }
    };
}

type Kernel = CUDA_KERNEL_NODE_PARAMS;
type OldKernel = CUDA_KERNEL_NODE_PARAMS_v1;
type Fill = CUDA_MEMSET_NODE_PARAMS;
type Host = CUDA_HOST_NODE_PARAMS;
type Batch = CUDA_BATCH_MEM_OP_NODE_PARAMS;
type Any = CUgraphNodeParams;

node_calls! {
    add cuGraphAddEmptyNode() |_, _| Ok(Work::Empty);

    add cuGraphAddKernelNode_v2(kernel: &Kernel) |call, site| kernel_work(call, kernel, site);
    set cuGraphKernelNodeSetParams_v2(kernel: &Kernel) |call, site| kernel_work(call, kernel, site);
    update cuGraphExecKernelNodeSetParams_v2(kernel: &Kernel) |call, site| kernel_work(call, kernel, site);
    add cuGraphAddKernelNode(kernel: &OldKernel) |call, site| kernel_work(call, &widened(kernel), site);
    set cuGraphKernelNodeSetParams(kernel: &OldKernel) |call, site| kernel_work(call, &widened(kernel), site);
    update cuGraphExecKernelNodeSetParams(kernel: &OldKernel) |call, site| kernel_work(call, &widened(kernel), site);

    add cuGraphAddMemcpyNode(copy: &CUDA_MEMCPY3D, owner: CUcontext) |call, _| copy_work(call, copy, owner);
    set cuGraphMemcpyNodeSetParams(copy: &CUDA_MEMCPY3D) |call, _| copy_work(call, copy, CUcontext::NULL);
    update cuGraphExecMemcpyNodeSetParams(copy: &CUDA_MEMCPY3D, owner: CUcontext)
        |call, _| copy_work(call, copy, owner);

    add cuGraphAddMemsetNode(fill: &Fill, owner: CUcontext) |call, _| fill_work(call, fill, owner);
    set cuGraphMemsetNodeSetParams(fill: &Fill) |call, site| fill_work(call, fill, owner_of(site));
    update cuGraphExecMemsetNodeSetParams(fill: &Fill, owner: CUcontext) |call, _| fill_work(call, fill, owner);

    add cuGraphAddHostNode(host: &Host) |_, _| host_work(host.fn_, host.userData);
    set cuGraphHostNodeSetParams(host: &Host) |_, _| host_work(host.fn_, host.userData);
    update cuGraphExecHostNodeSetParams(host: &Host) |_, _| host_work(host.fn_, host.userData);

    add cuGraphAddEventRecordNode(event: CUevent) |call, _| record_work(call, event);
    set cuGraphEventRecordNodeSetEvent(event: CUevent) |call, _| record_work(call, event);
    update cuGraphExecEventRecordNodeSetEvent(event: CUevent) |call, _| record_work(call, event);

    add cuGraphAddEventWaitNode(event: CUevent) |call, _| wait_work(call, event);
    set cuGraphEventWaitNodeSetEvent(event: CUevent) |call, _| wait_work(call, event);
    update cuGraphExecEventWaitNodeSetEvent(event: CUevent) |call, _| wait_work(call, event);

    add cuGraphAddBatchMemOpNode(batch: &Batch) |call, _| batch_work(call, batch);
    set cuGraphBatchMemOpNodeSetParams(batch: &Batch) |call, _| batch_work(call, batch);
    update cuGraphExecBatchMemOpNodeSetParams(batch: &Batch) |call, _| batch_work(call, batch);

    add cuGraphAddChildGraphNode(child: CUgraph) |call, _| child_work(call, child);
    update cuGraphExecChildGraphNodeSetParams(child: CUgraph) |call, _| child_work(call, child);

    add cuGraphAddMemAllocNode(record: &mut CUDA_MEM_ALLOC_NODE_PARAMS)
        |call, site| allocation_work(call, record, site);
    add cuGraphAddMemFreeNode(address: CUdeviceptr) |call, _| call.graphs.allocations.free_work(address);

    add cuGraphAddNode(any: &mut Any) |call, site| any_work(call, any, site);
    set cuGraphNodeSetParams(any: &mut Any) |call, site| any_work(call, any, site);
    update cuGraphExecNodeSetParams(any: &mut Any) |call, site| any_work(call, any, site);
}

pub unsafe fn cuGraphAddNode_v2(
    call: Call,
    node: Out<CUgraphNode>,
    graph: CUgraph,
    after: After,
    data: *const CUgraphEdgeData,
    count: usize,
    any: &mut Any,
) -> Result<()> {
    // SAFETY: the program gave the arrays' length, and its record is as CUDA documents.
    node.give(unsafe { add(call, graph, (after, data, count), |site| any_work(call, any, site)) }?)
}

// These differ in also taking a green context for a node's, which fails here as an unknown context.
pub use {cuGraphAddNode_v2 as cuGraphAddNode_v3, cuGraphNodeSetParams as cuGraphNodeSetParams_v2};

fn owner_of(site: Site) -> CUcontext {
    site.previous().and_then(Work::context).map(|context| context.handle).unwrap_or_default()
}

/// The first form of a kernel's record is the second without its last two fields.
macro_rules! convert_kernel {
    ($name:ident($from:ty) -> $to:ident { $($rest:tt)* }) => {
        fn $name(kernel: &$from) -> $to {
            $to {
                func: kernel.func,
                gridDimX: kernel.gridDimX,
                gridDimY: kernel.gridDimY,
                gridDimZ: kernel.gridDimZ,
                blockDimX: kernel.blockDimX,
                blockDimY: kernel.blockDimY,
                blockDimZ: kernel.blockDimZ,
                sharedMemBytes: kernel.sharedMemBytes,
                kernelParams: kernel.kernelParams,
                extra: kernel.extra,
                $($rest)*
            }
        }
    };
}

convert_kernel!(widened(OldKernel) -> Kernel { ..Kernel::default() });
convert_kernel!(narrowed(Kernel) -> OldKernel {});

macro_rules! getters {
    ($($name:ident -> $ty:ty = $read:expr;)*) => {$(
        pub fn $name(call: Call, node: CUgraphNode, answer: Out<$ty>) -> Result<()> {
            call.show_node_work(node, |work| answer.give($read(work)?))
        }
    )*};
}

getters! {
    cuGraphKernelNodeGetParams_v2 -> Kernel = kernel_record;
    cuGraphKernelNodeGetParams -> OldKernel = |work| kernel_record(work).map(|kernel| narrowed(&kernel));
    cuGraphMemcpyNodeGetParams -> CUDA_MEMCPY3D = copy_record;
    cuGraphMemsetNodeGetParams -> Fill = fill_record;
    cuGraphHostNodeGetParams -> Host = host_record;
    cuGraphEventRecordNodeGetEvent -> CUevent = recorded_event;
    cuGraphEventWaitNodeGetEvent -> CUevent = awaited_event;
    cuGraphBatchMemOpNodeGetParams -> Batch = batch_record;
    cuGraphChildGraphNodeGetGraph -> CUgraph = child_graph;
    cuGraphMemAllocNodeGetParams -> CUDA_MEM_ALLOC_NODE_PARAMS = allocation_record;
    cuGraphMemFreeNodeGetParams -> CUdeviceptr = freed_address;
}

pub fn cuGraphKernelNodeGetAttribute(
    call: Call,
    node: CUgraphNode,
    id: CUkernelNodeAttrID,
    value: Out<CUkernelNodeAttrValue>,
) -> Result<()> {
    value.give(kernel_attribute(&call.node_work(node)?, id)?)
}

pub fn cuGraphKernelNodeSetAttribute(
    call: Call,
    node: CUgraphNode,
    id: CUkernelNodeAttrID,
    value: &CUkernelNodeAttrValue,
) -> Result<()> {
    call.set_node_work(node, with_attribute(&call.node_work(node)?, id, value)?)
}

pub fn cuGraphKernelNodeCopyAttributes(call: Call, to: CUgraphNode, from: CUgraphNode) -> Result<()> {
    call.set_node_work(to, with_attributes_of(&call.node_work(to)?, &call.node_work(from)?)?)
}
