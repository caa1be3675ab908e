//! Rewrites a job to read and write its buffers, and gives `blocks/staging.cl` its loops.
//!
//! A buffer becomes a [local](Role::Local) stream, so a kernel's place holds its offset beside those in global memory.

use super::Staging;
use super::buffers::{Buffer, Buffers, Runs};
use super::operands::{MOST_OPERANDS, Operand, Transfer};
use super::walk::{Loop, describe, pass, sweep};
use crate::ir::{Graph, Id, Node, Op, Role, Root, Stream, Yield};
use crate::plan::draft::{Draft, Index, Plan};
use crate::plan::job::Job;
use crate::plan::key::{Constant, Named, Template, named};
use crate::plan::packing::{Packing, StreamAxis};
use crate::plan::space::Space;
use crate::plan::target::Target;
use crate::plan::tuning::{VECTOR_BYTES, floor_power_of_two};

macro_rules! fetches {
    ($($number:literal)*) => { [$(Root { name: concat!("fetch", $number), yields: Yield::Value }),*] };
}

/// The value of each operand that is computed as it is fetched.
static FETCHES: [Root; MOST_OPERANDS] = fetches!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);

/// The most elements that a work-item fetches at once, so that their loads overlap.
const FETCH_BATCH: usize = 8;
/// The most instructions in such a batch, for operands that are computed as they are fetched.
const BATCH_INSTRUCTIONS: usize = 512;

/// A job whose tile and buffers have been chosen. The engine's planner then adds the constants and indices of its core.
pub(crate) struct Staged {
    job: Job,
    space: Space,
    tile: Vec<usize>,
    group_size: usize,
    /// The axes that tiles cut, from the one along which their numbers change fastest.
    grid: Vec<usize>,
    /// Where the buffers end.
    bytes: usize,
    pub(crate) constants: Named<Constant>,
    pub(crate) indices: Named<Index>,
}

/// What an engine's planner supplies to finish a staged plan.
pub(crate) struct Launch {
    pub(crate) template: &'static Template,
    /// The axis along which the core's innermost loop goes.
    pub(crate) inner_axis: usize,
    pub(crate) groups: usize,
    /// The most local memory that such a kernel has.
    pub(crate) local_bytes: usize,
    pub(crate) status_tiles: Option<usize>,
}

impl Staging<'_> {
    /// Places the buffers in local memory, after `scratch_bytes` that are the core's own, and rewrites the job to use
    /// them. Tiles are numbered along the axes in `order`, from the fastest.
    pub(crate) fn stage(
        &self,
        job: &Job,
        tile: &[usize],
        (buffers, scratch_bytes): (&Buffers, usize),
        order: &[usize],
        group_size: usize,
    ) -> Staged {
        let whole = self.extents();
        let mut staged = Staged {
            job: Job { graph: self.rewritten(), ..job.clone() },
            space: self.space.clone(),
            tile: tile.into(),
            group_size,
            grid: order.iter().copied().filter(|&axis| tile[axis] != whole[axis]).collect(),
            bytes: scratch_bytes.next_multiple_of(VECTOR_BYTES),
            constants: Named::new(),
            indices: Named::new(),
        };
        let first_local = self.graph.streams.len();
        for (operand, buffer) in self.operands.iter().zip(&buffers.0) {
            staged.add_stream(operand, buffer, first_local);
        }
        let transfers = (self.operands.iter().zip(&buffers.0).enumerate())
            .map(|(number, pair)| staged.transfer(number, first_local + number, pair))
            .collect();
        let grid = staged.grid.clone().into_iter().map(|axis| {
            let count = staged.tiles_along(axis);
            Constant::Fields(named![
                axis,
                count = pass(&mut staged.indices, "tiles_", count),
                magic = pass(&mut staged.indices, "tiles_magic_", Index::Magic(count)),
                len = pass(&mut staged.indices, "tile_length_", tile[axis]),
            ])
        });
        let grid = Constant::List(grid.collect());
        staged.constants = named![buffers = Constant::List(transfers), grid];
        staged
    }

    /// The graph in which each operand is a local stream. A copy of the original gives the computed ones their values.
    fn rewritten(&self) -> Graph {
        let mut graph = self.graph.clone();
        let first_copy = graph.nodes.len() as Id;
        if self.operands.iter().any(|operand| operand.transfer == Transfer::Compute) {
            graph.nodes.extend(self.graph.nodes.iter().map(|node| Node {
                args: node.args.iter().map(|arg| first_copy + arg).collect(),
                ..node.clone()
            }));
        }
        for (operand, fetch) in self.operands.iter().zip(&FETCHES) {
            let local = graph.streams.len() as u16;
            graph.streams.push(Stream { ty: operand.ty, role: Role::Local });
            let node = &mut graph.nodes[operand.node as usize];
            if let Transfer::Store(_) = operand.transfer {
                node.op = Op::Store(local);
                continue;
            }
            (node.op, node.args) = (Op::Load(local), Default::default());
            if operand.transfer == Transfer::Compute {
                graph.roots.push((fetch, [first_copy + operand.node][..].into()));
            }
        }
        graph
    }
}

