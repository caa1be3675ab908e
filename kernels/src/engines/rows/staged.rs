//! Rows in a [staged](crate::plan::staging) tile, which suits any length and any layout on a GPU.
//!
//! It is a form of four engines. Elementwise work has no stage, a reduction or a scan one, and this engine several.

use super::stage_inputs;
use crate::ir::{Graph, struct_bytes};
use crate::plan::draft::Index::Magic;
use crate::plan::key::{Constant, Template, named};
use crate::plan::space::{Space, points};
use crate::plan::staging::{Accesses, Growth, Launch, Staged, Staging, Tile};
use crate::plan::target::SUBGROUP_SIZE;
use crate::plan::tuning::{GROUP_SIZE, copies_of};
use crate::plan::{Grouping, Job, MultiPass, Plan, Target};

/// The text of the form's kernel, which each engine gives a name of its own.
pub(in crate::engines) const TEXT: &str = concat!(
    include_str!("roots.cl"),
    include_str!("segments.cl"),
    include_str!("carries.cl"),
    include_str!("staged.cl")
);

/// A tile leaves one part in so many of its room for padding.
const PADDING_SHARE: usize = 8;
/// A shorter segment would not repay what a team takes to join its members' states.
const SHORTEST_SEGMENT: usize = 8;
/// So many lengths of segment are tried, since each meets the banks of local memory differently.
const SEGMENT_CHOICES: usize = 4;
/// A work-item holds a row this short in its registers. Each such length is a kernel to compile.
const LONGEST_FIXED: usize = 16;
/// A tile has all of an axis this short if a gather moves along it, so that the cache serves the elements that it repeats.
const LONGEST_GATHERED: usize = 16;
/// A GPU's cache still has an element after about so many other points.
const CACHED_POINTS: usize = 1 << 21;
/// A walk over a tile's rows can number this many.
const MOST_ROWS: usize = u16::MAX as usize;
/// The largest state that is worth exchanging.
const MOST_STATE_BYTES: usize = 64;
/// With states this small, twice the work-items can have their registers.
const LIGHT_STATE_BYTES: usize = 16;
/// A block of look-back's tree has two to this power of the level below.
const RADIX_BITS: usize = 4;
/// The most that the states of a tile's rows take if it looks back, and the traffic that each byte of those costs.
const MOST_WATCHED_BYTES: usize = 256;
const WATCHED_BYTE_COST: usize = 8;
/// The same for the states that chunks leave in memory. The pass over those is too short to fill the device.
const CHUNK_BYTE_COST: usize = 16;
/// How much less traffic it takes for a larger tile, or one that cuts its rows, to be the better.
const LARGE_TILE_COST: f64 = 1.15;
const CUT_COST: f64 = 1.1;
/// A scan whose carries come from an earlier pass reads its input twice.
const TWO_PASS_COST: f64 = 1.6;
/// With more traffic than this, several stages are quicker in a kernel each.
const MOST_OVERHEAD: f64 = 1.9;

/// What a kernel does with the rows of a space, which lie along its inner axes.
pub(in crate::engines) struct StagedRows<'a> {
    pub(in crate::engines) template: &'static Template,
    pub(in crate::engines) space: &'a Space,
    /// The stages that are scans, as a bit for each. The rest are folds.
    pub(in crate::engines) scans: u8,
    /// Whether the output runs once for each row or chunk, and not at every point.
    pub(in crate::engines) once_a_row: bool,
    pub(in crate::engines) cutting: Cutting,
    /// How well the engine's other forms suit the job's lengths and alignment.
    pub(in crate::engines) rival: Rival,
}

/// What the staged form has to beat. That counts as poor if it would read an operand in a bad order.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(in crate::engines) enum Rival {
    /// The engine has no other form for the job, however small that is.
    None,
    /// It would move single elements, or leave most of a work-group idle.
    Poor,
    /// The same, but it is better at rows that a tile would have to cut.
    Fair,
    Good,
}

/// Whether tiles may cut rows into chunks.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::engines) enum Cutting {
    Never,
    /// There are no stages, so any axis can serve as the rows.
    Anywhere,
    /// If that is quicker. A scan then looks back where it can, and otherwise the plan is a [`MultiPass::Split`].
    IfQuicker,
    /// Into chunks of this many points, as a split has asked.
    Into(usize),
}

/// A tile, and the work-group that takes it.
struct Choice {
    tile: Tile,
    group_size: usize,
    local_bytes: usize,
    scratch_bytes: usize,
}

