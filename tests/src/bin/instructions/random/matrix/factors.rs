//! Statements that make factors and multiply them.

use super::{Program, Side, Team, WINDOW, emit, value, vector, width, word};

/// The offsets that are added to an address for each register stay below this.
const SPREAD: u32 = WINDOW / 2;

impl Program {
    pub(super) fn load_both(&mut self, team: Team) {
        self.load(Side::A, team);
        self.load(Side::B, team);
    }

    pub(super) fn load_some(&mut self, team: Team) {
        let side = self.pick(&[Side::A, Side::B]);
        self.load(side, team);
    }

    pub(super) fn load_and_multiply(&mut self, team: Team) {
        if self.one_in(2) {
            self.load_both(team);
        } else {
            self.load_some(team);
        }
        if team == Team::Block && self.one_in(3) {
            self.overwrite_window();
        }
        self.multiply();
    }

    /// Gives every register of one side a value.
    fn load(&mut self, side: Side, team: Team) {
        let places = (0..self.grid[side as usize]).flat_map(|line| (0..self.depth).map(move |step| (line, step)));
        let fragments: Vec<_> = places.map(|(line, step)| self.factor(side, line, step)).collect();
        let (registers, product, has_warp) = (fragments.concat(), self.product, team >= Team::Warp);
        // Only for these layouts is it recorded where a fragment has its elements.
        if product.layouts != ["row", "col"] || product.is_wmma && !self.one_in(3) {
            if has_warp {
                self.load_fragments(side, &fragments);
            }
            return;
        }
        loop {
            return match self.below(16) {
                0..6 if has_warp && product.sum != "f64" => self.load_tiles(&registers),
                6..9 => self.load_words(&registers),
                9 if product.element_bytes() < 4 && registers.len() <= 8 => self.load_elements(&registers),
                10 if registers.len() <= 8 => self.decode_bytes(&registers),
                11..14 if side == Side::A || self.one_in(3) => self.convert_sums(&registers),
                14 => self.pass_through_slot(&registers, team),
                _ => continue,
            };
        }
    }

    /// An offset below [`SPREAD`] for each lane, which is a multiple of `size`.
    fn lane_offset(&mut self, size: u32) -> String {
        let index = match self.below(5) {
            0 => word!(self, "mad.lo.u32 %quad, {}, %member", self.pick(&[4, 5, 8])),
            1 => word!(self, "mul.lo.u32 %lane, {}", self.pick(&[1, 2, 3])),
            2 => {
                let row = word!(self, "shl.b32 %t, 1");
                word!(self, "xor.b32 {row}, %quad")
            }
            3 => word!(self, "mad.lo.u32 %warp, 7, %lane"),
            _ => self.bits(Team::Lane),
        };
        let index = word!(self, "and.b32 {index}, {}", SPREAD / 2 / size - 1);
        let offset = word!(self, "mul.lo.u32 {index}, {size}");
        match self.below(3) {
            0 => offset,
            1 => word!(self, "mad.lo.u32 {}, 64, {offset}", self.round),
            _ => {
                let swizzle = word!(self, "shl.b32 {}, 5", self.round);
                word!(self, "xor.b32 {offset}, {swizzle}")
            }
        }
    }

    /// The suffix of a load, and its address at an offset in the window or in `source`.
    fn place(&mut self, offset: &str) -> (&'static str, String) {
        let space = self.pick(&[".shared", ".shared", ".shared", ".global", ".global.nc", ""]);
        if space.starts_with(".global") {
            return (space, value!(self, "b64", "mad.wide.u32 {offset}, 1, %source"));
        }
        let address = word!(self, "add.u32 {}, {offset}", self.window);
        if space.is_empty() {
            let address = value!(self, "b64", "cvt.u64.u32 {address}");
            return (space, value!(self, "b64", "cvta.shared.u64 {address}"));
        }
        (space, address)
    }

    /// A part of `registers` for each access of at most `most` of them.
    fn pieces(registers: &[String], most: usize) -> impl Iterator<Item = (u32, &[String])> {
        (0..).zip(registers.chunks(most.min(1 << registers.len().trailing_zeros())))
    }

    fn load_tiles(&mut self, registers: &[String]) {
        let offset = self.lane_offset(16);
        let form = if self.product.element_bytes() < 4 && self.one_in(2) { ".trans" } else { "" };
        let (step, is_swizzled) = (self.pick(&[16, 32, 144]), self.one_in(3));
        for (index, piece) in Self::pieces(registers, self.pick(&[1, 2, 4, 4])) {
            let operation = if is_swizzled { "xor.b32" } else { "add.u32" };
            let offset = word!(self, "{operation} {offset}, {}", index * step % SPREAD);
            let (address, count) = (word!(self, "add.u32 {}, {offset}", self.window), piece.len());
            emit!(self, "ldmatrix.sync.aligned.m8n8.x{count}{form}.shared.b16 {}, [{address}];", vector(piece));
        }
    }

