//! Factorisations that solve many systems, and determinants.

use super::forms::in_both_forms;
use crate::api::{Array, ArrayView, Expr, Expression, IntoExpr};
use crate::ops::linalg::{factors, systems};
use crate::term::Formula;
use crate::{Complex, Element, Inexact, Result};

/// `A = L Lᴴ`, from [`cholesky`].
#[derive(Debug)]
pub struct Cholesky<T: Element> {
    lower: Array<T>,
}

/// `P A = L U`, from [`lu`].
#[derive(Debug)]
pub struct Lu<T: Element> {
    /// U, and the part of L that is under its diagonal.
    factors: Array<T>,
    permutation: Array<u32>,
}

/// `A = Q R`, from [`qr`].
#[derive(Debug)]
pub struct Qr<T: Element> {
    q: Array<T>,
    r: Array<T>,
}

in_both_forms! {
    /// Factorises positive definite matrices. As in NumPy, only the lower triangle is read.
    ///
    /// ```
    /// # use cluda::{linalg, prelude::*};
    /// # let device = Device::from_config()?;
    /// let a = Array::from_slice(&device, &[4.0, 2.0, 2.0, 10.0])?.into_shape([2, 2])?;
    /// assert_eq!(linalg::cholesky(&a)?.lower().to_vec()?, [2.0, 0.0, 1.0, 3.0]);
    /// # Ok::<(), cluda::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a matrix is not square, not finite or not positive definite.
    pub fn cholesky(a: impl IntoExpr<'a, T>) -> Result<Cholesky<T>>
    where [T: Inexact, Complex<T::Real>: Element] {
        factors::cholesky(a.into().into_formula()?)?.map(|[lower]| Cholesky { lower: Array::new(lower) })
    }

    /// Factorises square matrices, with partial pivoting.
    ///
    /// ```
    /// # use cluda::{linalg, prelude::*};
    /// # let device = Device::from_config()?;
    /// let a = Array::from_slice(&device, &[1.0, 2.0, 4.0, 4.0])?.into_shape([2, 2])?;
    /// let factors = linalg::lu(&a)?;
    /// assert_eq!(factors.permutation().to_vec()?, [1, 0]);
    /// assert_eq!(factors.lower().matmul(factors.upper()).to_vec()?, [4.0, 4.0, 1.0, 2.0]);
    /// # Ok::<(), cluda::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a matrix is not square, not finite or singular, or its factors overflow.
    pub fn lu(a: impl IntoExpr<'a, T>) -> Result<Lu<T>>
    where [T: Inexact, Complex<T::Real>: Element] {
        factors::lu(a.into().into_formula()?)?
            .map(|[both, order]| Lu { factors: Array::new(both), permutation: Array::new(order) })
    }

    /// Factorises matrices of any shape and rank, by Householder's reflections.
    ///
    /// For `m` rows and `n` columns, Q has `min(m, n)` orthonormal columns. The diagonal of R is real and not negative, so
    /// the signs may differ from NumPy's, but not between devices.
    ///
    /// ```
    /// # use cluda::{linalg, prelude::*};
    /// # let device = Device::from_config()?;
    /// let column = Array::from_slice(&device, &[3.0, 4.0])?.into_shape([2, 1])?;
    /// assert_eq!(linalg::qr(&column)?.r().to_vec()?, [5.0]);
    /// # Ok::<(), cluda::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there are fewer than two axes, a matrix is not finite, or R overflows.
    pub fn qr(a: impl IntoExpr<'a, T>) -> Result<Qr<T>>
    where [T: Inexact, Complex<T::Real>: Element] {
        factors::qr(a.into().into_formula()?)?.map(|[q, r]| Qr { q: Array::new(q), r: Array::new(r) })
    }

    /// The determinants. One that is too large for its type is infinite, so use [`slogdet`] for large matrices.
    ///
    /// ```
    /// # use cluda::{linalg, prelude::*};
    /// # let device = Device::from_config()?;
    /// let a = Array::from_slice(&device, &[1.0, 2.0, 4.0, 4.0])?.into_shape([2, 2])?;
    /// assert_eq!(linalg::det(&a)?.item()?, -4.0);
    /// # Ok::<(), cluda::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a matrix is not square or not finite, or its LU factors overflow. It may be singular.
    pub fn det(a: impl IntoExpr<'a, T>) -> Result<Array<T>>
    where [T: Inexact, Complex<T::Real>: Element] {
        factors::det(a.into().into_formula()?)?.map(|[determinant]| Array::new(determinant))
    }

    /// Each determinant's sign or phase, and the natural logarithm of its magnitude. For a determinant of zero those are 0
    /// and minus infinity.
    ///
    /// ```
    /// # use cluda::{linalg, prelude::*};
    /// # let device = Device::from_config()?;
    /// let (sign, logarithm) = linalg::slogdet(-1e30 * &Array::<f32>::eye(&device, 3)?)?;
    /// assert_eq!((sign.item()?, logarithm.item()?.round()), (-1.0, 207.0));
    /// # Ok::<(), cluda::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`det`].
    pub fn slogdet(a: impl IntoExpr<'a, T>) -> Result<(Array<T>, Array<T::Real>)>
    where [T: Inexact, Complex<T::Real>: Element] {
        factors::slogdet(a.into().into_formula()?)?.map(|[sign, log]| (Array::new(sign), Array::new(log)))
    }
}

/// Defines both forms of a factorisation's `solve`.
macro_rules! solves {
    ($(#[$attribute:meta])* |$this:ident, $b:ident| $outcome:expr) => {
        $(#[$attribute])*
        #[track_caller]
        pub fn solve<'a>(&self, b: impl IntoExpr<'a, T>) -> Result<Array<T>>
        where
            T: Inexact,
            Complex<T::Real>: Element,
        {
            let ($this, $b) = (self, b.into().into_formula()?);
            $outcome?.map(|[x]| Array::new(x)).checked("solve")
        }

        /// [`solve`](Self::solve), with a status for each matrix, like the functions of [`no_wait`](super::no_wait).
        ///
        /// # Errors
        /// Only if a shape is wrong, or the device fails.
        #[track_caller]
        pub fn solve_no_wait<'a>(&self, b: impl IntoExpr<'a, T>) -> Result<(Array<T>, Array<u32>)>
        where
            T: Inexact,
            Complex<T::Real>: Element,
        {
            let ($this, $b) = (self, b.into().into_formula()?);
            Ok($outcome?.map(|[x]| Array::new(x)).with_status())
        }
    };
}

impl<T: Inexact> Cholesky<T> {
    /// L, whose diagonal is real and positive.
    pub fn lower(&self) -> ArrayView<'_, T> {
        self.lower.view()
    }

    /// L, as an array of its own.
    pub fn into_lower(self) -> Array<T> {
        self.lower
    }

    solves! {
        /// Solves `A x = b`. The shapes are as for [`solve`](super::solve).
        ///
        /// # Errors
        /// If the shapes do not fit, `b` is not finite, or a solution overflows.
        |this, b| systems::solve_with_cholesky(&this.lower.storage, b)
    }
}

impl<T: Inexact> Lu<T> {
    /// L, which has ones on its diagonal.
    #[track_caller]
    pub fn lower(&self) -> Expr<'_, T> {
        Expr::marked(factors::unit_lower(Formula::load(&self.factors.storage)))
    }

    /// U.
    #[track_caller]
    pub fn upper(&self) -> Expr<'_, T> {
        (&self.factors).triu(0)
    }

    /// For each row of `L U`, the row of A that it is.
    pub fn permutation(&self) -> ArrayView<'_, u32> {
        self.permutation.view()
    }

    solves! {
        /// Solves `A x = b`. The shapes are as for [`solve`](super::solve).
        ///
        /// # Errors
        /// If the shapes do not fit, `b` is not finite, or a solution overflows.
        |this, b| systems::solve_with_lu(&this.factors.storage, &this.permutation.storage, b)
    }
}

impl<T: Inexact> Qr<T> {
    /// Q, whose columns are orthonormal.
    pub fn q(&self) -> ArrayView<'_, T> {
        self.q.view()
    }

    /// R, which is upper triangular.
    pub fn r(&self) -> ArrayView<'_, T> {
        self.r.view()
    }

    /// Q and R, as arrays of their own.
    pub fn into_parts(self) -> (Array<T>, Array<T>) {
        (self.q, self.r)
    }

    solves! {
        /// The `x` that minimises `‖A x - b‖`. The shapes are as for [`lstsq`](super::lstsq), which also takes columns that
        /// are not independent.
        ///
        /// # Errors
        /// If the shapes do not fit, there are more columns than rows, a column depends on the others to within rounding,
        /// `b` is not finite, or a solution overflows.
        |this, b| systems::solve_with_qr(&this.q.storage, &this.r.storage, b)
    }
}
