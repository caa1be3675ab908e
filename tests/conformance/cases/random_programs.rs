//! Random programs of floats, through every engine that the scheduler fuses and on each side of each of its budgets.
//! The oracle is the same program with every operation computed into an array.

use super::prelude::*;
use fastrand::Rng;

cases! {
    Shapes(Full): [fused_programs_agree_with_each_step_computed_first],
    Device(Full): [every_program_has_a_schedule],
}

type Value<'a> = Expr<'a, f32>;

/// Each takes values of about 1 to others of about 1, so that errors stay small.
#[derive(Clone, Copy, Debug)]
enum Step {
    /// The budgets, each of which a step is just under or well over.
    Nodes,
    Streams,
    Stages,
    Fields,
    Products,
    Lookups,
    Taps,
    /// Two products in a row, each of which reads a shared value.
    Attention,
    RealSpectrum,
    ComplexSpectrum,
    ColumnMean,
    Regrouping,
    /// A product that is reshaped and permuted.
    Heads,
    /// The same work, written twice.
    Twice,
    /// Values that share work, each read through several views.
    Siblings,
    /// A transform that several others follow.
    Filters,
}

const STEPS: [Step; 16] = {
    use Step::*;
    [
        Nodes,
        Streams,
        Stages,
        Fields,
        Products,
        Lookups,
        Taps,
        Attention,
        RealSpectrum,
        ComplexSpectrum,
        ColumnMean,
        Regrouping,
        Heads,
        Twice,
        Siblings,
        Filters,
    ]
};
const STEPS_PER_PROGRAM: usize = 4;
/// This many programs take each step once under its budget and once over.
const ROUND: u64 = (2 * STEPS.len() / STEPS_PER_PROGRAM) as u64;
/// Rows of up to 32 are written out. 37 is a prime, which a transform pads, and 74 is twice that.
const SHAPES: [[usize; 2]; 6] = [[5, 32], [33, 37], [32, 33], [6, 74], [2, 300], [40, 3]];

struct Program {
    seed: u64,
    /// Each step, and whether it is over its budget.
    steps: Vec<(Step, bool)>,
    /// Whether it overwrites its inputs, which it then cannot view or gather from.
    is_update: bool,
    inputs: [Array<f32>; 2],
    captured: Array<f32>,
    weights: Array<f32>,
    next_column: Array<i32>,
}

impl Program {
    fn new(device: &Device, seed: u64) -> cluda::Result<Self> {
        let first = seed as usize * STEPS_PER_PROGRAM;
        let (pass, mut order) = (first / STEPS.len(), STEPS);
        Rng::with_seed(pass as u64).shuffle(&mut order);
        let steps = order[first % STEPS.len()..][..STEPS_PER_PROGRAM]
            .iter()
            .map(|&step| (step, pass % 2 == 1));

        let shape @ [_, columns] = SHAPES[(seed + seed / ROUND) as usize % SHAPES.len()];
        let mut random = Random::new(device, seed);
        let mut noise = |shape: &[usize]| (random.uniform::<f32>(shape) * 2.0 - 1.0).eval();
        Ok(Self {
            seed,
            steps: steps.collect(),
            is_update: seed % 2 == 1,
            inputs: [noise(&shape)?, noise(&shape)?],
            captured: noise(&shape)?,
            weights: (&noise(&[12, columns, columns])? / (columns as f32).sqrt()).eval()?,
            next_column: random_array(device, &[columns], |rng| rng.i32(-3..columns as i32 + 3)).1,
        })
    }

