//! Stream memory operations: writing a word, and waiting for one.

use cuda_api::*;
use hip_backend::{Comparison, Word};

use super::Stream;
use crate::error::Result;

#[derive(Clone, Copy)]
pub enum WordOperation {
    Write { address: u64, word: Word },
    Wait { address: u64, comparison: Comparison, word: Word },
}

impl WordOperation {
    /// As an item of a batch.
    pub fn record(self) -> CUstreamBatchMemOpParams {
        let (operation, address, word, flags) = match self {
            Self::Write { address, word } => {
                ([CU_STREAM_MEM_OP_WRITE_VALUE_32, CU_STREAM_MEM_OP_WRITE_VALUE_64], address, word, 0)
            }
            Self::Wait { address, comparison, word } => {
                let flags = match comparison {
                    Comparison::AtLeast => CU_STREAM_WAIT_VALUE_GEQ,
                    Comparison::Equal => CU_STREAM_WAIT_VALUE_EQ,
                    Comparison::And => CU_STREAM_WAIT_VALUE_AND,
                    Comparison::Nor => CU_STREAM_WAIT_VALUE_NOR,
                };
                ([CU_STREAM_MEM_OP_WAIT_VALUE_32, CU_STREAM_MEM_OP_WAIT_VALUE_64], address, word, flags.0)
            }
        };
        let (operation, value) = match word {
            Word::U32(value) => (operation[0], value.into()),
            Word::U64(value) => (operation[1], value),
        };
        // A write is laid out like a wait.
        let mut record = CUstreamBatchMemOpParams::default();
        record.waitValue.operation = operation;
        record.waitValue.address = address;
        record.waitValue.anonymous.value64 = value;
        record.waitValue.flags = flags;
        record
    }

    pub(super) fn submit(self, stream: &Stream) -> Result<()> {
        match self {
            Self::Write { address, word } => Ok(stream.hip.write_word(address, word)?),
            Self::Wait { address, comparison: Comparison::AtLeast, word } => wait_cyclic(stream, address, word),
            Self::Wait { address, comparison, word } => Ok(stream.hip.wait_word(address, comparison, word)?),
        }
    }
}

/// CUDA's "at least" is cyclic, so that a counter may wrap. HIP's is not, and its releases differ on the sign.
fn wait_cyclic(stream: &Stream, address: u64, word: Word) -> Result<()> {
    let (name, value) = match word {
        Word::U32(value) => ("carmine_wait_32", value.into()),
        Word::U64(value) => ("carmine_wait_64", value),
    };
    stream.run_builtin(name, 1, 1, [address, value])
}
