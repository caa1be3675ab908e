//! Matrix Market files, which hold sparse matrices as text.

mod lines;
mod read;
#[cfg(test)]
mod tests;

use crate::error::{ensure, error};
use crate::files::write_whole;
use crate::ops::sparse::SparseMatrix;
use crate::ops::transfer::{from_bytes, to_bytes};
use crate::ops::types::Class;
use crate::runtime::Call;
use crate::term::{Formula, Storage};
use crate::{Csr, Inexact, Queue, Result, floats};
use cluda_kernels::ir::{Family, Type};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

impl<T: Inexact> Csr<T> {
    /// Loads a Matrix Market file, in either format and with any symmetry. Its values may be real, integer, a pattern of ones or,
    /// if `T` is, complex. It may have up to 2^28 rows and columns, and list up to 2^30 entries. This **waits**.
    ///
    /// # Errors
    /// If the file cannot be read, is malformed or too large, or has a value that is not finite as a `T`. The error names the
    /// line. A complex file for a real `T` is [`Unsupported`](crate::Error::Unsupported).
    #[track_caller]
    pub fn load_mtx(on: impl Into<Queue>, path: impl AsRef<Path>) -> Result<Self> {
        let _call = Call::enter();
        load(&on.into(), path.as_ref(), [T::TYPE; 2]).map(Self::new)
    }

    /// Waits for the entries, and saves them as a Matrix Market file of coordinates, with no symmetry and no rounding. A file
    /// that is already there is replaced only once the new one is whole.
    ///
    /// # Errors
    /// If the file cannot be written, or a value is not finite.
    #[track_caller]
    pub fn save_mtx(&self, path: impl AsRef<Path>) -> Result<()> {
        let _call = Call::enter();
        save(&self.matrix, path.as_ref())
    }
}

/// Loads a real file as the first type, and a complex one as the second.
pub(crate) fn load(queue: &Queue, path: &Path, types: [Type; 2]) -> Result<SparseMatrix> {
    let failed = |cause: String| error!(File, "cannot load {}: {cause}", path.display());
    let file = File::open(path).map_err(|cause| failed(cause.to_string()))?;
    let reader = read::open(file).map_err(failed)?;
    let ty = types[usize::from(reader.is_complex())];
    ensure!(
        !reader.is_complex() || ty.family() == Family::Complex,
        Unsupported,
        "cannot load {} as {}: its values are complex",
        path.display(),
        ty.name()
    );
    let read::Triplets { shape, rows, columns, ty, values } = reader.read(ty).map_err(failed)?;
    let [rows, columns] =
        [rows, columns].map(|indices| from_bytes(queue, Type::U32, bytemuck::cast_slice(&indices)));
    let triplets = [rows?, columns?, from_bytes(queue, ty, &values)?];
    SparseMatrix::from_triplets(shape, triplets.map(Formula::from))
}

/// Saves a matrix of floats or complex numbers.
pub(crate) fn save(matrix: &SparseMatrix, path: &Path) -> Result<()> {
    let (ty, [rows, columns]) = (matrix.values().ty(), matrix.shape());
    let class = Class::Inexact;
    ensure!(class.contains(ty), Unsupported, "only {class} can be saved, not {}", ty.name());
    let indices =
        |own: &Storage| to_bytes(own).map(|bytes| bytemuck::pod_collect_to_vec::<_, u32>(&bytes));
    let places = indices(&matrix.row_of_each()?)?.into_iter().zip(indices(matrix.columns())?);
    let (values, real) = (to_bytes(matrix.values())?, ty.real());
    let field = if ty == real { "real" } else { "complex" };
    let write = |file: &mut File| {
        let mut file = BufWriter::new(file);
        writeln!(file, "%%MatrixMarket matrix coordinate {field} general")?;
        writeln!(file, "{rows} {columns} {}", matrix.values().len())?;
        for ((row, column), value) in places.zip(values.chunks(ty.size())) {
            write!(file, "{} {}", row + 1, column + 1)?;
            for part in value.chunks(real.size()).map(|part| floats::from_bytes(real, part)) {
                if !part.is_finite() {
                    return Err(std::io::Error::other(format!("row {row} holds {part}")));
                }
                write!(file, " {part:e}")?;
            }
            writeln!(file)?;
        }
        file.flush()
    };
    write_whole(path, write)
        .map_err(|cause| error!(File, "cannot save {}: {cause}", path.display()))
}
