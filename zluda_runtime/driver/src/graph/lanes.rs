//! The streams in which the branches of graphs run. They have the priority and the multiprocessors of the launch's.

use std::sync::Arc;

use cuda_api::*;
use parking_lot::Mutex;

use crate::context::Context;
use crate::error::Result;
use crate::stream::{Kind, Stream};

#[derive(Default)]
pub struct Lanes(Mutex<Vec<Lane>>);

struct Lane {
    /// The stream ends with its context.
    handle: CUstream,
    class: Class,
    /// The id of a stream that has waited for all its work.
    joined_by: Option<u64>,
    is_taken: bool,
}

#[derive(PartialEq, Eq)]
struct Class {
    context: u64,
    priority: i32,
    mask: Option<[u32; 16]>,
}

/// The lanes of a launch that is being submitted.
pub struct Taken<'a> {
    home: &'a Stream,
    home_may_be_held_up: bool,
    handles: Vec<CUstream>,
}

impl<'a> Taken<'a> {
    pub fn new(home: &'a Stream) -> Self {
        Self { home, home_may_be_held_up: home.may_be_held_up(), handles: Vec::new() }
    }

    /// A lane that has no work but what the launch follows anyway.
    pub fn take(&mut self, context: &Arc<Context>) -> Result<Arc<Stream>> {
        context.check()?;
        let (streams, device) = (&context.driver.streams, context.device);
        let green = self.home.green.as_ref().filter(|green| green.context.id == context.id);
        let mask = green.map(|green| green.partition.queue_mask(device.dies));
        let class = Class { context: context.id, priority: self.home.priority, mask };
        // The body of a conditional node does not follow the other branches of its launch.
        let joined_by = Some(self.home.id).filter(|_| !hip_backend::is_deferred_job());

        let mut lanes = context.driver.graphs.lanes.0.lock();
        let free = lanes.iter_mut().filter(|lane| lane.class == class && !lane.is_taken).find_map(|lane| {
            let (stream, is_behind) =
                (streams.get(lane.handle).ok()?, joined_by.is_some() && lane.joined_by == joined_by);
            (is_behind || matches!(stream.hip.is_idle(), Ok(true))).then_some((lane, stream))
        });
        let stream = match free {
            Some((lane, stream)) => {
                (lane.joined_by, lane.is_taken) = (joined_by, true);
                stream
            }
            None => {
                let hip = hip_backend::Stream::new(device.hip, class.priority, mask.as_ref().map(|mask| &mask[..]));
                let stream = context.adopt_stream(hip, Kind::NonBlocking, class.priority, None)?;
                lanes.retain(|lane| streams.get(lane.handle).is_ok());
                lanes.push(Lane { handle: stream.handle, class, joined_by, is_taken: true });
                stream
            }
        };
        self.handles.push(stream.handle);
        if self.home_may_be_held_up {
            stream.note_wait();
        }
        Ok(stream)
    }
}

impl Drop for Taken<'_> {
    fn drop(&mut self) {
        let mut lanes = self.home.context.driver.graphs.lanes.0.lock();
        lanes.iter_mut().filter(|lane| self.handles.contains(&lane.handle)).for_each(|lane| lane.is_taken = false);
    }
}
