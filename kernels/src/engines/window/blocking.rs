//! Register blocking: chooses the core that folds the windows, and the *block* of neighbouring results that one
//! work-item computes. The results of a block share their loads.

use super::{FAR, FoldWindows, PICK, QUICK_STEP};
use crate::ir::{COMBINE, Graph, INPUT, OUTPUT, Type};
use crate::plan::key::{Constant, named};
use crate::plan::space::{Space, points};
use crate::plan::staging::{Slide, Staged, Staging};
use crate::plan::target::SUBGROUP_SIZE;
use crate::plan::tuning::GROUP_SIZE;
use crate::plan::{Job, Target};

/// The longest window that is rolled within one tile. Each block folds the middle of its windows afresh, so a longer
/// window is quicker as [`FoldWindows::Long`].
pub const LONGEST_WINDOW: usize = 128;
/// The most points that the direct core folds one after another.
const MOST_TAPS: usize = 512;
/// The block lengths that a GPU uses. They are odd, so that neighbouring work-items start in different banks.
const BLOCKS: [usize; 4] = [15, 7, 3, 1];
/// The block length that fills a CPU's vector registers.
const CPU_BLOCK: usize = 64;
/// The shortest axis along which a CPU's block lies.
const SHORTEST_IN_LANES: usize = 16;
/// The registers for a block's states in the direct core.
const DIRECT_WORDS: usize = 32;
/// The same in the rolling core.
const ROLLING_WORDS: usize = 64;
/// The most instructions that are unrolled for a block.
const BLOCK_INSTRUCTIONS: usize = 1024;
/// The most taps of a window that are unrolled for each result.
const MOST_UNROLLED: usize = 16;
/// The same for all pairs.
const PAIRS_UNROLLED: usize = 4;
/// The greatest depth at which a tile holds a product whole, and the longest side of a product that a block lies along.
const LONGEST_TINY: usize = 16;
/// How much of each row a tile of a deeper product holds.
const THIN_TILE_BYTES: usize = 128;
/// How often each operand's element must be used for a fold to count as one over all pairs.
const FEWEST_USES: usize = 16;
/// The length of such a fold's tile along the folded axis.
const PAIRS_TILE: std::ops::RangeInclusive<usize> = 16..=128;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Core {
    /// `direct.cl`, on whole windows.
    Direct,
    /// `direct.cl`, on one tile after another along the folded axis. It serves all pairs and thin products.
    Streaming,
    /// `rolling.cl`. `middle_start` is the first point of a window's middle that the core has to fold itself.
    Rolling { middle_start: usize },
    /// `gathering.cl`.
    Gathering,
}

pub(super) struct Blocking {
    pub(super) core: Core,
    /// The axis along which a block's results lie, and their number.
    pub(super) axis: usize,
    pub(super) len: usize,
    /// The points of a tile along the last inner axis.
    pub(super) window_len: usize,
    /// How many of those points are unrolled.
    taps: usize,
    /// How the windows overlap along the last inner axis, if the block lies along the axis that numbers them.
    slide: Option<Slide>,
    state_words: usize,
}

/// The results that the rolling core takes at once, for a state of these fields.
pub fn rolling_block(state: impl IntoIterator<Item = Type>) -> usize {
    let words = words(state);
    BLOCKS.into_iter().find(|block| block * words <= ROLLING_WORDS).unwrap_or(1).max(3)
}

fn words(fields: impl IntoIterator<Item = Type>) -> usize {
    fields.into_iter().map(|ty| ty.size().div_ceil(4)).sum()
}

