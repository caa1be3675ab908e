//! Learns a kernel's parameters from its compiler, and checks arguments against them.

use super::compiled::{Origin, Program};
use crate::backend::Driver;
use crate::error::ensure;
use crate::runtime::Use;
use crate::user::arguments::Arg;
use crate::{Api, Device, Result};
use cluda_hal::{KernelInfo, ParameterKind};
use cluda_kernels::ir::CType;
use cluda_kernels::user::{TypeTable, declaration_of};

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
    pub(super) ty: CType,
}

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
    let names =
        Some(declaration.names).filter(|names| names.len() == words.len()).unwrap_or_default();
    let parameter =
        |(number, &[entry, size, is_pointer, is_const]): (usize, &[u32; 4])| Parameter {
            name: names.get(number).cloned().unwrap_or_else(|| format!("number {}", number + 1)),
            kind: match (is_pointer, is_const) {
                (0, _) => ParameterKind::Value,
                (_, 0) => ParameterKind::Output,
                _ => ParameterKind::Input,
            },
            ty: table.decode(entry as usize, size as usize),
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
    let names = declared.iter().map(|parameter| parameter.type_name.as_str());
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
    let parameter = |cluda_hal::Parameter { name, type_name, kind, .. }: &_| {
        let ty = CType::built_in(type_name).or_else(|| probed(type_name)).unwrap_or(CType::Any);
        Parameter { name: name.clone(), kind: *kind, ty }
    };
    declared.iter().map(parameter).collect()
}

impl ParameterList {
    /// The parameters that take arguments. Local memory comes from the grid.
    fn passed(&self) -> impl Iterator<Item = &Parameter> {
        self.parameters.iter().flatten().filter(|parameter| parameter.kind != ParameterKind::Local)
    }

    pub(super) fn check(&self, kernel: &str, args: &mut [Arg<'_>]) -> Result<()> {
        let (count, given) = (self.passed().count(), args.len());
        ensure!(
            self.parameters.is_none() || count == given,
            Invalid,
            "the kernel `{kernel}` takes {count} arguments ({}), but was given {given}",
            self.passed().map(|parameter| parameter.name.as_str()).collect::<Vec<_>>().join(", ")
        );
        for (Parameter { name, kind, ty }, arg) in self.passed().zip(args) {
            arg.fit_size(name, ty)?;
            let is_pointer = *kind != ParameterKind::Value;
            ensure!(
                is_pointer == arg.array().is_some() && ty.accepts(arg.ty(), is_pointer),
                Invalid,
                "the parameter `{name}` of the kernel `{kernel}` is {}{ty}, but was given {arg:?}",
                if is_pointer { "a pointer to " } else { "" }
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
