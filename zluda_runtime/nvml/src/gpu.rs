//! The GPUs that the kernel's compute driver lists, and that Carmine can use.
//!
//! They come in the kernel's order, with the UUIDs that libcuda reports.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use ptx_abi::Target;

use crate::abi::{Error, Result};
use crate::sensors::Sensors;

const NODES: &str = "/sys/class/kfd/kfd/topology/nodes";

/// Where libdrm, and so HIP, finds marketing names.
const NAME_LISTS: [&str; 2] = ["/opt/amdgpu/share/libdrm/amdgpu.ids", "/usr/share/libdrm/amdgpu.ids"];

pub struct Gpu {
    /// How the compute driver names it.
    pub id: u32,
    pub name: String,
    pub uuid: String,
    /// Domain, bus and device.
    pub pci: [u32; 3],
    /// The device's id above the vendor's.
    pub pci_ids: u32,
    pub total_memory: u64,
    pub sensors: Sensors,
}

pub fn discover() -> Result<Vec<Gpu>> {
    let nodes = fs::read_dir(NODES).map_err(|_| Error::DriverNotLoaded)?.count();
    Ok((0..nodes).filter_map(|node| Gpu::describe(&Path::new(NODES).join(node.to_string()))).collect())
}

impl Gpu {
    /// `None` for a CPU, a GPU that this process may not open, and one that Carmine cannot compile for.
    fn describe(node: &Path) -> Option<Self> {
        let facts = properties(&node.join("properties"));
        let fact = |name: &str| facts.get(name).copied().unwrap_or(0);
        let (version, minor) = (fact("gfx_target_version"), fact("drm_render_minor"));
        let target = format!("gfx{}{:x}{:x}", version / 10_000, version / 100 % 100, version % 100);
        target.parse::<Target>().ok()?;
        File::open(format!("/dev/dri/renderD{minor}")).ok()?;

        let sensors = Sensors::new(PathBuf::from(format!("/sys/class/drm/renderD{minor}/device")));
        let listed = |list| listed_name(&fs::read_to_string(list).ok()?, fact("device_id"), sensors.revision()?);
        let name = NAME_LISTS.into_iter().find_map(listed).or_else(|| sensors.product_name());
        let bank = |index| properties(&node.join(format!("mem_banks/{index}/properties"))).remove("size_in_bytes");
        let location = fact("location_id") as u32;
        let pci = [fact("domain") as u32, location >> 8 & 0xff, location >> 3 & 0x1f];
        Some(Self {
            id: fs::read_to_string(node.join("gpu_id")).ok()?.trim().parse().ok()?,
            name: name.unwrap_or(format!("AMD {target}")),
            uuid: uuid(fact("unique_id"), pci),
            pci,
            pci_ids: (fact("device_id") << 16 | fact("vendor_id")) as u32,
            total_memory: (0..fact("mem_banks_count")).filter_map(bank).sum(),
            sensors,
        })
    }

    pub fn bus_id(&self, domain_digits: usize) -> String {
        let [domain, bus, device] = self.pci;
        format!("{domain:0domain_digits$X}:{bus:02X}:{device:02X}.0")
    }

    /// Whether `text` is its `domain:bus:device.function`, in which the function may be left out.
    pub fn is_at(&self, text: &str) -> bool {
        let place = text.split('.').next().unwrap_or_default();
        place.split(':').map(|part| u32::from_str_radix(part, 16).ok()).eq(self.pci.map(Some))
    }
}

/// A file of `name number` lines.
fn properties(path: &Path) -> HashMap<String, u64> {
    let text = fs::read_to_string(path).unwrap_or_default();
    let pairs = text.lines().filter_map(|line| line.split_once(' '));
    pairs.filter_map(|(name, number)| Some((name.to_owned(), number.parse().ok()?))).collect()
}

/// The text of the GPU's serial number, or of its place on the bus if it has none, taken as 16 bytes.
fn uuid(unique_id: u64, [domain, bus, device]: [u32; 3]) -> String {
    let text = if unique_id == 0 { format!("{domain:08x}{bus:04x}{device:04x}") } else { format!("{unique_id:016x}") };
    let hex: String = text.bytes().map(|byte| format!("{byte:02x}")).collect();
    format!("GPU-{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])
}

/// Looks in a list of `device, revision, name` lines.
fn listed_name(list: &str, device: u64, revision: u32) -> Option<String> {
    let key = format!("{device:04X},\t{revision:02X},\t");
    list.lines().find_map(|line| line.strip_prefix(&key)).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_depends_on_the_revision() {
        let list = "# comment\n1.0.0\n744C,\tC8,\tAMD Radeon RX 7900 XTX\n744C,\tCC,\tAMD Radeon RX 7900 XT\n";
        assert_eq!(listed_name(list, 0x744c, 0xcc).as_deref(), Some("AMD Radeon RX 7900 XT"));
        assert_eq!(listed_name(list, 0x744c, 0x00), None);
    }
}
