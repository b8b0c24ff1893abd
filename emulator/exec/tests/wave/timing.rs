//! The mechanisms of the cost model, each on a few instructions.

use amdgpu_timing::{GroupShape, Report};

use crate::machine::Machine;

fn time(target: &str, source: &str, shape: impl Fn(&mut GroupShape), groups: impl IntoIterator<Item = u64>) -> Report {
    let mut machine = Machine::new(target, source);
    let mut group = GroupShape { waves: 1, wave_size: machine.wave.config().size, vgprs: 32, lds_bytes: 0 };
    shape(&mut group);
    machine.time(target.trim_end_matches("w64").parse().unwrap(), group, groups)
}

fn waves(target: &str, source: &str, count: u32) -> Report {
    time(target, source, |shape| shape.waves = count, [0])
}

fn cycles(target: &str, source: &str) -> u64 {
    waves(target, source, 1).cycles
}

fn repeat(source: &str, count: usize) -> String {
    format!("{source};").repeat(count)
}

/// What one more of these costs a lone wave.
fn cycles_each(target: &str, source: &str) -> u64 {
    (cycles(target, &repeat(source, 48)) - cycles(target, &repeat(source, 16))) / 32
}

#[test]
fn arithmetic_issues_at_the_published_rates() {
    for (source, instinct, radeon) in [
        ("v_fma_f32 v1, v2, v3, v4", 4, 1),
        ("v_pk_fma_f16 v1, v2, v3, v4", 4, 1),
        ("v_lshlrev_b64 v[2:3], 1, v[4:5]", 4, 2),
        ("v_mul_lo_u32 v1, v2, v3", 4, 4),
        ("v_exp_f32 v1, v2", 16, 4),
        ("v_exp_f32 v1, v2; v_not_b32 v3, v2; v_not_b32 v4, v2", 24, 4),
        ("v_fma_f64 v[2:3], v[4:5], v[4:5], v[4:5]", 4, 32),
        ("s_not_b32 s9, s8", 4, 1),
        ("s_nop 6", 28, 7),
    ] {
        assert_eq!([cycles_each("gfx942", source), cycles_each("gfx1100", source)], [instinct, radeon], "{source}");
    }
    assert_eq!(cycles_each("gfx1100", "v_dual_mul_f32 v1, v2, v3 :: v_dual_mul_f32 v4, v5, v6"), 1);
    assert_eq!(cycles_each("gfx1100w64", "v_not_b32 v1, v2"), 2);
}

#[test]
fn other_waves_hide_the_latency_of_a_dependent_chain() {
    let chain = "v_add_f32 v1, v1, v1";
    assert_eq!(cycles_each("gfx1100", chain), 5);
    let [one, five, ten] = [1, 5, 10].map(|each| waves("gfx1100", &repeat(chain, 500), 4 * each).cycles);
    assert!(five < one * 11 / 10 && ten > 5000, "{one} {five} {ten}");
}

#[test]
fn matrix_products_take_their_published_cycles() {
    for (target, source, expected) in [
        ("gfx90a", "v_mfma_f32_16x16x16f16 v[8:11], v[2:3], v[2:3], v[8:11]", 32),
        ("gfx942", "v_mfma_f32_16x16x16_f16 v[8:11], v[2:3], v[2:3], v[8:11]", 16),
        // A quarter of the work of the one above, in half the time.
        ("gfx942", "v_mfma_f32_4x4x4_16b_f16 v[8:11], v[2:3], v[2:3], v[8:11]", 8),
        ("gfx942", "v_mfma_f32_32x32x4_2b_f16 v[32:63], v[2:3], v[2:3], v[32:63]", 64),
        ("gfx942", "v_mfma_i32_32x32x16_i8 v[16:31], v[2:3], v[2:3], v[16:31]", 32),
        ("gfx942", "v_mfma_f32_16x16x4_f32 v[8:11], v2, v2, v[8:11]", 32),
        ("gfx942", "v_mfma_f64_4x4x4_4b_f64 v[8:9], v[2:3], v[2:3], v[8:9]", 16),
        ("gfx942", "v_smfmac_f32_16x16x32_f16 v[8:11], v[2:3], v[4:7], v1", 16),
        ("gfx1100", "v_wmma_i32_16x16x16_iu8 v[16:23], v[0:3], v[0:3], v[16:23]", 32),
        ("gfx1201", "v_wmma_f32_16x16x16_f16 v[16:23], v[0:3], v[0:3], v[16:23]", 16),
        ("gfx1201", "v_wmma_i32_16x16x16_iu8 v[16:23], v[0:1], v[0:1], v[16:23]", 8),
    ] {
        assert_eq!(cycles_each(target, source), expected, "{source}");
    }
}

