//! The builds of ROCm that set-up can install, and which of them a machine needs.
//!
//! conda-forge's serves every distribution and never changes, but is HIP 6 and has no maths libraries. HIP 7 is only in
//! Debian's newest suites, so it is installed only where it is needed.

use anyhow::{Context, Result, bail, ensure};
use hip_backend::locate::{self, Fit, Hip, Machine, Release};

use crate::debian::{self, Packages};
use crate::shell::announce;
use crate::{Component, RATTLER, Source, install_all};

pub const ROCM_6: Component = Component {
    name: locate::SET_UP_6,
    title: "HIP 6.3.3",
    source: Source::Conda(&["hip-runtime-amd ==6.3.3", "rocr-runtime ==6.3.3", "rocm-device-libs ==6.4.3"]),
};
const RELEASE_OF_ROCM_6: Release = Release::new(6, 3);

pub const ROCM_7: Component = Component {
    name: locate::SET_UP_7,
    title: "HIP 7.2",
    source: Source::Debian(Packages {
        libraries: &["libamdhip64-7"],
        headers: &["libamdhip64-dev"],
        // So that `carmine emulate` runs a program that was built for HIP 6.
        aliases: &[("libamdhip64.so.6", "libamdhip64.so.7")],
    }),
};

/// The libraries work only with the HIP that they were built for, so this brings its own.
pub const ROCM_LIBRARIES: Component =
    Component { name: locate::SET_UP_LIBRARIES, title: "HIP 7.2 with ROCm's libraries", source: Source::RocmLibraries };

/// Installs a HIP that works on the machine, unless the system has one.
pub fn ensure_hip(machine: &Machine) -> Result<()> {
    if system_hips(machine).next().is_some() {
        return Ok(());
    }
    ensure!(!machine.is_wsl, "only AMD's own ROCm reaches a GPU under WSL; install its build for WSL");
    match RELEASE_OF_ROCM_6.fit(machine) {
        Fit::Native => {}
        Fit::Adapted => match install_all([&ROCM_7]) {
            Ok(()) => return Ok(()),
            Err(error) => announce("Using", format_args!("HIP 6, which Carmine adapts to this GPU ({error:#})")),
        },
        Fit::Unfit => {
            return install_all([&ROCM_7]).context("this GPU needs ROCm 7, from AMD or from your distribution");
        }
    }
    install_all([&RATTLER, &ROCM_6])
}

/// Installs HIP with its maths libraries, unless the system has them all.
pub fn ensure_libraries(machine: &Machine) -> Result<()> {
    if system_hips(machine).any(|hip| hip.missing_libraries().next().is_none()) {
        return Ok(());
    }
    if !can_install_libraries(machine) {
        bail!(
            "set-up takes the libraries from Debian, whose packages it cannot use here; install ROCm from AMD or from \
             your distribution, with its packages {}",
            library_manifest::ROCM.map(|library| library.name).join(", ")
        );
    }
    install_all([&ROCM_LIBRARIES])
}

pub fn can_install_libraries(machine: &Machine) -> bool {
    !machine.is_wsl && debian::mirror().is_some()
}

fn system_hips(machine: &Machine) -> impl Iterator<Item = Hip> {
    locate::system_hips().filter(|hip| hip.fit(machine) != Fit::Unfit)
}
