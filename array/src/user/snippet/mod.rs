//! Kernels made of short pieces of C, with PyOpenCL's argument lists and variables.
//!
//! Each piece becomes a function that a term calls, so they run on the same engines as all else.

mod binding;
mod elementwise;
mod fold;
mod reduction;
mod scan;

pub use elementwise::Elementwise;
pub use reduction::Reduction;
pub use scan::Scan;

use crate::Result;
use crate::error::error;
use cluda_kernels::ir::{Routine, RoutineParameter, Type};
use cluda_kernels::user::{Declared, Snippet, parse_parameters};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// What the three kinds have in common.
#[derive(Debug)]
struct Parts {
    parameters: Vec<Declared>,
    preamble: Snippet,
    /// The records that the text may name, beyond those of the arguments.
    types: Vec<Type>,
    /// Each part's function, for each way that it has been called.
    routines: Mutex<FxHashMap<RoutineKey, Arc<Routine>>>,
}

type RoutineKey = (&'static str, Vec<RoutineParameter>, Vec<Type>);

impl Parts {
    fn new(arguments: &str, variables: &[&str]) -> Result<Self> {
        let parameters =
            parse_parameters(arguments, variables).map_err(|cause| error!(Invalid, "{cause}"))?;
        Ok(Self {
            parameters,
            preamble: Snippet::new("preamble", ""),
            types: Vec::new(),
            routines: Mutex::default(),
        })
    }

    /// Forgets the functions, once some text has changed.
    fn changed(&mut self) {
        self.routines.get_mut().clear();
    }
}

/// The builder methods of all three kinds.
macro_rules! shared_builders {
    () => {
        /// Code that comes before all the rest: functions, macros and types for it to use.
        #[must_use]
        pub fn preamble(mut self, text: &str) -> Self {
            self.parts.preamble = Snippet::new("preamble", text);
            self.parts.changed();
            self
        }

        /// Declares a [`record!`](crate::record) that is not among the arguments' types.
        #[must_use]
        pub fn declare<R: $crate::Element>(mut self) -> Self {
            self.parts.types.push(R::TYPE);
            self
        }
    };
}

use shared_builders;
