//! Finds the matrices in a job: which axes are rows and columns, and how each factor lies in memory.

use super::{BAND, FACTORS, Multiply, sum_type};
use crate::ir::{Family, Op, Role, Type};
use crate::plan::key::{Constant, Named, named};
use crate::plan::space::{AxisList, PerStream, Space, Traversal, points};
use crate::plan::{Axis, AxisSet, Job, VECTOR_BYTES};
use smallvec::smallvec;

/// More than the points along any side of a tile.
const OVERHANG: u64 = 512;
/// An axis this long fills tiles well enough alone.
const LONG_SIDE: i64 = 1024;

/// A batch of products, each of `rows` by `depth` times `depth` by `columns`.
///
/// The output's neighbours in memory lie along the columns, so the left factor may be the request's second.
#[derive(Clone)]
pub(super) struct Problem {
    pub(super) request: Multiply,
    /// The outer axes are the batch. The inner are the rows, the columns, and one point of the depth.
    pub(super) space: Space,
    /// The rows and the columns.
    pub(super) extents: [usize; 2],
    /// For each of those, if it is two of the job's axes.
    pub(super) runs: [Option<Runs>; 2],
    pub(super) depth: usize,
    /// The type of the factors.
    pub(super) ty: Type,
    /// The left factor and the right.
    pub(super) ports: [Port; 2],
    /// The bytes that the output moves for each sum.
    pub(super) output_bytes: usize,
}

/// A side of the result that the factors walk as one axis, but the output as two, as when a product is split into heads. A point
/// at `index` is that many steps along the side, and `index / len` along another axis, whose strides jump from run to run.
#[derive(Clone, Copy)]
pub(super) struct Runs {
    pub(super) len: usize,
    /// That axis, which is an outer one of a single point.
    jump_axis: usize,
}

/// How a kernel reads one factor.
#[derive(Clone)]
pub(super) struct Port {
    /// Its place in [`FACTORS`].
    pub(super) factor: usize,
    streams: Vec<usize>,
    /// Whether its neighbours in memory lie along the depth, rather than along its side of the result.
    pub(super) along_depth: bool,
    /// The streams whose stride that way is one.
    contiguous: Vec<usize>,
    /// Whether it is just the elements of one stream, whose lines start at vector boundaries.
    pub(super) is_plain: bool,
    /// The instructions that computing one element takes.
    pub(super) cost: usize,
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

        let mut runs = [None; 2];
        let mut sides = [0, 1].map(|factor| {
            let (side, jump) =
                take_side(&mut space.outer, [&streams[factor], &streams[1 - factor]]);
            (
                factor,
                side.unwrap_or_else(|| Axis {
                    extent: 1,
                    strides: smallvec![0; graph.streams.len()],
                }),
                jump,
            )
        });
        if written.is_some_and(|stream| sides[0].1.pace(stream) < sides[1].1.pace(stream)) {
            sides.reverse();
        }
        for (runs, (.., jump)) in runs.iter_mut().zip(&mut sides) {
            *runs = jump.take().map(|(len, axis)| {
                space.outer.push(axis);
                Runs { len, jump_axis: space.outer.len() - 1 }
            });
        }
        let sides = sides.map(|(factor, side, _)| (factor, side));
        let ports = sides.each_ref().map(|(factor, side)| {
            Port::new(job, *factor, &streams[*factor], &space.outer, [side, &depth])
        });
        let extents = sides.each_ref().map(|(_, side)| side.extent as usize);
        let ty = graph.types(&FACTORS[0]).next().expect("a product has factors");
        let output =
            graph.output_streams().chain(written).map(|stream| (stream, graph.streams[stream]));
        let is_whole = |&(number, stream): &(usize, crate::ir::Stream)| {
            stream.role != Role::Position && sides.iter().all(|(_, side)| side.strides[number] != 0)
        };
        let output_bytes = output.filter(is_whole).map(|(_, stream)| stream.ty.size()).sum();
        space.inner.extend(sides.map(|(_, side)| side));
        space.inner.push(Axis { extent: 1, ..depth.clone() });
        Self {
            request,
            space,
            extents,
            runs,
            depth: depth.extent as usize,
            ty,
            ports,
            output_bytes,
        }
    }

    /// The same problem, once a factor has been [packed](crate::plan::MultiPass::Pack).
    pub(super) fn with_packed(&self, side: usize) -> Self {
        let mut packed = self.clone();
        let port = &mut packed.ports[side];
        (port.along_depth, port.is_plain, port.cost) = (true, true, 0);
        packed
    }

    pub(super) fn chunk_len(&self) -> usize {
        self.request.chunk_len.unwrap_or(self.depth)
    }

    /// The number of sums.
    pub(super) fn results(&self) -> usize {
        points(&self.space.outer) * points(&self.space.inner)
    }

    /// The tiles of a size that cover them.
    pub(super) fn tiles(&self, tile: [usize; 2]) -> usize {
        let along = |side: usize| self.extents[side].div_ceil(tile[side]);
        points(&self.space.outer) * along(0) * along(1)
    }

    /// The real numbers in an element. Kernels multiply complex matrices as real ones of twice the rows and
    /// columns, and put each sum together from its four.
    pub(super) fn parts(&self) -> usize {
        self.ty.size() / self.ty.real().size()
    }

    /// The job, with room in its indices for the places past its edges that tiles work out and skip.
    pub(super) fn widen_reach(&self, job: &mut Job) {
        let strides = self.space.inner.iter().flat_map(|axis| &axis.strides);
        let longest = strides.map(|stride| stride.unsigned_abs()).max().unwrap_or(0);
        let written = self.results() * self.depth.div_ceil(self.chunk_len());
        job.reach =
            job.reach.max(longest.saturating_mul(OVERHANG)).max(self.depth.max(written) as u64);
        for Runs { len, jump_axis } in self.runs.into_iter().flatten() {
            let longest =
                self.space.outer[jump_axis].strides.iter().map(|jump| jump.unsigned_abs()).max();
            job.reach =
                job.reach.max(longest.unwrap_or(0).saturating_mul(OVERHANG.div_ceil(len as u64)));
        }
    }

    /// The constants of `roots.cl`. A form adds its own for each port.
    pub(super) fn constants(&self, sum: Type, own: [Named<Constant>; 2]) -> Named<Constant> {
        let ports = self.ports.iter().zip(own).zip(["left", "right"]).map(|((port, own), name)| {
            let mut fields: Named<Constant> = named![
                name,
                root = FACTORS[port.factor].name,
                streams = Constant::Numbers(port.streams.clone()),
                contiguous = Constant::Numbers(port.contiguous.clone()),
                along_depth = port.along_depth
            ];
            fields.extend(own);
            (name, Constant::Fields(fields))
        });
        let jump_axes = |side: usize| {
            Constant::Numbers(Vec::from_iter(self.runs[side].map(|runs| runs.jump_axis)))
        };
        let mut constants: Named<Constant> = named![
            scalar = self.ty.real().name(),
            scalar_type = self.ty.real().c_name(),
            sum_type = sum.c_name(),
            part_type = sum_type(self.ty).c_name(),
            total_type = self.ty.computed().c_name(),
            is_integer = matches!(self.ty.family(), Family::Signed | Family::Unsigned),
            parts = self.parts(),
            band = BAND,
            row_jump = jump_axes(0),
            column_jump = jump_axes(1)
        ];
        constants.extend(ports);
        constants
    }
}

