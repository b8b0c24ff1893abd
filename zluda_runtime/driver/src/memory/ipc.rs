//! Device memory shared between processes. A handle is HIP's, with the same 64 bytes.

use cuda_api::*;
use hip_backend::memory::{Buffer, SharedBuffer};
use parking_lot::Mutex;

use super::{AddressSpace, Allocation, Kind};
use crate::context::Context;
use crate::error::{Error, Result, ensure};

struct Opened {
    handle: SharedBuffer,
    address: u64,
    count: usize,
}

/// The handles that a context has open. Opening one again gives the same address, and each opening must be closed.
#[derive(Default)]
pub struct Imports(Mutex<Vec<Opened>>);

/// The handles that this process has given out, with the start of each allocation. It may not open them itself.
static EXPORTS: Mutex<Vec<(SharedBuffer, u64)>> = Mutex::new(Vec::new());

impl AddressSpace {
    pub fn share(&self, address: u64) -> Result<CUipcMemHandle> {
        let allocation = self.get(address)?.allocation;
        let Kind::Device(buffer) = &allocation.kind else { return Err(Error::invalid("only device memory is shared")) };
        let mut handle = buffer.share()?;
        // Programs cache by handle, so memory at a used address must get a new one. Where ROCr passes dma-bufs, its
        // handle is just the address and the process. HIP leaves these last bytes unused.
        handle.reserved[56..].copy_from_slice(&allocation.id.to_le_bytes().map(|byte| byte as _));
        let mut exports = EXPORTS.lock();
        exports.retain(|&(_, start)| start != allocation.start && self.find(start).is_some());
        exports.push((handle, allocation.start));
        Ok(CUipcMemHandle { reserved: handle.reserved })
    }
}

impl Context {
    pub fn has_opened(&self, handle: CUipcMemHandle) -> bool {
        self.imports.0.lock().iter().any(|opened| opened.handle.reserved == handle.reserved)
    }

    pub fn open_shared(&self, handle: CUipcMemHandle) -> Result<u64> {
        let handle = SharedBuffer { reserved: handle.reserved };
        ensure(handle.reserved != [0; _])?;
        if EXPORTS.lock().iter().any(|(own, _)| own.reserved == handle.reserved) {
            return Err(Error::refused(CUDA_ERROR_INVALID_CONTEXT, "a process cannot open its own handle"));
        }
        let mut imports = self.imports.0.lock();
        if let Some(opened) = imports.iter_mut().find(|opened| opened.handle.reserved == handle.reserved) {
            opened.count += 1;
            return Ok(opened.address);
        }
        let buffer = Buffer::open(self.device.hip, handle)?;
        let (address, size) = (buffer.address(), buffer.size());
        let kind = Kind::Imported { _buffer: buffer };
        imports.push(Opened { handle, address, count: 1 });
        Ok(self.driver.memory.space.insert(Allocation::owned_by(self, address, size, kind)))
    }

    pub fn close_shared(&self, address: u64) -> Result<()> {
        let mut imports = self.imports.0.lock();
        let index = imports.iter().position(|opened| opened.address == address).ok_or(Error::InvalidValue)?;
        imports[index].count -= 1;
        if imports[index].count == 0 {
            imports.swap_remove(index);
            self.driver.memory.space.remove(address, |_| true)?;
        }
        Ok(())
    }
}
