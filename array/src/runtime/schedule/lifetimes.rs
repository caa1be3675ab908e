//! Lets temporaries whose lifetimes do not overlap share their memory, by a linear scan over the steps.

use super::{Buffer, Schedule};

impl Schedule {
    /// Renumbers the temporaries so that some share a number, and so their memory. Then notes the
    /// step after which each is released.
    ///
    /// A new temporary takes over from another of its size: preferably an input that dies in the
    /// same step and can be overwritten in place, or else one that died in the step before. A
    /// temporary that has been dead for longer is not kept waiting, since that could raise the
    /// peak.
    #[inline]
    pub(crate) fn share_temporaries(&mut self) {
        if !self.temporaries.is_empty() {
            self.renumber_temporaries();
            self.note_releases();
        }
    }

    fn renumber_temporaries(&mut self) {
        let sizes = std::mem::take(&mut self.temporaries);
        let last_uses = self.last_uses(sizes.len());
        let mut renumbered: Vec<Option<usize>> = vec![None; sizes.len()];
        // The new numbers of the temporaries that died in the step before.
        let mut just_dead = Vec::new();
        for (now, step) in self.steps.iter_mut().enumerate() {
            let mut dying = Vec::from_iter(
                step.temporaries(&self.buffers).filter(|&old| last_uses[old] == Some(now)),
            );
            dying.sort_unstable();
            dying.dedup();
            for old in step.temporaries(&self.buffers) {
                if renumbered[old].is_some() {
                    continue;
                }
                let mut inputs = step.in_place.iter().filter(|pair| pair.written == old);
                let overwritten = inputs.find_map(|pair| {
                    let at = dying.iter().position(|&dead| dead == pair.read)?;
                    renumbered[pair.read].filter(|_| sizes[pair.read] == sizes[old]).inspect(|_| {
                        dying.remove(at);
                    })
                });
                let reused = overwritten.or_else(|| {
                    let at =
                        just_dead.iter().position(|&dead| self.temporaries[dead] == sizes[old])?;
                    Some(just_dead.swap_remove(at))
                });
                renumbered[old] = Some(reused.unwrap_or_else(|| {
                    self.temporaries.push(sizes[old]);
                    self.temporaries.len() - 1
                }));
            }
            just_dead = dying.iter().filter_map(|&old| renumbered[old]).collect();
            for (buffer, _) in &mut self.buffers[step.buffers.clone()] {
                if let Buffer::Temporary(number) = buffer {
                    *number = renumbered[*number].expect("it was numbered at its first use");
                }
            }
            step.in_place.clear();
        }
    }

    fn note_releases(&mut self) {
        let last_uses = self.last_uses(self.temporaries.len());
        for (temporary, last_use) in last_uses.into_iter().enumerate() {
            self.steps[last_use.expect("only temporaries in use are kept")]
                .releases
                .push(temporary);
        }
    }

    /// The last step that uses each of so many temporaries.
    fn last_uses(&self, count: usize) -> Vec<Option<usize>> {
        let mut last_uses = vec![None; count];
        for (now, step) in self.steps.iter().enumerate() {
            for temporary in step.temporaries(&self.buffers) {
                last_uses[temporary] = Some(now);
            }
        }
        last_uses
    }
}
