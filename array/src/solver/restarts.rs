//! The loop that every method shares.
//!
//! A method's own estimate of the residual drifts from the true one, so it only ends a *run*. The loop then measures the true
//! residual, which alone can report convergence. It starts a new run from there, for as long as each makes that smaller.

use super::report::{Cause, Outcome, Progress, Report};
use super::script::{Script, Stretch};
use super::settings::{Limits, Observer};
use super::status::{LONGEST_RUN, Reading, State, Status};
use super::symmetry::Symmetry;
use super::workspace::Workspace;
use crate::Result;
use cluda_kernels::ir::Type;

/// The default limit on the steps, for each unknown.
const STEPS_PER_UNKNOWN: usize = 10;
/// By default, the steps before the first check, and the most between two.
const FIRST_CHECK: usize = 4;
const MOST_UNCHECKED: usize = 10;
/// The step at which progress is first reviewed. Each later review comes after twice as many.
const FIRST_REVIEW: usize = 128;
/// A run that leaves this share of the true residual, or more, has gained nothing.
const NO_GAIN: f64 = 1.0 - 1e-6;
/// A run whose own estimate is under this share has seen a gain, so only rounding can have hidden that.
const CLEAR_GAIN: f64 = 0.999;
/// A run has diverged if its true residual is this many times both its estimate and the residual that it started from.
const MOST_DRIFT: f64 = 1000.0;

/// A method, as the device work of one run.
pub(super) struct Recurrence<'a> {
    pub(super) start: Script<'a>,
    pub(super) step: Script<'a>,
    /// If the steps of a run differ, the rest of each. A run then has no more steps than these.
    pub(super) tails: Vec<Script<'a>>,
    /// Brings the solution up to date, if the steps do not.
    pub(super) finish: Script<'a>,
    /// Waits for the true residual, and leaves the run alone. A method has this if it can diverge while its estimate does not.
    pub(super) audit: Option<Box<dyn Fn() -> Result<f64> + 'a>>,
    /// Why a run of this method might see no gain.
    pub(super) weakness: Cause,
}

impl<'a> Recurrence<'a> {
    pub(super) fn new(work: &'a Workspace<'a>, weakness: Cause) -> Self {
        let [start, step, finish] = [(); 3].map(|()| Script::new(work));
        Self { start, step, tails: Vec::new(), finish, audit: None, weakness }
    }

    fn longest_run(&self) -> usize {
        if self.tails.is_empty() { LONGEST_RUN } else { self.tails.len() }
    }

    /// Enqueues `steps` steps of a run that has taken `taken`.
    fn advance(&mut self, work: &Workspace<'_>, taken: usize, steps: usize) -> Result<()> {
        if self.tails.is_empty() {
            return self.step.run(steps);
        }
        let mut stretch = Stretch::start(work)?;
        for tail in &mut self.tails[taken..][..steps] {
            stretch.run(&mut self.step, 1)?;
            stretch.run(tail, 1)?;
        }
        stretch.end()
    }
}

pub(super) struct Loop<'a> {
    pub(super) work: &'a Workspace<'a>,
    pub(super) status: &'a Status,
    pub(super) recurrence: Recurrence<'a>,
    pub(super) symmetry: Symmetry<'a>,
    pub(super) limits: Limits,
    /// The unknowns of all the ranks.
    pub(super) unknowns: usize,
}

/// What the loop keeps from run to run.
struct History {
    iterations: usize,
    next_review: usize,
    /// The residual at the last review, or at the start.
    reviewed: f64,
}

