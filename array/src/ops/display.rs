//! Prints arrays in NumPy's style.

use super::transfer;
use super::value::Value;
use crate::Result;
use crate::term::Storage;
use cluda_kernels::ir::{Family, Type};
use std::fmt;

/// Arrays with more elements than this show only their edges.
const THRESHOLD: usize = 1000;
/// The elements that are then shown at each end of an axis.
const EDGE: usize = 3;
const LINE_WIDTH: usize = 75;
const PRECISION: usize = 8;

/// Waits for the elements, and prints them, or the reason why it cannot.
pub(crate) fn print(storage: &Storage, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    // `fmt::Error` would make `to_string` panic, and has no room for the cause.
    let text = render(storage, f).unwrap_or_else(|error| format!("<{error}>"));
    f.write_str(&text)
}

fn render(storage: &Storage, f: &fmt::Formatter<'_>) -> Result<String> {
    let layout = storage.layout();
    if layout.len() == 0 {
        return Ok("[]".into());
    }
    let elides = layout.len() > THRESHOLD && !f.alternate();
    let shown = if elides { layout.edges(EDGE) } else { layout.clone() };
    let (ty, bytes) = (storage.ty(), transfer::to_bytes(&storage.with_layout(shown))?);
    let precision = f.precision().unwrap_or(PRECISION);
    let debug = |element| format!("{:?}", Value::from_bytes(ty, element));
    let mut words = match ty.family() {
        Family::Half | Family::Float => floats(&widen(ty, &bytes), ty, precision, ""),
        Family::Complex => complexes(&widen(ty.real(), &bytes), ty.real(), precision),
        _ => bytes.chunks(ty.size()).map(debug).collect(),
    };
    pad_left(&mut words);
    let mut text = String::new();
    nest(
        &mut text,
        layout.shape(),
        0,
        elides.then_some(EDGE),
        &mut words.iter().map(String::as_str),
    );
    Ok(text)
}

/// Writes the brackets and lines of the axes from `depth` on. With an `edge`, `words` has only so many elements from each
/// end of a long axis.
fn nest<'w>(
    text: &mut String,
    shape: &[usize],
    depth: usize,
    edge: Option<usize>,
    words: &mut impl Iterator<Item = &'w str>,
) {
    let Some(&extent) = shape.get(depth) else { return text.extend(words.next()) };
    let (inner, indent) = (shape.len() - depth - 1, " ".repeat(depth + 1));
    let gap = edge.filter(|edge| extent > 2 * edge);
    text.push('[');
    for place in 0..gap.map_or(extent, |edge| 2 * edge + 1) {
        let is_gap = gap == Some(place);
        if inner == 0 {
            let word = if is_gap { "..." } else { words.next().unwrap_or_default() };
            let column = text.len() - text.rfind('\n').map_or(0, |at| at + 1);
            if place > 0 && column + 1 + word.len() > LINE_WIDTH - shape.len().min(LINE_WIDTH) {
                text.truncate(text.trim_end_matches(' ').len());
                *text += &format!("\n{indent}");
            } else if place > 0 {
                text.push(' ');
            }
            text.push_str(word);
            continue;
        }
        if place > 0 {
            *text += &("\n".repeat(inner) + &indent);
        }
        if is_gap { text.push_str("...") } else { nest(text, shape, depth + 1, edge, words) }
    }
    text.push(']');
}

/// The values in the bytes of some real floats.
fn widen(ty: Type, bytes: &[u8]) -> Vec<f64> {
    bytes.chunks(ty.size()).map(|float| crate::floats::from_bytes(ty, float)).collect()
}

/// The parts of a finite float's text.
struct Digits {
    /// With the sign.
    whole: String,
    fraction: String,
    exponent: i32,
}

/// Floats in one notation, each with the fewest digits that identify it, padded to line up.
fn floats(values: &[f64], ty: Type, precision: usize, plus: &str) -> Vec<String> {
    let narrow = |value| crate::floats::nearest(ty, value);
    let sizes =
        values.iter().map(|value| value.abs()).filter(|size| size.is_finite() && *size > 0.0);
    let (least, most) =
        sizes.fold((f64::INFINITY, 0.0f64), |(a, b), size| (a.min(size), b.max(size)));
    let scientific = most >= 1e8 || least < narrow(1e-4) || most / least > 1000.0;

    let split = |value: f64| {
        let write = |digits: usize| {
            if scientific { format!("{value:.digits$e}") } else { format!("{value:.digits$}") }
        };
        let exact = |text: &String| text.parse().is_ok_and(|read| narrow(read) == value);
        let text = (0..precision).map(write).find(exact).unwrap_or_else(|| write(precision));
        let (number, exponent) = text.split_once('e').unwrap_or((&text, "0"));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let sign = if value.is_sign_negative() { "" } else { plus };
        Digits {
            whole: format!("{sign}{whole}"),
            fraction: fraction.trim_end_matches('0').to_owned(),
            exponent: exponent.parse().unwrap_or(0),
        }
    };
    let parts: Vec<_> =
        values.iter().map(|&value| value.is_finite().then(|| split(value))).collect();
    let digits = parts.iter().flatten().map(|part| part.fraction.len()).max().unwrap_or(0);
    let exponent_width =
        3 + usize::from(parts.iter().flatten().any(|part| part.exponent.abs() >= 100));
    let write = |(value, parts): (&f64, Option<Digits>)| match parts {
        Some(Digits { whole, fraction, exponent }) if scientific => {
            format!("{whole}.{fraction:0<digits$}e{exponent:+0exponent_width$}")
        }
        Some(Digits { whole, fraction, .. }) => format!("{whole}.{fraction:<digits$}"),
        None if value.is_nan() => format!("{plus}nan"),
        None => format!("{}inf", if *value < 0.0 { "-" } else { plus }),
    };
    values.iter().zip(parts).map(write).collect()
}

fn complexes(parts: &[f64], ty: Type, precision: usize) -> Vec<String> {
    let column = |first, plus| {
        let values: Vec<_> = parts.iter().copied().skip(first).step_by(2).collect();
        let mut words = floats(&values, ty, precision, plus);
        pad_left(&mut words);
        words
    };
    let join = |(re, im): (String, String)| {
        let digits = im.trim_end();
        format!("{re}{digits}j{}", &im[digits.len()..])
    };
    column(0, "").into_iter().zip(column(1, "+")).map(join).collect()
}

fn pad_left(words: &mut [String]) {
    let width = words.iter().map(String::len).max().unwrap_or(0);
    words.iter_mut().for_each(|word| *word = format!("{word:>width$}"));
}
