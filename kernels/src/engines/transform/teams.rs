//! Plans transforms for a GPU. A team of work-items holds a line in registers, and exchanges it through local memory
//! between passes. The planner sizes the teams, coalesces their loads and stores, and pads local memory against bank
//! conflicts.

use super::radices::Pass;
use super::{Chain, LongestLines, TEAMS};
use crate::ir::{OUTPUT, Op, Root, Type};
use crate::plan::draft::Draft;
use crate::plan::key::{Constant, named};
use crate::plan::packing::Packing;
use crate::plan::space::points;
use crate::plan::target::SUBGROUP_SIZE;
use crate::plan::tuning::GROUP_SIZE;
use crate::plan::{Job, Plan, Target};
use std::cmp::Reverse;

/// The bytes across all the banks of local memory, which is also a line of the cache.
const BANK_ROW_BYTES: usize = 128;
/// Where lines lie side by side, a work-group takes a strip of them. Memory delivers no narrower strip at full speed.
const MIN_STRIP_WIDTH_BYTES: usize = 64;
/// The most that a whole strip should take, so that a compute unit can load one while it transforms another.
const MAX_STRIP_BYTES: usize = 64 << 10;
/// The most of a line that a work-item can hold and still have registers to spare.
const LIGHT_ITEM_BYTES: usize = 320;
/// The most of a line that a work-item can hold at all.
const MAX_ITEM_BYTES: usize = 640;
/// The most that a work-group holds, which leaves the rest of a compute unit's registers to work in.
const MAX_GROUP_BYTES: usize = 160 << 10;
/// The most instructions that a prologue or an epilogue may come to when it is unrolled over a work-item's points.
const MAX_UNROLLED_INSTRUCTIONS: usize = 4000;

pub(super) fn longest(ty: Type, target: &Target) -> LongestLines {
    let local_bytes = target.most_local_bytes();
    // Padding takes up to a quarter of local memory.
    let strip_bytes = MAX_STRIP_BYTES.min(local_bytes * 3 / 4);
    LongestLines {
        in_any_layout: strip_bytes / MIN_STRIP_WIDTH_BYTES,
        at_best: local_bytes / ty.size(),
    }
}

pub(super) fn plan(job: Job, chain: &Chain<'_>, target: &Target) -> Option<Plan> {
    let mappings = mappings(chain);
    let Teams { team_size, group_lines, item_points, pitch } =
        Teams::new(chain, &mappings, target)?;
    let (space, point_bytes, group_size) = (chain.space, chain.ty.size(), team_size * group_lines);

    // A small team's stores would each fill only part of a cache line. The work-group avoids that by staging the results in
    // local memory, which costs nothing more if the epilogue reads opposite frequencies from there anyway.
    let team_bytes = team_size * point_bytes;
    let is_small = team_bytes < BANK_ROW_BYTES
        || (team_bytes == BANK_ROW_BYTES && chain.reads_opposite(&OUTPUT));
    let stores_by_group = is_small && mappings.last() == Some(&Mapping::AlongLine);

    let of_root = |root: &Root| {
        let is_large = item_points * chain.graph.cost_of(root) > MAX_UNROLLED_INSTRUCTIONS;
        Constant::Fields(named![
            reads_opposite = chain.reads_opposite(root),
            unrolling = if is_large { "ROLLED" } else { "UNROLL" },
        ])
    };
    let of_transform = |number: usize| {
        let reader = chain.roots[number + 1];
        named![
            prologue = of_root(chain.roots[number]),
            is_staged = chain.reads_opposite(reader) || (*reader == OUTPUT && stores_by_group),
        ]
    };
    let of_pass = |transform: usize, pass: &Pass| {
        named![
            // The last exchange of a transform changes over to the mapping of what reads its result: the next prologue,
            // or the epilogue. A transform of one pass has no exchange, so it loads by that mapping too.
            mapping = mappings[transform + usize::from(pass.is_last())].name(),
            padding = padding(pass, chain.ty),
            item_points = item_points_in(pass, team_size),
        ]
    };
    let local_bytes = (group_lines * pitch * point_bytes).next_multiple_of(16);
    let is_light = item_points * point_bytes <= LIGHT_ITEM_BYTES;
    let mut constants = chain.constants(1, of_transform, of_pass);
    constants.append(&mut named![
        epilogue = of_root(&OUTPUT),
        stores_by_group,
        team_size,
        item_points,
        pitch,
        local_bytes,
        exact_architecture = target.needs_exact_architecture(local_bytes),
        // A light kernel aims at two work-groups of the usual size, or 512 work-items, on each compute unit.
        resident_groups = if is_light { (2 * GROUP_SIZE / group_size).max(1) } else { 1 },
    ]);
    let lines = points(&space.outer);
    let draft = Draft {
        template: &TEAMS,
        constants,
        indices: named![lines, fine_bits = chain.fine_bits()],
        packing: Packing::new(chain.graph, space, target, (space.rank() - 1, 1), None),
        groups: lines.div_ceil(group_lines),
        group_size,
        status_tiles: None,
    };
    Some(draft.finish(job, space, target).with_local_memory(local_bytes, target))
}

