//! Vectorised access. A *packet* is the neighbouring points that one work-item loads or stores at once, such as four
//! `f32` in 16 bytes. This module chooses packets, and classifies how each stream's elements lie within one.

use super::space::Space;
use super::target::Target;
use super::tuning::VECTOR_BYTES;
use crate::ir::{Graph, Role, Stream};
use smallvec::SmallVec;

/// How a stream's elements lie within a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Spacing {
    /// Contiguous, at an address that allows vector loads and stores.
    Aligned,
    /// Contiguous, narrower than 32 bits and misaligned. They are loaded as aligned words and shifted.
    Shifted,
    /// Contiguous, but loaded and stored one by one. A CPU's compiler vectorises these.
    Contiguous,
    /// All the same element.
    Constant,
    /// Any distance apart.
    Strided,
    /// Strided within a packet, but contiguous along the axis before the packet's. The kernel loads them along that
    /// axis and transposes them.
    Transposed,
}

impl Spacing {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Aligned => "aligned",
            Self::Shifted => "shifted",
            Self::Contiguous => "contiguous",
            Self::Constant => "constant",
            Self::Strided => "strided",
            Self::Transposed => "transposed",
        }
    }

    /// The stride within a packet, if the source text fixes it.
    pub(crate) fn step(self) -> Option<&'static str> {
        match self {
            Self::Aligned | Self::Shifted | Self::Contiguous => Some("1"),
            Self::Constant => Some("0"),
            Self::Strided | Self::Transposed => None,
        }
    }
}

/// How points are grouped into packets.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Packing {
    /// The axis along which packets lie.
    pub(crate) axis: Option<usize>,
    /// The points in a packet.
    pub(crate) len: usize,
    /// The stream whose alignment decides where packets start. Without one, they start at multiples
    /// of their length.
    pub(crate) anchor: Option<usize>,
    /// Whether a packet's points lie `row_packets` apart, which is an index of the kernel's, instead of being
    /// neighbours.
    pub(crate) is_interleaved: bool,
    pub(crate) spacing: SmallVec<[Spacing; 8]>,
    /// The strides that are written into the source as 0, so that a compiler can hoist what depends on them out of a loop.
    pub(crate) zero_strides: Vec<StreamAxis>,
}

/// Names one stride: that of a stream along an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StreamAxis {
    pub(crate) stream: usize,
    pub(crate) axis: usize,
}

impl Packing {
    /// Packets of `len` points along an axis, which start where the `anchor` stream is aligned, if there is one.
    pub(crate) fn new(
        graph: &Graph,
        space: &Space,
        target: &Target,
        (axis, len): (usize, usize),
        anchor: Option<usize>,
    ) -> Self {
        let classify = |(index, stream): (usize, &Stream)| match space.axis(axis).strides[index] {
            // A reduction's result is written outside its packets.
            0 => Spacing::Constant,
            // Neighbouring points share a Philox block, which a compiler sees only if it knows their alignment.
            1 if stream.role == Role::Position
                && graph.draws() > 0
                && is_in_step(space, index, (axis, len), anchor) =>
            {
                Spacing::Aligned
            }
            1 if target.is_cpu() || len == 1 || stream.role == Role::Position => {
                Spacing::Contiguous
            }
            1 if is_aligned(space, (index, stream), (axis, len), anchor) => Spacing::Aligned,
            1 if stream.role == Role::Read
                && stream.ty.size() < 4
                && len * stream.ty.size() >= 4 =>
            {
                Spacing::Shifted
            }
            1 => Spacing::Contiguous,
            _ => Spacing::Strided,
        };
        let spacing = graph.streams.iter().enumerate().map(classify).collect();
        Self {
            axis: Some(axis),
            len,
            anchor,
            is_interleaved: false,
            spacing,
            zero_strides: Vec::new(),
        }
    }

    /// Packets whose points are spread evenly over a row, and are moved one by one.
    pub(crate) fn interleaved(
        graph: &Graph,
        space: &Space,
        target: &Target,
        (axis, len): (usize, usize),
    ) -> Self {
        Self { len, is_interleaved: true, ..Self::new(graph, space, target, (axis, 1), None) }
    }

    /// Single points, along no axis.
    pub(crate) fn none(graph: &Graph) -> Self {
        let spacing = SmallVec::from_elem(Spacing::Constant, graph.streams.len());
        Self {
            axis: None,
            len: 1,
            anchor: None,
            is_interleaved: false,
            spacing,
            zero_strides: Vec::new(),
        }
    }

    /// Like [`new`](Self::new), but with single points if packets would be written an element at a
    /// time. On a GPU, neighbouring work-items then write neighbouring elements.
    pub(crate) fn for_writing(
        graph: &Graph,
        space: &Space,
        target: &Target,
        (axis, len): (usize, usize),
        anchor: Option<usize>,
    ) -> Self {
        let packing = Self::new(graph, space, target, (axis, len), anchor);
        let scatters = (graph.streams.iter().zip(&packing.spacing))
            .any(|(stream, &spacing)| stream.role == Role::Write && spacing != Spacing::Aligned);
        if scatters && !target.is_cpu() {
            Self::new(graph, space, target, (axis, 1), None)
        } else {
            packing
        }
    }
}

/// Whether every packet of a stream that is contiguous along `axis` starts at a vector boundary.
pub(crate) fn is_aligned(
    space: &Space,
    (index, stream): (usize, &Stream),
    (axis, len): (usize, usize),
    anchor: Option<usize>,
) -> bool {
    is_in_step(space, index, (axis, len.min(VECTOR_BYTES / stream.ty.size()).max(1)), anchor)
}

/// Whether a stream's offset is a multiple of `step`, a power of two, wherever the anchor's is.
fn is_in_step(
    space: &Space,
    index: usize,
    (axis, step): (usize, usize),
    anchor: Option<usize>,
) -> bool {
    let in_step = |of: &[i64]| (of[index] - anchor.map_or(0, |a| of[a])) & (step as i64 - 1) == 0;
    let mut others = space.axes().enumerate().filter(|(number, _)| *number != axis);
    in_step(&space.origins) && others.all(|(_, other)| in_step(&other.strides))
}

/// A packet length of at most `most` that divides an axis's extent, so that no packet crosses the axis's end. Only a
/// few lengths are tried, longest first, because each is a kernel to compile.
pub(crate) fn dividing_packet(extent: i64, most: usize) -> usize {
    [most, most.min(32), most.min(4)].into_iter().find(|&len| extent % len as i64 == 0).unwrap_or(1)
}
