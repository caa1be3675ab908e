//! What the compiler tells a user who makes a common mistake. One run of rustc checks all those in `tests/mistakes.rs`.

use super::prelude::*;
use crate::harness::process::run;
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

cases! {
    Device: [common_mistakes_are_explained],
}

const MISTAKES: &str = include_str!("../../mistakes.rs");
/// Traits that users cannot name, and so cannot look up.
const PRIVATE_TRAITS: [&str; 4] = ["RightOperand", "Sealed", "Stored", "Declared"];

/// The newest build of cluda in a folder, which is no older than the one that this program was linked with.
fn newest_library(folder: &Path) -> Option<PathBuf> {
    let files = fs::read_dir(folder).ok()?.flatten();
    let builds = files.filter(|file| {
        file.file_name()
            .to_str()
            .is_some_and(|name| name.starts_with("libcluda-") && name.ends_with(".rlib"))
    });
    Some(builds.max_by_key(|file| file.metadata().and_then(|data| data.modified()).ok())?.path())
}

/// A diagnostic's code and sentences, without the source that it quotes.
fn sentences(diagnostic: &Value) -> String {
    let list = |field: &str| diagnostic[field].as_array().into_iter().flatten();
    let own = [&diagnostic["code"]["code"], &diagnostic["message"]].into_iter();
    let own = own.chain(list("spans").map(|span| &span["label"])).filter_map(Value::as_str);
    Vec::from_iter(own.map(String::from).chain(list("children").map(sentences))).join("\n")
}

/// The line of the user's source that a diagnostic points to, through any macros of cluda's.
fn line_of(diagnostic: &Value) -> Option<usize> {
    let mut span =
        diagnostic["spans"].as_array()?.iter().find(|span| span["is_primary"] == true)?;
    while !span["file_name"].as_str()?.ends_with("mistakes.rs") {
        span = &span["expansion"]["span"];
    }
    span["line_start"].as_u64().map(|line| line as usize)
}

fn common_mistakes_are_explained(_: &Device) -> Outcome {
    let this = env::current_exe()?;
    let dependencies = this.parent().expect("a program is in a folder");
    let library =
        newest_library(dependencies).ok_or(Skip("the suite is not in its build folder"))?;
    let folder = tempfile::tempdir()?;
    let source = folder.path().join("mistakes.rs");
    fs::write(&source, MISTAKES)?;
    let said = run(Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
        .args(["--edition=2024", "--crate-type=lib", "--emit=metadata", "--error-format=json"])
        .args(["--cap-lints=allow", "--extern", &format!("cluda={}", library.display())])
        .args(["-L", &format!("dependency={}", dependencies.display())])
        .arg("--out-dir")
        .args([folder.path(), &source]));

    let mut errors = BTreeMap::<usize, String>::new();
    for line in said.err.lines() {
        let diagnostic: Value = serde_json::from_str(line)?;
        if let Some(number) = line_of(&diagnostic) {
            *errors.entry(number).or_default() += &sentences(&diagnostic);
        }
    }
    let mut faults = Vec::new();
    for (number, line) in (1..).zip(MISTAKES.lines()).filter(|(_, line)| !line.starts_with("//")) {
        let told = errors.remove(&number).unwrap_or_default();
        let expected = Vec::from_iter(line.split("//~").skip(1).map(str::trim));
        let is_met = |text: &&str| match text.strip_prefix("not ") {
            Some(unwanted) => !told.contains(unwanted),
            None => told.contains(text),
        };
        if told.is_empty() != expected.is_empty()
            || !expected.iter().all(is_met)
            || PRIVATE_TRAITS.iter().any(|name| told.contains(name))
        {
            faults.push(format!("line {number}: {}\n{told}", line.trim()));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
    Ok(())
}
