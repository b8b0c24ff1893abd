//! Texture reads and queries. The sampler itself is in `ptx/compiler/device/texture.cpp`.

use ptx_abi::texture::{IS_REFERENCE, Shape};
use ptx_ir::Operand;
use ptx_parser::instruction::texture::{Geometry, Method, Read, TextureOp};
use ptx_parser::{OpaqueType, ScalarType};

use super::descriptor::{Descriptor, Place, read_axes};
use crate::emit::{Emitter, F16, F32, I1, I32, Type, Value, exactly};

pub fn lower(e: &Emitter, op: &TextureOp, operands: &[Operand]) {
    match *op {
        TextureOp::Read(op) => read(e, op, operands),
        TextureOp::Query { query, has_level: false } => {
            let [d, a] = exactly(operands);
            e.write(d, Descriptor::find(e, a).answer(e, query, e.zero(I32)))
        }
        TextureOp::Query { query, has_level: true } => {
            let [d, a, level] = exactly(operands);
            e.write(d, Descriptor::find(e, a).answer(e, query, e.read(level, I32)))
        }
        TextureOp::IsType(ty) => {
            let [p, a] = exactly(operands);
            // An object has none of the three types.
            let is_reference = e.uge(e.read(a, I32), IS_REFERENCE);
            let is_surface = Descriptor::find(e, a).is_surface(e);
            let matches = match ty {
                OpaqueType::Texture => e.not(is_surface),
                OpaqueType::Surface => is_surface,
                OpaqueType::Sampler => e.zero(I1),
            };
            e.write(p, e.and(is_reference, matches))
        }
    }
}

fn read(e: &Emitter, op: Read, operands: &[Operand]) {
    let required = match op.method {
        Method::Base | Method::Gather(_) => 2,
        Method::Level => 3,
        Method::Gradient => 4,
    };
    let (required, optional) = operands.split_at(required);
    let ty = if op.integer_coordinates { I32 } else { F32 };
    let (place, offsets) = (Place::read(e, &required[1], op.geometry, ty), offsets(e, op, optional));
    let texel = match op.integer_coordinates {
        true => fetch(e, op, &place, offsets, required.get(2)),
        false => sample(e, op, &place, offsets, &required[2..]),
    };

    let [d, is_resident] = required[0].results();
    let halves = || e.fptrunc(e.bitcast(texel, F32.vector(4)), F16.vector(4));
    let values = match op.ty {
        ScalarType::F16 => halves(),
        ScalarType::F16x2 => e.bitcast(halves(), I32.vector(2)),
        _ => texel,
    };
    e.write_vector(d, &e.unpack(values));
    e.write(is_resident, e.constant(I1, true))
}

/// Offsets are a vector. A scalar after them is a depth to compare with, and the hardware ignores that unless the
/// texture has a depth format, which only a graphics API can give it.
fn offsets<'c>(e: &Emitter<'c>, op: Read, optional: &[Operand]) -> [Value<'c>; 4] {
    let offsets = match optional {
        [Operand::Vector(offsets), ..] if !op.geometry.is_cube() => offsets,
        _ => return [e.zero(I32); 4],
    };
    let unused_bits = if matches!(op.method, Method::Gather(_)) { 26 } else { 28 };
    read_axes(e, offsets, op.geometry, I32).map(|offset| e.ashr(e.shl(offset, unused_bits), unused_bits))
}

fn shape<'c>(e: &Emitter<'c>, op: Read) -> Value<'c> {
    let shape = match op.geometry {
        Geometry::Line if op.integer_coordinates => Shape::Line,
        Geometry::Lines => Shape::Line,
        // At y = 0, where a border takes half of the weight.
        Geometry::Line => Shape::Plane,
        Geometry::Plane | Geometry::Planes => Shape::Plane,
        Geometry::Volume => Shape::Volume,
        Geometry::Cube | Geometry::Cubes => Shape::Cube,
    };
    e.constant(I32, shape as u32)
}

fn fetch<'c>(
    e: &Emitter<'c>,
    op: Read,
    place: &Place<'c>,
    offsets: [Value<'c>; 4],
    level: Option<&Operand>,
) -> Value<'c> {
    let mut at = place.axes;
    if op.geometry.is_layered() {
        at[2] = place.layer;
    }
    let mut arguments = vec![place.descriptor.0, shape(e, op), e.add(e.pack(&at), e.pack(&offsets))];
    arguments.extend(level.map(|level| e.read(level, I32)));
    call(e, if level.is_some() { "carmine_fetch_level" } else { "carmine_fetch" }, &arguments)
}

/// `detail` is the level, the two gradients, or nothing.
fn sample<'c>(e: &Emitter<'c>, op: Read, place: &Place<'c>, offsets: [Value<'c>; 4], detail: &[Operand]) -> Value<'c> {
    let offsets = e.to_bits(e.trunc(e.pack(&offsets), Type::integer(8).vector(4)));
    let mut arguments = vec![place.descriptor.0, shape(e, op), e.pack(&place.axes), place.layer, offsets];
    let function = match op.method {
        Method::Base => "carmine_sample",
        Method::Level => {
            arguments.push(e.read(&detail[0], F32));
            "carmine_sample_level"
        }
        Method::Gradient => {
            for gradient in detail {
                arguments.push(e.pack(&read_axes(e, gradient.elements(), op.geometry, F32)));
            }
            "carmine_sample_gradient"
        }
        Method::Gather(channel) => {
            arguments.push(e.constant(I32, channel as u32));
            "carmine_gather"
        }
    };
    call(e, function, &arguments)
}

/// The channels come back through memory, which ends up as four registers, so that unused ones cost nothing.
fn call<'c>(e: &Emitter<'c>, function: &str, arguments: &[Value<'c>]) -> Value<'c> {
    let results = e.in_prologue(|| e.allocate(I32, 4, 4));
    e.call_library(function, &[], &[&[results], arguments].concat());
    e.pack(&[0, 4, 8, 12].map(|offset| e.load(e.offset(results, offset), I32)))
}
