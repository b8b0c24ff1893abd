//! Which build of the kernel driver the emulator stands in for, and where the builds differ.

use std::str::FromStr;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Kernel {
    /// As distributions ship it.
    #[default]
    Linux6_18,
    /// As first released, before the stable series corrected it for gfx1151.
    Linux6_12,
    /// `amdgpu-dkms`.
    AmdPackaged,
}

#[derive(Debug, thiserror::Error)]
#[error("must be linux-6.18, linux-6.12 or amdgpu-dkms, not `{0}`")]
pub struct UnknownKernel(String);

impl FromStr for Kernel {
    type Err = UnknownKernel;

    fn from_str(name: &str) -> Result<Self, UnknownKernel> {
        match name {
            "linux-6.18" => Ok(Self::Linux6_18),
            "linux-6.12" => Ok(Self::Linux6_12),
            "amdgpu-dkms" => Ok(Self::AmdPackaged),
            other => Err(UnknownKernel(other.to_owned())),
        }
    }
}

impl Kernel {
    /// The minor version of the ioctls.
    pub fn interface(self) -> u32 {
        if self == Self::Linux6_12 { 17 } else { 18 }
    }

    /// Whether it has the ioctls from 0x80 up.
    pub fn has_private_ioctls(self) -> bool {
        self == Self::AmdPackaged
    }

    /// Whether the topology gives the sizes of a [`SaveArea`]. That came together with gfx1151's larger one.
    pub fn publishes_save_area(self) -> bool {
        self != Self::Linux6_12
    }

    /// `/sys/module/amdgpu/version`, which a module that is built with the kernel lacks.
    pub fn module_version(self) -> Option<&'static str> {
        (self == Self::AmdPackaged).then_some("6.16.13\n")
    }
}

/// Where a compute queue's waves go when it is taken off the GPU. The sizes are for one die, as `kfd_queue.c` has them.
#[derive(Clone, Copy)]
pub struct SaveArea {
    pub control_stack: u64,
    /// With the control stack.
    pub bytes: u64,
    debugger: u64,
    dies: u64,
}

impl SaveArea {
    /// `property` reads the GPU's node of the topology.
    pub fn new(kernel: Kernel, property: impl Fn(&str) -> u64) -> Self {
        const HEADER: u64 = 40;
        const SCALAR_AND_STATUS_REGISTERS: u64 = 0x5000;
        let (version, dies) = (property("gfx_target_version"), property("num_xcc"));
        let units = property("simd_count") / property("simd_per_cu") / dies;
        let vector_registers = match version {
            90008 | 90010 | 90402 | 90500 => 512 << 10,
            110000 | 110001 | 120000 | 120001 => 384 << 10,
            110501 if kernel.publishes_save_area() => 384 << 10,
            _ => 256 << 10,
        };
        let engines = property("array_count") / property("simd_arrays_per_engine");
        let (waves, bytes_per_wave) =
            if version < 100100 { ((units * 40).min(engines * 512), 8) } else { (units * 32, 12) };
        let limit = if version / 10000 == 10 { 0x7000 } else { u64::MAX };
        let control_stack = whole_pages(HEADER + waves * bytes_per_wave + 8).min(limit);
        let unit = vector_registers + SCALAR_AND_STATUS_REGISTERS + (property("lds_size_in_kb") << 10);
        let debugger = (waves * 32).next_multiple_of(64);
        Self { control_stack, bytes: control_stack + whole_pages(units * unit), debugger, dies }
    }

    /// The memory behind it, for all the dies and with the debugger's part.
    pub fn total(self) -> u64 {
        whole_pages((self.bytes + self.debugger) * self.dies)
    }
}

fn whole_pages(bytes: u64) -> u64 {
    bytes.next_multiple_of(crate::memory::PAGE)
}
