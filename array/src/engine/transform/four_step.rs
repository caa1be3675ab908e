//! Launches a chain of transforms: as one kernel if its lines fit on the chip, and otherwise by the four-step algorithm.
//!
//! The four steps are transforms of a matrix's columns, twiddles, a transpose, and transforms of its rows. Here that
//! extends to two or more factors of a long line's length, each of which fits on the chip and takes one launch. A
//! factor is the radix of one Stockham pass over memory, whose butterflies are the engine's lines. The twiddles are
//! fused into the kernel's own passes, and the transpose is only the difference between the strides of a pass's loads
//! and those of its stores.

use super::lines::Lines;
use crate::error::error;
use crate::layout::{Dims, Layout};
use crate::term::{Kind, Term, Terms, in_order, rewrite, view_all, with_fields};
use crate::{Error, Result};
use cluda_kernels::engines::transform::{
    FOUR_STEP_FREQUENCY, FOUR_STEP_TABLE, HERE, OPPOSITE, PROLOGUES, Radices, TWIDDLE_TABLE, Table,
    Transform, TwoLevelTable, factors,
};
use cluda_kernels::ir::Function::{Eq, Sub, WrapOnce};
use cluda_kernels::ir::OUTPUT;
use std::iter::successors;
use std::slice::from_ref;

