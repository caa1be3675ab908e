//! The ways to lay rows over a GPU's work-group. There are few, because each is a kernel to compile.
//!
//! A row takes the first form of its list that can hold it.

use crate::plan::tuning::GROUP_SIZE;

#[derive(Clone, Copy)]
pub(super) struct Form {
    /// The registers in which a work-item holds its part of a row.
    pub(super) registers: usize,
    pub(super) group_size: usize,
    pub(super) largest_team: usize,
    /// The rows that a team loads before it folds any, so that enough loads are in flight.
    pub(super) batch: usize,
    /// Whether a work-group collects its results in local memory, and stores them together.
    pub(super) collects: bool,
}

/// This also reads those rows again that no form can hold.
pub(super) const LONG: Form = Form {
    registers: 32,
    group_size: GROUP_SIZE,
    largest_team: GROUP_SIZE,
    batch: 1,
    collects: false,
};
const LONGER: Form = Form { registers: 64, ..LONG };
const LONGEST: Form = Form { group_size: 2 * GROUP_SIZE, largest_team: 2 * GROUP_SIZE, ..LONGER };

/// For rows that move as vectors.
pub(super) const VECTORS: &[Form] =
    &[Form { registers: 8, largest_team: 16, ..LONG }, LONG, LONGER, LONGEST];

/// For rows that move as single elements. A small team would store those in slivers, so they are collected.
///
/// Instructions limit these, and an empty register costs as many as a full one. A row of a power of two and one more
/// would leave half of a power of two empty.
pub(super) const SINGLES: &[Form] = &[
    Form { registers: 5, group_size: 128, largest_team: 4, batch: 4, collects: true },
    Form { registers: 24, group_size: 128, largest_team: 128, batch: 1, collects: true },
    Form { registers: 48, ..LONG },
    LONGER,
    LONGEST,
];

/// For rows that are neighbours in memory, as a matrix's columns are.
pub(super) const SIDE_BY_SIDE: &[Form] =
    &[Form { registers: 5, largest_team: 16, batch: 4, ..LONG }, LONG, LONGER, LONGEST];
