//! Lays out a block's shared memory: the kernel's variables in the order of the text, then what our own passes have
//! reserved, then the dynamic part.
//!
//! LLVM is told only the total. Addresses are plain numbers, so a small overrun lands in the next variable as it does
//! on NVIDIA's GPUs, where LLVM would call it undefined.

use ptx_abi::{CompileError, ErrorKind};
use ptx_ir::{Program, Result, Storage, VariableId};

use crate::gpu::Gpu;

pub struct SharedLayout {
    /// By variable; 0 for those in other spaces.
    offsets: Vec<u32>,
    /// Where the kernel's own variables end.
    pub declared_bytes: u32,
    /// Where [`Program::reserved_shared_bytes`] start.
    pub reserved_offset: u32,
    /// All that is static. The dynamic part starts here.
    pub total_bytes: u32,
}

impl SharedLayout {
    pub fn new(program: &Program, gpu: Gpu) -> Result<Self> {
        let of = |storage| program.variables.iter().filter(move |(_, variable)| variable.storage == storage);
        let mut offsets = vec![0; program.variables.len()];
        let mut end = 0u64;
        // Saturating well below the type's limit lets absurd sizes reach the check.
        let mut place = |size: u64, alignment: u32| {
            let offset = end.next_multiple_of(alignment.into());
            end = offset.saturating_add(size).min(u32::MAX.into());
            offset.min(end) as u32
        };

        let mut variables: Vec<_> = of(Storage::Shared).collect();
        variables.sort_by_key(|(_, variable)| variable.line);
        for (id, variable) in variables {
            offsets[id.index()] = place(variable.size, variable.alignment);
        }
        let declared_bytes = place(0, 1);
        let reserved_bytes = program.reserved_shared_bytes;
        let reserved_offset = place(reserved_bytes.into(), if reserved_bytes == 0 { 1 } else { 8 });
        let total_bytes =
            place(0, of(Storage::DynamicShared).map(|(_, array)| array.least_alignment()).max().unwrap_or(1));
        of(Storage::DynamicShared).for_each(|(id, _)| offsets[id.index()] = total_bytes);

        let limit = gpu.max_shared_bytes();
        if total_bytes > limit {
            let message = format!("it needs {total_bytes} bytes of shared memory, and {} has {limit}", gpu.0);
            return Err(CompileError::new(ErrorKind::Limit, message));
        }
        Ok(Self { offsets, declared_bytes, reserved_offset, total_bytes })
    }

    pub fn offset(&self, variable: VariableId) -> u32 {
        self.offsets[variable.index()]
    }
}
