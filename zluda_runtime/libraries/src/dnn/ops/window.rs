//! Windows that slide over images, for convolution and pooling, with the host's side of `device/dnn/window.h`.
//!
//! Images have five axes here: the image, the channel, depth, height and width.

use std::array;

use crate::dnn::Tensor;
use crate::dnn::walk::Divisor;
use crate::prelude::*;

pub const SPATIAL: usize = 3;

/// Along one axis, input = output * stride + tap * dilation - padding.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Slide {
    pub taps: usize,
    pub stride: usize,
    /// A negative one flips the filter.
    pub dilation: isize,
    pub padding: isize,
}

impl Slide {
    /// Each output reads the input at its own place.
    pub const NONE: Self = Self { taps: 1, stride: 1, dilation: 1, padding: 0 };

    pub fn new(taps: usize, stride: usize, dilation: usize, padding: usize) -> Result<Self> {
        let fits = |number: usize| number < 1 << 30;
        ensure(
            taps.min(stride).min(dilation) > 0
                && [stride, padding, taps.saturating_mul(dilation)].into_iter().all(fits),
        )?;
        // What cannot matter is made the same, so that it does not hide a simple case.
        Ok(Self { taps, stride, dilation: if taps == 1 { 1 } else { dilation as isize }, padding: padding as isize })
    }

    /// From the first tap's input to the last's.
    pub fn reach(&self) -> isize {
        (self.taps as isize - 1) * self.dilation
    }

    pub fn flipped(self) -> Self {
        if self.taps == 1 {
            self
        } else {
            Self { dilation: -self.dilation, padding: self.padding - self.reach(), ..self }
        }
    }

    /// How many outputs there are, with this much padding after the inputs. It must not have been flipped.
    pub fn outputs(&self, inputs: usize, after: usize) -> Result<usize> {
        let room = usize::try_from(inputs as isize + self.padding + after as isize - self.reach() - 1);
        Ok(room.map_err(|_| Error::InvalidSize)? / self.stride + 1)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Window(pub [Slide; SPATIAL]);

impl Window {
    /// The axes that it lacks come first.
    pub fn new(slides: &[Slide]) -> Result<Self> {
        let missing = SPATIAL.checked_sub(slides.len()).ok_or(Error::unsupported("an image of more than 3 axes"))?;
        Ok(Self(array::from_fn(|axis| axis.checked_sub(missing).map_or(Slide::NONE, |axis| slides[axis]))))
    }

    pub fn taps(&self) -> usize {
        self.0.iter().map(|slide| slide.taps).product()
    }

    pub fn between(&self, inputs: &Tensor, outputs: &Tensor) -> Placed {
        Placed(array::from_fn(|axis| {
            let Slide { taps, stride, dilation, padding } = self.0[axis];
            let (inputs, outputs) = (spatial(inputs)[axis] as u32, spatial(outputs)[axis] as u32);
            let (padding, dilation) = (padding as i32, dilation as i32);
            PlacedAxis { inputs, outputs, taps: taps as u32, padding, dilation, stride: Divisor::new(stride) }
        }))
    }
}

/// Gives a tensor of three to five axes all five.
pub fn images(tensor: Tensor) -> Result<Tensor> {
    ensure((3..=2 + SPATIAL).contains(&tensor.rank()))?;
    let missing = std::iter::repeat_n((1, 0), 2 + SPATIAL - tensor.rank());
    Ok(Tensor::new(tensor.ty, tensor.axes().take(2).chain(missing).chain(tensor.axes().skip(2))).at(tensor.address))
}

/// The sizes of the last three axes.
pub fn spatial(tensor: &Tensor) -> [usize; SPATIAL] {
    array::from_fn(|axis| tensor.sizes()[tensor.rank() - SPATIAL + axis])
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Placed([PlacedAxis; SPATIAL]);

#[repr(C)]
#[derive(Clone, Copy)]
struct PlacedAxis {
    inputs: u32,
    outputs: u32,
    taps: u32,
    padding: i32,
    dilation: i32,
    stride: Divisor,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Points {
    count: u32,
    channels_are_adjacent: u32,
    channels: Divisor,
    sizes: [Divisor; SPATIAL],
}

impl Points {
    pub fn new(images: usize, channels: usize, sizes: [usize; SPATIAL], channels_are_adjacent: bool) -> Self {
        Self {
            count: (images * channels * sizes.iter().product::<usize>()) as u32,
            channels_are_adjacent: channels_are_adjacent.into(),
            channels: Divisor::new(channels),
            sizes: sizes.map(Divisor::new),
        }
    }

    pub fn of(images: &Tensor) -> Self {
        Self::new(images.sizes()[0], images.sizes()[1], spatial(images), images.has_adjacent_channels())
    }

    pub fn count(&self) -> usize {
        self.count as usize
    }
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Images {
    address: usize,
    strides: [u32; 2 + SPATIAL],
}

impl Images {
    pub fn of(images: &Tensor) -> Result<Self> {
        images.check_addressable()?;
        Ok(Self { address: images.address, strides: array::from_fn(|axis| images.strides()[axis] as u32) })
    }
}
