//! Fuses several reductions and scans of the same rows, and their epilogue, into one kernel, as softmax and layer norm
//! need.
//!
//! The kernel goes over each row once for each *phase*, and once more for the output. A phase is one fold or scan, and
//! may use the totals of the phases before it. A row never leaves its work-group, so the planner declines rows that are
//! few and long.
//!
//! A row never leaves its work-group, so rows that are few and long are declined.
//!
//! | Template | Keeps a row in |
//! | --- | --- |
//! | `rows.cl` | The registers of a team of work-items |
//! | `staged.cl` | Local memory, which suits any length and layout, and scans too |
//! | `rows_serial.cl` | A CPU's cache |

mod forms;
pub(super) mod staged;

use crate::ir::{Graph, INPUT, OUTPUT, Op, Role, Root, StateVariable, Stream, Type, Yield};
use crate::plan::draft::{Draft, Index::Magic};
use crate::plan::key::{Constant, Template, named};
use crate::plan::packing::{Packing, Spacing, dividing_packet};
use crate::plan::space::{Space, Traversal, points};
use crate::plan::tuning::{CPU_GRAIN, floor_power_of_two, max_unroll};
use crate::plan::{AxisSet, Job, MultiPass, Plan, Target};
use forms::{Form, LONG, SIDE_BY_SIDE, SINGLES, VECTORS};
use staged::{Cutting, Rival, StagedRows, state_bytes};
use std::ops::RangeInclusive;

/// One fold or scan of a row.
#[derive(Debug)]
pub struct Phase {
    /// The state of one point.
    pub input: Root,
    /// The operator, on [`LEFT`](crate::ir::LEFT) and [`RIGHT`](crate::ir::RIGHT).
    pub combine: Root,
    /// The phase's result, for later phases and the output: the fold of the whole row, or for a scan the fold up to the
    /// point.
    pub total: StateVariable,
}

macro_rules! phases {
    ($($number:literal)*) => {
        [$(Phase {
            input: Root { name: concat!("input", $number), yields: Yield::State },
            combine: Root { name: concat!("combine", $number), yields: Yield::State },
            total: StateVariable { name: concat!("totals.phase", $number) },
        }),*]
    };
}

/// The names of each phase's roots and total, in order. A graph uses as many as it has phases.
pub static PHASES: [Phase; 6] = phases!(0 1 2 3 4 5);

static ROWS: Template = Template {
    name: "fold_rows",
    text: concat!(include_str!("roots.cl"), include_str!("rows.cl")),
};
static ROWS_STAGED: Template = Template { name: "fold_staged_rows", text: staged::TEXT };
static ROWS_SERIAL: Template = Template {
    name: "fold_rows",
    text: concat!(include_str!("roots.cl"), include_str!("rows_serial.cl")),
};

/// The most rounds of loads that a team takes over its row, if there are too few rows to fill the device.
const MOST_IDLE_ROUNDS: usize = 4;
/// The fewest rows that a work-group takes if they lie side by side in memory.
const NARROWEST_STRIP: usize = 16;
/// The most states that are folded one after another, which bounds the rounding error of a float sum.
const LONGEST_CHAIN: usize = 64;
/// The most points that a work-item holds if a phase and the output both call a function such as `exp` on each `f64`. A
/// compiler keeps the call's argument and intermediate values for the output, and spills registers with more points
/// than this.
const MOST_F64_CALLS: usize = 16;
/// The largest state that work-items exchange. Larger ones are quicker in a kernel for each phase.
const MOST_STATE_BYTES: usize = 64;
/// The lanes of a CPU's fold along a row. What is left of the row is folded one by one.
const CPU_LANES: usize = 32;
/// The least and the most rows that a CPU folds side by side.
const CPU_STRIP: RangeInclusive<usize> = 16..=256;

/// The longest contiguous row that a GPU keeps on the chip between phases at full speed.
const LONGEST_HELD: usize = 16_384;
/// The same for rows that lie side by side in memory, as a matrix's columns do.
const LONGEST_HELD_ACROSS: usize = 768;

