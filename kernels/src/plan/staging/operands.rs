//! Which values of a graph are staged, and how each lies in memory.

use super::Staging;
use crate::ir::{Function, Graph, Id, Node, Op, Role, Type};
use crate::plan::space::Space;
use crate::plan::tuning::VECTOR_BYTES;

/// The most operands that a kernel stages.
pub(super) const MOST_OPERANDS: usize = 16;
/// An operand counts as large if it has at least 1/8 of the elements that it is compared with.
pub(super) const LARGE_SHARE: usize = 8;
/// The most instructions of an operation that is as quick to repeat as its result is to load.
const CHEAP: usize = 2;

/// The two axes of windows that overlap. One step along `across` reaches the same element as `step` steps along
/// `within`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Slide {
    /// The axis that numbers the windows.
    pub(crate) across: usize,
    /// The axis that lies within each.
    pub(crate) within: usize,
    pub(crate) step: usize,
}

/// One dimension of an operand: an axis, or the two of a slide.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Dimension {
    /// A step along the dimension is one along this axis.
    pub(super) axis: usize,
    pub(super) slide: Option<Slide>,
    /// The distance between neighbours in memory. For a gathered value that is a guess.
    pub(super) stride: i64,
}

impl Dimension {
    /// The dimension's length in a box with these extents, including the halo of a slide.
    pub(super) fn len(&self, extents: &[usize]) -> usize {
        extents[self.axis] + self.slide.map_or(0, |slide| (extents[slide.across] - 1) * slide.step)
    }

    /// The axis along which tiles may cut the dimension, and the dimension's steps for each step along that axis.
    pub(super) fn cut(&self) -> (usize, usize) {
        self.slide.map_or((self.axis, 1), |slide| (slide.across, slide.step))
    }
}

/// How an operand's elements come to local memory, or leave it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Transfer {
    /// The elements are copied from this stream.
    Load(usize),
    /// The elements are computed as they are fetched.
    Compute,
    /// The elements are copied to this stream.
    Store(usize),
}

pub(super) struct Operand {
    pub(super) node: Id,
    pub(super) ty: Type,
    pub(super) transfer: Transfer,
    /// The streams that moving it uses.
    pub(super) streams: Vec<usize>,
    /// From the fastest in memory to the slowest.
    pub(super) dimensions: Vec<Dimension>,
    /// The earlier operand whose buffer it takes over, point by point.
    pub(super) overwrites: Option<usize>,
}

impl Operand {
    /// The number of the operand's elements in a box with these extents.
    pub(super) fn len(&self, extents: &[usize]) -> usize {
        self.dimensions.iter().map(|dimension| dimension.len(extents)).product()
    }
}

/// What a planner is told of a value that could be staged whole, instead of its operands.
pub(crate) struct Value {
    pub(crate) gathers: bool,
    /// How many points of the space have each of its elements.
    pub(crate) uses: f64,
}

/// What a node depends on, directly or through its arguments.
#[derive(Clone, Copy, Default)]
struct Inputs {
    /// A bit for each stream.
    streams: u128,
    reads_memory: bool,
    gathers: bool,
    /// Whether it writes, or needs something of the engine, so that it cannot be computed beforehand.
    is_late: bool,
}

