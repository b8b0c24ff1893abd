//! Reads from a linked code object what the runtime needs to know about it.

use object::elf::FileHeader64;
use object::read::elf::{ElfFile64, NoteIterator};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};
use ptx_abi::{CompileError, Kernel, Resources, Slot};
use ptx_ir::Result;

use crate::emit::{Emitter, TABLE};
use crate::llvm;

type Elf<'a> = ElfFile64<'a, LittleEndian>;

pub fn describe(code: Vec<u8>, table: Vec<Slot>, emitter: &Emitter) -> Result<Kernel> {
    let lacks = |what: &str| CompileError::internal(format!("the code object has no {what}"));
    let elf = Elf::parse(code.as_slice()).map_err(CompileError::internal)?;
    let metadata = metadata(&elf).ok_or_else(|| lacks("metadata"))?;
    let property = |key| llvm::kernel_property(metadata, key).ok_or_else(|| lacks(key));
    let program = emitter.program;
    let resources = Resources {
        vector_registers: property(".vgpr_count")?,
        scalar_registers: property(".sgpr_count")?,
        lds_bytes: property(".group_segment_fixed_size")?,
        shared_bytes: emitter.shared.declared_bytes,
        scratch_bytes: property(".private_segment_fixed_size")?,
        dynamic_stack: property(".uses_dynamic_stack")? != 0,
        max_threads: property(".max_flat_workgroup_size")?,
        required_threads: program.tuning.required_threads,
    };
    let table_offset = if table.is_empty() { 0 } else { table_offset(&elf).ok_or_else(|| lacks("table"))? };
    let (name, parameters) = (program.kernel().name.clone(), program.parameters.clone());
    let references = emitter.references().map(|(_, symbol)| symbol.clone()).collect();
    Ok(Kernel { name, code, table, table_offset, parameters, references, resources, uses: *emitter.uses.borrow() })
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

fn table_offset(elf: &Elf) -> Option<usize> {
    let symbol = elf.symbol_by_name(TABLE)?;
    let section = elf.section_by_index(symbol.section_index()?).ok()?;
    usize::try_from(section.file_range()?.0 + symbol.address() - section.address()).ok()
}
