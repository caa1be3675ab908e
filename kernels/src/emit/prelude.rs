//! The text before every kernel, which gives both back ends one dialect.

use crate::plan::Target;
use crate::syntax::text::normalized;
use cluda_hal::{Api, FloatMode};
use std::sync::LazyLock;

/// The last line of the [`prelude`].
pub const END_OF_PRELUDE: &str = "// End of the prelude.\n";

/// The definitions of the CLUDA vocabulary for a target.
pub fn prelude(target: &Target) -> String {
    let dialect = match target.api {
        Api::Cuda => include_str!("prelude/cuda.h"),
        _ => include_str!("prelude/opencl.h"),
    };
    let extensions = target.subgroup_extensions;
    let settings = [
        ("CLUDA_PTX", target.ptx.unwrap_or(0)),
        ("CLUDA_PTX_SUBGROUPS", target.ptx_subgroups.into()),
        ("CLUDA_KHR_SUBGROUPS", extensions.khr_subgroups.into()),
        ("CLUDA_KHR_SHUFFLE", extensions.khr_shuffle.into()),
        ("CLUDA_KHR_BALLOT", extensions.khr_ballot.into()),
        ("CLUDA_INTEL_SUBGROUPS", extensions.intel_subgroups.into()),
        ("CLUDA_ROUNDS_CONVERSIONS", target.rounds_conversions.into()),
        ("CLUDA_ACCURATE_GAMMA", target.accurate_gamma.into()),
        ("CLUDA_QUICK_CONDITIONAL_BARRIERS", target.quick_conditional_barriers.into()),
        ("CLUDA_FP64", target.fp64.into()),
        ("CLUDA_ATOMICS64", target.atomics64.into()),
        ("CLUDA_FAST_MATH", (target.floats == FloatMode::Fast).into()),
        ("CLUDA_UNROLLS", target.unrolls.into()),
        ("CLUDA_LANES", (target.vector_bytes as u32 / 4).clamp(1, 16)),
    ];
    let settings = settings.map(|(name, value)| format!("#define {name} {value}\n")).concat();
    let parts = [
        &settings,
        dialect,
        include_str!("prelude/subgroup.h"),
        include_str!("prelude/half.h"),
        include_str!("prelude/folds.h"),
        END_OF_PRELUDE,
    ];
    normalized(&parts.join("\n"))
}

/// All that comes before a user's whole program.
pub fn program_prelude(target: &Target) -> String {
    ["#define CLUDA_WHOLE_PROGRAM 1\n", &prelude(target), &VOCABULARY].concat()
}

/// The CLUDA names beyond the [`prelude`], which they follow.
pub static VOCABULARY: LazyLock<String> = LazyLock::new(|| {
    let parts = [
        include_str!("vocabulary/names.h"),
        include_str!("vocabulary/atomics.h"),
        include_str!("vocabulary/collectives.h"),
        include_str!("vocabulary/random.h"),
    ];
    normalized(&parts.join("\n"))
});

/// What follows [`VOCABULARY`] for Grunnur, in which two names qualify pointers instead.
pub const GRUNNUR: &str = "#undef LOCAL_MEM\n#define LOCAL_MEM LOCAL_MEM_ARG\n\
                           #undef CONSTANT_MEM\n#define CONSTANT_MEM CONSTANT_MEM_ARG\n";

/// All the text that comes before users' own, on either back end.
pub(super) static HEADERS: LazyLock<String> = LazyLock::new(|| {
    let parts = [
        include_str!("prelude/cuda.h"),
        include_str!("prelude/opencl.h"),
        include_str!("prelude/subgroup.h"),
        &FOR_SNIPPETS,
    ];
    normalized(&parts.concat())
});

/// The [`VOCABULARY`], and what follows it in a kernel that has snippets.
pub(super) static FOR_SNIPPETS: LazyLock<String> =
    LazyLock::new(|| normalized(&[&VOCABULARY, include_str!("vocabulary/snippets.h")].join("\n")));
