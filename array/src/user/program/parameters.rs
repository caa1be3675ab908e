//! Learns a kernel's parameters from its compiler, and checks arguments against them.

use super::compiled::{Origin, Program};
use crate::backend::Driver;
use crate::error::ensure;
use crate::runtime::Use;
use crate::user::arguments::Arg;
use crate::{Api, Device, Result};
use cluda_hal::{KernelInfo, ParameterKind};
use cluda_kernels::ir::{CType, PassedBy, Type};
use cluda_kernels::user::{TypeTable, declaration_of, sampled_as};
use std::fmt;

#[derive(Clone, Debug, Default)]
pub(super) struct ParameterList {
    /// None if nothing is known of them.
    pub(super) parameters: Option<Vec<Parameter>>,
    /// Whether the source asks for one size of work-group.
    pub(super) requires_group: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Parameter {
    name: String,
    pub(super) kind: ParameterKind,
    /// For an image, that of its samples.
    pub(super) ty: CType,
    image: Option<Images>,
}

/// A parameter that takes an argument.
pub(crate) struct PassedParameter<'a> {
    pub(crate) name: &'a str,
    /// Its type, or that of its elements, if that is a number.
    pub(crate) ty: Option<Type>,
    pub(crate) is_array: bool,
    pub(crate) is_written: bool,
}

/// Which images a parameter takes.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Images {
    /// Those of so many dimensions.
    Of(usize),
    /// It is one of CUDA's texture objects, which are plain numbers too.
    Any,
    /// It is of a kind that the kernel writes, or that has layers.
    Unsupported,
}

/// What [`TypeTable::cuda_probe`] says of a parameter that `GA_DECL_SHARED_PARAM` has declared.
const LOCAL_FORM: u32 = 5;

pub(super) fn discover(
    program: &Program,
    kernel: &str,
    info: &KernelInfo,
) -> Result<ParameterList> {
    let Some(origin) = &program.origin else { return Ok(ParameterList::default()) };
    let device = &program.device;
    let table = TypeTable::new(&origin.records, origin.source.has_vocabulary);
    if device.info().id.api != Api::Cuda {
        let parameters = info
            .parameters
            .as_deref()
            .map(|declared| resolve_names(device, origin, &table, declared));
        return Ok(ParameterList { parameters, requires_group: false });
    }

    let context = device.context();
    let probe = origin.build(device, &table.cuda_probe(kernel), None)?;
    let bytes = context.check(
        "read a kernel's signature",
        context.driver.read_variable(&probe, "cluda_signature"),
    )?;
    let mut words: Vec<[u32; 4]> = bytemuck::pod_collect_to_vec(&bytes);
    words.pop();
    let declaration = declaration_of(&origin.source.own_text, kernel).unwrap_or_default();
    let listed = words.iter().filter(|&&[_, _, form, _]| form != LOCAL_FORM).count();
    let names = Some(declaration.names).filter(|names| names.len() == listed).unwrap_or_default();
    let parameter = |(number, &[entry, size, form, is_const]): (usize, &[u32; 4])| {
        let name = names.get(number).cloned().unwrap_or_else(|| format!("number {}", number + 1));
        let (kind, image) = match (form, is_const) {
            (0, _) => {
                (ParameterKind::Value, declaration.textures.contains(&name).then_some(Images::Any))
            }
            (1, 0) => (ParameterKind::Output, None),
            (1, _) => (ParameterKind::Input, None),
            (LOCAL_FORM, _) => (ParameterKind::Local, None),
            _ => (ParameterKind::Image, Some(Images::Of(form as usize - 1))),
        };
        Parameter { name, kind, ty: table.decode(entry as usize, size as usize), image }
    };
    Ok(ParameterList {
        parameters: Some(words.iter().enumerate().map(parameter).collect()),
        requires_group: declaration.requires_group,
    })
}

/// OpenCL names each type as it was written. Those that are not built in are put to the compiler.
fn resolve_names(
    device: &Device,
    origin: &Origin,
    table: &TypeTable,
    declared: &[cluda_hal::Parameter],
) -> Vec<Parameter> {
    let plain = declared.iter().filter(|parameter| {
        parameter.kind != ParameterKind::Sampler && images_for(parameter).is_none()
    });
    let names = plain.map(|parameter| parameter.type_name.as_str());
    let unknown: Vec<_> =
        names.filter(|name| CType::built_in(name).is_none() && *name != "void").collect();
    // The probe needs a compiler that is based on Clang. Under any other, these types go unchecked.
    let probe = (!unknown.is_empty())
        .then(|| origin.build(device, &table.opencl_probe(&unknown, device.info().fp64), None).ok())
        .flatten();
    let probed = |name: &str| {
        let number = unknown.iter().position(|other| *other == name)?;
        let told = |what: &str| {
            let found = device
                .context()
                .driver
                .kernel(probe.as_deref()?, &format!("cluda_{what}_{number}"));
            Some(found.ok()?.1.required_group_shape?[0])
        };
        Some(table.decode(told("entry")? - 1, told("size")?))
    };
    let sample_type =
        |image: &str| declared.iter().find_map(|other| sampled_as(image, &other.name));
    let parameter = |own @ cluda_hal::Parameter { name, type_name, kind, .. }: &_| {
        let ty = match kind {
            ParameterKind::Image => sample_type(name),
            _ => CType::built_in(type_name).or_else(|| probed(type_name)),
        };
        Parameter {
            name: name.clone(),
            kind: *kind,
            ty: ty.unwrap_or(CType::Any),
            image: images_for(own),
        }
    };
    declared.iter().map(parameter).collect()
}

