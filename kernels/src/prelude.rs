//! The text before every kernel, which holds all that differs between back ends.

use crate::{Shape, Target};
use cluda_hal::{Api, FloatMode};

/// The definitions of the CLUDA vocabulary for a target.
pub fn prelude(target: &Target) -> String {
    let dialect = match target.api {
        Api::Cuda => include_str!("../templates/prelude/cuda.h"),
        _ => include_str!("../templates/prelude/opencl.h"),
    };
    let native_subgroups = target.ptx.is_some() && target.shape != Shape::Portable;
    let settings = [
        ("CLUDA_PTX", target.ptx.unwrap_or(0)),
        ("CLUDA_NATIVE_SUBGROUPS", native_subgroups.into()),
        ("CLUDA_FP64", target.fp64.into()),
        ("CLUDA_ATOMICS64", target.atomics64.into()),
        ("CLUDA_FAST_MATH", (target.floats == FloatMode::Fast).into()),
        ("CLUDA_UNROLLS", target.unrolls.into()),
    ];
    let settings = settings.map(|(name, value)| format!("#define {name} {value}\n")).concat();
    [
        &settings,
        dialect,
        include_str!("../templates/prelude/subgroup.h"),
        include_str!("../templates/prelude/half.h"),
    ]
    .join("\n")
}
