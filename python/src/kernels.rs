//! Users' kernels. Python's numbers are converted to the types that the parameters are declared with.

use crate::argument::Argument;
use crate::array::NdArray;
use crate::call::{Owned, call, choose, exception};
use crate::device::{Device, Queue};
use crate::dtypes::{Dtype, name_of};
use crate::promotion::{Kind, common_type, kind_of};
use cluda::lazy::{self, Operand, Parameter, SnippetKind, SnippetText};
use cluda::{Grid, Indices, Source};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

/// Checks the number and the kinds of a call's arguments. cluda checks the arrays' types.
fn arguments_for(
    parameters: &[Parameter],
    objects: &[Bound<'_, PyAny>],
) -> PyResult<Vec<Argument>> {
    if objects.len() != parameters.len() {
        let names = Vec::from_iter(parameters.iter().map(|own| own.name.as_str())).join(", ");
        let (count, given) = (parameters.len(), objects.len());
        return Err(PyTypeError::new_err(format!(
            "the kernel takes {count} arguments ({names}), but was given {given}"
        )));
    }
    let argument = |(Parameter { name, is_array, .. }, object): (&Parameter, &Bound<'_, PyAny>)| {
        // A host's array is not uploaded, since what the kernel wrote to the copy would be lost.
        if *is_array && !object.is_instance_of::<NdArray>() {
            return Err(PyTypeError::new_err(format!(
                "`{name}` takes an array on the device, not {}",
                object.get_type()
            )));
        }
        match Argument::required(object, None)? {
            Argument::Array(array) if !is_array && array.shape().is_empty() => {
                Argument::required(&object.call_method0("item")?, None)
            }
            argument => Ok(argument),
        }
    };
    parameters.iter().zip(objects).map(argument).collect()
}

fn operands_for<'a>(
    parameters: &[Parameter],
    arguments: &'a [Argument],
) -> PyResult<Vec<Operand<'a>>> {
    let operand = |(parameter, argument): (&Parameter, &'a Argument)| {
        let own = common_type([argument].into_iter());
        match parameter.ty.filter(|_| argument.array().is_none()) {
            Some(ty) if kind_of(own) >= Kind::Float && kind_of(own) > kind_of(ty) => {
                Err(PyTypeError::new_err(format!(
                    "`{}` is {}, but was given {}",
                    parameter.name,
                    name_of(ty),
                    name_of(own)
                )))
            }
            declared => argument.operand(declared.unwrap_or(own)),
        }
    };
    parameters.iter().zip(arguments).map(operand).collect()
}

/// What a kernel's text calls a type.
#[pyfunction]
pub fn c_name(dtype: Dtype) -> &'static str {
    dtype.0.c_name()
}

#[pyclass(frozen, module = "cluda._core")]
pub struct SnippetKernel {
    kernel: lazy::SnippetKernel,
    parameters: Vec<Parameter>,
}

/// The argument list, the preamble and the compiler's options.
type Surroundings = (String, String, Vec<String>);

impl SnippetKernel {
    fn new((arguments, preamble, options): Surroundings, kind: SnippetKind) -> PyResult<Self> {
        let kernel = lazy::SnippetKernel::new(&SnippetText { arguments, preamble, options, kind })
            .map_err(exception)?;
        Ok(Self { parameters: kernel.parameters(), kernel })
    }
}

#[pymethods]
impl SnippetKernel {
    #[staticmethod]
    fn elementwise(surroundings: Surroundings, operation: String) -> PyResult<Self> {
        Self::new(surroundings, SnippetKind::Elementwise { operation })
    }

    #[staticmethod]
    fn reduction(
        surroundings: Surroundings,
        dtype: Dtype,
        fold: (String, String),
        input: Option<String>,
    ) -> PyResult<Self> {
        let (operator, neutral) = fold;
        Self::new(surroundings, SnippetKind::Reduction { ty: dtype.0, input, operator, neutral })
    }

    #[staticmethod]
    fn scan(
        surroundings: Surroundings,
        dtype: Dtype,
        fold: (String, String),
        input: String,
        output: String,
        segment_start: Option<String>,
        fetches: Vec<(String, String, isize)>,
    ) -> PyResult<Self> {
        let (operator, neutral) = fold;
        Self::new(
            surroundings,
            SnippetKind::Scan {
                ty: dtype.0,
                input,
                operator,
                neutral,
                output,
                segment_start,
                fetches,
            },
        )
    }

    /// `indices` are the lower and the upper bound of `i`, its step, and the queue to run on.
    fn run(
        &self,
        py: Python<'_>,
        arguments: Vec<Bound<'_, PyAny>>,
        indices: Option<(usize, usize, isize, Bound<'_, Queue>)>,
    ) -> PyResult<Option<NdArray>> {
        let arguments = arguments_for(&self.parameters, &arguments)?;
        let operands = operands_for(&self.parameters, &arguments)?;
        let indices = indices.map(|(start, end, step, queue)| {
            Indices::from(start..end).step(step).on(&*queue.get().0)
        });
        // SAFETY: the text is the user's own C, for which they answer, as they do in PyCUDA.
        Ok(call(py, || unsafe { self.kernel.run(&operands, indices) })?.map(NdArray::from))
    }
}

#[pyclass(frozen, module = "cluda._core")]
pub struct Program(Owned<cluda::Program>);

#[pymethods]
impl Program {
    #[new]
    fn new(
        py: Python<'_>,
        device: &Device,
        text: &str,
        language: &str,
        options: Vec<String>,
    ) -> PyResult<Self> {
        let languages = [
            ("cluda", Source::new as fn(&str) -> Source),
            ("cuda", Source::cuda),
            ("opencl", Source::opencl),
        ];
        let source = options
            .iter()
            .fold(choose("language", language, &languages)?(text), |source, option| {
                source.option(option)
            });
        call(py, || device.0.compile(&source)).map(|program| Self(program.into()))
    }

    fn kernel(&self, py: Python<'_>, name: &str) -> PyResult<Kernel> {
        let kernel = call(py, || self.0.kernel(name))?;
        Ok(Kernel { parameters: lazy::parameters_of(&kernel), kernel: kernel.into() })
    }
}

#[pyclass(frozen, module = "cluda._core")]
pub struct Kernel {
    kernel: Owned<cluda::Kernel>,
    parameters: Vec<Parameter>,
}

#[pymethods]
impl Kernel {
    #[getter]
    fn max_group_size(&self) -> usize {
        self.kernel.info().max_group_size
    }

    #[getter]
    fn required_group_shape(&self) -> Option<[usize; 3]> {
        self.kernel.info().required_group_shape
    }

    /// `local_bytes` is one size for all the kernel's dynamic local arrays, or a list with one for each.
    fn launch(
        &self,
        groups: [usize; 3],
        group: [usize; 3],
        local_bytes: &Bound<'_, PyAny>,
        queue: Option<&Queue>,
        arguments: Vec<Bound<'_, PyAny>>,
    ) -> PyResult<()> {
        let grid = Grid::new(groups, group);
        let grid = match local_bytes.extract::<usize>() {
            Ok(bytes) => grid.local_memory(bytes),
            Err(_) => grid.local_memory_each(local_bytes.extract::<Vec<usize>>()?),
        };
        let grid = queue.iter().fold(grid, |grid, queue| grid.on(&queue.0));
        let arguments = arguments_for(&self.parameters, &arguments)?;
        let operands = operands_for(&self.parameters, &arguments)?;
        // SAFETY: the text is the user's own C, for which they answer, as they do in PyCUDA.
        call(local_bytes.py(), || unsafe { lazy::launch(&self.kernel, &grid, &operands) })
    }
}