impl<'a> Staging<'a> {
    /// Chooses the operands: every store, every computed value that `is_worth` accepts, and the loads and gathers that
    /// remain. Gives `None` if there are too many, or if the graph calls a user's C, which might notice being called a
    /// different number of times.
    pub(crate) fn new(
        graph: &'a Graph,
        space: &'a Space,
        slides: &[Slide],
        is_worth: impl Fn(Value) -> bool,
    ) -> Option<Self> {
        if graph.is_observable() || graph.streams.len() > u128::BITS as usize {
            return None;
        }
        let mut staging = Self { graph, space, operands: Vec::new() };
        let (inputs, extents) = (inputs(graph), staging.extents());
        let points: f64 = extents.iter().map(|&extent| extent as f64).product();
        let mut needed = vec![false; graph.nodes.len()];
        graph.roots.iter().flat_map(|(_, ids)| ids).for_each(|&id| needed[id as usize] = true);

        for (id, node) in graph.nodes.iter().enumerate().rev() {
            if !needed[id] {
                continue;
            }
            let operand = |transfer, streams| staging.operand(id as Id, transfer, streams, slides);
            let own = inputs[id];
            let staged = match node.op {
                Op::Store(stream) => Some(operand(Transfer::Store(stream.into()), 1 << stream)),
                _ if own.is_late || !own.reads_memory || node.ty == Type::Index => None,
                Op::Load(stream) => Some(operand(Transfer::Load(stream.into()), own.streams)),
                Op::Gather(_) => Some(operand(Transfer::Compute, own.streams)),
                _ if is_cheap_to_repeat(graph, id, &inputs) => None,
                _ => Some(operand(Transfer::Compute, own.streams)).filter(|whole| {
                    let uses = points / whole.len(&extents) as f64;
                    is_worth(Value { gathers: own.gathers, uses })
                }),
            };
            // A value that is the same at every point stays in a register.
            let staged = staged.filter(|own| node.op.is_write() || !own.dimensions.is_empty());
            if staged.is_none() || node.op.is_write() {
                node.args.iter().for_each(|&arg| needed[arg as usize] = true);
            }
            staging.operands.extend(staged);
        }
        staging.operands.reverse();
        staging.drop_derived(&inputs);
        let fits_vectors = |own: &Operand| VECTOR_BYTES.is_multiple_of(own.ty.size());
        let suits = (1..=MOST_OPERANDS).contains(&staging.operands.len())
            && staging.operands.iter().all(fits_vectors);
        suits.then_some(staging)
    }

    /// Unstages each value that the core can compute in a few cheap steps from other staged values.
    fn drop_derived(&mut self, inputs: &[Inputs]) {
        let mut is_at_hand = Vec::<bool>::with_capacity(inputs.len());
        for (id, node) in self.graph.nodes.iter().enumerate() {
            let is_derived = !inputs[id].reads_memory
                || (is_cheap(self.graph, node)
                    && node.args.iter().all(|&arg| is_at_hand[arg as usize]));
            let staged = self.operands.iter().position(|operand| operand.node == id as Id);
            if let (true, Some(number)) = (is_derived && !node.op.is_write(), staged) {
                self.operands.remove(number);
            }
            is_at_hand.push(is_derived || staged.is_some());
        }
    }

    /// Lets each store reuse the buffer of a load that has the same layout. The kernel must read a point for the last
    /// time before it writes that point.
    pub(crate) fn overwrite_in_place(&mut self) {
        for own in 0..self.operands.len() {
            let (store, all) = (&self.operands[own], &self.operands);
            let Transfer::Store(to) = store.transfer else { continue };
            let lies_alike = |&other: &usize| {
                let Transfer::Load(from) = all[other].transfer else { return false };
                let apart = self.space.origins[to] - self.space.origins[from];
                all[other].ty.size() == store.ty.size()
                    && all[other].dimensions == store.dimensions
                    && (apart * store.ty.size() as i64) % VECTOR_BYTES as i64 == 0
                    && all.iter().all(|operand| operand.overwrites != Some(other))
            };
            self.operands[own].overwrites = (0..own).find(lies_alike);
        }
    }

    /// The length of each axis.
    pub(crate) fn extents(&self) -> Vec<usize> {
        self.space.axes().map(|axis| axis.extent as usize).collect()
    }

