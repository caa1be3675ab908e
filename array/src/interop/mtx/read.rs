//! Reads Matrix Market files, as they are found in the wild.
//!
//! The crates that read this format refuse Fortran's exponents, and do not say which line is at fault.

use super::lines::Lines;
use crate::{Complex, floats};
use cluda_kernels::ir::Type;
use encoding_rs_io::DecodeReaderBytesBuilder;
use smallvec::SmallVec;
use std::io::{BufRead, BufReader, Read};

/// The most rows or columns. Each takes memory, however short the file is.
const LONGEST_SIDE: usize = 1 << 28;
/// The most entries that a file may list. With their mirror images, they still have 32-bit indices.
const MOST_ENTRIES: usize = 1 << 30;

/// Entries whose indices count from zero.
pub(super) struct Triplets {
    pub(super) shape: [usize; 2],
    pub(super) rows: Vec<u32>,
    pub(super) columns: Vec<u32>,
    pub(super) ty: Type,
    /// The bytes of a value of that type for each entry.
    pub(super) values: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    /// The entries have no values, and stand for ones.
    Pattern,
    Real,
    Complex,
}

#[derive(Clone, Copy, PartialEq)]
enum Symmetry {
    General,
    Symmetric,
    Skew,
    Hermitian,
}

pub(super) struct Reader<R> {
    lines: Lines<R>,
    /// Whether the file has every value, a column at a time, and no indices.
    is_dense: bool,
    field: Field,
    symmetry: Symmetry,
}

/// Reads the banner of a file in UTF-8, or in UTF-16 with a byte-order mark. An error starts with the number of its line.
pub(super) fn open(input: impl Read) -> Result<Reader<impl BufRead>, String> {
    let decoded = DecodeReaderBytesBuilder::new().strip_bom(true).build(input);
    let mut lines = Lines::new(BufReader::new(decoded));
    let found = lines.next_text().and_then(|line| banner(&line.ok_or("the file is empty")?));
    let (is_dense, field, symmetry) = found.map_err(|cause| placed(&lines, &cause))?;
    Ok(Reader { lines, is_dense, field, symmetry })
}

fn placed<R>(lines: &Lines<R>, cause: &str) -> String {
    format!("line {}: {cause}", lines.number.max(1))
}

impl<R: BufRead> Reader<R> {
    pub(super) fn is_complex(&self) -> bool {
        self.field == Field::Complex
    }

    /// Reads the rest, as floats or complex numbers.
    pub(super) fn read(mut self, ty: Type) -> Result<Triplets, String> {
        self.read_entries(ty).map_err(|cause| placed(&self.lines, &cause))
    }

    /// The shape, and the number of entries that follow.
    fn read_size(&mut self) -> Result<([usize; 2], usize), String> {
        let line = self.lines.next_data()?.ok_or("the file ends before the matrix's size")?;
        let parse = |size: &str| size.parse().map_err(|_| format!("{size:.40?} is not a size"));
        let sizes = fields(&line, if self.is_dense { 2 } else { 3 }, "the size")?;
        let sizes = sizes.into_iter().map(parse).collect::<Result<Vec<usize>, _>>()?;
        let (rows, columns) = (sizes[0], sizes[1]);
        if rows.max(columns) > LONGEST_SIDE {
            return Err(format!("{rows} by {columns} is over the limit of {LONGEST_SIDE} a side"));
        }
        if self.symmetry != Symmetry::General && rows != columns {
            return Err(format!(
                "a matrix with a symmetry cannot have {rows} rows and {columns} columns"
            ));
        }
        let count = match self.symmetry {
            _ if !self.is_dense => sizes[2],
            Symmetry::General => rows * columns,
            Symmetry::Skew => rows * (rows + 1) / 2 - rows,
            Symmetry::Symmetric | Symmetry::Hermitian => rows * (rows + 1) / 2,
        };
        if count > MOST_ENTRIES {
            return Err(format!("{count} entries are over the limit of {MOST_ENTRIES}"));
        }
        Ok(([rows, columns], count))
    }

