//! Turns a straight run of instructions into steps, with every choice that can be made ahead already made.

use amdgpu_isa::{
    Access, Arch, Condition, Control, DecodeError, Delivery, Instruction, Kind, MAX_WORDS, Place, decode,
};
use amdgpu_timing::Schedule;

use crate::code::Key;
use crate::coherence::CacheStep;
use crate::control::Housekeeping;
use crate::exchange::Exchange;
use crate::matrix::Product;
use crate::memory::{AccessStep, DeliveryStep, Regions, ScalarLoadStep};
use crate::scalar::{RelativeMove, ScalarSource, ScalarStep, ScalarTarget};
use crate::stop::{FaultKind, Stop};
use crate::vector::{Operation, Plain, Special};
use crate::waits::{Effects, Settled};

/// Why a decoded instruction cannot be run; it completes "`mnemonic` with ...".
pub type Refusal = &'static str;

#[repr(u8)]
pub enum Step {
    Scalar(ScalarStep),
    /// With the short way to do it, if there is one.
    Vector(Option<Plain>, Box<Operation>),
    Access(AccessStep),
    Delivery(DeliveryStep),
    /// In a timed block, before each access.
    Measure(Box<Access>),
    /// In the checking mode, before each instruction that matters to the caches.
    Cache(CacheStep),
    ScalarLoad(ScalarLoadStep),
    RelativeMove(RelativeMove),
    Pair(Box<[Operation; 2]>),
    Special(Box<Special>),
    Exchange(Box<Exchange>),
    Matrix(Box<Product>),
    Housekeeping(Housekeeping),
}

/// How a block ends. Unless it says otherwise, the wave goes on at [`Block::end`].
pub enum Exit {
    Continue,
    Branch {
        condition: Condition,
        target: u64,
    },
    Jump {
        link: ScalarTarget,
        target: ScalarSource,
    },
    Stop(Stop),
    Interrupt,
    GlobalSync {
        init: bool,
        count: u16,
    },
    /// The instruction at `end` cannot be run.
    Fault(FaultKind),
}

pub struct Block {
    pub key: Key,
    pub steps: Vec<Step>,
    /// The instruction that each step came from.
    pub addresses: Vec<u64>,
    /// For the checking mode, with their instructions' addresses. They depend on no value, so they run apart.
    pub checks: Vec<(u64, Effects)>,
    /// Of a timed block.
    pub schedule: Option<Box<Schedule>>,
    /// Includes those that need no step.
    pub instructions: u64,
    pub end: u64,
    pub exit: Exit,
}

/// Bounds how far a wave can overrun its budget.
const MAX_INSTRUCTIONS: u64 = 512;

impl Block {
    pub fn build(arch: Arch, key: Key, regions: &mut Regions) -> Self {
        let block = Block {
            key,
            steps: Vec::new(),
            addresses: Vec::new(),
            checks: Vec::new(),
            schedule: None,
            instructions: 0,
            end: key.pc,
            exit: Exit::Continue,
        };
        let mut builder = Builder { arch, block, indexed: 0, settled: Settled::default(), decoded: Vec::new() };
        while builder.block.instructions < MAX_INSTRUCTIONS || builder.indexed != 0 {
            if let Some(exit) = builder.next(regions).unwrap_or_else(|fault| Some(Exit::Fault(fault))) {
                builder.block.exit = exit;
                break;
            }
        }
        builder.block.steps.shrink_to_fit();
        builder.block.schedule = key.timed.then(|| Box::new(Schedule::new(arch, key.size, key.pc, &builder.decoded)));
        builder.block
    }
}

struct Builder {
    arch: Arch,
    block: Block,
    /// The operands that `s_set_gpr_idx_on` has made relative. Compilers switch it off again before any branch.
    indexed: u8,
    settled: Settled,
    /// Kept only for a timed block.
    decoded: Vec<Instruction>,
}

impl Builder {
    fn next(&mut self, regions: &mut Regions) -> Result<Option<Exit>, FaultKind> {
        let pc = self.block.end;
        let mut words = [regions.read_word(pc)?; MAX_WORDS];
        for (index, word) in words.iter_mut().enumerate().skip(1) {
            // The last instruction of a mapping may have nothing after it.
            *word = regions.read_word(pc + 4 * index as u64).unwrap_or(0);
        }
        let failed = |error: DecodeError| FaultKind::Instruction(error.to_string());
        let instruction = decode(self.arch, self.block.key.size, words).map_err(failed)?;
        let next = pc + u64::from(instruction.size);
        let exit = self
            .lower(&instruction, next)
            .map_err(|refusal| failed(DecodeError::UnsupportedForm(instruction.mnemonic, refusal)))?;
        self.block.end = next;
        self.block.instructions += 1;
        self.decoded.extend(self.block.key.timed.then_some(instruction));
        Ok(exit)
    }