    /// Every axis, from the fastest in the largest operand's memory to the slowest. Of equals, the last is the largest.
    pub(crate) fn memory_order(&self) -> Vec<usize> {
        let extents = self.extents();
        let bytes = |own: &&Operand| own.len(&extents).saturating_mul(own.ty.size());
        let mut largest_first = Vec::from_iter(&self.operands);
        largest_first.sort_by_key(bytes);
        let dimensions = largest_first.iter().rev().flat_map(|own| &own.dimensions);
        let mut order = Vec::new();
        for axis in dimensions.flat_map(|own| [own.axis, own.cut().0]).chain(0..extents.len()) {
            if !order.contains(&axis) {
                order.push(axis);
            }
        }
        order
    }

    /// Whether a gather takes its steps along an axis, so that the points along it may well read the same elements.
    pub(crate) fn gathers_along(&self, axis: usize) -> bool {
        let moves = |stream: usize| self.space.axis(axis).strides[stream] != 0;
        let gathers = self.graph.nodes.iter().filter(|node| matches!(node.op, Op::Gather(_)));
        gathers.into_iter().any(|gather| {
            self.graph.streams_loaded_by(&gather.args).any(moves)
                && !base_of(self.graph, gather.args[0]).is_some_and(moves)
        })
    }

    /// The elements of all the operands.
    pub(crate) fn elements(&self) -> usize {
        let extents = self.extents();
        self.operands.iter().map(|operand| operand.len(&extents)).sum()
    }

    /// Whether one of the large operands that are read is broadcast along an axis.
    pub(crate) fn reuses_along(&self, axis: usize) -> bool {
        let extents = self.extents();
        let read =
            || self.operands.iter().filter(|own| !matches!(own.transfer, Transfer::Store(_)));
        let most = read().map(|own| own.len(&extents)).max().unwrap_or(0);
        let mut larger = read().filter(|own| LARGE_SHARE * own.len(&extents) >= most);
        larger.any(|own| own.dimensions.iter().all(|along| along.cut().0 != axis))
    }

    fn operand(&self, node: Id, transfer: Transfer, mask: u128, slides: &[Slide]) -> Operand {
        let streams = Vec::from_iter((0..self.graph.streams.len()).filter(|s| mask >> s & 1 == 1));
        let stride = |axis: usize, stream: usize| self.space.axis(axis).strides[stream];
        let moves = |&axis: &usize| {
            self.space.axis(axis).extent > 1 && streams.iter().any(|&s| stride(axis, s) != 0)
        };
        let slides = Vec::from_iter(slides.iter().filter(|own| own.holds(self.space, &streams)));
        let axes = (0..self.space.rank())
            .filter(|axis| moves(axis) && slides.iter().all(|slide| slide.across != *axis));
        let axes = Vec::from_iter(axes);

        let guide = self.guide(node, &streams, &axes);
        let dimension = |&axis: &usize| Dimension {
            axis,
            slide: slides.iter().find(|slide| slide.within == axis).map(|slide| **slide),
            stride: guide.map_or(0, |stream| stride(axis, stream)),
        };
        let dimensions = in_memory_order(axes.iter().map(dimension).collect(), &self.extents());
        let ty = self.graph.nodes[node as usize].ty;
        Operand { node, ty, transfer, streams, dimensions, overwrites: None }
    }

    /// The stream whose strides best show how a value lies in memory. The first choice is a load that moves along all
    /// the value's axes, the second is the position that a gather's offsets start from, and the third is the load with
    /// the most elements.
    fn guide(&self, node: Id, streams: &[usize], axes: &[usize]) -> Option<usize> {
        let len = |stream: usize| -> i64 {
            let all = axes.iter().map(|&axis| self.space.axis(axis));
            all.filter(|axis| axis.strides[stream] != 0).map(|axis| axis.extent).product()
        };
        let whole: i64 = axes.iter().map(|&axis| self.space.axis(axis).extent).product();
        let in_memory = streams.iter().filter(|&&s| self.graph.streams[s].role != Role::Position);
        let largest = in_memory.copied().max_by_key(|&stream| len(stream));
        let needed = self.graph.needed_by(&[node]);
        let mut gathers = (self.graph.nodes.iter().zip(needed))
            .filter(|(node, is_needed)| *is_needed && matches!(node.op, Op::Gather(_)));
        let base = gathers.find_map(|(gather, _)| base_of(self.graph, gather.args[0]));
        largest.filter(|&stream| len(stream) == whole).or(base).or(largest)
    }
}

