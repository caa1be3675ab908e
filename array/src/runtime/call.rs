//! Tracks the line of the user's call that a thread is in. The profile names that line for a launch
//! that comes from no expression of the user's.

use super::schedule::Line;
use std::cell::Cell;
use std::panic::Location;

thread_local! {
    static CURRENT: Cell<Option<Line>> = const { Cell::new(None) };
}

/// Notes the caller's line until it is dropped.
pub(crate) struct Call {
    outer: Option<Line>,
}

impl Call {
    #[track_caller]
    #[inline]
    pub(crate) fn enter() -> Self {
        Self { outer: CURRENT.replace(Some(Location::caller())) }
    }

    pub(crate) fn current() -> Option<Line> {
        CURRENT.get()
    }
}

impl Drop for Call {
    #[inline]
    fn drop(&mut self) {
        CURRENT.set(self.outer);
    }
}
