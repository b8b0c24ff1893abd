//! Builds a program from syntax trees: links the units, and takes in functions and variables as they are reached.

mod body;
mod calls;
mod names;
mod unit;

use ptx_abi::launch::MAX_PARAMETER_BYTES;
use ptx_abi::{CompileError, ErrorKind, Parameter, Request, Symbol};
use ptx_parser::{self as syntax, FunctionKind, Item, Linkage, OpaqueType, StateSpace, VariableType};
use rustc_hash::FxHashMap;

pub(crate) use self::unit::only_invalid;
pub use self::unit::{Rejection, Verdict, check_unit};
use crate::{Function, FunctionId, Program, Result, Storage, Variable, VariableId};

pub(crate) fn program(request: &Request) -> Result<Program> {
    let units = request.units.iter().map(Unit::parse).collect::<Result<Vec<_>>>()?;
    let names = Names::new(&units);
    let mut linker = Linker::new(&names, &request.indirect_targets);
    let (unit, kernel) = linker.kernel(&request.kernel)?;
    linker.describe_kernel(unit, kernel)?;
    linker.program.tuning.required_threads = kernel.tuning.required_threads.or(request.options.block);
    linker.build(unit.index, kernel)?;
    Ok(linker.program)
}

struct Unit<'a> {
    index: u32,
    module: syntax::Module<'a>,
}

impl<'a> Unit<'a> {
    fn parse(unit: &'a ptx_abi::Unit) -> Result<Self> {
        let fragments = unit.fragments.iter().map(|fragment| (fragment.line, fragment.text.as_str()));
        let module = syntax::parse_fragments(fragments)
            .map_err(|error| CompileError::invalid(error.message).at(error.location.line))?;
        if module.header.address_bits != 64 {
            return Err(CompileError::unsupported("32-bit addresses are not supported; build with `-m64`"));
        }
        Ok(Self { index: unit.index, module })
    }
}

/// A name at module level, and the [`Unit::index`] of the unit that it is in.
type Found<'a> = (u32, &'a Item<'a>);

struct Names<'a> {
    units: &'a [Unit<'a>],
    /// Each unit's definition of a name or, if it has none, a declaration.
    own: FxHashMap<(u32, &'a str), &'a Item<'a>>,
    /// The definitions that other units can see.
    exported: FxHashMap<&'a str, Found<'a>>,
}

struct Linker<'a> {
    names: &'a Names<'a>,
    indirect_targets: &'a [Symbol],
    /// Whether an instruction that is not supported is left out, as it is for [`check_unit`].
    is_lenient: bool,
    /// The first call to a function that nothing defines.
    undefined_callee: Option<CompileError>,
    functions: FxHashMap<Symbol, FunctionId>,
    variables: FxHashMap<Symbol, VariableId>,
    pending: Vec<(FunctionId, u32, &'a syntax::Function<'a>)>,
    program: Program,
}

impl<'a> Names<'a> {
    fn new(units: &'a [Unit<'a>]) -> Self {
        let mut names = FxHashMap::default();
        let mut exported = FxHashMap::default();
        for unit in units {
            let mut linkages = FxHashMap::default();
            for item in &unit.module.items {
                let (name, linkage) = name_and_linkage(item);
                // An alias has the linkage of its declaration.
                let linkage = linkage.or(*linkages.entry(name).or_insert(linkage));
                if !is_definition(item) {
                    names.entry((unit.index, name)).or_insert(item);
                    continue;
                }
                names.insert((unit.index, name), item);
                if linkage.is_some() {
                    exported.entry(name).or_insert((unit.index, item));
                }
            }
        }
        Self { units, own: names, exported }
    }
}

impl<'a> Linker<'a> {
    fn new(names: &'a Names<'a>, indirect_targets: &'a [Symbol]) -> Self {
        let (is_lenient, undefined_callee, functions, variables, pending, program) = Default::default();
        Self { names, indirect_targets, is_lenient, undefined_callee, functions, variables, pending, program }
    }

    /// Builds a function and all that it reaches.
    fn build(&mut self, unit: u32, root: &'a syntax::Function<'a>) -> Result<()> {
        self.function(unit, root);
        while let Some((id, unit, function)) = self.pending.pop() {
            self.program.functions[id] = body::build(self, unit, function)?;
        }
        Ok(())
    }

    fn kernel(&self, name: &str) -> Result<(&'a Unit<'a>, &'a syntax::Function<'a>)> {
        let found = self.names.units.iter().find_map(|unit| {
            Some((unit, defined_function(self.names.own.get(&(unit.index, name))?, FunctionKind::Kernel)?))
        });
        found.ok_or_else(|| CompileError::new(ErrorKind::Undefined, format!("there is no kernel `{name}`")))
    }

