//! The forms of code that one kernel can have. They all take the same parameters.

use once_cell::sync::OnceCell;
use ptx_abi::{Options, SharedForm};

/// The functions that choose one for each launch are always inlined. Handing it from frame to frame would read whole
/// what was just written field by field, and those stalls cost a fifth of what HIP spends on a launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Variant {
    /// The only shape of block that it may be launched with; see [`ptx_jit::Blocks`].
    pub block: Option<[u32; 3]>,
    /// Its atomics work only on the GPU's own memory; see [`crate::memory::Foreign`].
    pub own_memory: bool,
    /// These two are set by [`Function::for_shape`](super::Function::for_shape).
    pub row_multiple: Option<u32>,
    pub large_grid: bool,
    /// And these by [`Function::fitted`](super::Function::fitted).
    pub shared: SharedForm,
    pub stack_bytes: Option<u32>,
    /// And this by [`Function::sparing_scratch`](super::Function::sparing_scratch).
    pub stack_in_memory: bool,
}

impl Variant {
    /// Not made for one shape of block.
    pub const GENERAL: Self = Self::for_block(None);

    pub const fn for_block(block: Option<[u32; 3]>) -> Self {
        Self {
            block,
            own_memory: false,
            row_multiple: None,
            large_grid: false,
            shared: SharedForm::Lds,
            stack_bytes: None,
            stack_in_memory: false,
        }
    }

    pub fn options(self) -> Options {
        let Self { block, own_memory, row_multiple, large_grid, shared, stack_bytes, stack_in_memory } = self;
        Options {
            block,
            device_memory_only: own_memory,
            row_multiple,
            large_grid,
            shared,
            stack_bytes,
            stack_in_memory,
            ..Options::default()
        }
    }
}

/// A value for each variant that has been asked for. It is a list that only grows, so a launch reads it without a lock.
pub struct Variants<T>(OnceCell<Box<Entry<T>>>);

struct Entry<T> {
    variant: Variant,
    value: OnceCell<T>,
    rest: Variants<T>,
}

impl<T> Default for Variants<T> {
    fn default() -> Self {
        Self(OnceCell::new())
    }
}

impl<T> Variants<T> {
    #[inline(always)]
    pub fn get(&self, variant: Variant) -> Option<&T> {
        let mut entry = self.0.get()?;
        while entry.variant != variant {
            entry = entry.rest.0.get()?;
        }
        entry.value.get()
    }

    pub fn get_or_init(&self, variant: Variant, make: impl FnOnce() -> T) -> &T {
        self.cell(variant).get_or_init(make)
    }

    pub fn get_or_try_init<E>(&self, variant: Variant, make: impl FnOnce() -> Result<T, E>) -> Result<&T, E> {
        self.cell(variant).get_or_try_init(make)
    }

    fn cell(&self, variant: Variant) -> &OnceCell<T> {
        let mut list = self;
        loop {
            let entry =
                list.0.get_or_init(|| Box::new(Entry { variant, value: OnceCell::new(), rest: Self::default() }));
            if entry.variant == variant {
                return &entry.value;
            }
            list = &entry.rest;
        }
    }

    /// The variant that was asked for first.
    pub fn first(&self) -> Option<Variant> {
        self.0.get().map(|entry| entry.variant)
    }

    pub fn is_empty(&self) -> bool {
        std::iter::successors(self.0.get(), |entry| entry.rest.0.get()).all(|entry| entry.value.get().is_none())
    }
}
