//! Runs NumPy as an oracle. Arrays go to and from it as files.

use super::process::run;
use cluda::{Array, Device, Element, Expr, Expression};
use std::fmt::Display;
use std::path::PathBuf;
use std::process::Command;

/// A folder in which Python code runs.
pub struct NumPy {
    folder: tempfile::TempDir,
    /// What every script starts with.
    preamble: String,
}

impl NumPy {
    pub fn new() -> Self {
        let preamble =
            "import numpy as np, warnings\nfrom numpy import *\nwarnings.simplefilter('ignore')\n";
        Self { folder: tempfile::tempdir().expect("a folder"), preamble: preamble.into() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name).with_extension("npy")
    }

    /// Makes an array known to later scripts.
    pub fn with<T: Element>(self, name: &str, array: &Array<T>) -> Self {
        array.save_npy(self.path(name)).expect("a saved array");
        self.defining(&format!("{name} = load('{name}.npy')"))
    }

    pub fn defining(mut self, code: &str) -> Self {
        self.preamble += &format!("{code}\n");
        self
    }

    /// Runs a script, and gives what it prints.
    pub fn run(&self, script: &str) -> String {
        let said = run(Command::new("python3")
            .current_dir(&self.folder)
            .arg("-c")
            .arg(self.preamble.clone() + script));
        assert!(said.succeeded, "NumPy failed (scripts/test installs it): {}", said.err);
        said.out
    }

    /// The values of some expressions, each flattened and converted to the NumPy type `dtype`.
    pub fn values<T: Element>(
        &self,
        device: &Device,
        dtype: &str,
        expressions: &[&str],
    ) -> Vec<Vec<T>> {
        let save = |(number, expression)| {
            format!("save('out{number}', ravel({expression}).astype('{dtype}'))\n")
        };
        self.run(&expressions.iter().enumerate().map(save).collect::<String>());
        let load = |number| Array::load_npy(device, self.path(&format!("out{number}")))?.to_vec();
        (0..expressions.len()).map(load).collect::<cluda::Result<_>>().expect("NumPy's results")
    }
}

/// Results, each to be compared with what a Python expression gives. One run of Python checks them all.
pub struct Twins {
    numpy: NumPy,
    checks: Vec<String>,
}

impl Twins {
    pub fn new(numpy: NumPy) -> Self {
        Self { numpy: numpy.defining(include_str!("twins.py")), checks: Vec::new() }
    }

    pub fn defining(self, code: &str) -> Self {
        Self { numpy: self.numpy.defining(code), ..self }
    }

    /// The shapes and the values must be equal.
    #[track_caller]
    pub fn equal<'a, T: Element>(&mut self, got: impl Into<Expr<'a, T>>, python: impl Display) {
        self.close(got, python, 0.0);
    }

    /// The shapes must be equal, and the values within this much of the larger of 1 and their size.
    #[track_caller]
    pub fn close<'a, T: Element>(
        &mut self,
        got: impl Into<Expr<'a, T>>,
        python: impl Display,
        tolerance: f64,
    ) {
        self.add("compare", got, python, tolerance);
    }

    /// The shapes must be equal, and the norm of the difference within this much of the expected values'.
    #[track_caller]
    pub fn near<'a, T: Element>(
        &mut self,
        got: impl Into<Expr<'a, T>>,
        python: impl Display,
        bound: f64,
    ) {
        self.add("compare_norms", got, python, bound);
    }

    #[track_caller]
    fn add<'a, T: Element>(
        &mut self,
        check: &str,
        got: impl Into<Expr<'a, T>>,
        python: impl Display,
        tolerance: f64,
    ) {
        let (number, python) = (self.checks.len(), python.to_string());
        let saved = got
            .into()
            .eval()
            .and_then(|got| got.save_npy(self.numpy.path(&format!("got{number}"))));
        saved.unwrap_or_else(|error| panic!("{python}: {error}"));
        self.checks.push(format!("{check}('got{number}.npy', {python:?}, {tolerance:e})\n"));
    }

    #[track_caller]
    pub fn check(self) {
        let said = self.numpy.run(&self.checks.concat());
        assert!(said.is_empty(), "{said}");
    }
}
