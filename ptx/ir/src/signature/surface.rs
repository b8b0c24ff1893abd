//! Surface loads, stores, reductions and queries.

use ptx_parser::ScalarType::S32;
use ptx_parser::instruction::surface::{Access, SurfaceOp};

use super::Role::{Place, Vector};
use super::{Effects, Memory, Ordering, Signature, State, texture};

pub fn signature(op: SurfaceOp) -> Signature {
    let place = |access: Access| Place(access.geometry, S32);
    let texel = |access: Access| Vector(access.ty, access.lanes);
    let ordering = |access: Access| if access.coherent { Ordering::Relaxed } else { Ordering::Weak };
    // Coordinates that are misaligned trap, and so may those outside the surface.
    let checked = |effects| Effects { state: State::FAULT, ..effects };
    match op {
        SurfaceOp::Load(access) => {
            Signature::exact(texel(access), [place(access)], checked(Effects::load(Memory::Global, ordering(access))))
        }
        SurfaceOp::Store(access) => {
            let effects = checked(Effects::store(Memory::Global, ordering(access)));
            Signature::exact(None, [place(access), texel(access)], effects)
        }
        SurfaceOp::Reduce(_, access) => {
            let effects = checked(Effects::update(Memory::Global, Ordering::Relaxed));
            Signature::exact(None, [place(access), texel(access)], effects)
        }
        SurfaceOp::Query(_) => texture::query(false),
    }
}
