//! Compares the table with the trait bounds of the typed API.
//!
//! The methods that macros make from rows are compared as they compile, by `same_class!`. The rest are read here.

use super::{Pair, type_of};
use crate::ops::types::{Class, Operation};
use crate::{
    Bits, Complex, Element, Float, Inexact, Integer, Mask, Number, Ordered, Real, Scalar, Vector,
    bf16, f16,
};
use std::fs;
use std::marker::PhantomData;
use std::path::Path;

/// Whether a type meets some bounds on `T`. An inherent constant hides a trait's, but exists only within the bounds.
macro_rules! meets {
    ($t:ty, $($bounds:tt)*) => {{
        struct Probe<T>(PhantomData<T>);
        #[allow(dead_code, reason = "one of the two constants is used")]
        trait Otherwise {
            const MEETS: bool = false;
        }
        impl<T> Otherwise for Probe<T> {}
        #[allow(dead_code, reason = "one of the two constants is used")]
        impl<T> Probe<T> where $($bounds)* {
            const MEETS: bool = true;
        }
        Probe::<$t>::MEETS
    }};
}

#[test]
fn each_class_has_the_types_that_meet_its_bounds() {
    macro_rules! compare {
        ($($t:ty),*) => {$(
            compare!(@traits $t: Element Scalar Ordered Number Real Bits Integer Inexact Float Mask);
            compare!(@one $t, WideFloat, Complex<T>: Element);
            compare!(@one $t, WideInexact, T: Inexact, Complex<T::Real>: Element);
        )*};
        (@traits $t:ty: $($class:ident)*) => { $(compare!(@one $t, $class, T: $class);)* };
        (@one $t:ty, $class:ident, $($bounds:tt)*) => {
            let (class, ty) = (Class::$class, type_of::<$t>());
            assert_eq!(class.contains(ty), meets!($t, $($bounds)*), "{class:?} and {}", ty.name());
        };
    }
    compare!(bool, u8, u16, u32, u64, i8, i16, i32, i64, f16, bf16, f32, f64);
    compare!(Complex<f32>, Complex<f64>, Pair, Vector<f32, 2>);
}

/// The text of every file in a folder.
fn source(folder: &Path) -> String {
    let read = |entry: std::io::Result<fs::DirEntry>| match entry.unwrap().path() {
        path if path.is_dir() => source(&path),
        // A tuple's bounds are on all its types together.
        path if path.ends_with("tuples.rs") => String::new(),
        // The `sum` of Rust's trait `Sum` is no reduction.
        path if path.ends_with("expr/folds.rs") => String::new(),
        path => fs::read_to_string(path).unwrap(),
    };
    fs::read_dir(folder).unwrap().map(read).collect()
}

/// The bound on `T` in some generic parameters or a `where` clause, as the name of a class.
fn class_in(text: &str) -> Option<&str> {
    if text.contains("Complex<T>: Element") {
        return Some("WideFloat");
    }
    if text.contains("Complex<T::Real>: Element") {
        return Some("WideInexact");
    }
    let (_, bound) = [" T: ", "<T: ", "[T: "].iter().find_map(|start| text.split_once(start))?;
    bound.split(|letter: char| !letter.is_alphabetic()).next()
}

#[test]
fn each_written_out_method_has_the_class_of_its_row() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let source =
        source(&root.join("api")) + &fs::read_to_string(root.join("random/mod.rs")).unwrap();
    let mut compared = Vec::new();
    for function in source.split(" fn ").skip(1) {
        let signature = function.split('{').next().unwrap();
        let name = signature.split(['(', '<']).next().unwrap();
        // A method is that of the row with its name, or else with the start of it, as `fft_with` is that of `fft`.
        let stem =
            ["_with", "_into", "_axis", "_like"].iter().find_map(|end| name.strip_suffix(end));
        let row = |name| Operation::ALL.iter().find(|operation| operation.name() == name);
        // The bound of `coordinate` is on its `impl`.
        let Some(operation) = row(name).or_else(|| row(stem?)).filter(|_| name != "coordinate")
        else {
            continue;
        };
        let class = class_in(signature).unwrap_or("Element");
        assert_eq!(class, format!("{:?}", operation.class()), "in `{name}`");
        compared.push(name);
    }
    for name in ["cast", "irfft_with", "scatter_add", "uniform", "ones_like", "take", "sort_pairs"]
    {
        assert!(compared.contains(&name), "`{name}` was not found");
    }
}
