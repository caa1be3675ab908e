//! The snippets that reductions and scans share.

use super::binding::Binding;
use super::parts::Parts;
use crate::Result;
use crate::term::{Operator, Term};
use cluda_kernels::user::Snippet;
use smallvec::smallvec;

#[derive(Debug)]
pub(super) struct FoldSnippets {
    pub(super) input: Snippet,
    pub(super) operator: Snippet,
    pub(super) neutral: Snippet,
}

impl FoldSnippets {
    /// The input is the first array's elements, or else the index, until it is replaced.
    pub(super) fn new(parts: &Parts, operator: &str, neutral: &str) -> Self {
        let first = parts.parameters.iter().find(|parameter| parameter.is_array);
        Self {
            input: Snippet::new(
                "input",
                &first.map_or("i".into(), |first| format!("{}[i]", first.name)),
            ),
            operator: Snippet::new("operator", operator),
            neutral: Snippet::new("neutral", neutral),
        }
    }

    pub(super) fn operator(&self, binding: &Binding<'_>, state: &Term) -> Result<Operator> {
        Operator::ordered(std::slice::from_ref(state), |a, b| {
            // The engine itself starts afresh at each segment, so the operator never spans two.
            let variables = [
                ("a", a[0].clone()),
                ("b", b[0].clone()),
                ("across_seg_boundary", Term::scalar(false)),
            ];
            Ok(smallvec![binding.call_anywhere(&self.operator, &variables, state.ty())?])
        })
    }
}
