//! Reductions over long windows that are one point apart, at a cost that does not depend on their size.
//!
//! Windows along several axes are separable, so they are folded along one axis after another. The `window` engine rolls
//! a window that fits in a tile. For a longer window, a first pass folds blocks of points. Rolling over those totals,
//! recursively, gives each block of results the middle that its windows share.

use crate::Result;
use crate::engine::domain::Domain;
use crate::engine::reduce::reduce_into;
use crate::layout::{Dims, Layout, WindowAxes, Windows};
use crate::term::{
    Kind, Operator, Scheduling, Term, Terms, View, in_order, instructions, view_all,
};
use cluda_kernels::engines::reduce::TOTAL;
use cluda_kernels::engines::window::{
    BLOCK, FAR, FoldWindows, LONGEST_WINDOW, MIDDLE, rolling_block,
};
use cluda_kernels::ir::{COMBINE, INPUT, OUTPUT};
use cluda_kernels::plan::AxisSet;

/// The most instructions for which a window along several axes is folded at once, rather than in a pass for each axis.
const MOST_UNSEPARATED: usize = 128;

/// Folds a state along the domain's axes, and runs effects that read each total as [`TOTAL`].
///
/// The domain has at least one point, and the terms fit in one kernel.
pub(super) fn fold(
    scheduler: &dyn Scheduling,
    domain: Domain<'_>,
    (state, operator): (&[Term], &Operator),
    output: &[Term],
) -> Result<()> {
    let rolling = Rolling { scheduler, operator };
    let (target, row_len) = (domain.builder.target(), domain.row_len());
    let is_costly = || row_len * instructions(&operator.combined, &target.rates) > MOST_UNSEPARATED;
    let is_large = target.is_worth_staging(domain.shape.iter().product());
    let windows = if is_large && is_costly() { window_axes(domain, state) } else { None };
    match windows.as_deref() {
        Some(&[first, _, ..]) if operator.commutative => {
            rolling.separately(domain, first, state, output)
        }
        Some(&[only])
            if row_len > LONGEST_WINDOW
                && rolling.try_in_blocks(domain, only, state, output)? =>
        {
            Ok(())
        }
        _ => reduce_into(domain, state, operator, output),
    }
}

/// Pairs each folded axis with the axis that numbers its windows. Gives `None` unless a point has the same state in
/// every window that holds it.
fn window_axes(Domain { shape, axes, .. }: Domain<'_>, state: &[Term]) -> Option<Vec<WindowAxes>> {
    // A user's C might notice how often it is called.
    in_order(state).all(|term| !matches!(term.kind(), Kind::Call(_))).then_some(())?;
    let strides = |axis| {
        let layouts = in_order(state).filter_map(Term::layout);
        Vec::from_iter(layouts.map(|layout| layout.broadcast_stride(axis, shape.len())))
    };
    let long = (0..shape.len()).filter(|&axis| shape[axis] > 1);
    let (folded, mut kept): (Vec<_>, Vec<_>) = long.partition(|&axis| axes.contains(axis));
    let pair = |within| {
        let own = Some(strides(within)).filter(|own| own.iter().any(|&stride| stride != 0))?;
        let place = kept.iter().position(|&across| strides(across) == own)?;
        Some(WindowAxes { across: kept.remove(place), within })
    };
    folded.into_iter().map(pair).collect()
}

struct Rolling<'a> {
    scheduler: &'a dyn Scheduling,
    operator: &'a Operator,
}

/// A state at the points of a shape.
struct Signal {
    shape: Dims,
    state: Terms,
}

impl Signal {
    fn viewed(&self, view: impl Fn(Layout) -> Layout) -> Result<Self> {
        let view = |layout: &Layout| layout.broadcast(&self.shape).map(&view);
        Ok(Self {
            shape: view(&Layout::default())?.shape().into(),
            state: view_all(&self.state, view)?,
        })
    }

    fn windows(&self, axes: WindowAxes, windows: Windows) -> Result<Self> {
        self.viewed(|layout| layout.with_windows(axes, windows))
    }
}

