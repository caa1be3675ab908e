//! Cuts C into tokens, finely enough to see how names are used.

/// A name, a number, a literal or an operator, and where it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Token<'a> {
    pub(super) text: &'a str,
    pub(super) at: usize,
}

const LONG_OPERATORS: [&str; 21] = [
    "<<=", ">>=", "==", "!=", "<=", ">=", "&&", "||", "++", "--", "+=", "-=", "*=", "/=", "%=",
    "&=", "|=", "^=", "->", "<<", ">>",
];

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Whether some text is one name in C.
pub fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_word)
}

/// The tokens of some text, without its comments. Whatever is left open runs to the end.
pub(super) fn tokens(text: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut at) = (Vec::new(), 0);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let through =
            |end: &str| rest[2..].find(end).map_or(rest.len(), |found| 2 + found + end.len());
        let (len, is_token) = match first {
            _ if rest.starts_with("//") => (through("\n"), false),
            _ if rest.starts_with("/*") => (through("*/"), false),
            _ if first.is_whitespace() => (first.len_utf8(), false),
            _ if is_word(first) => (rest.find(|c| !is_word(c)).unwrap_or(rest.len()), true),
            '"' | '\'' => (literal_len(rest, first), true),
            _ => (
                LONG_OPERATORS
                    .iter()
                    .find(|op| rest.starts_with(**op))
                    .map_or(first.len_utf8(), |op| op.len()),
                true,
            ),
        };
        tokens.extend(is_token.then(|| Token { text: &rest[..len], at }));
        at += len;
    }
    tokens
}

fn literal_len(text: &str, quote: char) -> usize {
    let mut chars = text.char_indices().skip(1);
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' => drop(chars.next()),
            '\n' => return at,
            _ if c == quote => return at + 1,
            _ => {}
        }
    }
    text.len()
}

/// The index of the token that closes the bracket at `open`.
pub(super) fn closing(tokens: &[Token<'_>], open: usize) -> Option<usize> {
    let mut depth = 0;
    (open..tokens.len()).find(|&index| {
        match tokens[index].text {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth -= 1,
            _ => {}
        }
        depth == 0
    })
}
