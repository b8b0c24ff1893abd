//! Stream capture: operations become nodes instead of work, and events become edges.
//!
//! All captures sit behind one lock, which a process that is not capturing never takes.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cuda_api::*;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{Dependency, Graph, Work};
use crate::context::Context;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::registry::unique_id;
use crate::stream::{Kind, Operation, Stream};

thread_local! {
    static THREAD: u64 = unique_id();
    static THREAD_MODE: Cell<CUstreamCaptureMode> = const { Cell::new(CU_STREAM_CAPTURE_MODE_GLOBAL) };
}

#[derive(Default)]
pub struct Captures {
    any: AtomicBool,
    list: Mutex<Vec<Capture>>,
}

struct Capture {
    id: u64,
    graph: Arc<Graph>,
    /// Whether the graph was made for the capture, and so goes if it fails.
    owns_graph: bool,
    /// The index of the first captured node.
    first: u32,
    mode: CUstreamCaptureMode,
    thread: u64,
    invalidated: bool,
    /// The first is the stream that began the capture.
    members: Vec<Member>,
    /// The nodes that each event recorded in the capture stands for.
    events: FxHashMap<CUevent, Vec<Dependency>>,
}

struct Member {
    stream: u64,
    context: u64,
    kind: Kind,
    /// What the stream's next node will depend on.
    ends: Vec<Dependency>,
    /// `ends` as the program last saw it. It reads these arrays in place.
    shown: (Vec<CUgraphNode>, Vec<CUgraphEdgeData>),
}

/// A capture as a stream sees it. The slices stay where they are until the next call on that stream.
pub struct Info<'a> {
    pub status: CUstreamCaptureStatus,
    pub id: u64,
    pub graph: CUgraph,
    pub ends: &'a [CUgraphNode],
    pub edges: &'a [CUgraphEdgeData],
}

fn refuse<T>(code: CUresult, reason: &'static str) -> Result<T> {
    Err(Error::refused(code, reason))
}

impl Member {
    fn new(stream: &Stream, ends: Vec<Dependency>) -> Self {
        Self { stream: stream.id, context: stream.context.id, kind: stream.kind, ends, shown: Default::default() }
    }

    fn also_after(&mut self, more: &[Dependency]) {
        for dependency in more {
            if self.ends.iter().all(|present| present.on != dependency.on) {
                self.ends.push(*dependency);
            }
        }
    }
}

impl Capture {
    fn member(&mut self, stream: &Stream) -> Option<&mut Member> {
        self.members.iter_mut().find(|member| member.stream == stream.id)
    }

    fn has(&self, stream: &Stream) -> bool {
        self.members.iter().any(|member| member.stream == stream.id)
    }

    fn check(&self) -> Result<()> {
        if self.invalidated { refuse(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "the capture has failed") } else { Ok(()) }
    }

    fn invalidate<T>(&mut self, code: CUresult, reason: &'static str) -> Result<T> {
        self.invalidated = true;
        refuse(code, reason)
    }

    fn append(&mut self, stream: &Stream, work: impl FnOnce(&Graph, &[Dependency]) -> Result<Work>) -> Result<()> {
        self.check()?;
        let member = self.members.iter_mut().find(|member| member.stream == stream.id);
        let ends = &mut member.ok_or(Error::InvalidHandle)?.ends;
        let node = work(&self.graph, ends).and_then(|work| self.graph.add(work, ends));
        let node = node.inspect_err(|_| self.invalidated = true)?;
        ends.clear();
        ends.push(Dependency::plain(node.index));
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        self.check()?;
        if self.graph.topology().all_lead_to(self.first, &self.members[0].ends) {
            return Ok(());
        }
        refuse(CUDA_ERROR_STREAM_CAPTURE_UNJOINED, "a stream that the capture forked to has not been joined again")
    }
}

/// The legacy stream waits for its context's blocking streams, which it cannot do while one is being captured.
fn overshadows(capture: &Capture, stream: &Stream) -> bool {
    let blocks = |member: &Member| member.context == stream.context.id && member.kind == Kind::Blocking;
    stream.kind == Kind::Legacy && capture.members.iter().any(blocks)
}

/// The capture that a stream is in, for a call that gives it work or waits for it.
fn capture_of<'a>(list: &'a mut [Capture], stream: &Stream) -> Result<Option<&'a mut Capture>> {
    match list.iter_mut().find(|capture| capture.has(stream) || overshadows(capture, stream)) {
        Some(capture) if stream.kind == Kind::Legacy => capture
            .invalidate(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream would wait for a capturing stream"),
        found => Ok(found),
    }
}

impl Captures {
    /// Runs `action` on the list if it has anything in it.
    fn when_any<T: Default>(&self, action: impl FnOnce(&mut [Capture]) -> Result<T>) -> Result<T> {
        if self.any.load(Ordering::Acquire) { self.with_list(action) } else { Ok(T::default()) }
    }

