//! Sees how a snippet of C uses its names, and wraps it as a routine.

use super::lexer::{Token, closing, is_identifier, lines, tokens};
use super::text::normalized;
use crate::ir::{Passing, Routine, RoutineParameter, Type};
use std::hash::{DefaultHasher, Hash, Hasher};

/// One part of a user's kernel, such as its operation.
#[derive(Clone, Debug)]
pub struct Snippet {
    /// What errors call it.
    pub part: &'static str,
    text: String,
}

/// How a snippet uses a name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// It appears.
    pub is_used: bool,
    /// It appears other than as `name[i]`, or its address is taken.
    pub is_indexed_freely: bool,
    /// Its first use may be skipped.
    pub is_conditional: bool,
    /// An element of it is plainly assigned to.
    pub is_written: bool,
    /// Its one use is `name[i] = …`, so its old value does not matter.
    pub is_only_assigned: bool,
}

/// What `[i]` becomes for an array that is passed as a pointer to its one element.
pub(super) const OWN_ELEMENT: &str = "[CLUDA_OWN_ELEMENT]";

const BRANCHES: [&str; 11] = [
    "if",
    "?",
    "&&",
    "||",
    "for",
    "while",
    "switch",
    "return",
    "goto",
    "#",
    "PYOPENCL_ELWISE_CONTINUE",
];
const ASSIGNMENTS: [&str; 13] =
    ["=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", "++", "--"];

fn text_at<'a>(tokens: &[Token<'a>], index: Option<usize>) -> &'a str {
    index.and_then(|index| tokens.get(index)).map_or("", |token| token.text)
}

/// The places where a name stands for itself, and not for a field.
fn uses<'t>(tokens: &'t [Token<'_>], name: &'t str) -> impl Iterator<Item = usize> + 't {
    (0..tokens.len()).filter(move |&at| {
        tokens[at].text == name && ![".", "->"].contains(&text_at(tokens, at.checked_sub(1)))
    })
}

