//! Conditional nodes: bodies that run, or run again, by a value that kernels set.
//!
//! AMD's queues cannot branch, so the host does. A deferred job waits for the work before the node, and reads the
//! value.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use cuda_api::*;
use hip_backend::Word;
use hip_backend::memory::Mailbox;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{Graph, Work};
use crate::context::Context;
use crate::error::{Error, Result, ensure};
use crate::stream::Stream;

/// A word of host memory. Its handle is its address, to which `cudaGraphSetConditional` stores.
pub struct Condition {
    pub context: Arc<Context>,
    word: Slot,
    /// Its value at the start of each launch, if it has one.
    initial: Option<u32>,
}

/// A word of a mailbox that is never freed, since that would wait for the GPU.
#[derive(Clone, Copy)]
struct Slot {
    mailbox: &'static Mailbox,
    index: usize,
}

#[derive(Default)]
pub struct Conditions {
    /// By handle, those that a graph or a launch still has.
    all: Mutex<FxHashMap<u64, Weak<Condition>>>,
    spare: Mutex<Vec<Slot>>,
}

pub struct Conditional {
    pub condition: Arc<Condition>,
    kind: CUgraphConditionalNodeType,
    pub(super) bodies: Vec<Arc<Graph>>,
    /// The program reads this array in place.
    pub handles: Vec<CUgraph>,
}

impl Slot {
    fn address(self) -> u64 {
        self.mailbox.address() + (self.index * size_of::<u64>()) as u64
    }

    fn value(self) -> &'static AtomicU64 {
        &self.mailbox.words()[self.index]
    }
}

impl Graph {
    pub fn add_condition(&self, context: Arc<Context>, initial: Option<u32>) -> Result<CUgraphConditionalHandle> {
        let conditions = &self.driver.graphs.conditions;
        let word = conditions.take_slot(&context)?;
        word.value().store(0, Ordering::Release);
        let condition = Arc::new(Condition { context, word, initial });
        conditions.all.lock().insert(word.address(), Arc::downgrade(&condition));
        self.conditions.lock().push(condition);
        Ok(word.address())
    }
}

impl Conditions {
    fn take_slot(&self, context: &Context) -> Result<Slot> {
        let mut spare = self.spare.lock();
        if spare.is_empty() {
            let mailbox = &*Box::leak(Box::new(Mailbox::new(context.device.hip, 4096)?));
            spare.extend((0..mailbox.words().len()).map(|index| Slot { mailbox, index }));
        }
        spare.pop().ok_or(Error::OutOfMemory)
    }

    /// A node with `count` empty bodies.
    pub fn work(&self, handle: CUgraphConditionalHandle, kind: CUgraphConditionalNodeType, count: u32) -> Result<Work> {
        let found = self.all.lock().get(&handle).and_then(Weak::upgrade);
        let condition = found.ok_or_else(|| Error::invalid("the conditional handle is unknown"))?;
        ensure(matches!(
            (kind, count),
            (CU_GRAPH_COND_TYPE_IF, 1..=2) | (CU_GRAPH_COND_TYPE_WHILE, 1) | (CU_GRAPH_COND_TYPE_SWITCH, 1..)
        ))?;
        let bodies = (0..count).map(|_| Graph::new(condition.context.driver, true)).collect::<Result<Vec<_>>>()?;
        let handles = bodies.iter().map(|body| body.handle).collect();
        Ok(Work::Conditional(Arc::new(Conditional { condition, kind, bodies, handles })))
    }
}

impl Condition {
    pub(super) fn reset(&self, stream: &Stream) -> Result<()> {
        self.initial.map_or(Ok(()), |value| Ok(stream.hip.write_word(self.word.address(), Word::U32(value))?))
    }
}

impl Drop for Condition {
    fn drop(&mut self) {
        self.context.driver.graphs.conditions.spare.lock().push(self.word);
    }
}

impl Conditional {
    /// Waits for the stream, and says which body is to run. An index past the last body means none.
    pub(super) fn choose(&self, stream: &Stream) -> Result<usize> {
        stream.synchronize()?;
        let value = self.condition.word.value().load(Ordering::Acquire) as u32;
        Ok(if self.kind == CU_GRAPH_COND_TYPE_SWITCH { value as usize } else { usize::from(value == 0) })
    }

    pub(super) fn repeats(&self) -> bool {
        self.kind == CU_GRAPH_COND_TYPE_WHILE
    }
}
