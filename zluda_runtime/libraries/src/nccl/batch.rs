//! Takes a group's transfers into the driver's streams, and from there to RCCL.
//!
//! Those of one communicator form a batch, which is one kernel of RCCL's and one node of a graph. The batches of a
//! group must reach RCCL together, because the first transfer between two ranks waits on the host until both have
//! connected. So each batch's stream is entered inside the last one's, and the innermost call gives RCCL all of them.
//!
//! A graph or a backlog runs its batches one by one, though, and a thread that launches a graph for each GPU would wait
//! in the first for ever. So a group that cannot run now is first [rehearsed](rehearse), which makes its connections at
//! the time when NCCL makes them.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use cuda_api::library_call::Target;
use cuda_api::{CU_STREAM_PER_THREAD, CUDA_ERROR_INVALID_HANDLE, CUevent, CUgraphNode};
use hip_backend::raw::hipStream_t;
use rocm_libraries::raw::rccl;
use rocm_libraries::rccl::DryStream;

use super::communicator::Communicator;
use super::group::{enclose, together};
use super::status::explained;
use super::stream::{self, Mark};
use super::transfer::{Shape, Transfer};
use crate::driver::cuEventRecord;
use crate::prelude::*;

pub struct Batch {
    pub communicator: Arc<Communicator>,
    /// It runs in the first, after the earlier work of all and before their later work.
    streams: Vec<CUstream>,
    transfers: Vec<Transfer>,
    launch_events: Vec<CUevent>,
}

/// What a communicator's next batch must know of the earlier ones. RCCL runs them in the order in which it gets them,
/// and all ranks must agree on that.
#[derive(Default)]
pub struct History {
    /// Transfers that are known to have their connections.
    connected: HashSet<Shape>,
    /// The end of the latest batch, if that went into a backlog.
    pub deferred: Option<Mark>,
    /// The latest batch in each recent capture, by the capture's id.
    nodes: BTreeMap<u64, CUgraphNode>,
}

/// To forget a shape costs a rehearsal.
const MOST_SHAPES: usize = 4096;
const MOST_CAPTURES: usize = 64;

impl Batch {
    pub fn new(communicator: Arc<Communicator>) -> Self {
        Self { communicator, streams: Vec::new(), transfers: Vec::new(), launch_events: Vec::new() }
    }

    pub fn add(&mut self, transfer: Transfer, stream: CUstream, launch_event: Option<CUevent>) {
        if !self.streams.contains(&stream) {
            self.streams.push(stream);
        }
        self.transfers.push(transfer);
        self.launch_events.extend(launch_event);
    }

    /// Whether RCCL may have to wait for other ranks before it can launch.
    pub fn may_connect(&self) -> bool {
        let connected = &self.communicator.history.lock().connected;
        self.transfers.iter().any(|transfer| !connected.contains(&transfer.shape))
    }

    pub fn is_bound_to_thread(&self) -> bool {
        self.streams.contains(&CU_STREAM_PER_THREAD)
    }

    fn note_connections(&self) {
        let connected = &mut self.communicator.history.lock().connected;
        if connected.len() > MOST_SHAPES {
            connected.clear();
        }
        connected.extend(self.transfers.iter().map(|transfer| transfer.shape));
    }

    /// Puts the first stream behind all that the batch must follow, and says whether it can then run at once.
    fn line_up(&self) -> Result<bool> {
        let (own, others) = (self.streams[0], &self.streams[1..]);
        let capture_of = |stream| stream::capture_of(stream).map(|capture| capture.map(|capture| capture.id));
        let capture = capture_of(own)?;
        for &other in others {
            if capture_of(other)? != capture {
                return Err(Error::Misuse("a communicator's streams in a group must be in one capture, or in none"));
            }
        }
        others.iter().try_for_each(|&other| Mark::new(other)?.hold(own))?;
        let mut history = self.communicator.history.lock();
        match capture {
            Some(id) => history.nodes.get(&id).map(|&node| stream::follow_node(own, node)),
            None => history.deferred.take().map(|mark| mark.hold(own)),
        }
        .transpose()?;
        // SAFETY: the driver looks the handles up.
        self.launch_events.iter().try_for_each(|&event| unsafe { cuEventRecord(event, own) })?;
        Ok(capture.is_none() && !stream::has_backlog(own)?)
    }

    fn release_streams(&self) -> Result {
        let [own, others @ ..] = &self.streams[..] else { return Ok(()) };
        let end = (!others.is_empty()).then(|| Mark::new(*own)).transpose()?;
        end.iter().try_for_each(|end| others.iter().try_for_each(|&other| end.hold(other)))
    }

    /// Follows its going into a graph or a backlog.
    fn note_postponement(&self) -> Result {
        let mut history = self.communicator.history.lock();
        match stream::capture_of(self.streams[0])? {
            Some(capture) => history.nodes.extend(capture.end.map(|node| (capture.id, node))),
            None => history.deferred = Some(Mark::new(self.streams[0])?),
        }
        if history.nodes.len() > MOST_CAPTURES {
            history.nodes.pop_first();
        }
        Ok(())
    }

