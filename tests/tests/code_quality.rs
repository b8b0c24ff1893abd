//! No kernel of the code-quality benchmark may cost more than the published figures say.
//!
//! llama.cpp's two back ends are too large a download for the tests, so `.ci/run` checks that suite by itself.

use anyhow::Result;
use carmine_tests::code_quality::{Figures, Suite};

#[test]
fn no_cuda_kernel_has_become_more_costly() -> Result<()> {
    Figures::published()?.check(&Suite::Kernels.measure())
}

#[test]
fn no_triton_kernel_has_become_more_costly() -> Result<()> {
    Figures::published()?.check(&Suite::Triton.measure())
}
