//! The operations that can stay pending, since each only builds a formula.

use crate::engine::Aggregate;
use crate::error::{ensure, error};
use crate::layout::broadcast_shapes;
use crate::ops::fourier::{self, Signal};
use crate::ops::gather::{self, Beyond};
use crate::ops::scans::Cumulative;
use crate::ops::types::Operation;
use crate::ops::{conv, convolve, einsum, elementwise, interpolate, product, search, softmax};
use crate::term::{Formula, instructions};
use crate::{Axes, Conv, ConvolveMode, FftNorm, Precision, Queue, Result, Side};
use cluda_kernels::ir::Type;
use std::mem::{Discriminant, discriminant};
use std::slice::from_ref;

/// Indices among the operands have been checked, and count from the end if they are negative. Indices and counts among the
/// results are `i64`.
#[derive(Clone)]
pub enum Deferred {
    Copy,
    Elementwise(Operation),
    /// A reduction, whose axes stay with one point each, or a scan or a softmax.
    Along {
        operation: Operation,
        axes: Vec<usize>,
        ddof: usize,
    },
    Matmul,
    Tensordot([Vec<usize>; 2]),
    Conv(Conv),
    Einsum(String),
    /// `Fft`, `Ifft`, `Rfft` or `Irfft`. Only the last needs `len`, which is that of the result's last transformed axis.
    Transform {
        operation: Operation,
        axes: Vec<usize>,
        norm: FftNorm,
        len: usize,
    },
    Correlate {
        axes: Vec<usize>,
        mode: ConvolveMode,
        /// Whether a long filter must be summed directly too.
        is_direct: bool,
    },
    /// Takes values, and indices of one shape for each of some adjacent axes.
    Take {
        first_axis: usize,
    },
    TakeAlong {
        axis: usize,
    },
    /// Takes values, and a constant if the padding needs one.
    Pad {
        widths: Vec<(usize, usize)>,
        padding: Padding,
    },
    Roll {
        axis: usize,
        by: isize,
    },
    /// Takes a sorted vector, and the values to look for.
    Search(Side),
    /// Takes values, `xs` and `ys`.
    Interpolate,
}

/// What lies beyond the ends of an axis, by the names of NumPy's `pad`.
#[derive(Clone, Copy)]
pub enum Padding {
    Constant,
    Edge,
    Wrap,
    Reflect,
    Symmetric,
}

/// Operands, if there are `N` of them.
pub(super) fn exactly<const N: usize>(operands: Vec<Formula>) -> Result<[Formula; N]> {
    let count = operands.len();
    operands
        .try_into()
        .map_err(|_| error!(Invalid, "the operation takes {N} operands, not {count}"))
}

impl Deferred {
    /// What tells it from other operations, apart from its axes and the like.
    pub(super) fn kind(&self) -> (Discriminant<Self>, Option<Operation>) {
        let operation = match self {
            Self::Elementwise(operation)
            | Self::Along { operation, .. }
            | Self::Transform { operation, .. } => Some(*operation),
            _ => None,
        };
        (discriminant(self), operation)
    }

    pub(super) fn is_product(&self) -> bool {
        matches!(self, Self::Matmul | Self::Tensordot(_) | Self::Conv(_) | Self::Einsum(_))
    }

