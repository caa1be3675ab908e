//! A list of device work that a method writes once, and the solver runs many times.
//!
//! Neighbouring calls are recorded together and replayed. A user's operator cannot be recorded, nor can a sum over ranks, so
//! each of those splits the recording.

use super::algebra::{Quantity, Update, Variable, update};
use super::operator::Operator;
use super::settings::Preconditioning;
use super::workspace::Workspace;
use crate::ops::reductions::write_sums;
use crate::runtime::{Player, Rights};
use crate::term::Storage;
use crate::{Axes, Result, s};

type Call<'a> = Box<dyn Fn() -> Result<()> + 'a>;

pub(super) struct Script<'a> {
    work: &'a Workspace<'a>,
    parts: Vec<Part<'a>>,
}

enum Part<'a> {
    Device(Recordable<'a>),
    /// A call that may do anything, such as send messages.
    Host(Call<'a>),
    /// Totals of this rank's parts of some vectors, to be added up over the ranks.
    Totals(Storage),
}

#[derive(Default)]
struct Recordable<'a> {
    calls: Vec<Call<'a>>,
    has_run: bool,
    player: Option<Player>,
}

impl<'a> Script<'a> {
    pub(super) fn new(work: &'a Workspace<'a>) -> Self {
        Self { work, parts: Vec::new() }
    }

    /// Adds a call that only enqueues work, on the solve's own arrays.
    pub(super) fn enqueue(&mut self, call: impl Fn() -> Result<()> + 'a) {
        match self.parts.last_mut() {
            Some(Part::Device(last)) => last.calls.push(Box::new(call)),
            _ => {
                let calls: Vec<Call<'a>> = vec![Box::new(call)];
                self.parts.push(Part::Device(Recordable { calls, ..Recordable::default() }));
            }
        }
    }

    /// Adds updates of one shape, whose values all read the variables as they were before.
    pub(super) fn assign(&mut self, updates: impl IntoIterator<Item = Update>) {
        let updates = Vec::from_iter(updates);
        if !updates.is_empty() {
            self.enqueue(move || update(&updates));
        }
    }

    /// Adds `y = A x`.
    pub(super) fn apply(&mut self, operator: &'a dyn Operator, x: &Variable, y: &Variable) {
        let (x, y) = (x.storage().clone(), y.storage().clone());
        let call = move || operator.apply(&x, &y);
        if operator.is_recordable() {
            self.enqueue(call);
        } else {
            self.parts.push(Part::Host(Box::new(call)));
        }
    }

    /// Gives a preconditioned vector, which holds until `vector` or `scratch` is written. Jacobi's fuses into its uses.
    pub(super) fn precondition(
        &mut self,
        preconditioning: &Preconditioning<'a>,
        vector: &Variable,
        scratch: &Variable,
    ) -> Quantity {
        match preconditioning {
            Preconditioning::Jacobi(diagonal) => vector / diagonal.clone(),
            _ => Quantity::from(&self.precondition_stored(preconditioning, vector, scratch)),
        }
    }

    /// Like [`precondition`](Self::precondition), but gives one of the two variables.
    pub(super) fn precondition_stored(
        &mut self,
        preconditioning: &Preconditioning<'a>,
        vector: &Variable,
        scratch: &Variable,
    ) -> Variable {
        match preconditioning {
            Preconditioning::None => return vector.clone(),
            Preconditioning::Jacobi(diagonal) => {
                self.assign([scratch.becomes(vector / diagonal.clone())]);
            }
            Preconditioning::Operator(inverse) => self.apply(*inverse, vector, scratch),
        }
        scratch.clone()
    }

    /// Adds the sums of some vectors' elements, in one pass and one message.
    pub(super) fn sum<const N: usize>(&mut self, values: [Quantity; N]) -> Result<[Quantity; N]> {
        let [totals] = self.work.arrays(&[N])?;
        self.sum_into(&totals, Axes::from(..), values)?;
        Ok(std::array::from_fn(|at| totals.sliced(s![at])))
    }

    /// Like [`sum`](Self::sum), along some axes. The last axis of `totals` has a place for each of the values.
    pub(super) fn sum_into<const N: usize>(
        &mut self,
        totals: &Variable,
        axes: Axes,
        values: [Quantity; N],
    ) -> Result<()> {
        let (ty, totals) = (self.work.ty, totals.storage());
        let values = values.iter().map(|own| own.formula(ty)).collect::<Result<Vec<_>>>()?;
        let last = totals.shape().len() - 1;
        let place = |at| totals.narrowed(last, at, 1).reshaped(&totals.shape()[..last]);
        let places = (0..N).map(place).collect::<Result<Vec<_>>>()?;
        self.enqueue(move || write_sums(&values, &axes, &places));
        self.add_up(totals);
        Ok(())
    }

    /// Adds the step that turns this rank's totals into those of all the ranks.
    pub(super) fn add_up(&mut self, totals: &Storage) {
        if self.work.is_distributed() {
            self.parts.push(Part::Totals(totals.clone()));
        }
    }

    /// Collective: enqueues some runs.
    pub(super) fn run(&mut self, times: usize) -> Result<()> {
        if self.parts.is_empty() {
            return Ok(());
        }
        let mut stretch = Stretch::start(self.work)?;
        stretch.run(self, times)?;
        stretch.end()
    }
}

/// Runs of scripts, with no wait between them. A rank that fails in a stretch goes on calling its operators, whose messages the
/// other ranks are waiting for. It tells them of its failure in the next sum.
pub(super) struct Stretch<'a> {
    work: &'a Workspace<'a>,
    /// This rank's first failure.
    own: Result<()>,
}

impl<'a> Stretch<'a> {
    pub(super) fn start(work: &'a Workspace<'a>) -> Result<Self> {
        work.meet().map(|()| Self { work, own: Ok(()) })
    }

    pub(super) fn run(&mut self, script: &mut Script<'_>, times: usize) -> Result<()> {
        if let [only @ Part::Device(_)] = &mut script.parts[..] {
            return self.run_part(only, times);
        }
        (0..times)
            .try_for_each(|_| script.parts.iter_mut().try_for_each(|part| self.run_part(part, 1)))
    }

    fn run_part(&mut self, part: &mut Part<'_>, times: usize) -> Result<()> {
        let before = std::mem::replace(&mut self.own, Ok(()));
        self.own = match part {
            Part::Device(calls) => before.and_then(|()| calls.run(self.work, times)),
            Part::Host(call) => before.and(call()),
            Part::Totals(totals) => self.work.add_up(before, totals)?,
        };
        if self.work.is_distributed() { Ok(()) } else { self.own.clone() }
    }

    pub(super) fn end(self) -> Result<()> {
        self.own
    }
}

impl Recordable<'_> {
    /// Work that has only one run is not worth recording.
    fn run(&mut self, work: &Workspace<'_>, times: usize) -> Result<()> {
        let enqueue = || self.calls.iter().try_for_each(|call| call());
        let player = match &mut self.player {
            Some(player) => player,
            None if times == 1 && !self.has_run => {
                self.has_run = true;
                return enqueue();
            }
            none => none.insert(Player::record(work.queue.clone(), Rights::All, enqueue)?),
        };
        // SAFETY: the calls write only the solve's own arrays and the solution. They read only those, and what the operators and
        // the preconditioning hold, which the script borrows.
        unsafe { player.run(times) }
    }
}
