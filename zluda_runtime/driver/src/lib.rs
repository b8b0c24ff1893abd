//! `libcuda.so.1`: the CUDA driver API over HIP.
//!
//! A call comes in through [`export`], which has every symbol, and reaches a function of [`entry`], which converts its
//! arguments and results. Only those two layers read the program's pointers. Beneath them is the model, in safe Rust:
//! a [`Driver`] owns the devices and finds every object by its handle, and a context owns what was made in it.

mod argument_buffer;
mod c_library;
mod code;
mod context;
mod device;
mod driver;
mod entry;
mod error;
mod event;
mod export;
mod graph;
mod interop;
mod launch;
mod log;
mod memory;
mod process;
mod recent;
mod registry;
mod stream;
mod texture;

use driver::Driver;
