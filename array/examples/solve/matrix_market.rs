//! Reads real matrices from Matrix Market files, as they are found in the wild.
//!
//! The crates that read this format refuse Fortran's exponents, and do not say which line is at fault.

use encoding_rs_io::DecodeReaderBytesBuilder;
use std::io::{BufRead, BufReader, Read};

/// The format allows 1024 bytes, which some writers' comments pass.
const LONGEST_LINE: usize = 1 << 20;

/// Entries whose indices count from zero.
#[derive(Default)]
pub struct Triplets {
    pub shape: [usize; 2],
    pub rows: Vec<u32>,
    pub columns: Vec<u32>,
    pub values: Vec<f64>,
}

struct Header {
    /// Whether the file has every value, a column at a time, and no indices.
    is_dense: bool,
    has_values: bool,
    /// What an entry is multiplied by to give the one across the diagonal, if the file leaves those out.
    mirror: Option<f64>,
}

struct Lines<R> {
    input: R,
    number: usize,
    bytes: Vec<u8>,
    /// Whether the last line ended in CR, so that an LF now is the rest of that end.
    follows_cr: bool,
}

impl<R: BufRead> Lines<R> {
    /// Reads a line that ends in LF, CRLF or CR into `bytes`, and says whether there was one.
    fn read_line(&mut self) -> Result<bool, String> {
        self.bytes.clear();
        for byte in (&mut self.input).bytes() {
            let byte = byte.map_err(|cause| cause.to_string())?;
            let follows_cr = std::mem::replace(&mut self.follows_cr, byte == b'\r');
            match byte {
                b'\n' if follows_cr => {}
                b'\n' | b'\r' => return Ok(true),
                _ => self.bytes.push(byte),
            }
            if self.bytes.len() > LONGEST_LINE {
                break;
            }
        }
        Ok(!self.bytes.is_empty())
    }

    /// The next line that is not blank, without its comment. A banner is not a comment.
    fn next(&mut self, is_banner: bool) -> Result<Option<String>, String> {
        while self.read_line()? {
            self.number += 1;
            if self.bytes.len() > LONGEST_LINE {
                return Err(format!("it is over {LONGEST_LINE} bytes long"));
            }
            let line = String::from_utf8_lossy(&self.bytes);
            let line = if is_banner { &line } else { line.split('%').next().unwrap_or_default() };
            if !line.trim().is_empty() {
                return Ok(Some(line.trim().to_lowercase()));
            }
        }
        Ok(None)
    }
}

/// Reads UTF-8, or UTF-16 with a byte-order mark. An error starts with the number of its line.
pub fn read(input: impl Read) -> Result<Triplets, String> {
    let input = BufReader::new(DecodeReaderBytesBuilder::new().strip_bom(true).build(input));
    let mut lines = Lines { input, number: 0, bytes: Vec::new(), follows_cr: false };
    read_lines(&mut lines).map_err(|cause| format!("line {}: {cause}", lines.number.max(1)))
}