#[test]
fn only_a_product_with_its_own_pipeline_overlaps_vector_work() {
    let with_three = |target, product| cycles_each(target, &format!("{product}; {}", repeat("v_not_b32 v1, v0", 3)));
    assert_eq!(with_three("gfx942", "v_mfma_f32_16x16x16_f16 v[8:11], v[2:3], v[2:3], v[8:11]"), 16);
    assert_eq!(with_three("gfx942", "v_mfma_f32_16x16x4_f32 v[8:11], v2, v2, v[8:11]"), 32 + 12);
    assert_eq!(with_three("gfx1100", "v_wmma_f32_16x16x16_f16 v[16:23], v[8:15], v[8:15], v[16:23]"), 32 + 3);
}

#[test]
fn a_product_that_is_the_next_factor_must_be_finished() {
    assert_eq!(cycles_each("gfx942", "v_mfma_f32_16x16x16_f16 v[8:11], v[8:9], v[2:3], 0"), 16 + 12);
}

#[test]
fn lanes_conflict_when_they_want_different_words_of_a_bank() {
    let busy =
        |target, stride: u32, access| waves(target, &format!("v_mul_u32_u24 v1, {stride}, v0; {access}"), 1).busy.lds;
    for (stride, expected) in [(0, 2), (4, 2), (8, 4), (128, 64), (132, 2)] {
        assert_eq!(busy("gfx942", stride, "ds_read_b32 v2, v1"), expected, "stride {stride}");
    }
    assert_eq!(busy("gfx950", 128, "ds_read_b32 v2, v1"), 32);
    assert_eq!(busy("gfx942", 2, "ds_read_u16 v2, v1"), 2);
    assert_eq!(busy("gfx942", 8, "ds_read_b64 v[2:3], v1"), 4);
    assert_eq!(busy("gfx942", 8, "ds_read2_b32 v[2:3], v1 offset1:1"), 8);
    assert_eq!(busy("gfx942", 0, "ds_add_u32 v1, v0"), 64);
    assert_eq!(busy("gfx942", 128, "ds_bpermute_b32 v2, v1, v0"), 2);
    for (stride, expected) in [(0, 8), (16, 8), (64, 32), (144, 8)] {
        assert_eq!(busy("gfx942", stride, "ds_read_b128 v[4:7], v1"), expected, "stride {stride}");
    }
}

#[test]
fn wide_reads_pair_lanes_that_are_not_neighbours() {
    // Each 16 lanes have a row, whose first 64 bytes they share in fours.
    let addresses =
        "v_and_b32 v1, 3, v0; v_lshlrev_b32 v1, 4, v1; v_lshrrev_b32 v2, 4, v0; v_lshl_add_u32 v1, v2, 7, v1";
    let busy = |access| waves("gfx942", &format!("{addresses}; {access}"), 1).busy.lds;
    assert_eq!([busy("ds_read_b128 v[4:7], v1"), busy("ds_write_b128 v1, v[4:7]")], [16, 8]);
}

#[test]
fn waves_queue_for_the_lds() {
    let reads = format!("v_lshlrev_b32 v1, 7, v0; {}", repeat("ds_read_b32 v2, v1", 10));
    assert_eq!(waves("gfx942", &reads, 4).cycles - cycles("gfx942", &reads), 3 * 10 * 64);
}

