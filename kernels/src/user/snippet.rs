//! Sees how a snippet of C uses its names.

use crate::ir::CType;
use crate::syntax::lexer::{Token, closing, is_identifier, tokens};
use crate::syntax::text::normalized;

/// One part of a user's kernel, such as its operation.
#[derive(Clone, Debug)]
pub struct Snippet {
    /// What errors call it.
    pub part: &'static str,
    pub(super) text: String,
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

const BRANCHES: [&str; 13] = [
    "if",
    "?",
    "&&",
    "||",
    "for",
    "while",
    "switch",
    "return",
    "goto",
    "continue",
    "break",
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

    /// Whether the text still needs `i` once these arrays are passed as their own elements.
    pub fn needs_index(&self, elements: &[&str]) -> bool {
        Self::new(self.part, &rewritten(&self.text, elements)).usage("i").is_used
    }
}

/// Some text as both back ends read it alike, with these arrays passed as their own elements.
///
/// `long` is made 64 bits wide, and OpenCL's vector literals become calls.
pub(super) fn rewritten(source: &str, elements: &[&str]) -> String {
    let tokens = tokens(source);
    let mut text = String::new();
    let (mut copied, mut at) = (0, 0);
    while at < tokens.len() {
        let Some((first, last, new)) = replacement(&tokens, at, elements) else {
            at += 1;
            continue;
        };
        text += &source[copied..tokens[first].at];
        text += &new;
        // Line ends stay as they were written, for the lines' numbers and for macros.
        let gaps = tokens[first..=last].windows(2).map(|pair| &source[pair[0].end()..pair[1].at]);
        text.extend(gaps.filter(|gap| gap.contains('\n')));
        copied = tokens[last].end();
        at = last + 1;
    }
    text + &source[copied..]
}

/// The first and last of some tokens to replace, from `at` on, and their new text.
fn replacement(
    tokens: &[Token<'_>],
    at: usize,
    elements: &[&str],
) -> Option<(usize, usize, String)> {
    let ahead = |steps: usize| text_at(tokens, Some(at + steps));
    let words =
        (0..).map(ahead).take_while(|word| ["unsigned", "signed", "long", "int"].contains(word));
    let integer: Vec<_> = words.collect();
    if integer.contains(&"long") {
        let name = if integer.contains(&"unsigned") { "ga_ulong" } else { "ga_long" };
        return Some((at, at + integer.len() - 1, name.into()));
    }
    let before = text_at(tokens, at.checked_sub(1));
    if elements.contains(&ahead(0)) && is_own_element(tokens, at) && ![".", "->"].contains(&before)
    {
        return Some((at + 1, at + 3, OWN_ELEMENT.into()));
    }
    // After a macro's name, as in `COMPLEX_CTR(float2)(0, 1)`, the same tokens are its argument.
    let is_cast = [ahead(0), ahead(2), ahead(3)] == ["(", ")", "("];
    let is_definition = text_at(tokens, at.checked_sub(2)) == "define";
    let is_argument = is_identifier(before) && before != "return" && !is_definition;
    (is_cast && !is_argument && is_vector(ahead(1)))
        .then(|| (at, at + 2, format!(" CLUDA_LITERAL({})", ahead(1))))
}

/// Whether a name is that of one of C's vector types.
pub(super) fn is_vector(name: &str) -> bool {
    matches!(CType::built_in(name), Some(CType::Known { lanes: 2.., .. }))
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
}
