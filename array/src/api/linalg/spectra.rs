//! Eigenvalues and singular values, and what is made of the second.

use super::MatrixNorm;
use super::forms::in_both_forms;
use crate::api::{Array, IntoExpr};
use crate::ops::linalg::spectra;
use crate::{Complex, Element, Inexact, Result};

in_both_forms! {
    /// The eigenvalues of symmetric or Hermitian matrices in ascending order, and their eigenvectors as columns. As in
    /// NumPy, only the lower triangle is read.
    ///
    /// The largest element of each vector is real and positive. If several are within 0.1% of it, the first of those is.
    ///
    /// ```
    /// # use cluda::{linalg, prelude::*};
    /// # let device = Device::from_config()?;
    /// let a = Array::from_slice(&device, &[2.0, 1.0, 1.0, 2.0])?.into_shape([2, 2])?;
    /// let (values, vectors) = linalg::eigh(&a)?;
    /// assert_eq!(values.round().to_vec()?, [1.0, 3.0]);
    /// assert_eq!(vectors.round().to_vec()?, [1.0, 1.0, -1.0, 1.0]);
    /// # Ok::<(), cluda::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a matrix is not square or not finite, an eigenvalue overflows, or the iteration does not converge.
    pub fn eigh(a: impl IntoExpr<'a, T>) -> Result<(Array<T::Real>, Array<T>)>
    where [T: Inexact, Complex<T::Real>: Element] {
        spectra::eigh(a.into().into_formula()?)?.map(|[values, vectors]| (Array::new(values), Array::new(vectors)))
    }

    /// The eigenvalues of [`eigh`], without the work of its vectors.
    ///
    /// # Errors
    /// As for [`eigh`].
    pub fn eigvalsh(a: impl IntoExpr<'a, T>) -> Result<Array<T::Real>>
    where [T: Inexact, Complex<T::Real>: Element] {
        spectra::eigvalsh(a.into().into_formula()?)?.map(|[values]| Array::new(values))
    }

    /// The thin singular value decomposition `(u, s, vh)`, for which a matrix is `u diag(s) vh`.
    ///
    /// There are as many values as the shorter side has elements, in descending order. The signs follow [`eigh`]'s rule, for
    /// the rows of `vh`, or for the columns of `u` if those are shorter.
    ///
    /// ```
    /// # use cluda::{linalg, prelude::*};
    /// # let device = Device::from_config()?;
    /// let a = Array::from_slice(&device, &[0.0, 2.0, -3.0, 0.0, 0.0, 0.0])?.into_shape([3, 2])?;
    /// let (u, s, vh) = linalg::svd(&a)?;
    /// assert_eq!((u.shape(), s.to_vec()?, vh.shape()), (&[3, 2][..], vec![3.0, 2.0], &[2, 2][..]));
    /// # Ok::<(), cluda::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there are fewer than two axes, a matrix is not finite, a value overflows, or the iteration does not converge.
    pub fn svd(a: impl IntoExpr<'a, T>) -> Result<(Array<T>, Array<T::Real>, Array<T>)>
    where [T: Inexact, Complex<T::Real>: Element] {
        spectra::svd(a.into().into_formula()?)?.map(|[u, s, vh]| (Array::new(u), Array::new(s), Array::new(vh)))
    }

    /// The singular values of [`svd`], without the work of its vectors.
    ///
    /// # Errors
    /// As for [`svd`].
    pub fn svdvals(a: impl IntoExpr<'a, T>) -> Result<Array<T::Real>>
    where [T: Inexact, Complex<T::Real>: Element] {
        spectra::svdvals(a.into().into_formula()?)?.map(|[values]| Array::new(values))
    }

    /// The `x` that minimises `‖a x - b‖`. If several do, it is the one of least norm. `b` is a vector or matrices, as for
    /// [`solve`](super::solve).
    ///
    /// Singular values that are within rounding error count as zero: those up to `(short + √long) ε` times the largest,
    /// where `short` and `long` are the matrix's sides.
    ///
    /// ```
    /// # use cluda::{linalg, prelude::*};
    /// # let device = Device::from_config()?;
    /// let design = Array::from_slice(&device, &[1.0, 0.0, 1.0, 1.0, 1.0, 2.0])?.into_shape([3, 2])?;
    /// let y = Array::from_slice(&device, &[6.0, 0.0, 0.0])?;
    /// assert_eq!(linalg::lstsq(&design, &y)?.round().to_vec()?, [5.0, -3.0]);
    /// # Ok::<(), cluda::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the shapes do not fit, an operand is not finite, a solution overflows, or [`svd`] fails.
    pub fn lstsq(a: impl IntoExpr<'a, T>, b: impl IntoExpr<'a, T>) -> Result<Array<T>>
    where [T: Inexact, Complex<T::Real>: Element] {
        spectra::lstsq(a.into().into_formula()?, b.into().into_formula()?, None)?.map(|[x]| Array::new(x))
    }

    /// [`lstsq`], where singular values up to `cutoff` times the largest count as zero.
    ///
    /// # Errors
    /// As for [`lstsq`], and if the cutoff is negative or NaN.
    pub fn lstsq_with(a: impl IntoExpr<'a, T>, b: impl IntoExpr<'a, T>, cutoff: f64) -> Result<Array<T>>
    where [T: Inexact, Complex<T::Real>: Element] {
        spectra::lstsq(a.into().into_formula()?, b.into().into_formula()?, Some(cutoff))?.map(|[x]| Array::new(x))
    }

    /// The Moore-Penrose pseudo-inverse, with the cutoff of [`lstsq`].
    ///
    /// ```
    /// # use cluda::{linalg, prelude::*};
    /// # let device = Device::from_config()?;
    /// let a = Array::from_slice(&device, &[2.0, 0.0, 0.0, 0.0])?.into_shape([2, 2])?;
    /// assert_eq!(linalg::pinv(&a)?.to_vec()?, [0.5, 0.0, 0.0, 0.0]);
    /// # Ok::<(), cluda::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`svd`], and if the result overflows.
    pub fn pinv(a: impl IntoExpr<'a, T>) -> Result<Array<T>>
    where [T: Inexact, Complex<T::Real>: Element] {
        spectra::pinv(a.into().into_formula()?, None)?.map(|[inverse]| Array::new(inverse))
    }

    /// [`pinv`], with a cutoff as for [`lstsq_with`].
    ///
    /// # Errors
    /// As for [`pinv`], and if the cutoff is negative or NaN.
    pub fn pinv_with(a: impl IntoExpr<'a, T>, cutoff: f64) -> Result<Array<T>>
    where [T: Inexact, Complex<T::Real>: Element] {
        spectra::pinv(a.into().into_formula()?, Some(cutoff))?.map(|[inverse]| Array::new(inverse))
    }

    /// How many singular values are over the cutoff of [`lstsq`].
    ///
    /// ```
    /// # use cluda::{linalg, prelude::*};
    /// # let device = Device::from_config()?;
    /// let counting = Array::arange(&device, 0.0..9.0)?.into_shape([3, 3])?;
    /// assert_eq!(linalg::matrix_rank(&counting)?.item()?, 2);
    /// # Ok::<(), cluda::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`svd`].
    pub fn matrix_rank(a: impl IntoExpr<'a, T>) -> Result<Array<u64>>
    where [T: Inexact, Complex<T::Real>: Element] {
        spectra::matrix_rank(a.into().into_formula()?, None)?.map(|[rank]| Array::new(rank))
    }

    /// [`matrix_rank`], with a cutoff as for [`lstsq_with`].
    ///
    /// # Errors
    /// As for [`svd`], and if the cutoff is negative or NaN.
    pub fn matrix_rank_with(a: impl IntoExpr<'a, T>, cutoff: f64) -> Result<Array<u64>>
    where [T: Inexact, Complex<T::Real>: Element] {
        spectra::matrix_rank(a.into().into_formula()?, Some(cutoff))?.map(|[rank]| Array::new(rank))
    }

    /// A norm of each matrix, which is zero for an empty one.
    ///
    /// ```
    /// # use cluda::{linalg::{self, MatrixNorm}, prelude::*};
    /// # let device = Device::from_config()?;
    /// let a = Array::from_slice(&device, &[1.0f64, -2.0, 3.0, 4.0])?.into_shape([2, 2])?;
    /// assert_eq!(linalg::matrix_norm(&a, MatrixNorm::One)?.item()?, 6.0);
    /// # Ok::<(), cluda::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there are fewer than two axes. The spectral and nuclear norms fail as [`svd`] does, and the others pass NaN on as a
    /// sum does.
    pub fn matrix_norm(a: impl IntoExpr<'a, T>, norm: MatrixNorm) -> Result<Array<T::Real>>
    where [T: Inexact, Complex<T::Real>: Element] {
        spectra::matrix_norm(a.into().into_formula()?, norm)?.map(|[norm]| Array::new(norm))
    }
}
