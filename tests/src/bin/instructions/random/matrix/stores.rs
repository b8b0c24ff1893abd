//! Statements that store sums. Each warp has an area of its own, in `results` and in shared memory.

use super::{GRID, Program, Team, emit, value, vector, width, word};

impl Program {
    /// A warp's sums, and half as much again for padding.
    pub(super) fn area_bytes(&self) -> u32 {
        (self.sums().len() as u32 * self.product.register_bytes() * 48).next_multiple_of(128)
    }

    pub(super) fn store_globally(&mut self, team: Team) {
        for _ in 0..self.pick(&[1, 1, 1, 2]) {
            let (area, warp) = (self.area_bytes(), word!(self, "mad.lo.u32 %block, {}, %warp", self.threads / 32));
            let start = value!(self, "b64", "mad.wide.u32 {warp}, {area}, %results");
            let start = value!(self, "b64", "add.u64 {start}, {}", self.result_bytes);
            self.result_bytes += area * GRID * self.threads / 32;
            self.store(".global", &start, team, None);
        }
    }

    /// Stores the sums in shared memory, whole or in halves, for other threads to read.
    pub(super) fn store_and_read(&mut self, team: Team) {
        let (team, ty) = (team.min(self.pick(&[Team::Warp, Team::Block])), self.product.register_type());
        for &half in self.pick(&[&[None][..], &[Some(0), Some(1)]]) {
            if half.is_none() && ty == "b32" && self.one_in(4) {
                self.store_tiles();
            } else {
                self.store(".shared", "%area", team, half);
            }
            self.meet(team);
            let reader =
                if team == Team::Block { word!(self, "sub.u32 {}, %t", self.threads - 1) } else { "%t".into() };
            let (warp, lane) = (word!(self, "shr.u32 {reader}, 5"), word!(self, "and.b32 {reader}, 31"));
            let (start, size) = (word!(self, "mov.u32 areas"), self.product.register_bytes());
            let start = word!(self, "mad.lo.u32 {warp}, {}, {start}", self.area_bytes());
            let address = word!(self, "mad.lo.u32 {lane}, {size}, {start}");
            if half.is_none() && self.product.is_wmma && self.one_in(2) {
                self.access_fragments("load.c", ".shared", &start, None);
            } else if half.is_none() && self.one_in(2) {
                for (index, sum) in (0..).zip(self.sums()) {
                    emit!(self, "ld.shared.{ty} {sum}, [{address}+{}];", 32 * size * index);
                }
            } else {
                for index in 0..self.area_bytes() / size / 32 {
                    let word = word!(self, "ld.shared.b32 [{address}+{}]", 32 * size * index + size - 4);
                    self.absorb(&word);
                }
            }
            self.meet(team);
        }
    }

    fn store(&mut self, space: &str, start: &str, team: Team, half: Option<u32>) {
        let product = self.product;
        if product.is_wmma && team >= Team::Warp && !self.one_in(3) {
            return self.access_fragments("store.d", space, start, half);
        }
        let (sums, size, pair) = (self.sums(), product.register_bytes(), product.pair_registers());
        let (columns, pairs) = (self.grid[1], product.sum_registers() / pair);
        let (height, length) = (8 * self.grid[0] * pairs, 4 * pair * columns);
        // The distances between rows and between columns, in registers.
        let [down, across] = self.pick(&[[length, 1], [length + 2 * pair, 1], [1, height]]);
        let most = if across == 1 { self.pick(&[1, pair, pair]) } else { 1 };
        let row = word!(self, "mul.lo.u32 %quad, {down}");
        let member = if self.one_in(4) { self.swizzled_member() } else { "%member".to_owned() };
        let index = word!(self, "mad.lo.u32 {member}, {}, {row}", pair * across);
        let address = match space {
            ".shared" => word!(self, "mad.lo.u32 {index}, {size}, {start}"),
            _ => value!(self, "b64", "mad.wide.u32 {index}, {size}, {start}"),
        };
        let agreeing = self.pick(&[Team::Lane, Team::Warp, Team::Block]);
        let guard = if self.one_in(6) { format!("@{} ", self.condition(agreeing)) } else { String::new() };
        let halved_by = self.pick(&[pair, pair * pairs]);
        for (first, piece) in (0..).step_by(most as usize).zip(sums.chunks(most as usize)) {
            let (tile, line) = (first / pair / pairs, first / pair % pairs);
            let (row, column) = (8 * (tile / columns * pairs + line), 4 * pair * (tile % columns) + first % pair);
            if half.is_none_or(|half| first / halved_by % 2 == half) {
                let (offset, ty) = ((row * down + column * across) * size, product.register_type());
                emit!(self, "{guard}st{space}{}.{ty} [{address}+{offset}], {};", width(piece), vector(piece));
            }
        }
    }

    fn store_tiles(&mut self) {
        let form = if self.product.sum == "f16" && self.one_in(2) { ".trans" } else { "" };
        let row = word!(self, "and.b32 %lane, 15");
        let address = word!(self, "mad.lo.u32 {row}, 16, %area");
        for (index, pair) in self.sums().chunks(2).enumerate() {
            emit!(
                self,
                "stmatrix.sync.aligned.m8n8.x2{form}.shared.b16 [{address}+{}], {};",
                256 * index,
                vector(pair)
            );
        }
    }

    /// Another order of each quad's lanes.
    fn swizzled_member(&mut self) -> String {
        let swizzle = if self.one_in(2) { word!(self, "and.b32 %quad, 3") } else { word!(self, "and.b32 %block, 3") };
        word!(self, "xor.b32 %member, {swizzle}")
    }

    fn access_fragments(&mut self, operation: &str, space: &str, start: &str, half: Option<u32>) {
        let (product, layout) = (self.product, self.pick(&["row", "col"]));
        let stride = self.stride(product.shape[usize::from(layout == "row")]);
        let mnemonic =
            format!("wmma.{operation}.sync.aligned.{layout}.{}{space}.{}", product.shape_name(), product.sum);
        for (index, tile) in (0..).zip(self.sums().chunks(product.sum_registers() as usize)) {
            let address = format!("[{start}+{}]", index * 32 * product.sum_registers() * product.register_bytes());
            let mut operands = [address, vector(tile)];
            operands.rotate_left(usize::from(operation == "load.c"));
            if half.is_none_or(|half| index % 2 == half) {
                emit!(self, "{mnemonic} {}, {stride};", operands.join(", "));
            }
        }
    }
}
