//! Builds programs for one NVIDIA architecture alone.
//!
//! NVIDIA's compiler has no option for that. But its binaries are PTX text, and it takes them back with another target.
//! None of this is documented, so each device first shows that it works.

use crate::Program;
use crate::context::Context;
use crate::probe::run_probe;
use cluda_hal::{BuildOptions, Error, ErrorKind, Program as _, Result};
use std::sync::Arc;

/// What hides a line of inline PTX from the first build.
const MARK: &str = "//exact ";

/// Passes a value through the far end of more local memory than an ordinary kernel can have.
const PROBE: &str = r#"
kernel void probe(global float* values) {
    asm volatile(
        "//exact .shared .align 4 .b8 memory[200004];\n"
        "//exact st.volatile.shared.f32 [memory + 200000], %1;\n"
        "//exact ld.volatile.shared.f32 %0, [memory + 200000];"
        : "+f"(values[1]) : "f"(values[0]));
}"#;

pub(crate) fn build(
    context: &Arc<Context>,
    source: &str,
    options: &BuildOptions,
) -> Result<Program> {
    let passes_probe = || {
        let program = build_twice(context, PROBE, &BuildOptions::default())?;
        Ok::<_, Error>(run_probe(context, &program, [7.0, 0.0])? == [7.0, 7.0])
    };
    if !*context.builds_exactly.get_or_init(|| passes_probe().unwrap_or(false)) {
        return Err(refusal());
    }
    build_twice(context, source, options)
}

fn build_twice(context: &Context, source: &str, options: &BuildOptions) -> Result<Program> {
    let capability = context.info.compute_capability.ok_or_else(refusal)?;
    let binary = Program::from_source(context, source, options)?.binary()?;
    let ptx = String::from_utf8(binary).map_err(|_| refusal())?;
    let target = format!(".target sm_{capability}");
    let exact = ptx.replace(MARK, "").replacen(&target, &format!("{target}a"), 1);
    Program::from_binary(context, exact.as_bytes(), options)
}

fn refusal() -> Error {
    Error::new(ErrorKind::Unavailable, "this driver cannot build for the GPU's exact architecture")
}
