//! What NVIDIA's libnccl exports beside the generated list, which is mostly the host's side of the device API.

use super::config::Header;
use crate::export::Status;
use crate::prelude::*;

/// How `ncclCommProperties_t` begins.
#[repr(C)]
pub struct Properties {
    pub header: Header,
    pub rank: i32,
    pub ranks: i32,
    pub device: i32,
    /// The device's number among all the machine's.
    pub physical: i32,
}

exports! {
    "libnccl" from crate::nccl::entry:
    fn ncclCommQueryProperties(comm: ncclComm_t, props: *mut Properties) -> ncclResult_t;
}

refused! {
    "libnccl" -> ncclResult_t:
    ncclDevCommCreate ncclDevCommDestroy ncclGetCftDeviceLeInfo ncclGetLsaDevicePointer ncclGetLsaMultimemDevicePointer
    ncclGetMultimemDeviceLeInfo ncclGetMultimemDevicePointer ncclGetPeerDeviceLeInfo ncclGetPeerDevicePointer
    ncclGinBarrierCreateRequirement ncclGinInboxA2ACreateRequirement ncclGinOutboxCreateRequirement
    ncclLLA2ACreateRequirement ncclLsaBarrierCreateRequirement
}

/// Zero in the registers that return a number or a team of ranks.
#[repr(C)]
struct Nothing([i32; 3]);

impl Status for Nothing {
    const SUCCESS: Self = Self([0; 3]);

    fn of(_: &Error) -> Self {
        Self::SUCCESS
    }
}

/// For a function that returns nothing.
impl Status for () {
    const SUCCESS: Self = ();

    fn of(_: &Error) -> Self {}
}

refused! {
    "libnccl" -> Nothing:
    ncclLLA2ACalcSlots ncclResetDebugInit ncclResetDebugInitInternal ncclTeamCft ncclTeamCftMultimem ncclTeamLsa
    ncclTeamRail ncclTeamRankToLsa ncclTeamRankToWorld ncclTeamWorld
}
