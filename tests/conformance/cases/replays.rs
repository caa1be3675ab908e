//! Recorded work against the same calls made plainly.

use super::prelude::*;
use crate::harness::is_full;
use cluda::{Api, Error, Kernel, Result};

cases! {
    Shapes: [scans_and_sums_forget_the_run_before],
    Device: [
        random_programs_give_the_same_bits_as_plain_calls,
        generators_move_on_as_in_a_loop,
        what_needs_the_host_is_refused_by_name,
        a_failed_recording_gives_everything_back,
        captured_arrays_are_kept_and_frozen,
        nothing_leaves_the_closure_or_its_thread,
        a_users_struct_is_a_state,
    ],
    Alone(Full): [temporaries_are_shared_and_many_runs_take_no_memory],
}

const SIDE: usize = 24;
const KINDS: usize = 10;
const SCALE: &str =
    "KERNEL void scale(GLOBAL_MEM float *x, float by) { x[GID_0 * LDIM_0 + LID_0] *= by; }";

type State = (Array<f32>, Array<f32>, Random);

fn state(queue: &cluda::Queue, seed: u64) -> Result<State> {
    let mut random = Random::new(queue, seed);
    Ok((random.uniform([SIDE, SIDE]).eval()?, random.uniform([SIDE, SIDE]).eval()?, random))
}

/// One step of each kind in a list. Each keeps the values near 1.
fn program<'a>(
    kinds: &[usize],
    (weights, kernel): (&Array<f32>, &Kernel),
    (mut x, mut y, random): (ArrayViewMut<'a, f32>, ArrayViewMut<'a, f32>, &mut Random),
) -> Result<()> {
    for kind in kinds {
        match kind {
            0 => x.assign((y.roll(0, 1) + weights) / 2.0)?,
            1 => x.assign(y.cumsum(1)? / 12.0)?,
            2 => x.sort(1)?,
            3 => x.assign(y.matmul(weights) / 12.0)?,
            4 => x.assign(y.rfft(1).conj().irfft(1, SIDE))?,
            5 => x.update(|x| x / 2.0 + random.uniform([SIDE, SIDE]))?,
            6 => x.assign(&y / y.max()?)?,
            7 => x.assign(y.to_device(y.queue())? + Array::from_slice(y.queue(), &[0.25])?)?,
            8 => {
                x.assign(y.take_with(0, random.integers([SIDE], 0..SIDE as i32), Boundary::Wrap))?
            }
            // SAFETY: there is a work-item for each element.
            _ => unsafe { kernel.launch(Grid::new(SIDE, SIDE), (&mut x, 0.75f32)) }?,
        }
        (x, y) = (y, x);
    }
    Ok(())
}

fn bits(values: &ArrayViewMut<'_, f32>) -> Result<Vec<u32>> {
    Ok(values.to_vec()?.into_iter().map(f32::to_bits).collect())
}

fn random_programs_give_the_same_bits_as_plain_calls(device: &Device) -> Outcome {
    let kernel = device.compile(&Source::new(SCALE))?.kernel("scale")?;
    let weights = state(&device.into(), 99)?.0;
    let (shared, queues) = ((&weights, &kernel), [device.default_queue(), device.new_queue()?]);
    for seed in 0..10 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut pairs = Vec::new();
        for (queue, seed) in queues.iter().zip(2 * seed..) {
            // Each kind comes up in some program.
            let kinds = Vec::from_iter(
                (0..rng.usize(0..8)).map(|_| rng.usize(..KINDS)).chain([seed as usize % KINDS]),
            );
            let replay =
                Replay::record(state(queue, seed)?, |views| program(&kinds, shared, views))?;
            pairs.push((kinds, replay, state(queue, seed)?));
        }
        for round in 0..4 {
            for (kinds, replay, plain) in &mut pairs {
                let (runs, mut plain) =
                    (rng.usize(0..8), (plain.0.view_mut(), plain.1.view_mut(), &mut plain.2));
                replay.run(runs)?;
                for _ in 0..runs {
                    program(kinds, shared, (plain.0.view_mut(), plain.1.view_mut(), plain.2))?;
                }
                // Other work reads the results on the other queue, draws, and writes new input.
                let other = &queues[round % 2];
                let [got, expected] = [replay.views(), plain].map(|(mut x, y, random)| {
                    let sums = y.view().on(other).cumsum(1)?;
                    let before = [bits(&x)?, bits(&y)?];
                    if round == 1 {
                        x.assign(sums / 12.0 + random.uniform([SIDE, SIDE]))?;
                    }
                    Ok::<_, Error>(before)
                });
                assert!(got? == expected?, "seed {seed}, round {round}: {kinds:?}");
            }
        }
    }
    Ok(())
}