impl Slide {
    /// Whether a value of these streams is the same wherever windows overlap.
    pub(crate) fn holds(&self, space: &Space, streams: &[usize]) -> bool {
        let [across, within] = [self.across, self.within].map(|axis| &space.axis(axis).strides);
        streams.iter().all(|&stream| across[stream] == self.step as i64 * within[stream])
    }
}

fn inputs(graph: &Graph) -> Vec<Inputs> {
    let mut all = Vec::<Inputs>::with_capacity(graph.nodes.len());
    for node in &graph.nodes {
        let none = Inputs::default();
        let own = match node.op {
            Op::Load(stream) => {
                let reads_memory = graph.streams[usize::from(stream)].role == Role::Read;
                Inputs { streams: 1 << stream, reads_memory, ..none }
            }
            Op::Gather(_) => Inputs { reads_memory: true, gathers: true, ..none },
            Op::Scalar(_) | Op::Apply(_) | Op::Cast | Op::Field(_) => none,
            _ => Inputs { is_late: true, ..none },
        };
        let with_argument = |own: Inputs, &arg: &Id| {
            let other = all[arg as usize];
            Inputs {
                streams: own.streams | other.streams,
                reads_memory: own.reads_memory || other.reads_memory,
                gathers: own.gathers || other.gathers,
                is_late: own.is_late || other.is_late,
            }
        };
        all.push(node.args.iter().fold(own, with_argument));
    }
    all
}

/// Whether a node is a cheap function of a single argument that is no wider. That argument is then staged instead, so
/// that all the fields which a state makes of one value share a buffer.
fn is_cheap_to_repeat(graph: &Graph, id: usize, inputs: &[Inputs]) -> bool {
    let node = &graph.nodes[id];
    let mut varying = node.args.iter().filter(|&&arg| inputs[arg as usize].streams != 0);
    let Some(&only) = varying.next() else { return true };
    varying.all(|&arg| arg == only)
        && graph.nodes[only as usize].ty.size() <= node.ty.size()
        && is_cheap(graph, node)
}

fn is_cheap(graph: &Graph, node: &Node) -> bool {
    match node.op {
        Op::Apply(function) => {
            function.cost(graph.nodes[node.args[0] as usize].ty.family()) <= CHEAP
        }
        _ => matches!(node.op, Op::Cast | Op::Field(_)),
    }
}

/// The position that an offset starts from, before any computed steps are added.
fn base_of(graph: &Graph, mut offset: Id) -> Option<usize> {
    loop {
        let node = &graph.nodes[offset as usize];
        match node.op {
            Op::Apply(Function::Add) => offset = node.args[0],
            Op::Load(stream) => return Some(stream.into()),
            _ => return None,
        }
    }
}

/// Sorts dimensions by their strides. A dimension along which a gather moves has no known stride. Such dimensions are
/// assumed to be in row-major order, and to fill the first gap that the known ones leave.
fn in_memory_order(all: Vec<Dimension>, extents: &[usize]) -> Vec<Dimension> {
    let (unknown, mut known): (Vec<_>, Vec<_>) = all.into_iter().partition(|own| own.stride == 0);
    known.sort_by_key(|dimension| dimension.stride.abs());
    let (mut place, mut stride) = (0, 1);
    while known.get(place).is_some_and(|next| next.stride.abs() < 2 * stride) {
        stride = known[place].stride.abs() * known[place].len(extents) as i64;
        place += 1;
    }
    let guessed = unknown.into_iter().rev().map(|dimension| {
        let own = stride;
        stride = stride.saturating_mul(dimension.len(extents) as i64);
        Dimension { stride: own, ..dimension }
    });
    known.splice(place..place, guessed);
    known
}
