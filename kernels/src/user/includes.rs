//! Puts included text in place, so that the compiler and the caches see one whole program.

use super::directive::Directive;
use super::library;
use crate::syntax::lexer::{is_continued, lines};
use crate::syntax::text::{decode, normalized};
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Includes can double a program at each level.
const MAX_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 64;
/// In a program over this size, a guarded file is not put in place a second time. A large library's headers include
/// each other so often that its copies would never end.
const REPEATING_BYTES: usize = 1 << 20;

/// Where `#include` looks: among named snippets, beside the including file, then in folders.
#[derive(Clone, Debug, Default)]
pub struct Includes {
    /// Names, with their text.
    pub snippets: Vec<(String, String)>,
    /// Folders.
    pub folders: Vec<PathBuf>,
}

/// A program with its includes in place.
#[derive(Debug, Default)]
pub(super) struct Flattened {
    /// The text, with directives that keep each file's name and line numbers.
    pub(super) text: String,
    /// Whether an include was left for the compiler to find, so that the text is not all there is.
    pub(super) is_open: bool,
    /// Whether the compiler needs the folders for that.
    pub(super) needs_folders: bool,
    /// The built-in headers that it includes. They leave no text, since their names are offered one by one.
    pub(super) built_in: Vec<String>,
}

/// A snippet or a file.
struct Unit {
    /// The snippet's name, or the file's one true path.
    name: String,
    text: String,
    folder: Option<PathBuf>,
}

impl Unit {
    /// Whether it is a file that `#include` can name, and that opens with a conditional, as one with a guard does.
    fn is_guarded_file(&self) -> bool {
        let first = lines(&self.text).find(|line| !line.tokens.is_empty());
        self.folder.is_some()
            && !self.name.contains(|c: char| c == '"' || c.is_control())
            && first.is_some_and(|line| Directive::on(&line) == Some(Directive::If))
    }
}

impl Includes {
    /// Flattens a program, whose own lines are reported as those of `name`.
    pub(super) fn flatten(&self, name: &str, text: &str) -> Result<Flattened, String> {
        let mut flattener = Flattener {
            includes: self,
            flat: Flattened::default(),
            open_units: Vec::new(),
            placed: HashSet::new(),
            once: Once::default(),
        };
        flattener.append(&Unit { name: name.into(), text: normalized(text), folder: None })?;
        Ok(flattener.flat)
    }

    fn find(&self, wanted: &str, beside: Option<&Path>) -> Result<Option<Unit>, String> {
        if let Some((name, text)) = self.snippets.iter().rfind(|(name, _)| name == wanted) {
            return Ok(Some(Unit { name: name.clone(), text: normalized(text), folder: None }));
        }
        let folders = beside.into_iter().chain(self.folders.iter().map(PathBuf::as_path));
        let Some(path) = folders.map(|folder| folder.join(wanted)).find(|path| path.is_file())
        else {
            return Ok(None);
        };
        let failed = |cause: io::Error| format!("cannot read {}: {cause}", path.display());
        if fs::metadata(&path).map_err(failed)?.len() > MAX_BYTES as u64 {
            return Err(format!("{} is over {} MiB", path.display(), MAX_BYTES >> 20));
        }
        let text = normalized(&decode(&fs::read(&path).map_err(failed)?));
        let path = path.canonicalize().map_err(failed)?;
        let folder = path.parent().map(Path::to_owned);
        Ok(Some(Unit { name: path.display().to_string(), text, folder }))
    }
}

struct Flattener<'a> {
    includes: &'a Includes,
    flat: Flattened,
    /// The units that are being included, outermost first.
    open_units: Vec<String>,
    /// All those that have been put in place.
    placed: HashSet<String>,
    once: Once,
}

