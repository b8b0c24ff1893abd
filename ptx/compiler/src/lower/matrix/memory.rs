//! Loads, stores and transposes fragments.

use ptx_ir::Operand;
use ptx_ir::matrix::{packed_stride, runs_along_lines};
use ptx_parser::instruction::matrix::{Form, FragmentAccess, TileAccess};

use super::layout::{Geometry, Place};
use super::register_type;
use crate::emit::{Emitter, I16, I32, Space, Type, Value, exactly};
use crate::lower::bits::pick_bytes;

pub fn load_fragment(e: &Emitter, access: FragmentAccess, operands: &[Operand]) {
    let (fragment, address, stride) = with_stride(operands);
    let FragmentAccess { role, element, .. } = access;
    let (pointers, piece) = pieces(e, access, address, stride);
    let ty = register_type(role, element);
    let loaded: Vec<_> = pointers.into_iter().map(|pointer| e.load(pointer, piece)).collect();
    let registers: Vec<_> = loaded.chunks((ty.bits() / piece.bits()) as usize).map(|parts| e.pack(parts)).collect();
    let count = geometry(access).registers(role, element) as usize;
    e.write_vector(fragment, &registers.into_iter().cycle().take(count).collect::<Vec<_>>());
}

pub fn store_fragment(e: &Emitter, access: FragmentAccess, operands: &[Operand]) {
    let (address, fragment, stride) = with_stride(operands);
    let FragmentAccess { role, element, .. } = access;
    let (pointers, piece) = pieces(e, access, address, stride);
    let ty = register_type(role, element);
    let registers = e.read_vector(fragment, ty, geometry(access).registers(role, element) as usize);
    let parts = registers.into_iter().flat_map(|it| e.unpack(e.bitcast(it, piece.vector(ty.bits() / piece.bits()))));
    pointers.into_iter().zip(parts).for_each(|(pointer, part)| e.store(pointer, part));
}

fn with_stride(operands: &[Operand]) -> (&Operand, &Operand, Option<&Operand>) {
    (&operands[0], &operands[1], operands.get(2))
}

fn geometry(access: FragmentAccess) -> Geometry {
    Geometry::new(Form::Wmma, access.shape, access.element)
}

/// Where this lane's share lies, in the order of its registers: in whole registers if memory runs along the lines,
/// and otherwise in single elements.
fn pieces<'c>(
    e: &Emitter<'c>,
    access: FragmentAccess,
    address: &Operand,
    stride: Option<&Operand>,
) -> (Vec<Value<'c>>, Type) {
    let (FragmentAccess { role, element, .. }, geometry) = (access, geometry(access));
    let (along_lines, run) = (runs_along_lines(access), geometry.run(role));
    let piece = Type::integer(if along_lines { register_type(role, element).bits() } else { element.bits() });

    let base = e.address(address, access.space);
    let stride = stride.map_or(e.constant(I32, packed_stride(access)), |it| e.read(it, I32));
    let pitch = e.lshr(e.mul(e.zext(stride, base.ty().as_integers()), element.bits()), 3);
    let advance = |pointer, line: Value<'c>, position: Value<'c>| {
        let (major, minor) = if along_lines { (line, position) } else { (position, line) };
        let pointer = e.offset(pointer, e.mul(e.zext(major, pitch.ty()), pitch));
        e.offset(pointer, e.lshr(e.mul(minor, element.bits()), 3))
    };
    let place = Place::new(e);
    let first = advance(base, place.quad, e.mul(place.member, run));
    let pointers = geometry.tiles(role).flat_map(|tile| {
        let starts = (0..run).step_by((piece.bits() / element.bits()) as usize);
        starts.map(move |start| (8 * tile.line, 4 * run * tile.along + start))
    });
    let pointers = pointers.map(|(line, position)| advance(first, e.constant(I32, line), e.constant(I32, position)));
    (pointers.collect(), piece)
}

pub fn load_tiles(e: &Emitter, access: TileAccess, operands: &[Operand]) {
    let [tiles, address] = exactly(operands);
    let piece = if access.transposed { I16 } else { I32 };
    let load = |pointers: Vec<_>| e.pack(&pointers.into_iter().map(|it| e.load(it, piece)).collect::<Vec<_>>());
    let own_row = own_row(e, access, address);
    e.write_vector(tiles, &tile_pieces(e, access, own_row).into_iter().map(load).collect::<Vec<_>>());
}

pub fn store_tiles(e: &Emitter, access: TileAccess, operands: &[Operand]) {
    let [address, tiles] = exactly(operands);
    let tiles = e.read_vector(tiles, if access.transposed { I16.vector(2) } else { I32 }, access.count as usize);
    for (pointers, tile) in tile_pieces(e, access, own_row(e, access, address)).into_iter().zip(tiles) {
        pointers.into_iter().zip(e.unpack(tile)).for_each(|(pointer, piece)| e.store(pointer, piece));
    }
}

/// The low word of a generic address in shared memory is its offset there.
fn own_row<'c>(e: &Emitter<'c>, access: TileAccess, address: &Operand) -> Value<'c> {
    e.trunc(e.address_of(e.address(address, access.space)), I32)
}

/// For each tile, where this lane's word is or, when transposed, its two halves. Lane `8t + r` knows row `r` of tile `t`.
fn tile_pieces<'c>(e: &Emitter<'c>, access: TileAccess, own_row: Value<'c>) -> Vec<Vec<Value<'c>>> {
    let Place { quad, member } = Place::new(e);
    let at = |tile: u32, row, column| {
        let start = e.shuffle(own_row, e.add(row, 8 * tile));
        e.offset(e.pointer(start, Space::Shared), e.mul(column, 2))
    };
    let pair = e.mul(member, 2);
    let pieces = |tile| match access.transposed {
        true => vec![at(tile, pair, quad), at(tile, e.add(pair, 1), quad)],
        false => vec![at(tile, quad, pair)],
    };
    (0..access.count).map(pieces).collect()
}

pub fn transpose<'c>(e: &Emitter<'c>, tile: Value<'c>) -> Value<'c> {
    let Place { quad, member } = Place::new(e);
    let holder = e.add(e.mul(member, 8), e.lshr(quad, 1));
    let rows = [holder, e.add(holder, 4)].map(|lane| e.shuffle(tile, lane));
    pick_bytes(e, rows, e.select(e.eq(e.and(quad, 1), 0), e.constant(I32, 0x0504_0100), 0x0706_0302))
}
