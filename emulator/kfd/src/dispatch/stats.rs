//! `CARMINE_STATS`: a line of JSON for each finished dispatch, written before the program can learn that it finished.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Once;

use amdgpu_timing::Report;
use serde::Serialize;

use super::Launch;
use crate::gpu::Gpu;
use crate::report;

#[derive(Serialize)]
struct Line<'a> {
    kernel: String,
    instructions: u64,
    #[serde(flatten)]
    timing: Report,
    vgprs: u32,
    lds_bytes: u32,
    scratch_bytes: u32,
    asked_for_scratch: bool,
    wave_size: usize,
    groups: [u32; 3],
    group_size: [u32; 3],
    gpu: usize,
    target: &'a str,
}

pub struct Stats {
    file: File,
    complaint: Once,
}

impl Stats {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().append(true).create(true).open(path).map_err(|error| {
            io::Error::new(error.kind(), format!("CARMINE_STATS names {}: {error}", path.display()))
        })?;
        Ok(Self { file, complaint: Once::new() })
    }

    pub(super) fn record(
        &self,
        gpu: &Gpu,
        launch: &Launch,
        instructions: u64,
        timing: Report,
        asked_for_scratch: bool,
    ) {
        let wave = launch.wave_config();
        let line = Line {
            kernel: launch.name(),
            instructions,
            timing,
            vgprs: wave.vgprs,
            lds_bytes: launch.packet.lds_bytes,
            scratch_bytes: wave.scratch_bytes,
            asked_for_scratch,
            wave_size: wave.size.lanes(),
            groups: launch.groups,
            group_size: launch.packet.group_size,
            gpu: gpu.model.index,
            target: &gpu.model.processor,
        };
        if let Err(error) = self.append(&line) {
            self.complaint.call_once(|| report(format_args!("cannot write to CARMINE_STATS: {error}")));
        }
    }

    /// One write, since other threads and processes append too.
    fn append(&self, line: &Line) -> io::Result<()> {
        (&self.file).write_all((serde_json::to_string(line)? + "\n").as_bytes())
    }
}
