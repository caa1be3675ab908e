//! Iterative solvers and preconditioners. A solve works on copies of its arrays, and holds no lock, since it may call functions
//! that use other arrays.

use super::array::Array;
use super::deferred::exactly;
use super::sparse::Sparse;
use crate::Result;
use crate::error::ensure;
use crate::ops::evaluate::{assign, copy, eval};
use crate::solver::linear::{Method, solve};
use crate::solver::lobpcg::{End, eigenpairs};
use crate::solver::operator::Operator;
use crate::solver::preconditioners::{
    block_jacobi::Blocks, chebyshev::Polynomial, multigrid::Hierarchy,
};
use crate::solver::settings::{Limits, Observer, Preconditioning, Settings};
use crate::solver::{Progress, Report};
use crate::term::Storage;
use cluda_kernels::ir::Type;

/// An approximate inverse of a sparse matrix.
pub struct Preconditioner {
    inverse: Box<dyn Operator + Send + Sync>,
    ty: Type,
}

impl Preconditioner {
    pub fn block_jacobi(a: &Sparse, size: usize) -> Result<Self> {
        Ok(Self { inverse: Box::new(Blocks::new(&a.0, size)?), ty: a.ty() })
    }

    pub fn chebyshev(a: &Sparse, degree: usize) -> Result<Self> {
        Ok(Self { inverse: Box::new(Polynomial::new(&a.0, degree)?), ty: a.ty() })
    }

    pub fn multigrid(a: &Sparse) -> Result<Self> {
        Ok(Self { inverse: Box::new(Hierarchy::new(&a.0)?), ty: a.ty() })
    }

    pub fn apply(&self, x: &Array) -> Result<Array> {
        let x = copy_of(x)?;
        let y = Storage::uninit(x.queue(), self.ty, x.shape())?;
        self.inverse.apply(&x, &y).map(|()| Array::stored(y))
    }
}

/// A function from a vector to a vector.
pub type VectorFunction<'a> = Box<dyn Fn(Array) -> Result<Array> + Send + Sync + 'a>;

/// What a solver takes as its operator or its preconditioner.
pub enum LinearMap<'a> {
    Matrix(&'a Sparse),
    Preconditioner(&'a Preconditioner),
    Functions(Functions<'a>),
}

/// An operator, and its conjugate transpose.
pub struct Functions<'a> {
    pub apply: VectorFunction<'a>,
    pub adjoint: VectorFunction<'a>,
}

impl LinearMap<'_> {
    fn operator(&self) -> &dyn Operator {
        match self {
            Self::Matrix(matrix) => &matrix.0,
            Self::Preconditioner(preconditioner) => &*preconditioner.inverse,
            Self::Functions(functions) => functions,
        }
    }
}

impl Operator for Functions<'_> {
    fn apply(&self, x: &Storage, y: &Storage) -> Result<()> {
        call(&self.apply, x, y)
    }

    fn adjoint(&self) -> Result<Box<dyn Operator + '_>> {
        Ok(Box::new(|x: &Storage, y: &Storage| call(&self.adjoint, x, y)))
    }
}

/// The function may keep or change what it is given, so that is a copy.
fn call(function: &VectorFunction<'_>, x: &Storage, y: &Storage) -> Result<()> {
    let result = function(Array::stored(copy(x)?))?;
    ensure!(
        result.shape() == y.shape(),
        Shape,
        "an operator gave the shape {:?}, not {:?}",
        result.shape(),
        y.shape()
    );
    Array::computed_by(&[(&result).into()], |result| {
        exactly(result).and_then(|[own]| assign(y, own))
    })
}

fn copy_of(array: &Array) -> Result<Storage> {
    Array::computed_by(&[array.into()], |own| exactly(own).and_then(|[own]| eval(own)))
}

/// What is called at each of the host's checks, with a way to copy the current solution.
pub type Watcher<'a> = &'a (dyn Fn(Progress, &dyn Fn() -> Result<Array>) -> Result<()> + Sync);

/// What all the methods take.
pub struct Solver<'a> {
    pub operator: LinearMap<'a>,
    pub preconditioner: Option<LinearMap<'a>>,
    pub tolerance: f64,
    pub max_iterations: Option<usize>,
    pub check_every: Option<usize>,
    pub watcher: Watcher<'a>,
}

impl Solver<'_> {
    /// Gives the solution from a guess. This waits.
    pub fn solve(&self, method: Method, b: &Array, guess: &Array) -> Result<(Array, Report)> {
        let (b, x) = (copy_of(b)?, copy_of(guess)?);
        let report = self.lend(&x, |settings, observer| {
            solve(method, self.operator.operator(), Ok(b.into()), &x, settings, observer)
        })?;
        Ok((Array::stored(x), report))
    }

    /// Gives eigenvalues and eigenvectors from a guess at those. The tolerance is a share of `unit`, or else of the largest
    /// of their magnitudes. This waits.
    pub fn eigenpairs(
        &self,
        end: End,
        guess: &Array,
        unit: Option<f64>,
    ) -> Result<([Array; 2], Report)> {
        let vectors = copy_of(guess)?;
        let (values, report) = self.lend(&vectors, |settings, observer| {
            eigenpairs(end, self.operator.operator(), &vectors, unit, settings, observer)
        })?;
        Ok(([values, vectors].map(Array::stored), report))
    }

    fn lend<R>(&self, x: &Storage, solve: impl FnOnce(&Settings<'_>, Observer<'_>) -> R) -> R {
        let Self { tolerance, max_iterations, check_every, .. } = *self;
        let limits = Limits {
            tolerance,
            max_iterations,
            check_every: check_every.map(|steps| steps.max(1)),
        };
        let preconditioning = match &self.preconditioner {
            Some(inverse) => Preconditioning::Operator(inverse.operator()),
            None => Preconditioning::None,
        };
        let mut observer = |progress| (self.watcher)(progress, &|| copy(x).map(Array::stored));
        solve(&Settings { limits, preconditioning, ranks: None }, &mut observer)
    }
}
