//! Which ROCm is found, and which of several is taken.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use carmine_tests::{Launch, toolchain};
use tempfile::TempDir;

/// A home folder, and empty files in it that stand for libraries.
struct Home(TempDir);

impl Home {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn add(&self, file: &str) -> PathBuf {
        let file = self.path(file);
        fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(&file, "")).unwrap();
        file
    }

    fn add_hip(&self, folder: &str, release: &str) -> PathBuf {
        let file = self.add(&format!("{folder}/libamdhip64.so.{release}"));
        _ = symlink(&file, file.with_file_name(format!("libamdhip64.so.{}", &release[..1])));
        file
    }

    fn carmine(&self) -> Launch {
        let unset = ["CARMINE_ROCM", "ROCM_PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "XDG_CACHE_HOME"];
        unset.into_iter().fold(Launch::carmine(), Launch::env_remove).env("HOME", self.0.path()).env("PATH", "")
    }
}

/// What `doctor` says of a subject. It cannot go on to launch a kernel with these files.
fn finding(carmine: Launch, gpus: &str, subject: &str) -> String {
    let outcome = carmine.args(["doctor", "--emulate", gpus]).run();
    let line = outcome.stdout.lines().find(|line| line[7..].starts_with(subject));
    line.unwrap_or_else(|| panic!("{outcome}")).to_owned()
}

fn is_taken(carmine: Launch, gpus: &str, hip: &Path) -> bool {
    finding(carmine, gpus, "ROCm").starts_with(&format!("[ ok ] ROCm    {}", hip.display()))
}

/// A HIP in the system's own folders would come first.
fn system_has_rocm() -> bool {
    !finding(Home::new().carmine(), "gfx1100", "ROCm").contains("there is no ROCm")
}

#[test]
fn each_layout_is_found() {
    if system_has_rocm() {
        return;
    }
    for (folder, variable, value) in [
        ("fedora/lib64", "ROCM_PATH", "fedora"),
        ("store/clr/lib", "HIP_PATH", "store/clr"),
        (".nix-profile/lib", "UNUSED", ""),
        ("venv/lib/python3.12/site-packages/_rocm_sdk_core/lib", "VIRTUAL_ENV", "venv"),
        ("venv/lib/python3.12/site-packages/_rocm_sdk_core/lib", "PATH", "venv/bin"),
        ("venv/lib/python3.12/site-packages/_rocm_sdk_core/lib", "CARMINE_ROCM", "venv"),
        (".local/lib/python3.13/site-packages/_rocm_sdk_core/lib", "UNUSED", ""),
        ("target/_rocm_sdk_core/lib", "PYTHONPATH", "target"),
        ("conda/lib", "CONDA_PREFIX", "conda"),
    ] {
        let home = Home::new();
        let hip = home.add_hip(folder, "7");
        assert!(is_taken(home.carmine().env(variable, home.path(value)), "gfx1100", &hip), "{folder} by {variable}");
    }
}

#[test]
fn a_nix_profile_leads_to_the_store_and_a_wheel_to_its_libraries() {
    let home = Home::new();
    let hip = home.add_hip("store/clr/lib", "6.4.3");
    symlink(home.add("store/clr/bin/hipconfig"), home.add("profile/bin/ls").with_file_name("hipconfig")).unwrap();
    assert!(system_has_rocm() || is_taken(home.carmine().env("PATH", home.path("profile/bin")), "gfx1100", &hip));

    home.add_hip("packages/_rocm_sdk_core/lib", "7");
    let sonames = library_manifest::ROCM.map(|library| format!("lib{}.so.{}", library.file, library.versions[0]));
    for file in sonames.iter().map(String::as_str).chain(["rocblas/library/TensileLibrary_lazy_gfx1100.dat"]) {
        home.add(&format!("packages/_rocm_sdk_libraries_gfx110X_all/lib/{file}"));
    }
    let maths = |gpu| finding(home.carmine().env("CARMINE_ROCM", home.path("packages")), gpu, "Maths");
    assert_eq!(maths("gfx1100"), "[ ok ] Maths   rocBLAS, rocFFT, rocSOLVER, rocSPARSE, MIOpen, RCCL");
    assert!(maths("gfx942").starts_with("[warn] Maths   this rocBLAS was not built for gfx942"));
}

#[test]
fn the_hip_that_fits_the_gpu_is_taken() {
    if system_has_rocm() {
        return;
    }
    let home = Home::new();
    let system = home.add_hip("system/lib", "6.1.40091");
    let [six, seven] = [("6", "6.3.42134"), ("7", "7.2.53211")]
        .map(|(name, release)| home.add_hip(&format!(".cache/carmine/toolchain/rocm-{name}/lib"), release));
    let carmine = || home.carmine().env("ROCM_PATH", home.path("system"));
    for (gpus, hip) in [("gfx1100", &system), ("gfx1201", &six), ("gfx1151", &seven), ("gfx1100,gfx950", &seven)] {
        assert!(is_taken(carmine(), gpus, hip), "{gpus}");
    }

    let libraries = ".cache/carmine/toolchain/rocm-libraries/lib";
    let with_libraries = home.add_hip(libraries, "7.2.53211");
    for name in ["rocblas.so.5", "rocfft.so.0", "rocsolver.so.0"] {
        home.add(&format!("{libraries}/lib{name}"));
    }
    assert!(is_taken(carmine(), "gfx1100", &with_libraries));
}

#[test]
fn a_hip_that_is_too_old_is_named_by_doctor_and_by_the_driver() {
    let outcome = Launch::carmine().args(["doctor", "--emulate", "gfx950"]).run();
    let cause = format!("gfx950 needs ROCm 7.0 or later, and {} has 6.3", toolchain("rocm-6/lib").display());
    let failures: Vec<_> = outcome.stdout.lines().filter(|line| line.starts_with("[FAIL]")).collect();
    assert!(failures.len() == 2 && failures.iter().all(|line| line.contains(&cause)), "{outcome}");
}

#[test]
fn a_kernel_that_is_too_old_for_strix_halo_is_named() {
    let doctor = Launch::carmine().args(["doctor", "--emulate", "gfx1151"]);
    let outcome = doctor.env("CARMINE_EMULATE_KERNEL", "linux-6.12").succeeds();
    assert!(outcome.stdout.contains("[warn] Driver  this kernel leaves a gfx1151 too little room"), "{outcome}");
}

#[test]
fn setup_says_what_to_install_where_it_cannot() {
    let home = Home::new();
    let outcome = home.carmine().args(["setup", "--emulate", "gfx950"]).run();
    let says = ["needs ROCm 7", "no apt"].iter().all(|words| outcome.stderr.contains(words));
    assert!(system_has_rocm() || (outcome.status.code() == Some(1) && says), "{outcome}");
}

/// `script` gives the launcher a terminal.
#[test]
fn the_libraries_are_offered_once_after_a_program_has_missed_them() {
    let home = Home::new();
    let line = format!(
        "echo n | script -qec '{} run --emulate gfx1100 -- true'",
        carmine_tests::tree("bin/carmine").display()
    );
    let is_offered = || {
        let shell = Launch::plain("sh").env_remove("CARMINE_ROCM").env("XDG_CACHE_HOME", home.path(""));
        shell.args(["-c", &format!("{line} /dev/null")]).succeeds().stdout.contains("Install them now")
    };
    assert!(!is_offered());
    home.add("carmine/toolchain/libraries-wanted");
    assert_eq!([is_offered(), is_offered()], [!system_has_rocm(), false]);
}
