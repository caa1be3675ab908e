//! What a version of NVRTC can make for a GPU, and whether a driver can load that.

/// A major and a minor version of CUDA.
pub(super) type Version = (i32, i32);

/// What to compile to, for a given GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Target {
    /// Machine code.
    Cubin(u32),
    /// PTX, for a GPU newer than the compiler.
    Ptx(u32),
}

impl Target {
    /// The best of a compiler's architectures for a compute capability. None if all are newer.
    ///
    /// A minor architecture serves only itself, since it may be a Tegra's, as 8.7 and 10.1 are, and
    /// no other GPU runs a Tegra's code.
    pub(super) fn choose(archs: &[u32], capability: u32) -> Option<Self> {
        let major = capability / 10 * 10;
        if let Some(arch) = [capability, major].into_iter().find(|arch| archs.contains(arch)) {
            return Some(Self::Cubin(arch));
        }
        let older = archs.iter().copied().filter(|&arch| arch < capability);
        older.max_by_key(|&arch| (arch.is_multiple_of(10), arch)).map(Self::Ptx)
    }

    /// The oldest driver that loads this from a compiler of some version.
    ///
    /// Machine code suits any driver of the compiler's major version, but each minor version
    /// writes newer PTX.
    pub(super) fn oldest_driver(self, compiler: Version) -> Version {
        match self {
            Self::Cubin(_) => (compiler.0, 0),
            Self::Ptx(_) => compiler,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Target::{self, Cubin, Ptx};

    const NVRTC_12_8: [u32; 17] =
        [50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 120];

    #[test]
    fn the_exact_architecture_comes_before_the_major_one_and_ptx() {
        for (capability, expected) in [
            (37, None),
            (61, Some(Cubin(61))),
            (87, Some(Cubin(87))),
            (103, Some(Cubin(100))),
            (121, Some(Cubin(120))),
            (110, Some(Ptx(100))),
            (130, Some(Ptx(120))),
        ] {
            assert_eq!(Target::choose(&NVRTC_12_8, capability), expected, "sm_{capability}");
        }
    }

    #[test]
    fn ptx_needs_a_driver_as_new_as_its_compiler() {
        assert_eq!(Cubin(90).oldest_driver((12, 8)), (12, 0));
        assert_eq!(Ptx(90).oldest_driver((12, 8)), (12, 8));
    }
}
