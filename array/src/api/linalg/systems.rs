//! Linear systems, inverses and powers.

use super::Triangle;
use super::forms::in_both_forms;
use crate::api::{Array, IntoExpr};
use crate::ops::linalg::{powers, systems};
use crate::{Complex, Element, Inexact, Number, Result};

in_both_forms! {
    /// Solves `a x = b`, by Gaussian elimination with partial pivoting.
    ///
    /// As in NumPy, `b` is one vector if it has one axis, and otherwise matrices whose columns are right-hand sides. So a
    /// batch of vectors needs a last axis of 1.
    ///
    /// ```
    /// # use cluda::{linalg, prelude::*};
    /// # let device = Device::from_config()?;
    /// let a = Array::from_slice(&device, &[0.0, 2.0, 1.0, 1.0])?.into_shape([2, 2])?;
    /// let b = Array::from_slice(&device, &[4.0, 5.0])?;
    /// assert_eq!(linalg::solve(&a, &b)?.to_vec()?, [3.0, 2.0]);
    ///
    /// let error = linalg::solve(0.0 * &a, &b).unwrap_err();
    /// assert_eq!(error.to_string(), "`solve` failed: the matrix is singular");
    /// # Ok::<(), cluda::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the shapes do not fit, an operand is not finite, a matrix is singular, or a solution overflows.
    pub fn solve(a: impl IntoExpr<'a, T>, b: impl IntoExpr<'a, T>) -> Result<Array<T>>
    where [T: Inexact, Complex<T::Real>: Element] {
        systems::solve(a.into().into_formula()?, b.into().into_formula()?)?.map(|[x]| Array::new(x))
    }

    /// Solves `a x = b` by substitution, with one triangle of `a`. The shapes are as for [`solve`].
    ///
    /// ```
    /// # use cluda::{linalg::{self, Triangle}, prelude::*};
    /// # let device = Device::from_config()?;
    /// let (ones, b) = (Array::<f32>::ones(&device, [3, 3])?, Array::from_slice(&device, &[1.0, 3.0, 6.0])?);
    /// assert_eq!(linalg::solve_triangular(&ones, &b, Triangle::Lower)?.to_vec()?, [1.0, 2.0, 3.0]);
    /// # Ok::<(), cluda::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the shapes do not fit, the triangle or `b` is not finite, the diagonal has a zero, or a solution overflows.
    pub fn solve_triangular(
        a: impl IntoExpr<'a, T>,
        b: impl IntoExpr<'a, T>,
        triangle: Triangle,
    ) -> Result<Array<T>>
    where [T: Inexact, Complex<T::Real>: Element] {
        systems::solve_triangular(a.into().into_formula()?, b.into().into_formula()?, triangle)?.map(|[x]| Array::new(x))
    }

    /// Solves `below[i] x[i - 1] + diagonal[i] x[i] + above[i] x[i + 1] = b[i]` along one axis. It needs no diagonal dominance.
    ///
    /// The operands broadcast together, so a coefficient can be a scalar. The first of `below` and the last of `above` are not
    /// used, and those two operands may leave them out, as SciPy's do. The other axes are the batch.
    ///
    /// ```
    /// # use cluda::{linalg, prelude::*};
    /// # let device = Device::from_config()?;
    /// let load = Array::<f64>::ones(&device, [3])?;
    /// let sag = linalg::solve_tridiagonal(-1.0, 2.0, -1.0, &load, 0)?;
    /// assert_eq!((10.0 * &sag).round().to_vec()?, [15.0, 20.0, 15.0]);
    /// # Ok::<(), cluda::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the shapes do not broadcast or lack the axis, an operand is not finite, a system is singular, or a solution overflows.
    pub fn solve_tridiagonal(
        below: impl IntoExpr<'a, T>,
        diagonal: impl IntoExpr<'a, T>,
        above: impl IntoExpr<'a, T>,
        b: impl IntoExpr<'a, T>,
        axis: usize,
    ) -> Result<Array<T>>
    where [T: Inexact, Complex<T::Real>: Element] {
        let (below, diagonal) = (below.into().into_formula()?, diagonal.into().into_formula()?);
        let (above, b) = (above.into().into_formula()?, b.into().into_formula()?);
        systems::solve_tridiagonal([below, diagonal, above, b], axis)?.map(|[x]| Array::new(x))
    }

    /// The inverses. To multiply by one, [`solve`] is quicker and more accurate.
    ///
    /// ```
    /// # use cluda::{linalg, prelude::*};
    /// # let device = Device::from_config()?;
    /// let a = Array::from_slice(&device, &[1.0, 2.0, 4.0, 4.0])?.into_shape([2, 2])?;
    /// assert_eq!(linalg::inv(&a)?.to_vec()?, [-1.0, 0.5, 1.0, -0.25]);
    /// # Ok::<(), cluda::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a matrix is not square, not finite or singular, or its inverse overflows.
    pub fn inv(a: impl IntoExpr<'a, T>) -> Result<Array<T>>
    where [T: Inexact, Complex<T::Real>: Element] {
        systems::inv(a.into().into_formula()?)?.map(|[inverse]| Array::new(inverse))
    }

    /// A whole power of square matrices, by repeated squaring. A negative power is that of the inverse. Integers wrap.
    ///
    /// ```
    /// # use cluda::{linalg, prelude::*};
    /// # let device = Device::from_config()?;
    /// let step = Array::from_slice(&device, &[1, 1, 1, 0])?.into_shape([2, 2])?;
    /// assert_eq!(linalg::matrix_power(&step, 10)?.to_vec()?, [89, 55, 55, 34]);
    /// # Ok::<(), cluda::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a matrix is not square or not finite, a power overflows, or the exponent is negative and [`inv`] fails or does not
    /// take the type.
    pub fn matrix_power(a: impl IntoExpr<'a, T>, exponent: i64) -> Result<Array<T>>
    where [T: Number] {
        powers::matrix_power(a.into().into_formula()?, exponent)?.map(|[power]| Array::new(power))
    }
}
