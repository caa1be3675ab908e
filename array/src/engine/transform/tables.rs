//! The tables of a transform, as terms.

use super::lines::Lines;
use super::passes::{self, spectrum};
use crate::layout::Layout;
use crate::runtime::Allocation;
use crate::term::{Storage, Term};
use crate::{Order, Result, floats};
use cluda_kernels::engines::transform::{Circle, HERE, Table};
use cluda_kernels::ir::Function::{Add, And, Mul, Shr};
use std::sync::Arc;

/// The longest line whose points each have a root of their own in a table.
const LONGEST_LISTED: usize = 1 << 15;

impl Lines<'_> {
    /// The address of a table, for the engine.
    pub(super) fn address(&self, table: Table) -> Result<Term> {
        Ok(Term::start_of(&self.memory(table)?, self.ty, &Term::index(0)))
    }

    /// A table that has a value for each point of a line.
    pub(super) fn along(&self, table: Table) -> Result<Term> {
        let layout = Layout::contiguous(&[self.len()], Order::C)?.spliced(
            1,
            0,
            self.shape.len() - 1 - self.axis,
        );
        Ok(Term::load(&Storage::new(self.memory(table)?, layout, self.ty, self.queue.clone())))
    }

    /// The roots of unity that go half way round along a line.
    pub(super) fn half_turn(&self) -> Result<Term> {
        if self.len() <= LONGEST_LISTED {
            return self.along(Table::HalfTurn { len: self.len() });
        }
        let (circle, steps) = (Circle(2 * self.len()), self.coordinate()?);
        let (memory, bits) = (self.memory(Table::Circle(circle))?, circle.fine_bits() as isize);
        let fine = steps.with(And, &Term::index((1 << bits) - 1));
        let coarse = steps.with(Shr, &Term::index(bits)).with(Add, &Term::index(1 << bits));
        // SAFETY: the table has those offsets for any number of steps within its circle.
        let [fine, coarse] =
            [fine, coarse].map(|offset| unsafe { Term::gather(&memory, self.ty, offset) });
        Ok(coarse.with(Add, &coarse.with(Mul, &fine)))
    }

    fn memory(&self, table: Table) -> Result<Arc<Allocation>> {
        self.queue.table(table, self.ty, || {
            let real = self.ty.real();
            let bytes = Vec::from_iter(
                table.values().flatten().flat_map(|part| floats::to_bytes(real, part)),
            );
            let values = Storage::uninit(self.queue, self.ty, &[table.count()])?;
            self.queue.write(values.start(), &bytes)?;
            if let Table::Filter(_) = table {
                let line = Lines { shape: values.shape().into(), axis: 0, ..*self };
                passes::run(
                    &line,
                    &[Term::load(&values)],
                    &[Term::store(&values, spectrum(self, HERE))],
                )?;
            }
            Ok(values.memory().clone())
        })
    }
}
