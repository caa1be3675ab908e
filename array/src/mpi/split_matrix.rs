//! The untyped core of a sparse matrix whose rows are split among the ranks.
//!
//! A rank keeps its entries in two matrices: those in its own columns, and the rest. The first is multiplied while the
//! [halo](super::halo) travels, and the second then adds to the few rows that it has entries in.

use super::World;
use super::agreement::Elements;
use super::halo::Halo;
use super::partition::Partition;
use crate::error::ensure;
use crate::ops::evaluate::eval;
use crate::ops::gather::take_clamped;
use crate::ops::indices::Placement;
use crate::ops::join::{Join, JoinAxis};
use crate::ops::scatter::Combine;
use crate::ops::search::{Side, search};
use crate::ops::select::{Selection, filter_all};
use crate::ops::sorting::sorted;
use crate::ops::sparse::SparseMatrix;
use crate::ops::transfer::{from_bytes, to_bytes};
use crate::ops::types::Operation;
use crate::runtime::check_not_recording;
use crate::solver::operator::Operator;
use crate::solver::workspace::Ranks;
use crate::term::{Formula, Storage, Term};
use crate::{OutOfRange, Result};
use cluda_kernels::ir::Function::{self, Add, Lt, Sub};
use cluda_kernels::ir::Type;
use std::ops::Range;

const CALL: &str = "DistributedCsr::new";

pub(super) struct SplitMatrix<'w> {
    pub(super) world: &'w World,
    pub(super) rows: Partition,
    pub(super) columns: Partition,
    pub(super) own: SparseMatrix,
    border: Border,
    halo: Halo<'w>,
}

/// The entries in other ranks' columns, without the rows and the columns that have none.
struct Border {
    matrix: SparseMatrix,
    /// Which of this rank's rows each of those is, and which of the whole matrix's columns, as ascending `u32`.
    rows: Storage,
    columns: Storage,
}

impl<'w> SplitMatrix<'w> {
    /// Collective: takes this rank's rows. A square matrix's columns are split as its rows are, and any other's evenly.
    pub(super) fn new(world: &'w World, part: &SparseMatrix) -> Result<Self> {
        let ([own_rows, width], values) = (part.shape(), part.values());
        let ready = check_not_recording("the making of a `DistributedCsr`")
            .and_then(|()| world.check_device(values))
            .map(|()| ((), (Elements(values.ty()), width), [own_rows as u64]));
        let rows = Partition::of_lengths(world.agree(CALL, ready)?.1.into_iter().flatten());
        let height = rows.len();
        ensure!(
            height < u32::MAX as usize,
            Shape,
            "a sparse matrix's indices are 32-bit, so the ranks cannot have {height} rows in all"
        );
        let columns =
            if height == width { rows.clone() } else { Partition::even(width, world.size) };
        let triplets = part.row_of_each().map(|own| [own, part.columns().clone(), values.clone()]);
        Self::from_triplets(world, [rows, columns], values.ty(), triplets)
    }

    /// Collective: takes entries whose rows count from this rank's first, and whose columns are the whole matrix's.
    fn from_triplets(
        world: &'w World,
        [rows, columns]: [Partition; 2],
        ty: Type,
        triplets: Result<[Storage; 3]>,
    ) -> Result<Self> {
        let height = rows.range(world.rank).len();
        let split = triplets.and_then(|own| split(&own, height, columns.range(world.rank)));
        let needed = split.as_ref().map_err(Clone::clone).and_then(|(_, border)| {
            let counts = columns.counts(&border.columns)?;
            Ok((within_owners(&border.columns, &columns, &counts)?, counts))
        });
        let halo = Halo::new(world, ty, needed)?;
        let (own, border) = split?;
        Ok(Self { world, rows, columns, own, border, halo })
    }

    /// Collective: the conjugate transpose. Each rank sends every other the entries in that one's columns.
    fn conjugate_transposed(&self) -> Result<Self> {
        let Self { world, rows, columns, own, border, .. } = self;
        let (first_row, first_column) =
            (rows.range(world.rank).start, columns.range(world.rank).start);
        let leaving = border.matrix.conjugate_transposed().and_then(|turned| {
            let at = |numbers: &Storage, indices: &Storage| {
                eval(take_clamped(Formula::load(numbers), 0, Formula::load(indices))?)
            };
            let new_rows = at(&border.columns, &turned.row_of_each()?)?;
            let new_columns =
                eval(shifted(Formula::from(at(&border.rows, turned.columns())?), Add, first_row))?;
            Ok((columns.counts(&new_rows)?, [new_rows, new_columns, turned.values().clone()]))
        });
        let swap = |at: usize| {
            let part = leaving.clone().map(|(counts, triplets)| (triplets[at].clone(), counts));
            Ok::<_, crate::Error>(Formula::from(world.swap_parts(part)?.0))
        };
        let (come_rows, come_columns, come_values) = (swap(0)?, swap(1)?, swap(2)?);
        let joined = |parts: [Formula; 2]| Join::new(JoinAxis::Existing(0), parts.into())?.eval();
        let triplets = own.conjugate_transposed().and_then(|staying| {
            Ok([
                joined([staying.row_of_each()?.into(), shifted(come_rows, Sub, first_column)])?,
                joined([shifted(Formula::load(staying.columns()), Add, first_row), come_columns])?,
                joined([Formula::load(staying.values()), come_values])?,
            ])
        });
        Self::from_triplets(world, [columns.clone(), rows.clone()], own.values().ty(), triplets)
    }

