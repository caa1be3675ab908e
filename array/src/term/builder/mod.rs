//! Writes a schedule, one launch at a time. It needs no device, only a planner.

mod lower;

use super::view::{Memory, View};
use super::{Term, in_order};
use crate::runtime::{Allocation, Buffer, Line, Planner, Scalar, Schedule, Signature, Step, Table};
use crate::{DeviceInfo, Result};
use cluda_kernels::engines::Request;
use cluda_kernels::engines::elementwise::ForEach;
use cluda_kernels::ir::{OUTPUT, Root, Type};
use cluda_kernels::plan::{Detour, Target};
use lower::Lowered;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cell::{Cell, RefCell};
use std::sync::Arc;

/// The terms for each of a graph's roots. They fit in one kernel, so they are shallow enough to recurse into.
/// A root with no terms is left out.
type Roots<'a> = [(&'static Root, &'a [Term])];

pub(crate) struct Builder<'a> {
    planner: &'a Planner,
    schedule: RefCell<Schedule>,
    /// The memory that its steps have been given, in the order of its arguments.
    operands: RefCell<SmallVec<[Arc<Allocation>; 4]>>,
    /// The numbers of the arguments that were [declared](Self::declare), by the addresses of allocations and scalar terms.
    declared: FxHashMap<usize, usize>,
    keeps_lines: bool,
    call: Option<Line>,
    /// The line that steps are being added for, if that is known.
    line: Cell<Option<Line>>,
}

/// How far a schedule had come.
#[derive(Clone, Copy)]
pub(crate) struct Checkpoint {
    steps: usize,
    temporaries: usize,
    tables: usize,
}

impl<'a> Builder<'a> {
    #[inline]
    pub(crate) fn new(planner: &'a Planner) -> Self {
        Self {
            planner,
            schedule: RefCell::default(),
            operands: RefCell::default(),
            declared: FxHashMap::default(),
            keeps_lines: false,
            call: None,
            line: Cell::new(None),
        }
    }

    /// Has each step name the user's line, which takes a walk over its terms. If none has one, it is that of the whole call.
    pub(crate) fn keep_lines(&mut self, call: Option<Line>) {
        (self.keeps_lines, self.call) = (true, call);
    }

    /// Makes these the schedule's arguments, so that it can be run on others. They are all the allocations that its steps use.
    /// Any other scalar is a constant.
    pub(crate) fn declare(&mut self, memory: &[&Arc<Allocation>], scalars: &[&Term]) {
        self.declared.extend(memory.iter().map(|&memory| Arc::as_ptr(memory).addr()).zip(0..));
        self.declared.extend(scalars.iter().map(|scalar| scalar.identity()).zip(0..));
    }

