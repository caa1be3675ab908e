//! The steps of conjugate gradients, which never wait for the device.

use super::{LinearOperator, Preconditioner};
use crate::Result;
use crate::prelude::*;
use crate::runtime::{Player, Rights};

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
pub(super) struct Iteration<'a, T: Float> {
    operator: &'a dyn LinearOperator<T>,
    matrix: Option<&'a Csr<T>>,
    preconditioner: &'a Preconditioner<'a, T>,
    b: Expr<'a, T>,
    x: ArrayViewMut<'a, T>,
    tolerance: f64,
    /// The norm of `b`, as its largest magnitude and a factor.
    b_norm: [f64; 2],
    /// The largest magnitude in the residual that this run started from.
    scale: T,
    /// The `rr` that is small enough.
    goal: T,
    r: Array<T>,
    p: Array<T>,
    /// It holds `z` too, between two products, if that needs memory.
    q: Array<T>,
    rr: Array<T>,
    rz: Array<T>,
    pq: Array<T>,
    alpha: Array<T>,
    /// Whether this step changes anything.
    moves: Array<bool>,
    beta: Array<T>,
    /// The steps and the state, so that a check is one transfer.
    tally: Array<u64>,
    /// This run's replays: of a whole step, or else of what follows the operator and what follows the preconditioner.
    players: [Option<Player>; 2],
}

fn is_positive<'a, T: Float>(value: &Expr<'a, T>) -> Expr<'a, bool> {
    value.gt(T::zeroed()) & value.is_finite()
}

/// How far a step goes along its direction, and whether it goes at all.
fn stride<'a, T: Float>(
    rz: impl Into<Expr<'a, T>>,
    pq: &'a Array<T>,
    tally: impl Into<Expr<'a, u64>>,
) -> (Expr<'a, T>, Expr<'a, bool>) {
    let rz = rz.into();
    let alpha = &rz / pq;
    let moves = (tally.into() & (STEP - 1)).eq(RUNNING) & is_positive(&rz) & is_positive(&alpha);
    (alpha, moves)
}

impl<'a, T: Float> Iteration<'a, T> {
    pub(super) fn new(
        operator: &'a dyn LinearOperator<T>,
        preconditioner: &'a Preconditioner<'a, T>,
        b: Expr<'a, T>,
        largest: T,
        x: ArrayViewMut<'a, T>,
        tolerance: f64,
    ) -> Result<Self> {
        let (queue, bb) = (x.queue(), (&b / largest).square().sum()?.item()?.as_f64());
        let (vector, scalar) = (|| Array::zeros(queue, x.shape()), || Array::zeros(queue, []));
        let (r, p, q) = (vector()?, vector()?, vector()?);
        let (rr, rz, alpha, beta) = (scalar()?, scalar()?, scalar()?, scalar()?);
        let (pq, moves, tally) = (scalar()?, Array::zeros(queue, [])?, Array::zeros(queue, [])?);
        Ok(Self {
            operator,
            matrix: operator.as_csr(),
            preconditioner,
            b,
            x,
            tolerance,
            b_norm: [largest.as_f64(), bb.sqrt()],
            scale: largest,
            goal: T::zeroed(),
            r,
            p,
            q,
            rr,
            rz,
            pq,
            alpha,
            moves,
            beta,
            tally,
            players: [None, None],
        })
    }

    /// Starts a run from the true residual, and gives that.
    pub(super) fn restart(&mut self) -> Result<f64> {
        // They hold the last run's scale and goal.
        self.players = [None, None];
        self.operator.apply(self.x.view(), self.q.view_mut())?;
        self.scale = (&self.b - &self.q).abs().max()?.item()?;
        if self.scale == T::zeroed() {
            return Ok(0.0);
        }
        // No run truly gets this far, and well beyond it the squares would vanish.
        let floor = if size_of::<T>() == 8 { 1e-20 } else { 1e-10 };
        self.goal = T::from_f64((self.tolerance / self.unit()).max(floor).powi(2));
        self.r.assign((&self.b - &self.q) / self.scale)?;
        if let Preconditioner::Operator(inverse) = self.preconditioner {
            inverse.apply(self.r.view(), self.q.view_mut())?;
        }
        (self.rr, self.rz) = self.products()?;
        self.p.assign(z(self.preconditioner, &self.r, &self.q))?;
        self.tally.update(|tally| (tally & !(STEP - 1)) + RUNNING)?;
        self.residual()
    }

