//! Follows a local variable's address to the loads and stores that it reaches.

use super::reach::data;
use inkwell::values::{BasicValueEnum, InstructionOpcode as Opcode, PhiValue};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::emit::{Emitter, I32, Value, built};
use crate::llvm::Node;
use crate::optimize::{before, value};

/// Each access, with code that computes its offset in the variable. `None` if an address escapes: if it is stored or
/// passed on, or mixed with another, so that some access may or may not be to this variable.
pub fn offsets<'c>(e: &Emitter<'c>, variable: Node<'c>) -> Option<Vec<(Node<'c>, Node<'c>)>> {
    let addresses = addresses(variable);
    let known: FxHashSet<_> = addresses.iter().copied().collect();
    let alignment = built(variable.instruction().get_alignment());
    let mut accesses = Vec::new();
    for &address in &addresses {
        for user in address.users() {
            let is_address = |index| known.contains(&user.operand(index));
            let is_either = |index| is_address(index) || user.operand(index).is_zero_or_undefined();
            let constant = || user.operand(1).constant();
            let stays = match user.opcode()? {
                Opcode::Load | Opcode::Store => {
                    accesses.push(user);
                    let is_aggregate =
                        matches!(data(user).0, BasicValueEnum::ArrayValue(_) | BasicValueEnum::StructValue(_));
                    !is_aggregate && (user.is(Opcode::Load) || !is_address(0))
                }
                Opcode::ICmp => true,
                Opcode::Call => is_lifetime_marker(user),
                opcode if is_cast(opcode) => value(user).bits() >= 32,
                Opcode::GetElementPtr => user.as_offset().is_some() && is_address(0) != is_address(1),
                Opcode::Add => is_address(0) != is_address(1),
                Opcode::Sub => is_address(0) && is_address(1) != known.contains(&user),
                Opcode::Or if user.instruction().get_disjoint_flag() == Ok(true) => is_address(0) != is_address(1),
                Opcode::Or => constant().is_some_and(|bits| (bits as u32) < alignment),
                Opcode::And => constant().is_some_and(|mask| !(mask as u32) < alignment),
                // A register is zero before it is written, and a pointer may be null where it is not used.
                Opcode::Select => is_either(1) && is_either(2),
                Opcode::Phi => (0..user.operands().len() as u32).all(is_either),
                _ => false,
            };
            if !stays {
                return None;
            }
        }
    }
    let mut narrower =
        Narrower { e, addresses: &known, made: FxHashMap::from_iter([(variable, e.zero(I32))]), phis: Vec::new() };
    let offset =
        |access: Node<'c>| Some((access, narrower.low_word(access.operand(access.pointer_index()?), access).into()));
    let offsets = accesses.into_iter().map(offset).collect();
    narrower.complete_phis();
    offsets
}

/// The values that the variable's address flows into. A difference of two of them is a mere number.
fn addresses(variable: Node) -> Vec<Node> {
    let mut differences = FxHashSet::default();
    loop {
        let (mut found, mut known) = (vec![variable], FxHashSet::from_iter([variable]));
        let mut next = 0;
        while let Some(&address) = found.get(next) {
            next += 1;
            let passes_on = |user: &Node| {
                let ends = user.pointer_index().is_some() || user.is(Opcode::ICmp) || user.is(Opcode::Call);
                !ends && !differences.contains(user) && user.result().is_some()
            };
            found.extend(address.users().into_iter().filter(passes_on).filter(|&user| known.insert(user)));
        }
        let is_difference = |node: &&Node| node.is(Opcode::Sub) && node.operands().iter().all(|it| known.contains(it));
        match found.iter().find(is_difference) {
            Some(&difference) => differences.insert(difference),
            None => return found,
        };
    }
}

/// Computes the low words of addresses again, in 32 bits and with the variable at zero.
struct Narrower<'a, 'c> {
    e: &'a Emitter<'c>,
    addresses: &'a FxHashSet<Node<'c>>,
    made: FxHashMap<Node<'c>, Value<'c>>,
    /// Those whose incoming values are still to be added, with their originals.
    phis: Vec<(PhiValue<'c>, Node<'c>)>,
}

impl<'c> Narrower<'_, 'c> {
    /// `user` is where a value that is merely cut gets cut.
    fn low_word(&mut self, node: Node<'c>, user: Node<'c>) -> Value<'c> {
        if let Some(&made) = self.made.get(&node) {
            return made;
        }
        let e = self.e;
        let again = (self.addresses.contains(&node) || node.integer_bits() == Some(64)).then(|| self.again(node));
        if let Some(made) = again.flatten() {
            self.made.insert(node, made);
            return made;
        }
        before(e, user);
        let whole = value(node);
        let number = if whole.ty().space().is_some() { e.address_of(whole) } else { whole };
        if node.is_zero_or_undefined() { e.zero(I32) } else { e.resize(number, I32, true) }
    }

    fn again(&mut self, node: Node<'c>) -> Option<Value<'c>> {
        let (e, opcode) = (self.e, node.opcode()?);
        let is_disjoint = node.instruction().get_disjoint_flag() == Ok(true);
        match opcode {
            Opcode::GetElementPtr => Some(self.binary(Opcode::Add, node)),
            Opcode::Or if is_disjoint => Some(self.binary(Opcode::Add, node)),
            Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::And | Opcode::Or | Opcode::Xor => {
                Some(self.binary(opcode, node))
            }
            Opcode::Shl if node.operand(1).constant().is_some_and(|count| count < 32) => {
                Some(self.binary(opcode, node))
            }
            _ if is_cast(opcode) && value(node.operand(0)).bits() >= 32 => Some(self.low_word(node.operand(0), node)),
            Opcode::Select => {
                let [a, b] = [1, 2].map(|index| self.low_word(node.operand(index), node));
                before(e, node);
                Some(e.select(value(node.operand(0)), a, b))
            }
            Opcode::Phi => {
                before(e, node);
                let phi = built(e.builder.build_phi(e.llvm_type(I32), ""));
                self.phis.push((phi, node));
                Some(Value(phi.as_basic_value()))
            }
            _ => None,
        }
    }

    fn binary(&mut self, opcode: Opcode, node: Node<'c>) -> Value<'c> {
        let [a, b] = [0, 1].map(|index| self.low_word(node.operand(index), node));
        before(self.e, node);
        Value(built(self.e.builder.build_binop(opcode, a.0, b.0, "")))
    }

    fn complete_phis(&mut self) {
        while let Some((phi, original)) = self.phis.pop() {
            // A block that leads here twice must bring the same value each time.
            let mut brought = FxHashMap::default();
            for (incoming, block) in original.incoming() {
                let end = Node::end_of(block);
                phi.add_incoming(&[(&brought.entry(block).or_insert_with(|| self.low_word(incoming, end)).0, block)]);
            }
        }
    }
}

/// Inlining puts these round a function's variables.
pub fn is_lifetime_marker(node: Node) -> bool {
    node.calls("llvm.lifetime.start") || node.calls("llvm.lifetime.end")
}

fn is_cast(opcode: Opcode) -> bool {
    use Opcode::{AddrSpaceCast, IntToPtr, PtrToInt, SExt, Trunc, ZExt};
    matches!(opcode, PtrToInt | IntToPtr | AddrSpaceCast | ZExt | SExt | Trunc)
}
