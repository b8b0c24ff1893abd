//! A copy engine: the SDMA packets that the runtime writes. Its pointers count bytes, and no packet wraps round.

use std::convert::Infallible;
use std::sync::atomic::Ordering;
use std::thread;

use super::{Exception, Failure, Halt, Queue};
use crate::clock;
use crate::memory::{Access, AddressSpace, BadAddress, Span};

const NOP: u8 = 0;
const COPY: u8 = 1;
const FENCE: u8 = 5;
const TRAP: u8 = 6;
const POLL: u8 = 8;
const ATOMIC: u8 = 10;
const FILL: u8 = 11;
const TIMESTAMP: u8 = 13;
const CACHE_CONTROL: u8 = 17;

const LINEAR: u8 = 0;
const RECTANGLE: u8 = 4;
const ADD_64: u64 = 47;
const FILL_WITH_WORDS: u64 = 2;

struct Packet<'a> {
    ring: &'a Span,
    position: u64,
}

impl Packet<'_> {
    fn word(&self, index: u64) -> u32 {
        self.ring.u32((self.position + index * 4) % self.ring.size()).load(Ordering::Relaxed)
    }

    fn pair(&self, index: u64) -> u64 {
        u64::from(self.word(index)) | u64::from(self.word(index + 1)) << 32
    }

    fn field(&self, index: u64, first_bit: u32, bits: u32) -> u64 {
        u64::from(self.word(index)) >> first_bit & ((1 << bits) - 1)
    }
}

pub fn run(queue: &Queue) -> Result<Infallible, Halt> {
    let mut position = 0;
    loop {
        queue.check_alive()?;
        let end = queue.doorbell.load(Ordering::Acquire);
        if position >= end {
            thread::park();
            continue;
        }
        let ring = queue.gpu.space.structure(queue.ring.start, queue.ring.bytes, Access::Read)?;
        let read_pointer = queue.gpu.space.structure(queue.ring.read_pointer, 8, Access::Write)?;
        while position < end {
            queue.check_alive()?;
            position += 4 * execute(queue, &Packet { ring: &ring, position }).map_err(|halt| match halt {
                Halt::Failed(failure) => failure.within("copy engine").into(),
                Halt::Destroyed => halt,
            })?;
            read_pointer.u64(0).store(position, Ordering::Release);
        }
    }
}

/// Returns the packet's length in words.
fn execute(queue: &Queue, packet: &Packet) -> Result<u64, Halt> {
    let space = &queue.gpu.space;
    let [operation, variant, ..] = packet.word(0).to_le_bytes();
    Ok(match (operation, variant) {
        (NOP, _) => 1 + packet.field(0, 16, 14),
        (CACHE_CONTROL, _) => 5,
        (COPY, LINEAR) => {
            space.copy(packet.pair(3), packet.pair(5), packet.field(1, 0, 30) + 1)?;
            7
        }
        (COPY, RECTANGLE) => {
            copy_rectangle(space, packet, if queue.gpu.model.arch.major() >= 12 { &GFX12 } else { &GFX9 })?;
            13
        }
        (FILL, 0) if packet.field(0, 30, 2) == FILL_WITH_WORDS => {
            let words = packet.field(4, 2, 20) as usize + 1;
            space.write(packet.pair(1), &packet.word(3).to_le_bytes().repeat(words))?;
            5
        }
        (FENCE, 0) => {
            space.structure(packet.pair(1), 4, Access::Write)?.u32(0).store(packet.word(3), Ordering::Release);
            queue.driver.progress.announce();
            4
        }
        (ATOMIC, 0) if packet.field(0, 25, 7) == ADD_64 => {
            space.structure(packet.pair(1), 8, Access::Write)?.u64(0).fetch_add(packet.pair(3), Ordering::AcqRel);
            queue.driver.progress.announce();
            8
        }
        (TRAP, 0) => {
            // The event may be gone already, or there may be none.
            let _ = queue.driver.events.set(packet.field(1, 0, 28) as u32);
            2
        }
        (POLL, 0) => {
            poll(queue, packet)?;
            6
        }
        (TIMESTAMP, 1 | 2) => {
            space.write(packet.pair(1), &clock::gpu_ticks().to_le_bytes())?;
            3
        }
        _ => return Err(unsupported(packet)),
    })
}

fn unsupported(packet: &Packet) -> Halt {
    let message = format!("the SDMA packet that starts with {:#010x} is not emulated", packet.word(0));
    Failure::new(Exception::UnsupportedPacket, message).into()
}

fn poll(queue: &Queue, packet: &Packet) -> Result<(), Halt> {
    // On a register instead of memory, it flushes the host data path.
    if packet.field(0, 31, 1) == 0 {
        return Ok(());
    }
    let holds = match packet.field(0, 28, 3) {
        0 => return Ok(()),
        1 => u32::lt,
        2 => u32::le,
        3 => u32::eq,
        4 => u32::ne,
        5 => u32::ge,
        6 => u32::gt,
        _ => return Err(unsupported(packet)),
    };
    let watched = queue.gpu.space.structure(packet.pair(1), 4, Access::Read)?;
    queue.wait_until(|| holds(&(watched.u32(0).load(Ordering::Acquire) & packet.word(4)), &packet.word(3)))
}

/// The widths of a rectangle's fields, in bits. The row pitch takes the top of the word that holds z.
struct RectangleLayout {
    xy: u32,
    z: u32,
    row_pitch: u32,
    slice_pitch: u32,
}

const GFX9: RectangleLayout = RectangleLayout { xy: 14, z: 11, row_pitch: 19, slice_pitch: 28 };
const GFX12: RectangleLayout = RectangleLayout { xy: 16, z: 14, row_pitch: 16, slice_pitch: 32 };

fn copy_rectangle(space: &AddressSpace, packet: &Packet, bits: &RectangleLayout) -> Result<(), BadAddress> {
    let element = 1 << packet.field(0, 29, 3);
    let triple =
        |word| [packet.field(word, 0, bits.xy), packet.field(word, 16, bits.xy), packet.field(word + 1, 0, bits.z)];
    // Each side takes five words: an address, an origin and two pitches.
    let row_address = |side: u64, row: u64, slice: u64| {
        let [x, y, z] = triple(side + 2);
        let row_pitch = packet.field(side + 3, 32 - bits.row_pitch, bits.row_pitch) + 1;
        let slice_pitch = packet.field(side + 4, 0, bits.slice_pitch) + 1;
        packet.pair(side).wrapping_add(element * (x + (y + row) * row_pitch + (z + slice) * slice_pitch))
    };
    let [width, height, depth] = triple(11).map(|last| last + 1);
    for slice in 0..depth {
        for row in 0..height {
            space.copy(row_address(1, row, slice), row_address(6, row, slice), width * element)?;
        }
    }
    Ok(())
}
