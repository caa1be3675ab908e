//! How ranks make sure that they are in the same collective call, so that they fail together rather than
//! hang, and no message is too long for its buffer.

use super::World;
use crate::Result;
use crate::error::error;
use cluda_kernels::ir::Type;
use std::fmt::{self, Debug};
use std::hash::{BuildHasher, Hash, Hasher};

/// A type as ranks compare it. They may have been built apart, so a record's name is not enough.
pub(super) struct Elements(pub(super) Type);

impl Hash for Elements {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.0.name(), self.0.size()).hash(state);
        if let Type::Record(record) = self.0 {
            for field in record.fields {
                (field.name, field.shape, Self(field.ty)).hash(state);
            }
        }
    }
}

impl Debug for Elements {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.name())
    }
}

impl World {
    /// Gives this rank's value, unless any rank has an error.
    pub(super) fn together<V>(&self, call: &str, own: Result<V>) -> Result<V> {
        Ok(self.agree(call, own.map(|value| (value, (), [])))?.0)
    }

    /// Once every rank is ready and has the same terms, gives this one's value and the words of each, of
    /// which there are three at most.
    pub(super) fn agree<V, const N: usize>(
        &self,
        call: &str,
        own: Result<(V, impl Hash + Debug, [u64; N])>,
    ) -> Result<(V, Vec<[u64; N]>)> {
        let mut words = [0; 5];
        if let Ok((_, terms, extra)) = &own {
            (words[0], words[1]) = (1, rustc_hash::FxBuildHasher.hash_one((call, terms)));
            words[2..][..N].copy_from_slice(extra);
        }
        let (all, (value, terms, _)) = (self.share(words)?, own?);
        if let Some(rank) = all.iter().position(|other| other[0] == 0) {
            return Err(error!(Mpi, "`{call}` has failed on rank {rank}"));
        }
        if let Some(rank) = all.iter().position(|other| other[1] != words[1]) {
            return Err(error!(
                Mpi,
                "rank {} called `{call}` with {terms:?}, but rank {rank} did not", self.rank
            ));
        }
        Ok((value, all.iter().map(|other| std::array::from_fn(|at| other[2 + at])).collect()))
    }
}
