//! Waits and events that concern all the streams of a context, or of a green context.

use std::sync::Arc;

use once_cell::sync::OnceCell;

use super::Stream;
use crate::context::{Context, Green};
use crate::error::Result;
use crate::event::Event;

#[derive(Default)]
pub struct Group {
    /// Waits for every stream, so that one event can stand for them all.
    joint: OnceCell<hip_backend::Stream>,
    /// Waits for what the whole group waits for, so that streams made later can wait for it too.
    gate: OnceCell<hip_backend::Stream>,
}

impl Context {
    /// Waits for all the work that the context, or its green context, has been given.
    pub fn await_streams(&self, green: Option<&Green>) -> Result<()> {
        if hip_backend::has_nothing_to_await() {
            return self.settle(Ok(()));
        }
        self.settle(self.members(green).try_for_each(|stream| stream.hip.synchronize()))
    }

    /// Records in `event` all the work that the context, or its green context, has been given.
    pub fn record_all(&self, green: Option<&Green>, event: &Event) -> Result<()> {
        event.check_owner(self)?;
        let joint = self.group(green).joint.get_or_init(|| self.side_stream());
        self.members(green).try_for_each(|stream| self.order(&stream.hip, joint))?;
        event.record(joint)
    }

    /// Holds all its later work back until `event`.
    pub fn hold_all(&self, green: Option<&Green>, event: &Event) -> Result<()> {
        event.hold(self.group(green).gate.get_or_init(|| self.side_stream()))?;
        self.members(green).try_for_each(|stream| event.hold(&stream.hip))
    }

    /// Makes a new stream wait for what its groups wait for.
    pub(super) fn admit(&self, green: Option<&Green>, stream: &hip_backend::Stream) -> Result<()> {
        let groups = std::iter::once(&self.streams.group).chain(green.map(|green| &green.group));
        groups.filter_map(|group| group.gate.get()).try_for_each(|gate| self.order(gate, stream))
    }

    fn group<'a>(&'a self, green: Option<&'a Green>) -> &'a Group {
        green.map_or(&self.streams.group, |green| &green.group)
    }

    fn members(&self, green: Option<&Green>) -> impl Iterator<Item = Arc<Stream>> {
        let is_member = move |stream: &Arc<Stream>| {
            green.is_none_or(|green| stream.green.as_ref().is_some_and(|own| own.id == green.id))
        };
        self.all_streams().into_iter().filter(is_member)
    }
}