/// What an OpenCL parameter takes, if it is an image.
fn images_for(parameter: &cluda_hal::Parameter) -> Option<Images> {
    let name = parameter.type_name.rsplit(' ').next()?;
    let dimensions = (1..=3).find(|d| name.starts_with(&format!("image{d}d_")))?;
    match (parameter.kind, &name["image1d_".len()..]) {
        (ParameterKind::Image, "t") => Some(Images::Of(dimensions)),
        (ParameterKind::Image, _) | (_, "t" | "array_t" | "buffer_t") => Some(Images::Unsupported),
        _ => None,
    }
}

impl Parameter {
    fn accepts(&self, arg: &Arg<'_>) -> bool {
        let is_pointer = self.kind != ParameterKind::Value;
        match (self.image, arg.image()) {
            (Some(Images::Of(dimensions)), Some(pixels)) => {
                dimensions == pixels.format.dimensions()
                    && self.ty.accepts(pixels.sample_type(), PassedBy::Value)
            }
            (Some(Images::Any), Some(_)) => true,
            (None | Some(Images::Any), None) => {
                let passed_by = if is_pointer { PassedBy::Pointer } else { PassedBy::Value };
                is_pointer == arg.array().is_some() && self.ty.accepts(arg.ty(), passed_by)
            }
            _ => false,
        }
    }
}

/// Reads on from "the parameter is".
impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.image, &self.ty) {
            (Some(Images::Of(dimensions)), CType::Any) => write!(f, "a {dimensions}-D image"),
            (Some(Images::Of(dimensions)), ty) => {
                write!(f, "a {dimensions}-D image that is read as {ty}")
            }
            (Some(Images::Any), _) => f.write_str("a texture object"),
            (Some(Images::Unsupported), _) => {
                f.write_str("an image to write or with layers, which cluda does not have")
            }
            (None, ty) if self.kind == ParameterKind::Value => ty.fmt(f),
            (None, ty) => write!(f, "a pointer to {ty}"),
        }
    }
}

impl ParameterList {
    /// How many point to local memory, if that is known.
    pub(super) fn local_parameters(&self) -> Option<usize> {
        Some(
            self.parameters
                .as_ref()?
                .iter()
                .filter(|parameter| parameter.kind == ParameterKind::Local)
                .count(),
        )
    }

    /// The parameters that take arguments. Local memory comes from the grid, and samplers from the images.
    fn passed(&self) -> impl Iterator<Item = &Parameter> {
        let unlisted = [ParameterKind::Local, ParameterKind::Sampler];
        self.parameters
            .iter()
            .flatten()
            .filter(move |parameter| !unlisted.contains(&parameter.kind))
    }

    /// What a caller whose arguments have no static types needs to know of each.
    pub(super) fn described(&self) -> impl Iterator<Item = PassedParameter<'_>> {
        self.passed().map(|Parameter { name, kind, ty, .. }| PassedParameter {
            name,
            ty: ty.number(),
            is_array: *kind != ParameterKind::Value,
            is_written: *kind == ParameterKind::Output,
        })
    }

    pub(super) fn check(&self, kernel: &str, args: &mut [Arg<'_>]) -> Result<()> {
        let (count, given) = (self.passed().count(), args.len());
        ensure!(
            self.parameters.is_none() || count == given,
            Invalid,
            "the kernel `{kernel}` takes {count} arguments ({}), but was given {given}",
            self.passed().map(|parameter| parameter.name.as_str()).collect::<Vec<_>>().join(", ")
        );
        for (parameter @ Parameter { name, kind, ty, .. }, arg) in self.passed().zip(args) {
            arg.fit_size(name, ty)?;
            ensure!(
                parameter.accepts(arg),
                Invalid,
                "the parameter `{name}` of the kernel `{kernel}` is {parameter}, but was given {arg:?}"
            );
            let Some((array, usage)) = arg.array() else { continue };
            ensure!(
                usage == Use::Write || *kind == ParameterKind::Input,
                Invalid,
                "the kernel `{kernel}` may write through its parameter `{name}`, but that array was passed by `&`: \
                 pass it by `&mut`, or declare the parameter `const`"
            );
            let (offset, alignment) = (array.byte_offset(), ty.alignment());
            ensure!(
                offset % alignment == 0,
                Invalid,
                "the parameter `{name}` of the kernel `{kernel}` points to {ty}, so its view must start at a \
                 multiple of {alignment} bytes, not at {offset}"
            );
        }
        Ok(())
    }
}
