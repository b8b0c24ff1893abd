//! The interpreter's loop.

use amdgpu_isa::{Condition, sgpr};
use amdgpu_timing::{Meter, Trace};

use crate::block::{Block, Exit, Step};
use crate::code::{Code, Key};
use crate::coherence::Caches;
use crate::environment::HostControl;
use crate::matrix::Elements;
use crate::memory::{Lds, Memory, Regions, trace_access};
use crate::stop::{Fault, FaultKind, Stop};
use crate::vector::Workspace;
use crate::wave::{Wave, slot};

const RECENT_BLOCKS: usize = 1024;

/// Runs waves on one thread, and caches the regions and code that they touch. Make one for each dispatch and thread.
pub struct Processor<'code, 'memory> {
    code: &'code Code,
    regions: Regions<'memory>,
    /// Indexed by address, so that the shared cache's lock is seldom taken.
    recent: Box<[Option<&'code Block>; RECENT_BLOCKS]>,
    workspace: Box<Workspace>,
    elements: Elements,
    meter: Meter,
}

impl<'code, 'memory> Processor<'code, 'memory> {
    pub fn new(code: &'code Code, memory: &'memory dyn Memory) -> Self {
        Self {
            code,
            regions: Regions::new(memory),
            recent: Box::new([None; RECENT_BLOCKS]),
            workspace: Box::default(),
            elements: Elements::default(),
            meter: Meter::new(code.arch),
        }
    }

    /// Drops the cached regions, after an unmapping.
    pub fn forget_regions(&mut self) {
        self.regions.forget();
    }

    /// Runs `wave` until it stops, or for about `budget` instructions. A trace gets what the timing model needs.
    /// With the group's caches, a wave whose waits are checked has its reads checked too.
    pub fn run(
        &mut self,
        wave: &mut Wave,
        lds: &mut Lds,
        caches: Option<&mut Caches>,
        budget: u64,
        trace: Option<&mut Trace<'code>>,
    ) -> Result<Stop, Fault> {
        let caches = caches.filter(|caches| caches.is_followed());
        // SAFETY: `Code::new` found these features on the host.
        unsafe { self.run_blocks(wave, lds, caches, budget, trace) }
    }

    #[target_feature(enable = "avx2,fma,f16c")]
    fn run_blocks(
        &mut self,
        wave: &mut Wave,
        lds: &mut Lds,
        mut caches: Option<&mut Caches>,
        budget: u64,
        mut trace: Option<&mut Trace<'code>>,
    ) -> Result<Stop, Fault> {
        let mut host = HostControl::borrow();
        let limit = wave.executed.saturating_add(budget);
        loop {
            let block = self.block_at(wave, trace.is_some());
            if let (Some(trace), Some(schedule)) = (&mut trace, &block.schedule) {
                trace.enter(schedule);
            }
            for (pc, effects) in &block.checks {
                wave.waits.apply(effects).map_err(|kind| Fault { pc: *pc, kind: *kind })?;
            }
            if !block.checks.is_empty() {
                wave.lds_writes.land(wave.waits.vector_completed(), lds);
            }
            for (index, step) in block.steps.iter().enumerate() {
                let fault = |kind: Box<FaultKind>| Fault { pc: block.addresses[index], kind: *kind };
                // So few cases become conditional branches, which a virtual machine predicts far better than a jump
                // through a table.
                match step {
                    Step::Scalar(step) => step.run(wave),
                    // SAFETY: this function has the features.
                    Step::Vector(Some(plain), _) if wave.all_lanes_are_active() => unsafe {
                        plain.run(wave, &mut host)
                    },
                    // SAFETY: this function has the features, and the lanes are the wave's.
                    Step::Vector(_, operation) => unsafe {
                        operation.run(wave, wave.exec(), &mut self.workspace, &mut host);
                    },
                    Step::Access(step) => {
                        // SAFETY: this function has the features.
                        unsafe { step.run(wave, lds, &mut self.regions, &mut host) }.map_err(fault)?
                    }
                    _ => match (step, &mut trace) {
                        (Step::Measure(access), Some(trace)) => trace_access(access, wave, &mut self.meter, trace),
                        (Step::Cache(step), _) => {
                            let Some(caches) = &mut caches else { continue };
                            step.run(block.addresses[index], wave, caches, &mut self.regions).map_err(fault)?
                        }
                        _ => self.run_other(step, wave, lds, &mut host).map_err(fault)?,
                    },
                }
            }
            wave.executed += block.instructions;
            wave.pc = block.end;
            match block.exit {
                Exit::Branch { condition, target } if holds(condition, wave) => wave.pc = target,
                Exit::Branch { .. } | Exit::Continue => {}
                Exit::Jump { link, target } => {
                    wave.pc = target.read(wave) & !3;
                    link.write(wave, block.end);
                }
                Exit::Stop(Stop::Ended) => {
                    wave.lds_writes.land(u64::MAX, lds);
                    return Ok(Stop::Ended);
                }
                Exit::Stop(stop) => return Ok(stop),
                Exit::Interrupt => return Ok(Stop::Interrupt(wave.sgpr(sgpr::M0))),
                Exit::GlobalSync { init, count } => {
                    let count = wave.vgpr(count, wave.exec().trailing_zeros() as usize % 64);
                    return Ok(if init { Stop::GwsInit(count) } else { Stop::GwsBarrier(count) });
                }
                Exit::Fault(ref kind) => return Err(Fault { pc: block.end, kind: kind.clone() }),
            }
            if wave.executed >= limit {
                return Ok(Stop::Yield);
            }
        }
    }

    #[inline(always)]
    fn block_at(&mut self, wave: &Wave, timed: bool) -> &'code Block {
        let key = Key { pc: wave.pc, size: wave.config().size, check_waits: wave.config().check_waits, timed };
        let recent = &mut self.recent[(key.pc / 4) as usize % RECENT_BLOCKS];
        match *recent {
            Some(block) if block.key == key => block,
            _ => recent.insert(self.code.block(key, || Block::build(self.code.arch, key, &mut self.regions))),
        }
    }

    #[target_feature(enable = "avx2,fma,f16c")]
    fn run_other(
        &mut self,
        step: &Step,
        wave: &mut Wave,
        lds: &mut Lds,
        host: &mut HostControl,
    ) -> Result<(), Box<FaultKind>> {
        match step {
            Step::Scalar(_) | Step::Vector(..) | Step::Access(_) | Step::Measure(_) | Step::Cache(_) => {
                unreachable!("the loop runs these itself")
            }
            Step::Delivery(step) => step.run(wave, lds)?,
            Step::ScalarLoad(step) => step.run(wave, &mut self.regions)?,
            Step::RelativeMove(step) => step.run(wave),
            Step::Pair(operations) => crate::vector::run_pair(operations, wave, &mut self.workspace, host),
            Step::Special(step) => step.run(wave, &mut self.workspace, host),
            Step::Exchange(step) => step.run(wave),
            Step::Matrix(product) => product.run(wave, &mut self.elements, host),
            Step::Housekeeping(step) => step.run(wave),
        }
        Ok(())
    }
}

#[inline(always)]
fn holds(condition: Condition, wave: &Wave) -> bool {
    match condition {
        Condition::Always => true,
        Condition::Scc(set) => (wave.sgpr(slot::SCC) != 0) == set,
        Condition::Vcc(any) => (wave.mask(sgpr::VCC) != 0) == any,
        Condition::Exec(any) => (wave.exec() != 0) == any,
    }
}
