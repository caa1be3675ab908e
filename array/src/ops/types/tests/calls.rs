//! Calls the untyped forms of each operation.
//!
//! To compile next to nothing, an operation that launches at once is given no elements.

use crate::engine::Aggregate;
use crate::ops::evaluate::Aliasing;
use crate::ops::folds::TracedFold;
use crate::ops::fourier::Signal;
use crate::ops::gather::Beyond;
use crate::ops::indices::Placement;
use crate::ops::join::{Join, JoinAxis};
use crate::ops::quantile::{Wanted, quantiles};
use crate::ops::scans::Cumulative;
use crate::ops::scatter::Combine;
use crate::ops::segments::{SegmentOperator, Segmentation};
use crate::ops::select::Selection;
use crate::ops::sparse::SparseMatrix;
use crate::ops::types::Operation;
use crate::ops::value::Value;
use crate::ops::*;
use crate::random::distributions;
use crate::solver::linear::{Method, solve};
use crate::solver::settings::{Limits, Preconditioning, Settings};
use crate::term::{Formula, Storage, Term};
use crate::{ConvolveMode, FftNorm, OutOfRange, Precision, Queue, Random, Result, Side};
use cluda_kernels::ir::Type;
use std::ops::Bound;

pub(super) const AGGREGATES: [Aggregate; 21] = {
    use Aggregate::*;
    let (variance, deviation) = (Variance { ddof: 1 }, Deviation { ddof: 0 });
    [
        Sum,
        Product,
        Min,
        Max,
        ArgMin,
        ArgMax,
        Any,
        All,
        Count,
        Mean,
        variance,
        deviation,
        Norm,
        NanSum,
        NanMean,
        NanMin,
        NanMax,
        NanArgMin,
        NanArgMax,
        NanVariance { ddof: 1 },
        NanDeviation { ddof: 0 },
    ]
};
const SCANS: [Cumulative; 4] =
    [Cumulative::Sum, Cumulative::Product, Cumulative::Min, Cumulative::Max];
const SCATTERS: [Combine; 4] = [Combine::Replace, Combine::Add, Combine::Minimum, Combine::Maximum];

/// These launch a kernel for each type even with no elements. So their operands are constants, with which they get
/// only as far as asking for a device.
pub(super) const ALWAYS_LAUNCH: [Operation; 4] = [
    Operation::Dot,
    Operation::HistogramByEdges,
    Operation::SegmentedByOffsets,
    Operation::FromOffsets,
];

/// The results of one call.
type Outcome = Result<Vec<Formula>>;

/// Makes operands of some types, by their number.
#[derive(Clone, Copy)]
pub(super) struct Operands<'a> {
    pub(super) queue: &'a Queue,
    pub(super) types: &'a [Type],
}

impl Operands<'_> {
    fn storage(self, number: usize, shape: &[usize]) -> Storage {
        Storage::uninit(self.queue, self.types[number], shape).unwrap()
    }

    fn array(self, number: usize, shape: &[usize]) -> Formula {
        Formula::load(&self.storage(number, shape))
    }

    fn vector(self, number: usize) -> Formula {
        self.array(number, &[6])
    }

    fn matrix(self, number: usize) -> Formula {
        self.array(number, &[32, 32])
    }

    fn empty(self, number: usize) -> Formula {
        self.array(number, &[0])
    }

    fn no_matrices(self, number: usize) -> Formula {
        self.array(number, &[0, 2, 2])
    }

    fn scalar(self, number: usize) -> Term {
        Term::zero(self.types[number])
    }

    fn constants(self, number: usize, len: usize) -> Formula {
        Formula::new(self.scalar(number), &[len], None)
    }

    fn value(self, number: usize) -> Value {
        let ty = self.types[number];
        Value::from_bytes(ty, &vec![0; ty.size()])
    }

    fn no_flags(self) -> Formula {
        Self { types: &[Type::Bool], ..self }.empty(0)
    }

    fn no_segments(self) -> Segmentation {
        Segmentation::by_starts(self.empty(0), self.no_flags()).unwrap()
    }

    /// A fold of the first operand, by an operator whose result is a value of the type `ty`.
    fn fold(self, ty: Type) -> Result<TracedFold> {
        TracedFold::new(vec![self.array(0, &[0, 3])], |_, _| {
            Ok(vec![Formula::constant(Term::zero(ty))])
        })
    }

    fn first_of_run(self) -> SegmentOperator {
        SegmentOperator::traced(self.fold(self.types[0]).unwrap(), None).unwrap()
    }

    fn sparse(self, number: usize) -> Result<SparseMatrix> {
        let indices = || Self { types: &[Type::U32], ..self }.empty(0);
        SparseMatrix::from_triplets([0, 0], [indices(), indices(), self.empty(number)])
    }
}

