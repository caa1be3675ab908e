//! NumPy's `.npy` files. `ndarray-npy` reads and writes the header, and the elements are plain bytes.

use crate::api::for_readers;
use crate::error::error;
use crate::files::write_whole;
use crate::layout::Layout;
use crate::term::Storage;
use crate::{Array, Element, Order, Queue, Result, ops};
use cluda_kernels::ir::{Family, Type};
use ndarray_npy::npy::header::{self, Header};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

/// NumPy's own limit.
const MAX_HEADER_BYTES: usize = 10_000;
/// Elements go through the host in pieces of this size.
const PIECE_BYTES: usize = 16 << 20;

impl<T: Element> Array<T> {
    /// Loads a `.npy` file whose elements are of this type, in either order and either byte order.
    /// `bf16` is the two raw bytes (`V2`) that NumPy writes for it.
    ///
    /// # Errors
    /// If the file cannot be read, holds another type, or is shorter than its header says.
    pub fn load_npy(on: impl Into<Queue>, path: impl AsRef<Path>) -> Result<Self> {
        load(on.into(), T::TYPE, path.as_ref()).map(Self::new)
    }
}

macro_rules! save_npy {
    ($_view:lifetime) => {
        /// Waits for the elements, and saves them as a `.npy` file. A file that is already there is
        /// replaced only once the new one is whole.
        ///
        /// # Errors
        /// If the file cannot be written.
        #[track_caller]
        pub fn save_npy(&self, path: impl AsRef<Path>) -> Result<()> {
            save(&self.storage, path.as_ref())
        }
    };
}

for_readers!(save_npy);

/// NumPy's name for a type, without the byte order.
fn type_code(ty: Type) -> String {
    let kind = match ty.family() {
        Family::Bool => 'b',
        Family::Signed => 'i',
        Family::Unsigned => 'u',
        Family::Complex => 'c',
        Family::Float => 'f',
        _ if ty == Type::F16 => 'f',
        _ => 'V',
    };
    format!("{kind}{}", ty.size())
}

fn load(queue: Queue, ty: Type, path: &Path) -> Result<Storage> {
    let failed = |cause: String| error!(File, "cannot load {}: {cause}", path.display());
    let failed_reading = |cause: io::Error| match cause.kind() {
        io::ErrorKind::UnexpectedEof => failed("it is cut short".into()),
        _ => failed(cause.to_string()),
    };
    let mut file = File::open(path).map_err(failed_reading)?;
    let text = read_header(&mut file).map_err(failed_reading)?;
    let header = parse_header(&text).map_err(failed)?;

    let (descriptor, wanted) =
        (header.type_descriptor.as_string().map_or("", String::as_str), type_code(ty));
    if descriptor.trim_start_matches(['<', '>', '|', '=']) != wanted {
        return Err(failed(format!(
            "its elements are {descriptor:?}, but {} is {wanted:?}",
            ty.name()
        )));
    }
    let order = if header.layout.is_fortran() { Order::F } else { Order::C };
    let layout =
        Layout::contiguous(&header.shape, order).map_err(|cause| failed(cause.to_string()))?;
    let needed = layout.len() as u128 * ty.size() as u128;

    // The data must be seen to be there before memory is allocated for it. A pipe has no size to ask.
    let metadata = file.metadata().map_err(failed_reading)?;
    let (mut data, held): (Box<dyn Read>, u64) = if metadata.is_file() {
        (Box::new(file), metadata.len().saturating_sub(text.len() as u64))
    } else {
        let mut piped = Vec::new();
        let held = file.take(u64::try_from(needed).unwrap_or(u64::MAX)).read_to_end(&mut piped);
        (Box::new(io::Cursor::new(piped)), held.map_err(failed_reading)? as u64)
    };
    if u128::from(held) < needed {
        let shape = &header.shape;
        return Err(failed(format!(
            "it is cut short: the shape {shape:?} needs {needed} bytes, and it has {held}"
        )));
    }

    let storage = Storage::uninit_with(&queue, ty, &header.shape, order, None)?;
    let needed = storage.byte_len();
    let mut buffer = vec![0; needed.min(PIECE_BYTES)];
    for offset in (0..needed).step_by(PIECE_BYTES) {
        let piece = &mut buffer[..PIECE_BYTES.min(needed - offset)];
        data.read_exact(piece).map_err(failed_reading)?;
        if descriptor.starts_with('>') {
            piece.chunks_exact_mut(ty.real().size()).for_each(<[u8]>::reverse);
        }
        storage.queue().write((storage.allocation(), offset), piece)?;
    }
    Ok(storage)
}

