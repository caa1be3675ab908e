//! How long a tile is, and how a work-group's teams lie over it in `segment_rows.cl`.

use crate::ir::Graph;
use crate::plan::Target;
use crate::plan::tuning::{GROUP_SIZE, floor_power_of_two, max_unroll};

/// The steps in a sparse tile. Each work-item has an odd number, so that their runs start in different banks of local memory.
pub(super) const TILE: usize = 7 * GROUP_SIZE;

/// The most columns that a work-item takes, on a GPU and on a CPU, and the most work-items that share a row.
const GPU_SHARE: usize = 4;
const CPU_SHARE: usize = 16;
pub(super) const WIDEST_TEAM: usize = 32;

/// The rows that a team folds of a dense tile, if the matrix is contiguous along its rows, and if it is contiguous down
/// its columns. Odd numbers spread the teams over the banks of the cache.
const RUN_OF_ROWS: usize = 31;
const RUN_OF_COLUMN: usize = 15;
/// The most teams of a dense tile. One of them combines all their totals, so that should take no longer than a run.
const MOST_TEAMS: usize = 32;
/// The smallest work-group that fills a compute unit, which holds only so many of any size.
const SMALLEST_GROUP: usize = 64;
/// The bytes of registers for a work-item's totals, and the elements that it has in flight.
const TOTALS_BYTES: usize = 64;
const LOADS_IN_FLIGHT: usize = 8;
/// With fewer columns than this, which would not fill a vector, a CPU folds each column alone.
const FEWEST_LANES: usize = 8;
/// The steps in a tile of [`Tiling::Lanes`]. It is short, so that a CPU's threads can share even a matrix of a few long rows.
const TILE_OF_LANES: usize = 256;

/// How segments are cut into tiles. It is chosen before any job, since the tiles' table serves many.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tiling {
    /// For a sparse matrix, whose one table serves products with any number of columns.
    Sparse,
    /// For the rows of one dense matrix.
    Dense(DenseTiling),
    /// For a dense matrix whose rows a CPU folds as vectors.
    Lanes,
}

/// A tile that suits the width and the order of a dense matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DenseTiling {
    /// The work-items that share a row, and the most columns that each takes.
    team_size: usize,
    share: usize,
    /// The most teams in a work-group, and the rows that each then folds.
    teams: usize,
    run: usize,
}

impl Tiling {
    /// For a matrix that is contiguous along its rows, which have `width` elements.
    pub fn along_rows(width: usize, target: &Target) -> Self {
        if width < if target.is_cpu() { FEWEST_LANES } else { 2 } {
            return Self::down_columns(target);
        }
        if target.is_cpu() {
            return Self::Lanes;
        }
        let team_size = width.next_power_of_two().min(WIDEST_TEAM);
        let share = width.div_ceil(team_size).next_power_of_two().min(GPU_SHARE);
        let teams = (GROUP_SIZE / team_size).min(MOST_TEAMS);
        Self::Dense(DenseTiling { team_size, share, teams, run: RUN_OF_ROWS })
    }

    /// For a matrix that is contiguous down its columns.
    pub fn down_columns(target: &Target) -> Self {
        let (teams, run) =
            if target.is_cpu() { (1, TILE) } else { (SMALLEST_GROUP, RUN_OF_COLUMN) };
        Self::Dense(DenseTiling { team_size: 1, share: 1, teams, run })
    }

    /// The steps in a tile.
    pub fn tile(self) -> usize {
        match self {
            Self::Sparse => TILE,
            Self::Dense(DenseTiling { teams, run, .. }) => teams * run,
            Self::Lanes => TILE_OF_LANES,
        }
    }
}

/// The shape of one job's work-groups. A *team* is the work-items that share a row of the matrix. The number of teams
/// divides the tile.
pub(super) struct Teams {
    pub(super) group_size: usize,
    pub(super) team_size: usize,
    /// A work-item's columns, and the rows of them that it loads at once.
    pub(super) share: usize,
    pub(super) batch: usize,
}

impl Teams {
    /// Teams of up to `widest` work-items, for the sparse tile.
    pub(super) fn sparse(graph: &Graph, width: usize, widest: usize, target: &Target) -> Self {
        let most = if target.is_cpu() { CPU_SHARE } else { GPU_SHARE };
        let share = width.next_power_of_two().min(most).min(max_unroll(graph));
        let group_size = target.group_size(GROUP_SIZE, share * graph.state_bytes());
        let team_size = width.div_ceil(share).next_power_of_two().min(widest).min(group_size);
        let batch = if target.is_cpu() { 1 } else { (max_unroll(graph) / share).min(3) };
        Self { group_size, team_size, share, batch }
    }

    /// A work-group of a single work-item, which takes `share` columns.
    pub(super) fn alone(share: usize) -> Self {
        Self { group_size: 1, team_size: 1, share, batch: 1 }
    }
}

impl DenseTiling {
    /// The work-group for a graph. It has fewer teams than the tiling allows, or fewer columns for each work-item, if
    /// the state is large.
    pub(super) fn teams(self, graph: &Graph, target: &Target) -> Teams {
        if target.is_cpu() {
            return Teams::alone(1);
        }
        let (team_size, state_bytes) = (self.team_size, graph.state_bytes());
        let share =
            self.share.min(max_unroll(graph)).min(floor_power_of_two(TOTALS_BYTES / state_bytes));
        let group_size = target.group_size(team_size * self.teams, share * state_bytes);
        let batch = (LOADS_IN_FLIGHT / share).max(4).min(max_unroll(graph) / share);
        Teams { group_size: floor_power_of_two(group_size), team_size, share, batch }
    }
}
