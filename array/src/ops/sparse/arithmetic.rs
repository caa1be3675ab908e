//! Sums and products of sparse matrices. Each lists its terms with their places, and then sorts them and adds them up.

use super::{MOST, SparseMatrix, coalesced, row_start};
use crate::error::ensure;
use crate::ops::evaluate::{eval, eval_all};
use crate::ops::gather::{Beyond, take, take_clamped};
use crate::ops::join::{Join, JoinAxis};
use crate::ops::scans::Cumulative;
use crate::ops::search::{Side, search};
use crate::ops::transfer::{read, to_bytes};
use crate::ops::types::Operation;
use crate::runtime::check_not_recording;
use crate::term::{Formula, Storage, Term};
use crate::{Along, Result};
use cluda_kernels::ir::Function::{Add, Mul, Or, Sub};
use cluda_kernels::ir::Type;
use std::ops::Range;

/// A product is made in bands of rows that have about this many terms, which bounds its temporaries.
const BAND_TERMS: usize = 1 << 24;

/// Some rows of a product: the left factor's entries in them, and the numbers of their terms.
struct Band {
    entries: Range<usize>,
    terms: Range<usize>,
}

impl SparseMatrix {
    /// `self + factor * other`, where the factor is a scalar. This waits.
    pub(crate) fn plus(&self, factor: Formula, other: &Self) -> Result<Self> {
        let ty = self.values.ty();
        Operation::SparseAdd.check(&[ty, factor.ty(), other.values.ty()])?;
        ensure!(
            self.shape == other.shape,
            Shape,
            "cannot add sparse matrices of the shapes {:?} and {:?}",
            self.shape,
            other.shape
        );
        check_not_recording("the making of a `Csr`")?;
        let places = joined(vec![self.places()?, other.places()?])?;
        let scaled = Formula::load(&other.values).with(Mul, factor)?;
        let values = joined(vec![Formula::load(&self.values), scaled])?;
        let [places, values] = coalesced([places, values])?;
        // SAFETY: the places are those of matrices of this shape, and have been sorted.
        unsafe { Self::from_places(self.shape, &places, values) }
    }

    /// The product `self other`. This waits.
    pub(crate) fn times(&self, other: &Self) -> Result<Self> {
        let ty = Operation::SparseProduct.result(&[self.values.ty(), other.values.ty()])?;
        ensure!(
            self.shape[1] == other.shape[0],
            Shape,
            "cannot multiply sparse matrices of the shapes {:?} and {:?}",
            self.shape,
            other.shape
        );
        check_not_recording("the making of a `Csr`")?;
        let queue = Formula::load(&other.values).queue_to_write(&self.values)?;
        let shape = [self.shape[0], other.shape[1]];
        let mut places = vec![Storage::uninit(&queue, Type::U64, &[0])?];
        let mut values = vec![Storage::uninit(&queue, ty, &[0])?];
        if self.values.len() > 0 {
            // Each entry of the left factor has a term for every entry in one row of the right.
            let [starts, ends] = [0, 1].map(|first| self.offsets_in(other, first));
            let counts = ends?.with(Sub, starts?)?;
            let (ends, rows) = (Cumulative::Sum.eval(counts, Along::axis(0))?, self.row_of_each()?);
            let mut len = 0;
            for band in self.bands(&ends)? {
                let [own_places, own_values] = coalesced(self.terms(other, &rows, &ends, band)?)?;
                len += own_places.len();
                ensure!(
                    len < MOST,
                    Shape,
                    "a sparse matrix's indices are 32-bit, but this product has over {len} entries"
                );
                places.push(own_places);
                values.push(own_values);
            }
        }
        let [places, values] =
            [places, values].map(|parts| joined(parts.iter().map(Formula::load).collect()));
        // SAFETY: each place has a row of the left factor and a column of the right. The bands are sorted, and in order of row.
        unsafe { Self::from_places(shape, &places?, values?) }
    }

    fn places(&self) -> Result<Formula> {
        place(Formula::load(&self.row_of_each()?), Formula::load(&self.columns))
    }