    fn load_words(&mut self, registers: &[String]) {
        let (ty, bytes) = (self.product.register_type(), self.product.register_bytes());
        let most = self.pick(&[1, 1, 2, 16 / bytes]);
        let (offset, step) = (self.lane_offset(most * bytes), self.pick(&[16, 48, 128]));
        let (space, address) = self.place(&offset);
        for (index, piece) in Self::pieces(registers, most as usize) {
            emit!(self, "ld{space}{}.{ty} {}, [{address}+{}];", width(piece), vector(piece), index * step % SPREAD);
        }
    }

    /// Element by element, as from a matrix that is stored across K.
    fn load_elements(&mut self, registers: &[String]) {
        let size = self.product.element_bytes();
        let (offset, stride) = (self.lane_offset(size), self.pick(&[size, 16, 34]));
        let (space, address) = self.place(&offset);
        for (index, register) in (0..).zip(registers) {
            let load = |element| {
                let at = (index * 4 + element) * stride % SPREAD;
                value!(self, if size == 2 { "b16" } else { "b32" }, "ld{space}.u{} [{address}+{at}]", 8 * size)
            };
            let elements: Vec<_> = (0..4 / size).map(load).collect();
            self.pack(register, &elements);
        }
    }

    /// Joins one whole register, two halves, or the low bytes of four words.
    fn pack(&mut self, register: &str, elements: &[String]) {
        match elements {
            [only] => emit!(self, "mov.{} {register}, {only};", self.product.register_type()),
            [a, b, c, d] => {
                let (low, high) = (word!(self, "prmt.b32 {a}, {b}, 0x40"), word!(self, "prmt.b32 {c}, {d}, 0x40"));
                emit!(self, "prmt.b32 {register}, {low}, {high}, 0x5410;");
            }
            _ => emit!(self, "mov.b32 {register}, {};", vector(elements)),
        }
    }

    /// From two bits for each element, as quantised weights are.
    fn decode_bytes(&mut self, registers: &[String]) {
        let (offset, product) = (self.lane_offset(1), self.product);
        let address = value!(self, "b64", "mad.wide.u32 {offset}, 1, %noise");
        for (index, register) in registers.iter().enumerate() {
            let byte = word!(self, "ld.global.u8 [{address}+{}]", 4 * index);
            let decode = |element| {
                let field = word!(self, "bfe.s32 {byte}, {}, 2", 2 * element);
                match product.factors[0] {
                    "s8" | "u8" => field,
                    "tf32" => word!(self, "cvt.rn.f32.s32 {field}"),
                    "f64" => value!(self, "b64", "cvt.rn.f64.s32 {field}"),
                    half => {
                        let single = word!(self, "cvt.rn.f32.s32 {field}");
                        value!(self, "b16", "cvt.rn.{half}.f32 {single}")
                    }
                }
            };
            let elements: Vec<_> = (0..product.register_bytes() / product.element_bytes()).map(decode).collect();
            self.pack(register, &elements);
        }
    }

    /// As attention makes its second product's left factor.
    fn convert_sums(&mut self, registers: &[String]) {
        let (sums, product, skipped) = (self.sums(), self.product, self.pick(&[0, 0, 0, 1, 4]));
        let mut sums = sums.iter().cycle().skip(skipped);
        let mut next = |program: &mut Self| {
            let sum = sums.next().expect("a cycle has no end");
            if product.sum == "s32" { sum.clone() } else { program.clamped(sum, 2) }
        };
        for register in registers {
            let elements = match (product.factors[0], product.sum) {
                (_, "s32") => (0..4).map(|_| next(self)).collect(),
                (half @ ("f16" | "bf16"), "f32") => {
                    let (low, high) = (next(self), next(self));
                    vec![word!(self, "cvt.rn.{half}x2.f32 {high}, {low}")]
                }
                _ => vec![next(self)],
            };
            self.pack(register, &elements);
        }
    }

    /// Through memory that only this thread or its warp uses, and so without a barrier.
    fn pass_through_slot(&mut self, registers: &[String], team: Team) {
        let (ty, slot) = (self.product.register_type(), word!(self, "mad.lo.u32 %t, 16, %slots"));
        let as_tiles = team >= Team::Warp && ty == "b32" && self.one_in(2);
        let offset = self.lane_offset(16);
        let address = value!(self, "b64", "mad.wide.u32 {offset}, 1, %source");
        for (index, piece) in Self::pieces(registers, 16 / self.product.register_bytes() as usize) {
            self.copy_by_hand(&slot, &format!("{address}+{}", 16 * index), 16);
            if as_tiles {
                self.meet(Team::Warp);
                emit!(self, "ldmatrix.sync.aligned.m8n8.x{}.shared.b16 {}, [{slot}];", piece.len(), vector(piece));
                self.meet(Team::Warp);
            } else {
                emit!(self, "ld.shared{}.{ty} {}, [{slot}];", width(piece), vector(piece));
            }
        }
        emit!(self, "st.shared.v4.b32 [{slot}], {{0, 0, 0, 0}};");
    }

