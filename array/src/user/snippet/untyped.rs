//! The three kinds of kernel, for a caller whose types are known only at run time.

use super::fold::FoldSnippets;
use super::indices::Indices;
use super::matching::complex_type;
use super::parts::Parts;
use super::scan::{Fetch, ScanSnippets};
use super::{elementwise, reduction};
use crate::term::Storage;
use crate::user::arguments::Arg;
use crate::{Axes, Result};
use cluda_kernels::ir::{CType, Type};
use cluda_kernels::user::{Declared, Snippet};

/// All the text of a kernel, as the typed builders take it.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct SnippetText {
    pub arguments: String,
    pub preamble: String,
    pub options: Vec<String>,
    pub kind: SnippetKind,
}

/// Which kind of kernel some text is for.
#[derive(Debug)]
#[allow(missing_docs)]
pub enum SnippetKind {
    Elementwise {
        operation: String,
    },
    Reduction {
        ty: Type,
        input: Option<String>,
        operator: String,
        neutral: String,
    },
    Scan {
        ty: Type,
        input: String,
        operator: String,
        neutral: String,
        output: String,
        segment_start: Option<String>,
        /// The name, the array and the offset of each.
        fetches: Vec<(String, String, isize)>,
    },
}

pub(crate) struct UntypedSnippets {
    parts: Parts,
    own: Snippets,
    /// The arrays that the text plainly assigns to, or gets a pointer into.
    seemingly_written: Vec<String>,
}

enum Snippets {
    Elementwise(Snippet),
    Reduction(Type, FoldSnippets),
    Scan(Type, Box<ScanSnippets>),
}

impl UntypedSnippets {
    pub(crate) fn new(text: &SnippetText) -> Result<Self> {
        let state = match text.kind {
            SnippetKind::Elementwise { .. } => None,
            SnippetKind::Reduction { ty, .. } | SnippetKind::Scan { ty, .. } => Some(ty),
        };
        let mut parts = Parts::new(&text.arguments, state)?;
        parts.preamble.clone_from(&text.preamble);
        parts.surroundings.options.clone_from(&text.options);
        let fold = |input: Option<&String>, operator, neutral| {
            let plain = FoldSnippets::new(&parts, operator, neutral);
            FoldSnippets {
                input: input.map_or(plain.input, |input| Snippet::new("input", input)),
                ..plain
            }
        };
        let own = match &text.kind {
            SnippetKind::Elementwise { operation } => {
                Snippets::Elementwise(Snippet::new("operation", operation))
            }
            SnippetKind::Reduction { ty, input, operator, neutral } => {
                Snippets::Reduction(*ty, fold(input.as_ref(), operator, neutral))
            }
            SnippetKind::Scan { ty, input, operator, neutral, output, segment_start, fetches } => {
                let scan = ScanSnippets {
                    fold: fold(Some(input), operator, neutral),
                    output: Some(Snippet::new("output", output)),
                    segment_start: segment_start
                        .as_ref()
                        .map(|text| Snippet::new("segment_start", text)),
                    fetches: fetches
                        .iter()
                        .cloned()
                        .map(|(name, array, offset)| Fetch { name, array, offset })
                        .collect(),
                };
                Snippets::Scan(*ty, Box::new(scan))
            }
        };
        let writer = match &own {
            Snippets::Elementwise(operation) => Some(operation),
            Snippets::Reduction(_, fold) => Some(&fold.input),
            Snippets::Scan(_, scan) => scan.output.as_ref(),
        };
        let seems_written = |name: &String| {
            writer
                .map(|writer| writer.usage(name))
                .is_some_and(|usage| usage.is_written || usage.is_indexed_freely)
        };
        let seemingly_written =
            parts.parameters.iter().map(|own| own.name.clone()).filter(seems_written).collect();
        Ok(Self { parts, own, seemingly_written })
    }

    /// Each parameter, with its type or that of its elements if that is a number.
    pub(crate) fn parameters(&self) -> impl Iterator<Item = (&Declared, Option<Type>)> {
        let number = |name: &str| complex_type(name).or_else(|| CType::built_in(name)?.number());
        self.parts.parameters.iter().map(move |declared| (declared, number(&declared.type_name)))
    }

    pub(crate) fn seems_to_write(&self, array: &str) -> bool {
        self.seemingly_written.iter().any(|name| name == array)
    }

    /// Enqueues it, and gives the result of a reduction.
    ///
    /// # Safety
    /// The code must stay within its arrays, and have no data race or other undefined behaviour.
    pub(crate) unsafe fn run(
        &self,
        args: &mut [Arg<'_>],
        indices: Option<Indices>,
    ) -> Result<Option<Storage>> {
        let parts = &self.parts;
        match &self.own {
            Snippets::Elementwise(operation) => {
                // SAFETY: the caller keeps the same contract.
                unsafe { elementwise::run(parts, operation, indices, args) }.map(|()| None)
            }
            Snippets::Reduction(ty, fold) => {
                reduction::run(parts, fold, *ty, (&Axes::from(..), indices), args).map(Some)
            }
            Snippets::Scan(ty, scan) => scan.run(parts, *ty, indices, args).map(|()| None),
        }
    }
}
