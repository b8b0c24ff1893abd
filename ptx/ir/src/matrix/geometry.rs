//! Where a matrix's elements are in a warp's registers, as recorded on NVIDIA hardware.
//!
//! The 32 lanes are 8 quads, and a register holds one tile. A tile of a factor is 8 lines (rows of A, columns of B),
//! one to a quad, by 4 words along K, one to a lane. A tile of the accumulator is 8 × 8, with a line of the *left*
//! factor to each quad and two neighbouring lines of the *right* one to each lane. The left factor is A, except in
//! `m8n32k16`, which the hardware computes transposed. Only `mma.m8n8k4` on f16 follows another scheme.

use ptx_parser::instruction::matrix::{Element, Form, Role, Shape};

#[derive(Clone, Copy)]
pub struct Geometry {
    form: Form,
    shape: Shape,
    factor: Element,
}

/// A tile's place: its first line is `8 * line`, and `along` counts tiles in the other direction.
#[derive(Clone, Copy)]
pub struct Tile {
    pub line: u32,
    pub along: u32,
}

impl Geometry {
    pub fn new(form: Form, shape: Shape, factor: Element) -> Self {
        Self { form, shape, factor }
    }

    pub fn left(self) -> Role {
        if self.shape.n == 32 { Role::B } else { Role::A }
    }

    /// Four groups of 8 lanes each multiply matrices of their own.
    pub fn is_quad_pairs(self) -> bool {
        self.factor == Element::F16 && self.shape.k == 4
    }

    /// A matrix's number of lines, and their length in elements.
    pub fn extent(self, role: Role) -> (u32, u32) {
        let Shape { m, n, k } = self.shape;
        match role {
            Role::A if self.form == Form::Sparse => (m, k / 2),
            Role::A => (m, k),
            Role::B => (n, k),
            Role::Accumulator if self.left() == Role::A => (m, n),
            Role::Accumulator => (n, m),
        }
    }

    /// How many neighbours in a line a lane holds of each tile.
    pub fn run(self, role: Role) -> u32 {
        if role == Role::Accumulator { 2 } else { (32 / self.factor.bits()).max(1) }
    }

    /// In the order of the registers, without repeats.
    pub fn tiles(self, role: Role) -> impl Iterator<Item = Tile> {
        let (lines, length) = self.extent(role);
        let (down, across) = (lines / 8, length / (4 * self.run(role)));
        // So many tiles lie above one another before the next register moves along.
        let stacked = match role {
            Role::Accumulator => down,
            _ if role == self.left() => down.min(2),
            _ => 1,
        };
        (0..down * across).map(move |index| Tile {
            line: index / (stacked * across) * stacked + index % stacked,
            along: index / stacked % across,
        })
    }

    pub fn registers(self, role: Role, element: Element) -> u32 {
        let per_tile = if role == Role::Accumulator && element != Element::F16 { 2 } else { 1 };
        match role {
            Role::Accumulator if self.is_quad_pairs() => 4 * per_tile,
            _ if self.is_quad_pairs() => 2,
            // These keep the size that they had on Volta, by repeating themselves.
            Role::A | Role::B if (self.form, element) == (Form::Wmma, Element::F16) => 8,
            _ => self.tiles(role).count() as u32 * per_tile,
        }
    }

    /// The bits of `mma.sp`'s metadata that describe one word of A.
    pub fn metadata_bits(self) -> u32 {
        if self.factor.bits() >= 16 { 4 } else { 8 }
    }

    /// How many lanes of a quad it takes to hold the quad's metadata.
    pub fn metadata_lanes(self) -> u32 {
        self.registers(Role::A, self.factor) * 4 * self.metadata_bits() / 32
    }
}
