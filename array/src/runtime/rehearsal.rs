//! Goes through a call without the device, to see what it would take.

use bytesize::ByteSize;
use parking_lot::Mutex;
use std::fmt;

/// What evaluating an expression would take, from [`Expr::explain`](crate::Expr::explain). Printing it lists the steps.
#[derive(Clone, Debug)]
pub struct Explanation {
    steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub(super) enum Step {
    Allocation { bytes: usize },
    Launch { kernel: &'static str, points: usize, bytes: usize },
}

/// Where a queue that only rehearses writes its steps down.
#[derive(Default)]
pub(super) struct Rehearsal(Mutex<Vec<Step>>);

impl Rehearsal {
    pub(super) fn note(&self, step: Step) {
        self.0.lock().push(step);
    }

    /// The steps after the first, which allocates the result.
    pub(super) fn explanation(&self) -> Explanation {
        Explanation { steps: self.0.lock().iter().skip(1).cloned().collect() }
    }
}

impl Explanation {
    /// The number of kernels that would be launched.
    pub fn launches(&self) -> usize {
        self.steps.len() - self.temporaries()
    }

    /// The number of arrays that would be made besides the result.
    pub fn temporaries(&self) -> usize {
        self.steps.iter().filter(|step| matches!(step, Step::Allocation { .. })).count()
    }

    /// About how many bytes the kernels would read and write, counting each operand of each once.
    pub fn bytes_moved(&self) -> usize {
        let moved = |step: &Step| if let Step::Launch { bytes, .. } = step { *bytes } else { 0 };
        self.steps.iter().map(moved).fold(0, usize::saturating_add)
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = |bytes: usize| ByteSize(bytes as u64);
        for step in &self.steps {
            match *step {
                Step::Allocation { bytes } => writeln!(f, "allocate {}", size(bytes))?,
                Step::Launch { kernel, points, bytes } => {
                    writeln!(f, "launch `{kernel}` at {points} points, moving {}", size(bytes))?;
                }
            }
        }
        let (launches, temporaries) = (self.launches(), self.temporaries());
        write!(
            f,
            "launches: {launches}, temporaries: {temporaries}, moved: {}",
            size(self.bytes_moved())
        )
    }
}
