//! What texture and surface instructions share: finding the descriptor, and answering questions about it.

use std::mem::offset_of;

use ptx_abi::services::Service;
use ptx_abi::texture::{self, Edge, IS_REFERENCE, PAGE_LENGTH, Shape};
use ptx_ir::{Base, Operand};
use ptx_parser::instruction::texture::{Geometry, Query};

use crate::emit::{Emitter, I8, I32, I64, Space, Type, Value, exactly};

/// A pointer to a [`texture::Descriptor`].
#[derive(Clone, Copy)]
pub struct Descriptor<'c>(pub Value<'c>);

/// The operand `[handle, {layer, x, y, z}]`.
pub struct Place<'c> {
    pub descriptor: Descriptor<'c>,
    /// Zero unless the geometry has layers.
    pub layer: Value<'c>,
    /// Zeros follow those that the geometry has.
    pub axes: [Value<'c>; 4],
}

impl<'c> Place<'c> {
    pub fn read(e: &Emitter<'c>, operand: &Operand, geometry: Geometry, ty: Type) -> Self {
        let Operand::Tuple(parts) = operand else { unreachable!("{operand} has no coordinates") };
        let [handle, coordinates] = exactly(parts);
        let (layer, axes) = match coordinates.elements() {
            [layer, axes @ ..] if geometry.is_layered() => (e.read(layer, I32), axes),
            axes => (e.zero(I32), axes),
        };
        Self { descriptor: Descriptor::find(e, handle), layer, axes: read_axes(e, axes, geometry, ty) }
    }
}

/// One value for each axis, then zeros. PTX pads vectors with elements that it ignores.
pub fn read_axes<'c>(e: &Emitter<'c>, operands: &[Operand], geometry: Geometry, ty: Type) -> [Value<'c>; 4] {
    let mut axes = [e.zero(ty); 4];
    for (axis, operand) in axes.iter_mut().zip(&operands[..geometry.axes()]) {
        *axis = e.read(operand, ty);
    }
    axes
}

impl<'c> Descriptor<'c> {
    /// From the name of a reference or a register with a handle, in brackets or not.
    pub fn find(e: &Emitter<'c>, handle: &Operand) -> Self {
        match handle.as_base() {
            Some(Base::Register(register)) => Self::of_handle(e, e.read(&register.into(), I32)),
            Some(Base::Variable(reference)) => Self(e.offset(e.arguments(), e.reference_offset(reference))),
            _ => unreachable!("{handle} is no handle"),
        }
    }

    fn of_handle(e: &Emitter<'c>, handle: Value<'c>) -> Self {
        let directory = e.pointer(e.service(Service::Descriptors), Space::Constant);
        let entry = e.mul(e.urem(e.udiv(handle, PAGE_LENGTH), PAGE_LENGTH), 8);
        let page = e.pointer(e.load(e.offset(directory, entry), I64), Space::Constant);
        let object = e.offset(page, e.mul(e.urem(handle, PAGE_LENGTH), texture::Descriptor::BYTES));
        if e.references().next().is_none() {
            return Self(object);
        }
        Self(e.select(e.uge(handle, IS_REFERENCE), e.offset(e.arguments(), e.and(handle, !IS_REFERENCE)), object))
    }

    fn field(self, e: &Emitter<'c>, offset: usize, ty: Type) -> Value<'c> {
        e.load(e.offset(self.0, offset as u32), ty)
    }

    fn byte(self, e: &Emitter<'c>, offset: usize) -> Value<'c> {
        e.zext(self.field(e, offset, I8), I32)
    }

    pub fn address(self, e: &Emitter<'c>) -> Value<'c> {
        self.field(e, offset_of!(texture::Descriptor, address), I64)
    }

    pub fn pitch(self, e: &Emitter<'c>) -> Value<'c> {
        self.field(e, offset_of!(texture::Descriptor, pitch), I32)
    }

    pub fn size(self, e: &Emitter<'c>) -> [Value<'c>; 3] {
        [0, 4, 8].map(|axis| self.field(e, offset_of!(texture::Descriptor, size) + axis, I32))
    }

    pub fn texel_shift(self, e: &Emitter<'c>) -> Value<'c> {
        self.byte(e, offset_of!(texture::Descriptor, texel_shift))
    }

    pub fn is_signed(self, e: &Emitter<'c>) -> Value<'c> {
        e.eq(self.byte(e, offset_of!(texture::Descriptor, encoding)), texture::Encoding::Signed as u32)
    }

    fn has_shape(self, e: &Emitter<'c>, shape: Shape) -> Value<'c> {
        e.eq(self.byte(e, offset_of!(texture::Descriptor, shape)), shape as u32)
    }

    pub fn is_surface(self, e: &Emitter<'c>) -> Value<'c> {
        e.ne(self.byte(e, offset_of!(texture::Descriptor, is_surface)), 0)
    }

    pub fn answer(self, e: &Emitter<'c>, query: Query, level: Value<'c>) -> Value<'c> {
        let last_level = self.byte(e, offset_of!(texture::Descriptor, last_level));
        let edge = |axis: usize| {
            // PTX's order is wrap, mirror, OpenGL's clamp, edge, border.
            let numbers = [(Edge::Mirror, 1), (Edge::Clamp, 3), (Edge::Border, 4)];
            let table = numbers.iter().map(|&(edge, number)| number << (8 * edge as u32)).sum::<u32>();
            let edge = self.byte(e, offset_of!(texture::Descriptor, edges) + axis);
            e.and(e.lshr(e.constant(I32, table), e.mul(edge, 8)), 0xff)
        };
        let size = |axis: usize| e.select(e.uge(last_level, level), self.reported_size(e, level)[axis], 0);
        match query {
            Query::Width => size(0),
            Query::Height => size(1),
            Query::Depth => size(2),
            Query::Layers => self.layers(e),
            Query::Levels => e.add(last_level, 1),
            Query::Normalized => self.byte(e, offset_of!(texture::Descriptor, normalized)),
            Query::Filter => self.byte(e, offset_of!(texture::Descriptor, linear)),
            Query::EdgeX => edge(0),
            Query::EdgeY => edge(1),
            Query::EdgeZ => edge(2),
            // A surface is always an array, whose layout is not the program's to know.
            Query::Samples | Query::Layout => e.zero(I32),
        }
    }

    /// A cube counts as one, and an array without layers has none.
    fn layers(self, e: &Emitter<'c>) -> Value<'c> {
        let [_, _, slices] = self.size(e);
        let layers = e.select(self.has_shape(e, Shape::Cube), e.udiv(slices, 6), slices);
        e.mul(layers, self.byte(e, offset_of!(texture::Descriptor, is_layered)))
    }

    /// The hardware reports the layers in place of the first axis that the texture lacks, and zeros after that.
    fn reported_size(self, e: &Emitter<'c>, level: Value<'c>) -> [Value<'c>; 3] {
        let halved = |size| e.apply("llvm.umax", &[e.lshr(size, e.and(level, 31)), e.constant(I32, 1)]);
        let [width, height, depth] = self.size(e).map(|size| e.select(e.ne(size, 0), halved(size), 0));
        let is_row = e.or(self.has_shape(e, Shape::Buffer), self.has_shape(e, Shape::Line));
        let depth = e.select(self.has_shape(e, Shape::Volume), depth, self.layers(e));
        [width, e.select(is_row, self.layers(e), height), e.select(is_row, e.zero(I32), depth)]
    }
}
