//! A dispatch packet and its kernel's descriptor, checked, and the state that they give each new wave.

use std::array;

use amdgpu_exec::{Flags, Wave, WaveConfig};
use amdgpu_timing::GroupShape;

use super::descriptor::{Descriptor, UserSgpr};
use super::grid_barrier::GridBarrier;
use super::symbols::CodeObject;
use crate::gpu::Gpu;
use crate::queue::{Exception, Failure};

const MAX_GROUP_ITEMS: u64 = 1024;

/// `hsa_kernel_dispatch_packet_t`, and where it came from.
pub struct Packet {
    pub group_size: [u32; 3],
    /// In work-items, so the last group of a dimension may be short.
    grid_size: [u32; 3],
    scratch_bytes: u32,
    pub lds_bytes: u32,
    descriptor: u64,
    arguments: u64,
    address: u64,
    index: u64,
    queue: u64,
}

impl Packet {
    pub fn new(words: [u64; 8], address: u64, index: u64, queue: u64) -> Self {
        let low = |word: usize| words[word] as u32;
        let high = |word: usize| (words[word] >> 32) as u32;
        Self {
            group_size: [high(0) & 0xffff, high(0) >> 16, low(1) & 0xffff],
            grid_size: [high(1), low(2), high(2)],
            scratch_bytes: low(3),
            lds_bytes: high(3),
            descriptor: words[4],
            arguments: words[5],
            address,
            index,
            queue,
        }
    }
}

/// One work-group of the grid.
#[derive(Clone, Copy)]
pub struct Place {
    pub number: u64,
    pub id: [u32; 3],
    size: [u32; 3],
}

impl Place {
    fn items(&self) -> usize {
        self.size.iter().product::<u32>() as usize
    }
}

pub struct Launch<'a> {
    gpu: &'a Gpu,
    pub packet: &'a Packet,
    descriptor: Descriptor,
    wave_config: WaveConfig,
    preloaded: Vec<[u8; 4]>,
    /// Those of a group of full size, as nearly all are.
    item_ids: ItemIds,
    pub groups: [u32; 3],
    pub(super) grid_barrier: GridBarrier,
    pub(super) flags: Flags,
}

impl<'a> Launch<'a> {
    pub fn new(gpu: &'a Gpu, packet: &'a Packet, check_waits: bool) -> Result<Self, Failure> {
        Self::prepare(gpu, packet, check_waits)
            .map_err(|failure| failure.within(format_args!("kernel `{}`", kernel_name(gpu, packet))))
    }

    fn prepare(gpu: &'a Gpu, packet: &'a Packet, check_waits: bool) -> Result<Self, Failure> {
        let descriptor = Descriptor::read(&gpu.space, packet.descriptor, gpu.model.arch)?;
        let (items, vgprs) = (packet.group_size.map(u64::from).iter().product::<u64>(), descriptor.vgprs());
        if !(1..=MAX_GROUP_ITEMS).contains(&items) {
            return Err(Failure::new(Exception::WorkGroupSize, format!("a work-group cannot have {items} items")));
        }
        if packet.lds_bytes > gpu.model.lds_bytes() {
            return Err(Failure::new(Exception::LdsSize, format!("{} bytes of LDS are too many", packet.lds_bytes)));
        }
        if vgprs > if gpu.model.arch.has_unified_registers() { 512 } else { 256 } {
            return Err(Failure::new(Exception::RegisterCount, format!("{vgprs} vector registers are too many")));
        }
        let words = descriptor.preloaded_words();
        let mut preloaded = vec![[0; 4]; words.len()];
        gpu.space.read(packet.arguments.wrapping_add(u64::from(words.start) * 4), preloaded.as_flattened_mut())?;
        let (size, scratch_bytes) = (descriptor.wave_size(), packet.scratch_bytes);
        Ok(Self {
            gpu,
            packet,
            descriptor,
            wave_config: WaveConfig { size, vgprs, scratch_bytes, check_waits },
            preloaded,
            item_ids: item_ids(packet.group_size),
            groups: array::from_fn(|axis| packet.grid_size[axis].div_ceil(packet.group_size[axis])),
            grid_barrier: GridBarrier::default(),
            flags: Flags::default(),
        })
    }

    pub fn wave_config(&self) -> WaveConfig {
        self.wave_config
    }

    pub fn sgprs(&self) -> u32 {
        self.descriptor.sgprs()
    }

    pub fn spans_two_units(&self) -> bool {
        self.descriptor.spans_two_units()
    }

    pub fn name(&self) -> String {
        kernel_name(self.gpu, self.packet)
    }

    /// Names an instruction so that it can be found in a disassembly.
    pub fn locate(&self, pc: u64) -> String {
        let (name, offset) = (self.name(), pc.wrapping_sub(self.descriptor.code).cast_signed());
        let place = format!("kernel `{name}`{}{:#x}", if offset < 0 { '-' } else { '+' }, offset.unsigned_abs());
        match CodeObject::around(&self.gpu.space, pc) {
            Some(object) => format!("{place} ({:#x} in its code object)", pc - object.base()),
            None => place,
        }
    }

    pub fn group_count(&self) -> u64 {
        self.groups.iter().fold(1, |count, &groups| count.saturating_mul(groups.into()))
    }

    pub fn waves_per_group(&self) -> u32 {
        self.packet.group_size.iter().product::<u32>().div_ceil(self.wave_config.size.lanes() as u32)
    }

