//! A neural network's convolution layer, as a product over windows.

use super::gather::{Beyond, pad};
use super::multiplication::{Slide, multiply_windows};
use super::product::with_placeholders;
use super::types::Operation;
use crate::error::{ensure, error};
use crate::layout::{Dims, WindowAxes};
use crate::term::{Formula, Term};
use crate::{Precision, Result};
use cluda_kernels::plan::AxisSet;

/// The most axes that a filter slides along.
const MOST_DIMENSIONS: usize = 3;

/// The options of [`conv`](crate::Expression::conv). The plural methods take a number for each axis that the filters slide along,
/// and the others one for all.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Conv {
    strides: Vec<usize>,
    paddings: Vec<usize>,
    dilations: Vec<usize>,
    groups: usize,
    precision: Precision,
}

impl Default for Conv {
    fn default() -> Self {
        Self::new()
    }
}

impl Conv {
    /// A stride and a dilation of 1, no padding, one group and full precision.
    pub fn new() -> Self {
        Self {
            strides: vec![1],
            paddings: vec![0],
            dilations: vec![1],
            groups: 1,
            precision: Precision::Full,
        }
    }

    /// How far a filter moves from one result to the next.
    pub fn stride(self, stride: usize) -> Self {
        self.strides([stride])
    }

    /// The [`stride`](Self::stride) along each axis.
    pub fn strides(self, strides: impl AsRef<[usize]>) -> Self {
        Self { strides: strides.as_ref().into(), ..self }
    }

    /// How many zeros to put before and after the input. For other edges, [`pad`](crate::Expression::pad) it first.
    pub fn padding(self, padding: usize) -> Self {
        self.paddings([padding])
    }

    /// The [`padding`](Self::padding) along each axis.
    pub fn paddings(self, paddings: impl AsRef<[usize]>) -> Self {
        Self { paddings: paddings.as_ref().into(), ..self }
    }

    /// How far apart the points are that a filter's neighbouring weights multiply.
    pub fn dilation(self, dilation: usize) -> Self {
        self.dilations([dilation])
    }

    /// The [`dilation`](Self::dilation) along each axis.
    pub fn dilations(self, dilations: impl AsRef<[usize]>) -> Self {
        Self { dilations: dilations.as_ref().into(), ..self }
    }

    /// Cuts the channels and the filters into this many groups each. A filter sees only the channels of its own group.
    pub fn groups(self, groups: usize) -> Self {
        Self { groups, ..self }
    }

    /// How exactly to multiply.
    pub fn precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }
}

/// An option's value along each of so many axes.
fn per_axis(name: &str, values: &[usize], dimensions: usize, least: usize) -> Result<Dims> {
    ensure!(
        values.len() == 1 || values.len() == dimensions,
        Shape,
        "the filters of `conv` slide along {dimensions} axes, so the {name} cannot be {values:?}"
    );
    ensure!(
        values.iter().all(|&value| value >= least),
        Invalid,
        "the {name} of `conv` must be at least {least}, not {values:?}"
    );
    Ok(values.iter().copied().cycle().take(dimensions).collect())
}

pub(crate) fn conv(input: Formula, filters: Formula, options: &Conv) -> Result<Formula> {
    Operation::Conv.check(&[input.ty(), filters.ty()])?;
    let mismatch = |why: String| {
        error!(
            Shape,
            "`conv` cannot apply filters of the shape {:?} to {:?}: {why}",
            filters.shape,
            input.shape
        )
    };
    let dimensions = filters.shape.len().saturating_sub(2);
    if !(1..=MOST_DIMENSIONS).contains(&dimensions) {
        return Err(mismatch(format!(
            "their axes are the filters, the channels, and 1 to {MOST_DIMENSIONS} more"
        )));
    }
    let Some(channels_axis) = input.shape.len().checked_sub(dimensions + 1) else {
        return Err(mismatch(format!(
            "the input's last axes must be its channels and {dimensions} more"
        )));
    };
    let strides = per_axis("stride", &options.strides, dimensions, 1)?;
    let paddings = per_axis("padding", &options.paddings, dimensions, 0)?;
    let dilations = per_axis("dilation", &options.dilations, dimensions, 1)?;
    let groups = per_axis("groups", &[options.groups], 1, 1)?[0];

    let (batch, channels) = (&input.shape[..channels_axis], input.shape[channels_axis]);
    let (count, group_channels, sizes) = (filters.shape[0], filters.shape[1], &filters.shape[2..]);
    if group_channels.checked_mul(groups) != Some(channels) {
        let in_groups =
            if groups == 1 { String::new() } else { format!(" in each of {groups} groups") };
        return Err(mismatch(format!(
            "they take {group_channels} channels{in_groups}, and the input has {channels}"
        )));
    }
    if !count.is_multiple_of(groups) {
        return Err(mismatch(format!("{count} filters do not make {groups} equal groups")));
    }

    // The product's axes are the batch, the groups, a group's filters, the places of the windows, their points, and a group's channels.
    let (first_place, first_summed) = (channels_axis + 2, channels_axis + 2 + dimensions);
    let (mut slides, mut shape) = (Vec::new(), [batch, &[count]].concat());
    for axis in 0..dimensions {
        let axes = WindowAxes { across: first_place + axis, within: first_summed + axis };
        let slide =
            Slide { axes, size: sizes[axis], dilation: dilations[axis], step: strides[axis] };
        let padded =
            paddings[axis].saturating_mul(2).saturating_add(input.shape[channels_axis + 1 + axis]);
        if slide.size == 0 {
            return Err(mismatch("they are empty".into()));
        }
        let Some(room) = padded.checked_sub(slide.span()) else {
            return Err(mismatch(format!(
                "they span {} points where the padded input has {padded}",
                slide.span()
            )));
        };
        shape.push(room / slide.step + 1);
        slides.push(slide);
    }
    let mut widths = vec![(0, 0); channels_axis + 1];
    widths.extend(paddings.iter().map(|&padding| (padding, padding)));
    let filter_shape =
        [&[groups, count / groups][..], &vec![1; dimensions], sizes, &[group_channels]].concat();

    with_placeholders(input, filters, |input, filters| {
        let zero = Term::zero(input.ty());
        let padded = pad(input, &widths, Beyond::fill(zero))?;
        let signal = padded.viewed(|layout| {
            let (before, after) =
                (&layout.shape()[..channels_axis], &layout.shape()[channels_axis + 1..]);
            let grouped = layout.reshaped(&[before, &[groups, group_channels], after].concat())?;
            let channels_last: Dims = AxisSet::only(channels_axis + 1).put_last(first_summed);
            Ok(grouped.permuted(&channels_last)?.spliced(first_summed - 1, 0, dimensions).spliced(
                channels_axis + 1,
                0,
                1,
            ))
        })?;
        let filter = filters.viewed(|layout| {
            layout
                .permuted(&AxisSet::only(1).put_last::<Dims>(dimensions + 2))?
                .reshaped(&filter_shape)
        })?;
        let filter = filter.viewed(|layout| Ok(layout.spliced(0, 0, channels_axis)))?;
        multiply_windows(signal, &slides, filter, first_summed, options.precision)?.reshaped(&shape)
    })
}
