//! The checking mode's model of the wait counters.

use amdgpu_exec::{Arch, FaultKind, Stop, WaveSize};

use crate::machine::{Machine, assemble};

/// What the checker says about a program, if anything.
fn complaint(target: &str, source: &str) -> Option<String> {
    let words = assemble(target, WaveSize::Wave64, source);
    match Machine::with_words(target.parse::<Arch>().unwrap(), WaveSize::Wave64, &words, true).run() {
        Ok(Stop::Ended) => None,
        Err(fault) if matches!(fault.kind, FaultKind::MissingWait(_)) => Some(fault.kind.to_string()),
        other => panic!("{other:?}"),
    }
}

const TWO_LOADS: &str = "global_load_dword v1, v0, s[0:1]; global_load_dword v2, v0, s[0:1]";

#[test]
fn vector_loads_complete_in_order() {
    assert_eq!(complaint("gfx942", &format!("{TWO_LOADS}; s_waitcnt vmcnt(1); v_mov_b32 v3, v1")), None);
    assert_eq!(
        complaint("gfx942", &format!("{TWO_LOADS}; s_waitcnt vmcnt(1); v_mov_b32 v3, v2")).unwrap(),
        "`v_mov_b32` reads v2 without waiting on vmcnt for `global_load_dword`"
    );
}

#[test]
fn only_instinct_counts_stores_with_loads() {
    let source =
        "global_load_dword v1, v0, s[0:1]; global_store_byte v0, v0, s[0:1]; s_waitcnt vmcnt(1); v_not_b32 v1, v1";
    assert_eq!(complaint("gfx942", source), None);
    assert!(complaint("gfx1030", source).is_some());
}

#[test]
fn scalar_loads_need_an_empty_counter() {
    let source = |count| {
        format!("s_load_dword s8, s[0:1]; s_load_dword s9, s[0:1]; s_waitcnt lgkmcnt({count}); s_not_b32 s10, s8")
    };
    assert_eq!(complaint("gfx1100", &source(0)), None);
    assert!(complaint("gfx1100", &source(1)).is_some());
}

#[test]
fn messages_are_answered_in_order() {
    let ask = |into| format!("s_sendmsg_rtn_b32 {into}, sendmsg(MSG_RTN_GET_REALTIME)");
    for (target, wait) in [("gfx1100", "s_waitcnt lgkmcnt(1)"), ("gfx1201", "s_wait_kmcnt 1")] {
        let source = |read| format!("{}; {}; {wait}; s_not_b32 s10, {read}", ask("s8"), ask("s9"));
        assert_eq!(complaint(target, &source("s8")), None);
        assert!(complaint(target, &source("s9")).is_some());
    }
}

#[test]
fn only_a_later_load_of_the_same_kind_may_overwrite_a_pending_one() {
    assert_eq!(complaint("gfx1100", &format!("{TWO_LOADS}; global_load_dword v2, v0, s[0:1]")), None);
    for writer in ["ds_load_b32 v2, v0", "v_mov_b32 v2, 0"] {
        assert!(complaint("gfx1100", &format!("{TWO_LOADS}; {writer}")).unwrap().contains("overwrites v2"));
    }
}

#[test]
fn gfx12_counts_scalar_loads_and_the_lds_apart() {
    let source = |wait| format!("s_load_b32 s8, s[0:1]; ds_load_b32 v1, v0; {wait}; v_add_nc_u32 v2, s8, v1");
    assert_eq!(complaint("gfx1201", &source("s_wait_kmcnt 0; s_wait_loadcnt_dscnt 0")), None);
    assert!(complaint("gfx1201", &source("s_wait_dscnt 0")).unwrap().contains("kmcnt"));
    assert!(complaint("gfx1201", &source("s_wait_kmcnt 0")).unwrap().contains("dscnt"));
}

#[test]
fn a_load_to_the_lds_lands_only_when_the_wave_waits_for_it() {
    let first_word = |wait: &str| {
        let load = "v_lshlrev_b32 v1, 2, v0; s_mov_b32 m0, 0; global_load_lds_dword v1, s[0:1]";
        let source = format!("{load}; global_load_dword v3, v1, s[0:1]; {wait}; ds_read_b32 v2, v1");
        let words = assemble("gfx942", WaveSize::Wave64, &source);
        let mut machine = Machine::with_words(Arch::Cdna3, WaveSize::Wave64, &words, true);
        assert_eq!(machine.run(), Ok(Stop::Ended));
        machine.wave.vgpr(2, 0)
    };
    assert_eq!(first_word("s_waitcnt vmcnt(1)"), 0x0302_0100);
    assert_ne!(first_word("s_waitcnt vmcnt(2)"), 0x0302_0100);
}
