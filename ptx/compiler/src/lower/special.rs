//! Special registers.

use ptx_abi::launch;
use ptx_abi::residency::WARPS_PER_MULTIPROCESSOR;
use ptx_abi::services::{Service, TIMER_FRACTION_BITS};
use ptx_parser::{Axis, Extent, LaneRelation, SpecialRegister};

use super::lanes::WARP_SIZE;
use crate::emit::{Carried, Emitter, I32, I64, Type, Value};
use crate::shared::SYSTEM_BYTES;

/// The shader clock that `%clock` stands in for where the GPU's own counter is too narrow.
const SHADER_MHZ: u32 = 2400;

pub fn read<'c>(e: &Emitter<'c>, register: SpecialRegister) -> Value<'c> {
    use SpecialRegister::*;
    let low = |value| e.trunc(value, I32);
    let high = |value| low(e.lshr(value, 32));
    match register {
        ThreadIndex(axis) => thread_index(e, axis),
        BlockSize(axis) => block_size(e, axis),
        BlockIndex(axis) => block_index(e, axis),
        GridSize(axis) => e.launch_value(launch::Value::Grid(axis as u32)),
        Lane => e.lane(),
        LaneMask(relation) => lane_mask(e, relation),
        Warp => e.carried(Carried::Warp),
        WarpLimit => e.constant(I32, WARPS_PER_MULTIPROCESSOR),
        Multiprocessor => e.carried(Carried::Multiprocessor),
        MultiprocessorLimit => low(e.service(Service::Multiprocessors)),
        UnusedComponent => e.zero(I32),
        Launch => e.launch_value(launch::Value::Id),
        Clock => clock(e),
        ClockLow => low(clock(e)),
        ClockHigh => high(clock(e)),
        Timer => nanoseconds(e),
        TimerLow => low(nanoseconds(e)),
        TimerHigh => high(nanoseconds(e)),
        // Where cooperative groups keep a grid's barrier.
        Environment(1) => high(e.launch_value(launch::Value::Workspace)),
        Environment(2) => low(e.launch_value(launch::Value::Workspace)),
        // PTX gives the others no meaning.
        Environment(_) => e.zero(I32),
        DynamicSharedSize => e.launch_value(launch::Value::DynamicSharedBytes),
        TotalSharedSize => e.add(e.launch_value(launch::Value::DynamicSharedBytes), e.shared.declared_bytes),
        ReservedShared(Extent::Begin) => e.constant(I32, e.shared.system_offset),
        ReservedShared(Extent::End) => e.constant(I32, e.shared.system_offset + SYSTEM_BYTES),
        ReservedShared(Extent::Size) => e.constant(I32, SYSTEM_BYTES),
    }
}

/// The warp's number in its block. Both vendors fill warps and waves in the order of the linear index.
pub fn warp_index<'c>(e: &Emitter<'c>) -> Value<'c> {
    e.udiv(linear_thread_index(e), WARP_SIZE)
}

pub fn linear_thread_index<'c>(e: &Emitter<'c>) -> Value<'c> {
    let fold = |outer, axis| e.add(e.mul(outer, block_size(e, axis)), thread_index(e, axis));
    [Axis::Y, Axis::X].into_iter().fold(thread_index(e, Axis::Z), fold)
}

pub fn lane_mask<'c>(e: &Emitter<'c>, relation: LaneRelation) -> Value<'c> {
    let from_lane = |bits: i32| e.shl(e.constant(I32, bits), e.lane());
    match relation {
        LaneRelation::Equal => from_lane(1),
        LaneRelation::AtOrAbove => from_lane(-1),
        LaneRelation::Above => from_lane(-2),
        LaneRelation::Below => e.not(from_lane(-1)),
        LaneRelation::AtOrBelow => e.not(from_lane(-2)),
    }
}

fn thread_index<'c>(e: &Emitter<'c>, axis: Axis) -> Value<'c> {
    index(e, "workitem", axis)
}

fn block_index<'c>(e: &Emitter<'c>, axis: Axis) -> Value<'c> {
    let in_order = Carried::Block(axis);
    let own = if e.carried.contains(&in_order) { e.carried(in_order) } else { dispatched_block_index(e, axis) };
    if axis == Axis::X { e.add(own, e.launch_value(launch::Value::FirstBlockX)) } else { own }
}

/// The block's place in its dispatch, which may be a part of the grid.
pub fn dispatched_block_index<'c>(e: &Emitter<'c>, axis: Axis) -> Value<'c> {
    let own = index(e, "workgroup", axis);
    e.annotate_last("range", &[0, launch::MAX_GRID[axis as usize]].map(|bound| e.constant(I32, bound)));
    own
}

fn index<'c>(e: &Emitter<'c>, of: &str, axis: Axis) -> Value<'c> {
    e.intrinsic(&format!("llvm.amdgcn.{of}.id.{}", ["x", "y", "z"][axis as usize]), I32, &[])
}

pub fn block_size<'c>(e: &Emitter<'c>, axis: Axis) -> Value<'c> {
    match e.program.tuning.required_threads {
        Some(shape) => e.constant(I32, shape[axis as usize]),
        None => e.launch_value(launch::Value::Block(axis as u32)),
    }
}

fn clock<'c>(e: &Emitter<'c>) -> Value<'c> {
    match e.gpu.timer_mhz.filter(|_| !e.gpu.has_wide_cycle_counter) {
        None => e.intrinsic("llvm.readcyclecounter", I64, &[]),
        Some(timer_mhz) => e.mul(ticks(e), SHADER_MHZ / timer_mhz),
    }
}

fn nanoseconds<'c>(e: &Emitter<'c>) -> Value<'c> {
    let Some(own) = e.gpu.timer_mhz else {
        let [ticks, period] =
            [ticks(e), e.service(Service::TimerPeriod)].map(|value| e.zext(value, Type::integer(128)));
        return e.trunc(e.lshr(e.mul(ticks, period), TIMER_FRACTION_BITS), I64);
    };
    e.mul(ticks(e), 1000 / own)
}

fn ticks<'c>(e: &Emitter<'c>) -> Value<'c> {
    e.intrinsic("llvm.readsteadycounter", I64, &[])
}
