//! A free list for the memory of terms. Every call builds and drops a graph, so each thread keeps
//! the nodes that it drops, as *spares*, for the next.

use super::{Kind, Size, Terms};
use crate::runtime::Line;
use cluda_kernels::ir::Type;
use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ops::Deref;
use triomphe::{Arc, UniqueArc};

/// What a term is made of.
pub(super) struct Parts {
    pub(super) kind: Kind,
    pub(super) ty: Type,
    pub(super) args: Terms,
    pub(super) size: Size,
    /// Whether the term is a proxy or has one under it.
    pub(super) defers: bool,
    /// The number of terms on the longest path down from this one, through proxies' sources too.
    pub(super) height: u32,
    pub(super) line: Option<Line>,
}

/// A counted reference to a term's parts.
#[derive(Clone)]
pub(super) struct SharedParts(ManuallyDrop<Arc<Parts>>);

/// Enough for some dozens of lazy steps of a stencil, in under a megabyte.
const MOST_SPARES: usize = 4096;
/// Terms no deeper than this are dropped by recursion, which is quicker than a loop.
const SAFE_DEPTH: u32 = 64;
/// The kind of a spare, which keeps no array alive.
const BLANK: Kind = Kind::Cast;

thread_local! {
    static SPARES: RefCell<Vec<UniqueArc<Parts>>> = const { RefCell::new(Vec::new()) };
}

impl SharedParts {
    /// Inlined so that the parts are built where they stay.
    #[inline(always)]
    pub(super) fn new(new: Parts) -> Self {
        let mut parts = blank();
        // A blank owns nothing, so it need not be dropped. Its fields are set one by one, which spares a call of `memcpy`.
        let Parts { kind, ty, args, size, defers, height, line } = new;
        std::mem::forget(std::mem::replace(&mut parts.kind, kind));
        std::mem::forget(std::mem::replace(&mut parts.args, args));
        (parts.ty, parts.size, parts.defers, parts.height, parts.line) =
            (ty, size, defers, height, line);
        Self(ManuallyDrop::new(parts.shareable()))
    }

    pub(super) fn is_shared(&self) -> bool {
        !self.0.is_unique()
    }

    #[inline]
    pub(super) fn get_mut(&mut self) -> Option<&mut Parts> {
        Arc::get_mut(&mut self.0)
    }
}

impl Parts {
    /// Moves a proxy's source in among its arguments, so that one loop can drop them all.
    fn take_source(&mut self) {
        if matches!(self.kind, Kind::Proxy(_))
            && let Kind::Proxy(proxy) = std::mem::replace(&mut self.kind, BLANK)
        {
            self.args.push(proxy.source);
        }
    }
}

#[inline]
fn blank() -> UniqueArc<Parts> {
    let spare = SPARES.try_with(|spares| spares.borrow_mut().pop()).ok().flatten();
    spare.unwrap_or_else(|| {
        UniqueArc::new(Parts {
            kind: BLANK,
            ty: Type::Bool,
            args: Terms::new(),
            size: Size::default(),
            defers: false,
            height: 0,
            line: None,
        })
    })
}

fn recycle(mut parts: UniqueArc<Parts>) {
    let is_deep = parts.height >= SAFE_DEPTH;
    if is_deep {
        parts.take_source();
    }
    while let Some(mut arg) = parts.args.pop() {
        // Dropping a long chain by recursion would overflow the stack, so the children of a dying
        // argument are taken over by this loop.
        if is_deep && let Some(last_use) = Arc::get_mut(&mut arg.0.0) {
            last_use.take_source();
            parts.args.append(&mut last_use.args);
        }
    }
    if parts.args.spilled() {
        parts.args = Terms::new();
    }
    parts.kind = BLANK;
    let _ = SPARES.try_with(|spares| {
        let mut spares = spares.borrow_mut();
        if spares.len() < MOST_SPARES {
            spares.push(parts);
        }
    });
}

impl Deref for SharedParts {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl Drop for SharedParts {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let parts = unsafe { ManuallyDrop::take(&mut self.0) };
        if let Ok(last_use) = Arc::try_unique(parts) {
            recycle(last_use);
        }
    }
}
