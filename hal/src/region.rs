//! Ranges of device memory.

use crate::{Buffer, Error, ErrorKind, Result};

/// A range of bytes in a buffer. A region of a region refers straight to the root buffer.
#[derive(Debug)]
pub struct Region<'a, B> {
    root: &'a B,
    byte_offset: usize,
    byte_len: usize,
}

impl<B> Clone for Region<'_, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B> Copy for Region<'_, B> {}

impl<'a, B: Buffer> Region<'a, B> {
    /// All of a buffer.
    pub fn whole(root: &'a B) -> Self {
        Self { root, byte_offset: 0, byte_len: root.byte_len() }
    }
}

impl<'a, B> Region<'a, B> {
    /// A part of this region, at any offset.
    ///
    /// # Errors
    /// If the part does not lie within this region.
    pub fn slice(self, byte_offset: usize, byte_len: usize) -> Result<Self> {
        if byte_offset.checked_add(byte_len).is_none_or(|end| end > self.byte_len) {
            let message = format!(
                "{byte_len} bytes at offset {byte_offset} do not fit in a region of {} bytes",
                self.byte_len
            );
            return Err(Error::new(ErrorKind::Invalid, message));
        }
        Ok(Self { root: self.root, byte_offset: self.byte_offset + byte_offset, byte_len })
    }

    /// The buffer that the region lies in.
    pub fn root(&self) -> &'a B {
        self.root
    }

    /// Where the region starts in its root.
    pub fn byte_offset(&self) -> usize {
        self.byte_offset
    }

    /// The size of the region.
    pub fn byte_len(&self) -> usize {
        self.byte_len
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug)]
    struct Hundred;

    impl Buffer for Hundred {
        fn byte_len(&self) -> usize {
            100
        }

        fn raw(&self) -> *mut std::ffi::c_void {
            std::ptr::null_mut()
        }
    }

    #[test]
    fn a_region_of_a_region_is_relative_to_the_root() {
        let inner = Region::whole(&Hundred).slice(10, 50).unwrap().slice(3, 7).unwrap();
        assert_eq!((inner.byte_offset(), inner.byte_len()), (13, 7));
    }

    #[test]
    fn a_part_must_lie_within_its_region() {
        let region = Region::whole(&Hundred).slice(10, 50).unwrap();
        assert!(region.slice(50, 0).is_ok());
        assert!(region.slice(50, 1).is_err());
        assert!(region.slice(usize::MAX, 2).is_err());
    }
}
