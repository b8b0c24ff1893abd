//! Warp-wide matrix instructions, with NVIDIA's assignment of elements to lanes and registers.
//!
//! `ptx_ir::matrix` has turned dense products into instructions for the [`cores`]. What is left is here: [`memory`]
//! moves fragments in PTX's layout, and [`software`] multiplies with lane exchanges and ordinary arithmetic.

pub mod cores;
mod layout;
mod memory;
mod software;

use std::hash::{BuildHasher, Hash};

use layout::Geometry;
use ptx_ir::matrix::Core;
use ptx_ir::{Instruction, Operand, Program};
use ptx_parser::instruction::matrix::{Element, Form, MatrixOp, Multiply, Role};
use rustc_hash::FxBuildHasher;

use super::functions;
use crate::emit::{Emitter, F16, F32, F64, I32, Type, Value, exactly, literal};

const MOST_INLINED: usize = 8;
/// After full optimisation, register allocation can take minutes around hundreds of calls to a software product. Those
/// calls are most of such a kernel's work, and optimisation does not shorten them.
const MOST_OPTIMIZED: usize = 128;

/// One lane's share of a multiplication.
struct Fragments<'c> {
    a: Vec<Value<'c>>,
    b: Vec<Value<'c>>,
    c: Vec<Value<'c>>,
    /// For `mma.sp`: the metadata, and which lanes of each quad supply it.
    sparsity: Option<(Value<'c>, u32)>,
}

pub fn lower(e: &Emitter, op: &MatrixOp, operands: &[Operand]) {
    match *op {
        MatrixOp::Multiply(op) => multiply(e, op, operands),
        MatrixOp::LoadFragment(access) => memory::load_fragment(e, access, operands),
        MatrixOp::StoreFragment(access) => memory::store_fragment(e, access, operands),
        MatrixOp::LoadTiles(access) => memory::load_tiles(e, access, operands),
        MatrixOp::StoreTiles(access) => memory::store_tiles(e, access, operands),
        MatrixOp::TransposeTile => {
            let [tile] = e.sources(operands, I32);
            e.write(&operands[0], memory::transpose(e, tile))
        }
    }
}

fn multiply(e: &Emitter, op: Multiply, operands: &[Operand]) {
    let geometry = Geometry::new(op.form, op.shape, op.a);
    let ([d, a, b, c], sparsity) = if op.form == Form::Sparse {
        let [d, a, b, c, metadata, selector] = exactly(operands);
        ([d, a, b, c], Some((e.read(metadata, I32), literal(selector) as u32)))
    } else {
        (exactly(operands).each_ref(), None)
    };
    let read = |operand, role, element| {
        e.read_vector(operand, register_type(role, element), geometry.registers(role, element) as usize)
    };
    let (a, b, c) = (read(a, Role::A, op.a), read(b, Role::B, op.b), read(c, Role::Accumulator, op.c));
    let fragments = Fragments { a, b, c, sparsity };
    let results = in_software(e, op, geometry, &fragments);
    e.write_vector(d, &results)
}

fn in_software<'c>(e: &Emitter<'c>, op: Multiply, geometry: Geometry, given: &Fragments<'c>) -> Vec<Value<'c>> {
    let (metadata, selector) = given.sparsity.unzip();
    let arguments = [&given.a, &given.b, &given.c, metadata.as_slice()].concat();
    let results = vec![register_type(Role::Accumulator, op.d); geometry.registers(Role::Accumulator, op.d) as usize];
    multiplier(e, (op, selector), &results, &arguments, |parameters| {
        let mut parameters = parameters.into_iter();
        let [a, b, c] = [&given.a, &given.b, &given.c].map(|like| parameters.by_ref().take(like.len()).collect());
        software::multiply(e, op, &Fragments { a, b, c, sparsity: parameters.next().zip(selector) })
    })
}

/// In software a product takes a hundred instructions or more, and a kernel may have hundreds of them. So each `kind`
/// is a subroutine, which only a kernel with few gets inlined.
fn multiplier<'c>(
    e: &Emitter<'c>,
    kind: impl Hash,
    results: &[Type],
    arguments: &[Value<'c>],
    body: impl FnOnce(Vec<Value<'c>>) -> Vec<Value<'c>>,
) -> Vec<Value<'c>> {
    let name = format!("multiply.{:x}", FxBuildHasher.hash_one(kind));
    let function = e.module.get_function(&name).unwrap_or_else(|| {
        let ty = e.function_type(results, arguments.iter().map(|argument| argument.ty()));
        let inline = software_products(e.program) <= MOST_INLINED;
        functions::subroutine(e, &name, ty, inline, body)
    });
    e.call(function, arguments)
}

pub fn is_worth_optimizing(program: &Program) -> bool {
    software_products(program) <= MOST_OPTIMIZED
}

fn software_products(program: &Program) -> usize {
    let may_be_alone = |at: &Instruction| matches!(at.core_product(), Some((Core::Mfma4, _)));
    program.instructions().filter(|at| at.is_matrix_product() || may_be_alone(at)).count()
}

fn register_type(role: Role, element: Element) -> Type {
    match (role, element) {
        (_, Element::F64) => F64,
        (Role::Accumulator, Element::F16) => F16.vector(2),
        (Role::Accumulator, Element::F32) => F32,
        _ => I32,
    }
}
