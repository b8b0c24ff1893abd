//! The legacy interface to convolution.
//!
//! Every algorithm runs the same code. They differ only in whether they ask for a workspace, and in whether a gradient
//! may vary from run to run.

use cuda_api::argument::write_all;

use super::Activating;
use super::common::*;
use crate::dnn::convolution::{Convolution, Direction, Geometry, unfold_all};

#[derive(Clone)]
pub struct Convolving {
    geometry: Geometry,
    ty: cudnnDataType_t,
    groups: usize,
    math: cudnnMathType_t,
    reorder: cudnnReorderType_t,
}

impl Default for Convolving {
    fn default() -> Self {
        let geometry = Geometry::default();
        Self { geometry, ty: CUDNN_DATA_FLOAT, groups: 1, math: CUDNN_DEFAULT_MATH, reorder: CUDNN_DEFAULT_REORDER }
    }
}

descriptor!(
    Convolving: cudnnConvolutionDescriptor_t, cudnnCreateConvolutionDescriptor, cudnnDestroyConvolutionDescriptor
);

impl Convolving {
    fn mode(&self) -> cudnnConvolutionMode_t {
        if self.geometry.flips { CUDNN_CONVOLUTION } else { CUDNN_CROSS_CORRELATION }
    }

    fn output_sizes(&self, x: &Layout, filter: &Filter) -> Result<Vec<usize>> {
        let (x, filter) = (x.shape()?, filter.layout.shape()?);
        let sizes = self.geometry.output_sizes(&x, &filter)?;
        ensure(x.sizes()[1] == filter.sizes()[1] * self.groups).map(|()| sizes)
    }

    /// Its tensors have no addresses.
    fn of(&self, direction: Direction, x: Layout, filter: Filter, y: Layout) -> Result<Convolution> {
        let tensors = [x.tensor()?, filter.layout.tensor()?, y.tensor()?];
        let convolution = Convolution::new(direction, &self.geometry, tensors)?;
        ensure(convolution.groups() == self.groups).map(|()| convolution)
    }
}

pub fn cudnnSetConvolutionNdDescriptor(
    slot: Slot<Convolving>,
    rank: i32,
    padding: Integers,
    strides: Integers,
    dilations: Integers,
    mode: cudnnConvolutionMode_t,
    ty: cudnnDataType_t,
) -> Result {
    known!(mode, ty)?;
    let (before, strides, dilations) =
        (padding.per_axis(rank, 0)?, strides.per_axis(rank, 1)?, dilations.per_axis(rank, 1)?);
    let geometry = Geometry { after: before.clone(), before, strides, dilations, flips: mode == CUDNN_CONVOLUTION };
    slot.change(|it| (it.geometry, it.ty) = (geometry, ty))
}

#[rustfmt::skip]
pub fn cudnnSetConvolution2dDescriptor(
    slot: Slot<Convolving>, pad_h: i32, pad_w: i32, stride_h: i32, stride_w: i32, dilation_h: i32, dilation_w: i32,
    mode: cudnnConvolutionMode_t, ty: cudnnDataType_t,
) -> Result {
    let lists = [[pad_h, pad_w], [stride_h, stride_w], [dilation_h, dilation_w]];
    let [padding, strides, dilations] = lists.each_ref().map(|list| Integers::of(list));
    cudnnSetConvolutionNdDescriptor(slot, 2, padding, strides, dilations, mode, ty)
}

#[rustfmt::skip]
pub fn cudnnGetConvolutionNdDescriptor(
    it: Convolving, room: i32, rank: Option<Out<i32>>,
    padding: Integers<*mut i32>, strides: Integers<*mut i32>, dilations: Integers<*mut i32>,
    mode: Option<Out<cudnnConvolutionMode_t>>, ty: Option<Out<cudnnDataType_t>>,
) -> Result {
    padding.write(room, &it.geometry.before)?;
    strides.write(room, &it.geometry.strides)?;
    dilations.write(room, &it.geometry.dilations)?;
    give!(rank = it.geometry.strides.len() as i32, mode = it.mode(), ty = it.ty)
}

