//! The shape of work-groups that fold or scan down columns, for the kernels that include `blocks/columns.cl`.
//!
//! A column is a point of the outer axes. Neighbouring work-items take neighbouring columns, so that their accesses
//! coalesce. The work-items that share a column are a *team*, and the columns of one work-group are a *strip*.

use super::draft::{Draft, Index::Magic};
use super::job::Job;
use super::key::{Constant, Named, Template, named};
use super::packing::{Packing, dividing_packet};
use super::space::{Space, points};
use super::target::Target;
use super::tuning::GROUP_SIZE;

/// What a planner would like of its work-groups. The job's sizes and the device decide what it gets.
pub(crate) struct Preferred {
    /// The most columns that one work-item takes.
    pub(crate) longest_packet: usize,
    /// The work-items that lie side by side.
    pub(crate) width: usize,
    /// The points of a column for each work-item of its team. Shorter columns get smaller teams, and so wider groups.
    pub(crate) points_per_work_item: usize,
}

pub(crate) struct Columns {
    packing: Packing,
    group_size: usize,
    /// The work-items of a group that lie side by side. The rest lie along the inner axes.
    width: usize,
    /// The number of strips.
    pub(crate) strips: usize,
}

impl Columns {
    pub(crate) fn new(job: &Job, space: &Space, target: &Target, preferred: Preferred) -> Self {
        let Preferred { longest_packet, width, points_per_work_item } = preferred;
        let graph = &job.graph;
        let packing = match space.outer.last() {
            Some(last) => {
                // A CPU steps to the next row only after a run that is long enough to prefetch.
                let widen = if target.is_cpu() && !target.unrolls { 16 } else { 1 };
                let packet = dividing_packet(
                    last.extent,
                    (widen * target.packet(graph)).min(longest_packet),
                );
                Packing::new(graph, space, target, (space.outer.len() - 1, packet), None)
            }
            None => Packing::none(graph),
        };
        let packets = points(&space.outer) / packing.len;
        let group_size = target.group_size(GROUP_SIZE, packing.len * graph.state_bytes());
        let team_size = points(&space.inner).div_ceil(points_per_work_item).next_power_of_two();
        let width =
            width.max(group_size / team_size).min(packets.next_power_of_two()).min(group_size);
        Self { packing, group_size, width, strips: packets.div_ceil(width) }
    }

    pub(crate) fn packet(&self) -> usize {
        self.packing.len
    }

    /// The work-items of a group that share a column.
    pub(crate) fn team_size(&self) -> usize {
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
