//! What an engine makes of a job: which kernel to run, and with what.

use crate::access::Packing;
use crate::graph::Graph;
use crate::space::{Space, points};
use crate::{Job, Shape, Target};
use cluda_hal::{FloatMode, Launch};
use smallvec::SmallVec;
use std::ops::Range;

/// Everything that a kernel's source depends on, besides the device.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub(crate) graph: Graph,
    pub(crate) form: Form,
    pub(crate) packing: Packing,
    pub(crate) group_size: usize,
    pub(crate) outer_rank: usize,
    pub(crate) rank: usize,
    pub(crate) index_bits: u32,
    pub(crate) shape: Shape,
    pub(crate) floats: FloatMode,
}

/// A template, with its constants. `batch` is how many packets a work-item holds at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    Elementwise { batch: usize },
    Transpose { tile_rows: usize, tile_columns: usize },
    ReduceRows { batch: usize, commutative: bool, joins: bool },
    ReduceColumns { batch: usize, commutative: bool },
    ScanTiles { batch: usize, look_back: bool, window: usize },
    ScanSweep { batch: usize },
    ScanSerial { batch: usize },
    Bins { batch: usize, slots: usize, clears: bool },
    Segments { batch: usize },
    RadixCount { places: usize },
    RadixSerial,
    Compact { batch: usize, window: usize },
    RadixTiles { batch: usize, look_back: bool },
}

impl Form {
    /// The name of the template and of its kernel.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Elementwise { .. } => "elementwise",
            Self::Transpose { .. } => "transpose",
            Self::ReduceRows { .. } => "reduce_rows",
            Self::ReduceColumns { .. } => "reduce_columns",
            Self::ScanTiles { .. } => "scan_tiles",
            Self::ScanSweep { .. } => "scan_sweep",
            Self::ScanSerial { .. } => "scan_serial",
            Self::Bins { .. } => "bins",
            Self::Segments { .. } => "segments",
            Self::Compact { .. } => "compact",
            Self::RadixCount { .. } => "radix_count",
            Self::RadixSerial => "radix_serial",
            Self::RadixTiles { .. } => "radix_tiles",
        }
    }

    /// The names of the numbers that its planner passes.
    pub(crate) fn parameters(self) -> &'static [&'static str] {
        match self {
            Self::Elementwise { .. } => &["length", "packets", "row_packets", "row_magic"],
            Self::Transpose { .. } => {
                &["rows", "columns", "tiles_down", "down_magic", "tiles_across", "across_magic"]
            }
            Self::ReduceRows { .. } => {
                &["rows", "length", "chunk_length", "team_bits", "tiles", "tiles_magic"]
            }
            Self::ReduceColumns { .. } | Self::ScanSweep { .. } | Self::ScanSerial { .. } => {
                &["columns", "length", "chunk_length", "width_bits", "strips", "strips_magic"]
            }
            Self::Bins { .. } => &["length", "chunk_length", "tiles", "bin_count", "copy_bits"],
            Self::RadixCount { .. } => &["length", "chunk_length", "first_place", "row_length"],
            Self::RadixSerial | Self::RadixTiles { .. } => {
                &["length", "chunk_length", "chunks", "place"]
            }
            Self::Compact { .. } => &["length", "tiles"],
            Self::Segments { .. } => &["length", "total_steps"],
            Self::ScanTiles { .. } => &["length", "tiles", "row_tiles", "row_magic"],
        }
    }

    /// Whether its work-groups tell each other their states.
    pub(crate) fn has_status(self) -> bool {
        matches!(
            self,
            Self::Bins { clears: true, .. }
                | Self::ReduceRows { joins: true, .. }
                | Self::ScanTiles { look_back: true, .. }
                | Self::Compact { .. }
        )
    }
}

/// A number that a planner passes to its template.
#[derive(Clone, Copy)]
pub(crate) enum Number {
    Plain(usize),
    /// What `quotient` needs in order to divide by this.
    Magic(usize),
}

/// A parameter that describes the space.
#[derive(Clone, Copy)]
pub(crate) enum Slot {
    Origin { stream: usize },
    Stride { stream: usize, axis: usize },
    Extent { axis: usize },
    Magic { axis: usize },
}

impl Key {
    /// The kernel's name in its source.
    pub fn name(&self) -> &'static str {
        self.form.name()
    }

    /// What the kernel computes.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The floating-point rules to compile it under.
    pub fn floats(&self) -> FloatMode {
        self.floats
    }

    /// The size of each of the kernel's indices.
    pub fn index_bytes(&self) -> usize {
        self.index_bits as usize / 8
    }

    pub(crate) fn outer(&self) -> Range<usize> {
        0..self.outer_rank
    }

    pub(crate) fn inner(&self) -> Range<usize> {
        self.outer_rank..self.rank
    }

    /// A stride that the source text fixes, so that it needs no parameter.
    pub(crate) fn fixed_stride(&self, stream: usize, axis: usize) -> Option<&'static str> {
        self.packing.access[stream].step().filter(|_| self.packing.axis == Some(axis))
    }

    /// Visits the parameters that describe the space, in order.
    pub(crate) fn for_each_slot(&self, mut visit: impl FnMut(Slot)) {
        for stream in 0..self.graph.streams.len() {
            visit(Slot::Origin { stream });
            let passed = (0..self.rank).filter(|&axis| self.fixed_stride(stream, axis).is_none());
            passed.for_each(|axis| visit(Slot::Stride { stream, axis }));
        }
        for axis in self.outer().skip(1).chain(self.inner().skip(1)) {
            visit(Slot::Extent { axis });
            visit(Slot::Magic { axis });
        }
    }
}

