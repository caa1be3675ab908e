//! Several folds of each row, of which each may use the totals of those before, and then an output.
//!
//! A row never leaves its work-group, so rows that are few and long are declined.

use crate::ir::{Graph, Role, Root, StateVariable, Stream, Yield, struct_bytes};
use crate::plan::draft::{Draft, Index::Magic};
use crate::plan::key::{Constant, Named, Template, named};
use crate::plan::packing::{Packing, Spacing, dividing_packet};
use crate::plan::space::{Space, Traversal, points};
use crate::plan::tuning::{CPU_GRAIN, GROUP_SIZE, copies_of, floor_power_of_two};
use crate::plan::{Axis, AxisSet, Detour, Job, Plan, Target};
use std::ops::RangeInclusive;

/// One fold of a row.
#[derive(Debug)]
pub struct Stage {
    /// The state of one point.
    pub input: Root,
    /// The operator, on [`LEFT`](crate::ir::LEFT) and [`RIGHT`](crate::ir::RIGHT).
    pub combine: Root,
    /// For later inputs and for the output: the fold of the whole row.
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
static ROWS_SERIAL: Template = Template {
    name: "fold_rows",
    text: concat!(include_str!("roots.cl"), include_str!("rows_serial.cl")),
};

/// A way to lay rows over a GPU's work-group. There are few, because each is a kernel to compile.
#[derive(Clone, Copy)]
struct Form {
    /// The registers in which a work-item holds its part of a row.
    registers: usize,
    group_size: usize,
    largest_team: usize,
    /// The rows that a team loads before it folds any, so that enough loads are in flight.
    batch: usize,
}

/// The form for short rows that move as vectors.
const SHORT: Form = Form { registers: 8, group_size: GROUP_SIZE, largest_team: 32, batch: 1 };
/// The forms for other short rows. A team stores an element for each member at once, so a small one with a long row
/// would write memory in slivers.
const SHORT_UNALIGNED: [Form; 2] = [
    Form { registers: 4, group_size: GROUP_SIZE, largest_team: 8, batch: 2 },
    Form { registers: 8, group_size: GROUP_SIZE, largest_team: 16, batch: 2 },
];
/// The forms that hold longer ones. The first also reads those again that none can hold.
const LONG: [Form; 3] = [
    Form { registers: 32, group_size: GROUP_SIZE, largest_team: GROUP_SIZE, batch: 1 },
    Form { registers: 64, group_size: GROUP_SIZE, largest_team: GROUP_SIZE, batch: 1 },
    Form { registers: 64, group_size: 2 * GROUP_SIZE, largest_team: 2 * GROUP_SIZE, batch: 1 },
];
/// The most rounds of loads that a team takes over its row, if there are too few rows to fill the device.
const MOST_IDLE_ROUNDS: usize = 4;
/// The fewest rows that a work-group takes if they lie side by side in memory.
const NARROWEST_STRIP: usize = 16;
/// The most states that are folded one after another.
const LONGEST_CHAIN: usize = 64;
/// The largest state that is worth exchanging.
const MOST_STATE_BYTES: usize = 64;
/// The lanes of a CPU's fold along a row. What is left of the row is folded one by one.
const CPU_LANES: usize = 32;
/// The least and the most rows that a CPU folds side by side.
const CPU_STRIP: RangeInclusive<usize> = 16..=256;

/// The request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FoldRows {
    /// The axes along a row, in row-major order.
    pub axes: AxisSet,
    /// Whether every stage's operands may be swapped.
    pub commutative: bool,
    /// Whether the output runs once for each row, and not at every point.
    pub once_a_row: bool,
}

impl FoldRows {
    pub(super) fn plan(self, job: Job, target: &Target) -> Result<Plan, Detour> {
        if widest_state(&job.graph) > MOST_STATE_BYTES {
            return Err(Detour::Decline);
        }
        let leader = job.leader();
        let traversal = if self.commutative { Traversal::Free } else { Traversal::RowMajor };
        let mut space = job.space(self.axes, traversal, leader);
        let across = space.runs_across(leader);
        if space.outer.is_empty() {
            // A single row needs no kernel of its own.
            space.outer.push(Axis { extent: 1, strides: vec![0; job.origins.len()].into() });
        }
        let constants =
            named![stages = stages(&job.graph).count(), across, once_a_row = self.once_a_row];
        let draft = match target.is_cpu() {
            true => self.draft_serial(&job.graph, &space, target, across, constants),
            false => self.draft_teams(&job.graph, &space, target, across, constants),
        };
        Ok(draft.ok_or(Detour::Decline)?.finish(job, &space, target))
    }

