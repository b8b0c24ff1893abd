//! Operands as written. Their shapes are the same for every instruction; which shapes an instruction takes is checked
//! against its signature, in the IR.

/// One of an instruction's comma-separated operands.
#[derive(Clone, Debug, PartialEq)]
pub enum Operand<'a> {
    /// A register, special register, variable, label or function.
    Name(Name<'a>),
    /// A constant expression, evaluated.
    Immediate(Immediate),
    /// `!p`.
    Not(Name<'a>),
    /// `-a`, as in `vmad`.
    Minus(Name<'a>),
    /// `_`: the result is dropped.
    Sink,
    /// `d|p`: two results.
    Pair(Box<[Operand<'a>; 2]>),
    /// `{a, b}`.
    Vector(Vec<Operand<'a>>),
    /// `table+8`: the name's value or address plus a number of bytes.
    Offset(Name<'a>, i64),
    /// `table[2]` or `table[i+2]`: the index counts elements. It is a memory operand in a load or store, and an
    /// address in a move.
    Element { array: &'a str, index: Address<'a> },
    /// `[base+offset]`.
    Address(Address<'a>),
    /// `[texture, sampler, {x, y}]`: two or more operands in brackets.
    Tuple(Vec<Operand<'a>>),
    /// `(a, b)` or `()`: the results or arguments of a call.
    List(Vec<Operand<'a>>),
}

/// An identifier, with the part of it that is meant, if not the whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name<'a> {
    pub text: &'a str,
    pub selector: Option<Selector>,
}

/// `base+offset`, either of which may be left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address<'a> {
    pub base: Option<Name<'a>>,
    pub offset: i64,
}

/// The suffix of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Selector {
    /// `.x` to `.w` or `.r` to `.a`, as 0 to 3.
    Component(u8),
    /// `.b0` or `.b3210`, in video instructions.
    Bytes(Digits),
    /// `.h1` or `.h10`, in video instructions.
    Halves(Digits),
}

/// The one to four digits of a video selector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Digits {
    values: [u8; 4],
    count: u8,
}

impl Selector {
    /// The selector with this spelling, which carries no leading dot.
    pub fn from_text(text: &str) -> Option<Self> {
        match text.as_bytes() {
            b"x" | b"r" => Some(Self::Component(0)),
            b"y" | b"g" => Some(Self::Component(1)),
            b"z" | b"b" => Some(Self::Component(2)),
            b"w" | b"a" => Some(Self::Component(3)),
            [b'b', digits @ ..] => Digits::new(digits, b'7').map(Self::Bytes),
            [b'h', digits @ ..] => Digits::new(digits, b'3').map(Self::Halves),
            _ => None,
        }
    }
}

impl Digits {
    fn new(text: &[u8], highest: u8) -> Option<Self> {
        if !(1..=4).contains(&text.len()) || !text.iter().all(|digit| (b'0'..=highest).contains(digit)) {
            return None;
        }
        let values = std::array::from_fn(|place| text.get(place).map_or(0, |digit| digit - b'0'));
        Some(Self { values, count: text.len() as u8 })
    }

    /// The digits as written: the first is for the most significant lane.
    pub fn as_slice(&self) -> &[u8] {
        &self.values[..usize::from(self.count)]
    }
}

/// The value of a constant expression. Floats are kept as bits, so that a NaN keeps its payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Immediate {
    Signed(i64),
    Unsigned(u64),
    /// A `0f` literal.
    F32(u32),
    /// A decimal or `0d` literal, or an expression of them.
    F64(u64),
}

impl Immediate {
    /// The bits of an integer; `None` for a float.
    pub fn as_integer(self) -> Option<u64> {
        match self {
            Self::Signed(value) => Some(value as u64),
            Self::Unsigned(value) => Some(value),
            Self::F32(_) | Self::F64(_) => None,
        }
    }
}