    /// Enqueues some steps.
    pub(super) fn advance(&mut self, steps: usize) -> Result<()> {
        let inverse = match self.preconditioner {
            Preconditioner::Operator(inverse) => Some(inverse),
            _ => None,
        };
        let after_product = |own: &mut Self| own.move_residual().and_then(|()| own.turn());
        if let (Some(matrix), None) = (self.matrix, inverse) {
            return self.replay(0, steps, |own| {
                matrix.dot_into(&own.p, &mut own.q)?;
                after_product(own)
            });
        }
        for _ in 0..steps {
            self.operator.apply(self.p.view(), self.q.view_mut())?;
            if let Some(inverse) = inverse {
                self.replay(0, 1, Self::move_residual)?;
                inverse.apply(self.r.view(), self.q.view_mut())?;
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
        part: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let player = match &mut self.players[number] {
            Some(player) => player,
            None => {
                let player = Player::record(self.x.queue().clone(), Rights::All, || part(self))?;
                self.players[number].insert(player)
            }
        };
        // SAFETY: a part writes only this iteration's arrays, and reads only those and what it borrows.
        unsafe { player.run(times) }
    }

    fn move_residual(&mut self) -> Result<()> {
        (&self.p * &self.q).sum_into(.., &mut self.pq)?;
        let (alpha, moves) = stride(&self.rz, &self.pq, &self.tally);
        self.r.update(|r| moves.if_else(r - &alpha * &self.q, r))
    }

    /// Moves `x`, and finds the next direction. `z` is ready.
    fn turn(&mut self) -> Result<()> {
        let (rr, rz) = self.products()?;
        (
            &mut self.rr,
            &mut self.rz,
            &mut self.alpha,
            &mut self.beta,
            &mut self.moves,
            &mut self.tally,
        )
            .update(|(_, before, _, _, _, tally)| {
                let (alpha, moves) = stride(before, &self.pq, tally);
                let moved = rr.le(self.goal).if_else(STEP + CONVERGED, STEP + RUNNING);
                let change =
                    (tally & (STEP - 1)).eq(RUNNING).if_else(moves.if_else(moved, BROKE_DOWN), 0);
                (Expr::from(&rr), Expr::from(&rz), alpha, &rz / before, moves, tally + change)
            })?;

        let moves = &self.moves;
        // Moving `x` here, where `p` is read anyway, saves a pass over `p`.
        let (z, length) = (z(self.preconditioner, &self.r, &self.q), &self.alpha * self.scale);
        (&mut self.x, &mut self.p).update(|(x, p)| {
            (moves.if_else(x + &length * p, x), moves.if_else(&z + &self.beta * p, p))
        })
    }

    /// Waits, and gives the run's state and the steps that all runs have taken.
    pub(super) fn check(&self) -> Result<(State, usize)> {
        let tally = self.tally.item()?;
        let state = [State::Running, State::Converged, State::BrokeDown][(tally % STEP) as usize];
        Ok((state, (tally / STEP) as usize))
    }

    /// Waits, and gives the iteration's own estimate.
    pub(super) fn residual(&self) -> Result<f64> {
        Ok(self.rr.item()?.as_f64().sqrt() * self.unit())
    }

    /// The relative residual that an `r` with a norm of one stands for.
    fn unit(&self) -> f64 {
        self.scale.as_f64() / self.b_norm[0] / self.b_norm[1]
    }

    /// `r·r` and `r·z`.
    fn products(&self) -> Result<(Array<T>, Array<T>)> {
        (&self.r * &self.r, &self.r * z(self.preconditioner, &self.r, &self.q)).sum()
    }
}

fn z<'a, T: Float>(
    preconditioner: &Preconditioner<'a, T>,
    r: &'a Array<T>,
    q: &'a Array<T>,
) -> Expr<'a, T> {
    match preconditioner {
        Preconditioner::None => r.into(),
        Preconditioner::Jacobi(diagonal) => r / diagonal,
        Preconditioner::Operator(_) => q.into(),
    }
}
