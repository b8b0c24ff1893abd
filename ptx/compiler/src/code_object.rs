//! Reads from a linked code object what the runtime needs to know about it, and fixes the size of its stack.

use object::elf::FileHeader64;
use object::read::elf::{ElfFile64, NoteIterator};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};
use ptx_abi::{CompileError, Kernel, Resources, Slot};
use ptx_ir::Result;

use crate::emit::{Emitter, TABLE};
use crate::{llvm, quick};

type Elf<'a> = ElfFile64<'a, LittleEndian>;

/// In a kernel's descriptor, the size of its scratch memory and the flag that lets HIP choose another.
const SCRATCH_BYTES: usize = 4;
const USES_DYNAMIC_STACK: (usize, u8) = (57, 1 << 3);

/// What is known of a kernel once it has been lowered.
pub fn outline(table: Vec<Slot>, emitter: &Emitter) -> Kernel {
    let program = emitter.program;
    let resources = Resources {
        lds_bytes: emitter.shared.lds_bytes,
        shared_bytes: emitter.shared.declared_bytes,
        program_shared_bytes: emitter.shared.program_bytes,
        shared_form: emitter.shared.form,
        dynamic_stack: emitter.stack.is_dynamic() || program.explicit_stack.is_some(),
        stack_room_bytes: emitter.stack.room_in_scratch(program),
        block_memory_bytes: emitter.block_memory_bytes(),
        thread_memory_bytes: emitter.stack.memory_bytes,
        max_threads: program.most_threads(),
        row_multiple: program.row_multiple,
        needs_small_grid: program.needs_small_grid,
        required_threads: program.tuning.required_threads,
        ..Resources::default()
    };
    Kernel {
        name: program.kernel().name.clone(),
        table,
        parameters: program.parameters.clone(),
        references: emitter.references().map(|(_, symbol)| symbol.clone()).collect(),
        resources,
        uses: *emitter.uses.borrow(),
        ..Kernel::default()
    }
}

/// Completes an outline.
pub fn describe(mut code: Vec<u8>, outline: Kernel, frame_bytes: u32, emitter: &Emitter) -> Result<Kernel> {
    let lacks = |what: &str| CompileError::internal(format!("the code object has no {what}"));
    let elf = Elf::parse(code.as_slice()).map_err(CompileError::internal)?;
    let metadata = metadata(&elf).ok_or_else(|| lacks("metadata"))?;
    let property = |key| llvm::kernel_property(metadata, key).ok_or_else(|| lacks(key));
    // The driver chooses a form by the outline, before there is any code.
    if property(".group_segment_fixed_size")? != outline.resources.lds_bytes {
        return Err(CompileError::internal("LLVM has changed the size of the LDS"));
    }
    let scratch_bytes = property(".private_segment_fixed_size")?;
    let scratch = emitter.stack.scratch(scratch_bytes, frame_bytes)?;
    let sizes_its_stack = property(".uses_dynamic_stack")? != 0;
    let resources = Resources {
        vector_registers: property(".vgpr_count")?,
        scalar_registers: property(".sgpr_count")?,
        scratch_bytes,
        reserved_scratch_bytes: if sizes_its_stack { scratch.bytes } else { scratch_bytes },
        stack_end: scratch.stack_end,
        ..outline.resources
    };
    let table_offset =
        if outline.table.is_empty() { 0 } else { offset_of(&elf, TABLE).ok_or_else(|| lacks("table"))? };
    // HIP 6 cuts the scratch memory of a kernel with this flag to 16 KiB, so no kernel keeps it.
    if sizes_its_stack {
        let descriptor = offset_of(&elf, &format!("{}.kd", outline.name)).ok_or_else(|| lacks("descriptor"))?;
        let (start, length) = (metadata.as_ptr().addr() - code.as_ptr().addr(), metadata.len());
        code[descriptor + SCRATCH_BYTES..][..4].copy_from_slice(&scratch.bytes.to_le_bytes());
        code[descriptor + USES_DYNAMIC_STACK.0] &= !USES_DYNAMIC_STACK.1;
        if !llvm::fix_scratch(&mut code[start..][..length], scratch.bytes) {
            return Err(lacks("room for the size of its stack"));
        }
    }
    Ok(Kernel { code, table_offset, resources, is_quick: quick::is_chosen(emitter), ..outline })
}

/// This may also be asked of an object that has not been linked.
pub fn spilled_registers(object: &[u8]) -> Result<u32> {
    let elf = Elf::parse(object).map_err(CompileError::internal)?;
    let count = metadata(&elf).and_then(|metadata| llvm::kernel_property(metadata, ".vgpr_spill_count"));
    count.ok_or_else(|| CompileError::internal("the object has no count of spills"))
}

fn metadata<'a>(elf: &Elf<'a>) -> Option<&'a [u8]> {
    let notes = elf.section_by_name(".note")?.data().ok()?;
    let mut notes = NoteIterator::<FileHeader64<LittleEndian>>::new(LittleEndian, 4, notes).ok()?;
    Some(notes.find_map(|note| note.ok().filter(|note| note.name() == b"AMDGPU"))?.desc())
}

fn offset_of(elf: &Elf, symbol: &str) -> Option<usize> {
    let symbol = elf.symbol_by_name(symbol)?;
    let section = elf.section_by_index(symbol.section_index()?).ok()?;
    usize::try_from(section.file_range()?.0 + symbol.address() - section.address()).ok()
}
