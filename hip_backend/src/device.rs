//! One GPU.

use std::ffi::c_char;

use crate::raw::{self, hipDeviceAttribute_t, hipDeviceP2PAttr};
use crate::{Result, workarounds};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device {
    ordinal: i32,
    alone: bool,
}

/// What a GPU says about itself.
pub struct Identity {
    pub name: String,
    pub uuid: [u8; 16],
    /// The processor with its features, as in `gfx942:sramecc+:xnack-`.
    pub target: String,
    pub memory: usize,
}

/// How a thread waits for the GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Auto,
    Spin,
    Yield,
    Block,
}

impl Device {
    pub(crate) fn new(ordinal: i32, alone: bool) -> Self {
        Self { ordinal, alone }
    }

    /// HIP's number for it.
    pub fn ordinal(self) -> i32 {
        self.ordinal
    }

    /// Makes it the calling thread's device, which is where HIP creates things.
    #[inline]
    pub fn activate(self) -> Result<()> {
        // SAFETY: it takes a number.
        if self.alone { Ok(()) } else { unsafe { raw::hipSetDevice(self.ordinal) } }
    }

    pub fn identity(self) -> Result<Identity> {
        let mut properties = raw::hipDeviceProp_tR0600::default();
        // SAFETY: the pointer leads to the record.
        unsafe { raw::hipGetDevicePropertiesR0600(&mut properties, self.ordinal) }?;
        Ok(Identity {
            name: text(&properties.name),
            uuid: properties.uuid,
            target: text(&properties.gcnArchName),
            memory: properties.totalGlobalMem,
        })
    }

    pub fn attribute(self, attribute: hipDeviceAttribute_t) -> Result<i32> {
        let mut value = 0;
        // SAFETY: the pointer leads to an integer.
        unsafe { raw::hipDeviceGetAttribute(&mut value, attribute, self.ordinal) }.map(|()| value)
    }

    /// Whether its atomics work on coherent host memory. Without PCIe atomics they silently do not.
    pub fn has_host_atomics(self) -> Result<bool> {
        Ok(self.attribute(raw::hipDeviceAttributeHostNativeAtomicSupported)? != 0)
    }

    pub fn set_wait(self, wait: Wait) -> Result<()> {
        let flags = match wait {
            Wait::Auto => raw::hipDeviceScheduleAuto,
            Wait::Spin => raw::hipDeviceScheduleSpin,
            Wait::Yield => raw::hipDeviceScheduleYield,
            Wait::Block => raw::hipDeviceScheduleBlockingSync,
        };
        self.activate()?;
        // SAFETY: it takes a number.
        unsafe { raw::hipSetDeviceFlags(flags) }
    }

    /// The least and the greatest priority of a stream. The greater priority is the lower number.
    pub fn priorities(self) -> Result<(i32, i32)> {
        let (mut least, mut greatest) = (0, 0);
        self.activate()?;
        // SAFETY: both pointers lead to integers.
        unsafe { raw::hipDeviceGetStreamPriorityRange(&mut least, &mut greatest) }.map(|()| (least, greatest))
    }

    pub fn can_access(self, peer: Self) -> Result<bool> {
        let mut can = 0;
        // SAFETY: the pointer leads to an integer.
        unsafe { raw::hipDeviceCanAccessPeer(&mut can, self.ordinal, peer.ordinal) }.map(|()| can != 0)
    }

    /// Lets its kernels reach the memory of `peer` from now on.
    pub fn enable_access(self, peer: Self) -> Result<()> {
        self.activate()?;
        // SAFETY: it takes numbers.
        match unsafe { raw::hipDeviceEnablePeerAccess(peer.ordinal, 0) } {
            Err(error) if workarounds::peer_access_is_on(&error) => Ok(()),
            answer => answer,
        }
    }

    pub fn link_attribute(self, peer: Self, attribute: hipDeviceP2PAttr) -> Result<i32> {
        let mut value = 0;
        // SAFETY: the pointer leads to an integer.
        unsafe { raw::hipDeviceGetP2PAttribute(&mut value, attribute, self.ordinal, peer.ordinal) }.map(|()| value)
    }
}

fn text(field: &[c_char]) -> String {
    let bytes: Vec<u8> = field.iter().take_while(|&&byte| byte != 0).map(|&byte| byte as u8).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}
