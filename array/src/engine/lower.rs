//! Separates terms into a job, which holds no memory and no values, and the bindings for it.

use crate::expr::{Kind, Term};
use crate::layout::Layout;
use crate::runtime::{Allocation, Bindings, Use};
use cluda_kernels::graph::{Id, Ids, Lookups, Node, Op, Pointer, Role, Stream};
use cluda_kernels::{Axis, Job, Type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ptr;

/// The terms for each of a graph's lists of roots.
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

#[derive(Default)]
struct Lowering<'a> {
    job: Job,
    /// Each stream's memory and layout, and the node that uses it.
    streams: SmallVec<[(Option<&'a Allocation>, &'a Layout, Id); 6]>,
    pointers: SmallVec<[&'a Allocation; 2]>,
    scalars: SmallVec<[&'a [u8]; 6]>,
    shared: FxHashMap<usize, Id>,
}

impl<'a> Roots<'a> {
    /// The roots fit in one kernel, so they are shallow enough to recurse into.
    pub(super) fn lower(&self, shape: &[usize]) -> (Job, Bindings<'a>) {
        let mut lowering = Lowering::default();
        lowering.job.graph.input = lowering.add_all(self.input);
        lowering.job.graph.combine = lowering.add_all(self.combine);
        lowering.job.graph.carry = lowering.add_all(self.carry);
        lowering.job.graph.output = lowering.add_all(self.output);
        let [digit, base, table] = [self.digit, self.base, self.table]
            .map(|root| root.first().map(|term| lowering.add(term)));
        lowering.job.graph.lookups = Lookups { digit, base, table };
        let Lowering { mut job, streams, pointers, scalars, .. } = lowering;

        for (axis, &extent) in shape.iter().enumerate() {
            let strides =
                streams.iter().map(|stream| stream.1.broadcast_stride(axis, shape.len()) as i64);
            job.axes.push(Axis { extent: extent as i64, strides: strides.collect() });
        }
        let usage = |written| if written { Use::Write } else { Use::Read };
        let mut memory = SmallVec::new();
        for (&(allocation, layout, _), stream) in streams.iter().zip(&job.graph.streams) {
            job.origins.push(layout.offset() as i64);
            job.reach = job.reach.max(layout.reach());
            memory.extend(
                allocation.map(|allocation| (allocation, usage(stream.role == Role::Write))),
            );
        }
        for (allocation, pointer) in pointers.into_iter().zip(&job.graph.pointers) {
            job.reach = job.reach.max((allocation.byte_len() / pointer.ty.size()) as u64);
            memory.push((allocation, usage(pointer.written)));
        }
        (job, Bindings { memory, scalars })
    }
}

impl<'a> Lowering<'a> {
    fn add_all(&mut self, terms: &'a [Term]) -> Ids {
        terms.iter().map(|term| self.add(term)).collect()
    }

    fn add(&mut self, term: &'a Term) -> Id {
        if !term.is_shared() || term.layout().is_some() {
            return self.add_new(term);
        }
        if let Some(&id) = self.shared.get(&term.identity()) {
            return id;
        }
        let id = self.add_new(term);
        self.shared.insert(term.identity(), id);
        id
    }

    fn add_new(&mut self, term: &'a Term) -> Id {
        let (ty, args) = (term.ty(), self.add_all(term.args()));
        let op = match term.kind() {
            Kind::Load(memory, layout) => {
                return self.stream(Some(memory), layout, ty, Role::Read, args);
            }
            Kind::Store(memory, layout) => {
                return self.stream(Some(memory), layout, ty, Role::Write, args);
            }
            Kind::Position(layout) => return self.stream(None, layout, ty, Role::Position, args),
            Kind::Scalar(bytes) => {
                if ty == Type::Index {
                    let value: i64 = bytemuck::pod_read_unaligned(bytes);
                    self.job.reach = self.job.reach.max(value.unsigned_abs());
                }
                self.scalars.push(bytes);
                self.job.graph.scalars.push(ty);
                Op::Scalar(self.scalars.len() as u16 - 1)
            }
            Kind::Variable(variable) => Op::Variable(*variable),
            Kind::Apply(function) => Op::Apply(*function),
            Kind::Cast => Op::Cast,
            Kind::Address { memory, written } => {
                Op::Address(self.pointer(memory, Pointer { ty, written: *written }))
            }
            Kind::Call(routine) => Op::Call(routine.clone()),
            Kind::Cell(parameter) => Op::Cell(*parameter),
            Kind::Field(number) => Op::Field(*number),
            Kind::ToIndex(reach) => {
                self.job.reach = self.job.reach.max(*reach);
                Op::Cast
            }
            Kind::ScatterAdd(memory) => {
                Op::ScatterAdd(self.pointer(memory, Pointer { ty, written: true }))
            }
            Kind::Gather(memory) => {
                Op::Gather(self.pointer(memory, Pointer { ty, written: false }))
            }
            Kind::Scatter(memory) => {
                Op::Scatter(self.pointer(memory, Pointer { ty, written: true }))
            }
        };
        self.push(Node { op, ty, args })
    }

    fn push(&mut self, node: Node) -> Id {
        self.job.graph.nodes.push(node);
        self.job.graph.nodes.len() as Id - 1
    }

    /// The node that loads or stores a stream. Equal loads share one.
    fn stream(
        &mut self,
        memory: Option<&'a Allocation>,
        layout: &'a Layout,
        ty: Type,
        role: Role,
        args: Ids,
    ) -> Id {
        let stream = Stream { ty, role };
        for (&(other_memory, other_layout, id), &other) in
            self.streams.iter().zip(&self.job.graph.streams)
        {
            let same_memory = other_memory.map(ptr::from_ref) == memory.map(ptr::from_ref);
            if role != Role::Write && same_memory && other == stream && other_layout == layout {
                return id;
            }
        }
        let number = self.streams.len() as u16;
        let op = if role == Role::Write { Op::Store(number) } else { Op::Load(number) };
        let id = self.push(Node { op, ty, args });
        self.streams.push((memory, layout, id));
        self.job.graph.streams.push(stream);
        id
    }

    fn pointer(&mut self, memory: &'a Allocation, pointer: Pointer) -> u16 {
        let mut known = self.pointers.iter().zip(&self.job.graph.pointers);
        let found = known
            .position(|(&other_memory, &other)| ptr::eq(other_memory, memory) && other == pointer);
        found.unwrap_or_else(|| {
            self.pointers.push(memory);
            self.job.graph.pointers.push(pointer);
            self.pointers.len() - 1
        }) as u16
    }
}