    fn push(&mut self, step: Step) {
        self.block.steps.push(step);
        self.block.addresses.push(self.block.end);
    }

    fn lower(&mut self, instruction: &Instruction, next: u64) -> Result<Option<Exit>, Refusal> {
        let size = self.block.key.size;
        if self.block.key.check_waits
            && let Some(effects) = Effects::of(instruction, self.arch, size, &mut self.settled)
        {
            self.block.checks.push((self.block.end, effects));
        }
        if self.block.key.check_waits
            && let Some(step) = CacheStep::new(instruction, self.arch)
        {
            self.push(Step::Cache(step));
        }
        match &instruction.kind {
            Kind::Control(control) => return self.control(control, next),
            Kind::Scalar(scalar) => match RelativeMove::new(scalar) {
                Some(relative) => self.push(Step::RelativeMove(relative)),
                None => self.push(Step::Scalar(ScalarStep::new(scalar)?)),
            },
            Kind::ScalarLoad(load) => self.push(Step::ScalarLoad(ScalarLoadStep::new(load))),
            Kind::Vector(vector) => match Special::new(vector, self.indexed, size)? {
                Some(special) => self.push(Step::Special(Box::new(special))),
                None => self.vector(Operation::new(vector, size)?),
            },
            Kind::Pair(..) if self.indexed != 0 => return Err("register indexing"),
            Kind::Pair(a, b) => self.pair(Operation::new(a, size)?, Operation::new(b, size)?),
            Kind::Uniform(vector) => self.push(Step::Special(Box::new(Special::uniform(vector)?))),
            Kind::Lane(lane) => self.push(Step::Exchange(Box::new(Exchange::new(lane)?))),
            Kind::Access(access) => return self.access(access),
            Kind::Matrix(matrix) => self.push(Step::Matrix(Box::new(Product::new(matrix, size)))),
        }
        Ok(None)
    }

    fn access(&mut self, access: &Access) -> Result<Option<Exit>, Refusal> {
        if self.block.key.timed {
            self.push(Step::Measure(Box::new(access.clone())));
        }
        self.push(Step::Access(AccessStep::new(access)?));
        if let Some(step) = DeliveryStep::new(access) {
            self.push(Step::Delivery(step));
        }
        // A block's checks run before its steps, so only its last step sees the counters as they were for it. The
        // block ends in every mode, so that the checking mode cannot change its schedule.
        Ok((access.delivery == Delivery::Lds).then_some(Exit::Continue))
    }

    fn vector(&mut self, operation: Operation) {
        self.push(Step::Vector(Plain::new(&operation), Box::new(operation)));
    }

    /// Nearly always one of the two can simply run before the other.
    fn pair(&mut self, a: Operation, b: Operation) {
        let in_order = match (a.feeds(&b), b.feeds(&a)) {
            (false, _) => [a, b],
            (_, false) => [b, a],
            _ => return self.push(Step::Pair(Box::new([a, b]))),
        };
        in_order.into_iter().for_each(|operation| self.vector(operation));
    }

    fn control(&mut self, control: &Control, next: u64) -> Result<Option<Exit>, Refusal> {
        let relative = |offset: i32| next.wrapping_add_signed(offset.into());
        let exit = match *control {
            Control::Branch { condition, offset } => Exit::Branch { condition, target: relative(offset) },
            Control::Call { link, offset } => Exit::Jump {
                link: ScalarTarget::new(link, true),
                target: ScalarSource::new(Place::Constant(relative(offset)), true),
            },
            Control::Jump { link, target } => {
                Exit::Jump { link: ScalarTarget::new(link, true), target: ScalarSource::new(target, true) }
            }
            Control::Barrier => Exit::Stop(Stop::Barrier),
            Control::Sleep => Exit::Stop(Stop::Sleep),
            Control::Trap(number) => Exit::Stop(Stop::Trap(number)),
            Control::End => Exit::Stop(Stop::Ended),
            Control::Interrupt => Exit::Interrupt,
            Control::GlobalSync { init, count } => Exit::GlobalSync { init, count },
            _ => {
                match *control {
                    Control::IndexOn { operands, .. } => self.indexed = operands,
                    Control::IndexOff => self.indexed = 0,
                    _ => {}
                }
                if let Some(step) = Housekeeping::new(control, next)? {
                    self.push(Step::Housekeeping(step));
                }
                return Ok(None);
            }
        };
        if self.indexed != 0 { Err("register indexing still on") } else { Ok(Some(exit)) }
    }
}
