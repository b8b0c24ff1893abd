//! Module variables. Each gets memory when the host or a kernel first needs it, as do those that its value points at.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use hip_backend::memory::Buffer;
use ptx_abi::Symbol;
use ptx_jit::{Variable, VariableKind};

use super::{Library, Module};
use crate::error::{Error, Result};
use crate::memory::Held;

/// Every allocation is aligned to this, as in CUDA.
const ALLOCATION_ALIGNMENT: u64 = 256;

#[derive(Clone, Copy, Debug)]
pub struct Placed {
    pub address: u64,
    pub size: usize,
    pub kind: VariableKind,
}

#[derive(Default)]
pub struct Store {
    placed: HashMap<Symbol, Placed>,
    blocks: Vec<Held>,
}

type Unplaced = Vec<(Symbol, Variable)>;

/// Variables that get their memory together.
struct Block {
    memory: Buffer,
    members: Vec<(Symbol, Variable, Placed)>,
}

impl Module {
    /// Where these variables are, and all that they lead to.
    pub(super) fn place(&self, wanted: Vec<Symbol>) -> Result<HashMap<Symbol, Placed>> {
        let (mut shared, mut own) = (self.library.managed.lock(), self.variables.lock());
        let (mut found, new) = self.library.survey(wanted, &[&shared, &own])?;
        let (managed, plain) = new.into_iter().partition(|(_, variable)| variable.kind == VariableKind::Managed);
        let (driver, device) = (self.context.driver, self.context.device);
        let managed = Block::allocate(managed, |size| Ok(Buffer::managed(device.hip, size)?))?;
        let plain = Block::allocate(plain, |size| Ok(Buffer::device(device.hip, size)?))?;
        let blocks = || managed.iter().chain(&plain);
        found.extend(blocks().flat_map(Block::places));
        for block in blocks() {
            block.memory.initialize(self.context.private_stream(), &block.contents(&found)?)?;
        }
        shared.keep(managed, |memory| Held::managed(&driver.memory.space, device, memory));
        own.keep(plain, |memory| Held::new(&self.context, memory));
        Ok(found)
    }
}

impl Library {
    /// A managed variable. It needs no context, and NVIDIA's runtime asks for it before there is one.
    pub fn managed_variable(self: &Arc<Self>, name: &str) -> Result<Placed> {
        let symbol = self.program.find_variable(name).ok_or_else(|| self.no_symbol(name))?;
        if self.program.variable(&symbol)?.kind != VariableKind::Managed {
            return Err(Error::NotFound);
        }
        let mut shared = self.managed.lock();
        let (mut found, new) = self.survey(vec![symbol.clone()], &[&shared])?;
        if new.iter().any(|(_, variable)| variable.kind != VariableKind::Managed) {
            // Its value is the address of device memory, which does need a context.
            drop(shared);
            return self.module(&*self.driver.current_or_first_context()?)?.variable(name);
        }
        let device = self.driver.device(0)?;
        let block = Block::allocate(new, |size| Ok(Buffer::managed(device.hip, size)?))?;
        if let Some(block) = &block {
            found.extend(block.places());
            block.memory.initialize(&hip_backend::Stream::new(device.hip, 0, None), &block.contents(&found)?)?;
        }
        shared.keep(block, |memory| Held::managed(&self.driver.memory.space, device, memory));
        Ok(found[&symbol])
    }

    /// Sorts these variables, and all that they lead to, into those that have a place and those that need one.
    fn survey(&self, mut wanted: Vec<Symbol>, stores: &[&Store]) -> Result<(HashMap<Symbol, Placed>, Unplaced)> {
        let (mut found, mut new) = (HashMap::new(), BTreeMap::new());
        while let Some(symbol) = wanted.pop() {
            if let Some(&placed) = stores.iter().find_map(|store| store.placed.get(&symbol)) {
                found.insert(symbol, placed);
            } else if let Entry::Vacant(entry) = new.entry(symbol) {
                let variable = self.program.variable(entry.key())?;
                wanted.extend(variable.relocations.iter().map(|relocation| relocation.target.clone()));
                entry.insert(variable);
            }
        }
        Ok((found, new.into_iter().collect()))
    }
}

impl Store {
    fn keep(&mut self, block: Option<Block>, hold: impl FnOnce(Buffer) -> Held) {
        self.placed.extend(block.iter().flat_map(Block::places));
        self.blocks.extend(block.map(|block| hold(block.memory)));
    }
}

impl Block {
    fn allocate(mut variables: Unplaced, allocate: impl FnOnce(usize) -> Result<Buffer>) -> Result<Option<Self>> {
        if variables.is_empty() {
            return Ok(None);
        }
        // Those that start as zeros go last, where they need no copy.
        variables.sort_by_key(|(_, variable)| (variable.bytes.is_empty(), variable.size));
        let alignment = |variable: &Variable| u64::from(variable.alignment).max(ALLOCATION_ALIGNMENT);
        let room = |variable: &Variable| variable.size.max(1).checked_add(alignment(variable));
        let size = variables.iter().try_fold(0, |size, (_, variable)| room(variable)?.checked_add(size));
        let memory = allocate(size.ok_or(Error::OutOfMemory)? as usize)?;
        let mut end = memory.address();
        let members = variables.into_iter().map(|(symbol, variable)| {
            let address = end.next_multiple_of(alignment(&variable));
            end = address + variable.size.max(1);
            let placed = Placed { address, size: variable.size as usize, kind: variable.kind };
            (symbol, variable, placed)
        });
        Ok(Some(Self { members: members.collect(), memory }))
    }

    fn places(&self) -> impl Iterator<Item = (Symbol, Placed)> {
        self.members.iter().map(|(symbol, _, placed)| (symbol.clone(), *placed))
    }

    /// The start of its initial value. The rest is zeros.
    fn contents(&self, places: &HashMap<Symbol, Placed>) -> Result<Vec<u8>> {
        let mut contents = Vec::new();
        for (_, variable, placed) in self.members.iter().filter(|(_, variable, _)| !variable.bytes.is_empty()) {
            contents.resize((placed.address - self.memory.address()) as usize, 0);
            contents.extend(variable.relocated(|symbol| address_of(places, symbol))?);
        }
        Ok(contents)
    }
}

pub fn address_of(places: &HashMap<Symbol, Placed>, symbol: &Symbol) -> Result<u64> {
    places.get(symbol).map(|placed| placed.address).ok_or(Error::NotFound)
}
