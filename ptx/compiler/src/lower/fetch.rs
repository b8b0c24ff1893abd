//! The loads of `cp.async`.
//!
//! A buffer load adds a lane's 32-bit offset to a uniform base, and gives zeros when the offset is out of range. So it
//! needs neither 64-bit arithmetic nor a branch. Whether the offsets are that small is tested as the kernel runs, mostly
//! outside the loop, and ordinary loads take over if they are not.

use inkwell::module::Linkage;
use ptx_ir::{Fetch, FetchSource, Operand};

use crate::emit::{Effect, Emitter, I1, I32, I64, Space, Type, Value, exactly};

/// The most bytes that a distance or an index may stand for in a buffer load.
const REACH: u64 = 1 << 29;
/// Added to every offset and taken from the base, so that no part which LLVM splits from an offset leaves it negative.
const BIAS: u64 = 1 << 24;
const BUFFER_BYTES: u32 = 1 << 31;
const OUT_OF_RANGE: u32 = 3 << 30;

struct Load<'c> {
    source: FetchSource,
    ty: Type,
    base: Option<Value<'c>>,
    /// The distance, and the index.
    own: [Value<'c>; 2],
    /// The uniform one, and the rest.
    conditions: [Value<'c>; 2],
}

pub fn lower<'c>(e: &Emitter<'c>, Fetch { sources, results, arguments, .. }: &Fetch) {
    let loads: Vec<_> = sources
        .iter()
        .zip(results)
        .zip(arguments)
        .map(|((&source, data), parts)| Load::new(e, source, data, parts))
        .collect();
    let cells: Vec<_> = loads.iter().map(|load| e.cell(load.ty)).collect();
    for (load, &cell) in loads.iter().zip(&cells) {
        e.set(cell, load.base.map_or_else(|| load.by_pointer(e, load.own), |base| load.by_buffer(e, base)));
    }
    let relative = || loads.iter().zip(&cells).filter(|(load, _)| load.base.is_some());
    let is_far = relative().fold(e.zero(I1), |is_far, (load, _)| e.or(is_far, load.is_far(e)));
    e.when(e.apply("llvm.expect", &[is_far, e.zero(I1)]), || {
        // Or LLVM would compute every pointer before the loop, and keep them all.
        let pinned = |value: Value<'c>| match value.is_literal() {
            true => value,
            false => e.assembly("", "=v,0", Effect::Ordered, [value.ty()], &[value])[0],
        };
        relative().for_each(|(load, &cell)| e.set(cell, load.by_pointer(e, load.own.map(pinned))));
    });
    results.iter().zip(cells).for_each(|(data, cell)| e.write_vector(data, &e.unpack(e.get(cell))));
}

impl<'c> Load<'c> {
    fn new(e: &Emitter<'c>, source: FetchSource, data: &Operand, parts: &Operand) -> Self {
        let Operand::Tuple(parts) = parts else { unreachable!("a fetch has a tuple for each load") };
        let [base, distance, index, uniform, own] = exactly(parts);
        let truth = |condition: &Operand| match *condition {
            Operand::Register(number) => e.ne(e.to_bits(e.register(number)), 0),
            _ => e.read(condition, I1),
        };
        let all = |list: &Operand| list.elements().iter().fold(e.constant(I1, true), |all, one| e.and(all, truth(one)));
        let (base, ty) =
            ((*base != Operand::Sink).then(|| e.read(base, I64)), I32.vector(data.elements().len() as u32));
        Self {
            source,
            ty,
            base,
            own: [e.read(distance, I64), e.read(index, I32)],
            conditions: [all(uniform), all(own)],
        }
    }

    fn is_far(&self, e: &Emitter<'c>) -> Value<'c> {
        e.or(e.uge(self.own[0], REACH), e.uge(self.own[1], REACH / u64::from(self.source.scale)))
    }

    fn by_buffer(&self, e: &Emitter<'c>, base: Value<'c>) -> Value<'c> {
        let (FetchSource { scale, offset, .. }, [is_on, is_wanted]) = (self.source, self.conditions);
        let own = e.add(e.mul(self.own[1], scale), e.add(e.trunc(self.own[0], I32), BIAS));
        let offset = e.add(e.select(e.and(is_wanted, e.not(self.is_far(e))), own, OUT_OF_RANGE), offset);
        let start = e.unpack(e.bitcast(e.sub(base, BIAS), I32.vector(2)));
        let words = [start[0], e.and(start[1], 0xffff), e.select(is_on, e.constant(I32, BUFFER_BYTES), 0)];
        let [low, high, size] = words.map(|word| e.apply("llvm.amdgcn.readfirstlane", &[word]));
        let descriptor = e.pack(&[low, high, size, e.constant(I32, e.gpu.raw_buffer_format())]);
        e.intrinsic("llvm.amdgcn.raw.buffer.load", self.ty, &[descriptor, offset, e.zero(I32), e.zero(I32)])
    }

    fn by_pointer(&self, e: &Emitter<'c>, [distance, index]: [Value<'c>; 2]) -> Value<'c> {
        let FetchSource { scale, offset, is_signed, .. } = self.source;
        let address = e.add(
            e.add(e.mul(e.resize(index, I64, is_signed), scale), offset),
            e.add(distance, self.base.unwrap_or(e.zero(I64))),
        );
        e.load(
            e.select(e.and(self.conditions[0], self.conditions[1]), e.pointer(address, Space::Global), zeros(e)),
            self.ty,
        )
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