impl Flattener<'_> {
    fn append(&mut self, unit: &Unit) -> Result<(), String> {
        if self.open_units.len() > MAX_DEPTH || self.flat.text.len() > MAX_BYTES {
            return Err(format!(
                "the includes of {} are over {MAX_DEPTH} deep or {} MiB",
                unit.name,
                MAX_BYTES >> 20
            ));
        }
        self.open_units.push(unit.name.clone());
        if lines(&unit.text).any(|line| Directive::on(&line) == Some(Directive::Once)) {
            let guard = self.once.guard(&unit.name);
            self.write(&format!("#ifndef {guard}"));
            self.append_lines(unit)?;
            self.write("#endif");
        } else {
            self.append_lines(unit)?;
        }
        self.open_units.pop();
        Ok(())
    }

    fn append_lines(&mut self, unit: &Unit) -> Result<(), String> {
        let is_unquotable = |c: char| c == '"' || c == '\\' || c.is_control();
        let mut label = format!("\"{}\"", unit.name.replace(is_unquotable, "/"));
        let mut number = 1usize;
        let mut is_renumbered = false;
        self.write(&format!("#line 1 {label}"));
        for line in lines(&unit.text) {
            let mut next = number.saturating_add(line.text.matches('\n').count());
            match Directive::on(&line) {
                Some(Directive::Include { name, after }) => {
                    if self.include(name, unit)? {
                        if !after.is_empty() {
                            self.write(&format!("#line {number} {label}\n{after}"));
                        }
                        self.write(&format!("#line {next} {label}"));
                        is_renumbered = true;
                    } else {
                        self.leave_to_compiler(line.text);
                    }
                }
                Some(Directive::OtherInclude) => self.leave_to_compiler(line.text),
                Some(Directive::Once) => {
                    let guard = self.once.guard(&unit.name);
                    self.once.mark_included(&unit.name);
                    self.write(&format!("#define {guard}\n#line {next}"));
                }
                Some(Directive::Line { number: given, label: given_label }) => {
                    self.write(line.text);
                    next = given;
                    label = given_label.map_or(label, String::from);
                    is_renumbered = true;
                }
                Some(Directive::If) => {
                    self.write(line.text);
                    self.once.enter_branch();
                }
                Some(directive @ (Directive::Else | Directive::EndIf)) => {
                    self.write(line.text);
                    self.once.leave_branch();
                    if directive == Directive::Else {
                        self.once.enter_branch();
                    }
                    // In a branch that it skips, a compiler counts the lines but ignores `#line`.
                    if is_renumbered {
                        self.write(&format!("#line {next}"));
                    }
                }
                None => self.write(line.text),
            }
            number = next;
        }
        Ok(())
    }

    /// Puts what a unit includes in place, and says whether it was found.
    fn include(&mut self, name: &str, within: &Unit) -> Result<bool, String> {
        let Some(unit) = self.includes.find(name, within.folder.as_deref())? else {
            let is_built_in = library::has_header(name);
            if is_built_in {
                self.flat.built_in.push(name.into());
            }
            return Ok(is_built_in);
        };
        // A unit that is already open has a guard, or else could never end.
        if self.open_units.contains(&unit.name) || self.once.is_included(&unit.name) {
            return Ok(true);
        }
        let is_repeated = !self.placed.insert(unit.name.clone());
        if is_repeated && self.flat.text.len() > REPEATING_BYTES && unit.is_guarded_file() {
            self.flat.needs_folders = true;
            self.leave_to_compiler(&format!("#include \"{}\"", unit.name));
        } else {
            self.append(&unit)?;
        }
        Ok(true)
    }

    fn leave_to_compiler(&mut self, include: &str) {
        self.flat.is_open = true;
        self.write(include);
    }

    /// Writes some lines and ends the last, so that what follows cannot become part of it.
    fn write(&mut self, lines: &str) {
        self.flat.text += lines.strip_suffix('\n').unwrap_or(lines);
        self.flat.text += if is_continued(lines) { "\n\n" } else { "\n" };
    }
}

/// The units with `#pragma once`.
///
/// Only the compiler knows which branches count, so each such unit gets a macro as its guard. It is
/// left out only where the compiler is sure to have seen it.
#[derive(Default)]
struct Once {
    /// All of them, in the order of their guards' numbers.
    guarded: Vec<String>,
    /// Those that were included outside all branches, or in the ones that are still open.
    included: Vec<String>,
    /// How many had been included when each open branch began.
    branch_starts: Vec<usize>,
}

impl Once {
    fn guard(&mut self, unit: &str) -> String {
        let number = self.guarded.iter().position(|other| other == unit).unwrap_or_else(|| {
            self.guarded.push(unit.into());
            self.guarded.len() - 1
        });
        format!("CLUDA_ONCE_{number}")
    }

    fn mark_included(&mut self, unit: &str) {
        self.included.push(unit.into());
    }

    fn is_included(&self, unit: &str) -> bool {
        self.included.iter().any(|other| other == unit)
    }

    fn enter_branch(&mut self) {
        self.branch_starts.push(self.included.len());
    }

    fn leave_branch(&mut self) {
        if let Some(start) = self.branch_starts.pop() {
            self.included.truncate(start);
        }
    }
}
