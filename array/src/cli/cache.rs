//! `cluda cache`.

use super::Outcome;
use crate::Config;
use crate::runtime::DiskCache;
use bytesize::ByteSize;
use std::io::{ErrorKind, Write};

#[derive(Clone, Copy, Default, clap::Subcommand)]
pub(super) enum Action {
    /// Prints its folder and its size.
    #[default]
    Show,
    /// Removes its kernels, and leaves any other files.
    Clear,
}

pub(super) fn run(out: &mut dyn Write, action: Action) -> Outcome {
    let cache = DiskCache::new(Config::discover()?.cache_dir.as_deref());
    let cache = cache.ok_or("this user has no cache folder: set CLUDA_CACHE_DIR")?;
    let folder = cache.folder.display();
    let entries = match cache.entries() {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Vec::new(),
        entries => entries.map_err(|cause| format!("cannot read {folder}: {cause}"))?,
    };
    let (count, size) = (entries.len(), ByteSize(entries.iter().map(|entry| entry.1).sum()));
    if let Action::Show = action {
        return Ok(writeln!(
            out,
            "{folder}: {count} kernels, {size} of {}",
            ByteSize(cache.max_bytes)
        )?);
    }
    for (_, _, path) in entries {
        match std::fs::remove_file(&path) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                Err(format!("cannot remove {}: {cause}", path.display()))?
            }
            _ => {}
        }
    }
    Ok(writeln!(out, "{folder}: removed {count} kernels, {size}")?)
}
