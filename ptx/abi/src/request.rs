//! What a compile worker is asked, and what it answers. The answer depends on nothing but the request and the build
//! of the worker, so the two together make a cache key.

use serde::{Deserialize, Serialize};

use crate::residency::DEFAULT_STACK_BYTES;
use crate::{CompileError, Kernel, SharedForm, Target};

/// Compile one kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Request {
    pub kernel: String,
    /// At least everything that the kernel reaches. A name that its own unit does not define means the definition
    /// with linkage in another. Where several units define the kernel, the first counts.
    pub units: Vec<Unit>,
    /// The functions whose address is taken anywhere in the module, since any kernel may have made the pointer that
    /// this one calls through.
    pub indirect_targets: Vec<Symbol>,
    pub target: Target,
    pub options: Options,
    pub emit: Emit,
}

impl Request {
    /// Whether this asks for the code of what an earlier request had outlined.
    pub fn continues(&self, outlined: &Self) -> bool {
        let Self { kernel, units, indirect_targets, target, options, emit } = outlined;
        (*emit, self.emit) == (Emit::Outline, Emit::Code)
            && (kernel, indirect_targets, target) == (&self.kernel, &self.indirect_targets, &self.target)
            && Options { quick: options.quick, ..self.options } == *options
            && *units == self.units
    }
}

/// Some or all of one PTX file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Unit {
    /// The unit's place in its module, which tells apart the private names of different units.
    pub index: u32,
    /// Whole declarations in their original order; the first fragment holds the header.
    pub fragments: Vec<Fragment>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fragment {
    /// The line of the unit on which `text` starts, counting from 1.
    pub line: u32,
    pub text: String,
}

/// A variable or function of a module.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Symbol {
    pub name: String,
    /// The [`Unit::index`] of a private name; `None` for one with linkage.
    pub unit: Option<u32>,
}

impl Symbol {
    /// A `.global` or `.const` variable inside this function, by its place among those and its own name.
    pub fn inner(&self, ordinal: usize, name: &str) -> Self {
        Self { name: format!("{}:{ordinal}:{name}", self.name), unit: self.unit }
    }

    /// The function and the place, for a symbol that [`Symbol::inner`] made. No PTX name has a colon.
    pub fn outer(&self) -> Option<(Self, usize)> {
        let mut parts = self.name.split(':');
        Some((Self { name: parts.next()?.to_owned(), unit: self.unit }, parts.next()?.parse().ok()?))
    }

    /// The value of a pointer to this function, in every kernel and every initialiser.
    ///
    /// Each kernel is a code object of its own, so a real address would mean nothing to the next. A pointer is instead
    /// a hash of the name (FNV-1a), and an indirect call compares it with its possible targets. It is never null, and
    /// is even, because C++ marks a pointer to a virtual member by its lowest bit.
    pub fn function_address(&self) -> u64 {
        let bytes = self.name.bytes().chain(self.unit.iter().flat_map(|unit| unit.to_le_bytes()));
        let hash =
            bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        hash << 2 | 1 << 63
    }
}

/// Choices that give a kernel different code. The default is right for every launch that fits LDS and the default
/// stack, whose rows are whole waves, and whose grid is small.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Options {
    /// A promise that atomics touch only this GPU's own coarse-grained memory: none that is mapped from the host,
    /// managed, or a peer's. It matters only to kernels with [`Uses::cheaper_on_device_memory`](crate::Uses).
    pub device_memory_only: bool,
    /// For a GPU without PCIe atomics: an atomic on coherent host memory, which would be lost, is a fault. It matters
    /// only to kernels with [`Uses::global_atomics`](crate::Uses).
    pub refuses_host_atomics: bool,
    /// A promise that every block has this shape, which the compiler takes as `.reqntid`.
    pub block: Option<[u32; 3]>,
    /// A power of two that `%ntid.x` is a multiple of, for blocks whose rows are not whole waves. It matters only to
    /// kernels with [`Resources::row_multiple`](crate::Resources).
    pub row_multiple: Option<u32>,
    /// The grid may be wider than [`SMALL_GRID`](crate::launch::SMALL_GRID). It matters only to kernels with
    /// [`Resources::needs_small_grid`](crate::Resources).
    pub large_grid: bool,
    /// Skip most optimisation: a second try for a kernel that LLVM failed on.
    pub unoptimized: bool,
    /// The form that a launch's dynamic shared memory needs: see [`Resources::other_shared_form`](crate::Resources).
    pub shared: SharedForm,
    /// A stack limit above the default. It matters only to kernels with [`Resources::dynamic_stack`](crate::Resources).
    pub stack_bytes: Option<u32>,
    /// Keep that stack out of scratch memory, even if it would fit.
    pub stack_in_memory: bool,
    /// The answer may be [quick code](Kernel::is_quick), if that saves time and is safe.
    pub quick: bool,
}

impl Options {
    pub fn stack_limit(self) -> u32 {
        self.stack_bytes.unwrap_or(DEFAULT_STACK_BYTES)
    }

    /// The [`Options::row_multiple`] for blocks of this shape.
    pub fn row_multiple_of([row, ..]: [u32; 3]) -> Option<u32> {
        (!row.is_multiple_of(64)).then_some(if row.is_multiple_of(32) { 32 } else { 1 })
    }

    /// What the compiler may take `%ntid.x` to be a multiple of.
    pub fn promised_row_multiple(self) -> u32 {
        self.row_multiple.unwrap_or(64)
    }

    /// Whether that was asked for, or the limit is more than scratch memory can honour, with frames as large as AMD's.
    pub fn needs_stack_in_memory(self) -> bool {
        self.stack_in_memory || self.stack_limit() > 32 << 10
    }
}

/// How far to go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Emit {
    /// [`Output::Kernel`]
    Code,
    /// AMDGPU assembly, as [`Output::Text`].
    Assembly,
    /// Optimised LLVM IR, as [`Output::Text`].
    Llvm,
    /// Carmine's own IR, as [`Output::Text`].
    Ir,
    /// Stop after LLVM's verifier, with [`Output::Verified`].
    Verify,
    /// The kernel as PTX again, through LLVM's NVPTX back end, as [`Output::Text`]. Only its body is of use, under
    /// the original heading and beside the original variables. The target plays no part.
    Nvidia,
    /// Stop before LLVM's optimiser, with an [`Output::Kernel`] that has no code, and zeros for its registers and
    /// scratch memory. It tells which options matter, and how to launch the code that the same options give.
    Outline,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Output {
    Kernel(Box<Kernel>),
    Text(String),
    Verified {
        /// Some of its lanes take turns, as docs/convergence.md describes.
        scheduled: bool,
    },
}

/// After an [`Internal`](crate::ErrorKind::Internal) error the worker may exit, and must not be asked again.
pub type Response = Result<Output, CompileError>;
