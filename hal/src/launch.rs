//! The plain data of building and launching a kernel.

use crate::Region;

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
}

impl BuildOptions {
    /// Options with the given floating-point rules and no flags.
    pub fn new(floats: FloatMode) -> Self {
        Self { floats, ..Self::default() }
    }
}

/// The work-items of one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    /// The number of work-groups along each dimension.
    pub groups: [usize; 3],
    /// The number of work-items along each dimension of a work-group.
    pub group_shape: [usize; 3],
}

impl Launch {
    /// A one-dimensional launch.
    pub fn linear(groups: usize, group_size: usize) -> Self {
        Self { groups: [groups, 1, 1], group_shape: [group_size, 1, 1] }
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
}
