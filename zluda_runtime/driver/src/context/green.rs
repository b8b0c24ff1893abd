//! Green contexts: a view of a primary context whose streams run on some of the device's multiprocessors.
//!
//! Memory, modules and events are the primary context's. HIP confines a stream by a mask of compute units.

use std::sync::Arc;

use cuda_api::*;
use once_cell::sync::OnceCell;

use super::Context;
use crate::Driver;
use crate::device::Partition;
use crate::error::Result;
use crate::registry::unique_id;
use crate::stream::{Group, Kind, Stream};

pub struct Green {
    pub handle: CUgreenCtx,
    pub id: u64,
    pub context: Arc<Context>,
    pub partition: Partition,
    pub group: Group,
    /// The handle by which it is made current.
    anchor: OnceCell<CUcontext>,
    default_stream: OnceCell<CUstream>,
}

impl Green {
    pub fn create(driver: &'static Driver, partition: Partition) -> Result<Arc<Self>> {
        let primary = driver.primary(partition.device)?;
        primary.retain(driver)?;
        let context = Arc::clone(&*primary.context()?);
        let (id, (group, anchor, default_stream)) = (unique_id(), Default::default());
        driver.greens.insert(|handle| Self { handle, id, context, partition, group, anchor, default_stream })
    }

    pub fn as_context(self: &Arc<Self>) -> Result<CUcontext> {
        self.anchor.get_or_try_init(|| self.context.driver.add_green_anchor(self)).copied()
    }

    /// What the null stream means while it is current.
    pub fn default_stream(self: &Arc<Self>) -> Result<Arc<Stream>> {
        let create = || self.context.create_stream(Kind::Blocking, 0, Some(self)).map(|stream| stream.handle);
        self.context.driver.streams.get(*self.default_stream.get_or_try_init(create)?)
    }

    pub fn destroy(&self) -> Result<()> {
        let driver = self.context.driver;
        driver.greens.remove(self.handle)?;
        self.end_anchor();
        if let Some(&stream) = self.default_stream.get() {
            driver.destroy_stream(stream)?;
        }
        driver.primary(self.partition.device)?.release().map(drop)
    }

    /// Ends the green contexts of a context that is ending.
    pub(super) fn end_all(context: &Context) {
        context.driver.greens.remove_all(|green| green.context.id == context.id).iter().for_each(|g| g.end_anchor());
    }

    fn end_anchor(&self) {
        if let Some(&handle) = self.anchor.get() {
            self.context.driver.end_anchor(handle);
        }
    }
}
