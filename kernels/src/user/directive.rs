//! The preprocessor's directives that matter for putting includes in place.

use crate::syntax::lexer::{Line, Token, tokens};

#[derive(Debug, PartialEq)]
pub(super) enum Directive<'a> {
    /// `#include "name"` or `#include <name>`, and whatever follows it on its line.
    Include {
        name: &'a str,
        after: &'a str,
    },
    /// An include that only the compiler can follow, such as one of a macro.
    OtherInclude,
    /// `#pragma once`.
    Once,
    /// `#line`, with the next line's number and perhaps a file's name in its quotes.
    Line {
        number: usize,
        label: Option<&'a str>,
    },
    /// The start of a conditional.
    If,
    /// The start of another of its branches.
    Else,
    EndIf,
}

impl<'a> Directive<'a> {
    /// The directive on a line, if it has one of these.
    pub(super) fn on(line: &Line<'a>) -> Option<Self> {
        let name = line.directive()?;
        Some(match (name, line.tokens.get(2..)?) {
            ("include", [open, ..]) => include(line.text_from(open)).unwrap_or(Self::OtherInclude),
            ("include_next" | "import", _) => Self::OtherInclude,
            ("pragma", [Token { text: "once", .. }]) => Self::Once,
            ("line", [number, rest @ ..]) => Self::Line {
                number: number.text.parse().ok()?,
                label: rest.first().map(|label| label.text),
            },
            ("if" | "ifdef" | "ifndef", _) => Self::If,
            ("else" | "elif" | "elifdef" | "elifndef", _) => Self::Else,
            ("endif", _) => Self::EndIf,
            _ => return None,
        })
    }
}

/// Reads what follows `#include`. A file's name is not made of tokens: it may have `\` or `//` in it.
fn include(text: &str) -> Option<Directive<'_>> {
    let (name, after) = match text.split_at_checked(1)? {
        ("\"", rest) => rest.split_once('"')?,
        ("<", rest) => rest.split_once('>')?,
        _ => return None,
    };
    let after = if tokens(after).is_empty() { "" } else { after };
    Some(Directive::Include { name, after })
}
