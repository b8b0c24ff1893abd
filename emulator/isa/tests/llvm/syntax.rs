//! Just enough of LLVM's assembly syntax to compare operands.

use amdgpu_isa::{AGPR0, Register, Type, sgpr};

pub struct Statement<'a> {
    pub mnemonic: &'a str,
    pub operands: Vec<Token<'a>>,
    modifiers: Vec<&'a str>,
}

#[derive(Debug)]
pub struct Token<'a> {
    pub text: &'a str,
    pub neg: bool,
    pub abs: bool,
    pub sign_extend: bool,
    pub high: bool,
    pub names_half: bool,
}

pub fn number(text: &str) -> Option<i64> {
    let (digits, sign) = text.strip_prefix('-').map_or((text, 1), |digits| (digits, -1));
    let magnitude = digits.strip_prefix("0x").map_or(digits.parse(), |hex| u64::from_str_radix(hex, 16)).ok()?;
    Some((magnitude as i64).wrapping_mul(sign))
}

impl<'a> Statement<'a> {
    pub fn parse(text: &'a str) -> Self {
        let (mnemonic, rest) = text.split_once(' ').unwrap_or((text, ""));
        let mnemonic = ["_dpp", "_sdwa", "_e32", "_e64"].iter().fold(mnemonic, |name, end| name.trim_end_matches(end));
        let mut operands: Vec<_> = rest.split(", ").collect();
        let mut last = operands.pop().unwrap().split(' ');
        operands.extend(last.next());
        Self { mnemonic, operands: operands.into_iter().map(Token::parse).collect(), modifiers: last.collect() }
    }

    pub fn has(&self, modifier: &str) -> bool {
        self.modifiers.contains(&modifier)
    }

    pub fn value(&self, name: &str) -> Option<&'a str> {
        self.modifiers.iter().find_map(|modifier| modifier.strip_prefix(name)?.strip_prefix(':'))
    }

    pub fn number(&self, name: &str) -> i64 {
        self.value(name).and_then(number).unwrap_or(0)
    }

    /// An entry of a list such as `op_sel:[0,1,0]`.
    pub fn flag(&self, name: &str, index: usize) -> Option<bool> {
        Some(self.value(name)?.trim_matches(['[', ']']).split(',').nth(index)? == "1")
    }
}

impl<'a> Token<'a> {
    fn parse(mut text: &'a str) -> Self {
        let plain_number = text.trim_start_matches('-').starts_with(|first: char| first.is_ascii_digit());
        let mut strip = |start: &str, end: &str| {
            let inner = text.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
            text = inner.unwrap_or(text);
            inner.is_some()
        };
        let neg = strip("neg(", ")") || !plain_number && strip("-", "");
        let (abs, sign_extend, high) = (strip("|", "|"), strip("sext(", ")"), strip("", ".h"));
        let names_half = strip("", ".l") || high;
        strip("lit(", ")");
        Self { text, neg, abs, sign_extend, high, names_half }
    }

    pub fn registers(&self) -> Vec<Register> {
        let scalars =
            |first: u8, count: u8| (first..first + count).map(|number| Register::Scalar(number.into())).collect();
        for (name, first) in [("vcc", sgpr::VCC), ("exec", sgpr::EXEC), ("flat_scratch", 102), ("xnack_mask", 104)] {
            match self.text.strip_prefix(name) {
                Some("") => return scalars(first, 2),
                Some("_lo") => return scalars(first, 1),
                Some("_hi") => return scalars(first + 1, 1),
                _ => {}
            }
        }
        if self.text == "m0" {
            return scalars(sgpr::M0, 1);
        }
        let (bank, range) = self.text.split_at(self.text.find(|letter: char| !letter.is_alphabetic()).unwrap_or(0));
        let range = range.trim_matches(['[', ']']);
        let (first, last) = range.split_once(':').unwrap_or((range, range));
        let (Ok(first), Ok(last)) = (first.parse::<u16>(), last.parse()) else { return Vec::new() };
        let register = |number| match bank {
            "v" => Some(Register::Vector(number)),
            "a" => Some(Register::Vector(AGPR0 + number)),
            "s" => Some(Register::Scalar(number)),
            "ttmp" => Some(Register::Scalar(u16::from(sgpr::TTMP0) + number)),
            _ => None,
        };
        (first..=last).filter_map(register).collect()
    }

    /// Whether this is a constant with these bits, as an operand of type `ty`.
    pub fn is_constant(&self, bits: u64, ty: Type) -> bool {
        if let Some(value) = number(self.text) {
            // LLVM shows a literal as its 32 bits, and a 16-bit operand's as those that are used.
            let literal = self.text.starts_with("0x");
            let bits = if literal && ty == Type::F64 && value >> 32 == 0 { bits >> 32 } else { bits };
            let compared = if literal { ty.bits().min(32) } else { ty.bits() };
            return (value as u64 ^ bits) << (64 - compared) == 0 || literal && ty.bits() == 16 && bits >> 16 != 0;
        }
        let Ok(shown) = self.text.parse::<f64>() else { return false };
        let value = match ty {
            Type::F16 | Type::F16x2 => {
                f64::from(f32::from_bits((bits as u32 & 0x8000) << 16 | (((bits as u32 & 0x7fff) << 13) + (112 << 23))))
            }
            Type::Bf16 | Type::Bf16x2 => f32::from_bits((bits as u32) << 16).into(),
            _ if ty.bits() == 64 => f64::from_bits(bits),
            _ => f32::from_bits(bits as u32).into(),
        };
        (value / shown - 1.0).abs() < 0.01
    }
}