fn read_lines(lines: &mut Lines<impl BufRead>) -> Result<Triplets, String> {
    let header = header(&lines.next(true)?.ok_or("the file is empty")?)?;
    let sizes = lines.next(false)?.ok_or("the file ends before the matrix's size")?;
    let sizes = fields(&sizes, if header.is_dense { 2 } else { 3 }, "the size")?;
    let sizes = sizes.iter().map(|size| {
        size.parse::<u32>().map_err(|_| format!("{size:.40?} is not a size below 2^32"))
    });
    let sizes = sizes.map(|size| Ok(size? as usize)).collect::<Result<Vec<_>, String>>()?;
    let mut matrix = Triplets { shape: [sizes[0], sizes[1]], ..Triplets::default() };
    let [rows, columns] = matrix.shape;
    if header.mirror.is_some() && rows != columns {
        return Err(format!(
            "a matrix with a symmetry cannot have {rows} rows and {columns} columns"
        ));
    }

    let is_skew = header.mirror == Some(-1.0);
    let top = |column| header.mirror.map_or(0, |_| column + usize::from(is_skew));
    let mut places =
        (0..columns).flat_map(|column| (top(column)..rows).map(move |row| [row, column]));
    let count = match header.mirror {
        _ if !header.is_dense => sizes[2],
        None => rows * columns,
        Some(_) => rows * (rows + 1) / 2 - if is_skew { rows } else { 0 },
    };
    for done in 0..count {
        let line = lines
            .next(false)?
            .ok_or_else(|| format!("the file ends after {done} of its {count} entries"))?;
        let fields = fields(
            &line,
            2 * usize::from(!header.is_dense) + usize::from(header.has_values),
            "an entry",
        )?;
        let [row, column] = match header.is_dense {
            true => places.next().unwrap_or_default(),
            false => [index(fields[0], rows, "row")?, index(fields[1], columns, "column")?],
        };
        let value = if header.has_values { number(fields[fields.len() - 1])? } else { 1.0 };
        if is_skew && row == column && value != 0.0 {
            return Err("a skew-symmetric matrix has only zeros on its diagonal".into());
        }
        let mirrored =
            header.mirror.filter(|_| row != column).map(|sign| (column, row, sign * value));
        for (row, column, value) in [(row, column, value)].into_iter().chain(mirrored) {
            matrix.rows.push(row as u32);
            matrix.columns.push(column as u32);
            matrix.values.push(value);
        }
    }
    match lines.next(false)? {
        Some(_) => Err(format!("there are more entries than the {count} that the size promises")),
        None => Ok(matrix),
    }
}

fn header(line: &str) -> Result<Header, String> {
    let words: Vec<_> = line.trim_start_matches('%').split_whitespace().collect();
    let ["matrixmarket", "matrix", format, field, symmetry] = words[..] else {
        return Err(
            "a Matrix Market file starts like `%%MatrixMarket matrix coordinate real general`"
                .into(),
        );
    };
    let is_dense = match format {
        "coordinate" => false,
        "array" => true,
        _ => return Err(format!("the format is {format:.40?}, not coordinate or array")),
    };
    let has_values = match field {
        "real" | "double" | "integer" => true,
        "pattern" if !is_dense => false,
        _ => {
            return Err(format!(
                "the values are {field:.40?}, not real, integer or, with coordinates, pattern"
            ));
        }
    };
    let mirror = match symmetry {
        "general" => None,
        "symmetric" | "hermitian" => Some(1.0),
        "skew-symmetric" => Some(-1.0),
        _ => {
            return Err(format!(
                "the symmetry is {symmetry:.40?}, not general, symmetric or skew-symmetric"
            ));
        }
    };
    Ok(Header { is_dense, has_values, mirror })
}

fn fields<'a>(line: &'a str, count: usize, what: &str) -> Result<Vec<&'a str>, String> {
    let fields: Vec<_> = line.split_whitespace().collect();
    if fields.len() == count {
        Ok(fields)
    } else {
        Err(format!("{what} has {count} numbers, not {}", fields.len()))
    }
}

fn index(text: &str, len: usize, what: &str) -> Result<usize, String> {
    let index = text.parse::<usize>().ok().filter(|index| (1..=len).contains(index));
    index
        .map(|index| index - 1)
        .ok_or_else(|| format!("the {what} is {text:.40}, not from 1 to {len}"))
}

/// Fortran writes 1500 as `1.5D+03` or `1.5Q3`, and leaves the letter out of `1.5-100`.
fn number(text: &str) -> Result<f64, String> {
    let fortran = || {
        let mut plain = text.replace(['d', 'q'], "e");
        if let Some(sign) = plain.rfind(['+', '-']).filter(|&at| at > 0 && !plain.contains('e')) {
            plain.insert(sign, 'e');
        }
        plain.parse().ok()
    };
    let value = text.parse::<f64>().ok().or_else(fortran).filter(|value| value.is_finite());
    value.ok_or_else(|| format!("the value {text:.40} is not a finite number"))
}
