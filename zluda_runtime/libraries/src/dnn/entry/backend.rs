//! The backend interface's six functions.

use cuda_api::argument::{slice, write_all};
use parking_lot::Mutex;

use super::common::*;
use crate::dnn::backend::{self, Plan, Value};
use crate::export::Parameter;
use crate::handles::Handles;

static OBJECTS: Handles<Mutex<Object>> = Handles::new(16);

pub struct Object {
    descriptor: backend::Descriptor,
    /// That of a finalised execution plan.
    plan: Option<Plan>,
}

impl Parameter<cudnnBackendDescriptor_t> for Slot<Object> {
    unsafe fn take(handle: cudnnBackendDescriptor_t) -> Result<Self> {
        OBJECTS.get(handle as usize).map(Self)
    }
}

pub fn cudnnBackendCreateDescriptor(
    kind: cudnnBackendDescriptorType_t,
    handle: Out<cudnnBackendDescriptor_t>,
) -> Result {
    let object = Object { descriptor: backend::Descriptor::new(kind), plan: None };
    handle.give(OBJECTS.insert(Mutex::new(object)) as cudnnBackendDescriptor_t)
}

pub fn cudnnBackendDestroyDescriptor(handle: cudnnBackendDescriptor_t) -> Result {
    if handle.is_null() { Ok(()) } else { OBJECTS.remove(handle as usize).map(drop) }
}

pub fn cudnnBackendFinalize(Slot(object): Slot<Object>) -> Result {
    let mut object = object.lock();
    object.plan = object.descriptor.finalize()?;
    Ok(())
}

pub unsafe fn cudnnBackendSetAttribute(
    Slot(object): Slot<Object>,
    name: cudnnBackendAttributeName_t,
    ty: cudnnBackendAttributeType_t,
    count: i64,
    elements: *const c_void,
) -> Result {
    let count = at_least(0, count)?;
    let value = if ty == CUDNN_TYPE_BACKEND_DESCRIPTOR {
        let copy = |&handle: &usize| Ok(OBJECTS.get(handle)?.lock().descriptor.clone());
        // SAFETY: the program gives the array's type and length.
        let children: Vec<_> = unsafe { slice(elements.cast(), count) }?.iter().map(copy).collect::<Result<_>>()?;
        // A kernel cache is given to a plan before it is finalised.
        ensure(name == CUDNN_ATTR_EXECUTION_PLAN_KERNEL_CACHE || children.iter().all(|child| child.is_final))?;
        Value::Descriptors(children)
    } else {
        let bytes = count.checked_mul(Value::element_size(ty)).ok_or(Error::InvalidSize)?;
        // SAFETY: as above.
        Value::Plain { ty: ty.0, bytes: unsafe { slice(elements.cast(), bytes) }?.to_vec() }
    };
    object.lock().descriptor.set(name, value)
}

/// With no room, it gives the number of elements. Descriptors are copied into ones that the program has created.
pub unsafe fn cudnnBackendGetAttribute(
    Slot(object): Slot<Object>,
    name: cudnnBackendAttributeName_t,
    ty: cudnnBackendAttributeType_t,
    room: i64,
    count: Option<Out<i64>>,
    elements: *mut c_void,
) -> Result {
    let (value, size) = (object.lock().descriptor.answer(name)?, Value::element_size(ty));
    ensure(value.ty() == ty)?;
    let room = if elements.is_null() { 0 } else { at_least(0, room)? };
    let available = match &value {
        Value::Plain { bytes, .. } => bytes.len() / size,
        Value::Descriptors(children) => children.len(),
    };
    let given = available.min(room);
    match value {
        _ if given == 0 => {}
        // SAFETY: the program gives the array's type and length.
        Value::Plain { bytes, .. } => unsafe { write_all(elements.cast(), &bytes[..given * size]) }?,
        Value::Descriptors(children) => {
            // SAFETY: as above.
            for (&handle, descriptor) in unsafe { slice::<usize>(elements.cast(), given) }?.iter().zip(children) {
                *OBJECTS.get(handle)?.lock() = Object { descriptor, plan: None };
            }
        }
    }
    give!(count = if room == 0 { available } else { given } as i64)
}

pub fn cudnnBackendExecute(dnn: Dnn, Slot(plan): Slot<Object>, Slot(pack): Slot<Object>) -> Result {
    let plan = plan.lock().plan.clone().ok_or(Error::InvalidValue)?;
    let pack = &pack.lock().descriptor;
    ensure(pack.is_final)?;
    let workspace = pack.optional(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR)?.unwrap_or(0);
    let (workspace, plan) = (Buffer::new(workspace as *const c_void, plan.workspace), plan.bind(&pack.addresses()?)?);
    dnn.submit_in(workspace, move |pass| plan.run(pass))
}
