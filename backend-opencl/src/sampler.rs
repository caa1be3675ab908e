//! Samplers, which say how a kernel reads an image.

use crate::driver::{Owned, create};
use cl3::ext::*;
use cluda_hal::{Edges, Error, ErrorKind, Result, Sampling};
use parking_lot::Mutex;
use std::ffi::c_void;

/// The samplers that a device has used.
#[derive(Debug, Default)]
pub(crate) struct Samplers(Mutex<Vec<(Sampling, Owned)>>);

impl Samplers {
    /// The handle of a sampler, which lasts as long as this list does.
    pub(crate) fn get(&self, context: &Owned, sampling: Sampling) -> Result<*mut c_void> {
        let mut samplers = self.0.lock();
        if let Some((_, sampler)) = samplers.iter().find(|(known, _)| *known == sampling) {
            return Ok(sampler.raw());
        }
        let edges = match sampling.edges {
            Edges::Clamp => CL_ADDRESS_CLAMP_TO_EDGE,
            Edges::Border => CL_ADDRESS_CLAMP,
            Edges::Wrap => CL_ADDRESS_REPEAT,
            Edges::Mirror => CL_ADDRESS_MIRRORED_REPEAT,
            other => {
                let message = format!("its driver's images have no {other:?}");
                return Err(Error::new(ErrorKind::Unavailable, message));
            }
        };
        let filter = if sampling.is_linear { CL_FILTER_LINEAR } else { CL_FILTER_NEAREST };
        let raw =
            create!(clCreateSampler(context.raw(), sampling.is_normalized.into(), edges, filter))?;
        samplers.push((sampling, Owned::sampler(raw)));
        Ok(raw)
    }
}
