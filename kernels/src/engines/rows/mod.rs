//! Several folds or scans of each row, of which each may use the totals of those before, and then an output.
//!
//! A row never leaves its work-group, so rows that are few and long are declined.

mod forms;
pub(super) mod staged;

use crate::ir::{Graph, INPUT, OUTPUT, Op, Role, Root, StateVariable, Stream, Type, Yield};
use crate::plan::draft::{Draft, Index::Magic};
use crate::plan::key::{Constant, Template, named};
use crate::plan::packing::{Packing, Spacing, dividing_packet};
use crate::plan::space::{Space, Traversal, points};
use crate::plan::tuning::{CPU_GRAIN, copies_of, floor_power_of_two};
use crate::plan::{AxisSet, Job, MultiPass, Plan, Target};
use forms::{Form, LONG, SIDE_BY_SIDE, SINGLES, VECTORS};
use staged::{Cutting, Rival, StagedRows, state_bytes};
use std::ops::RangeInclusive;

/// One fold or scan of a row.
#[derive(Debug)]
pub struct Stage {
    /// The state of one point.
    pub input: Root,
    /// The operator, on [`LEFT`](crate::ir::LEFT) and [`RIGHT`](crate::ir::RIGHT).
    pub combine: Root,
    /// For later inputs and for the output: the fold of the whole row, or for a scan that up to the point.
    pub total: StateVariable,
}

macro_rules! stages {
    ($($number:literal)*) => {
        [$(Stage {
            input: Root { name: concat!("input", $number), yields: Yield::State },
            combine: Root { name: concat!("combine", $number), yields: Yield::State },
            total: StateVariable { name: concat!("totals.stage", $number) },
        }),*]
    };
}

/// The stages, in order. A graph has the first few.
pub static STAGES: [Stage; 6] = stages!(0 1 2 3 4 5);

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
/// The most states that are folded one after another.
const LONGEST_CHAIN: usize = 64;
/// The most points that a work-item holds if the output repeats a stage's call on each `f64`. A compiler keeps the
/// call's argument and intermediate values for the output, and more than these spill.
const MOST_F64_CALLS: usize = 16;
/// The largest state that is worth exchanging.
const MOST_STATE_BYTES: usize = 64;
/// The lanes of a CPU's fold along a row. What is left of the row is folded one by one.
const CPU_LANES: usize = 32;
/// The least and the most rows that a CPU folds side by side.
const CPU_STRIP: RangeInclusive<usize> = 16..=256;

/// The longest rows that a GPU holds for several stages at full speed: if they are contiguous, and if they lie side by side.
const LONGEST_HELD: usize = 16_384;
const LONGEST_HELD_ACROSS: usize = 768;

/// Whether a second stage finds a row of some length on the chip. A CPU's cache holds any that its arithmetic does not limit.
pub fn stays_on_chip(row_len: usize, is_contiguous: bool, target: &Target) -> bool {
    target.is_cpu() || row_len <= if is_contiguous { LONGEST_HELD } else { LONGEST_HELD_ACROSS }
}

/// The request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FoldRows {
    /// The axes along a row, in row-major order.
    pub axes: AxisSet,
    /// Whether every stage's operands may be swapped.
    pub commutative: bool,
    /// Whether the output runs once for each row, and not at every point.
    pub once_a_row: bool,
    /// The stages that are scans, as a bit for each. Only the staged form has those.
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
        let stages = stages(&job.graph).count();
        draft.constants.extend(named![stages, across, once_a_row = self.once_a_row]);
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

        // The same form within the device's and the compiler's limits, and the packets that a work-item holds.
        let fit = |form: Form| {
            let group_size = target.group_size(form.group_size, state_bytes(graph));
            let copies = 2 * copies_of(graph);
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
            // A GPU that runs this shape has little room for states.
            lanes = if target.unrolls { *CPU_STRIP.start() } else { *CPU_STRIP.end() };
            let columns = space.axis(axis).extent as usize;
            let strip_width =
                floor_power_of_two(rows / target.compute_units).clamp(*CPU_STRIP.start(), lanes);
            let strips = columns.div_ceil(strip_width);
            indices.extend(named![columns, strip_width, strips, strips_magic = Magic(strips)]);
            (groups, steps) = (rows / columns * strips, length);
        } else {
            axis = space.rank() - 1;
            // Lanes take a row's points in turn, which only some operators allow.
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

fn stages(graph: &Graph) -> impl Iterator<Item = &'static Stage> {
    STAGES.iter().take_while(|stage| !graph.root(&stage.input).is_empty())
}

/// The input of each stage. A reduction's or a scan's graph has one.
fn stage_inputs(graph: &Graph) -> impl Iterator<Item = &'static Root> {
    let single = Some(&INPUT).filter(|input| !graph.root(input).is_empty());
    stages(graph).map(|stage| &stage.input).chain(single)
}

/// The streams in memory that some stage reads.
fn held_streams(graph: &Graph) -> Vec<usize> {
    let inputs: Vec<_> =
        stages(graph).flat_map(|stage| graph.root(&stage.input)).copied().collect();
    let loaded = graph.streams_loaded_by(&inputs);
    loaded.filter(|&stream| graph.streams[stream].role == Role::Read).collect()
}

/// Whether a stage and the output call the same function, such as `exp`, on an `f64` that differs from point to point.
fn repeats_f64_call(graph: &Graph) -> bool {
    let calls = |root| {
        graph.nodes_of(root).filter(|node| {
            matches!(node.op, Op::Apply(function) if function.cost(node.ty.family()) > 1)
                && node.ty.real() == Type::F64
                && graph.streams_loaded_by(&node.args).next().is_some()
        })
    };
    let mut in_stages = stages(graph).flat_map(|stage| calls(&stage.input));
    in_stages.any(|call| calls(&OUTPUT).any(|again| again.op == call.op))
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
        job.graph.roots[0].0 = &STAGES[0].input;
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
        let on_gpu = plan(Gpu, 0, 500, 4096).unwrap();
        assert_eq!(
            (on_gpu.constant("across"), on_gpu.groups()),
            (true.into(), 4096 / NARROWEST_STRIP)
        );
        assert_eq!(plan(Cpu, 0, 500, 4096).unwrap().index("strip_width"), 32);
    }
}
