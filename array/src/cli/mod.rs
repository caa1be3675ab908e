//! The `cluda` command. This module is not part of the API.

mod cache;
mod check;
mod devices;
mod doctor;
mod self_test;

use crate::Result;
use clap::{Parser, Subcommand};
use std::io::{self, Write};
use std::process::ExitCode;

type Outcome = Result<(), Box<dyn std::error::Error>>;

/// Lists and tests the devices that cluda can use, and checks kernels.
#[derive(Parser)]
#[command(name = "cluda", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Lists the devices, with their limits and features.
    Devices {
        /// Prints everything that is known of each, as JSON.
        #[arg(long)]
        json: bool,
    },
    /// Says why a back end is missing, then tests every engine on each device and measures its bandwidth.
    Doctor,
    /// Compiles a CLUDA kernel for both back ends. CUDA needs NVRTC, but no GPU.
    Check(check::Arguments),
    /// Shows the kernel cache, or clears it.
    Cache {
        #[command(subcommand)]
        action: Option<cache::Action>,
    },
}

/// Runs the command that this process was given.
pub fn main() -> ExitCode {
    let out: &mut dyn Write = &mut io::stdout();
    let outcome = match Arguments::parse().command {
        Command::Devices { json: true } => devices::json(out),
        Command::Devices { json: false } => devices::table(out),
        Command::Doctor => doctor::run(out),
        Command::Check(arguments) => check::run(out, &arguments),
        Command::Cache { action } => cache::run(out, action.unwrap_or_default()),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    if error
        .downcast_ref::<io::Error>()
        .is_none_or(|error| error.kind() != io::ErrorKind::BrokenPipe)
    {
        eprintln!("cluda: {error}");
    }
    ExitCode::FAILURE
}
