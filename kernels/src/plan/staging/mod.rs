//! Staging: a work-group takes a *tile*, which is a box of the space, and keeps each operand's part of it in local memory.
//!
//! Every operand is moved in the order of its own memory, so its global accesses coalesce however the kernel's core
//! reads it, and however often. An engine's planner takes the steps below in turn, and its template includes
//! `blocks/staging.cl`.
//!
//! | File | Decides |
//! | --- | --- |
//! | `operands.rs` | Which values are staged, and how each lies in memory |
//! | `tile.rs` | The tile that moves the fewest bytes for each point |
//! | `buffers.rs` | How each operand lies in local memory: for vector copies, and clear of bank conflicts |
//! | `walk.rs` | Which work-item moves which elements |
//! | `launch.rs` | The job that reads and writes those buffers, and its launch |

mod buffers;
mod launch;
mod operands;
mod tile;
mod walk;

pub(crate) use buffers::Accesses;
pub(crate) use launch::{Launch, Staged};
pub(crate) use operands::Slide;
pub(crate) use tile::{Growth, Tile};

use super::space::Space;
use super::target::{KernelShape, Target};
use crate::ir::Graph;
use cluda_hal::DeviceKind;
use operands::Operand;

/// The local memory of a staged work-group. Six such fit in a compute unit of Hopper, so that some load while others
/// compute.
const USUAL_BYTES: usize = 36 << 10;
/// A CPU's tile is on its stack, and stays in its second cache.
const CACHE_BYTES: usize = 192 << 10;
/// The points that a job needs for each compute unit of a GPU, in order to be staged.
const POINTS_PER_UNIT: usize = 2048;
/// The points that it needs on any GPU.
const FEWEST_POINTS: usize = 1 << 16;
/// The points that it needs on a CPU.
const FEWEST_ON_CPU: usize = 1 << 12;

/// The operands of a job that its kernel stages. Axes are known by their numbers in the space.
pub(crate) struct Staging<'a> {
    graph: &'a Graph,
    space: &'a Space,
    operands: Vec<Operand>,
}

impl Target {
    /// The local memory that a staged kernel usually has.
    pub(crate) fn staging_bytes(&self) -> usize {
        match self.kernel_shape {
            KernelShape::Cpu if self.device_kind == DeviceKind::Cpu => CACHE_BYTES,
            KernelShape::Cpu => USUAL_BYTES.min(self.solitary_local_bytes()),
            _ => USUAL_BYTES.min(self.declarable_bytes()),
        }
    }

    /// The local memory that a staged kernel can have if only two work-groups share a compute unit, where that is more
    /// than usual.
    pub(crate) fn large_staging_bytes(&self) -> Option<usize> {
        let half = (self.most_local_bytes() / 2 - (1 << 10)) & !0x3ff;
        Some(half.max(self.declarable_bytes())).filter(|&bytes| bytes > self.staging_bytes())
    }

    /// Whether the target stages rows as well as windows. A CPU does not, since its cache has the same effect.
    pub fn stages_rows(&self) -> bool {
        !self.is_cpu()
    }

    /// Whether a job is large enough to be staged. A staged kernel serves only jobs with the same order of axes, so a
    /// small job would not repay its compilation.
    pub fn is_worth_staging(&self, points: usize) -> bool {
        points
            >= if self.is_cpu() {
                FEWEST_ON_CPU
            } else {
                (POINTS_PER_UNIT * self.compute_units).max(FEWEST_POINTS)
            }
    }
}
