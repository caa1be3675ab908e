//! Terms that read the tables of twiddles and chirps. The runtime makes each table when it is first used, and keeps it.

use super::four_step;
use super::lines::Lines;
use crate::layout::Layout;
use crate::runtime::{self, Buffer, Schedule, Words};
use crate::term::{Builder, Memory, Term, View};
use crate::{Order, Result, floats};
use cluda_kernels::engines::transform::{HERE, Table, TwoLevelTable};
use cluda_kernels::ir::Function::{Add, And, Mul, Shr};
use std::any::TypeId;

/// The longest packed real line whose twiddles each have an entry in a table. A longer one takes a two-level table.
const LONGEST_LISTED: usize = 1 << 15;

impl Lines<'_> {
    /// The address of a table, for the engine.
    pub(super) fn address(&self, table: Table) -> Result<Term> {
        Ok(Term::start_of(&self.memory(table)?, self.ty, &Term::index(0)))
    }

    /// A load of a table that has an entry for each point of a line.
    pub(super) fn along(&self, table: Table) -> Result<Term> {
        let layout = Layout::contiguous(&[self.len()], Order::C)?.spliced(
            1,
            0,
            self.shape.len() - 1 - self.axis,
        );
        Ok(Term::load(&View::new(self.memory(table)?, layout, self.ty)))
    }

    /// `exp(-πi · k / len)` at each point `k` of a line: the twiddles of a packed real signal.
    pub(super) fn real_twiddles(&self) -> Result<Term> {
        if self.len() <= LONGEST_LISTED {
            return self.along(Table::RealTwiddles { len: self.len() });
        }
        let (table, exponent) = (TwoLevelTable { order: 2 * self.len() }, self.coordinate()?);
        let (memory, bits) = (self.memory(Table::TwoLevel(table))?, table.fine_bits() as isize);
        let fine = exponent.with(And, &Term::index((1 << bits) - 1));
        let coarse = exponent.with(Shr, &Term::index(bits)).with(Add, &Term::index(1 << bits));
        // SAFETY: the table has those offsets for any exponent below its order.
        let [fine, coarse] =
            [fine, coarse].map(|offset| unsafe { Term::gather(&memory, self.ty, offset) });
        Ok(coarse.with(Add, &coarse.with(Mul, &fine)))
    }

    fn memory(&self, table: Table) -> Result<Memory> {
        let mut key = Words::new();
        key.push_fields(&(TypeId::of::<Table>(), table));
        key.push_type(self.ty);
        let real = self.ty.real();
        let bytes = move || {
            table.values().flatten().flat_map(|part| floats::to_bytes(real, part)).collect()
        };
        let then =
            matches!(table, Table::ChirpFilter(_)).then(|| self.transforming(table)).transpose()?;
        let made = runtime::Table { key, bytes: Box::new(bytes), then: then.map(Box::new) };
        Ok(self.builder.table(made, table.count() * self.ty.size()))
    }

    /// The schedule that replaces a table with its transform.
    fn transforming(&self, table: Table) -> Result<Schedule> {
        let builder = Builder::new(self.builder.planner());
        let values = View::planned(Buffer::Argument(0), self.ty, &[table.count()])?;
        let line = Lines { builder: &builder, shape: values.shape().into(), axis: 0, ty: self.ty };
        four_step::add_steps(
            &line,
            &[Term::load(&values)],
            &[Term::store(&values, self.spectrum(HERE))],
        )?;
        Ok(builder.into_schedule())
    }
}
