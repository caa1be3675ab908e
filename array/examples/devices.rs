//! Lists the devices, and opens the best. It fails, saying why, if none opens.

use std::process::ExitCode;

fn main() -> ExitCode {
    match cluda::Device::open("auto") {
        Ok(best) => {
            for info in cluda::devices() {
                println!("{} {info}", if info.id == best.info().id { '*' } else { ' ' });
            }
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
