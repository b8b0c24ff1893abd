//! What one instruction asks of the machine.

use amdgpu_isa::{
    Address, Arch, Control, Counter, Element, Instruction, Kind, Limits, Matrix, Type, Vector, VectorOp, WaveSize,
};

use crate::family::{Family, Rate, SLEEP};

/// The arithmetic pipelines, of which each SIMD has its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Port {
    Vector,
    Scalar,
    Transcendental,
    Matrix,
}

pub const PORTS: usize = 4;

/// Cycles, by [`Port`].
pub type Busy = [u32; PORTS];

/// Work for the arithmetic pipelines.
#[derive(Clone, Copy)]
pub struct Arithmetic {
    /// The one that it waits for.
    pub port: Port,
    pub busy: Busy,
}

impl Arithmetic {
    fn on(port: Port, cycles: u32) -> Self {
        Self { port, busy: [0; PORTS] }.and(port, cycles)
    }

    fn and(mut self, port: Port, cycles: u32) -> Self {
        self.busy[port as usize] = cycles;
        self
    }
}

#[derive(Clone, Copy)]
pub enum Work {
    Arithmetic(Arithmetic),
    /// An LDS or vector memory access, whose cycles are in the trace. A flat one also counts as the LDS's.
    Access {
        counter: Counter,
        flat: bool,
    },
    /// An exchange through the LDS's crossbar.
    Exchange {
        cycles: u32,
    },
    ScalarLoad,
    /// Takes a place on the vector counter, and a trip to memory.
    Fence,
    Wait(Limits),
    Barrier,
    /// Uses no pipeline.
    Idle,
}

pub struct Cost {
    pub work: Work,
    /// Until the wave can issue another instruction.
    pub issue: u32,
    /// Until the result can be used. It is 0 where a wait counter says when.
    pub latency: u32,
}

impl Cost {
    pub fn of(instruction: &Instruction, arch: Arch, size: WaveSize) -> Self {
        let family = Family::of(arch);
        let lanes = size.lanes() as u32;
        let passes = lanes / family.lanes;
        let plain = |work| Self { work, issue: family.issue, latency: 0 };
        let arithmetic = |work, latency| Self { latency, ..plain(Work::Arithmetic(work)) };
        let valu = |rate: Rate, passes: u32| {
            arithmetic(Arithmetic::on(Port::Vector, passes * rate.busy), rate.latency + (passes - 1) * rate.busy)
        };
        let vector = |vector: &Vector, passes: u32| match class(vector) {
            Class::Transcendental if family.transcendental_apart => {
                let Rate { busy, latency } = family.transcendental;
                let work = Arithmetic::on(Port::Vector, passes * family.issue).and(Port::Transcendental, passes * busy);
                arithmetic(work, latency + (passes - 1) * busy)
            }
            Class::Transcendental => valu(family.transcendental, passes),
            Class::Plain => valu(family.vector, passes),
            Class::Integer64 => valu(family.integer64, passes),
            Class::Multiply => valu(family.multiply, passes),
            Class::Double => valu(family.double, passes),
            Class::DoubleTranscendental => valu(family.double_transcendental, passes),
        };
        let scalar = || arithmetic(Arithmetic::on(Port::Scalar, family.scalar.busy), family.scalar.latency);
        let counter = Counter::of(&instruction.kind, arch);
        match &instruction.kind {
            Kind::Scalar(_) => scalar(),
            // The scalar unit's own floats, and the vector unit's functions of one scalar.
            Kind::Uniform(_) if instruction.mnemonic.starts_with("s_") => scalar(),
            Kind::Uniform(operation) => vector(operation, 1),
            Kind::Vector(operation) | Kind::Pair(operation, _) => vector(operation, passes),
            Kind::Lane(_) if counter.is_some() => plain(Work::Exchange { cycles: lanes.div_ceil(family.banks) }),
            Kind::Lane(_) => valu(family.vector, passes),
            Kind::Matrix(matrix) => {
                let work = product(matrix, family);
                arithmetic(work, work.busy[Port::Matrix as usize] + family.products.latency)
            }
            Kind::ScalarLoad(_) => plain(Work::ScalarLoad),
            Kind::Access(access) => {
                let flat = matches!(access.address, Address::Flat { .. });
                plain(Work::Access { counter: Counter::of_access(access, arch), flat })
            }
            Kind::Control(control) => match *control {
                // It tells the hardware about dependences, which the schedule finds for itself.
                Control::Hint if instruction.mnemonic == "s_delay_alu" => Self { issue: 0, ..plain(Work::Idle) },
                Control::Nop(slots) => Self { issue: u32::from(slots) * family.issue, ..plain(Work::Idle) },
                Control::Sleep => Self { issue: SLEEP, ..plain(Work::Idle) },
                Control::Wait(wait) => plain(Work::Wait(wait.limits(arch))),
                // A wave keeps its place until its last stores are done.
                Control::End => plain(Work::Wait([Some(0); _])),
                Control::Barrier => plain(Work::Barrier),
                Control::Fence { counted: true, .. } => plain(Work::Fence),
                Control::ReadClock { .. } => plain(Work::ScalarLoad),
                Control::GetPc(_)
                | Control::GetField { .. }
                | Control::SetField { .. }
                | Control::IndexOn { .. }
                | Control::IndexOff => scalar(),
                Control::Hint
                | Control::Fence { counted: false, .. }
                | Control::Branch { .. }
                | Control::Call { .. }
                | Control::Jump { .. }
                | Control::GlobalSync { .. }
                | Control::Interrupt
                | Control::Trap(_) => plain(Work::Idle),
            },
        }
    }
}

