//! Elementwise work whose input is several contiguous arrays side by side, each with the same number of rows.

use super::{draft_rows, oriented};
use crate::ir::{Root, StateVariable, Yield};
use crate::plan::draft::Index::Magic;
use crate::plan::key::{Template, named};
use crate::plan::{Detour, Job, Plan, Target};

/// The graph's first root. It has an address of its own for each part, all at one scalar offset of zero. Then for every
/// four parts it has a scalar `long8`, with each one's offset and the column at which it ends.
pub static PARTS: Root = Root { name: "parts", yields: Yield::Effects };
/// Each point's number in row-major order.
pub static PLACE: Root = Root { name: "place", yields: Yield::Value };
/// For the output: the parts' element at the point.
pub static JOINED: StateVariable = StateVariable { name: "joined" };

static JOIN: Template = Template {
    name: "elementwise",
    text: concat!(include_str!("join.cl"), include_str!("elementwise.cl")),
};

/// The request. It is always one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Join {
    /// The columns of all the parts together.
    pub row_len: usize,
}

impl Join {
    pub(in crate::engines) fn plan(self, job: Job, target: &Target) -> Result<Plan, Detour> {
        let (mut space, last) = oriented(&job);
        space.inner.push(last);
        let mut draft = draft_rows(&job, &space, target);
        draft.template = &JOIN;
        draft.constants.extend(named![parts = job.graph.pointers.len()]);
        draft
            .indices
            .extend(named![joined_length = self.row_len, joined_magic = Magic(self.row_len)]);
        Ok(draft.finish(job, &space, target))
    }
}
