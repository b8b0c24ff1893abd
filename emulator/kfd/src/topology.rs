//! The driver's files in sysfs, made up on demand: its `topology` folder, and a few that describe each card.
//!
//! Node 0 is the CPU and the GPUs follow. Only with a large BAR do links lead to a GPU.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use crate::driver::Driver;
use crate::kernel::SaveArea;
use crate::model::{CLOCK_MHZ, Model, SCRATCH_WAVES_PER_COMPUTE_UNIT, VRAM_BYTES};
use crate::settings::{Feature, Settings};

pub const COPY_ENGINES: u32 = 2;
pub const QUEUES_PER_COPY_ENGINE: u32 = 6;

/// What the firmware sets aside for a GPU that is part of a processor.
const CARVE_OUT_BYTES: u64 = 512 << 20;

const DOORBELLS_64_BIT: u64 = 2 << 12;
const SRAM_ECC: u64 = 1 << 26;
const SHARED_VIRTUAL_MEMORY: u64 = 1 << 27;
/// Makes the runtime listen for exceptions in the queue's context-save header.
const DEBUG_FIRMWARE: u64 = 1 << 29;

const LINK_ENABLED: u64 = 1;
const LINK_WITHOUT_ATOMICS: u64 = 3 << 2;

/// Later firmware promises to give scratch back asynchronously, which the queues here do not.
const FIRMWARE_VERSION: u64 = 20;

pub struct Topology {
    settings: &'static Settings,
    files: BTreeMap<String, String>,
}

impl Topology {
    pub fn of(settings: &'static Settings) -> &'static Self {
        static TOPOLOGY: OnceLock<Topology> = OnceLock::new();
        TOPOLOGY.get_or_init(|| Self::new(settings))
    }

    fn new(settings: &'static Settings) -> Self {
        let mut topology = Self { settings, files: BTreeMap::new() };
        topology.files.insert("generation_id".into(), "1\n".into());
        topology.properties("system_properties".into(), &[("platform_oem", 0), ("platform_id", 0)]);
        let reachable = if settings.has(Feature::LargeBar) { settings.gpus.as_slice() } else { &[] };
        topology.add_cpu(reachable);
        settings.gpus.iter().for_each(|gpu| topology.add_gpu(gpu, reachable));
        topology
    }

    pub fn file(&self, path: &str) -> Option<&str> {
        self.files.get(path).map(String::as_str)
    }

    /// The names in a folder, or `None` if there is no such folder.
    pub fn folder(&self, path: &str) -> Option<BTreeSet<&str>> {
        let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
        let below = self.files.keys().filter_map(|file| file.strip_prefix(&prefix));
        Some(below.filter_map(|rest| rest.split('/').next()).collect::<BTreeSet<_>>()).filter(|set| !set.is_empty())
    }

    pub fn save_area(&self, gpu: &Model) -> SaveArea {
        let properties = self.file(&format!("nodes/{}/properties", node(gpu))).unwrap_or_default();
        let value = |name: &str| properties.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok());
        SaveArea::new(self.settings.kernel, |name| value(name).unwrap_or(1))
    }

    fn add_cpu(&mut self, gpus: &[Model]) {
        self.files.insert("nodes/0/gpu_id".into(), "0\n".into());
        self.properties(
            "nodes/0/properties".into(),
            &[
                ("cpu_cores_count", ask(libc::_SC_NPROCESSORS_ONLN)),
                ("cpu_core_id_base", first_apic_id()),
                ("mem_banks_count", 1),
                ("io_links_count", gpus.len() as u64),
            ],
        );
        self.memory_bank(0, 0, host_memory());
        for gpu in gpus {
            self.link(&format!("io_links/{}", gpu.index), 0, node(gpu));
        }
    }

    fn add_gpu(&mut self, gpu: &Model, reachable: &[Model]) {
        let node = node(gpu);
        let (units, simds) = (u64::from(gpu.compute_units()), u64::from(gpu.simds_per_compute_unit()));
        let first_simd = 0x8000_0000 + node * 0x1000;
        let given = |feature, value| if self.settings.has(feature) { value } else { 0 };
        let svm = given(Feature::SharedVirtualMemory, SHARED_VIRTUAL_MEMORY);
        let capability = DOORBELLS_64_BIT | DEBUG_FIRMWARE | svm | if gpu.arch.has_sram_ecc() { SRAM_ECC } else { 0 };
        let unique_id = given(Feature::UniqueIds, 0xca12_0000_0000_0000 | u64::from(gpu.target_version()) << 8 | node);
        let peers = reachable.iter().filter(|peer| peer.index != gpu.index);
        self.files.insert(format!("nodes/{node}/gpu_id"), format!("{}\n", gpu.id()));
        self.files.insert(format!("nodes/{node}/name"), format!("{}\n", gpu.processor));
        self.properties(
            format!("nodes/{node}/properties"),
            &[
                ("gfx_target_version", gpu.target_version().into()),
                ("vendor_id", 0x1002),
                ("device_id", gpu.device_id().into()),
                ("location_id", node << 8),
                ("domain", 0),
                ("unique_id", unique_id),
                ("drm_render_minor", gpu.render_minor().into()),
                ("simd_id_base", first_simd),
                ("simd_count", units * simds),
                ("simd_per_cu", simds),
                ("wave_front_size", if gpu.arch.is_gfx9() { 64 } else { 32 }),
                ("max_waves_per_simd", gpu.waves_per_simd().into()),
                ("array_count", gpu.size.shader_engines.into()),
                ("simd_arrays_per_engine", 1),
                ("cu_per_simd_array", units.div_ceil(gpu.size.shader_engines.into())),
                ("num_xcc", gpu.size.dies.into()),
                ("lds_size_in_kb", u64::from(gpu.lds_bytes() >> 10)),
                ("max_slots_scratch_cu", SCRATCH_WAVES_PER_COMPUTE_UNIT.into()),
                ("num_sdma_engines", COPY_ENGINES.into()),
                ("num_sdma_queues_per_engine", QUEUES_PER_COPY_ENGINE.into()),
                ("num_cp_queues", 8),
                ("num_gws", gpu.global_barriers().into()),
                ("fw_version", FIRMWARE_VERSION),
                ("max_engine_clk_fcompute", CLOCK_MHZ),
                ("capability", capability),
                ("mem_banks_count", 1),
                ("caches_count", 2),
                ("io_links_count", 1),
                ("p2p_links_count", peers.clone().count() as u64),
            ],
        );
        if self.settings.kernel.publishes_save_area() {
            let area = self.save_area(gpu);
            let sizes = [("cwsr_size", area.bytes), ("ctl_stack_size", area.control_stack)];
            self.properties(format!("nodes/{node}/properties"), &sizes);
        }
        self.memory_bank(node, if self.settings.has(Feature::LargeBar) { 1 } else { 2 }, VRAM_BYTES);
        for (level, kilobytes) in [(1, 32), (2, 4096)] {
            let cache = [
                ("processor_id_low", first_simd),
                ("level", level),
                ("size", kilobytes),
                ("cache_line_size", 128),
                ("type", 9),
            ];
            self.properties(format!("nodes/{node}/caches/{}/properties", level - 1), &cache);
        }
        self.link("io_links/0", node, 0);
        for (link, peer) in peers.enumerate() {
            self.link(&format!("p2p_links/{link}"), node, self::node(peer));
        }
    }

