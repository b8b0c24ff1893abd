//! The cache of decoded blocks.

use std::sync::{PoisonError, RwLock};

use amdgpu_isa::{Arch, WaveSize};
use rustc_hash::FxHashMap;

use crate::block::Block;

#[derive(Debug, thiserror::Error)]
#[error("the emulated GPU needs a processor with AVX2, FMA and F16C")]
pub struct UnsupportedHost;

/// Everything that a block's steps depend on, besides the code itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub pc: u64,
    pub size: WaveSize,
    pub check_waits: bool,
    pub timed: bool,
}

/// Decoded code, shared between threads. Replace it with a new one when GPU code changes.
pub struct Code {
    pub(crate) arch: Arch,
    /// Only ever grows, which is what lets `block` lend entries out.
    blocks: RwLock<FxHashMap<Key, Box<Block>>>,
}

impl Code {
    pub fn new(arch: Arch) -> Result<Self, UnsupportedHost> {
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c") {
            Ok(Self { arch, blocks: RwLock::default() })
        } else {
            Err(UnsupportedHost)
        }
    }

    pub(crate) fn block(&self, key: Key, build: impl FnOnce() -> Block) -> &Block {
        let known =
            self.blocks.read().unwrap_or_else(PoisonError::into_inner).get(&key).map(|block| &raw const **block);
        let block = known.unwrap_or_else(|| {
            let block = Box::new(build());
            &raw const **self.blocks.write().unwrap_or_else(PoisonError::into_inner).entry(key).or_insert(block)
        });
        // SAFETY: the block is boxed, so it stays put when the map grows, and nothing is removed or changed.
        unsafe { &*block }
    }
}
