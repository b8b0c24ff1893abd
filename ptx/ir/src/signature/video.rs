//! Dot products and the video instructions.

use ptx_parser::ScalarType::B32;
use ptx_parser::instruction::video::{VideoKind, VideoOp};

use super::Role::{Addend, Combined, Factor, Lanes, Merged, Part, Value};
use super::{Effects, Signature};

pub fn signature(op: VideoOp) -> Signature {
    let (result, sources) = match op.kind {
        VideoKind::DotBytes | VideoKind::DotHalves { .. } => return Signature::lane_wise(B32, &[B32; 3]),
        VideoKind::Scalar { then: None, .. } => (Part, [Part, Part, Merged]),
        VideoKind::Scalar { then: Some(_), .. } => (Part, [Part, Part, Combined]),
        VideoKind::MultiplyAdd { plus_one, .. } => (Value(B32), [Factor, Factor, Addend { plus_one }]),
        VideoKind::Simd { lanes, .. } => (Lanes(lanes), [Lanes(lanes), Lanes(lanes), Value(B32)]),
    };
    Signature::exact(result, sources, Effects::NONE)
}
