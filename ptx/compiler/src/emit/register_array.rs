//! Loads from and stores to a [`RegisterArray`], which is one vector.

use ptx_ir::Operand;
use ptx_parser::StateSpace;

use super::{Cell, Emitter, I32, Type, Value, built};
use crate::local::RegisterArray;

/// Where in the array an access starts.
#[derive(Clone, Copy)]
pub struct Word<'c> {
    array: RegisterArray,
    index: Value<'c>,
}

impl<'c> Emitter<'c> {
    /// `None` if the address is in memory.
    pub fn word_at(&self, operand: &Operand, space: Option<StateSpace>) -> Option<Word<'c>> {
        let (Operand::Memory(address), Some(array)) = (operand, self.register_array) else { return None };
        array.holds(operand, space).then(|| Word { array, index: self.lshr(self.address_value(address, 32), 2) })
    }

    pub fn load_words(&self, first: Word<'c>, ty: Type) -> Value<'c> {
        let all = self.get(self.words(first));
        let words: Vec<_> = (0..ty.bits() / 32).map(|word| self.extract(all, self.index(first, word))).collect();
        self.bitcast(self.pack(&words), ty)
    }

    pub fn store_words(&self, first: Word<'c>, value: Value<'c>) {
        let words = (0..).zip(self.unpack(self.bitcast(value, I32.vector(value.bits() / 32))));
        let all = words.fold(self.get(self.words(first)).0.into_vector_value(), |all, (word, value)| {
            built(self.builder.build_insert_element(all, value.0, self.index(first, word).0.into_int_value(), ""))
        });
        self.set(self.words(first), Value(all.into()));
    }

    fn words(&self, word: Word<'c>) -> Cell<'c> {
        self.named_cell("local array", I32.vector(word.array.words))
    }

    /// An index past the end would give poison.
    fn index(&self, first: Word<'c>, word: u32) -> Value<'c> {
        self.apply("llvm.umin", &[self.add(first.index, word), self.constant(I32, first.array.words - 1)])
    }
}
