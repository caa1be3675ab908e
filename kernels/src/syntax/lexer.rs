//! Cuts C into tokens and lines, finely enough to see directives and how names are used.
//!
//! The text must have been [`normalized`](super::text::normalized).

/// The words that both dialects keep for themselves, with spaces between them.
pub(crate) const KEYWORDS: &str = "auto bool break case char const continue default do double else enum extern false \
    float for goto if inline int long private register return short signed sizeof static struct switch true \
    typedef union unsigned void volatile while";

/// A name, a number, a literal or an operator, and where it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Token<'a> {
    pub(crate) text: &'a str,
    pub(crate) at: usize,
}

impl Token<'_> {
    pub(crate) fn end(&self) -> usize {
        self.at + self.text.len()
    }
}

/// A line as the preprocessor sees it: a comment or a backslash can carry it over line ends.
#[derive(Debug)]
pub(crate) struct Line<'a> {
    /// All of it, with its comments and its end.
    pub(crate) text: &'a str,
    pub(crate) tokens: Vec<Token<'a>>,
    /// Where it starts.
    at: usize,
}

impl<'a> Line<'a> {
    /// The word after the `#`, if the line is a directive.
    pub(crate) fn directive(&self) -> Option<&'a str> {
        match self.tokens[..] {
            [Token { text: "#", .. }] => Some(""),
            [Token { text: "#", .. }, name, ..] => Some(name.text),
            _ => None,
        }
    }

    /// The rest of the line, from one of its tokens on.
    pub(crate) fn text_from(&self, token: &Token<'_>) -> &'a str {
        &self.text[token.at - self.at..]
    }
}

const LONG_OPERATORS: [&str; 22] = [
    "<<=", ">>=", "==", "!=", "<=", ">=", "&&", "||", "++", "--", "+=", "-=", "*=", "/=", "%=",
    "&=", "|=", "^=", "->", "<<", ">>", "##",
];

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Whether some text is one name in C.
pub fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_numeric()) && text.chars().all(is_word)
}

/// The tokens of some text, without its comments. Whatever is left open runs to the end.
pub(crate) fn tokens(text: &str) -> Vec<Token<'_>> {
    lines(text).flat_map(|line| line.tokens).collect()
}

/// The lines of some text, which together are all of it.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at;
        let mut tokens = Vec::new();
        while let Some((piece, len)) = first_piece(&text[at..]) {
            if piece == Piece::Token {
                tokens.push(Token { text: &text[at..at + len], at });
            }
            at += len;
            if piece == Piece::LineEnd {
                break;
            }
        }
        (at > start).then(|| Line { text: &text[start..at], tokens, at: start })
    })
}

#[derive(PartialEq)]
enum Piece {
    Token,
    /// White space, a comment or a continuation.
    Gap,
    LineEnd,
}

/// What some text starts with, and its length.
fn first_piece(text: &str) -> Option<(Piece, usize)> {
    let first = text.chars().next()?;
    if let Some(len) = continuation_len(text) {
        return Some((Piece::Gap, len));
    }
    if let Some(len) = raw_string_len(text) {
        return Some((Piece::Token, len));
    }
    Some(match first {
        '\n' => (Piece::LineEnd, 1),
        '"' | '\'' => (Piece::Token, literal_len(text, first)),
        _ if text.starts_with("//") => (Piece::Gap, line_comment_len(text)),
        _ if text.starts_with("/*") => (Piece::Gap, len_through(text, 2, "*/")),
        _ if first.is_whitespace() => (Piece::Gap, first.len_utf8()),
        _ if is_word(first) => (Piece::Token, text.find(|c| !is_word(c)).unwrap_or(text.len())),
        _ => {
            let operator = LONG_OPERATORS.iter().find(|operator| text.starts_with(**operator));
            (Piece::Token, operator.map_or(first.len_utf8(), |operator| operator.len()))
        }
    })
}

/// The length through the first `end` that starts at `from` or later, or else of all the text.
fn len_through(text: &str, from: usize, end: &str) -> usize {
    text[from..].find(end).map_or(text.len(), |found| from + found + end.len())
}

/// The length of a backslash that ends its line. Compilers forgive blanks after it.
fn continuation_len(text: &str) -> Option<usize> {
    let rest = text.strip_prefix('\\')?.trim_start_matches([' ', '\t']).strip_prefix('\n')?;
    Some(text.len() - rest.len())
}

/// Whether the last line of some text goes on in the next.
pub(crate) fn is_continued(text: &str) -> bool {
    text.strip_suffix('\n').unwrap_or(text).trim_end_matches([' ', '\t']).ends_with('\\')
}

fn line_comment_len(text: &str) -> usize {
    let mut ends = text.match_indices('\n').map(|(at, _)| at);
    ends.find(|&end| !is_continued(&text[..=end])).unwrap_or(text.len())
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

/// The length of C++'s `R"tag(…)tag"`, in which CUDA's users write assembly of many lines.
fn raw_string_len(text: &str) -> Option<usize> {
    let rest = text.strip_prefix("R\"")?;
    let tag = &rest[..rest.find(|c| !is_word(c))?];
    let body = rest[tag.len()..].strip_prefix('(')?;
    Some(len_through(text, text.len() - body.len(), &format!("){tag}\"")))
}

/// The index of the token that closes the bracket at `open`.
pub(crate) fn closing(tokens: &[Token<'_>], open: usize) -> Option<usize> {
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
