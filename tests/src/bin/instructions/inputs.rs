//! Makes a case's inputs from its name, so they are the same on every machine.
//!
//! Any change to what this module draws makes every recording stale.

use anyhow::{Context, Result};
use carmine_tests::Random;

use crate::case::Case;
use crate::types::{Kind, Type};

pub struct Inputs {
    /// For each of the case's inputs, a value for each thread.
    pub registers: Vec<Vec<u64>>,
    pub buffers: Vec<Vec<u64>>,
}

impl Inputs {
    pub fn of(case: &Case) -> Self {
        let mut registers: Vec<Vec<u64>> = Vec::new();
        for (index, input) in case.inputs.iter().enumerate() {
            let mut random = Random::new(&format!("{} {}", case.name, input.name));
            let mut values: Vec<u64> = case.rows.iter().map(|row| row[index]).collect();
            // The first input walks through its listed values; random draws would miss some.
            let listed = if index == 0 && case.body.is_empty() { input.domain.listed(input.ty) } else { Vec::new() };
            let pack =
                |lanes: &[u64]| lanes.iter().fold(0, |all: u64, lane| all.unbounded_shl(input.ty.lane_bits) | lane);
            values.extend(listed.chunks(input.ty.lanes as usize).map(pack));
            values.truncate(case.threads());
            let partner = index.checked_sub(1).filter(|&before| case.inputs[before].ty == input.ty);
            while values.len() < case.threads() {
                let partner = partner.map(|before| registers[before][values.len()]);
                values.push(input.domain.draw(input.ty, partner, &mut random));
            }
            registers.push(values);
        }
        let buffers = case.buffers.iter().map(|buffer| {
            let mut random = Random::new(&format!("{} {}", case.name, buffer.name));
            (0..buffer.length).map(|_| buffer.domain.draw(buffer.ty, None, &mut random)).collect()
        });
        Self { registers, buffers: buffers.collect() }
    }
}

/// Sources of lanes, one of which is chosen for each.
#[derive(Clone)]
pub struct Domain(Vec<Source>);

#[derive(Clone, Copy)]
enum Source {
    Literal(u64),
    /// Edge values, values of every size, and neighbours of the previous input.
    Any,
    Bits,
    Range(f64, f64),
    /// Whole numbers up to this magnitude, whose sums are exact in any order.
    Whole(u64),
    /// At or beside a midpoint between numbers of this many significant bits, with an exponent in this range.
    Tie(u32, i32, i32),
}

impl Domain {
    pub fn parse(ty: Type, text: &str) -> Result<Self> {
        let source = |word: &str| -> Result<Source> {
            Ok(match *word.replace("..", ":").split(':').collect::<Vec<_>>() {
                ["any"] => Source::Any,
                ["bits"] => Source::Bits,
                ["whole", limit] => Source::Whole(limit.parse()?),
                ["tie", bits, low, high] => Source::Tie(bits.parse()?, low.parse()?, high.parse()?),
                [low, high] => Source::Range(low.parse()?, high.parse()?),
                _ => Source::Literal(literal(ty, word)?),
            })
        };
        let sources = text.split_whitespace().map(source).collect::<Result<Vec<_>>>()?;
        Ok(Self(if sources.is_empty() { vec![Source::Any] } else { sources }))
    }

    fn listed(&self, ty: Type) -> Vec<u64> {
        let mut lanes = Vec::new();
        for source in &self.0 {
            match *source {
                Source::Literal(lane) => lanes.push(lane),
                Source::Any => lanes.extend(edges(ty)),
                _ => {}
            }
        }
        lanes
    }

    fn draw(&self, ty: Type, partner: Option<u64>, random: &mut Random) -> u64 {
        (0..ty.lanes).map(|lane| lane * ty.lane_bits).fold(0, |value, at| {
            let lane = random.pick(&self.0).draw(ty, partner.map(|partner| partner >> at), random);
            value | (lane & if ty.kind == Kind::Predicate { 1 } else { ty.lane_mask() }) << at
        })
    }
}

impl Source {
    fn draw(self, ty: Type, partner: Option<u64>, random: &mut Random) -> u64 {
        let is_float = matches!(ty.kind, Kind::Float { .. });
        let signed = |magnitude: u64, random: &mut Random| match (ty.kind, random.below(2)) {
            (Kind::Float { .. }, 1) => magnitude ^ ty.sign_bit(),
            (Kind::Signed, 1) => magnitude.wrapping_neg(),
            _ => magnitude,
        };
        let beside = |lane: u64, random: &mut Random| lane.wrapping_add_signed(random.pick(&[0, 0, 1, -1]));
        match self {
            Source::Literal(lane) => lane,
            Source::Bits => random.bits(),
            Source::Range(low, high) if is_float => ty.encode(low + (high - low) * random.fraction()),
            Source::Range(low, high) => ty.encode(low + random.below((high - low) as u64 + 1) as f64),
            Source::Whole(limit) => signed(ty.encode(random.below(limit + 1) as f64), random),
            Source::Tie(bits, low, high) => {
                let odd = random.below(1 << bits) | 1 << bits | 1;
                let shift = low + random.below(u64::from(high.abs_diff(low)) + 1) as i32 - bits as i32;
                let scale = f64::from_bits(((1023 + shift) as u64) << 52);
                let tie = if is_float { ty.encode(odd as f64 * scale) } else { odd << shift.max(0) };
                signed(beside(tie, random), random)
            }
            Source::Any => match (random.below(10), partner) {
                (0 | 1, _) => random.pick(&edges(ty)),
                (2 | 3, Some(partner)) => signed(beside(partner, random), random),
                (4 | 5, _) => random.bits(),
                _ if is_float => signed(ty.encode(random.fraction() * f64::from(1 << random.below(10)) / 16.0), random),
                _ => signed((random.bits() & ty.lane_mask()) >> random.below(ty.lane_bits.into()), random),
            },
        }
    }
}

/// A lane written as its bits (`0x7fc00000`) or as a number (`-1.5`, `inf`, `nan`).
pub fn literal(ty: Type, word: &str) -> Result<u64> {
    let lane = match (word.strip_prefix("0x"), ty.kind) {
        (Some(digits), _) => u64::from_str_radix(digits, 16).ok(),
        (None, Kind::Float { .. }) => word.parse().ok().map(|number| ty.encode(number)),
        (None, _) => word.parse::<i128>().ok().map(|number| number as u64),
    };
    Ok(lane.with_context(|| format!("`{word}` is not a value"))? & ty.lane_mask())
}

fn edges(ty: Type) -> Vec<u64> {
    let (sign, all) = (ty.sign_bit(), ty.lane_mask());
    match ty.kind {
        Kind::Predicate => vec![0, 1],
        Kind::Unsigned | Kind::Signed => {
            let half = 1 << (ty.lane_bits / 2);
            vec![0, 1, 2, half - 1, half, sign - 1, sign, sign + 1, all - half + 1, all - 1, all]
        }
        Kind::Float { mantissa_bits } => {
            let (normal, one, infinity) = (1 << mantissa_bits, ty.encode(1.0), ty.encode(f64::INFINITY));
            let magnitudes = [0, 1, normal - 1, normal, one, infinity - 1, infinity];
            let nans = [infinity | normal >> 1, sign | infinity | 1];
            magnitudes.iter().flat_map(|&x| [x, x | sign]).chain(nans).chain([one - 1, one + 1]).collect()
        }
    }
}
