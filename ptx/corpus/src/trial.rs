//! Tries kernels on the compiler, several at once.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Instant;

use anyhow::Result;
use indicatif::ProgressBar;
use ptx_abi::{Emit, ErrorKind, Output, Request, Target};
use ptx_jit::{Compiler, Error};
use ptx_parser::{Item, Statement};

use crate::journal::Journal;
use crate::package::{Kernel, Package};

/// Opcodes that this survey leaves aside: what only the newest NVIDIA GPUs have.
const OUT_OF_SCOPE_OPCODES: &[&str] = &["multimem", "wgmma", "tcgen05"];

pub enum Outcome {
    Passed {
        /// Known only when the trial stopped at the verifier.
        scheduled: bool,
    },
    /// Refused as unsupported, and it reaches an instruction that is out of scope.
    OutOfScope,
    Failed(Error),
}

pub struct Trial {
    pub compiler: Compiler,
    pub journal: Journal,
    pub jobs: NonZeroUsize,
}

impl Trial {
    /// The outcome for each kernel, in order.
    pub fn run(&self, package: &Package, kernels: &[Kernel], target: Target, emit: Emit) -> Result<Vec<Outcome>> {
        let verb = if emit == Emit::Verify { "Verifying" } else { "Compiling" };
        eprintln!("{verb:>12} {} kernels of {} for {target}", kernels.len(), package.name);
        let (next, progress) = (AtomicUsize::new(0), ProgressBar::new(kernels.len() as u64));
        let work = || -> Result<Vec<_>> {
            let mut outcomes = Vec::new();
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(kernel) = kernels.get(index) else { return Ok(outcomes) };
                outcomes.push((index, self.try_kernel(kernel, target, emit)?));
                progress.inc(1);
            }
        };
        let shares = thread::scope(|scope| {
            let threads: Vec<_> = (0..self.jobs.get()).map(|_| scope.spawn(work)).collect();
            let joined = threads.into_iter().map(|thread| thread.join());
            joined
                .map(|share| share.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect::<Result<Vec<_>>>()
        });
        progress.finish_and_clear();
        let mut outcomes: Vec<_> = shares?.into_iter().flatten().collect();
        outcomes.sort_by_key(|(index, _)| *index);
        Ok(outcomes.into_iter().map(|(_, outcome)| outcome).collect())
    }

    fn try_kernel(&self, kernel: &Kernel, target: Target, emit: Emit) -> Result<Outcome> {
        let trial = format!("{} {target} {emit:?}", kernel.id);
        if let Some(outcome) = self.journal.earlier(&trial) {
            return Ok(outcome);
        }
        let start = Instant::now();
        let request = || kernel.program.request(kernel.name, target, kernel.program.likely_options(kernel.name)?, emit);
        match request().and_then(|request| self.compiler.run(request)) {
            Ok(output) => {
                let scheduled = output == Output::Verified { scheduled: true };
                self.journal.record_pass(&trial, start.elapsed(), scheduled).map(|()| Outcome::Passed { scheduled })
            }
            Err(Error::Compile { error, .. })
                if error.kind == ErrorKind::Unsupported && is_out_of_scope(&request()?) =>
            {
                Ok(Outcome::OutOfScope)
            }
            Err(error) => Ok(Outcome::Failed(error)),
        }
    }
}

fn is_out_of_scope(request: &Request) -> bool {
    let modules = request.units.iter().filter_map(|unit| {
        ptx_parser::parse_fragments(unit.fragments.iter().map(|fragment| (fragment.line, fragment.text.as_str()))).ok()
    });
    modules.flat_map(|module| module.items).any(|item| match item {
        Item::Function(function) => function.body.iter().flatten().any(statement_is_out_of_scope),
        _ => false,
    })
}

fn statement_is_out_of_scope(statement: &Statement) -> bool {
    match statement {
        Statement::Block(statements) => statements.iter().any(statement_is_out_of_scope),
        Statement::Instruction(instruction) => {
            let opcode = instruction.mnemonic.split('.').next().unwrap_or_default();
            let has = |word| instruction.mnemonic.contains(word);
            OUT_OF_SCOPE_OPCODES.contains(&opcode) || has("cluster") || has(".bulk")
        }
        _ => false,
    }
}
