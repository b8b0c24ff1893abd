//! Cooperative launches on a GPU for which HIP has none, such as RDNA 1.
//!
//! HIP lacks them where the kernel driver lends no hardware barrier, but a CUDA grid meets in memory. All that it needs
//! of HIP's cooperative queue is that two such grids never run together, each holding what the other waits for.

use hip_backend::{Device, Event, EventOptions, Stream};
use parking_lot::Mutex;

use crate::error::Result;

/// The end of the latest launch.
#[derive(Default)]
pub struct Turns(Mutex<Option<Event>>);

impl Turns {
    /// What `launch` gives to the stream starts after all that had an earlier turn.
    pub fn take(&self, device: Device, stream: &Stream, launch: impl FnOnce() -> Result<()>) -> Result<()> {
        let end = Event::new(device, EventOptions::default())?;
        let mut latest = self.0.lock();
        if let Some(latest) = &*latest {
            stream.wait(latest)?;
        }
        launch()?;
        stream.record(&end)?;
        *latest = Some(end);
        Ok(())
    }
}
