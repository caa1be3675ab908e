//! Compiled programs.

use super::source::{Assembled, Source};
use crate::backend::{self, Driver};
use crate::runtime::Caching;
use crate::{Api, Device, Result};
use cluda_hal::{BuildOptions, FloatMode};
use cluda_kernels::ir::{Record, records_in};
use std::fmt;
use std::sync::Arc;

/// Code that has been compiled for a device. Clones are cheap.
#[derive(Clone)]
pub struct Program {
    pub(super) device: Device,
    pub(super) module: Arc<backend::Program>,
    /// None if it was loaded as a binary.
    pub(super) origin: Option<Arc<Origin>>,
}

/// What a program was made of, from which more can be compiled.
pub(super) struct Origin {
    pub(super) source: Assembled,
    pub(super) options: BuildOptions,
    pub(super) records: Vec<&'static Record>,
}

impl Device {
    /// Compiles a program. Nothing of it runs until one of its kernels is launched.
    ///
    /// # Errors
    /// If the template, an include or the code is wrong. The error quotes the lines at fault.
    pub fn compile(&self, source: &Source) -> Result<Program> {
        let mut options =
            BuildOptions::new(if self.is_fast() { FloatMode::Fast } else { FloatMode::Native });
        let assembled = source.assemble(self.info(), self.target())?;
        options.flags = assembled.options.clone();
        options.describe_parameters = self.info().id.api == Api::OpenCl;
        let origin = Origin {
            source: assembled,
            options,
            records: records_in(source.types.iter().copied()),
        };
        self.compiler().dump("source", "c", &origin.source.text);
        let module = origin.build(self, "", None)?;
        Ok(Program { device: self.clone(), module, origin: Some(Arc::new(origin)) })
    }

    /// Loads a CUBIN, a fat binary or PTX on CUDA, or a program's binary on OpenCL. The arguments of
    /// its kernels are not checked, since a binary does not say what they should be.
    ///
    /// # Safety
    /// Drivers trust binaries, so this one must be whole and from a compiler.
    ///
    /// # Errors
    /// If it is not for this device.
    pub unsafe fn load(&self, binary: &[u8]) -> Result<Program> {
        let context = self.context();
        // SAFETY: the caller vouches for the binary.
        let module = unsafe { context.driver.load(binary, &BuildOptions::default()) };
        let module =
            context.check(format_args!("load a program of {} bytes", binary.len()), module)?;
        Ok(Program { device: self.clone(), module: Arc::new(module), origin: None })
    }
}

impl Origin {
    /// Compiles the source with more text after it.
    pub(super) fn build(
        &self,
        device: &Device,
        more: &str,
        name_expression: Option<&str>,
    ) -> Result<Arc<backend::Program>> {
        let mut options = self.options.clone();
        options.name_expression = name_expression.map(String::from);
        let caching = match self.source.is_whole {
            false => Caching::Forbidden,
            // A binary keeps neither the parameters' descriptions nor a name expression.
            true if options.describe_parameters || name_expression.is_some() => Caching::DriverOnly,
            true => Caching::Allowed,
        };
        let context = device.context();
        let text = self.source.text.clone() + more;
        context
            .check(
                "compile the source",
                device.compiler().build(&context.driver, &text, &options, caching),
            )
            .map(Arc::new)
    }
}

impl Program {
    /// The compiled code, which [`Device::load`] takes on the same kind of device and driver.
    ///
    /// # Errors
    /// If the driver does not give it out.
    pub fn binary(&self) -> Result<Vec<u8>> {
        let context = self.device.context();
        context.check("get a program's binary", context.driver.binary(&self.module))
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Program(on {})", self.device.info().id)
    }
}
