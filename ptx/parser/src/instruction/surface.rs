//! Surface loads, stores, reductions and queries.

use super::atomic::Operation;
use super::texture::Geometry::{self, Line, Lines, Plane, Planes, Volume};
use super::texture::{self, Query};
use super::{DecodeError, Decoded, Modifiers, ensure, memory};
use crate::ScalarType::{self, B8, B16, B32, B64, S32, S64, U32, U64};
use crate::keyword::keywords;

pub const OPCODES: &[&str] = &["suld", "sust", "sured", "suq"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SurfaceOp {
    /// `suld d, [surface, coordinates]`
    Load(Access),
    /// `sust [surface, coordinates], c`
    Store(Access),
    /// `sured [surface, coordinates], c`
    Reduce(Operation, Access),
    /// `suq d, [surface]`
    Query(Query),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// `.p`: the first coordinate counts texels and not bytes, and the surface's format says what the data is.
    pub formatted: bool,
    pub geometry: Geometry,
    pub ty: ScalarType,
    pub lanes: u32,
    pub outside: Outside,
    /// `.cg`, `.cv` or `.wt`: it passes the cache that other multiprocessors cannot see.
    pub coherent: bool,
}

keywords! {
    /// What an access outside the surface does.
    pub enum Outside {
        Trap = "trap",
        Clamp = "clamp",
        Zero = "zero",
    }
}

pub(super) fn decode(opcode: &str, modifiers: &mut Modifiers) -> Decoded<SurfaceOp> {
    let formatted = modifiers.contains("p");
    match opcode {
        "suld" => {
            ensure(!formatted, "PTX has no formatted load")?;
            access(&[B8, B16, B32, B64], modifiers).map(SurfaceOp::Load)
        }
        "sust" => access(if formatted { &[B32] } else { &[B8, B16, B32, B64] }, modifiers).map(SurfaceOp::Store),
        "sured" => {
            use Operation::{Add, And, Max, Min, Or};
            let operation = modifiers.one_of(&[Add, Min, Max, And, Or])?;
            let types: &[_] = match (operation, formatted) {
                (Min | Max, true) => &[B32, B64],
                (Min | Max, false) => &[U32, S32, U64, S64],
                (Add, false) => &[U32, S32, U64],
                _ => &[B32],
            };
            let access = access(types, modifiers)?;
            ensure(access.lanes == 1, "a reduction takes no vector")?;
            Ok(SurfaceOp::Reduce(operation, access))
        }
        "suq" => {
            let query = texture::query(modifiers)?;
            ensure(query.is_size() || matches!(query, Query::Layers | Query::Layout), "a surface has no sampler")?;
            Ok(SurfaceOp::Query(query))
        }
        _ => Err(DecodeError::Opcode),
    }
}

fn access(types: &[ScalarType], modifiers: &mut Modifiers) -> Decoded<Access> {
    let formatted = modifiers.flag("p");
    if !formatted {
        modifiers.expect("b")?;
    }
    let geometry = modifiers.one_of(&[Line, Plane, Volume, Lines, Planes])?;
    let (ty, lanes) = (modifiers.one_of(types)?, memory::lanes(modifiers));
    ensure(lanes <= 4 && ty.bits() * lanes <= 128, "a texel has at most four channels and 16 bytes")?;
    let cache = modifiers.take_with(|word| match word {
        "ca" | "wb" | "cs" => Some(false),
        "cg" | "cv" | "wt" => Some(true),
        _ => None,
    });
    let outside = modifiers.optional().unwrap_or(Outside::Trap);
    Ok(Access { formatted, geometry, ty, lanes, outside, coherent: cache == Some(true) })
}
