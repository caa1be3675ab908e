//! Keeps compiled programs between runs.
//!
//! An entry is named for the digest of all that went into it. It holds a digest of that name and the
//! binary, then the binary. Whatever goes wrong here is a miss, and never an error.

use sha2::{Digest as _, Sha256};
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const EXTENSION: &str = "kernel";
const MAX_BYTES: u64 = 512 << 20;

/// A SHA-256 digest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Digest([u8; 32]);

impl Digest {
    pub(crate) fn of(parts: &[&[u8]]) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            hasher.update((part.len() as u64).to_le_bytes());
            hasher.update(part);
        }
        Self(hasher.finalize().into())
    }

    pub(crate) fn hex(&self) -> String {
        self.0.iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

pub(crate) struct DiskCache {
    pub(crate) folder: PathBuf,
    pub(crate) max_bytes: u64,
}

impl DiskCache {
    /// The cache in `folder`, or in the user's cache folder.
    pub(crate) fn new(folder: Option<&Path>) -> Option<Self> {
        let folder =
            folder.map(Path::to_owned).or_else(|| Some(dirs::cache_dir()?.join("cluda")))?;
        Some(Self { folder: std::path::absolute(folder).ok()?, max_bytes: MAX_BYTES })
    }

    fn path(&self, key: Digest) -> PathBuf {
        self.folder.join(key.hex()).with_extension(EXTENSION)
    }

    pub(crate) fn get(&self, key: Digest) -> Option<Vec<u8>> {
        let mut file = fs::File::open(self.path(key)).ok()?;
        let metadata = file.metadata().ok()?;
        if metadata.len() > self.max_bytes || !is_private(&metadata) {
            return None;
        }
        let mut entry = Vec::new();
        io::copy(&mut file, &mut entry).ok()?;
        let (checksum, binary) = entry.split_first_chunk()?;
        // The time of last use decides what is evicted.
        let _ = file.set_modified(SystemTime::now());
        (Digest(*checksum) == Digest::of(&[&key.0, binary])).then(|| binary.to_vec())
    }

    pub(crate) fn put(&self, key: Digest, binary: &[u8]) {
        if let Err(error) = self.write(key, binary).and_then(|()| self.evict()) {
            tracing::debug!(folder = %self.folder.display(), %error, "cannot write the kernel cache");
        }
    }

    fn write(&self, key: Digest, binary: &[u8]) -> io::Result<()> {
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.folder)?;
        // Readers see an entry whole or not at all. A temporary file is private to its owner.
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&Digest::of(&[&key.0, binary]).0)?;
        file.write_all(binary)?;
        file.persist(self.path(key))?;
        Ok(())
    }

    /// Each entry's time of last use, size and path, from the oldest on. Other files are left out.
    pub(crate) fn entries(&self) -> io::Result<Vec<(SystemTime, u64, PathBuf)>> {
        let is_entry = |path: &Path| {
            let is_digest =
                |stem: &str| stem.len() == 64 && stem.bytes().all(|b| b.is_ascii_hexdigit());
            path.extension().is_some_and(|extension| extension == EXTENSION)
                && path.file_stem().and_then(|stem| stem.to_str()).is_some_and(is_digest)
        };
        let mut entries: Vec<_> = (fs::read_dir(&self.folder)?.flatten())
            .filter(|entry| is_entry(&entry.path()))
            .filter_map(|entry| {
                let metadata = entry.metadata().ok()?;
                Some((metadata.modified().ok()?, metadata.len(), entry.path()))
            })
            .collect();
        entries.sort();
        Ok(entries)
    }

    /// Removes the entries used longest ago until the rest fit.
    fn evict(&self) -> io::Result<()> {
        let mut kept = 0;
        for (_, bytes, path) in self.entries()?.iter().rev() {
            kept += bytes;
            if kept > self.max_bytes {
                // Another process may have got there first.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

/// An entry is code, so it is trusted only if no other user could have written it.
#[cfg(unix)]
fn is_private(metadata: &fs::Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}

#[cfg(not(unix))]
fn is_private(_: &fs::Metadata) -> bool {
    true
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    fn key(n: u8) -> Digest {
        Digest::of(&[&[n]])
    }

    fn cache(max_bytes: u64) -> (tempfile::TempDir, DiskCache) {
        let root = tempfile::tempdir().unwrap();
        let cache = DiskCache { folder: root.path().join("new/folder"), max_bytes };
        (root, cache)
    }

    #[test]
    fn a_damaged_or_misnamed_entry_is_a_miss() {
        let (_root, cache) = cache(MAX_BYTES);
        cache.put(key(1), b"binary");
        assert_eq!(cache.get(key(1)).unwrap(), b"binary");
        fs::copy(cache.path(key(1)), cache.path(key(2))).unwrap();
        assert_eq!(cache.get(key(2)), None);

        let whole = fs::read(cache.path(key(1))).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [&whole[..at], &flipped] {
                fs::write(cache.path(key(1)), damaged).unwrap();
                assert_eq!(cache.get(key(1)), None);
            }
        }
    }

    #[test]
    fn the_entries_used_longest_ago_are_evicted() {
        let (_root, cache) = cache(3 * 132);
        for n in 1..=3 {
            cache.put(key(n), &[0; 100]);
            let time = SystemTime::UNIX_EPOCH + Duration::from_secs(n.into());
            fs::File::open(cache.path(key(n))).unwrap().set_modified(time).unwrap();
        }
        let other = cache.folder.join("notes.kernel");
        fs::write(&other, [0; 1000]).unwrap();
        assert!(cache.get(key(1)).is_some());
        cache.put(key(4), &[0; 100]);
        assert_eq!([1, 2, 3, 4].map(|n| cache.get(key(n)).is_some()), [true, false, true, true]);
        assert!(other.exists());
    }

    #[cfg(unix)]
    #[test]
    fn an_entry_that_others_can_write_is_a_miss() {
        use std::os::unix::fs::PermissionsExt;
        let (_root, cache) = cache(MAX_BYTES);
        cache.put(key(1), b"binary");
        assert_eq!(fs::metadata(&cache.folder).unwrap().permissions().mode() & 0o777, 0o700);
        fs::set_permissions(cache.path(key(1)), fs::Permissions::from_mode(0o666)).unwrap();
        assert_eq!(cache.get(key(1)), None);
    }
}
