//! Puts included text in place, so that the compiler and the caches see one whole program.

use super::lexer::tokens;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Includes can double a program at each level.
const MAX_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 64;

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
pub struct Flattened {
    /// The text, with directives that keep each file's name and line numbers.
    pub text: String,
    /// Whether an include was left for the compiler to find, so that the text is not all there is.
    pub is_open: bool,
    /// The files that are being included, and those that may be only once.
    open_files: Vec<String>,
    once: Vec<String>,
}

impl Includes {
    /// Flattens a program, whose own lines are reported as those of `name`.
    pub fn flatten(&self, name: &str, text: &str) -> Result<Flattened, String> {
        let mut flat = Flattened::default();
        self.append(&mut flat, name, text, None)?;
        Ok(flat)
    }

    fn append(
        &self,
        flat: &mut Flattened,
        name: &str,
        text: &str,
        folder: Option<&Path>,
    ) -> Result<(), String> {
        if flat.open_files.len() > MAX_DEPTH || flat.text.len() > MAX_BYTES {
            return Err(format!(
                "the includes of {name} are over {MAX_DEPTH} deep or {} MiB",
                MAX_BYTES >> 20
            ));
        }
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let label = name.replace(|c: char| c == '"' || c == '\\' || c.is_control(), "/");
        // The places of `#` outside comments.
        let hashes: Vec<_> =
            tokens(text).iter().filter(|token| token.text == "#").map(|token| token.at).collect();
        flat.open_files.push(name.into());
        let _ = writeln!(flat.text, "#line 1 \"{label}\"");
        let (mut at, mut number) = (0, 0);
        for line in text.split_inclusive('\n') {
            let is_directive =
                hashes.binary_search(&(at + line.len() - line.trim_start().len())).is_ok();
            let directive = if is_directive { line.trim()[1..].trim_start() } else { "" };
            at += line.len();
            number = directive
                .strip_prefix("line ")
                .and_then(|next| next.parse::<usize>().ok())
                .map_or(number + 1, |next| next.saturating_sub(1));
            let Some(target) = directive.strip_prefix("include") else {
                let is_once = directive.split_whitespace().eq(["pragma", "once"]);
                flat.once.extend(is_once.then(|| name.into()));
                flat.text += if is_once { "" } else { line.trim_end_matches(['\r', '\n']) };
                flat.text.push('\n');
                continue;
            };
            let (wanted, after) = target
                .trim_start()
                .strip_prefix(['"', '<'])
                .and_then(|rest| rest.split_once(['"', '>']))
                .unwrap_or_default();
            match self.find(wanted, folder)? {
                // A file that is already open has a guard, or else could never end.
                Some((found, ..))
                    if flat.open_files.contains(&found) || flat.once.contains(&found) => {}
                Some((found, text, folder)) => {
                    self.append(flat, &found, &text, folder.as_deref())?
                }
                None if wanted == "cluda.h" => {}
                None => {
                    flat.is_open = true;
                    let _ = writeln!(flat.text, "{}", line.trim_end());
                    continue;
                }
            }
            let _ = writeln!(flat.text, "#line {number} \"{label}\"\n{after}");
        }
        flat.open_files.pop();
        Ok(())
    }

    /// A file's own name, its text and its folder.
    fn find(
        &self,
        wanted: &str,
        beside: Option<&Path>,
    ) -> Result<Option<(String, String, Option<PathBuf>)>, String> {
        if let Some((name, text)) = self.snippets.iter().rfind(|(name, _)| name == wanted) {
            return Ok(Some((name.clone(), text.clone(), None)));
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
        let text = String::from_utf8_lossy(&fs::read(&path).map_err(failed)?).into_owned();
        let path = path.canonicalize().map_err(failed)?;
        Ok(Some((path.display().to_string(), text, path.parent().map(Path::to_owned))))
    }
}
