//! Assembles a program with LLVM and runs one wave of it.

use std::path::Path;
use std::process::Command;

use amdgpu_exec::{Arch, Code, Fault, Lds, Memory, Processor, Region, Stop, Wave, WaveConfig, WaveSize};
use amdgpu_timing::{GroupShape, Report, Timeline, Trace};

const CODE: u64 = 0x1_0000;
/// Two pages of data that are neighbours on the GPU but not in the host. They straddle a multiple of 4 GiB.
pub const DATA: u64 = 0x7_ffff_f000;
const PAGE: usize = 4096;
/// Rounds to nearest, keeps denormals, and has DX10_CLAMP and IEEE on: what compilers ask for.
pub const DEFAULT_MODE: u32 = 0x3f0;

pub fn assemble(target: &str, size: WaveSize, source: &str) -> Vec<u32> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("{}\ns_endpgm\n", source.replace(';', "\n"))).unwrap();
    let object = tempfile::NamedTempFile::new().unwrap();
    let tool = |name: &str| Command::new(Path::new(env!("CARMINE_TOOLCHAIN")).join("llvm/bin").join(name));
    let output = (tool("llvm-mc").args(["--triple=amdgcn-amd-amdhsa", "--filetype=obj", "-o"]))
        .args([object.path(), file.path()])
        .args([format!("--mcpu={target}"), format!("--mattr=+wavefrontsize{}", size.lanes())])
        .output()
        .expect("llvm-mc runs; `cargo xtask setup` installs it");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = tool("llvm-objcopy").args(["--dump-section=.text=/dev/stdout"]).arg(object.path()).output().unwrap();
    text.stdout.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
}

struct Regions(Vec<Region>);

// SAFETY: the machine owns the buffers, and outlives each processor.
unsafe impl Memory for Regions {
    fn region(&self, address: u64) -> Option<Region> {
        self.0.iter().find(|region| address.wrapping_sub(region.start) < region.len).copied()
    }
}

pub struct Machine {
    pub wave: Wave,
    code: Code,
    program: Vec<u64>,
    pages: [Vec<u64>; 2],
    lds: Lds,
}

impl Machine {
    /// `target` is a processor, with `w64` appended for wave64 on RDNA.
    pub fn new(target: &str, source: &str) -> Self {
        let processor = target.trim_end_matches("w64");
        let arch: Arch = processor.parse().unwrap();
        let size = if arch.is_gfx9() || processor != target { WaveSize::Wave64 } else { WaveSize::Wave32 };
        Self::with_words(arch, size, &assemble(processor, size, source), false)
    }

    pub fn with_words(arch: Arch, size: WaveSize, words: &[u32], check_waits: bool) -> Self {
        let pair = |words: &[u32]| words.iter().rev().fold(0, |bits, &word| bits << 32 | u64::from(word));
        // Each byte of data holds the low bits of its address.
        let counting = |word: usize| u64::from_le_bytes(std::array::from_fn(|byte| (8 * word + byte) as u8));
        let mut machine = Self {
            wave: Wave::new(arch, WaveConfig { size, vgprs: 64, scratch_bytes: 64, check_waits }),
            code: Code::new(arch).unwrap(),
            program: words.chunks(2).map(pair).collect(),
            pages: [(); 2].map(|()| (0..PAGE / 8).map(counting).collect()),
            lds: Lds::new(1024),
        };
        machine.restart();
        machine
    }

    /// As a kernel starts, with the lane's number in v0, the data's address in s[0:1], and scratch in s[4:7].
    pub fn restart(&mut self) {
        let wave = &mut self.wave;
        wave.start(CODE);
        wave.set_exec(u64::MAX);
        wave.set_mode(DEFAULT_MODE);
        wave.set_vgpr(0, |lane| lane as u32);
        let registers = [[DATA as u32, (DATA >> 32) as u32, 0, 0], wave.scratch_descriptor()];
        registers.as_flattened().iter().enumerate().for_each(|(index, &value)| wave.set_sgpr(index, value));
    }

    fn regions(&mut self) -> Regions {
        let region = |start, buffer: &mut Vec<u64>| Region {
            start,
            len: 8 * buffer.len() as u64,
            host: buffer.as_mut_ptr().cast(),
            writable: start != CODE,
            loses_atomics: false,
            is_uncached: false,
        };
        let [first, second] = &mut self.pages;
        Regions(vec![region(CODE, &mut self.program), region(DATA, first), region(DATA + PAGE as u64, second)])
    }

    pub fn run(&mut self) -> Result<Stop, Fault> {
        let regions = self.regions();
        Processor::new(&self.code, &regions).run(&mut self.wave, &mut self.lds, None, 10_000, None)
    }

    /// Times groups on one multiprocessor, handing them over in the order given. s8 is a wave's number in its group.
    pub fn time(&mut self, arch: Arch, shape: GroupShape, groups: impl IntoIterator<Item = u64>) -> Report {
        let (code, regions) = (Code::new(arch).unwrap(), self.regions());
        let (mut processor, timeline) = (Processor::new(&code, &regions), Timeline::new(arch, 1, shape));
        let mut trace_wave = |number| {
            let mut trace = Trace::default();
            self.restart();
            self.wave.set_sgpr(8, number);
            while processor.run(&mut self.wave, &mut self.lds, None, u64::MAX, Some(&mut trace)).unwrap() != Stop::Ended
            {
            }
            trace
        };
        groups.into_iter().for_each(|group| timeline.add(group, (0..shape.waves).map(&mut trace_wave).collect()));
        timeline.finish()
    }

    /// Runs a function of v[2:3] and v[4:5] into v[6:7] over the cases, a wave's worth at a time.
    pub fn map(&mut self, mode: u32, cases: &[[u64; 2]]) -> Vec<u64> {
        let mut results = Vec::new();
        for batch in cases.chunks(self.wave.config().size.lanes()) {
            self.restart();
            self.wave.set_mode(mode);
            for word in 0..4 {
                self.wave.set_vgpr(2 + word, |lane| (batch[lane % batch.len()][word / 2] >> (32 * (word % 2))) as u32);
            }
            assert_eq!(self.run(), Ok(Stop::Ended));
            let result = |lane| u64::from(self.wave.vgpr(6, lane)) | u64::from(self.wave.vgpr(7, lane)) << 32;
            results.extend((0..batch.len()).map(result));
        }
        results
    }
}
