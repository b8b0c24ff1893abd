//! Recognises the graphs that we run: a convolution, to which up to two tensors are added, and then an activation.

use super::Descriptor;
use crate::dnn::argument::at_least;
use crate::dnn::convolution::{Convolution, Direction, Geometry};
use crate::dnn::ops::activation::{Activation, Function, MOST_TERMS};
use crate::dnn::ops::window::{SPATIAL, images};
use crate::dnn::walk::{Blend, Real};
use crate::dnn::{Pass, Tensor, Type};
use crate::prelude::*;

/// A tensor of a graph.
#[derive(Clone, Copy)]
pub struct Operand {
    identifier: i64,
    /// Of f32, whatever `ty` is.
    shape: Tensor,
    ty: cudnnDataType_t,
    /// It exists only between two operations.
    is_virtual: bool,
    /// It is in device memory, with no more to its layout than strides.
    is_plain: bool,
}

impl Operand {
    pub fn new(tensor: &Descriptor) -> Result<Self> {
        let [sizes, strides] = [CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_ATTR_TENSOR_STRIDES];
        let (sizes, strides) = (tensor.numbers(sizes, CUDNN_TYPE_INT64)?, tensor.numbers(strides, CUDNN_TYPE_INT64)?);
        let vector = tensor.optional(CUDNN_ATTR_TENSOR_VECTOR_COUNT, CUDNN_TYPE_INT64)?.unwrap_or(1);
        let order = tensor.optional(CUDNN_ATTR_TENSOR_REORDERING_MODE, CUDNN_TYPE_TENSOR_REORDERING_MODE)?.unwrap_or(0);
        let is_special =
            tensor.flag(CUDNN_ATTR_TENSOR_IS_BY_VALUE)? || tensor.get(CUDNN_ATTR_TENSOR_RAGGED_OFFSET_DESC).is_some();
        Ok(Self {
            identifier: tensor.number(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64)?,
            shape: Tensor::checked(Type::F32, &sizes, &strides)?,
            ty: cudnnDataType_t(tensor.number(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE)? as u32),
            is_virtual: tensor.flag(CUDNN_ATTR_TENSOR_IS_VIRTUAL)?,
            is_plain: vector == 1 && order == i64::from(CUDNN_TENSOR_REORDERING_NONE.0) && !is_special,
        })
    }

    fn of(operation: &Descriptor, name: cudnnBackendAttributeName_t) -> Result<Self> {
        Self::new(operation.child(name, CUDNN_BACKEND_TENSOR_DESCRIPTOR)?)
    }

    fn in_memory(&self) -> Result<Tensor> {
        require(self.is_plain && !self.is_virtual)?;
        Ok(self.shape.with_type(Type::of(self.ty)?))
    }
}

fn require(condition: bool) -> Result {
    if condition { Ok(()) } else { Err(Error::Declined("this graph")) }
}

pub fn geometry(convolution: &Descriptor) -> Result<Geometry> {
    let rank = convolution.number(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64)?;
    let list = |name, least| {
        let numbers = convolution.numbers(name, CUDNN_TYPE_INT64)?;
        ensure(numbers.len() as i64 == rank && numbers.iter().all(|&number| number <= i32::MAX.into()))?;
        numbers.into_iter().map(|number| at_least(least, number)).collect::<Result<Vec<_>>>()
    };
    let mode = convolution.number(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE)?;
    Ok(Geometry {
        before: list(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, 0)?,
        after: list(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, 0)?,
        strides: list(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, 1)?,
        dilations: list(CUDNN_ATTR_CONVOLUTION_DILATIONS, 1)?,
        flips: mode == i64::from(CUDNN_CONVOLUTION.0),
    })
}

/// An operation that is a convolution.
struct Convolving {
    direction: Direction,
    geometry: Geometry,
    /// x, the filter and y.
    operands: [Operand; 3],
    blend: Blend,
}

