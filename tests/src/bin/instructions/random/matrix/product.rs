//! The dense matrix instructions, and the sizes of their fragments.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    A,
    B,
}

/// The one instruction that a program multiplies with.
#[derive(Clone, Copy)]
pub struct Product {
    pub is_wmma: bool,
    pub shape: [u32; 3],
    /// The types of A and B.
    pub factors: [&'static str; 2],
    pub sum: &'static str,
    pub saturates: bool,
    pub layouts: [&'static str; 2],
}

const WMMA_SHAPES: &[[u32; 3]] = &[[16, 16, 16], [32, 8, 16], [8, 32, 16]];

/// The types of factors and sums, and the shapes of `mma` and of `wmma`.
type Family = (&'static str, &'static str, &'static [[u32; 3]], &'static [[u32; 3]]);

/// The commonest is there twice.
pub const FAMILIES: [Family; 7] = [
    ("f16", "f32", &[[16, 8, 16]], &[[16, 16, 16]]),
    ("f16", "f32", &[[16, 8, 16], [16, 8, 8]], WMMA_SHAPES),
    ("f16", "f16", &[[16, 8, 16], [16, 8, 8]], WMMA_SHAPES),
    ("bf16", "f32", &[[16, 8, 16], [16, 8, 8]], WMMA_SHAPES),
    ("tf32", "f32", &[[16, 8, 8], [16, 8, 4]], &[[16, 16, 8]]),
    ("s8", "s32", &[[16, 8, 32], [16, 8, 16], [8, 8, 16]], WMMA_SHAPES),
    ("f64", "f64", &[[8, 8, 4], [16, 8, 4], [16, 8, 8], [16, 8, 16]], &[[8, 8, 4]]),
];

impl Product {
    pub fn element_bytes(self) -> u32 {
        match self.factors[0] {
            "s8" | "u8" => 1,
            "f16" | "bf16" => 2,
            "tf32" => 4,
            _ => 8,
        }
    }

    /// Of factors and sums alike.
    pub fn register_bytes(self) -> u32 {
        self.element_bytes().max(4)
    }

    pub fn register_type(self) -> &'static str {
        if self.sum == "f64" { "b64" } else { "b32" }
    }

    /// The type of arithmetic on a register of sums.
    pub fn arithmetic(self) -> &'static str {
        if self.sum == "f16" { "f16x2" } else { self.sum }
    }

    /// The rows of A, or the columns of B.
    pub fn lines(self, side: Side) -> u32 {
        self.shape[side as usize]
    }

    pub fn factor_registers(self, side: Side) -> u32 {
        if self.is_wmma && self.factors[0] == "f16" {
            return 8;
        }
        self.lines(side) * self.shape[2] * self.element_bytes() / self.register_bytes() / 32
    }

    /// The registers that hold a lane's two neighbouring sums.
    pub fn pair_registers(self) -> u32 {
        if self.sum == "f16" { 1 } else { 2 }
    }

    pub fn sum_registers(self) -> u32 {
        self.shape[0] * self.shape[1] / 64 * self.pair_registers()
    }

    /// Half of the range in which sums are exact.
    pub fn sum_limit(self) -> u64 {
        match self.sum {
            "f16" => 1 << 10,
            "s32" => 1 << 29,
            _ => 1 << 19,
        }
    }

    /// The most that one instruction adds to a sum.
    pub fn growth(self) -> u64 {
        u64::from(self.shape[2]) * if self.sum == "s32" { 255 * 255 } else { 4 }
    }

    /// The type and the domain of an array of this many bytes of factors. It has no negative zero, whose sums differ.
    pub fn array(self, bytes: u32) -> String {
        let (ty, length) = (self.factors[0].replace("tf32", "f32"), bytes / self.element_bytes());
        format!("{ty}[{length}] {}", if self.sum == "s32" { "bits" } else { "-2 -1 0 1 2" })
    }

    pub fn shape_name(self) -> String {
        let [m, n, k] = self.shape;
        format!("m{m}n{n}k{k}")
    }

    pub fn mnemonic(self) -> String {
        let Self { factors: [a, b], sum, layouts: [left, right], .. } = self;
        let (shape, clamp) = (self.shape_name(), if self.saturates { ".satfinite" } else { "" });
        match (self.is_wmma, a) {
            (false, _) => format!("mma.sync.aligned.{shape}.row.col{clamp}.{sum}.{a}.{b}.{sum}"),
            (true, "f16") => format!("wmma.mma.sync.aligned.{left}.{right}.{shape}.{sum}.{sum}"),
            (true, _) => format!("wmma.mma.sync.aligned.{left}.{right}.{shape}.{sum}.{a}.{b}.{sum}{clamp}"),
        }
    }
}
