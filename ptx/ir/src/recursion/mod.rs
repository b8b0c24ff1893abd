//! Turns recursion into loops, for a stack limit that the GPU's own stack cannot honour.
//!
//! The functions that call each other become one, which is told where to start. A call among them pushes a record of what
//! is live and where to go on, and jumps. The records come from `alloca`, which at such a limit uses device memory.

mod frames;

use std::cmp::Reverse;

use ptx_parser::ScalarType::{self, B32, Pred, U32};

use self::frames::Member;
use crate::signature::Participants;
use crate::{
    Action, Address, Base, BlockId, Callee, Function, FunctionId, Instruction, Operand, Program, RegisterId, Terminator,
};

/// A record starts with the address of the one before it, and the number of the call.
const LINK: i64 = 0;
const SITE: i64 = 4;
const HEADER_BYTES: u32 = 8;

/// Functions that synchronise stay as they are, since a call is where their lanes meet again.
pub(crate) fn flatten(program: &mut Program) {
    let ids: Vec<_> = program.functions.ids().collect();
    let callers_of = |id| program.reaches(|function| function.callees().any(|callee| callee == id));
    let leads_to: Vec<_> = ids.iter().map(|&id| callers_of(id)).collect();
    let synchronises =
        program.reaches(|it| it.instructions().any(|at| at.effects().participants != Participants::Thread));
    for &id in ids.iter().filter(|id| !synchronises[id.index()]) {
        let is_mutual = |other: &FunctionId| leads_to[id.index()][other.index()] && leads_to[other.index()][id.index()];
        let cycle: Vec<_> = ids.iter().copied().filter(is_mutual).collect();
        if cycle.first() == Some(&id)
            && let Some(members) = cycle.iter().map(|&id| Member::new(program, id, &cycle)).collect()
        {
            merge(program, members);
        }
    }
}

struct Merged<'a> {
    program: &'a Program,
    function: Function,
    /// The newest record, or 0 in the outermost call.
    record: RegisterId,
    /// Where instructions go.
    code: Vec<Instruction>,
}

fn merge(program: &mut Program, mut members: Vec<Member>) {
    let mut function = Function { name: members[0].function.name.clone(), ..Function::default() };
    let (selector, record) = (function.add_register(U32), function.add_register(U32));
    function.add_block(Vec::new(), Terminator::Return);
    function.parameters.push(selector.into());
    let starts: Vec<_> = members.iter_mut().map(|member| member.move_into(&mut function)).collect();
    function.blocks[Function::ENTRY].terminator = switch(selector, &starts);

    let mut merged = Merged { program, function, record, code: Vec::new() };
    let mut continuations = vec![Vec::new(); members.len()];
    for site in members.iter().flat_map(|member| &member.sites) {
        let sites = &mut continuations[site.callee];
        sites.push(merged.call(site, sites.len(), &members[site.callee].function, starts[site.callee]));
    }
    for (member, sites) in members.iter().zip(continuations) {
        merged.return_from(member.exit, &sites);
    }

    let function = merged.function;
    let whole = program.functions.push(function);
    (0..members.len()).for_each(|index| forward(program, &members, index, whole));
}

/// Leaves a member only a call to the whole, which takes the parameters of all and returns the results of all.
fn forward(program: &mut Program, members: &[Member], index: usize, whole: FunctionId) {
    let own = &mut program.functions[members[index].id];
    let (mut results, mut arguments) = (Vec::new(), vec![Operand::integer(index as u64)]);
    for (other, Member { function, .. }) in members.iter().enumerate() {
        if other == index {
            results.extend(own.results.clone());
            arguments.extend(own.parameters.clone());
            continue;
        }
        results.extend(function.results.iter().map(|_| Operand::Sink));
        arguments.extend(function.parameters.iter().map(|formal| match formal {
            Operand::AddressOf(_) => formal.clone(),
            registers => Operand::Vector(vec![Operand::integer(0); registers.elements().len()]),
        }));
    }
    let call = Instruction { action: Action::Call { callee: Callee::Function(whole), results, arguments }, line: 0 };
    own.blocks = Default::default();
    own.add_block(vec![call], Terminator::Return);
}