impl Staged {
    /// The graph that reads and writes the buffers.
    pub(crate) fn graph(&self) -> &Graph {
        &self.job.graph
    }

    /// The space, with the strides of the buffers.
    pub(crate) fn space(&self) -> &Space {
        &self.space
    }

    /// The number of tiles along an axis.
    pub(crate) fn tiles_along(&self, axis: usize) -> usize {
        (self.space.axis(axis).extent as usize).div_ceil(self.tile[axis])
    }

    pub(crate) fn tiles(&self) -> usize {
        self.grid.iter().map(|&axis| self.tiles_along(axis)).product()
    }

    /// How far apart the numbers of two tiles are that are neighbours along an axis.
    pub(crate) fn pitch(&self, axis: usize) -> usize {
        let faster = self.grid.iter().take_while(|&&other| other != axis);
        faster.map(|&other| self.tiles_along(other)).product()
    }

    /// How many points shorter the last tile along an axis is, if tiles cut that axis.
    pub(crate) fn shortfall(&self, axis: usize) -> Option<usize> {
        let all = self.tiles_along(axis) * self.tile[axis];
        self.grid.contains(&axis).then(|| all - self.space.axis(axis).extent as usize)
    }

    /// A walk over the tile's points along some axes, from the fastest. `blocked` names an axis that is walked in
    /// blocks, and their length.
    pub(crate) fn walk(&mut self, axes: &[usize], blocked: Option<(usize, usize)>) -> Constant {
        let each = |&axis: &usize| {
            let own =
                Loop::new(axis, self.tile[axis], self.shortfall(axis).map(|points| (axis, points)));
            match blocked.filter(|blocked| blocked.0 == axis) {
                Some((_, len)) => Loop { block: Some(len), turns: own.len / len, ..own },
                None => own,
            }
        };
        describe(&Vec::from_iter(axes.iter().map(each)), &mut self.indices)
    }

    /// The launch, unless it has more parameters than the device takes.
    pub(crate) fn finish(mut self, launch: Launch, target: &Target) -> Option<Plan> {
        let Self { job, space, .. } = &self;
        let mut packing = Packing::new(&job.graph, space, target, (launch.inner_axis, 1), None);
        let pairs =
            (0..space.origins.len()).flat_map(|s| (0..space.rank()).map(move |axis| (s, axis)));
        packing.zero_strides = pairs
            .filter(|&(s, axis)| space.axis(axis).strides[s] == 0)
            .map(|(stream, axis)| StreamAxis { stream, axis })
            .collect();
        self.constants.extend(named![
            local_bytes = launch.local_bytes,
            exact_architecture = target.needs_exact_architecture(launch.local_bytes)
        ]);
        let Launch { template, groups, status_tiles, .. } = launch;
        let Self { constants, indices, group_size, .. } = self;
        let draft =
            Draft { template, constants, indices, packing, groups, group_size, status_tiles };
        let mut plan = draft.finish(self.job, &self.space, target);
        // A CPU's tile is on its stack.
        if !plan.key.is_for_cpu {
            plan = plan.with_local_memory(launch.local_bytes, target);
            plan.launch.local_bytes = plan.launch.local_bytes.min(self.bytes);
        }
        (plan.parameter_bytes() <= target.max_parameter_bytes).then_some(plan)
    }

