//! Brings text from any editor into the one form that the readers here expect.

use std::borrow::Cow;

/// The text of a source file: UTF-8, or UTF-16 with a byte-order mark.
///
/// Old files have Latin-1 in their comments, so bytes that are not text are replaced, not refused.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// The text without a byte-order mark, and with LF at the end of each line that had CR or CRLF.
pub(crate) fn normalized(text: &str) -> String {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    // A file that has been converted for Windows twice has two CRs before each LF.
    let lines: Vec<_> = text.split('\n').map(|line| line.trim_end_matches('\r')).collect();
    lines.join("\n").replace('\r', "\n")
}