impl Convolving {
    fn new(operation: &Descriptor) -> Option<Result<Self>> {
        // Each kind has six attributes in a row: alpha, beta, the convolution, the filter, x and y.
        let (direction, first) = match operation.kind() {
            CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR => {
                (Direction::Forward, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA)
            }
            CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR => {
                (Direction::Data, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA)
            }
            CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR => {
                (Direction::Filter, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA)
            }
            _ => return None,
        };
        let [alpha, beta, convolution, filter, x, y] =
            std::array::from_fn(|at| cudnnBackendAttributeName_t(first.0 + at as u32));
        let read = || {
            Ok(Self {
                direction,
                geometry: geometry(operation.child(convolution, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)?)?,
                operands: [Operand::of(operation, x)?, Operand::of(operation, filter)?, Operand::of(operation, y)?],
                blend: Blend::new(operation.real(alpha, 1.0)?, operation.real(beta, 0.0)?),
            })
        };
        Some(read())
    }

    /// The place of the result among the operands.
    fn result(&self) -> usize {
        match self.direction {
            Direction::Data => 0,
            Direction::Filter => 1,
            Direction::Forward => 2,
        }
    }

    /// Tensors may have an axis of their own for the groups, before the channels.
    fn without_groups(&self, tensor: Tensor, group_axis: usize) -> Result<Tensor> {
        if tensor.rank() != self.geometry.strides.len() + 3 {
            return Ok(tensor);
        }
        let mut sizes = tensor.sizes().to_vec();
        sizes[group_axis] *= sizes.remove(group_axis);
        tensor.reshaped(&sizes).ok_or(Error::Declined("this layout of groups"))
    }

    fn with(&self, [x, filter, y]: [Tensor; 3]) -> Result<Convolution> {
        require(self.geometry.strides.len() <= SPATIAL)?;
        let tensors = [self.without_groups(x, 1)?, self.without_groups(filter, 0)?, self.without_groups(y, 1)?];
        Convolution::new(self.direction, &self.geometry, tensors)
    }
}

/// Refuses a convolution whose sizes do not go together.
pub fn check_operation(operation: &Descriptor) -> Result {
    let Some(convolving) = Convolving::new(operation).transpose()? else { return Ok(()) };
    let is_plain = convolving.operands.iter().all(|operand| operand.is_plain);
    match convolving.with(convolving.operands.map(|operand| operand.shape)) {
        Err(error) if is_plain && !matches!(error, Error::Declined(_)) => Err(error),
        _ => Ok(()),
    }
}

/// What the operations after the convolution come to.
#[derive(Clone)]
struct Epilogue {
    alpha: f64,
    /// Each with its identifier and factor.
    addends: Vec<(i64, Tensor, f64)>,
    activation: Activation,
}

impl Epilogue {
    /// Takes in an operation if that reads the value so far, and then gives its result.
    fn extend(&mut self, operation: &Descriptor, value: Operand) -> Result<Option<Operand>> {
        let x = (CUDNN_ATTR_OPERATION_POINTWISE_XDESC, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA1);
        let b = (CUDNN_ATTR_OPERATION_POINTWISE_BDESC, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2);
        let reads = |name| Operand::of(operation, name).is_ok_and(|it| it.identifier == value.identifier);
        let Some((own, other)) = [(x, b), (b, x)].into_iter().find(|((name, _), _)| reads(*name)) else {
            return Ok(None);
        };
        require(self.activation.function == Function::Identity)?;
        let factor = operation.real(own.1, 1.0)?;
        self.alpha *= factor;
        self.addends.iter_mut().for_each(|(_, _, earlier)| *earlier *= factor);

        let how = operation.child(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, CUDNN_BACKEND_POINTWISE_DESCRIPTOR)?;
        match cudnnPointwiseMode_t(how.number(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE)? as u32) {
            CUDNN_POINTWISE_ADD => {
                let addend = Operand::of(operation, other.0)?;
                self.addends.push((addend.identifier, addend.in_memory()?, operation.real(other.1, 1.0)?));
            }
            mode => self.activation = activation(mode, how)?,
        }
        let result = Operand::of(operation, CUDNN_ATTR_OPERATION_POINTWISE_YDESC)?;
        require(self.addends.len() < MOST_TERMS && result.shape.sizes() == value.shape.sizes()).map(|()| Some(result))
    }
}

