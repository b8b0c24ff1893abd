//! Pooling, and the spatial transformer. Images have five axes.

use super::elementwise::{by_way_of, fill};
use super::ensure_alike;
use super::product::{multiply, transposed};
use super::window::{Images, Placed, Points, Window, spatial};
use crate::dnn::walk::Blend;
use crate::dnn::{Pass, Tensor, Type};
use crate::module::Module;
use crate::prelude::*;

static MODULE: Module = module!("dnn_resample");

arguments! {
    MODULE:
    struct Pooling { points: Points, window: Placed, x_y_dx_dy: [Images; 4], blend: Blend, mode: Mode, keeps_nan: u32 }
    struct Pixels { rows: usize, height: u32, width: u32 }
    struct Sampling {
        points: Points,
        x_y_dx: [Images; 3],
        grid: usize,
        grid_gradient: usize,
        channels: u32,
        height: u32,
        width: u32,
        blend: Blend,
    }
}

#[repr(u32)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Maximum,
    MeanWithPadding,
    MeanWithoutPadding,
}

#[derive(Clone, Copy)]
pub struct Pool {
    pub window: Window,
    pub mode: Mode,
    pub keeps_nan: bool,
}

impl Pool {
    pub fn forward(&self, pass: &mut Pass, x: Tensor, y: Tensor, blend: Blend) -> Result {
        self.run(pass, "forward", y, [x, y, x, y], blend)
    }

    /// A mean does not read x and y.
    pub fn backward(&self, pass: &mut Pass, [x, y, dy]: [Tensor; 3], dx: Tensor, blend: Blend) -> Result {
        self.run(pass, "backward", dx, [x, y, dx, dy], blend)
    }

    fn run(&self, pass: &mut Pass, direction: &str, result: Tensor, tensors: [Tensor; 4], blend: Blend) -> Result {
        let [x, y, dx, dy] = tensors;
        ensure_alike(&[x, dx]).and(ensure_alike(&[y, dy]))?;
        ensure(x.ty == y.ty && x.sizes()[..2] == y.sizes()[..2])?;
        let arguments = Pooling {
            points: Points::of(&result),
            window: self.window.between(&x, &y),
            x_y_dx_dy: [Images::of(&x)?, Images::of(&y)?, Images::of(&dx)?, Images::of(&dy)?],
            blend,
            mode: self.mode,
            keeps_nan: self.keeps_nan.into(),
        };
        pass.launch_threads(format_args!("pool_{direction}_{}", x.ty), result.count(), &arguments)
    }
}

/// A pair of coordinates for each pixel of some images.
#[derive(Clone, Copy)]
pub struct Grid {
    pub ty: Type,
    pub images: usize,
    pub height: usize,
    pub width: usize,
}

impl Grid {
    fn coordinates(&self, address: usize) -> Tensor {
        Tensor::packed(self.ty, &[self.images, self.height * self.width, 2]).at(address)
    }

    /// Each image's affine map, transposed.
    fn maps(&self, address: usize) -> Tensor {
        transposed(Tensor::packed(self.ty, &[self.images, 2, 3]).at(address))
    }

    fn pixels(&self, pass: &mut Pass) -> Result<Tensor> {
        let rows = pass.arena.packed(self.ty.wide(), &[1, self.height * self.width, 3]);
        rows.check_addressable()?;
        let arguments = Pixels { rows: rows.address, height: self.height as u32, width: self.width as u32 };
        pass.launch_threads(format_args!("pixels_{}", rows.ty), self.height * self.width, &arguments).map(|()| rows)
    }

    pub fn generate(&self, pass: &mut Pass, maps: usize, grid: usize) -> Result {
        let pixels = self.pixels(pass)?;
        multiply(pass, pixels, self.maps(maps), self.coordinates(grid), Blend::SET)
    }

    pub fn generate_backward(&self, pass: &mut Pass, grid: usize, maps: usize) -> Result {
        let pixels = self.pixels(pass)?;
        multiply(pass, transposed(pixels), self.coordinates(grid), self.maps(maps), Blend::SET)
    }
}

/// Interpolates x at the grid's coordinates, of which there is a pair for each pixel of y.
pub fn sample(pass: &mut Pass, x: Tensor, grid: usize, y: Tensor, blend: Blend) -> Result {
    let arguments = sampling([x, y, x], grid, 0, blend)?;
    pass.launch_threads(format_args!("sample_forward_{}", x.ty), arguments.points.count(), &arguments)
}

pub fn sample_backward(
    pass: &mut Pass,
    [x, dy]: [Tensor; 2],
    grid: usize,
    dx: (Tensor, Blend),
    (grid_gradient, blend): (usize, Blend),
) -> Result {
    ensure_alike(&[x, dx.0])?;
    by_way_of(pass, dx.0.compacted(x.ty.wide()), dx, |pass, sums| {
        fill(pass, sums, 0.0)?;
        let arguments = sampling([x, dy, sums], grid, grid_gradient, blend)?;
        pass.launch_threads(format_args!("sample_backward_{}", x.ty), arguments.points.count(), &arguments)
    })
}

fn sampling([x, y, dx]: [Tensor; 3], grid: usize, grid_gradient: usize, blend: Blend) -> Result<Sampling> {
    let [depth, height, width] = spatial(&x).map(|size| size as u32);
    ensure(x.ty == y.ty && x.sizes()[..3] == y.sizes()[..3] && depth == 1)?;
    let x_y_dx = [Images::of(&x)?, Images::of(&y)?, Images::of(&dx)?];
    let (points, channels) = (Points::new(y.sizes()[0], 1, spatial(&y), false), x.sizes()[1] as u32);
    Ok(Sampling { points, x_y_dx, grid, grid_gradient, channels, height, width, blend })
}
