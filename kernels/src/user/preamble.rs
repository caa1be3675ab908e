//! The text that a kernel's snippets share, and what they need to know of it.

use super::parameters::Declared;
use super::snippet::{Snippet, is_vector, rewritten};
use super::surroundings::{Surrounded, Surroundings};
use crate::emit::user_name;
use crate::ir::{Family, SharedText, Type};
use crate::syntax::lexer::tokens;
use crate::syntax::scope::Scope;
use crate::syntax::text::normalized;
use std::collections::BTreeSet;
use std::sync::Arc;

/// A user's preamble, with its includes, macros and libraries in place.
#[derive(Debug)]
pub struct Preamble {
    pub(super) shared_text: Arc<SharedText>,
    /// The number of tokens that the user has written in it.
    pub(super) len: usize,
    /// Its names, and those of the snippets and the argument list.
    scope: Scope,
}

impl Preamble {
    /// The preamble for some snippets and their argument list. `state` is the type that they fold, if they do.
    pub fn new(
        text: &str,
        surroundings: &Surroundings,
        parameters: &[Declared],
        snippets: &[&Snippet],
        state: Option<Type>,
    ) -> Result<Self, String> {
        // All that will follow is written as the body of a function, so that its names are seen too.
        let types = parameters.iter().map(|parameter| parameter.type_name.clone());
        let types = types.chain(state.map(user_name)).map(|name| name + " *");
        let later = types.chain(snippets.iter().map(|snippet| snippet.text.clone()));
        let later = format!("{{\n{}\n}}", Vec::from_iter(later).join("\n;"));

        let surroundings = surroundings.with_options_applied();
        let Surrounded { before, text, options, is_open, scope } =
            surroundings.surround("preamble", text, &later)?;
        let own_names: BTreeSet<_> =
            scope.declared.iter().chain(&scope.tags).chain(&scope.macros).cloned().collect();
        let shared_text = SharedText {
            text: before + &vector_operators(&scope) + &rewritten(&text, &[]),
            own_names: own_names.into_iter().collect(),
            options,
            is_open,
        };
        let len = tokens(&text).len() - tokens("#line 1 \"preamble\"").len();
        Ok(Self { shared_text: Arc::new(shared_text), len, scope })
    }

    /// Whether there are macros, which might hide a branch in a snippet that uses them.
    pub fn has_macros(&self) -> bool {
        !self.scope.macros.is_empty()
    }

    /// Whether a name appears in a macro, through which any snippet might use it.
    pub fn has_macro_using(&self, name: &str) -> bool {
        self.scope.in_macros.contains(name)
    }

    /// Whether a macro replaces this name wherever it appears.
    pub fn replaces(&self, name: &str) -> bool {
        self.scope.constants.contains(name)
    }

    /// How to write a type of this name, if the preamble defines one.
    pub fn own_type(&self, name: &str) -> Option<String> {
        let is_only_tag = self.scope.tags.contains(name) && !self.scope.declared.contains(name);
        self.scope
            .defines(name)
            .then(|| if is_only_tag { format!("struct {name}") } else { name.into() })
    }

    /// What snippets call a type for which the argument list gives no name.
    pub fn c_type(&self, ty: Type) -> String {
        if ty.family() != Family::Complex {
            let name = user_name(ty);
            return self.own_type(&name).filter(|_| ty.family() == Family::Record).unwrap_or(name);
        }
        let part = ty.real().c_name();
        let pyopencl = format!("c{part}_t");
        if self.shared_text.text.contains("namespace cluda_pycuda") {
            format!("pycuda::complex<{part}>")
        } else if self.shared_text.text.contains(&format!("cluda_lib_{pyopencl}")) {
            format!("cluda_lib_{pyopencl}")
        } else {
            ty.c_name().into()
        }
    }
}

/// Arithmetic on the vector types that some code mentions, unless it has operators of its own.
fn vector_operators(scope: &Scope) -> String {
    let is_built_in = |name: &&String| {
        is_vector(name)
            && !name.starts_with("half")
            && !scope.defines(name)
            && !scope.local.contains(*name)
    };
    let types: BTreeSet<_> = scope.mentioned.iter().filter(is_built_in).collect();
    if types.is_empty() || scope.mentioned.contains("operator") {
        return String::new();
    }
    let types: String = types.iter().map(|name| format!("CLUDA_IS_VECTOR({name})\n")).collect();
    normalized(include_str!("library/vector_operators.hpp")).replace("VECTOR_TYPES\n", &types)
}
