//! What the log and the profile say of a launch.

use super::schedule::Line;

#[derive(Clone, Copy)]
pub(crate) struct Label<Name> {
    /// The kernel's.
    pub(super) name: Name,
    /// About how many bytes it moves.
    pub(super) bytes: usize,
    /// The user's line that it comes from, if that is known.
    pub(super) line: Option<Line>,
}

impl Label<&str> {
    pub(super) fn owned(self) -> Label<String> {
        Label { name: self.name.into(), bytes: self.bytes, line: self.line }
    }
}

impl Label<String> {
    pub(super) fn borrowed(&self) -> Label<&str> {
        Label { name: &self.name, bytes: self.bytes, line: self.line }
    }
}