#[rustfmt::skip]
pub fn cudnnGetConvolution2dDescriptor(
    it: Convolving, pad_h: Out<i32>, pad_w: Out<i32>, stride_h: Out<i32>, stride_w: Out<i32>,
    dilation_h: Out<i32>, dilation_w: Out<i32>,
    mode: Option<Out<cudnnConvolutionMode_t>>, ty: Option<Out<cudnnDataType_t>>,
) -> Result {
    let Geometry { before, strides, dilations, .. } = &it.geometry;
    give_all([pad_h, pad_w, stride_h, stride_w, dilation_h, dilation_w], [&before[..], strides, dilations].concat())?;
    give!(mode = it.mode(), ty = it.ty)
}

pub fn cudnnSetConvolutionGroupCount(slot: Slot<Convolving>, groups: i32) -> Result {
    at_least(1, groups).and_then(|groups| slot.change(|it| it.groups = groups))
}

pub fn cudnnGetConvolutionGroupCount(it: Convolving, groups: Out<i32>) -> Result {
    groups.give(it.groups as i32)
}

pub fn cudnnSetConvolutionMathType(slot: Slot<Convolving>, math: cudnnMathType_t) -> Result {
    known!(math).and_then(|()| slot.change(|it| it.math = math))
}

pub fn cudnnGetConvolutionMathType(it: Convolving, math: Out<cudnnMathType_t>) -> Result {
    math.give(it.math)
}

/// It concerns only filters of i8.
pub fn cudnnSetConvolutionReorderType(slot: Slot<Convolving>, reorder: cudnnReorderType_t) -> Result {
    known!(reorder).and_then(|()| slot.change(|it| it.reorder = reorder))
}

pub fn cudnnGetConvolutionReorderType(it: Convolving, reorder: Out<cudnnReorderType_t>) -> Result {
    reorder.give(it.reorder)
}

#[rustfmt::skip]
pub fn cudnnGetConvolution2dForwardOutputDim(
    it: Convolving, x: Layout, filter: Filter, n: Out<i32>, c: Out<i32>, h: Out<i32>, w: Out<i32>,
) -> Result {
    give_all([n, c, h, w], it.output_sizes(&x, &filter)?)
}

pub fn cudnnGetConvolutionNdForwardOutputDim(
    it: Convolving,
    x: Layout,
    filter: Filter,
    rank: i32,
    sizes: Integers<*mut i32>,
) -> Result {
    sizes.write(rank, &it.output_sizes(&x, &filter)?)
}

/// In each direction, the algorithm with this number asks for no workspace.
const WITHOUT_WORKSPACE: u32 = 0;

/// The algorithms of one direction.
trait Algorithm: Copy + 'static {
    type Rating: Copy;
    const DIRECTION: Direction;
    const COUNT: Self;
    /// Those that differ, the best first.
    const OFFERED: &[Self];

    fn number(self) -> u32;

    fn may_vary(self) -> bool;

    fn rating(self, memory: usize, math: cudnnMathType_t) -> Self::Rating;

    fn workspace(self, convolution: &Convolution) -> Result<usize> {
        ensure(self.number() < Self::COUNT.number())?;
        let bytes = Pass::measure(|pass| convolution.run(pass, Blend::SET))?;
        Ok(if self.number() == WITHOUT_WORKSPACE { 0 } else { bytes })
    }

    /// Gives the convolution its addresses.
    fn bind(self, mut convolution: Convolution, [x, filter, y]: [Memory; 3]) -> Result<Convolution> {
        (convolution.x.address, convolution.filter.address, convolution.y.address) = (x.0, filter.0, y.0);
        convolution.may_vary = self.may_vary();
        ensure(self.number() < Self::COUNT.number()).map(|()| convolution)
    }

    /// Lists those whose workspace is within the limit. Nothing is timed, since they run alike.
    ///
    /// # Safety
    /// `ratings` must have that much room.
    unsafe fn list(
        (it, x, filter, y): (Convolving, Layout, Filter, Layout),
        (room, count, ratings): (i32, Out<i32>, *mut Self::Rating),
        limit: usize,
    ) -> Result {
        let (convolution, mut list) = (it.of(Self::DIRECTION, x, filter, y)?, Vec::new());
        for algorithm in Self::OFFERED {
            let memory = algorithm.workspace(&convolution)?;
            list.extend((memory <= limit).then(|| algorithm.rating(memory, it.math)));
        }
        list.truncate(at_least(1, room)?);
        // SAFETY: the caller's promise.
        unsafe { write_all(ratings, &list) }?;
        count.give(list.len() as i32)
    }
}

