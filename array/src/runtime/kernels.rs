//! Compiles the kernels that a schedule lacks, all at once.

use super::compile::{Loaded, Planned, Refusal, map_in_parallel};
use super::device::Device;
use super::schedule::Schedule;
use crate::error::ensure;
use crate::{Error, Result};
use cluda_kernels::plan::Key;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::sync::Arc;

/// What came of compiling a schedule.
#[must_use]
#[derive(PartialEq)]
pub(crate) enum Compiled {
    Ready,
    /// A compiler has refused some kernel, so the work must be scheduled again. The planner now avoids that kernel.
    Refused,
}

impl Device {
    /// Gives each of a schedule's plans its kernel.
    #[inline]
    pub(crate) fn compile_schedule(&self, schedule: &Schedule) -> Result<Compiled> {
        let mut missing = Vec::new();
        add_missing(schedule, &mut missing);
        if missing.is_empty() { Ok(Compiled::Ready) } else { self.compile_plans(missing) }
    }

    #[cold]
    fn compile_plans(&self, plans: Vec<&Planned>) -> Result<Compiled> {
        // Most new plans are of kernels that other sizes have already needed.
        let (mut kernels, mut to_compile) = (FxHashMap::default(), FxHashSet::default());
        for key in plans.iter().map(|plan| &plan.key) {
            if let Some(kernel) = self.context().kernels.peek(key) {
                kernels.insert(key, Ok(kernel));
            } else {
                to_compile.insert(key);
            }
        }
        // With more kernels than cores, the wait is shortest if the largest start first.
        let mut jobs = Vec::from_iter(to_compile);
        jobs.sort_by_key(|key| Reverse(key.graph().nodes.len()));
        let compiled = map_in_parallel(&jobs, |key| self.kernel(key));
        kernels.extend(jobs.into_iter().zip(compiled));

        let mut refusals = Vec::new();
        for plan in plans {
            match attach_kernel(plan, kernels[&plan.key].clone()) {
                Ok(refusal) => refusals.extend(refusal.map(|refusal| (plan.key.clone(), refusal))),
                Err(error) if refusals.is_empty() => return Err(error),
                // An earlier step will be planned again, and may then have no need of this one.
                Err(_) => {}
            }
        }
        if refusals.is_empty() {
            return Ok(Compiled::Ready);
        }
        self.planner().avoid(refusals);
        self.schedules().clear();
        self.procedures().clear();
        Ok(Compiled::Refused)
    }

    /// A generated kernel, which is compiled unless the device has it loaded.
    fn kernel(&self, key: &Key) -> Result<Arc<Loaded>> {
        let context = self.context();
        context.kernels.get(key, || {
            ensure!(
                self.info().fp64 || !key.graph().needs_fp64(),
                Unsupported,
                "{self} cannot compute with f64: use f32, or another device"
            );
            let kernel = self.compiler().generate(&context.driver, key);
            context.check(format_args!("compile the kernel `{}`", key.name()), kernel).map(Arc::new)
        })
    }
}

/// Lists the plans that have no kernel yet, with those that make a schedule's tables.
#[inline]
fn add_missing<'a>(schedule: &'a Schedule, missing: &mut Vec<&'a Planned>) {
    for step in schedule.steps.iter().filter(|step| !step.plan.is_compiled()) {
        missing.push(&step.plan);
    }
    for making in schedule.tables.iter().filter_map(|table| table.then.as_deref()) {
        add_missing(making, missing);
    }
}

/// Gives a plan the kernel that its key compiled to. If the outcome shows that the job must be
/// planned another way, gives the reason instead.
fn attach_kernel(plan: &Planned, kernel: Result<Arc<Loaded>>) -> Result<Option<Refusal>> {
    let kernel = match kernel {
        Err(error @ (Error::Compile { .. } | Error::Unsupported { .. } | Error::Driver { .. }))
            if plan.has_fallback =>
        {
            tracing::warn!(kernel = plan.key.name(), %error, "a kernel was refused");
            return Ok(Some(Refusal::Rejected));
        }
        kernel => kernel?,
    };
    let most = kernel.info.max_group_size.max(1);
    if plan.grid.group_shape[0] > most {
        return Ok(Some(Refusal::GroupsOfAtMost(most)));
    }
    plan.kernel.get_or_init(|| kernel);
    Ok(None)
}
