//! What `doctor` finds by looking at the machine: its GPUs, kernel driver, ROCm and cache, and how they go together.

use std::fs;

use anyhow::{Result, anyhow, ensure};
use hip_backend::locate::{Hip, KFD, Machine, WSL_DEVICE};
use library_manifest::{LIBRARIES, ROCM};
use ptx_abi::Target;

use crate::installation::Installation;

/// What a check found, or an error that ends in what to do.
pub type Finding = Result<String>;

pub fn gpus(machine: &Machine, is_emulated: bool) -> Finding {
    if machine.is_wsl {
        return Ok(format!("behind {WSL_DEVICE}, under WSL"));
    }
    ensure!(
        machine.has_gpu(),
        "the kernel lists no AMD GPU; load the amdgpu module, give a container {KFD} and /dev/dri, or use --emulate"
    );
    let names: Vec<_> = machine.gpus.iter().map(|gpu| gpu.name.as_str()).collect();
    let errors: Vec<_> = names.iter().filter_map(|name| Some(name.parse::<Target>().err()?.to_string())).collect();
    ensure!(errors.len() < names.len(), "{}", errors.join("; "));
    Ok(if is_emulated { format!("{}, emulated", names.join(",")) } else { names.join(", ") })
}

pub fn rights(machine: &Machine) -> Finding {
    let device = if machine.is_wsl { WSL_DEVICE } else { KFD };
    machine.lack_of_rights().map_or(Ok(format!("{device} opens")), |lack| Err(anyhow!(lack)))
}

pub fn kernel_driver(machine: &Machine) -> Finding {
    if let Some(gpu) = machine.gpus.iter().find(|gpu| gpu.is_too_new_for_the_kernel()) {
        return Err(anyhow!(
            "this kernel leaves a {} too little room to save its waves in, so long kernels can hang; update to a \
             current Linux 6.12, 6.18 or later",
            gpu.name
        ));
    }
    Ok(if Machine::has_packaged_driver() { "AMD's amdgpu-dkms" } else { "the amdgpu of Linux" }.into())
}

pub fn rocm(machine: &Machine, hip: &Hip) -> Finding {
    hip.misfit(machine).map_or(Ok(()), |misfit| Err(anyhow!(misfit)))?;
    // The real file has the release in its name.
    let mut text = fs::canonicalize(&hip.path)?.display().to_string();
    for (gpu, processor) in machine.gpus.iter().map(|gpu| (gpu, hip.processor_for(gpu))) {
        if gpu.name != processor {
            text += &format!("; {} runs code for {processor}", gpu.name);
        }
    }
    Ok(text)
}

pub fn maths(machine: &Machine, hip: &Hip) -> Finding {
    let is_missing = |name| hip.missing_libraries().any(|library| library.name == name);
    let affected = LIBRARIES.into_iter().filter(|library| library.runs_on.iter().any(|it| is_missing(it.name)));
    let missing: Vec<_> = hip.missing_libraries().map(|library| library.title).collect();
    ensure!(
        missing.is_empty(),
        "missing for {}: {}; install ROCm's packages, or run `carmine setup --libraries`",
        affected.map(|library| library.title).collect::<Vec<_>>().join(", "),
        missing.join(", ")
    );
    let targets = hip.rocblas_targets();
    let lacks = |processor: &&str| targets.as_ref().is_some_and(|targets| !targets.contains(*processor));
    match machine.gpus.iter().map(|gpu| hip.processor_for(gpu)).find(lacks) {
        Some(processor) => Err(anyhow!("this rocBLAS was not built for {processor}; cuBLAS needs a ROCm that was")),
        None => Ok(ROCM.map(|library| library.title).join(", ")),
    }
}

pub fn cache() -> Finding {
    let Some(cache) = Installation::find()?.settings()?.cache() else { return Ok("off".into()) };
    let folder = cache.folder.display();
    cache.check_writable().map_err(|error| anyhow!("{folder}: {error}; set CARMINE_CACHE_DIR to a folder of yours"))?;
    Ok(format!("{folder}, {} kernels", cache.usage()?.kernels))
}
