//! Where in memory each lane's copy of a byte is loaded from or stored to, by ordinary and matrix instructions alike.

use std::iter::successors;

use ptx_parser::instruction::matrix::{Form, FragmentAccess, Layout, MatrixOp, Role, TileAccess};
use ptx_parser::instruction::memory::{MemoryOp, Strength};
use ptx_parser::{Op, StateSpace};

use super::Geometry;
use crate::ssa::{Byte, Divergence, Divergences, Node, Segment, Ssa, ThreadValues};
use crate::{Address, Base, Operand, RegisterId};

/// The accesses that are alike enough to be merged, and see the same memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Memory {
    pub segment: Segment,
    /// `None` for a generic address, which is not local.
    pub space: Option<StateSpace>,
    pub is_store: bool,
    pub is_read_only: bool,
    /// The lanes that leave a store out, as a mask.
    pub idle: u64,
}

impl Memory {
    pub fn address_bits(self) -> u32 {
        if self.space == Some(StateSpace::Shared) { 32 } else { 64 }
    }
}

pub struct Origin {
    pub memory: Memory,
    pub address: Address,
    /// Of the address, and of the stride in bytes. For an ordinary access, that is its size.
    pub alignment: u32,
    /// The stride of a `wmma` access, if it is no constant.
    pub stride: Option<RegisterId>,
    pub register_bytes: u32,
    pattern: Pattern,
    /// Counted through all registers of the instruction.
    byte: u32,
}

enum Pattern {
    Own,
    Tiles(TileAccess),
    /// With the stride in elements, or 1 if that is a register.
    Fragment(FragmentAccess, u64),
}

/// A byte's address: that of one lane of the warp, plus some strides, plus some bytes.
pub struct Location {
    pub lane: usize,
    pub strides: u64,
    pub bytes: u64,
}

impl Origin {
    /// `None` unless the node is an access that another lane could make as well.
    pub fn new(ssa: &Ssa, tables: &ThreadValues, node: &Node, register: usize, byte: u8) -> Option<Self> {
        let instruction = node.instruction()?;
        let (results, [Operand::Memory(address), rest @ ..]) = instruction.operands() else { return None };
        let (data, rest) = results.first().map(|data| (data, rest)).or(rest.split_first())?;
        let (mut stride, mut is_read_only) = (None, false);
        let (space, register_bytes, alignment, pattern) = match *instruction.op()? {
            Op::Memory(MemoryOp::Load(access) | MemoryOp::Store(access))
                if matches!(access.strength, Strength::Weak | Strength::ReadOnly) =>
            {
                is_read_only = access.strength == Strength::ReadOnly;
                (access.space, access.ty.bytes(), access.ty.bytes() * access.lanes, Pattern::Own)
            }
            Op::Matrix(MatrixOp::LoadTiles(access) | MatrixOp::StoreTiles(access)) => {
                (Some(StateSpace::Shared), 4, 16, Pattern::Tiles(access))
            }
            Op::Matrix(MatrixOp::LoadFragment(access) | MatrixOp::StoreFragment(access))
                if access.element.bits() >= 8 =>
            {
                let elements = match rest.first().map(|given| (given, tables.constant(given))) {
                    None => packed_stride(access).into(),
                    Some((_, Some(constant))) => (constant as u32).into(),
                    Some((&Operand::Register(given), None)) if ssa.ty(given).bits() == 32 => {
                        stride = Some(given);
                        1
                    }
                    Some(_) => return None,
                };
                let register_bytes = access.element.bits().max(32) / 8;
                let alignment = (register_bytes * data.elements().len() as u32).min(16);
                (access.space, register_bytes, alignment, Pattern::Fragment(access, elements))
            }
            _ => return None,
        };
        let space = match address.base {
            Base::Register(base) => space.or(ssa.function.registers[base].points_into),
            Base::Variable(_) | Base::Zero => Some(space?),
            Base::Element(..) => return None,
        };
        let may_be_local = space.is_none() && matches!(pattern, Pattern::Own);
        let is_reachable = matches!(space, None | Some(StateSpace::Shared | StateSpace::Global)) && !may_be_local;
        let memory = Memory { segment: node.place.segment, space, is_store: results.is_empty(), is_read_only, idle: 0 };
        let is_whole = !matches!(address.base, Base::Register(base) if ssa.ty(base).bits() < memory.address_bits());
        let is_accessed = u32::from(byte) < register_bytes;
        let byte = register as u32 * register_bytes + u32::from(byte);
        let origin = Self { memory, address: *address, alignment, stride, register_bytes, pattern, byte };
        (is_reachable && is_whole && is_accessed).then_some(origin)
    }

