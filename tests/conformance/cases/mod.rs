//! The cases, by topic. The oracle is plain Rust, ndarray or NumPy.

mod arrays;
mod attention;
mod awkward_axes;
mod bessel;
mod bounds;
mod capture;
mod cards;
mod checkers;
mod command;
mod compile_errors;
mod config;
mod conv;
mod convolutions;
mod cpu_forms;
mod devices;
mod dlpack;
mod drivers;
mod einsum;
mod elementwise;
mod examples;
mod expression_views;
mod extremes;
mod faults;
mod files;
mod first_calls;
mod folded_products;
mod foreign;
mod fusion;
#[cfg(feature = "full")]
mod graphics;
mod grouping;
mod habits;
mod hal;
mod halves;
mod huge;
mod images;
mod indexing;
mod joining;
mod kernels;
mod linalg;
mod local_memory;
mod manual;
mod matches;
mod math;
mod memory;
#[cfg(feature = "full")]
mod mpi;
mod names;
mod non_finite_filters;
mod numbers;
mod nvidia;
mod old_values;
mod operators;
mod order_statistics;
mod over;
mod placing;
mod porting;
mod products;
mod queues;
mod random;
mod random_programs;
mod record_names;
mod reductions;
mod replays;
mod scans;
mod schedule;
mod segment_rows;
mod selection;
mod shared_work;
mod skipping_nan;
mod snippets;
mod solver;
mod sorting;
mod sparse;
mod statistics;
mod stress;
mod transfers;
mod transforms;
mod views;
mod vocabulary;
mod vulkan;
mod wc;
mod windows;

pub fn all() -> Vec<crate::harness::Case> {
    [
        arrays::cases(),
        awkward_axes::cases(),
        bessel::cases(),
        bounds::cases(),
        capture::cases(),
        cards::cases(),
        checkers::cases(),
        command::cases(),
        compile_errors::cases(),
        config::cases(),
        convolutions::cases(),
        cpu_forms::cases(),
        devices::cases(),
        dlpack::cases(),
        drivers::cases(),
        einsum::cases(),
        elementwise::cases(),
        examples::cases(),
        expression_views::cases(),
        extremes::cases(),
        faults::cases(),
        files::cases(),
        first_calls::cases(),
        foreign::cases(),
        fusion::cases(),
        #[cfg(feature = "full")]
        graphics::cases(),
        grouping::cases(),
        habits::cases(),
        hal::cases(),
        halves::cases(),
        huge::cases(),
        images::cases(),
        indexing::cases(),
        joining::cases(),
        kernels::cases(),
        linalg::cases(),
        local_memory::cases(),
        manual::cases(),
        matches::cases(),
        math::cases(),
        memory::cases(),
        #[cfg(feature = "full")]
        mpi::cases(),
        names::cases(),
        non_finite_filters::cases(),
        numbers::cases(),
        nvidia::cases(),
        old_values::cases(),
        operators::cases(),
        order_statistics::cases(),
        over::cases(),
        placing::cases(),
        porting::cases(),
        products::cases(),
        folded_products::cases(),
        attention::cases(),
        conv::cases(),
        queues::cases(),
        random::cases(),
        random_programs::cases(),
        record_names::cases(),
        reductions::cases(),
        replays::cases(),
        scans::cases(),
        schedule::cases(),
        segment_rows::cases(),
        selection::cases(),
        shared_work::cases(),
        skipping_nan::cases(),
        snippets::cases(),
        solver::cases(),
        sorting::cases(),
        sparse::cases(),
        statistics::cases(),
        stress::cases(),
        transfers::cases(),
        transforms::cases(),
        views::cases(),
        vocabulary::cases(),
        vulkan::cases(),
        wc::cases(),
        windows::cases(),
    ]
    .concat()
}

/// What every topic needs.
mod prelude {
    pub use crate::harness::work::work_of;
    pub(crate) use crate::harness::{
        Outcome, Skip, cases,
        check::*,
        data::*,
        numpy::{NumPy, Twins},
    };
    pub use cluda::prelude::*;
}
