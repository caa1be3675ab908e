//! Lowers terms to a *job*, which is what a planner takes, and the operands to launch it with. A
//! job has the graph of operations, the shape and the strides, but no memory and no scalars'
//! values.
//!
//! Building a job is too slow for every call. So the same [`Walk`] over the terms first writes only
//! a [`Signature`], under which the planner caches plans, and is run again to build the job on a
//! miss.

use super::Roots;
use crate::layout::{Layout, check_broadcast};
use crate::runtime::{Buffer, InPlace, Planned, Planner, Signature, Use};
use crate::term::view::Memory;
use crate::term::{Kind, Term, TermId};

use cluda_kernels::engines::Request;
use cluda_kernels::ir::{Id, Node, Op, Pointer, Role, Root, Stream, Type};
use cluda_kernels::plan::{Axis, Job, MultiPass, NARROW_REACH, ORIGIN_ALIGNMENT};
use smallvec::SmallVec;
use std::sync::Arc;

/// The operands that a launch's terms give its kernel, in the order of the parameters.
#[derive(Default)]
pub(super) struct Lowered<'a> {
    streams: SmallVec<[Walked<'a>; 16]>,
    pointers: SmallVec<[(&'a Memory, Pointer); 8]>,
    scalars: SmallVec<[(&'a Term, &'a [u8]); 32]>,
    /// A bound on every offset and index. It is exact enough only to tell whether any exceeds
    /// [`NARROW_REACH`], and so needs 64 bits.
    reach: u64,
}

impl<'a> Lowered<'a> {
    /// Lowers a launch's terms, and finds its plan by a signature that covers all that its [`job`] is made of.
    #[inline]
    pub(super) fn plan(
        &mut self,
        planner: &Planner,
        request: Request,
        shape: &[usize],
        roots: &Roots<'a>,
    ) -> Result<Arc<Planned>, MultiPass> {
        let mut signature = Signature::new(request);
        Walk::over(roots, &mut signature, self);
        let words = signature.end_graph();
        words.extend([(self.reach > NARROW_REACH).into(), shape.len() as u64]);
        words.extend_from_slice(shape);
        for walked in &self.streams {
            words.push(walked.planned_origin() as u64);
            walked.layout.describe_axes(words);
        }
        words.extend(self.pointers.iter().map(|(_, pointer)| pointer.written.into()));
        planner.plan(&signature, || job(shape, roots))
    }

    #[inline]
    pub(super) fn memory(&self) -> impl Iterator<Item = (&'a Memory, Use)> {
        let usage = |written| if written { Use::Write } else { Use::Read };
        let of_stream = move |walked: &Walked<'a>| {
            Some((walked.memory?, usage(walked.stream.role == Role::Write)))
        };
        let pointers =
            self.pointers.iter().map(move |&(memory, pointer)| (memory, usage(pointer.written)));
        self.streams.iter().filter_map(of_stream).chain(pointers)
    }

    #[inline]
    pub(super) fn scalars(&self) -> impl Iterator<Item = (&'a Term, &'a [u8])> {
        self.scalars.iter().copied()
    }

    /// Corrects each stream's *origin*, which is its first offset, in a copy of a plan's indices.
    /// The plan was made for the [`planned_origin`](Walked::planned_origin).
    #[inline]
    pub(super) fn move_origins(&self, plan: &Planned, bytes: &mut [u8]) {
        let width = plan.key.index_bytes();
        for (walked, origin) in self.streams.iter().zip(&plan.origins) {
            let moved = walked.layout.offset() as i64 - walked.planned_origin();
            if moved != 0 {
                let actual = (origin.value + moved).to_le_bytes();
                bytes[origin.field * width..][..width].copy_from_slice(&actual[..width]);
            }
        }
    }

    /// The pairs of temporaries that could share memory during this launch. One is only read and
    /// the other only written, each by a single stream, and the two streams have the same layout.
    #[inline]
    pub(super) fn in_place(&self) -> Vec<InPlace> {
        let sole_uses = |role| {
            self.streams.iter().filter_map(move |walked| {
                let memory @ Memory::Planned(planned) = walked.memory? else { return None };
                let Buffer::Temporary(number) = planned.buffer else { return None };
                let is_sole = || self.memory().filter(|&(other, _)| other == memory).count() == 1;
                (walked.stream.role == role && is_sole()).then_some((number, walked))
            })
        };
        let mut pairs = Vec::new();
        for (written, to) in sole_uses(Role::Write) {
            let alike = sole_uses(Role::Read).filter(|(_, from)| {
                from.layout == to.layout && from.stream.ty.size() == to.stream.ty.size()
            });
            pairs.extend(alike.map(|(read, _)| InPlace { read, written }));
        }
        pairs
    }
}

/// The job, and its traffic in bytes. That assumes that a gather or a scatter reaches a new element
/// at each point.
#[cold]
fn job(shape: &[usize], roots: &Roots<'_>) -> (Job, usize) {
    let (mut graph, mut lowered) = (GraphWriter::default(), Lowered::default());
    Walk::over(roots, &mut graph, &mut lowered);
    let Lowered { streams, pointers, reach, .. } = lowered;

    let mut job = graph.job;
    job.reach = reach;
    job.axes = shape
        .iter()
        .map(|&extent| Axis { extent: extent as i64, strides: SmallVec::new() })
        .collect();
    let mut bytes = 0;
    for walked @ &Walked { memory, layout, stream, .. } in &streams {
        check_broadcast(layout.shape(), shape)
            .expect("a layout of another shape would leave its memory");
        job.graph.streams.push(stream);
        job.origins.push(walked.planned_origin());
        for (number, axis) in job.axes.iter_mut().enumerate() {
            axis.strides.push(layout.broadcast_stride(number, shape.len()) as i64);
        }
        if memory.is_some() {
            bytes += layout.distinct_offsets() * stream.ty.size();
        }
    }
    let points: usize = shape.iter().product();
    for &(memory, pointer) in &pointers {
        job.graph.pointers.push(pointer);
        bytes += memory.byte_len().min(points.saturating_mul(pointer.ty.size()));
    }
    (job, bytes)
}

/// Takes a walk's nodes in postfix order, as a stack machine would.
trait Sink {
    /// Pops `arity` arguments, and pushes a new node.
    fn node(&mut self, op: Op, ty: Type, arity: usize);
    /// Pushes an earlier node again.
    fn again(&mut self, id: Id);
    /// Pops all the nodes, as those of a root.
    fn root(&mut self, root: &'static Root);
}

/// The sink that builds a job.
#[derive(Default)]
struct GraphWriter {
    job: Job,
    stack: Vec<Id>,
}

impl Sink for GraphWriter {
    fn node(&mut self, op: Op, ty: Type, arity: usize) {
        let graph = &mut self.job.graph;
        let args = self.stack.drain(self.stack.len() - arity..).collect();
        self.stack.push(graph.nodes.len() as Id);
        if let Op::Scalar(_) = op {
            graph.scalars.push(ty);
        }
        graph.nodes.push(Node { op, ty, args });
    }

    fn again(&mut self, id: Id) {
        self.stack.push(id);
    }

    fn root(&mut self, root: &'static Root) {
        self.job.graph.roots.push((root, self.stack.drain(..).collect()));
    }
}

impl Sink for Signature {
    #[inline]
    fn node(&mut self, op: Op, ty: Type, arity: usize) {
        self.add_node(op, ty, arity as u32);
    }

    #[inline]
    fn again(&mut self, id: Id) {
        self.add_use(id);
    }

    #[inline]
    fn root(&mut self, root: &'static Root) {
        self.end_root(root);
    }
}

/// A stream that a walk has come to.
#[derive(Clone, Copy)]
struct Walked<'a> {
    /// None for a position.
    memory: Option<&'a Memory>,
    layout: &'a Layout,
    stream: Stream,
    /// The node that uses it.
    node: Id,
}

impl Walked<'_> {
    /// Where the job says that the stream starts. For memory it keeps only the alignment of the
    /// real offset, so that one plan serves all operands that are aligned alike.
    #[inline]
    fn planned_origin(&self) -> i64 {
        let origin = self.layout.offset() as i64;
        if self.memory.is_some() { origin.rem_euclid(ORIGIN_ALIGNMENT) } else { origin }
    }
}

