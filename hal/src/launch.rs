//! The plain data of building and launching a kernel.

use crate::{Region, Sampling};

/// How freely the compiler may treat floating-point arithmetic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FloatMode {
    /// The compiler's own defaults.
    #[default]
    Native,
    /// Division and square roots are correctly rounded and subnormals kept, where the device can.
    Exact,
    /// Contraction, approximate division and flushing of subnormals are allowed.
    Fast,
}

/// How to compile a program.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct BuildOptions {
    /// The floating-point rules.
    pub floats: FloatMode,
    /// Options passed to the compiler as they are.
    pub flags: Vec<String>,
    /// A C++ expression for one kernel, such as `scale<float>`, to instantiate. The program then knows
    /// that kernel by this name, though its binary does not.
    pub name_expression: Option<String>,
    /// Whether kernels should report [`KernelInfo::parameters`], where the driver can.
    pub describe_parameters: bool,
    /// Whether to build for one NVIDIA architecture alone, such as `sm_90a`, which has instructions and local
    /// memory that later ones need not. The build fails where that cannot be done.
    ///
    /// For OpenCL, each line of inline PTX that needs this starts with the comment `//exact `.
    pub exact_architecture: bool,
    /// A hint that the source names only the commonest built-in functions, which some drivers can compile sooner.
    ///
    /// On CUDA it is a promise: textures, surfaces and the device's runtime API may then be left undeclared.
    pub uses_few_built_ins: bool,
    /// Whether the source may have functions that are not marked as the device's, as source that
    /// was written for OpenCL does. CUDA would otherwise take those for the host's.
    pub has_unmarked_functions: bool,
}

impl BuildOptions {
    /// Options with the given floating-point rules and no flags.
    pub fn new(floats: FloatMode) -> Self {
        Self { floats, ..Self::default() }
    }
}

/// The work-items of one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Launch {
    /// The number of work-groups along each dimension.
    pub groups: [usize; 3],
    /// The number of work-items along each dimension of a work-group.
    pub group_shape: [usize; 3],
    /// The local memory that each work-group gets beyond what the kernel declares. A kernel whose
    /// parameters point to local memory gets it through [`Argument::Local`] instead.
    pub local_bytes: usize,
}

impl Launch {
    /// A launch in three dimensions, with no further local memory.
    pub fn new(groups: [usize; 3], group_shape: [usize; 3]) -> Self {
        Self { groups, group_shape, local_bytes: 0 }
    }

    /// A one-dimensional launch.
    pub fn linear(groups: usize, group_size: usize) -> Self {
        Self::new([groups, 1, 1], [group_size, 1, 1])
    }

    /// Whether the launch has no work-items.
    pub fn is_empty(&self) -> bool {
        self.groups.contains(&0) || self.group_shape.contains(&0)
    }
}

/// One argument of a kernel.
#[derive(Debug)]
#[non_exhaustive]
pub enum Argument<'a, B> {
    /// A pointer to global memory.
    Region(Region<'a, B>),
    /// A value, as its bytes.
    Value(&'a [u8]),
    /// A pointer to this many bytes of local memory.
    Local(usize),
    /// An image. On CUDA it is a texture object, which has the sampling. OpenCL ignores that.
    Image(&'a B, Sampling),
    /// One of OpenCL's samplers.
    Sampler(Sampling),
}

/// The limits of a compiled kernel on its device.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelInfo {
    /// The most work-items in one of its work-groups.
    pub max_group_size: usize,
    /// The local memory that it declares.
    pub local_memory_bytes: usize,
    /// The memory that each work-item needs beyond its registers.
    pub private_memory_bytes: usize,
    /// The registers that each work-item uses, if the driver says.
    pub registers: Option<usize>,
    /// The only work-group that it can run with, if it has one and the driver says.
    pub required_group_shape: Option<[usize; 3]>,
    /// The number of its parameters, if the driver says.
    pub parameter_count: Option<usize>,
    /// Its parameters, if the driver says.
    pub parameters: Option<Vec<Parameter>>,
}

/// One parameter of a kernel, as it was declared.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// The name of its type, or of the type that it points to.
    pub type_name: String,
    /// What it takes.
    pub kind: ParameterKind,
}

impl Parameter {
    /// A parameter that was declared so.
    pub fn new(name: String, type_name: String, kind: ParameterKind) -> Self {
        Self { name, type_name, kind }
    }
}

/// What a parameter takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ParameterKind {
    /// A value.
    Value,
    /// Memory that the kernel only reads.
    Input,
    /// Memory that the kernel may write.
    Output,
    /// Local memory.
    Local,
    /// An image that the kernel only reads.
    Image,
    /// A sampler.
    Sampler,
}