    pub fn of_loaded(ssa: &Ssa, tables: &ThreadValues, byte: Byte) -> Option<Self> {
        let (value, index) = byte.source()?;
        let register =
            ssa.instruction(value)?.operands().0.first()?.elements().iter().position(|at| *at == value.into())?;
        Self::new(ssa, tables, ssa.node(value), register, index)
    }

    /// A guess at the load that a value is made from, which is good only for choosing a layout.
    pub fn behind(ssa: &Ssa, tables: &ThreadValues, divergences: &Divergences, value: RegisterId) -> Option<Self> {
        const MOST_STEPS: usize = 16;
        let first_byte = |value| ssa.trace(Byte::Of(value, 0), |_| false);
        let earlier = |byte: &Byte| {
            let mut reads = ssa.node(byte.source()?.0).reads().into_iter();
            reads.find(|&value| divergences.value(value) == Divergence::Lane).map(first_byte)
        };
        successors(Some(first_byte(value)), earlier)
            .take(MOST_STEPS)
            .find_map(|byte| Self::of_loaded(ssa, tables, byte))
    }

    /// Whether it is a matrix instruction that finds the lines side by side in memory.
    pub fn transposes(&self) -> bool {
        match self.pattern {
            Pattern::Own => false,
            Pattern::Tiles(access) => access.transposed,
            Pattern::Fragment(access, _) => !runs_along_lines(access),
        }
    }

    /// Whether it is an ordinary access, which the program need not have told other lanes about.
    pub fn is_own(&self) -> bool {
        matches!(self.pattern, Pattern::Own)
    }

    /// `lane` is below 32.
    pub fn locate(&self, lane: usize) -> Location {
        let (quad, member) = (lane as u32 / 4, lane as u32 % 4);
        match self.pattern {
            Pattern::Own => Location { lane, strides: 0, bytes: self.byte.into() },
            // Lane `8t + r` has the address of row `r` of tile `t`.
            Pattern::Tiles(TileAccess { transposed, .. }) => {
                let (tile, byte) = (self.byte / 4, self.byte % 4);
                let (row, bytes) =
                    if transposed { (2 * member + byte / 2, 2 * quad + byte % 2) } else { (quad, 4 * member + byte) };
                Location { lane: (8 * tile + row) as usize, strides: 0, bytes: bytes.into() }
            }
            // All lanes give the same address.
            Pattern::Fragment(access @ FragmentAccess { role, element, .. }, stride) => {
                let (geometry, size) = (geometry(access), element.bits() / 8);
                let (run, tiles) = (geometry.run(role), geometry.tiles(role).collect::<Vec<_>>());
                let (element, tile) = (self.byte / size % run, tiles[(self.byte / size / run) as usize % tiles.len()]);
                let (line, position) = (8 * tile.line + quad, (4 * tile.along + member) * run + element);
                let (major, minor) = if runs_along_lines(access) { (line, position) } else { (position, line) };
                let (skipped, bytes) = (u64::from(major * size) * stride, u64::from(minor * size + self.byte % size));
                match self.stride {
                    Some(_) => Location { lane: 0, strides: skipped, bytes },
                    None => Location { lane: 0, strides: 0, bytes: skipped + bytes },
                }
            }
        }
    }
}

fn geometry(access: FragmentAccess) -> Geometry {
    Geometry::new(Form::Wmma, access.shape, access.element)
}

/// Whether neighbours in a line of the fragment are neighbours in memory.
pub fn runs_along_lines(access: FragmentAccess) -> bool {
    let lines_are_rows =
        Role::A == if access.role == Role::Accumulator { geometry(access).left() } else { access.role };
    lines_are_rows == (access.layout == Layout::RowMajor)
}

/// The stride, in elements, of a matrix that fills its memory.
pub fn packed_stride(access: FragmentAccess) -> u32 {
    let (lines, length) = geometry(access).extent(access.role);
    if runs_along_lines(access) { length } else { lines }
}
