//! The passes over matrices that rocBLAS lacks, by the kernels of `device/matrices.cu`.

use std::ops::Range;

use cuda_api::library_call::Target;

use super::Scalar;
use super::view::{DeviceView, Order, View};
use crate::module::Module;
use crate::prelude::*;

static KERNELS: Module = module!("matrices");

/// A grid has no more blocks along y and z. The kernels loop over the rest.
const MOST_BLOCKS: i64 = u16::MAX as i64;

/// Some rows, columns and members of a batch.
pub type Region = [Range<i64>; 3];

/// D = activation(alpha A + beta B + bias), element by element. A term whose factor is zero is not read.
#[derive(Clone, Copy)]
pub struct Pass {
    /// The type to compute in. The matrices are complex if it is, and only real floats can have an epilogue.
    pub math: cudaDataType,
    pub terms: [Option<(Factor, View)>; 2],
    pub epilogue: Epilogue,
    pub d: View,
}

#[derive(Clone, Copy)]
pub enum Factor {
    Constant([f64; 2]),
    Device(View),
}

#[derive(Clone, Copy, Default)]
pub struct Epilogue {
    pub bias: Option<View>,
    pub activation: Activation,
    /// What an activation saves and its gradient reads: ReLU's mask, whose elements are bits, or GELU's input.
    pub auxiliary: Option<View>,
}

#[repr(u32)]
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Activation {
    #[default]
    Identity,
    Relu,
    Gelu,
    ReluGradient,
    GeluGradient,
}

impl Factor {
    pub const ONE: Self = Self::Constant([1.0, 0.0]);

    pub fn of(scalar: Scalar, ty: cudaDataType) -> Self {
        let single = |bits: u64| f32::from_bits(bits as u32).into();
        match scalar {
            Scalar::Device(address) => Self::Device(View::vector(address, ty, 1, 0)),
            Scalar::Host([first, second, ..]) => Self::Constant(match ty {
                CUDA_R_16F => [half::f16::from_bits(first as u16).into(), 0.0],
                CUDA_R_16BF => [half::bf16::from_bits(first as u16).into(), 0.0],
                CUDA_R_8I => [(first as i8).into(), 0.0],
                CUDA_R_32I => [(first as i32).into(), 0.0],
                CUDA_R_32F | CUDA_C_32F => [single(first), single(first >> 32)],
                _ => [first, second].map(f64::from_bits),
            }),
        }
    }
}

impl Epilogue {
    pub fn is_empty(&self) -> bool {
        self.bias.is_none() && self.activation == Activation::Identity
    }

    pub fn has_mask(&self) -> bool {
        self.auxiliary.is_some() && matches!(self.activation, Activation::Relu | Activation::ReluGradient)
    }
}

impl Pass {
    /// Converts, if the types differ.
    pub fn copy(from: View, to: View) -> Self {
        Self { math: to.matrix.ty, terms: [Some((Factor::ONE, from)), None], epilogue: Epilogue::default(), d: to }
    }

    /// # Safety
    /// The region of each matrix must be in device memory as described. With a mask it must start at a multiple of 32.
    pub unsafe fn run(&self, target: &Target, mut region: Region) -> Result {
        // A warp runs down a column. That should be the way in which D lies, and must be the way of a mask's bits.
        let turns = self.d.runs_along_rows() && !self.epilogue.has_mask();
        let place = |view: Option<View>| view.map(|it| if turns { it.transposed() } else { it }.into());
        let factor = |term: Option<(Factor, View)>| match term {
            Some((Factor::Constant(value), _)) => DeviceFactor { value, ..DeviceFactor::default() },
            Some((Factor::Device(view), _)) => {
                DeviceFactor { view: place(Some(view)).unwrap_or_default(), value: [0.0; 2] }
            }
            None => DeviceFactor::default(),
        };
        if turns {
            region.swap(0, 1);
        }
        let argument = DevicePass {
            factors: self.terms.map(factor),
            views: self.views().map(|view| place(view).unwrap_or_default()),
            start: region.each_ref().map(|range| range.start),
            end: region.each_ref().map(|range| range.end),
            activation: self.epilogue.activation,
        };
        let [rows, columns, count] = region.map(|range| range.end - range.start);
        let height = (rows as u64).next_multiple_of(64).clamp(64, 256);
        // A thread takes more columns, over which to spread its start, once there are threads enough to fill a GPU.
        let width = (rows.saturating_mul(columns).saturating_mul(count) >> 16).clamp(1, 16);
        let Some(grid) = grid([rows, columns, count], [height as i64, width])? else { return Ok(()) };
        // SAFETY: the argument is the kernel's, and the caller vouches for the memory.
        unsafe { KERNELS.launch(target, &self.kernel(turns), [grid, [height as u32, 1, 1]], &argument) }
    }

