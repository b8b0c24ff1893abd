//! Kernel nodes that follow one another in a lane.

use std::sync::Arc;

use super::Task;
use crate::error::Result;
use crate::stream::Stream;

#[derive(Clone)]
pub struct Kernels {
    tasks: Vec<Arc<Task>>,
}

impl Kernels {
    pub fn new(first: &Arc<Task>) -> Self {
        Self { tasks: vec![Arc::clone(first)] }
    }

    pub fn push(&mut self, task: &Arc<Task>) {
        self.tasks.push(Arc::clone(task));
    }

    pub fn submit(&self, stream: &Stream) -> Result<()> {
        self.tasks.iter().try_for_each(|task| task.submit(stream))
    }
}
