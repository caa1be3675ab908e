//! A CPU's folds into bins, by privatisation: each work-item has a copy of the bins, so none needs atomic operations.
//!
//! The graph's input is a bin's number and a value. Its operator combines the values of two such states.

use crate::ir::{Root, Yield};
use crate::plan::draft::Draft;
use crate::plan::key::{Named, Template, named};
use crate::plan::packing::Packing;
use crate::plan::space::{Traversal, points};
use crate::plan::tuning::CPU_GRAIN;
use crate::plan::{AxisSet, Job, MultiPass, Plan, Target};

/// The address of the first copy's first bin. The other copies follow that one.
pub static COPIES: Root = Root { name: "copies", yields: Yield::Value };
/// The value that changes no bin.
pub static NEUTRAL: Root = Root { name: "neutral", yields: Yield::Value };

static BINS_SERIAL: Template =
    Template { name: "bins_serial", text: include_str!("bins_serial.cl") };

/// Each thread has several copies where they cost little, so that all finish at about the same time.
const COPIES_PER_UNIT: usize = 6;
/// A copy costs little if it takes this many points for each of its bins.
const POINTS_PER_CHEAP_BIN: usize = 32;
/// A sum of more ones than this would stop growing in an `f32`.
const LONGEST_CHUNK: usize = 1 << 24;
/// An uncontended atomic update takes about as long as this many plain ones.
const ATOMIC_COST: usize = 8;

/// How many copies of the bins to fold `points` points into. If the answer is one, the real bins can serve as that copy.
///
/// It is none if atomic operations are quicker: on a GPU, and on a CPU with many threads and too many bins to copy for them all.
pub fn copies_for(points: usize, bins: usize, target: &Target) -> Option<usize> {
    let units = target.compute_units;
    let chunks = (points / CPU_GRAIN).max(1);
    // A copy has to be filled and folded, which pays if it takes a point for each bin.
    let threads = chunks.min(units).min(points / bins).max(1);
    let wanted = (COPIES_PER_UNIT * units).max(points.div_ceil(LONGEST_CHUNK));
    let cheap = wanted.min(chunks).min(points / bins / POINTS_PER_CHEAP_BIN);
    (target.is_cpu() && ATOMIC_COST * threads >= chunks.min(units))
        .then(|| (cheap / threads).max(1) * threads)
}

/// The request. It is always one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FoldIntoCopies {
    /// The number of copies.
    pub copies: usize,
    /// The number of bins in each copy, which the kernel first sets to [`NEUTRAL`]. It is zero if the only copy is the
    /// real bins, and those have values already.
    pub unset_bins: usize,
}

impl FoldIntoCopies {
    pub(in crate::engines) fn plan(self, mut job: Job, target: &Target) -> Result<Plan, MultiPass> {
        let Self { copies, unset_bins } = self;
        job.reach = job.reach.max(unset_bins as u64);
        let space = job.space(AxisSet::all(job.axes.len()), Traversal::Free, job.leader());
        let length = points(&space.inner);
        let run = (space.rank() - 1, target.run(&job.graph));
        let draft = Draft {
            template: &BINS_SERIAL,
            constants: Named::new(),
            indices: named![length, chunk_length = length.div_ceil(copies), unset_bins],
            packing: Packing::new(&job.graph, &space, target, run, None),
            groups: copies,
            group_size: 1,
            status_tiles: None,
        };
        Ok(draft.finish(job, &space, target))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::KernelShape::{Cpu, Gpu};
    use crate::plan::testing::target;

    fn copies(points: usize, bins: usize, compute_units: usize) -> Option<usize> {
        copies_for(points, bins, &Target { compute_units, ..target(Cpu) })
    }

    #[test]
    fn the_copies_never_have_more_bins_than_there_are_points() {
        for (points, bins) in [(100, 3), (1 << 20, 1000), (1 << 20, 400_000), (1 << 20, 1 << 24)] {
            let copies = copies(points, bins, 4).unwrap();
            assert!(copies == 1 || copies * bins <= points, "{copies} of {bins}");
        }
        assert_eq!(copies(1 << 20, 400_000, 4), Some(2));
    }

    #[test]
    fn only_gpus_and_many_threads_with_many_bins_use_atomic_operations() {
        assert_eq!(copies_for(1 << 20, 1000, &target(Gpu)), None);
        assert_eq!(copies(1 << 24, 1 << 24, 64), None);
        assert_eq!(copies(1 << 24, 1 << 24, 8), Some(1));
        assert_eq!(copies(1000, 1 << 24, 64), Some(1));
    }
}