/// Whether a row of this length is still on the chip for a second phase. On a CPU the answer is always yes: a row
/// either fits in the cache, or takes longer to compute than to load again.
pub fn stays_on_chip(row_len: usize, is_contiguous: bool, target: &Target) -> bool {
    target.is_cpu() || row_len <= if is_contiguous { LONGEST_HELD } else { LONGEST_HELD_ACROSS }
}

/// The request: which axes make up a row, and what the phases are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FoldRows {
    /// The axes along a row, in row-major order.
    pub axes: AxisSet,
    /// Whether every phase's operands may be swapped.
    pub commutative: bool,
    /// Whether the output runs once for each row, and not at every point.
    pub once_a_row: bool,
    /// A bit for each phase that is a scan. Only the staged form can run scans.
    pub scans: u8,
}

impl FoldRows {
    pub(super) fn plan(self, job: Job, target: &Target) -> Result<Plan, MultiPass> {
        if state_bytes(&job.graph) > MOST_STATE_BYTES {
            return Err(MultiPass::Decline);
        }
        let leader = job.leader();
        let traversal = if self.commutative { Traversal::Free } else { Traversal::RowMajor };
        let space = job.space(self.axes, traversal, leader);
        let across = space.runs_across(leader);
        let space = space.with_outer_axis();
        let Self { scans, once_a_row, .. } = self;
        let has_vectors = whole_vectors(&job.graph, &space, target, across).len > 1;
        let length = points(&space.inner);
        let rival = match scans {
            0 if has_vectors && length <= LONGEST_HELD => Rival::Good,
            0 => Rival::Poor,
            _ => Rival::None,
        };
        let (template, cutting) = (&ROWS_STAGED, Cutting::Never);
        if let Some(plan) =
            (StagedRows { template, space: &space, scans, once_a_row, cutting, rival })
                .plan(&job, target)
        {
            return plan;
        }
        // A strip of long columns is too narrow for memory, and takes longer than reading them again.
        let is_large = !target.is_cpu() && target.is_worth_staging(points(&space.outer) * length);
        if scans != 0 || (across && is_large && length > LONGEST_HELD_ACROSS) {
            return Err(MultiPass::Decline);
        }
        let draft = match target.is_cpu() {
            true => self.draft_serial(&job.graph, &space, target, across),
            false => self.draft_teams(&job.graph, &space, target, across),
        };
        let mut draft = draft.ok_or(MultiPass::Decline)?;
        let phases = phases(&job.graph).count();
        draft.constants.extend(named![phases, across, once_a_row = self.once_a_row]);
        Ok(draft.finish(job, &space, target))
    }

    fn draft_teams(
        self,
        graph: &Graph,
        space: &Space,
        target: &Target,
        across: bool,
    ) -> Option<Draft> {
        let (rows, length) = (points(&space.outer), points(&space.inner));
        let packing = whole_vectors(graph, space, target, across);
        let packets = length / packing.len;
        let held = held_streams(graph);
        let point_registers: usize =
            held.iter().map(|&stream| graph.streams[stream].ty.size().div_ceil(4)).sum();
        let most_items = if repeats_f64_call(graph) { MOST_F64_CALLS } else { usize::MAX };

        // Narrows a form to the device's and the compiler's limits, and also gives the packets that a work-item then
        // holds.
        let fit = |form: Form| {
            let group_size = target.group_size(form.group_size, state_bytes(graph));
            let copies = 2 * max_unroll(graph);
            let items = (form.registers / point_registers.max(1)).min(copies).min(most_items);
            let strip = if across { NARROWEST_STRIP } else { 1 };
            let largest_team = form.largest_team.min(group_size / strip);
            let batch = form.batch.min(floor_power_of_two(copies / items.max(1)));
            (Form { group_size, largest_team, batch, ..form }, (items / packing.len).max(1))
        };
        let forms = match packing.len {
            _ if across => SIDE_BY_SIDE,
            1 => SINGLES,
            _ => VECTORS,
        };
        let holding = forms
            .iter()
            .copied()
            .map(fit)
            .find(|(form, slots)| slots * form.largest_team >= packets);
        let (Form { group_size, largest_team, batch, collects, .. }, slots) =
            holding.unwrap_or_else(|| fit(LONG));
        let team = packets.div_ceil(slots).next_power_of_two().min(largest_team);
        let groups = rows.div_ceil(batch * group_size / team);
        let most_rounds =
            if groups < target.compute_units { MOST_IDLE_ROUNDS } else { LONGEST_CHAIN };
        if packets > most_rounds * slots * team {
            return None;
        }
        let local_bytes = group_size * (batch * slots * written_bytes(graph) + MOST_STATE_BYTES);
        let collects = collects && !self.once_a_row && local_bytes <= target.declarable_bytes();
        let constants = named![
            slots,
            batch,
            collects,
            writes_one_run = collects && writes_one_run(graph, space),
            is_held = holding.is_some(),
            held_streams = Constant::Numbers(held),
            state_words = state_bytes(graph).div_ceil(4),
            commutative = self.commutative,
        ];
        Some(Draft {
            template: &ROWS,
            constants,
            indices: named![
                rows,
                packets,
                packets_magic = Magic(packets),
                team_bits = team.ilog2() as usize
            ],
            packing,
            groups,
            group_size,
            status_tiles: None,
        })
    }