    fn describe_kernel(&mut self, unit: &Unit, kernel: &syntax::Function) -> Result<()> {
        let line = kernel.location.line;
        let layout = kernel.signature.parameter_layout();
        if layout.size > MAX_PARAMETER_BYTES.into() {
            let message = format!("the parameters take {} bytes, of {MAX_PARAMETER_BYTES} allowed", layout.size);
            return Err(CompileError::invalid(message).at(line));
        }
        for (&offset, variable) in layout.offsets.iter().zip(&kernel.signature.parameters) {
            self.program.parameters.push(Parameter { offset: offset as u32, size: variable.size() as u32 });
        }
        if kernel.tuning.explicit_cluster || kernel.tuning.required_cluster.is_some_and(|shape| shape != [1; 3]) {
            return Err(CompileError::unsupported("the kernel needs a cluster launch, which AMD GPUs lack").at(line));
        }
        self.program.tuning = kernel.tuning;
        self.program.architecture = unit.module.header.architecture;
        Ok(())
    }

    /// What `name` means in `unit`, past aliases: its definition, or a declaration if no unit defines it.
    fn find(&self, unit: u32, name: &str) -> Option<Found<'a>> {
        let own = (unit, *self.names.own.get(&(unit, name))?);
        match if is_definition(own.1) { own } else { *self.names.exported.get(name).unwrap_or(&own) } {
            (unit, Item::Alias { target, .. }) => self.names.own.get(&(unit, *target)).map(|&target| (unit, target)),
            found => Some(found),
        }
    }

    /// The defined device functions that a pointer can point to.
    fn indirect_targets(&self) -> Vec<(u32, &'a syntax::Function<'a>)> {
        let found = self.indirect_targets.iter().filter_map(|Symbol { name, unit }| {
            let (unit, item) = self.find(unit.or_else(|| Some(self.names.exported.get(name.as_str())?.0))?, name)?;
            Some((unit, defined_function(item, FunctionKind::Device)?))
        });
        found.collect()
    }

    /// The id of a defined function, whose body is built later.
    fn function(&mut self, unit: u32, function: &'a syntax::Function<'a>) -> FunctionId {
        *self.functions.entry(symbol(unit, function.name, function.linkage)).or_insert_with(|| {
            let id = self.program.functions.push(Function::default());
            self.pending.push((id, unit, function));
            id
        })
    }

    fn module_variable(&mut self, unit: u32, variable: &syntax::Variable) -> Result<VariableId> {
        let name = variable.name;
        let symbol = symbol(unit, name, variable.linkage);
        if let Some(&id) = self.variables.get(&symbol) {
            return Ok(id);
        }
        let external = variable.linkage == Some(Linkage::Extern);
        let storage = match variable.space {
            StateSpace::Shared if external && variable.size() == 0 => Storage::DynamicShared,
            StateSpace::Shared => Storage::Shared,
            _ if external => return Err(undefined(name)),
            _ if variable.ty == VariableType::Opaque(OpaqueType::Sampler) => {
                return Err(CompileError::unsupported(format!("`{name}` is a sampler, which only OpenCL supports")));
            }
            _ if matches!(variable.ty, VariableType::Opaque(_)) => Storage::Reference(symbol.clone()),
            StateSpace::Global => Storage::Global(symbol.clone()),
            StateSpace::Const => Storage::Constant(symbol.clone()),
            space => {
                let message = format!("`{name}` is a {space} variable outside any function, which is not supported");
                return Err(CompileError::unsupported(message));
            }
        };
        let id = self.add_variable(variable, storage);
        self.variables.insert(symbol, id);
        Ok(id)
    }

    /// Gives the program every `.const` variable, for an instruction that asks whether an address is in any.
    fn take_in_constants(&mut self) -> Result<()> {
        for unit in self.names.units {
            for item in unit.module.items.iter().filter(|item| is_definition(item)) {
                if let Item::Variable(variable @ syntax::Variable { space: StateSpace::Const, .. }) = item {
                    self.module_variable(unit.index, variable)?;
                }
            }
        }
        Ok(())
    }

    fn add_variable(&mut self, variable: &syntax::Variable, storage: Storage) -> VariableId {
        self.program.variables.push(Variable {
            name: variable.name.to_owned(),
            storage,
            size: variable.size(),
            element_size: variable.element_size(),
            alignment: variable.alignment(),
            line: variable.location.line,
        })
    }
}

fn symbol(unit: u32, name: &str, linkage: Option<Linkage>) -> Symbol {
    Symbol { name: name.to_owned(), unit: linkage.is_none().then_some(unit) }
}

fn function_address(unit: u32, function: &syntax::Function) -> u64 {
    symbol(unit, function.name, function.linkage).function_address()
}

fn defined_function<'a>(item: &'a Item<'a>, kind: FunctionKind) -> Option<&'a syntax::Function<'a>> {
    match item {
        Item::Function(function) if function.kind == kind && function.body.is_some() => Some(function),
        _ => None,
    }
}

fn name_and_linkage<'a>(item: &Item<'a>) -> (&'a str, Option<Linkage>) {
    match item {
        Item::Variable(variable) => (variable.name, variable.linkage),
        Item::Function(function) => (function.name, function.linkage),
        Item::Alias { name, .. } => (name, None),
    }
}

fn is_definition(item: &Item) -> bool {
    match item {
        Item::Variable(variable) => variable.linkage != Some(Linkage::Extern),
        Item::Function(function) => function.body.is_some(),
        Item::Alias { .. } => true,
    }
}

fn undefined(name: &str) -> CompileError {
    CompileError::new(ErrorKind::Undefined, format!("`{name}` is declared, but nothing defines it"))
}
