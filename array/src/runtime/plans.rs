//! The launches that a device's handle has planned, so that a call that repeats plans nothing.

use super::compiler::Kernel;
use super::memo::Memo;
use cluda_hal::Launch;
use cluda_kernels::Detour;
use cluda_kernels::user::Routine;
use std::sync::Arc;

/// Each is kept under the words of its [`Signature`](super::Signature).
pub(super) type Plans = Memo<Vec<u64>, Arc<Planned>, 1024>;

pub(super) struct Planned {
    pub(super) plan: Result<Prepared, Detour>,
    /// Those whose addresses are among the words.
    pub(super) _routines: Vec<Arc<Routine>>,
}

/// A plan, with its kernel.
pub(super) struct Prepared {
    pub(super) name: &'static str,
    pub(super) kernel: Arc<Kernel>,
    pub(super) launch: Launch,
    /// The size of each scalar as an argument, and of each index.
    pub(super) scalar_bytes: Vec<usize>,
    pub(super) index_bytes: usize,
    pub(super) indices: Vec<i64>,
    pub(super) status_words: Option<usize>,
    pub(super) traffic_bytes: usize,
}