    fn draft_serial(
        self,
        graph: &Graph,
        space: &Space,
        target: &Target,
        across: bool,
    ) -> Option<Draft> {
        let (rows, length) = (points(&space.outer), points(&space.inner));
        let mut indices = named![length];
        let (axis, lanes, groups, steps);
        if across {
            axis = space.outer.len() - 1;
            // A GPU that is forced into the `cpu` shape has few registers for the lanes' states.
            lanes = if target.unrolls { *CPU_STRIP.start() } else { *CPU_STRIP.end() };
            let columns = space.axis(axis).extent as usize;
            let strip_width =
                floor_power_of_two(rows / target.compute_units).clamp(*CPU_STRIP.start(), lanes);
            let strips = columns.div_ceil(strip_width);
            indices.extend(named![columns, strip_width, strips, strips_magic = Magic(strips)]);
            (groups, steps) = (rows / columns * strips, length);
        } else {
            axis = space.rank() - 1;
            // Lanes take a row's points in turn, which reorders the operands, so the operator must be commutative.
            let most = if self.commutative { CPU_LANES } else { 1 };
            let may_end_early = space.inner.len() == 1;
            lanes =
                if may_end_early { most } else { dividing_packet(space.axis(axis).extent, most) };
            (groups, steps) = (rows, length / lanes);
        }
        let leaves_cores_idle = groups < target.compute_units && rows * length > 4 * CPU_GRAIN;
        if leaves_cores_idle || steps > 4 * LONGEST_CHAIN * LONGEST_CHAIN {
            return None;
        }
        Some(Draft {
            template: &ROWS_SERIAL,
            constants: named![block = LONGEST_CHAIN],
            indices,
            packing: Packing::new(graph, space, target, (axis, lanes), None),
            groups,
            group_size: 1,
            status_tiles: None,
        })
    }
}

fn phases(graph: &Graph) -> impl Iterator<Item = &'static Phase> {
    PHASES.iter().take_while(|phase| !graph.root(&phase.input).is_empty())
}

/// The input root of each phase. The graph of a plain reduction or scan has a single, unnumbered one.
fn phase_inputs(graph: &Graph) -> impl Iterator<Item = &'static Root> {
    let single = Some(&INPUT).filter(|input| !graph.root(input).is_empty());
    phases(graph).map(|phase| &phase.input).chain(single)
}

/// The streams in memory that some phase reads.
fn held_streams(graph: &Graph) -> Vec<usize> {
    let inputs: Vec<_> =
        phases(graph).flat_map(|phase| graph.root(&phase.input)).copied().collect();
    let loaded = graph.streams_loaded_by(&inputs);
    loaded.filter(|&stream| graph.streams[stream].role == Role::Read).collect()
}