/// All that comes before the elements. The parser would allocate whatever length the file claims.
fn read_header(file: &mut File) -> io::Result<Vec<u8>> {
    // Enough for the magic string, the version and either size of length. No header is shorter.
    let mut text = Vec::new();
    file.take(12).read_to_end(&mut text)?;
    let end = match text[..] {
        [0x93, b'N', b'U', b'M', b'P', b'Y', 1, _, a, b, _, _] => {
            10 + usize::from(u16::from_le_bytes([a, b]))
        }
        [0x93, b'N', b'U', b'M', b'P', b'Y', _, _, a, b, c, d] => {
            12 + u32::from_le_bytes([a, b, c, d]) as usize
        }
        [] => return Err(io::Error::other("it is empty")),
        [0x93, ..] if text.len() < 12 => return Err(io::ErrorKind::UnexpectedEof.into()),
        [b'P', b'K', ..] => {
            return Err(io::Error::other("it is an archive, not a .npy file: unzip it first"));
        }
        _ => return Err(io::Error::other("it is not a .npy file")),
    };
    if end > MAX_HEADER_BYTES {
        return Err(io::Error::other(format!(
            "its header has {end} bytes, over the limit of {MAX_HEADER_BYTES}"
        )));
    }
    text.resize(end.max(12), 0);
    file.read_exact(&mut text[12..])?;
    Ok(text)
}

fn parse_header(text: &[u8]) -> Result<Header, String> {
    // A plain array has one dictionary and one tuple. The parser takes exponential time over nesting.
    if text[10..].iter().filter(|byte| b"{([".contains(byte)).count() > 3 {
        return Err("its elements are records, or its header is nested too deeply".into());
    }
    // Python 2 wrote long integers as `2L`. A blank in its place keeps the header's length.
    let mut text = text.to_vec();
    for at in 11..text.len() {
        if text[at] == b'L' && text[at - 1].is_ascii_digit() {
            text[at] = b' ';
        }
    }
    Header::from_reader(&mut &text[..]).map_err(|cause| format!("its header is malformed: {cause}"))
}

fn save(storage: &Storage, path: &Path) -> Result<()> {
    let own = storage.layout();
    let (layout, in_order) = if own.is_contiguous(Order::F) && !own.is_contiguous(Order::C) {
        (header::Layout::Fortran, own.transposed())
    } else {
        (header::Layout::Standard, own.clone())
    };
    let data = ops::transfer::to_bytes(&storage.with_layout(in_order))?;
    write_file(path, storage.ty(), layout, storage.shape(), &data)
        .map_err(|cause| error!(File, "cannot save {}: {cause}", path.display()))
}

fn write_file(
    path: &Path,
    ty: Type,
    layout: header::Layout,
    shape: &[usize],
    data: &[u8],
) -> io::Result<()> {
    let code = type_code(ty);
    let byte_order = if ty.size() == 1 || code.starts_with('V') { '|' } else { '<' };
    let type_descriptor = format!("'{byte_order}{code}'").parse().map_err(io::Error::other)?;
    let header = Header { type_descriptor, layout, shape: shape.into() }
        .to_bytes()
        .map_err(io::Error::other)?;
    write_whole(path, |file| file.write_all(&header).and_then(|()| file.write_all(data)))
}
