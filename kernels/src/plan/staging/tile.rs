//! Chooses a tile, by growing it along whichever axis saves the most traffic for each point.
//!
//! An operand's part of a tile is some *runs* of neighbours in memory, and its traffic is
//! `runs × (bytes of a run + RUN_OVERHEAD_BYTES)`. So short runs count against a tile, and so do halos and operands that
//! other tiles fetch again.

use super::Staging;
use super::operands::{LARGE_SHARE, Operand};
use crate::plan::target::Target;
use crate::plan::tuning::VECTOR_BYTES;

/// The least that a GPU's memory moves at once.
const SECTOR_BYTES: usize = 32;
/// What the sectors at the two ends of a run waste.
const RUN_OVERHEAD_BYTES: usize = 48;
/// What starting a tile costs.
const TILE_OVERHEAD_BYTES: f64 = 256.0;
/// An operand has fewer elements than this in a tile, so that a walk over them can divide with one multiplication.
const MOST_ELEMENTS: usize = 1 << 16;
/// Once a tile has enough points to keep a work-group busy, it grows only while each compute unit still gets this many
/// tiles.
const TILES_PER_UNIT: usize = 4;
/// A tile leaves 1/8 of its local memory for the padding that avoids bank conflicts.
const PADDING_SHARE: usize = 8;
/// A tile doubles while it can, and then grows by eighths into the local memory that is left.
const GROWTH_FACTORS: [f64; 2] = [2.0, 1.125];

/// The points whose accesses coalesce in a kernel that has no staging.
const SUBGROUP_POINTS: usize = 128;
/// Staging pays if a large operand would otherwise take this many times its traffic.
const CROSSING_COST: f64 = 1.8;

/// How a tile may grow.
pub(crate) struct Growth<'a> {
    /// Its length along each axis to begin with.
    pub(crate) start: Vec<usize>,
    /// For each axis, the number that the tile's length stays a multiple of, or `None` if the tile must not grow along
    /// it.
    pub(crate) grains: Vec<Option<usize>>,
    /// The local memory for its operands, with their padding.
    pub(crate) local_bytes: usize,
    /// The points that it takes to keep a work-group busy.
    pub(crate) fewest_points: usize,
    /// The kernel's own cost for a tile, in bytes of traffic, or `None` for a tile that the kernel cannot take.
    pub(crate) surcharge: &'a dyn Fn(&[usize]) -> Option<f64>,
}

/// The box that a work-group takes. The last along an axis may be cut short.
#[derive(Clone, Debug)]
pub(crate) struct Tile {
    /// Its length along each axis. For a multiple of a grain, that may be more than the axis has.
    pub(crate) extents: Vec<usize>,
    /// The traffic of all the tiles, over that of moving each operand once.
    pub(crate) overhead: f64,
}