/// How a tile's rows are shared out.
struct Teams {
    /// The axes along a row and across the rows, each from the fastest.
    along: Vec<usize>,
    across: Vec<usize>,
    rows: usize,
    row_len: usize,
    segment_len: usize,
    /// Whether a team's members are neighbouring work-items, as suits rows that are contiguous in memory.
    are_neighbours: bool,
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

    /// Whether the engine's other forms would cut across an operand's order, or come back to what a gather has read only once
    /// the cache has lost that.
    fn defeats_rival(&self, staging: &Staging<'_>, job: &Job) -> bool {
        // The axes from the fastest on, as they deal them out.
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

    /// The best of a tile of whole rows, a larger one, and one that cuts them.
    fn choose(&self, staging: &Staging<'_>, graph: &Graph, target: &Target) -> Option<Choice> {
        let (whole, first_inner) = (staging.extents(), self.space.outer.len());
        let state_bytes = state_bytes(graph);

        // `chunk` is how long the tile is along the slowest axis of the rows, unless it is free to grow there.
        let attempt = |group_size: usize, local_bytes: usize, chunk: Option<usize>| {
            let looks_back = chunk.is_none() && self.may_look_back(target);
            let watched_bytes = if looks_back { MOST_WATCHED_BYTES << RADIX_BITS } else { 0 };
            let group_size = group_size.min(target.max_group_size);
            let scratch_bytes = (group_size * state_bytes).max(watched_bytes).next_multiple_of(16);
            let surcharge = |tile: &[usize]| {
                let rows: usize = tile[..first_inner].iter().product();
                let bytes = rows * state_bytes;
                match chunk {
                    None if looks_back => (bytes <= MOST_WATCHED_BYTES && rows <= group_size)
                        .then_some((WATCHED_BYTE_COST * rows * state_bytes.max(4)) as f64),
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
            let room = local_bytes.checked_sub(scratch_bytes)?;
            let growth = Growth {
                start,
                grains,
                room: room - room / PADDING_SHARE,
                fewest_points: group_size * SHORTEST_SEGMENT,
                surcharge: &surcharge,
            };
            let tile = staging.best_tile(growth, target)?;
            Some(Choice { tile, group_size, local_bytes, scratch_bytes })
        };
        let usual = |chunk| attempt(GROUP_SIZE, target.staging_bytes(), chunk);
        // Two of the largest work-groups share a compute unit, and there are enough for all.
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
        let are_neighbours = along.contains(&order[0]);
        let teams = |segment_len| Teams {
            along: along.clone(),
            across: across.clone(),
            rows,
            row_len,
            segment_len,
            are_neighbours,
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
        let stages = stage_inputs(&job.graph).count();
        let with_buffers = |teams: Teams| {
            let reads = (stages + usize::from(!self.once_a_row)) as f64;
            let accesses = Accesses { lanes: teams.lanes(tile), reads };
            (staging.buffers(tile, local_bytes - scratch_bytes, &accesses, target), teams)
        };
        let all = self.teams(&order, choice).into_iter().map(with_buffers);
        let (buffers, teams) = all.min_by(|a, b| a.0.cost().total_cmp(&b.0.cost()))?;

        let mut staged = staging.stage(job, tile, (&buffers, scratch_bytes), &order, group_size);
        teams.describe(&mut staged, tile, looks_back, copies_of(&job.graph));
        let scans = (0..stages).filter(|stage| self.scans >> stage & 1 == 1).collect();
        staged.constants.extend(named![
            stages,
            scans = Constant::Numbers(scans),
            once_a_row = self.once_a_row,
            is_light = state_bytes(&job.graph) <= LIGHT_STATE_BYTES,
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
            let (row, member) = match self.are_neighbours {
                true => (id / self.size(), id % self.size()),
                false => (id % self.rows, id / self.rows),
            };
            let mut point = vec![0; tile.len()];
            for (axes, mut index) in [(&self.across, row), (&self.along, member * self.segment_len)]
            {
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
            are_members_neighbours = has_teams && self.are_neighbours,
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
            task_magic = Magic(if self.are_neighbours { self.size() } else { self.rows }),
        ]);
    }
}

/// Adds the constants and the indices of `carries.cl`, and gives the status slots that it takes. It has a state for each row of
/// each tile at each level, which it packs closer than those.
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

/// An upper bound on the size of any stage's state.
pub(super) fn state_bytes(graph: &Graph) -> usize {
    stage_inputs(graph).map(|input| struct_bytes(graph.types(input))).max().unwrap_or(0)
}
