//! The plain data of images, and of sampling them.

use crate::{Error, ErrorKind, Result};

/// How one channel of a pixel is stored, and what a kernel reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the rest are read as what they are")]
pub enum Channel {
    /// A `u8` that is read as a float from 0 to 1.
    Unorm8,
    /// An `i8` that is read as a float from -1 to 1.
    Snorm8,
    /// A `u16` that is read as a float from 0 to 1.
    Unorm16,
    /// An `i16` that is read as a float from -1 to 1.
    Snorm16,
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    F16,
    F32,
}

impl Channel {
    /// Its size.
    pub fn bytes(self) -> usize {
        match self {
            Self::Unorm8 | Self::Snorm8 | Self::U8 | Self::I8 => 1,
            Self::Unorm16 | Self::Snorm16 | Self::U16 | Self::I16 | Self::F16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
        }
    }

    /// Whether kernels read it as an integer.
    pub fn is_integer(self) -> bool {
        matches!(self, Self::U8 | Self::I8 | Self::U16 | Self::I16 | Self::U32 | Self::I32)
    }
}

/// The size of an image, and what its pixels hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageFormat {
    dimensions: usize,
    extents: [usize; 3],
    channels: usize,
    channel: Channel,
}

impl ImageFormat {
    /// The extents are a width, and then any height and depth.
    ///
    /// # Errors
    /// Unless there are 1 to 3 extents, none of them zero, and 1, 2 or 4 channels.
    pub fn new(extents: &[usize], channels: usize, channel: Channel) -> Result<Self> {
        let invalid = |message: String| Err(Error::new(ErrorKind::Invalid, message));
        let dimensions = extents.len();
        if !(1..=3).contains(&dimensions) {
            return invalid(format!("an image has 1, 2 or 3 dimensions, not {dimensions}"));
        }
        if ![1, 2, 4].contains(&channels) {
            return invalid(format!("an image has 1, 2 or 4 channels, not {channels}"));
        }
        let bytes = extents.iter().try_fold(channels * channel.bytes(), |n, &e| n.checked_mul(e));
        if !bytes.is_some_and(|bytes| (1..=isize::MAX as usize).contains(&bytes)) {
            return invalid("an image cannot be empty, or of a size that overflows".into());
        }
        let extents = std::array::from_fn(|d| extents.get(d).copied().unwrap_or(1));
        Ok(Self { dimensions, extents, channels, channel })
    }

    /// How many coordinates a pixel has.
    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    /// The width, the height and the depth. Those that it lacks are 1.
    pub fn extents(&self) -> [usize; 3] {
        self.extents
    }

    /// How many channels a pixel has.
    pub fn channels(&self) -> usize {
        self.channels
    }

    /// What each of them is.
    pub fn channel(&self) -> Channel {
        self.channel
    }

    /// The size of a pixel.
    pub fn pixel_bytes(&self) -> usize {
        self.channels * self.channel.bytes()
    }

    /// The size of all the pixels, with no gaps between them.
    pub fn byte_len(&self) -> usize {
        self.pixel_bytes() * self.extents.iter().product::<usize>()
    }

    /// Checks it against a device's largest extents for images of as many dimensions.
    ///
    /// # Errors
    /// If it is larger.
    pub fn check_extents(&self, largest: &[usize]) -> Result<()> {
        if self.extents.iter().zip(largest).all(|(extent, most)| extent <= most) {
            return Ok(());
        }
        let limits = largest.iter().zip(["wide", "high", "deep"]);
        let limits = Vec::from_iter(limits.map(|(most, way)| format!("{most} {way}"))).join(", ");
        let message = format!("its {}-D images are at most {limits}", self.dimensions);
        Err(Error::new(ErrorKind::Unavailable, message))
    }
}

/// How a kernel reads an image between its pixels and beyond its edges.
///
/// Coordinates count pixels unless they are normalized, and the centre of pixel `i` is at `i + 0.5`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Sampling {
    /// Whether it blends the pixels around a point, rather than take the one that the point is in.
    pub is_linear: bool,
    /// Whether coordinates go from 0 to 1 across the image.
    pub is_normalized: bool,
    /// What lies beyond the edges.
    pub edges: Edges,
}

impl Sampling {
    /// The pixel that a point is in, with clamped edges. This is the default.
    pub fn nearest() -> Self {
        Self::default()
    }

    /// A blend of the pixels around a point, with clamped edges.
    pub fn linear() -> Self {
        Self { is_linear: true, ..Self::default() }
    }

    /// The same, with coordinates from 0 to 1.
    #[must_use]
    pub fn normalized(self) -> Self {
        Self { is_normalized: true, ..self }
    }

    /// The same, with other edges.
    #[must_use]
    pub fn edges(self, edges: Edges) -> Self {
        Self { edges, ..self }
    }
}

/// What lies beyond an image's edges.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Edges {
    /// The nearest pixel of the edge.
    #[default]
    Clamp,
    /// Zeros.
    Border,
    /// The image again. Coordinates must be normalized.
    Wrap,
    /// Its mirror image. Coordinates must be normalized.
    Mirror,
}
