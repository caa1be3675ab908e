//! Checks element types at run time, against one table.
//!
//! Every operation checks its row before it does anything else, so no type reaches an engine that has no C for it. The
//! typed API says the same with its trait bounds.

mod classes;
mod table;
#[cfg(test)]
mod tests;

pub(crate) use classes::Class;
pub use table::Operation;

use crate::error::{ensure, error};
use crate::{Error, Result};
use cluda_kernels::ir::{Function, Type};
use table::{Operand, Output, ROWS, Row};

impl Operation {
    #[inline]
    const fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    pub(crate) const fn name(self) -> &'static str {
        self.row().name
    }

    /// The first operation that errors call by this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|operation| operation.name() == name)
    }

    /// Whether its first operand can have this type.
    pub fn accepts(self, ty: Type) -> bool {
        self.class().contains(ty)
    }

    /// The types that its first operand can have.
    pub(crate) const fn class(self) -> Class {
        self.row().first
    }

    /// The function that computes it, if it is elementwise and one does all of it.
    #[inline]
    pub(super) fn function(self) -> Option<Function> {
        self.row().function
    }

    /// Checks the types of its operands, which are in the order of its row.
    #[inline(always)]
    pub(crate) fn check(self, operands: &[Type]) -> Result<()> {
        let row = self.row();
        if operands.len() != 1 + row.others.len() {
            return Err(self.wrong_count(operands.len()));
        }
        if !row.first.contains(operands[0]) {
            return Err(self.wrong_first(operands[0]));
        }
        for (&(name, operand), &ty) in row.others.iter().zip(&operands[1..]) {
            if !operand.allows(ty, operands) {
                return Err(self.wrong_other(operands, name, operand, ty));
            }
        }
        Ok(())
    }

    /// [Checks](Self::check) its operands, and gives the types of its first `N` results.
    #[inline(always)]
    pub(crate) fn results<const N: usize>(self, operands: &[Type]) -> Result<[Type; N]> {
        self.check(operands)?;
        Ok(std::array::from_fn(|number| self.row().results[number].of(operands)))
    }

    /// [Checks](Self::check) its operands, and gives the type of its first result.
    #[inline(always)]
    pub fn result(self, operands: &[Type]) -> Result<Type> {
        self.results(operands).map(|[ty]| ty)
    }

    /// [Checks](Self::check) its operands, and that its first result can be written to an array of the type `out`.
    #[inline]
    pub(crate) fn check_into(self, operands: &[Type], out: Type) -> Result<()> {
        self.check_destination(self.result(operands)?, out)
    }

    /// Checks that one of its results can be written to an array of the type `out`.
    #[inline]
    pub(crate) fn check_destination(self, result: Type, out: Type) -> Result<()> {
        ensure!(
            result == out,
            Invalid,
            "`{}` gives {} here, so it takes that for its destination, not {}",
            self.name(),
            result.name(),
            out.name()
        );
        Ok(())
    }

    #[cold]
    fn wrong_count(self, given: usize) -> Error {
        let count = 1 + self.row().others.len();
        let plural = if count == 1 { "" } else { "s" };
        error!(Invalid, "`{}` takes {count} operand{plural}, not {given}", self.name())
    }

    #[cold]
    fn wrong_first(self, given: Type) -> Error {
        error!(Invalid, "`{}` takes {}, not {}", self.name(), self.class(), given.name())
    }

    #[cold]
    fn wrong_other(self, operands: &[Type], name: &str, operand: Operand, given: Type) -> Error {
        let wanted = match operand.wanted(operands) {
            Wanted::Only(ty) => ty.name().into(),
            Wanted::Any(class) => class.to_string(),
        };
        let (own, first, given) = (self.name(), operands[0].name(), given.name());
        error!(Invalid, "`{own}` of {first} takes {wanted} for `{name}`, not {given}")
    }
}

/// What an [`Operand`] comes to, once the types of those before it are known.
enum Wanted {
    Only(Type),
    Any(Class),
}

impl Operand {
    #[inline]
    fn wanted(self, operands: &[Type]) -> Wanted {
        match self {
            Self::Same => Wanted::Only(operands[0]),
            Self::Parts => Wanted::Only(operands[0].real()),
            Self::Second => Wanted::Only(operands[1]),
            Self::Only(ty) => Wanted::Only(ty),
            Self::Any(class) => Wanted::Any(class),
        }
    }

    #[inline]
    fn allows(self, ty: Type, operands: &[Type]) -> bool {
        match self.wanted(operands) {
            Wanted::Only(wanted) => ty == wanted,
            Wanted::Any(class) => class.contains(ty),
        }
    }
}

impl Output {
    #[inline]
    fn of(self, operands: &[Type]) -> Type {
        match self {
            Self::Same => operands[0],
            Self::Parts => operands[0].real(),
            Self::Complex => operands[0].complex(),
            Self::Second => operands[1],
            Self::Only(ty) => ty,
        }
    }
}

/// Fails to compile unless the trait that bounds a typed method is the class of its operation.
macro_rules! same_class {
    ($class:ident, $operation:expr) => {
        const _: () =
            assert!($operation.class() as u32 == $crate::ops::types::Class::$class as u32);
    };
}

pub(crate) use same_class;
