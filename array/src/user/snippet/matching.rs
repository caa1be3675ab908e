//! Checks a call's arguments against an argument list.

use crate::error::{ensure, error};
use crate::user::arguments::{Arg, Passed};
use crate::{Api, Result, ops};
use cluda_kernels::emit::user_name;
use cluda_kernels::ir::{CType, Family, PassedBy, Type, vector};
use cluda_kernels::user::{Declared, Preamble};

/// Checks the arguments, and gives what C is to call each one's type. Sizes become their parameters' integers, and
/// arrays of lanes become arrays of vectors.
pub(super) fn match_arguments(
    parameters: &[Declared],
    preamble: &Preamble,
    api: Api,
    args: &mut [Arg<'_>],
) -> Result<Vec<String>> {
    let names =
        || Vec::from_iter(parameters.iter().map(|parameter| parameter.name.as_str())).join(", ");
    let (count, given) = (parameters.len(), args.len());
    ensure!(
        count == given,
        Invalid,
        "the kernel takes {count} arguments ({}), but was given {given}",
        names()
    );
    parameters
        .iter()
        .zip(args)
        .map(|(parameter, arg)| match_one(parameter, preamble, api, arg))
        .collect()
}

fn match_one(
    parameter: &Declared,
    preamble: &Preamble,
    api: Api,
    arg: &mut Arg<'_>,
) -> Result<String> {
    let Declared { name, type_name, is_array, .. } = parameter;
    ensure!(
        arg.image().is_none(),
        Invalid,
        "the parameter `{name}` was given an image, which only a whole kernel can sample: use `Source`"
    );
    let c_type = match CType::built_in(type_name) {
        Some(CType::Known { ty, lanes: lanes @ 2.., .. })
            if arg.ty().family() != Family::Complex =>
        {
            as_vectors(parameter, (ty, lanes), api, arg)?.then(|| type_name.clone())
        }
        Some(wanted) => {
            arg.fit_size(name, &wanted)?;
            wanted.accepts(arg.ty(), PassedBy::Value).then(|| arg.ty().c_name().into())
        }
        None => named_type(type_name, preamble, arg.ty()),
    };
    c_type.filter(|_| *is_array == arg.array().is_some()).ok_or_else(|| {
        let pointer = if *is_array { "a pointer to " } else { "" };
        error!(Invalid, "the parameter `{name}` is {pointer}{type_name}, but was given {arg:?}")
    })
}

/// The type that PyOpenCL or PyCUDA means by a name, if that is a complex one.
pub(super) fn complex_type(name: &str) -> Option<Type> {
    match name {
        "cfloat_t" | "pycuda::complex<float>" => Some(Type::C32),
        "cdouble_t" | "pycuda::complex<double>" => Some(Type::C64),
        _ => None,
    }
}

/// How to write a type that C does not have built in, if values of `given` pass as it.
fn named_type(name: &str, preamble: &Preamble, given: Type) -> Option<String> {
    let complex = complex_type(name);
    match (given, preamble.own_type(name)) {
        _ if complex.is_some() => (complex == Some(given)).then(|| name.into()),
        // The compiler checks the size of the preamble's own types.
        (Type::Record(_) | Type::C32 | Type::C64, Some(own)) => Some(own),
        (_, Some(_)) => Some(given.c_name().into()),
        (Type::Record(record), None) => {
            (record.name == name || user_name(given) == name).then(|| given.c_name().into())
        }
        (_, None) => None,
    }
}

/// Views an array of lanes as one of vectors, and says whether the argument then has the parameter's type.
fn as_vectors(
    parameter: &Declared,
    (lane, lanes): (Type, usize),
    api: Api,
    arg: &mut Arg<'_>,
) -> Result<bool> {
    // OpenCL pads a vector of three lanes to four, and CUDA does not.
    let stored = lanes + usize::from(lanes == 3 && api != Api::Cuda);
    let Some(ty) = vector(lane, stored).map(Type::Record) else { return Ok(false) };
    if let Passed::Value(given, bytes) = &mut arg.passed
        && lanes == 3
        && vector(lane, 4).map(Type::Record) == Some(*given)
    {
        *given = ty;
        bytes.truncate(ty.size());
    }
    if let Passed::Array(array, _) = &mut arg.passed
        && array.ty() == lane
    {
        let Declared { name, type_name, .. } = parameter;
        let (shape, last) = (array.shape(), array.shape().last().copied());
        ensure!(
            lanes != 3 || last == Some(stored),
            Shape,
            "`{name}` points to {type_name}, which takes up {stored} elements on this device, so its shape must end in {stored}, unlike {shape:?}"
        );
        let vectors = ops::views::reinterpret(array, ty)
            .map_err(|cause| error!(Shape, "`{name}` points to {type_name}: {cause}"))?;
        // An axis of the lanes alone is no axis of the vectors.
        let has_lane_axis = shape.len() > 1 && last == Some(stored);
        *array = if has_lane_axis {
            vectors.with_layout(vectors.layout().spliced(shape.len() - 1, 1, 0))
        } else {
            vectors
        };
    }
    // A `record!` of the vector's own name and size stands for it.
    Ok(arg.ty().name() == ty.name() && arg.ty().size() == ty.size())
}
