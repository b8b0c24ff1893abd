//! CUDA's types, constants and functions, under their C names. The driver API is at the root.
//!
//! All of it is generated from the installed headers by `cargo xtask generate cuda-api`. Enums are open newtypes with
//! free constants, handles are numbers, and a record defined inside another is named `Outer_field`. A field named like
//! a Rust keyword ends in `_`, and one without a name is `anonymous`.
//!
//! # The lists of functions
//!
//! `driver_functions!(callback)` invokes `callback!` with one row for each function, and so do `runtime11_functions!`,
//! `runtime12_functions!` and `runtime13_functions!`. The types in a row must be in scope where it is expanded.
//!
//! ```text
//! fn cuMemcpyHtoD_v2(dstDevice: CUdeviceptr, srcHost: *const c_void, ByteCount: usize) -> CUresult,
//!     lookup "cuMemcpyHtoD" since 3020; per_thread cuMemcpyHtoD_v2_ptds since 7000;
//! ```
//!
//! `lookup` says how `cuGetProcAddress` finds the symbol. `per_thread` names its twin, in which the null stream is the
//! calling thread's. This pattern matches every list:
//!
//! ```text
//! $(fn $name:ident $parameters:tt -> $result:ty $(, lookup $lookup:literal since $since:literal)?;
//!   $(per_thread $twin:ident $(since $twin_since:literal)?;)?)*
//! ```

#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals, reason = "the names are CUDA's")]

#[macro_use]
mod declare;
#[cfg(test)]
#[macro_use]
mod header_check;

#[macro_use]
pub mod argument;
pub mod library_call;

#[macro_use]
mod driver {
    api!("driver");
    include!("generated/driver/functions.rs");
}
pub use driver::*;

/// The runtime API of CUDA 11.8.
#[cfg(any(feature = "runtime", test))]
#[macro_use]
pub mod runtime11 {
    use crate::driver::*;
    api!("runtime11");
    include!("generated/runtime11/functions.rs");
}

/// The runtime API of CUDA 12.9.
#[cfg(any(feature = "runtime", test))]
#[macro_use]
pub mod runtime12 {
    use crate::driver::*;
    api!("runtime12");
    include!("generated/runtime12/functions.rs");
}

/// The runtime API of CUDA 13.5.
#[cfg(any(feature = "runtime", test))]
#[macro_use]
pub mod runtime13 {
    use crate::driver::*;
    api!("runtime13");
    include!("generated/runtime13/functions.rs");
}

/// The types of the manifest's libraries. A complex number is a pair, and a half-precision one is its bits.
#[cfg(not(test))]
pub mod libraries {
    use crate::driver::*;
    api!("libraries");
}

#[cfg(test)]
mod tests {
    use crate::header_check::{Declarations, Function};

    macro_rules! functions {
        ($(fn $name:ident($($parameter:ident: $ty:ty),*) -> $result:ty
           $(, lookup $lookup:literal since $since:literal)?;
           $(per_thread $twin:ident $(since $twin_since:literal)?;)?)*) => {
            const FUNCTIONS: &[Function] = &[$(Function {
                symbols: &[stringify!($name), $(stringify!($twin))?],
                typedef: &[$(concat!("PFN_", $lookup, "_v", $since))?],
                parameters: &[$(stringify!($ty)),*],
                result: stringify!($result),
            }),*];
        };
    }

    macro_rules! declarations {
        ($module:ident, $list:ident) => {{
            use crate::$module::{ALIASES, ENUMERATORS, RECORDS, constants};
            $list!(functions);
            let constants = [constants().as_slice(), ENUMERATORS].concat();
            Declarations { aliases: ALIASES, constants, records: RECORDS, functions: FUNCTIONS }
        }};
    }

    #[test]
    fn the_driver_api_matches_its_headers() {
        let typedefs = ["", "EGL", "GL", "Profiler", "VDPAU"].map(|api| format!("#include <cuda{api}Typedefs.h>\n"));
        let source = [include_str!("../../../xtask/src/generate/cuda_api/driver.h"), &typedefs.concat()].concat();
        declarations!(driver, driver_functions).check(13, &source);
    }

    #[test]
    fn each_runtime_api_matches_its_headers() {
        let source = "#include <cuda.h>\n#include <cuda_runtime_api.h>\n";
        declarations!(runtime11, runtime11_functions).check(11, source);
        declarations!(runtime12, runtime12_functions).check(12, source);
        declarations!(runtime13, runtime13_functions).check(13, source);
    }
}
