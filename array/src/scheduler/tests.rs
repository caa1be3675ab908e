//! Checks the scheduler's choices for a description of an H100. They need no device.

use super::calls::dry_run;
use crate::engine::{Aggregate, Fold, Fourier, Product, Reduction, Transform};
use crate::layout::Dims;
use crate::runtime::{Buffer, Planner, Schedule};
use crate::term::{Builder, Formula, Term, View};
use cluda_hal::{Api, DeviceId, DeviceInfo, DeviceKind, FloatMode};
use cluda_kernels::engines::product::Multiply;

use cluda_kernels::ir::Function::{self, Add, Exp, Mul, Sub};
use cluda_kernels::ir::Type;
use cluda_kernels::plan::{AxisSet, KernelShape, Target};
use smallvec::smallvec;

const SIDE: usize = 4096;
const MATRIX_BYTES: usize = 4 * SIDE * SIDE;
const H100_BYTES_PER_SECOND: u64 = 3_350_000_000_000;

fn gpu(memory_bytes_per_second: u64) -> Planner {
    let mut info = DeviceInfo::new(DeviceId::new(Api::Cuda, 0, 0), "NVIDIA H100", DeviceKind::Gpu);
    info.set_compute_capability(9, 0);
    (info.compute_units, info.clock_hz) = (132, Some(1_980_000_000));
    (info.local_memory_bytes, info.max_group_size, info.max_parameter_bytes) =
        (227 << 10, 1024, 4096);
    info.memory_bytes_per_second = Some(memory_bytes_per_second);
    let target = Target::new(&info, KernelShape::Gpu, FloatMode::Exact);
    Planner::new(info, target)
}

fn schedule_on(planner: &Planner, values: &[Formula]) -> Schedule {
    let builder = Builder::new(planner);
    let terms = Vec::from_iter(values.iter().map(|value| value.term.clone()));
    dry_run(&builder, &values[0].shape, &terms).unwrap();
    builder.into_schedule()
}

fn schedule(values: &[Formula]) -> Schedule {
    schedule_on(&gpu(H100_BYTES_PER_SECOND), values)
}

/// The engine of each step.
fn engines(schedule: &Schedule) -> Vec<&'static str> {
    let engine = |name: &'static str| name.split('_').next().unwrap();
    schedule.steps.iter().map(|step| engine(step.plan.key.name())).collect()
}

/// A square matrix that is none of the results.
fn matrix(number: usize) -> Formula {
    let view = View::planned(Buffer::Argument(100 + number), Type::F32, &[SIDE, SIDE]).unwrap();
    Formula::new(Term::load(&view), view.shape(), None)
}

fn with(a: &Formula, function: Function, b: &Formula) -> Formula {
    a.clone().with(function, b.clone()).unwrap()
}

fn scaled(value: &Formula, factor: f32) -> Formula {
    with(value, Mul, &Formula::constant(Term::scalar(factor)))
}

fn exp(value: &Formula) -> Formula {
    value.clone().map(|value| value.map(Exp, value.ty()))
}

fn product(a: &Formula, b: &Formula) -> Formula {
    let factors = [(a, [SIDE, SIDE, 1]), (b, [1, SIDE, SIDE])];
    let factors =
        factors.iter().map(|(factor, shape)| (*factor).clone().reshaped(shape).unwrap().term);
    let request = Multiply::along(1);
    let product = Product { shape: Dims::from_elem(SIDE, 3), request, ty: Type::F32 };
    let sums = Term::results_of(product, factors.collect()).unwrap().remove(0);
    Formula::new(sums, &[SIDE, 1, SIDE], None).reshaped(&[SIDE, SIDE]).unwrap()
}

/// A fold of each row, which keeps its axis.
fn over_rows(aggregate: Aggregate, value: &Formula) -> Formula {
    let reduction = Reduction {
        shape: value.shape.clone(),
        axes: AxisSet::only(1),
        fold: Fold::BuiltIn(aggregate, value.ty()),
        is_overwritten: false,
    };
    let total = Term::results_of(reduction, smallvec![value.term.clone()]).unwrap().remove(0);
    Formula::new(total, &[value.shape[0], 1], None)
}

fn transform(value: &Formula, is_inverse: bool) -> Formula {
    let fourier = Fourier {
        axis: 1,
        len: SIDE,
        is_inverse,
        is_real: false,
        scale: 1.0,
        input_len: SIDE,
        output: 0..SIDE,
    };
    let transform = Transform { fourier, shape: value.shape.clone(), ty: Type::C32 };
    value.clone().map(|value| Term::results_of(transform, smallvec![value]).unwrap().remove(0))
}

fn softmax(x: &Formula) -> Formula {
    let exponentials = exp(&with(x, Sub, &over_rows(Aggregate::Max, x)));
    with(&exponentials, Function::Div, &over_rows(Aggregate::Sum, &exponentials))
}

/// The example in the scheduler's own documentation.
#[test]
fn a_costly_shared_value_and_a_reduction_are_materialised_for_a_products_epilogue() {
    let schedule_with = |exponentials| {
        let f = || (0..exponentials).fold(matrix(2), |value, _| exp(&value));
        let deferred = f().map(|value| value.deferred(&[SIDE, SIDE]).unwrap());
        let transposed = deferred.viewed(|layout| Ok(layout.transposed())).unwrap();
        let sum = with(&with(&product(&matrix(0), &matrix(1)), Add, &f()), Add, &transposed);
        schedule(&[with(&sum, Function::Div, &over_rows(Aggregate::Sum, &exp(&matrix(3))))])
    };
    let costly = schedule_with(20);
    assert_eq!(engines(&costly), ["elementwise", "reduce", "product"]);
    assert_eq!(costly.temporaries, [MATRIX_BYTES, 4 * SIDE]);
    assert_eq!(engines(&schedule_with(1)), ["reduce", "product"]);
}