impl Blocking {
    /// The best core and block for a job, if the job suits the engine.
    pub(super) fn choose(
        job: &Job,
        space: &Space,
        (staging, slides): (&Staging<'_>, &[Slide]),
        request: Option<FoldWindows>,
        target: &Target,
    ) -> Option<Self> {
        let (graph, last) = (&job.graph, space.rank() - 1);
        let slide = slides.iter().copied().find(|slide| slide.within == last);
        let length = points(&space.inner);
        let rolling = |middle_start| Self::rolling(graph, space, slide?, middle_start);
        match request {
            Some(FoldWindows::Long { across, remainder, .. }) => {
                let is_asked =
                    |own: &Self| *space.axis(own.axis) == job.axes[across] && own.len == length;
                rolling(length - remainder).filter(is_asked)
            }
            Some(FoldWindows::Picked { .. }) => {
                Self::sliding(Core::Gathering, graph, space, (staging, slide?), target)
            }
            None if slide.is_some() => {
                let rolled = rolling(rolling_block(graph.state()) + 1);
                let rolled = rolled.filter(|own| (own.len + 1..=LONGEST_WINDOW).contains(&length));
                let direct =
                    || Self::sliding(Core::Direct, graph, space, (staging, slide?), target);
                rolled.or_else(direct).filter(|_| length <= MOST_TAPS)
            }
            None if target.is_cpu() || space.inner.len() > 1 => None,
            None if length <= LONGEST_TINY => Self::thin_product(graph, space, staging),
            None => Self::all_pairs(graph, space, staging, target)
                .or_else(|| Self::thin_product(graph, space, staging)),
        }
    }

    /// The rolling core, if a point has the same state in every window that holds it.
    fn rolling(graph: &Graph, space: &Space, slide: Slide, middle_start: usize) -> Option<Self> {
        let inputs = [graph.root(&INPUT), graph.root(&FAR)].concat();
        let streams = Vec::from_iter(graph.streams_loaded_by(&inputs));
        (slide.step == 1 && space.inner.len() == 1 && slide.holds(space, &streams)).then(|| Self {
            core: Core::Rolling { middle_start },
            axis: slide.across,
            len: rolling_block(graph.state()),
            window_len: points(&space.inner),
            taps: 1,
            slide: Some(slide),
            state_words: words(graph.state()),
        })
    }

    /// A core that takes in each point of each window. A GPU's block lies along the slide, and a CPU's along memory.
    fn sliding(
        core: Core,
        graph: &Graph,
        space: &Space,
        (staging, slide): (&Staging<'_>, Slide),
        target: &Target,
    ) -> Option<Self> {
        let window_len = space.axis(slide.within).extent as usize;
        // Of the unroll factors near the limit, this one takes the fewest loop iterations, counting the taps that are
        // left over.
        let rounds =
            |most| (most / 2..=most).min_by_key(|taps| window_len / taps + window_len % taps);
        let taps = if core == Core::Gathering || window_len <= MOST_UNROLLED + 1 {
            window_len
        } else {
            rounds(MOST_UNROLLED)?
        };
        let own = Self::new(core, graph, space, (slide.across, window_len, taps));
        if !target.is_cpu() {
            let len = own.len.min(BLOCKS[(slide.step.ilog2() as usize).min(BLOCKS.len() - 1)]);
            return Some(Self { len, slide: Some(slide), ..own });
        }
        let extents = staging.extents();
        let is_long =
            |&axis: &usize| axis < space.outer.len() && extents[axis] >= SHORTEST_IN_LANES;
        let axis = staging.memory_order().into_iter().find(is_long).unwrap_or(slide.across);
        let len =
            if target.unrolls { own.len } else { CPU_BLOCK.min(extents[axis].next_power_of_two()) };
        Some(Self { axis, len, ..own })
    }

    /// The blocking of a product with a short side. The block lies along that side, over which a large factor is
    /// broadcast.
    fn thin_product(graph: &Graph, space: &Space, staging: &Staging<'_>) -> Option<Self> {
        let extents = staging.extents();
        let sides = (0..space.outer.len()).filter(|&axis| {
            (2..=LONGEST_TINY).contains(&extents[axis]) && staging.reuses_along(axis)
        });
        let (axis, depth) = (sides.max_by_key(|&axis| extents[axis])?, points(&space.inner));
        if depth <= LONGEST_TINY {
            return Some(Self::new(Core::Direct, graph, space, (axis, depth, depth)));
        }
        let window_len = THIN_TILE_BYTES / graph.element_sizes().max().unwrap_or(1).max(4);
        let own =
            Self::new(Core::Streaming, graph, space, (axis, window_len.min(depth), PAIRS_UNROLLED));
        graph.root(&QUICK_STEP).is_empty().then_some(own)
    }

    /// The blocking of a fold over all pairs. The block lies along the longest axis over which an operand is broadcast.
    /// Tiles are shortened along the folded axis until there are enough to fill the device.
    fn all_pairs(
        graph: &Graph,
        space: &Space,
        staging: &Staging<'_>,
        target: &Target,
    ) -> Option<Self> {
        let (extents, length) = (staging.extents(), points(&space.inner));
        let size = points(&space.outer) * length;
        let axes = (0..space.outer.len()).filter(|&axis| staging.reuses_along(axis));
        let axis = axes
            .max_by_key(|&axis| extents[axis])
            .filter(|_| size / staging.elements() >= FEWEST_USES)?;
        let own = Self::new(Core::Streaming, graph, space, (axis, length, PAIRS_UNROLLED));
        let filling = size / (own.len * GROUP_SIZE * super::GROUPS_PER_UNIT * target.compute_units);
        let window_len =
            filling.clamp(*PAIRS_TILE.start(), *PAIRS_TILE.end()).next_multiple_of(PAIRS_UNROLLED);
        (filling > 0 && graph.root(&QUICK_STEP).is_empty())
            .then_some(Self { window_len: window_len.min(length), ..own })
    }

    /// The longest block along an axis that the registers hold, and that compiles quickly. A short axis is cut evenly.
    fn new(
        core: Core,
        graph: &Graph,
        space: &Space,
        (axis, window_len, taps): (usize, usize, usize),
    ) -> Self {
        let is_quick = !graph.root(&QUICK_STEP).is_empty();
        let state_words = words(graph.state().take(if is_quick { 1 } else { usize::MAX }));
        let each_result = match core {
            Core::Gathering => graph.cost_of(&PICK),
            Core::Streaming => taps * (graph.cost_of(&INPUT) + graph.cost_of(&COMBINE)) / 2,
            _ if is_quick => taps * state_words,
            _ => taps * graph.cost_of(&COMBINE).div_ceil(2),
        };
        let instructions = each_result + graph.cost_of(&OUTPUT) / 2;
        let most = (DIRECT_WORDS / state_words).min(BLOCK_INSTRUCTIONS / instructions.max(1));
        let longest = BLOCKS.into_iter().find(|&block| block <= most).unwrap_or(1);
        let extent = space.axis(axis).extent as usize;
        let len =
            if extent < 4 * longest { extent.div_ceil(extent.div_ceil(longest)) } else { longest };
        Self { core, axis, len, window_len, taps, slide: None, state_words }
    }

    /// The size of a work-group. A kernel that is bound by arithmetic has fewer work-items, so that each has more tasks
    /// over which to spread the cost of finding its place in the tile.
    pub(super) fn group_size(&self, graph: &Graph) -> usize {
        let is_heavy = match self.core {
            Core::Direct => !graph.root(&QUICK_STEP).is_empty() || self.state_words > 2,
            Core::Rolling { .. } => self.state_words > 2,
            Core::Streaming | Core::Gathering => true,
        };
        if is_heavy { GROUP_SIZE / 2 } else { GROUP_SIZE }
    }

    /// Where in a tile each lane of the first subgroup starts, if tasks are numbered along the axes in an order.
    pub(super) fn lanes(&self, tile: &[usize], order: &[usize]) -> Vec<Vec<usize>> {
        let start = |mut task: usize| {
            let mut point = vec![0; tile.len()];
            for &axis in order {
                let step = if axis == self.axis { self.len } else { 1 };
                let count = tile[axis] / step;
                (point[axis], task) = (task % count * step, task / count);
            }
            point
        };
        (0..SUBGROUP_SIZE).map(start).collect()
    }

    /// About how often the core reads each element.
    pub(super) fn reads(&self, space: &Space) -> f64 {
        1.0 + points(&space.inner) as f64 / self.len as f64
    }

    /// Adds the constants and the indices of the core.
    pub(super) fn describe(
        &self,
        staged: &mut Staged,
        space: &Space,
        order: &[usize],
        target: &Target,
    ) {
        let task_walk = staged.walk(order, Some((self.axis, self.len)));
        let streams = 0..staged.space().origins.len();
        let slides = |&stream: &usize| {
            self.slide.is_some_and(|slide| slide.holds(staged.space(), &[stream]))
        };
        let sliding_streams = Constant::Numbers(streams.filter(slides).collect());
        let window_rows = points(&space.inner[..space.inner.len() - 1]);
        let is_light =
            self.len * self.state_words <= DIRECT_WORDS / 2 && self.core != Core::Gathering;
        staged.constants.extend(named![
            task_walk,
            block = self.len,
            block_axis = self.axis,
            sliding_streams,
            step = self.slide.map_or(1, |slide| slide.step),
            taps = self.taps,
            takes_whole_rows = self.taps == self.window_len && self.core != Core::Streaming,
            fixed_rows = if self.core == Core::Gathering { window_rows } else { 0 },
            groups_per_unit = if is_light && !target.is_cpu() { 4 } else { 2 },
        ]);
        let middle_start =
            if let Core::Rolling { middle_start } = self.core { middle_start } else { 0 };
        staged.indices.extend(named![window_rows, window_length = self.window_len, middle_start]);
    }
}
