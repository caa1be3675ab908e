//! What a test can tell the stand-in and ask it.

use crate::pretence::Pretence;
use crate::sharing::Sharing;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::sync::LazyLock;

pub(crate) static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);

#[derive(Default)]
pub(crate) struct State {
    calls: HashMap<&'static str, i64>,
    handles: i64,
    /// How the names of the calls that are counted start, which of those fail, and with what.
    plan: (String, Range<u64>, i32),
    counted: u64,
    failures: i64,
    pub(crate) pretence: Pretence,
    /// The programs that were asked to round division correctly.
    pub(crate) exact_builds: i64,
    pub(crate) sharing: Sharing,
}

impl State {
    /// The status with which a call is to fail.
    pub(crate) fn admit(&mut self, name: &'static str) -> Option<i32> {
        *self.calls.entry(name).or_default() += 1;
        let (prefix, failing, status) = &self.plan;
        let fails = name.starts_with(prefix.as_str()) && {
            self.counted += 1;
            failing.contains(&(self.counted - 1))
        };
        self.failures += i64::from(fails);
        fails.then_some(*status)
    }

    pub(crate) fn count_handles(&mut self, name: &str) {
        let makes_one =
            ["clCreate", "clRetain", "clEnqueueMarker"].iter().any(|start| name.starts_with(start));
        self.handles += i64::from(makes_one) - i64::from(name.starts_with("clRelease"));
    }
}

/// Of the calls from now on whose names start so, fails those numbered from `first` up to `end`.
#[unsafe(no_mangle)]
unsafe extern "C" fn stand_in_fail(prefix: *const c_char, first: u64, end: u64, status: i32) {
    // SAFETY: the caller passes a string.
    let prefix = unsafe { CStr::from_ptr(prefix) }.to_string_lossy().into_owned();
    let mut state = STATE.lock();
    (state.plan, state.counted, state.failures) = ((prefix, first..end, status), 0, 0);
}

/// The number of `handles`, `failures`, `violations` or `exact_builds`, or of the calls to an entry point.
#[unsafe(no_mangle)]
unsafe extern "C" fn stand_in_count(what: *const c_char) -> i64 {
    let state = STATE.lock();
    // SAFETY: the caller passes a string.
    match &*unsafe { CStr::from_ptr(what) }.to_string_lossy() {
        "handles" => state.handles,
        "failures" => state.failures,
        "violations" => state.sharing.violations,
        "exact_builds" => state.exact_builds,
        name => state.calls.get(name).copied().unwrap_or(0),
    }
}
