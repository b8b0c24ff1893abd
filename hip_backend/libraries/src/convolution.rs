//! MIOpen's tuned convolutions.
//!
//! MIOpen ranks its solutions by its databases of measurements, or else by estimates. Nothing is searched or timed
//! here, since that compiles every candidate. The best is taken unless it is a plain product or the naive kernel, both
//! of which the caller can outdo.

use std::collections::HashMap;
use std::ffi::c_void;
use std::ops::RangeInclusive;
use std::ptr::null_mut;
use std::sync::LazyLock;

use hip_backend::raw::hipStream_t;

use crate::raw::miopen::*;
use crate::raw::rocblas::ROCBLAS;
use crate::{Handle, Result};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Direction {
    Forward,
    /// The gradient of the input.
    Data,
    /// The gradient of the filter.
    Filter,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Element {
    F16,
    Bf16,
    F32,
}

/// A cross-correlation of packed tensors.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Problem {
    pub direction: Direction,
    pub element: Element,
    pub channels_last: bool,
    /// Of the input, the filter and the output, in the order of NCDHW.
    pub sizes: [[i32; 5]; 3],
    pub padding: [i32; 3],
    pub strides: [i32; 3],
    pub dilations: [i32; 3],
    /// Kernels may sum with atomics.
    pub may_vary: bool,
}

/// The numbers of solutions, which stay the same in every release: the naive kernels, and the others in OpenCL.
const NAIVE: RangeInclusive<u64> = 85..=87;
const IN_OPENCL: [RangeInclusive<u64>; 2] = [8..=13, 18..=25];

/// Debian's build leaves out the sources of all kernels in assembly. It still recommends them, and then fails with a
/// line on stderr. A whole build has a table with the sources' names, such as those of its Winograd kernels.
static IS_WHOLE: LazyLock<bool> = LazyLock::new(|| MIOPEN.file_contains(b"_f2x3_stride1.s\0"));

/// A program with ever new shapes must not fill the memory.
const MOST_PROBLEMS: usize = 4096;

pub struct Miopen {
    raw: miopenHandle_t,
    /// Each with its solution, if one is worth using.
    problems: HashMap<Problem, Option<(Descriptors, miopenConvSolution_t)>>,
}

impl Handle for Miopen {
    fn create(device: i32) -> Result<Self> {
        // It makes a handle of rocBLAS's.
        ROCBLAS.check(device)?;
        let mut raw = miopenHandle_t::default();
        // SAFETY: the pointer leads to a handle.
        unsafe { miopenCreateWithStream(&mut raw, hipStream_t(0)) }.map(|()| Self { raw, problems: HashMap::new() })
    }

    unsafe fn set_stream(&mut self, stream: hipStream_t) -> Result {
        // SAFETY: the caller's promise.
        unsafe { miopenSetStream(self.raw, stream) }
    }

    unsafe fn destroy(self: Box<Self>) -> Result {
        // SAFETY: the caller's promise.
        unsafe { miopenDestroy(self.raw) }
    }
}

impl Miopen {
    /// If there is a tuned solution, compiles it and gives the bytes of its workspace.
    pub fn prepare(&mut self, problem: &Problem) -> Result<Option<usize>> {
        if !self.problems.contains_key(problem) {
            if self.problems.len() == MOST_PROBLEMS {
                self.problems.clear();
            }
            let descriptors = Descriptors::new(problem)?;
            let solution = self.choose(problem.direction, &descriptors)?;
            self.problems.insert(*problem, solution.map(|solution| (descriptors, solution)));
        }
        Ok(self.problems[problem].as_ref().map(|(_, solution)| solution.workspace_size))
    }

    fn choose(&self, direction: Direction, descriptors: &Descriptors) -> Result<Option<miopenConvSolution_t>> {
        const MOST: usize = 16;
        let (handle, &Descriptors { tensors: [x, w, y], convolution }) = (self.raw, descriptors);
        let (mut solutions, mut count) = ([miopenConvSolution_t::default(); MOST], 0);
        let list = solutions.as_mut_ptr();
        // SAFETY: the descriptors are live, and the list has that much room.
        unsafe {
            match direction {
                Direction::Forward => {
                    miopenConvolutionForwardGetSolution(handle, w, x, convolution, y, MOST, &mut count, list)
                }
                Direction::Data => {
                    miopenConvolutionBackwardDataGetSolution(handle, y, w, convolution, x, MOST, &mut count, list)
                }
                Direction::Filter => {
                    miopenConvolutionBackwardWeightsGetSolution(handle, y, x, convolution, w, MOST, &mut count, list)
                }
            }?;
        }
        let is_tuned =
            |it: &miopenConvSolution_t| it.algorithm != miopenConvolutionAlgoGEMM && !NAIVE.contains(&it.solution_id);
        let is_present =
            |it: &miopenConvSolution_t| IN_OPENCL.iter().any(|ids| ids.contains(&it.solution_id)) || *IS_WHOLE;
        // SAFETY: the descriptors are live, and MIOpen offered the solution for them.
        let compiles = |&miopenConvSolution_t { solution_id: id, .. }: &_| unsafe {
            match direction {
                Direction::Forward => miopenConvolutionForwardCompileSolution(handle, w, x, convolution, y, id),
                Direction::Data => miopenConvolutionBackwardDataCompileSolution(handle, y, w, convolution, x, id),
                Direction::Filter => miopenConvolutionBackwardWeightsCompileSolution(handle, y, x, convolution, w, id),
            }
            .is_ok()
        };
        Ok(solutions.into_iter().take(count).take_while(is_tuned).filter(is_present).find(compiles))
    }

