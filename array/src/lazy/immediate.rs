//! The operations that run when they are called, since their results are arrays. Their operands still fuse.

use super::array::{Array, Operand};
use super::deferred::exactly;
use super::graph::Graph;
use super::node::{exported_among, nodes_of};
use crate::error::error;
use crate::linalg::Triangle;
use crate::ops::evaluate::eval;
use crate::ops::join::{Join, JoinAxis};
use crate::ops::linalg::{self, Outcome, factors, powers, spectra, systems};
use crate::ops::quantile::{Wanted, quantiles};
use crate::ops::select::Selection;
use crate::ops::types::Operation;
use crate::ops::{binning, nanmedian, search, sets, sorting, top_k};
use crate::term::{Formula, Storage};
use crate::{Result, Sorting};

/// Indices and counts among the results are `u64`. A factorisation's last result is its status, for [`Array::check_status`].
pub enum Immediate {
    /// One that has nothing but its operands, such as `Qr` or `Nonzero`.
    Plain(Operation),
    Concatenate {
        axis: usize,
    },
    Stack {
        axis: usize,
    },
    Sort(Sorting),
    /// Takes keys, of which the first matters most.
    ArgSort(Sorting),
    TopK {
        axis: usize,
        count: usize,
    },
    Median {
        axes: Vec<usize>,
    },
    NanMedian {
        axes: Vec<usize>,
    },
    Quantiles {
        axes: Vec<usize>,
        fractions: Vec<f64>,
    },
    /// Takes values and their counts.
    Repeat {
        axis: usize,
    },
    /// Takes numbers, and perhaps weights.
    Bincount {
        len: usize,
    },
    Lstsq {
        cutoff: Option<f64>,
    },
    Pinv {
        cutoff: Option<f64>,
    },
    MatrixRank {
        cutoff: Option<f64>,
    },
    MatrixPower {
        exponent: i64,
    },
    SolveTriangular(Triangle),
    SolveTridiagonal {
        axis: usize,
    },
}

impl Array {
    /// Enqueues an operation. One whose result's size depends on the values also waits.
    pub fn compute(operation: &Immediate, operands: &[Operand<'_>]) -> Result<Vec<Self>> {
        Self::computed_by(operands, |formulas| operation.run(formulas))
            .map(|results| results.into_iter().map(Self::stored).collect())
    }

    /// Calls something that computes some operands at once.
    pub(super) fn computed_by<R>(
        operands: &[Operand<'_>],
        compute: impl FnOnce(Vec<Formula>) -> Result<R>,
    ) -> Result<R> {
        let mut graph = Graph::lock_and_trim()?;
        let inputs = graph.inputs_of(operands)?;
        let formulas = graph.consume(&inputs)?;
        let mut queues = formulas.iter().filter_map(|formula| formula.queue.as_ref());
        let first = queues.next().ok_or_else(|| error!(Invalid, "the operation needs an array"))?;
        let queue = queues.try_fold(first.clone(), |queue, other| queue.join(other))?;
        exported_among(nodes_of(&inputs)).in_turn(&queue, || compute(formulas))
    }

    /// Waits for the statuses of a factorisation, and fails if a matrix did. `name` is what the error calls it.
    pub fn check_status(&self, name: &str) -> Result<()> {
        self.with_storage(&mut Graph::lock(), |status| linalg::check(status, Some(name)))
    }
}

fn with_status<const N: usize>(outcome: Result<Outcome<[Storage; N]>>) -> Result<Vec<Storage>> {
    outcome.map(|Outcome { results, status }| results.into_iter().chain([status]).collect())
}

impl Immediate {
    fn run(&self, operands: Vec<Formula>) -> Result<Vec<Storage>> {
        let only = |operands| exactly(operands).map(|[only]| only);
        let result = match self {
            Self::Plain(operation) => return run_plain(*operation, operands),
            Self::Concatenate { axis } => Join::new(JoinAxis::Existing(*axis), operands)?.eval(),
            Self::Stack { axis } => Join::new(JoinAxis::New(*axis), operands)?.eval(),
            Self::Sort(order) => sorting::sorted(only(operands)?, *order),
            Self::ArgSort(order) => sorting::argsort(&operands, *order),
            Self::TopK { axis, count } => {
                return top_k::top_k(only(operands)?, *axis, *count).map(Vec::from);
            }
            Self::Median { axes } => quantiles(only(operands)?, &axes[..].into(), Wanted::Median),
            Self::NanMedian { axes } => nanmedian::nanmedian(only(operands)?, &axes[..].into()),
            Self::Quantiles { axes, fractions } => {
                quantiles(only(operands)?, &axes[..].into(), Wanted::Quantiles(fractions))
            }
            Self::Repeat { axis } => exactly(operands)
                .and_then(|[values, counts]| eval(search::repeat(values, *axis, counts)?)),
            Self::Bincount { len } if operands.len() == 1 => {
                binning::bincount(only(operands)?, *len)
            }
            Self::Bincount { len } => exactly(operands)
                .and_then(|[values, weights]| binning::bincount_weighted(values, *len, weights)),
            Self::Lstsq { cutoff } => {
                return with_status(
                    exactly(operands).and_then(|[a, b]| spectra::lstsq(a, b, *cutoff)),
                );
            }
            Self::Pinv { cutoff } => return with_status(spectra::pinv(only(operands)?, *cutoff)),
            Self::MatrixRank { cutoff } => {
                return with_status(spectra::matrix_rank(only(operands)?, *cutoff));
            }
            Self::MatrixPower { exponent } => {
                return with_status(powers::matrix_power(only(operands)?, *exponent));
            }
            Self::SolveTriangular(triangle) => {
                return with_status(
                    exactly(operands).and_then(|[a, b]| systems::solve_triangular(a, b, *triangle)),
                );
            }
            Self::SolveTridiagonal { axis } => {
                return with_status(systems::solve_tridiagonal(exactly(operands)?, *axis));
            }
        };
        Ok(vec![result?])
    }
}

fn run_plain(operation: Operation, mut operands: Vec<Formula>) -> Result<Vec<Storage>> {
    let unknown = || error!(Invalid, "`{}` cannot take just these operands", operation.name());
    if operands.len() == 2 {
        let [a, b] = exactly(operands)?;
        return match operation {
            Operation::Solve => with_status(systems::solve(a, b)),
            Operation::Filter => Ok(vec![Selection::filter(a, b)?.eval()?]),
            Operation::IsIn => Ok(vec![eval(sets::is_in(a, b)?)?]),
            Operation::HistogramByEdges => Ok(vec![binning::histogram_by_edges(a, b)?]),
            _ => Err(unknown()),
        };
    }
    let a = operands.pop().filter(|_| operands.is_empty()).ok_or_else(unknown)?;
    match operation {
        Operation::Nonzero => Ok(vec![Selection::nonzero(a)?.eval()?]),
        Operation::Cholesky => with_status(factors::cholesky(a)),
        Operation::Qr => with_status(factors::qr(a)),
        Operation::Det => with_status(factors::det(a)),
        Operation::Slogdet => with_status(factors::slogdet(a)),
        Operation::Inv => with_status(systems::inv(a)),
        Operation::Eigh => with_status(spectra::eigh(a)),
        Operation::Eigvalsh => with_status(spectra::eigvalsh(a)),
        Operation::Svd => with_status(spectra::svd(a)),
        Operation::Svdvals => with_status(spectra::svdvals(a)),
        _ => Err(unknown()),
    }
}