    #[inline(never)]
    fn with_list<T>(&self, action: impl FnOnce(&mut [Capture]) -> Result<T>) -> Result<T> {
        action(&mut self.list.lock())
    }

    pub fn exchange_thread_mode(mode: CUstreamCaptureMode) -> CUstreamCaptureMode {
        THREAD_MODE.replace(mode)
    }

    /// Captures into `graph` after the nodes `ends`, or else into a new graph.
    pub fn begin(
        &self,
        stream: &Stream,
        mode: CUstreamCaptureMode,
        into: Option<(Arc<Graph>, Vec<Dependency>)>,
    ) -> Result<()> {
        if stream.kind == Kind::Legacy {
            return refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot be captured");
        }
        let mut list = self.list.lock();
        let has_graph = |capture: &Capture| into.as_ref().is_some_and(|(graph, _)| graph.id == capture.graph.id);
        if list.iter().any(|capture| capture.has(stream) || has_graph(capture)) {
            return refuse(CUDA_ERROR_ILLEGAL_STATE, "the stream or the graph is in a capture already");
        }
        let owns_graph = into.is_none();
        let (graph, ends) =
            into.map_or_else(|| stream.context.driver.create_graph().map(|new| (new, Vec::new())), Ok)?;
        let first = graph.topology().next_index();
        list.push(Capture {
            id: unique_id(),
            graph,
            owns_graph,
            first,
            mode,
            thread: THREAD.with(|&id| id),
            invalidated: false,
            members: vec![Member::new(stream, ends)],
            events: FxHashMap::default(),
        });
        self.any.store(true, Ordering::Release);
        Ok(())
    }