#[test]
fn memory_is_busy_for_each_line_touched() {
    let busy =
        |stride: u32, access| waves("gfx942", &format!("v_mul_u32_u24 v1, {stride}, v0; {access}"), 1).busy.memory;
    assert_eq!(busy(4, "global_load_dword v2, v1, s[0:1]"), 4);
    assert_eq!(busy(4, "global_load_dword v2, v1, s[0:1] offset:4"), 6);
    assert_eq!(busy(128, "global_load_dword v2, v1, s[0:1]"), 128);
    assert_eq!(busy(0, "global_load_dwordx4 v[4:7], v1, s[0:1]"), 16);
    assert_eq!(busy(128, "s_mov_b32 s2, 1024; buffer_load_dword v2, v1, s[0:3], 0 offen"), 16);
    assert_eq!(busy(0, "scratch_load_dwordx2 v[2:3], v1, off"), 8);
    assert_eq!(busy(4, "v_and_b32 v1, 28, v1; scratch_load_dword v2, v1, off"), 32);
}

const LOAD: &str = "v_mov_b32 v1, 0; global_load_dword v2, v1, s[0:1]";

#[test]
fn independent_work_hides_a_load() {
    let work = repeat("v_not_b32 v3, v0", 60);
    let exposed = cycles("gfx942", &format!("{LOAD}; s_waitcnt vmcnt(0); {work}"));
    let hidden = cycles("gfx942", &format!("{LOAD}; {work}; s_waitcnt vmcnt(0)"));
    assert_eq!(exposed - hidden, 60 * 4);
    assert!(hidden > 320);
}

#[test]
fn registers_and_lds_limit_the_waves_that_hide_each_others_loads() {
    let source = repeat(&format!("{LOAD}; s_waitcnt vmcnt(0); {}", repeat("v_not_b32 v3, v0", 40)), 8);
    let run = |vgprs, lds_bytes| {
        time("gfx942", &source, |shape| *shape = GroupShape { waves: 4, vgprs, lds_bytes, ..*shape }, 0..8)
    };
    let [full, by_registers, by_lds] = [run(64, 0), run(264, 0), run(64, 40 << 10)];
    assert_eq!([full, by_registers, by_lds].map(|report| report.resident_groups), [8, 1, 1]);
    assert_eq!(by_registers.cycles, by_lds.cycles);
    assert!(full.cycles < full.busy.vector * 13 / 10 && by_lds.cycles > 2 * full.cycles, "{full:?} {by_lds:?}");
}

#[test]
fn a_barrier_holds_waves_until_the_slowest_arrives() {
    // Wave 0 works before the middle, and wave 1 after it.
    let work_of = |wave| format!("s_cmp_eq_u32 s8, {wave}; s_cbranch_scc0 100; {}", repeat("v_not_b32 v3, v0", 100));
    let with = |middle| waves("gfx942", &format!("{} {middle}; {}", work_of(0), work_of(1)), 2).cycles;
    assert!(with("s_nop 0") < 500 && with("s_barrier") > 800);
}

#[test]
fn the_order_in_which_groups_finish_on_the_host_does_not_matter() {
    let source = format!("{LOAD}; s_waitcnt vmcnt(0); global_atomic_add v1, v0, s[0:1]; s_barrier");
    let shape = |shape: &mut GroupShape| shape.waves = 3;
    assert_eq!(time("gfx942", &source, shape, 0..30), time("gfx942", &source, shape, (0..30).rev()));
}

#[test]
fn a_wave_that_outruns_its_trace_keeps_its_pace() {
    let looped =
        |count: u32| cycles("gfx942", &format!("s_mov_b32 s9, {count}; s_sub_u32 s9, s9, 1; s_cbranch_scc0 -2"));
    assert_eq!([looped(1000) / 1000, looped(1_000_000).div_ceil(1000) / 1000], [4 + 4 + 32; 2]);
}
