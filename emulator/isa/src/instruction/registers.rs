//! The registers that an instruction reads and writes.

use super::{Access, AccessOp, Address, Condition, Control, Kind, Lane, LaneOp, Operand, Place, Vector, sgpr};
use crate::WaveSize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Register {
    Scalar(u16),
    Vector(u16),
}

/// Implicit uses of EXEC, M0 and SCC are left out, and so are offsets by M0.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Registers {
    pub reads: Vec<Register>,
    pub writes: Vec<Register>,
}

fn extend(list: &mut Vec<Register>, place: Place, count: u16) {
    match place {
        Place::Sgpr(first) => list.extend((0..count).map(|index| Register::Scalar(u16::from(first) + index))),
        Place::Vgpr(first) => list.extend((0..count).map(|index| Register::Vector(first + index))),
        _ => {}
    }
}

impl Registers {
    pub fn of(kind: &Kind, size: WaveSize) -> Self {
        let mask = size.lanes() as u16 / 32;
        let mut all = Self::default();
        match kind {
            Kind::Scalar(scalar) => all.operands(&scalar.dst, &scalar.src.map(Some)),
            Kind::Control(control) => all.control(control, mask),
            Kind::ScalarLoad(load) => {
                all.read(Place::Sgpr(load.base), if load.buffer { 4 } else { 2 });
                all.read(load.register_offset, 1);
                all.write(load.dst, load.bytes.div_ceil(4) as u16);
            }
            Kind::Vector(vector) | Kind::Uniform(vector) => all.vector(vector, mask),
            Kind::Pair(first, second) => {
                all.vector(first, mask);
                all.vector(second, mask);
            }
            Kind::Lane(lane) => all.lane(lane),
            Kind::Access(access) => all.access(access),
            Kind::Matrix(matrix) => {
                for operand in matrix.factors.iter().chain([&matrix.addend]) {
                    all.read(operand.place, operand.registers);
                }
                all.read(matrix.sparsity.map_or(Place::Null, |sparsity| Place::Vgpr(sparsity.index)), 1);
                all.write(matrix.dst.place, matrix.dst.registers);
            }
        }
        all
    }

    fn read(&mut self, place: Place, count: u16) {
        extend(&mut self.reads, place, count);
    }

    fn write(&mut self, place: Place, count: u16) {
        extend(&mut self.writes, place, count);
    }

    fn operands(&mut self, dst: &Operand, src: &[Option<Operand>]) {
        self.write(dst.place, dst.ty.registers());
        for operand in src.iter().flatten() {
            self.read(operand.place, operand.ty.registers());
        }
    }

    fn vector(&mut self, vector: &Vector, mask: u16) {
        self.operands(&vector.dst, &vector.src);
        self.read(vector.mask_src.unwrap_or(Place::Null), mask);
        self.write(vector.mask_dst, mask);
    }

    fn lane(&mut self, lane: &Lane) {
        self.operands(&lane.dst, &lane.src);
        if let (LaneOp::Swap | LaneOp::SwapGroups(_), Some(other)) = (lane.op, lane.src[0]) {
            self.read(lane.dst.place, 1);
            self.write(other.place, 1);
        }
    }

    fn control(&mut self, control: &Control, mask: u16) {
        match *control {
            Control::Branch { condition: Condition::Vcc(_), .. } => self.read(Place::Sgpr(sgpr::VCC), mask),
            Control::Call { link, .. } | Control::GetPc(link) => self.write(link, 2),
            Control::Jump { link, target } => {
                self.write(link, 2);
                self.read(target, 2);
            }
            Control::GlobalSync { count, .. } => self.read(Place::Vgpr(count), 1),
            Control::GetField { dst, .. } => self.write(dst, 1),
            Control::SetField { src, .. } | Control::IndexOn { index: src, .. } => self.read(src, 1),
            Control::ReadClock { dst, .. } => self.operands(&dst, &[]),
            _ => {}
        }
    }

    fn access(&mut self, access: &Access) {
        let vgpr = |register: Option<u16>| register.map_or(Place::Null, Place::Vgpr);
        let sgpr = |register: Option<u8>| register.map_or(Place::Null, Place::Sgpr);
        match access.address {
            Address::Flat { vector } | Address::Global { vector, scalar: None } => self.read(Place::Vgpr(vector), 2),
            Address::Global { vector, scalar } => {
                self.read(Place::Vgpr(vector), 1);
                self.read(sgpr(scalar), 2);
            }
            Address::Scratch { vector, scalar } => {
                self.read(vgpr(vector), 1);
                self.read(sgpr(scalar), 1);
            }
            Address::Buffer { descriptor, index, vector, scalar } => {
                self.read(vgpr(index), 1);
                self.read(vgpr(vector), 1);
                self.read(Place::Sgpr(descriptor), 4);
                self.read(scalar, 1);
            }
            Address::Lds { vector } => self.read(Place::Vgpr(vector), 1),
        }
        let count = access.bytes.div_ceil(4) as u16;
        for data in access.data {
            self.read(vgpr(data), count);
        }
        let twice = access.second_offset.is_some() && !matches!(access.op, AccessOp::Store { .. });
        self.write(vgpr(access.dst), if twice { 2 * count } else { count });
    }
}