    fn memory_bank(&mut self, node: u64, heap_type: u64, bytes: u64) {
        let bank = [("heap_type", heap_type), ("size_in_bytes", bytes), ("width", 256), ("mem_clk_max", 1000)];
        self.properties(format!("nodes/{node}/mem_banks/0/properties"), &bank);
    }

    /// A PCIe 4 link of 16 lanes, whose bandwidths are in MB/s. One between two GPUs takes two hops.
    fn link(&mut self, name: &str, from: u64, to: u64) {
        let weight = if from == 0 || to == 0 { 20 } else { 40 };
        let flags = LINK_ENABLED | if self.settings.has(Feature::PcieAtomics) { 0 } else { LINK_WITHOUT_ATOMICS };
        let link = [("type", 2), ("node_from", from), ("node_to", to), ("weight", weight), ("flags", flags)];
        let bandwidths = [("min_bandwidth", 312), ("max_bandwidth", 32_000)];
        self.properties(format!("nodes/{from}/{name}/properties"), &[link.as_slice(), &bandwidths].concat());
    }

    /// Adds lines to a file.
    fn properties(&mut self, path: String, values: &[(&str, u64)]) {
        self.files.entry(path).or_default().extend(values.iter().map(|(name, value)| format!("{name} {value}\n")));
    }
}

/// A file under `/sys/class/drm/renderD*`. Each process has GPUs of its own, so only its own memory counts as used.
pub fn card_file(gpu: &Model, path: &str) -> Option<String> {
    // An integrated GPU's memory is the host's, through the GTT, whenever that is larger than its carve-out.
    let (own, other) = if gpu.is_integrated() { ("gtt", "vram") } else { ("vram", "gtt") };
    let other_total = if gpu.is_integrated() { CARVE_OUT_BYTES } else { host_memory() / 2 };
    let bytes = match path.strip_prefix("device/mem_info_").and_then(|name| name.split_once('_')) {
        Some((pool, "total")) if pool == own => VRAM_BYTES,
        Some((pool, "used")) if pool == own => used_vram(gpu),
        Some((pool, "total")) if pool == other => other_total,
        Some((pool, "used")) if pool == other => 0,
        _ => return card_fact(gpu, path.strip_prefix("device/")?).map(|text| format!("{text}\n")),
    };
    Some(format!("{bytes}\n"))
}

fn card_fact<'a>(gpu: &'a Model, name: &str) -> Option<&'a str> {
    match name {
        "product_name" => gpu.marketing_name.to_str().ok(),
        "current_link_speed" | "max_link_speed" => Some("16.0 GT/s PCIe"),
        "current_link_width" | "max_link_width" => Some("16"),
        _ => None,
    }
}

/// A file under `/sys/class/kfd/kfd/proc`, which for the same reason lists only this process.
pub fn process_file(settings: &Settings, path: &str) -> Option<String> {
    let gpu = settings.gpus.iter().find(|gpu| path == format!("{}/vram_{}", std::process::id(), gpu.id()))?;
    Some(format!("{}\n", used_vram(gpu)))
}

fn used_vram(gpu: &Model) -> u64 {
    Driver::current().map_or(0, |driver| VRAM_BYTES - driver.heap.free_vram(gpu.index))
}

fn host_memory() -> u64 {
    ask(libc::_SC_PHYS_PAGES) * ask(libc::_SC_PAGESIZE)
}

fn ask(name: libc::c_int) -> u64 {
    // SAFETY: `sysconf` takes no pointer.
    unsafe { libc::sysconf(name) }.max(1) as u64
}

fn node(gpu: &Model) -> u64 {
    gpu.index as u64 + 1
}

/// The runtime looks the CPU node up in `/proc/cpuinfo` by this id, and fails to start if it is not there.
fn first_apic_id() -> u64 {
    let info = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    info.lines().find_map(|line| line.strip_prefix("apicid")?.split(':').nth(1)?.trim().parse().ok()).unwrap_or(0)
}
