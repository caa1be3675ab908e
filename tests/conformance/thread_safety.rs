//! The public types that can be sent to other threads and shared among them. The suite does not
//! compile if one of them loses `Send` or `Sync`, which `scripts/check-api` would not notice.
//!
//! Those left out are tied to one thread: `Raw`, the solvers, OpenGL's types and most of MPI's.

const fn send<T: Send>() {}

macro_rules! send_and_sync {
    ($($name:ty),* $(,)?) => {
        const _: () = {
            const fn send_and_sync<T: Send + Sync>() {}
            $(send_and_sync::<$name>();)*
        };
    };
}

// Devices, settings and errors.
send_and_sync! {
    cluda::Config, cluda::Device, cluda::Error, cluda::Event, cluda::Explanation, cluda::KernelShape,
    cluda::MemoryUsage, cluda::OtherError, cluda::ProductForm, cluda::Queue,
    cluda::Refused<cluda::Pinned<u8>>,
}

// Arrays and expressions.
send_and_sync! {
    cluda::Array<f32>, cluda::ArrayView<'static, f32>, cluda::ArrayViewMut<'static, f32>,
    cluda::Csr<f32>, cluda::Expr<'static, f32>, cluda::FieldsMut<'static>, cluda::Over<'static, f32>,
    cluda::Random, cluda::Replay<cluda::Array<f32>>,
    cluda::Segmented<'static, f32>, cluda::Traced<'static, f32>, cluda::Vector<f32, 4>,
}

// A `Segment` collects its closure's aggregates in a `RefCell`.
const _: () = send::<cluda::Segment<f32>>();

// The options and reports of operations.
send_and_sync! {
    cluda::Along, cluda::Axes, cluda::Boundary<f32>, cluda::ConvolveMode, cluda::FftNorm, cluda::NewAxis,
    cluda::Order, cluda::OutOfRange, cluda::Precision, cluda::Side, cluda::Slice, cluda::Sorting,
    cluda::solver::Cause, cluda::solver::Outcome, cluda::solver::Progress, cluda::solver::Report,
}

// Linear algebra.
send_and_sync! {
    cluda::solver::BlockJacobi<f32>, cluda::solver::Chebyshev<'static, f32>, cluda::solver::Multigrid<'static, f32>,
    cluda::linalg::Cholesky<f32>, cluda::linalg::Failure, cluda::linalg::Lu<f32>,
    cluda::linalg::MatrixNorm, cluda::linalg::Qr<f32>, cluda::linalg::Triangle,
}

// Users' kernels.
send_and_sync! {
    cluda::Arg<'static>, cluda::Elementwise, cluda::Grid, cluda::Image<f32>, cluda::Indices,
    cluda::Kernel, cluda::Program, cluda::Reduction<f32>, cluda::Scan<f32>, cluda::Source,
}

// Memory that is shared with the host and with other libraries. A `Foreign` holds its owner's
// callback, which need only be `Send`.
send_and_sync!(cluda::DlPack, cluda::Pinned<f32>, cluda::Transfer<f32>);
const _: () = send::<cluda::Foreign>();
#[cfg(target_os = "linux")]
send_and_sync!(cluda::graphics::vulkan::Memory, cluda::graphics::vulkan::Semaphore);
#[cfg(all(feature = "full", target_os = "linux"))]
send_and_sync!(cluda::graphics::wgpu_31::Buffer);
#[cfg(feature = "full")]
send_and_sync!(cluda::mpi::Peer);

// The plain data of the HAL.
send_and_sync! {
    cluda_hal::Access, cluda_hal::Api, cluda_hal::Argument<'static, ()>, cluda_hal::BuildOptions,
    cluda_hal::Channel, cluda_hal::Command<'static, (), ()>, cluda_hal::DeviceId, cluda_hal::DeviceInfo,
    cluda_hal::DeviceKind, cluda_hal::Edges, cluda_hal::Error, cluda_hal::ErrorKind, cluda_hal::FloatMode,
    cluda_hal::ForeignMemory, cluda_hal::GraphicsMemory, cluda_hal::ImageFormat, cluda_hal::KernelInfo,
    cluda_hal::Launch, cluda_hal::Parameter, cluda_hal::ParameterKind, cluda_hal::Region<'static, ()>,
    cluda_hal::Sampling,
}

// The back ends. The HAL's traits demand both of their devices, and of all that those make.
send_and_sync!(cluda_cuda::Compiled, cluda_cuda::Cuda, cluda_cuda::Nvrtc, cluda_opencl::OpenCl);