fn activation(mode: cudnnPointwiseMode_t, how: &Descriptor) -> Result<Activation> {
    Ok(match mode {
        CUDNN_POINTWISE_IDENTITY => Activation::IDENTITY,
        CUDNN_POINTWISE_SIGMOID_FWD => Activation::new(Function::Sigmoid, 0.0),
        CUDNN_POINTWISE_TANH_FWD => Activation::new(Function::Tanh, 0.0),
        CUDNN_POINTWISE_ELU_FWD => Activation::new(Function::Elu, how.real(CUDNN_ATTR_POINTWISE_ELU_ALPHA, 1.0)?),
        CUDNN_POINTWISE_SWISH_FWD => Activation::new(Function::Swish, how.real(CUDNN_ATTR_POINTWISE_SWISH_BETA, 1.0)?),
        CUDNN_POINTWISE_RELU_FWD => Activation {
            lower: Real::new(how.real(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP, 0.0)?),
            upper: Real::new(how.real(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, f64::INFINITY)?),
            ..Activation::new(Function::Relu, how.real(CUDNN_ATTR_POINTWISE_RELU_LOWER_CLIP_SLOPE, 0.0)?)
        },
        _ => return Err(Error::Declined("this graph")),
    })
}

#[derive(Clone)]
pub struct Plan {
    pub convolution: Convolution,
    /// Those of x, the filter and y, with the graph's result in the place of the convolution's.
    identifiers: [i64; 3],
    blend: Blend,
    epilogue: Option<Epilogue>,
    pub workspace: usize,
}

impl Plan {
    /// It fails without a message, since the program is only asking.
    pub fn new(graph: &Descriptor) -> Result<Self> {
        Self::recognize(graph).map_err(|_| Error::Declined("this graph"))
    }

    fn recognize(graph: &Descriptor) -> Result<Self> {
        require(!graph.flag(CUDNN_ATTR_OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED)?)?;
        let operations = graph.children(CUDNN_ATTR_OPERATIONGRAPH_OPS);
        let mut convolving = operations.iter().find_map(Convolving::new).ok_or(Error::InvalidValue)??;
        let (blend, place) = (convolving.blend, convolving.result());
        let mut epilogue = Epilogue { alpha: blend.alpha.get(), addends: Vec::new(), activation: Activation::IDENTITY };
        // A chain that takes as many steps as there are other operations has used them all.
        for _ in 1..operations.len() {
            let value = convolving.operands[place];
            require(value.is_virtual && blend.beta.get() == 0.0 && Type::of(value.ty).is_ok())?;
            let next = operations.iter().find_map(|operation| epilogue.extend(operation, value).transpose());
            convolving.operands[place] = next.ok_or(Error::InvalidValue)??;
        }
        for (_, addend, _) in &mut epilogue.addends {
            *addend = images(convolving.without_groups(*addend, 1)?)?;
        }
        let [x, filter, y] = convolving.operands.map(|operand| operand.in_memory());
        let mut plan = Self {
            convolution: convolving.with([x?, filter?, y?])?,
            identifiers: convolving.operands.map(|operand| operand.identifier),
            blend,
            epilogue: (operations.len() > 1).then_some(epilogue),
            workspace: 0,
        };
        plan.workspace = Pass::measure(|pass| plan.run(pass))?;
        Ok(plan)
    }

    /// Gives each tensor the address that goes with its identifier.
    pub fn bind(mut self, addresses: &[(i64, usize)]) -> Result<Self> {
        let Convolution { x, filter, y, .. } = &mut self.convolution;
        let addends = self.epilogue.iter_mut().flat_map(|epilogue| &mut epilogue.addends);
        let addends =
            addends.filter(|(_, _, factor)| *factor != 0.0).map(|(identifier, tensor, _)| (*identifier, tensor));
        for (identifier, tensor) in self.identifiers.into_iter().zip([x, filter, y]).chain(addends) {
            let found = addresses.iter().find(|&&(its, address)| its == identifier && address != 0);
            tensor.address = found.ok_or(Error::InvalidValue)?.1;
        }
        Ok(self)
    }

    pub fn run(&self, pass: &mut Pass) -> Result {
        let Some(Epilogue { alpha, addends, activation }) = &self.epilogue else {
            return self.convolution.run(pass, self.blend);
        };
        let addends: Vec<_> = addends.iter().map(|&(_, tensor, factor)| (tensor, factor)).collect();
        self.convolution.run_fused(pass, *alpha, &addends, *activation)
    }
}
