//! Puts commands on a queue, each in order with whatever else touches its memory.

mod capture;
mod copies;
mod hazards;
mod launch;
mod loans;
mod parts;
mod player;

pub(crate) use copies::Mapping;
pub(crate) use launch::{Bindings, Bytes};
pub(crate) use player::Player;
