//! Finds the matrices in a job: which axes are M, N, K and the batch, and how each factor lies in memory.
//!
//! It also gives the constants and indices of `fused.cl` and `tile_order.cl`, which every form shares.

use super::sides::{Side, Size};
use super::{FACTORS, Multiply, finished_sum_type};
use crate::ir::{Family, Op, Role, Type};
use crate::plan::draft::{Index, Index::Magic};
use crate::plan::key::{Constant, Named, named};
use crate::plan::space::{AxisList, PerStream, Space, Traversal, points};
use crate::plan::{Axis, AxisSet, Grouping, Job, MultiPass, VECTOR_BYTES};
use smallvec::smallvec;

/// A bound on how many points a tile reaches past the edge of a matrix. It is longer than any tile's side.
const OVERHANG: u64 = 512;
/// An axis this long fills tiles well enough, without another nested with it.
const LONG_SIDE: i64 = 1024;
/// The rows of tiles in a band of `tile_order.cl`.
const BAND_TILES: usize = 16;

/// A batch of products, each of `size.rows` by `depth` times `depth` by `size.columns`.
///
/// The columns are the side along which the output's neighbours in memory lie. If the request's output is transposed, this is
/// therefore the transposed product, whose left factor is the request's second.
#[derive(Clone)]
pub(super) struct Problem {
    pub(super) request: Multiply,
    /// The outer axes are the batch. The inner are the rows, the columns, and one point of K.
    pub(super) space: Space,
    /// M and N.
    pub(super) size: Size,
    /// K.
    pub(super) depth: usize,
    nested_rows: Option<Nesting>,
    nested_columns: Option<Nesting>,
    /// The type of the factors.
    pub(super) ty: Type,
    pub(super) left: Factor,
    pub(super) right: Factor,
    /// The bytes that the epilogue reads and writes for each element of the result, leaving out broadcast operands.
    pub(super) epilogue_bytes: usize,
}

/// A side of the result that is two of the job's axes, one nested in the other. The factors can walk the two as one axis, but the
/// epilogue may not, as when it splits a product into attention's heads.
///
/// In each stream, the point at `index` along the side has the offset `index * stride + index / inner_len * jump`.
#[derive(Clone, Copy)]
struct Nesting {
    inner_len: usize,
    /// The outer axis of [`Problem::space`] whose strides are the jumps. It has a single point, so it adds nothing to the batch.
    jump_axis: usize,
}

/// How a kernel reads one factor.
#[derive(Clone)]
pub(super) struct Factor {
    /// Its place in [`FACTORS`].
    pub(super) root: usize,
    streams: Vec<usize>,
    /// Whether its neighbours in memory lie along K, rather than along M or N.
    pub(super) is_k_major: bool,
    /// The streams whose stride in that direction is one.
    contiguous: Vec<usize>,
    /// Whether it is one stream with no prologue, whose lines are contiguous and start at vector boundaries.
    pub(super) is_aligned_array: bool,
    /// The instructions that loading and computing one element takes. An aligned array moves in vectors, and counts as free.
    pub(super) element_instructions: usize,
    /// Its distinct elements.
    pub(super) len: usize,
}