    pub(super) fn apply(&self, mut operands: Vec<Formula>) -> Result<Formula> {
        ensure!(!operands.is_empty(), Invalid, "the operation needs an operand");
        if let Self::Einsum(subscripts) = self {
            return einsum::einsum(subscripts, operands);
        }
        let first = operands.remove(0);
        let second = |others| exactly(others).map(|[second]| second);
        match self {
            Self::Copy => Ok(first),
            Self::Elementwise(operation) => {
                let shape = operands.iter().try_fold(first.shape.clone(), |shape, other| {
                    broadcast_shapes(&shape, &other.shape)
                })?;
                let prepare = |operand| hoisted(operand, &shape);
                elementwise::apply(*operation, prepare(first)?, operands.into_iter().map(prepare))
            }
            Self::Along { operation, axes, ddof } => {
                along(*operation, first, &axes[..].into(), *ddof)
            }
            Self::Matmul => product::matmul(first, second(operands)?, Precision::Full),
            Self::Tensordot([own, theirs]) => {
                product::tensordot(first, second(operands)?, [own, theirs])
            }
            Self::Conv(options) => conv::conv(first, second(operands)?, options),
            Self::Einsum(_) => unreachable!("it has been applied"),
            Self::Transform { operation, axes, norm, len } => {
                let axes = &axes[..].into();
                match operation {
                    Operation::Fft => fourier::fft(first, axes, Signal::Complex, *norm),
                    Operation::Rfft => fourier::fft(first, axes, Signal::Real, *norm),
                    Operation::Ifft => fourier::ifft(first, axes, *norm),
                    Operation::Irfft => fourier::irfft(first, axes, *len, *norm),
                    _ => Err(error!(Invalid, "`{}` is not a transform", operation.name())),
                }
            }
            Self::Correlate { axes, mode, is_direct } => {
                let method =
                    if *is_direct { convolve::Method::Direct } else { convolve::Method::Quickest };
                convolve::correlate_by(method, first, second(operands)?, &axes[..].into(), *mode)
            }
            Self::Take { first_axis } => gather::take_at(first, *first_axis, &operands),
            Self::TakeAlong { axis } => {
                gather::take_along(first, *axis, second(operands)?, Beyond::FROM_END)
            }
            Self::Pad { widths, padding } => {
                let beyond = match padding {
                    Padding::Constant => {
                        let fill = second(operands)?;
                        ensure!(
                            fill.queue.is_none(),
                            Invalid,
                            "padding takes a number, not an array"
                        );
                        Beyond::fill(fill.term)
                    }
                    Padding::Edge => Beyond::EDGE,
                    Padding::Wrap => Beyond::WRAP,
                    Padding::Reflect => Beyond::REFLECT,
                    Padding::Symmetric => Beyond::MIRROR,
                };
                gather::pad(first, widths, beyond)
            }
            Self::Roll { axis, by } => gather::shift(first, *axis, *by, Beyond::WRAP),
            Self::Search(side) => {
                Ok(search::search(first, second(operands)?, *side)?.cast(Type::I64))
            }
            Self::Interpolate => interpolate::interpolate(first, exactly(operands)?),
        }
    }
}

/// Puts a costly operand behind a proxy if it is broadcast to many points. The scheduler can then compute each of its elements
/// once, as NumPy would, and not at every point that uses it.
fn hoisted(operand: Formula, shape: &[usize]) -> Result<Formula> {
    const FEWEST_POINTS: usize = 1 << 20;
    const FEWEST_REPEATS: usize = 8;
    const FEWEST_INSTRUCTIONS: usize = 24;
    let points: usize = shape.iter().product();
    let is_costly = |queue: &Queue| {
        instructions(from_ref(&operand.term), &queue.device().target().rates) >= FEWEST_INSTRUCTIONS
    };
    // Work on a reduction's results is left where that reduction can fuse it.
    let pays = points >= FEWEST_POINTS
        && operand.len() <= points / FEWEST_REPEATS
        && !operand.term.defers()
        && operand.queue.as_ref().is_some_and(is_costly);
    if !pays {
        return Ok(operand);
    }
    // The scheduler counts how often a proxy is read by its layout's points.
    Formula { term: operand.term.deferred(&operand.shape)?, ..operand }
        .viewed(|layout| layout.broadcast(shape))
}

fn along(operation: Operation, values: Formula, axes: &Axes, ddof: usize) -> Result<Formula> {
    use Aggregate::*;
    let softmaxes = [
        (Operation::Softmax, softmax::softmax as fn(_, &_) -> _),
        (Operation::LogSoftmax, softmax::log_softmax),
        (Operation::LogSumExp, softmax::logsumexp),
    ];
    if let Some((_, function)) = softmaxes.into_iter().find(|(own, _)| *own == operation) {
        return function(values, &Axes::keep(axes.clone()));
    }
    let scans = [Cumulative::Sum, Cumulative::Product, Cumulative::Min, Cumulative::Max];
    if let Some(scan) = scans.into_iter().find(|scan| scan.operation() == operation) {
        return scan.over(values, axes);
    }
    let plain =
        [Sum, Product, Min, Max, Any, All, Mean, Variance { ddof }, Deviation { ddof }, Norm];
    let without_nan =
        [NanSum, NanMean, NanMin, NanMax, NanVariance { ddof }, NanDeviation { ddof }];
    let counting = [ArgMin, ArgMax, NanArgMin, NanArgMax, Count];
    let aggregate = (plain.into_iter().chain(without_nan).chain(counting))
        .find(|aggregate| aggregate.operation() == operation)
        .ok_or_else(|| error!(Invalid, "`{}` does not go along axes", operation.name()))?;
    let results = aggregate.over(values, axes)?;
    Ok(if counting.contains(&aggregate) { results.cast(Type::I64) } else { results })
}
