//! Calls another library's deleter.
//!
//! One from Python takes the interpreter's lock. Before Python 3.14, a thread that asks for that during
//! shutdown is ended by unwinding, which aborts the process if it reaches Rust's frames. So such a thread
//! is parked for good instead, as later versions of Python do themselves. A deleter in C++ may abort before
//! that, which only [`Device::finish_releases`](crate::Device::finish_releases) prevents.

use std::{mem, thread};

type Deleter<M> = unsafe extern "C" fn(*mut M);
type Unwinding<M> = unsafe extern "C-unwind" fn(*mut M);

struct ParkIfUnwound;

impl Drop for ParkIfUnwound {
    fn drop(&mut self) {
        loop {
            thread::park();
        }
    }
}

/// # Safety
/// The deleter is the managed tensor's own, and the caller gives that up.
pub(super) unsafe fn call<M>(deleter: Option<Deleter<M>>, managed: *mut M) {
    let Some(deleter) = deleter else { return };
    let guard = ParkIfUnwound;
    // SAFETY: any C function may be called as one that can unwind.
    unsafe { mem::transmute::<Deleter<M>, Unwinding<M>>(deleter)(managed) };
    mem::forget(guard);
}

#[cfg(all(test, target_os = "linux", target_env = "gnu"))]
mod tests {
    use super::*;
    use std::sync::Barrier;
    use std::{ffi::c_void, panic, ptr, time::Duration};

    unsafe extern "C-unwind" {
        fn pthread_exit(result: *mut c_void) -> !;
    }

    #[test]
    fn a_deleter_that_ends_its_thread_does_not_end_the_process() {
        static ENTERED: Barrier = Barrier::new(2);
        unsafe extern "C-unwind" fn exit(result: *mut c_void) {
            ENTERED.wait();
            // SAFETY: this frame has nothing to drop, and `call` lets the unwinding go no further.
            unsafe { pthread_exit(result) }
        }
        // SAFETY: `call` turns the pointer back, and `exit` does not read its argument.
        let delete = || unsafe {
            call(Some(mem::transmute::<Unwinding<_>, Deleter<c_void>>(exit)), ptr::null_mut());
        };
        let caller = thread::spawn(move || panic::catch_unwind(delete).is_ok());
        ENTERED.wait();
        thread::sleep(Duration::from_millis(100));
        assert!(!caller.is_finished());
    }
}
