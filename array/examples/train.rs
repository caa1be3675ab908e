//! Trains a small network to tell the arms of a spiral apart: two hidden layers, layer norm and softmax.

use cluda::Result;
use cluda::prelude::*;
use indicatif::{ProgressBar, ProgressStyle};
use std::f32::consts::TAU;

const POINTS: usize = 2048;
const ARMS: usize = 5;
const WIDTH: usize = 64;
const STEPS: u64 = 300;
const RATE: f32 = 0.1;
const MOMENTUM: f32 = 0.9;

/// Some values to learn, and how they have been moving.
struct Parameter {
    values: Array<f32>,
    velocity: Array<f32>,
}

impl Parameter {
    fn new(values: Array<f32>) -> Result<Self> {
        Ok(Self { velocity: Array::zeros_like(&values)?, values })
    }

    fn descend(&mut self, gradient: Expr<'_, f32>) -> Result<()> {
        self.velocity.update(|velocity| MOMENTUM * velocity - RATE * gradient)?;
        self.values.update(|values| values + &self.velocity)
    }
}

struct Layer {
    weights: Parameter,
    bias: Parameter,
}

impl Layer {
    fn new(device: &Device, random: &mut Random, inputs: usize, outputs: usize) -> Result<Self> {
        let weights = random.normal::<f32>([inputs, outputs]) / (inputs as f32).sqrt();
        let bias = Array::zeros(device, [1, outputs])?;
        Ok(Self { weights: Parameter::new(weights.eval()?)?, bias: Parameter::new(bias)? })
    }

    fn apply<'a>(&'a self, input: &'a Array<f32>) -> Expr<'a, f32> {
        input.matmul(&self.weights.values) + &self.bias.values
    }

    /// The gradient of the loss at its input, given that at its output.
    fn back<'a>(&'a self, gradient: &'a Array<f32>) -> Expr<'a, f32> {
        gradient.matmul(self.weights.values.t())
    }

    fn learn(&mut self, input: &Array<f32>, gradient: &Array<f32>) -> Result<()> {
        self.weights.descend(input.t().matmul(gradient))?;
        self.bias.descend(gradient.over(0).sum())
    }
}

/// Points on the arms, and for each a row with a one in its arm's column.
fn spiral(device: &Device, random: &mut Random) -> Result<(Array<f32>, Array<f32>)> {
    let arm = Expr::<u32>::coordinate(device, [POINTS, 1], 0) % ARMS as u32;
    let radius = 0.1 + random.uniform::<f32>([POINTS, 1]);
    let noise = 0.02 * random.normal::<f32>([POINTS, 1]);
    let angle = TAU * (arm.cast::<f32>() / ARMS as f32 + 0.7 * &radius + noise);
    let points = cluda::concatenate(1, [&radius * angle.cos(), &radius * angle.sin()])?;
    Ok((points, arm.eq(Expr::coordinate(device, [ARMS], 0)).cast().eval()?))
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let device = Device::from_config()?;
    let mut random = Random::new(&device, 0);
    let (points, arms) = spiral(&device, &mut random)?;
    let mut layer = |inputs, outputs| Layer::new(&device, &mut random, inputs, outputs);
    let (mut first, mut second, mut last) =
        (layer(2, WIDTH)?, layer(WIDTH, WIDTH)?, layer(WIDTH, ARMS)?);

    let bar =
        ProgressBar::new(STEPS).with_style(ProgressStyle::with_template("{wide_bar} {pos}/{len}")?);
    for step in bar.wrap_iter(1..=STEPS) {
        // Each layer is one kernel, with its bias and its activation.
        let low = first.apply(&points).maximum(0.0).eval()?;
        let high = second.apply(&low).maximum(0.0).eval()?;
        let spread = (high.over(1).var(0) + 1e-5).sqrt();
        let normed = ((&high - high.over(1).mean()) / &spread).eval()?;
        let scores = last.apply(&normed).eval()?;

        if step == 1 || step % 50 == 0 {
            let loss = -(scores.log_softmax(1) * &arms).sum()?.item()? / POINTS as f32;
            let right =
                scores.argmax_axis(1)?.eq(arms.argmax_axis(1)?).cast::<f32>().mean()?.item()?;
            bar.suspend(|| println!("step {step}: loss {loss:.3}, {:.1}% right", 100.0 * right));
        }

        let at_scores = ((scores.softmax(1) - &arms) / POINTS as f32).eval()?;
        let at_normed = last.back(&at_scores).eval()?;
        let along = &normed * (&at_normed * &normed).over(1).mean();
        let at_high = (&at_normed - at_normed.over(1).mean() - along) / spread;
        let at_second = high.gt(0.0).if_else(at_high, 0.0).eval()?;
        let at_first = low.gt(0.0).if_else(second.back(&at_second), 0.0).eval()?;

        last.learn(&normed, &at_scores)?;
        second.learn(&low, &at_second)?;
        first.learn(&points, &at_first)?;
    }
    bar.finish_and_clear();
    Ok(())
}
