//! The one way in to the planners.

use crate::radix::Scheme;
use crate::reduce::Fold;
use crate::{AxisSet, Job, Plan, Target, bins, compact, elementwise, reduce, scan, segments};

/// What to do with a job, which has at least one point. With the job and the target, it settles the plan.
#[derive(Clone, Copy, Debug, Hash)]
#[allow(missing_docs, reason = "each planner's module describes its part")]
pub enum Request {
    Elementwise,
    Reduce(Fold),
    /// A job with a carry gives the `chunk_len` that it was told.
    Scan {
        axes: AxisSet,
        chunk_len: Option<usize>,
        is_segmented: bool,
    },
    Compact,
    Bins {
        count: usize,
    },
    Segments {
        count: usize,
    },
    RadixCount {
        scheme: Scheme,
        first_place: usize,
        places: usize,
    },
    RadixPass {
        scheme: Scheme,
        place: usize,
    },
}

/// What a planner asks for when one launch will not do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detour {
    /// Fold each chunk of this many points into memory first. A reduction then folds those states. A scan
    /// scans them, and asks again with a graph whose carry reads them.
    Split {
        /// The points in a chunk.
        chunk_len: usize,
        /// Whether one chunk's states are best kept together, rather than one row's.
        by_chunk: bool,
    },
    /// Do it as a scan of one long row: short rows as its segments, or a compaction as a count.
    Flatten,
}

impl Request {
    /// Plans a job.
    pub fn plan(self, mut job: Job, target: &Target) -> Result<Plan, Detour> {
        match self {
            Self::Elementwise => Ok(elementwise::plan(job, target)),
            Self::Reduce(fold) => reduce::plan(job, fold, target),
            Self::Scan { axes, chunk_len, is_segmented } => {
                job.graph.is_segmented = is_segmented;
                scan::plan(job, axes, chunk_len, target)
            }
            Self::Compact => compact::plan(job, target).ok_or(Detour::Flatten),
            Self::Bins { count } => Ok(bins::plan(job, count, target)),
            Self::Segments { count } => Ok(segments::plan(job, count, target)),
            Self::RadixCount { scheme, first_place, places } => {
                Ok(scheme.count(job, first_place..first_place + places, target))
            }
            Self::RadixPass { scheme, place } => Ok(scheme.pass(job, place, target)),
        }
    }
}
