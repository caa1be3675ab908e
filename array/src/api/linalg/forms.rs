//! The two forms of each function that can fail for a matrix: one waits and checks, and the other gives the statuses.

use crate::Result;
use crate::api::{Array, IntoExpr};
use crate::ops::evaluate::in_memory;
use crate::ops::linalg::{self, Outcome};

/// Waits for some statuses from [`no_wait`](super::no_wait), and succeeds if all are zero.
///
/// A loop can keep the `maximum` of its steps' statuses, and check that once at its end.
///
/// # Errors
/// [`Error::Linalg`](crate::Error::Linalg), which names the first matrix that failed.
#[track_caller]
pub fn check<'a>(status: impl IntoExpr<'a, u32>) -> Result<()> {
    linalg::check(&in_memory(status.into().into_formula()?)?, None)
}

impl<R> Outcome<R> {
    /// Waits, and gives the results unless some matrix failed in the function of this name.
    pub(super) fn checked(self, name: &str) -> Result<R> {
        linalg::check(&self.status, Some(name)).map(|()| self.results)
    }

    pub(super) fn with_status(self) -> (R, Array<u32>) {
        (self.results, Array::new(self.status))
    }
}

/// Defines functions of element type `T`, and a module `no_wait` with their other forms. A body gives an [`Outcome`].
macro_rules! in_both_forms {
    ($(
        $(#[$attribute:meta])*
        pub fn $name:ident($($parameter:ident: $ty:ty),* $(,)?) -> Result<$results:ty>
        where [$($bounds:tt)*] $body:block
    )*) => {
        $(
            $(#[$attribute])*
            #[track_caller]
            #[allow(clippy::type_complexity, reason = "a tuple of arrays is plainer than a name for it")]
            pub fn $name<'a, T>($($parameter: $ty),*) -> Result<$results> where $($bounds)* {
                $body.checked(stringify!($name))
            }
        )*

        pub(super) mod no_wait {
            use super::*;
            $(
                #[doc = concat!("[`", stringify!($name), "`](crate::linalg::", stringify!($name), "), with a status for each matrix.")]
                ///
                /// # Errors
                /// Only if a shape or an argument is wrong, or the device fails.
                #[track_caller]
                #[allow(clippy::type_complexity, reason = "a tuple of arrays is plainer than a name for it")]
                pub fn $name<'a, T>($($parameter: $ty),*) -> Result<($results, Array<u32>)> where $($bounds)* {
                    Ok($body.with_status())
                }
            )*
        }
    };
}

pub(super) use in_both_forms;
