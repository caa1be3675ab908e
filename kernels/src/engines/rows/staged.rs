//! The *staged form*: a GPU's work-group copies a [tile](crate::plan::staging) to local memory, and runs along the
//! tile's rows there. Global accesses then coalesce for any row length and any layout.
//!
//! Four engines use this form. Elementwise work has no phase, a reduction or a scan has one, and the `rows` engine has
//! several.

use super::{MOST_STATE_BYTES, phase_inputs};
use crate::ir::{Graph, struct_bytes};
use crate::plan::draft::Index::Magic;
use crate::plan::key::{Constant, Template, named};
use crate::plan::space::{Space, points};
use crate::plan::staging::{Accesses, Growth, Launch, Staged, Staging, Tile};
use crate::plan::target::SUBGROUP_SIZE;
use crate::plan::tuning::{GROUP_SIZE, max_unroll};
use crate::plan::{Grouping, Job, MultiPass, Plan, Target};

/// The text of the form's kernel, which each engine gives a name of its own.
pub(in crate::engines) const TEXT: &str = concat!(
    include_str!("roots.cl"),
    include_str!("segments.cl"),
    include_str!("carries.cl"),
    include_str!("staged.cl")
);

/// The fewest points for a work-item. With fewer, combining the team's states would cost more than the team saves.
const SHORTEST_SEGMENT: usize = 8;
/// How many segment lengths are tried. Each has different bank conflicts.
const SEGMENT_CHOICES: usize = 4;
/// The longest row whose loop is fully unrolled, so that the row stays in registers. Each such length is a kernel to
/// compile.
const LONGEST_FIXED: usize = 16;
/// The longest gathered axis that a tile takes whole, so that the cache serves the elements that the gather repeats.
const LONGEST_GATHERED: usize = 16;
/// About how many other points a GPU can process before an element leaves its cache.
const CACHED_POINTS: usize = 1 << 21;
/// The most rows that a walk over a tile can number.
const MOST_ROWS: usize = u16::MAX as usize;
/// The largest state with which a compute unit has registers for 1024 work-items, rather than 512.
const LIGHT_STATE_BYTES: usize = 16;
/// The most work-groups that a compute unit has local memory for.
const MOST_GROUPS_PER_UNIT: usize = 6;
/// Each block of look-back's tree has `1 << RADIX_BITS` blocks of the level below.
const RADIX_BITS: usize = 4;
/// The most bytes of state that a tile publishes for look-back, over all its rows.
const MOST_PUBLISHED_BYTES: usize = 256;
/// What each published byte costs, in bytes of ordinary traffic.
const PUBLISHED_BYTE_COST: usize = 8;
/// What each byte of state costs that a chunk leaves for a second pass. That pass is too short to fill the device.
const CHUNK_BYTE_COST: usize = 16;
/// The factor on the traffic of a tile that takes more local memory than usual, since fewer such tiles share a compute
/// unit.
const LARGE_TILE_COST: f64 = 1.15;
/// The factor on the traffic of a tile that cuts its rows.
const CUT_COST: f64 = 1.1;
/// The same factor for a scan whose carries come from an earlier pass, and which therefore reads its input twice.
const TWO_PASS_COST: f64 = 1.6;
/// The largest [`Tile::overhead`] at which fused phases beat a kernel for each phase.
const MOST_OVERHEAD: f64 = 1.9;

/// What a kernel does with the rows of a space, which lie along its inner axes.
pub(in crate::engines) struct StagedRows<'a> {
    pub(in crate::engines) template: &'static Template,
    pub(in crate::engines) space: &'a Space,
    /// A bit for each phase that is a scan. The other phases are folds.
    pub(in crate::engines) scans: u8,
    /// Whether the output runs once for each row or chunk, and not at every point.
    pub(in crate::engines) once_a_row: bool,
    pub(in crate::engines) cutting: Cutting,
    /// How well the engine's other forms suit the job's lengths and alignment.
    pub(in crate::engines) rival: Rival,
}

/// How well the engine's unstaged forms suit a job. The staged form is used only where they do badly.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(in crate::engines) enum Rival {
    /// The engine has no other form for the job, however small that is.
    None,
    /// The other forms would move single elements, leave most of a work-group idle, or read an operand against its
    /// order.
    Poor,
    /// Like `Poor`, except that the other forms are quicker for rows that a tile would have to cut.
    Fair,
    /// The other forms run at the speed of memory.
    Good,
}

/// Whether tiles may cut rows into chunks.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::engines) enum Cutting {
    /// A tile holds whole rows.
    Never,
    /// There are no phases, so any axis can serve as the rows.
    Anywhere,
    /// Tiles cut rows where that is quicker. A scan then looks back if the device allows it, and otherwise the plan is
    /// a [`MultiPass::Split`].
    IfQuicker,
    /// Tiles cut rows into chunks of this many points, as the passes of a split require.
    Into(usize),
}

