//! Fuses reductions along the same rows into the kernel of their consumer. Those that need none of each other's results run side
//! by side, as one *stage*.

use super::Reduction;
use super::rows::{Stage, try_fold_rows};
use crate::Result;
use crate::engine::reduce::reduce;
use crate::term::{Consumer, Points, Scheduling, Term, Terms, with_fields};
use cluda_kernels::engines::rows::STAGES;

/// The most fields that the reductions of one stage have in all.
const MOST_FIELDS: usize = 16;

/// The stages of a kernel, as they are found.
struct Stages<'a> {
    /// The reduction whose rows the kernel has.
    lead: &'a Reduction,
    scheduler: &'a dyn Scheduling,
    all: Vec<Stage>,
    joined: Vec<Joined>,
}

/// A reduction that is part of a stage.
#[derive(Clone)]
struct Joined {
    source: Term,
    results: Terms,
    /// The stages that must have run before its results are known.
    needs: usize,
}

/// Adds one kernel for a consumer and the reductions of its rows, if that suits an engine.
pub(super) fn try_fuse(
    lead: &Reduction,
    source: &Term,
    Consumer { stores, points }: &Consumer,
    scheduler: &dyn Scheduling,
) -> Result<bool> {
    let mut stages = Stages { lead, scheduler, all: Vec::new(), joined: Vec::new() };
    if stages.join(source)?.is_none() {
        return Ok(false);
    }
    let shape = if *points == Points::OfResults { lead.kept_shape() } else { lead.shape.clone() };
    let (stores, _) = stages.resolve(&shape, stores)?;

    let of_stages =
        stages.all.iter().flat_map(|stage| stage.state.iter().chain(&stage.operator.combined));
    let all: Terms = of_stages.chain(&stores).cloned().collect();
    // The stores are among the terms. A reduction in several passes has a stream of its own for each field.
    if !scheduler.fits(&lead.shape, &all, stages.all[0].state.len()) {
        return Ok(false);
    }
    let domain = lead.domain_in(scheduler);
    if let ([Stage { state, operator }], Points::OfResults) = (&stages.all[..], points) {
        reduce(domain, state, operator, |total| {
            with_fields(&stores, |_, field| total[field].clone())
        })?;
    } else if !try_fold_rows(domain, &stages.all, &stores, points) {
        return Ok(false);
    }
    for other in stages.joined.iter().filter(|other| other.source.source_id() != source.source_id())
    {
        scheduler.note_fused(&other.source);
    }
    Ok(true)
}

impl Stages<'_> {
    /// Terms at the points of a shape with no leaves left, and the number of stages that they need.
    fn resolve(&mut self, shape: &[usize], terms: &[Term]) -> Result<(Terms, usize)> {
        let (mut needs, scheduler) = (0, self.scheduler);
        let resolved = scheduler.resolve(shape, terms, &mut |leaf| {
            let joined = if leaf.is_in_place(shape) { self.join(&leaf.source)? } else { None };
            Ok(joined.map(|joined| {
                needs = needs.max(joined.needs);
                joined.results[leaf.result].clone()
            }))
        })?;
        Ok((resolved, needs))
    }

    /// Puts a reduction of the kernel's rows in the first stage after those that it needs, if there is room.
    fn join(&mut self, source: &Term) -> Result<Option<Joined>> {
        if let Some(joined) =
            self.joined.iter().find(|joined| joined.source.source_id() == source.source_id())
        {
            return Ok(Some(joined.clone()));
        }
        let has_these_rows =
            |own: &&Reduction| own.shape == self.lead.shape && own.axes == self.lead.axes;
        let reduction = source.primitive_as::<Reduction>().filter(has_these_rows);
        let Some(reduction) = reduction.filter(|_| self.scheduler.is_pending(source)) else {
            return Ok(None);
        };
        let (state, number) = self.resolve(&reduction.shape, source.args())?;
        let first = self.all.get(number).map_or(0, |stage| stage.state.len());
        let Some(names) = STAGES.get(number).filter(|_| first + state.len() <= MOST_FIELDS) else {
            return Ok(None);
        };
        let field = |(number, field): (usize, &Term)| {
            Term::state_field(&names.total, number as u8, field.ty())
        };
        let results = reduction.results_from(&Terms::from_iter((first..).zip(&state).map(field)));
        let operator = reduction.fold.operator(&state);
        match self.all.get_mut(number) {
            Some(stage) => {
                stage.state.extend(state);
                stage.operator = stage.operator.beside(&operator);
            }
            None => self.all.push(Stage { state, operator }),
        }
        self.joined.push(Joined { source: source.clone(), results, needs: number + 1 });
        Ok(self.joined.last().cloned())
    }
}
