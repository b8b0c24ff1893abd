//! Contexts: who owns what, and the errors that end them. HIP has no such thing, so all of it is ours.
//!
//! A handle names an [`Anchor`], which holds a [`Context`] while it is active. Resetting a primary context keeps the
//! anchor and makes a new context, so nothing of the old one can leak into it.

mod anchor;
pub mod current;
mod fault;
mod green;
mod services;
mod settings;

use std::sync::atomic::{AtomicU64, Ordering};

use cuda_api::*;
use parking_lot::Mutex;

pub use anchor::Anchor;
pub use green::Green;
use services::Services;
use settings::Settings;

use crate::code::{Module, Slots};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::interop::Storage;
use crate::memory::{Imports, Staging};
use crate::registry::unique_id;
use crate::stream::Streams;
use crate::texture::Objects;
use crate::{Driver, process};

pub struct Context {
    pub driver: &'static Driver,
    pub handle: CUcontext,
    /// Unlike the handle, this changes with a reset.
    pub id: u64,
    pub device: &'static Device,
    pub settings: Mutex<Settings>,
    pub streams: Streams,
    pub imports: Imports,
    pub staging: Staging,
    pub storage: Storage,
    pub objects: Objects,
    pub slots: Slots,
    services: Services,
    launches: AtomicU64,
    /// The ids of the contexts whose memory it may reach.
    peers: Mutex<Vec<u64>>,
}

impl Context {
    fn new(driver: &'static Driver, handle: CUcontext, device: &'static Device) -> Result<Self> {
        device.check()?;
        Ok(Self {
            driver,
            handle,
            id: unique_id(),
            device,
            settings: Mutex::new(Settings::new()),
            streams: Streams::default(),
            imports: Imports::default(),
            staging: Staging::default(),
            storage: Storage::default(),
            objects: Objects::default(),
            slots: Slots::default(),
            services: Services::default(),
            launches: AtomicU64::new(0),
            peers: Mutex::default(),
        })
    }

    /// Whether it takes work from this thread.
    #[inline]
    pub fn check(&self) -> Result<()> {
        process::check_thread()?;
        self.device.check()
    }

    /// Waits for all its work, or for that of one of its green contexts.
    pub fn synchronize(&self, green: Option<&Green>) -> Result<()> {
        self.check()?;
        self.driver.graphs.captures.forbid_in_context(self)?;
        self.await_streams(green)?;
        self.streams.sweep();
        self.driver.graphs.retired.sweep();
        Ok(())
    }

    pub fn next_grid_id(&self) -> u64 {
        self.launches.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub fn enable_peer(&self, peer: &Self) -> Result<()> {
        if !self.device.can_access(peer.device)? {
            return Err(Error::refused(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, "the devices cannot reach each other"));
        }
        let mut peers = self.peers.lock();
        if peers.contains(&peer.id) {
            return Err(Error::refused(CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, "peer access is enabled already"));
        }
        self.device.enable_access(peer.device)?;
        peers.push(peer.id);
        Ok(())
    }

    /// HIP's mapping stays, since the device's other contexts share it.
    pub fn disable_peer(&self, peer: &Self) -> Result<()> {
        let mut peers = self.peers.lock();
        let not_enabled = || Error::refused(CUDA_ERROR_PEER_ACCESS_NOT_ENABLED, "peer access is not enabled");
        let index = peers.iter().position(|&id| id == peer.id).ok_or_else(not_enabled)?;
        peers.swap_remove(index);
        Ok(())
    }

    /// Ends all that was made in it. No lock may be held, as this calls back into the program.
    fn destroy(&self) {
        if let Err(error) = self.await_streams(None) {
            tracing::debug!("destroying a context that has failed: {error}");
        }
        self.driver.graphs.captures.abandon(|context, _| context == self.id);
        self.driver.graphs.retired.sweep();
        self.storage.clear(self.handle);
        Green::end_all(self);
        Module::unload_all(self);
        self.driver.textures.end_all_of(self);
        self.driver.memory.space.free_all_of(self);
        self.driver.events.remove_all(|event| event.context.id == self.id);
        self.driver.streams.remove_all(|stream| stream.context.id == self.id);
        self.streams.clear();
    }
}
