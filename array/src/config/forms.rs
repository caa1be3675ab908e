//! The settings that force a form of kernel.

use crate::Result;
use crate::error::error;
use cluda_kernels::plan;
use serde::{Deserialize, Serialize};
use std::str::FromStr;

/// Declares a setting's values, each of which stands for the planners' of the same name.
macro_rules! setting {
    ($(#[$doc:meta])* $name:ident, $noun:literal, $advice:literal { $($(#[$own:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "lowercase", try_from = "String")]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$own])* $variant,)*
        }

        impl FromStr for $name {
            type Err = crate::Error;

            fn from_str(text: &str) -> Result<Self> {
                $(if text.trim().eq_ignore_ascii_case(stringify!($variant)) {
                    return Ok(Self::$variant);
                })*
                Err(error!(Config, "{text:?} is not a {}: use {}", $noun, $advice))
            }
        }

        impl TryFrom<String> for $name {
            type Error = crate::Error;

            fn try_from(text: String) -> Result<Self> {
                text.parse()
            }
        }

        impl $name {
            pub(crate) fn for_planners(self) -> plan::$name {
                match self {
                    $(Self::$variant => plan::$name::$variant,)*
                }
            }
        }
    };
}

setting! {
    /// The form of generated kernels. Results are right in any of them: only speed and rounding differ.
    KernelShape, "kernel shape", "gpu, portable or cpu" {
        /// Cooperating work-groups, which may wait for each other. This can hang a device that does not
        /// keep a started work-group running.
        Gpu,
        /// Cooperating work-groups that need nothing beyond OpenCL 1.2.
        Portable,
        /// Each work-item runs alone over a contiguous chunk.
        Cpu,
    }
}

setting! {
    /// The form of [matrix products](crate::Expression::matmul). Only speed and rounding differ. A type that a form has
    /// no instruction for takes the next one.
    ProductForm, "product form", "wgmma, mma, registers or panels" {
        /// The tensor cores of NVIDIA's Hopper GPUs, fed from local memory.
        Wgmma,
        /// The tensor cores of NVIDIA's GPUs from Ampere on, fed from registers.
        Mma,
        /// Tiles of sums in the registers of any GPU.
        Registers,
        /// Packed panels, which each work-item multiplies alone, as suits a CPU.
        Panels,
    }
}
