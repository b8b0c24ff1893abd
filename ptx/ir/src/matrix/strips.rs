//! Cuts products into strips, so that the rest of the pass knows only one shape.
//!
//! A line is 8 rows of the left factor or 8 columns of the right one, as a tile for every 16 bytes along K. A strip
//! multiplies one or two lines of the left factor with one of the right. [`Geometry`] has PTX's layout of a tile.

use ptx_parser::instruction::matrix::{Element, Form, MatrixOp, Multiply, Role};
use ptx_parser::{Op, Rounding, ScalarType};
use rustc_hash::FxHashMap;

use super::fragment::Values;
use super::step::vector;
use super::{Core, Factors, FragmentOp, Geometry};
use crate::ssa::{NodeId, Place, Ssa};
use crate::{Instruction, Operand, RegisterId};

pub type Line = Values;

/// The two sums that each lane has where a line of each factor meet.
#[derive(Clone, Copy)]
pub struct Cell {
    pub before: [RegisterId; 2],
    pub after: [RegisterId; 2],
}

pub struct Strip {
    pub place: Place,
    pub source_line: u32,
    pub factors: Factors,
    pub left: Vec<Line>,
    pub right: Line,
    /// One for each line of the left factor.
    pub cells: Vec<Cell>,
}

/// A product's operands, as PTX has them.
struct Product {
    op: Multiply,
    place: Place,
    source_line: u32,
    /// The left factor, and the right one.
    lines: [Vec<Line>; 2],
    before: Vec<RegisterId>,
    after: Vec<RegisterId>,
}

/// Replaces each product that it can with nodes that stand for its strips, whose sums are never of f16.
pub fn cut(ssa: &mut Ssa) -> Vec<Strip> {
    let users = ssa.users();
    let mut products: Vec<Option<Product>> = Vec::new();
    let mut by_sums = FxHashMap::default();
    for id in ssa.in_order() {
        let Some(mut product) = Product::of(ssa, id) else { continue };
        let is_private = |earlier: &Product| earlier.after.iter().all(|sum| users[sum.index()].len() == 1);
        let earlier = by_sums.get(&product.before).and_then(|&index: &usize| {
            products[index].take_if(|earlier| is_private(earlier) && product.may_continue(earlier))
        });
        if let Some(earlier) = earlier {
            let lines = product.lines.iter_mut().flatten().zip(earlier.lines.into_iter().flatten());
            lines.for_each(|(line, start)| line.insert_many(0, start));
            product.before = earlier.before;
        }
        by_sums.insert(product.after.clone(), products.len());
        products.push(Some(product));
    }
    products.into_iter().flatten().flat_map(|product| product.into_strips(ssa)).collect()
}

fn is_dense(op: Multiply) -> bool {
    use Element::*;
    op.form != Form::Sparse
        && matches!(op.a, F16 | BF16 | TF32 | F64 | S8 | U8)
        && !Geometry::new(op.form, op.shape, op.a).is_quad_pairs()
        && op.rounding == Rounding::NearestEven
        && (op.a.is_integer() || !op.saturate)
}

impl Product {
    fn of(ssa: &mut Ssa, id: NodeId) -> Option<Self> {
        let (instruction, place) = (ssa.nodes[id].instruction()?, ssa.nodes[id].place);
        let &Op::Matrix(MatrixOp::Multiply(op)) = instruction.op()? else { return None };
        let instruction = Some(instruction).filter(|_| is_dense(op))?.clone();
        let ([d], [a, b, c]) = instruction.operands() else { return None };
        let geometry = Geometry::new(op.form, op.shape, op.a);
        let mut values = |operand: &Operand, element: Element| -> Vec<RegisterId> {
            let ty = match element {
                Element::F64 => ScalarType::F64,
                Element::F32 => ScalarType::F32,
                _ => ScalarType::B32,
            };
            let value = |operand: &Operand| match *operand {
                Operand::Register(register) if ssa.ty(register).bits() == ty.bits() => register,
                Operand::Sink => ssa.function.add_register(ty),
                _ => ssa.compute(&format!("mov{ty}"), ty, [operand.clone()], place),
            };
            operand.elements().iter().map(value).collect()
        };
        let mut lines = [(Role::A, a), (Role::B, b)].map(|(role, operand)| {
            let mut lines = vec![Line::new(); geometry.extent(role).0 as usize / 8];
            geometry
                .tiles(role)
                .zip(values(operand, op.a))
                .for_each(|(tile, value)| lines[tile.line as usize].push(value));
            lines
        });
        lines.rotate_left((geometry.left() == Role::B).into());
        Some(Self { op, place, source_line: instruction.line, lines, before: values(c, op.c), after: values(d, op.d) })
    }