fn factorised<const N: usize>(outcome: Result<linalg::Outcome<[Storage; N]>>) -> Outcome {
    outcome.map(|outcome| outcome.results.map(Formula::from).into())
}

fn lazy(result: Result<Formula>) -> Outcome {
    result.map(|formula| vec![formula])
}

fn stored(result: Result<Storage>) -> Outcome {
    all_stored(result.map(|storage| [storage]))
}

fn all_stored(results: Result<impl AsRef<[Storage]>>) -> Outcome {
    results.map(|results| results.as_ref().iter().map(Formula::load).collect())
}

fn written<T>(result: Result<T>) -> Outcome {
    result.map(|_| Vec::new())
}

pub(super) fn every_form(operation: Operation, of: Operands<'_>) -> Vec<Outcome> {
    use Operation::*;
    let (queue, ty) = (|| of.queue.clone(), of.types[0]);
    let (axis, norm, mode) = (&0.into(), FftNorm::Backward, ConvolveMode::Same);
    let random = || Random::new(of.queue, 1);
    let segments = |made: Result<Segmentation>| lazy(made.map(|made| made.values().clone()));
    let sparse = |made: Result<SparseMatrix>| stored(made.map(|made| made.values().clone()));
    if let Some(aggregate) = AGGREGATES.into_iter().find(|kind| kind.operation() == operation) {
        return reduction_forms(aggregate, of);
    }
    if let Some(kind) = SCANS.into_iter().find(|kind| kind.operation() == operation) {
        let in_segments =
            SegmentOperator::cumulative(kind, ty).and_then(|fold| of.no_segments().scan(&fold));
        return vec![stored(kind.eval(of.empty(0), 0.into())), stored(in_segments)];
    }
    if let Some(kind) = SCATTERS.into_iter().find(|kind| kind.operation() == operation) {
        let scatter = |rule| {
            let indices = (of.empty(1), Placement::Replacing);
            written(kind.scatter(&of.storage(0, &[0]), 0, indices, of.empty(2), rule))
        };
        return vec![scatter(None), scatter(Some(OutOfRange::Wrap))];
    }
    // A long filter is convolved in another way than a short one.
    let filters = || [3, 300].into_iter().map(|taps| (of.array(0, &[600]), of.array(1, &[taps])));
    let checked_take = |placement| {
        let has_boundary = of.types[2] != ty;
        (!has_boundary)
            .then(|| lazy(gather::take_checked(of.vector(0), 0, (of.empty(1), placement))))
    };
    let only = match operation {
        Cast => lazy(elementwise::cast(of.vector(0), of.types[1])),
        Powi => lazy(elementwise::powi(of.vector(0), -3)),
        Frexp => elementwise::frexp(of.vector(0)).map(Vec::from),
        Modf => elementwise::modf(of.vector(0)).map(Vec::from),

        Ones => stored(create::ones(queue(), ty, &[0])),
        Eye => stored(create::eye(queue(), ty, 0)),
        Arange => stored(create::arange(queue(), of.value(0)..of.value(1))),
        Linspace => stored(create::linspace(queue(), ty, [0.0, 1.0], 0)),
        Frequencies => stored(fourier::frequencies(queue(), ty, 1, 1.0, Signal::Real)),
        Coordinate => lazy(create::coordinate(of.queue, ty, &[6], 0)),
        Uniform => lazy(distributions::uniform(&mut random(), ty, &[6])),
        Normal => lazy(distributions::normal(&mut random(), ty, &[6])),
        Exponential => lazy(distributions::exponential(&mut random(), ty, &[6])),
        Integers => {
            let bounds = [1, 2].map(|number| Bound::Included(of.value(number)));
            lazy(distributions::integers(&mut random(), ty, &[6], bounds))
        }

        Softmax => lazy(softmax::softmax(of.vector(0), axis)),
        LogSoftmax => lazy(softmax::log_softmax(of.vector(0), axis)),
        LogSumExp => lazy(softmax::logsumexp(of.vector(0), axis)),
        Median => {
            let of_rows = quantiles(of.array(0, &[3, 0]), axis, Wanted::Median);
            return vec![stored(of_rows), stored(of.no_segments().median())];
        }
        NanMedian => {
            let of_rows = nanmedian::nanmedian(of.array(0, &[3, 0]), axis);
            return vec![stored(of_rows), stored(of.no_segments().nanmedian())];
        }
        Quantile => stored(quantiles(of.array(0, &[3, 0]), axis, Wanted::Quantile(0.1))),
        Fold => {
            let fold = || of.fold(ty).unwrap();
            let in_segments = SegmentOperator::traced(fold(), Some(of.scalar(1)));
            return vec![
                all_stored(of.fold(of.types[1]).and_then(|fold| fold.scan(1.into()))),
                all_stored(fold().reduce(&1.into(), &[of.scalar(1)])),
                lazy(fold().over(&1.into(), of.scalar(1))),
                stored(in_segments.and_then(|fold| of.no_segments().reduce(&fold))),
            ];
        }

        Dot => stored(reductions::dot(of.constants(0, 6), of.constants(1, 6))),
        Matmul => lazy(product::matmul(of.matrix(0), of.matrix(1), Precision::Full)),
        Einsum => lazy(einsum::einsum("i,i", vec![of.vector(0), of.vector(1)])),
        Trace => lazy(multilinear::trace(of.matrix(0))),
        Outer => lazy(multilinear::outer(of.vector(0), of.vector(1))),
        Cross => lazy(multilinear::cross(of.constants(0, 3), of.constants(1, 3))),
        Kron => lazy(multilinear::kron(of.matrix(0), of.matrix(1))),
        Cholesky => factorised(linalg::factors::cholesky(of.no_matrices(0))),
        Lu => factorised(linalg::factors::lu(of.no_matrices(0))),
        Qr => factorised(linalg::factors::qr(of.no_matrices(0))),
        Det => factorised(linalg::factors::det(of.no_matrices(0))),
        Slogdet => factorised(linalg::factors::slogdet(of.no_matrices(0))),
        Solve => factorised(linalg::systems::solve(of.no_matrices(0), of.no_matrices(1))),
        SolveTriangular => factorised(linalg::systems::solve_triangular(
            of.no_matrices(0),
            of.no_matrices(1),
            crate::linalg::Triangle::Lower,
        )),
        SolveTridiagonal => factorised(linalg::systems::solve_tridiagonal(
            [0, 1, 2, 3].map(|number| of.no_matrices(number)),
            1,
        )),
        Inv => factorised(linalg::systems::inv(of.no_matrices(0))),
        Eigh => factorised(linalg::spectra::eigh(of.no_matrices(0))),
        Eigvalsh => factorised(linalg::spectra::eigvalsh(of.no_matrices(0))),
        Svd => factorised(linalg::spectra::svd(of.no_matrices(0))),
        Svdvals => factorised(linalg::spectra::svdvals(of.no_matrices(0))),
        Lstsq => factorised(linalg::spectra::lstsq(of.no_matrices(0), of.no_matrices(1), None)),
        Pinv => factorised(linalg::spectra::pinv(of.no_matrices(0), None)),
        MatrixRank => factorised(linalg::spectra::matrix_rank(of.no_matrices(0), None)),
        MatrixNorm => factorised(linalg::spectra::matrix_norm(
            of.no_matrices(0),
            crate::linalg::MatrixNorm::One,
        )),
        MatrixPower => factorised(linalg::powers::matrix_power(of.no_matrices(0), 2)),
        Tensordot => lazy(product::tensordot(of.vector(0), of.vector(1), [&[0], &[0]])),
        Conv => {
            let [input, filters] =
                [0, 1].map(|number| of.vector(number).viewed(|layout| Ok(layout.spliced(0, 0, 2))));
            lazy(crate::ops::conv::conv(input.unwrap(), filters.unwrap(), &crate::Conv::new()))
        }
        Fft => lazy(fourier::fft(of.vector(0), axis, Signal::Complex, norm)),
        Rfft => lazy(fourier::fft(of.vector(0), axis, Signal::Real, norm)),
        Ifft => lazy(fourier::ifft(of.vector(0), axis, norm)),
        Irfft => lazy(fourier::irfft(of.vector(0), axis, 10, norm)),
        Convolve => {
            return filters().map(|(a, b)| lazy(convolve::convolve(a, b, axis, mode))).collect();
        }
        Correlate => {
            return filters().map(|(a, b)| lazy(convolve::correlate(a, b, axis, mode))).collect();
        }

        Take => {
            let taken = gather::take(of.vector(0), 0, of.vector(1), Beyond::fill(of.scalar(2)));
            return [lazy(taken)].into_iter().chain(checked_take(Placement::Replacing)).collect();
        }
        TakeAlong => {
            let taken =
                gather::take_along(of.vector(0), 0, of.vector(1), Beyond::fill(of.scalar(2)));
            return [lazy(taken)].into_iter().chain(checked_take(Placement::Along)).collect();
        }
        Shift => lazy(gather::shift(of.vector(0), 0, 1, Beyond::fill(of.scalar(1)))),
        Pad => lazy(gather::pad(of.vector(0), &[(1, 2)], Beyond::fill(of.scalar(1)))),
        Diff => lazy(gather::diff(of.vector(0), 0)),
        Repeat => lazy(search::repeat(of.empty(0), 0, of.empty(1))),
        Interp => lazy(interpolate::interpolate(of.vector(0), [of.vector(1), of.vector(2)])),

        Assign => {
            let to = of.storage(0, &[0]);
            let together = evaluate::assign_all(&[&to], &[of.empty(1)], Aliasing::Unknown);
            return vec![written(evaluate::assign(&to, of.empty(1))), written(together)];
        }
        AssignWhere => written(scatter::assign_where(
            &of.storage(0, &[0]),
            of.empty(1),
            of.empty(2),
            Aliasing::Unknown,
        )),
        Concatenate => stored(
            Join::new(JoinAxis::Existing(0), vec![of.empty(0), of.empty(1)])
                .and_then(|join| join.eval()),
        ),

        Filter => {
            let alone = Selection::filter(of.empty(0), of.empty(1)).and_then(Selection::eval);
            return vec![
                stored(alone),
                all_stored(select::filter_all(&[of.empty(0)], of.empty(1))),
            ];
        }
        Partition => all_stored(select::partition(of.empty(0), of.empty(1))),
        Compress => lazy(select::compress(of.empty(0), 0, of.empty(1))),
        Nonzero => stored(Selection::nonzero(of.empty(0)).and_then(Selection::eval)),
        Unique => stored(Selection::unique(of.empty(0)).and_then(Selection::eval)),

        Segmented => segments(Segmentation::by_starts(of.vector(0), of.vector(1))),
        SegmentedByKey => segments(Segmentation::by_key(of.vector(0), of.vector(1))),
        SegmentedByOffsets => segments(Segmentation::by_offsets(of.vector(0), of.constants(1, 2))),
        ReduceByKey => {
            all_stored(segments::reduce_by_key(of.empty(0), of.empty(1), &of.first_of_run()))
        }
        RunLengths => all_stored(segments::run_lengths(of.empty(0))),

        Sort => {
            let keys = of.storage(0, &[0]);
            let in_place = sorting::sort(&keys, 0.into()).map(|()| keys);
            return vec![stored(in_place), stored(sorting::sorted(of.empty(0), 0.into()))];
        }
        SortPairs => {
            written(sorting::sort_pairs([&of.storage(0, &[0]), &of.storage(1, &[0])], 0.into()))
        }
        ArgSort => stored(sorting::argsort(&[of.empty(0)], 0.into())),
        ArgSortInto => {
            written(sorting::argsort_into(&[of.empty(0)], 0.into(), &of.storage(1, &[0])))
        }
        TopK => all_stored(top_k::top_k(of.vector(0), 0, 0)),
        Search => lazy(search::search(of.vector(0), of.vector(1), Side::Left)),
        Distinct => stored(sets::distinct(of.empty(0))),
        DistinctCounts => all_stored(sets::distinct_counts(of.empty(0))),
        DistinctInverse => all_stored(sets::distinct_inverse(of.empty(0))),
        IsIn => lazy(sets::is_in(of.vector(0), of.empty(1))),
        Matches => all_stored(matches::matches(of.empty(0), of.empty(1))),

        Histogram => stored(binning::histogram(of.empty(0), 1, 0.0..=8.0)),
        HistogramByEdges => stored(binning::histogram_by_edges(of.empty(0), of.constants(1, 2))),
        Bincount => stored(binning::bincount(of.empty(0), 0)),
        BincountWeighted => stored(binning::bincount_weighted(of.empty(0), 0, of.empty(1))),

        FromTriplets => {
            sparse(SparseMatrix::from_triplets([0, 0], [1, 2, 0].map(|number| of.empty(number))))
        }
        FromOffsets => sparse(SparseMatrix::from_offsets(
            [0, 0],
            [of.constants(1, 1), of.empty(2), of.empty(0)],
        )),
        // There is no matrix of any other type to multiply by.
        SparseDot | SparseMatmul | SparseAdd | SparseProduct
            if !FromTriplets.class().contains(ty) =>
        {
            return Vec::new();
        }
        SparseDot => stored(of.sparse(0).unwrap().dot(of.empty(1))),
        SparseMatmul => stored(of.sparse(0).unwrap().matmul(of.empty(1))),
        SparseAdd | SparseProduct
            if !of.types.last().is_some_and(|&other| FromTriplets.class().contains(other)) =>
        {
            return Vec::new();
        }
        SparseAdd => sparse(of.sparse(0).unwrap().plus(of.empty(1), &of.sparse(2).unwrap())),
        SparseProduct => sparse(of.sparse(0).unwrap().times(&of.sparse(1).unwrap())),
        Iterate => {
            let settings = Settings {
                limits: Limits { tolerance: 0.1, max_iterations: None, check_every: None },
                preconditioning: Preconditioning::Jacobi(Ok(of.empty(2))),
                ranks: None,
            };
            let (operator, x) = (|_: &Storage, _: &Storage| Ok(()), of.storage(0, &[0]));
            written(solve(Method::Minres, &operator, Ok(of.empty(1)), &x, &settings, &mut |_| {
                Ok(())
            }))
        }

        // A scalar on the right can choose other functions than an array does.
        _ => {
            let apply = |other: &dyn Fn(usize) -> Formula| {
                let others = (1..of.types.len()).map(|number| Ok(other(number)));
                lazy(elementwise::apply(operation, of.vector(0), others))
            };
            let one = |number: usize| match of.types[number] {
                Type::Record(_) => of.scalar(number),
                ty => Value::one(ty).into_term(),
            };
            return vec![
                apply(&|number| of.vector(number)),
                apply(&|number| Formula::constant(one(number))),
            ];
        }
    };
    vec![only]
}

