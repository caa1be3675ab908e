//! Plans the LU or QR factorisation of a tall panel, and the row swaps that follow the first.

use super::{ForEachMatrix, IN_FLIGHT, MATRIX, Phases, in_phases, most_chunks, template};
use crate::plan::key::{Template, named};
use crate::plan::tuning::GROUP_SIZE;
use crate::plan::{Job, MultiPass, Plan, Target};

static LU_PANEL: Template = template!("lu_panel", "lu_panel.cl");
static QR_PANEL: Template = template!("qr_panel", "qr_panel.cl");
static SWAP_ROWS: Template = template!("swap_rows", "../pivots.cl", "swap_rows.cl");

/// The most columns of a panel.
pub const PANEL_WIDTH: usize = 32;
/// The most columns of a panel that is too tall for the cache, since each column takes a pass over it.
const NARROW_WIDTH: usize = 8;
/// The elements of a panel that the cache is taken to hold.
const CACHED_ELEMENTS: usize = 1 << 21;
const CPU_CACHED_ELEMENTS: usize = 1 << 18;
/// The fewest rows in a chunk.
const SHORTEST_CHUNK: usize = 64;
const CPU_SHORTEST_CHUNK: usize = 1 << 13;
/// The rows whose products a CPU adds up before it adds them to the total.
const CPU_TILE_ROWS: usize = 64;
/// Every work-group reads what all the others have gathered, so panels have this many times fewer than other work.
const CHUNK_THINNING: usize = 2;
/// One work-group goes through this many chunks in the time of a launch.
const CHUNKS_PER_LAUNCH: usize = 3;
/// The bytes of each row that a work-group swaps at once.
const SWAP_BYTES: usize = 256;

/// Which factorisation a panel gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Panel {
    /// Leaves L and U with their rows not yet swapped, and writes the [`PIVOTS`](super::PIVOTS).
    Lu,
    /// Leaves the reflectors' vectors under the diagonal, and writes the [`HEADS`](super::HEADS), the [`TAUS`](super::TAUS) and the
    /// [`TRIANGLE`](super::TRIANGLE).
    Qr {
        /// The elements from one row of the triangle to the next.
        triangle_pitch: usize,
    },
}

/// The request for a panel of at most [`PANEL_WIDTH`] columns, and at least as many rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FactorPanel {
    panel: Panel,
    rows: u32,
    columns: u32,
    chunk_rows: u32,
    pitch: usize,
}

impl FactorPanel {
    /// Whether panels that have this many rows in the whole batch are too large for the cache.
    pub fn is_uncached(all_rows: usize, target: &Target) -> bool {
        all_rows * PANEL_WIDTH > if target.is_cpu() { CPU_CACHED_ELEMENTS } else { CACHED_ELEMENTS }
    }

    /// The best width for such panels.
    pub fn best_width(all_rows: usize, target: &Target) -> usize {
        if Self::is_uncached(all_rows, target) { NARROW_WIDTH } else { PANEL_WIDTH }
    }

    /// The request for a batch of panels, which have fewer than 2^31 rows.
    pub fn new(
        panel: Panel,
        batch: usize,
        [rows, columns]: [usize; 2],
        pitch: usize,
        target: &Target,
    ) -> Self {
        let shortest = match target.is_cpu() {
            true => CPU_SHORTEST_CHUNK,
            false => SHORTEST_CHUNK.max(IN_FLIGHT * GROUP_SIZE / width(panel, columns)),
        };
        let even =
            rows.div_ceil(most_chunks(CHUNK_THINNING * batch, target)).next_multiple_of(shortest);
        let chunk_rows = if rows <= CHUNKS_PER_LAUNCH * shortest { rows } else { even };
        let [rows, columns, chunk_rows] = [rows, columns, chunk_rows].map(|len| len as u32);
        Self { panel, rows, columns, chunk_rows, pitch }
    }

