//! The language of templates, and the parts that any template can include.
//!
//! A copy of the source may have CRLF line ends, which `include_str!` keeps. So every file's text is [`normalized`].

use crate::syntax::text::normalized;
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, UndefinedBehavior, Value};
use std::error::Error;
use std::sync::LazyLock;

macro_rules! parts {
    ($($name:literal)*) => {
        fn part(name: &str) -> Option<&'static str> {
            match name {
                $($name => Some(include_str!($name)),)*
                _ => None,
            }
        }
    };
}

parts! {
    "entry.cl" "operands.cl" "vectors.cl"
    "blocks/columns.cl" "blocks/each_point.cl"
    "blocks/lanes.cl" "blocks/local_memory.cl" "blocks/lone_entry.cl" "blocks/look_back.cl"
    "blocks/prefetch.cl" "blocks/runs.cl" "blocks/staging.cl"
    "blocks/state.cl" "blocks/state_type.cl" "blocks/status.cl" "blocks/status_access.cl"
    "blocks/striped_tile.cl" "blocks/subgroup_barrier.cl" "blocks/subgroup_sum.cl"
    "blocks/tiles.cl" "blocks/transfer.cl" "blocks/walk.cl" "blocks/wide_sums.cl"
    "functions/bessel.cl" "functions/complex.cl" "functions/convolution.cl"
    "functions/extremes.cl" "functions/float.cl"
    "functions/half.cl" "functions/integer.cl"
    "functions/elementary/angles.cl" "functions/elementary/exponentials.cl"
    "functions/elementary/floats.cl" "functions/elementary/logarithms.cl"
    "vocabulary/atomics.h" "vocabulary/random.h"
}

/// A Jinja environment whose delimiters do not occur in C: `${value}` for an expression, `% for` at the start of a line
/// or `<%% for %%>` within one for a statement, and `<%# #%>` for a comment.
pub(crate) fn environment() -> Environment<'static> {
    let syntax = SyntaxConfig::builder()
        .variable_delimiters("${", "}")
        .block_delimiters("<%%", "%%>")
        .comment_delimiters("<%#", "#%>")
        .line_statement_prefix("%")
        .keep_trailing_newline(true)
        .build()
        .expect("the delimiters are distinct");
    let mut environment = Environment::new();
    environment.set_syntax(syntax);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment
}

static BUILT_IN: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = environment();
    environment.set_loader(|name| Ok(part(name).map(normalized)));
    environment
});

/// Fills in one of this crate's own templates.
pub(crate) fn render_built_in(name: &str, template: &str, context: &Value) -> String {
    BUILT_IN.render_named_str(name, &normalized(template), context).unwrap_or_else(|error| {
        let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
        panic!("a built-in template is broken: {:#}", causes.last().unwrap_or(&error))
    })
}
