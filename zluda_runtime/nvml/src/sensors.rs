//! What the graphics driver says about a GPU in sysfs, in NVML's units. A file that a GPU lacks is "not supported".

use std::fs;
use std::path::PathBuf;

use crate::abi::{Error, Result};

/// The hardware monitor's number for each clock.
#[derive(Clone, Copy)]
pub enum Clock {
    Shader = 1,
    Memory = 2,
}

/// Which of a PCIe link's figures.
#[derive(Clone, Copy)]
pub enum Link {
    Current,
    Best,
}

impl Link {
    fn file(self, figure: &str) -> String {
        format!("{}_link_{figure}", if matches!(self, Self::Current) { "current" } else { "max" })
    }
}

pub struct Sensors {
    device: PathBuf,
}

impl Sensors {
    pub fn new(device: PathBuf) -> Self {
        Self { device }
    }

    pub fn product_name(&self) -> Option<String> {
        self.text("product_name").filter(|name| !name.is_empty())
    }

    pub fn revision(&self) -> Option<u32> {
        self.hexadecimal("revision")
    }

    /// The board's id above its maker's.
    pub fn subsystem_ids(&self) -> Option<u32> {
        Some(self.hexadecimal("subsystem_device")? << 16 | self.hexadecimal("subsystem_vendor")?)
    }

    /// By all processes, in bytes, of the `total` that the compute driver offers.
    ///
    /// That is more than the GPU's own memory only if it is the host's: the driver gives an integrated GPU whichever is
    /// larger, its carve-out or the GTT.
    pub fn used_memory(&self, total: u64) -> Result<u64> {
        let is_own = self.number("mem_info_vram_total").is_ok_and(|own| own >= total);
        self.number(if is_own { "mem_info_vram_used" } else { "mem_info_gtt_used" })
    }

    pub fn busy_percent(&self) -> Result<u32> {
        Ok(self.number("gpu_busy_percent")? as u32)
    }

    pub fn memory_busy_percent(&self) -> Result<u32> {
        Ok(self.number("mem_busy_percent")? as u32)
    }

    /// At the die's edge, or at its hottest spot on a GPU that measures only that.
    pub fn celsius(&self) -> Result<u32> {
        self.monitored("temp1_input", 1000).or_else(|_| self.monitored("temp2_input", 1000))
    }

    pub fn milliwatts(&self) -> Result<u32> {
        self.monitored("power1_average", 1000).or_else(|_| self.monitored("power1_input", 1000))
    }

    pub fn milliwatt_limit(&self) -> Result<u32> {
        self.monitored("power1_cap", 1000)
    }

    pub fn megahertz(&self, clock: Clock) -> Result<u32> {
        self.monitored(&format!("freq{}_input", clock as u32), 1_000_000)
    }

    pub fn fan_percent(&self) -> Result<u32> {
        Ok(self.monitored("pwm1", 1)? * 100 / 255)
    }

    pub fn link_lanes(&self, link: Link) -> Result<u32> {
        Ok(self.number(&link.file("width"))? as u32)
    }

    /// The file gives a lane's rate, as in `16.0 GT/s PCIe`.
    pub fn link_generation(&self, link: Link) -> Result<u32> {
        let text = self.text(&link.file("speed")).unwrap_or_default();
        let rate = text.split(['.', ' ']).next();
        let mut generations = (1..).zip(["2", "5", "8", "16", "32", "64"]);
        generations.find(|&(_, its)| rate == Some(its)).map(|(number, _)| number).ok_or(Error::NotSupported)
    }

    /// A reading of the hardware monitor, whose folder has a number that changes from boot to boot.
    fn monitored(&self, name: &str, unit: u64) -> Result<u32> {
        let folder = fs::read_dir(self.device.join("hwmon")).ok().and_then(|mut all| all.next()?.ok());
        let folder = folder.ok_or(Error::NotSupported)?.file_name();
        Ok((self.number(&format!("hwmon/{}/{name}", folder.display()))? / unit) as u32)
    }

    fn number(&self, name: &str) -> Result<u64> {
        self.text(name).and_then(|text| text.parse().ok()).ok_or(Error::NotSupported)
    }

    fn hexadecimal(&self, name: &str) -> Option<u32> {
        u32::from_str_radix(self.text(name)?.strip_prefix("0x")?, 16).ok()
    }

    fn text(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.device.join(name)).ok().map(|text| text.trim().to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readings_come_in_nvml_units_from_whichever_file_the_gpu_has() {
        let device = tempfile::tempdir().unwrap();
        fs::create_dir_all(device.path().join("hwmon/hwmon7")).unwrap();
        for (name, text) in [
            ("gpu_busy_percent", "87"),
            ("revision", "0xc8"),
            ("hwmon/hwmon7/temp2_input", "61000"),
            ("hwmon/hwmon7/power1_input", "212000000"),
            ("hwmon/hwmon7/freq2_input", "1249000000"),
            ("hwmon/hwmon7/pwm1", "51"),
        ] {
            fs::write(device.path().join(name), format!("{text}\n")).unwrap();
        }
        let sensors = Sensors::new(device.path().into());
        assert_eq!((sensors.busy_percent(), sensors.revision()), (Ok(87), Some(0xc8)));
        assert_eq!((sensors.celsius(), sensors.milliwatts()), (Ok(61), Ok(212_000)));
        assert_eq!((sensors.megahertz(Clock::Memory), sensors.fan_percent()), (Ok(1249), Ok(20)));
        assert_eq!(sensors.milliwatt_limit(), Err(Error::NotSupported));
    }
}
