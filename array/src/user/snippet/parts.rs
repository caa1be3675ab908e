//! What the three kinds of kernel have in common.

use crate::Result;
use crate::error::error;
use cluda_kernels::ir::{Routine, RoutineParameter, Type};
use cluda_kernels::user::{Declared, Preamble, Snippet, Surroundings, parse_parameters};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::sync::{Arc, OnceLock};

#[derive(Debug)]
pub(super) struct Parts {
    pub(super) parameters: Vec<Declared>,
    pub(super) preamble: String,
    pub(super) surroundings: Surroundings,
    /// The records that the text may name, beyond those of the arguments.
    pub(super) types: Vec<Type>,
    /// The type that a reduction or a scan folds.
    state: Option<Type>,
    prepared: OnceLock<Prepared>,
}

/// What has been made of the text, from the first run on.
#[derive(Debug)]
pub(super) struct Prepared {
    pub(super) preamble: Preamble,
    /// Each part's function, for each way that it has been called.
    routines: Mutex<FxHashMap<RoutineKey, Arc<Routine>>>,
}

type RoutineKey = (&'static str, Vec<RoutineParameter>, Vec<Type>);

impl Parts {
    pub(super) fn new(arguments: &str, state: Option<Type>) -> Result<Self> {
        Ok(Self {
            parameters: parse_parameters(arguments).map_err(|cause| error!(Invalid, "{cause}"))?,
            preamble: String::new(),
            surroundings: Surroundings::default(),
            types: Vec::new(),
            state,
            prepared: OnceLock::new(),
        })
    }

    /// Itself, for a builder to change. What has been prepared is forgotten.
    pub(super) fn changed(&mut self) -> &mut Self {
        self.prepared.take();
        self
    }

    /// Reads the includes, unless an earlier run has. `snippets` are all the kernel's.
    pub(super) fn prepare(&self, snippets: &[&Snippet]) -> Result<&Prepared> {
        if let Some(prepared) = self.prepared.get() {
            return Ok(prepared);
        }
        self.surroundings.check().map_err(|cause| error!(Invalid, "{cause}"))?;
        let preamble = Preamble::new(
            &self.preamble,
            &self.surroundings,
            &self.parameters,
            snippets,
            self.state,
        )
        .map_err(|cause| error!(Compile, "{cause}"))?;
        Ok(self.prepared.get_or_init(|| Prepared { preamble, routines: Mutex::default() }))
    }
}

impl Prepared {
    /// A snippet as a function of these parameters. `types` are others that it may name.
    pub(super) fn routine(
        &self,
        snippet: &Snippet,
        parameters: Vec<RoutineParameter>,
        result: Option<Type>,
        types: Vec<Type>,
    ) -> Arc<Routine> {
        let wrap = |(_, parameters, types): &RoutineKey| {
            Arc::new(snippet.to_routine(&self.preamble, parameters.clone(), result, types))
        };
        self.routines
            .lock()
            .entry((snippet.part, parameters, types))
            .or_insert_with_key(wrap)
            .clone()
    }
}

/// The builder methods of all three kinds.
macro_rules! shared_builders {
    () => {
        /// Code that comes before all the rest: functions, macros, types and includes for it to use.
        #[must_use]
        pub fn preamble(mut self, text: &str) -> Self {
            self.parts.changed().preamble = text.into();
            self
        }

        /// Declares a [`record!`](crate::record) that is not among the arguments' types.
        #[must_use]
        pub fn declare<R: $crate::Element>(mut self) -> Self {
            self.parts.changed().types.push(R::TYPE);
            self
        }

        /// Defines a macro, before the preamble. The value is code.
        #[must_use]
        pub fn define(mut self, name: &str, value: impl std::fmt::Display) -> Self {
            self.parts.changed().surroundings.define(name, value.to_string());
            self
        }

        /// Gives the preamble's `#include "name"` this text.
        #[must_use]
        pub fn include(mut self, name: &str, text: &str) -> Self {
            self.parts.changed().surroundings.includes.snippets.push((name.into(), text.into()));
            self
        }

        /// Lets the preamble's `#include` look in a folder. Its files are read at the first run.
        #[must_use]
        pub fn include_dir(mut self, folder: impl Into<std::path::PathBuf>) -> Self {
            self.parts.changed().surroundings.includes.folders.push(folder.into());
            self
        }

        /// Passes an option to the compiler. `-D` and `-I` work on every back end, and most others on one.
        #[must_use]
        pub fn option(mut self, option: &str) -> Self {
            self.parts.changed().surroundings.options.push(option.into());
            self
        }
    };
}

pub(super) use shared_builders;
