//! What goes with a user's text: its includes, macros and options, and the libraries that it calls on.

use super::includes::Includes;
use super::library;
use crate::syntax::lexer::is_identifier;
use crate::syntax::scope::Scope;
use std::fmt::Write;

/// The settings that programs and snippets share. All of them are code.
#[derive(Clone, Debug, Default)]
pub struct Surroundings {
    /// Where `#include` looks.
    pub includes: Includes,
    /// The compiler's options.
    pub options: Vec<String>,
    defines: Vec<(String, String)>,
}

/// A user's text, ready to compile.
#[derive(Debug)]
pub struct Surrounded {
    /// The libraries and macros that come before it.
    pub before: String,
    /// The text, with its includes in place.
    pub text: String,
    /// The options to compile it with.
    pub options: Vec<String>,
    /// Whether the compiler reads other files too.
    pub is_open: bool,
    pub(super) scope: Scope,
}

impl Surroundings {
    /// Defines a macro, in place of any earlier one of that name.
    pub fn define(&mut self, name: &str, value: String) {
        self.defines.retain(|(earlier, _)| earlier != name);
        self.defines.push((name.into(), value));
    }

    /// Checks that each macro has a name.
    pub fn check(&self) -> Result<(), String> {
        match self.defines.iter().find(|(name, _)| !is_identifier(name)) {
            Some((name, _)) => Err(format!("cannot define {name:?}: it is not a name in C")),
            None => Ok(()),
        }
    }

    /// Readies a text, whose lines are reported as those of `name`. `later` is other code that will follow it.
    pub fn surround(&self, name: &str, text: &str, later: &str) -> Result<Surrounded, String> {
        let mut macros = String::new();
        for (name, value) in &self.defines {
            let _ =
                writeln!(macros, "#define {name} {}", Vec::from_iter(value.lines()).join(" \\\n"));
        }
        let flat = self.includes.flatten(name, text)?;
        let is_open = flat.is_open || self.options.iter().any(|option| option.contains("include"));
        let scope = Scope::of(&[&macros, &flat.text, later].join("\n"));
        let before = library::offer(&scope, &flat.built_in, is_open) + &macros;
        let folders = self.includes.folders.iter().filter(|_| flat.needs_folders);
        let searched = folders.map(|folder| format!("-I{}", folder.display()));
        let options = self.options.iter().cloned().chain(searched).collect();
        Ok(Surrounded { before, text: flat.text, options, is_open, scope })
    }

    /// The same, with `-D` and `-I` taken out of the options. A compiler would apply them to generated code too.
    pub(super) fn with_options_applied(&self) -> Self {
        let mut applied = Self { options: Vec::new(), ..self.clone() };
        let mut words = self.options.iter().flat_map(|option| match option.starts_with("-I") {
            true => vec![option.as_str()],
            false => option.split_whitespace().collect(),
        });
        while let Some(word) = words.next() {
            let mut value_of = |flag| {
                let value = word.strip_prefix(flag)?.trim();
                if value.is_empty() { words.next() } else { Some(value) }
            };
            if let Some(definition) = value_of("-D") {
                let (name, value) = definition.split_once('=').unwrap_or((definition, "1"));
                applied.define(name, value.into());
            } else if let Some(folder) = value_of("-I") {
                applied.includes.folders.push(folder.trim_matches('"').into());
            } else {
                applied.options.push(word.into());
            }
        }
        applied
    }
}
