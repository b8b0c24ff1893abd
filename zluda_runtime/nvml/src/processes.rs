//! The processes that use a GPU, as the kernel's compute driver lists them.

use std::fs;

use crate::abi::{Error, Result};

const PROCESSES: &str = "/sys/class/kfd/kfd/proc";

pub struct Process {
    /// As the host numbers it, which in a container is not the process's own number. NVIDIA's are the same.
    pub id: u32,
    pub used_memory: u64,
}

/// Every process has a file for every GPU, so those that hold none of its memory are left out.
pub fn on_gpu(gpu_id: u32) -> Vec<Process> {
    let describe = |entry: fs::DirEntry| {
        let used_memory = fs::read_to_string(entry.path().join(format!("vram_{gpu_id}"))).ok()?.trim().parse().ok()?;
        Some(Process { id: entry.file_name().to_str()?.parse().ok()?, used_memory }).filter(|_| used_memory != 0)
    };
    fs::read_dir(PROCESSES).into_iter().flatten().flatten().filter_map(describe).collect()
}

/// The command that it was started as.
pub fn name(id: u32) -> Result<String> {
    let command_line = fs::read(format!("/proc/{id}/cmdline")).map_err(|_| Error::NotFound)?;
    Ok(String::from_utf8_lossy(command_line.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned())
}
