//! Loads a kernel's arguments with a few wide instructions at its start. LLVM would sink each to its first use, where
//! the wave then waits for it.

use inkwell::values::{FunctionValue, InstructionOpcode as Opcode};

use super::{at_entry, value, without_constant_offset};
use crate::emit::{Effect, Emitter, I32, I64, Value, built};
use crate::llvm::Node;

/// More words than this would crowd the scalar registers, so those are left to be loaded where they are needed.
const MOST_WORDS: u32 = 24;

/// The sizes of scalar loads, in words.
const WIDTHS: [u32; 5] = [1, 2, 4, 8, 16];

struct Load<'c> {
    node: Node<'c>,
    first_word: u32,
    words: u32,
}

pub fn load_together<'c>(e: &Emitter<'c>, function: FunctionValue<'c>) {
    let Some(arguments) = function.get_first_param().map(Value) else { return };
    let available = e.argument_bytes() / 4;
    let load = |node: Node<'c>| {
        let (base, offset) =
            (node.is(Opcode::Load) && node.is_plain_access()).then(|| without_constant_offset(node.operand(0)))?;
        let ty = (base == arguments.into()).then(|| value(node).ty())?;
        let load = Load { node, first_word: u32::try_from(offset / 4).ok()?, words: ty.bits() / 32 };
        let is_whole = offset % 4 == 0 && ty.bits().is_multiple_of(32) && ty.space().is_none();
        (is_whole && load.words <= 16 && load.first_word.saturating_add(load.words) <= available).then_some(load)
    };
    let loads: Vec<_> = Node::all_in(function).into_iter().filter_map(load).collect();
    let mut needed: Vec<_> = loads.iter().flat_map(|load| load.first_word..load.first_word + load.words).collect();
    needed.sort_unstable();
    needed.dedup();
    if needed.len() > MOST_WORDS as usize {
        return;
    }

    at_entry(e, function);
    let mut words = Vec::new();
    while let Some(&first) = needed.get(words.len()) {
        // The narrowest load that takes as many as any that is at least half full.
        let taken = |width: u32| needed[words.len()..].iter().take_while(|&&word| word < first + width).count();
        let widths =
            WIDTHS.into_iter().filter(|&width| first + width <= available && 2 * taken(width) >= width as usize);
        let width = widths.rev().max_by_key(|&width| taken(width)).unwrap_or(1);
        let (start, count) = (words.len(), taken(width));
        let all = e.load_aligned(e.offset(arguments, 4 * first), I32.vector(width), 4);
        words.extend(needed[start..][..count].iter().map(|&word| e.extract(all, word - first)));
    }
    for load in loads {
        let start = needed.partition_point(|&word| word < load.first_word);
        let (bits, ty) = (e.pack(&words[start..][..load.words as usize]), value(load.node).0.get_type());
        // Otherwise LLVM copies the halves of an address to vector registers one by one.
        let bits =
            if load.words == 2 { e.assembly("", "=s,0", Effect::None, [I64], &[e.to_bits(bits)])[0] } else { bits };
        load.node.replace_with(built(e.builder.build_bit_cast(bits.0, ty, "")));
    }
}