/// Their tiles tell each other totals through memory that the run before has used too.
fn scans_and_sums_forget_the_run_before(device: &Device) -> Outcome {
    const LEN: usize = 70_000;
    let arrays = [LEN, LEN, 1].map(|len| Array::<i32>::zeros(device, [len]));
    let mut replay =
        Replay::record(arrays.into_iter().collect::<Result<Vec<_>>>()?, |mut views| {
            let [x, sums, total] = &mut views[..] else { unreachable!() };
            x.update(|x| x + 1)?;
            total.assign(x.slice(s![..20_000])?.cumsum(0)?.sum()?)?;
            x.cumsum_into(0, sums)
        })?;
    let mut value = 0;
    for runs in [1, 1, 3] {
        let work = work_of(|| replay.run(runs))?.1;
        let expected =
            if device.info().id.api == Api::Cuda { runs.count_ones() as usize } else { 0 };
        assert_eq!(work.graphs, expected);
        value += runs as i32;
        assert_gives(&replay.views()[1], (1..=LEN as i32).map(|count| count * value), "the scan");
        assert_eq!(replay.views()[2].item()?, 200_010_000 * value);
    }
    Ok(())
}

fn generators_move_on_as_in_a_loop(device: &Device) -> Outcome {
    fn step(mut order: ArrayViewMut<'_, u64>, random: &mut Random) -> Result<()> {
        let (mut same, mut fixed) = (random.clone(), random.stream(7));
        let mixed = same.integers::<u64>([5000], ..) ^ fixed.integers([5000], ..);
        order.try_update(|order| Ok(order * 3 + random.permutation(5000)? + mixed))
    }
    let (mut order, mut random) = (Array::zeros(device, [5000])?, Random::new(device, 5));
    let mut replay =
        Replay::record((order.eval()?, random.clone()), |(order, random)| step(order, random))?;
    replay.run(3)?;
    (0..3).try_for_each(|_| step(order.view_mut(), &mut random))?;
    assert_eq!(replay.views().0.to_vec()?, order.to_vec()?);
    assert_eq!(replay.views().1.reserve(0), random.reserve(0));
    *replay.views().1 = Random::new(device, 6);
    assert_error!(replay.run(1), Invalid, "another seed");

    let mut record = |closure: &mut dyn FnMut(ArrayViewMut<'_, u64>, &mut Random) -> Result<()>| {
        let mut own = Random::new(device, 1);
        let result = Replay::record((&mut order, &mut own), |(order, own)| closure(order, own))
            .map(drop)
            .map_err(Error::from);
        assert_eq!(own.reserve(0), [1, 0, 0]);
        result
    };
    assert_error!(
        record(&mut |mut order, _| order.assign(random.integers([5000], ..))),
        Invalid,
        "every run the same values"
    );
    assert_error!(
        record(&mut |mut order, own| order.fill(own.reserve(1)[2])),
        Invalid,
        "`Random::reserve`"
    );
    assert_error!(
        record(&mut |_, own| {
            *own = own.stream(1);
            Ok(())
        }),
        Invalid,
        "replaced a generator"
    );
    Ok(())
}

fn what_needs_the_host_is_refused_by_name(device: &Device) -> Outcome {
    type Call = fn(ArrayViewMut<'_, i32>) -> Result<()>;
    let calls: [(&str, Call); 11] = [
        ("`item`", |x| x.slice(s![0])?.item().map(drop)),
        ("`to_vec`", |x| x.to_vec().map(drop)),
        ("`take`", |x| x.take(0, &x).map(drop)),
        ("`put`", |mut x| x.put(0, Expr::<i32>::coordinate(x.queue(), [1], 0), 1)),
        ("`filter`", |x| x.filter(x.gt(0)).map(drop)),
        ("`with_mapped`", |x| x.with_mapped(|_| ())),
        ("`finish`", |x| x.queue().finish()),
        ("an event", |x| x.queue().record().map(drop)),
        ("another library", |x| x.with_raw(|_| ())),
        ("`Csr`", |x| Csr::from_triplets([4, 4], &x, &x, &x).map(drop)),
        ("`Replay::record`", |x| Ok(Replay::record(x.eval()?, |_| Ok(())).map(drop)?)),
    ];
    let mut x = Array::arange(device, 0..4)?;
    for (name, call) in calls {
        assert_error!(Replay::record(&mut x, call).map_err(Error::from), Invalid, name);
    }
    assert_error!(
        Replay::record(Vec::<Array<u8>>::new(), |_| Ok(())).map_err(Error::from),
        Invalid,
        "needs an array"
    );
    assert_holds(&x, 0..4, "the array");
    Ok(())
}

fn a_failed_recording_gives_everything_back(device: &Device) -> Outcome {
    let (mut x, mut captured) = (Array::arange(device, 0..4)?, Array::ones(device, [4])?);
    for panics in [false, true] {
        let refused = Replay::record(x, |mut x| {
            x.update(|x| x + &captured)?;
            if panics { std::panic::resume_unwind(Box::new(())) } else { Err(Error::other("mine")) }
        });
        let refused = refused.expect_err("the closure has failed");
        assert!(
            refused.to_string().contains(if panics { "panicked" } else { "mine" }),
            "{refused}"
        );
        x = refused.into_inner();
        captured.fill(1)?;
        assert_gives(&x + &captured, 1..5, "nothing has run");
    }
    Ok(())
}

fn captured_arrays_are_kept_and_frozen(device: &Device) -> Outcome {
    let (mut x, mut step) = (Array::zeros(device, [4])?, Array::ones(device, [4])?);
    let refused = Replay::record(&mut x, |x| step.assign(&x)).map_err(Error::from);
    assert_error!(refused, Invalid, "cannot write an array that its closure captures");
    if device.info().id.api == cluda::Api::Cuda || device.info().shares_host_memory {
        let refused = Array::with_slice(device, &mut [1; 4], |lent| {
            Ok(Replay::record(&mut x, |mut x| x.assign(&lent)).map(drop)?)
        });
        assert_error!(refused, Invalid, "cannot keep foreign memory");
    }

    let dropped = Array::full(device, [4], 10)?;
    let mut replay = Replay::record(x, |mut x| x.update(|x| x + &step + &dropped))?;
    drop(dropped);
    let _successor = Array::full(device, [4], 99)?;
    assert_error!(step.fill(5), Invalid, "a `Replay` has captured");
    assert_error!(step.with_mapped_mut(|_| ()), Invalid, "a `Replay` has captured");
    assert_error!(step.split_across([device]).map(drop), Invalid, "a `Replay` has captured");
    assert_error!(
        Replay::record(&mut step, |_| Ok(())).map_err(Error::from),
        Invalid,
        "a `Replay` has captured"
    );
    step.with_mapped(|_| replay.run(2))??;
    assert_holds(&replay.into_inner(), [22; 4], "two runs");
    step.fill(5)?;
    Ok(())
}

fn nothing_leaves_the_closure_or_its_thread(device: &Device) -> Outcome {
    let mut leaked = None;
    let mut replay = Replay::record(Array::ones(device, [4])?, |mut x: ArrayViewMut<'_, i32>| {
        std::thread::scope(|scope| {
            scope.spawn(|| {
                assert_error!(x.to_vec(), Invalid, "outside that closure or its thread");
                // Its other work is none of the recording's business.
                assert_holds(
                    &Array::full(device, [2], 7).expect("an array"),
                    [7, 7],
                    "another thread's",
                );
            });
        });
        x.assign(&*leaked.insert((&x * 2).eval()?))
    })?;
    replay.run(3)?;
    assert_error!(leaked.expect("the closure has run").to_vec(), Invalid, "outside that closure");
    assert_holds(&replay.into_inner(), [8; 4], "three runs");
    Ok(())
}

