//! Concatenation: copies many arrays into one, in few launches.

use crate::term::Bytes;
use crate::term::{Builder, Kind, Memory, Term, View};
use crate::{DeviceKind, Order, Result};
use cluda_kernels::engines::elementwise::{FLAT_INDEX, JOINED, Join, PARTS};
use cluda_kernels::ir::{OUTPUT, Type, vector};

/// A launch has this many parts, or else the most that it can, padded with empty ones. So there are only two kernels to compile.
const FEW: usize = 4;
/// A CPU also has a kernel for this many parts, since its driver takes longer to pass a spare part than the kernel
/// takes to copy a small one.
const SEVERAL: usize = 16;
const MOST: usize = 64;
/// The bytes of a kernel's parameters for each part, and for everything else.
const PART_BYTES: usize = 24;
const OTHER_BYTES: usize = 256;
/// The type of one argument that holds the offsets and the ends of [`FEW`] parts. They are packed because each argument
/// costs a launch some time.
const ENTRIES: Type = Type::Record(vector(Type::I64, 2 * FEW).expect("C has this vector"));

/// An array in row-major order, as rows of some length.
pub(crate) struct Part<'a> {
    memory: &'a Memory,
    offset: isize,
    row_len: usize,
}

impl<'a> Part<'a> {
    /// A value of `rows * row_len` points, if it is such an array.
    pub(crate) fn of(value: &'a Term, rows: usize, row_len: usize) -> Option<Self> {
        let Kind::Load(memory, layout) = value.kind() else { return None };
        let is_plain = layout.len() == rows * row_len && layout.is_contiguous(Order::C);
        is_plain.then_some(Self { memory, offset: layout.offset(), row_len })
    }
}

/// Writes parts side by side to a matrix, from one of its columns on.
///
/// # Safety
/// No part is empty, and each has as many rows as the matrix. The matrix has their type, and shares no element with them.
pub(crate) unsafe fn join(
    builder: &Builder<'_>,
    to: &View,
    mut column: usize,
    parts: &[Part<'_>],
) -> Result<()> {
    let parameter_bytes = builder.device().max_parameter_bytes.saturating_sub(OTHER_BYTES);
    let most = (parameter_bytes / PART_BYTES / FEW * FEW).clamp(FEW, MOST);
    let several = if builder.device().kind == DeviceKind::Cpu { SEVERAL.min(most) } else { most };
    let zero = Term::index(0);
    for batch in parts.chunks(most) {
        let count = [FEW, several].into_iter().find(|&count| batch.len() <= count).unwrap_or(most);
        let mut table = Vec::with_capacity(2 * count);
        let mut entries = Vec::with_capacity(count);
        let mut row_len = 0;
        for number in 0..count {
            // The spare parts have no columns.
            let part =
                batch.get(number).inspect(|part| row_len += part.row_len).unwrap_or(&batch[0]);
            table.push(Term::start_of(part.memory, to.ty(), &zero));
            entries.push([part.offset as i64, row_len as i64]);
        }
        let scalar = |few| Term::from_bytes(ENTRIES, Bytes::from_slice(bytemuck::cast_slice(few)));
        table.extend(entries.chunks(FEW).map(scalar));

        let to = to.narrowed(1, column, row_len);
        let flat_index = [Term::flat_index(to.shape(), 0)?];
        let output = [Term::store(&to, Term::state_field(&JOINED, 0, to.ty()))];
        let roots = [(&PARTS, &table[..]), (&FLAT_INDEX, &flat_index), (&OUTPUT, &output)];
        // SAFETY: each part holds its columns of every row, and each point stores to an element of its own.
        unsafe { builder.launch(to.shape(), Join { row_len }, &roots) };
        column += row_len;
    }
    Ok(())
}
