//! A collective, a send or a receive, as a value that RCCL can be given any number of times.

use hip_backend::raw::hipStream_t;
use rocm_libraries::raw::rccl;

use super::communicator::Communicator;
use crate::prelude::*;

/// With the root or the peer, and the operator, where it has them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Pattern {
    AllGather,
    AllReduce(ncclRedOp_t),
    AllToAll,
    Broadcast(i32),
    Gather(i32),
    Receive(i32),
    Reduce(ncclRedOp_t, i32),
    ReduceScatter(ncclRedOp_t),
    Scatter(i32),
    Send(i32),
}

/// What decides which connections a transfer needs. RCCL chooses its algorithm by the size too.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape {
    pub pattern: Pattern,
    pub count: usize,
    pub datatype: ncclDataType_t,
}

pub struct Transfer {
    pub shape: Shape,
    from: usize,
    to: usize,
    datatype: rccl::ncclDataType_t,
    /// A copy, since the program may destroy its operator as soon as the call has returned.
    reduction: Reduction,
}

#[derive(Clone, Copy)]
enum Reduction {
    BuiltIn(rccl::ncclRedOp_t),
    ScaledSum(Scalar),
}

/// What an operator of the program's multiplies each rank's values by, before they are summed.
#[derive(Clone, Copy)]
pub struct Factor {
    datatype: ncclDataType_t,
    scalar: Scalar,
}

#[derive(Clone, Copy)]
enum Scalar {
    /// In its first bytes.
    Immediate(u64),
    /// The address at which the kernel reads it.
    OnDevice(usize),
}

/// RCCL's type for these elements, and their size.
fn element(datatype: ncclDataType_t) -> Result<(rccl::ncclDataType_t, usize)> {
    Ok(match datatype {
        ncclInt8 => (rccl::ncclInt8, 1),
        ncclUint8 | ncclFloat8e4m3 | ncclFloat8e5m2 => (rccl::ncclUint8, 1),
        ncclInt32 => (rccl::ncclInt32, 4),
        ncclUint32 => (rccl::ncclUint32, 4),
        ncclInt64 => (rccl::ncclInt64, 8),
        ncclUint64 => (rccl::ncclUint64, 8),
        ncclFloat16 => (rccl::ncclFloat16, 2),
        ncclBfloat16 => (rccl::ncclBfloat16, 2),
        ncclFloat32 => (rccl::ncclFloat32, 4),
        ncclFloat64 => (rccl::ncclFloat64, 8),
        _ => return Err(Error::InvalidType),
    })
}

impl Factor {
    /// # Safety
    /// A scalar on the host must be readable.
    pub unsafe fn new(scalar: *const c_void, datatype: ncclDataType_t, at: ncclScalarResidence_t) -> Result<Self> {
        let (_, size) = element(datatype)?;
        ensure(!scalar.is_null())?;
        let scalar = match at {
            ncclScalarDevice => Scalar::OnDevice(scalar as usize),
            ncclScalarHostImmediate => {
                let mut bytes = [0; 8];
                // SAFETY: the caller's promise.
                bytes[..size].copy_from_slice(unsafe { cuda_api::argument::slice(scalar.cast(), size) }?);
                Scalar::Immediate(u64::from_ne_bytes(bytes))
            }
            _ => return Err(Error::InvalidValue),
        };
        Ok(Self { datatype, scalar })
    }
}

impl Reduction {
    fn new(operator: ncclRedOp_t, datatype: ncclDataType_t, communicator: &Communicator) -> Result<Self> {
        // NCCL refuses it below capability 9.0, and on an MI300 RCCL would take the bits for another format.
        if matches!(datatype, ncclFloat8e4m3 | ncclFloat8e5m2) {
            Error::unsupported("a reduction of fp8").tell("NCCL");
            return Err(Error::InvalidType);
        }
        Ok(match operator {
            ncclSum => Self::BuiltIn(rccl::ncclSum),
            ncclProd => Self::BuiltIn(rccl::ncclProd),
            ncclMax => Self::BuiltIn(rccl::ncclMax),
            ncclMin => Self::BuiltIn(rccl::ncclMin),
            ncclAvg => Self::BuiltIn(rccl::ncclAvg),
            _ => {
                let factor = communicator.operator(operator)?;
                ensure(factor.datatype == datatype)?;
                Self::ScaledSum(factor.scalar)
            }
        })
    }
}

