//! A lane's place in its warp, and moving values between lanes.
//!
//! A wave of 64 holds two warps, the lower-numbered in its lower half. Nothing here crosses from one to the other
//! unless its name says "wave". Lanes that are not executing give no vote, and an unspecified value.

use crate::emit::{Emitter, I1, I32, I64, Term, Type, Value};

pub const WARP_SIZE: u32 = 32;

/// Controls of a DPP move, which permutes each row of 16 lanes at no cost in LDS.
mod dpp {
    pub const ROW_SHIFT_DOWN: u32 = 0x100;
    pub const ROW_SHIFT_UP: u32 = 0x110;
    pub const ROW_ROTATE: u32 = 0x120;
    pub const ROW_MIRROR: u32 = 0x140;
    pub const HALF_ROW_MIRROR: u32 = 0x141;
    pub const ROW_XOR: u32 = 0x160;
}

impl<'c> Emitter<'c> {
    /// 0 to 31.
    pub fn lane(&self) -> Value<'c> {
        self.and(self.wave_lane(), WARP_SIZE - 1)
    }

    pub fn wave_lane(&self) -> Value<'c> {
        let all = self.constant(I32, -1);
        let low = self.apply("llvm.amdgcn.mbcnt.lo", &[all, self.zero(I32)]);
        if self.has_two_warps() { self.apply("llvm.amdgcn.mbcnt.hi", &[all, low]) } else { low }
    }

    /// The lanes of the wave where `condition` holds, in 64 bits.
    pub fn wave_ballot(&self, condition: Value<'c>) -> Value<'c> {
        self.zext(self.intrinsic("llvm.amdgcn.ballot", Type::integer(self.gpu.wave_size()), &[condition]), I64)
    }

    /// This warp's 32 bits of a mask of the wave.
    pub fn warp_part(&self, lanes: Value<'c>) -> Value<'c> {
        let part = if self.has_two_warps() { self.lshr(lanes, self.zext(self.warp_start(), I64)) } else { lanes };
        self.trunc(part, I32)
    }

    /// The lanes of the warp where `condition` holds.
    pub fn ballot(&self, condition: Value<'c>) -> Value<'c> {
        self.warp_part(self.wave_ballot(condition))
    }

    /// The lanes of the warp that are executing.
    pub fn active_lanes(&self) -> Value<'c> {
        self.ballot(self.constant(I1, true))
    }

    /// The number of the lowest bit that is set in a mask, or its width.
    pub fn first_lane(&self, lanes: Value<'c>) -> Value<'c> {
        self.trunc(self.apply("llvm.cttz", &[lanes, self.zero(I1)]), I32)
    }

    /// The 32-bit `value` of the warp's lane `source`, which must be below 32.
    pub fn shuffle(&self, value: Value<'c>, source: impl Term<'c>) -> Value<'c> {
        let source = source.value(self, I32);
        let source = if self.has_two_warps() { self.or(source, self.warp_start()) } else { source };
        let moved = self.apply("llvm.amdgcn.ds.bpermute", &[self.shl(source, 2), self.to_bits(value)]);
        self.bitcast(moved, value.ty())
    }

    /// The `I32` value of lane `lane ^ flip`.
    pub fn shuffle_xor(&self, value: Value<'c>, flip: u32) -> Value<'c> {
        match flip {
            0 => value,
            1..4 => self.move_in_row(value, (0..4).map(|lane| (lane ^ flip) << (2 * lane)).sum()),
            4..16 if self.gpu.has_row_xor() => self.move_in_row(value, dpp::ROW_XOR + flip),
            7 => self.move_in_row(value, dpp::HALF_ROW_MIRROR),
            8 => self.move_in_row(value, dpp::ROW_ROTATE + 8),
            15 => self.move_in_row(value, dpp::ROW_MIRROR),
            16 if self.gpu.has_row_xor() => self.swap_rows(value),
            _ => self.swizzle(value, WARP_SIZE - 1, 0, flip),
        }
    }

    /// The `I32` value of lane `lane & keep | set`. The two have no bit in common.
    pub fn shuffle_within(&self, value: Value<'c>, keep: u32, set: u32) -> Value<'c> {
        match keep {
            0 if !self.has_two_warps() => self.apply("llvm.amdgcn.readlane", &[value, self.constant(I32, set)]),
            28 => self.move_in_row(value, set * 0b01_01_01_01),
            _ => self.swizzle(value, keep, set, 0),
        }
    }

    /// The `I32` value of the lane that `lanes` lists for this one, and that `lane` holds too. A list of 32 counts
    /// within each warp, and one of 64 across the wave.
    pub fn permute(&self, value: Value<'c>, lanes: &[u8], lane: Value<'c>) -> Value<'c> {
        let (first, is_wave) = (u32::from(lanes[0]), lanes.len() == self.gpu.wave_size() as usize);
        let keep = (0..5).map(|bit| u32::from(lanes[1 << bit] ^ lanes[0]) & 1 << bit).sum::<u32>();
        let follows = |(own, &source): (u32, &u8)| u32::from(source) == own & (keep | WARP_SIZE) ^ first;
        if is_wave && lanes.iter().all(|&source| source == lanes[0]) {
            self.apply("llvm.amdgcn.readlane", &[value, self.constant(I32, first)])
        } else if first < WARP_SIZE && (0..).zip(lanes).all(follows) {
            match (keep, first & keep) {
                (31, flip) => self.shuffle_xor(value, flip),
                (_, 0) => self.shuffle_within(value, keep, first),
                (_, flip) => self.swizzle(value, keep, first & !keep, flip),
            }
        } else if is_wave {
            self.apply("llvm.amdgcn.ds.bpermute", &[self.shl(lane, 2), value])
        } else {
            self.shuffle(value, lane)
        }
    }

    /// The `I32` value of lane `lane + distance`, if that is in the same row of 16. The distance is not zero.
    pub fn shuffle_in_row(&self, value: Value<'c>, distance: i32) -> Value<'c> {
        let direction = if distance > 0 { dpp::ROW_SHIFT_DOWN } else { dpp::ROW_SHIFT_UP };
        self.move_in_row(value, direction + distance.unsigned_abs())
    }

    /// The lanes of the warp that have the same integer as this one. It takes a round for each different value.
    pub fn lanes_matching(&self, value: Value<'c>) -> Value<'c> {
        let (remaining, matching) = (self.cell(I64), self.cell(I32));
        self.set(remaining, self.wave_ballot(self.constant(I1, true)));
        self.set(matching, 0);
        self.repeat(|| {
            let same =
                self.eq(value, self.apply("llvm.amdgcn.readlane", &[value, self.first_lane(self.get(remaining))]));
            let lanes = self.wave_ballot(same);
            self.set(matching, self.select(same, self.warp_part(lanes), self.get(matching)));
            self.set(remaining, self.and(self.get(remaining), self.not(lanes)));
            self.ne(self.get(remaining), 0)
        });
        self.get(matching)
    }

    /// Marks a place where lanes have joined. It costs nothing, but LLVM can neither copy it nor lead lanes around it.
    pub fn join(&self) {
        self.perform("llvm.amdgcn.wave.barrier", &[]);
    }

    fn has_two_warps(&self) -> bool {
        self.gpu.wave_size() > WARP_SIZE
    }

    /// The wave's number for this warp's lane 0.
    fn warp_start(&self) -> Value<'c> {
        self.and(self.wave_lane(), WARP_SIZE)
    }

    fn move_in_row(&self, value: Value<'c>, control: u32) -> Value<'c> {
        let [old, control, rows, banks] = [0, control, 0xf, 0xf].map(|number| self.constant(I32, number));
        self.apply("llvm.amdgcn.update.dpp", &[old, value, control, rows, banks, self.constant(I1, true)])
    }

    /// Reads lane `lane ^ 16`.
    fn swap_rows(&self, value: Value<'c>) -> Value<'c> {
        let [low, high] = [0x7654_3210_u32, 0xfedc_ba98].map(|lanes| self.constant(I32, lanes));
        self.apply(
            "llvm.amdgcn.permlanex16",
            &[self.undefined(I32), value, low, high, self.zero(I1), self.constant(I1, true)],
        )
    }

    /// Reads lane `(lane & keep | set) ^ flip`. The instruction works within 32 lanes, whatever the wave's size.
    fn swizzle(&self, value: Value<'c>, keep: u32, set: u32, flip: u32) -> Value<'c> {
        self.apply("llvm.amdgcn.ds.swizzle", &[value, self.constant(I32, keep | set << 5 | flip << 10)])
    }
}
