//! Counts a file's lines, words and bytes, and the length of its longest line, on the configured
//! device: `wc FILE`.
//!
//! As for the Unix command, lines are counted by their newlines, and a word is a run of bytes other
//! than space, tab, newline, vertical tab, form feed and carriage return. A length is in bytes,
//! without the newline. The file goes through the device in pieces, so it can be of any size.

use cluda::prelude::*;
use std::{error::Error, fs::File, io::Read, process::ExitCode, time::Instant};

/// The largest piece. Each of its bytes takes one of the device's, and four for its line's start.
const PIECE_BYTES: u64 = 16 << 20;

#[derive(Default)]
struct Counts {
    lines: u64,
    words: u64,
    bytes: u64,
    longest: u64,
    /// The length so far of the line that the last piece ended in.
    open_line: u64,
    /// Whether the last piece ended within a word.
    open_word: bool,
}

fn is_space<'a>(byte: &ArrayView<'a, u8>) -> Expr<'a, bool> {
    byte.eq(b' ') | (byte.ge(b'\t') & byte.le(b'\r'))
}

impl Counts {
    fn add(&mut self, device: &Device, piece: &[u8]) -> cluda::Result<()> {
        // One more byte goes in front, to stand for the end of the last piece.
        let mut text =
            Array::full(device, [1 + piece.len()], if self.open_word { b'x' } else { b' ' })?;
        text.slice_mut(s![1..])?.copy_from_slice(piece)?;
        let (byte, before) = (text.slice(s![1..])?, text.slice(s![..-1])?);
        let index = Expr::<u32>::coordinate(device, [piece.len()], 0);
        let len = piece.len() as u32;

        // Each of these is one pass over the bytes, and all are enqueued before any is waited for.
        let newline = byte.eq(b'\n');
        let lines = newline.count_nonzero()?;
        let words = (is_space(&before) & !is_space(&byte)).count_nonzero()?;
        let first_end = newline.if_else(&index, len).min()?;
        let line_start = newline.if_else(&index + 1, 0).cummax(0)?;
        let longest = (&index + 1 - &line_start).max()?;
        let open_word = !is_space(&byte.slice(s![-1])?).eval()?.item()?;

        let lines = lines.item()?;
        let first_line = self.open_line + u64::from(first_end.item()?);
        let last_line = len - line_start.slice(s![-1])?.item()?;
        *self = Self {
            lines: self.lines + lines,
            words: self.words + words.item()?,
            bytes: self.bytes + u64::from(len),
            longest: self.longest.max(first_line).max(longest.item()?.into()),
            open_line: if lines == 0 { first_line } else { last_line.into() },
            open_word,
        };
        Ok(())
    }
}

/// The bytes a second after the first piece, if there were enough to tell.
fn steady_rate(ends: &[Instant], piece_bytes: u64) -> Option<f64> {
    let (first, later) = ends.split_first()?;
    let seconds = later.last()?.duration_since(*first).as_secs_f64();
    let bytes = later.len() as u64 * piece_bytes;
    (bytes >= PIECE_BYTES).then(|| bytes as f64 / seconds)
}

fn run() -> Result<(), Box<dyn Error>> {
    let [path] = &std::env::args_os().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: wc FILE".into());
    };
    let cannot_read = |cause| format!("cannot read {}: {cause}", path.display());
    let file = File::open(path).map_err(cannot_read)?;
    let device = Device::from_config()?;
    let room = device.memory_usage().limit.min(device.info().max_allocation_bytes);
    let piece_bytes = (room / 8).clamp(1, PIECE_BYTES);

    let start = Instant::now();
    let (mut counts, mut piece) = (Counts::default(), Vec::new());
    // When each full piece was done. The first waits for the compiler, and so may a shorter last one.
    let mut ends = Vec::new();
    while (&file).take(piece_bytes).read_to_end(&mut piece).map_err(cannot_read)? > 0 {
        counts.add(&device, &piece)?;
        if piece.len() as u64 == piece_bytes {
            ends.push(Instant::now());
        }
        piece.clear();
    }
    let Counts { lines, words, bytes, longest, .. } = counts;
    println!("{lines} {words} {bytes} {longest}");
    eprintln!("{device}: {:.2} s, with compiling", start.elapsed().as_secs_f64());
    if let Some(rate) = steady_rate(&ends, piece_bytes) {
        eprintln!("{:.0} MB/s once compiled, with reading", rate / 1e6);
    }
    Ok(())
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("wc: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
