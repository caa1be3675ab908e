//! How work-groups lie over the columns of a space, for the kernels that include `columns.cl`.

use crate::access::{Packing, dividing_packet};
use crate::plan::Number::{Magic, Plain};
use crate::plan::{Draft, Form};
use crate::space::{Space, points};
use crate::target::GROUP_SIZE;
use crate::{Job, Plan, Target};

pub(crate) struct Columns {
    packing: Packing,
    group_size: usize,
    /// The work-items of a group that lie side by side. The rest lie along the inner axes.
    width: usize,
    /// The groups that lie side by side.
    pub(crate) strips: usize,
}

impl Columns {
    /// Lays groups out `width` wide, or wider if the inner axes have less than `batch` points for
    /// each of their layers.
    pub(crate) fn new(
        job: &Job,
        space: &Space,
        target: &Target,
        most: usize,
        width: usize,
        batch: usize,
    ) -> Self {
        let graph = &job.graph;
        let packing = match space.outer.last() {
            Some(last) => {
                // A CPU steps to the next row only after a run that is long enough to prefetch.
                let widen = if target.is_cpu() && !target.unrolls { 16 } else { 1 };
                let packet = dividing_packet(last.extent, (widen * target.packet(graph)).min(most));
                Packing::new(graph, space, target, (space.outer.len() - 1, packet), None)
            }
            None => Packing::none(graph),
        };
        let packets = points(&space.outer) / packing.len;
        let group_size = target.group_size(GROUP_SIZE, packing.len * graph.state_bytes());
        let layers = points(&space.inner).div_ceil(batch).next_power_of_two();
        let width = width.max(group_size / layers).min(packets.next_power_of_two()).min(group_size);
        Self { packing, group_size, width, strips: packets.div_ceil(width) }
    }

    pub(crate) fn packet(&self) -> usize {
        self.packing.len
    }

    /// The work-items of a group that share a column.
    pub(crate) fn depth(&self) -> usize {
        self.group_size / self.width
    }

    pub(crate) fn finish(
        self,
        form: Form,
        chunk_len: usize,
        job: Job,
        space: &Space,
        target: &Target,
    ) -> Plan {
        let length = points(&space.inner);
        let draft = Draft {
            form,
            packing: self.packing,
            groups: self.strips * length.div_ceil(chunk_len),
            group_size: self.group_size,
            numbers: &[
                Plain(points(&space.outer)),
                Plain(length),
                Plain(chunk_len.min(length)),
                Plain(self.width.ilog2() as usize),
                Plain(self.strips),
                Magic(self.strips),
            ],
        };
        draft.finish(job, space, target)
    }
}
