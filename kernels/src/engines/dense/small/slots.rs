//! Divides a work-group into teams, and its local memory into their slots.

use super::Factorise;
use crate::ir::Type;
use crate::plan::Target;
use crate::plan::target::SUBGROUP_SIZE;
use crate::plan::tuning::GROUP_SIZE;
use cluda_hal::Api;

/// The work-group, unless one matrix has work for more.
const USUAL_GROUP_SIZE: usize = 128;
/// A matrix that has no more than this many lines to share out goes to a single work-item.
const MOST_LINES_ALONE: usize = 4;
/// Up to this many lines, a work-item takes several, since much of its work is what every one of its team repeats.
const MOST_LINES_IN_PAIRS: usize = 16;
pub(super) const LINES_PER_ITEM: usize = 2;
/// With no more units than this for each compute unit, each gets a whole work-group, to finish sooner.
const LATENCY_BOUND_UNITS: usize = 2;
/// Teams grow until a work-group's slots fit in this, so that a compute unit holds several work-groups.
const USUAL_BYTES: usize = 56 << 10;
/// OpenCL fixes the size of local memory in the source. So it is rounded up to one of these, or else to all that there is.
const DECLARED_BYTES: [usize; 5] = [22 << 10, 44 << 10, 56 << 10, 74 << 10, 112 << 10];
/// The bounds on a chunk of right-hand sides. Each chunk factorises the matrix again, but more chunks keep more of a GPU busy.
const FEWEST_SIDES: usize = 16;
const MOST_SIDES: usize = 32;
const CPU_SIDES: usize = 128;
/// The most matrices in a CPU's vector. OpenCL's vectors have at most 16 lanes, and more would crowd the cache.
const MOST_LANES: usize = 8;
/// A CPU puts a matrix in each lane if its sides are no longer than the first of these, or the second if there are enough
/// matrices. Otherwise it makes vectors along the lines.
const ALWAYS_IN_LANES: usize = 16;
const MOST_IN_LANES: usize = 32;
/// The banks of a GPU's local memory.
const BANKS: usize = 32;
/// The most rows that one work-item sums, since its rounding errors grow with them. The second is if there are too few
/// matrices to hide how long that takes.
const LONGEST_COLUMN: usize = 1024;
const LONGEST_LONE_COLUMN: usize = 256;
/// The most columns for which these algorithms beat the blocked ones: factorisations, substitution, and the iterations for
/// eigenvalues and singular values.
const MOST_COLUMNS: usize = 128;
const MOST_TRIANGLE_COLUMNS: usize = 64;
const MOST_ITERATED_COLUMNS: usize = 48;

/// The start of local memory, which holds the `exchange_t` of `teams.cl`.
pub(super) fn exchange_bytes(group_size: usize) -> usize {
    12 * group_size + 16
}

pub(super) struct Problem {
    pub(super) algorithm: Factorise,
    pub(super) ty: Type,
    pub(super) batch: usize,
    pub(super) rows: usize,
    pub(super) columns: usize,
    pub(super) sides: usize,
}

impl Problem {
    fn is_small(&self, target: &Target) -> bool {
        let (most_columns, has_line_for_each_column) = match self.algorithm {
            Factorise::Cholesky | Factorise::Lu => (MOST_COLUMNS, false),
            Factorise::Triangular => (MOST_TRIANGLE_COLUMNS, false),
            Factorise::Qr => (MOST_COLUMNS, true),
            Factorise::Eigh | Factorise::Svd => (MOST_ITERATED_COLUMNS, true),
        };
        let most_rows = match has_line_for_each_column {
            false => usize::MAX,
            true if target.is_cpu() || self.batch >= target.compute_units => LONGEST_COLUMN,
            true => LONGEST_LONE_COLUMN,
        };
        self.columns <= most_columns && self.rows <= most_rows
    }

    fn units(&self, chunk_sides: usize) -> usize {
        self.batch * self.sides.div_ceil(chunk_sides.max(1)).max(1)
    }
}

/// The layout of one slot, in numbers.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    /// It is odd, so that the same element of neighbouring lines is in different banks.
    pub(super) pitch: usize,
    pub(super) vectors_at: usize,
    pub(super) status_at: usize,
    /// The most work-items that the algorithm can keep busy.
    parallelism: usize,
}

impl Slot {
    /// The slot that an algorithm's template expects.
    fn new(problem: &Problem, chunk_sides: usize) -> Self {
        let (m, n) = (problem.rows, problem.columns);
        // The lines, their length, the vectors of `n` numbers, and the parallelism.
        let (lines, line_len, vectors, parallelism) = match problem.algorithm {
            Factorise::Cholesky => (n + chunk_sides, n, 1, n + chunk_sides),
            Factorise::Lu => (m, n + chunk_sides, 2, m),
            Factorise::Triangular => (n, n + chunk_sides, 0, n),
            Factorise::Qr => (n, m, 4, n),
            Factorise::Eigh => (n + 1, n + 1, 7, n),
            Factorise::Svd => (n, m + n + 1, 3, n.div_ceil(2)),
        };
        let pitch = line_len | 1;
        let vectors_at = lines * pitch;
        Self { pitch, vectors_at, status_at: vectors_at + vectors * n, parallelism }
    }

    fn len(&self) -> usize {
        self.status_at + 1
    }
}

pub(super) struct Slots {
    pub(super) slot: Slot,
    /// The numbers from one slot to the next.
    pub(super) slot_len: usize,
    pub(super) chunk_sides: usize,
    pub(super) lanes: usize,
    pub(super) group_size: usize,
    pub(super) team_size: usize,
    pub(super) local_bytes: usize,
}

