//! Which releases of HIP serve which GPUs, and what Carmine can do for one that does not.

use std::fmt;

use super::{Gpu, Hip, Machine, ROCM_SETTING, setting};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Release {
    pub major: u32,
    pub minor: Option<u32>,
}

/// The best comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Native,
    /// It works with a GPU posing as its twin, or with a context-save area of ours.
    Adapted,
    Unfit,
}

/// Strix Halo, whose registers Linux and ROCr took for fewer than they are. Linux corrected that in 6.18.
const STRIX_HALO: &str = "gfx1151";
const KNOWS_STRIX_HALOS_REGISTERS: Release = Release::new(7, 2);

/// The first release that is known to start on a processor.
fn first_release(processor: &str) -> Release {
    match processor {
        "gfx950" | "gfx1152" | "gfx1153" => Release::new(7, 0),
        "gfx1200" | "gfx1201" => Release::new(6, 2),
        "gfx1150" | "gfx1151" => Release::new(6, 1),
        _ => Release::new(6, 0),
    }
}

/// The processors whose code is right on this one, the closest first. By LLVM's descriptions, each has no instruction
/// that this one lacks and no more registers, and its code avoids all of this one's hazards.
fn twins(processor: &str) -> &'static [&'static str] {
    match processor {
        "gfx902" | "gfx90c" => &["gfx900"],
        "gfx1011" | "gfx1012" | "gfx1013" => &["gfx1010"],
        "gfx1031" | "gfx1032" | "gfx1033" | "gfx1034" | "gfx1035" | "gfx1036" => &["gfx1030"],
        "gfx1101" => &["gfx1100"],
        "gfx1103" | "gfx1150" => &["gfx1102"],
        "gfx1152" | "gfx1153" => &["gfx1150", "gfx1102"],
        "gfx1200" => &["gfx1201"],
        "gfx1201" => &["gfx1200"],
        _ => &[],
    }
}

impl Release {
    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor: Some(minor) }
    }

    fn is_at_least(self, other: Self) -> bool {
        (self.major, self.minor.unwrap_or(u32::MAX)) >= (other.major, other.minor.unwrap_or(0))
    }

    fn knows(self, processor: &str) -> bool {
        self.is_at_least(first_release(processor))
    }

    /// Earlier releases cannot be told to take just one GPU for another.
    fn twins_for(self, gpu: &Gpu) -> impl Iterator<Item = &str> {
        let can_pose = !gpu.is_overridden && self.is_at_least(Self::new(6, 2));
        twins(&gpu.name).iter().copied().filter(move |twin| can_pose && self.knows(twin))
    }

    fn fit_for(self, gpu: &Gpu) -> Fit {
        match self.knows(&gpu.name) {
            true if gpu.name == STRIX_HALO && !self.is_at_least(KNOWS_STRIX_HALOS_REGISTERS) => Fit::Adapted,
            true => Fit::Native,
            false if self.twins_for(gpu).next().is_some() => Fit::Adapted,
            false => Fit::Unfit,
        }
    }

    /// That for the GPU which it fits worst.
    pub fn fit(self, machine: &Machine) -> Fit {
        machine.gpus.iter().map(|gpu| self.fit_for(gpu)).max().unwrap_or(Fit::Native)
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.major)?;
        self.minor.map_or(Ok(()), |minor| write!(f, ".{minor}"))
    }
}

impl Hip {
    pub fn fit(&self, machine: &Machine) -> Fit {
        // Only AMD's own builds can reach a GPU through Windows.
        if machine.is_wsl && self.is_own() { Fit::Unfit } else { self.release.fit(machine) }
    }

    /// Why it is [`Fit::Unfit`], and what to do about that.
    pub fn misfit(&self, machine: &Machine) -> Option<String> {
        let (release, folder) = (self.release, self.folder().display());
        if machine.is_wsl && self.is_own() {
            return Some(format!("the HIP in {folder} cannot reach a GPU under WSL; install AMD's ROCm for WSL"));
        }
        let name = &machine.gpus.iter().find(|gpu| release.fit_for(gpu) == Fit::Unfit)?.name;
        let remedy = match setting(ROCM_SETTING) {
            Some(_) => format!("name another in {ROCM_SETTING}, or unset that and run `carmine setup`"),
            None => "run `carmine setup`, or install a newer ROCm".into(),
        };
        Some(format!("{name} needs ROCm {} or later, and {folder} has {release}; {remedy}", first_release(name)))
    }

    /// The processor that HIP is to take the GPU for: its own, unless HIP or rocBLAS knows only a twin.
    pub fn processor_for<'a>(&self, gpu: &'a Gpu) -> &'a str {
        let own = Some(gpu.name.as_str()).filter(|name| self.release.knows(name));
        let choices: Vec<&str> = own.into_iter().chain(self.release.twins_for(gpu)).collect();
        let targets = if choices.len() > 1 { self.rocblas_targets() } else { None }.unwrap_or_default();
        choices.iter().find(|&&name| targets.contains(name)).or(choices.first()).map_or(&gpu.name, |name| name)
    }
}

impl Gpu {
    /// Whether the kernel gives its waves too little room when it takes them off the GPU, which corrupts or hangs them.
    pub fn is_too_new_for_the_kernel(&self) -> bool {
        self.name == STRIX_HALO && self.property("cwsr_size") == Some(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_worst_gpu_decides() {
        let fit = |major, minor, gpus: &str| Release { major, minor }.fit(&Machine::with(gpus.split(',')));
        assert_eq!(fit(6, Some(3), "gfx1100,gfx942"), Fit::Native);
        assert_eq!(fit(6, Some(3), "gfx1100,gfx1153"), Fit::Adapted);
        assert_eq!(fit(6, Some(4), "gfx1152,gfx950"), Fit::Unfit);
        assert_eq!(fit(6, Some(1), "gfx1201"), Fit::Unfit);
        assert_eq!(
            [Some(1), Some(2), None].map(|minor| fit(7, minor, "gfx1151")),
            [Fit::Adapted, Fit::Native, Fit::Native]
        );
    }
}