    pub fn end(&self, stream: &Stream) -> Result<Arc<Graph>> {
        let mut list = self.list.lock();
        let Some(position) = list.iter().position(|capture| capture.has(stream)) else {
            return refuse(CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured");
        };
        if list[position].members[0].stream != stream.id {
            return list[position].invalidate(CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "another stream began the capture");
        }
        let capture = list.remove(position);
        self.any.store(!list.is_empty(), Ordering::Release);
        drop(list);

        let outcome = if capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED && THREAD.with(|&id| id != capture.thread) {
            refuse(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "another thread began the capture")
        } else {
            capture.finish()
        };
        if outcome.is_err() && capture.owns_graph {
            capture.graph.dissolve();
        }
        outcome.map(|()| capture.graph)
    }

    /// Ends the captures that began in a stream or a context that is going away.
    pub fn abandon(&self, doomed: impl Fn(u64, u64) -> bool) {
        let mut list = self.list.lock();
        let began_there = |capture: &mut Capture| doomed(capture.members[0].context, capture.members[0].stream);
        let abandoned: Vec<_> = list.extract_if(.., began_there).collect();
        self.any.store(!list.is_empty(), Ordering::Release);
        drop(list);
        abandoned.iter().filter(|capture| capture.owns_graph).for_each(|capture| capture.graph.dissolve());
    }

    /// Takes an operation if it belongs to a capture, and says whether it did.
    #[inline]
    pub fn intercept(&self, stream: &Stream, operation: &Operation) -> Result<bool> {
        self.when_any(|list| match operation {
            Operation::Record(event) => record(list, stream, event),
            Operation::Wait(event) => wait(list, stream, event),
            _ => append(list, stream, |_, _| Work::captured(stream, operation)),
        })
    }

    /// Adds a node if the stream is being captured, and says whether it is.
    pub fn append(&self, stream: &Stream, work: impl FnOnce() -> Result<Work>) -> Result<bool> {
        self.append_after(stream, |_, _| work())
    }

    /// The same for work that depends on the graph and on the nodes that it will follow.
    pub fn append_after(
        &self,
        stream: &Stream,
        work: impl FnOnce(&Graph, &[Dependency]) -> Result<Work>,
    ) -> Result<bool> {
        self.when_any(|list| append(list, stream, work))
    }

    /// Refuses a call that a capture cannot hold, such as waiting for the stream.
    #[inline]
    pub fn forbid(&self, stream: &Stream) -> Result<()> {
        // A deferred job does the work of an earlier call.
        if hip_backend::is_deferred_job() {
            return Ok(());
        }
        self.when_any(|list| capture_of(list, stream)?.map_or(Ok(()), forbid))
    }

    pub fn forbid_in_context(&self, context: &Context) -> Result<()> {
        let is_inside = |capture: &&mut Capture| capture.members.iter().any(|member| member.context == context.id);
        self.when_any(|list| list.iter_mut().find(is_inside).map_or(Ok(()), forbid))
    }

    /// Refuses a call whose effect a replay would lack, such as allocating, unless the capture modes permit it.
    pub fn forbid_side_effect(&self) -> Result<()> {
        let objects = |capture: &&mut Capture| match THREAD_MODE.get() {
            CU_STREAM_CAPTURE_MODE_RELAXED => false,
            _ if THREAD.with(|&id| id == capture.thread) => capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED,
            mode => mode == CU_STREAM_CAPTURE_MODE_GLOBAL && capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL,
        };
        self.when_any(|list| list.iter_mut().find(objects).map_or(Ok(()), forbid))
    }

    /// Refuses to ask about an event that stands for nodes rather than for work.
    #[inline]
    pub fn forbid_event(&self, event: &Event) -> Result<()> {
        self.when_any(|list| match list.iter_mut().find(|capture| capture.events.contains_key(&event.handle)) {
            Some(capture) => capture.invalidate(CUDA_ERROR_CAPTURED_EVENT, "the event was recorded in a capture"),
            None => Ok(()),
        })
    }

    pub fn is_building(&self, graph: &Graph) -> bool {
        self.list.lock().iter().any(|capture| capture.graph.id == graph.id)
    }

    /// Shows `read` the stream's capture, if it has one.
    pub fn inspect(&self, stream: &Stream, read: impl FnOnce(Info)) -> Result<()> {
        self.when_any(|list| {
            if list.iter().any(|capture| overshadows(capture, stream)) {
                return refuse(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "a blocking stream is being captured");
            }
            let Some(capture) = list.iter_mut().find(|capture| capture.has(stream)) else { return Ok(()) };
            let (id, graph, invalidated) = (capture.id, Arc::clone(&capture.graph), capture.invalidated);
            let Member { ends, shown, .. } = capture.member(stream).ok_or(Error::InvalidHandle)?;
            let topology = graph.topology();
            // Refilling in place keeps the arrays of an earlier answer valid while nothing has changed.
            shown.0.clear();
            shown.1.clear();
            shown.extend(ends.iter().filter_map(|end| Some((topology.vertex(end.on).ok()?.handle, end.edge))));
            let status =
                if invalidated { CU_STREAM_CAPTURE_STATUS_INVALIDATED } else { CU_STREAM_CAPTURE_STATUS_ACTIVE };
            read(Info { status, id, graph: graph.handle, ends: &shown.0, edges: &shown.1 });
            Ok(())
        })
    }

    /// Adds to, or replaces, the nodes that a stream's next one will depend on.
    pub fn update_ends(
        &self,
        stream: &Stream,
        replace: bool,
        ends: impl FnOnce(&Graph) -> Result<Vec<Dependency>>,
    ) -> Result<()> {
        let mut list = self.list.lock();
        let Some(capture) = capture_of(&mut list, stream)? else {
            return refuse(CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured");
        };
        let ends = ends(&capture.graph)?;
        let member = capture.member(stream).ok_or(Error::InvalidHandle)?;
        if replace {
            member.ends.clear();
        }
        member.also_after(&ends);
        Ok(())
    }
}

fn forbid(capture: &mut Capture) -> Result<()> {
    capture.invalidate(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "this call is not permitted during a capture")
}

fn append(
    list: &mut [Capture],
    stream: &Stream,
    work: impl FnOnce(&Graph, &[Dependency]) -> Result<Work>,
) -> Result<bool> {
    let Some(capture) = capture_of(list, stream)? else { return Ok(false) };
    capture.append(stream, work).map(|()| true)
}

fn record(list: &mut [Capture], stream: &Stream, event: &Event) -> Result<bool> {
    for capture in list.iter_mut() {
        capture.events.remove(&event.handle);
    }
    let Some(capture) = capture_of(list, stream)? else { return Ok(false) };
    capture.check()?;
    let ends = capture.member(stream).ok_or(Error::InvalidHandle)?.ends.clone();
    capture.events.insert(event.handle, ends);
    Ok(true)
}

/// Waiting for a captured event brings the stream into that capture.
fn wait(list: &mut [Capture], stream: &Stream, event: &Event) -> Result<bool> {
    let source = list.iter().position(|capture| capture.events.contains_key(&event.handle));
    let source_id = source.map(|source| list[source].id);
    match (capture_of(list, stream)?, source_id) {
        (Some(own), Some(id)) if own.id != id => {
            return own.invalidate(CUDA_ERROR_STREAM_CAPTURE_MERGE, "the event belongs to another capture");
        }
        (Some(own), None) if event.was_recorded() => {
            return own.invalidate(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "the event was recorded outside the capture");
        }
        (own, None) => return Ok(own.is_some()),
        _ => {}
    }
    let Some(capture) = source.map(|source| &mut list[source]) else { return Ok(false) };
    capture.check()?;
    if stream.kind == Kind::Legacy {
        return capture.invalidate(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream cannot join a capture");
    }
    let ends = capture.events.get(&event.handle).cloned().unwrap_or_default();
    match capture.member(stream) {
        Some(member) => member.also_after(&ends),
        None => capture.members.push(Member::new(stream, ends)),
    }
    Ok(true)
}
