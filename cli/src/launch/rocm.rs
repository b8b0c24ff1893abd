//! What a ROCm outside the system's library folders needs from the launcher.

use std::path::Path;

use anyhow::Result;
use hip_backend::locate::{CXX_RUNTIME, SYSTEM_FOLDERS};

use super::environment::Environment;

/// conda's HIP brings a newer libstdc++ than many systems have. A process can hold only one, and a C++ program would
/// load the system's before HIP has a say, so the newer one has to be there from the start.
pub fn preload_cxx_runtime(environment: &mut Environment, libraries: &Path) -> Result<()> {
    let bundled = libraries.join(CXX_RUNTIME);
    let system = SYSTEM_FOLDERS.iter().find_map(|folder| revision(&Path::new(folder).join(CXX_RUNTIME)));
    if revision(&bundled) <= system {
        return Ok(());
    }
    // RCCL needs the same of the compiler's support library, whose name shows no revision.
    let support = libraries.join("libgcc_s.so.1");
    if support.exists() && libraries.join("librccl.so.1").exists() {
        environment.preload(&support)?;
    }
    environment.preload(&bundled)
}

/// The 30 of a link to libstdc++.so.6.0.30.
fn revision(library: &Path) -> Option<u32> {
    library.canonicalize().ok()?.extension()?.to_str()?.parse().ok()
}
