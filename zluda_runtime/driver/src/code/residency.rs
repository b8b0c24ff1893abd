//! Chooses the form of a kernel that a launch fits, and provides the slots that its blocks claim. docs/residency.md has
//! the scheme.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::atomic::Ordering;

use cuda_api::CUDA_ERROR_OUT_OF_MEMORY;
use hip_backend::memory::Buffer;
use hip_backend::{Entered, Shape};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use ptx_abi::residency::DEFAULT_STACK_BYTES;
use ptx_abi::{Residency, SharedForm};

use super::occupancy::block_count;
use super::{Function, Variant};
use crate::context::Context;
use crate::device::{Device, MAX_BLOCKS_PER_MULTIPROCESSOR};
use crate::error::{Error, Result};
use crate::log;

/// Unless its blocks may wait for each other, a launch takes no more than this part of the device's memory.
const MEMORY_SHARE: usize = 16;

/// The most that the stacks of a whole grid may come to, if they are to leave scratch memory for the sake of speed.
const MOST_SPARED_BYTES: u64 = 128 << 20;

/// A context's slots, by HIP's stream, whose kernels run one after another.
#[derive(Default)]
pub struct Slots(Mutex<HashMap<usize, StreamSlots>>);

struct StreamSlots {
    table: Buffer,
    /// The last is the largest. Kernels may still use the others, and to free memory waits for the whole device.
    memory: Vec<Buffer>,
}

impl Function {
    /// The form of a variant that has room for so much dynamic shared memory, and for the context's stack limit.
    #[inline(always)]
    pub fn fitted(&self, mut variant: Variant, dynamic_shared: u32) -> Result<Variant> {
        let (context, resources) = (self.context(), &self.outline_of(variant)?.resources);
        variant.shared = resources.other_shared_form(context.device.target, dynamic_shared).unwrap_or(variant.shared);
        if resources.dynamic_stack {
            variant.stack_bytes =
                Some(context.settings.lock().stack_bytes).filter(|&bytes| bytes > DEFAULT_STACK_BYTES);
        }
        Ok(variant)
    }

    /// The same variant, unless the room for its stack is more scratch memory than a queue can keep, and the grid is so
    /// small that a wait for the host would cost more than a slower stack does.
    #[inline(always)]
    pub fn sparing_scratch(&self, variant: Variant, shape: Shape) -> Result<Variant> {
        let (code, kept) = (self.outline_of(variant)?, self.context().device.kept_scratch_bytes);
        // Blocks that wait for each other need the occupancy that the program was told.
        if !code.resources.dynamic_stack || code.uses.waits {
            return Ok(variant);
        }
        // The outline mostly settles it, and then only one of the two is compiled.
        let each = match code.resources.stack_room_bytes {
            room if room > kept => room,
            _ => self.code_of(variant)?.resources.reserved_scratch_bytes,
        };
        let block_bytes = u64::from(each) * u64::from(shape.block.iter().product::<u32>());
        if each <= kept || block_count(shape).saturating_mul(block_bytes) > MOST_SPARED_BYTES {
            return Ok(variant);
        }
        let spared = Variant { stack_in_memory: true, ..variant };
        Ok(if self.code_of(spared)?.resources.reserved_scratch_bytes <= kept { spared } else { variant })
    }

    /// What a dispatch of a kernel with [`ptx_abi::Uses::residency`] is told. It must be made while `queue` lasts.
    pub fn residency(&self, variant: Variant, shape: Shape, cooperative: bool, queue: &Entered) -> Result<Residency> {
        let (context, code, threads) = (self.context(), self.outline_of(variant)?, shape.block.iter().product());
        let (device, name) = (context.device, &code.name);
        if !code.uses.slots {
            let slot_table = context.slots.of(context, queue)?.table.address();
            return Ok(Residency { slot_table, grid: shape.grid, ..Residency::default() });
        }
        if code.resources.shared_form == SharedForm::Split {
            let lds = device.target.lds_bytes() >> 10;
            log::tell_once(format!(
                "kernel `{name}` needs more than this GPU's {lds} KiB of shared memory, so it runs slower"
            ));
        }
        let multiprocessors = device.multiprocessors()?;
        let most = multiprocessors * MAX_BLOCKS_PER_MULTIPROCESSOR;
        let running = if cooperative { variant } else { self.for_memory(variant)? };
        let places = multiprocessors * self.resident_blocks_of(running, threads, shape.dynamic_shared as usize)?;
        let place_table =
            self.place_table.get_or_try_init(|| context.device_memory(Residency::bitmap_bytes(most), &[]))?;

        let (resident, slot_bytes) = (block_count(shape).min(places.into()) as u32, code.resources.slot_bytes(threads));
        let affordable = (device.total_memory / MEMORY_SHARE) as u64 / slot_bytes.max(1);
        let wanted = if cooperative || self.sized.load(Ordering::Relaxed) {
            resident
        } else {
            affordable.clamp(1, resident.into()) as u32
        };

        let mut own = context.slots.of(context, queue)?;
        let slots = own.reserve(device, if cooperative { wanted } else { 1 }, wanted, slot_bytes as usize)?;
        if slots < resident {
            log::tell_once(format!("kernel `{name}` needs so much memory that fewer of its blocks run at once"));
        }
        let (slot_table, memory) = (own.table.address(), own.memory.last().map_or(0, Buffer::address));
        Ok(Residency { slot_table, memory, place_table: place_table.address(), slots, places, grid: shape.grid })
    }
}

impl Slots {
    fn of(&self, context: &Context, queue: &Entered) -> Result<MappedMutexGuard<'_, StreamSlots>> {
        let own = MutexGuard::try_map_or_err(self.0.lock(), |streams| match streams.entry(queue.0) {
            Entry::Occupied(entry) => Ok(entry.into_mut()),
            Entry::Vacant(entry) => {
                let most = context.device.multiprocessors()? * MAX_BLOCKS_PER_MULTIPROCESSOR;
                let table = context.device_memory(Residency::slot_table_bytes(most), &[])?;
                Ok(entry.insert(StreamSlots { table, memory: Vec::new() }))
            }
        });
        own.map_err(|(_, error)| error)
    }
}

impl StreamSlots {
    /// Makes room for the `wanted` slots or, while memory is short, for as few as `least`. Returns their number.
    fn reserve(&mut self, device: &Device, least: u32, mut wanted: u32, slot_bytes: usize) -> Result<u32> {
        let held = self.memory.last().map_or(0, Buffer::size);
        // Doubling keeps the sum of the older buffers below the newest.
        let mut size = (wanted as usize * slot_bytes).max(2 * held);
        while wanted as usize * slot_bytes > held {
            match Buffer::device(device.hip, size).map_err(Error::from) {
                Ok(buffer) => {
                    self.memory.push(buffer);
                    break;
                }
                Err(error) if error.code() != CUDA_ERROR_OUT_OF_MEMORY => return Err(error),
                Err(_) if size > wanted as usize * slot_bytes => {}
                Err(_) if wanted > least => wanted = least.max(wanted / 2),
                Err(error) => return Err(error),
            }
            size = wanted as usize * slot_bytes;
        }
        Ok(wanted)
    }
}
