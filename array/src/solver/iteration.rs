//! The steps of preconditioned conjugate gradients, which never wait for the device.
//!
//! One step is the textbook's, where `M` is the preconditioner:
//!
//! ```text
//! q = A p;  alpha = r·z / p·q;  r -= alpha q                  (update_residual)
//! z = M r;  beta = new r·z / old r·z                          (update_scalars)
//! x += alpha p;  p = z + beta p                               (update_solution_and_direction)
//! ```
//!
//! The device tests for convergence itself, and later steps change nothing. So the host can enqueue several at a time.

use super::system::{Preconditioning, System};
use crate::engine::Aggregate;
use crate::ops::create::generate;
use crate::ops::evaluate::{Aliasing, assign, assign_all};
use crate::ops::reductions::sums;
use crate::ops::transfer::read;
use crate::ops::value::Value;
use crate::runtime::{Player, Rights};
use crate::term::{Formula, Storage, Term};
use crate::{Axes, Result};
use cluda_kernels::ir::Function::{Abs, Add, And, Div, Eq, Gt, IsFinite, Le, Mul, Sub};
use cluda_kernels::ir::Type;

/// Once a run has left `Running`, its steps change nothing.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    Running,
    Converged,
    BrokeDown,
}

const RUNNING: u64 = State::Running as u64;
const CONVERGED: u64 = State::Converged as u64;
const BROKE_DOWN: u64 = State::BrokeDown as u64;
/// What each step adds to the status word. The bits below this hold the [`State`].
const STEP: u64 = 4;

/// The usual names: `r` is the residual, `z` the preconditioned residual, `p` the search direction and `q` is `A p`.
/// All four are divided by `scale`, so that their squares neither overflow nor vanish.
pub(super) struct Iteration<'a> {
    system: &'a System<'a>,
    tolerance: f64,
    /// The largest magnitude in `b`.
    b_largest: f64,
    /// The norm of `b / b_largest`. The norm of `b` itself might overflow.
    b_scaled_norm: f64,
    /// The largest magnitude in the residual that this run started from.
    scale: f64,
    /// The run has converged once `rr` is no more than this.
    goal: f64,
    r: Storage,
    p: Storage,
    /// With an operator as the preconditioner, this also holds `z` until the next product.
    q: Storage,
    rr: Storage,
    rz: Storage,
    pq: Storage,
    alpha: Storage,
    /// Whether this step changes anything.
    moves: Storage,
    beta: Storage,
    /// The count of steps and the [`State`] in one word, so that the host's check is one transfer.
    status: Storage,
    recordings: Recordings,
}

/// The parts of a step that have been recorded in this run. A user's operator cannot be recorded, so it splits a step.
#[derive(Default)]
struct Recordings {
    /// From the product `A p`, which is included for a sparse matrix, up to a user's preconditioner or the end of the step.
    after_operator: Option<Player>,
    /// From a user's preconditioner to the end of the step.
    after_preconditioner: Option<Player>,
}

/// Names a field of [`Recordings`].
#[derive(Clone, Copy)]
enum Part {
    AfterOperator,
    AfterPreconditioner,
}

impl Recordings {
    fn of(&mut self, part: Part) -> &mut Option<Player> {
        match part {
            Part::AfterOperator => &mut self.after_operator,
            Part::AfterPreconditioner => &mut self.after_preconditioner,
        }
    }
}

/// Waits, and gives the largest magnitude among some real floats.
pub(super) fn largest_magnitude(values: Formula) -> Result<Value> {
    let ty = values.ty();
    Value::read(&Aggregate::Max.eval(values.map(|value| value.map(Abs, ty)), &Axes::from(..))?)
}

fn is_positive(value: &Term) -> Term {
    value.compare(Gt, &Term::zero(value.ty())).with(And, &value.map(IsFinite, Type::Bool))
}

fn is_running(status: &Term) -> Term {
    status.with(And, &Term::scalar(STEP - 1)).compare(Eq, &Term::scalar(RUNNING))
}

