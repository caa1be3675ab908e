//! Keeps generated names apart from users' names. Templates use plain names such as `least`, which a snippet may define
//! too, so in a kernel with snippets the generated ones get a prefix.

use super::prelude::HEADERS;
use crate::syntax::lexer::tokens;
use crate::syntax::scope::Scope;
use std::sync::LazyLock;

static VOCABULARY: LazyLock<Scope> = LazyLock::new(|| Scope::of(&HEADERS));

/// Puts a prefix on each macro, function and type that some text defines, wherever the text names it.
pub(crate) fn prefix_own_names(text: &str, prefix: &str) -> String {
    let scope = Scope::of(text);
    let is_own = |name: &str| {
        let is_reserved = ["cluda_", "CLUDA_", "__"].iter().any(|start| name.starts_with(start));
        // A macro of the vocabulary that a `(` follows looks like a declaration.
        scope.defines(name) && !is_reserved && !VOCABULARY.macros.contains(name)
    };
    let mut prefixed = String::new();
    let mut copied = 0;
    for token in tokens(text).iter().filter(|token| is_own(token.text)) {
        prefixed += &text[copied..token.at];
        prefixed += prefix;
        copied = token.at;
    }
    prefixed + &text[copied..]
}
