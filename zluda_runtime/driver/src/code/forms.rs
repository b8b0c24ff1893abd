//! What has been compiled of one kernel for one device.
//!
//! A variant is first outlined, which is cheap, and tells whether a launch can use it. So only a variant that will run
//! is compiled. A long kernel then starts from quick code, while the background makes the tuned code.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use ptx_abi::{Options, Target};
use ptx_jit::{Blocks, Compiler, Order, Patience, Task, Urgency};

use super::Kernel;
use super::variants::{Variant, Variants};
use super::waiting::Wait;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::memory::Foreign;

type Code = ptx_abi::Kernel;

/// A refusal is kept too, so that a program that retries does not even wait for the cache.
#[derive(Default)]
pub struct Forms {
    outlines: Variants<Result<Code>>,
    tuned: Variants<Result<Code>>,
    /// `None` if the first code was the tuned code.
    quick: Variants<Option<Quick>>,
    /// The first variant whose code was wanted.
    first: OnceLock<Variant>,
    guess: Mutex<Option<Guess>>,
}

struct Guess {
    task: Task,
    own_memory: bool,
}

struct Quick {
    code: Code,
    tuning: Task,
}

impl Kernel {
    /// The variant that answers questions about the kernel: that of its first launch, or a guess at that.
    pub(super) fn representative(&self, device: &Device) -> Result<Variant> {
        match self.forms(device).first.get() {
            Some(&first) => Ok(first),
            None => self.for_memory(device, Variant::for_block(self.blocks()?.guess())),
        }
    }

    pub(super) fn is_outlined(&self, device: &Device) -> bool {
        self.forms(device).outlines.first().is_some()
    }

    pub(super) fn is_compiled(&self, device: &Device) -> bool {
        self.forms(device).first.get().is_some()
    }

    /// The same variant, with the fastest atomics that are right for a launch made now.
    #[inline(always)]
    pub(super) fn for_memory(&self, device: &Device, variant: Variant) -> Result<Variant> {
        let own_memory = self.outline_of(device, variant)?.uses.cheaper_on_device_memory && !Foreign::exists();
        Ok(Variant { own_memory, ..variant })
    }

    /// For what is the same in all variants.
    pub fn outline(&self, device: &Device) -> Result<&Code> {
        let known = self.forms(device).outlines.first();
        self.outline_of(device, known.map_or_else(|| Ok::<_, Error>(Variant::for_block(self.blocks()?.guess())), Ok)?)
    }

    /// All that [`ptx_abi::Emit::Outline`] promises. The code, registers and scratch memory are not to be relied on.
    #[inline(always)]
    pub(super) fn outline_of(&self, device: &Device, variant: Variant) -> Result<&Code> {
        let variant = Variant { own_memory: false, ..variant };
        match self.forms(device).outlines.get(variant) {
            Some(Ok(outline)) => Ok(outline),
            _ => self.make_outline(device, variant),
        }
    }

    #[cold]
    fn make_outline(&self, device: &Device, variant: Variant) -> Result<&Code> {
        let forms = self.forms(device);
        let make = || {
            let outline = |options| self.ask(device, options, Compiler::outline);
            let mut answer = outline(variant.options())?;
            if answer.as_ref().is_ok_and(|outline| may_lose_atomics(device, outline)) {
                answer = outline(Options { refuses_host_atomics: true, ..variant.options() })?;
            }
            Ok::<_, Error>(answer.map(|found| {
                let outline = found.without_code();
                if !found.code.is_empty() {
                    forms.tuned.get_or_init(variant, || Ok(found));
                }
                outline
            }))
        };
        forms.outlines.get_or_try_init(variant, make)?.as_ref().map_err(Error::clone)
    }

    pub fn code(&self, device: &Device) -> Result<&Code> {
        self.code_of(device, self.representative(device)?)
    }

    /// The tuned code. Once this has returned, no launch takes quick code for the variant, so what a program is told of
    /// the code holds from then on.
    pub(super) fn code_of(&self, device: &Device, variant: Variant) -> Result<&Code> {
        // The outline comes first, as the tuned code may come with it.
        let (forms, options) = (self.forms(device), self.options(device, variant)?);
        let make = || {
            let answer = self.ask(device, options, Compiler::code)?;
            forms.quick.get(variant).and_then(Option::as_ref).inspect(|quick| quick.tuning.withdraw());
            Ok::<_, Error>(answer)
        };
        forms.first.get_or_init(|| variant);
        forms.tuned.get_or_try_init(variant, make)?.as_ref().map_err(Error::clone)
    }