fn temporaries_are_shared_and_many_runs_take_no_memory(device: &Device) -> Outcome {
    let x = Array::<i32>::zeros(device, [1024])?;
    let before = device.memory_usage().in_use;
    let mut replay =
        Replay::record(x, |mut x| (0..5).try_for_each(|_| x.assign((&x + 1).eval()?)))?;
    let runs = if is_full() || device.info().id.api == Api::Cuda { 1000 } else { 2 };
    for _ in 0..runs {
        replay.run(1000)?;
        device.finish()?;
        assert_eq!(device.memory_usage().in_use, before + 4096);
    }
    let x = replay.into_inner();
    assert_eq!(device.memory_usage().in_use, before);
    assert_holds(&x, [5000 * runs; 1024], "the runs");
    Ok(())
}

cluda::replay_state! {
    #[derive(Debug)]
    struct Walkers<T: Number> { places: Array<T>, random: Random }
    #[derive(Debug)]
    struct WalkerViews;
}

cluda::replay_state! {
    struct Crowd {
        walkers: Walkers<i32>,
        /// Where they were one and two steps ago.
        trail: Vec<Array<i32>>,
    }
    struct CrowdViews;
}

fn a_users_struct_is_a_state(device: &Device) -> Outcome {
    let zeros = || Array::zeros(device, [50]);
    let walkers = Walkers { places: zeros()?, random: Random::new(device, 3) };
    let mut crowd = Crowd { walkers, trail: vec![zeros()?, zeros()?] };
    let mut replay = Replay::record(&mut crowd, |CrowdViews { mut walkers, mut trail }| {
        let [last, before_last] = &mut trail[..] else { unreachable!() };
        before_last.assign(&*last)?;
        last.assign(&walkers.places)?;
        walkers.places.update(|places| places.roll(0, 1) + walkers.random.integers([50], -9..9))
    })
    .map_err(Error::from)?;
    replay.run(2)?;
    assert_error!(replay.views().walkers.places.assign(zeros()?.slice(s![1..])?), Shape, "[49]");
    replay.views().walkers.places.update(|places| places * 2)?;
    replay.run(2)?;
    drop(replay);

    let (mut random, mut history) = (Random::new(device, 3), vec![vec![0; 50]]);
    for step in 0..4 {
        let moves = random.integers([50], -9..9).to_vec()?;
        let scale = if step == 1 { 2 } else { 1 };
        let next = (0..50).map(|at| scale * (history[step][(at + 49) % 50] + moves[at])).collect();
        history.push(next);
    }
    for (array, step) in [(&crowd.walkers.places, 4), (&crowd.trail[0], 3), (&crowd.trail[1], 2)] {
        assert_holds(array, history[step].clone(), step);
    }
    Ok(())
}