fn is_own_element(tokens: &[Token<'_>], at: usize) -> bool {
    (1..=3).map(|ahead| text_at(tokens, Some(at + ahead))).eq(["[", "i", "]"])
}

fn takes_address(tokens: &[Token<'_>], at: usize) -> bool {
    let Some(before) = (0..at).rfind(|&index| tokens[index].text != "(") else { return false };
    let operand = text_at(tokens, before.checked_sub(1));
    // After `)` it could follow a cast, so only `]`, a name or a number shows that it is an "and".
    tokens[before].text == "&"
        && operand != "]"
        && (operand == "return" || !operand.starts_with(|c: char| c.is_alphanumeric() || c == '_'))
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

impl Snippet {
    /// A part with this text.
    pub fn new(part: &'static str, text: &str) -> Self {
        Self { part, text: normalized(text) }
    }

    /// How the text uses a name.
    pub fn usage(&self, name: &str) -> Usage {
        let tokens = tokens(&self.text);
        let declares_i = uses(&tokens, "i").any(|at| {
            let before = text_at(&tokens, at.checked_sub(1));
            is_identifier(before) && before != "return" && before != "else"
        });
        let is_written = |at: usize| {
            let after = closing(&tokens, at + 1).filter(|_| text_at(&tokens, Some(at + 1)) == "[");
            let is_dereferenced = text_at(&tokens, at.checked_sub(1)) == "*";
            after.is_some_and(|end| {
                !is_dereferenced && ASSIGNMENTS.contains(&text_at(&tokens, Some(end + 1)))
            })
        };
        let Some(first) = uses(&tokens, name).next() else { return Usage::default() };
        Usage {
            is_used: true,
            is_indexed_freely: declares_i
                || uses(&tokens, name)
                    .any(|at| !is_own_element(&tokens, at) || takes_address(&tokens, at)),
            is_conditional: tokens[..first].iter().any(|token| BRANCHES.contains(&token.text)),
            is_written: uses(&tokens, name).any(is_written),
            is_only_assigned: uses(&tokens, name).count() == 1
                && is_own_element(&tokens, first)
                && ["", ";", "{"].contains(&text_at(&tokens, first.checked_sub(1)))
                && text_at(&tokens, Some(first + 4)) == "=",
        }
    }

    /// Whether the text defines macros, which might hide a branch in a snippet that uses them.
    pub fn has_macros(&self) -> bool {
        lines(&self.text).any(|line| line.directive() == Some("define"))
    }

    /// Whether a name appears in a macro of this text, through which any snippet might use it.
    pub fn has_macro_using(&self, name: &str) -> bool {
        lines(&self.text).filter(|line| line.directive() == Some("define")).any(|line| {
            // These are `#`, `define`, the macro's name, perhaps its parameters, and its body.
            let tokens = line.tokens;
            let has_parameters =
                tokens.get(3).is_some_and(|open| open.text == "(" && open.at == tokens[2].end());
            let body = if has_parameters { closing(&tokens, 3).unwrap_or(tokens.len()) } else { 3 };
            uses(&tokens, name).next().is_some_and(|at| at >= body)
        })
    }

    /// Whether the text still needs `i` once these arrays are passed as their own elements.
    pub fn needs_index(&self, elements: &[&str]) -> bool {
        Self::new(self.part, &self.rewritten(elements)).usage("i").is_used
    }

    /// The text with `long` made 64 bits wide, and with these arrays passed as their own elements.
    pub(super) fn rewritten(&self, elements: &[&str]) -> String {
        let tokens = tokens(&self.text);
        let (mut text, mut copied, mut at) = (String::new(), 0, 0);
        while at < tokens.len() {
            let run = tokens[at..]
                .iter()
                .take_while(|token| ["unsigned", "signed", "long", "int"].contains(&token.text));
            let run: Vec<_> = run.map(|token| token.text).collect();
            let is_element = elements.contains(&tokens[at].text)
                && is_own_element(&tokens, at)
                && uses(&tokens, tokens[at].text).any(|own| own == at);
            let (first, last, new) = if run.contains(&"long") {
                (
                    at,
                    at + run.len() - 1,
                    if run.contains(&"unsigned") { "ga_ulong" } else { "ga_long" },
                )
            } else if is_element {
                (at + 1, at + 3, OWN_ELEMENT)
            } else {
                at += 1;
                continue;
            };
            text += &self.text[copied..tokens[first].at];
            text += new;
            // Line ends stay as they were written, for the lines' numbers and for macros.
            let gaps =
                tokens[first..=last].windows(2).map(|pair| &self.text[pair[0].end()..pair[1].at]);
            text.extend(gaps.filter(|gap| gap.contains('\n')));
            copied = tokens[last].end();
            at = last + 1;
        }
        text + &self.text[copied..]
    }

    /// The text, under a directive that makes the compiler count its lines as this part's.
    fn placed(&self, elements: &[&str]) -> String {
        format!("\n#line 1 \"{}\"\n{}\n", self.part, self.rewritten(elements))
    }

    /// Wraps it as an expression of the type `result`, or else as statements. `types` are others that it names.
    pub fn to_routine(
        &self,
        preamble: &Snippet,
        parameters: Vec<RoutineParameter>,
        result: Option<Type>,
        types: &[Type],
    ) -> Routine {
        let declare = |parameter: &RoutineParameter| {
            let (name, ty) = (&parameter.name, parameter.ty.c_name());
            let constness = if parameter.is_writable { "" } else { "const " };
            match parameter.passing {
                Passing::Value => format!("const {ty} {name}"),
                Passing::Cell => format!("{constness}{ty}* const {name}"),
                Passing::Element | Passing::Pointer => {
                    format!("GLOBAL_MEM {constness}{ty}* const {name}")
                }
            }
        };
        let own = parameters
            .iter()
            .filter(|parameter| matches!(parameter.passing, Passing::Cell | Passing::Element));
        let own: Vec<_> = own.map(|parameter| parameter.name.as_str()).collect();
        let body = self.placed(&own);
        let name = format!("user_{}", self.part);
        let list = parameters.iter().map(declare).collect::<Vec<_>>().join(", ");
        let definition = match result {
            Some(Type::Bool) => format!("CLUDA_FUNCTION bool {name}({list}) {{ return{body}; }}\n"),
            Some(ty) => {
                format!("CLUDA_FUNCTION {} {name}({list}) {{ return{body}; }}\n", ty.c_name())
            }
            None => format!("CLUDA_FUNCTION void {name}({list}) {{ {{{body}; }} }}\n"),
        };
        let preamble = preamble.placed(&[]);
        let types: Vec<_> = types
            .iter()
            .copied()
            .chain(parameters.iter().map(|parameter| parameter.ty))
            .chain(result)
            .collect();
        let mut hasher = DefaultHasher::new();
        (&preamble, &definition, &types).hash(&mut hasher);
        let in_memory = parameters
            .iter()
            .any(|parameter| matches!(parameter.passing, Passing::Element | Passing::Pointer));
        let is_arithmetic = !in_memory
            && tokens(&preamble).len() <= 4
            && is_arithmetic(&body.replace(OWN_ELEMENT, ""));
        let weight = (tokens(&body).len() + tokens(&preamble).len()) / 4;
        Routine {
            digest: hasher.finish(),
            name,
            parameters,
            has_value: result.is_some(),
            is_arithmetic,
            preamble,
            definition,
            types,
            weight,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usage_tells_plain_elements_from_the_rest() {
        let usage = |text| {
            let Usage { is_used, is_indexed_freely, is_conditional, is_written, .. } =
                Snippet::new("operation", text).usage("x");
            [is_used, is_indexed_freely, is_conditional, is_written].map(u8::from)
        };
        assert_eq!(usage("y[i] = p.x + xx /* x[0] */"), [0, 0, 0, 0]);
        assert_eq!(usage("y[i] = x [ i ] == 1 & x[i]"), [1, 0, 0, 0]);
        assert_eq!(usage("if (a) x[i] += 1"), [1, 0, 1, 1]);
        assert_eq!(usage("x[k[i]] = 0"), [1, 1, 0, 1]);
        assert_eq!(usage("f((int*)&(x[i]))"), [1, 1, 0, 0]);
        assert_eq!(usage("for (int i = 0; i < 3; i++) s += x[i]"), [1, 1, 1, 0]);
    }

    #[test]
    fn a_macros_own_parameters_are_not_the_kernels() {
        let preamble = Snippet::new(
            "preamble",
            "#define TWICE(x) (2 * x)\n#define NEXT \\\n (y[i + 1])\nint z;",
        );
        assert_eq!(
            ["x", "y", "z"].map(|name| preamble.has_macro_using(name)),
            [false, true, false]
        );
    }
}