impl Problem {
    pub(super) fn new(job: &Job, request: Multiply) -> Self {
        let graph = &job.graph;
        let streams = FACTORS
            .each_ref()
            .map(|root| graph.streams_loaded_by(graph.root(root)).collect::<Vec<_>>());
        let written = graph.streams.iter().position(|stream| stream.role == Role::Write);
        let mut space = job.space(AxisSet::only(request.axis), Traversal::RowMajor, written);
        let depth = space.inner.remove(0);

        let [mut rows, mut columns] =
            [0, 1].map(|root| FoundSide::take(&mut space.outer, root, &streams, &depth));
        if written.is_some_and(|stream| {
            rows.axis.stride_order(stream) < columns.axis.stride_order(stream)
        }) {
            std::mem::swap(&mut rows, &mut columns);
        }
        if request.shares_kernels {
            space = space.with_outer_axis();
        }
        let [nested_rows, nested_columns] = [&rows, &columns].map(|side| {
            let Jumps { inner_len, strides } = side.jumps.clone()?;
            space.outer.push(Axis { extent: 1, strides });
            Some(Nesting { inner_len, jump_axis: space.outer.len() - 1 })
        });
        let [left, right] = [&rows, &columns]
            .map(|side| Factor::new(job, side, &streams[side.root], &space.outer, &depth));

        let has_element_for_each_sum = |&stream: &usize| {
            graph.streams[stream].role != Role::Position
                && rows.axis.strides[stream] != 0
                && columns.axis.strides[stream] != 0
        };
        let moved = graph.output_streams().chain(written).filter(has_element_for_each_sum);
        let epilogue_bytes = moved.map(|stream| graph.streams[stream].ty.size()).sum();
        let size = Size { rows: rows.axis.extent as usize, columns: columns.axis.extent as usize };
        space.inner.extend([rows.axis, columns.axis, Axis { extent: 1, ..depth.clone() }]);
        Self {
            request,
            space,
            size,
            depth: depth.extent as usize,
            nested_rows,
            nested_columns,
            ty: graph.types(&FACTORS[0]).next().expect("a product has factors"),
            left,
            right,
            epilogue_bytes,
        }
    }

    /// The factor that spans a side of the result.
    pub(super) fn factor(&self, side: Side) -> &Factor {
        match side {
            Side::Rows => &self.left,
            Side::Columns => &self.right,
        }
    }

    pub(super) fn factors(&self) -> impl Iterator<Item = &Factor> {
        [&self.left, &self.right].into_iter()
    }

    /// The same problem, once a factor has been [packed](MultiPass::Pack).
    pub(super) fn with_packed(&self, side: Side) -> Self {
        let mut packed = self.clone();
        let factor = match side {
            Side::Rows => &mut packed.left,
            Side::Columns => &mut packed.right,
        };
        factor.is_k_major = true;
        factor.is_aligned_array = true;
        factor.element_instructions = 0;
        packed
    }

    /// The length of a split-K chunk, which is all of K if there is no split.
    pub(super) fn chunk_len(&self) -> usize {
        self.request.chunk_len.unwrap_or(self.depth)
    }

    /// The number of split-K chunks.
    pub(super) fn chunks(&self) -> usize {
        self.depth.div_ceil(self.chunk_len())
    }

    /// Asks for split-K, unless the chunks are no longer than `chunk_len` already.
    pub(super) fn request_split_k_if_needed(&self, chunk_len: usize) -> Result<(), MultiPass> {
        if chunk_len >= self.chunk_len() {
            return Ok(());
        }
        Err(MultiPass::Split { chunk_len, grouping: Grouping::ByChunk })
    }

    /// The elements of the result, in the whole batch.
    pub(super) fn results(&self) -> usize {
        points(&self.space.outer) * points(&self.space.inner)
    }

    /// The tiles of a size that cover the result once.
    pub(super) fn tiles(&self, tile: Size) -> usize {
        points(&self.space.outer) * self.size.in_tiles_of(tile).area()
    }

    /// The length of each run of columns that have one stride in the epilogue's streams.
    pub(super) fn evenly_spaced_columns(&self) -> usize {
        self.nested_columns.map_or(self.size.columns, |nesting| nesting.inner_len)
    }

    /// The real numbers in an element. Kernels multiply complex matrices as real ones of twice the rows and
    /// columns, and put each complex sum together from four real sums.
    pub(super) fn parts(&self) -> usize {
        self.ty.size() / self.ty.real().size()
    }