/// Takes a factor's side of the result from some axes, given its streams and the other factor's. That is the longest axis along
/// which the other stands still. If that is short, it is two such axes that the factor walks as one, and with it come the length of
/// the faster and the [jump](Runs) from one of its runs to the next.
fn take_side(
    axes: &mut AxisList,
    [own, other]: [&[usize]; 2],
) -> (Option<Axis>, Option<(usize, Axis)>) {
    let is_own = |&number: &usize| other.iter().all(|&stream| axes[number].strides[stream] == 0);
    let candidates = Vec::from_iter((0..axes.len()).filter(is_own));
    let Some(&longest) = candidates.iter().max_by_key(|&&number| axes[number].extent) else {
        return (None, None);
    };
    let jump = |slow: usize, fast: usize| -> PerStream {
        let strides = axes[slow].strides.iter().zip(&axes[fast].strides);
        strides.map(|(slow, step)| slow - axes[fast].extent * step).collect()
    };
    let mut pairs = candidates.iter().flat_map(|&other| [(other, longest), (longest, other)]);
    let pair = pairs.find(|&(slow, fast)| {
        slow != fast
            && axes[longest].extent < LONG_SIDE
            && own.iter().all(|&stream| jump(slow, fast)[stream] == 0)
    });
    let Some((slow, fast)) = pair else { return (Some(axes.remove(longest)), None) };
    let side = Axis { extent: axes[slow].extent * axes[fast].extent, ..axes[fast].clone() };
    let runs = (axes[fast].extent as usize, Axis { extent: 1, strides: jump(slow, fast) });
    axes.remove(slow.max(fast));
    axes.remove(slow.min(fast));
    (Some(side), Some(runs))
}

impl Port {
    fn new(
        job: &Job,
        factor: usize,
        streams: &[usize],
        batch: &[Axis],
        [side, depth]: [&Axis; 2],
    ) -> Self {
        let graph = &job.graph;
        let root = graph.root(&FACTORS[factor]);
        let read =
            streams.iter().copied().filter(|&stream| graph.streams[stream].role == Role::Read);
        let moves = |axis: &Axis, stream: usize| axis.strides[stream] != 0;
        let leader = read.max_by_key(|&stream| moves(side, stream) && moves(depth, stream));
        let along_depth = leader.is_none_or(|stream| depth.pace(stream) <= side.pace(stream));
        let (major, minor) = if along_depth { (depth, side) } else { (side, depth) };
        let contiguous =
            Vec::from_iter(streams.iter().copied().filter(|&stream| major.strides[stream] == 1));

        let node = &graph.nodes[root[0] as usize];
        let is_plain = matches!(node.op, Op::Load(_))
            && contiguous.first().is_some_and(|&stream| {
                let strides = batch.iter().chain([minor]).map(|axis| axis.strides[stream]);
                let vector = (VECTOR_BYTES / node.ty.size()) as i64;
                strides.chain([job.origins[stream]]).all(|offset| offset % vector == 0)
            });
        let own = batch.iter().filter(|axis| streams.iter().any(|&stream| moves(axis, stream)));
        Self {
            factor,
            streams: streams.into(),
            along_depth,
            contiguous,
            is_plain,
            cost: if is_plain { 0 } else { graph.cost_of(&FACTORS[factor]) },
            len: own.chain([side, depth]).map(|axis| axis.extent as usize).product(),
        }
    }
}
