//! Chooses among the installed versions of NVRTC, and says what to install if none will do.

use super::target::Version;
use super::{Nvrtc, search};
use cluda_hal::{Error, ErrorKind, Result};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

/// The oldest compute capabilities that NVRTC 12 and 13 compile for.
const OLDEST_IN_12: u32 = 50;
const OLDEST_IN_13: u32 = 75;

/// What the compiler must suit, as far as that is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Needs {
    /// The GPU's compute capability.
    pub(crate) capability: Option<u32>,
    /// The newest version of CUDA that the driver supports.
    pub(crate) driver: Option<Version>,
}

impl Needs {
    /// The first library that suits: at or under `path`, or else in the usual places.
    pub(crate) fn choose(self, path: Option<&Path>) -> Result<Arc<Nvrtc>> {
        type Choice = (Needs, Option<PathBuf>, Arc<Nvrtc>);
        static CHOICES: Mutex<Vec<Choice>> = Mutex::new(Vec::new());

        let mut choices = CHOICES.lock().unwrap_or_else(PoisonError::into_inner);
        let is_same = |(needs, at, _): &&Choice| *needs == self && at.as_deref() == path;
        if let Some((.., nvrtc)) = choices.iter().find(is_same) {
            return Ok(nvrtc.clone());
        }
        let nvrtc = Arc::new(self.search(path)?);
        choices.push((self, path.map(Path::to_owned), nvrtc.clone()));
        Ok(nvrtc)
    }

    fn search(self, path: Option<&Path>) -> Result<Nvrtc> {
        let mut reasons = Vec::new();
        for candidate in search::candidates(path) {
            let reason = match Nvrtc::open(&candidate) {
                Ok(nvrtc) => match self.objection(&nvrtc) {
                    Some(objection) => objection,
                    None => return Ok(nvrtc),
                },
                Err(error) if candidate.is_file() => {
                    format!("{} did not load: {error}", candidate.display())
                }
                Err(_) => continue,
            };
            // One library is often found under several names.
            if !reasons.contains(&reason) {
                reasons.push(reason);
            }
        }
        let place = path.map(|path| format!(" at {}", path.display())).unwrap_or_default();
        let problem = if reasons.is_empty() {
            format!("NVRTC, the CUDA compiler library, was not found{place}")
        } else {
            format!("no usable NVRTC was found{place} ({})", reasons.join("; "))
        };
        Err(Error::new(ErrorKind::Unavailable, format!("{problem}: {}", self.advice())))
    }

    /// Why a library does not suit, if it does not.
    fn objection(self, nvrtc: &Nvrtc) -> Option<String> {
        let target = match nvrtc.target(self.capability?) {
            Ok(target) => target,
            Err(objection) => return Some(objection),
        };
        let oldest = target.oldest_driver(nvrtc.version);
        let driver = self.driver.filter(|&driver| driver < oldest)?;
        let [version, oldest, driver] = [nvrtc.version, oldest, driver].map(dotted);
        Some(format!("NVRTC {version} needs a driver for CUDA {oldest}, not {driver}"))
    }

    /// How to get a library that suits.
    pub(super) fn advice(self) -> String {
        let gpu_is_before = |oldest| self.capability.is_some_and(|capability| capability < oldest);
        let driver_is_before = |major| self.driver.is_some_and(|driver| driver < (major, 0));
        if gpu_is_before(OLDEST_IN_12) {
            return format!("CUDA 12 and later need a GPU of sm_{OLDEST_IN_12} or newer");
        }
        if driver_is_before(12) {
            return "update the NVIDIA driver to one for CUDA 12 or later".into();
        }
        let (major, package) = if gpu_is_before(OLDEST_IN_13) || driver_is_before(13) {
            (12, "nvidia-cuda-nvrtc-cu12")
        } else {
            (13, "nvidia-cuda-nvrtc")
        };
        format!(
            "install the CUDA {major} toolkit or the `{package}` Python package, or set \
             CLUDA_NVRTC to its path"
        )
    }
}

fn dotted((major, minor): Version) -> String {
    format!("{major}.{minor}")
}
