//! Brings A or B to the layout of the matrix cores.
//!
//! A factor that comes straight from `ldmatrix` or `wmma.load` is loaded again in that layout, and LLVM drops the first
//! load. Any other is exchanged between lanes.

use inkwell::values::InstructionValue;
use ptx_ir::Operand;
use ptx_parser::instruction::matrix::{Form, FragmentAccess, Multiply, Role};
use rustc_hash::FxHashMap;

use super::exchange;
use crate::emit::{Emitter, I16, I32, Space, Type, Value};
use crate::lower::matrix::layout::Geometry;

/// The bytes of one line of a tile.
const TILE_BYTES: u32 = 16;

/// For each value that a matrix load has produced: that load, and which of its registers this is.
#[derive(Default)]
pub struct Loaded<'c>(FxHashMap<Value<'c>, (Load<'c>, u32)>);

#[derive(Clone, Copy, PartialEq)]
struct Load<'c> {
    source: Source<'c>,
    /// Memory may change after this.
    last: InstructionValue<'c>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source<'c> {
    /// Lane `8t + r` has the shared address of row `r` of tile `t`.
    Tiles {
        own_row: Value<'c>,
        transposed: bool,
    },
    Fragment {
        access: FragmentAccess,
        base: Value<'c>,
        pitch: Value<'c>,
        along_lines: bool,
    },
}

/// Notes where the registers that have just been loaded came from.
pub fn remember<'c>(e: &Emitter<'c>, registers: &Operand, source: Source<'c>) {
    let load = Load { source, last: e.last_instruction() };
    for (index, register) in (0..).zip(registers.elements()).filter(|(_, register)| **register != Operand::Sink) {
        e.loaded.borrow_mut().0.entry(e.read(register, I32)).or_insert((load, index));
    }
}

/// The part of a row of A or a column of B that a lane must supply.
#[derive(Clone, Copy)]
pub struct Share<'c> {
    pub line: Value<'c>,
    pub first_byte: Value<'c>,
    pub bytes: u32,
}

pub struct Factor<'a, 'c> {
    op: Multiply,
    role: Role,
    /// In NVIDIA's layout, without repeats.
    registers: &'a [Value<'c>],
    origin: Option<Origin<'c>>,
}

/// The load that a factor came from, and that load's register for each of its own.
struct Origin<'c> {
    load: Load<'c>,
    registers: Vec<u32>,
}

impl<'a, 'c> Factor<'a, 'c> {
    pub fn new(e: &Emitter<'c>, op: Multiply, role: Role, registers: &'a [Value<'c>]) -> Self {
        let registers = &registers[..Geometry::new(op.form, op.shape, op.a).tiles(role).count()];
        Self { op, role, registers, origin: Origin::find(&e.loaded.borrow(), op, role, registers) }
    }

    pub fn is_loaded(&self) -> bool {
        self.origin.is_some()
    }

    /// This lane's share. `share` emits its arithmetic wherever that is needed.
    pub fn words(&self, e: &Emitter<'c>, share: impl FnOnce() -> Share<'c>) -> Vec<Value<'c>> {
        match &self.origin {
            Some(origin) => e.after(origin.load.last, || self.load(e, origin, share())),
            None => self.gather(e, share()),
        }
    }

    fn geometry(&self) -> Geometry {
        Geometry::new(self.op.form, self.op.shape, self.op.a)
    }

    fn gather(&self, e: &Emitter<'c>, Share { line, first_byte, bytes }: Share<'c>) -> Vec<Value<'c>> {
        let word = |start: u32| {
            let byte = e.add(first_byte, start);
            let holder = e.or(e.shl(e.and(line, 7), 2), e.lshr(e.urem(byte, TILE_BYTES), 2));
            self.geometry().tiles(self.role).zip(self.registers).fold(e.zero(I32), |word, (tile, &register)| {
                let is_wanted = e.and(e.eq(e.lshr(line, 3), tile.line), e.eq(e.udiv(byte, TILE_BYTES), tile.along));
                e.select(is_wanted, e.shuffle(register, holder), word)
            })
        };
        (0..bytes).step_by(4).map(word).collect()
    }

    fn load(
        &self,
        e: &Emitter<'c>,
        origin: &Origin<'c>,
        Share { line, first_byte, bytes }: Share<'c>,
    ) -> Vec<Value<'c>> {
        let piece = match origin.load.source {
            Source::Tiles { transposed: true, .. } => I16,
            Source::Fragment { along_lines: false, .. } => Type::integer(self.op.a.bits()),
            // The lines of a fragment of bytes are aligned to only 8.
            Source::Fragment { .. } if self.op.a.bits() == 8 => I32.vector(2),
            _ => I32.vector(bytes.min(TILE_BYTES) / 4),
        };
        let load = |start: u32| e.unpack(e.load(self.locate(e, origin, line, e.add(first_byte, start)), piece));
        let pieces: Vec<_> = (0..bytes).step_by(piece.bytes() as usize).flat_map(load).collect();
        e.unpack(e.bitcast(e.pack(&pieces), I32.vector(bytes / 4)))
    }

    /// A pointer to the `byte`th byte of a line.
    fn locate(&self, e: &Emitter<'c>, origin: &Origin<'c>, line: Value<'c>, byte: Value<'c>) -> Value<'c> {
        match origin.load.source {
            Source::Fragment { access, base, pitch, along_lines } => {
                let size = access.element.bits() / 8;
                let (major, minor) = if along_lines { (line, byte) } else { (e.udiv(byte, size), e.mul(line, size)) };
                e.offset(e.offset(base, e.mul(e.zext(major, pitch.ty()), pitch)), minor)
            }
            Source::Tiles { own_row, transposed } => {
                let own =
                    e.add(e.lshr(line, 3), e.mul(e.udiv(byte, TILE_BYTES), self.geometry().extent(self.role).0 / 8));
                let table = origin.registers.iter().rev().fold(0, |table, register| table << 8 | (8 * register));
                let first_lane = e.and(e.lshr(e.constant(I32, table), e.shl(own, 3)), 0xff);
                let (line, byte) = (e.and(line, 7), e.urem(byte, TILE_BYTES));
                let (row, within) = if transposed { (e.lshr(byte, 1), e.shl(line, 1)) } else { (line, byte) };
                let fetch = |given: Vec<Value<'c>>| vec![e.shuffle(given[0], given[1])];
                let start = exchange(e, "address", &[I32], &[own_row, e.add(first_lane, row)], fetch)[0];
                e.offset(e.pointer(start, Space::Shared), within)
            }
        }
    }
}

impl<'c> Origin<'c> {
    fn find(loaded: &Loaded<'c>, op: Multiply, role: Role, values: &[Value<'c>]) -> Option<Self> {
        let load = loaded.0.get(&values[0])?.0;
        let register = |value| loaded.0.get(value).filter(|(other, _)| *other == load).map(|&(_, register)| register);
        let registers: Vec<u32> = values.iter().map(register).collect::<Option<_>>()?;
        let fits = match load.source {
            Source::Tiles { .. } => op.form == Form::Dense,
            Source::Fragment { access, .. } => {
                (op.form, access.role, access.shape, access.element.bits()) == (Form::Wmma, role, op.shape, op.a.bits())
                    && registers.iter().copied().eq(0..values.len() as u32)
            }
        };
        fits.then_some(Self { load, registers })
    }
}
