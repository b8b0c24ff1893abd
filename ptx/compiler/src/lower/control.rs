//! Calls and returns. Everything is passed by value in registers: a `.param` variable is cut into pieces, which LLVM
//! then keeps out of memory unless the function takes its address.

use ptx_ir::{Function, FunctionId, Operand, VariableId};

use super::functions;
use crate::emit::{Emitter, Type, Value, built};

pub fn call(e: &Emitter, callee: FunctionId, results: &[Operand], arguments: &[Operand]) {
    let source = &e.program.functions[callee];
    let carried = e.carried.iter().map(|&value| e.carried(value)).collect();
    let values = [vec![e.arguments()], carried, send(e, source, &source.parameters, arguments)].concat();
    let returned = e.call(functions::declare(e, callee), &values);
    receive(e, source, &source.results, results, &returned)
}

pub fn copy(e: &Emitter, to: &Operand, from: &Operand) {
    let pieces = e.program.copied_pieces(e.frame().source, to, from).expect("one side fits in the other");
    write(e, to, &read(e, from, &pieces.into_iter().map(Type::from).collect::<Vec<_>>()))
}

pub fn return_results(e: &Emitter) {
    let source = e.frame().source;
    let values: Vec<_> = send(e, source, &source.results, &source.results).iter().map(|value| value.0).collect();
    built(match values.as_slice() {
        [] => e.builder.build_return(None),
        [only] => e.builder.build_return(Some(only)),
        several => e.builder.build_aggregate_return(several),
    });
}

/// The types of the values that carry some of `function`'s parameters or results.
pub fn types(e: &Emitter, function: &Function, formals: &[Operand]) -> Vec<Type> {
    formals.iter().flat_map(|formal| pieces(e, function, formal)).collect()
}

fn send<'c>(e: &Emitter<'c>, function: &Function, formals: &[Operand], from: &[Operand]) -> Vec<Value<'c>> {
    formals.iter().zip(from).flat_map(|(formal, operand)| read(e, operand, &pieces(e, function, formal))).collect()
}

/// Shares out the values that carry `formals` among operands of the current function.
pub fn receive<'c>(
    e: &Emitter<'c>,
    function: &Function,
    formals: &[Operand],
    into: &[Operand],
    mut values: &[Value<'c>],
) {
    for (formal, operand) in formals.iter().zip(into) {
        let own;
        (own, values) = values.split_at(pieces(e, function, formal).len());
        write(e, operand, own);
    }
}

fn pieces(e: &Emitter, function: &Function, formal: &Operand) -> Vec<Type> {
    e.program
        .pieces(function, formal)
        .expect("a formal is a variable or registers")
        .into_iter()
        .map(Type::from)
        .collect()
}

/// Reads an argument or result as consecutive pieces.
pub fn read<'c>(e: &Emitter<'c>, operand: &Operand, pieces: &[Type]) -> Vec<Value<'c>> {
    if let Some(variable) = e.program.passed_variable(operand) {
        let places = places(e, variable, pieces.iter().copied());
        return places.into_iter().zip(pieces).map(|((place, align), &ty)| e.load_aligned(place, ty, align)).collect();
    }
    operand.elements().iter().zip(pieces).map(|(part, &ty)| e.read(part, ty)).collect()
}

pub fn write<'c>(e: &Emitter<'c>, operand: &Operand, values: &[Value<'c>]) {
    match e.program.passed_variable(operand) {
        Some(variable) => {
            let places = places(e, variable, values.iter().map(|value| value.ty()));
            places.into_iter().zip(values).for_each(|((place, align), &value)| e.store_aligned(place, value, align));
        }
        None if *operand == Operand::Sink => {}
        None => e.write_vector(operand, values),
    }
}

/// A pointer to each piece of a variable, and its alignment.
fn places<'c>(e: &Emitter<'c>, id: VariableId, pieces: impl Iterator<Item = Type>) -> Vec<(Value<'c>, u32)> {
    let (start, variable) = (e.variable_pointer(id), &e.program.variables[id]);
    let mut end = 0;
    let places = pieces.map(|ty| {
        let offset = end;
        end += ty.bytes();
        (e.offset(start, offset), 1 << (offset | variable.alignment).trailing_zeros())
    });
    places.collect()
}
