//! Texture reads and queries.

use ptx_parser::ScalarType::{B32, F16, F16x2, F32, Pred, S32};
use ptx_parser::instruction::texture::{Method, Read, TextureOp};

use super::Role::{Axes, Handle, Offsets, Place, Value, Vector};
use super::{Effects, Memory, Ordering, Signature};

pub fn signature(op: TextureOp) -> Signature {
    match op {
        TextureOp::Read(op) => read(op),
        TextureOp::Query { has_level, .. } => query(has_level),
        TextureOp::IsType(_) => Signature::exact(Value(Pred), [Handle { may_have_brackets: false }], descriptor()),
    }
}

pub fn query(has_level: bool) -> Signature {
    let sources = [Handle { may_have_brackets: true }].into_iter().chain(has_level.then_some(Value(S32)));
    Signature::exact(Value(B32), sources, descriptor())
}

fn descriptor() -> Effects {
    Effects::load(Memory::Constant, Ordering::Weak)
}

fn read(Read { method, geometry, ty, integer_coordinates }: Read) -> Signature {
    let coordinate = if integer_coordinates { S32 } else { F32 };
    let mut sources = vec![Place(geometry, coordinate)];
    match method {
        Method::Base | Method::Gather(_) => {}
        Method::Level => sources.push(Value(coordinate)),
        Method::Gradient => sources.extend([Axes(geometry, F32), Axes(geometry, F32)]),
    }
    sources.extend((!geometry.is_cube()).then_some(Offsets(geometry)));
    // A depth to compare with.
    sources.push(Value(F32).optional());
    let texel = Vector(if ty == F16 { F16 } else { B32 }, if ty == F16x2 { 2 } else { 4 });
    Signature {
        inexact: ty.is_float().then_some(ty),
        ..Signature::exact(texel.or_pair(), sources, Effects::load(Memory::Global, Ordering::Weak))
    }
}
