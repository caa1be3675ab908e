//! Scans with an operator and an output in C.

use super::binding::{Binding, Writes};
use super::fold::FoldSnippets;
use super::indices::Indices;
use super::parts::{Parts, shared_builders};
use crate::engine::{Domain, Running};
use crate::error::{ensure, error};
use crate::ops::evaluate::eval;
use crate::ops::folds::reduce_snippets;
use crate::term::{Formula, Term};
use crate::user::arguments::{Arg, Arguments};
use crate::{Axes, Element, Result, engine, ops, scheduler};
use cluda_kernels::ir::Type;
use cluda_kernels::user::{Snippet, is_identifier};
use std::marker::PhantomData;

/// Folds a value of `T` for each index `i` below `N` with an operator on `a` and `b`, and runs
/// statements at each index on the way.
///
/// The operator need only be associative: `a` always stands for earlier elements than `b`. Arguments
/// work as for [`Elementwise`](crate::Elementwise), but only the output may write.
///
/// ```
/// # use cluda::prelude::*;
/// # let device = Device::from_config()?;
/// let x = Array::from_slice(&device, &[3.0f32, -1.0, 4.0])?;
/// let (mut out, mut count) = (Array::<f32>::zeros(&device, [3])?, Array::<u32>::zeros(&device, [])?);
/// let compact = Scan::<u32>::new("float *x, float *out, unsigned *count", "a + b", "0")?
///     .input("x[i] > 0")
///     .output("if (item != prev_item) out[item - 1] = x[i]; if (i + 1 == N) *count = item;");
/// // SAFETY: `item` is at most `N`, the length of `out`.
/// unsafe { compact.run((&x, &mut out, &mut count)) }?;
/// assert_eq!((out.to_vec()?, count.item()?), (vec![3.0, 4.0, 0.0], 2));
/// # Ok::<(), cluda::Error>(())
/// ```
#[derive(Debug)]
pub struct Scan<T> {
    parts: Parts,
    own: ScanSnippets,
    marker: PhantomData<T>,
}

#[derive(Debug)]
pub(super) struct ScanSnippets {
    pub(super) fold: FoldSnippets,
    pub(super) output: Option<Snippet>,
    pub(super) segment_start: Option<Snippet>,
    pub(super) fetches: Vec<Fetch>,
}

#[derive(Debug)]
pub(super) struct Fetch {
    pub(super) name: String,
    pub(super) array: String,
    pub(super) offset: isize,
}

impl<T: Element> Scan<T> {
    /// Takes an argument list, an expression of `a` and `b`, and the value of `prev_item` where nothing
    /// comes before. All are code.
    ///
    /// # Errors
    /// If the argument list is malformed.
    pub fn new(arguments: &str, operator: &str, neutral: &str) -> Result<Self> {
        let parts = Parts::new(arguments, Some(T::TYPE))?;
        let own = ScanSnippets {
            fold: FoldSnippets::new(&parts, operator, neutral),
            output: None,
            segment_start: None,
            fetches: Vec::new(),
        };
        Ok(Self { parts, own, marker: PhantomData })
    }

    fn with(mut self, change: impl FnOnce(&mut ScanSnippets)) -> Self {
        change(&mut self.own);
        self.parts.changed();
        self
    }

    /// The expression for each index. By default it is the first array's element.
    #[must_use]
    pub fn input(self, expression: &str) -> Self {
        self.with(|own| own.fold.input = Snippet::new("input", expression))
    }

    /// The statements for each index. `item` is the result up to and including it, and `prev_item` the
    /// result before it. `last_item` is the result of all, and costs another pass.
    #[must_use]
    pub fn output(self, statements: &str) -> Self {
        self.with(|own| own.output = Some(Snippet::new("output", statements)))
    }

    /// An expression that is true at each index where the scan should start afresh.
    #[must_use]
    pub fn segment_start(self, expression: &str) -> Self {
        self.with(|own| own.segment_start = Some(Snippet::new("segment_start", expression)))
    }

    /// Gives the input and the segment start a variable `name` that holds `array[i + offset]`. The offset
    /// is 0 or -1, and at the first index -1 gives the first element.
    #[must_use]
    pub fn fetch(self, name: &str, array: &str, offset: isize) -> Self {
        self.with(|own| own.fetches.push(Fetch { name: name.into(), array: array.into(), offset }))
    }

    shared_builders!();

    /// Enqueues it. The input always sees the arrays as they were before the output wrote any.
    ///
    /// # Safety
    /// The code must stay within its arrays, and have no data race or other undefined behaviour.
    ///
    /// # Errors
    /// If there is no output, the arguments do not match the list, or the code does not compile.
    #[track_caller]
    pub unsafe fn run<'a>(&self, arguments: impl Arguments<'a>) -> Result<()> {
        self.own.run(&self.parts, T::TYPE, None, &mut arguments.into_args())
    }

    /// Like [`run`](Self::run), for each `i` of a range or other [`Indices`]: `0..size` scans the first `size` elements.
    ///
    /// # Safety
    /// As for `run`.
    #[track_caller]
    pub unsafe fn run_at<'a>(
        &self,
        indices: impl Into<Indices>,
        arguments: impl Arguments<'a>,
    ) -> Result<()> {
        self.own.run(&self.parts, T::TYPE, Some(indices.into()), &mut arguments.into_args())
    }
}

