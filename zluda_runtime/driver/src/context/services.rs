//! What a context provides to its kernels: a place to report a fault, printed output, the heap, and the workspace of
//! cooperative launches. Each is made when the first kernel that uses it is loaded.

use hip_backend::memory::{Buffer, Mailbox};
use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use ptx_abi::Uses;
use ptx_abi::services::{self, Addresses, Message};

use super::Context;
use crate::error::Result;
use crate::memory::HostPages;
use crate::{c_library, log};

/// Cooperative groups' workspace: its own size, then the word on which the grid meets.
const WORKSPACE_BYTES: u32 = 8;

#[derive(Default)]
pub struct Services {
    output: OnceCell<Output>,
    heap: OnceCell<Buffer>,
    workspace: OnceCell<Buffer>,
    warps: OnceCell<Buffer>,
}

struct Output {
    ring: Mutex<Mailbox>,
    cursor: Buffer,
}

impl Context {
    /// The addresses for a kernel that uses these services.
    pub fn provide(&self, uses: Uses) -> Result<Addresses> {
        let (own, mut addresses) = (&self.services, Addresses::default());
        if uses.fault {
            addresses.fault = hip_backend::alarm(self.device.hip)?;
        }
        if uses.output {
            let output = own.output.get_or_try_init(|| {
                let bytes = services::output_bytes(self.settings.lock().output.claim() as u64);
                let ring = Mutex::new(Mailbox::new(self.device.hip, bytes as usize)?);
                self.device_memory(8, &[]).map(|cursor| Output { ring, cursor })
            })?;
            let ring = output.ring.lock();
            (addresses.output, addresses.output_bytes) = (ring.address(), size_of_val(ring.words()) as u64);
            addresses.output_cursor = output.cursor.address();
        }
        if uses.heap {
            let bytes = || services::heap_bytes(self.settings.lock().heap.claim() as u64) as usize;
            let heap = own.heap.get_or_try_init(|| self.device_memory(bytes(), &[]))?;
            (addresses.heap, addresses.heap_bytes) = (heap.address(), heap.size() as u64);
        }
        if uses.multiprocessors {
            let count = self.device.multiprocessors()?;
            let warps = own.warps.get_or_try_init(|| self.device_memory(8 * count as usize, &[]))?;
            (addresses.multiprocessors, addresses.warps) = (count.into(), warps.address());
        }
        if uses.host_pages {
            addresses.host_pages = HostPages::map(self.device)?;
        }
        if uses.timer_period {
            addresses.timer_period = services::timer_period(self.device.timer_khz()?);
        }
        if uses.descriptors {
            addresses.descriptors = self.descriptor_directory()?;
        }
        Ok(addresses)
    }

    /// One serves the context, as HIP runs a device's cooperative launches one at a time, and each leaves it reusable.
    pub fn workspace(&self) -> Result<u64> {
        let create = || self.device_memory(WORKSPACE_BYTES as usize, &WORKSPACE_BYTES.to_le_bytes());
        Ok(self.services.workspace.get_or_try_init(create)?.address())
    }

    /// Memory that the program cannot name, holding `start` and then zeros.
    pub fn device_memory(&self, size: usize, start: &[u8]) -> Result<Buffer> {
        let buffer = Buffer::device(self.device.hip, size)?;
        buffer.initialize(self.private_stream(), start)?;
        Ok(buffer)
    }
}

impl Services {
    /// Prints what kernels have written. It does not call HIP.
    #[inline]
    pub fn print_output(&self) {
        self.output.get().inspect(|output| output.print());
    }
}

impl Output {
    fn print(&self) {
        services::drain(self.ring.lock().words(), |message| match message {
            Message::Print(text) => c_library::print(&text),
            Message::Assertion(line) => c_library::print_error(&line),
            Message::Overflow => log::tell_once(
                "kernels printed more than the buffer holds, and some is lost; raise cudaLimitPrintfFifoSize".into(),
            ),
        });
    }
}