/// What neighbouring work-items take. Their accesses are coalesced if it is what lies side by side in memory.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mapping {
    /// Neighbouring points of one line.
    AlongLine,
    /// The same point of neighbouring lines.
    AcrossLines,
}

impl Mapping {
    /// How the name of its function in `teams.cl` ends.
    fn name(self) -> &'static str {
        match self {
            Self::AlongLine => "along_line",
            Self::AcrossLines => "across_lines",
        }
    }
}

/// The mapping for each prologue and for the epilogue: the one that suits the largest operand that it loads or stores. If
/// no operand has a preference, the previous mapping stays.
fn mappings(chain: &Chain<'_>) -> Vec<Mapping> {
    let (graph, space) = (chain.graph, chain.space);
    let (across_axis, along_axis) = (space.axis(space.outer.len() - 1), &space.inner[0]);
    // A stream's number of elements, and the mapping that suits it.
    let preference = |stream: usize| {
        let line_stride = across_axis.strides[stream].unsigned_abs();
        let point_stride = along_axis.strides[stream].unsigned_abs();
        let mapping = match (line_stride, point_stride) {
            (0, _) => return None,
            // An operand that is gathered along the line has a stream of offsets, which moves only from line to line.
            (1, 0) => Mapping::AcrossLines,
            (_, 0) => return None,
            _ if line_stride < point_stride => Mapping::AcrossLines,
            _ => Mapping::AlongLine,
        };
        let moving = space.axes().filter(|axis| axis.strides[stream] != 0);
        Some((moving.map(|axis| axis.extent).product::<i64>(), mapping))
    };
    let mut current = Mapping::AlongLine;
    let mapping_of = |root: &&Root| {
        let streams = graph.nodes_of(root).filter_map(|node| match node.op {
            Op::Load(stream) | Op::Store(stream) => Some(stream.into()),
            _ => None,
        });
        current = streams.filter_map(preference).max().map_or(current, |(_, mapping)| mapping);
        current
    };
    chain.roots.iter().map(mapping_of).collect()
}

/// The points that a work-item holds in a pass: those of one butterfly for each of its turns.
fn item_points_in(pass: &Pass, team_size: usize) -> usize {
    pass.butterflies.div_ceil(team_size) * pass.radix
}

/// The points to leave empty in local memory after each sub-transform that a pass makes, so that neighbouring work-items
/// write to different banks.
fn padding(pass: &Pass, ty: Type) -> usize {
    let bank_row = BANK_ROW_BYTES / ty.size();
    match pass.sub_len {
        // No exchange follows.
        _ if pass.is_last() => 0,
        // Neighbours write `radix + padding` apart, which must be odd.
        1 => 1 - pass.radix % 2,
        // Runs of `sub_len` neighbours write side by side. Each run must start in the bank after the previous run's last.
        sub_len => (bank_row - sub_len * (pass.radix - 1) % bank_row) % bank_row,
    }
}

/// How a work-group is divided into teams, each of which has one line.
struct Teams {
    team_size: usize,
    group_lines: usize,
    /// The most points that a work-item holds in any pass.
    item_points: usize,
    /// The points from one line to the next in local memory.
    pitch: usize,
}

