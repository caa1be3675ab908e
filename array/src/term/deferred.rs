//! Deferred work: values that a term reads as it would an array, though they may never be in
//! memory.
//!
//! A view of a term rewrites every layout under it, but stops at a [`Proxy`], whose *source* has a
//! shape of its own. So slicing a reduction does not slice its input, and a large term that many
//! views share is not copied for each. The scheduler later removes every proxy, by fusing or
//! materialising its source.

use super::{Kind, Term, Terms, in_order, rewrite};
use crate::layout::{Dims, Layout, MAX_RANK, copied};
use crate::{Order, Result};
use cluda_kernels::ir::Function;
use std::convert::Infallible;

/// The limits on [inlining](Term::inlined): the proxies within each other, and the weight of each source.
const MOST_INLINED_DEPTH: usize = 4;
const MOST_INLINED_WEIGHT: usize = 256;

/// A view of deferred work. It reads its source as a load would read a row-major array of those
/// values: the offsets of its layouts are flat indices into `shape`.
#[derive(Clone)]
pub(crate) struct Proxy {
    /// The term that holds a [`Primitive`](super::Primitive), or else any elementwise value.
    pub(crate) source: Term,
    /// Which of a primitive's results it reads.
    pub(crate) result: usize,
    /// The shape of the source, or of that result.
    pub(crate) shape: Dims,
    /// Which of the source's points is read at each point of the proxy.
    pub(crate) layout: Layout,
    /// For a gather, the axes that are indexed by computed values, which are the term's arguments.
    /// Their offset is added to that of `layout`. Any other proxy has no such axes.
    pub(crate) picked: Layout,
    pub(crate) access: Access,
}

/// What a proxy needs of its source.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    /// The source's values, whether they are fused or materialised.
    Any,
    /// The source's values, materialised however cheap they are.
    Materialised,
    /// The address of the source's values, which must be in memory in row-major order.
    Address,
}

impl Proxy {
    pub(super) fn whole(source: Term, shape: &[usize]) -> Result<Self> {
        let layout = Layout::contiguous(shape, Order::C)?;
        Ok(Self {
            source,
            result: 0,
            shape: copied(shape),
            layout,
            picked: Layout::default(),
            access: Access::Any,
        })
    }

    /// Whether this proxy reads `source`, in any of its results.
    pub(crate) fn is_of(&self, source: &Term) -> bool {
        self.source.source_id() == source.source_id()
    }

    /// Whether it reads its source at computed indices.
    pub(crate) fn is_gather(&self) -> bool {
        !self.picked.shape().is_empty()
    }

    /// The number of the source's points.
    pub(crate) fn source_len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether each point of `shape` reads the source at that same index, as broadcasting would.
    /// The proxy is then no slice, permutation or gather.
    pub(crate) fn is_in_place(&self, shape: &[usize]) -> bool {
        let Ok(plain) = Layout::contiguous(&self.shape, Order::C) else { return false };
        let stride = |layout: &Layout, axis| layout.broadcast_stride(axis, shape.len());
        self.layout.offset() == 0
            && !self.is_gather()
            && (0..shape.len())
                .all(|axis| shape[axis] == 1 || stride(&self.layout, axis) == stride(&plain, axis))
    }

    /// Whether [`read`](Self::read) gives a value.
    pub(crate) fn can_read(&self, values: &Term) -> bool {
        let view = self.picked.followed_by(&self.layout);
        let mut layouts = in_order(std::slice::from_ref(values)).filter_map(Term::layout);
        layouts.all(|layout| self.viewed_layout(layout, &view).is_some())
    }

    /// The layout of one of the source's operands, as seen through this proxy's `view`.
    fn viewed_layout(&self, layout: &Layout, view: &Layout) -> Option<Layout> {
        layout
            .broadcast(&self.shape)
            .expect("a source's layouts broadcast to its shape")
            .through(view)
    }