/// A tile, and the work-group that takes it.
struct Choice {
    tile: Tile,
    group_size: usize,
    local_bytes: usize,
    scratch_bytes: usize,
}

/// How a tile's rows are shared among teams of work-items.
struct Teams {
    /// The axes along a row and across the rows, each from the fastest.
    along: Vec<usize>,
    across: Vec<usize>,
    rows: usize,
    row_len: usize,
    segment_len: usize,
    /// Whether a team's ranks are neighbouring work-items, as suits rows that are contiguous in memory.
    is_contiguous: bool,
}

impl StagedRows<'_> {
    /// The plan, if the job suits the form.
    pub(in crate::engines) fn plan(
        &self,
        job: &Job,
        target: &Target,
    ) -> Option<Result<Plan, MultiPass>> {
        let size = points(&self.space.outer) * points(&self.space.inner);
        let is_worth_it = self.rival == Rival::None || target.is_worth_staging(size);
        if target.is_cpu() || !is_worth_it || state_bytes(&job.graph) > MOST_STATE_BYTES {
            return None;
        }
        let mut staging = Staging::new(&job.graph, self.space, &[], |value| value.gathers)?;
        let rival = if self.rival > Rival::Poor && self.defeats_rival(&staging, job) {
            Rival::Poor
        } else {
            self.rival
        };
        if rival == Rival::Good {
            return None;
        }
        if !self.once_a_row {
            staging.overwrite_in_place();
        }
        let choice = self.choose(&staging, &job.graph, target)?;
        let row_len: usize = choice.tile.extents[self.space.outer.len()..].iter().product();
        let is_cut = self.cutting == Cutting::IfQuicker && row_len < points(&self.space.inner);
        if rival == Rival::Fair
            && row_len < points(&self.space.inner)
            && self.cutting != Cutting::Anywhere
        {
            return None;
        }
        if is_cut && !self.may_look_back(target) {
            let is_across = points(&self.space.outer) > points(&self.space.inner) / row_len;
            let grouping = if is_across { Grouping::ByChunk } else { Grouping::ByRow };
            return Some(Err(MultiPass::Split { chunk_len: row_len, grouping }));
        }
        self.launch(job, &staging, &choice, is_cut, target).map(Ok)
    }

    /// Whether the engine's other forms would read an operand against its order in memory, or would return to a
    /// gathered element only after the cache has lost it.
    fn defeats_rival(&self, staging: &Staging<'_>, job: &Job) -> bool {
        // The order in which those forms deal the axes out to work-items, from the fastest.
        let mut order = Vec::from_iter((0..self.space.rank()).rev());
        if self.cutting != Cutting::Anywhere && self.space.runs_across(job.leader()) {
            order.rotate_left(self.space.inner.len());
        }
        let extents = staging.extents();
        let is_far = |&place: &usize| {
            order[..place].iter().map(|&axis| extents[axis]).product::<usize>() > CACHED_POINTS
        };
        let mut slow = (0..order.len()).filter(is_far).map(|place| order[place]);
        staging.crosses(&order) || slow.any(|axis| is_gathered(staging, axis))
    }

    fn may_look_back(&self, target: &Target) -> bool {
        self.cutting == Cutting::IfQuicker && self.scans != 0 && target.groups_can_wait()
    }

    /// Chooses the tile with the least traffic among: whole rows, whole rows in more local memory, and cut rows.
    fn choose(&self, staging: &Staging<'_>, graph: &Graph, target: &Target) -> Option<Choice> {
        let (whole, first_inner) = (staging.extents(), self.space.outer.len());
        let state_bytes = state_bytes(graph);

        // `chunk` fixes the tile's length along the slowest axis of the rows. With `None`, the tile may grow along that
        // axis.
        let attempt = |group_size: usize, local_bytes: usize, chunk: Option<usize>| {
            let looks_back = chunk.is_none() && self.may_look_back(target);
            let published_bytes = if looks_back { MOST_PUBLISHED_BYTES << RADIX_BITS } else { 0 };
            let group_size = group_size.min(target.max_group_size);
            let scratch_bytes =
                (group_size * state_bytes).max(published_bytes).next_multiple_of(16);
            let surcharge = |tile: &[usize]| {
                let rows: usize = tile[..first_inner].iter().product();
                let bytes = rows * state_bytes;
                match chunk {
                    None if looks_back => (bytes <= MOST_PUBLISHED_BYTES && rows <= group_size)
                        .then_some((PUBLISHED_BYTE_COST * rows * state_bytes.max(4)) as f64),
                    None => (rows <= MOST_ROWS).then_some((CHUNK_BYTE_COST * bytes) as f64),
                    Some(_) => (rows <= MOST_ROWS).then_some(0.0),
                }
            };
            let mut start = whole.clone();
            start[..first_inner].fill(1);
            start[first_inner] = chunk.unwrap_or(1);
            for axis in (0..whole.len()).filter(|&axis| {
                is_gathered(staging, axis) && (axis != first_inner || chunk.is_none())
            }) {
                start[axis] = whole[axis];
            }
            let grows = |axis| axis < first_inner || (axis == first_inner && chunk.is_none());
            let grains = (0..whole.len()).map(|axis| grows(axis).then_some(1)).collect();
            let growth = Growth {
                start,
                grains,
                local_bytes: local_bytes.checked_sub(scratch_bytes)?,
                fewest_points: group_size * SHORTEST_SEGMENT,
                surcharge: &surcharge,
            };
            let tile = staging.best_tile(growth, target)?;
            Some(Choice { tile, group_size, local_bytes, scratch_bytes })
        };
        let usual = |chunk| attempt(GROUP_SIZE, target.staging_bytes(), chunk);
        // A large tile leaves only two work-groups on a compute unit, so there must be enough tiles to fill the device.
        let large = |chunk| {
            let has_enough = |own: &Choice| {
                let tiles =
                    whole.iter().zip(&own.tile.extents).map(|(all, own)| all.div_ceil(*own));
                tiles.product::<usize>() >= target.compute_units
            };
            attempt(2 * GROUP_SIZE, target.large_staging_bytes()?, chunk).filter(has_enough)
        };

        let (all, later) = (Some(whole[first_inner]), points(&self.space.inner[1..]));
        let cut_cost =
            if self.scans == 0 || self.may_look_back(target) { CUT_COST } else { TWO_PASS_COST };
        let choices = match self.cutting {
            Cutting::Never => vec![(usual(all), 1.0), (large(all), LARGE_TILE_COST)],
            Cutting::Anywhere => vec![(usual(None), 1.0)],
            Cutting::IfQuicker => vec![(usual(all), 1.0), (usual(None), cut_cost)],
            Cutting::Into(len) if len % later == 0 => {
                vec![(usual(all.min(Some(len / later))), 1.0)]
            }
            Cutting::Into(_) => return None,
        };
        let may_be_split = self.cutting == Cutting::Never && self.rival != Rival::None;
        let most_overhead = if may_be_split { MOST_OVERHEAD } else { f64::INFINITY };
        let costs = choices.into_iter().filter_map(|(choice, factor)| {
            choice
                .filter(|own| own.tile.overhead <= most_overhead)
                .map(|own| (own.tile.overhead * factor, own))
        });
        costs.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, choice)| choice)
    }

    /// The ways to share a tile's rows out, which differ only in the length of a segment.
    fn teams(&self, order: &[usize], Choice { tile, group_size, .. }: &Choice) -> Vec<Teams> {
        let tile = &tile.extents;
        let along: Vec<_> = match self.cutting {
            Cutting::Anywhere => Vec::from_iter((0..tile.len()).max_by_key(|&axis| tile[axis])),
            _ => (self.space.outer.len()..tile.len()).rev().collect(),
        };
        let across = Vec::from_iter(order.iter().copied().filter(|axis| !along.contains(axis)));
        let len = |axes: &[usize]| axes.iter().map(|&axis| tile[axis]).product::<usize>();
        let (rows, row_len) = (len(&across), len(&along));
        let team_size = (group_size / rows).min(row_len / SHORTEST_SEGMENT).max(1);
        let shortest = row_len.div_ceil(team_size);
        let is_contiguous = along.contains(&order[0]);
        let teams = |segment_len| Teams {
            along: along.clone(),
            across: across.clone(),
            rows,
            row_len,
            segment_len,
            is_contiguous,
        };
        (shortest..=row_len).take(SEGMENT_CHOICES).map(teams).collect()
    }

    fn launch(
        &self,
        job: &Job,
        staging: &Staging<'_>,
        choice: &Choice,
        looks_back: bool,
        target: &Target,
    ) -> Option<Plan> {
        let &Choice { group_size, local_bytes, scratch_bytes, .. } = choice;
        let (tile, order) = (&choice.tile.extents, staging.memory_order());
        let phases = phase_inputs(&job.graph).count();
        let with_buffers = |teams: Teams| {
            let reads = (phases + usize::from(!self.once_a_row)) as f64;
            let accesses = Accesses { lanes: teams.lanes(tile), reads };
            (staging.buffers(tile, local_bytes - scratch_bytes, &accesses, target), teams)
        };
        let all = self.teams(&order, choice).into_iter().map(with_buffers);
        let (buffers, teams) = all.min_by(|a, b| a.0.cost().total_cmp(&b.0.cost()))?;

        let mut staged = staging.stage(job, tile, (&buffers, scratch_bytes), &order, group_size);
        teams.describe(&mut staged, tile, looks_back, max_unroll(&job.graph));
        let resident_items = if state_bytes(&job.graph) <= LIGHT_STATE_BYTES { 1024 } else { 512 };
        let scans = (0..phases).filter(|phase| self.scans >> phase & 1 == 1).collect();
        staged.constants.extend(named![
            phases,
            scans = Constant::Numbers(scans),
            once_a_row = self.once_a_row,
            groups_per_unit = (resident_items / group_size).clamp(1, MOST_GROUPS_PER_UNIT),
            looks_back,
        ]);
        let status_tiles = looks_back.then(|| look_back(&mut staged, &teams, &job.graph));
        let launch = Launch {
            template: self.template,
            inner_axis: teams.along[0],
            groups: staged.tiles(),
            local_bytes,
            status_tiles,
        };
        staged.finish(launch, target)
    }
}