    fn draft_teams(
        self,
        graph: &Graph,
        space: &Space,
        target: &Target,
        across: bool,
        mut constants: Named<Constant>,
    ) -> Option<Draft> {
        let (rows, length) = (points(&space.outer), points(&space.inner));
        let packing = whole_vectors(graph, space, target, across);
        let packets = length / packing.len;
        let held = held_streams(graph);
        let point_registers: usize =
            held.iter().map(|&stream| graph.streams[stream].ty.size().div_ceil(4)).sum();

        // The same form within the device's and the compiler's limits, and the packets that a work-item holds.
        let fit = |form: Form| {
            let group_size = target.group_size(form.group_size, widest_state(graph));
            let copies = 2 * copies_of(graph);
            let items = (form.registers / point_registers.max(1)).min(copies);
            let strip = if across { NARROWEST_STRIP } else { 1 };
            let largest_team = form.largest_team.min(group_size / strip);
            let batch = form.batch.min(floor_power_of_two(copies / items.max(1)));
            (
                Form { group_size, largest_team, batch, ..form },
                floor_power_of_two(items / packing.len),
            )
        };
        let short = if packing.len > 1 { &[SHORT][..] } else { &SHORT_UNALIGNED };
        let mut forms = short.iter().copied().chain(LONG).map(fit);
        let holding = forms.find(|(form, slots)| slots * form.largest_team >= packets);
        let (Form { group_size, largest_team, batch, .. }, slots) =
            holding.unwrap_or_else(|| fit(LONG[0]));
        let team = packets.div_ceil(slots).next_power_of_two().min(largest_team);
        let groups = rows.div_ceil(batch * group_size / team);
        let most_rounds =
            if groups < target.compute_units { MOST_IDLE_ROUNDS } else { LONGEST_CHAIN };
        if packets > most_rounds * slots * team {
            return None;
        }
        constants.extend(named![
            slots,
            batch,
            is_held = holding.is_some(),
            held_streams = Constant::Numbers(held),
            state_words = widest_state(graph).div_ceil(4),
            commutative = self.commutative,
        ]);
        Some(Draft {
            template: &ROWS,
            constants,
            indices: named![rows, packets, team_bits = team.ilog2() as usize],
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
        mut constants: Named<Constant>,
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
        constants.extend(named![block = LONGEST_CHAIN]);
        Some(Draft {
            template: &ROWS_SERIAL,
            constants,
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

/// An upper bound on the size of any stage's state.
fn widest_state(graph: &Graph) -> usize {
    stages(graph).map(|stage| struct_bytes(graph.types(&stage.input))).max().unwrap_or(0)
}

/// The streams in memory that some stage reads.
fn held_streams(graph: &Graph) -> Vec<usize> {
    let inputs: Vec<_> =
        stages(graph).flat_map(|stage| graph.root(&stage.input)).copied().collect();
    let loaded = graph.streams_loaded_by(&inputs);
    loaded.filter(|&stream| graph.streams[stream].role == Role::Read).collect()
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

    fn plan(shape: KernelShape, axis: usize, rows: i64, columns: i64) -> Result<Plan, Detour> {
        let mut job = job(&[(rows, [columns; 2]), (columns, [1; 2])]);
        job.graph.roots[0].0 = &STAGES[0].input;
        FoldRows { axes: AxisSet::only(axis), commutative: true, once_a_row: false }
            .plan(job, &target(shape))
    }

    #[test]
    fn five_kernels_hold_every_row_of_up_to_8192_points_and_two_more_to_16384() {
        let mut keys = HashSet::new();
        let mut add = |length: i64| {
            let plan = plan(Gpu, 1, 1 + length % 3, length).unwrap();
            let Constant::Number(slots) = plan.constant("slots") else { panic!() };
            assert_eq!(plan.constant("is_held"), true.into());
            assert!(slots << plan.index("team_bits") >= plan.index("packets"));
            keys.insert(plan.key);
            keys.len()
        };
        assert_eq!((2..=8192).map(&mut add).max(), Some(5));
        assert_eq!((8193..=16_384).map(&mut add).max(), Some(7));
    }

    #[test]
    fn long_rows_are_read_again_unless_they_are_few() {
        assert_eq!(plan(Gpu, 1, 1000, 131_072).unwrap().constant("is_held"), false.into());
        for shape in [Gpu, Cpu] {
            assert_eq!(plan(shape, 1, 2, 131_072).unwrap_err(), Detour::Decline);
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
