//! The cases that run under `mpirun`. Each argument names one, and each rank prints how it sends.

mod collectives;
mod messages;
mod solvers;
mod tags;

use cluda::Device;
use cluda::mpi::{self, SimpleCommunicator, World};

type Outcome = Result<(), Box<dyn std::error::Error>>;

/// Asserts that a call failed, with an error that holds some text.
#[track_caller]
fn assert_fails<T: std::fmt::Debug>(
    result: Result<T, impl ToString + std::fmt::Debug>,
    text: &str,
) {
    let error = result.expect_err("an error").to_string();
    assert!(error.contains(text), "{text:?} is not in: {error}");
}

fn main() -> Outcome {
    let too_soon = mpi::local_device(&SimpleCommunicator::world());
    let universe = mpi::initialize().ok_or("MPI has already started")?;
    // A rank that unwinds would wait for the others as it shuts MPI down.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(1)
    }));
    assert_fails(too_soon, "has not been started");
    let device = mpi::local_device(&universe.world())?;
    std::thread::scope(|scope| {
        scope.spawn(|| {
            assert_fails(World::new(SimpleCommunicator::world(), &device), "only the thread")
        });
    });
    let world = World::new(universe.world(), &device)?;
    for name in std::env::args().skip(1) {
        let case: fn(&World, &Device) -> Outcome = match name.as_str() {
            "ring" => messages::ring,
            "sizes" => messages::sizes,
            "tags" => tags::limits,
            "huge" => messages::huge,
            "peer" => messages::peer,
            "moves" => collectives::moves,
            "folds" => collectives::folds,
            "disagreements" => collectives::disagreements,
            "solvers" => solvers::agreement,
            "solver_memory" => solvers::memory,
            "solver_failures" => solvers::failures,
            _ => panic!("there is no case {name}"),
        };
        case(&world, &device).unwrap_or_else(|error| panic!("{name} on {world:?}: {error}"));
    }
    println!("{world:?} is {}", if world.is_direct() { "direct" } else { "staged" });
    let x = cluda::Array::<u8>::zeros(&device, [1])?;
    drop(universe);
    assert_fails(world.send(&x, 0), "shut down");
    Ok(())
}