impl Slots {
    /// Gives `None` if even one matrix does not fit, or a blocked algorithm would be quicker.
    pub(super) fn new(problem: &Problem, target: &Target) -> Option<Self> {
        if !problem.is_small(target) {
            return None;
        }
        let is_factorised = problem.algorithm != Factorise::Triangular;
        let most_sides = if is_factorised { MOST_SIDES.max(problem.columns) } else { MOST_SIDES };
        let widest = match target.is_cpu() {
            true => CPU_SIDES,
            false => (problem.batch * problem.sides / target.compute_units)
                .clamp(FEWEST_SIDES, most_sides),
        };
        let widths = std::iter::successors(Some(widest), |&width| (width > 1).then_some(width / 2));
        let even = |width| problem.sides.div_ceil(problem.sides.div_ceil(width).max(1));
        widths.map(even).find_map(|chunk_sides| match target.is_cpu() {
            true => Self::of_one_work_item(problem, chunk_sides, target),
            false => Self::of_teams(problem, chunk_sides, target),
        })
    }

    fn of_one_work_item(problem: &Problem, chunk_sides: usize, target: &Target) -> Option<Self> {
        let slot = Slot::new(problem, chunk_sides);
        let local_bytes = target.solitary_local_bytes();
        let units = problem.units(chunk_sides);
        let has_long_lines =
            problem.algorithm != Factorise::Cholesky && chunk_sides > MOST_IN_LANES;
        let vector = (target.vector_bytes / problem.ty.real().size()).clamp(1, MOST_LANES);
        let most_elements = MOST_IN_LANES.pow(2);
        let suits_lanes = !has_long_lines
            && (problem.rows <= ALWAYS_IN_LANES
                || (problem.rows * problem.columns <= most_elements && 2 * units >= vector));
        let fits = |&lanes: &usize| lanes * slot.len() * problem.ty.size() <= local_bytes;
        let lanes = suits_lanes.then_some(vector).into_iter().chain([1]).find(fits)?;
        let slot_len = slot.len();
        Some(Self { slot, slot_len, chunk_sides, lanes, group_size: 1, team_size: 1, local_bytes })
    }

    fn of_teams(problem: &Problem, chunk_sides: usize, target: &Target) -> Option<Self> {
        let slot = Slot::new(problem, chunk_sides);
        // In `eigh.cl`, a work-item holds at most `LINES_PER_ITEM` elements of an eigenvector.
        let is_alone = slot.parallelism <= MOST_LINES_ALONE
            && problem.columns <= MOST_LINES_ALONE
            && problem.algorithm != Factorise::Eigh;
        let is_latency_bound =
            problem.units(chunk_sides) <= LATENCY_BOUND_UNITS * target.compute_units;
        // Spare work-items help to move a matrix, which is a small part of an iteration's time.
        let is_iterative = matches!(problem.algorithm, Factorise::Eigh | Factorise::Svd);
        let wanted = match slot.parallelism.next_power_of_two() {
            _ if is_alone => 1,
            lines if lines <= MOST_LINES_IN_PAIRS => lines.div_ceil(LINES_PER_ITEM),
            SUBGROUP_SIZE.. if is_latency_bound && !is_iterative => GROUP_SIZE,
            lines => lines,
        };
        let group_size = target.group_size(wanted.clamp(USUAL_GROUP_SIZE, GROUP_SIZE), 0);
        let with_teams_of = |team_size: usize| {
            // The next team's first line starts in the bank where this team's next line would.
            let padding = (team_size * slot.pitch).wrapping_sub(slot.len()) % BANKS;
            let slot_len = if team_size == 1 { slot.len() | 1 } else { slot.len() + padding };
            let bytes =
                exchange_bytes(group_size) + group_size / team_size * slot_len * problem.ty.size();
            let local_bytes = bytes.next_multiple_of(16);
            Self { slot, slot_len, chunk_sides, lanes: 1, group_size, team_size, local_bytes }
        };
        let usual_bytes = USUAL_BYTES.min(target.most_local_bytes());
        let mut slots = with_teams_of(wanted.min(group_size));
        while slots.local_bytes > usual_bytes && slots.team_size < group_size {
            slots = with_teams_of(2 * slots.team_size);
        }
        // Some templates count on a work-item for each column, or for each few of a short one.
        let has_enough_items = slots.team_size >= problem.columns
            || problem.columns <= MOST_LINES_IN_PAIRS
            || problem.algorithm == Factorise::Svd;
        (has_enough_items && slots.local_bytes <= target.most_local_bytes()).then_some(slots)
    }

    /// The elements that a GPU's work-item loads at once. Few large teams fit in a compute unit, so each needs more.
    pub(super) fn in_flight(&self) -> usize {
        if self.team_size > SUBGROUP_SIZE { 8 } else { 4 }
    }

    /// The teams of a work-group.
    pub(super) fn teams(&self) -> usize {
        self.group_size / self.team_size
    }

    /// The local memory that the kernel's source declares.
    pub(super) fn declared_bytes(&self, target: &Target) -> usize {
        let most = target.most_local_bytes();
        match target.api {
            _ if target.is_cpu() => self.local_bytes,
            // There the launch gives the size.
            Api::Cuda => 0,
            _ => {
                let enough = DECLARED_BYTES.into_iter().find(|&bytes| bytes >= self.local_bytes);
                enough.unwrap_or(most).min(most)
            }
        }
    }
}
