//! The calls that make or finalize a communicator, and wait for the other ranks to do that.

use std::ptr::null_mut;
use std::sync::Arc;

use rocm_libraries::raw::rccl;
use rocm_libraries::rccl::awaiting_device;

use super::communicator::Communicator;
use super::config::Config;
use super::group::together;
use crate::prelude::*;

pub enum Change {
    Join {
        new: Arc<Communicator>,
        ranks: i32,
        rank: i32,
        ids: Vec<rccl::ncclUniqueId>,
        config: Config,
    },
    /// A rank that is in none of the parts gets no communicator. Without a configuration the parent's holds.
    Split {
        parent: Arc<Communicator>,
        new: Option<Arc<Communicator>>,
        color: i32,
        key: i32,
        config: Option<Config>,
    },
    Shrink {
        parent: Arc<Communicator>,
        new: Arc<Communicator>,
        without: Vec<i32>,
        flags: i32,
        config: Option<Config>,
    },
    Finalize(Arc<Communicator>),
}

impl Change {
    /// The communicator that decides whether the call blocks.
    pub fn subject(&self) -> &Arc<Communicator> {
        match self {
            Self::Join { new: subject, .. } | Self::Finalize(subject) => subject,
            Self::Split { parent, .. } | Self::Shrink { parent, .. } => parent,
        }
    }

    pub fn made(&self) -> Option<&Arc<Communicator>> {
        match self {
            Self::Join { new, .. } | Self::Shrink { new, .. } => Some(new),
            Self::Split { new, .. } => new.as_ref(),
            Self::Finalize(_) => None,
        }
    }

    /// # Safety
    /// Until RCCL's group ends, the caller must keep a share in the communicators, and `nowhere` must be writable.
    unsafe fn begin(&self, nowhere: *mut rccl::ncclComm_t) -> Result {
        let (subject, place) = (self.subject(), self.made().map_or(nowhere, |new| new.place_for_raw()));
        let inherited = |config: &Option<Config>| config.as_ref().map_or(null_mut(), Config::for_rccl);
        rocm_libraries::rccl::set_device(subject.device.hip)?;
        // SAFETY: the caller's promise. RCCL copies the lists and the configuration.
        Ok(unsafe {
            match self {
                Self::Join { ranks, rank, ids, config, .. } => match ids[..] {
                    // Older releases of RCCL have only this.
                    [id] => rccl::ncclCommInitRankConfig(place, *ranks, id, *rank, config.for_rccl()),
                    _ => {
                        let (count, ids) = (ids.len() as i32, ids.as_ptr().cast_mut());
                        rccl::ncclCommInitRankScalable(place, *ranks, *rank, count, ids, config.for_rccl())
                    }
                },
                Self::Split { color, key, config, .. } => {
                    rccl::ncclCommSplit(subject.raw(), *color, *key, place, inherited(config))
                }
                Self::Shrink { without, flags, config, .. } => {
                    // RCCL sorts it.
                    let mut list = without.clone();
                    let count = list.len() as i32;
                    let (list, config) = (list.as_mut_ptr(), inherited(config));
                    let shrink = || rccl::ncclCommShrink(subject.raw(), list, count, place, config, *flags);
                    if flags.cast_unsigned() & NCCL_SHRINK_ABORT == 0 { shrink() } else { awaiting_device(shrink) }
                }
                Self::Finalize(_) => rccl::ncclCommFinalize(subject.raw()),
            }
        }?)
    }
}

/// `has_begun` is called when RCCL has accepted the arguments, and an abort would end the wait for the other ranks.
pub fn apply(changes: &[Change], has_begun: impl FnOnce()) -> Result {
    if changes.is_empty() {
        has_begun();
        return Ok(());
    }
    for change in changes {
        if let Change::Finalize(communicator) = change {
            super::ending::await_backlog(communicator)?;
        }
    }
    let communicators = changes.iter().flat_map(|change| change.made().into_iter().chain([change.subject()]));
    let _shares = communicators.map(|communicator| communicator.share()).collect::<Result<Vec<_>>>()?;
    let mut unwanted = vec![rccl::ncclComm_t(0); changes.len()];
    // SAFETY: the shares and the places outlast the group.
    let begin = |(change, place): (&Change, &mut _)| unsafe { change.begin(place) };
    together(|| changes.iter().zip(&mut unwanted).try_for_each(begin).map(|()| has_begun()))?;
    // Its advice on the machine's set-up is no reason for a later failure.
    rocm_libraries::rccl::new_warning();
    changes.iter().filter_map(Change::made).try_for_each(|new| new.learn_place())
}
