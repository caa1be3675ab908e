//! The cases, by topic. The oracle is plain Rust or ndarray.

mod arrays;
mod config;
mod elementwise;
mod hal;
mod huge;
mod memory;
mod numbers;
mod queues;
mod reductions;
mod scans;
mod wc;

pub fn all() -> Vec<crate::harness::Case> {
    [
        arrays::cases(),
        config::cases(),
        elementwise::cases(),
        hal::cases(),
        huge::cases(),
        memory::cases(),
        numbers::cases(),
        queues::cases(),
        reductions::cases(),
        scans::cases(),
        wc::cases(),
    ]
    .concat()
}

/// What every topic needs.
mod prelude {
    pub(crate) use crate::harness::{Outcome, cases, check::*, data::*};
    pub use cluda::prelude::*;
}
