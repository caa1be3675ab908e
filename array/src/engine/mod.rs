//! Runs terms on the engines, in as many passes as their planners ask for.
//!
//! Each engine has a module here, which gives its roots their terms. [`lower`] turns those into a launch.

mod assign;
mod bins;
mod chunks;
mod compact;
mod domain;
mod elementwise;
mod lower;
mod operator;
mod radix;
mod rank;
mod reduce;
mod scan;
mod segments;
mod split;

pub(crate) use assign::assign;
pub(crate) use bins::{Sums, scatter_add};
pub(crate) use compact::count_chosen;
pub(crate) use domain::Domain;
pub(crate) use elementwise::for_each;
pub(crate) use operator::Operator;
pub(crate) use radix::{SortKey, sort};
pub(crate) use rank::{sort_by_rank, suits_ranking};
pub(crate) use reduce::reduce;
pub(crate) use scan::{Running, scan};
pub(crate) use segments::Segments;
pub(crate) use split::{check_operator, fit, settle};