fn reduction_forms(aggregate: Aggregate, of: Operands<'_>) -> Vec<Outcome> {
    use Aggregate::*;
    let mut forms = vec![
        lazy(aggregate.over(of.vector(0), &0.into())),
        stored(aggregate.eval(of.array(0, &[3, 0]), &0.into())),
    ];
    if !matches!(aggregate, Any | All | Norm) {
        let fold = SegmentOperator::reduction(aggregate, of.types[0]);
        forms.push(stored(fold.and_then(|fold| of.no_segments().reduce(&fold))));
    }
    // A tuple's sums launch a kernel for each type that they take.
    if matches!(aggregate, Sum) && Operation::Sum.check(of.types).is_err() {
        forms.push(all_stored(reductions::sums(&[of.vector(0)])));
    }
    forms
}

/// Writes results of the first operand, which is `f32`, to the second. Each comes with its name and its result's type.
pub(super) fn every_write_of_f32(of: Operands<'_>) -> Vec<(&'static str, Type, Outcome)> {
    use Type::{F32, U64};
    let (values, keys, out) = (|| of.empty(0), || of.empty(0), &of.storage(1, &[0]));
    let (floats, by_key) = (&of.storage(0, &[0]), &of.first_of_run());
    let reduce =
        |aggregate: Aggregate| written(aggregate.write(of.array(0, &[3, 0]), &0.into(), out));
    let select = |selection: Result<Selection>| written(selection.unwrap().write(out));
    vec![
        ("sum", F32, reduce(Aggregate::Sum)),
        ("argmax", U64, reduce(Aggregate::ArgMax)),
        ("cummin", F32, written(Cumulative::Min.write(values(), 0.into(), out))),
        ("filter", F32, select(Selection::filter(values(), of.no_flags()))),
        ("nonzero", U64, select(Selection::nonzero(values()))),
        ("unique", F32, select(Selection::unique(values()))),
        ("partition", F32, written(select::partition_into(values(), of.no_flags(), out))),
        (
            "reduce_by_key",
            F32,
            written(segments::reduce_by_key_into(values(), keys(), by_key, [out, floats])),
        ),
        (
            "reduce_by_key",
            F32,
            written(segments::reduce_by_key_into(values(), keys(), by_key, [floats, out])),
        ),
        ("run_lengths", U64, written(segments::run_lengths_into(keys(), [floats, out]))),
        (
            "concatenate",
            F32,
            written(Join::new(JoinAxis::Existing(0), vec![values()]).unwrap().assign(out)),
        ),
        ("Csr::dot", F32, written(of.sparse(0).unwrap().dot_into(values(), out))),
    ]
}