    pub(crate) fn planner(&self) -> &'a Planner {
        self.planner
    }

    pub(crate) fn device(&self) -> &'a DeviceInfo {
        &self.planner.device
    }

    pub(crate) fn target(&self) -> &'a Target {
        &self.planner.target
    }

    pub(crate) fn keeps_lines(&self) -> bool {
        self.keeps_lines
    }

    /// Memory in row-major order, which lasts from the first step that uses it to the last.
    pub(crate) fn temporary(&self, ty: Type, shape: &[usize]) -> Result<View> {
        let temporaries = &mut self.schedule.borrow_mut().temporaries;
        let view = View::planned(Buffer::Temporary(temporaries.len()), ty, shape)?;
        temporaries.push(view.byte_len());
        Ok(view)
    }

    /// The memory of a table of so many bytes.
    pub(crate) fn table(&self, table: Table, byte_len: usize) -> Memory {
        let tables = &mut self.schedule.borrow_mut().tables;
        let number = tables.iter().position(|known| known.key == table.key).unwrap_or_else(|| {
            tables.push(table);
            tables.len() - 1
        });
        Memory::planned(Buffer::Table(number), byte_len)
    }

    /// Adds the launch that a request asks for at the points of a shape, unless its planner asks for a detour.
    ///
    /// # Safety
    /// The terms stay within their memory for whatever variables the request's engine gives them. No point reads or
    /// writes what another writes, unless any outcome of that race is harmless.
    ///
    /// # Panics
    /// Unless every layout broadcasts to the shape.
    pub(crate) unsafe fn launch(
        &self,
        shape: &[usize],
        request: impl Into<Request>,
        roots: &Roots<'_>,
    ) -> Option<Detour> {
        let request = request.into();
        let (mut signature, mut lowered) = (Signature::new(request), Lowered::default());
        lowered.sign(&mut signature, shape, roots);
        let plan = match self.planner.plan(&signature, || lower::job(shape, roots)) {
            Ok(plan) => plan,
            Err(detour) => return Some(detour),
        };
        let line = self.keeps_lines.then(|| self.line_of(roots)).flatten();
        let schedule = &mut *self.schedule.borrow_mut();
        // A step is large, so it is filled in where it stays.
        schedule.steps.push(Step::new(plan, line));
        let step = schedule.steps.last_mut().expect("it has just been added");
        // A join has dozens, and growing to that many would take several allocations.
        step.buffers.reserve(lowered.memory_len());
        self.operands.borrow_mut().reserve(lowered.memory_len());
        lowered
            .memory()
            .for_each(|(memory, usage)| step.buffers.push((self.buffer(memory), usage)));
        lowered.scalars().for_each(|(term, bytes)| step.scalars.push(self.scalar(term, bytes)));
        lowered.write_indices(&step.plan, &mut step.indices);
        if request.can_run_in_place() && schedule.temporaries.len() > 1 {
            step.in_place = lowered.in_place();
        }
        None
    }

    /// Adds a launch of effects, which fit in one kernel, at every point of a shape and in any order.
    ///
    /// # Safety
    /// The shape is the one that their gathers and scatters were made for. No point reads or writes what another
    /// writes, unless any outcome of that race is harmless.
    #[inline]
    pub(crate) unsafe fn for_each(&self, shape: &[usize], effects: &[Term]) {
        if !shape.contains(&0) {
            // SAFETY: the caller keeps the same contract, and this engine has no variables.
            unsafe { self.launch(shape, ForEach, &[(&OUTPUT, effects)]) };
        }
    }

    /// Puts the steps that `add` adds down to a line. Without one, each has that of its own terms.
    pub(crate) fn for_line<R>(&self, line: Option<Line>, add: impl FnOnce() -> R) -> R {
        let outer = self.line.replace(line);
        let result = add();
        self.line.set(outer);
        result
    }

    pub(crate) fn checkpoint(&self) -> Checkpoint {
        let Schedule { steps, temporaries, tables } = &*self.schedule.borrow();
        Checkpoint { steps: steps.len(), temporaries: temporaries.len(), tables: tables.len() }
    }

    /// Takes back all that has been added since a checkpoint. No term that was made since then may be used again.
    pub(crate) fn roll_back(&self, to: Checkpoint) {
        let Schedule { steps, temporaries, tables } = &mut *self.schedule.borrow_mut();
        steps.truncate(to.steps);
        temporaries.truncate(to.temporaries);
        tables.truncate(to.tables);
    }

    /// What the steps since a checkpoint would take if only launching and memory limited them.
    pub(crate) fn seconds_since(&self, start: Checkpoint) -> f64 {
        let rates = &self.target().rates;
        let seconds = |step: &Step| {
            rates.launch_seconds + step.plan.traffic_bytes as f64 / rates.bytes_per_second
        };
        self.schedule.borrow().steps[start.steps..].iter().map(seconds).sum()
    }

    /// The schedule, to which nothing more may be added, and the memory of its arguments unless those were declared.
    #[inline]
    pub(crate) fn finish(&mut self) -> (&Schedule, &[Arc<Allocation>]) {
        self.schedule.get_mut().share_temporaries();
        (self.schedule.get_mut(), self.operands.get_mut())
    }

    pub(crate) fn into_schedule(mut self) -> Schedule {
        self.finish();
        self.schedule.into_inner()
    }

    #[inline]
    fn buffer(&self, memory: &Memory) -> Buffer {
        match memory {
            Memory::Planned(planned) => planned.buffer,
            Memory::Allocated(allocation) if self.declared.is_empty() => {
                let mut operands = self.operands.borrow_mut();
                operands.push(allocation.clone());
                Buffer::Argument(operands.len() - 1)
            }
            Memory::Allocated(allocation) => {
                Buffer::Argument(self.declared[&Arc::as_ptr(allocation).addr()])
            }
        }
    }

    #[inline]
    fn scalar(&self, term: &Term, bytes: &[u8]) -> Scalar {
        match self.declared.get(&term.identity()) {
            Some(&number) => Scalar::Argument(number),
            None => Scalar::Constant(SmallVec::from_slice(bytes)),
        }
    }

    /// The line of a launch: that of its last operation. A further pass over temporaries has that of the step before.
    #[cold]
    fn line_of(&self, roots: &Roots<'_>) -> Option<Line> {
        let own =
            || roots.iter().flat_map(|(_, terms)| in_order(terms)).filter_map(Term::line).last();
        self.line
            .get()
            .or_else(own)
            .or_else(|| self.schedule.borrow().steps.last()?.line)
            .or(self.call)
    }
}
