//! The `cluda` command. Its code is in the library, whose internals it needs.

fn main() -> std::process::ExitCode {
    cluda::cli::main()
}
