//! A kernel's argument buffer: its parameters at CUDA's offsets, then the values that describe the launch, then the
//! descriptors of its texture and surface references, and last a [`Residency`] if it needs one.
//!
//! HIP sees the buffer as a single argument, and kernels use none of HIP's own hidden arguments.

use std::ops::RangeInclusive;

use crate::texture::Descriptor;
use crate::{Kernel, Parameter, Residency};

/// CUDA's limit on the size of a kernel's parameters.
pub const MAX_PARAMETER_BYTES: u32 = 32764;

/// CUDA's limits on a block's threads, and on each dimension of a block and a grid.
pub const MAX_THREADS: u32 = 1024;
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];

/// The most blocks along x of a grid that needs no [`Options::large_grid`](crate::Options).
pub const SMALL_GRID: u32 = 1 << 19;

/// The most threads that a block may have, given the shape that bounds it.
pub fn max_threads(bound: Option<[u32; 3]>) -> u32 {
    bound.map_or(MAX_THREADS, |shape| shape.into_iter().fold(1, u32::saturating_mul).clamp(1, MAX_THREADS))
}

pub fn is_valid_block(block: [u32; 3]) -> bool {
    block.iter().zip(MAX_BLOCK).all(|(size, max)| (1..=max).contains(size))
        && block.iter().product::<u32>() <= MAX_THREADS
}

/// The size of the values after the parameters.
pub const VALUES_BYTES: u32 = 48;

/// Where the values start, after parameters of this size.
pub const fn values_offset(parameter_bytes: u32) -> u32 {
    parameter_bytes.next_multiple_of(8)
}

/// Where the descriptor of a reference starts, given where the values do.
pub const fn reference_offset(values_offset: u32, index: usize) -> u32 {
    (values_offset + VALUES_BYTES).next_multiple_of(align_of::<Descriptor>() as u32) + index as u32 * Descriptor::BYTES
}

/// The size of the whole buffer.
pub const fn buffer_bytes(values_offset: u32, references: usize, has_residency: bool) -> u32 {
    let end = if references == 0 { values_offset + VALUES_BYTES } else { reference_offset(values_offset, references) };
    if has_residency { end + Residency::BYTES } else { end }
}

/// What a kernel can ask about its launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    /// The whole grid in blocks, even if this is only a part of it.
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Added to `%ctaid.x`. HIP counts threads in 32 bits, so a wider grid runs in parts; CUDA's limits keep the other
    /// two dimensions small enough.
    pub first_block_x: u32,
    pub dynamic_shared_bytes: u32,
    /// `%gridid`
    pub id: u64,
    /// The device address of a cooperative launch's workspace (`%envreg1` and `%envreg2`), otherwise 0.
    pub workspace: u64,
}

/// One field of a [`Launch`]. Dimensions are 0 to 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Grid(u32),
    Block(u32),
    FirstBlockX,
    DynamicSharedBytes,
    Id,
    Workspace,
}

impl Value {
    /// From the start of the values. What a one-dimensional kernel reads comes first, so that one load fetches it.
    pub const fn offset(self) -> u32 {
        match self {
            Self::FirstBlockX => 0,
            Self::Block(dimension) => 4 + 8 * dimension,
            Self::Grid(dimension) => 8 + 8 * dimension,
            Self::DynamicSharedBytes => 28,
            Self::Id => 32,
            Self::Workspace => 40,
        }
    }

    /// What CUDA's limits allow, for those that count threads or blocks.
    pub fn bounds(self) -> Option<RangeInclusive<u32>> {
        match self {
            Self::Grid(dimension) => Some(1..=MAX_GRID[dimension as usize]),
            Self::Block(dimension) => Some(1..=MAX_BLOCK[dimension as usize]),
            Self::FirstBlockX | Self::DynamicSharedBytes | Self::Id | Self::Workspace => None,
        }
    }

    pub const fn bits(self) -> u32 {
        if matches!(self, Self::Id | Self::Workspace) { 64 } else { 32 }
    }
}

/// A launch's arguments, in either of the forms that CUDA takes.
pub enum Arguments<'a> {
    /// Already laid out, as through `extra`. It may be short, as when it lacks tail padding, but not empty.
    Packed(&'a [u8]),
    /// Copies the argument with this index into a slice of its exact size, as from `kernelParams`.
    Each(&'a mut dyn FnMut(usize, &mut [u8])),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the kernel needs a buffer of {needed} bytes, but it has {given}")]
pub struct ShortBuffer {
    pub needed: usize,
    pub given: usize,
}

impl Kernel {
    /// The size of the buffer that HIP is given.
    pub fn argument_bytes(&self) -> usize {
        buffer_bytes(values_offset(self.parameter_bytes()), self.references.len(), self.uses.residency) as usize
    }

    /// Fills the start of `buffer` and returns that part, which goes to HIP as the `extra` buffer.
    pub fn pack_arguments<'b>(
        &self,
        arguments: Arguments<'_>,
        launch: &Launch,
        buffer: &'b mut [u8],
    ) -> Result<&'b mut [u8], ShortBuffer> {
        let short = ShortBuffer { needed: self.argument_bytes(), given: buffer.len() };
        let buffer = buffer.get_mut(..short.needed).ok_or(short)?;
        match arguments {
            Arguments::Packed(bytes) => {
                let needed = self.parameter_bytes() as usize;
                if bytes.is_empty() && needed > 0 {
                    return Err(ShortBuffer { needed, given: 0 });
                }
                let given = bytes.len().min(needed);
                buffer[..given].copy_from_slice(&bytes[..given]);
                buffer[given..needed].fill(0);
            }
            Arguments::Each(copy) => {
                for (index, &Parameter { offset, size }) in self.parameters.iter().enumerate() {
                    copy(index, &mut buffer[offset as usize..][..size as usize]);
                }
            }
        }
        self.set_launch(launch, buffer)?;
        Ok(buffer)
    }

    /// Puts the descriptor of one of [`Kernel::references`] in a packed buffer.
    pub fn set_reference(&self, index: usize, descriptor: Descriptor, buffer: &mut [u8]) -> Result<(), ShortBuffer> {
        let short = ShortBuffer { needed: self.argument_bytes(), given: buffer.len() };
        let start = reference_offset(values_offset(self.parameter_bytes()), index) as usize;
        *buffer.get_mut(start..).and_then(|rest| rest.first_chunk_mut()).ok_or(short)? = descriptor.to_bytes();
        Ok(())
    }

    /// Rewrites the launch's values in a packed buffer, for the next part of a grid.
    pub fn set_launch(&self, launch: &Launch, buffer: &mut [u8]) -> Result<(), ShortBuffer> {
        let short = ShortBuffer { needed: self.argument_bytes(), given: buffer.len() };
        let start = values_offset(self.parameter_bytes()) as usize;
        let values = buffer.get_mut(start..start + VALUES_BYTES as usize).ok_or(short)?;
        let mut put =
            |value: Value, bytes: &[u8]| values[value.offset() as usize..][..bytes.len()].copy_from_slice(bytes);
        for dimension in 0..3 {
            put(Value::Grid(dimension), &launch.grid[dimension as usize].to_le_bytes());
            put(Value::Block(dimension), &launch.block[dimension as usize].to_le_bytes());
        }
        put(Value::FirstBlockX, &launch.first_block_x.to_le_bytes());
        put(Value::DynamicSharedBytes, &launch.dynamic_shared_bytes.to_le_bytes());
        put(Value::Id, &launch.id.to_le_bytes());
        put(Value::Workspace, &launch.workspace.to_le_bytes());
        Ok(())
    }
}
