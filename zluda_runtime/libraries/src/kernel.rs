//! Kernels of our own, in PTX that the driver compiles.

use std::ffi::CStr;
use std::ptr::null_mut;

use cuda_api::{CUkernel, CUlibrary};
use once_cell::sync::OnceCell;

use crate::driver::{cuLibraryGetKernel, cuLibraryLoadData};
use crate::prelude::*;

/// One that is loaded on first use, and serves every context.
pub struct Kernel(OnceCell<CUkernel>);

impl Kernel {
    pub const fn new() -> Self {
        Self(OnceCell::new())
    }

    /// Each of `words` is a placeholder in the template, and what takes its place.
    pub fn get<'a>(
        &self,
        name: &CStr,
        template: &str,
        words: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<CUkernel> {
        let load = || {
            let text = words.into_iter().fold(format!("{template}\0"), |text, (from, to)| text.replace(from, to));
            let (mut library, mut kernel, code) = (CUlibrary::NULL, CUkernel::NULL, text.as_ptr().cast());
            // SAFETY: the pointers lead to handles and strings, and the driver copies the text.
            unsafe {
                cuLibraryLoadData(&mut library, code, null_mut(), null_mut(), 0, null_mut(), null_mut(), 0)?;
                cuLibraryGetKernel(&mut kernel, library, name.as_ptr()).map(|()| kernel)
            }
        };
        self.0.get_or_try_init(load).copied()
    }
}
