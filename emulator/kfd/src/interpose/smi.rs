//! ROCm SMI, which RCCL asks for the firmware's version. It reads much of sysfs that is not emulated, and would either
//! complain on stderr or describe the machine's real GPUs.

use super::hidden;
use crate::settings;

const INIT_ERROR: u32 = 8;

#[unsafe(no_mangle)]
unsafe extern "C" fn rsmi_init(flags: u64) -> u32 {
    if settings::get().is_some() {
        return INIT_ERROR;
    }
    // SAFETY: the type is the header's, and it takes a number.
    unsafe { hidden!(c"librocm_smi64.so.7", rsmi_init: unsafe extern "C" fn(u64) -> u32)(flags) }
}
