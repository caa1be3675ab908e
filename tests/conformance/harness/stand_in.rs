//! Controls the stand-in OpenCL library, in a case of the scope `StandIn`.

use super::process::library;
use libloading::Library;
use std::ffi::{CString, c_char};
use std::ops::Range;
use std::sync::LazyLock;

// SAFETY: it is our own library, which the back end has loaded already.
static LIBRARY: LazyLock<Library> =
    LazyLock::new(|| unsafe { Library::new(library("stand_in_opencl")) }.expect("the stand-in"));

pub const ALLOCATION_FAILURE: i32 = -4;
pub const OUT_OF_RESOURCES: i32 = -5;
pub const INVALID_OPERATION: i32 = -59;

fn function<F: Copy>(name: &str) -> F {
    // SAFETY: each caller gives the type that the library defines.
    *unsafe { LIBRARY.get(name) }.expect("a function of the stand-in")
}

fn text(text: &str) -> CString {
    CString::new(text).expect("a name")
}

/// Of the calls from now on whose names start with `prefix`, fails those that have these numbers.
pub fn fail(prefix: &str, numbers: Range<u64>, status: i32) {
    function::<extern "C" fn(*const c_char, u64, u64, i32)>("stand_in_fail")(
        text(prefix).as_ptr(),
        numbers.start,
        numbers.end,
        status,
    );
}

/// Makes devices that are opened from now on pass for lesser ones. `stand-ins/opencl/pretence.rs` has the
/// names. A value of zero ends a pretence.
pub fn pretend(what: &str, value: usize) {
    function::<extern "C" fn(*const c_char, usize)>("stand_in_pretend")(text(what).as_ptr(), value);
}

/// The number of live `handles`, of `failures` since `fail`, of `violations` of the rules for sharing
/// buffers, of `exact_builds`, or of the calls to an entry point.
pub fn count(what: &str) -> i64 {
    function::<extern "C" fn(*const c_char) -> i64>("stand_in_count")(text(what).as_ptr())
}
