//! Binds one call's arguments to the names in snippets.

use super::Parts;
use crate::error::{ensure, error};
use crate::layout::{Dims, check_broadcast, check_shape};
use crate::runtime::Use;
use crate::term::{Storage, Term, Terms};
use crate::user::arguments::{Arg, Passed};
use crate::{Order, Queue, Result};
use cluda_kernels::emit::user_name;
use cluda_kernels::ir::{CType, Passing, RoutineParameter, Type};
use cluda_kernels::user::Snippet;
use std::ops::Range;
use std::sync::Arc;

/// Checked arguments, and the points that they are used at.
pub(super) struct Binding<'a> {
    parts: &'a Parts,
    args: &'a [Arg<'a>],
    pub(super) queue: Queue,
    pub(super) shape: Dims,
    /// The values of `i`, if the call chose them.
    range: Option<Range<usize>>,
    /// The text that may run, which decides how each array is passed.
    snippets: &'a [&'a Snippet],
}

/// What a snippet may do with arrays that were passed by `&mut`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Writes {
    Nothing,
    /// Writes straight to memory.
    Directly,
    /// May also leave values for the engine to store.
    ThroughEngine,
}

/// A snippet as a term, and the effects that store what it has left for the engine.
pub(super) struct Call {
    pub(super) value: Term,
    pub(super) stores: Terms,
}

impl Call {
    pub(super) fn effects(self) -> Terms {
        [self.value].into_iter().chain(self.stores).collect()
    }
}