/// Whether a phase and the output call the same function, such as `exp`, on an `f64` that differs from point to point.
fn repeats_f64_call(graph: &Graph) -> bool {
    let calls = |root| {
        graph.nodes_of(root).filter(|node| {
            matches!(node.op, Op::Apply(function) if function.cost(node.ty.family()) > 1)
                && node.ty.real() == Type::F64
                && graph.streams_loaded_by(&node.args).next().is_some()
        })
    };
    let mut in_phases = phases(graph).flat_map(|phase| calls(&phase.input));
    in_phases.any(|call| calls(&OUTPUT).any(|again| again.op == call.op))
}

fn written_bytes(graph: &Graph) -> usize {
    let written = graph.streams.iter().filter(|stream| stream.role == Role::Write);
    written.map(|stream| stream.ty.size()).sum()
}

/// Whether each destination's rows are contiguous, and follow one another.
fn writes_one_run(graph: &Graph, space: &Space) -> bool {
    let ([outer], [inner]) = (&space.outer[..], &space.inner[..]) else { return false };
    let follows = |stream: usize| {
        inner.strides[stream] == 1 && (outer.extent == 1 || outer.strides[stream] == inner.extent)
    };
    (graph.streams.iter().enumerate())
        .all(|(number, stream)| stream.role != Role::Write || follows(number))
}

/// Packets along a row if every contiguous operand moves them as vectors, and otherwise single points.
fn whole_vectors(graph: &Graph, space: &Space, target: &Target, across: bool) -> Packing {
    let axis = space.rank() - 1;
    let packing = |len| Packing::new(graph, space, target, (axis, len), None);
    let widest = packing(target.packet(graph));
    let is_vector = |(stream, spacing): (&Stream, &Spacing)| {
        stream.role == Role::Position || !matches!(spacing, Spacing::Contiguous | Spacing::Shifted)
    };
    let divides = space.axis(axis).extent % widest.len as i64 == 0;
    if !across && divides && graph.streams.iter().zip(&widest.spacing).all(is_vector) {
        widest
    } else {
        packing(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::KernelShape::{self, Cpu, Gpu};
    use crate::plan::testing::{job, target};
    use std::collections::HashSet;

    fn plan(shape: KernelShape, axis: usize, rows: i64, columns: i64) -> Result<Plan, MultiPass> {
        let mut job = job(&[(rows, [columns; 2]), (columns, [1; 2])]);
        job.graph.roots[0].0 = &PHASES[0].input;
        FoldRows { axes: AxisSet::only(axis), commutative: true, once_a_row: false, scans: 0 }
            .plan(job, &target(shape))
    }

    #[test]
    fn six_kernels_hold_every_row_of_up_to_12288_points() {
        let mut keys = HashSet::new();
        let mut add = |length: i64| {
            let plan = plan(Gpu, 1, 1 + length % 3, length).unwrap();
            let Constant::Number(slots) = plan.constant("slots") else { panic!() };
            assert_eq!(plan.constant("is_held"), true.into());
            assert!(slots << plan.index("team_bits") >= plan.index("packets"));
            keys.insert(plan.key);
            keys.len()
        };
        assert_eq!((2..=12_288).map(&mut add).max(), Some(6));
    }

    #[test]
    fn long_rows_are_read_again_unless_they_are_few() {
        assert_eq!(plan(Gpu, 1, 1000, 131_072).unwrap().constant("is_held"), false.into());
        for shape in [Gpu, Cpu] {
            assert_eq!(plan(shape, 1, 2, 131_072).unwrap_err(), MultiPass::Decline);
        }
    }

    #[test]
    fn columns_are_taken_side_by_side() {
        let on_gpu = plan(Gpu, 0, 500, 256).unwrap();
        assert_eq!(
            (on_gpu.constant("across"), on_gpu.groups()),
            (true.into(), 256 / NARROWEST_STRIP)
        );
        assert_eq!(plan(Gpu, 0, 500, 4096).unwrap().key.name(), "fold_staged_rows");
        assert_eq!(plan(Cpu, 0, 500, 4096).unwrap().index("strip_width"), 32);
    }
}
