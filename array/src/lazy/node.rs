//! The nodes of the graph of pending work, and how they become formulas.

use super::deferred::Deferred;
use super::extent::Extent;
use super::fingerprint::{Fingerprint, Speculation};
use super::sharing::{Exported, Sharing};
use crate::error::error;
use crate::layout::Layout;
use crate::ops::views::reinterpret_value;
use crate::runtime::{Allocation, recorder};
use crate::term::{Formula, Storage, Term};
use crate::{Order, Queue, Result};
use cluda_kernels::ir::{Function, Type};
use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Weak};

/// A block of values. A stored node can be written in place, once its readers have no more need of the old values.
pub(super) struct Node {
    pub(super) ty: Type,
    pub(super) byte_len: usize,
    pub(super) fingerprint: Fingerprint,
    /// Its place in the order of creation, so it is greater than those of the nodes that it reads.
    pub(super) serial: u64,
    /// The recording that it was made in, or 0.
    pub(super) recording: u64,
    /// Whether a variable holds it, so that the program can still ask for its values.
    pub(super) is_held: AtomicBool,
    state: Mutex<State>,
}

pub(super) struct State {
    pub(super) content: Content,
    /// The nodes that read it. Some may have been stored or dropped since.
    readers: Vec<Weak<Node>>,
    pub(super) sharing: Sharing,
    /// Bounds on its values, if they are integers and any are known.
    pub(super) bounds: Option<[i128; 2]>,
    pub(super) speculation: Speculation,
}

#[expect(clippy::large_enum_variant, reason = "nearly every node starts out pending")]
pub(super) enum Content {
    Pending(Pending),
    Stored(Arc<Allocation>),
    /// It was still pending when the recording that made it ended.
    Abandoned,
}

pub(super) struct Pending {
    pub(super) operation: Deferred,
    pub(super) inputs: Inputs,
    /// Dropped when a node under it is stored, and then built again from the inputs. So it is always there if they are none.
    pub(super) formula: Option<Formula>,
    pub(super) extent: Extent,
    /// Whether it was made of constants and positions in a few instructions, as `zeros` and `arange` are. Reuse never stores such a node.
    pub(super) is_trivial: bool,
    /// How many evaluations have computed it without storing it.
    pub(super) uses: u8,
}

pub(super) type Inputs = SmallVec<[Input; 2]>;

#[derive(Clone)]
pub(super) enum Input {
    Constant(Term),
    /// Some elements, converted to a type.
    Elements(Elements, Type),
}

/// Some of a node's values. Offsets count elements of `ty`, which need not be the node's own type.
#[derive(Clone)]
pub(super) struct Elements {
    pub(super) node: Arc<Node>,
    pub(super) layout: Layout,
    pub(super) ty: Type,
    pub(super) queue: Queue,
}

/// A number that is greater than all that this has given before.
pub(super) fn next_serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

/// Adds to a list, and now and then drops those of its nodes that are no longer pending.
pub(super) fn push_pending(list: &mut Vec<Weak<Node>>, node: &Arc<Node>) {
    if list.len() == list.capacity() {
        list.retain(|node| node.upgrade().is_some_and(|node| node.is_pending()));
        // The next pruning is then far enough away to pay for itself.
        list.reserve(list.len());
    }
    list.push(Arc::downgrade(node));
}

impl Node {
    pub(super) fn new(
        ty: Type,
        byte_len: usize,
        fingerprint: Fingerprint,
        serial: u64,
        content: Content,
    ) -> Arc<Self> {
        let state = State {
            content,
            readers: Vec::new(),
            sharing: Sharing::Private,
            bounds: None,
            speculation: Speculation::default(),
        };
        Arc::new(Self {
            ty,
            byte_len,
            fingerprint,
            serial,
            recording: recorder::number(),
            is_held: AtomicBool::new(false),
            state: Mutex::new(state),
        })
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub(super) fn is_held(&self) -> bool {
        self.is_held.load(Relaxed)
    }

    pub(super) fn is_pending(&self) -> bool {
        self.pending(|_| ()).is_some()
    }

    /// Looks at it or changes it, if it is pending.
    pub(super) fn pending<R>(&self, visit: impl FnOnce(&mut Pending) -> R) -> Option<R> {
        if let Content::Pending(pending) = &mut self.state().content {
            Some(visit(pending))
        } else {
            None
        }
    }

    /// The nodes that it reads, which are none unless it is pending.
    pub(super) fn operands(&self) -> SmallVec<[Arc<Node>; 2]> {
        self.pending(|pending| nodes_of(&pending.inputs).cloned().collect()).unwrap_or_default()
    }

    /// The pending nodes that read it. One that reads it twice is there twice.
    pub(super) fn readers(&self) -> Vec<Arc<Node>> {
        let known = std::mem::take(&mut self.state().readers);
        let readers = Vec::from_iter(
            known.iter().filter_map(Weak::upgrade).filter(|reader| reader.is_pending()),
        );
        self.state().readers = readers.iter().map(Arc::downgrade).collect();
        readers
    }

    pub(super) fn add_reader(&self, reader: &Arc<Node>) {
        let mut state = self.state();
        state.speculation.confirm();
        push_pending(&mut state.readers, reader);
    }

    /// Replaces what it holds. The formulas that were built on the old content are dropped, with all that they kept alive.
    pub(super) fn replace_content(&self, content: Content) {
        let old = std::mem::replace(&mut self.state().content, content);
        drop(old);
        let mut stale = self.readers();
        while let Some(reader) = stale.pop() {
            // If a node has no formula, neither has any that reads it.
            if reader.pending(|pending| pending.formula.take()).flatten().is_some() {
                stale.extend(reader.readers());
            }
        }
    }
}

pub(super) fn nodes_of(inputs: &[Input]) -> impl Iterator<Item = &Arc<Node>> + Clone {
    inputs.iter().filter_map(Input::elements).map(|elements| &elements.node)
}

pub(super) fn exported_among<'a>(nodes: impl Iterator<Item = &'a Arc<Node>>) -> Exported {
    let mut exported = Exported::default();
    for state in nodes.map(|node| node.state()) {
        if let Content::Stored(memory) = &state.content {
            exported.add(memory, &state.sharing);
        }
    }
    exported
}

