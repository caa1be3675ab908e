//! Binds one call's arguments to the names in snippets.

use super::indices::Indices;
use super::matching::match_arguments;
use super::parts::{Parts, Prepared};
use crate::error::{ensure, error};
use crate::layout::{Dims, Layout, check_broadcast};
use crate::runtime::Use;
use crate::term::{Storage, Term, Terms};
use crate::user::arguments::{Arg, Passed};
use crate::{Order, Queue, Result};
use cluda_kernels::ir::{Passing, RoutineParameter, Type};
use cluda_kernels::user::{Preamble, Snippet};

/// Checked arguments, and the points that they are used at.
pub(super) struct Binding<'a> {
    parts: &'a Parts,
    prepared: &'a Prepared,
    args: &'a [Arg<'a>],
    /// What C calls each argument's type.
    c_types: Vec<String>,
    pub(super) queue: Queue,
    pub(super) shape: Dims,
    /// The values of `i`, if the call chose them.
    indices: Option<Indices>,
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

/// Whether a snippet has a variable that takes the place of any argument of this name.
fn hides(snippet: &Snippet, name: &str) -> bool {
    snippet.part == "operator" && ["a", "b"].contains(&name)
}

fn first_array<'a>(args: &'a [Arg<'_>]) -> Option<&'a Storage> {
    args.iter().find_map(Arg::array).map(|(array, _)| array)
}

impl<'a> Binding<'a> {
    pub(super) fn new(
        parts: &'a Parts,
        snippets: &'a [&'a Snippet],
        args: &'a mut [Arg<'_>],
        indices: Option<Indices>,
    ) -> Result<Self> {
        let prepared = parts.prepare(snippets)?;
        let chosen = indices.as_ref().and_then(|indices| indices.queue.as_ref());
        let queue = chosen.or(first_array(args).map(Storage::queue)).ok_or_else(|| {
            error!(Invalid, "the kernel needs an array among its arguments, or `Indices::on`, to give it a device")
        })?;
        let queue = Arg::common_queue(queue.clone(), args)?;
        let api = queue.device().info().id.api;
        let c_types = match_arguments(&parts.parameters, &prepared.preamble, api, args)?;
        let shape = match &indices {
            Some(indices) => [indices.len()?][..].into(),
            None => first_array(args).map_or(&[][..], |array| array.shape()).into(),
        };
        Ok(Self { parts, prepared, args, c_types, queue, shape, indices, snippets })
    }

    pub(super) fn preamble(&self) -> &Preamble {
        &self.prepared.preamble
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
        let Some(indices) = &self.indices else { return Term::flat_index(&self.shape, -back) };
        let all = Layout::counting(&[indices.range.end], |_| true, -back)?;
        Ok(Term::position(indices.pick(all).expect("a range is within its own end")))
    }

    /// The value of `n`: the end of the range of `i`.
    pub(super) fn end(&self) -> Term {
        let end =
            self.indices.as_ref().map_or(self.shape.iter().product(), |indices| indices.range.end);
        Term::scalar(end as i64)
    }

    /// Whether some snippet may reach other elements of an array than `name[i]`.
    pub(super) fn is_indexed_freely(&self, name: &str) -> bool {
        let mut seeing_it = self.snippets.iter().filter(|snippet| !hides(snippet, name));
        self.preamble().has_macro_using(name)
            || seeing_it.any(|snippet| snippet.usage(name).is_indexed_freely)
    }

    /// A view whose element at each point is `name[i]`, if there is one.
    pub(super) fn own_elements(&self, array: &Storage, is_writable: bool) -> Option<Storage> {
        let layout = array.layout();
        let flat = || layout.reshaped(&[layout.len()]).ok();
        let layout = match &self.indices {
            Some(indices) => indices.pick(flat()?)?,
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
            Some(own) if is_writable && usage.is_only_assigned && !self.preamble().has_macros() => {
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
            |name: &str| snippet.usage(name).is_used || self.preamble().has_macro_using(name);
        let value = |name: &str, term: &Term, c_type: String| RoutineParameter {
            name: name.into(),
            ty: term.ty(),
            c_type,
            passing: Passing::Value,
            is_writable: false,
        };
        let mut parameters = Vec::new();
        let mut terms = Terms::new();
        let mut cells = Vec::new();
        for ((declared, arg), c_type) in
            self.parts.parameters.iter().zip(self.args).zip(&self.c_types)
        {
            let name = &declared.name;
            if !mentions(name) || hides(snippet, name) {
                continue;
            }
            let (array, usage) = match &arg.passed {
                Passed::Value(ty, bytes) | Passed::Size(ty, bytes) => {
                    terms.push(Term::from_bytes(*ty, bytes.clone()));
                    parameters.push(value(name, &terms[terms.len() - 1], c_type.clone()));
                    continue;
                }
                Passed::Array(array, usage) => (array, *usage),
                Passed::Image(..) => unreachable!("`match_arguments` refuses images"),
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
                c_type: c_type.clone(),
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
                needs_index || self.preamble().has_macro_using(name)
            } else {
                mentions(name)
            }
        };
        for (name, term) in variables.iter().filter(|(name, _)| is_needed(name)) {
            // The user's own arguments and macros come first.
            if !parameters.iter().any(|parameter| parameter.name == *name)
                && !self.preamble().replaces(name)
            {
                parameters.push(value(name, term, self.preamble().c_type(term.ty())));
                terms.push(term.clone());
            }
        }

        let types = self.parts.types.iter().copied().chain(self.args.iter().map(Arg::ty)).collect();
        let routine = self.prepared.routine(snippet, parameters, result, types);
        let value = Term::call(routine, result.unwrap_or(Type::Bool), terms);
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
