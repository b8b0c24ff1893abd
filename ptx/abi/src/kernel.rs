//! A compiled kernel, and how it gets the addresses of one context.

use serde::{Deserialize, Serialize};

use crate::services::{Addresses, Service};
use crate::{SharedForm, Symbol};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    /// The name in the PTX, which is also the name of the code object's only entry point.
    pub name: String,
    /// An AMDGPU code object whose table is still empty: load what [`Kernel::bind`] returns.
    #[serde(with = "serde_bytes")]
    pub code: Vec<u8>,
    /// What each 64-bit slot of the table holds.
    pub table: Vec<Slot>,
    /// Where the table is in `code`.
    pub table_offset: usize,
    pub parameters: Vec<Parameter>,
    /// The texture and surface references whose descriptors it takes with its arguments, in their order there.
    pub references: Vec<Symbol>,
    pub resources: Resources,
    pub uses: Uses,
    /// Its instructions are those of the tuned code, but less care went into their order and their registers.
    pub is_quick: bool,
}

/// A kernel parameter, placed as CUDA places it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    pub offset: u32,
    pub size: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Slot {
    /// The address of a `.global` or `.const` variable.
    Variable(Symbol),
    Service(Service),
    /// [`Resources::stack_end`], which is known only once the code is.
    StackEnd,
}

/// What a kernel occupies, as compiled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resources {
    /// Vector registers of each thread, accumulation registers included.
    pub vector_registers: u32,
    pub scalar_registers: u32,
    /// Static LDS of each block, Carmine's own and padding included. Dynamic shared memory comes on top.
    pub lds_bytes: u32,
    /// The static shared memory that the PTX declares.
    pub shared_bytes: u32,
    /// The same with what CUDA reserves for cooperative groups: all but Carmine's own.
    pub program_shared_bytes: u32,
    pub shared_form: SharedForm,
    /// Scratch memory of each thread, before it recurses or allocates on the stack.
    pub scratch_bytes: u32,
    /// The kernel does one of those, so its code depends on the stack limit.
    pub dynamic_stack: bool,
    /// The room for that stack which is known to be in scratch memory before there is any code.
    pub stack_room_bytes: u32,
    /// Scratch memory of each thread, with the room for that stack.
    pub reserved_scratch_bytes: u32,
    /// The scratch address past which its stack has overflowed.
    pub stack_end: u32,
    /// Device memory of each resident block, for the shared memory that is not in LDS.
    pub block_memory_bytes: u32,
    /// Device memory of each resident thread, for the local memory that is not in scratch memory.
    pub thread_memory_bytes: u32,
    /// A block must not have more threads than this.
    pub max_threads: u32,
    /// `%ntid.x` must be a multiple of this. Other blocks need [`Options::row_multiple`](crate::Options).
    pub row_multiple: Option<u32>,
    /// Other grids need [`Options::large_grid`](crate::Options).
    pub needs_small_grid: bool,
    /// `.reqntid`: a block must have exactly this shape.
    pub required_threads: Option<[u32; 3]>,
}

/// What a kernel needs of the runtime. Each service that it uses must exist before it is bound.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Uses {
    /// It may trap or fail an assertion.
    pub fault: bool,
    /// It may print.
    pub output: bool,
    /// It calls `malloc` or `free`.
    pub heap: bool,
    /// It takes the handle of a texture or surface object.
    pub descriptors: bool,
    /// It has atomics that may reach global memory.
    pub global_atomics: bool,
    /// It looks their addresses up in the map of host memory.
    pub host_pages: bool,
    pub timer_period: bool,
    /// It reads [`Launch::workspace`](crate::Launch).
    pub workspace: bool,
    /// Its arguments end in a [`Residency`](crate::Residency).
    pub residency: bool,
    /// Its blocks claim slots. Without this, they use that only to draw tickets.
    pub slots: bool,
    /// It reads `%smid`, `%nsmid` or `%warpid`.
    pub multiprocessors: bool,
    /// [`Options::device_memory_only`](crate::Options) changes its code.
    pub cheaper_on_device_memory: bool,
    /// It may wait for what another kernel or the host stores while it runs.
    pub waits: bool,
}

impl Uses {
    /// Whether its blocks may need each other to be resident.
    pub fn joins_blocks(self) -> bool {
        self.waits || self.workspace || self.residency
    }
}

impl Kernel {
    /// A copy that serves as its [outline](crate::Emit::Outline).
    pub fn without_code(&self) -> Self {
        Self { code: Vec::new(), ..self.clone() }
    }

    /// The code object with its table filled in, ready to load. `variable` gives the device address of a variable.
    pub fn bind<E>(
        &self,
        services: &Addresses,
        mut variable: impl FnMut(&Symbol) -> Result<u64, E>,
    ) -> Result<Vec<u8>, E> {
        let mut code = self.code.clone();
        let cells = code.get_mut(self.table_offset..).unwrap_or_default().chunks_exact_mut(8);
        for (slot, cell) in self.table.iter().zip(cells) {
            let value = match slot {
                Slot::Variable(symbol) => variable(symbol)?,
                Slot::Service(service) => services.get(*service),
                Slot::StackEnd => self.resources.stack_end.into(),
            };
            cell.copy_from_slice(&value.to_le_bytes());
        }
        Ok(code)
    }

    /// The size of the parameters as CUDA lays them out, tail padding aside.
    pub fn parameter_bytes(&self) -> u32 {
        self.parameters.last().map_or(0, |last| last.offset + last.size)
    }
}