impl<'a> Binding<'a> {
    pub(super) fn new(
        parts: &'a Parts,
        snippets: &'a [&'a Snippet],
        args: &'a [Arg<'a>],
        range: Option<Range<usize>>,
    ) -> Result<Self> {
        let (count, given) = (parts.parameters.len(), args.len());
        let names = || {
            parts
                .parameters
                .iter()
                .map(|parameter| parameter.name.as_str())
                .collect::<Vec<_>>()
                .join(", ")
        };
        ensure!(
            count == given,
            Invalid,
            "the kernel takes {count} arguments ({}), but was given {given}",
            names()
        );
        for (parameter, arg) in parts.parameters.iter().zip(args) {
            let (name, type_name) = (&parameter.name, &parameter.type_name);
            let is_type = match (CType::built_in(type_name), arg.ty()) {
                (Some(ty), given) => ty.accepts(given, false),
                (None, given @ Type::Record(record)) => {
                    record.name == type_name || user_name(given) == *type_name
                }
                (None, _) => false,
            };
            let pointer = if parameter.is_array { "a pointer to " } else { "" };
            ensure!(
                is_type && parameter.is_array == arg.array().is_some(),
                Invalid,
                "the parameter `{name}` is {pointer}{type_name}, but was given {arg:?}"
            );
        }
        let (first, _) = (args.iter().find_map(Arg::array)).ok_or_else(|| {
            error!(Invalid, "the kernel needs an array among its arguments, to give it a device")
        })?;
        let shape =
            range.as_ref().map_or_else(|| first.shape().into(), |range| [range.len()][..].into());
        check_shape(&[range.as_ref().map_or(0, |range| range.end)])?;
        Ok(Self {
            parts,
            args,
            queue: Arg::common_queue(first.queue().clone(), args)?,
            shape,
            range,
            snippets,
        })
    }

    /// The named array, and whether it may be written.
    pub(super) fn array(&self, name: &str) -> Option<(&'a Storage, bool)> {
        let (parameter, arg) = self
            .parts
            .parameters
            .iter()
            .zip(self.args)
            .find(|(parameter, _)| parameter.name == name)?;
        arg.array().map(|(array, usage)| (array, usage == Use::Write && !parameter.is_const))
    }

    /// The value of `i`, less `back`.
    pub(super) fn index(&self, back: isize) -> Result<Term> {
        let first = self.range.as_ref().map_or(0, |range| range.start as isize);
        Term::flat_index(&self.shape, first - back)
    }

    /// The value of `n`: one past the last `i`.
    pub(super) fn end(&self) -> Term {
        Term::scalar(
            self.range.as_ref().map_or(self.shape.iter().product(), |range| range.end) as i64
        )
    }

    /// Whether some snippet may reach other elements of an array than `name[i]`.
    pub(super) fn is_indexed_freely(&self, name: &str) -> bool {
        self.parts.preamble.has_macro_using(name)
            || self.snippets.iter().any(|snippet| snippet.usage(name).is_indexed_freely)
    }

    /// A view whose element at each point is `name[i]`, if there is one.
    fn own_elements(&self, array: &Storage, is_writable: bool) -> Option<Storage> {
        let layout = array.layout();
        let flat = || layout.reshaped(&[layout.len()]).ok();
        let layout = match &self.range {
            Some(range) => flat().filter(|flat| range.end <= flat.len())?.narrowed(
                0,
                range.start,
                range.len(),
                1,
            ),
            None if layout.shape() == &self.shape[..] => layout.clone(),
            None if !is_writable && check_broadcast(layout.shape(), &self.shape).is_ok() => {
                layout.clone()
            }
            None => {
                let len = self.shape.iter().product();
                flat()
                    .filter(|flat| len <= flat.len())?
                    .narrowed(0, 0, len, 1)
                    .reshaped(&self.shape)
                    .ok()?
            }
        };
        Some(array.with_layout(layout))
    }

    /// How a snippet is given an array, the term that it is given, and the view for a cell.
    fn pass(
        &self,
        snippet: &Snippet,
        name: &str,
        array: &Storage,
        writes: Writes,
    ) -> Result<(Passing, Term, Option<Storage>)> {
        let usage = snippet.usage(name);
        let is_writable = writes != Writes::Nothing;
        // SAFETY: what the snippet does through the address is for the caller of `run` to vouch for.
        let address =
            |offset| unsafe { Term::address(array.memory(), array.ty(), offset, is_writable) };
        let is_free = self.is_indexed_freely(name);
        match self.own_elements(array, is_writable).filter(|_| !is_free) {
            Some(own) if usage.is_conditional || writes == Writes::Directly => {
                Ok((Passing::Element, address(Term::position(own.layout().clone())), None))
            }
            Some(own)
                if is_writable && usage.is_only_assigned && !self.parts.preamble.has_macros() =>
            {
                Ok((Passing::Cell, Term::zero(own.ty()), Some(own)))
            }
            Some(own) => Ok((Passing::Cell, Term::load(&own), Some(own).filter(|_| is_writable))),
            None => {
                let (own, shape) = (array.shape(), &self.shape);
                ensure!(
                    is_free || usage.is_conditional,
                    Shape,
                    "`{name}` has the shape {own:?}, which does not cover {shape:?}"
                );
                ensure!(
                    array.layout().is_contiguous(Order::C),
                    Invalid,
                    "`{name}` must be contiguous in row-major order, since it is used other than as `{name}[i]` \
                     for every `i`: `eval` it first"
                );
                Ok((Passing::Pointer, address(Term::index(array.layout().offset())), None))
            }
        }
    }

    /// A snippet's value of the type `result`, or its statements. `variables` are the engine's.
    pub(super) fn call(
        &self,
        snippet: &Snippet,
        variables: &[(&str, Term)],
        result: Option<Type>,
        writes: Writes,
    ) -> Result<Call> {
        let mentions =
            |name: &str| snippet.usage(name).is_used || self.parts.preamble.has_macro_using(name);
        let value = |name: &str, term: &Term| RoutineParameter {
            name: name.into(),
            ty: term.ty(),
            passing: Passing::Value,
            is_writable: false,
        };
        let mut parameters = Vec::new();
        let mut terms = Terms::new();
        let mut cells = Vec::new();
        for (declared, arg) in self
            .parts
            .parameters
            .iter()
            .zip(self.args)
            .filter(|(declared, _)| mentions(&declared.name))
        {
            let name = &declared.name;
            let (array, usage) = match &arg.passed {
                Passed::Value(ty, bytes) => {
                    terms.push(Term::from_bytes(*ty, bytes.clone()));
                    parameters.push(value(name, &terms[terms.len() - 1]));
                    continue;
                }
                Passed::Array(array, usage) => (array, *usage),
            };
            let part = snippet.part;
            ensure!(
                usage == Use::Write || !snippet.usage(name).is_written,
                Invalid,
                "the {part} writes to `{name}`, but that array was passed by `&`: pass it by `&mut`"
            );
            let writes =
                if usage == Use::Write && !declared.is_const { writes } else { Writes::Nothing };
            let (passing, term, cell) = self.pass(snippet, name, array, writes)?;
            cells.extend(cell.map(|cell| (parameters.len(), cell)));
            parameters.push(RoutineParameter {
                name: name.clone(),
                ty: array.ty(),
                passing,
                is_writable: writes != Writes::Nothing,
            });
            terms.push(term);
        }
        // An index that nothing needs would keep the axes of transposed arrays from merging.
        let own = parameters
            .iter()
            .filter(|parameter| matches!(parameter.passing, Passing::Cell | Passing::Element));
        let needs_index =
            snippet.needs_index(&own.map(|parameter| parameter.name.as_str()).collect::<Vec<_>>());
        let is_needed = |name: &str| {
            if name == "i" {
                needs_index || self.parts.preamble.has_macro_using(name)
            } else {
                mentions(name)
            }
        };
        for (name, term) in variables.iter().filter(|(name, _)| is_needed(name)) {
            parameters.push(value(name, term));
            terms.push(term.clone());
        }

        let types = self.parts.types.iter().copied().chain(self.args.iter().map(Arg::ty)).collect();
        let mut routines = self.parts.routines.lock();
        let routine = routines.entry((snippet.part, parameters, types)).or_insert_with_key(
            |(_, parameters, types)| {
                Arc::new(snippet.to_routine(
                    &self.parts.preamble,
                    parameters.clone(),
                    result,
                    types,
                ))
            },
        );
        let value = Term::call(routine.clone(), result.unwrap_or(Type::Bool), terms);
        let stores = cells
            .iter()
            .map(|(number, cell)| Term::store(cell, value.cell(*number, cell.ty())))
            .collect();
        Ok(Call { value, stores })
    }

    /// An expression that belongs to no point, such as an operator.
    pub(super) fn call_anywhere(
        &self,
        snippet: &Snippet,
        variables: &[(&str, Term)],
        result: Type,
    ) -> Result<Term> {
        ensure!(
            !snippet.usage("i").is_used,
            Invalid,
            "the {} cannot use `i`: it belongs to no one element",
            snippet.part
        );
        Ok(self.call(snippet, variables, Some(result), Writes::Nothing)?.value)
    }
}