/// Defines a direction's functions, which take the two inputs, the convolution and the result in that order.
macro_rules! direction {
    (
        $direction:ident($a:ident: $of_a:ty, $b:ident: $of_b:ty) -> ($c:ident: $of_c:ty)
        as ($x:ident, $w:ident, $y:ident);
        $algorithm:ident < $count:ident, $rating:ident, offering $offered:expr, of which $varying:expr;
        $run:ident, $workspace:ident, $most:ident, $guess:ident, $find:ident, $find_within:ident
    ) => {
        impl Algorithm for $algorithm {
            type Rating = $rating;
            const DIRECTION: Direction = Direction::$direction;
            const COUNT: Self = $count;
            const OFFERED: &[Self] = &$offered;

            fn number(self) -> u32 {
                self.0
            }

            fn may_vary(self) -> bool {
                $varying.contains(&self)
            }

            fn rating(self, memory: usize, mathType: cudnnMathType_t) -> $rating {
                let determinism = if self.may_vary() { CUDNN_NON_DETERMINISTIC } else { CUDNN_DETERMINISTIC };
                $rating {
                    algo: self,
                    status: CUDNN_STATUS_SUCCESS,
                    time: 0.0,
                    memory,
                    determinism,
                    mathType,
                    reserved: [0; 3],
                }
            }
        }

        pub fn $run(
            dnn: Dnn,
            alpha: Number,
            $a: $of_a,
            a: Memory,
            $b: $of_b,
            b: Memory,
            it: Convolving,
            algorithm: $algorithm,
            workspace: *mut c_void,
            bytes: usize,
            beta: Number,
            $c: $of_c,
            c: Memory,
        ) -> Result {
            let convolution = it.of(Direction::$direction, $x, $w, $y)?;
            let ($a, $b, $c) = (a, b, c);
            let convolution = algorithm.bind(convolution, [$x, $w, $y])?;
            let blend = blend(alpha, beta, &convolution.x);
            dnn.submit_in(Buffer::new(workspace, bytes), move |pass| convolution.run(pass, blend))
        }

        pub fn $workspace(
            _: Dnn,
            $a: $of_a,
            $b: $of_b,
            it: Convolving,
            $c: $of_c,
            algorithm: $algorithm,
            bytes: Out<usize>,
        ) -> Result {
            bytes.give(algorithm.workspace(&it.of(Direction::$direction, $x, $w, $y)?)?)
        }

        pub fn $most(_: Dnn, count: Out<i32>) -> Result {
            count.give($count.0 as i32)
        }

        pub unsafe fn $find(
            _: Dnn,
            $a: $of_a,
            $b: $of_b,
            it: Convolving,
            $c: $of_c,
            room: i32,
            count: Out<i32>,
            ratings: *mut $rating,
        ) -> Result {
            // SAFETY: the program gives the array's length.
            unsafe { $algorithm::list((it, $x, $w, $y), (room, count, ratings), usize::MAX) }
        }

        pub use $find as $guess;

        pub unsafe fn $find_within(
            _: Dnn,
            $a: $of_a,
            _: Memory,
            $b: $of_b,
            _: Memory,
            it: Convolving,
            $c: $of_c,
            _: Memory,
            room: i32,
            count: Out<i32>,
            ratings: *mut $rating,
            _: *mut c_void,
            limit: usize,
        ) -> Result {
            // SAFETY: as above.
            unsafe { $algorithm::list((it, $x, $w, $y), (room, count, ratings), limit) }
        }
    };
}

