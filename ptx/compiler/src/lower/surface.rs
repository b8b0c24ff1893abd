//! Surface accesses, which are plain ones once the coordinates have been checked.

use ptx_abi::services::Fault;
use ptx_ir::Operand;
use ptx_parser::instruction::atomic::Operation;
use ptx_parser::instruction::surface::{Access, Outside, SurfaceOp};

use super::descriptor::{Descriptor, Place};
use crate::emit::{Among, Emitter, I32, I64, Ordering, Space, Type, Update, Value, built, exactly};

pub fn lower(e: &Emitter, op: &SurfaceOp, operands: &[Operand]) {
    let [first, second] = exactly(operands);
    match *op {
        SurfaceOp::Load(access) => {
            let (target, ty) = (Target::find(e, access, second), Type::from(access.ty).vector(access.lanes));
            let load = || {
                let value = e.load(target.pointer, ty);
                qualify_last(e, access);
                value
            };
            e.write_vector(first, &e.unpack(e.choose(target.is_inside, load, || e.zero(ty))))
        }
        SurfaceOp::Store(access) => {
            let mut values = e.read_vector(second, access.ty, access.lanes as usize);
            let Target { descriptor, pointer, is_inside } = Target::find(e, access, first);
            e.when(is_inside, || {
                if access.formatted {
                    values.resize(4, e.zero(I32));
                    e.call_library("carmine_store_texel", &[], &[descriptor.0, e.address_of(pointer), e.pack(&values)]);
                } else {
                    e.store(pointer, e.pack(&values));
                    qualify_last(e, access);
                }
            });
        }
        SurfaceOp::Reduce(operation, access) => {
            let (value, target) = (e.read_vector(second, access.ty, 1)[0], Target::find(e, access, first));
            e.when(target.is_inside, || reduce(e, operation, access, &target, value));
        }
        SurfaceOp::Query(query) => e.write(first, Descriptor::find(e, second).answer(e, query, e.zero(I32))),
    }
}

/// LLVM makes a volatile access coherent with the whole system.
fn qualify_last(e: &Emitter, access: Access) {
    built(e.last_instruction().set_volatile(access.coherent));
}

struct Target<'c> {
    descriptor: Descriptor<'c>,
    pointer: Value<'c>,
    is_inside: Value<'c>,
}

impl<'c> Target<'c> {
    fn find(e: &Emitter<'c>, access: Access, operand: &Operand) -> Self {
        let Place { descriptor, layer, axes: [x, y, z, _] } = Place::read(e, operand, access.geometry, I32);
        // The hardware reads 16 bits of a layer.
        let z = if access.geometry.is_layered() { e.and(layer, 0xffff) } else { z };
        let [width, height, depth] = descriptor.size(e);

        // Whatever the size of a texel, a row holds only whole accesses.
        let (x, width, shift) = if access.formatted {
            (x, width, descriptor.texel_shift(e))
        } else {
            let bytes = access.ty.bytes() * access.lanes;
            e.when(e.ne(e.urem(x, bytes), 0), || e.platform.trap(e, Fault::MisalignedAddress));
            let (row, shift) = (e.shl(width, descriptor.texel_shift(e)), e.constant(I32, bytes.ilog2()));
            (e.ashr(x, shift), e.lshr(row, shift), shift)
        };
        let [x, y, z] = [(x, width), (y, height), (z, depth)].map(|(index, size)| match access.outside {
            Outside::Clamp => e.apply("llvm.smax", &[e.apply("llvm.smin", &[index, e.sub(size, 1)]), e.zero(I32)]),
            Outside::Trap | Outside::Zero => index,
        });
        let is_inside = e.and(e.and(e.ult(x, width), e.ult(y, height)), e.ult(z, depth));
        if access.outside == Outside::Trap {
            e.when(e.not(is_inside), || e.platform.trap(e, Fault::IllegalAddress));
        }

        let row = e.mul(e.zext(e.add(e.mul(z, height), y), I64), e.zext(descriptor.pitch(e), I64));
        let address = e.add(e.add(descriptor.address(e), row), e.zext(e.shl(x, shift), I64));
        Self { descriptor, pointer: e.pointer(address, Space::Global), is_inside }
    }
}

fn reduce<'c>(e: &Emitter<'c>, operation: Operation, access: Access, target: &Target<'c>, value: Value<'c>) {
    let update = |update| {
        let old = e.update(update, target.pointer, value, Ordering::Monotonic, Among::Device);
        // An array is always in this GPU's own memory, where every atomic is native.
        e.annotate_last("amdgpu.no.fine.grained.memory", &[]);
        e.annotate_last("amdgpu.no.remote.memory", &[]);
        old
    };
    let by_sign = |signed, unsigned| match access.formatted {
        true => e.choose(target.descriptor.is_signed(e), || update(signed), || update(unsigned)),
        false => update(if access.ty.is_signed() { signed } else { unsigned }),
    };
    match operation {
        Operation::Min => by_sign(Update::Min, Update::UMin),
        Operation::Max => by_sign(Update::Max, Update::UMax),
        Operation::And => update(Update::And),
        Operation::Or => update(Update::Or),
        _ => update(Update::Add),
    };
}
