//! Lays out a block's shared memory: the kernel's variables in the order of the text, what CUDA reserves for
//! cooperative groups, what our own passes have reserved, and then the dynamic part.
//!
//! LLVM is told only the total. Addresses are plain numbers, so a small overrun lands in the next variable as it does
//! on NVIDIA's GPUs, where LLVM would call it undefined.

use ptx_abi::{CompileError, ErrorKind, SharedForm, Target};
use ptx_ir::{Program, Result, Storage, VariableId};
use ptx_parser::SpecialRegister::ReservedShared;

/// From `%reserved_smem_offset_begin` to `%reserved_smem_offset_end`, as on an H200.
pub const SYSTEM_BYTES: u32 = 288;

/// The parts of a block's device memory start at multiples of this, so that no access spans two.
const PART_ALIGNMENT: u32 = 256;

pub struct SharedLayout {
    pub form: SharedForm,
    /// By variable; 0 for those in other spaces.
    offsets: Vec<u32>,
    /// Where the kernel's own variables end, with the padding that CUDA counts before a dynamic part.
    pub declared_bytes: u32,
    /// Where the [`SYSTEM_BYTES`] start.
    pub system_offset: u32,
    /// Where the dynamic part starts if our own words are not in LDS.
    pub program_bytes: u32,
    /// Where [`Program::reserved_shared_bytes`] start: in LDS, or else in the block's device memory.
    pub reserved_offset: u32,
    /// The static LDS.
    pub lds_bytes: u32,
    /// The size of what lies beyond LDS, at the start of the block's device memory. An access past it lands just after.
    pub overflow_bytes: u32,
    /// The size of the block's device memory.
    pub memory_bytes: u32,
}

impl SharedLayout {
    /// Takes a slower form than `least` if the static part needs one.
    pub fn new(program: &Program, target: Target, least: SharedForm) -> Result<Self> {
        let of = |storage| program.variables.iter().filter(move |(_, variable)| variable.storage == storage);
        let mut offsets = vec![0; program.variables.len()];
        let mut variables: Vec<_> = of(Storage::Shared).collect();
        variables.sort_by_key(|(_, variable)| variable.line);
        let mut end = 0u64;
        for (id, variable) in variables {
            let offset = end.next_multiple_of(variable.alignment.into());
            // Saturating well below the type's limit lets absurd sizes reach the check.
            (offsets[id.index()], end) = (offset as u32, offset.saturating_add(variable.size).min(u32::MAX.into()));
        }
        let alignment = of(Storage::DynamicShared).map(|(_, array)| array.least_alignment()).max().unwrap_or(1);
        let (declared_bytes, limit) = (end.next_multiple_of(alignment.into()), target.max_shared_bytes());
        if declared_bytes > limit.into() {
            let message = format!("it needs {declared_bytes} bytes of shared memory, and a block can have {limit}");
            return Err(CompileError::new(ErrorKind::Limit, message));
        }

        let append =
            |end: u32, size: u32| if size == 0 { [end; 2] } else { [0, size].map(|at| end.next_multiple_of(8) + at) };
        let system_bytes = if program.reads_special(|it| matches!(it, ReservedShared(_))) { SYSTEM_BYTES } else { 0 };
        let [system_offset, program_end] = append(end as u32, system_bytes);
        let [own_offset, own_end] = append(program_end, program.reserved_shared_bytes);
        let [with_own, program_bytes] = [own_end, program_end].map(|end| end.next_multiple_of(alignment));
        let (form, declared_bytes) =
            (SharedForm::fitting(target, [with_own, program_bytes]).max(least), declared_bytes as u32);

        let dynamic_offset = if form == SharedForm::Lds { with_own } else { program_bytes };
        of(Storage::DynamicShared).for_each(|(id, _)| offsets[id.index()] = dynamic_offset);
        let own_bytes = program.reserved_shared_bytes.next_multiple_of(PART_ALIGNMENT);
        let (lds_bytes, overflow_bytes, reserved_offset, memory_bytes) = match form {
            SharedForm::Lds => (with_own, 0, own_offset, 0),
            SharedForm::OwnInMemory => (program_bytes, 0, 0, own_bytes),
            SharedForm::Split => {
                let most = program_bytes + limit - declared_bytes;
                let overflow = (most - target.lds_bytes()).next_multiple_of(PART_ALIGNMENT);
                (target.lds_bytes(), overflow, overflow + PART_ALIGNMENT, overflow + PART_ALIGNMENT + own_bytes)
            }
        };
        Ok(Self {
            form,
            offsets,
            declared_bytes,
            system_offset,
            program_bytes,
            reserved_offset,
            lds_bytes,
            overflow_bytes,
            memory_bytes,
        })
    }

    pub fn offset(&self, variable: VariableId) -> u32 {
        self.offsets[variable.index()]
    }
}