impl Teams {
    /// The best division, unless a line does not fit in registers or in local memory.
    fn new(chain: &Chain<'_>, mappings: &[Mapping], target: &Target) -> Option<Self> {
        let passes = Vec::from_iter(chain.transforms().flatten());
        let (len, point_bytes) = (chain.request.radices.line_len(), chain.ty.size());
        let takes_strips = mappings.contains(&Mapping::AcrossLines);
        let bank_row = BANK_ROW_BYTES / point_bytes;
        let max_group_size = target.max_group_size.min(2 * GROUP_SIZE);

        // Ideally a team has a work-item for each butterfly of some pass: the one that leaves the fewest idle in the others.
        let points_with_idle = |team_size: usize| -> usize {
            passes.iter().map(|pass| item_points_in(pass, team_size) * team_size).sum()
        };
        let sizes = passes.iter().map(|pass| pass.butterflies);
        let ideal_size = sizes.min_by_key(|&size| (points_with_idle(size), size))?;
        let with_padding = |pass: &Pass| len + pass.remaining() * padding(pass, chain.ty);
        let padded_len = passes.iter().map(with_padding).max()?;

        let with_lines = |group_lines: usize| {
            // If the work-group is too small for ideal teams, each work-item takes several turns.
            let turns = ideal_size.div_ceil((max_group_size / group_lines).max(1));
            let team_size = ideal_size.div_ceil(turns);
            let item_points = passes.iter().map(|pass| item_points_in(pass, team_size)).max()?;
            // Each line starts this many points further round the banks than the previous one, so that the lines of a subgroup do not conflict.
            let skew =
                if takes_strips { (bank_row / group_lines).max(1) } else { team_size % bank_row };
            let pitch = padded_len + (skew + bank_row - padded_len % bank_row) % bank_row;
            let fits = group_lines <= max_group_size
                && item_points * point_bytes <= MAX_ITEM_BYTES
                && group_lines * team_size * item_points * point_bytes <= MAX_GROUP_BYTES
                && group_lines * pitch * point_bytes <= target.most_local_bytes();
            fits.then_some(Self { team_size, group_lines, item_points, pitch })
        };
        let has_large_radix = passes[0].radix * point_bytes > LIGHT_ITEM_BYTES / 2;
        let usual_group_size = if has_large_radix { GROUP_SIZE / 2 } else { GROUP_SIZE };
        let usual_lines = (usual_group_size.min(max_group_size) / ideal_size).max(1);

        if takes_strips {
            // Take the widest strip among those that have the largest teams.
            let widest = usual_lines.next_power_of_two().max(bank_row);
            let widths = (0..)
                .map(|halvings| widest >> halvings)
                .take_while(|&lines| lines >= MIN_STRIP_WIDTH_BYTES / point_bytes)
                .filter(|lines| lines * len * point_bytes <= MAX_STRIP_BYTES);
            widths.filter_map(with_lines).min_by_key(|teams| Reverse(teams.team_size))
        } else {
            // Take the most lines among those that best fill whole subgroups, counted in eighths.
            let eighths_filled = |teams: &Self| {
                let group_size = teams.team_size * teams.group_lines;
                8 * group_size / group_size.next_multiple_of(SUBGROUP_SIZE)
            };
            let choices = (1..=usual_lines).rev().filter_map(with_lines);
            choices.min_by_key(|teams| Reverse(eighths_filled(teams)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::{PROLOGUES, Radices, Transform, is_smooth};
    use super::Mapping::{AcrossLines, AlongLine};
    use super::*;
    use crate::plan::KernelShape::Gpu;
    use crate::plan::testing::{hopper, job, target};
    use cluda_hal::Api;

    /// A plan for 100 lines of `f32` pairs, which lie in memory as suits a mapping.
    fn plan(len: usize, mapping: Mapping, target: &Target) -> Option<Plan> {
        let [beside, along] = if mapping == AcrossLines { [1, 100] } else { [len as i64, 1] };
        let mut job = job(&[(100, [beside; 2]), (len as i64, [along; 2])]);
        job.graph.streams.iter_mut().for_each(|stream| stream.ty = Type::C32);
        job.graph.nodes.iter_mut().for_each(|node| node.ty = Type::C32);
        job.graph.roots[0].0 = &PROLOGUES[0];
        let radices = Radices::new(len, Type::C32, target);
        Transform { axis: 1, radices, four_step_table: None }.plan(job, target).ok()
    }

    #[test]
    fn every_line_that_is_promised_to_fit_does_so_in_either_layout() {
        let target = target(Gpu);
        for len in (2..=longest(Type::C32, &target).in_any_layout).filter(|&len| is_smooth(len)) {
            for mapping in [AlongLine, AcrossLines] {
                let plan = plan(len, mapping, &target).unwrap_or_else(|| panic!("{len}"));
                let [Constant::Number(team_size), Constant::Number(item_points)] =
                    ["team_size", "item_points"].map(|name| plan.constant(name))
                else {
                    panic!()
                };
                assert!(team_size * item_points >= len, "{len}: {plan:?}");
            }
        }
    }

    #[test]
    fn a_line_that_would_spill_registers_is_declined() {
        let target = hopper(Api::Cuda);
        assert!(longest(Type::C32, &target).at_best > 20_480);
        assert!(plan(16_384, AlongLine, &target).is_some());
        assert!(plan(20_480, AlongLine, &target).is_none());
    }

    #[test]
    fn only_short_lines_are_exchanged_again_to_be_stored() {
        let stores_by_group =
            |len, mapping| plan(len, mapping, &target(Gpu)).unwrap().constant("stores_by_group");
        assert_eq!(
            [
                stores_by_group(12, AlongLine),
                stores_by_group(12, AcrossLines),
                stores_by_group(256, AlongLine)
            ],
            [true, false, false].map(Constant::from)
        );
    }
}