    /// For each entry, as `u64`, where the row of `other` that it multiplies starts, if `first` is 0, or ends, if that is 1.
    fn offsets_in(&self, other: &Self, first: usize) -> Result<Formula> {
        let offsets = Formula::load(&other.offsets().narrowed(0, first, other.shape[0]));
        Ok(take_clamped(offsets, 0, Formula::load(&self.columns))?.cast(Type::U64))
    }

    /// Cuts a product into bands that each have some terms, given where each entry's terms end. This waits.
    fn bands(&self, ends: &Storage) -> Result<Vec<Band>> {
        let [total] = read::<u64, 1>(&ends.narrowed(0, ends.len() - 1, 1))?;
        let (entries, total) = (ends.len(), total as usize);
        if total <= BAND_TERMS {
            let whole = Band { entries: 0..entries, terms: 0..total };
            return Ok(Vec::from_iter((total > 0).then_some(whole)));
        }
        let offsets = Formula::load(self.offsets()).cast(Type::I64);
        let last_before = offsets.clone().map(|offset| offset.with(Sub, &Term::scalar(1i64)));
        let before_row =
            take(Formula::load(ends), 0, last_before, Beyond::fill(Term::scalar(0u64)))?;
        let before_row = Formula::load(&eval(before_row)?);
        let cuts =
            Formula::coordinate(ends.queue(), &[total.div_ceil(BAND_TERMS) + 1], 0, Type::U64)?
                .map(|cut| cut.with(Mul, &Term::scalar(BAND_TERMS as u64)));
        let rows = search(before_row.clone(), cuts, Side::Left)?;
        let at_cuts = |values: Formula| {
            let taken = eval(take_clamped(values.cast(Type::U64), 0, rows.clone())?)?;
            let numbers: Vec<u64> = bytemuck::pod_collect_to_vec(&to_bytes(&taken)?);
            Ok::<_, crate::Error>(Vec::from_iter(numbers.into_iter().map(|own| own as usize)))
        };
        let (entries, terms) = (at_cuts(offsets)?, at_cuts(before_row)?);
        let band = |at: usize| Band {
            entries: entries[at - 1]..entries[at],
            terms: terms[at - 1]..terms[at],
        };
        Ok((1..terms.len()).map(band).filter(|band| !band.terms.is_empty()).collect())
    }

    /// The places and the values of a band's terms, given the row of each entry and where its terms end.
    fn terms(
        &self,
        other: &Self,
        rows: &Storage,
        ends: &Storage,
        band: Band,
    ) -> Result<[Storage; 2]> {
        let Band { entries, terms } = band;
        let counted = |formula: Formula, first: usize| {
            formula.map(|own| own.with(Add, &Term::scalar(first as u64)))
        };
        let numbers = Formula::coordinate(ends.queue(), &[terms.len()], 0, Type::U64)?;
        let numbers = counted(numbers, terms.start);
        let own_ends = Formula::load(&ends.narrowed(0, entries.start, entries.len()));
        let left = counted(search(own_ends, numbers.clone(), Side::Right)?, entries.start);
        let left = Formula::load(&eval(left.cast(Type::U32))?);

        let of_left = |values: Formula| take_clamped(values, 0, left.clone());
        let from_end = of_left(Formula::load(ends))?.with(Sub, numbers)?;
        let right = of_left(self.offsets_in(other, 1)?)?.with(Sub, from_end)?;
        let of_right = |values: &Storage| take_clamped(Formula::load(values), 0, right.clone());
        let stored = eval_all(&[
            place(of_left(Formula::load(rows))?, of_right(&other.columns)?)?,
            of_left(Formula::load(&self.values))?.with(Mul, of_right(&other.values)?)?,
        ])?;
        Ok([stored[0].clone(), stored[1].clone()])
    }
}

fn place(rows: Formula, columns: Formula) -> Result<Formula> {
    rows.cast(Type::U64).map(row_start).with(Or, columns.cast(Type::U64))
}

fn joined(parts: Vec<Formula>) -> Result<Storage> {
    Join::new(JoinAxis::Existing(0), parts)?.eval()
}
