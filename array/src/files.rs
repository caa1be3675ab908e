//! Reads files that may be endless, and writes files whole.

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

/// Writes a file, which replaces any that is there only once it is whole.
#[cfg(any(feature = "mtx", feature = "npy"))]
pub(crate) fn write_whole(
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    // Write through a link, and into a pipe or a device, rather than put a file in its place.
    let path = path.canonicalize().unwrap_or(path.into());
    let old = path.metadata().ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return write(&mut File::create(&path)?);
    }
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    write(file.as_file_mut())?;
    old.map_or(Ok(()), |old| file.as_file().set_permissions(old.permissions()))?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    Ok(())
}
