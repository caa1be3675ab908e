//! `cluda._core`: Python's face on `cluda::lazy`. It converts arguments, promotes types as NumPy does, and releases the
//! interpreter's lock. `../cluda/` has the rest of NumPy's spelling, and `../cluda/_core.pyi` has this module's types.
#![expect(missing_debug_implementations, reason = "only Python uses these types")]

mod argument;
mod array;
mod call;
mod device;
mod dlpack;
mod dtypes;
mod elementwise;
mod host;
mod indexing;
mod kernels;
mod operations;
mod promotion;
mod random;
mod replay;
mod solvers;
mod sparse;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use crate::array::NdArray;
    #[pymodule_export]
    use crate::call::{CompileError, DeviceError, note_fork};
    #[pymodule_export]
    use crate::device::{
        Device, Event, Queue, default_device, device_selectors, finish_releases, queue_for,
        set_default_device,
    };
    #[pymodule_export]
    use crate::dlpack::{cuda_pointer, from_capsule, from_cuda_pointer, to_capsule};
    #[pymodule_export]
    use crate::elementwise::Function;
    #[pymodule_export]
    use crate::host::{PinnedBytes, download, upload};
    #[pymodule_export]
    use crate::kernels::{Kernel, Program, SnippetKernel, c_name};
    #[pymodule_export]
    use crate::operations::{
        along, assign_where, bincount, compute, conv, correlate, count, einsum, evaluate, explain,
        factorise, full, interpolate, is_recording, join, matmul, median, pad, quantiles, repeat,
        roll, scatter, search, set_eager, sort, take, take_along, tensordot, top_k, transform,
    };
    #[pymodule_export]
    use crate::promotion::result_type;
    #[pymodule_export]
    use crate::random::Generator;
    #[pymodule_export]
    use crate::replay::Replay;
    #[pymodule_export]
    use crate::solvers::{Preconditioner, Solver};
    #[pymodule_export]
    use crate::sparse::Sparse;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
