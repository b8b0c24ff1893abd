//! The way from a kernel's name to its code: slice, look in the cache, ask a worker, store.

use std::io;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use ptx_abi::{CompileError, Emit, ErrorKind, Kernel, Options, Output, Request, Target, wire};

use crate::cache::{Cache, Key, Verdict};
use crate::pool::Pool;
use crate::spawn::Recipe;
use crate::{Ahead, Error, Patience, Program, Settings, WorkerError, identity};

/// One form of one kernel.
#[derive(Clone, Copy)]
pub struct Order<'a> {
    pub program: &'a Program,
    pub kernel: &'a str,
    pub target: Target,
    pub options: Options,
}

/// The file of the cache that holds an answer, or the reason why none does.
type Stored = io::Result<PathBuf>;

/// One serves a whole process, from any number of threads. Making it starts nothing and touches no file. Nothing is
/// kept in memory, so the caller should keep what it gets.
pub struct Compiler {
    pool: Pool,
    cache: Option<Cache>,
    /// The last attempt to store an answer failed.
    is_cache_closed: AtomicBool,
    worker_identity: OnceLock<Option<Vec<u8>>>,
}

impl Compiler {
    pub fn new(settings: Settings) -> Self {
        Self::with_argument(settings, None)
    }

    /// For a program that stands still while it waits, and so has a core to spare if the settings allow any.
    pub fn urgent(settings: Settings) -> Self {
        let argument = match settings.ahead {
            Ahead::WhenIdle if settings.max_workers.get() > 1 => Some(wire::URGENT),
            Ahead::Always => Some(wire::GREEDY),
            _ => None,
        };
        Self::with_argument(settings, argument)
    }

    pub(crate) fn with_argument(settings: Settings, argument: Option<&'static str>) -> Self {
        Self {
            cache: settings.cache(),
            pool: Pool::new(Recipe::new(settings.worker, argument), settings.max_workers, settings.time_limit),
            is_cache_closed: AtomicBool::new(false),
            worker_identity: OnceLock::new(),
        }
    }

    /// Whether code that is compiled now is likely to be found later.
    pub fn keeps_code(&self) -> bool {
        self.cache.is_some() && !self.is_cache_closed.load(Ordering::Relaxed)
    }

    /// A kernel's code, however long that takes.
    pub fn compile(&self, program: &Program, kernel: &str, target: Target, options: Options) -> Result<Kernel, Error> {
        self.code(Order { program, kernel, target, options }, &mut endless)
    }

    /// As [`Self::compile`], with the file of the cache that now holds the code, or the reason why none does.
    pub fn compile_and_store(&self, order: Order) -> Result<(Kernel, Stored), Error> {
        self.obtain(order, Emit::Code, &mut endless)
    }

    /// From the cache or a worker. Quick code is given only if the cache lacks the tuned code.
    pub fn code(&self, order: Order, patience: &mut Patience) -> Result<Kernel, Error> {
        self.obtain(order, Emit::Code, patience).map(|(code, _)| code)
    }

    /// An [outline](Emit::Outline), or the tuned code if the cache has that.
    pub fn outline(&self, order: Order, patience: &mut Patience) -> Result<Kernel, Error> {
        self.obtain(order, Emit::Outline, patience).map(|(outline, _)| outline)
    }

    fn obtain(&self, order: Order, emit: Emit, patience: &mut Patience) -> Result<(Kernel, Stored), Error> {
        let Order { program, kernel, target, options } = order;
        let mut request = program.request(kernel, target, options, emit)?;
        let shelf = Shelf::of(self, &mut request);
        let (verdict, stored) = match shelf.as_ref().and_then(Shelf::find) {
            Some((verdict, path)) => {
                tracing::debug!(kernel, %target, "found in the cache");
                (verdict, Ok(path))
            }
            None => self.make(request, shelf.as_ref(), patience)?,
        };
        verdict.map(|code| (code, stored)).map_err(|error| Error::Compile { kernel: kernel.to_owned(), error })
    }

    /// Asks a worker, until it answers or the answer appears in the cache. So the caller gains from work that another
    /// process or the background began earlier, and never depends on how fast that goes.
    fn make(
        &self,
        request: Request,
        shelf: Option<&Shelf>,
        patience: &mut Patience,
    ) -> Result<(Verdict, Stored), Error> {
        let mut found = None;
        let outcome = self.run_with_retry(request, &mut || {
            found = shelf.and_then(Shelf::find);
            if found.is_some() { ControlFlow::Break(()) } else { patience() }
        });
        if let Some((verdict, path)) = found {
            return Ok((verdict, Ok(path)));
        }
        let (verdict, is_repeatable) = match outcome {
            Ok((Output::Kernel(code), is_repeatable)) => (Ok(*code), is_repeatable),
            Ok(_) => (Err(CompileError::internal("the worker answered with something other than code")), false),
            // A fault of ours may have been for lack of memory or of descriptors.
            Err(Error::Compile { error, .. }) if error.kind != ErrorKind::Internal => (Err(error), true),
            Err(error) => return Err(error),
        };
        if !is_repeatable {
            let reason = "the compiler was stopped, so the code is not optimised";
            return Ok((verdict, Err(io::Error::new(io::ErrorKind::Interrupted, reason))));
        }
        let nowhere = || Err(io::Error::other("the cache is off, or the compiler's file cannot be read"));
        let stored = shelf.map_or_else(nowhere, |shelf| shelf.store(&verdict));
        self.is_cache_closed.store(stored.is_err(), Ordering::Relaxed);
        Ok((verdict, stored))
    }