    /// Widens a job's indices enough for the places past its edges, which tiles work out before they skip them.
    pub(super) fn widen_reach(&self, job: &mut Job) {
        let longest_stride = |axes: &[Axis]| {
            let strides = axes.iter().flat_map(|axis| &axis.strides);
            strides.map(|stride| stride.unsigned_abs()).max().unwrap_or(0)
        };
        let overhang = longest_stride(&self.space.inner).saturating_mul(OVERHANG);
        let partial_sums = self.results() * self.chunks();
        job.reach = job.reach.max(overhang).max(self.depth.max(partial_sums) as u64);
        for nesting in [self.nested_rows, self.nested_columns].into_iter().flatten() {
            let jump = longest_stride(&self.space.outer[nesting.jump_axis..][..1]);
            let jumps = OVERHANG.div_ceil(nesting.inner_len as u64);
            job.reach = job.reach.max(jump.saturating_mul(jumps));
        }
    }

    /// The shared templates' constants, for accumulators of the type `sum`. `more_fields` gives what a form adds to the
    /// constants `left` and `right`.
    pub(super) fn constants(
        &self,
        sum: Type,
        more_fields: impl Fn(Side) -> Named<Constant>,
    ) -> Named<Constant> {
        let fields = |side, name: &'static str| {
            let factor = self.factor(side);
            let mut fields: Named<Constant> = named![
                name,
                root = FACTORS[factor.root].name,
                streams = Constant::Numbers(factor.streams.clone()),
                contiguous = Constant::Numbers(factor.contiguous.clone()),
                is_k_major = factor.is_k_major
            ];
            fields.extend(more_fields(side));
            Constant::Fields(fields)
        };
        let jump_axis = |nesting: Option<Nesting>| {
            Constant::Numbers(Vec::from_iter(nesting.map(|nesting| nesting.jump_axis)))
        };
        named![
            scalar = self.ty.real().name(),
            scalar_type = self.ty.real().c_name(),
            sum_type = sum.c_name(),
            finished_sum_type = finished_sum_type(self.ty).c_name(),
            total_type = self.ty.computed().c_name(),
            is_integer = matches!(self.ty.family(), Family::Signed | Family::Unsigned),
            parts = self.parts(),
            band_tiles = BAND_TILES,
            row_jump = jump_axis(self.nested_rows),
            column_jump = jump_axis(self.nested_columns),
            left = fields(Side::Rows, "left"),
            right = fields(Side::Columns, "right")
        ]
    }

    /// The shared templates' indices, for tiles of a size.
    pub(super) fn indices(&self, tile: Size) -> Named<Index> {
        let (grid, chunks) = (self.size.in_tiles_of(tile), self.chunks());
        let mut indices: Named<Index> = named![
            rows = self.size.rows,
            columns = self.size.columns,
            depth = self.depth,
            results = self.results(),
            chunk_length = self.chunk_len(),
            chunks,
            chunks_magic = Magic(chunks),
            tiles = self.tiles(tile) * chunks,
            tiles_down = grid.rows,
            tiles_across = grid.columns,
            matrix_tiles_magic = Magic(grid.area()),
            band_magic = Magic(BAND_TILES * grid.columns)
        ];
        if let Some(Nesting { inner_len: len, .. }) = self.nested_rows {
            indices.append(&mut named![inner_rows = len, inner_rows_magic = Magic(len)]);
        }
        if let Some(Nesting { inner_len: len, .. }) = self.nested_columns {
            indices.append(&mut named![inner_columns = len, inner_columns_magic = Magic(len)]);
        }
        indices
    }
}

/// The side of the result that one factor spans, before it is known to be the rows or the columns.
struct FoundSide {
    /// The factor's place in [`FACTORS`].
    root: usize,
    axis: Axis,
    jumps: Option<Jumps>,
}

/// What a side of two nested axes needs besides one axis's strides. See [`Nesting`].
#[derive(Clone)]
struct Jumps {
    inner_len: usize,
    strides: PerStream,
}

