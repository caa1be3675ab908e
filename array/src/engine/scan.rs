//! Adds a scan to a schedule: as one launch, as reduce-then-scan if its rows must be cut into chunks, or as a segmented
//! scan of one long row if its rows are short.

use super::chunks::ChunkStates;
use super::domain::Domain;
use crate::Result;
use crate::layout::{Dims, Layout};
use crate::term::{Operator, Term, Terms, view_all};
use cluda_kernels::engines::reduce::Chunks;
use cluda_kernels::engines::scan::{Accumulate, CARRY, HAS_PREVIOUS, PREVIOUS, TOTAL};
use cluda_kernels::ir::{COMBINE, Function, INPUT, OUTPUT, Type};
use cluda_kernels::plan::MultiPass;
use std::borrow::Cow;

/// What a scan's output is told at each point.
pub(crate) struct Running {
    /// The state up to and including the point.
    pub(crate) total: Terms,
    /// The state before the point, if `has_previous`.
    pub(crate) previous: Terms,
    /// False at the start of each row and segment.
    pub(crate) has_previous: Term,
}

/// Scans `input` along the domain's axes in row-major order, and at each point runs the effects that `output` makes.
/// They may overwrite that point's input. If there are `starts`, the scan is segmented, and starts afresh wherever that holds.
///
/// The terms fit in one kernel.
pub(crate) fn scan(
    domain: Domain<'_>,
    input: &[Term],
    operator: &Operator,
    starts: Option<&Term>,
    output: &dyn Fn(&Running) -> Result<Terms>,
) -> Result<()> {
    if domain.shape.contains(&0) {
        return Ok(());
    }
    let pass = Pass::new(input, operator, starts, output)?;
    if pass.run(domain)? == Outcome::Done {
        return Ok(());
    }

    // Short rows become the segments of one long row, once their own axes are the last.
    let Domain { shape, axes, .. } = domain;
    let along_row = Term::position(Layout::counting(shape, |axis| axes.contains(axis), 0)?);
    let row_starts = along_row.compare(Function::Eq, &Term::index(0));
    let starts = starts.map_or(row_starts.clone(), |own| own.with(Function::Or, &row_starts));
    let mut pass = Pass::new(input, operator, Some(&starts), output)?;

    let order: Dims = axes.put_last(shape.len());
    if !order.is_sorted() {
        let roots = [&pass.input[..], &pass.output].concat();
        let permute = |layout: &Layout| layout.broadcast(shape)?.permuted(&order);
        let roots = view_all(&roots, permute)?;
        let (input, output) = roots.split_at(pass.input.len());
        (pass.input, pass.output) = (input.to_vec().into(), output.into());
    }
    let shape: Dims = order.iter().map(|&axis| shape[axis]).collect();
    let outcome = pass.run(Domain::whole(domain.builder, &shape))?;
    debug_assert!(outcome == Outcome::Done, "a single row is never declined");
    Ok(())
}

/// A scan's roots. If it is segmented, the head flag is the last field of its state, and its operator respects that flag.
struct Pass<'a> {
    input: Cow<'a, [Term]>,
    operator: Cow<'a, Operator>,
    output: Terms,
}

#[derive(PartialEq)]
enum Outcome {
    Done,
    RowsTooShort,
}

impl<'a> Pass<'a> {
    fn new(
        input: &'a [Term],
        operator: &'a Operator,
        starts: Option<&Term>,
        output: &dyn Fn(&Running) -> Result<Terms>,
    ) -> Result<Self> {
        let mut running = Running {
            total: Term::state(&TOTAL, input),
            previous: Term::state(&PREVIOUS, input),
            has_previous: Term::variable(&HAS_PREVIOUS),
        };
        let Some(starts) = starts else {
            return Ok(Self {
                input: input.into(),
                operator: Cow::Borrowed(operator),
                output: output(&running)?,
            });
        };
        running.has_previous = running.has_previous.with(Function::And, &starts.not());
        let input = [input, &[starts.clone().cast(Type::U32)]].concat().into();
        Ok(Self { input, operator: Cow::Owned(operator.segmented()), output: output(&running)? })
    }

    fn run(&self, domain: Domain<'_>) -> Result<Outcome> {
        let Self { input, operator, output } = self;
        let attempt = |carry: &[Term], chunk_len| {
            let roots = [
                (&INPUT, &input[..]),
                (&COMBINE, &operator.combined),
                (&CARRY, carry),
                (&OUTPUT, output),
            ];
            let request =
                Accumulate { axes: domain.axes, chunk_len, is_segmented: operator.is_segmented };
            // SAFETY: terms stay within their memory, and a point's input is read before its output runs.
            unsafe { domain.builder.launch(domain.shape, request, &roots) }
        };
        let (chunk_len, grouping) = match attempt(&[], None) {
            None => return Ok(Outcome::Done),
            Some(MultiPass::Split { chunk_len, grouping }) => (chunk_len, grouping),
            Some(_) => return Ok(Outcome::RowsTooShort),
        };
        // Reduce-then-scan: reduce each chunk, scan the chunks' states in place, and scan each chunk from its carry.
        let states =
            ChunkStates::reduce(domain, input, operator, Chunks::InOrder(chunk_len), grouping)?;
        scan(states.domain(domain), &states.loads(), operator, None, &|running| {
            Ok(states.stores(&running.total))
        })?;
        let multi_pass = attempt(&states.carry(), Some(chunk_len));
        assert!(multi_pass.is_none(), "a scan with a carry is always launched");
        Ok(Outcome::Done)
    }
}
