//! The conformance suite, on every device found. It takes the test runner's usual arguments, and these:
//!
//! - `--full` adds the cases that are slow or need MPI, PETSc, graphics or Oclgrind, and runs those of the engines in every
//!   kernel shape. Without a CUDA device, NVRTC then compiles every kernel that they generated. It needs the feature `full`.
//! - `--exhaustive` also runs every other case in every shape, and transforms of every length up to 512. It takes hours.
//! - `CLUDA_TEST_DEVICES` lists selectors, separated by commas, that must all open.
//! - `CLUDA_TEST_SEEDS=100` gives the scheduler that many random programs.
//! - `CLUDA_TEST_TIMES` names a file, to which each case adds its processor time in seconds.
//! - `CLUDA_TEST_FAULT=1` lets one case fault a GPU, which may then stop drawing for every process.

mod cases;
mod harness;
mod thread_safety;

fn main() -> std::process::ExitCode {
    harness::run(cases::all())
}
