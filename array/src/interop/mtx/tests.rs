//! The reader, on files as different programs and editors write them, and on malformed ones.

use super::read::{Triplets, open};
use cluda_kernels::ir::Type;
use fastrand::Rng;

const LINE_ENDS: [&str; 3] = ["\n", "\r\n", "\r"];

fn read(file: impl AsRef<[u8]>, ty: Type) -> Result<Triplets, String> {
    open(file.as_ref())?.read(ty)
}

/// The entries of a file, each with `N` parts.
fn entries<const N: usize>(matrix: &Triplets) -> Vec<(u32, u32, [f64; N])> {
    let parts: Vec<f64> = bytemuck::pod_collect_to_vec(&matrix.values);
    let entry = |at: usize| (matrix.rows[at], matrix.columns[at], parts.as_chunks().0[at]);
    (0..matrix.rows.len()).map(entry).collect()
}

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

/// A file of these lines, with random gaps, comments, line ends and encoding.
fn write(rng: &mut Rng, lines: &[String]) -> Vec<u8> {
    let mut text = String::new();
    for line in lines {
        text += pick(rng, &["", "", "  "]);
        text += &line.replace(' ', pick(rng, &[" ", "   ", "\t"]));
        text += pick(rng, &["\n", "\n", " \n", "\n\n", "\n% Größe 3 3\n"]);
    }
    let text = if rng.bool() { text.trim_end() } else { &text };
    let text = text.replace('\n', pick(rng, &LINE_ENDS));
    let marked = format!("\u{feff}{text}");
    match rng.u8(..4) {
        0 => text.into_bytes(),
        1 => marked.into_bytes(),
        2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    }
}

#[test]
fn any_layout_gives_the_same_matrix() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..500 {
        let (rows, columns) = (rng.u32(1..99), rng.u32(1..99));
        let written: Vec<_> = (0..rng.usize(..9))
            .map(|_| (rng.u32(..rows), rng.u32(..columns), [200.0 * rng.f64() - 100.0]))
            .collect();
        let mut lines = vec![
            "%%MatrixMarket matrix coordinate real general".to_owned(),
            format!("{rows} {columns} {}", written.len()),
        ];
        for (row, column, [value]) in &written {
            let value = match rng.bool() {
                true => value.to_string(),
                false => format!("{value:+e}").replace('e', pick(&mut rng, &["e", "E", "D"])),
            };
            lines.push(format!("{} {} {value}", row + 1, column + 1));
        }

        let matrix = read(write(&mut rng, &lines), Type::F64).unwrap();
        assert_eq!((matrix.shape, entries(&matrix)), ([rows as usize, columns as usize], written));
    }
}

#[test]
fn lines_are_counted_whatever_their_ends() {
    let text = "%%MatrixMarket matrix coordinate real general\n\n% comment\n2 2 1\n3 1 1\n";
    for line_end in LINE_ENDS {
        let error = read(text.replace('\n', line_end), Type::F64).err();
        assert_eq!(error.as_deref(), Some("line 5: the row is 3, not from 1 to 2"));
    }
}

#[test]
fn each_symmetry_fills_in_the_other_half() {
    for (text, expected) in [
        ("coordinate complex hermitian\n2 2 1\n2 1 1 2", [(1, 0, [1.0, 2.0]), (0, 1, [1.0, -2.0])]),
        ("coordinate complex symmetric\n2 2 1\n2 1 1 2", [(1, 0, [1.0, 2.0]), (0, 1, [1.0, 2.0])]),
        ("Array Integer Skew-Symmetric\n2 2\n3", [(1, 0, [3.0, 0.0]), (0, 1, [-3.0, 0.0])]),
        ("coordinate pattern symmetric\n2 2 1\n1 2", [(0, 1, [1.0, 0.0]), (1, 0, [1.0, 0.0])]),
        (
            "array real general\n2 2\n0\n10.0-1\n+.3q1 % a remark\n0",
            [(1, 0, [1.0, 0.0]), (0, 1, [3.0, 0.0])],
        ),
    ] {
        let matrix = read(format!("%%MatrixMarket matrix {text}"), Type::C64).unwrap();
        assert_eq!(entries(&matrix), expected, "{text}");
    }
}

#[test]
fn an_error_names_the_line_at_fault() {
    let real = "%%MatrixMarket matrix coordinate real general\n% comment\n";
    let hermitian = real.replace("real general", "complex hermitian");
    for (text, expected) in [
        (String::new(), "line 1: the file is empty"),
        ("1 1 1\n".into(), "line 1: a Matrix Market file starts"),
        (real.replace("real", "octonion"), "line 1: the values are \"octonion\""),
        (format!("{real}2 2 -1"), "line 3: \"-1\" is not a size"),
        (format!("{real}2 300000000 0"), "line 3: 2 by 300000000 is over the limit"),
        (format!("{real}2 2 4000000000"), "line 3: 4000000000 entries are over the limit"),
        (
            format!("{real}2 2 1000000000\n1 1 1\n\n"),
            "line 5: the file ends after 1 of its 1000000000 entries",
        ),
        (format!("{real}2 2 2\n1 1 1\n0 2 1"), "line 5: the row is 0, not from 1 to 2"),
        (format!("{real}2 2 1\n1 3 1"), "line 4: the column is 3"),
        (format!("{real}2 2 1\n1 1"), "line 4: an entry has 3 numbers, not 2"),
        (format!("{real}2 2 1\n1 1 1,5"), "line 4: the value 1,5 is not"),
        (format!("{real}2 2 1\n1 1 1e39"), "line 4: the value 1e39 is not a finite f32"),
        (format!("{real}2 2 1\n1 1 1\n2 2 1"), "line 5: there are more entries"),
        (format!("{real}{}", "1".repeat(2 << 20)), "line 3: it is over 1048576 bytes long"),
        (format!("{hermitian}2 3 0"), "line 3: a matrix with a symmetry cannot have 2 rows"),
        (format!("{hermitian}2 2 1\n1 1 1 1"), "line 4: a Hermitian matrix has only real numbers"),
    ] {
        let error = read(text, Type::C32).err().unwrap_or_default();
        assert!(error.starts_with(expected), "{expected:?} does not start: {error}");
    }
}
