//! The instructions of `ptx_ir::matrix`, whose operands are in the layouts that the hardware wants.
//!
//! The hardware computes the transposed product, so its first operand is the right factor.

mod mfma;
mod scalar;
mod wmma;

use ptx_ir::Operand;
use ptx_ir::matrix::{Core, Factors, FragmentOp, FragmentStep};

use crate::emit::{Effect, Emitter, I1, I32, Type, Value, exactly};

/// One piece of assembly needs all its operands in registers at once.
const MOST_ANCHORED: usize = 16;

pub fn lower(e: &Emitter, FragmentStep { op, results, arguments }: &FragmentStep) {
    let values = match *op {
        FragmentOp::Multiply(core, factors) => {
            let [left, right, sums] = exactly(arguments);
            let word = if factors.left.bits() == 64 { Type::from(factors.sum()) } else { I32 };
            let read = |operand: &Operand, ty: Type| {
                let read =
                    |element: &Operand| if *element == Operand::Sink { e.undefined(ty) } else { e.read(element, ty) };
                operand.elements().iter().map(read).collect::<Vec<_>>()
            };
            let lines = [read(left, word), read(right, word)];
            e.unpack(multiply(e, core, factors, &lines, e.pack(&read(sums, factors.sum().into()))))
        }
        FragmentOp::Permute(ref lanes) => {
            let [&Operand::Register(value), lane] = exactly(arguments).each_ref() else {
                unreachable!("it moves a value")
            };
            let (value, lane) = (e.to_bits(e.register(value)), e.read(lane, I32));
            let whole = Type::integer(value.bits().max(I32.bits()));
            let words = e.unpack(e.bitcast(e.zext(value, whole), I32.vector(whole.bits() / 32)));
            let moved: Vec<_> = words.into_iter().map(|word| e.permute(word, lanes, lane)).collect();
            vec![e.trunc(e.to_bits(e.pack(&moved)), value.ty())]
        }
        FragmentOp::Hide { stays } => {
            let effect = if stays { Effect::Convergent } else { Effect::None };
            vec![e.hide_with(effect, e.read(&arguments[0], I32))]
        }
        FragmentOp::Anchor => {
            let mut words = Vec::new();
            arguments.iter().for_each(|word| word.for_each_register(&mut |word| words.push(e.register(word))));
            let anchor =
                |words: &[_]| _ = e.assembly("", &vec!["v"; words.len()].join(","), Effect::Ordered, [], words);
            return words.chunks(MOST_ANCHORED).for_each(anchor);
        }
        FragmentOp::StoreIf(space, ref sizes) => {
            let store = |(&size, store): (&usize, &Operand)| {
                let Operand::Tuple(parts) = store else { unreachable!("each store is a tuple") };
                let ([address, data], word) = (exactly(parts), Type::integer(8 * size.min(4) as u32));
                e.store(e.address(address, space), e.pack(&e.read_vector(data, word, size.div_ceil(4))));
            };
            return e.when(e.read(&arguments[0], I1), || sizes.iter().zip(&arguments[1..]).for_each(store));
        }
    };
    results.iter().zip(values).for_each(|(result, value)| e.write(result, value))
}

/// This lane's words of the left factor, and of the right.
type Lines<'c> = [Vec<Value<'c>>; 2];

fn multiply<'c>(e: &Emitter<'c>, core: Core, factors: Factors, lines: &Lines<'c>, start: Value<'c>) -> Value<'c> {
    // NVIDIA clamps only the final sum.
    if factors.saturate {
        let product = multiply(e, core, Factors { saturate: false, ..factors }, lines, e.zero(start.ty()));
        let sums = e.apply("llvm.sadd.sat", &[start, product]);
        // No such product waits for another, so the scheduler would start them all at once, and run out of registers.
        e.perform("llvm.amdgcn.sched.barrier", &[e.zero(I32)]);
        return sums;
    }
    match core {
        Core::Wmma11 | Core::Wmma12 => wmma::multiply(e, core, factors, lines, start),
        Core::Mfma16 | Core::Mfma32 => mfma::across_wave(e, core, factors, lines, start),
        Core::Mfma4 => mfma::within_warp(e, factors, lines, start),
        Core::Scalar => scalar::multiply(e, factors, lines, start),
    }
}

/// Cuts a line into operands of `ty`. Zeros fill the last.
fn operands<'c>(e: &Emitter<'c>, line: &[Value<'c>], ty: Type) -> Vec<Value<'c>> {
    let words = (ty.bits() / line[0].bits()) as usize;
    let filled = |part: &[Value<'c>]| part.iter().copied().chain([e.zero(I32); 8]).take(words).collect::<Vec<_>>();
    line.chunks(words).map(|part| e.bitcast(e.pack(&filled(part)), ty)).collect()
}
