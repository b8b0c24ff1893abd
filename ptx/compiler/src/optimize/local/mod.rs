//! Takes local arrays out of scratch memory.
//!
//! nvcc puts all of a function's arrays into one variable, and PTX computes addresses in it as integers, which is
//! enough for LLVM to leave it alone. If no address of a variable [escapes](uses), this finds the bytes that each
//! access can [reach], cuts the variable into parts that no access spans, and gives each part the cheapest home.

mod contents;
mod reach;
mod registers;
mod uses;

use std::ops::Range;

use inkwell::values::{FunctionValue, InstructionOpcode as Opcode};
use ptx_ir::{Program, Storage};

use self::contents::Source;
use self::reach::Access;
use super::{at_entry, before};
use crate::emit::{Emitter, I32, I64, Space, Value, built};
use crate::llvm::{Backend, Node};

/// No more words than this are kept in registers for a part that is indexed.
const MOST_INDEXED_WORDS: u32 = 32;
/// An access to scratch memory is taken to cost as much as choosing among this many registers.
const SCRATCH_COST: u64 = 12;
/// Beyond any real address in scratch memory.
const STAND_IN_ADDRESSES: u32 = 1 << 30;

pub fn is_needed(program: &Program) -> bool {
    program.variables.values().any(|variable| variable.storage == Storage::Frame)
}

pub fn place<'c>(e: &Emitter<'c>, backend: &Backend, function: FunctionValue<'c>) {
    let mut next_address = STAND_IN_ADDRESSES;
    let variables = Node::all_in(function).into_iter().filter_map(|node| Some((node, node.allocated_bytes()?)));
    let confined: Vec<_> = variables.filter_map(|(node, bytes)| Some((node, bytes, uses::offsets(e, node)?))).collect();
    let facts = backend.facts(function);
    let (mut parts, mut strays) = (Vec::new(), Vec::new());
    for (variable, bytes, offsets) in &confined {
        let alignment = built(variable.instruction().get_alignment()).clamp(4, 16);
        let (inside, outside) = reach::accesses(offsets, *bytes, alignment, &facts);
        parts.extend(cut(inside, alignment));
        strays.extend(outside);
    }
    drop(facts);

    for (variable, bytes, _) in confined {
        for marker in variable.users().into_iter().filter(|&user| uses::is_lifetime_marker(user)) {
            marker.instruction().erase_from_basic_block();
        }
        // What is left compares or subtracts addresses, for which any will do.
        next_address = next_address.next_multiple_of(built(variable.instruction().get_alignment()));
        variable.replace_with(e.pointer(e.constant(I32, next_address), Space::Private));
        next_address += 2 * bytes;
    }
    let sources: Vec<_> = parts.iter().map(|part| Source::of(e, part, function)).collect();
    parts.iter().zip(sources).for_each(|(part, source)| part.settle(e, source, function));
    strays.into_iter().for_each(|stray| give_up(e, stray, function));
}

/// Turns an access into one to a variable that nothing else uses, which LLVM removes. For a load, that variable first
/// gets `result`. Erasing the load would leave dangling the offsets that it gives to others.
fn replace<'c>(e: &Emitter<'c>, access: Node<'c>, result: Value<'c>, function: FunctionValue<'c>) {
    let alignment = built(access.instruction().get_alignment());
    at_entry(e, function);
    let variable = e.allocate(result.ty(), 1, alignment);
    before(e, access);
    e.store_aligned(variable, result, alignment);
    access.set_operand(access.is(Opcode::Store).into(), variable);
}

/// A store then has no effect, and a load gives zero.
fn give_up<'c>(e: &Emitter<'c>, access: Node<'c>, function: FunctionValue<'c>) {
    replace(e, access, e.zero(reach::data(access).ty()), function);
}

/// Bytes of a variable, in whole words, with all the accesses that can touch them.
struct Part<'c> {
    bytes: Range<u32>,
    alignment: u32,
    accesses: Vec<Access<'c>>,
}

fn cut(mut accesses: Vec<Access>, alignment: u32) -> Vec<Part> {
    accesses.sort_by_key(|access| access.span.start);
    let mut parts = Vec::<Part>::new();
    for access in accesses {
        let bytes = access.span.start / 4 * 4..access.span.end.next_multiple_of(4);
        match parts.last_mut().filter(|part| bytes.start < part.bytes.end) {
            Some(part) => {
                part.bytes.end = part.bytes.end.max(bytes.end);
                part.accesses.push(access);
            }
            None => parts.push(Part { bytes, alignment, accesses: vec![access] }),
        }
    }
    parts
}

impl<'c> Part<'c> {
    fn words(&self) -> u32 {
        self.bytes.len() as u32 / 4
    }

    fn indexed(&self) -> impl Iterator<Item = &Access<'c>> {
        self.accesses.iter().filter(|access| access.fixed.is_none())
    }

    fn settle(&self, e: &Emitter<'c>, source: Option<Source<'c>>, function: FunctionValue<'c>) {
        let is_cheap_to_choose = self.indexed().all(|access| access.is_divergent && access.starts.len() <= 8);
        let fits = self.fits_registers();
        match source.filter(|_| !(fits && is_cheap_to_choose)) {
            Some(source) => self.read_from(e, source, function),
            None if fits => registers::keep(e, self, function),
            None => self.keep_in_scratch(e, function),
        }
    }

    fn fits_registers(&self) -> bool {
        if !self.accesses.iter().all(|access| access.node.is_plain_access()) || !self.indexed().all(Access::is_regular)
        {
            return false;
        }
        let in_scratch: u64 = self.accesses.iter().map(|access| access.weight * SCRATCH_COST).sum();
        self.indexed().next().is_none() || self.words() <= MOST_INDEXED_WORDS && registers::cost(self) <= in_scratch
    }

    fn keep_in_scratch(&self, e: &Emitter<'c>, function: FunctionValue<'c>) {
        let start = self.bytes.start / self.alignment * self.alignment;
        at_entry(e, function);
        // LLVM would put a bare array into registers after all, where an index out of range overwrites others.
        let ty = e.context.struct_type(&[e.context.i8_type().array_type(self.bytes.end - start).into()], false);
        let home = Value(built(e.builder.build_alloca(ty, "")).into());
        built(Node::from(home).instruction().set_alignment(self.alignment));
        for access in &self.accesses {
            before(e, access.node);
            access.redirect(e.offset(home, e.sub(access.offset(e), start)), self.alignment);
        }
    }

    fn read_from(&self, e: &Emitter<'c>, source: Source<'c>, function: FunctionValue<'c>) {
        let (base, start) = source.place(e, self);
        let alignment = 1 << (start.wrapping_sub(self.bytes.start) | self.alignment).trailing_zeros();
        for access in &self.accesses {
            if access.node.is(Opcode::Store) {
                give_up(e, access.node, function);
                continue;
            }
            before(e, access.node);
            let mut offset = e.sub(access.offset(e), self.bytes.start);
            if access.may_overrun {
                offset =
                    e.apply("llvm.umin", &[offset, e.constant(I32, access.span.end - access.bytes - self.bytes.start)]);
            }
            let pointer = e.offset(e.offset(base, start), e.zext(offset, I64));
            access.redirect(pointer, alignment);
            built(
                access
                    .node
                    .instruction()
                    .set_metadata(e.context.metadata_node(&[]), e.context.get_kind_id("invariant.load")),
            );
        }
    }
}
