//! Finds the keys that would be at some places of each row if it were sorted.

use super::domain::Domain;
use super::radix::{SortKey, table};
use crate::Result;
use crate::layout::Dims;
use crate::term::{Term, Terms};
use cluda_kernels::engines::nth::{FOUND, FindNth, KEY, SOUGHT, TABLES, TIES, most_sought};
use cluda_kernels::ir::{OUTPUT, Type};
use std::slice::from_ref;

/// What is at one place of each sorted row. Both have one point along the rows.
pub(crate) struct Nth {
    pub(crate) key: Term,
    /// How many equal keys come before that place, as `u32`.
    pub(crate) ties: Term,
}

/// The domain has some points, a row has fewer than 2^32, and the places are within one. The key fits in a kernel
/// and is [repeatable](crate::scheduler::repeatable).
pub(crate) fn find_nth(domain: Domain<'_>, key: SortKey, places: &[usize]) -> Result<Vec<Nth>> {
    let Domain { builder, shape, axes } = domain;
    let target = builder.target();
    let first = FindNth::first(shape, axes, 8 * key.places.end, target);
    let key = key.whole();
    let kept: Dims = axes.collapsed(shape);
    let rows: usize = kept.iter().product();

    let mut all = Vec::new();
    for places in places.chunks(most_sought(target)) {
        let sought: Terms = places.iter().map(|&place| Term::scalar(place as u32)).collect();
        let mut output = Terms::new();
        for field in 0..places.len() as u8 {
            let mut keep = |state, ty| -> Result<Term> {
                let values = builder.temporary(ty, &kept)?;
                output.push(Term::store(&values, Term::state_field(state, field, ty)));
                Ok(Term::load(&values))
            };
            all.push(Nth { key: keep(&FOUND, key.ty())?, ties: keep(&TIES, Type::U32)? });
        }
        let words = first.table_words(places.len());
        let tables = words
            .map(|words| table(builder, rows * words).map(|(_, address)| address))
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
