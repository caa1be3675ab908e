//! Images, for users' kernels to sample.

use super::arguments::{Arg, Argument, Passed};
use crate::ops::image::{Pixels, ReadAs};
use crate::{Array, ArrayViewMut, Element, Expr, IntoExpr, Result, Sampling};
use std::fmt;
use std::marker::PhantomData;

/// Pixels in 1, 2 or 3 dimensions, which a [`Kernel`](crate::Kernel) samples between and beyond with the
/// device's own hardware.
///
/// Its shape is that of an array of the pixels: any depth, any height, the width, and then the channels if
/// there are several. So a kernel's `x` runs along a row.
///
/// ```
/// # use cluda::{Image, Sampling, prelude::*};
/// # let device = Device::from_config()?;
/// let source = Source::new("
///     KERNEL void look(IMAGE_2D(float, image), float x, float y, GLOBAL_MEM float *seen) {
///         *seen = sample_2d_float(image, x, y).x;
///     }");
/// let look = device.compile(&source)?.kernel("look")?;
///
/// let values = Array::from_slice(&device, &[0.0f32, 1.0, 2.0, 3.0])?.into_shape([2, 2])?;
/// let (image, mut seen) = (Image::new(&values, 1)?, Array::<f32>::zeros(&device, [])?);
/// let middle = (image.sampled(Sampling::linear()), 1.0f32, 1.0f32, &mut seen);
/// // SAFETY: its one work-item writes one element.
/// unsafe { look.launch(Grid::new(1, 1), middle) }?;
/// assert_eq!(seen.item()?, 1.5);
/// # Ok::<(), cluda::Error>(())
/// ```
pub struct Image<T> {
    pixels: Pixels,
    marker: PhantomData<T>,
}

impl<T: Element> Image<T> {
    /// An image of an array, a view or an expression, on its queue, with 1 to 4 channels. Kernels read it as floats.
    ///
    /// `T` is `f32`, `f16`, or an integer of 8 or 16 bits, whose largest value is read as 1.
    ///
    /// # Errors
    /// If the shape is not an image's, or the device has no images of that size or type.
    #[track_caller]
    pub fn new<'e>(values: impl Into<Expr<'e, T>>, channels: usize) -> Result<Self> {
        Self::of(values.into(), channels, ReadAs::Floats)
    }

    /// Like [`new`](Self::new), for integers of up to 32 bits that kernels read as they are, and cannot blend.
    #[track_caller]
    pub fn new_integer<'e>(values: impl Into<Expr<'e, T>>, channels: usize) -> Result<Self> {
        Self::of(values.into(), channels, ReadAs::Integers)
    }

    #[track_caller]
    fn of(values: Expr<'_, T>, channels: usize, read_as: ReadAs) -> Result<Self> {
        let pixels = Pixels::new(values.into_formula()?, channels, read_as)?;
        Ok(Self { pixels, marker: PhantomData })
    }

    /// The shape of an array of its pixels.
    pub fn shape(&self) -> &[usize] {
        &self.pixels.shape
    }

    /// Overwrites the pixels with an expression that broadcasts to their shape.
    ///
    /// # Errors
    /// If the shapes or the devices do not match. The pixels are then unchanged.
    #[track_caller]
    pub fn assign<'e>(&mut self, values: impl IntoExpr<'e, T>) -> Result<()> {
        self.pixels.assign(values.into().into_formula()?.outside_closures()?)
    }

    /// Copies the pixels to an array or a view of their shape.
    ///
    /// # Errors
    /// If the shapes or the devices do not match.
    #[track_caller]
    pub fn copy_to<'v>(&self, out: impl Into<ArrayViewMut<'v, T>>) -> Result<()> {
        self.pixels.copy_to(&out.into().storage)
    }

    /// Copies the pixels to a new array.
    ///
    /// # Errors
    /// If memory runs out.
    #[track_caller]
    pub fn to_array(&self) -> Result<Array<T>> {
        self.pixels.to_array().map(Array::new)
    }

    /// The image as a kernel's argument. `&image` is short for this with [`Sampling::nearest`].
    pub fn sampled(&self, sampling: Sampling) -> Arg<'_> {
        Arg::new(Passed::Image(self.pixels.clone(), sampling))
    }
}

impl<'a, T: Element> Argument<'a> for &'a Image<T> {
    fn into_arg(self) -> Arg<'a> {
        self.sampled(Sampling::nearest())
    }
}

impl<T: Element> fmt::Debug for Image<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct(&format!("Image<{}>", T::TYPE.name())))
            .field("shape", &self.shape())
            .field("channels", &self.pixels.channels)
            .field("queue", &self.pixels.queue)
            .finish()
    }
}
