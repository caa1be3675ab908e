//! Runs the iterative solvers on vectors that are split among the ranks.

use super::World;
use crate::Result;
use crate::solver::workspace::Ranks;
use crate::solver::{BiCgStab, ConjugateGradients, Gmres, Lobpcg, Lsmr, Minres};

const CALL: &str = "solve";

impl Ranks for World {
    fn share(&self, terms: &str, own: Result<[f64; 3]>) -> Result<Vec<[f64; 3]>> {
        let ((), all) = self.agree(CALL, own.map(|own| ((), terms, own.map(f64::to_bits))))?;
        Ok(all.into_iter().map(|words| words.map(f64::from_bits)).collect())
    }

    fn add_up(&self, own: Result<()>, values: &mut [f64]) -> Result<()> {
        // The same message counts the ranks that have failed.
        let mut message = [values, &[f64::from(own.is_err())][..]].concat();
        self.add_numbers(&mut message)?;
        if message.pop() != Some(0.0) {
            return self.together(CALL, own);
        }
        values.copy_from_slice(&message);
        Ok(())
    }
}

macro_rules! across {
    ($($solver:ident),*) => {$(
        impl<'a, T> $solver<'a, T> {
            /// Makes a solve collective, where each rank holds a part of every vector. All need the same options, and get the same
            /// report. A failure on one is an error on all. This needs the feature `mpi`.
            ///
            /// A [`DistributedCsr`](super::DistributedCsr) implies this. An operator of your own must send its own messages, and
            /// must send them even if it fails. It may be called a few more times after that.
            pub fn across(mut self, world: &'a World) -> Self {
                self.options.ranks = Some(world);
                self
            }
        }
    )*};
}

across!(ConjugateGradients, Minres, BiCgStab, Gmres, Lsmr, Lobpcg);