impl<'a> Iteration<'a> {
    /// `largest` is the largest magnitude in the right-hand side, and is not zero.
    pub(super) fn new(system: &'a System<'a>, largest: f64, tolerance: f64) -> Result<Self> {
        let (x, ty) = (system.x, system.x.ty());
        let squares = system.b.clone().map(|b| {
            let scaled = b.with(Div, &Term::float(ty, largest));
            scaled.with(Mul, &scaled)
        });
        let bb = Value::read(&Aggregate::Sum.eval(squares, &Axes::from(..))?)?.to_f64();
        let zeros = |ty, shape| generate(x.queue().clone(), shape, Term::zero(ty));
        Ok(Self {
            system,
            tolerance,
            b_largest: largest,
            b_scaled_norm: bb.sqrt(),
            scale: largest,
            goal: 0.0,
            r: zeros(ty, x.shape())?,
            p: zeros(ty, x.shape())?,
            q: zeros(ty, x.shape())?,
            rr: zeros(ty, &[])?,
            rz: zeros(ty, &[])?,
            pq: zeros(ty, &[])?,
            alpha: zeros(ty, &[])?,
            beta: zeros(ty, &[])?,
            moves: zeros(Type::Bool, &[])?,
            status: zeros(Type::U64, &[])?,
            recordings: Recordings::default(),
        })
    }

    /// Starts a run from the true residual `b - A x`, and gives its norm relative to that of `b`. This waits.
    pub(super) fn restart(&mut self) -> Result<f64> {
        // The recordings have the last run's scale and goal as constants.
        self.recordings = Recordings::default();
        let System { operator, preconditioning, b, x, .. } = self.system;
        operator(x, &self.q)?;
        let residual = b.clone().with(Sub, Formula::load(&self.q))?;
        self.scale = largest_magnitude(residual.clone())?.to_f64();
        if self.scale == 0.0 {
            return Ok(0.0);
        }
        // Rounding stops any run from shrinking the true residual by this factor, and far below it the squares would underflow.
        let floor = if x.ty() == Type::F64 { 1e-20 } else { 1e-10 };
        self.goal = (self.tolerance / self.unit()).max(floor).powi(2);
        assign(&self.r, residual.map(|r| r.with(Div, &self.float(self.scale))))?;
        if let Preconditioning::Operator(inverse) = preconditioning {
            inverse(&self.r, &self.q)?;
        }
        [self.rr, self.rz] = self.products()?;
        assign(&self.p, self.z()?)?;
        let restarted = |status: Term| {
            status.with(And, &Term::scalar(!(STEP - 1))).with(Add, &Term::scalar(RUNNING))
        };
        assign(&self.status, Formula::load(&self.status).map(restarted))?;
        self.residual()
    }

    /// Enqueues some steps.
    pub(super) fn advance(&mut self, steps: usize) -> Result<()> {
        let System { operator, matrix, preconditioning, .. } = self.system;
        let inverse = match preconditioning {
            Preconditioning::Operator(inverse) => Some(inverse),
            _ => None,
        };
        let after_product =
            |own: &Self| own.update_residual().and_then(|()| own.update_solution_and_direction());
        if let (Some(matrix), None) = (matrix, inverse) {
            return self.replay(Part::AfterOperator, steps, |own| {
                matrix.dot_into(Formula::load(&own.p), &own.q)?;
                after_product(own)
            });
        }
        for _ in 0..steps {
            operator(&self.p, &self.q)?;
            if let Some(inverse) = inverse {
                self.replay(Part::AfterOperator, 1, Self::update_residual)?;
                inverse(&self.r, &self.q)?;
                self.replay(Part::AfterPreconditioner, 1, Self::update_solution_and_direction)?;
            } else {
                self.replay(Part::AfterOperator, 1, after_product)?;
            }
        }
        Ok(())
    }

