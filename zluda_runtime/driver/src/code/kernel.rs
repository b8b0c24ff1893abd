//! A kernel: an entry point of a library, with its code for each device.

use std::ffi::CString;
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};

use cuda_api::*;
use once_cell::sync::OnceCell;
use parking_lot::RwLock;
use ptx_abi::{Parameter, Slot};
use ptx_jit::{Blocks, KernelInfo, VariableKind};

use super::forms::Forms;
use super::{Function, Library};
use crate::context::Context;
use crate::device::{CAPABILITY, Device, SHARED_BYTES};
use crate::error::{Error, Result, ensure};

pub struct Kernel {
    pub handle: CUkernel,
    pub library: Arc<Library>,
    pub name: CString,
    pub info: KernelInfo,
    blocks: OnceCell<Blocks>,
    static_shared_bytes: OnceCell<u32>,
    /// By the device's ordinal.
    devices: Box<[OnDevice]>,
    /// With the id of their context.
    functions: RwLock<Vec<(u64, CUfunction)>>,
}

#[derive(Default)]
struct OnDevice {
    forms: Forms,
    choices: Choices,
}

/// The attributes that a program has set, by their number.
pub struct Choices([AtomicI32; CU_FUNC_ATTRIBUTE_MAX.0 as usize]);

const UNSET: i32 = i32::MIN;

impl Default for Choices {
    fn default() -> Self {
        Self([const { AtomicI32::new(UNSET) }; _])
    }
}

impl Choices {
    pub fn get(&self, which: CUfunction_attribute) -> Option<i32> {
        Some(self.0.get(which.0 as usize)?.load(Ordering::Relaxed)).filter(|&value| value != UNSET)
    }
}

impl Kernel {
    pub(super) fn register(library: &Arc<Library>, name: &str) -> Result<Arc<Self>> {
        let (driver, info) = (library.driver, library.program.kernel(name)?);
        let name = CString::new(name).map_err(|_| Error::InvalidValue)?;
        let devices = driver.devices().iter().map(|_| OnDevice::default()).collect();
        let (library, (blocks, static_shared_bytes, functions)) = (Arc::clone(library), Default::default());
        driver.kernels.insert(|handle| Self {
            handle,
            library,
            name,
            info,
            blocks,
            static_shared_bytes,
            devices,
            functions,
        })
    }

    pub fn function(self: &Arc<Self>, context: &Arc<Context>) -> Result<Arc<Function>> {
        let registry = &context.driver.functions;
        if let Some(&(_, handle)) = self.functions.read().iter().find(|&&(id, _)| id == context.id) {
            return registry.get(handle);
        }
        let function = self.library.module(context)?.function(self)?;
        let mut functions = self.functions.write();
        functions.retain(|&(id, handle)| id != context.id && registry.get(handle).is_ok());
        functions.push((context.id, function.handle));
        Ok(function)
    }

    pub fn parameter(&self, index: usize) -> Result<Parameter> {
        self.info.parameters.get(index).copied().ok_or(Error::InvalidValue)
    }

    #[inline]
    pub(super) fn blocks(&self) -> Result<Blocks> {
        Ok(*self.blocks.get_or_try_init(|| self.library.program.blocks(&self.name.to_string_lossy()))?)
    }

    pub(super) fn forms(&self, device: &Device) -> &Forms {
        &self.on(device).forms
    }

    pub fn choices(&self, device: &Device) -> &Choices {
        &self.on(device).choices
    }

    fn on(&self, device: &Device) -> &OnDevice {
        &self.devices[device.ordinal as usize]
    }

    pub fn attribute(&self, device: &Device, which: CUfunction_attribute) -> Result<i32> {
        if let Some(value) = self.choices(device).get(which) {
            return Ok(value);
        }
        let resources = || self.code(device).map(|code| code.resources);
        let cluster = self.info.tuning.required_cluster.unwrap_or_default();
        Ok(match which {
            CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK => self.outline(device).map(|_| self.info.max_threads())?,
            CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES => self.static_shared_bytes(device)?,
            CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES => self.constant_bytes(device)?,
            CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES => resources()?.scratch_bytes,
            // Programs work occupancy out from this, and NVIDIA's formulas go no higher.
            CU_FUNC_ATTRIBUTE_NUM_REGS => resources()?.vector_registers.clamp(1, 255),
            CU_FUNC_ATTRIBUTE_PTX_VERSION => self.info.header.architecture,
            CU_FUNC_ATTRIBUTE_BINARY_VERSION => CAPABILITY,
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                SHARED_BYTES.saturating_sub(self.static_shared_bytes(device)?)
            }
            CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => return Ok(CU_SHAREDMEM_CARVEOUT_DEFAULT.0),
            CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET => self.info.tuning.explicit_cluster.into(),
            CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH => cluster[0],
            CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT => cluster[1],
            CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH => cluster[2],
            _ => ensure(which.0 < CU_FUNC_ATTRIBUTE_MAX.0).map(|()| 0)?,
        } as i32)
    }

    /// Checks an attribute, and sets it in the kernel's choices or a function's.
    pub fn choose(&self, device: &Device, choices: &Choices, which: CUfunction_attribute, value: i32) -> Result<()> {
        ensure(match which {
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES => {
                let room = device.target.max_shared_bytes().saturating_sub(self.static_shared_bytes(device)?);
                (0..=room as i32).contains(&value)
            }
            CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT => (-1..=100).contains(&value),
            CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED => (0..=1).contains(&value),
            CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE => {
                CUclusterSchedulingPolicy(value as u32).name().is_some()
            }
            CU_FUNC_ATTRIBUTE_SHARED_MEMORY_MODE => CUsharedMemoryMode(value as u32).name().is_some(),
            CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH
            | CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT
            | CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH => match value {
                2.. => return Err(Error::unsupported("a cluster of several blocks")),
                _ => value >= 0,
            },
            _ => false,
        })?;
        choices.0[which.0 as usize].store(value, Ordering::Relaxed);
        Ok(())
    }

    /// Programs allow more dynamic shared memory to many kernels that they never launch, and those mostly have no
    /// other.
    fn static_shared_bytes(&self, device: &Device) -> Result<u32> {
        let find = || match self.is_outlined(device)
            || self.library.program.may_declare_shared(&self.name.to_string_lossy())?
        {
            true => Ok(self.outline(device)?.resources.shared_bytes),
            false => Ok(0),
        };
        self.static_shared_bytes.get_or_try_init(find).copied()
    }

    /// The size of the `.const` variables that it reaches.
    fn constant_bytes(&self, device: &Device) -> Result<u32> {
        let mut bytes = 0;
        for slot in &self.outline(device)?.table {
            if let Slot::Variable(symbol) = slot {
                let variable = self.library.program.variable(symbol)?;
                bytes += if variable.kind == VariableKind::Const { variable.size } else { 0 };
            }
        }
        Ok(bytes as u32)
    }
}
