//! Programs on columns of records and on series of prices.

use super::{Entry, Inputs, Program};
use cluda::Result;
use cluda::prelude::*;
use std::f32::consts::FRAC_1_SQRT_2;

pub const ALL: &[Entry] = &[
    ("running_totals", running_totals),
    ("max_drawdown", max_drawdown),
    ("records_to_columns", records_to_columns),
    ("find_bins", find_bins),
    ("add_rows_by_index", add_rows_by_index),
    ("group_means", group_means),
    ("filtered_revenue", filtered_revenue),
    ("black_scholes", black_scholes),
];

fn running_totals(inputs: &Inputs<'_>) -> Result<Program> {
    let x = inputs.uniform(1, &[inputs.scaled(300_000), 150])?;
    Ok(Program::new(move || x.cumsum(1)))
}

/// Each series' greatest fall from an earlier peak, over a year of daily returns.
fn max_drawdown(inputs: &Inputs<'_>) -> Result<Program> {
    let returns = inputs.centred::<f32>(1, &[inputs.scaled(120_000), 252], 0.02)?;
    Ok(Program::new(move || {
        let wealth = returns.over(1).cumsum();
        (wealth.over(1).cummax() - &wealth).max_axis(1)
    }))
}

fn records_to_columns(inputs: &Inputs<'_>) -> Result<Program> {
    let records = inputs.uniform(1, &[inputs.scaled(9_000_000), 5])?;
    Ok(Program::new(move || records.t().eval()).with_tolerance(0.0))
}

fn find_bins(inputs: &Inputs<'_>) -> Result<Program> {
    let values = inputs.uniform(1, &[inputs.scaled(45_000_000)])?;
    let edges = inputs.uniform(2, &[300_000])?.sorted(0)?;
    Ok(Program::new(move || edges.searchsorted(&values, Side::Left).eval()).with_tolerance(0.0))
}

/// Sums rows by their keys, as the gradient of an embedding does.
fn add_rows_by_index(inputs: &Inputs<'_>) -> Result<Program> {
    let (count, keys) = (inputs.scaled(40_000), inputs.scaled(32_000));
    let (rows, indices) =
        (inputs.uniform(1, &[count, 1024])?, inputs.integers::<i32>(2, count, keys)?);
    Ok(Program::new(move || {
        let mut sums = Array::zeros(rows.device(), [keys, 1024])?;
        sums.scatter_add(0, &indices, &rows)?;
        Ok(sums)
    }))
}

fn group_means(inputs: &Inputs<'_>) -> Result<Program> {
    let (count, groups) = (inputs.scaled(30_000_000), inputs.scaled(100_000));
    let (values, keys) = (inputs.uniform(1, &[count])?, inputs.integers::<i32>(2, count, groups)?);
    Ok(Program::new(move || {
        (keys.bincount_weighted(groups, &values)? / keys.bincount(groups)?.cast::<f32>()).eval()
    }))
}

/// A sum over the records that pass tests on three columns, in the manner of TPC-H's sixth query.
fn filtered_revenue(inputs: &Inputs<'_>) -> Result<Program> {
    let count = inputs.scaled(45_000_000);
    let (price, discount) = (inputs.uniform(1, &[count])?, inputs.uniform(2, &[count])?);
    let (day, quantity) =
        (inputs.integers::<i32>(3, count, 2500)?, inputs.integers::<i32>(4, count, 50)?);
    Ok(Program::new(move || {
        let is_wanted = day.ge(365) & day.lt(730) & discount.gt(0.5) & quantity.lt(24);
        is_wanted.if_else(&price * &discount, 0.0).sum()
    }))
}

/// The prices of European calls.
fn black_scholes(inputs: &Inputs<'_>) -> Result<Program> {
    const RATE: f32 = 0.02;
    const VOLATILITY: f32 = 0.3;
    let column = |seed| (inputs.uniform(seed, &[inputs.scaled(30_000_000)])? + 0.5).eval();
    let (spot, strike, years) = (column(1)?, column(2)?, column(3)?);
    Ok(Program::new(move || {
        let spread = VOLATILITY * years.sqrt();
        let d1 = ((&spot / &strike).log() + RATE * &years) / &spread + 0.5 * &spread;
        let d2 = &d1 - spread;
        let [n1, n2] = [d1, d2].map(|d| 0.5 + 0.5 * (d * FRAC_1_SQRT_2).erf());
        (&spot * n1 - &strike * (-RATE * &years).exp() * n2).eval()
    }))
}