/// One launch.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The kernel.
    pub key: Key,
    /// Its work-items.
    pub launch: Launch,
    /// Its last arguments, of [`Key::index_bytes`] each.
    pub indices: SmallVec<[i64; 20]>,
    /// The 64-bit words of tile status that it needs, if any. It then takes that memory
    /// after the graph's, and one more index: an epoch that no word in the memory is tagged with.
    pub status_words: Option<usize>,
}

/// A planner's decisions.
pub(crate) struct Draft<'a> {
    pub(crate) form: Form,
    pub(crate) packing: Packing,
    pub(crate) groups: usize,
    pub(crate) group_size: usize,
    /// The values of [`Form::parameters`].
    pub(crate) numbers: &'a [Number],
}

/// The most that 32-bit indices are trusted with. The rest of their range is for the last
/// work-group, which works out places past the end before it skips them.
const NARROW_REACH: u64 = 1 << 30;

impl Draft<'_> {
    pub(crate) fn finish(self, job: Job, space: &Space, target: &Target) -> Plan {
        let points = points(&space.outer) * points(&space.inner);
        let index_bits = if job.reach.max(points as u64) <= NARROW_REACH { 32 } else { 64 };
        // Users' own C keeps the compiler's defaults.
        let is_users = target.floats == FloatMode::Exact && job.graph.routines().next().is_some();
        let key = Key {
            graph: job.graph,
            form: self.form,
            packing: self.packing,
            group_size: self.group_size,
            outer_rank: space.outer.len(),
            rank: space.rank(),
            index_bits,
            shape: target.shape,
            floats: if is_users { FloatMode::Native } else { target.floats },
        };
        let mut indices = SmallVec::new();
        key.for_each_slot(|slot| {
            indices.push(match slot {
                Slot::Origin { stream } => space.origins[stream],
                Slot::Stride { stream, axis } => space.axis(axis).strides[stream],
                Slot::Extent { axis } => space.axis(axis).extent,
                Slot::Magic { axis } => magic(space.axis(axis).extent as u64, index_bits),
            });
        });
        debug_assert_eq!(self.numbers.len(), self.form.parameters().len());
        indices.extend(self.numbers.iter().map(|number| match *number {
            Number::Plain(value) => value as i64,
            Number::Magic(divisor) => magic(divisor as u64, index_bits),
        }));
        let mut groups = self.groups;
        if self.group_size == 1 {
            // Starting a work-group costs a CPU too much, so each of the launch runs many of the plan.
            // Groups that tell each other their states are counted, so those stay as they are.
            let launched = match self.form.has_status() {
                true => groups,
                false => (points / CPU_GRAIN).clamp(1, 16 * target.compute_units),
            };
            let turns = groups.div_ceil(launched);
            indices.extend([groups as i64, turns as i64]);
            groups = groups.div_ceil(turns);
        }
        Plan { key, launch: Launch::linear(groups, self.group_size), indices, status_words: None }
    }
}

/// The fewest points that are worth handing to another thread of a CPU.
pub(crate) const CPU_GRAIN: usize = 1 << 14;

/// The multiplier `m` for which `n / divisor` is `(mul_hi(n, m) + n) >> ceil(log2(divisor))`, for
/// every `n` below `2^(bits - 1)`.
fn magic(divisor: u64, bits: u32) -> i64 {
    let excess = divisor.next_power_of_two() - divisor;
    if excess == 0 { 1 } else { ((u128::from(excess) << bits) / u128::from(divisor) + 1) as i64 }
}

#[cfg(test)]
mod tests {
    use super::magic;

    #[test]
    fn magic_numbers_divide_exactly() {
        for bits in [32, 64] {
            let most = u64::MAX >> (65 - bits);
            for divisor in (1..2000).chain([65_537, most / 3, most / 2 + 2, most]) {
                let multiplier = u128::from(magic(divisor, bits) as u64);
                let last = most / divisor * divisor;
                for n in [0, 1, divisor - 1, divisor, last - 1, last, most] {
                    let high = ((u128::from(n) * multiplier) >> bits) as u64;
                    let shift = divisor.next_power_of_two().ilog2();
                    assert_eq!((high + n) >> shift, n / divisor, "{n} / {divisor} in {bits} bits");
                }
            }
        }
    }
}
