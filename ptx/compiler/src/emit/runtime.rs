//! What a kernel gets from the runtime: its arguments, the values of its launch, the table of addresses, and the device
//! library.

use inkwell::GlobalVisibility;
use inkwell::attributes::AttributeLoc;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::{Linkage, Module};
use inkwell::values::GlobalValue;
use ptx_abi::services::Service;
use ptx_abi::{CompileError, Slot, Symbol, launch};
use ptx_ir::{Storage, VariableId};

use super::{Emitter, I32, I64, Result, Space, Type, Value};

/// The table's symbol, which no PTX name can equal.
pub const TABLE: &str = "carmine.table";

const OUTPUT_LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/output.bc"));
const HEAP_LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/heap.bc"));
const RESIDENCY_LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/residency.bc"));
const TEXTURE_LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/texture.bc"));

impl<'c> Emitter<'c> {
    /// A pointer to the kernel's argument buffer, which every function has as its first parameter.
    pub fn arguments(&self) -> Value<'c> {
        Value(self.frame().function.get_first_param().expect("every function takes the arguments"))
    }

    /// Where the launch's values start in the argument buffer.
    pub fn launch_values_offset(&self) -> u32 {
        launch::values_offset(self.program.parameters.last().map_or(0, |last| last.offset + last.size))
    }

    pub fn launch_value(&self, value: launch::Value) -> Value<'c> {
        self.uses.borrow_mut().workspace |= value == launch::Value::Workspace;
        let pointer = self.offset(self.arguments(), self.launch_values_offset() + value.offset());
        let loaded = self.load(pointer, Type::integer(value.bits()));
        if let Some(bounds) = value.bounds() {
            self.annotate_last("range", &[*bounds.start(), bounds.end() + 1].map(|bound| self.constant(I32, bound)));
        }
        loaded
    }

    /// The size of the argument buffer.
    pub fn argument_bytes(&self) -> u32 {
        launch::buffer_bytes(self.launch_values_offset(), self.references().count(), !self.carried.is_empty())
    }

    /// The program's texture and surface references, in the order of their descriptors in the argument buffer.
    pub fn references(&self) -> impl Iterator<Item = (VariableId, &Symbol)> {
        self.program.variables.iter().filter_map(|(id, variable)| match &variable.storage {
            Storage::Reference(symbol) => Some((id, symbol)),
            _ => None,
        })
    }

    pub fn reference_offset(&self, reference: VariableId) -> u32 {
        let index = self.references().take_while(|&(id, _)| id != reference).count();
        launch::reference_offset(self.launch_values_offset(), index)
    }

    /// The address or size of one of the context's services.
    pub fn service(&self, service: Service) -> Value<'c> {
        let uses = &mut *self.uses.borrow_mut();
        *match service {
            Service::Fault => &mut uses.fault,
            Service::Output | Service::OutputBytes | Service::OutputCursor => &mut uses.output,
            Service::Heap | Service::HeapBytes => &mut uses.heap,
            Service::Descriptors => &mut uses.descriptors,
            Service::Multiprocessors | Service::Warps => &mut uses.multiprocessors,
            Service::HostPages => &mut uses.host_pages,
            Service::TimerPeriod => &mut uses.timer_period,
        } = true;
        self.slot(Slot::Service(service))
    }

    /// Loads a slot of the table, which gets one for each thing that is asked of it.
    pub fn slot(&self, slot: Slot) -> Value<'c> {
        let mut table = self.table.borrow_mut();
        let index = table.iter().position(|other| *other == slot).unwrap_or_else(|| {
            table.push(slot);
            table.len() - 1
        });
        let start = self.module.get_global(TABLE).unwrap_or_else(|| self.add_table(0));
        self.load(self.offset(Value(start.as_pointer_value().into()), 8 * index as u64), I64)
    }

    /// Calls a function of the device library, in `ptx/compiler/device`.
    pub fn call_library(&self, name: &str, results: &[Type], arguments: &[Value<'c>]) -> Vec<Value<'c>> {
        let ty = self.function_type(results, arguments.iter().map(|argument| argument.ty()));
        self.call(self.module.get_function(name).unwrap_or_else(|| self.module.add_function(name, ty, None)), arguments)
    }

    /// Completes the module, and returns what the table holds.
    pub fn finish(&self) -> Result<Vec<Slot>> {
        let slots = self.table.take();
        if let Some(stand_in) = self.module.get_global(TABLE) {
            stand_in.set_name("");
            let table = self.add_table(slots.len() as u32);
            stand_in.as_pointer_value().replace_all_uses_with(table.as_pointer_value());
            stand_in.set_linkage(Linkage::Private);
        }
        let uses = *self.uses.borrow();
        let has_textures = uses.descriptors || self.references().next().is_some();
        for (used, bitcode) in [
            (uses.output, OUTPUT_LIBRARY),
            (uses.heap, HEAP_LIBRARY),
            (uses.residency, RESIDENCY_LIBRARY),
            (has_textures, TEXTURE_LIBRARY),
        ] {
            if used {
                self.link_library(bitcode)?;
            }
        }
        Ok(slots)
    }

    /// Being initialised externally keeps LLVM from folding the zeros, and being hidden needs no relocation.
    fn add_table(&self, slots: u32) -> GlobalValue<'c> {
        let ty = self.context.i64_type().array_type(slots);
        let table = self.module.add_global(ty, Some(Space::Constant.into()), TABLE);
        table.set_initializer(&ty.const_zero());
        table.set_constant(true);
        table.set_externally_initialized(true);
        table.set_visibility(GlobalVisibility::Hidden);
        table
    }

    fn link_library(&self, bitcode: &[u8]) -> Result<()> {
        let buffer = MemoryBuffer::create_from_memory_range_copy(bitcode, "library");
        let library = Module::parse_bitcode_from_buffer(&buffer, self.context).map_err(CompileError::internal)?;
        let defined = library.get_functions().filter(|function| function.count_basic_blocks() > 0);
        let names: Vec<String> = defined.map(|function| function.get_name().to_string_lossy().into()).collect();
        self.module.link_in_module(library).map_err(CompileError::internal)?;
        for function in names.iter().filter_map(|name| self.module.get_function(name)) {
            function.set_linkage(Linkage::Internal);
            // LLVM cannot see this past inline assembly, and would have HIP set a whole stack aside for every thread.
            function.add_attribute(AttributeLoc::Function, self.attribute("norecurse", 0));
        }
        Ok(())
    }
}
