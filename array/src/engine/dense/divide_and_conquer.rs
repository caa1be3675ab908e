//! The eigenvalues and eigenvectors of real symmetric tridiagonal matrices, by Cuppen's divide and conquer.
//!
//! A matrix is padded to a power of two of equal leaves, so that each level's merges are one batch. The padding is a
//! diagonal of values above all the eigenvalues, which deflates at once and sorts last.

use super::matrices::Matrices;
use super::numbers::{inverse_scale, number};
use super::procedure::{Procedure, pitch};
use super::small::Checks;
use crate::Result;
use crate::engine::reduce;
use crate::error::ensure;
use crate::term::{Formula, Operator, Term, View};
use cluda_kernels::engines::dense::SCRATCH;
use cluda_kernels::engines::dense::large::{
    INTEGER_SCRATCH, LINKS, MATRIX, MIXING, Merge, MergeResults, VALUES,
};
use cluda_kernels::engines::dense::small::{self, Factorise};
use cluda_kernels::ir::Function::{Abs, Add, Div, Eq, Maximum, Mul, Sub};
use cluda_kernels::ir::Type;
use cluda_kernels::plan::AxisSet;
use smallvec::smallvec;
use std::ops::Range;
use std::slice::from_ref;

const LARGEST_LEAF: usize = 32;
/// No element of a scaled matrix reaches 2, so no eigenvalue reaches 6.
const PADDING: f64 = 8.0;

/// Real columns of the same length, the last of whose links is zero. Link `i` joins rows `i` and `i + 1`.
pub(super) struct Tridiagonal {
    pub(super) diagonal: Formula,
    pub(super) links: View,
}

pub(super) struct Eigenpairs {
    /// A column, in ascending order.
    pub(super) values: Formula,
    /// The columns that were asked for, if any were.
    pub(super) vectors: Option<View>,
}

