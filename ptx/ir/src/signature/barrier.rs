//! Numbered barriers and `mbarrier` objects.

use ptx_parser::ScalarType::{B64, Pred, U32};
use ptx_parser::instruction::barrier::{BarrierOp, BarrierReduction, MbarrierOp};
use ptx_parser::{Scope, StateSpace};

use super::Role::{self, Barrier, Hint, Value};
use super::{Effects, Memory, Ordering, Participants, Signature, State, Uniformity};

pub fn signature(op: BarrierOp) -> Signature {
    // With a count of threads, other warps may meet at another time.
    let effects = Effects::barrier(Participants::Block, Uniformity::Warp);
    match op {
        BarrierOp::Sync { .. } => Signature::exact(None, [Barrier, Value(U32).optional()], effects),
        BarrierOp::Arrive => Signature::exact(None, [Barrier, Value(U32)], effects),
        BarrierOp::Reduce { reduction, .. } => {
            let result = match reduction {
                BarrierReduction::Count => U32,
                BarrierReduction::And | BarrierReduction::Or => Pred,
            };
            Signature::exact(Value(result), [Barrier, Value(U32).optional(), Value(Pred)], effects)
        }
        BarrierOp::Object { op, space } => on_object(op, space),
        BarrierOp::PendingCount => Signature::lane_wise(U32, &[B64]),
    }
}

fn on_object(op: MbarrierOp, space: Option<StateSpace>) -> Signature {
    let in_block = |effects| Effects { participants: Participants::Block, ..effects };
    let ordering = Ordering::AcquireRelease(Scope::Cta);
    let (object, changes) = (Role::store_address(space), in_block(Effects::update(Memory::Shared, ordering)));
    match op {
        MbarrierOp::Init | MbarrierOp::ExpectBytes | MbarrierOp::CompleteBytes => {
            Signature::exact(None, [object, Value(U32)], changes)
        }
        MbarrierOp::Invalidate => Signature::exact(None, [object], changes),
        MbarrierOp::Arrive { .. } => Signature::exact(Value(B64), [object, Value(U32).optional()], changes),
        MbarrierOp::ArriveAfterCopies { .. } => {
            Signature::exact(None, [object], Effects { state: State::COPY_GROUPS, ..changes })
        }
        MbarrierOp::Test { parity, may_suspend } => {
            let sources = [Role::load_address(space), Value(if parity { U32 } else { B64 })];
            let sources = sources.into_iter().chain(may_suspend.then(|| Hint.optional()));
            Signature::exact(Value(Pred), sources, in_block(Effects::load(Memory::Shared, ordering)))
        }
    }
}