/// Adds the steps that transform each prologue's values in turn, and then run the epilogue.
pub(super) fn add_steps(lines: &Lines<'_>, prologues: &[Term], epilogue: &[Term]) -> Result<()> {
    let longest = Transform::longest(lines.ty, lines.builder.target());
    if lines.len() <= longest.at_best && try_launch(lines, prologues, epilogue, None)? {
        return Ok(());
    }

    // From here on no kernel has a whole line, so none can supply `IS_FIRST` or the opposite frequency.
    let is_first = lines.coordinate()?.compare(Eq, &Term::index(0));
    let without_variables = |terms| {
        rewrite(terms, |term, args| match term.kind() {
            // `IS_FIRST` is the only variable in these terms.
            Kind::Variable(_) => Ok::<_, Error>(is_first.clone()),
            _ => Ok(term.with_args(args)),
        })
    };
    let (prologues, epilogue) = (without_variables(prologues)?, without_variables(epilogue)?);
    if let Some(number) = prologues.iter().position(|term| reads_opposite(from_ref(term))) {
        let first = materialise(lines, &prologues[..number], from_ref(&prologues[number]))?;
        return add_steps(lines, &[&first, &prologues[number + 1..]].concat(), &epilogue);
    }
    if reads_opposite(&epilogue) {
        let stores = materialise(lines, &prologues, &epilogue)?;
        // SAFETY: the stores were made for these points, and each reads the chain's input only at its own point.
        unsafe { lines.builder.for_each(&lines.shape, &stores) };
        return Ok(());
    }

    // After a compiler has refused a kernel, the work is scheduled again, and the planner may then decline lengths that
    // `longest` allows. So smaller radices are tried in turn.
    let limits = successors(Some(longest.in_any_layout.min(lines.len() / 2)), |max| Some(max / 2));
    for max_radix in limits.take_while(|&max| max > 1) {
        let (radices, start) = (factors(lines.len(), max_radix), lines.builder.checkpoint());
        if radices.len() > 1 && try_passes(lines, radices, &prologues, &epilogue)? {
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

/// Computes a chain's last transform into a temporary, and returns `readers` with loads of that in place of the spectrum.
fn materialise(lines: &Lines<'_>, prologues: &[Term], readers: &[Term]) -> Result<Terms> {
    let spectrum = lines.builder.temporary(lines.ty, &lines.shape)?;
    add_steps(lines, prologues, &[Term::store(&spectrum, lines.spectrum(HERE))])?;
    let (here, layout) = (Term::load(&spectrum), spectrum.layout());
    let len = Term::index(lines.len() as isize);
    let index = len.with(Sub, &lines.coordinate()?).with(WrapOnce, &len);
    let view = (layout.axis(lines.axis), layout.spliced(lines.axis, 1, 1));
    // SAFETY: the index is within the axis.
    let opposite = unsafe { here.picked(Terms::new(), view, &[index], layout.reach()) };
    Ok(with_fields(readers, |_, field| {
        if field == usize::from(HERE) { &here } else { &opposite }.clone()
    }))
}

/// Launches a pass over memory for each radix of each transform, and says whether the engine took them all.
///
/// Each transform takes the radices in the opposite order to the previous one. The last pass of one and the first pass of
/// the next then have the same lines, and share a kernel.
fn try_passes(
    lines: &Lines<'_>,
    mut radices: Vec<usize>,
    prologues: &[Term],
    epilogue: &[Term],
) -> Result<bool> {
    let (mut input, mut later_prologues) = (prologues[0].clone(), prologues[1..].iter());
    let mut number = 0;
    loop {
        let pass = MemoryPass {
            lines,
            remaining: radices[number + 1..].iter().product(),
            radix: radices[number],
            sub_len: radices[..number].iter().product(),
        };
        let mut kernel_prologues = pass.view(from_ref(&input), BEFORE_PASS)?;
        let mut store_order = AFTER_PASS;
        number += 1;
        if number == radices.len() {
            let Some(next) = later_prologues.next() else {
                return pass.try_launch(&kernel_prologues, &pass.view(epilogue, AFTER_PASS)?);
            };
            kernel_prologues.extend(pass.view(from_ref(next), AFTER_PASS)?);
            radices.reverse();
            (store_order, number) = (AFTER_SHARED_PASS, 1);
        }
        let output = lines.builder.temporary(lines.ty, &lines.shape)?;
        let store = pass.view(&[Term::store(&output, lines.spectrum(HERE))], store_order)?;
        if !pass.try_launch(&kernel_prologues, &store)? {
            return Ok(false);
        }
        input = Term::load(&output);
    }
}

/// A Stockham pass over memory. Before it, a long line holds `radix * remaining` sub-transforms of `sub_len` points. After
/// it, the line holds `remaining` sub-transforms of `radix * sub_len` points.
struct MemoryPass<'a> {
    lines: &'a Lines<'a>,
    /// The product of the later passes' radices.
    remaining: usize,
    radix: usize,
    /// The product of the earlier passes' radices.
    sub_len: usize,
}

/// A digit of an index into a long line. A pass's kernel has an axis for each, in this order.
#[derive(Clone, Copy)]
enum Digit {
    /// Which of the new sub-transforms, below `remaining`.
    SubTransform,
    /// Which point of a butterfly, below `radix`. The kernel transforms along this axis.
    Point,
    /// Which frequency of the old sub-transforms, below `sub_len`.
    Frequency,
}

/// The digits in the order that they have in memory, most significant first.
type DigitOrder = [Digit; 3];

const BEFORE_PASS: DigitOrder = [Digit::Point, Digit::SubTransform, Digit::Frequency];
const AFTER_PASS: DigitOrder = [Digit::SubTransform, Digit::Point, Digit::Frequency];
/// After a kernel that also runs the first pass of the next transform. Each of its lines has become one of that
/// transform's sub-transforms, and so is stored in one piece. The digits keep their old names: `Frequency` now numbers
/// the new sub-transforms, and `SubTransform` has an extent of 1.
const AFTER_SHARED_PASS: DigitOrder = [Digit::Frequency, Digit::Point, Digit::SubTransform];

impl MemoryPass<'_> {
    /// The shape of the long lines, with their axis split into digits.
    fn shape(&self, order: DigitOrder) -> Dims {
        let extents = order.map(|digit| match digit {
            Digit::SubTransform => self.remaining,
            Digit::Point => self.radix,
            Digit::Frequency => self.sub_len,
        });
        let (shape, axis) = (&self.lines.shape, self.lines.axis);
        [&shape[..axis], &extents, &shape[axis + 1..]].concat().into()
    }

    /// The kernel's axis for a digit.
    fn axis_of(&self, digit: Digit) -> usize {
        self.lines.axis + digit as usize
    }

    /// Moves terms from the points of the long lines, whose digits are in some order, to the points of the kernel.
    fn view(&self, terms: &[Term], order: DigitOrder) -> Result<Terms> {
        let (shape, axis) = (self.shape(order), self.lines.axis);
        // This needs the inverse of the order, but each of the three is its own inverse.
        let digits = order.map(|digit| self.axis_of(digit));
        let axes = Dims::from_iter((0..axis).chain(digits).chain(axis + 3..shape.len()));
        view_all(terms, |layout: &Layout| {
            layout.broadcast(&self.lines.shape)?.reshaped(&shape)?.permuted(&axes)
        })
    }

    fn try_launch(&self, prologues: &[Term], epilogue: &[Term]) -> Result<bool> {
        let (shape, axis) = (self.shape(AFTER_PASS), self.axis_of(Digit::Point));
        // A first pass has only the frequency 0, whose twiddles are all 1.
        let frequency_axis = (self.sub_len > 1).then_some(self.axis_of(Digit::Frequency));
        try_launch(&Lines { shape, axis, ..*self.lines }, prologues, epilogue, frequency_axis)
    }
}

/// Launches a chain as one kernel, and says whether the engine took it. With a `frequency_axis`, the first transform has
/// four-step twiddles, and a line's frequency is its index along that axis.
fn try_launch(
    lines: &Lines<'_>,
    prologues: &[Term],
    epilogue: &[Term],
    frequency_axis: Option<usize>,
) -> Result<bool> {
    assert!(prologues.len() <= PROLOGUES.len());
    let radices = Radices::new(lines.len(), lines.ty, lines.builder.target());
    let four_step_table =
        frequency_axis.map(|axis| TwoLevelTable { order: lines.shape[axis] * lines.len() });
    let twiddles = lines.address(Table::Twiddles(radices))?;
    let frequency = frequency_axis.map(|axis| Term::coordinate(&lines.shape, axis)).transpose()?;
    let four_step_twiddles =
        four_step_table.map(|table| lines.address(Table::TwoLevel(table))).transpose()?;
    let mut roots = Vec::from_iter(PROLOGUES.iter().zip(prologues.iter().map(from_ref)));
    roots.extend([
        (&OUTPUT, epilogue),
        (&TWIDDLE_TABLE, from_ref(&twiddles)),
        (&FOUR_STEP_FREQUENCY, frequency.as_slice()),
        (&FOUR_STEP_TABLE, four_step_twiddles.as_slice()),
    ]);
    let request = Transform { axis: lines.axis, radices, four_step_table };
    // SAFETY: terms stay within their memory, the tables are those of the request, and a frequency times a point is below
    // the order of its table. A line is read before any of it is written.
    Ok(unsafe { lines.builder.launch(&lines.shape, request, &roots) }.is_none())
}