    fn read_entries(&mut self, ty: Type) -> Result<Triplets, String> {
        let (shape @ [rows, columns], count) = self.read_size()?;
        let Self { lines, is_dense, field, symmetry } = self;
        let mut matrix =
            Triplets { shape, rows: Vec::new(), columns: Vec::new(), ty, values: Vec::new() };
        let top = |column: usize| match symmetry {
            Symmetry::General => 0,
            Symmetry::Skew => column + 1,
            Symmetry::Symmetric | Symmetry::Hermitian => column,
        };
        let mut places =
            (0..columns).flat_map(|column| (top(column)..rows).map(move |row| [row, column]));
        let indices = if *is_dense { 0 } else { 2 };
        for done in 0..count {
            let line = lines
                .next_data()?
                .ok_or_else(|| format!("the file ends after {done} of its {count} entries"))?;
            let fields = fields(&line, indices + field.numbers(), "an entry")?;
            let [row, column] = match is_dense {
                true => places.next().unwrap_or_default(),
                false => [index(fields[0], rows, "row")?, index(fields[1], columns, "column")?],
            };
            let part = |at: usize, default| {
                fields.get(indices + at).map_or(Ok(default), |text| number(text, ty))
            };
            let value = Complex::new(part(0, 1.0)?, part(1, 0.0)?);
            let mirrored = symmetry.mirror(value);
            if row == column && mirrored.is_some_and(|mirrored| mirrored != value) {
                return Err(match symmetry {
                    Symmetry::Skew => "a skew-symmetric matrix has only zeros on its diagonal",
                    _ => "a Hermitian matrix has only real numbers on its diagonal",
                }
                .into());
            }
            if *is_dense && value == Complex::ZERO {
                continue;
            }
            matrix.push([row, column], value)?;
            if let Some(mirrored) = mirrored.filter(|_| row != column) {
                matrix.push([column, row], mirrored)?;
            }
        }
        match lines.next_data()? {
            Some(_) => {
                Err(format!("there are more entries than the {count} that the size promises"))
            }
            None => Ok(matrix),
        }
    }
}

impl Triplets {
    fn push(&mut self, [row, column]: [usize; 2], value: Complex<f64>) -> Result<(), String> {
        (self.rows.try_reserve(1).and(self.columns.try_reserve(1)))
            .and(self.values.try_reserve(self.ty.size()))
            .map_err(|_| "the host has no room for more entries")?;
        self.rows.push(row as u32);
        self.columns.push(column as u32);
        let real = self.ty.real();
        for part in &[value.re, value.im][..self.ty.size() / real.size()] {
            self.values.extend_from_slice(&floats::to_bytes(real, *part));
        }
        Ok(())
    }
}

impl Field {
    /// How many numbers a value is written as.
    fn numbers(self) -> usize {
        match self {
            Self::Pattern => 0,
            Self::Real => 1,
            Self::Complex => 2,
        }
    }
}

impl Symmetry {
    /// The entry across the diagonal, if the file leaves those out.
    fn mirror(self, value: Complex<f64>) -> Option<Complex<f64>> {
        match self {
            Self::General => None,
            Self::Symmetric => Some(value),
            Self::Skew => Some(-value),
            Self::Hermitian => Some(value.conj()),
        }
    }
}

fn banner(line: &str) -> Result<(bool, Field, Symmetry), String> {
    let line = line.trim().to_lowercase();
    let words: Vec<_> = line.trim_start_matches('%').split_whitespace().collect();
    let ["matrixmarket", "matrix", format, field, symmetry] = words[..] else {
        return Err(
            "a Matrix Market file starts like `%%MatrixMarket matrix coordinate real general`, and is not compressed"
                .into(),
        );
    };
    let is_dense = match format {
        "coordinate" => false,
        "array" => true,
        _ => return Err(format!("the format is {format:.40?}, not coordinate or array")),
    };
    let field = match field {
        "real" | "double" | "integer" => Field::Real,
        "complex" => Field::Complex,
        "pattern" if !is_dense => Field::Pattern,
        _ => {
            return Err(format!(
                "the values are {field:.40?}, not real, integer, complex or, with coordinates, pattern"
            ));
        }
    };
    let symmetry = match symmetry {
        "general" => Symmetry::General,
        "symmetric" => Symmetry::Symmetric,
        "skew-symmetric" => Symmetry::Skew,
        "hermitian" => Symmetry::Hermitian,
        _ => {
            return Err(format!(
                "the symmetry is {symmetry:.40?}, not general, symmetric, skew-symmetric or hermitian"
            ));
        }
    };
    Ok((is_dense, field, symmetry))
}

fn fields<'a>(line: &'a str, count: usize, what: &str) -> Result<SmallVec<[&'a str; 4]>, String> {
    let fields = SmallVec::from_iter(line.split_whitespace());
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
fn number(text: &str, ty: Type) -> Result<f64, String> {
    let fortran = || {
        let mut plain = text.replace(['d', 'D', 'q', 'Q', 'E'], "e");
        if let Some(sign) = plain.rfind(['+', '-']).filter(|&at| at > 0 && !plain.contains('e')) {
            plain.insert(sign, 'e');
        }
        plain.parse().ok()
    };
    let value = text.parse::<f64>().ok().or_else(fortran);
    value
        .filter(|&value| floats::nearest(ty.real(), value).is_finite())
        .ok_or_else(|| format!("the value {text:.40} is not a finite {}", ty.real().name()))
}