    /// Collective: this rank's part of the product. Only a rank that fails gets an error, as in [`Halo::exchange`].
    pub(super) fn multiply(&self, vectors: Result<(&Storage, &Storage)>) -> Result<()> {
        let [height, width] = self.own.shape();
        let vectors = vectors.and_then(|(x, y)| {
            check_not_recording("a product across ranks")?;
            Operation::SparseDot.check_into(&[self.own.values().ty(), x.ty()], y.ty())?;
            ensure!(
                x.shape() == [width] && y.shape() == [height],
                Shape,
                "rank {} has {height} rows and {width} columns, so it cannot multiply {:?} to give {:?}",
                self.world.rank,
                x.shape(),
                y.shape()
            );
            Ok((x, y))
        });
        let multiply_own = || vectors.clone().and_then(|(x, y)| self.own.apply(x, y));
        let halo = self.halo.exchange(vectors.clone().map(|(x, _)| x), multiply_own)?;
        if halo.len() == 0 {
            return Ok(());
        }
        let ((_, y), rows) = (vectors?, Formula::load(&self.border.rows));
        let added = self.border.matrix.dot(Formula::load(halo))?;
        let sums = take_clamped(Formula::load(y), 0, rows.clone())?.with(Add, added.into())?;
        Combine::Replace.scatter(y, 0, (rows, Placement::Replacing), sums, Some(OutOfRange::Skip))
    }
}

/// Splits the entries of some rows into those in a range of columns, and the rest. This waits.
fn split(
    triplets: &[Storage; 3],
    height: usize,
    own: Range<usize>,
) -> Result<(SparseMatrix, Border)> {
    let [rows, columns, values] = triplets.each_ref().map(Formula::load);
    // A column before the range wraps round, to a number that is too large.
    let within = shifted(columns.clone(), Sub, own.start);
    let is_own =
        within.clone().compare(Lt, Formula::constant(Term::whole(Type::U32, own.len())))?;
    let inner = filter_all(&[rows.clone(), within, values.clone()], is_own.clone())?;
    let inner = SparseMatrix::from_triplets(
        [height, own.len()],
        [0, 1, 2].map(|at| Formula::load(&inner[at])),
    )?;

    let outer = filter_all(&[rows, columns, values], is_own.map(|own| own.not()))?;
    let renumbered = |indices: &Storage| {
        let distinct =
            Selection::unique(sorted(Formula::load(indices), 0.into())?.into())?.eval()?;
        let numbers = search(Formula::load(&distinct), Formula::load(indices), Side::Left)?;
        Ok::<_, crate::Error>((distinct, numbers))
    };
    let ((rows, row_numbers), (columns, column_numbers)) =
        (renumbered(&outer[0])?, renumbered(&outer[1])?);
    let triplets = [row_numbers, column_numbers, Formula::load(&outer[2])];
    let matrix = SparseMatrix::from_triplets([rows.len(), columns.len()], triplets)?;
    Ok((inner, Border { matrix, rows, columns }))
}

/// Counts each of some ascending `u32` indices from the start of its owner's range. This waits.
fn within_owners(indices: &Storage, partition: &Partition, counts: &[usize]) -> Result<Storage> {
    let mut numbers: Vec<u32> = bytemuck::pod_collect_to_vec(&to_bytes(indices)?);
    let starts = (0..)
        .zip(counts)
        .flat_map(|(rank, &count)| std::iter::repeat_n(partition.range(rank).start, count));
    numbers.iter_mut().zip(starts).for_each(|(number, start)| *number -= start as u32);
    from_bytes(indices.queue(), Type::U32, bytemuck::cast_slice(&numbers))
}

/// Adds a number to some `u32` indices, or subtracts it.
fn shifted(indices: Formula, function: Function, by: usize) -> Formula {
    indices.map(|index| index.with(function, &Term::whole(Type::U32, by)))
}

impl Operator for SplitMatrix<'_> {
    fn apply(&self, x: &Storage, y: &Storage) -> Result<()> {
        self.multiply(Ok((x, y)))
    }

    fn adjoint(&self) -> Result<Box<dyn Operator + '_>> {
        Ok(Box::new(self.conjugate_transposed()?))
    }

    fn ranks(&self) -> Option<&dyn Ranks> {
        Some(self.world)
    }
}