impl Procedure<'_> {
    /// Finds all the eigenvalues, and the eigenvectors of a range of them.
    pub(super) fn eigenpairs(&self, of: &Tridiagonal, wanted: Range<usize>) -> Result<Eigenpairs> {
        let (n, ty) = (of.links.rows(), of.links.ty());
        let leaves = n.div_ceil(LARGEST_LEAF).next_power_of_two();
        let size = n.next_multiple_of(leaves);

        // Here link `i` is the one above row `i`, and there is a link of zero past each end.
        let (values, links) =
            (self.column(ty, &of.links, size)?, self.column(ty, &of.links, size + 1)?);
        let scale = self.tridiagonal_scale(of)?.term();
        self.assign(&values, number(ty, PADDING))?;
        self.assign(&links, Term::zero(ty))?;
        let copies = [
            Term::store(&values.block(..n, ..), of.diagonal.term.with(Mul, &scale)),
            Term::store(&links.block(1..=n, ..), of.links.term().with(Mul, &scale)),
        ];
        self.for_each(&of.links, &copies);

        let parts = self.for_parts();
        let mut vectors = parts.solve_leaves(&values, &links, leaves)?;
        for merges in (0..leaves.ilog2()).rev().map(|level| 1 << level) {
            let columns = if merges == 1 { wanted.clone() } else { 0..size / merges };
            let joining_links =
                links.block(..size, ..).stacked(merges).block(size / merges / 2.., ..);
            vectors = parts.merge(&values.stacked(merges), &joining_links, &vectors, columns)?;
        }
        let columns = if leaves == 1 { wanted.clone() } else { 0..wanted.len() };
        Ok(Eigenpairs {
            values: values.block(..n, ..).values().map(|value| value.with(Div, &scale)),
            vectors: (!wanted.is_empty()).then(|| vectors.part(0).block(..n, columns)),
        })
    }

    fn tridiagonal_scale(&self, of: &Tridiagonal) -> Result<View> {
        let (ty, scale) = (of.links.ty(), self.column(of.links.ty(), &of.links, 1)?);
        let size = of.diagonal.term.map(Abs, ty).with(Maximum, &of.links.term().map(Abs, ty));
        let domain = self.domain(&of.links, AxisSet::only(of.links.row_axis()));
        reduce(domain, from_ref(&size), &Operator::of(Maximum, &size), |largest| {
            smallvec![Term::store(&scale, inverse_scale(&largest[0]))]
        })?;
        Ok(scale)
    }

    /// Overwrites the diagonal with each leaf's eigenvalues, and gives their vectors. Taking out the link between two leaves
    /// also takes its magnitude from the diagonal on both sides, which leaves a change of rank one to undo.
    fn solve_leaves(&self, diagonal: &View, links: &View, leaves: usize) -> Result<View> {
        let (ty, size, diagonal) = (diagonal.ty(), diagonal.rows(), diagonal.stacked(leaves));
        let side = diagonal.rows();
        let vectors = self.workspace(ty, &diagonal.resized(side, side))?;
        let [above, below] =
            [0, 1].map(|first| links.block(first..first + size, ..).stacked(leaves).term());

        let ([row, column], zero) = (vectors.coordinates(), Term::zero(ty));
        let cut_at = |edge: usize, link: &Term| {
            row.compare(Eq, &Term::index(edge as isize)).select(&link.map(Abs, ty), &zero)
        };
        let on_diagonal =
            diagonal.term().with(Sub, &cut_at(0, &above).with(Add, &cut_at(side - 1, &below)));
        let is_under_diagonal = row.compare(Eq, &column.with(Add, &Term::index(1)));
        let element =
            row.compare(Eq, &column).select(&on_diagonal, &is_under_diagonal.select(&above, &zero));

        let dense = Formula::new(element, vectors.shape(), None);
        let launch =
            self.small(Factorise::Eigh, &dense, Checks::All).storing(&small::FACTOR, &vectors);
        let has_launched = launch.storing(&small::VALUES, &diagonal.transposed()).try_launch()?;
        ensure!(
            has_launched,
            Unsupported,
            "the device has too little local memory to find eigenvalues"
        );
        Ok(vectors)
    }

    /// Merges each two neighbouring sets of eigenvalues in place, and gives some columns of the merged eigenvectors.
    fn merge(
        &self,
        values: &View,
        link: &View,
        vectors: &View,
        columns: Range<usize>,
    ) -> Result<View> {
        let (ty, size, half) = (values.ty(), values.rows(), vectors.rows());
        let both_halves = vectors.reshaped(&values.resized(size, half))?;
        let results = if columns.is_empty() { MergeResults::Values } else { MergeResults::Vectors };
        let side = if columns.is_empty() { 1 } else { size };
        let mut mixing = self.workspace(ty, &values.resized(side, side))?;
        let mut steps = [pitch(&mixing), 1];
        if Merge::prefers_columns(self.target()) {
            (mixing, steps) = (mixing.transposed(), [1, steps[0]]);
        }

        let request = Merge::new(half, pitch(&both_halves), steps);
        let operands = [
            (&MATRIX, &both_halves.block(half - 1.., ..)),
            (&LINKS, link),
            (&VALUES, values),
            (&MIXING, &mixing),
            (&SCRATCH, &self.column(ty, values, request.scratch_len())?),
            (&INTEGER_SCRATCH, &self.column(Type::I32, values, request.integer_scratch_len())?),
        ];
        // SAFETY: the request has the operands' sizes and steps. The mixing matrix is written only if it has its full size.
        unsafe { self.run_phases(request.launches(results), &operands) };
        if columns.is_empty() {
            return Ok(mixing);
        }
        let merged = self.workspace(ty, &values.resized(size, columns.len()))?;
        self.multiply(
            &merged.stacked(2),
            &both_halves.stacked(2),
            &mixing.block(.., columns).stacked(2),
        )?;
        Ok(merged)
    }
}