    pub fn group_shape(&self) -> GroupShape {
        let WaveConfig { size, vgprs, .. } = self.wave_config;
        GroupShape { waves: self.waves_per_group(), wave_size: size, vgprs, lds_bytes: self.packet.lds_bytes }
    }

    /// Groups are numbered with x running fastest, which is the order in which hardware deals them out.
    pub fn place(&self, number: u64) -> Place {
        let [across, down, _] = self.groups.map(u64::from);
        let id = [number % across, number / across % down, number / across / down].map(|id| id as u32);
        let Packet { group_size, grid_size, .. } = self.packet;
        let size = array::from_fn(|axis| group_size[axis].min(grid_size[axis] - id[axis] * group_size[axis]));
        Place { number, id, size }
    }

    pub fn waves_at(&self, place: &Place) -> usize {
        place.items().div_ceil(self.wave_config.size.lanes())
    }

    pub fn start_wave(&self, wave: &mut Wave, place: &Place, multiprocessor: u32, index: usize) {
        let lanes = self.wave_config.size.lanes();
        wave.start(self.descriptor.entry());
        wave.set_mode(self.descriptor.mode());
        wave.set_exec(u64::MAX >> (64 - lanes.min(place.items() - index * lanes)));
        let half = if self.spans_two_units() { index as u32 % 2 } else { 0 };
        wave.set_place(multiprocessor * self.gpu.model.units_per_multiprocessor() + half, index as u32);
        wave.set_timer_rate(self.gpu.model.timer_mhz);
        self.set_user_sgprs(wave);
        self.set_system_sgprs(wave, place, index as u32);
        self.set_item_ids(wave, place, index * lanes);
    }

    fn set_user_sgprs(&self, wave: &mut Wave) {
        let halves = |value: u64| [value as u32, (value >> 32) as u32];
        let mut next = 0;
        for sgpr in self.descriptor.user_sgprs() {
            let words: &[u32] = match sgpr {
                UserSgpr::ScratchDescriptor => &wave.scratch_descriptor(),
                UserSgpr::DispatchPointer => &halves(self.packet.address),
                UserSgpr::QueuePointer => &halves(self.packet.queue),
                UserSgpr::ArgumentPointer => &halves(self.packet.arguments),
                UserSgpr::DispatchId => &halves(self.packet.index),
                UserSgpr::FlatScratchBase => &halves(Wave::SCRATCH_BASE),
                UserSgpr::ScratchSize => &[self.packet.scratch_bytes.next_multiple_of(4)],
            };
            (next..).zip(words).for_each(|(register, &word)| wave.set_sgpr(register, word));
            next += words.len();
        }
        for (register, &word) in (next..self.descriptor.first_system_sgpr()).zip(&self.preloaded) {
            wave.set_sgpr(register, u32::from_le_bytes(word));
        }
    }

    fn set_system_sgprs(&self, wave: &mut Wave, place: &Place, index: u32) {
        let (descriptor, arch) = (&self.descriptor, self.gpu.model.arch);
        let wanted_id = |axis| descriptor.wants_group_id(axis).then_some(place.id[axis]);
        if arch.major() >= 12 {
            wave.set_ttmp(7, wanted_id(1).unwrap_or(0) & 0xffff | wanted_id(2).unwrap_or(0) << 16);
            wave.set_ttmp(8, index << 25);
            wave.set_ttmp(9, place.id[0]);
            return;
        }
        let info = u32::from(index == 0) << 31 | index << if arch.is_gfx9() { 6 } else { 20 };
        let values = [
            wanted_id(0),
            wanted_id(1),
            wanted_id(2),
            descriptor.wants_group_info().then(|| info | self.waves_at(place) as u32),
            descriptor.wants_scratch_offset().then_some(0),
        ];
        for (register, value) in (descriptor.first_system_sgpr()..).zip(values.into_iter().flatten()) {
            wave.set_sgpr(register, value);
        }
    }

    fn set_item_ids(&self, wave: &mut Wave, place: &Place, first_item: usize) {
        let all = if place.size == self.packet.group_size { &self.item_ids } else { &item_ids(place.size) };
        let ids = &all[first_item..][..64];
        let wanted = self.descriptor.item_ids();
        if !self.gpu.model.arch.packs_item_ids() {
            (0..wanted).for_each(|axis| wave.set_vgpr(axis, |lane| ids[lane] >> (10 * axis) & 0x3ff));
        } else {
            wave.set_vgpr(0, |lane| ids[lane] & ((1 << (10 * wanted)) - 1));
        }
    }
}

/// Each item's place in its group, in ten bits for each axis. It runs on for a wave past the group's end.
type ItemIds = Vec<u32>;

fn item_ids([width, height, depth]: [u32; 3]) -> ItemIds {
    let count = (width * height * depth) as usize + 64;
    let rows = (0..).flat_map(|z| (0..height).map(move |y| y << 10 | z << 20));
    rows.flat_map(|row| (0..width).map(move |x| row | x)).take(count).collect()
}

fn kernel_name(gpu: &Gpu, packet: &Packet) -> String {
    // The runtime's own copy kernel is bare code, with no ELF file around it.
    let object = CodeObject::around(&gpu.space, packet.descriptor);
    object.and_then(|object| object.kernel_name(packet.descriptor)).unwrap_or_else(|| "(unnamed)".into())
}