    /// Its two results. `then` is given the result of each operation.
    fn run<'a>(
        &'a self,
        inputs: [Value<'a>; 2],
        then: fn(Value<'a>) -> Value<'a>,
    ) -> (Value<'a>, Value<'a>) {
        let (mut rng, mut values) = (Rng::with_seed(self.seed), Vec::from(inputs));
        for &(step, is_over) in &self.steps {
            let (a, b) = (&values[values.len() - 1], &values[rng.usize(..values.len())]);
            let mut count = |under: usize, over: usize| {
                if is_over { over + rng.usize(..4) } else { under - rng.usize(..2) }
            };
            values.push(then(self.step(step, &mut count, [a, b], then)));
        }
        let last = values.pop().expect("a step");
        (last, values.swap_remove(rng.usize(..values.len())))
    }

    fn step<'a>(
        &'a self,
        step: Step,
        count: &mut dyn FnMut(usize, usize) -> usize,
        [a, b]: [&Value<'a>; 2],
        then: fn(Value<'a>) -> Value<'a>,
    ) -> Value<'a> {
        let &[rows, columns] = self.captured.shape() else { unreachable!("it is a matrix") };
        let viewed = if self.is_update { (&self.captured).into() } else { a.clone() };
        let weights = |number: usize| Expr::from(&self.weights).slice(s![number]);
        let sum = |terms: &mut dyn Iterator<Item = Value<'a>>| {
            terms.map(then).fold(b.clone(), |sum, term| then(sum + term))
        };
        match step {
            Step::Nodes => {
                (0..count(90, 135)).fold(a.clone(), |x, _| then(then(then(x - b) * 0.99) + b))
            }
            Step::Streams => {
                // A stream takes four words of parameters here.
                let room = self.captured.device().info().max_parameter_bytes.min(4096) / 32;
                let row = |number: usize| weights(number % 12).slice(s![number / 12 % columns]);
                then(sum(&mut (0..count(room / 2, room)).map(row))) * a
            }
            Step::Stages => (0..count(6, 7))
                .fold(a.clone(), |x, _| then(&x - then(then(&x * b).over(1).mean()) * 0.5)),
            Step::Fields => {
                sum(&mut (0..count(4, 5))
                    .map(|k| then(a + then(b * k as f32)).over(1).var(0) * 0.02))
            }
            Step::Products => sum(&mut (0..count(2, 3)).map(|k| a.matmul(weights(k)))) * 0.3,
            Step::Lookups => {
                let next = Expr::from(&self.next_column);
                let at = (0..count(20, 85))
                    .fold(next.clone(), |at, _| next.take_with(0, at, Boundary::Wrap));
                then(viewed.take_with(1, at, Boundary::Edge)) + a
            }
            Step::Taps => {
                let taps =
                    Expr::from(&self.weights).flatten().tile([3]).slice(s![..count(256, 257)]);
                then(a.convolve(then(taps), 1, ConvolveMode::Same)) * 0.5 + b
            }
            Step::Attention => {
                let scores = then(a.matmul(viewed.t()) / columns as f32);
                then(then(scores.softmax(1)).matmul(b)) + a
            }
            Step::RealSpectrum => then(a.rfft(1).conj().irfft(1, columns)) + b * 0.5,
            Step::ComplexSpectrum => {
                let spectra = [a, b].map(|x| x.fft_with(.., cluda::FftNorm::Ortho));
                then(spectra[0].re()) + then(spectra[1].im()) * a
            }
            Step::ColumnMean => then(a - then(b.over(0).mean())) - then(a.over(..).max()) * 0.5,
            Step::Regrouping => {
                then(then(viewed.t().reshape([rows, columns])).roll(0, 1)) * b
                    + then(viewed.flip(1))
                    + a
            }
            Step::Heads => {
                let count =
                    [4, 3, 2, 1].into_iter().find(|count| columns % count == 0).expect("1 divides");
                let split = |value: Value<'a>| {
                    value.reshape([rows, count, columns / count]).permute([1, 0, 2])
                };
                let heads =
                    then(split(then(viewed.matmul(weights(3)))) * split((&self.captured).into()));
                then(heads.tanh().reshape([rows, columns])) + a
            }
            Step::Twice => {
                let normed = || then(a * then(then(a.square().over(1).mean()) + 0.1).rsqrt());
                then(then(normed().matmul(weights(1))).tanh() * normed().matmul(weights(2))) + b
            }
            Step::Siblings => {
                let first =
                    (0..count(3, 60)).fold(viewed.clone(), |x, _| then(then(x.sin()) + &viewed));
                let second = then(then(first.cos()) * &viewed);
                sum(&mut (1..4)
                    .map(|by| then(&first * by as f32 + &second).roll(by as usize % 2, by)))
                    * 0.1
            }
            Step::Filters => {
                let spectrum = a.rfft(1);
                sum(&mut (0..count(2, 3))
                    .map(|k| spectrum.scale(1.0 / (k + 1) as f32).irfft(1, columns)))
                    * 0.3
            }
        }
    }
}

fn fused_programs_agree_with_each_step_computed_first(device: &Device) -> Outcome {
    let seeds = std::env::var("CLUDA_TEST_SEEDS").map_or(Ok(ROUND), |seeds| seeds.parse())?;
    for seed in 0..seeds {
        let program = Program::new(device, seed)?;
        let [u, v] = &program.inputs;
        let expected =
            program.run([u.into(), v.into()], |value| value.eval().expect("one operation").into());
        let got = if program.is_update {
            let (mut u, mut v) = (u.eval()?, v.eval()?);
            (&mut u, &mut v).update(|(u, v)| program.run([u.into(), v.into()], |value| value))?;
            (u, v)
        } else {
            program.run([u.into(), v.into()], |value| value).eval()?
        };
        for (got, expected) in [(got.0, expected.0), (got.1, expected.1)] {
            let expected = expected.to_vec()?;
            let size = expected.iter().fold(1f32, |size, value| size.max(value.abs()));
            let agree = |got: &f32, expected: &f32| (got - expected).abs() <= 1e-4 * size;
            assert_slices(&got.to_vec()?, expected, agree, (seed, &program.steps));
        }
    }
    Ok(())
}

/// Scheduling alone compiles nothing, so it can be tried on many more.
fn every_program_has_a_schedule(device: &Device) -> Outcome {
    for seed in 0..20 * ROUND {
        let program = Program::new(device, seed)?;
        let (last, earlier) = program.run(program.inputs.each_ref().map(Expr::from), |value| value);
        let launches = (last + earlier).explain()?.launches();
        assert!(launches <= 100, "{launches} launches for {:?}", program.steps);
    }
    Ok(())
}
