//! The lines of a text file, whatever their ends.

use std::borrow::Cow;
use std::io::BufRead;

/// The format allows 1024 bytes, which some writers' comments pass.
const LONGEST_LINE: usize = 1 << 20;

pub(super) struct Lines<R> {
    input: R,
    /// That of the line that was last read, from 1.
    pub(super) number: usize,
    bytes: Vec<u8>,
    /// Whether the last line ended in CR, so that an LF now is the rest of that end.
    follows_cr: bool,
}

impl<R: BufRead> Lines<R> {
    pub(super) fn new(input: R) -> Self {
        Self { input, number: 0, bytes: Vec::new(), follows_cr: false }
    }

    /// The next line that is not blank.
    pub(super) fn next_text(&mut self) -> Result<Option<Cow<'_, str>>, String> {
        self.next_where(|line| line)
    }

    /// The next line that is not blank once its comment is left out.
    pub(super) fn next_data(&mut self) -> Result<Option<Cow<'_, str>>, String> {
        self.next_where(|line| line.split(|&byte| byte == b'%').next().unwrap_or_default())
    }

    fn next_where(&mut self, kept: fn(&[u8]) -> &[u8]) -> Result<Option<Cow<'_, str>>, String> {
        while self.read_line()? {
            if !String::from_utf8_lossy(kept(&self.bytes)).trim().is_empty() {
                return Ok(Some(String::from_utf8_lossy(kept(&self.bytes))));
            }
        }
        Ok(None)
    }

    /// Reads a line that ends in LF, CRLF or CR into `bytes`, and says whether there was one.
    fn read_line(&mut self) -> Result<bool, String> {
        self.bytes.clear();
        let has_line = loop {
            let buffer = self.input.fill_buf().map_err(|cause| cause.to_string())?;
            let Some(&first) = buffer.first() else { break !self.bytes.is_empty() };
            if std::mem::take(&mut self.follows_cr) && first == b'\n' {
                self.input.consume(1);
                continue;
            }
            let end = buffer.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
            let len = end.unwrap_or(buffer.len());
            self.bytes.extend_from_slice(&buffer[..len]);
            self.follows_cr = buffer.get(len) == Some(&b'\r');
            self.input.consume(len + usize::from(end.is_some()));
            if end.is_some() || self.bytes.len() > LONGEST_LINE {
                break true;
            }
        };
        self.number += usize::from(has_line);
        if self.bytes.len() > LONGEST_LINE {
            return Err(format!("it is over {LONGEST_LINE} bytes long"));
        }
        Ok(has_line)
    }
}
