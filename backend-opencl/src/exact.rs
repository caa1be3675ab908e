//! Builds programs for one NVIDIA architecture alone.
//!
//! NVIDIA's compiler has no option for that. But its binaries are PTX text, and it takes them back with another target.
//! None of this is documented, so each device first shows that it works.

use crate::quirks::run_probe;
use crate::{Device, Program};
use cluda_hal::{BuildOptions, Error, ErrorKind, Program as _, Result};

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

pub(crate) fn build(device: &Device, source: &str, options: &BuildOptions) -> Result<Program> {
    let passes_probe = || {
        let program = build_twice(device, PROBE, &BuildOptions::default())?;
        Ok::<_, Error>(run_probe(device, &program, [7.0, 0.0])? == [7.0, 7.0])
    };
    if !*device.builds_exactly.get_or_init(|| passes_probe().unwrap_or(false)) {
        return Err(refusal());
    }
    build_twice(device, source, options)
}

fn build_twice(device: &Device, source: &str, options: &BuildOptions) -> Result<Program> {
    let capability = device.info.compute_capability.ok_or_else(refusal)?;
    let binary = Program::from_source(device, source, options)?.binary()?;
    let ptx = String::from_utf8(binary).map_err(|_| refusal())?;
    let target = format!(".target sm_{capability}");
    let exact = ptx.replace(MARK, "").replacen(&target, &format!("{target}a"), 1);
    Program::from_binary(device, exact.as_bytes(), options)
}

fn refusal() -> Error {
    Error::new(ErrorKind::Unavailable, "this driver cannot build for the GPU's exact architecture")
}