/// One traversal of a launch's terms, which gives their nodes to a sink and collects their
/// operands.
struct Walk<'a, 's, S> {
    sink: &'s mut S,
    /// The number of nodes so far, which is the next node's number.
    nodes: Id,
    lowered: &'s mut Lowered<'a>,
    /// The node of each term that has several uses. There are too few for a map to pay.
    shared: SmallVec<[(TermId, Id); 32]>,
}

impl<'a, 's, S: Sink> Walk<'a, 's, S> {
    #[inline]
    fn over(roots: &Roots<'a>, sink: &'s mut S, lowered: &'s mut Lowered<'a>) {
        let mut walk = Self { sink, nodes: 0, lowered, shared: SmallVec::new() };
        for &(root, terms) in roots.iter().filter(|(_, terms)| !terms.is_empty()) {
            for term in terms {
                walk.add(term);
            }
            walk.sink.root(root);
        }
    }

    #[inline]
    fn reach(&mut self, reach: u64) {
        self.lowered.reach = self.lowered.reach.max(reach);
    }

    fn add(&mut self, term: &'a Term) {
        let is_shared = term.is_shared() && term.layout().is_none();
        if is_shared
            && let Some(&(_, id)) = self.shared.iter().rfind(|known| known.0 == term.identity())
        {
            return self.sink.again(id);
        }
        let args = term.args();
        for arg in args {
            self.add(arg);
        }
        match self.op(term) {
            Ok(op) => self.sink.node(op, term.ty(), args.len()),
            Err(equal) => return self.sink.again(equal),
        }
        if is_shared {
            self.shared.push((term.identity(), self.nodes));
        }
        self.nodes += 1;
    }

