//! Arrays and expressions with their element types. Each method hands its untyped core to [`ops`](crate::ops).

mod array;
mod einsum;
mod expr;
mod expression;
mod fields;
mod join;
mod like;
pub mod linalg;
mod matches;
mod over;
mod pinned;
mod record;
mod scatter;
mod segmented;
mod tuples;
mod vector;
mod writes;

pub use array::{Array, ArrayView, ArrayViewMut};
pub(crate) use array::{for_readers, for_writers};
pub use einsum::einsum;
pub use expr::{Expr, IntoExpr, Traced};
pub use expression::{Boundary, Expression};
pub use fields::FieldsMut;
pub use join::{concatenate, concatenate_into, stack, stack_into};
pub use matches::matches;
pub use over::Over;
pub use pinned::{Pinned, Transfer};
pub use record::private;
pub use segmented::{Segment, Segmented};
pub use tuples::{Destinations, Elements, Expressions, Numbers};
pub use vector::Vector;