impl Loop<'_> {
    /// Collective: iterates until the solve ends. `measure` waits for the true residual, and readies the method's variables to
    /// start from it.
    pub(super) fn solve(
        mut self,
        mut measure: impl FnMut() -> Result<f64>,
        observer: Observer<'_>,
    ) -> Result<Report> {
        let mut residual = measure()?;
        let mut history = History { iterations: 0, next_review: FIRST_REVIEW, reviewed: residual };
        let (mut last_run, mut previous) = (Reading::START, f64::INFINITY);
        loop {
            let iterations = history.iterations;
            if let Some((outcome, cause)) = self.judge(last_run, iterations, residual, previous) {
                return self.explained(Report { outcome, cause, iterations, residual });
            }
            // An estimate that has been too hopeful is held to a stricter goal, or the next run might end as soon as it began.
            let most = if last_run.state == State::Converged { 0.5 } else { 1.0 };
            let goal = (self.limits.tolerance / residual).clamp(self.least_goal(), most);
            last_run = self.run(residual, goal, &mut history, observer)?;
            (previous, residual) = (residual, measure()?);
        }
    }

    fn max_iterations(&self) -> usize {
        self.limits.max_iterations.unwrap_or(self.unknowns.saturating_mul(STEPS_PER_UNKNOWN))
    }

    /// Rounding stops any run from shrinking the true residual by this factor, and far below it the squares would underflow.
    fn least_goal(&self) -> f64 {
        if self.work.ty.real() == Type::F64 { 1e-20 } else { 1e-10 }
    }

    /// How the solve ends, if it does, now that a run has taken the true residual from `previous` to `residual`.
    fn judge(
        &self,
        run: Reading,
        iterations: usize,
        residual: f64,
        previous: f64,
    ) -> Option<(Outcome, Option<Cause>)> {
        let is_large = residual > self.work.epsilon().sqrt();
        Some(match run.state {
            _ if residual <= self.limits.tolerance => (Outcome::Converged, None),
            State::Failed(cause) => (Outcome::BrokeDown, Some(cause)),
            _ if !residual.is_finite() => (Outcome::BrokeDown, Some(Cause::NotFinite)),
            _ if iterations >= self.max_iterations() => (Outcome::OutOfIterations, None),
            _ if residual < previous * NO_GAIN => return None,
            _ if run.estimate < CLEAR_GAIN || !is_large => {
                (Outcome::Stagnated, is_large.then_some(Cause::Singular))
            }
            State::Exhausted => (Outcome::BrokeDown, Some(self.recurrence.weakness)),
            _ => (Outcome::Stagnated, Some(self.recurrence.weakness)),
        })
    }

    /// A lack of symmetry explains any other failure. A solve that has only been given few steps is spared the test.
    fn explained(&mut self, report: Report) -> Result<Report> {
        let is_cut_short =
            report.outcome == Outcome::OutOfIterations && self.limits.max_iterations.is_some();
        if report.outcome == Outcome::Converged
            || report.cause == Some(Cause::NotFinite)
            || is_cut_short
        {
            return Ok(report);
        }
        Ok(Report { cause: self.symmetry.blame(0.0)?.or(report.cause), ..report })
    }

    /// Takes steps from a true residual, until the estimate has fallen to `goal` times that, or the run ends in another way.
    fn run(
        &mut self,
        residual: f64,
        goal: f64,
        history: &mut History,
        observer: Observer<'_>,
    ) -> Result<Reading> {
        self.status.reset(goal)?;
        self.recurrence.start.run(1)?;
        let first = history.iterations;
        let last = self.max_iterations().min(first + self.recurrence.longest_run());
        let mut reading = Reading::START;
        loop {
            let check = self.next_check(history.iterations, reading, goal);
            let steps = check.min(last).min(history.next_review) - history.iterations;
            self.recurrence.advance(self.work, reading.steps, steps)?;
            reading = self.status.read(self.work)?;
            history.iterations = first + reading.steps;
            let progress =
                Progress { iterations: history.iterations, residual: residual * reading.estimate };
            if let Some(cause) = self.review(history, progress, residual)?
                && reading.state == State::Running
            {
                reading.state = State::Failed(cause);
            }

            let is_over = reading.state != State::Running || history.iterations == last;
            if is_over {
                self.recurrence.finish.run(1)?;
            }
            if is_over || history.iterations == check {
                observer(progress)?;
            }
            if is_over {
                return Ok(reading);
            }
        }
    }

    /// The step after which the host next checks. Steps past convergence take as long as any, so by default it checks when
    /// the run's rate so far would meet the goal.
    fn next_check(&self, iterations: usize, run: Reading, goal: f64) -> usize {
        match self.limits.check_every {
            Some(steps) => (iterations / steps + 1).saturating_mul(steps),
            None if iterations == 0 => FIRST_CHECK,
            None if run.estimate >= 1.0 => iterations + MOST_UNCHECKED,
            None => {
                let needed = run.steps as f64 * (goal / run.estimate).ln() / run.estimate.ln();
                iterations + (needed.ceil() as usize).clamp(1, MOST_UNCHECKED)
            }
        }
    }

    /// If a review is due, looks for a reason to give up on a run that started from the residual `first`.
    fn review(
        &mut self,
        history: &mut History,
        progress: Progress,
        first: f64,
    ) -> Result<Option<Cause>> {
        if history.iterations < history.next_review {
            return Ok(None);
        }
        history.next_review *= 2;
        let before = std::mem::replace(&mut history.reviewed, progress.residual);
        // A method takes about `k` steps to resolve eigenvalues that are `1 / k²` of the largest, so a smaller asymmetry than
        // that is not to blame yet.
        if progress.residual >= before / 2.0
            && let Some(cause) = self.symmetry.blame((history.iterations as f64).powi(-2))?
        {
            return Ok(Some(cause));
        }
        let Some(audit) = &self.recurrence.audit else { return Ok(None) };
        let has_diverged = audit()? > MOST_DRIFT * first.max(progress.residual);
        Ok(has_diverged.then_some(self.recurrence.weakness))
    }
}
