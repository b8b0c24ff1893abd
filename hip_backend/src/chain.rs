//! Kernel launches that follow one another, as a graph of HIP's. It hands the GPU ready-made packets, in a tenth of the
//! time that the launches would take.

use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use crate::error::released;
use crate::raw::{self, hipGraph_t, hipGraphExec_t, hipGraphNode_t};
use crate::workarounds::{GraphPermit, graphs_end_on_the_host};
use crate::{Device, Dispatch, Result, Stream};

/// It may be changed or dropped while launches are under way. Their modules must outlive them.
pub struct Chain {
    device: Device,
    graph: hipGraph_t,
    executable: hipGraphExec_t,
    nodes: Vec<hipGraphNode_t>,
    permit: GraphPermit,
}

impl Chain {
    /// HIP launches fewer kernels as quickly one by one.
    pub fn shortest() -> usize {
        static SHORTEST: OnceLock<usize> = OnceLock::new();
        *SHORTEST.get_or_init(|| if graphs_end_on_the_host().unwrap_or(true) { 16 } else { 6 })
    }

    /// None if HIP has as many graphs as it can afford.
    pub fn new(device: Device, launches: &[Dispatch]) -> Result<Option<Self>> {
        let Some(permit) = GraphPermit::take()? else { return Ok(None) };
        let (graph, executable, nodes) = Default::default();
        let mut chain = Self { device, graph, executable, nodes, permit };
        device.activate()?;
        // SAFETY: the pointers lead to handles, and to records that HIP copies with their arguments.
        unsafe {
            raw::hipGraphCreate(&mut chain.graph, 0)?;
            for launch in launches {
                let mut node = hipGraphNode_t::default();
                let (after, count) = chain.nodes.last().map_or((null(), 0), |last| (&raw const *last, 1));
                with_record(launch, |record| raw::hipGraphAddKernelNode(&mut node, chain.graph, after, count, record))?;
                chain.nodes.push(node);
            }
            raw::hipGraphInstantiateWithFlags(&mut chain.executable, chain.graph, 0)?;
        }
        Ok(Some(chain))
    }

    /// For later launches. HIP keeps the old arguments until the chain is dropped.
    pub fn replace(&mut self, index: usize, launch: &Dispatch) -> Result<()> {
        self.device.activate()?;
        // SAFETY: the handles are live, and HIP copies the record with its arguments.
        with_record(launch, |record| unsafe {
            raw::hipGraphExecKernelNodeSetParams(self.executable, self.nodes[index], record)
        })
    }

    /// Whether the stream's later work would wait for the thread that runs [host functions](Stream::call).
    pub fn needs_host_thread(&self) -> bool {
        self.permit.is_counted()
    }

    pub fn launch(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both handles are live.
        unsafe { raw::hipGraphLaunch(self.executable, *stream.enter()?) }
    }
}

fn with_record<T>(launch: &Dispatch, call: impl FnOnce(&raw::hipKernelNodeParams) -> T) -> T {
    let (dim3, mut arguments) =
        (|[x, y, z]: [u32; 3]| raw::dim3 { x, y, z }, [launch.argument.as_ptr().cast_mut().cast()]);
    call(&raw::hipKernelNodeParams {
        blockDim: dim3(launch.shape.block),
        extra: null_mut(),
        func: launch.function.raw.0 as *mut _,
        gridDim: dim3(launch.shape.grid),
        kernelParams: arguments.as_mut_ptr(),
        sharedMemBytes: launch.shape.dynamic_shared,
    })
}

impl Drop for Chain {
    fn drop(&mut self) {
        // SAFETY: the handles are ours, and this is their last use. HIP keeps what launches still need.
        unsafe {
            if self.executable != hipGraphExec_t::default() {
                released(raw::hipGraphExecDestroy(self.executable));
            }
            released(raw::hipGraphDestroy(self.graph));
        }
    }
}