    /// What the term's node does, or else an earlier node that is the same.
    #[inline]
    fn op(&mut self, term: &'a Term) -> Result<Op, Id> {
        let ty = term.ty();
        Ok(match term.kind() {
            Kind::Load(memory, layout) => {
                Op::Load(self.stream(Some(memory), layout, Stream { ty, role: Role::Read })?)
            }
            Kind::Store(memory, layout) => {
                Op::Store(self.stream(Some(memory), layout, Stream { ty, role: Role::Write })?)
            }
            Kind::Position(layout) => {
                Op::Load(self.stream(None, layout, Stream { ty, role: Role::Position })?)
            }
            Kind::Scalar(bytes) => {
                if matches!(ty, Type::Index) {
                    self.reach(bytemuck::pod_read_unaligned::<i64>(bytes).unsigned_abs());
                }
                self.lowered.scalars.push((term, bytes));
                Op::Scalar(self.lowered.scalars.len() as u16 - 1)
            }
            Kind::Variable(variable) => Op::Variable(variable),
            Kind::StateField(state, field) => Op::StateField(state, *field),
            Kind::Apply(function) => Op::Apply(*function),
            Kind::Cast => Op::Cast,
            Kind::ToIndex(reach) => {
                self.reach(*reach);
                Op::Cast
            }
            Kind::Call(routine) => Op::Call(routine.clone()),
            Kind::Cell(parameter) => Op::Cell(*parameter),
            Kind::Field(number) => Op::Field(*number),
            &Kind::Address { ref memory, written } => {
                Op::Address(self.pointer(memory, Pointer { ty, written }))
            }
            Kind::OwnAddress(memory) => {
                Op::Address(self.new_pointer(memory, Pointer { ty, written: false }))
            }
            Kind::Gather(memory) => {
                Op::Gather(self.pointer(memory, Pointer { ty, written: false }))
            }
            Kind::Scatter(memory) => {
                Op::Scatter(self.pointer(memory, Pointer { ty, written: true }))
            }
            Kind::ScatterBy(memory, function) => {
                Op::ScatterBy(self.pointer(memory, Pointer { ty, written: true }), *function)
            }
            Kind::Proxy(_) | Kind::Primitive(_) => {
                unreachable!("terms are scheduled before they are launched")
            }
        })
    }

    /// The number of a new stream, or else the node of an equal load.
    fn stream(
        &mut self,
        memory: Option<&'a Memory>,
        layout: &'a Layout,
        stream: Stream,
    ) -> Result<u16, Id> {
        let is_same = |other: &&Walked<'_>| {
            other.memory == memory && other.layout == layout && other.stream == stream
        };
        if stream.role != Role::Write
            && let Some(equal) = self.lowered.streams.iter().find(is_same)
        {
            return Err(equal.node);
        }
        // Every offset in a small allocation fits in 32 bits, so the layout need not be examined.
        if memory.is_none_or(|memory| memory.byte_len() as u64 > NARROW_REACH) {
            self.reach(layout.reach());
        }
        self.lowered.streams.push(Walked { memory, layout, stream, node: self.nodes });
        Ok(self.lowered.streams.len() as u16 - 1)
    }

    /// The number of a pointer parameter, which is added unless there is an equal one.
    fn pointer(&mut self, memory: &'a Memory, pointer: Pointer) -> u16 {
        let known = self.lowered.pointers.iter().position(|&other| other == (memory, pointer));
        known.map_or_else(|| self.new_pointer(memory, pointer), |known| known as u16)
    }

    fn new_pointer(&mut self, memory: &'a Memory, pointer: Pointer) -> u16 {
        if memory.byte_len() as u64 > NARROW_REACH {
            self.reach((memory.byte_len() / pointer.ty.size()) as u64);
        }
        self.lowered.pointers.push((memory, pointer));
        self.lowered.pointers.len() as u16 - 1
    }
}