impl ScanSnippets {
    pub(super) fn run(
        &self,
        parts: &Parts,
        ty: Type,
        indices: Option<Indices>,
        args: &mut [Arg<'_>],
    ) -> Result<()> {
        let output = self
            .output
            .as_ref()
            .ok_or_else(|| error!(Invalid, "the scan has no output: give it one with `output`"))?;
        let FoldSnippets { input, operator, neutral } = &self.fold;
        let snippets: Vec<_> =
            [input, operator, neutral, output].into_iter().chain(&self.segment_start).collect();
        let binding = Binding::new(parts, &snippets, args, indices)?;
        let points = |term: Term| Formula::new(term, &binding.shape, Some(binding.queue.clone()));
        let place = [("i", binding.index(0)?.cast(Type::I64)), ("N", binding.end())];

        let mut variables = place.to_vec();
        for fetch in &self.fetches {
            variables.push((&fetch.name, fetch.term(&binding)?));
        }
        let is_overwritten = self.overwrites_its_input(parts, &binding);
        let read = |snippet, ty| {
            let value = binding.call(snippet, &variables, Some(ty), Writes::Nothing)?.value;
            if is_overwritten {
                eval(points(value)).map(|saved| Term::load(&saved))
            } else {
                Ok(value)
            }
        };
        let state = [read(input, ty)?];
        let starts =
            self.segment_start.as_ref().map(|snippet| read(snippet, Type::Bool)).transpose()?;
        let operator = self.fold.operator(&binding, &state[0])?;
        let neutral = binding.call_anywhere(neutral, &[], ty)?;

        let mut known = place.to_vec();
        if output.usage("last_item").is_used {
            ensure!(starts.is_none(), Invalid, "a scan with segments has no `last_item`");
            let total = reduce_snippets(
                &points(state[0].clone()),
                &state,
                &Axes::from(..),
                &operator,
                std::slice::from_ref(&neutral),
            )?;
            known.push(("last_item", Term::load(&total[0])));
        }
        let effects = |running: &Running| {
            let previous = running.has_previous.select(&running.previous[0], &neutral);
            let variables =
                [&known[..], &[("item", running.total[0].clone()), ("prev_item", previous)]]
                    .concat();
            Ok(binding.call(output, &variables, None, Writes::ThroughEngine)?.effects())
        };
        scheduler::run(&binding.queue, |builder| {
            engine::scan(
                Domain::whole(builder, &binding.shape),
                &state,
                &operator,
                starts.as_ref(),
                &effects,
            )
        })
    }

    /// Whether the output at one index might write what the input reads at another.
    fn overwrites_its_input(&self, parts: &Parts, binding: &Binding<'_>) -> bool {
        let is_writable =
            |name: &&str| binding.array(name).is_some_and(|(_, is_writable)| is_writable);
        parts.parameters.iter().map(|parameter| parameter.name.as_str()).filter(is_writable).any(
            |name| {
                let fetched = |offset| {
                    self.fetches.iter().any(|fetch| fetch.array == name && fetch.offset == offset)
                };
                let mut readers = self.segment_start.iter().chain([&self.fold.input]);
                let is_read = fetched(0)
                    || binding.preamble().has_macro_using(name)
                    || readers.any(|snippet| snippet.usage(name).is_used);
                fetched(-1) || (is_read && binding.is_indexed_freely(name))
            },
        )
    }
}

impl Fetch {
    fn term(&self, binding: &Binding<'_>) -> Result<Term> {
        let Self { name, array, offset } = self;
        ensure!(is_identifier(name), Invalid, "cannot fetch into {name:?}: it is not a name in C");
        ensure!(
            matches!(offset, -1 | 0),
            Invalid,
            "`{name}` can be fetched at the offset 0 or -1, not {offset}"
        );
        let (source, _) = binding
            .array(array)
            .ok_or_else(|| error!(Invalid, "cannot fetch `{name}`: there is no array `{array}`"))?;
        let (own, shape) = (source.shape(), &binding.shape[..]);
        let elements = binding.own_elements(source, true).ok_or_else(|| {
            error!(Shape, "cannot fetch `{name}`: `{array}` has the shape {own:?}, which does not cover {shape:?}")
        })?;
        if *offset == 0 {
            return Ok(Term::load(&elements));
        }
        let len = [source.len()];
        let flat =
            source.reshaped(&len).or_else(|_| ops::evaluate::copy(source)?.reshaped(&len))?;
        let earlier = Formula::new(binding.index(1)?, shape, None);
        Ok(ops::gather::take_clamped(Formula::load(&flat), 0, earlier)?.term)
    }
}
