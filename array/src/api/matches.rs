//! The inner join of two vectors of keys.

use super::array::Array;
use super::expr::IntoExpr;
use crate::runtime::Call;
use crate::{Ordered, Result, ops};

/// The index in `left` and the index in `right` of every pair of equal keys: an inner join. The pairs are in order of
/// their left index, and then of their right. NaN matches nothing, and `-0.0` matches `0.0`.
///
/// Neither vector need be sorted, and both may repeat keys. This sorts a copy of `right`, so it is quickest if `right` is
/// the shorter. It **waits** for the number of pairs.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let orders = Array::from_slice(&device, &[7, 3, 9, 7])?;
/// let customers = Array::from_slice(&device, &[3, 7, 5])?;
/// let (left, right) = cluda::matches(&orders, &customers)?;
/// assert_eq!((left.to_vec()?, right.to_vec()?), (vec![0, 1, 3], vec![1, 0, 1]));
/// # Ok::<(), cluda::Error>(())
/// ```
///
/// # Errors
/// If either input is not a vector. If the pairs do not fit in memory, [`Error::OutOfMemory`](crate::Error::OutOfMemory) gives
/// their number.
#[doc(alias("merge", "inner_join"))]
#[track_caller]
pub fn matches<'l, 'r, T: Ordered>(
    left: impl IntoExpr<'l, T>,
    right: impl IntoExpr<'r, T>,
) -> Result<(Array<u64>, Array<u64>)> {
    let _call = Call::enter();
    let [left, right] =
        ops::matches::matches(left.into().into_formula()?, right.into().into_formula()?)?;
    Ok((Array::new(left), Array::new(right)))
}
