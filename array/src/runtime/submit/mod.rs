//! Puts commands on a queue, each in order with whatever else touches its memory.

mod capture;
mod copies;
#[cfg(any(feature = "opengl", all(feature = "vulkan", target_os = "linux")))]
mod graphics;
mod hazards;
mod images;
mod launch;
mod loans;
mod parts;
mod player;
mod runner;
mod sinks;

pub(crate) use copies::Mapping;
pub(crate) use player::Player;