    /// The launches to make in turn.
    pub fn launches(self, target: &Target) -> Vec<Phases<Self>> {
        let chunks = if self.needs_counters(target) { 1 } else { self.chunks() };
        in_phases(self, chunks, self.columns as usize + 1)
    }

    /// Whether its work-groups wait for each other, through [`COUNTERS`](super::COUNTERS). Only PTX has the fence with which
    /// they then see each other's plain stores.
    pub fn needs_counters(&self, target: &Target) -> bool {
        self.chunks() > 1 && target.groups_can_wait() && target.ptx.is_some()
    }

    /// The length of each matrix's [`SCRATCH`](crate::engines::dense::SCRATCH).
    pub fn scratch_len(&self) -> usize {
        2 * self.chunks()
            * if self.panel == Panel::Lu { 1 } else { width(self.panel, self.columns as usize) }
    }

    /// The length of each matrix's [`INTEGER_SCRATCH`](super::INTEGER_SCRATCH), which only LU has.
    pub fn integer_scratch_len(&self) -> usize {
        2 * self.chunks() + self.rows as usize
    }

    fn chunks(&self) -> usize {
        self.rows.div_ceil(self.chunk_rows) as usize
    }

    pub(in crate::engines) fn plan(self, job: Job, target: &Target) -> Result<Plan, MultiPass> {
        let [rows, columns, chunk_rows] =
            [self.rows, self.columns, self.chunk_rows].map(|len| len as usize);
        let mut indices = named![rows, columns, chunk_rows, pitch = self.pitch];
        if let Panel::Qr { triangle_pitch } = self.panel {
            indices.append(&mut named![triangle_pitch]);
        }
        let phases = if self.chunks() > 1 { 1 } else { columns };
        let each = ForEachMatrix {
            template: if self.panel == Panel::Lu { &LU_PANEL } else { &QR_PANEL },
            constants: named![width = width(self.panel, columns), cpu_tile_rows = CPU_TILE_ROWS],
            indices,
            chunks: self.chunks(),
            group_size: target.group_size(GROUP_SIZE, 0),
            work: rows * columns * phases,
        };
        Ok(each.finish(job, target))
    }
}

/// The columns that a panel's kernel has room for.
fn width(panel: Panel, columns: usize) -> usize {
    if panel != Panel::Lu && columns <= NARROW_WIDTH { NARROW_WIDTH } else { PANEL_WIDTH }
}

/// The request to swap each of a matrix's first rows in turn with a later row, as the [`PIVOTS`](super::PIVOTS) say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SwapRows {
    /// The rows to swap, of which there are at most [`PANEL_WIDTH`].
    pub swaps: usize,
    /// The matrix's columns.
    pub columns: usize,
    /// The elements from one row to the next.
    pub pitch: usize,
    /// Where the panel starts, if its own rows have been swapped already. It has a column for each swap.
    pub swapped_panel: Option<u32>,
}

impl SwapRows {
    pub(in crate::engines) fn plan(self, job: Job, target: &Target) -> Result<Plan, MultiPass> {
        let Self { swaps, columns, pitch, swapped_panel } = self;
        let ty = job.graph.types(&MATRIX).next().expect("there is a matrix");
        let batch = job.axes.iter().map(|axis| axis.extent as usize).product();
        let tile_columns = SWAP_BYTES / ty.size().max(8);
        let chunk_columns =
            columns.div_ceil(most_chunks(batch, target)).next_multiple_of(tile_columns);
        let each = ForEachMatrix {
            template: &SWAP_ROWS,
            constants: named![most_swaps = PANEL_WIDTH, tile_columns],
            indices: named![
                swaps,
                columns,
                pitch,
                chunk_columns,
                first_skipped = swapped_panel.unwrap_or(0) as usize,
                skipped = if swapped_panel.is_some() { swaps } else { 0 }
            ],
            chunks: columns.div_ceil(chunk_columns),
            group_size: target.group_size(GROUP_SIZE, 0),
            work: 2 * swaps * columns,
        };
        Ok(each.finish(job, target))
    }
}
