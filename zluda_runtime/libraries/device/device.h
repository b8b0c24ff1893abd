// What the libraries' own kernels are written with, in place of CUDA's headers.

#pragma once

#define DEVICE __attribute__((device)) inline
#define SHARED __attribute__((shared))

// A kernel takes one struct, which a `#[repr(C)]` struct mirrors on the host.
#define KERNEL extern "C" __attribute__((global)) void

using i8 = signed char;
using i32 = int;
using i64 = long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long;
using f16 = _Float16;
using bf16 = __bf16;
using f32 = float;
using f64 = double;

DEVICE u32 thread_in_block() { return __nvvm_read_ptx_sreg_tid_x(); }

DEVICE u64 thread_in_grid() {
    return u64(__nvvm_read_ptx_sreg_ctaid_x()) * __nvvm_read_ptx_sreg_ntid_x() + thread_in_block();
}

DEVICE u64 threads_in_grid() { return u64(__nvvm_read_ptx_sreg_nctaid_x()) * __nvvm_read_ptx_sreg_ntid_x(); }

// Calls `body` with each index below `count`, however many threads the grid has.
template <class Body>
DEVICE void for_each(u64 count, Body body) {
    for (u64 index = thread_in_grid(); index < count; index += threads_in_grid()) body(index);
}
