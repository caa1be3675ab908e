//! Eigenvalues of Hermitian matrices, and singular values. A large matrix is condensed by reflections to a real
//! tridiagonal problem, whose eigenvectors are then reflected back.

use super::cholesky::in_lower_triangle;
use super::divide_and_conquer::{Eigenpairs, Tridiagonal};
use super::householder::{Reflectors, Start};
use super::matrices::Matrices;
use super::numbers::{conjugate, number, real_part};
use super::procedure::{Procedure, Scaling, pitch};
use super::small::Checks;
use crate::Result;
use crate::engine::reduce;
use crate::term::{Formula, Operator, Term, View};
use cluda_kernels::engines::dense::large::{Condense, DIAGONAL, LINKS, MATRIX, Symmetry, TAUS};
use cluda_kernels::engines::dense::small::{FACTOR, Factorise, SQUARE, VALUES};
use cluda_kernels::engines::dense::{Failure, NEAR_LARGEST, SCRATCH};
use cluda_kernels::ir::Function::{Abs, AbsSquared, Div, Eq, Ge, Gt, Lt, Maximum, Minimum, Mul};
use cluda_kernels::ir::Type;
use cluda_kernels::plan::AxisSet;
use smallvec::smallvec;
use std::slice::from_ref;

/// Where the factors of `a = u diag(s) vh` go.
#[derive(Clone)]
pub(crate) struct SingularVectors {
    pub(crate) u: View,
    pub(crate) vh: View,
}

/// What condensing leaves besides the reflectors' vectors.
struct Condensed {
    tridiagonal: Tridiagonal,
    taus: View,
}