impl Pattern {
    fn other_rank(self) -> Option<i32> {
        match self {
            Self::Broadcast(rank) | Self::Gather(rank) | Self::Reduce(_, rank) | Self::Scatter(rank) => Some(rank),
            Self::Receive(rank) | Self::Send(rank) => Some(rank),
            Self::AllGather | Self::AllReduce(_) | Self::AllToAll | Self::ReduceScatter(_) => None,
        }
    }

    fn operator(self) -> Option<ncclRedOp_t> {
        match self {
            Self::AllReduce(operator) | Self::Reduce(operator, _) | Self::ReduceScatter(operator) => Some(operator),
            _ => None,
        }
    }

    /// Whether RCCL makes it of sends and receives.
    pub fn is_point_to_point(self) -> bool {
        matches!(self, Self::AllToAll | Self::Gather(_) | Self::Receive(_) | Self::Scatter(_) | Self::Send(_))
    }
}

impl Transfer {
    /// Checks all that RCCL would, since a graph may not give it to RCCL until much later.
    pub fn new(shape: Shape, from: *const c_void, to: *mut c_void, communicator: &Communicator) -> Result<Self> {
        let ranks = 0..communicator.place()?.ranks;
        ensure(shape.pattern.other_rank().is_none_or(|rank| ranks.contains(&rank)))?;
        let (datatype, _) = element(shape.datatype)?;
        let reduction = shape.pattern.operator().map(|it| Reduction::new(it, shape.datatype, communicator));
        let reduction = reduction.unwrap_or(Ok(Reduction::BuiltIn(rccl::ncclSum)))?;
        Ok(Self { shape, from: from as usize, to: to as usize, datatype, reduction })
    }

    /// # Safety
    /// The communicator and the stream must be live, and no other thread may be giving work to the communicator.
    pub unsafe fn issue(&self, raw: rccl::ncclComm_t, stream: hipStream_t) -> Result {
        let mut bytes;
        let (scalar, residence) = match self.reduction {
            // SAFETY: the caller's promise.
            Reduction::BuiltIn(operator) => return unsafe { self.call(operator, raw, stream) },
            Reduction::ScaledSum(Scalar::OnDevice(address)) => (address as *mut c_void, rccl::ncclScalarDevice),
            Reduction::ScaledSum(Scalar::Immediate(value)) => {
                bytes = value;
                ((&raw mut bytes).cast(), rccl::ncclScalarHostImmediate)
            }
        };
        let mut operator = rccl::ncclSum;
        // SAFETY: the caller's promise. RCCL copies an operator into the call that uses it.
        unsafe {
            rccl::ncclRedOpCreatePreMulSum(&mut operator, scalar, self.datatype, residence, raw)?;
            let outcome = self.call(operator, raw, stream);
            rccl::ncclRedOpDestroy(operator, raw)?;
            outcome
        }
    }

    /// # Safety
    /// As for [`Self::issue`].
    unsafe fn call(&self, operator: rccl::ncclRedOp_t, raw: rccl::ncclComm_t, stream: hipStream_t) -> Result {
        let (from, to) = (self.from as *const c_void, self.to as *mut c_void);
        let (count, datatype) = (self.shape.count, self.datatype);
        // SAFETY: the caller's promise. Only the GPU uses the buffers.
        Ok(unsafe {
            match self.shape.pattern {
                Pattern::AllGather => rccl::ncclAllGather(from, to, count, datatype, raw, stream),
                Pattern::AllReduce(_) => rccl::ncclAllReduce(from, to, count, datatype, operator, raw, stream),
                Pattern::AllToAll => rccl::ncclAllToAll(from, to, count, datatype, raw, stream),
                Pattern::Broadcast(root) => rccl::ncclBroadcast(from, to, count, datatype, root, raw, stream),
                Pattern::Gather(root) => rccl::ncclGather(from, to, count, datatype, root, raw, stream),
                Pattern::Receive(peer) => rccl::ncclRecv(to, count, datatype, peer, raw, stream),
                Pattern::Reduce(_, root) => rccl::ncclReduce(from, to, count, datatype, operator, root, raw, stream),
                Pattern::ReduceScatter(_) => rccl::ncclReduceScatter(from, to, count, datatype, operator, raw, stream),
                Pattern::Scatter(root) => rccl::ncclScatter(from, to, count, datatype, root, raw, stream),
                Pattern::Send(peer) => rccl::ncclSend(from, count, datatype, peer, raw, stream),
            }
        }?)
    }
}