impl Teams {
    fn size(&self) -> usize {
        self.row_len.div_ceil(self.segment_len)
    }

    /// The slowest axis of a row, which is the only one that tiles may cut.
    fn slowest(&self) -> usize {
        *self.along.last().expect("a row has an axis")
    }

    /// Where in a tile each lane of the first subgroup starts.
    fn lanes(&self, tile: &[usize]) -> Vec<Vec<usize>> {
        let start = |id: usize| {
            let (row, rank) = match self.is_contiguous {
                true => (id / self.size(), id % self.size()),
                false => (id % self.rows, id / self.rows),
            };
            let mut point = vec![0; tile.len()];
            for (axes, mut index) in [(&self.across, row), (&self.along, rank * self.segment_len)] {
                for &axis in axes {
                    (point[axis], index) = (index % tile[axis], index / tile[axis]);
                }
            }
            point
        };
        (0..SUBGROUP_SIZE.min(self.rows * self.size())).map(start).collect()
    }

    /// Adds the constants and the indices of `segments.cl`.
    fn describe(&self, staged: &mut Staged, tile: &[usize], looks_back: bool, most_copies: usize) {
        let shortfall = staged.shortfall(self.slowest());
        let last_row_length =
            self.row_len - shortfall.unwrap_or(0) * (self.row_len / tile[self.slowest()]);
        let has_teams = self.size() > 1 || looks_back;
        let is_fixed =
            !has_teams && shortfall.is_none() && self.row_len <= LONGEST_FIXED.min(most_copies);
        let row_walk = staged.walk(&self.across, None);
        staged.constants.extend(named![
            row_walk,
            has_teams,
            is_team_contiguous = has_teams && self.is_contiguous,
            fixed_length = if is_fixed { self.row_len } else { 0 },
        ]);
        if let [row_axis] = self.along[..] {
            staged.constants.extend(named![row_axis]);
        }
        if shortfall.is_some() {
            staged.constants.extend(named![cut_axis = self.slowest()]);
        }
        staged.indices.extend(named![
            row_length = self.row_len,
            last_row_length,
            segment_length = self.segment_len,
            team_size = self.size(),
            last_team_size = last_row_length.div_ceil(self.segment_len),
            task_magic = Magic(if self.is_contiguous { self.size() } else { self.rows }),
        ]);
    }
}