impl FoundSide {
    /// Removes a factor's side from the axes that are not summed, given the streams of each of the [`FACTORS`].
    ///
    /// The side is the longest axis along which the other factor is broadcast, or a single point if there is no such axis. If that
    /// axis is short, and the factor can walk it as one with another such axis, the side is the two nested.
    fn take(axes: &mut AxisList, root: usize, streams: &[Vec<usize>; 2], depth: &Axis) -> Self {
        let (own, other) = (&streams[root], &streams[1 - root]);
        let broadcasts_other =
            |&number: &usize| other.iter().all(|&stream| axes[number].strides[stream] == 0);
        let candidates = Vec::from_iter((0..axes.len()).filter(broadcasts_other));
        let Some(&longest) = candidates.iter().max_by_key(|&&number| axes[number].extent) else {
            let point = Axis { extent: 1, strides: smallvec![0; depth.strides.len()] };
            return Self { root, axis: point, jumps: None };
        };
        // How much further a step of the outer axis moves each stream than the whole of the inner axis does.
        let jumps = |outer: usize, inner: usize| -> PerStream {
            let strides = axes[outer].strides.iter().zip(&axes[inner].strides);
            strides.map(|(outer, step)| outer - axes[inner].extent * step).collect()
        };
        let mut pairs = candidates.iter().flat_map(|&other| [(other, longest), (longest, other)]);
        let pair = pairs.find(|&(outer, inner)| {
            outer != inner
                && axes[longest].extent < LONG_SIDE
                && own.iter().all(|&stream| jumps(outer, inner)[stream] == 0)
        });
        let Some((outer, inner)) = pair else {
            return Self { root, axis: axes.remove(longest), jumps: None };
        };
        let axis = Axis { extent: axes[outer].extent * axes[inner].extent, ..axes[inner].clone() };
        let jumps = Jumps { inner_len: axes[inner].extent as usize, strides: jumps(outer, inner) };
        axes.remove(outer.max(inner));
        axes.remove(outer.min(inner));
        Self { root, axis, jumps: Some(jumps) }
    }
}

impl Factor {
    fn new(job: &Job, side: &FoundSide, streams: &[usize], batch: &[Axis], depth: &Axis) -> Self {
        let (graph, root, side) = (&job.graph, side.root, &side.axis);
        let moves = |axis: &Axis, stream: usize| axis.strides[stream] != 0;
        // A prologue may read several arrays. One that is a whole matrix, and not broadcast, decides which way lines run.
        let read =
            streams.iter().copied().filter(|&stream| graph.streams[stream].role == Role::Read);
        let leader = read.max_by_key(|&stream| moves(side, stream) && moves(depth, stream));
        let is_k_major =
            leader.is_none_or(|stream| depth.stride_order(stream) <= side.stride_order(stream));
        let (along_lines, across_lines) = if is_k_major { (depth, side) } else { (side, depth) };
        let is_contiguous = |&stream: &usize| along_lines.strides[stream] == 1;
        let contiguous = Vec::from_iter(streams.iter().copied().filter(is_contiguous));

        let node = &graph.nodes[graph.root(&FACTORS[root])[0] as usize];
        let is_aligned_array = matches!(node.op, Op::Load(_))
            && contiguous.first().is_some_and(|&stream| {
                let strides = batch.iter().chain([across_lines]).map(|axis| axis.strides[stream]);
                let vector = (VECTOR_BYTES / node.ty.size()) as i64;
                strides.chain([job.origins[stream]]).all(|offset| offset % vector == 0)
            });
        let own = batch.iter().filter(|axis| streams.iter().any(|&stream| moves(axis, stream)));
        Self {
            root,
            streams: streams.into(),
            is_k_major,
            contiguous,
            is_aligned_array,
            element_instructions: if is_aligned_array { 0 } else { graph.cost_of(&FACTORS[root]) },
            len: own.chain([side, depth]).map(|axis| axis.extent as usize).product(),
        }
    }
}
