//! Radix select: finds the keys of some ranks in each row, without sorting it.

use super::domain::Domain;
use super::radix::{SortKey, Table};
use crate::Result;
use crate::layout::Dims;
use crate::term::{Term, Terms};
use cluda_kernels::engines::nth::{FOUND, FindNth, KEY, SOUGHT, TABLES, TIES, most_sought};
use cluda_kernels::ir::{OUTPUT, Type};
use std::slice::from_ref;

/// What is at one rank of each row. Both terms have one point along the rows.
pub(crate) struct Nth {
    pub(crate) key: Term,
    /// How many equal keys have a lower rank, as `u32`.
    pub(crate) ties: Term,
}

/// Finds the key of each of `ranks`.
///
/// The domain has at least one point, a row has fewer than 2^32, and every rank is less than a row's length. The key
/// fits in a kernel and is [reproducible](crate::scheduler::reproducible).
pub(crate) fn find_nth(domain: Domain<'_>, key: SortKey, ranks: &[usize]) -> Result<Vec<Nth>> {
    let Domain { builder, shape, axes } = domain;
    let target = builder.target();
    let first = FindNth::first(shape, axes, 8 * key.places.end, target);
    let key = key.whole();
    let kept: Dims = axes.collapsed(shape);
    let rows: usize = kept.iter().product();

    let mut all = Vec::new();
    for ranks in ranks.chunks(most_sought(target)) {
        let sought: Terms = ranks.iter().map(|&rank| Term::scalar(rank as u32)).collect();
        let mut output = Terms::new();
        for field in 0..ranks.len() as u8 {
            let mut keep = |state, ty| -> Result<Term> {
                let values = builder.temporary(ty, &kept)?;
                output.push(Term::store(&values, Term::state_field(state, field, ty)));
                Ok(Term::load(&values))
            };
            all.push(Nth { key: keep(&FOUND, key.ty())?, ties: keep(&TIES, Type::U32)? });
        }
        let words = first.table_words(ranks.len());
        let tables = words
            .map(|words| Table::zeros(builder, rows * words).map(|table| table.address))
            .transpose()?;
        let roots = [
            (&KEY, from_ref(&key)),
            (&SOUGHT, &sought),
            (&TABLES, tables.as_slice()),
            (&OUTPUT, &output),
        ];
        for request in std::iter::successors(Some(first), FindNth::next) {
            // SAFETY: the tables have the size that the request asks for, and are added to atomically. Each row stores
            // to elements of its own.
            unsafe { builder.launch(shape, request, &roots) };
        }
    }
    Ok(all)
}