#[test]
fn reductions_of_one_row_share_a_kernel_with_their_consumer() {
    let schedule = schedule(&[softmax(&matrix(0))]);
    assert_eq!((engines(&schedule), schedule.temporaries.len()), (vec!["fold"], 0));
}

#[test]
fn a_sum_of_products_holds_two_temporaries_whichever_side_it_grows_on() {
    let terms = || (0..40).map(|number| product(&matrix(number), &matrix(number + 1)));
    let on_the_right = terms().reduce(|sum, term| with(&sum, Add, &term)).unwrap();
    let on_the_left = terms().reduce(|sum, term| with(&term, Add, &sum)).unwrap();
    for sum in [on_the_right, on_the_left] {
        let schedule = schedule(&[sum]);
        assert_eq!(engines(&schedule), ["product"; 40]);
        assert_eq!(schedule.temporaries, [MATRIX_BYTES; 2]);
        assert_eq!(schedule.explain(MATRIX_BYTES).peak_bytes(), 3 * MATRIX_BYTES);
    }
}

#[test]
fn a_step_overwrites_an_input_that_dies_with_it_only_if_it_reads_that_in_place() {
    let chain = |step: fn(&Formula) -> Formula| {
        let last = (0..5).fold(matrix(0), |value, _| step(&value).tabulated().unwrap());
        schedule(&[last]).temporaries.len()
    };
    assert_eq!(chain(softmax), 1);
    assert_eq!(chain(|x| with(x, Add, &x.clone().viewed(|layout| layout.flipped(1)).unwrap())), 2);
    assert_eq!(chain(|x| product(x, &matrix(1))), 2);
}

#[test]
fn equal_work_is_done_once_however_often_it_is_written() {
    let (x, w) = (matrix(0), matrix(1));
    let products = |first, second| {
        let [gate, value] = [first, second].map(|factor| product(&scaled(&x, factor), &w));
        let schedule = schedule(&[with(&exp(&gate), Mul, &value)]);
        engines(&schedule).into_iter().filter(|&engine| engine == "product").count()
    };
    assert_eq!([products(2.0, 2.0), products(2.0, 3.0)], [1, 2]);

    let both = with(&product(&softmax(&x), &w), Mul, &product(&softmax(&x), &matrix(2)));
    assert_eq!(engines(&schedule(&[both])), ["fold", "product", "product"]);
}

#[test]
fn scalars_that_happen_to_agree_make_no_other_kernel() {
    let key = |first, second| {
        let weighted = with(&scaled(&matrix(0), first), Add, &scaled(&matrix(0), second));
        schedule(&[softmax(&weighted)]).steps[0].plan.key.clone()
    };
    assert_eq!(key(1.0, 1.0), key(1.0, 2.0));
}

#[test]
fn a_primitive_that_several_kernels_need_is_materialised() {
    let shared = product(&matrix(0), &matrix(1));
    assert_eq!(engines(&schedule(&[softmax(&shared)])), ["product", "fold"]);
    let residual = with(&product(&shared, &matrix(2)), Add, &shared);
    assert_eq!(engines(&schedule(&[residual])), ["product"; 2]);
}

#[test]
fn the_primitive_that_saves_the_most_traffic_leads_its_kernel() {
    let normed =
        with(&product(&matrix(0), &matrix(1)), Mul, &over_rows(Aggregate::Sum, &matrix(0)));
    let schedule = schedule(&[normed]);
    assert_eq!(
        (engines(&schedule), &schedule.temporaries[..]),
        (vec!["reduce", "product"], &[4 * SIDE][..])
    );
}

#[test]
fn results_that_have_products_of_their_own_are_each_an_epilogue() {
    let schedule = schedule(&[1, 2, 3].map(|weights| exp(&product(&matrix(0), &matrix(weights)))));
    assert_eq!((engines(&schedule), schedule.temporaries.len()), (vec!["product"; 3], 0));
}

#[test]
fn slower_memory_makes_more_arithmetic_worth_repeating() {
    let heavy = (0..20)
        .fold(matrix(0), |value, _| exp(&value))
        .map(|value| value.deferred(&[SIDE, SIDE]).unwrap());
    let mirrored = [with(&heavy, Add, &heavy.clone().viewed(|layout| layout.flipped(0)).unwrap())];
    let launches = |bandwidth| schedule_on(&gpu(bandwidth), &mirrored).steps.len();
    assert_eq!([launches(H100_BYTES_PER_SECOND), launches(H100_BYTES_PER_SECOND / 4)], [2, 1]);
}

#[test]
fn a_transform_is_repeated_only_where_that_is_cheaper_than_storing_it() {
    let spectrum = transform(&matrix(0).cast(Type::C32), false);
    let filtered = [1, 2]
        .map(|response| transform(&with(&spectrum, Mul, &matrix(response).cast(Type::C32)), true));
    let launches = |bandwidth| schedule_on(&gpu(bandwidth), &filtered).steps.len();
    assert_eq!([launches(H100_BYTES_PER_SECOND * 10), launches(H100_BYTES_PER_SECOND / 4)], [3, 2]);
}

#[test]
fn values_that_are_materialised_in_turn_and_share_a_load_come_from_one_kernel() {
    let first = exp(&matrix(0)).tabulated().unwrap();
    let second = with(&first, Mul, &matrix(0)).tabulated().unwrap();
    let flipped = |value: &Formula| value.clone().viewed(|layout| layout.flipped(0)).unwrap();
    let schedule = schedule(&[with(&flipped(&first), Add, &flipped(&second))]);
    assert_eq!((schedule.steps.len(), schedule.temporaries.len()), (2, 2));
}