    /// Whether two links of a chain are better as one longer product: that fills an instruction along K, or spares a
    /// sum the way to f16 and back.
    fn may_continue(&self, earlier: &Self) -> bool {
        let is_short = earlier.lines[0][0].len() == 1 && self.lines[0][0].len() == 1;
        let pays = is_short && self.place.segment == earlier.place.segment || self.op.d == Element::F16;
        (self.op, self.place.block()) == (earlier.op, earlier.place.block()) && !self.op.saturate && pays
    }

    fn into_strips(self, ssa: &mut Ssa) -> Vec<Strip> {
        let Self { op, place, source_line, lines: [left, right], .. } = self;
        let geometry = Geometry::new(op.form, op.shape, op.a);
        let (a, b, saturate) = (op.a, op.b, op.saturate);
        let factors = if geometry.left() == Role::A {
            Factors { left: a, right: b, saturate }
        } else {
            Factors { left: b, right: a, saturate }
        };
        let before: Vec<_> = match op.c {
            Element::F16 => self.before.iter().flat_map(|&pair| widen(ssa, pair, place)).collect(),
            _ => self.before,
        };
        let after = match op.d {
            Element::F16 => before.iter().map(|_| ssa.function.add_register(ScalarType::F32)).collect(),
            _ => self.after.clone(),
        };
        let cells =
            before.as_chunks().0.iter().zip(after.as_chunks().0).map(|(&before, &after)| Cell { before, after });
        let cells: FxHashMap<_, _> = geometry
            .tiles(Role::Accumulator)
            .map(|tile| (tile.line as usize, tile.along as usize))
            .zip(cells)
            .collect();

        let mut strips = Vec::new();
        for (band, left) in left.chunks(2).enumerate() {
            for (column, right) in right.iter().enumerate() {
                let cells = (0..left.len()).map(|line| cells[&(2 * band + line, column)]).collect();
                strips.push(Strip { place, source_line, factors, left: left.to_vec(), right: right.clone(), cells });
            }
        }
        strips.iter().for_each(|strip| _ = ssa.add_instruction(strip.stand_in(), place));
        if op.d == Element::F16 {
            for (&pair, &[low, high]) in self.after.iter().zip(after.as_chunks().0) {
                let operands = [pair, high, low].map(Operand::from).into();
                ssa.add_instruction(Instruction::ptx("cvt.rn.f16x2.f32", operands, source_line), place);
            }
        }
        strips
    }
}

fn widen(ssa: &mut Ssa, pair: RegisterId, place: Place) -> [RegisterId; 2] {
    let halves = [(); 2].map(|()| ssa.function.add_register(ScalarType::B16));
    ssa.add_instruction(Instruction::ptx("mov.b32", vec![vector(&halves), pair.into()], 0), place);
    halves.map(|half| ssa.compute("cvt.f32.f16", ScalarType::F32, [half.into()], place))
}

impl Strip {
    /// Shows the analyses what the strip reads and writes. It is never lowered.
    fn stand_in(&self) -> Instruction {
        let before = self.cells.iter().flat_map(|cell| &cell.before);
        let arguments = vec![vector(self.left.iter().flatten()), vector(&self.right), vector(before)];
        let after: Vec<_> = self.cells.iter().flat_map(|cell| cell.after).collect();
        FragmentOp::Multiply(Core::Scalar, self.factors).with(&after, arguments, self.source_line)
    }
}
