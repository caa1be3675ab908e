//! Adds the launches of a chain of transforms, in several passes over memory if its lines do not fit on the chip.

use super::lines::Lines;
use crate::error::error;
use crate::layout::{Dims, Layout};
use crate::term::{Kind, Term, Terms, in_order, rewrite, view_all, with_fields};
use crate::{Error, Result};
use cluda_kernels::engines::transform::{
    CIRCLE, Circle, HERE, LINKS, OPPOSITE, Radices, SPECTRUM, TWIDDLES, TWIST, Table, Transform,
    factors,
};
use cluda_kernels::ir::Function::{Eq, Sub, WrapOnce};
use cluda_kernels::ir::OUTPUT;
use std::iter::successors;
use std::slice::from_ref;

/// A field of the transform before a link or the stores.
pub(super) fn spectrum(lines: &Lines<'_>, field: u8) -> Term {
    Term::state_field(&SPECTRUM, field, lines.ty)
}

/// Transforms each link's values in turn, and runs the stores.
pub(super) fn add_steps(lines: &Lines<'_>, links: &[Term], stores: &[Term]) -> Result<()> {
    let [most, longest] = Transform::longest(lines.ty, lines.builder.target());
    if lines.len() <= longest && try_launch(lines, links, stores, None)? {
        return Ok(());
    }
    // No kernel has a whole line from here on.
    let is_first = lines.coordinate()?.compare(Eq, &Term::index(0));
    let placed = |terms| {
        rewrite(terms, |term, args| match term.kind() {
            Kind::Variable(_) => Ok::<_, Error>(is_first.clone()),
            _ => Ok(term.with_args(args)),
        })
    };
    let (links, stores) = (placed(links)?, placed(stores)?);
    if let Some(number) = links.iter().position(|link| reads_opposite(from_ref(link))) {
        let link = through_memory(lines, &links[..number], from_ref(&links[number]))?;
        return add_steps(lines, &[&link, &links[number + 1..]].concat(), &stores);
    }
    if reads_opposite(&stores) {
        let stores = through_memory(lines, &links, &stores)?;
        // SAFETY: the stores were made for these points, and what they read of the input is at their own.
        unsafe { lines.builder.for_each(&lines.shape, &stores) };
        return Ok(());
    }
    // A compiler may turn out to give a kernel less room than the target said.
    for most in successors(Some(most.min(lines.len() / 2)), |most| Some(most / 2))
        .take_while(|&most| most > 1)
    {
        let (factors, start) = (factors(lines.len(), most), lines.builder.checkpoint());
        if factors.len() > 1 && try_passes(lines, factors, &links, &stores)? {
            return Ok(());
        }
        lines.builder.roll_back(start);
    }
    Err(error!(
        Unsupported,
        "{} has too little local memory for transforms",
        lines.builder.device()
    ))
}

fn reads_opposite(terms: &[Term]) -> bool {
    in_order(terms).any(|term| matches!(term.kind(), Kind::StateField(_, OPPOSITE)))
}

/// Runs a chain into memory, and makes some terms read its last transform from there.
fn through_memory(lines: &Lines<'_>, links: &[Term], readers: &[Term]) -> Result<Terms> {
    let values = lines.builder.temporary(lines.ty, &lines.shape)?;
    add_steps(lines, links, &[Term::store(&values, spectrum(lines, HERE))])?;
    let (here, layout, len) =
        (Term::load(&values), values.layout(), Term::index(lines.len() as isize));
    let index = len.with(Sub, &lines.coordinate()?).with(WrapOnce, &len);
    let view = (layout.axis(lines.axis), layout.spliced(lines.axis, 1, 1));
    // SAFETY: the index is within the axis.
    let opposite = unsafe { here.picked(Terms::new(), view, &[index], layout.reach()) };
    Ok(with_fields(readers, |_, field| {
        if field == usize::from(HERE) { &here } else { &opposite }.clone()
    }))
}

