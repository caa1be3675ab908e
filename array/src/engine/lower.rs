//! Separates terms into a job, which holds no memory and no values, and the bindings for it.
//!
//! A call that has been made before skips the job: the same walk writes a few words that stand for it,
//! under which the device's handle keeps the launch.

use crate::expr::{Kind, Term};
use crate::layout::Layout;
use crate::runtime::{Allocation, Bindings, Signature, Use};
use crate::{Queue, Result};
use cluda_kernels::graph::{Id, Ids, Lookups, Node, Op, Pointer, Role, Stream};
use cluda_kernels::{Axis, Detour, Job, Request, Type};
use smallvec::SmallVec;
use std::{hash::Hash, ptr};

/// The terms for each of a graph's lists of roots. They fit in one kernel, so they are shallow enough to
/// recurse into.
#[derive(Default)]
pub(super) struct Roots<'a> {
    pub(super) input: &'a [Term],
    pub(super) combine: &'a [Term],
    pub(super) carry: &'a [Term],
    pub(super) output: &'a [Term],
    /// Each of these has one term at most.
    pub(super) digit: &'a [Term],
    pub(super) base: &'a [Term],
    pub(super) table: &'a [Term],
}

/// What takes a walk's nodes, in postfix order.
trait Sink {
    /// A new node, whose arguments are the latest `arity` that nothing has taken.
    fn node(&mut self, op: Op, ty: Type, arity: usize);
    /// Another use of an earlier node.
    fn again(&mut self, id: Id);
}

/// A job, and its nodes that no other has taken. In the end those are the roots.
#[derive(Default)]
struct Builder {
    job: Job,
    untaken: Vec<Id>,
}

impl Sink for Builder {
    fn node(&mut self, op: Op, ty: Type, arity: usize) {
        let graph = &mut self.job.graph;
        let args = self.untaken.drain(self.untaken.len() - arity..).collect();
        self.untaken.push(graph.nodes.len() as Id);
        graph.scalars.extend(matches!(op, Op::Scalar(_)).then_some(ty));
        graph.nodes.push(Node { op, ty, args });
    }

    fn again(&mut self, id: Id) {
        self.untaken.push(id);
    }
}

impl Sink for Signature {
    #[inline]
    fn node(&mut self, op: Op, ty: Type, arity: usize) {
        self.add_node(op, ty, arity);
    }

    #[inline]
    fn again(&mut self, id: Id) {
        self.add_use(id);
    }
}

/// A stream's memory and layout, and the node that uses it.
type Walked<'a> = (Option<&'a Allocation>, &'a Layout, Stream, Id);

