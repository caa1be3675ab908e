//! How work-groups lie over the columns of a space, for the kernels that include `blocks/columns.cl`.

use super::draft::{Draft, Index::Magic};
use super::job::Job;
use super::key::{Constant, Named, Template, named};
use super::packing::{Packing, dividing_packet};
use super::space::{Space, points};
use super::target::Target;
use super::tuning::GROUP_SIZE;

pub(crate) struct Columns {
    packing: Packing,
    group_size: usize,
    /// The work-items of a group that lie side by side. The rest lie along the inner axes.
    width: usize,
    /// The groups that lie side by side.
    pub(crate) strips: usize,
}

impl Columns {
    /// Lays groups out `width` wide, with packets of `most` columns at most. They are wider if the inner
    /// axes have fewer than `batch` points for each of their layers.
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

    /// A launch in which each work-group takes `chunk_len` points of the inner axes.
    pub(crate) fn draft(
        self,
        template: &'static Template,
        constants: Named<Constant>,
        chunk_len: usize,
        space: &Space,
    ) -> Draft {
        let length = points(&space.inner);
        Draft {
            template,
            constants,
            indices: named![
                columns = points(&space.outer),
                length,
                chunk_length = chunk_len.min(length),
                width_bits = self.width.ilog2() as usize,
                strips = self.strips,
                strips_magic = Magic(self.strips),
            ],
            packing: self.packing,
            groups: self.strips * length.div_ceil(chunk_len),
            group_size: self.group_size,
            status_tiles: None,
        }
    }
}
