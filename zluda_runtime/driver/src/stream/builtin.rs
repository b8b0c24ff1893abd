//! The driver's own kernels, for what HIP would do differently from CUDA.

use hip_backend::Shape;
use hip_backend::memory::{Pattern, Rows};
use ptx_abi::Arguments;
use ptx_jit::{BUILTIN_PTX, Program};

use super::Stream;
use crate::code::Module;
use crate::error::Result;
use crate::launch::{Launch, Mode};

const PIECE_BYTES: usize = 16;
const THREADS: usize = 256;
/// Enough to keep the bus busy, and few enough to leave the GPU to the program's kernels.
const MAX_BLOCKS: usize = 64;

/// What a transfer writes.
#[derive(Clone, Copy)]
pub enum Source {
    Rows(Rows),
    Pattern(Pattern),
}

impl Stream {
    /// Copies or fills a rectangle that is not empty, at the addresses that kernels use.
    pub fn transfer(&self, to: Rows, source: Source, width: usize, height: usize) -> Result<()> {
        let (from, pattern) = match source {
            Source::Rows(from) => (from, 0),
            Source::Pattern(pattern) => (Rows { address: 0, pitch: 0 }, pattern.word()),
        };
        let pieces = width.div_ceil(PIECE_BYTES) + 1;
        let [to_pitch, from_pitch, width, rows, row_pieces] =
            [to.pitch, from.pitch, width, height, pieces].map(|size| size as u64);
        let arguments = [to.address, to_pitch, from.address, from_pitch, width, rows, row_pieces, pattern.into()];
        let blocks = pieces.saturating_mul(height).div_ceil(THREADS).min(MAX_BLOCKS);
        self.run_builtin("carmine_transfer", blocks as u32, THREADS as u32, arguments)
    }

    /// The last argument may be narrower than 64 bits.
    pub(super) fn run_builtin<const N: usize>(
        &self,
        name: &str,
        blocks: u32,
        threads: u32,
        arguments: [u64; N],
    ) -> Result<()> {
        let context = &self.context;
        let load = || Module::load(context, Program::new(BUILTIN_PTX.as_bytes())?).map(|module| module.handle);
        let module = context.driver.modules.get(*context.streams.builtin.get_or_try_init(load)?)?;
        let function = module.function(&module.library.kernel(name)?)?;
        let shape = Shape { grid: [blocks, 1, 1], block: [threads, 1, 1], dynamic_shared: 0 };
        let bytes = arguments.map(u64::to_le_bytes);
        Launch::new(function.into(), shape, Mode::default(), Arguments::Packed(bytes.as_flattened()))?.dispatch(self)
    }
}
