//! The ways in which `rows.cl` lays rows over a GPU's work-group. There are few, because each is a kernel to compile.
//!
//! The planner picks a list by the rows' layout, and then the first form in that list whose registers hold a whole row.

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

/// The form for long rows. It also serves rows that no form can hold, by reading them again for each phase.
pub(super) const LONG: Form = Form {
    registers: 32,
    group_size: GROUP_SIZE,
    largest_team: GROUP_SIZE,
    batch: 1,
    collects: false,
};
const LONGER: Form = Form { registers: 64, ..LONG };
const LONGEST: Form = Form { group_size: 2 * GROUP_SIZE, largest_team: 2 * GROUP_SIZE, ..LONGER };

/// For rows that are loaded and stored as aligned vectors.
pub(super) const VECTORS: &[Form] =
    &[Form { registers: 8, largest_team: 16, ..LONG }, LONG, LONGER, LONGEST];

/// For rows that are loaded and stored as single elements. A small team's stores would not coalesce, so the first two
/// forms collect their results in local memory.
///
/// These kernels are bound by instructions, and an unused register costs as many as a used one. The register counts are
/// not powers of two, since a row of 2^n + 1 points would then leave half of them unused.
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
