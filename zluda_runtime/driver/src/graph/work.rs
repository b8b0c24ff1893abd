//! What a node does.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use cuda_api::*;
use smallvec::SmallVec;

use super::{Allocation, Conditional, Graph};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::launch::Launch;
use crate::stream::{Operation, Stream};

#[derive(Clone)]
pub enum Work {
    Empty,
    Run(Arc<Task>),
    Child(Arc<Graph>),
    Conditional(Arc<Conditional>),
    Allocate(Arc<Allocation>),
    Free(Arc<Allocation>),
}

pub struct Task {
    pub operation: Operation,
    /// Where it has to run, if that matters.
    pub context: Option<Arc<Context>>,
    pub given: Given,
    /// A kernel's `kernelParams`, which point into its launch. Programs write to them.
    pub parameters: SmallVec<[AtomicUsize; 8]>,
}

/// What the program can read back of a node, and the operation no longer tells.
#[derive(Default)]
pub struct Given {
    pub copy: Option<CUDA_MEMCPY3D>,
    pub host: CUDA_HOST_NODE_PARAMS,
    pub batch: Vec<CUstreamBatchMemOpParams>,
    pub attributes: Vec<(CUlaunchAttributeID, CUlaunchAttributeValue)>,
}

// SAFETY: the pointers in it are kept to be handed back, and never read through.
unsafe impl Send for Given {}
// SAFETY: as above.
unsafe impl Sync for Given {}

impl Task {
    pub fn launch(&self) -> Option<&Launch> {
        if let Operation::Launch(launch) = &self.operation { Some(launch) } else { None }
    }

    /// Under `CUDA_LAUNCH_BLOCKING` the whole graph is waited for, as one branch may need the next.
    pub fn submit(&self, stream: &Stream) -> Result<()> {
        self.launch().map_or_else(|| self.operation.submit(stream), |launch| launch.dispatch(stream))
    }
}

impl Work {
    pub fn run(operation: Operation, context: Option<Arc<Context>>, given: Given) -> Self {
        let parameters = match &operation {
            Operation::Launch(launch) => launch.parameter_addresses().map(AtomicUsize::new).collect(),
            _ => SmallVec::new(),
        };
        Self::Run(Arc::new(Task { operation, context, given, parameters }))
    }

    pub fn kernel(launch: Launch, attributes: Vec<(CUlaunchAttributeID, CUlaunchAttributeValue)>) -> Self {
        let context = Some(Arc::clone(launch.function.context()));
        Self::run(Operation::Launch(launch), context, Given { attributes, ..Given::default() })
    }

    /// The node for an operation that a capturing stream was given.
    pub fn captured(stream: &Stream, operation: &Operation) -> Result<Self> {
        let batch = match operation {
            Operation::Host(_) => {
                return Err(Error::refused(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a callback cannot be captured"));
            }
            Operation::Words(words) => words.iter().map(|word| word.record()).collect(),
            _ => Vec::new(),
        };
        Ok(Self::run(operation.clone(), Some(Arc::clone(&stream.context)), Given { batch, ..Given::default() }))
    }

    pub fn kind(&self) -> CUgraphNodeType {
        match self {
            Self::Empty => CU_GRAPH_NODE_TYPE_EMPTY,
            Self::Run(task) => kind_of(&task.operation),
            Self::Child(_) => CU_GRAPH_NODE_TYPE_GRAPH,
            Self::Conditional(_) => CU_GRAPH_NODE_TYPE_CONDITIONAL,
            Self::Allocate(_) => CU_GRAPH_NODE_TYPE_MEM_ALLOC,
            Self::Free(_) => CU_GRAPH_NODE_TYPE_MEM_FREE,
        }
    }

    pub fn task(&self) -> Option<&Task> {
        if let Self::Run(task) = self { Some(task) } else { None }
    }

    /// Where it has to run, if that matters.
    pub fn context(&self) -> Option<&Arc<Context>> {
        if let Self::Conditional(node) = self { Some(&node.condition.context) } else { self.task()?.context.as_ref() }
    }

    /// Whether it may go on until other work, or the program, has done something.
    pub fn may_wait(&self) -> bool {
        self.task().map_or(matches!(self, Self::Conditional(_)), |task| task.operation.may_wait())
    }

    /// The graphs that the node owns.
    pub fn children(&self) -> &[Arc<Graph>] {
        match self {
            Self::Child(graph) => std::slice::from_ref(graph),
            Self::Conditional(node) => &node.bodies,
            _ => &[],
        }
    }

    pub fn allocates(&self) -> Option<&Arc<Allocation>> {
        if let Self::Allocate(allocation) = self { Some(allocation) } else { None }
    }

    pub fn frees(&self) -> Option<&Arc<Allocation>> {
        if let Self::Free(allocation) = self { Some(allocation) } else { None }
    }

    pub fn is_memory(&self) -> bool {
        matches!(self, Self::Allocate(_) | Self::Free(_))
    }

    /// Takes new parameters of the same kind, and gives up the old.
    pub(super) fn replace(&mut self, new: Self) -> Result<Self> {
        if new.kind() != self.kind() || self.is_memory() || matches!(self, Self::Conditional(_)) {
            return Err(Error::invalid("the node is of another type, or cannot be changed"));
        }
        Ok(std::mem::replace(self, new))
    }

    /// For a clone of the graph. A plain `clone` shares a child graph.
    pub(super) fn duplicate(&self) -> Result<Self> {
        match self {
            Self::Child(graph) => graph.duplicate_as_child().map(Self::Child),
            Self::Conditional(_) => {
                Err(Error::refused(CUDA_ERROR_NOT_SUPPORTED, "a conditional node cannot be cloned"))
            }
            _ => Ok(self.clone()),
        }
    }

    /// Ends the handles that a node owns.
    pub fn discard(&self) {
        self.children().iter().filter(|child| child.is_child()).for_each(|child| child.dissolve());
    }
}

fn kind_of(operation: &Operation) -> CUgraphNodeType {
    match operation {
        Operation::Launch(_) | Operation::Library(_) => CU_GRAPH_NODE_TYPE_KERNEL,
        Operation::Copy(_) => CU_GRAPH_NODE_TYPE_MEMCPY,
        Operation::Fill(_) => CU_GRAPH_NODE_TYPE_MEMSET,
        Operation::Host(_) => CU_GRAPH_NODE_TYPE_HOST,
        Operation::Record(_) => CU_GRAPH_NODE_TYPE_EVENT_RECORD,
        Operation::Wait(_) => CU_GRAPH_NODE_TYPE_WAIT_EVENT,
        Operation::Words(_) => CU_GRAPH_NODE_TYPE_BATCH_MEM_OP,
        // CUDA has no node for this hint.
        Operation::Prefetch(_) => CU_GRAPH_NODE_TYPE_EMPTY,
    }
}

/// A kernel's name, or else the node's type.
impl fmt::Display for Work {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.task().map(|task| &task.operation) {
            Some(Operation::Launch(launch)) => f.write_str(&launch.function.kernel.name.to_string_lossy()),
            _ => f.write_str(self.kind().name().unwrap_or_default().trim_start_matches("CU_GRAPH_NODE_TYPE_")),
        }
    }
}