pub(super) fn formulas_of(inputs: &[Input]) -> Result<Vec<Formula>> {
    inputs.iter().map(Input::formula).collect()
}

impl Pending {
    pub(super) fn formula(&mut self) -> Result<Formula> {
        if let Some(formula) = &self.formula {
            return Ok(formula.clone());
        }
        Ok(self.formula.insert(self.operation.apply(formulas_of(&self.inputs)?)?).clone())
    }
}

impl Input {
    pub(super) fn elements(&self) -> Option<&Elements> {
        if let Self::Elements(elements, _) = self { Some(elements) } else { None }
    }

    pub(super) fn formula(&self) -> Result<Formula> {
        match self {
            Self::Constant(term) => Ok(Formula::constant(term.clone())),
            Self::Elements(elements, ty) => Ok(elements.formula()?.cast(*ty)),
        }
    }
}

impl Elements {
    /// All of a new stored node.
    pub(super) fn stored(storage: Storage) -> Self {
        let (ty, memory) = (storage.ty(), storage.allocation());
        let content = Content::Stored(memory.clone());
        let node = Node::new(ty, memory.byte_len(), Fingerprint::default(), next_serial(), content);
        Self { node, layout: storage.layout().clone(), ty, queue: storage.queue().clone() }
    }

    /// Whether these are all of the node's values, in their own order and type.
    pub(super) fn is_whole(&self) -> bool {
        self.ty == self.node.ty
            && self.layout.len() * self.ty.size() == self.node.byte_len
            && self.layout.is_contiguous(Order::C)
    }

    /// Whether the two might share an element.
    pub(super) fn may_overlap(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.node, &other.node)
            && !(self.ty.size() == other.ty.size() && self.layout.is_apart_from(&other.layout))
    }

    /// Whether each point of one is the same element as that point of the other.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.node, &other.node) && self.ty == other.ty && self.layout == other.layout
    }

    /// Their memory. The node must not be pending.
    pub(super) fn storage(&self) -> Result<Storage> {
        match &self.node.state().content {
            Content::Stored(memory) => Ok(self.over(memory)),
            Content::Pending(_) => unreachable!("the node has been stored"),
            Content::Abandoned => Err(abandoned()),
        }
    }

    fn over(&self, memory: &Arc<Allocation>) -> Storage {
        Storage::new(memory.clone(), self.layout.clone(), self.ty, self.queue.clone())
    }

    pub(super) fn formula(&self) -> Result<Formula> {
        let mut values = match &mut self.node.state().content {
            Content::Stored(memory) => return Ok(self.over(memory).into()),
            Content::Pending(pending) => pending.formula()?,
            Content::Abandoned => return Err(abandoned()),
        };
        if !values.queue.as_ref().is_some_and(|own| own.is_same_handle(&self.queue)) {
            values.queue = Some(self.queue.clone());
        }
        if self.layout.len() == 0 {
            // There are no points, so any value of the type will do.
            return Ok(Formula::new(Term::zero(self.ty), self.layout.shape(), values.queue));
        }
        if self.ty == values.ty() {
            return through(values, &self.layout);
        }
        if let Some((part, layout)) =
            self.layout.as_part_of_pairs().filter(|_| self.ty == values.ty().real())
        {
            let function = [Function::Re, Function::Im][part];
            return Ok(through(values, &layout)?.map(|value| value.map(function, self.ty)));
        }
        through(self.retyped(values)?, &self.layout)
    }

    /// The bytes of a node's values as a vector of `ty`, as far as they fill whole elements.
    fn retyped(&self, values: Formula) -> Result<Formula> {
        let per_element = (self.ty.size() / values.ty().size()).max(1);
        let len = values.len() / per_element * per_element;
        reinterpret_value(through(values, &Layout::contiguous(&[len], Order::C)?)?, self.ty)
    }
}

/// Values as a view sees them, whose offsets are their flat indices.
fn through(values: Formula, view: &Layout) -> Result<Formula> {
    if view.shape() == &values.shape[..] && view.is_contiguous(Order::C) {
        return Ok(values);
    }
    let values = values.ready_to_view()?;
    let whole = values.term.clone().deferred(&values.shape)?;
    let viewed = whole.with_layout(Default::default(), view.clone());
    let fused = viewed.proxy().and_then(|proxy| proxy.read(&values.term, &[]));
    Ok(Formula::new(fused.unwrap_or(viewed), view.shape(), values.queue))
}

fn abandoned() -> crate::Error {
    error!(
        Invalid,
        "an array that is made in a replay's step cannot be used outside it: write results to the replay's state"
    )
}
