//! Reads einsum's subscripts, such as `"ij,...jk->...ik"`, by NumPy's rules.

use crate::Result;
use crate::error::{ensure, error};
use crate::layout::Dims;

/// The name of an axis. Letters come first in the order of ASCII, and then the axes that `...` stands for, from the last.
pub(super) type Label = usize;

const LETTERS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const ELLIPSIS: &str = "...";

/// The label of each axis of each operand, and of the result.
#[derive(Debug, PartialEq)]
pub(super) struct Subscripts {
    pub(super) operands: Vec<Dims>,
    pub(super) result: Dims,
}

/// The subscripts of one array: letters, with perhaps an ellipsis before the letter that has some number.
struct Pattern {
    letters: Dims,
    ellipsis_at: Option<usize>,
}

impl Subscripts {
    /// Reads the subscripts of operands that have these numbers of axes.
    pub(super) fn parse(text: &str, ranks: &[usize]) -> Result<Self> {
        let compact = text.replace(char::is_whitespace, "");
        let (inputs, output) = match compact.split_once("->") {
            Some((inputs, output)) => (inputs, Some(output)),
            None => (&compact[..], None),
        };
        let inputs = Vec::from_iter(inputs.split(','));
        ensure!(
            inputs.len() == ranks.len(),
            Invalid,
            "the subscripts {text:?} are for {} operands, not {}",
            inputs.len(),
            ranks.len()
        );

        let (mut operands, mut batch_rank) = (Vec::new(), 0);
        for (number, (&input, &rank)) in inputs.iter().zip(ranks).enumerate() {
            let pattern = Pattern::parse(input)?;
            let unnamed = rank.checked_sub(pattern.letters.len());
            let unnamed = unnamed.filter(|&axes| axes == 0 || pattern.ellipsis_at.is_some());
            let unnamed = unnamed.ok_or_else(|| {
                error!(
                    Shape,
                    "operand {number} has {rank} axes, which do not fit the subscripts {input:?}"
                )
            })?;
            batch_rank = batch_rank.max(unnamed);
            operands.push(pattern.labels(unnamed));
        }

        let uses = |label: Label| operands.iter().flatten().filter(|&&own| own == label).count();
        let output = match output {
            Some(output) => Pattern::parse(output)?,
            None => Pattern {
                letters: (0..LETTERS.len()).filter(|&label| uses(label) == 1).collect(),
                ellipsis_at: Some(0),
            },
        };
        ensure!(
            batch_rank == 0 || output.ellipsis_at.is_some(),
            Shape,
            "the result of {text:?} needs `...`, for the {batch_rank} axes that it stands for in the operands"
        );
        for (place, &label) in output.letters.iter().enumerate() {
            let name = name_of(label);
            ensure!(
                uses(label) > 0,
                Invalid,
                "no operand of {text:?} has the result's axis {name}"
            );
            let is_repeated = output.letters[..place].contains(&label);
            ensure!(!is_repeated, Invalid, "the result of {text:?} has the axis {name} twice");
        }
        Ok(Self { result: output.labels(batch_rank), operands })
    }
}

impl Pattern {
    fn parse(text: &str) -> Result<Self> {
        let label = |letter: char| {
            LETTERS.find(letter).ok_or_else(|| {
                error!(Invalid, "subscripts are the letters a to z and A to Z, and one `...`, but {text:?} has {letter:?}")
            })
        };
        let letters = text.replacen(ELLIPSIS, "", 1).chars().map(label).collect::<Result<_>>()?;
        Ok(Self { letters, ellipsis_at: text.find(ELLIPSIS) })
    }

    /// The label of each axis, if the ellipsis stands for so many.
    fn labels(&self, unnamed: usize) -> Dims {
        let (before, after) = self.letters.split_at(self.ellipsis_at.unwrap_or(0));
        let batch = (0..unnamed).rev().map(|from_last| LETTERS.len() + from_last);
        before.iter().copied().chain(batch).chain(after.iter().copied()).collect()
    }
}

/// A label as an error shows it.
pub(super) fn name_of(label: Label) -> String {
    format!("`{}`", LETTERS.get(label..=label).unwrap_or(ELLIPSIS))
}