/// Adds the constants and the indices of `carries.cl`, and gives the number of status slots to reserve. Look-back
/// stores a state for each row of each tile at each level, packed more closely than whole slots.
fn look_back(staged: &mut Staged, teams: &Teams, graph: &Graph) -> usize {
    const SLOT_WORDS: usize = 4;
    let levels = (staged.tiles_along(teams.slowest()) - 1).ilog2() as usize / RADIX_BITS + 1;
    let (tiles, slot_pitch) = (staged.tiles(), graph.state_bytes().div_ceil(4));
    staged.constants.extend(named![radix_bits = RADIX_BITS, slot_pitch]);
    staged.indices.extend(named![tiles, levels, chunk_pitch = staged.pitch(teams.slowest())]);
    (levels * tiles * teams.rows * slot_pitch).div_ceil(slot_pitch.next_multiple_of(SLOT_WORDS))
}

/// Whether an axis is short, and a gather moves along it.
fn is_gathered(staging: &Staging<'_>, axis: usize) -> bool {
    staging.extents()[axis] <= LONGEST_GATHERED && staging.gathers_along(axis)
}

/// An upper bound on the size of any phase's state.
pub(super) fn state_bytes(graph: &Graph) -> usize {
    phase_inputs(graph).map(|input| struct_bytes(graph.types(input))).max().unwrap_or(0)
}
