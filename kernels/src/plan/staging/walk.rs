//! Walks over a tile, for `blocks/walk.cl`: some nested loops, whose points are dealt out to a work-group's work-items.
//!
//! Finding a point from its number takes a division for each loop. So a work-item that moves an operand finds one
//! point, its *stop*, and then *sweeps* along one loop from there, at a stride that leaves the points between to its
//! neighbours.

use crate::plan::draft::Index;
use crate::plan::key::{Constant, Named, named};
use crate::plan::target::SUBGROUP_SIZE;

/// Finding a stop takes as long as this many steps of a sweep.
const STOP_STEPS: usize = 3;

/// One loop of a walk.
#[derive(Clone, Copy)]
pub(super) struct Loop {
    pub(super) axis: usize,
    /// The points that it covers.
    pub(super) len: usize,
    /// If the last tile along some axis has fewer points in this loop: that axis, and how many fewer.
    pub(super) shortfall: Option<(usize, usize)>,
    /// The points of each of its turns, if it takes them in blocks.
    pub(super) block: Option<usize>,
    /// How many stops it has.
    pub(super) turns: usize,
    pub(super) is_swept: bool,
}

impl Loop {
    pub(super) fn new(axis: usize, len: usize, shortfall: Option<(usize, usize)>) -> Self {
        Self { axis, len, shortfall, block: None, turns: len, is_swept: false }
    }
}

/// Chooses the loop to sweep along, so that a work-group takes the fewest steps and a subgroup's lanes stay neighbours
/// in memory. Gives the stride of the sweep, which takes `batch` steps at a time.
pub(super) fn sweep(loops: &mut [Loop], group_size: usize, batch: usize) -> usize {
    let all: usize = loops.iter().map(|own| own.turns).product();
    let choices = (0..loops.len()).flat_map(|swept| {
        let (len, faster) =
            (loops[swept].turns, loops[..swept].iter().map(|own| own.turns).product::<usize>());
        let fewest = SUBGROUP_SIZE.min(group_size).div_ceil(faster).min(len);
        let others = all / len;
        // The most stops that fit in each number of rounds.
        (1..=others.div_ceil(group_size) + 3).map(move |rounds| {
            let stops = (rounds * group_size / others).clamp(fewest, len);
            let steps = len.div_ceil(stops).next_multiple_of(batch);
            ((stops * others).div_ceil(group_size) * (STOP_STEPS + steps), swept, stops)
        })
    });
    let (_, swept, stops) = match group_size {
        1 => (0, 0, 1),
        _ => choices.min().expect("a walk has a loop"),
    };
    (loops[swept].turns, loops[swept].is_swept) = (stops, true);
    stops * loops[swept].block.unwrap_or(1)
}

/// Passes a number to a kernel, and gives the name that it has there.
pub(super) fn pass(
    indices: &mut Named<Index>,
    prefix: &'static str,
    value: impl Into<Index>,
) -> Constant {
    indices.push((prefix, value.into()));
    Constant::Index(prefix, indices.len() - 1)
}

/// A walk as the template takes it, from the fastest loop on.
pub(super) fn describe(loops: &[Loop], indices: &mut Named<Index>) -> Constant {
    let kept = loops.iter().filter(|own| own.len > 1 || own.block.is_some() || own.is_swept);
    let described = kept.map(|&Loop { axis, len, shortfall, block, turns, is_swept }| {
        let mut fields = named![axis, is_swept, len = pass(indices, "length_", len)];
        if let Some((cut_axis, points)) = shortfall {
            fields.extend(named![cut_axis, shortfall = pass(indices, "shortfall_", points)]);
        }
        if let Some(block) = block {
            fields.extend(named![block]);
        }
        if turns > 1 {
            let reciprocal = ((1u64 << 32) / turns as u64 + 1) as usize;
            fields.extend(named![
                turns = pass(indices, "turns_", turns),
                reciprocal = pass(indices, "reciprocal_", reciprocal)
            ]);
        }
        Constant::Fields(fields)
    });
    let described = Constant::List(described.collect());
    let visits: usize = loops.iter().map(|own| own.turns).product();
    Constant::Fields(named![loops = described, visits = pass(indices, "visits_", visits)])
}
