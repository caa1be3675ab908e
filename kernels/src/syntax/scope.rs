//! Finds which names some C mentions and which it defines, from the tokens around each.
//!
//! It expands no macro and follows every branch of a conditional, so it errs towards seeing a definition.

use super::lexer::{KEYWORDS, Token, closing, is_identifier, lines};
use std::collections::HashSet;

type Names = HashSet<String>;

/// The names in some text.
#[derive(Clone, Debug, Default)]
pub(crate) struct Scope {
    pub(crate) mentioned: Names,
    /// Those that a `(` follows somewhere.
    pub(crate) called: Names,
    pub(crate) macros: Names,
    /// The macros that take no parameters.
    pub(crate) constants: Names,
    /// What macros' bodies mention, apart from their parameters.
    pub(crate) in_macros: Names,
    /// The functions, types and variables of the whole file.
    pub(crate) declared: Names,
    /// The names after `struct` that a body follows.
    pub(crate) tags: Names,
    /// Variables, parameters and fields.
    pub(crate) local: Names,
    /// How the names start and end that macros declare by pasting tokens.
    pasted: Vec<(String, String)>,
    /// Whether a macro pastes tokens, so that it may mention any name.
    pub(crate) pastes: bool,
}

/// Words after which a name is used, not declared.
const BEFORE_A_USE: [&str; 8] =
    ["return", "else", "case", "do", "const", "volatile", "namespace", "defined"];
/// What can follow the name in a declaration.
const AFTER_A_DECLARATOR: [&str; 7] = ["(", ";", "=", ",", "[", "{", "__attribute__"];

fn text_at<'a>(tokens: &[Token<'a>], at: Option<usize>) -> &'a str {
    at.and_then(|at| tokens.get(at)).map_or("", |token| token.text)
}