    fn hip_stream(&self, target: &Target) -> Result<hipStream_t> {
        let is_ours = target.device == self.communicator.device.hip;
        if is_ours { Ok(hipStream_t(target.stream)) } else { Err(Error::Driver(CUDA_ERROR_INVALID_HANDLE)) }
    }

    /// After an abort it does nothing, as its kernel would.
    fn replay(&self, target: &Target) -> Result {
        let outcome = issue(&[(self, self.hip_stream(target)?)]).map_err(explained);
        if self.communicator.is_aborted() { Ok(()) } else { outcome }
    }
}

pub fn submit(batches: Vec<Batch>) -> Result {
    let batches: Vec<_> = batches.into_iter().map(Arc::new).collect();
    let mut runs_now = true;
    for batch in &batches {
        runs_now &= batch.communicator.device.within(|| batch.line_up())?;
    }
    if !runs_now && batches.iter().any(|batch| batch.may_connect()) {
        rehearse(batches.iter().map(Arc::as_ref), issue)?;
    }
    enter(&batches, &mut Vec::new())?;
    for batch in &batches {
        if batch.streams.len() > 1 {
            batch.communicator.device.within(|| batch.release_streams())?;
        }
        // Nothing else asks, and a blocking communicator's calls should not pay for it.
        if !runs_now || !batch.communicator.is_blocking {
            batch.note_connections();
        }
    }
    Ok(())
}

/// Enters the stream of each batch that can run now, and gives RCCL all of those and the `entered` ones.
fn enter<'a>(batches: &'a [Arc<Batch>], entered: &mut Vec<(&'a Batch, hipStream_t)>) -> Result {
    let Some((batch, rest)) = batches.split_first() else {
        return if entered.is_empty() { Ok(()) } else { issue(entered) };
    };
    batch.communicator.device.within(|| {
        let now = |target: &Target| {
            entered.push((batch, batch.hip_stream(target)?));
            enter(rest, entered)
        };
        let kept = Arc::clone(batch);
        if stream::enqueue(batch.streams[0], now, move |target| kept.replay(target))? {
            return Ok(());
        }
        batch.note_postponement()?;
        enter(rest, entered)
    })
}

fn issue(batches: &[(&Batch, hipStream_t)]) -> Result {
    issue_or_estimate(batches, None).map_err(|error| {
        let is_aborted = batches.iter().any(|(batch, _)| batch.communicator.is_aborted());
        if is_aborted { Error::Misuse("the communicator has been aborted") } else { error }
    })
}

/// Gives RCCL the batches as one group.
fn issue_or_estimate(batches: &[(&Batch, hipStream_t)], estimate: Option<&mut rccl::ncclSimInfo_t>) -> Result {
    // An estimate leaves sends out anyway, and RCCL would take their peers for connected from then on.
    let takes_all = estimate.is_none();
    let is_chosen = |transfer: &Transfer| takes_all || !transfer.shape.pattern.is_point_to_point();
    let mut communicators: Vec<_> = batches.iter().map(|(batch, _)| &batch.communicator).collect();
    communicators.sort_unstable_by_key(|communicator| Arc::as_ptr(communicator));
    let _turns: Vec<_> = communicators.iter().map(|communicator| communicator.turn.lock()).collect();
    let shares = batches.iter().map(|(batch, _)| batch.communicator.share()).collect::<Result<Vec<_>>>()?;
    let calls = || {
        batches.iter().zip(&shares).try_for_each(|(&(batch, stream), share)| {
            let mut transfers = batch.transfers.iter().filter(|transfer| is_chosen(transfer));
            // SAFETY: we have a share and the turn, and the stream is ours until we return.
            transfers.try_for_each(|transfer| unsafe { transfer.issue(share.raw, stream) })
        })
    };
    // SAFETY: the pointer leads to the record.
    estimate.map_or_else(|| together(calls), |info| enclose(calls, || unsafe { rccl::ncclGroupSimulateEnd(info) }))
}

/// Has `issue` give RCCL the batches in streams whose work never runs.
fn rehearse<'a>(
    batches: impl Iterator<Item = &'a Batch>,
    issue: impl FnOnce(&[(&Batch, hipStream_t)]) -> Result,
) -> Result {
    let mut streams = BTreeMap::new();
    let mut paired = Vec::new();
    for batch in batches {
        let device = batch.communicator.device.hip;
        let stream = streams.remove(&device).map_or_else(|| DryStream::new(device), Ok)?;
        paired.push((batch, stream.raw));
        streams.insert(device, stream);
    }
    issue(&paired)
}

/// Asks RCCL how long the collectives would take.
pub fn estimate(batches: &[Batch], info: &mut rccl::ncclSimInfo_t) -> Result {
    rehearse(batches.iter(), |batches| issue_or_estimate(batches, Some(info)))
}
