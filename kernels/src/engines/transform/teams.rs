//! Plans transforms for a GPU. A team of work-items holds a line in registers, and exchanges it between passes.

use super::radices::Pass;
use super::{Chain, TEAMS};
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
const BANK_BYTES: usize = 128;
/// The narrowest strip of neighbouring lines that memory delivers at full speed.
const STRIP_BYTES: usize = 64;
/// The most that such a strip should take, so that a compute unit can load one while it transforms another.
const TILE_BYTES: usize = 64 << 10;
/// The most of a line that a work-item holds with registers to spare, and the most that it can hold at all.
const HELD_BYTES: [usize; 2] = [320, 640];
/// The most that a work-group holds, which leaves the rest of a compute unit's registers to work in.
const GROUP_HELD_BYTES: usize = 160 << 10;
/// The most instructions that a link may come to if it is written out for each point that a work-item holds.
const UNROLLED_COST: usize = 4000;

pub(super) fn longest(ty: Type, target: &Target) -> [usize; 2] {
    // Padding takes some of local memory.
    let bytes = target.most_local_bytes();
    [TILE_BYTES.min(bytes * 3 / 4) / STRIP_BYTES, bytes / ty.size()]
}

pub(super) fn plan(job: Job, chain: &Chain<'_>, target: &Target) -> Option<Plan> {
    let across = directions(chain);
    let seating = Seating::new(chain, across.contains(&true), target)?;
    let Seating { team, lines: group_lines, held, pitch } = seating;
    let (space, size, group_size) = (chain.space, chain.ty.size(), team * group_lines);

    let mut constants = chain.constants(1, |transform, pass| {
        named![
            across = across[transform + usize::from(pass.butterflies == pass.done)],
            padding = padding(pass, chain.ty)
        ]
    });
    let link = |root: &&Root| {
        let is_rolled = held * chain.graph.cost_of(root) > UNROLLED_COST;
        Constant::Fields(named![reads_opposite = chain.reads_opposite(root), is_rolled])
    };
    // A small team's stores would each fill only parts of sectors. An exchange mends that, and may be due anyway.
    let run = team * size;
    let is_small = run < BANK_BYTES || (run == BANK_BYTES && chain.reads_opposite(&OUTPUT));
    let is_swept = is_small && across.last() == Some(&false);
    let local_bytes = (group_lines * pitch * size).next_multiple_of(16);
    let exact_architecture = target.needs_exact_architecture(local_bytes);
    constants.append(&mut named![
        links = Constant::List(chain.roots.iter().map(link).collect()),
        is_swept,
        team,
        held,
        pitch,
        local_bytes,
        exact_architecture,
        resident =
            if held * size > HELD_BYTES[0] { 1 } else { (2 * GROUP_SIZE / group_size).max(1) },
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

/// For each link and the output, whether neighbouring work-items should take neighbouring lines rather than points.
fn directions(chain: &Chain<'_>) -> Vec<bool> {
    let (graph, space) = (chain.graph, chain.space);
    let (side, line) = (space.axis(space.outer.len() - 1), &space.inner[0]);
    let vote = |stream: usize| {
        let [beside, along] = [side, line].map(|axis| axis.strides[stream].unsigned_abs());
        let moving = space.axes().filter(|axis| axis.strides[stream] != 0);
        let elements: i64 = moving.map(|axis| axis.extent).product();
        // What is looked up along the line has a position that moves only from line to line.
        let is_across = beside < if along == 0 { 2 } else { along };
        (beside != 0 && (along != 0 || is_across)).then_some((elements, is_across))
    };
    let mut across = false;
    let direction = |root: &&Root| {
        let streams = graph.nodes_of(root).filter_map(|node| match node.op {
            Op::Load(stream) | Op::Store(stream) => Some(stream.into()),
            _ => None,
        });
        across = streams.filter_map(vote).max().map_or(across, |(_, is_across)| is_across);
        across
    };
    chain.roots.iter().map(direction).collect()
}

/// The elements to leave after each finished transform of a pass, so that its writes fall in different banks.
fn padding(pass: &Pass, ty: Type) -> usize {
    let banks = BANK_BYTES / ty.size();
    match pass.done {
        _ if pass.butterflies == pass.done => 0,
        1 => 1 - pass.radix % 2,
        done => (banks - done * (pass.radix - 1) % banks) % banks,
    }
}

/// How a work-group is laid over its lines.
struct Seating {
    team: usize,
    lines: usize,
    /// The most points that a work-item has in any pass.
    held: usize,
    /// The elements from one line to the next in local memory.
    pitch: usize,
}

impl Seating {
    fn new(chain: &Chain<'_>, is_across: bool, target: &Target) -> Option<Self> {
        let (passes, size) = (Vec::from_iter(chain.transforms().flatten()), chain.ty.size());
        let len = chain.request.radices.line_len();
        let slots = |pass: &Pass, team: usize| pass.butterflies.div_ceil(team) * pass.radix;
        let idleness = |&team: &usize| {
            (passes.iter().map(|pass| slots(pass, team) * team).sum::<usize>(), team)
        };
        let full_team = passes.iter().map(|pass| pass.butterflies).min_by_key(idleness)?;
        let padded =
            passes.iter().map(|pass| len + pass.butterflies / pass.done * padding(pass, chain.ty));
        let padded = padded.max()?;

        let (banks, most) = (BANK_BYTES / size, target.max_group_size.min(2 * GROUP_SIZE));
        let seating = |lines: usize| {
            let team = full_team.div_ceil(full_team.div_ceil((most / lines).max(1)));
            let held = passes.iter().map(|pass| slots(pass, team)).max()?;
            // The work-items that reach local memory together then find their lines in different banks.
            let skew = match is_across {
                true => (banks / lines).max(1),
                false => team % banks,
            };
            let pitch = padded + (skew + banks - padded % banks) % banks;
            let fits = lines <= most
                && held * size <= HELD_BYTES[1]
                && lines * team * held * size <= GROUP_HELD_BYTES
                && lines * pitch * size <= target.most_local_bytes();
            fits.then_some(Self { team, lines, held, pitch })
        };
        let usual =
            if passes[0].radix * size > HELD_BYTES[0] / 2 { GROUP_SIZE / 2 } else { GROUP_SIZE };
        let filling = (usual.min(most) / full_team).max(1);
        if !is_across {
            let used = |seating: &Self| {
                let size = seating.team * seating.lines;
                Reverse(8 * size / size.next_multiple_of(SUBGROUP_SIZE))
            };
            return (1..=filling).rev().filter_map(seating).min_by_key(used);
        }
        let (narrowest, widest) = (STRIP_BYTES / size, filling.next_power_of_two().max(banks));
        let widths =
            (0..).map(|halvings| widest >> halvings).take_while(|&lines| lines >= narrowest);
        let tiles = widths.filter(|lines| lines * len * size <= TILE_BYTES).filter_map(seating);
        tiles.min_by_key(|seating| Reverse(seating.team))
    }
}

#[cfg(test)]
mod tests {
    use super::super::{LINKS, Radices, Transform, is_smooth};
    use super::*;
    use crate::plan::KernelShape::Gpu;
    use crate::plan::testing::{hopper, job, target};
    use cluda_hal::Api;

    /// A plan for 100 lines of `f32` pairs, which lie one after another or else side by side.
    fn plan(len: usize, is_across: bool, target: &Target) -> Option<Plan> {
        let [beside, along] = if is_across { [1, 100] } else { [len as i64, 1] };
        let mut job = job(&[(100, [beside; 2]), (len as i64, [along; 2])]);
        job.graph.streams.iter_mut().for_each(|stream| stream.ty = Type::C32);
        job.graph.nodes.iter_mut().for_each(|node| node.ty = Type::C32);
        job.graph.roots[0].0 = &LINKS[0];
        let radices = Radices::new(len, Type::C32, target);
        Transform { axis: 1, radices, circle: None }.plan(job, target).ok()
    }

    #[test]
    fn every_line_that_is_promised_room_has_it_in_either_direction() {
        let target = target(Gpu);
        for len in (2..=longest(Type::C32, &target)[0]).filter(|&len| is_smooth(len)) {
            for is_across in [false, true] {
                let plan = plan(len, is_across, &target).unwrap_or_else(|| panic!("{len}"));
                let [Constant::Number(team), Constant::Number(held)] =
                    ["team", "held"].map(|name| plan.constant(name))
                else {
                    panic!()
                };
                assert!(team * held >= len, "{len}: {plan:?}");
            }
        }
    }

    #[test]
    fn a_line_that_would_spill_registers_is_declined() {
        let target = hopper(Api::Cuda);
        assert!(longest(Type::C32, &target)[1] > 20_480);
        assert!(plan(16_384, false, &target).is_some());
        assert!(plan(20_480, false, &target).is_none());
    }

    #[test]
    fn only_short_lines_are_exchanged_again_to_be_stored() {
        let is_swept =
            |len, is_across| plan(len, is_across, &target(Gpu)).unwrap().constant("is_swept");
        assert_eq!(
            [is_swept(12, false), is_swept(12, true), is_swept(256, false)],
            [true, false, false].map(Constant::from)
        );
    }
}