    /// Fuses the source into this proxy, by applying the proxy's view to every operand of `values`,
    /// which are the source's. `indices` are the proxy's arguments.
    ///
    /// Gives nothing if strides cannot express the view of some operand, as for a flattened
    /// transpose.
    pub(crate) fn read(&self, values: &Term, indices: &[Term]) -> Option<Term> {
        let view = self.picked.followed_by(&self.layout);
        let read = |term: &Term, args| {
            let Some(layout) = term.layout() else { return Ok(term.with_args(args)) };
            let seen = self.viewed_layout(layout, &view).ok_or(())?;
            // SAFETY: the indices are within the picked axes, and the view is within the source's shape.
            Ok::<_, ()>(unsafe {
                term.picked(args, seen.split_axes(indices.len()), indices, seen.reach())
            })
        };
        rewrite(std::slice::from_ref(values), read).ok()?.pop()
    }

    /// The inputs of its primitive, which folds one axis of its domain, as this proxy sees them: at the points of `shape`, with
    /// that axis after the rest. Gives nothing if the proxy has other points, or strides cannot express that.
    pub(crate) fn inputs_at(&self, shape: &[usize], axis: usize) -> Option<Terms> {
        let domain = self.source.primitive().filter(|_| !self.is_gather())?.domain();
        let view = self.layout.unbroadcast().broadcast(shape).ok()?;
        let read = |term: &Term, args| {
            let Some(layout) = term.layout() else { return Ok(term.with_args(args)) };
            let all = layout.broadcast(&domain).expect("an input broadcasts to the domain");
            let starts = all.clone().narrowed(axis, 0, 1, 1).through(&view).ok_or(())?;
            Ok::<_, ()>(term.with_layout(args, starts.followed_by(&all.axis(axis)).unbroadcast()))
        };
        rewrite(self.source.args(), read).ok().filter(|_| shape.len() < MAX_RANK)
    }
}

impl Term {
    /// A proxy that reads all of this term, whose shape is `shape`.
    pub(crate) fn deferred(self, shape: &[usize]) -> Result<Self> {
        Ok(Self::of_proxy(Proxy::whole(self, shape)?))
    }

    /// Like [`deferred`](Self::deferred), but the values are always materialised. That suits values
    /// which are quicker to look up once they are contiguous.
    pub(crate) fn tabulated(self, shape: &[usize]) -> Result<Self> {
        Ok(Self::of_proxy(Proxy { access: Access::Materialised, ..Proxy::whole(self, shape)? }))
    }

    /// The address of the first of these values, once they are in row-major order in memory.
    ///
    /// # Safety
    /// What is given the address reads only those values.
    pub(crate) unsafe fn deferred_address(self, shape: &[usize]) -> Result<Self> {
        let whole = Proxy::whole(self, shape)?;
        Ok(Self::of_proxy(Proxy { access: Access::Address, layout: Layout::default(), ..whole }))
    }

    /// What [`deferred_address`](Self::deferred_address) stands for, if this is a load of that shape in that order.
    pub(crate) fn contiguous_address(&self, shape: &[usize]) -> Option<Self> {
        let Kind::Load(memory, layout) = self.kind() else { return None };
        let layout =
            layout.broadcast(shape).ok().filter(|layout| layout.is_contiguous(Order::C))?;
        // SAFETY: the values lie within the load's memory, and nothing else is read through the address.
        Some(unsafe { Self::address(memory, self.ty(), Self::index(layout.offset()), false) })
    }

    fn of_proxy(proxy: Proxy) -> Self {
        let ty = proxy.source.ty();
        Self::new(Kind::Proxy(Box::new(proxy)), ty, Terms::new())
    }

    pub(crate) fn proxy(&self) -> Option<&Proxy> {
        if let Kind::Proxy(proxy) = self.kind() { Some(proxy) } else { None }
    }

    /// The same value, with the elementwise sources that read primitives fused into their proxies, as far as that is cheap. This shows
    /// how it depends on those primitives, whatever views it has been through.
    pub(crate) fn inlined(&self) -> Self {
        self.inlined_to(MOST_INLINED_DEPTH)
    }

