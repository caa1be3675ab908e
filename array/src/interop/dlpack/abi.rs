//! The C structures of DLPack 1.

use cluda_kernels::ir::{Family, Type};
use std::ffi::c_void;

pub(super) const VERSION: [u32; 2] = [1, 0];
pub(super) const READ_ONLY: u64 = 1;

/// Values of `DLDeviceType`.
pub(super) const CPU: i32 = 1;
pub(super) const CUDA: i32 = 2;
pub(super) const CUDA_HOST: i32 = 3;
pub(super) const OPENCL: i32 = 4;
pub(super) const CUDA_MANAGED: i32 = 13;

/// `DLManagedTensorVersioned`. Only the first three fields are the same in every major version.
#[repr(C)]
pub(super) struct Versioned {
    pub(super) version: [u32; 2],
    pub(super) manager: *mut c_void,
    pub(super) deleter: Option<unsafe extern "C" fn(*mut Self)>,
    pub(super) flags: u64,
    pub(super) tensor: Tensor,
}

/// `DLManagedTensor`, from before there were versions.
#[repr(C)]
pub(super) struct Unversioned {
    pub(super) tensor: Tensor,
    pub(super) manager: *mut c_void,
    pub(super) deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

/// `DLTensor`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Tensor {
    pub(super) data: *mut c_void,
    pub(super) device_type: i32,
    pub(super) device_id: i32,
    pub(super) ndim: i32,
    pub(super) dtype: DataType,
    pub(super) shape: *const i64,
    /// In elements. Null means row-major order.
    pub(super) strides: *const i64,
    pub(super) byte_offset: u64,
}

/// `DLDataType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(super) struct DataType {
    code: u8,
    bits: u8,
    lanes: u16,
}

/// The names of the codes.
const KINDS: [&str; 7] = ["int", "uint", "float", "handle", "bfloat", "complex", "bool"];

impl DataType {
    pub(super) fn of(ty: Type) -> Option<Self> {
        let kind = match ty.family() {
            Family::Signed => "int",
            Family::Unsigned => "uint",
            Family::Half if ty == Type::Bf16 => "bfloat",
            Family::Half | Family::Float => "float",
            Family::Complex => "complex",
            Family::Bool => "bool",
            _ => return None,
        };
        let code = KINDS.iter().position(|&other| other == kind)? as u8;
        Some(Self { code, bits: (8 * ty.size()) as u8, lanes: 1 })
    }

    pub(super) fn name(self) -> String {
        let lanes = if self.lanes == 1 { String::new() } else { format!("x{}", self.lanes) };
        format!("{}{}{lanes}", KINDS.get(usize::from(self.code)).unwrap_or(&"unknown"), self.bits)
    }
}