    /// Runs a part of a step some times. It is recorded at the first call.
    fn replay(
        &mut self,
        part: Part,
        times: usize,
        enqueue: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<()> {
        let player = match self.recordings.of(part) {
            Some(player) => player,
            None => {
                let player = Player::record(self.r.queue().clone(), Rights::All, || enqueue(self))?;
                self.recordings.of(part).insert(player)
            }
        };
        // SAFETY: a part writes only this iteration's arrays and the solution, and reads only those and the system.
        unsafe { player.run(times) }
    }

    /// `alpha`, and whether the step is taken at all. It is not once the run has ended, or if the iteration breaks down.
    fn step_length(&self, rz: &Term, status: &Term) -> (Term, Term) {
        let alpha = rz.with(Div, &Term::load(&self.pq));
        let moves = is_running(status).with(And, &is_positive(rz)).with(And, &is_positive(&alpha));
        (alpha, moves)
    }

    fn update_residual(&self) -> Result<()> {
        let products = Formula::load(&self.p).with(Mul, Formula::load(&self.q))?;
        Aggregate::Sum.write(products, &Axes::from(..), &self.pq)?;
        let (alpha, moves) = self.step_length(&Term::load(&self.rz), &Term::load(&self.status));
        let moved =
            |r: Term| moves.select(&r.with(Sub, &alpha.with(Mul, &Term::load(&self.q))), &r);
        assign(&self.r, Formula::load(&self.r).map(moved))
    }

    /// Moves `x`, and finds the next search direction. The new residual must have been preconditioned already.
    fn update_solution_and_direction(&self) -> Result<()> {
        self.update_scalars()?;
        // Moving `x` here, where `p` is read anyway, saves a pass over `p`.
        let [p, moves, alpha, beta] =
            [&self.p, &self.moves, &self.alpha, &self.beta].map(|array| Term::load(array));
        let length = alpha.with(Mul, &self.float(self.scale));
        let x = Formula::load(self.system.x)
            .map(|x| moves.select(&x.with(Add, &length.with(Mul, &p)), &x));
        let direction = self.z()?.map(|z| moves.select(&z.with(Add, &beta.with(Mul, &p)), &p));
        assign_all(&[self.system.x, &self.p], &[x, direction], Aliasing::Unknown)
    }

    /// Finds the new residual's products, and from them and the old ones, the step's scalars and its status.
    fn update_scalars(&self) -> Result<()> {
        let [rr, rz] = self.products()?.each_ref().map(Formula::load);
        let (old_rz, status) = (Term::load(&self.rz), Term::load(&self.status));
        let (alpha, moves) = self.step_length(&old_rz, &status);
        let has_converged = rr.term.compare(Le, &self.float(self.goal));
        let moved =
            has_converged.select(&Term::scalar(STEP + CONVERGED), &Term::scalar(STEP + RUNNING));
        let if_running = moves.select(&moved, &Term::scalar(BROKE_DOWN));
        let change = is_running(&status).select(&if_running, &Term::scalar(0u64));
        let beta = rz.term.with(Div, &old_rz);
        let [alpha, beta, moves, status] = [alpha, beta, moves, status.with(Add, &change)]
            .map(|term| Formula::new(term, &[], Some(self.status.queue().clone())));
        let scalars = [&self.rr, &self.rz, &self.alpha, &self.beta, &self.moves, &self.status];
        assign_all(&scalars, &[rr, rz, alpha, beta, moves, status], Aliasing::Unknown)
    }

    /// Waits, and gives the run's state and the steps that all runs have taken.
    pub(super) fn check(&self) -> Result<(State, usize)> {
        let [status] = read::<u64, 1>(&self.status)?;
        let state = [State::Running, State::Converged, State::BrokeDown][(status % STEP) as usize];
        Ok((state, (status / STEP) as usize))
    }

    /// Waits, and gives the iteration's own estimate of the relative residual.
    pub(super) fn residual(&self) -> Result<f64> {
        Ok(Value::read(&self.rr)?.to_f64().sqrt() * self.unit())
    }

    /// The relative residual that an `r` with a norm of one stands for.
    fn unit(&self) -> f64 {
        self.scale / self.b_largest / self.b_scaled_norm
    }

    /// A number in the system's type.
    fn float(&self, value: f64) -> Term {
        Term::float(self.r.ty(), value)
    }

    /// `r·r` and `r·z`.
    fn products(&self) -> Result<[Storage; 2]> {
        let r = || Formula::load(&self.r);
        let totals = sums(&[r().with(Mul, r())?, r().with(Mul, self.z()?)?])?;
        Ok([totals[0].clone(), totals[1].clone()])
    }

    fn z(&self) -> Result<Formula> {
        match &self.system.preconditioning {
            Preconditioning::None => Ok(Formula::load(&self.r)),
            Preconditioning::Jacobi(diagonal) => Formula::load(&self.r).with(Div, diagonal.clone()),
            Preconditioning::Operator(_) => Ok(Formula::load(&self.q)),
        }
    }
}