enum Class {
    Plain,
    Integer64,
    Multiply,
    Transcendental,
    Double,
    DoubleTranscendental,
}

fn class(vector: &Vector) -> Class {
    use VectorOp::{Cos, Exp, Log, Mad, Mul, MulHigh, Rcp, Rsq, Sin, Sqrt};
    let types = || vector.src.iter().flatten().chain([&vector.dst]).map(|operand| operand.ty);
    let double = types().any(|ty| ty == Type::F64);
    let wide_integers = vector.src[0].is_some_and(|first| !first.ty.is_float() && first.ty.bits() >= 32);
    match vector.op {
        Rcp | Rsq | Sqrt if double => Class::DoubleTranscendental,
        Rcp | Rsq | Sqrt | Exp | Log | Sin | Cos => Class::Transcendental,
        _ if double => Class::Double,
        Mul | MulHigh | Mad if wide_integers => Class::Multiply,
        _ if types().any(|ty| ty.bits() == 64) => Class::Integer64,
        _ => Class::Plain,
    }
}

fn product(matrix: &Matrix, family: &Family) -> Arithmetic {
    let (products, element) = (&family.products, matrix.factors[0].element);
    let form = match element {
        Element::F64 => products.double,
        Element::F32 => products.single,
        Element::F16 | Element::Bf16 | Element::Xf32 => products.half,
        Element::Integer { bits: 4, .. } => products.nibble,
        Element::Integer { .. } | Element::Float8(_) => products.byte,
    };
    let cycles = match element {
        Element::F64 if matrix.size == 4 => form.cycles / 2,
        _ if matrix.blocks > 1 => products.single.cycles * u32::from(matrix.size) / 16,
        _ => form.cycles * u32::from(matrix.size) / 16,
    };
    if form.overlaps {
        // The vector unit is held while the operands are read.
        let reading = if matrix.sparsity.is_some() { 2 } else { 1 } * family.issue;
        Arithmetic::on(Port::Matrix, cycles).and(Port::Vector, reading)
    } else {
        Arithmetic::on(Port::Vector, cycles).and(Port::Matrix, cycles)
    }
}
