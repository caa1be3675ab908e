//! Gives every untyped operation every type, and compares the table with the typed API.

mod bounds;
mod calls;

use super::Operation;
use crate::engine::Aggregate;
use crate::ops::elementwise;
use crate::term::{Depth, Formula, Kind, Term};
use crate::{Device, Element, Error, Queue, Vector};
use calls::{AGGREGATES, Operands};
use cluda_kernels::ir::Family;
use cluda_kernels::ir::Type::{self, *};
use cluda_kernels::plan::AxisSet;

crate::record! { struct Pair { key: u32, weight: f32 } }

fn type_of<T: Element>() -> Type {
    T::TYPE
}

/// Every element type. The two records have the size of some numbers, and of each other.
fn all_types() -> Vec<Type> {
    let numbers = [U8, U16, U32, U64, I8, I16, I32, I64, F16, Bf16, F32, F64, C32, C64];
    [&[Bool], &numbers[..], &[type_of::<Pair>(), type_of::<Vector<f32, 2>>()]].concat()
}

/// Lists of types for an operation's operands. Each has every type, unless one between it and the first is wrong.
fn operand_lists(operation: Operation) -> Vec<Vec<Type>> {
    let row = operation.row();
    let mut lists = Vec::from_iter(all_types().into_iter().map(|ty| vec![ty]));
    for _ in row.others {
        let longer = |list: &Vec<Type>| {
            let mut given = row.others.iter().zip(&list[1..]);
            let is_right = given.all(|((_, operand), &ty)| operand.allows(ty, list));
            let next = if is_right { all_types() } else { vec![list[0]] };
            Vec::from_iter(next.into_iter().map(|ty| [&list[..], &[ty]].concat()))
        };
        lists = lists.iter().flat_map(longer).collect();
    }
    lists
}

fn queue() -> Queue {
    Queue::from(&Device::from_config().unwrap())
}

/// Checks that a kernel's source could be written for every function and cast among some terms.
fn assert_has_c(terms: &[Term], call: &str) {
    for term in Depth::ThroughProxies.in_order(terms) {
        let family = || term.args()[0].ty().family();
        match term.kind() {
            Kind::Apply(function) => {
                assert!(function.cost(family()) > 0, "{call} has {function:?} of {:?}", family());
            }
            Kind::Cast => {
                assert!(
                    ![family(), term.ty().family()].contains(&Family::Record),
                    "{call} casts a record"
                );
            }
            _ => {}
        }
    }
}

#[test]
fn every_operation_gives_the_tables_types_or_the_tables_error() {
    let queue = queue();
    for &operation in Operation::ALL {
        let (mut accepted, mut refused) = (0, 0);
        for types in operand_lists(operation) {
            let call =
                format!("{operation:?} of {:?}", Vec::from_iter(types.iter().map(|ty| ty.name())));
            for outcome in calls::every_form(operation, Operands { queue: &queue, types: &types }) {
                match (operation.check(&types), outcome) {
                    (Ok(()), Ok(results)) => {
                        let expected =
                            operation.row().results.iter().map(|result| result.of(&types));
                        let terms = Vec::from_iter(results.into_iter().map(|result| result.term));
                        assert!(
                            terms.iter().map(Term::ty).eq(expected),
                            "{call} gives other types"
                        );
                        assert_has_c(&terms, &call);
                        accepted += 1;
                    }
                    (Ok(()), Err(error)) => {
                        let lacks_device = error.to_string().contains("has no device");
                        assert!(
                            calls::ALWAYS_LAUNCH.contains(&operation) && lacks_device,
                            "{call}: {error}"
                        );
                        accepted += 1;
                    }
                    (Err(_), Ok(_)) => panic!("{call} is accepted"),
                    (Err(_), Err(Error::Unsupported { message }))
                        if operation == Operation::Iterate =>
                    {
                        assert_eq!(
                            message,
                            format!(
                                "the solver needs f32, f64 or their complex numbers, not {}",
                                types[0].name()
                            )
                        );
                    }
                    (Err(expected), Err(error)) => {
                        assert_eq!(error.to_string(), expected.to_string(), "{call}");
                        refused += 1;
                    }
                }
            }
        }
        assert!(
            accepted > 0 && refused > 0,
            "{operation:?}: {accepted} accepted, {refused} refused"
        );
    }
}

#[test]
fn every_reduction_has_c_for_the_types_that_it_takes() {
    for aggregate in AGGREGATES {
        for ty in all_types().into_iter().filter(|&ty| aggregate.operation().check(&[ty]).is_ok()) {
            let state = aggregate.state(Term::zero(ty), &[3], AxisSet::only(0)).unwrap();
            let operator = aggregate.operator(&state);
            let result = aggregate.finish_with(&state, |_| Term::scalar(3u64));
            let terms = [&state[..], &operator.combined, &[result]].concat();
            assert_has_c(&terms, &format!("{aggregate:?} of {}", ty.name()));
        }
    }
}

#[test]
fn a_destination_must_have_the_results_type() {
    let queue = queue();
    for out in all_types() {
        for (name, ty, outcome) in
            calls::every_write_of_f32(Operands { queue: &queue, types: &[F32, out] })
        {
            let expected = (out != ty).then(|| {
                let (ty, out) = (ty.name(), out.name());
                format!("`{name}` gives {ty} here, so it takes that for its destination, not {out}")
            });
            assert_eq!(outcome.err().map(|error| error.to_string()), expected);
        }
    }
}

#[test]
fn an_error_names_the_operation_and_the_types() {
    let zero = |ty| Formula::constant(Term::zero(ty));
    let message = |operation, first, others: &[Type]| {
        let others = others.iter().map(|&ty| Ok(zero(ty)));
        elementwise::apply(operation, zero(first), others).err().unwrap().to_string()
    };
    assert_eq!(
        message(Operation::Sqrt, I32, &[]),
        "`sqrt` takes floats or complex numbers, not i32"
    );
    assert_eq!(message(Operation::Add, F32, &[F64]), "`+` of f32 takes f32 for `right`, not f64");
    assert_eq!(
        message(Operation::Scale, C64, &[C64]),
        "`scale` of c64 takes f64 for `factor`, not c64"
    );
    assert_eq!(
        message(Operation::Lt, type_of::<Pair>(), &[U8]),
        "`lt` takes bool, integers or floats, not Pair"
    );
    assert_eq!(message(Operation::Clamp, U8, &[U8]), "`clamp` takes 3 operands, not 2");
    assert_eq!(
        message(Operation::Sum, U8, &[]),
        "`sum` is not a function of its operands' elements alone"
    );
    assert_eq!(
        message(Operation::Assign, U8, &[U8]),
        "`assign` is not a function of its operands' elements alone"
    );
    let error = Operation::Take.check(&[U8, F32, U8]).unwrap_err();
    assert_eq!(error.to_string(), "`take` of u8 takes integers for `indices`, not f32");
    let error =
        crate::ops::segments::SegmentOperator::reduction(Aggregate::Any, Bool).err().unwrap();
    assert_eq!(error.to_string(), "segments have no `any`");
    let error = crate::ops::sorting::argsort(&[zero(U8), zero(C32)], 0.into()).err().unwrap();
    assert_eq!(error.to_string(), "cannot sort by c32: it has no order");
}