    /// A stride for `wmma`, as a constant or as a register that the compiler cannot see through.
    pub(super) fn stride(&mut self, elements: u32) -> String {
        if self.one_in(3) {
            let zero = word!(self, "shr.u32 %block, 8");
            return word!(self, "add.u32 {zero}, {elements}");
        }
        elements.to_string()
    }

    fn load_fragments(&mut self, side: Side, fragments: &[Vec<String>]) {
        let (product, index) = (self.product, side as usize);
        let (layout, ty, shape) = (product.layouts[index], product.factors[index], product.shape_name());
        let mut extent = [product.lines(side), product.shape[2]];
        extent.rotate_left(usize::from((side == Side::A) != (layout == "row")));
        let packed = (extent[1] * product.element_bytes()).next_multiple_of(32);
        let bytes = if extent[0] <= 16 && self.one_in(2) { packed + 32 } else { packed };
        let (stride, agreeing) = (self.stride(bytes / product.element_bytes()), self.pick(&[Team::Warp, Team::Block]));
        let start = self.number(agreeing, 8);
        let offset = word!(self, "shl.b32 {start}, 5");
        let (space, address) = self.place(&offset);
        let (space, role) = (space.trim_end_matches(".nc"), ["a", "b"][index]);
        for (index, fragment) in fragments.iter().enumerate() {
            let operands = format!("{}, [{address}+{}], {stride}", vector(fragment), index % 8 * 32);
            emit!(self, "wmma.load.{role}.sync.aligned.{layout}.{shape}{space}.{ty} {operands};");
        }
    }

    /// The whole grid in any order, or all but a corner of it.
    pub(super) fn multiply(&mut self) {
        let ([rows, columns], depth, sums) = (self.grid, self.depth, self.sums());
        let mut products: Vec<_> =
            (0..rows * columns * depth).map(|at| [at / depth / columns, at / depth % columns, at % depth]).collect();
        let outermost = self.below(3) as usize;
        products.sort_by_key(|place| place[outermost]);
        if products.len() > 1 && self.one_in(6) {
            products.pop();
        }
        let tiles: Vec<_> = sums.chunks(self.product.sum_registers() as usize).map(vector).collect();
        for [row, column, step] in products {
            let (a, b) = (vector(&self.factor(Side::A, row, step)), vector(&self.factor(Side::B, column, step)));
            let tile = &tiles[(row * columns + column) as usize];
            emit!(self, "{} {tile}, {a}, {b}, {tile};", self.product.mnemonic());
        }
        self.grow(u64::from(depth) * self.product.growth());
    }

    pub(super) fn multiply_in_function(&mut self) {
        let (product, name) = (self.product, format!("multiply_{}", self.label()));
        let (ty, size) = (product.register_type(), product.register_bytes() as usize);
        let (a, b) = (self.factor(Side::A, 0, 0), self.factor(Side::B, self.grid[1] - 1, 0));
        let tile = &self.sums()[..product.sum_registers() as usize];
        let arguments = [tile, &a, &b].concat();
        let each = |registers: &[String], line: &dyn Fn(usize, &str) -> String| -> String {
            registers.iter().enumerate().map(|(index, register)| line(index * size, register) + "\n").collect()
        };
        let load =
            |registers, from| each(registers, &|at, register| format!("ld.param.{ty} {register}, [{from}+{at}];"));
        let store = |registers, to| each(registers, &|at, register| format!("st.param.{ty} [{to}+{at}], {register};"));
        let [given, returned] = [("given", arguments.len()), ("returned", tile.len())]
            .map(|(name, count)| format!(".param .align 8 .b8 {name}[{}]", count * size));
        let (sums, names) = (vector(tile), arguments.join(", "));
        self.module += &format!(".func ({returned}) {name}({given})\n{{\n.reg .{ty} {names};\n");
        self.module += &load(&arguments, "given");
        self.module += &format!("{} {sums}, {}, {}, {sums};\n", product.mnemonic(), vector(&a), vector(&b));
        self.module += &format!("{}ret;\n}}\n", store(tile, "returned"));
        emit!(self, "{{\n{given};\n{returned};\n{}", store(&arguments, "given"));
        emit!(self, "call (returned), {name}, (given);\n{}}}", load(tile, "returned"));
        self.grow(product.growth());
    }
}