impl Rolling<'_> {
    /// Folds the windows along all the other axes into a temporary, and then folds windows of that along `axes`.
    fn separately(
        &self,
        domain: Domain<'_>,
        axes: WindowAxes,
        state: &[Term],
        output: &[Term],
    ) -> Result<()> {
        let whole = Signal { shape: domain.shape.into(), state: state.into() };
        let (totals, _) =
            self.totals(&whole.viewed(|layout| layout.without_windows(axes, 1))?, domain.axes)?;
        let (count, size) = (domain.shape[axes.across], domain.shape[axes.within]);
        let rest = totals.windows(axes, Windows { first: 0, count, size, step: 1 })?;
        fold(
            self.scheduler,
            Domain { shape: &rest.shape, ..domain },
            (&rest.state, self.operator),
            output,
        )
    }

    /// Rolls windows that are too long for a tile. If they do not suit the engine, this adds nothing and gives `false`.
    fn try_in_blocks(
        &self,
        domain: Domain<'_>,
        axes: WindowAxes,
        state: &[Term],
        output: &[Term],
    ) -> Result<bool> {
        let WindowAxes { across, within } = axes;
        let whole = Signal { shape: domain.shape.into(), state: state.into() };
        let signal = whole.viewed(|layout| layout.without_windows(axes, 1))?;
        let (count, size) = (domain.shape[across], domain.shape[within]);
        let block = rolling_block(state.iter().map(Term::ty));
        let [near, far] = [0, size - block]
            .map(|first| signal.windows(axes, Windows { first, count, size: block, step: 1 }));
        let (near, far) = (near?, far?);
        let all = [&near.state[..], &far.state, &self.operator.combined, output].concat();
        if !self.scheduler.fits(&near.shape, &all, 1 + state.len()) {
            return Ok(false);
        }

        let start = domain.builder.checkpoint();
        let blocks =
            Windows { first: 0, count: signal.shape[across] / block, size: block, step: block };
        let (totals, _) = self.totals(&signal.windows(axes, blocks)?, domain.axes)?;
        let between =
            Windows { first: 1, count: count.div_ceil(block), size: size / block - 1, step: 1 };
        let (_, middles) = self.totals(&totals.windows(axes, between)?, domain.axes)?;
        let layout = middles[0].layout();
        let first = Term::position(layout.clone().narrowed(across, 0, 1, 1));
        let offset = first.stepped(&Term::variable(&BLOCK), layout.strides()[across]);
        // SAFETY: the engine numbers the blocks of results as they were counted here.
        let gather =
            |field: &View| unsafe { Term::gather(field.memory(), field.ty(), offset.clone()) };
        let middle = Terms::from_iter(middles.iter().map(gather));

        let roots = [
            (&INPUT, &near.state[..]),
            (&FAR, &far.state),
            (&MIDDLE, &middle),
            (&COMBINE, &self.operator.combined),
            (&OUTPUT, output),
        ];
        let request = FoldWindows::Long { across, within, remainder: size % block };
        // SAFETY: terms stay within their memory, and each window stores to elements of its own.
        let is_launched = unsafe { domain.builder.launch(&near.shape, request, &roots) }.is_none();
        if !is_launched {
            domain.builder.roll_back(start);
        }
        Ok(is_launched)
    }

    /// Folds a signal along some axes into a temporary for each field. Gives the signal that loads those temporaries,
    /// and the temporaries.
    fn totals(&self, signal: &Signal, axes: AxisSet) -> Result<(Signal, Vec<View>)> {
        let (builder, shape) = (self.scheduler.builder(), axes.collapsed(&signal.shape));
        let temporary = |field: &Term| builder.temporary(field.ty(), &shape);
        let fields = signal.state.iter().map(temporary).collect::<Result<Vec<_>>>()?;
        let totals = fields.iter().zip(Term::state(&TOTAL, &signal.state));
        let stores = Terms::from_iter(totals.map(|(field, total)| Term::store(field, total)));
        let domain = Domain { builder, shape: &signal.shape, axes };
        fold(self.scheduler, domain, (&signal.state, self.operator), &stores)?;
        Ok((Signal { shape, state: fields.iter().map(Term::load).collect() }, fields))
    }
}