impl Procedure<'_> {
    /// Finds a row of eigenvalues in ascending order, and perhaps their vectors. Only the lower triangle of `a` is used.
    pub(crate) fn eigh(&self, a: &Formula, values: &View, vectors: Option<&View>) -> Result<()> {
        let mut small = self.small(Factorise::Eigh, a, Checks::All).storing(&VALUES, values);
        if let Some(vectors) = vectors {
            small = small.storing(&FACTOR, vectors);
        }
        if small.try_launch()? {
            return Ok(());
        }
        let (a, n) = (self.fitted(a)?, a.rows());
        let [row, column] = a.coordinates();
        self.check_finite(&a.diagonal(), Failure::NonFinite)?;
        let on_diagonal = real_part(&a.term).cast(a.ty());
        let a = a.map(|own| row.compare(Eq, &column).select(&on_diagonal, &own));
        let scale = self.scales(&a.clone().map(in_lower_triangle(&a)), Scaling::EachMatrix)?;
        let work = self.workspace(a.ty(), &a.shape)?;
        let hermitian = row.compare(Gt, &column).select(&a.term, &a.adjoint().term);
        self.assign(&work, self.scaled(&hermitian, &scale))?;

        let Condensed { tridiagonal, taus } = self.condense(&work, Symmetry::Hermitian)?;
        let pairs = self.eigenpairs(&tridiagonal, 0..if vectors.is_some() { n } else { 0 })?;
        self.unscale_values(values, &pairs.values, &scale)?;
        let (Some(vectors), Some(found)) = (vectors, pairs.vectors) else { return Ok(()) };
        let found = self.as_type(a.ty(), found)?;
        let reflectors = Reflectors { vectors: work.transposed().block(1.., ..n - 1), taus };
        self.multiply_by_q(&reflectors, &found.block(1.., ..), Start::Dense)?;
        self.assign(vectors, found.term().with(Mul, &self.standard_phases(&found)?))?;
        self.spoil(vectors);
        Ok(())
    }

    /// Finds a row of singular values in descending order, and perhaps the thin factors.
    pub(crate) fn svd(
        &self,
        a: &Formula,
        values: &View,
        vectors: Option<&SingularVectors>,
    ) -> Result<()> {
        if a.rows() < a.columns() {
            let swapped =
                vectors.map(|to| SingularVectors { u: to.vh.transposed(), vh: to.u.transposed() });
            return self.svd(&a.transposed(), values, swapped.as_ref());
        }
        let mut small = self.small(Factorise::Svd, a, Checks::All).storing(&VALUES, values);
        if let Some(SingularVectors { u, vh }) = vectors {
            small = small.storing(&FACTOR, u).storing_with(&SQUARE, vh, |v| conjugate(&v));
        }
        match small.try_launch()? {
            true => Ok(()),
            false if a.rows() == a.columns() => self.square_svd(a, values, vectors),
            false => self.tall_svd(a, values, vectors),
        }
    }

    /// Goes through the QR factorisation, whose R has the same singular values.
    fn tall_svd(
        &self,
        a: &Formula,
        values: &View,
        vectors: Option<&SingularVectors>,
    ) -> Result<()> {
        let n = a.columns();
        let r = self.workspace(a.ty(), &a.resized(n, n))?;
        let reflectors = self.triangularise(a, &r)?;
        let r = r.values().map(|own| self.is_sound().select(&own, &Term::zero(own.ty())));
        let top = vectors.map(|to| SingularVectors { u: to.u.block(..n, ..), vh: to.vh.clone() });
        self.svd(&self.copied(&r)?.values(), values, top.as_ref())?;
        self.spoil(values);
        let Some(SingularVectors { u, vh }) = vectors else { return Ok(()) };
        self.multiply_by_q(&reflectors, u, Start::Square)?;
        self.spoil(u);
        self.spoil(vh);
        Ok(())
    }

    /// The bidiagonal's elements are the links of Golub and Kahan's tridiagonal matrix, which has a zero diagonal and twice
    /// the size. Its larger eigenvalues are the singular values, and each eigenvector interleaves a right and a left vector.
    fn square_svd(
        &self,
        a: &Formula,
        values: &View,
        vectors: Option<&SingularVectors>,
    ) -> Result<()> {
        let (a, n) = (self.fitted(a)?, a.rows());
        let scale = self.scales(&a, Scaling::EachMatrix)?;
        let work = self.workspace(a.ty(), &a.resized(2 * n, n))?;
        let (adjoint, itself) = (work.block(..n, ..), work.block(n.., ..));
        self.assign(&itself, self.scaled(&a.term, &scale))?;
        self.assign(&adjoint, itself.adjoint().term)?;

        let Condensed { tridiagonal, taus } = self.condense(&work, Symmetry::General)?;
        let wanted = n..if vectors.is_some() { 2 * n } else { n };
        let Eigenpairs { values: all, vectors: interleaved } =
            self.eigenpairs(&tridiagonal, wanted)?;
        let larger = all.block(n.., ..).upside_down();
        let larger = larger.map(|value| value.with(Maximum, &Term::zero(value.ty())));
        self.unscale_values(values, &larger, &scale)?;
        let (Some(to), Some(interleaved)) = (vectors, interleaved) else { return Ok(()) };

        let [v, u] = self.singular_vectors(&interleaved.mirrored(), a.ty())?;
        let [of_left, of_right] =
            [0, 1].map(|copy| taus.stacked(n).block(copy..=copy, ..).reshaped(&a.resized(n, 1)));
        self.multiply_by_q(
            &Reflectors { vectors: adjoint.transposed(), taus: of_left? },
            &u,
            Start::Dense,
        )?;
        let right =
            Reflectors { vectors: itself.transposed().block(1.., ..n - 1), taus: of_right? };
        self.multiply_by_q(&right, &v.block(1.., ..), Start::Dense)?;

        let phases = self.standard_phases(&v)?;
        self.assign(&to.u, u.term().with(Mul, &phases))?;
        self.assign(&to.vh, v.values().map(|own| own.with(Mul, &phases)).adjoint().term)?;
        self.spoil(&to.u);
        self.spoil(&to.vh);
        Ok(())
    }

    /// Separates the right vectors from the left.
    ///
    /// Eigenvectors of σ and -σ mix by about ε / σ, so the halves of those for small values are not orthogonal by
    /// themselves. A QR factorisation mends that in descending order of σ, which changes their product by only about ε.
    fn singular_vectors(&self, interleaved: &View, ty: Type) -> Result<[View; 2]> {
        let (n, axis) = (interleaved.columns(), interleaved.row_axis());
        let pairs = interleaved.stacked(n);
        let halves = pairs.with_layout(pairs.layout().with_swapped_axes(axis, axis + 1)?);
        let [q, r] = [(); 2].map(|()| self.workspace(halves.ty(), halves.shape()));
        let q = q?;
        self.for_parts().qr(&halves.values(), &q, &r?)?;
        let q = self.as_type(ty, q)?;
        Ok([q.part(0), q.part(1)])
    }

    /// Overwrites scaled matrices with the vectors of their reflectors.
    fn condense(&self, work: &View, symmetry: Symmetry) -> Result<Condensed> {
        let (n, size, real) = (work.columns(), work.rows(), work.ty().real());
        let (diagonal, links) = (self.column(real, work, size)?, self.column(real, work, size)?);
        let (taus, ring) =
            (self.column(work.ty(), work, size)?, self.column(work.ty(), work, 3 * n)?);
        self.for_each(&links, &[&diagonal, &links].map(|to| Term::store(to, Term::zero(real))));
        self.assign(&ring, Term::zero(work.ty()))?;

        let batch = work.batch().iter().product();
        let launches = Condense::launches(symmetry, batch, n, pitch(work), self.target());
        let operands = [
            (&MATRIX, work),
            (&DIAGONAL, &diagonal),
            (&LINKS, &links),
            (&TAUS, &taus),
            (&SCRATCH, &ring),
        ];
        // SAFETY: the requests have the matrices' side and pitch, and each vector has an element for every step.
        unsafe { self.run_phases(launches, &operands) };
        Ok(Condensed { tridiagonal: Tridiagonal { diagonal: diagonal.values(), links }, taus })
    }

    /// Writes a scaled column to a row.
    fn unscale_values(&self, to: &View, values: &Formula, scale: &View) -> Result<()> {
        let values = values.clone().map(|value| value.with(Div, &scale.term()));
        self.copy_checked(to, &values.transposed(), Failure::Overflow)?;
        self.spoil(to);
        Ok(())
    }

    fn as_type(&self, ty: Type, real: View) -> Result<View> {
        if real.ty() == ty { Ok(real) } else { self.copied(&real.values().cast(ty)) }
    }

    /// A row of the factors that make each unit column's [leader](NEAR_LARGEST) real and positive.
    fn standard_phases(&self, vectors: &View) -> Result<Term> {
        let (ty, real) = (vectors.ty(), vectors.ty().real());
        let domain = self.domain(vectors, AxisSet::only(vectors.row_axis()));
        let row_of = |ty| self.builder.temporary(ty, &vectors.resized(1, vectors.columns()));
        let (least, phases) = (row_of(real)?, row_of(ty)?);
        let square = vectors.term().map(AbsSquared, real);
        reduce(domain, from_ref(&square), &Operator::of(Maximum, &square), |largest| {
            smallvec![Term::store(&least, largest[0].with(Mul, &number(real, NEAR_LARGEST)))]
        })?;

        let row = vectors.coordinates()[0].clone().cast(Type::U32);
        let state = [
            square.compare(Ge, &least.term()).select(&row, &Term::scalar(u32::MAX)),
            vectors.term(),
        ];
        let first = Operator::commutative(&state, |a, b| {
            smallvec![a[0].with(Minimum, &b[0]), a[0].compare(Lt, &b[0]).select(&a[1], &b[1])]
        });
        reduce(domain, &state, &first, |leader| {
            let phase = conjugate(&leader[1]).with_real(Div, &leader[1].map(Abs, real));
            smallvec![Term::store(&phases, phase)]
        })?;
        Ok(phases.term())
    }
}
