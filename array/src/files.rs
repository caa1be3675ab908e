//! Reads files that may be endless.

use bytesize::ByteSize;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// A file's bytes, unless there are more than `most`.
pub(crate) fn read_at_most(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(most + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > most {
        return Err(io::Error::other(format!("it is over the limit of {:.0}", ByteSize(most))));
    }
    Ok(bytes)
}
