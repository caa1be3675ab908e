//! Names that Rust allows for a record or a field, but that C has taken.

use super::prelude::HEADERS;
use crate::ir::CType;
use crate::syntax::lexer;

/// A condition for the preprocessor, under which a name is free after all.
pub(super) type Condition = String;

const NEVER: &str = "0";
const ON_CUDA: &str = "defined(__CUDACC__)";
const ON_OPENCL: &str = "!defined(__CUDACC__)";

/// Keywords that the same compilers reserve.
struct Keywords {
    /// The condition under which they are ordinary names.
    free_if: &'static str,
    /// The keywords, between spaces.
    words: &'static str,
}

const KEYWORDS: [Keywords; 4] = [
    Keywords { free_if: NEVER, words: lexer::KEYWORDS },
    Keywords {
        free_if: ON_CUDA,
        words: "constant generic global half image1d_array_t image1d_buffer_t image1d_t image2d_array_t \
         image2d_array_depth_t image2d_depth_t image2d_t image3d_t \
         kernel local read_only read_write vec_step write_only",
    },
    // OpenCL 2.0 took this one. CUDA leaves the macro undefined, which counts as 0.
    Keywords { free_if: "__OPENCL_C_VERSION__ < 200", words: "pipe" },
    Keywords {
        free_if: ON_OPENCL,
        words: "alignas alignof and and_eq asm bitand bitor catch char16_t char32_t class compl const_cast \
         constexpr decltype delete dynamic_cast explicit export friend mutable namespace new noexcept \
         not not_eq nullptr operator or or_eq protected public reinterpret_cast static_assert \
         static_cast template this thread_local throw try typeid typename using virtual \
         wchar_t xor xor_eq",
    },
];

/// The macros that compilers define, and how the names of their families start and end.
const STANDARD_MACROS: [&str; 7] =
    ["CHAR_BIT", "HUGE_VAL", "HUGE_VALF", "INFINITY", "MAXFLOAT", "NAN", "NULL"];
const MACRO_PREFIXES: [&str; 9] =
    ["CL_", "CLK_", "CLUDA_", "DBL_", "FLT_", "FP_", "HALF_", "M_", "cl_khr_"];
const MACRO_SUFFIXES: [&str; 2] = ["_MAX", "_MIN"];

/// The condition under which a field may have this name, or none if it always may.
pub(super) fn for_field(name: &str) -> Option<Condition> {
    // This is a keyword of OpenCL's, and a macro of CLUDA's on CUDA.
    if name == "restrict" {
        return Some(format!("{ON_CUDA} && !defined(restrict)"));
    }
    let keyword = KEYWORDS.iter().find(|own| own.words.split(' ').any(|word| word == name));
    match keyword {
        Some(keyword) => Some(keyword.free_if.into()),
        None => may_be_macro(name).then(|| format!("!defined({name})")),
    }
}

/// The condition under which a record may have this name, or none if it always may. Unlike a field, a record must also
/// avoid the names of built-in types.
pub(super) fn for_record(name: &str) -> Option<Condition> {
    for_field(name).or_else(|| {
        CType::built_in(name)?;
        // CUDA's vectors have four lanes at most.
        let is_wide = name.ends_with('8') || name.ends_with("16");
        Some(if is_wide { ON_CUDA } else { NEVER }.into())
    })
}

/// Whether some compiler or header may define the name as a macro. A macro with parameters does not count, since it
/// leaves alone a name that no `(` follows.
fn may_be_macro(name: &str) -> bool {
    let defines_it = |line: &str| line.split_whitespace().take(2).eq(["#define", name]);
    STANDARD_MACROS.contains(&name)
        || MACRO_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || MACRO_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        || HEADERS.lines().any(defines_it)
}