struct Walk<'a, 's, S> {
    sink: &'s mut S,
    nodes: Id,
    streams: SmallVec<[Walked<'a>; 6]>,
    pointers: SmallVec<[(&'a Allocation, Pointer); 2]>,
    scalars: SmallVec<[&'a [u8]; 6]>,
    reach: u64,
    /// Terms that have several uses, by identity. There are too few for a map to pay.
    shared: SmallVec<[(usize, Id); 16]>,
}

impl<'a> Roots<'a> {
    /// Launches what a request asks for at the points of a shape, unless that takes more than a launch.
    ///
    /// # Safety
    /// The terms stay within their memory for whatever variables the request's engine gives them. No point
    /// reads or writes what another writes, unless any outcome of that race is harmless.
    pub(super) unsafe fn run(
        &self,
        queue: &Queue,
        shape: &[usize],
        request: Request,
    ) -> Result<Option<Detour>> {
        let mut signature = Signature::new();
        let mut walk = Walk::new(&mut signature);
        walk.add_roots(self);
        let bindings = walk.bindings();
        walk.sign(shape);
        signature.add(self.lists().map(|list| list.len() as u64));
        request.hash(&mut signature);
        // SAFETY: the signature covers all that the job is made of, and the bindings are the graph's own.
        unsafe { queue.launch(&signature, &bindings, request, || self.lower(shape)) }
    }

    fn lists(&self) -> [&'a [Term]; 7] {
        [self.input, self.combine, self.carry, self.output, self.digit, self.base, self.table]
    }

    /// The job, and the bytes that it moves if each point's pointers reach new elements.
    #[cold]
    fn lower(&self, shape: &[usize]) -> (Job, usize) {
        let mut builder = Builder::default();
        let mut walk = Walk::new(&mut builder);
        walk.add_roots(self);
        let Walk { streams, pointers, reach, .. } = walk;
        let (mut job, mut roots) = (builder.job, builder.untaken.into_iter());
        let [input, combine, carry, output, digit, base, table] =
            self.lists().map(|list| roots.by_ref().take(list.len()).collect::<Ids>());
        let [digit, base, table] = [digit, base, table].map(|root| root.first().copied());
        let graph = &mut job.graph;
        (graph.input, graph.combine, graph.carry, graph.output) = (input, combine, carry, output);
        graph.lookups = Lookups { digit, base, table };
        graph.streams = streams.iter().map(|stream| stream.2).collect();
        graph.pointers = pointers.iter().map(|pointer| pointer.1).collect();

        for (axis, &extent) in shape.iter().enumerate() {
            let strides =
                streams.iter().map(|stream| stream.1.broadcast_stride(axis, shape.len()) as i64);
            job.axes.push(Axis { extent: extent as i64, strides: strides.collect() });
        }
        job.origins = streams.iter().map(|stream| stream.1.offset() as i64).collect();
        job.reach = streams.iter().fold(reach, |reach, stream| reach.max(stream.1.reach()));

        let points: usize = shape.iter().product();
        let streamed = streams
            .iter()
            .filter(|stream| stream.0.is_some())
            .map(|stream| stream.1.unbroadcast().len() * stream.2.ty.size());
        let pointed = pointers.iter().map(|(memory, pointer)| {
            memory.byte_len().min(points.saturating_mul(pointer.ty.size()))
        });
        (job, streamed.chain(pointed).sum())
    }
}

impl Walk<'_, '_, Signature> {
    /// Adds what the nodes have left out.
    fn sign(&mut self, shape: &[usize]) {
        let signature = &mut *self.sink;
        signature.end_graph();
        // Planners compare the reach with a power of two.
        signature.add([self.reach.checked_next_power_of_two().unwrap_or(0), shape.len() as u64]);
        signature.add(shape.iter().map(|&extent| extent as u64));
        for (_, layout, ..) in &self.streams {
            signature.add([layout.offset() as u64, layout.shape().len() as u64]);
            for (&extent, &stride) in layout.shape().iter().zip(layout.strides()) {
                signature.add([extent as u64, stride as u64]);
            }
        }
        signature.add(self.pointers.iter().map(|(_, pointer)| pointer.written.into()));
    }
}

impl<'a, 's, S: Sink> Walk<'a, 's, S> {
    fn new(sink: &'s mut S) -> Self {
        let (streams, pointers, scalars, shared) = Default::default();
        Self { sink, nodes: 0, streams, pointers, scalars, reach: 0, shared }
    }

    fn add_roots(&mut self, roots: &Roots<'a>) {
        for list in roots.lists() {
            list.iter().for_each(|root| self.add(root));
        }
    }

    fn bindings(&mut self) -> Bindings<'a> {
        let usage = |written| if written { Use::Write } else { Use::Read };
        let mut memory = SmallVec::new();
        for &(allocation, _, stream, _) in &self.streams {
            if let Some(allocation) = allocation {
                memory.push((allocation, usage(stream.role == Role::Write)));
            }
        }
        for &(allocation, pointer) in &self.pointers {
            memory.push((allocation, usage(pointer.written)));
        }
        Bindings { memory, scalars: std::mem::take(&mut self.scalars) }
    }

    fn add(&mut self, term: &'a Term) {
        let is_shared = term.is_shared() && term.layout().is_none();
        if is_shared
            && let Some(&(_, id)) = self.shared.iter().rfind(|known| known.0 == term.identity())
        {
            return self.sink.again(id);
        }
        let args = term.args();
        args.iter().for_each(|arg| self.add(arg));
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
                    self.reach =
                        self.reach.max(bytemuck::pod_read_unaligned::<i64>(bytes).unsigned_abs());
                }
                self.scalars.push(bytes);
                Op::Scalar(self.scalars.len() as u16 - 1)
            }
            Kind::Variable(variable) => Op::Variable(*variable),
            Kind::Apply(function) => Op::Apply(*function),
            Kind::Cast => Op::Cast,
            Kind::ToIndex(reach) => {
                self.reach = self.reach.max(*reach);
                Op::Cast
            }
            Kind::Call(routine) => Op::Call(routine.clone()),
            Kind::Cell(parameter) => Op::Cell(*parameter),
            Kind::Field(number) => Op::Field(*number),
            Kind::Address { memory, written } => Op::Address(self.pointer(memory, ty, *written)),
            Kind::Gather(memory) => Op::Gather(self.pointer(memory, ty, false)),
            Kind::Scatter(memory) => Op::Scatter(self.pointer(memory, ty, true)),
            Kind::ScatterAdd(memory) => Op::ScatterAdd(self.pointer(memory, ty, true)),
        })
    }

    /// The number of a new stream, or else the node of an equal load.
    fn stream(
        &mut self,
        memory: Option<&'a Allocation>,
        layout: &'a Layout,
        stream: Stream,
    ) -> Result<u16, Id> {
        for &(other_memory, other_layout, other, id) in &self.streams {
            let same_memory = other_memory.map(ptr::from_ref) == memory.map(ptr::from_ref);
            if same_memory
                && stream.role != Role::Write
                && other == stream
                && other_layout == layout
            {
                return Err(id);
            }
        }
        self.streams.push((memory, layout, stream, self.nodes));
        Ok(self.streams.len() as u16 - 1)
    }

    fn pointer(&mut self, memory: &'a Allocation, ty: Type, written: bool) -> u16 {
        let pointer = Pointer { ty, written };
        let known = self
            .pointers
            .iter()
            .position(|&(other_memory, other)| ptr::eq(other_memory, memory) && other == pointer);
        known.unwrap_or_else(|| {
            self.reach = self.reach.max((memory.byte_len() / ty.size()) as u64);
            self.pointers.push((memory, pointer));
            self.pointers.len() - 1
        }) as u16
    }
}
