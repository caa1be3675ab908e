//! A schedule, as users see it.

use super::{Line, Schedule};
use bytesize::ByteSize;
use std::fmt;

/// What evaluating an expression would take, from [`Expr::explain`](crate::Expr::explain). Printing it lists the launches,
/// each with the line of your source that it comes from.
#[derive(Clone, Debug)]
pub struct Explanation {
    launches: Vec<Launch>,
    temporaries: usize,
    result_bytes: usize,
}

#[derive(Clone, Debug)]
struct Launch {
    kernel: &'static str,
    points: usize,
    moved_bytes: usize,
    /// The size of all the temporaries that exist while it runs.
    held_bytes: usize,
    line: Option<Line>,
}

impl Schedule {
    /// Describes it, given the size of the arrays that it computes.
    pub(crate) fn explain(&self, result_bytes: usize) -> Explanation {
        let mut is_allocated = vec![false; self.temporaries.len()];
        let mut held_bytes = 0usize;
        let mut launches = Vec::new();
        for step in &self.steps {
            for temporary in step.temporaries(&self.buffers) {
                if !std::mem::replace(&mut is_allocated[temporary], true) {
                    held_bytes = held_bytes.saturating_add(self.temporaries[temporary]);
                }
            }
            launches.push(Launch {
                kernel: step.plan.key.name(),
                points: step.plan.points,
                moved_bytes: step.plan.traffic_bytes,
                held_bytes,
                line: step.line,
            });
            for &temporary in &step.releases {
                held_bytes = held_bytes.saturating_sub(self.temporaries[temporary]);
            }
        }
        Explanation { launches, temporaries: self.temporaries.len(), result_bytes }
    }
}

impl Explanation {
    /// The number of kernels that would be launched.
    pub fn launches(&self) -> usize {
        self.launches.len()
    }

    /// The number of arrays that would be made besides the result. One that is reused or overwritten counts once.
    pub fn temporaries(&self) -> usize {
        self.temporaries
    }

    /// About how many bytes the kernels would read and write, counting each operand of each once.
    pub fn bytes_moved(&self) -> usize {
        self.launches.iter().map(|launch| launch.moved_bytes).fold(0, usize::saturating_add)
    }

    /// The most memory that the result and the temporaries would take at once.
    pub fn peak_bytes(&self) -> usize {
        let most_held = self.launches.iter().map(|launch| launch.held_bytes).max();
        self.result_bytes.saturating_add(most_held.unwrap_or(0))
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = |bytes: usize| ByteSize(bytes as u64);
        for &Launch { kernel, points, moved_bytes, held_bytes, line } in &self.launches {
            write!(f, "launch `{kernel}` at {points} points, moving {}", size(moved_bytes))?;
            if held_bytes > 0 {
                write!(f, ", with {} in temporaries", size(held_bytes))?;
            }
            if let Some(line) = line {
                write!(f, " ({}:{})", line.file(), line.line())?;
            }
            writeln!(f)?;
        }
        write!(
            f,
            "launches: {}, temporaries: {}, moved: {}, peak memory: {}",
            self.launches(),
            self.temporaries(),
            size(self.bytes_moved()),
            size(self.peak_bytes())
        )
    }
}
