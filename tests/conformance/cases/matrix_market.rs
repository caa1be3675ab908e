//! The reader of the `solve` example, on files as different programs and editors write them.

#[path = "../../../array/examples/solve/matrix_market.rs"]
mod reader;

use super::prelude::*;
use fastrand::Rng;

cases! {
    Device: [any_layout_gives_the_same_matrix, lines_are_counted_whatever_their_ends],
}

const LINE_ENDS: [&str; 3] = ["\n", "\r\n", "\r"];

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

fn any_layout_gives_the_same_matrix(_: &Device) -> Outcome {
    let mut rng = Rng::with_seed(1);
    for _ in 0..500 {
        let (rows, columns) = (rng.u32(1..99), rng.u32(1..99));
        let entries: Vec<_> = (0..rng.usize(..9))
            .map(|_| (rng.u32(..rows), rng.u32(..columns), 200.0 * rng.f64() - 100.0))
            .collect();
        let mut lines = vec![
            "%%MatrixMarket matrix coordinate real general".to_owned(),
            format!("{rows} {columns} {}", entries.len()),
        ];
        for (row, column, value) in &entries {
            let value = match rng.bool() {
                true => value.to_string(),
                false => format!("{value:+e}").replace('e', pick(&mut rng, &["e", "E", "D"])),
            };
            lines.push(format!("{} {} {value}", row + 1, column + 1));
        }

        let matrix = reader::read(&write(&mut rng, &lines)[..])?;
        let read = (0..matrix.values.len())
            .map(|entry| (matrix.rows[entry], matrix.columns[entry], matrix.values[entry]));
        assert_eq!(matrix.shape, [rows as usize, columns as usize]);
        assert_eq!(read.collect::<Vec<_>>(), entries);
    }
    Ok(())
}

fn lines_are_counted_whatever_their_ends(_: &Device) -> Outcome {
    let text = "%%MatrixMarket matrix coordinate real general\n\n% comment\n2 2 1\n3 1 1\n";
    for line_end in LINE_ENDS {
        let error = reader::read(text.replace('\n', line_end).as_bytes()).err();
        assert_eq!(error.as_deref(), Some("line 5: the row is 3, not from 1 to 2"));
    }
    Ok(())
}
