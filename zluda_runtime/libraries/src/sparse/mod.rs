//! libcusparse. See docs/libraries/cusparse.md.
//!
//! Descriptors are host records, of which a call takes copies. rocSPARSE is told of a matrix only when the call runs,
//! so a program may rebind or destroy its descriptors at any time, and skip any stage that CUDA lets it skip. Its
//! buffers are left unused.
//!
//! Every [`Address`](element::Address) comes from a program, which has promised that it suits the sizes given with it,
//! or from a [`Job`](job::Job). That is what makes the calls of rocSPARSE and the launches here sound.

mod cholesky;
mod conversions;
mod dense;
mod descriptors;
mod element;
mod exports;
mod forwards;
mod handle;
mod infos;
mod job;
mod matrix;
mod products;
mod properties;
mod release;
mod sampled;
mod sorted;
mod spgemm;
mod triangular;
mod vectors;

pub use properties::MatDescr;

/// Every entry point, under its C name.
pub mod entry {
    pub use super::cholesky::entry::*;
    pub use super::conversions::entry::*;
    pub use super::dense::entry::*;
    pub use super::descriptors::entry::*;
    pub use super::forwards::entry::*;
    pub use super::handle::entry::*;
    pub use super::infos::entry::*;
    pub use super::products::entry::*;
    pub use super::properties::entry::*;
    pub use super::release::{newest::*, timeless::*};
    pub use super::sampled::entry::*;
    pub use super::spgemm::entry::*;
    pub use super::triangular::entry::*;
    pub use super::vectors::entry::*;
}

/// What a program is told that a buffer needs. Some take a null one, which is what zero would get them, for a question.
const BUFFER_SIZE: usize = 256;
