//! Sets a compiler's log against the user's own lines.

use super::snippet::OWN_ELEMENT;
use std::fmt::Write;

/// The log, followed by each line of the user's that it points to.
///
/// The source says whose lines are whose with `#line` directives, and compilers then name a line as
/// `file:3:` or `file(3)`. NVIDIA's OpenCL ignores them, and counts all lines as `<kernel>:400:`.
pub fn explain(log: &str, source: &str) -> String {
    let (mut log, mut quotes) = (log.to_owned(), String::new());
    let (mut file, mut number, mut quoted) = ("", 0usize, Vec::new());
    for (overall, line) in (1..).zip(source.lines()) {
        if let Some(directive) = line.strip_prefix("#line ") {
            let (next, name) = directive.split_once(' ').unwrap_or((directive, ""));
            number = next.parse().unwrap_or(number);
            file = if name.is_empty() { file } else { name.trim_matches('"') };
            continue;
        }
        if !["", "generated"].contains(&file) {
            let place = format!("{file}:{number}:");
            log = log.replace(&format!("<kernel>:{overall}:"), &place);
            let is_named = log.contains(&place) || log.contains(&format!("{file}({number})"));
            if is_named && !quoted.contains(&place) {
                quoted.push(place);
                let _ = write!(quotes, "\nline {number} of the {file}: {}", line.trim());
            }
        }
        number = number.saturating_add(1);
    }
    if let Some(name) = unknown_type(&log) {
        let _ = write!(
            quotes,
            "\nIf `{name}` is a `record!`, declare it: `Source::declare` does, and so does a snippet's `declare`."
        );
    }
    (log + &quotes).replace(OWN_ELEMENT, "[i]")
}

/// The first name that the compiler does not know, if it is written as Rust's types are.
fn unknown_type(log: &str) -> Option<&str> {
    // Clang says the first two, and NVRTC the last.
    let starts = ["unknown type name '", "undeclared identifier '", "error: identifier \""];
    starts.into_iter().enumerate().find_map(|(number, start)| {
        let name = log.split_once(start)?.1.split(['\'', '"']).next()?;
        let is_camel_case =
            name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase);
        (number == 0 || is_camel_case).then_some(name)
    })
}