    /// Has a worker answer a request, with no cache. If LLVM fails, crashes or hangs, there is a second try without
    /// optimisation; if that fails too, the first error is the one reported.
    pub fn run(&self, request: Request) -> Result<Output, Error> {
        self.run_with_retry(request, &mut endless).map(|(output, _)| output)
    }

    /// Also says whether another run would end the same way. A worker that was lost or too slow may only have been
    /// short of memory or of a processor.
    fn run_with_retry(&self, mut request: Request, patience: &mut Patience) -> Result<(Output, bool), Error> {
        let first = match self.attempt(&request, patience) {
            Err(error) if may_be_llvms_fault(&error) && request.options.quick => {
                tracing::warn!("{error}; trying again for tuned code");
                request.options.quick = false;
                return self.run_with_retry(request, patience);
            }
            Err(error)
                if may_be_llvms_fault(&error) && request.emit != Emit::Verify && !request.options.unoptimized =>
            {
                error
            }
            outcome => return outcome.map(|output| (output, true)),
        };
        tracing::warn!("{first}; trying again without optimisation");
        let is_repeatable = matches!(first, Error::Compile { .. });
        request.options.unoptimized = true;
        match self.attempt(&request, patience) {
            Ok(output) => Ok((output, is_repeatable)),
            Err(error @ Error::Worker { error: WorkerError::Abandoned, .. }) => Err(error),
            Err(_) => Err(first),
        }
    }

    fn attempt(&self, request: &Request, patience: &mut Patience) -> Result<Output, Error> {
        let (kernel, start) = (request.kernel.clone(), Instant::now());
        let outcome = self.pool.ask(request, patience);
        let what = match &outcome {
            Ok(Ok(Output::Kernel(code))) if code.is_quick => "got quick code from a worker",
            _ if request.emit == Emit::Outline => "had a worker outline",
            _ => "asked a worker",
        };
        tracing::debug!(kernel, target = %request.target, time = ?start.elapsed(), "{what}");
        match outcome {
            Ok(response) => response.map_err(|error| Error::Compile { kernel, error }),
            Err(error) => Err(Error::Worker { kernel, error }),
        }
    }
}

/// The entries of the cache that belong to one form of one kernel.
struct Shelf<'a> {
    cache: &'a Cache,
    tuned: Key,
    /// These two go once there is tuned code.
    quick: Key,
    outline: Key,
    /// The one of the three that was asked for.
    wanted: Key,
}

impl<'a> Shelf<'a> {
    /// `None` if the cache is off, or the worker cannot be read; starting it will then say why.
    fn of(compiler: &'a Compiler, request: &mut Request) -> Option<Self> {
        let (cache, executable) = (compiler.cache.as_ref()?, &compiler.pool.recipe.executable);
        let identity = compiler.worker_identity.get_or_init(|| identity::of_executable(executable).ok()).as_ref()?;
        let (emit, is_quick) = (request.emit, request.options.quick);
        (request.emit, request.options.quick) = (Emit::Code, false);
        let tuned = Key::new(identity, request);
        (request.emit, request.options.quick) = (emit, is_quick);
        let tuned = tuned.ok()?;
        let (quick, outline) = (tuned.derived("quick"), tuned.derived("outline"));
        let wanted = match emit {
            Emit::Outline => outline,
            _ if is_quick => quick,
            _ => tuned,
        };
        Some(Self { cache, tuned, quick, outline, wanted })
    }

    fn find(&self) -> Option<(Verdict, PathBuf)> {
        let get = |key| Some((self.cache.get(key)?, self.cache.path(key)));
        if self.wanted == self.tuned {
            return get(self.tuned);
        }
        // A kernel that only LLVM refuses still has an outline.
        get(self.tuned).filter(|(verdict, _)| verdict.is_ok() || self.wanted == self.quick).or_else(|| get(self.wanted))
    }

    fn store(&self, verdict: &Verdict) -> Stored {
        let is_tuned = self.wanted != self.outline && verdict.as_ref().is_ok_and(|code| !code.is_quick);
        let key = if is_tuned { self.tuned } else { self.wanted };
        self.cache.put(key, verdict)?;
        if is_tuned {
            [self.quick, self.outline].into_iter().for_each(|key| self.cache.remove(key));
        }
        Ok(self.cache.path(key))
    }
}

/// The [`Patience`] that never runs out.
pub fn endless() -> ControlFlow<()> {
    ControlFlow::Continue(())
}

fn may_be_llvms_fault(error: &Error) -> bool {
    match error {
        Error::Compile { error, .. } => error.kind == ErrorKind::Internal,
        Error::Worker { error, .. } => matches!(error, WorkerError::Lost(_) | WorkerError::TimedOut(_)),
        _ => false,
    }
}
