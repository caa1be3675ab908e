//! The text of a program, and all that goes with it.

use crate::error::{ensure, error};
use crate::{Api, DeviceInfo, Element, Result, TemplateValue};
use cluda_kernels::emit;
use cluda_kernels::emit::user_name;
use cluda_kernels::ir::Type;
use cluda_kernels::plan::Target;
use cluda_kernels::user::{Surroundings, render_template};
use std::fmt::Display;
use std::path::PathBuf;

/// A program to [compile](crate::Device::compile). Everything given to it is code.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let source = Source::template("
///     KERNEL void scale(GLOBAL_MEM ${T} *x, ${T} factor, ga_size n) {
///         ga_size i = get_global_id(0);
///         if (i < n) x[i] *= factor;
///     }").ctype::<f32>("T");
/// let scale = device.compile(&source)?.kernel("scale")?;
///
/// let mut x = Array::from_slice(&device, &[1.0f32, 2.0])?;
/// // SAFETY: the kernel touches only the first `n` elements.
/// unsafe { scale.launch(Grid::covering(2), (&mut x, 3.0f32, 2u64)) }?;
/// assert_eq!(x.to_vec()?, [3.0, 6.0]);
/// # Ok::<(), cluda::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Source {
    text: String,
    language: Language,
    is_template: bool,
    values: Vec<(String, TemplateValue)>,
    pub(super) surroundings: Surroundings,
    pub(super) types: Vec<Type>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Language {
    Cluda,
    Grunnur,
    Native(Api),
}

/// A program as its compiler sees it.
pub(crate) struct Assembled {
    pub(crate) text: String,
    /// The part of the text that is the user's.
    pub(super) own_text: String,
    /// The compiler's.
    pub(super) options: Vec<String>,
    /// Whether the compiler reads no other file.
    pub(super) is_whole: bool,
    pub(super) has_vocabulary: bool,
}

impl Source {
    /// CLUDA text, which runs on every back end. It is used as it is.
    pub fn new(text: &str) -> Self {
        Self {
            text: text.into(),
            language: Language::Cluda,
            is_template: false,
            values: Vec::new(),
            surroundings: Surroundings::default(),
            types: Vec::new(),
        }
    }

    /// A template of CLUDA text, with `${name}` and with `% for` and `% if` lines.
    pub fn template(text: &str) -> Self {
        Self { is_template: true, ..Self::new(text) }
    }

    /// CUDA C++, without the CLUDA names, for CUDA devices alone.
    pub fn cuda(text: &str) -> Self {
        Self { language: Language::Native(Api::Cuda), ..Self::new(text) }
    }

    /// OpenCL C, without the CLUDA names, for OpenCL devices alone.
    pub fn opencl(text: &str) -> Self {
        Self { language: Language::Native(Api::OpenCl), ..Self::new(text) }
    }

    /// Makes `LOCAL_MEM` and `CONSTANT_MEM` qualify pointers, as in Grunnur, rather than declare
    /// storage.
    pub fn grunnur(mut self) -> Self {
        if self.language == Language::Cluda {
            self.language = Language::Grunnur;
        }
        self
    }

    /// Sets a variable of the template.
    pub fn set(mut self, name: &str, value: impl Into<TemplateValue>) -> Self {
        self.values.push((name.into(), value.into()));
        self
    }

    /// Defines a macro.
    pub fn define(mut self, name: &str, value: impl Display) -> Self {
        self.surroundings.define(name, value.to_string());
        self
    }

    /// Gives an element type's C type a name: a variable in a template, and otherwise a macro.
    pub fn ctype<T: Element>(self, name: &str) -> Self {
        let this = self.declare::<T>();
        let c_name = user_name(T::TYPE);
        if this.is_template { this.set(name, c_name) } else { this.define(name, c_name) }
    }

    /// Declares a [`record!`](crate::record) under its own name.
    pub fn declare<T: Element>(mut self) -> Self {
        self.types.push(T::TYPE);
        self
    }

    /// Gives `#include "name"` this text.
    pub fn include(mut self, name: &str, text: &str) -> Self {
        self.surroundings.includes.snippets.push((name.into(), text.into()));
        self
    }

    /// Lets `#include` look in a folder. Its files are read at each compile.
    pub fn include_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.surroundings.includes.folders.push(folder.into());
        self
    }

    /// Passes an option to the compiler. Most options belong to one back end.
    pub fn option(mut self, option: &str) -> Self {
        self.surroundings.options.push(option.into());
        self
    }

    pub(crate) fn assemble(&self, device: &DeviceInfo, target: &Target) -> Result<Assembled> {
        let mut text = match self.language {
            Language::Native(api) => {
                ensure!(
                    api == device.id.api,
                    Unsupported,
                    "{device} cannot compile {api} source: write it in CLUDA"
                );
                let typedefs =
                    if api == Api::Cuda { NATIVE_CUDA_TYPES } else { NATIVE_OPENCL_TYPES };
                if self.types.is_empty() { String::new() } else { typedefs.into() }
            }
            Language::Cluda => emit::program_prelude(target),
            Language::Grunnur => emit::program_prelude(target) + emit::GRUNNUR,
        };
        text += &emit::declare_records(self.types.iter().copied(), &[]);
        self.surroundings.check().map_err(|cause| error!(Invalid, "{cause}"))?;
        let failed = |cause| error!(Compile, "{cause}");
        let rendered = self
            .is_template
            .then(|| render_template(&self.text, &self.values))
            .transpose()
            .map_err(failed)?;
        let own = rendered.as_ref().unwrap_or(&self.text);
        let own = self.surroundings.surround("source", own, "").map_err(failed)?;
        Ok(Assembled {
            text: text + &own.before + &own.text,
            own_text: own.text,
            options: own.options,
            is_whole: !own.is_open,
            has_vocabulary: !matches!(self.language, Language::Native(_)),
        })
    }
}

/// The names in which element types are written, for native source that has asked for some.
const NATIVE_CUDA_TYPES: &str = "typedef unsigned char uchar; typedef unsigned short ushort; \
    typedef unsigned uint; typedef long long ga_long; typedef unsigned long long ga_ulong; \
    typedef struct { ushort data; } ga_half;\n";
const NATIVE_OPENCL_TYPES: &str =
    "typedef long ga_long; typedef ulong ga_ulong; typedef struct { ushort data; } ga_half;\n";
