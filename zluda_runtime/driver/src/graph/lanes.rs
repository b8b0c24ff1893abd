//! The streams in which the branches of graphs run.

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
    /// That of the green context that it serves.
    mask: Option<[u32; 16]>,
    /// The id of a stream that has waited for all its work.
    joined_by: Option<u64>,
    is_taken: bool,
}

/// The lanes of a launch that is being submitted.
pub struct Taken<'a> {
    home: &'a Stream,
    handles: Vec<CUstream>,
}

impl<'a> Taken<'a> {
    pub fn new(home: &'a Stream) -> Self {
        Self { home, handles: Vec::new() }
    }

    /// A lane whose work the launch follows anyway.
    pub fn take(&mut self, context: &Arc<Context>) -> Result<Arc<Stream>> {
        context.check()?;
        let (streams, device) = (&context.driver.streams, context.device);
        let green = self.home.green.as_ref().filter(|green| green.context.id == context.id);
        let mask = green.map(|green| green.partition.queue_mask(device.target));
        // The body of a conditional node does not follow the other branches of its launch.
        let joined_by = Some(self.home.id).filter(|_| !hip_backend::is_deferred_job());

        let mut lanes = context.driver.graphs.lanes.0.lock();
        lanes.retain(|lane| streams.get(lane.handle).is_ok());
        let is_free = |lane: &Lane, stream: &Stream| {
            let suits = stream.context.id == context.id && lane.mask == mask;
            let is_behind = || joined_by.is_some() && lane.joined_by == joined_by;
            suits && !lane.is_taken && (is_behind() || matches!(stream.hip.is_idle(), Ok(true)))
        };
        let mut all =
            lanes.iter().enumerate().filter_map(|(index, lane)| Some((index, lane, streams.get(lane.handle).ok()?)));
        let stream = match all.find(|(_, lane, stream)| is_free(lane, stream)) {
            Some((index, _, stream)) => {
                (lanes[index].joined_by, lanes[index].is_taken) = (joined_by, true);
                stream
            }
            None => {
                let hip = hip_backend::Stream::new(device.hip, 0, mask.as_ref().map(|mask| &mask[..]));
                let stream = context.adopt_stream(hip, Kind::NonBlocking, 0, None)?;
                lanes.push(Lane { handle: stream.handle, mask, joined_by, is_taken: true });
                stream
            }
        };
        self.handles.push(stream.handle);
        Ok(stream)
    }
}

impl Drop for Taken<'_> {
    fn drop(&mut self) {
        let mut lanes = self.home.context.driver.graphs.lanes.0.lock();
        lanes.iter_mut().filter(|lane| self.handles.contains(&lane.handle)).for_each(|lane| lane.is_taken = false);
    }
}
