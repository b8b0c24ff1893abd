//! Makes a ptxas that the program runs keep the PTX in its cubin.
//!
//! A program names ptxas by any path, but its child inherits this library. So the child starts itself again, with the
//! option for line information.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::compilers::KEEPS_PTX;

/// This would drop the PTX again. Triton passes it when told to leave line information out.
const DROPS_PTX: [&str; 2] = ["-suppress-debug-info", "--suppress-debug-info"];

/// Returns if this process is no ptxas, keeps the PTX already, or cannot be started again.
pub fn restart_to_keep_ptx() {
    let Ok(path) = env::current_exe() else { return };
    // Triton also ships `ptxas-blackwell`.
    if !path.file_name().is_some_and(|name| name == "ptxas" || name.as_bytes().starts_with(b"ptxas-")) {
        return;
    }
    let given: Vec<OsString> = env::args_os().collect();
    let Some((name, given)) = given.split_first() else { return };
    let mut options: Vec<_> = given.iter().filter(|option| !DROPS_PTX.iter().any(|it| option == it)).cloned().collect();
    if !options.iter().any(|option| KEEPS_PTX.iter().any(|it| it.to_bytes() == option.as_bytes())) {
        options.insert(0, KEEPS_PTX[0].to_string_lossy().as_ref().into());
    }
    if options != given {
        // If this fails, the driver says that the cubin has no PTX.
        let _ = Command::new(path).arg0(name).args(options).exec();
    }
}