    /// A, B, the bias, the auxiliary matrix and D.
    fn views(&self) -> [Option<View>; 5] {
        let [a, b] = self.terms.map(|term| term.map(|(_, view)| view));
        [a, b, self.epilogue.bias, self.epilogue.auxiliary, Some(self.d)]
    }

    /// A network's layers have one type throughout, and a kernel that need not ask each matrix for its own.
    fn kernel(&self, turns: bool) -> String {
        let (ty, math) = (self.d.matrix.ty, math_name(self.math));
        let is_plain = |view: &View| {
            view.matrix.ty == ty && !view.is_list && (view.order, view.is_transposed) == (Order::Columns(1), turns)
        };
        let is_uniform = math == "f32"
            && !self.epilogue.has_mask()
            && self.views().iter().flatten().all(is_plain)
            && self.terms.iter().flatten().all(|(factor, _)| matches!(factor, Factor::Constant(_)));
        let kind = match ty {
            CUDA_R_16F if is_uniform => "all_f16",
            CUDA_R_16BF if is_uniform => "all_bf16",
            CUDA_R_32F if is_uniform => "all_f32",
            _ => math,
        };
        ["carmine_pass_", kind].concat()
    }
}

/// Sums each row of a batch of floating-point matrices into a vector.
#[derive(Clone, Copy)]
pub struct RowSums {
    pub from: View,
    pub to: View,
    /// The rows, columns and members.
    pub sizes: [i64; 3],
}

impl RowSums {
    /// # Safety
    /// Both must be in device memory as described.
    pub unsafe fn run(&self, target: &Target) -> Result {
        let [rows, _, count] = self.sizes;
        let Some(grid) = grid([rows, 1, count], [32, 1])? else { return Ok(()) };
        let argument = DeviceRowSums { views: [self.from.into(), self.to.into()], end: self.sizes };
        let kernel = ["carmine_row_sums_", math_name(self.to.matrix.ty)].concat();
        // SAFETY: the argument is the kernel's, and the caller vouches for the memory.
        unsafe { KERNELS.launch(target, &kernel, [grid, [32, 16, 1]], &argument) }
    }
}

/// For blocks that each cover so many rows and columns. There is none if there is nothing to do.
fn grid([rows, columns, count]: [i64; 3], [down, across]: [i64; 2]) -> Result<Option<[u32; 3]>> {
    if rows.min(columns).min(count) <= 0 {
        return Ok(None);
    }
    let x = u32::try_from((rows - 1) / down + 1).map_err(|_| Error::InvalidSize)?;
    let [y, z] = [(columns - 1) / across + 1, count].map(|blocks| blocks.min(MOST_BLOCKS) as u32);
    Ok(Some([x, y, z]))
}

fn math_name(ty: cudaDataType) -> &'static str {
    match ty {
        CUDA_R_16F | CUDA_R_16BF | CUDA_R_32F => "f32",
        CUDA_R_64F => "f64",
        CUDA_C_8I | CUDA_C_32F => "c32",
        CUDA_C_64F => "c64",
        _ => "i32",
    }
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
struct DeviceFactor {
    view: DeviceView,
    /// What counts if there is no view.
    value: [f64; 2],
}

#[repr(C)]
struct DevicePass {
    factors: [DeviceFactor; 2],
    views: [DeviceView; 5],
    start: [i64; 3],
    end: [i64; 3],
    activation: Activation,
}

#[repr(C)]
struct DeviceRowSums {
    views: [DeviceView; 2],
    end: [i64; 3],
}
