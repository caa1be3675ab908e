//! What a device is and what it can do. Algorithms choose their form from these facts alone.
//!
//! A driver's defects show here as capabilities that the device lacks. Only the driver's own back
//! end recognises it by name.

use std::fmt;

/// The driver interface through which a device is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Api {
    /// NVIDIA's CUDA driver.
    Cuda,
    /// OpenCL 1.2 or later.
    OpenCl,
}

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cuda => "cuda",
            Self::OpenCl => "opencl",
        })
    }
}

/// A device's place in its driver's lists. It prints as a selector: `cuda:0`, `opencl:1:0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct DeviceId {
    /// The driver interface.
    pub api: Api,
    /// The OpenCL platform. CUDA has only platform 0.
    pub platform: usize,
    /// The device within the platform.
    pub index: usize,
}

impl DeviceId {
    /// The device with this index on a platform.
    pub fn new(api: Api, platform: usize, index: usize) -> Self {
        Self { api, platform, index }
    }
}

impl fmt::Display for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self.api {
            Api::Cuda => format!("{}:{}", self.api, self.index),
            Api::OpenCl => format!("{}:{}:{}", self.api, self.platform, self.index),
        })
    }
}

/// The broad class of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A graphics processor.
    Gpu,
    /// The host's own processor.
    Cpu,
    /// Anything else: an FPGA or a simulator, say.
    Accelerator,
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Gpu => "GPU",
            Self::Cpu => "CPU",
            Self::Accelerator => "accelerator",
        })
    }
}

/// A device's identity, limits and capabilities.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// Where the device is in its driver's lists.
    pub id: DeviceId,
    /// The device's product name.
    pub name: String,
    /// The device's maker.
    pub vendor: String,
    /// The name of the driver's platform.
    pub platform: String,
    /// The versions of the driver and of its compiler.
    pub driver: String,
    /// The number by which Vulkan and every other driver know the device, if this one says.
    pub uuid: Option<[u8; 16]>,
    /// The number by which Vulkan knows a driver that can share memory with this one, if this one says.
    pub driver_uuid: Option<[u8; 16]>,
    /// The class of the device.
    pub kind: DeviceKind,
    /// Multiprocessors on a GPU, threads on a CPU.
    pub compute_units: usize,
    /// The fastest that its compute units run, if the driver says.
    pub clock_hz: Option<u64>,
    /// The peak bandwidth of global memory, if the driver says.
    pub memory_bytes_per_second: Option<u64>,
    /// The size of global memory.
    pub memory_bytes: u64,
    /// The size of the largest single buffer.
    pub max_allocation_bytes: u64,
    /// The local (shared) memory that one work-group can have.
    pub local_memory_bytes: usize,
    /// The most work-items in a work-group. A given kernel may allow fewer.
    pub max_group_size: usize,
    /// The most work-items along each dimension of a work-group.
    pub max_group_shape: [usize; 3],
    /// The most work-groups along each dimension of a launch.
    pub max_groups: [usize; 3],
    /// The total size of a kernel's parameters.
    pub max_parameter_bytes: usize,
    /// A region passed to a kernel must start at a multiple of this.
    pub region_alignment: usize,
    /// The width of subgroups, where the device can shuffle values within them.
    pub subgroup_width: Option<usize>,
    /// The size of the vectors that one work-item computes with. On a GPU it is that of one `f32`.
    pub vector_bytes: usize,
    /// An NVIDIA GPU's compute capability: 90 for 9.0.
    pub compute_capability: Option<u32>,
    /// Whether a work-group that has started keeps running while others wait for it.
    pub forward_progress: bool,
    /// Whether the device has `f64`.
    pub fp64: bool,
    /// Whether the device has 64-bit atomic operations.
    pub atomics64: bool,
    /// Whether `f32` division and square roots are correctly rounded, and subnormals kept.
    pub exact_f32: bool,
    /// Whether the device's memory is the host's.
    pub shares_host_memory: bool,
    /// Whether the driver keeps compiled programs itself, and is slow to hand out their binaries.
    pub caches_programs: bool,
    /// Whether a CPU's driver runs each work-item in one lane of a vector, as a GPU does. A
    /// work-group of one work-item then leaves the other lanes idle.
    pub vectorizes_work_items: bool,
    /// Whether a conversion to `f32` always rounds. A compiler that lacks this cancels the
    /// conversion against a later one back to the wider type.
    pub rounds_conversions: bool,
    /// Whether the built-in `tgamma` keeps its accuracy for arguments that are far from 1.
    pub accurate_gamma: bool,
    /// Whether a barrier under a condition that only the launch decides adds little to the time to
    /// compile.
    pub quick_conditional_barriers: bool,
    /// The extensions that an OpenCL driver lists for it, less any that are known to be broken.
    pub extensions: Vec<String>,
}

impl DeviceInfo {
    /// A device with small limits, no optional capability and a compiler that needs no workaround,
    /// for a back end to fill in.
    pub fn new(id: DeviceId, name: impl Into<String>, kind: DeviceKind) -> Self {
        Self {
            id,
            name: name.into(),
            vendor: String::new(),
            platform: String::new(),
            driver: String::new(),
            uuid: None,
            driver_uuid: None,
            kind,
            compute_units: 1,
            clock_hz: None,
            memory_bytes_per_second: None,
            memory_bytes: 128 << 20,
            max_allocation_bytes: 128 << 20,
            local_memory_bytes: 32 << 10,
            max_group_size: 256,
            max_group_shape: [256, 256, 64],
            max_groups: [i32::MAX as usize; 3],
            max_parameter_bytes: 1024,
            region_alignment: 1,
            subgroup_width: None,
            vector_bytes: 4,
            compute_capability: None,
            forward_progress: false,
            fp64: false,
            atomics64: false,
            exact_f32: false,
            shares_host_memory: false,
            caches_programs: false,
            vectorizes_work_items: false,
            rounds_conversions: true,
            accurate_gamma: true,
            quick_conditional_barriers: true,
            extensions: Vec::new(),
        }
    }

    /// Whether its driver lists an extension.
    pub fn has_extension(&self, name: &str) -> bool {
        self.extensions.iter().any(|extension| extension == name)
    }

    /// Records that this is an NVIDIA GPU, whose capabilities are the same through any driver.
    pub fn set_compute_capability(&mut self, major: u32, minor: u32) {
        self.compute_capability = Some(10 * major + minor);
        self.subgroup_width = Some(32);
        // Volta brought independent scheduling and a memory model for waiting on other groups.
        self.forward_progress = major >= 7;
    }
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gibibytes = self.memory_bytes as f64 / f64::from(1 << 30);
        write!(f, "{} {} ({}, {gibibytes:.1} GiB)", self.id, self.name, self.kind)
    }
}