impl Merged<'_> {
    /// Replaces a call by a jump, and returns the block where its callee's return goes.
    fn call(&mut self, site: &frames::Site, number: usize, callee: &Function, start: BlockId) -> BlockId {
        let block = &mut self.function.blocks[site.block];
        let (call, onward) =
            (block.instructions.pop(), std::mem::replace(&mut block.terminator, Terminator::Jump(start)));
        let call = call.expect("a site's block ends in its call");
        let (results, arguments) = call.operands();

        let copies: Vec<_> = site.live.iter().map(|kept| self.hold(kept, kept)).collect();
        let mut words: Vec<RegisterId> = Vec::new();
        copies.iter().for_each(|copy| copy.for_each_register(&mut |word| words.push(word)));
        words.sort_by_key(|&word| Reverse(self.stored_type(word).bytes()));
        let alignment = words.first().map_or(0, |&word| self.stored_type(word).bytes()).max(4);
        let mut size = HEADER_BYTES.next_multiple_of(alignment);
        let mut place = |word| {
            let next = size + self.stored_type(word).bytes();
            (word, i64::from(std::mem::replace(&mut size, next)))
        };
        let mut places: Vec<_> = words.into_iter().map(&mut place).collect();

        let link = self.function.add_register(U32);
        places.push((link, LINK));
        self.code.push(Instruction::copy(link, self.record, 0));
        self.emit(
            "alloca.u32",
            [self.record.into(), Operand::integer(size.into()), Operand::integer(alignment.into())],
        );
        self.emit("st.local.b32", [self.field(SITE), Operand::integer(number as u64)]);
        places.iter().for_each(|&(word, offset)| self.store(word, offset));
        // An argument may be another's formal, so all are read first.
        let passed: Vec<_> =
            callee.parameters.iter().zip(arguments).map(|(formal, it)| self.hold(formal, it)).collect();
        self.assign(&callee.parameters, passed);
        self.function.blocks[site.block].instructions.append(&mut self.code);

        let returned: Vec<_> = callee.results.iter().map(|formal| self.hold(formal, formal)).collect();
        places.iter().for_each(|&(word, offset)| self.load(word, offset));
        self.emit("stackrestore.u32", [self.record.into()]);
        self.code.push(Instruction::copy(self.record, link, 0));
        self.assign(&site.live, copies);
        self.assign(results, returned);
        self.function.add_block(std::mem::take(&mut self.code), onward)
    }

    fn return_from(&mut self, exit: BlockId, sites: &[BlockId]) {
        let (condition, number) = (self.function.add_register(Pred), self.function.add_register(U32));
        self.load(number, SITE);
        let then = self.function.add_block(std::mem::take(&mut self.code), switch(number, sites));
        let otherwise = self.function.add_block(Vec::new(), Terminator::Return);
        self.emit("setp.ne.u32", [condition.into(), self.record.into(), Operand::integer(0)]);
        self.function.blocks[exit].instructions.append(&mut self.code);
        self.function.blocks[exit].terminator = Terminator::Branch { condition, then, otherwise };
    }

    /// Copies `value` to new registers, one for each piece of `shape`.
    fn hold(&mut self, shape: &Operand, value: &Operand) -> Operand {
        let pieces = self.program.pieces(&self.function, shape).expect("it is a variable or registers");
        let copy = Operand::Vector(pieces.into_iter().map(|ty| self.function.add_register(ty).into()).collect());
        self.code.push(Instruction::copy(copy.clone(), value.clone(), 0));
        copy
    }

    fn assign(&mut self, places: &[Operand], values: Vec<Operand>) {
        self.code.extend(places.iter().zip(values).map(|(place, value)| Instruction::copy(place.clone(), value, 0)));
    }

    fn store(&mut self, word: RegisterId, offset: i64) {
        let stored = self.as_stored(word);
        if stored != word {
            self.emit("selp.b32", [stored.into(), Operand::integer(1), Operand::integer(0), word.into()]);
        }
        self.emit(&format!("st.local.b{}", self.stored_type(word).bits()), [self.field(offset), stored.into()]);
    }

    fn load(&mut self, word: RegisterId, offset: i64) {
        let stored = self.as_stored(word);
        self.emit(&format!("ld.local.b{}", self.stored_type(word).bits()), [stored.into(), self.field(offset)]);
        if stored != word {
            self.emit("setp.ne.b32", [word.into(), stored.into(), Operand::integer(0)]);
        }
    }

    fn stored_type(&self, word: RegisterId) -> ScalarType {
        Some(self.function.registers[word].ty).filter(|&ty| ty != Pred).unwrap_or(B32)
    }

    fn as_stored(&mut self, word: RegisterId) -> RegisterId {
        if self.function.registers[word].ty == Pred { self.function.add_register(B32) } else { word }
    }

    fn field(&self, offset: i64) -> Operand {
        Operand::Memory(Address { base: Base::Register(self.record), offset })
    }

    fn emit<const N: usize>(&mut self, mnemonic: &str, operands: [Operand; N]) {
        self.code.push(Instruction::ptx(mnemonic, operands.into(), 0));
    }
}

/// Goes to the target with this index.
fn switch(value: RegisterId, targets: &[BlockId]) -> Terminator {
    let (&default, others) = targets.split_last().expect("a cycle has a member, and each has a caller");
    Terminator::Switch { value, cases: (0..).zip(others.iter().copied()).collect(), default }
}