    fn inlined_to(&self, depth: usize) -> Self {
        if !self.defers() || depth == 0 || self.weight() > MOST_INLINED_WEIGHT {
            return self.clone();
        }
        let Ok(mut inlined) = rewrite::<Infallible>(std::slice::from_ref(self), |term, args| {
            let hides_primitives = |proxy: &&Proxy| {
                proxy.access == Access::Any
                    && !proxy.is_gather()
                    && proxy.source.primitive().is_none()
                    && proxy.source.defers()
            };
            let read = |proxy: &Proxy| {
                let source = proxy.source.inlined_to(depth - 1);
                (source.weight() <= MOST_INLINED_WEIGHT).then(|| proxy.read(&source, &[]))?
            };
            Ok(term
                .proxy()
                .filter(hides_primitives)
                .and_then(read)
                .unwrap_or_else(|| term.with_args(args)))
        });
        inlined.remove(0)
    }

    /// The same proxy, of a source that has the same values.
    pub(crate) fn with_source(&self, source: Term, indices: Terms) -> Self {
        let proxy = self.proxy().expect("only a proxy has a source");
        if source.identity() == proxy.source.identity() {
            return self.with_args(indices);
        }
        let proxy = Proxy { source, ..proxy.clone() };
        Self::written_at(self.line(), Kind::Proxy(Box::new(proxy)), self.ty(), indices)
    }

    /// Gathers from a term that has a layout. The caller has split a view of that layout in two:
    /// the `picked` axes, which `indices` index, and the `rest`, which move with the point. No
    /// offset is beyond `reach`.
    ///
    /// A proxy stays a proxy, and gains the indices as arguments. A load becomes a gather.
    ///
    /// # Safety
    /// The view reaches no other elements, and at every point each index is within its axis.
    pub(crate) unsafe fn picked(
        &self,
        mut args: Terms,
        (picked, rest): (Layout, Layout),
        indices: &[Term],
        reach: u64,
    ) -> Self {
        let moving = (0..indices.len()).filter(|&axis| picked.strides()[axis] != 0);
        if let Some(proxy) = self.proxy() {
            let mut proxy = Proxy { layout: rest, ..proxy.clone() };
            for axis in moving {
                proxy.picked = proxy.picked.followed_by(&picked.axis(axis));
                args.push(indices[axis].clone());
            }
            return Self::written_at(self.line(), Kind::Proxy(Box::new(proxy)), self.ty(), args);
        }
        if moving.clone().next().is_none() {
            return self.with_layout(args, rest);
        }
        // One offset takes a single parameter as a scalar, where a stream has one for each axis too.
        let is_fixed = rest.strides().iter().all(|&stride| stride == 0);
        let start = if is_fixed { Self::index(rest.offset()) } else { Self::position(rest) };
        let offset = moving.fold(start, |offset, axis| {
            let reach = reach.max(picked.shape()[axis] as u64);
            offset.stepped(&indices[axis].clone().into_index(reach), picked.strides()[axis])
        });
        // SAFETY: the caller vouches that this is an offset of the old layout.
        unsafe { self.at(offset) }
    }

    /// The same load or position, read `by` elements further on than `layout` says.
    ///
    /// # Safety
    /// At every point, that is an offset of its old layout.
    pub(crate) unsafe fn displaced(&self, layout: Layout, by: isize) -> Self {
        let offset = Self::position(layout).with(Function::Add, &Self::index(by));
        // SAFETY: the caller keeps the same contract.
        unsafe { self.at(offset) }
    }

    /// The same load or position, read at a computed offset.
    ///
    /// # Safety
    /// At every point, `offset` is one of those of this term's layout.
    unsafe fn at(&self, offset: Term) -> Self {
        match self.kind() {
            // SAFETY: a load's layout lies within its memory.
            Kind::Load(memory, _) => unsafe { Self::gather(memory, self.ty(), offset) },
            Kind::Position(_) => offset,
            _ => unreachable!("only loads and positions are read at computed offsets"),
        }
    }
}
