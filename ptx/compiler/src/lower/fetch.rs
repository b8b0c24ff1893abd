//! The loads of `cp.async`, and loads under a condition.
//!
//! A buffer load adds a lane's 32-bit offset to a uniform base, and gives zeros when the offset is out of range. So it
//! needs neither 64-bit arithmetic nor a branch. Whether the offsets are that small is tested as the kernel runs, mostly
//! outside the loop, and a lane whose offsets are not loads again by pointer.

use inkwell::module::Linkage;
use ptx_ir::{Fetch, FetchSource, Operand};

use crate::emit::{Effect, Emitter, I1, I32, I64, Space, Type, Value, exactly};

/// The most bytes that a distance or an index may stand for in a buffer load.
const REACH: u64 = 1 << 29;
/// Added to every offset and taken from the base, so that no part which LLVM splits from an offset leaves it negative.
const BIAS: u64 = 1 << 24;
const BUFFER_BYTES: u32 = 1 << 31;
const OUT_OF_RANGE: u32 = 3 << 30;

#[derive(Clone, Copy)]
struct Load<'c> {
    source: FetchSource,
    ty: Type,
    distance: Value<'c>,
    index: Value<'c>,
    is_wanted: Value<'c>,
}

/// The words of a descriptor that vary. It has no bytes while a uniform condition is false.
#[derive(Clone, Copy)]
struct Buffer<'c> {
    start: [Value<'c>; 2],
    size: Value<'c>,
}

pub fn lower<'c>(e: &Emitter<'c>, Fetch { sources, results, arguments, .. }: &Fetch) {
    let (mut cells, mut relative) = (Vec::new(), Vec::new());
    for (&source, parts) in sources.iter().zip(arguments) {
        let Operand::Tuple(parts) = parts else { unreachable!("a fetch has a tuple for each load") };
        let [base, distance, index, uniform, own] = exactly(parts);
        let ty = Type::integer(8 * source.bytes.min(4)).vector(source.bytes.div_ceil(4));
        let (distance, index) = (e.read(distance, I64), e.read(index, I32));
        let (load, cell) = (Load { source, ty, distance, index, is_wanted: all(e, own) }, e.cell(ty));
        if *base == Operand::Sink {
            e.set(cell, load.by_pointer(e, e.zero(I64), all(e, uniform)));
        } else {
            let buffer = Buffer::new(e, e.read(base, I64), all(e, uniform));
            e.set(cell, load.by_buffer(e, buffer));
            relative.push((load, buffer, cell));
        }
        cells.push(cell);
    }
    let is_far = relative.iter().fold(e.zero(I1), |is_far, (load, ..)| e.or(is_far, load.is_far(e)));
    e.when(e.apply("llvm.expect", &[is_far, e.zero(I1)]), || {
        // Or LLVM would compute every pointer before the loop, and keep them all.
        let pinned = |value: Value<'c>| match value.is_literal() {
            true => value,
            false => e.hide_with(Effect::Ordered, value),
        };
        for &(load, Buffer { start, size }, cell) in &relative {
            let load = Load { distance: pinned(load.distance), index: pinned(load.index), ..load };
            e.set(cell, load.by_pointer(e, e.add(e.to_bits(e.pack(&start)), BIAS), e.ne(size, 0)));
        }
    });
    results.iter().zip(cells).for_each(|(data, cell)| e.write_vector(data, &e.unpack(e.get(cell))));
}

fn all<'c>(e: &Emitter<'c>, conditions: &Operand) -> Value<'c> {
    let truth = |condition: &Operand| match *condition {
        Operand::Register(number) => e.ne(e.to_bits(e.register(number)), 0),
        _ => e.read(condition, I1),
    };
    conditions.elements().iter().fold(e.constant(I1, true), |all, one| e.and(all, truth(one)))
}

impl<'c> Buffer<'c> {
    fn new(e: &Emitter<'c>, base: Value<'c>, is_on: Value<'c>) -> Self {
        let (start, size) = (e.sub(base, BIAS), e.select(is_on, e.constant(I32, BUFFER_BYTES), 0));
        let words = [e.trunc(start, I32), e.trunc(e.lshr(start, 32), I32), size];
        let [low, high, size] = words.map(|word| e.apply("llvm.amdgcn.readfirstlane", &[word]));
        Self { start: [low, high], size }
    }
}

impl<'c> Load<'c> {
    fn is_far(self, e: &Emitter<'c>) -> Value<'c> {
        e.or(e.uge(self.distance, REACH), e.uge(self.index, REACH / u64::from(self.source.scale)))
    }

    fn by_buffer(self, e: &Emitter<'c>, Buffer { start: [low, high], size }: Buffer<'c>) -> Value<'c> {
        let own = e.add(e.mul(self.index, self.source.scale), e.add(e.trunc(self.distance, I32), BIAS));
        let own = e.select(e.and(self.is_wanted, e.not(self.is_far(e))), own, OUT_OF_RANGE);
        let descriptor = e.pack(&[low, e.and(high, 0xffff), size, e.constant(I32, e.gpu.raw_buffer_format())]);
        let arguments = [descriptor, e.add(own, self.source.offset), e.zero(I32), e.zero(I32)];
        e.intrinsic("llvm.amdgcn.raw.buffer.load", self.ty, &arguments)
    }

    fn by_pointer(self, e: &Emitter<'c>, base: Value<'c>, is_on: Value<'c>) -> Value<'c> {
        let FetchSource { scale, offset, is_signed, .. } = self.source;
        let address =
            e.add(e.add(e.mul(e.resize(self.index, I64, is_signed), scale), offset), e.add(self.distance, base));
        e.load(e.select(e.and(is_on, self.is_wanted), e.pointer(address, Space::Global), zeros(e)), self.ty)
    }
}

/// A pointer to 16 bytes of zeros.
fn zeros<'c>(e: &Emitter<'c>) -> Value<'c> {
    const NAME: &str = "carmine.zeros";
    let global = e.module.get_global(NAME).unwrap_or_else(|| {
        let ty = e.llvm_type(I32.vector(4));
        let global = e.module.add_global(ty, Some(Space::Global.into()), NAME);
        global.set_linkage(Linkage::Private);
        global.set_constant(true);
        global.set_initializer(&ty.const_zero());
        global
    });
    Value(global.as_pointer_value().into())
}
