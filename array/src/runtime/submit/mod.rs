//! Puts commands on a queue, each in order with whatever else touches its memory.

mod capture;
mod copies;
mod hazards;
mod launch;
mod loans;
mod parts;

pub(crate) use copies::Mapping;
pub(crate) use launch::{Bindings, Bytes};
