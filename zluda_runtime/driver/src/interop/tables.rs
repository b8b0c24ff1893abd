//! The export tables: arrays of functions that `cuGetExportTable` hands out by UUID.
//!
//! A slot that we do not know holds a function that names its table and slot and refuses. Slots past a table's stated
//! size do too, since runtimes do not all check the size.

use std::ffi::c_void;

use cuda_api::{CUresult, CUuuid};

use super::services;
use crate::error::Error;
use crate::export::guard;

const SLOTS: usize = 16;

#[repr(transparent)]
pub struct Table([*const c_void; SLOTS]);

// SAFETY: it holds the addresses of functions, and a size.
unsafe impl Sync for Table {}

impl Table {
    pub fn address(&'static self) -> *const c_void {
        self.0.as_ptr().cast()
    }

    pub fn slot(&self, index: usize) -> *const c_void {
        self.0[index]
    }
}

extern "C" fn unknown<const UUID: u128, const SLOT: usize>() -> CUresult {
    guard("cuGetExportTable", &|| Err(Error::unsupported(format!("slot {SLOT} of the table {UUID:032x}"))))
}

macro_rules! refusals {
    ($uuid:literal: $($slot:literal)*) => {
        [$(unknown::<$uuid, $slot> as *const c_void),*]
    };
}

/// A UUID is written as its bytes in memory order. `size` is what slot 0 holds, in bytes.
macro_rules! tables {
    ($($name:ident $uuid:literal { $(size: $size:literal,)? $($slot:literal => $function:ident,)* })*) => {
        $(pub static $name: Table = {
            let mut slots = refusals!($uuid: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
            $(slots[0] = std::ptr::without_provenance($size);)?
            $(slots[$slot] = services::$function as *const c_void;)*
            Table(slots)
        };)*

        pub fn find_table(id: &CUuuid) -> Option<&'static Table> {
            match u128::from_be_bytes(id.bytes.map(i8::cast_unsigned)) {
                $($uuid => Some(&$name),)*
                other => {
                    tracing::debug!("there is no export table {other:032x}");
                    None
                }
            }
        }
    };
}

tables! {
    SERVICES 0x6bd5fb6c_5bf4e74a_8987d939_12fd9df9 {
        size: 104,
        1 => load_module,
        2 => primary_context,
        6 => load_module,
        7 => notify,
        12 => notify,
    }
    TOOL_HOOKS 0xa094798c_2e742e74_93f20800_200c0a66 {
        size: 56,
        2 => call_switches,
        6 => event_switches,
    }
    CONTEXT_STORAGE 0xc693336e_1121df11_a8c368f3_55d89593 {
        0 => storage_put,
        1 => storage_remove,
        2 => storage_get,
    }
    HANDSHAKE 0xd4082055_bde6704b_8d34ba12_3c66e1f2 {
        size: 24,
        1 => handshake,
    }
    CONTEXT_CHECKS 0x263e8860_7cd26143_92f6bbd5_006dfa7e {
        size: 32,
        2 => check_context,
        3 => notify,
    }
    // Ours, for the maths libraries.
    LIBRARY_CALLS 0x6361726d_696e652d_6c696272_61727934 {
        size: 48,
        1 => enqueue_library_call,
        2 => has_finished,
        3 => launch_in_library_call,
        4 => has_backlog,
        5 => hip_device,
    }
    // These two only have to exist.
    TOOL_STORAGE 0x42d85a81_23f6cb47_8298f6e7_8a3aecdc {
        size: 32,
    }
    SINCE_13_4 0x21318c60_97143248_8ca641ff_7324c8f2 {
        size: 32,
    }
}