direction! {
    Forward(x: Layout, w: Filter) -> (y: Layout) as (x, w, y);
    cudnnConvolutionFwdAlgo_t < CUDNN_CONVOLUTION_FWD_ALGO_COUNT, cudnnConvolutionFwdAlgoPerf_t,
    offering [CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM],
    of which [];
    cudnnConvolutionForward, cudnnGetConvolutionForwardWorkspaceSize, cudnnGetConvolutionForwardAlgorithmMaxCount,
    cudnnGetConvolutionForwardAlgorithm_v7, cudnnFindConvolutionForwardAlgorithm, cudnnFindConvolutionForwardAlgorithmEx
}

direction! {
    Data(w: Filter, y: Layout) -> (x: Layout) as (x, w, y);
    cudnnConvolutionBwdDataAlgo_t < CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT, cudnnConvolutionBwdDataAlgoPerf_t,
    offering [CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, CUDNN_CONVOLUTION_BWD_DATA_ALGO_0],
    of which [CUDNN_CONVOLUTION_BWD_DATA_ALGO_0];
    cudnnConvolutionBackwardData, cudnnGetConvolutionBackwardDataWorkspaceSize,
    cudnnGetConvolutionBackwardDataAlgorithmMaxCount, cudnnGetConvolutionBackwardDataAlgorithm_v7,
    cudnnFindConvolutionBackwardDataAlgorithm, cudnnFindConvolutionBackwardDataAlgorithmEx
}

direction! {
    Filter(x: Layout, y: Layout) -> (w: Filter) as (x, w, y);
    cudnnConvolutionBwdFilterAlgo_t < CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT, cudnnConvolutionBwdFilterAlgoPerf_t,
    offering [
        CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0
    ],
    of which [CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0];
    cudnnConvolutionBackwardFilter, cudnnGetConvolutionBackwardFilterWorkspaceSize,
    cudnnGetConvolutionBackwardFilterAlgorithmMaxCount, cudnnGetConvolutionBackwardFilterAlgorithm_v7,
    cudnnFindConvolutionBackwardFilterAlgorithm, cudnnFindConvolutionBackwardFilterAlgorithmEx
}

#[rustfmt::skip]
pub fn cudnnConvolutionBiasActivationForward(
    dnn: Dnn, alpha: Number, of_x: Layout, x: Memory, of_w: Filter, w: Memory, it: Convolving,
    algorithm: cudnnConvolutionFwdAlgo_t, workspace: *mut c_void, bytes: usize,
    z_factor: Number, of_z: Maybe<Layout>, z: Maybe<Memory>, of_bias: Layout, bias: Memory,
    activating: Activating, of_y: Layout, y: Memory,
) -> Result {
    let convolution = algorithm.bind(it.of(Direction::Forward, of_x, of_w, of_y)?, [x, w, y])?;
    let (alpha, z_factor) = (alpha.factor(&convolution.y), z_factor.factor(&convolution.y));
    let activation = activating.activation();
    let mut addends = vec![(of_bias.at(bias)?, 1.0)];
    if z_factor != 0.0 {
        addends.push((of_z.required_at(z)?, z_factor));
    }
    dnn.submit_in(Buffer::new(workspace, bytes), move |pass| convolution.run_fused(pass, alpha, &addends, activation))
}

pub fn cudnnIm2Col(dnn: Dnn, of_x: Layout, x: Memory, filter: Filter, it: Convolving, columns: Memory) -> Result {
    let y = Layout::packed(of_x.data_type(), CUDNN_TENSOR_NCHW, &it.output_sizes(&of_x, &filter)?)?;
    let mut convolution = it.of(Direction::Forward, of_x, filter, y)?;
    convolution.x.address = x.0;
    dnn.submit(move |pass| unfold_all(pass, &convolution, columns.0))
}
