//! What a kernel's text says of it, which CUDA's compiler does not.

use crate::syntax::lexer::{Line, Token, closing, is_identifier, lines};

/// The head of a kernel's definition.
#[derive(Debug, Default)]
pub struct Declaration {
    /// The names of its parameters.
    pub names: Vec<String>,
    /// The names of those that are CUDA's texture objects.
    pub textures: Vec<String>,
    /// Whether it has `REQD_WG_SIZE`.
    pub requires_group: bool,
}

/// Finds a kernel's declaration in a flattened program, unless a macro writes it.
pub fn declaration_of(source: &str, kernel: &str) -> Option<Declaration> {
    let (directives, code): (Vec<_>, Vec<_>) =
        lines(source).partition(|line| line.directive().is_some());
    let tokens: Vec<_> = code.into_iter().flat_map(|line| line.tokens).collect();
    let name = kernel.split('<').next()?.rsplit("::").next()?.trim();
    let (open, close) = (1..tokens.len())
        .filter(|&at| tokens[at - 1].text == name && tokens[at].text == "(")
        .filter_map(|open| Some((open, closing(&tokens, open)?)))
        .find(|&(_, close)| tokens.get(close + 1).is_some_and(|next| next.text == "{"))?;

    let list =
        tokens[open + 1..close].split(|token| token.text == "GA_DECL_SHARED_PARAM").next()?;
    let mut qualifiers =
        tokens[..open].iter().rev().take_while(|token| ![";", "}"].contains(&token.text));
    let mut depth = 0;
    let parameters = Vec::from_iter(list.split(|token| {
        depth += i32::from(token.text == "(") - i32::from(token.text == ")");
        depth == 0 && token.text == ","
    }));
    let is_texture =
        |token: &Token<'_>| ["cudaTextureObject_t", "CUtexObject"].contains(&token.text);
    let textures = parameters.iter().copied().filter(|parameter| parameter.iter().any(is_texture));
    Some(Declaration {
        names: parameters.iter().copied().filter_map(parameter_name).collect(),
        textures: textures.filter_map(parameter_name).collect(),
        requires_group: qualifiers.any(|token| requires_group(token.text, &directives)),
    })
}

/// The last name before a parameter's lengths or its default value.
fn parameter_name(parameter: &[Token<'_>]) -> Option<String> {
    let declarator = parameter.split(|token| ["[", "="].contains(&token.text)).next()?;
    declarator.iter().rfind(|token| is_identifier(token.text)).map(|token| token.text.into())
}

/// Whether a word is `REQD_WG_SIZE`, or a macro that has it.
fn requires_group(word: &str, directives: &[Line<'_>]) -> bool {
    const REQUIREMENT: &str = "REQD_WG_SIZE";
    let defines_it = |line: &Line<'_>| match &line.tokens[..] {
        [_, Token { text: "define", .. }, name, body @ ..] => {
            name.text == word && body.iter().any(|token| token.text == REQUIREMENT)
        }
        _ => false,
    };
    word == REQUIREMENT || directives.iter().any(defines_it)
}
