//! The GPUs, as the kernel's compute driver lists them.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, io};

pub const KFD: &str = "/dev/kfd";
/// Under WSL every GPU is behind this one device, which does not say what they are.
pub const WSL_DEVICE: &str = "/dev/dxg";

const NODES: &str = "/sys/class/kfd/kfd/topology/nodes";
/// ROCr takes every GPU for the processor that this names. With `_N` appended, it is about node N alone.
const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";

#[derive(Default)]
pub struct Machine {
    pub gpus: Vec<Gpu>,
    pub is_wsl: bool,
}

pub struct Gpu {
    /// Such as gfx1100. It is what the user has told ROCr to take it for, if they have.
    pub name: String,
    pub(super) is_overridden: bool,
    /// Its folder in the topology, unless it is only imagined.
    node: Option<usize>,
}

impl Machine {
    /// As it was when this process first asked.
    pub fn own() -> &'static Self {
        static OWN: LazyLock<Machine> = LazyLock::new(Machine::detect);
        &OWN
    }

    pub fn detect() -> Self {
        let gpu = |node| {
            let version = property(node, "gfx_target_version").filter(|&version| version != 0)?;
            Some(Gpu::new(&name([version / 10000, version / 100 % 100, version % 100]), Some(node)))
        };
        let gpus: Vec<_> = (0..fs::read_dir(NODES).map_or(0, Iterator::count)).filter_map(gpu).collect();
        Self { is_wsl: gpus.is_empty() && Path::new(WSL_DEVICE).exists(), gpus }
    }

    /// One that has these GPUs, as an emulated one will.
    pub fn with<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self { gpus: names.into_iter().map(|name| Gpu::new(name, None)).collect(), is_wsl: false }
    }

    pub fn has_gpu(&self) -> bool {
        self.is_wsl || !self.gpus.is_empty()
    }

    /// How many dies share the work of the GPU at a PCI domain, bus and device. It depends on the board, and on how
    /// that is partitioned. A kernel driver that does not say has no GPU with several.
    pub fn dies_at(&self, [domain, bus, device]: [u64; 3]) -> u32 {
        // A board's partitions differ in the function's three bits, and are all of one size.
        let place = |gpu: &Gpu| Some([gpu.property("domain")?, gpu.property("location_id")? >> 3]);
        let gpu = self.gpus.iter().find(|gpu| place(gpu) == Some([domain, bus << 5 | device]));
        gpu.and_then(|gpu| gpu.property("num_xcc")).map_or(1, |dies| dies.max(1) as u32)
    }

    /// Whether the kernel driver is AMD's `amdgpu-dkms`. The one that comes with Linux has no version of its own.
    pub fn has_packaged_driver() -> bool {
        File::open("/sys/module/amdgpu/version").is_ok()
    }

    /// Why this process cannot use the GPUs' device files, and what to do about it.
    pub fn lack_of_rights(&self) -> Option<String> {
        let explain = |device: &Path, error: io::Error| {
            let remedy = match error.kind() {
                io::ErrorKind::NotFound => "give the container /dev/kfd and /dev/dri",
                _ => "run `sudo usermod -aG render,video $USER` and log in again",
            };
            format!("{}: {error}; {remedy}", device.display())
        };
        let main = Path::new(if self.is_wsl { WSL_DEVICE } else { KFD });
        if let Err(error) = open(main) {
            return Some(explain(main, error));
        }
        let devices = self.gpus.iter().filter_map(|gpu| render_node(gpu.node?));
        let mut failures: Vec<_> = devices.filter_map(|device| Some((open(&device).err()?, device))).collect();
        // ROCr passes over the GPUs that a container was not given, and stops at any other that it cannot open.
        if failures.len() < self.gpus.len() {
            failures.retain(|(error, _)| !matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EPERM)));
        }
        failures.pop().map(|(error, device)| explain(&device, error))
    }
}

impl Gpu {
    fn new(real_name: &str, node: Option<usize>) -> Self {
        let parts = |text: String| text.split('.').map(|part| part.parse().ok()).collect::<Option<Vec<_>>>();
        let chosen = env::var(OVERRIDE).ok().and_then(|text| parts(text)?.try_into().ok()).map(name);
        Self { is_overridden: chosen.is_some(), name: chosen.unwrap_or_else(|| real_name.to_owned()), node }
    }

    /// A line of its `properties`.
    pub fn property(&self, name: &str) -> Option<u64> {
        property(self.node?, name)
    }

    /// How ioctls name it.
    pub fn id(&self) -> Option<u32> {
        fs::read_to_string(format!("{NODES}/{}/gpu_id", self.node?)).ok()?.trim().parse().ok()
    }

    /// The variable, and its value, by which ROCr takes this GPU for another processor.
    pub(crate) fn posing_as(&self, processor: &str) -> Option<(String, String)> {
        // ROCr numbers only the CPUs and the GPUs that it can open.
        let is_counted = |node| match property(node, "gfx_target_version") {
            Some(0) => true,
            _ => render_node(node).is_some_and(|device| open(&device).is_ok()),
        };
        let node = self.node.filter(|&node| is_counted(node))?;
        let (major, rest) = processor.strip_prefix("gfx")?.split_at_checked(processor.len() - 5)?;
        let digits = u8::from_str_radix(rest, 16).ok()?;
        let number = (0..node).filter(|&earlier| is_counted(earlier)).count();
        Some((format!("{OVERRIDE}_{number}"), format!("{major}.{}.{}", digits >> 4, digits & 15)))
    }
}

/// The minor version and the stepping are a hexadecimal digit each.
fn name([major, minor, stepping]: [u64; 3]) -> String {
    format!("gfx{major}{minor:x}{stepping:x}")
}

/// A node that a container may not use cannot be read. One without the property has 0.
fn property(node: usize, name: &str) -> Option<u64> {
    let text = fs::read_to_string(format!("{NODES}/{node}/properties")).ok()?;
    Some(text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok()).unwrap_or(0))
}

fn render_node(node: usize) -> Option<PathBuf> {
    Some(format!("/dev/dri/renderD{}", property(node, "drm_render_minor")?).into())
}

fn open(device: &Path) -> io::Result<File> {
    File::options().read(true).write(true).open(device)
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_become_names() {
        assert_eq!([[11, 0, 0], [9, 0, 10]].map(super::name), ["gfx1100", "gfx90a"]);
    }
}