    /// # Panics
    /// Unless [`prepare`](Self::prepare) has just found a solution.
    ///
    /// # Safety
    /// The input, filter and output must be in device memory as described, and the workspace be as large as was said.
    pub unsafe fn run(&self, problem: &Problem, [x, w, y]: [*mut c_void; 3], workspace: *mut c_void) -> Result {
        let (descriptors, solution) = self.problems[problem].as_ref().expect("it was prepared");
        let (handle, &Descriptors { tensors: [of_x, of_w, of_y], convolution: how }) = (self.raw, descriptors);
        let (id, bytes) = (solution.solution_id, solution.workspace_size);
        let space = if bytes == 0 { null_mut() } else { workspace };
        // SAFETY: the caller's promise.
        unsafe {
            match problem.direction {
                Direction::Forward => {
                    miopenConvolutionForwardImmediate(handle, of_w, w, of_x, x, how, of_y, y, space, bytes, id)
                }
                Direction::Data => {
                    miopenConvolutionBackwardDataImmediate(handle, of_y, y, of_w, w, how, of_x, x, space, bytes, id)
                }
                Direction::Filter => {
                    miopenConvolutionBackwardWeightsImmediate(handle, of_y, y, of_x, x, how, of_w, w, space, bytes, id)
                }
            }
        }
    }
}

#[derive(Default)]
struct Descriptors {
    tensors: [miopenTensorDescriptor_t; 3],
    convolution: miopenConvolutionDescriptor_t,
}

impl Descriptors {
    fn new(problem: &Problem) -> Result<Self> {
        // Most tuned kernels are for two dimensions.
        let is_flat = problem.sizes.iter().all(|sizes| sizes[2] == 1) && problem.padding[0] == 0;
        let layout = match (is_flat, problem.channels_last) {
            (true, false) => miopenTensorNCHW,
            (true, true) => miopenTensorNHWC,
            (false, false) => miopenTensorNCDHW,
            (false, true) => miopenTensorNDHWC,
        };
        let ty = match problem.element {
            Element::F16 => miopenHalf,
            Element::Bf16 => miopenBFloat16,
            Element::F32 => miopenFloat,
        };
        let (mut made, first) = (Self::default(), usize::from(is_flat));
        let [padding, strides, dilations] =
            [&problem.padding, &problem.strides, &problem.dilations].map(|numbers| numbers[first..].as_ptr());
        // SAFETY: the pointers lead to handles, and to arrays of the lengths that go with them.
        unsafe {
            for (tensor, sizes) in made.tensors.iter_mut().zip(&problem.sizes) {
                let sizes = [&sizes[..2], &sizes[2 + first..]].concat();
                miopenCreateTensorDescriptor(tensor)?;
                miopenSetNdTensorDescriptorWithLayout(*tensor, ty, layout, sizes.as_ptr(), sizes.len() as i32)?;
            }
            miopenCreateConvolutionDescriptor(&mut made.convolution)?;
            let (it, rank) = (made.convolution, 3 - first as i32);
            miopenInitConvolutionNdDescriptor(it, rank, padding, strides, dilations, miopenConvolution)?;
            miopenSetConvolutionGroupCount(it, problem.sizes[0][1] / problem.sizes[1][1])?;
            miopenSetConvolutionAttribute(it, MIOPEN_CONVOLUTION_ATTRIB_DETERMINISTIC, (!problem.may_vary).into())?;
            // On MI200 the gradients would otherwise lose three bits of each f16 factor.
            miopenSetConvolutionAttribute(it, MIOPEN_CONVOLUTION_ATTRIB_FP16_ALT_IMPL, 0)?;
        }
        Ok(made)
    }
}

impl Drop for Descriptors {
    fn drop(&mut self) {
        // SAFETY: each is ours or null, and MIOpen takes both. It fails only once the process is exiting.
        unsafe {
            self.tensors.iter().for_each(|&tensor| _ = miopenDestroyTensorDescriptor(tensor));
            _ = miopenDestroyConvolutionDescriptor(self.convolution);
        }
    }
}