    /// Gives an operand's local stream its origin and its strides.
    fn add_stream(&mut self, operand: &Operand, buffer: &Buffer, first_local: usize) {
        let origin = match operand.overwrites {
            Some(earlier) => self.space.origins[first_local + earlier],
            None => {
                self.bytes += buffer.bytes;
                ((self.bytes - buffer.bytes) / operand.ty.size()) as i64
            }
        };
        self.space.origins.push(origin);
        let mut strides = vec![0; self.space.rank()];
        for (dimension, &stride) in operand.dimensions.iter().zip(&buffer.strides) {
            let (cut_axis, steps) = dimension.cut();
            (strides[dimension.axis], strides[cut_axis]) = (stride, stride * steps);
        }
        for (axis, stride) in self.space.outer.iter_mut().chain(&mut self.space.inner).zip(strides)
        {
            axis.strides.push(stride as i64);
        }
    }

    /// How the template moves an operand.
    fn transfer(
        &mut self,
        number: usize,
        local: usize,
        (operand, buffer): (&Operand, &Buffer),
    ) -> Constant {
        let runs = buffer.runs.filter(|runs| runs.suit(operand));
        let mut loops = self.loops(operand, runs, local);
        if let Some(runs) = runs {
            (loops[0].block, loops[0].turns) =
                (Some(VECTOR_BYTES / operand.ty.size()), runs.vectors);
        }
        let is_stored = matches!(operand.transfer, Transfer::Store(_));
        let cost = self.job.graph.cost_of(&FETCHES[number]).max(1);
        let share = operand.len(&self.tile).div_ceil(self.group_size).next_power_of_two();
        let batch = match runs.is_some() || is_stored {
            true => 1,
            false => floor_power_of_two(FETCH_BATCH.min(BATCH_INSTRUCTIONS / cost).min(share)),
        };
        let stride = sweep(&mut loops, self.group_size, batch);
        let mut fields: Named<Constant> = named![
            local,
            walk = describe(&loops, &mut self.indices),
            stride = pass(&mut self.indices, "stride_", stride),
            is_vectors = runs.is_some(),
            is_shifted = buffer.runs.is_some_and(|runs| !runs.is_aligned),
            is_stored,
            batch,
        ];
        match operand.transfer {
            Transfer::Compute => fields.extend(named![root = FETCHES[number].name]),
            Transfer::Load(stream) | Transfer::Store(stream) => fields.extend(named![stream]),
        }
        if let (Transfer::Load(stream), Some(_)) = (operand.transfer, runs) {
            for (name, prefix, sign) in [("below", "below_", -1), ("above", "above_", 1)] {
                let travels =
                    self.space.axes().map(|axis| (axis.extent - 1) * axis.strides[stream]);
                let travel: i64 = travels.map(|own| (sign * own).max(0)).sum();
                fields.push((name, pass(&mut self.indices, prefix, travel as usize)));
            }
        }
        Constant::Fields(fields)
    }

    /// The loops over an operand's dimensions. There is at least one, and neighbouring dimensions that are contiguous
    /// in all the operand's streams share a loop.
    fn loops(&self, operand: &Operand, runs: Option<Runs>, local: usize) -> Vec<Loop> {
        let mut loops = Vec::<Loop>::new();
        for (number, dimension) in operand.dimensions.iter().enumerate() {
            let (len, (cut_axis, steps)) = (dimension.len(&self.tile), dimension.cut());
            let shortfall =
                |scale| self.shortfall(cut_axis).map(|own| (cut_axis, own * steps * scale));
            let ends_run = loops.len() == 1 && runs.is_some_and(|runs| runs.dimensions <= number);
            let continues = |faster: &Loop| {
                let [fast, slow] =
                    [faster.axis, dimension.axis].map(|own| &self.space.axis(own).strides);
                let mut streams = operand.streams.iter().chain([&local]);
                faster.shortfall.is_none()
                    && !ends_run
                    && streams.all(|&stream| slow[stream] == fast[stream] * faster.len as i64)
            };
            match loops.last_mut() {
                _ if len == 1 => {}
                Some(faster) if continues(faster) => {
                    *faster = Loop::new(faster.axis, faster.len * len, shortfall(faster.len));
                }
                _ => loops.push(Loop::new(dimension.axis, len, shortfall(1))),
            }
        }
        if loops.is_empty() { vec![Loop::new(0, 1, None)] } else { loops }
    }
}
