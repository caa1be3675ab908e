//! Runs terms on the engines, in as many passes as their planners ask for.
//!
//! Each engine has a module here, which gives its roots their terms. [`lower`] turns those into a launch.
//! Terms that come from users go through the [`schedule`] first.

mod bins;
mod chunks;
mod compact;
mod domain;
mod elementwise;
mod join;
mod lower;
mod merge;
mod nth;
mod product;
mod radix;
mod rank;
mod reduce;
mod rows;
mod scan;
mod schedule;
mod segments;
mod transform;

pub(crate) use bins::{Sums, scatter_add};
pub(crate) use compact::count_chosen;
pub(crate) use domain::Domain;
pub(crate) use elementwise::for_each;
pub(crate) use join::{Part, join};
pub(crate) use merge::{try_pick, try_sort_rows};
pub(crate) use nth::{Nth, find_nth};
pub(crate) use radix::{SortKey, sort};
pub(crate) use rank::{sort_by_rank, suits_ranking};
pub(crate) use reduce::reduce;
pub(crate) use scan::{Running, scan};
pub(crate) use schedule::{assign, check_operator, schedule, settle, settle_if_loose};
pub(crate) use segments::Segments;
