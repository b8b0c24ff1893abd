//! What NVIDIA's libcufft exports beside the generated list.

use crate::prelude::*;

// Those that hand out NVIDIA's device code, and those that no header declares.
refused! {
    "libcufft" -> cufftResult:
    __cufftXtSetJITCallback_12_7 cufftDebug cufftDescriptionCreate cufftDescriptionDestroy cufftDescriptionGetTraitInt64
    cufftDescriptionSetTraitInt64 cufftDeviceCreate cufftDeviceDestroy cufftDeviceGetDatabaseStr
    cufftDeviceGetDatabaseStrSize cufftDeviceGetDeviceFunctionTraitInt64 cufftDeviceGetDeviceFunctions
    cufftDeviceGetLTOIRSizes cufftDeviceGetLTOIRs cufftDeviceGetNumDeviceFunctions cufftDeviceGetNumLTOIRs
    cufftDeviceGetSemanticVersion cufftDeviceGetVersion cufftDeviceIsSupported cufftXtMakePlanGuru64
    cufftEnterCS cufftLeaveCS cufftMakePlanGuru64
}
