//! Turns the tables of docs/numpy.md into code, which `cases/manual.rs` runs.

use std::{env, fs, io, path::Path};

const PAGE: &str = "../docs/numpy.md";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={PAGE}");
    let mut code = String::from("rows! {\n    [device x w n b z v i] y\n");
    for row in fs::read_to_string(PAGE)?.lines().filter(|line| line.starts_with("| `")) {
        let row = row.replace("\\|", "|");
        let cells = Vec::from_iter(row.split('`'));
        let (python, rust) = (cells[1], cells[3]);
        // A statement changes `y`, which is then the answer.
        let answer = if rust.ends_with(';') { format!("{{ {rust} y }}") } else { rust.into() };
        code += &format!("    {python:?} => {answer},\n");
    }
    let folder = env::var_os("OUT_DIR").expect("cargo names a folder");
    fs::write(Path::new(&folder).join("rows.rs"), code + "}\n")
}
