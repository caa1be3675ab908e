//! The steps of conjugate gradients, which never wait for the device.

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
/// A step in the tally, which has the state below that.
const STEP: u64 = 4;

/// The usual names: `r` is the residual, `z` that preconditioned, `p` the direction and `q` its image.
/// All four are divided by `scale`, so that their squares neither overflow nor vanish.
pub(super) struct Iteration<'a> {
    system: &'a System<'a>,
    tolerance: f64,
    /// The norm of `b`, as its largest magnitude and a factor.
    b_norm: [f64; 2],
    /// The largest magnitude in the residual that this run started from.
    scale: f64,
    /// The `rr` that is small enough.
    goal: f64,
    r: Storage,
    p: Storage,
    /// It holds `z` too, between two products, if that needs memory.
    q: Storage,
    rr: Storage,
    rz: Storage,
    pq: Storage,
    alpha: Storage,
    /// Whether this step changes anything.
    moves: Storage,
    beta: Storage,
    /// The steps and the state, so that a check is one transfer.
    tally: Storage,
    /// This run's replays: of a whole step, or else of what follows the operator and what follows the preconditioner.
    players: [Option<Player>; 2],
}

/// Waits, and gives the largest magnitude among some real floats.
pub(super) fn largest_magnitude(values: Formula) -> Result<Value> {
    let ty = values.ty();
    Value::read(&Aggregate::Max.eval(values.map(|value| value.map(Abs, ty)), &Axes::from(..))?)
}

fn is_positive(value: &Term) -> Term {
    value.compare(Gt, &Term::zero(value.ty())).with(And, &value.map(IsFinite, Type::Bool))
}

fn is_running(tally: &Term) -> Term {
    tally.with(And, &Term::scalar(STEP - 1)).compare(Eq, &Term::scalar(RUNNING))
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
            b_norm: [largest, bb.sqrt()],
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
            tally: zeros(Type::U64, &[])?,
            players: [None, None],
        })
    }

    /// Starts a run from the true residual, and gives that.
    pub(super) fn restart(&mut self) -> Result<f64> {
        // They hold the last run's scale and goal.
        self.players = [None, None];
        let System { operator, preconditioning, b, x, .. } = self.system;
        operator(x, &self.q)?;
        let residual = b.clone().with(Sub, Formula::load(&self.q))?;
        self.scale = largest_magnitude(residual.clone())?.to_f64();
        if self.scale == 0.0 {
            return Ok(0.0);
        }
        // No run truly gets this far, and well beyond it the squares would vanish.
        let floor = if x.ty() == Type::F64 { 1e-20 } else { 1e-10 };
        self.goal = (self.tolerance / self.unit()).max(floor).powi(2);
        assign(&self.r, residual.map(|r| r.with(Div, &self.float(self.scale))))?;
        if let Preconditioning::Operator(inverse) = preconditioning {
            inverse(&self.r, &self.q)?;
        }
        [self.rr, self.rz] = self.products()?;
        assign(&self.p, self.z()?)?;
        let restarted = |tally: Term| {
            tally.with(And, &Term::scalar(!(STEP - 1))).with(Add, &Term::scalar(RUNNING))
        };
        assign(&self.tally, Formula::load(&self.tally).map(restarted))?;
        self.residual()
    }

    /// Enqueues some steps.
    pub(super) fn advance(&mut self, steps: usize) -> Result<()> {
        let System { operator, matrix, preconditioning, .. } = self.system;
        let inverse = match preconditioning {
            Preconditioning::Operator(inverse) => Some(inverse),
            _ => None,
        };
        let after_product = |own: &Self| own.move_residual().and_then(|()| own.turn());
        if let (Some(matrix), None) = (matrix, inverse) {
            return self.replay(0, steps, |own| {
                matrix.dot_into(Formula::load(&own.p), &own.q)?;
                after_product(own)
            });
        }
        for _ in 0..steps {
            operator(&self.p, &self.q)?;
            if let Some(inverse) = inverse {
                self.replay(0, 1, Self::move_residual)?;
                inverse(&self.r, &self.q)?;
                self.replay(1, 1, Self::turn)?;
            } else {
                self.replay(0, 1, after_product)?;
            }
        }
        Ok(())
    }

    /// Runs a part of a step some times. It is recorded at the first call.
    fn replay(
        &mut self,
        number: usize,
        times: usize,
        part: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<()> {
        let player = match &mut self.players[number] {
            Some(player) => player,
            None => {
                let player = Player::record(self.r.queue().clone(), Rights::All, || part(self))?;
                self.players[number].insert(player)
            }
        };
        // SAFETY: a part writes only this iteration's arrays and the solution, and reads only those and the system.
        unsafe { player.run(times) }
    }

    /// How far a step goes along its direction, and whether it goes at all.
    fn stride(&self, rz: &Term, tally: &Term) -> (Term, Term) {
        let alpha = rz.with(Div, &Term::load(&self.pq));
        let moves = is_running(tally).with(And, &is_positive(rz)).with(And, &is_positive(&alpha));
        (alpha, moves)
    }

    fn move_residual(&self) -> Result<()> {
        let products = Formula::load(&self.p).with(Mul, Formula::load(&self.q))?;
        Aggregate::Sum.write(products, &Axes::from(..), &self.pq)?;
        let (alpha, moves) = self.stride(&Term::load(&self.rz), &Term::load(&self.tally));
        let moved =
            |r: Term| moves.select(&r.with(Sub, &alpha.with(Mul, &Term::load(&self.q))), &r);
        assign(&self.r, Formula::load(&self.r).map(moved))
    }

    /// Moves `x`, and finds the next direction. `z` is ready.
    fn turn(&self) -> Result<()> {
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

    /// Finds the new residual's products, and from them and the old ones, the step's scalars and its tally.
    fn update_scalars(&self) -> Result<()> {
        let [rr, rz] = self.products()?.each_ref().map(Formula::load);
        let (old_rz, tally) = (Term::load(&self.rz), Term::load(&self.tally));
        let (alpha, moves) = self.stride(&old_rz, &tally);
        let has_converged = rr.term.compare(Le, &self.float(self.goal));
        let moved =
            has_converged.select(&Term::scalar(STEP + CONVERGED), &Term::scalar(STEP + RUNNING));
        let if_running = moves.select(&moved, &Term::scalar(BROKE_DOWN));
        let change = is_running(&tally).select(&if_running, &Term::scalar(0u64));
        let beta = rz.term.with(Div, &old_rz);
        let [alpha, beta, moves, tally] = [alpha, beta, moves, tally.with(Add, &change)]
            .map(|term| Formula::new(term, &[], Some(self.tally.queue().clone())));
        let scalars = [&self.rr, &self.rz, &self.alpha, &self.beta, &self.moves, &self.tally];
        assign_all(&scalars, &[rr, rz, alpha, beta, moves, tally], Aliasing::Unknown)
    }

    /// Waits, and gives the run's state and the steps that all runs have taken.
    pub(super) fn check(&self) -> Result<(State, usize)> {
        let [tally] = read::<u64, 1>(&self.tally)?;
        let state = [State::Running, State::Converged, State::BrokeDown][(tally % STEP) as usize];
        Ok((state, (tally / STEP) as usize))
    }

    /// Waits, and gives the iteration's own estimate.
    pub(super) fn residual(&self) -> Result<f64> {
        Ok(Value::read(&self.rr)?.to_f64().sqrt() * self.unit())
    }

    /// The relative residual that an `r` with a norm of one stands for.
    fn unit(&self) -> f64 {
        self.scale / self.b_norm[0] / self.b_norm[1]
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
