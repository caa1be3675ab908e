//! Reads a snippet's argument list, such as `float a, const float *x`.

use crate::ir::CType;
use crate::syntax::lexer::{is_identifier, tokens};
use crate::syntax::text::normalized;

/// One entry of an argument list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declared {
    /// Its name.
    pub name: String,
    /// Its type, or its elements', in one canonical spelling. It may name a record.
    pub type_name: String,
    /// Whether it is a pointer.
    pub is_array: bool,
    /// Whether it is a scalar, or a pointer to `const`.
    pub is_const: bool,
}

const IGNORED: [&str; 8] = [
    "GLOBAL_MEM",
    "GLOBAL_MEM_ARG",
    "__global",
    "global",
    "restrict",
    "__restrict",
    "__restrict__",
    "volatile",
];
const INTEGER_WORDS: [&str; 6] = ["signed", "unsigned", "char", "short", "int", "long"];

/// Parses an argument list, which may be empty.
pub fn parse_parameters(list: &str) -> Result<Vec<Declared>, String> {
    let list = normalized(list);
    let tokens: Vec<_> = tokens(&list).into_iter().map(|token| token.text).collect();
    let mut all: Vec<Declared> = Vec::new();
    if tokens.is_empty() {
        return Ok(all);
    }
    for (number, entry) in
        (1..).zip(tokens.strip_suffix(&[","]).unwrap_or(&tokens).split(|token| *token == ","))
    {
        let failed = |why: String| {
            format!("entry {number} of the argument list, `{}`, {why}", entry.join(" "))
        };
        let declared = parse_entry(entry).map_err(failed)?;
        if declared.name == "i" {
            return Err(failed("has a name that the kernel defines: `i` is the index".into()));
        }
        if all.iter().any(|earlier| earlier.name == declared.name) {
            return Err(failed("repeats a name".into()));
        }
        all.push(declared);
    }
    Ok(all)
}

fn parse_entry(entry: &[&str]) -> Result<Declared, String> {
    // PyCUDA's complex types are the only ones whose names have several tokens.
    let mut entry = entry.to_vec();
    for (part, whole) in
        [("float", "pycuda::complex<float>"), ("double", "pycuda::complex<double>")]
    {
        let spelled = ["pycuda", ":", ":", "complex", "<", part, ">"];
        if let Some(at) = entry.windows(spelled.len()).position(|tokens| tokens == spelled) {
            entry.splice(at..at + spelled.len(), [whole]);
        }
    }
    if let Some(stray) = entry
        .iter()
        .find(|token| **token != "*" && !token.starts_with("pycuda::") && !is_identifier(token))
    {
        return Err(format!("has a stray `{stray}`: write `type name` or `type *name`"));
    }
    let stars = entry.iter().filter(|token| **token == "*").count();
    let points_to_const =
        entry.iter().take_while(|token| **token != "*").any(|token| *token == "const");
    let mut words: Vec<_> =
        entry.iter().copied().filter(|word| !IGNORED.contains(word) && *word != "const").collect();
    let is_type = |word: &str| INTEGER_WORDS.contains(&word) || CType::built_in(word).is_some();
    let name =
        words.pop().filter(|name| is_identifier(name) && !is_type(name)).ok_or("has no name")?;
    if stars > 1 || (stars == 1 && words.pop() != Some("*")) {
        return Err("is neither a value nor a plain pointer".into());
    }
    let type_name = match words[..] {
        [] => return Err("needs both a type and a name".into()),
        _ if words.iter().all(|word| INTEGER_WORDS.contains(word)) => {
            integer_type(&words).ok_or("has no such type")?
        }
        [word] | ["struct", word] => word.into(),
        _ => return Err("has more than one type: is a comma missing?".into()),
    };
    Ok(Declared {
        name: name.into(),
        type_name,
        is_array: stars == 1,
        is_const: stars == 0 || points_to_const,
    })
}

/// OpenCL's one-word name for one of C's many spellings of an integer type.
fn integer_type(words: &[&str]) -> Option<String> {
    let mut size: Vec<_> = words.iter().copied().filter(|word| !word.ends_with("signed")).collect();
    let signs = words.len() - size.len();
    size.sort_unstable();
    let base = match size[..] {
        ["char"] if signs == 1 && words.contains(&"signed") => return Some("signed char".into()),
        ["char"] => "char",
        ["short"] | ["int", "short"] => "short",
        [] | ["int"] => "int",
        ["long"] | ["int", "long"] | ["long", "long"] | ["int", "long", "long"] => "long",
        _ => return None,
    };
    (signs <= 1).then(|| format!("{}{base}", if words.contains(&"unsigned") { "u" } else { "" }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pyopencl_lists_are_read() {
        let list = "unsigned a, __global const float * restrict x, // why\n long unsigned int *const y, struct P p,";
        let read: Vec<_> = (parse_parameters(list).unwrap().into_iter())
            .map(|entry| {
                format!("{} {} {} {}", entry.type_name, entry.name, entry.is_array, entry.is_const)
            })
            .collect();
        assert_eq!(
            read,
            ["uint a false true", "float x true true", "ulong y true false", "P p false true"]
        );
    }

    #[test]
    fn errors_name_the_entry_and_the_cause() {
        for (list, cause) in [
            (",", "entry 1 of the argument list, ``, has no name"),
            ("float *x,, int y", "entry 2"),
            ("float *", "has no name"),
            ("unsigned int", "has no name"),
            ("x", "needs both a type and a name"),
            ("float **x", "neither a value nor a plain pointer"),
            ("float x[3]", "stray `[`"),
            ("float x float y", "is a comma missing?"),
            ("short long x", "no such type"),
            ("int x, int x", "repeats a name"),
            ("int i", "a name that the kernel defines"),
        ] {
            let error = parse_parameters(list).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
