//! A linear system whose element type is known only at run time.

use crate::Result;
use crate::error::ensure;
use crate::layout::check_broadcast;
use crate::ops::sparse::SparseMatrix;
use crate::ops::types::Operation;
use crate::term::{Formula, Storage};

/// Overwrites its second argument with the operator applied to its first.
pub(crate) type LinearMap<'a> = Box<dyn Fn(&Storage, &Storage) -> Result<()> + 'a>;

pub(crate) enum Preconditioning<'a> {
    None,
    /// The operator's diagonal.
    Jacobi(Formula),
    Operator(LinearMap<'a>),
}

/// The system `A x = b`, where `operator` applies `A`. `x` holds the first guess, and then the solution.
pub(crate) struct System<'a> {
    pub(crate) operator: LinearMap<'a>,
    /// The operator's sparse matrix, if it has one.
    pub(crate) matrix: Option<&'a SparseMatrix>,
    pub(crate) preconditioning: Preconditioning<'a>,
    pub(crate) b: Formula,
    pub(crate) x: &'a Storage,
}

impl System<'_> {
    /// Checks that its types and shapes fit together.
    pub(super) fn check(&self) -> Result<()> {
        let (ty, shape, class) = (self.x.ty(), self.x.shape(), Operation::Iterate.class());
        ensure!(class.contains(ty), Unsupported, "the solver needs {class}, not {}", ty.name());
        let diagonal = match &self.preconditioning {
            Preconditioning::Jacobi(diagonal) => Some(diagonal),
            _ => None,
        };
        Operation::Iterate.check(&[ty, self.b.ty(), diagonal.map_or(ty, Formula::ty)])?;
        ensure!(
            self.b.shape[..] == *shape,
            Shape,
            "cannot solve for the shape {shape:?} from a right-hand side of {:?}",
            self.b.shape
        );
        if let Some(Formula { shape: own, .. }) = diagonal {
            ensure!(
                check_broadcast(own, shape).is_ok(),
                Shape,
                "a diagonal of the shape {own:?} cannot precondition a system of {shape:?}"
            );
        }
        Ok(())
    }
}