impl Staging<'_> {
    /// The best tile that can be found, if even the smallest fits.
    pub(crate) fn best_tile(&self, growth: Growth<'_>, target: &Target) -> Option<Tile> {
        let whole = self.extents();
        let points = |tile: &[usize]| -> f64 {
            tile.iter().zip(&whole).map(|(own, all)| *own.min(all) as f64).product()
        };
        let unpadded_bytes = growth.local_bytes - growth.local_bytes / PADDING_SHARE;
        let cost = |tile: &[usize]| {
            let traffic: usize = self.operands.iter().map(|own| own.traffic(tile)).sum();
            let bytes = traffic as f64 + TILE_OVERHEAD_BYTES + (growth.surcharge)(tile)?;
            self.fits(tile, unpadded_bytes).then(|| bytes / points(tile))
        };
        let share = points(&whole) / (TILES_PER_UNIT * target.compute_units) as f64;

        let (mut best_cost, mut best) = (cost(&growth.start)?, growth.start.clone());
        for factor in GROWTH_FACTORS {
            while points(&best) < share.max(growth.fewest_points as f64) {
                let grown = |axis: usize| {
                    let mut tile = best.clone();
                    tile[axis] = longer(best[axis], whole[axis], growth.grains[axis]?, factor)?;
                    let own_cost = cost(&tile)?;
                    let saving = (best_cost - own_cost) / (points(&tile) / points(&best)).ln();
                    Some((saving, own_cost, tile))
                };
                match (0..whole.len()).filter_map(grown).max_by(|a, b| a.0.total_cmp(&b.0)) {
                    Some((saving, own_cost, tile)) if saving > 0.0 => {
                        (best_cost, best) = (own_cost, tile)
                    }
                    _ => break,
                }
            }
        }
        let least: usize = self.operands.iter().map(|own| own.len(&whole) * own.ty.size()).sum();
        Some(Tile { overhead: best_cost * points(&whole) / least as f64, extents: best })
    }

    /// Whether an unstaged kernel would fail to coalesce. That is so if a subgroup, taking neighbouring points with the
    /// axes in this order from the fastest, would move several times the bytes that it needs of a large operand.
    pub(crate) fn crosses(&self, order: &[usize]) -> bool {
        let whole = self.extents();
        let neighbours = |order: &mut dyn Iterator<Item = usize>| {
            let (mut tile, mut left) = (vec![1; whole.len()], SUBGROUP_POINTS);
            for axis in order {
                tile[axis] = whole[axis].min(left);
                left = left.div_ceil(tile[axis]);
            }
            tile
        };
        let bytes_each =
            |own: &Operand, tile: &[usize]| own.traffic(tile) as f64 / own.len(tile) as f64;
        let leaders = neighbours(&mut order.iter().copied());
        let points: usize = whole.iter().product();
        self.operands.iter().filter(|own| LARGE_SHARE * own.len(&whole) >= points).any(|own| {
            let its_own = neighbours(&mut own.dimensions.iter().map(|dimension| dimension.axis));
            bytes_each(own, &leaders) > CROSSING_COST * bytes_each(own, &its_own)
        })
    }

    /// Whether a tile's operands fit, with no padding.
    fn fits(&self, tile: &[usize], local_bytes: usize) -> bool {
        let mut own_buffers = self.operands.iter().filter(|own| own.overwrites.is_none());
        let with = |bytes: usize, own: &Operand| {
            let len = Some(own.len(tile)).filter(|&len| len < MOST_ELEMENTS)?;
            Some(bytes + len * own.ty.size() + 2 * VECTOR_BYTES)
        };
        own_buffers.try_fold(0, with).is_some_and(|bytes| bytes <= local_bytes)
    }
}

impl Operand {
    /// The bytes that moving its part of a tile costs.
    fn traffic(&self, tile: &[usize]) -> usize {
        let size = self.ty.size();
        let (mut run_bytes, mut runs) = (size, 1);
        for dimension in &self.dimensions {
            let (len, stride) = (dimension.len(tile), dimension.stride.unsigned_abs() as usize);
            if runs == 1 && stride.saturating_mul(size) < run_bytes + SECTOR_BYTES {
                run_bytes += (len - 1) * stride * size;
            } else {
                runs *= len;
            }
        }
        runs * (run_bytes + RUN_OVERHEAD_BYTES)
    }
}

/// A tile's next length along an axis, or `None` if it spans the axis already. The length cuts the axis into tiles of
/// about equal size, and makes long tiles start at vector boundaries.
fn longer(len: usize, whole: usize, grain: usize, factor: f64) -> Option<usize> {
    let wanted = (len as f64 * factor).ceil() as usize;
    let tiles = whole.div_ceil(wanted).min(whole.div_ceil(len) - 1);
    let even = (tiles > 0).then(|| whole.div_ceil(tiles))?;
    let next = match grain {
        1 if even >= 4 * VECTOR_BYTES => even.next_multiple_of(VECTOR_BYTES).min(whole),
        _ => even.next_multiple_of(grain),
    };
    Some(next)
}
