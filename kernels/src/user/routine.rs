//! Wraps a snippet as a function that generated code calls.
//!
//! The snippet is the body of an inner function, whose parameters have the user's names and types. An outer one,
//! which generated code knows, converts to and from those.

use super::preamble::Preamble;
use super::snippet::{OWN_ELEMENT, Snippet, rewritten};
use crate::emit::render_built_in;
use crate::ir::{Passing, Routine, RoutineParameter, Type};
use crate::syntax::lexer::{is_identifier, tokens};
use minijinja::{Value, context};
use std::hash::{DefaultHasher, Hash, Hasher};

impl Snippet {
    /// Wraps it as an expression of the type `result`, or else as statements. `types` are others that it names.
    pub fn to_routine(
        &self,
        preamble: &Preamble,
        parameters: Vec<RoutineParameter>,
        result: Option<Type>,
        types: &[Type],
    ) -> Routine {
        let own = parameters
            .iter()
            .filter(|parameter| matches!(parameter.passing, Passing::Cell | Passing::Element));
        let body =
            rewritten(&self.text, &Vec::from_iter(own.map(|parameter| parameter.name.as_str())));
        let name = format!("cluda_user_{}", self.part);
        let returned = |ty| match ty {
            // Any value but zero is true, which a byte would not keep.
            Type::Bool => context! { generated => "bool", user => "bool" },
            _ => context! { generated => ty.c_name(), user => preamble.c_type(ty) },
        };
        let context = context! {
            name => name.as_str(),
            body => body.as_str(),
            part => self.part,
            result => result.map(returned),
            parameters => Vec::from_iter(parameters.iter().map(describe)),
        };
        let text = render_built_in("routine.cl", include_str!("routine.cl"), &context);
        let (declaration, definition) = text.split_at(text.find('\n').map_or(0, |end| end + 1));

        let mut types = types.to_vec();
        types.extend(parameters.iter().map(|parameter| parameter.ty).chain(result));
        let mut hasher = DefaultHasher::new();
        (&preamble.shared_text, &text, &types).hash(&mut hasher);
        let in_memory = parameters
            .iter()
            .any(|parameter| matches!(parameter.passing, Passing::Element | Passing::Pointer));
        let plain = format!(";{}", body.replace(OWN_ELEMENT, ""));
        Routine {
            digest: hasher.finish(),
            name,
            parameters,
            has_value: result.is_some(),
            is_arithmetic: !in_memory
                && preamble.len == 0
                && !preamble.has_macros()
                && is_arithmetic(&plain),
            shared_text: preamble.shared_text.clone(),
            declaration: declaration.into(),
            definition: definition.into(),
            types,
            weight: 2 + (tokens(&body).len() + preamble.len) / 4,
        }
    }
}

/// What the template needs to know of a parameter.
fn describe(parameter: &RoutineParameter) -> Value {
    let is_value = parameter.passing == Passing::Value;
    let in_memory = matches!(parameter.passing, Passing::Element | Passing::Pointer);
    context! {
        name => parameter.name.as_str(),
        generated => parameter.ty.c_name(),
        user => parameter.c_type.as_str(),
        before => [if in_memory { "GLOBAL_MEM " } else { "" }, if parameter.is_writable { "" } else { "const " }].concat(),
        after => if is_value { "" } else { "* const" },
        is_value,
        in_memory,
        is_writable => parameter.is_writable,
    }
}

/// Whether some statements have no call, loop, division or pointer.
fn is_arithmetic(text: &str) -> bool {
    const RISKY: [&str; 12] = [
        "[",
        "->",
        "/",
        "/=",
        "%",
        "%=",
        "for",
        "while",
        "goto",
        "return",
        "asm",
        "PYOPENCL_ELWISE_CONTINUE",
    ];
    tokens(text).windows(2).all(|pair| {
        let (first, second) = (pair[0].text, pair[1].text);
        let is_call = is_identifier(first) && first != "if" && second == "(";
        let is_pointer_cast = first == "*" && second == ")";
        !RISKY.contains(&second) && !is_call && !is_pointer_cast
    })
}