    /// Code to launch while the tuned code is being made. Without any, [`Self::code_of`] is the one to ask.
    pub(super) fn quick_code(&self, device: &Device, variant: Variant) -> Result<Option<&Code>> {
        let (driver, forms) = (self.library.driver, self.forms(device));
        if forms.tuned.get(variant).is_some() || driver.background.is_none() || !driver.compiler.keeps_code() {
            return Ok(None);
        }
        let make = || {
            let options = self.options(device, variant)?;
            forms.first.get_or_init(|| variant);
            Ok::<_, Error>(match self.ask(device, Options { quick: true, ..options }, Compiler::code)? {
                Ok(code) if code.is_quick => {
                    self.compile_ahead(device, Urgency::Needed, options).map(|tuning| Quick { code, tuning })
                }
                answer => {
                    forms.tuned.get_or_init(variant, || answer);
                    None
                }
            })
        };
        let quick = forms.quick.get_or_try_init(variant, make)?.as_ref();
        Ok(quick.filter(|quick| !quick.tuning.is_over()).map(|quick| &quick.code))
    }

    /// Has the background compile a variant that a launch is likely to want.
    pub(super) fn expect_variant(&self, device: &Device, variant: Variant) -> Result<()> {
        if self.forms(device).tuned.get(variant).is_none() {
            let guess = self.compile_ahead(device, Urgency::Guess, self.options(device, variant)?);
            self.replace_guess(device, guess.map(|task| Guess { task, own_memory: variant.own_memory }));
        }
        Ok(())
    }

    /// The same before anything is known of the kernel. It reads none of its text on this thread.
    pub fn expect_launch(&self, device: &Device) {
        if self.is_outlined(device) || self.forms(device).guess.lock().is_some() {
            return;
        }
        let (own_memory, has_host_atomics) = (!Foreign::exists(), device.has_host_atomics);
        let guess = self.in_background(device.target, Urgency::Guess, move |compiler, mut order| {
            let blocks = order.program.blocks(order.kernel)?;
            if blocks == (Blocks::Each { guess: None }) {
                return Ok(());
            }
            order.options.block = blocks.guess();
            let uses = compiler.outline(order, &mut ptx_jit::endless)?.uses;
            order.options.device_memory_only = own_memory && uses.cheaper_on_device_memory;
            order.options.refuses_host_atomics = !own_memory && uses.global_atomics && !has_host_atomics;
            compiler.compile_and_store(order).map(drop)
        });
        self.replace_guess(device, guess.map(|task| Guess { task, own_memory: false }));
    }

    fn replace_guess(&self, device: &Device, guess: Option<Guess>) {
        std::mem::replace(&mut *self.forms(device).guess.lock(), guess).inspect(|guess| guess.task.withdraw());
    }

    fn compile_ahead(&self, device: &Device, urgency: Urgency, options: Options) -> Option<Task> {
        let work =
            move |compiler: &Compiler, order: Order| compiler.compile_and_store(Order { options, ..order }).map(drop);
        self.in_background(device.target, urgency, work)
    }

    /// `work` gets the order for the default variant.
    fn in_background(
        &self,
        target: Target,
        urgency: Urgency,
        work: impl FnOnce(&Compiler, Order) -> std::result::Result<(), ptx_jit::Error> + Send + 'static,
    ) -> Option<Task> {
        let background = self.library.driver.background.as_ref()?;
        let (program, kernel) = (Arc::downgrade(&self.library.program), self.name.to_string_lossy().into_owned());
        Some(background.add(urgency, move |compiler| {
            // The module may have been unloaded. An error will be met again if the program comes to need the code.
            if let Some(program) = program.upgrade() {
                let outcome =
                    work(compiler, Order { program: &program, kernel: &kernel, target, options: Options::default() });
                tracing::debug!(kernel, ?urgency, ?outcome, "worked ahead");
            }
        }))
    }

    /// Leaves out those that the outline shows not to matter, so that one result serves with and without them.
    fn options(&self, device: &Device, variant: Variant) -> Result<Options> {
        let outline = self.outline_of(device, variant)?;
        let refuses_host_atomics = may_lose_atomics(device, outline) && !variant.own_memory;
        Ok(Options { refuses_host_atomics, ..variant.options() })
    }

    /// The outer error says nothing about the kernel: a worker was killed or could not start, or the user has had
    /// enough.
    fn ask(
        &self,
        device: &Device,
        options: Options,
        what: fn(&Compiler, Order, &mut Patience) -> std::result::Result<Code, ptx_jit::Error>,
    ) -> Result<Result<Code>> {
        // A guess at the other form of atomics is still good.
        let is_overtaken = |guess: &mut Guess| !guess.own_memory || options.device_memory_only;
        self.forms(device).guess.lock().take_if(is_overtaken).inspect(|guess| guess.task.withdraw());
        let (driver, kernel) = (self.library.driver, &*self.name.to_string_lossy());
        let order = Order { program: &self.library.program, kernel, target: device.target, options };
        let mut wait = None;
        let mut patience = || wait.get_or_insert_with(|| Wait::begin(kernel, driver.shows_progress)).tick();
        match what(&driver.compiler, order, &mut patience) {
            Err(error @ ptx_jit::Error::Worker { .. }) => Err(error.into()),
            answer => Ok(answer.map_err(Error::from)),
        }
    }
}

fn may_lose_atomics(device: &Device, outline: &Code) -> bool {
    outline.uses.global_atomics && !device.has_host_atomics
}