/// Whether the token before a name could be the end of its type.
fn follows_a_type(tokens: &[Token<'_>], at: usize) -> bool {
    let before = text_at(tokens, at.checked_sub(1));
    let is_pasted = text_at(tokens, at.checked_sub(2)) == "##";
    before == "}" || is_pasted || (is_identifier(before) && !BEFORE_A_USE.contains(&before))
}

impl Scope {
    pub(crate) fn of(text: &str) -> Self {
        let mut scope = Self::default();
        let mut code = Vec::new();
        for line in lines(text) {
            match line.directive() {
                None => code.extend(line.tokens),
                Some("define") => scope.add_macro(&line.tokens[2..]),
                Some(_) => {}
            }
        }
        scope.add_mentions(&code);
        scope.add_declarations(&code);
        scope.declared.retain(|name| !KEYWORDS.split(' ').any(|keyword| keyword == name));
        scope
    }

    /// Whether it has a macro or a declaration of this name for the whole file.
    pub(crate) fn defines(&self, name: &str) -> bool {
        self.macros.contains(name) || self.declared.contains(name) || self.tags.contains(name)
    }

    /// Whether a macro might declare this name by pasting tokens.
    pub(crate) fn may_paste(&self, name: &str) -> bool {
        self.pasted.iter().any(|(start, end)| name.starts_with(start) && name.ends_with(end))
    }

    fn add_mentions(&mut self, tokens: &[Token<'_>]) {
        for (at, token) in tokens.iter().enumerate().filter(|(_, token)| is_identifier(token.text))
        {
            let (before, after) =
                (text_at(tokens, at.checked_sub(1)), text_at(tokens, Some(at + 1)));
            self.mentioned.insert(token.text.into());
            if after == "(" {
                self.called.insert(token.text.into());
            }
            let is_field = [".", "->"].contains(&before);
            let is_declared = follows_a_type(tokens, at) && [";", ",", ")", "["].contains(&after);
            if is_field || is_declared || after == "=" {
                self.local.insert(token.text.into());
            }
        }
    }

    /// Reads what follows `#define`.
    fn add_macro(&mut self, tokens: &[Token<'_>]) {
        let [name, rest @ ..] = tokens else { return };
        self.macros.insert(name.text.into());
        let (parameters, body) = match rest.first() {
            Some(open) if open.text == "(" && open.at == name.end() => {
                rest.split_at(closing(rest, 0).map_or(rest.len(), |close| close + 1))
            }
            _ => {
                self.constants.insert(name.text.into());
                (&[][..], rest)
            }
        };
        let is_parameter = |word: &str| parameters.iter().any(|token| token.text == word);
        self.add_mentions(body);
        for (at, token) in body.iter().enumerate().filter(|(_, token)| is_identifier(token.text)) {
            if !is_parameter(token.text) && ![".", "->"].contains(&text_at(body, at.checked_sub(1)))
            {
                self.in_macros.insert(token.text.into());
            }
            let mut last = at;
            while text_at(body, Some(last + 1)) == "##" {
                self.pastes = true;
                last += 2;
            }
            // The macro may be used outside any function.
            if follows_a_type(body, at) && ["(", ";"].contains(&text_at(body, Some(last + 1))) {
                let fixed = |at| Some(text_at(body, Some(at))).filter(|word| !is_parameter(word));
                match (fixed(at), fixed(last)) {
                    (None, None) => {}
                    _ if last == at => drop(self.declared.insert(token.text.into())),
                    (start, end) => {
                        self.pasted.push((start.unwrap_or("").into(), end.unwrap_or("").into()))
                    }
                }
            }
        }
    }

    fn add_declarations(&mut self, tokens: &[Token<'_>]) {
        let mut at = 0;
        let mut is_in_initializer = false;
        while let Some(token) = tokens.get(at) {
            let before = |steps| text_at(tokens, at.checked_sub(steps));
            let after = text_at(tokens, Some(at + 1));
            match token.text {
                // What `extern "C"` or a namespace holds counts as the file's.
                "{" if before(2) == "extern" || [before(1), before(2)].contains(&"namespace") => {}
                "(" | "[" | "{" => {
                    let close = closing(tokens, at).unwrap_or(tokens.len());
                    if token.text == "(" && self.macros.contains(before(1)) {
                        // A macro may declare the function that it is given the name of.
                        let given = tokens[at..close].iter().map(|token| token.text.to_owned());
                        self.declared.extend(given.filter(|name| self.called.contains(name)));
                    }
                    is_in_initializer &= token.text != "{";
                    at = close;
                }
                "=" => is_in_initializer = true,
                ";" | "," => is_in_initializer = false,
                name if is_identifier(name) && !is_in_initializer => {
                    if before(1) == "struct" && after == "{" {
                        self.tags.insert(name.into());
                    } else if AFTER_A_DECLARATOR.contains(&after)
                        && [before(1), before(2)] != ["namespace", "using"]
                    {
                        self.declared.insert(name.into());
                    }
                }
                _ => {}
            }
            at += 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn definitions_are_told_from_uses() {
        let scope = Scope::of(
            "#define A(x) (x + used(y))\n#define B 1\ntypedef struct C { used z; } D, *E; typedef struct { int z; } K;
             extern \"C\" { used F(used p) { used inner = used(p); } }
             using namespace used; __constant used G[2] = {used(1)}, H = used(2);
             #define MAKE(T) T I(T v) { return used(v); } typedef T J;
#define SLEEP asm volatile(\"\");",
        );
        for name in "A B C D E F G H I J K".split(' ') {
            assert!(scope.defines(name), "{name}");
        }
        for name in "used inner p x y z T struct volatile".split(' ') {
            assert!(scope.mentioned.contains(name) && !scope.defines(name), "{name}");
        }
        assert_eq!(["x", "y"].map(|name| scope.in_macros.contains(name)), [false, true]);
    }

    #[test]
    fn a_pasted_declaration_matches_by_its_fixed_ends() {
        let scope =
            Scope::of("#define M(T) typedef T##2 c##T##_t; T T##_mul(T a) { return T##_new(a); }");
        let matches =
            ["cfloat_t", "cfloat_mul", "cfloat_new", "int8_t"].map(|name| scope.may_paste(name));
        assert_eq!(matches, [true, true, false, false]);
    }
}
