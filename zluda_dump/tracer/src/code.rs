//! What the program's handles of modules, libraries, kernels and links stand for.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use cuda_api::{CUfunction, CUlibrary, CUlinkState, CUmodule};
use dump_capture::{Capture, UnitId};
use dump_cuda::{Survey, program_of};
use ptx_jit::Program;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Code {
    modules: HashMap<Owner, Arc<Module>>,
    /// By `CUfunction` or `CUkernel`, since launches take either.
    kernels: FxHashMap<usize, Arc<Kernel>>,
    /// The PTX that each link has been given.
    pub links: HashMap<CUlinkState, Vec<String>>,
    /// The PTX behind the machine code that links have made, by the hash of that code.
    pub linked: HashMap<blake3::Hash, Vec<String>>,
    loaded: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Owner {
    Module(CUmodule),
    Library(CUlibrary),
}

pub struct Module {
    pub number: u64,
    units: Vec<UnitId>,
    /// What the driver was given in place of the program's image. It may have been promised that the image stays.
    _substitute: Option<Vec<u8>>,
    /// Read back when a launch first needs it, since programs load far more PTX than they run.
    program: OnceLock<Result<Program, String>>,
}

pub struct Kernel {
    pub name: String,
    /// The name as it is safe to show.
    pub escaped_name: String,
    pub home: Option<(Owner, Arc<Module>)>,
    survey: OnceLock<Result<Survey, String>>,
}

impl Code {
    /// Returns its number. A module that the driver refused has no owner.
    pub fn add_module(&mut self, owner: Option<Owner>, units: Vec<UnitId>, substitute: Option<Vec<u8>>) -> u64 {
        self.loaded += 1;
        let module = Module { number: self.loaded, units, _substitute: substitute, program: OnceLock::new() };
        self.modules.extend(owner.map(|owner| (owner, Arc::new(module))));
        self.loaded
    }

    pub fn add_module_of_library(&mut self, module: CUmodule, library: CUlibrary) {
        let known = self.modules.get(&Owner::Library(library)).cloned();
        self.modules.extend(known.map(|known| (Owner::Module(module), known)));
    }

    /// The result must outlive the driver's use of the image.
    pub fn remove_module(&mut self, owner: Owner) -> Option<Arc<Module>> {
        let module = self.modules.remove(&owner)?;
        self.modules.retain(|_, other| other.number != module.number);
        self.kernels.retain(|_, kernel| kernel.module_number() != Some(module.number));
        Some(module)
    }

    pub fn add_kernel(&mut self, handle: usize, owner: Option<Owner>, name: String) -> Arc<Kernel> {
        let home = owner.and_then(|owner| Some((owner, self.modules.get(&owner)?.clone())));
        let kernel = Kernel::new(name, home);
        self.kernels.insert(handle, kernel.clone());
        kernel
    }

    pub fn add_function_of_kernel(&mut self, function: usize, kernel: usize) {
        match self.kernel(kernel) {
            Some(known) => self.kernels.insert(function, known),
            None => self.kernels.remove(&function),
        };
    }

    /// The libraries from which the program has taken a kernel of this name.
    pub fn libraries_with(&self, name: &str) -> Vec<CUlibrary> {
        let library = |kernel: &Arc<Kernel>| match kernel.home {
            Some((Owner::Library(library), _)) if kernel.name == name => Some(library),
            _ => None,
        };
        self.kernels.values().filter_map(library).collect()
    }

    pub fn kernel(&self, handle: usize) -> Option<Arc<Kernel>> {
        self.kernels.get(&handle).cloned()
    }
}

impl Kernel {
    fn new(name: String, home: Option<(Owner, Arc<Module>)>) -> Arc<Self> {
        Arc::new(Self { escaped_name: name.escape_debug().to_string(), name, home, survey: OnceLock::new() })
    }

    /// One that not even the driver has a name for.
    pub fn unknown(function: CUfunction) -> Arc<Self> {
        Self::new(format!("{function:?}"), None)
    }

    pub fn module_number(&self) -> Option<u64> {
        self.home.as_ref().map(|(_, module)| module.number)
    }

    /// The kernel's module and what the kernel reaches there, or why they are not known.
    pub fn examine(&self, capture: &Capture) -> Result<(Owner, &Program, &Survey), String> {
        let (owner, module) = self.home.as_ref().ok_or("its module was loaded in a way that cannot be traced")?;
        let program = module.program.get_or_init(|| module.read(capture)).as_ref()?;
        let survey = self.survey.get_or_init(|| Survey::new(program, &self.name).map_err(|error| error.to_string()));
        Ok((*owner, program, survey.as_ref()?))
    }
}

impl Module {
    fn read(&self, capture: &Capture) -> Result<Program, String> {
        if self.units.is_empty() {
            return Err("its module has no PTX".into());
        }
        let units: Result<Vec<_>, _> = self.units.iter().map(|&id| capture.unit(id)).collect();
        program_of(&units.map_err(|error| error.to_string())?).map_err(|error| error.to_string())
    }
}