/// Runs a pass for each factor of each transform, but one for the last of a transform and the first of the next. It
/// says whether the engine took them all.
fn try_passes(
    lines: &Lines<'_>,
    mut factors: Vec<usize>,
    links: &[Term],
    stores: &[Term],
) -> Result<bool> {
    let (mut value, mut later, mut done) = (links[0].clone(), links[1..].iter(), 0);
    loop {
        let span = factors[..done].iter().product();
        let cut =
            Cut { lines, extents: [factors[done + 1..].iter().product(), factors[done], span] };
        let mut chain = cut.view(from_ref(&value), BEFORE)?;
        let mut order = AFTER;
        done += 1;
        if done == factors.len() {
            let Some(link) = later.next() else {
                return cut.try_launch(&chain, &cut.view(stores, AFTER)?);
            };
            chain.extend(cut.view(from_ref(link), AFTER)?);
            factors.reverse();
            (order, done) = (AFTER_NEXT, 1);
        }
        let values = lines.builder.temporary(lines.ty, &lines.shape)?;
        let store = cut.view(&[Term::store(&values, spectrum(lines, HERE))], order)?;
        if !cut.try_launch(&chain, &store)? {
            return Ok(false);
        }
        value = Term::load(&values);
    }
}

/// Lines as three axes: the factors still to come, the one that a pass transforms, and those that are done.
struct Cut<'a> {
    lines: &'a Lines<'a>,
    extents: [usize; 3],
}

/// The order of those along a line before a pass, after it, and after the first pass of the next transform too.
const BEFORE: [usize; 3] = [1, 0, 2];
const AFTER: [usize; 3] = [0, 1, 2];
const AFTER_NEXT: [usize; 3] = [2, 1, 0];

impl Cut<'_> {
    fn shape(&self, order: [usize; 3]) -> Dims {
        let (shape, axis) = (&self.lines.shape, self.lines.axis);
        [&shape[..axis], &order.map(|own| self.extents[own]), &shape[axis + 1..]].concat().into()
    }

    fn view(&self, terms: &[Term], order: [usize; 3]) -> Result<Terms> {
        let (shape, axis) = (self.shape(order), self.lines.axis);
        // Each order is its own inverse.
        let axes = Dims::from_iter(
            (0..axis).chain(order.map(|own| axis + own)).chain(axis + 3..shape.len()),
        );
        view_all(terms, |layout: &Layout| {
            layout.broadcast(&self.lines.shape)?.reshaped(&shape)?.permuted(&axes)
        })
    }

    fn try_launch(&self, links: &[Term], stores: &[Term]) -> Result<bool> {
        let lines = Lines { shape: self.shape(AFTER), axis: self.lines.axis + 1, ..*self.lines };
        try_launch(&lines, links, stores, (self.extents[2] > 1).then_some(lines.axis + 1))
    }
}

/// Launches a chain whose first transform is twisted by each line's index along any `twist_axis`, unless it is declined.
fn try_launch(
    lines: &Lines<'_>,
    links: &[Term],
    stores: &[Term],
    twist_axis: Option<usize>,
) -> Result<bool> {
    assert!(links.len() <= LINKS.len());
    let radices = Radices::new(lines.len(), lines.ty, lines.builder.target());
    let circle = twist_axis.map(|axis| Circle(lines.shape[axis] * lines.len()));
    let twiddles = lines.address(Table::Twiddles(radices))?;
    let twist = twist_axis.map(|axis| Term::coordinate(&lines.shape, axis)).transpose()?;
    let turns = circle.map(|circle| lines.address(Table::Circle(circle))).transpose()?;
    let mut roots = Vec::from_iter(LINKS.iter().zip(links.iter().map(from_ref)));
    roots.extend([
        (&OUTPUT, stores),
        (&TWIDDLES, from_ref(&twiddles)),
        (&TWIST, twist.as_slice()),
        (&CIRCLE, turns.as_slice()),
    ]);
    let request = Transform { axis: lines.axis, radices, circle };
    // SAFETY: terms stay within their memory, the tables are those of the request, and a twist is below its span. A line
    // is read before any of it is written.
    Ok(unsafe { lines.builder.launch(&lines.shape, request, &roots) }.is_none())
}
