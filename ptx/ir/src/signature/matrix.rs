//! Warp-wide matrix instructions.

use ptx_parser::ScalarType::{self, B32, F16x2, F32, F64, U32};
use ptx_parser::instruction::matrix::Role::{A, Accumulator, B};
use ptx_parser::instruction::matrix::{self, Element, Form, FragmentAccess, MatrixOp, Multiply};

use super::Role::{self, Value, Vector};
use super::{Effects, Literal, Memory, Ordering, Participants, Signature, Subnormals, Uniformity};
use crate::matrix::Geometry;

pub fn signature(op: MatrixOp) -> Signature {
    let load = |memory| by_warp(Effects::load(memory, Ordering::Weak));
    let store = |memory| by_warp(Effects::store(memory, Ordering::Weak));
    let stride = || Value(U32).optional();
    match op {
        MatrixOp::Multiply(op) => multiply(op),
        MatrixOp::LoadFragment(access @ FragmentAccess { space, .. }) => {
            Signature::exact(accessed(access), [Role::load_address(space), stride()], load(Memory::of(space)))
        }
        MatrixOp::StoreFragment(access @ FragmentAccess { space, .. }) => {
            Signature::exact(None, [Role::store_address(space), accessed(access), stride()], store(Memory::of(space)))
        }
        MatrixOp::LoadTiles(access) => {
            Signature::exact(Vector(B32, access.count), [Role::load_address(access.space)], load(Memory::Shared))
        }
        MatrixOp::StoreTiles(access) => {
            let sources = [Role::store_address(access.space), Vector(B32, access.count)];
            Signature::exact(None, sources, store(Memory::Shared))
        }
        MatrixOp::TransposeTile => Signature::exact(Value(B32), [Value(B32)], by_warp(Effects::NONE)),
    }
}

fn by_warp(effects: Effects) -> Effects {
    Effects { participants: Participants::Warp, uniformity: Uniformity::Divergent, ..effects }
}

fn multiply(op: Multiply) -> Signature {
    let geometry = Geometry::new(op.form, op.shape, op.a);
    let matrices = [(A, op.a), (B, op.b), (Accumulator, op.c)].map(|(role, element)| fragment(geometry, role, element));
    let sparsity = match op.form {
        Form::Sparse => vec![Value(B32), Role::Literal(Literal::SparsitySelector(4 / geometry.metadata_lanes()))],
        Form::Dense | Form::Wmma => Vec::new(),
    };
    Signature {
        inexact: (!op.d.is_integer()).then(|| register_type(Accumulator, op.d)),
        subnormals: subnormals(op.a),
        ..Signature::exact(
            fragment(geometry, Accumulator, op.d),
            matrices.into_iter().chain(sparsity),
            by_warp(Effects::NONE),
        )
    }
}

fn accessed(access: FragmentAccess) -> Role {
    fragment(Geometry::new(Form::Wmma, access.shape, access.element), access.role, access.element)
}

fn fragment(geometry: Geometry, role: matrix::Role, element: Element) -> Role {
    Vector(register_type(role, element), geometry.registers(role, element))
}

fn register_type(role: matrix::Role, element: Element) -> ScalarType {
    use Element::{B1, BF16, E4M3, E5M2, F16, S4, S8, S32, TF32, U4, U8};
    match element {
        Element::F64 => F64,
        Element::F32 => F32,
        F16 if role == Accumulator => F16x2,
        B1 | U4 | S4 | U8 | S8 | S32 | E4M3 | E5M2 | F16 | BF16 | TF32 => B32,
    }
}

/// What a product of these factors needs.
pub fn subnormals(factor: Element) -> Subnormals {
    if matches!(factor, Element::BF16 | Element::TF32) { Subnormals::Keep } else { Subnormals::Either }
}
