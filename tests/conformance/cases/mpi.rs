//! Starts the cases of `ranks`, and the example, under Open MPI.

use super::prelude::*;
use crate::harness::process::{built, on_device, run};
use cluda::DeviceKind;
use std::ffi::OsString;

cases! {
    Device(Full): [
        messages_and_collectives_work_on_one_two_and_three_ranks,
        solvers_agree_on_one_two_and_three_ranks,
        ranks_on_different_devices_work_together,
        messages_over_two_gibibytes_arrive,
        mpi4py_can_be_a_peer,
        heat_has_the_same_bits_on_any_number_of_ranks,
    ],
    StandIn(Full): [ranks_take_a_machines_devices_in_turn],
}

/// One rank's selector, and its command.
type Rank = (String, Vec<OsString>);

fn rank(selector: impl ToString, program: &str, arguments: &[&str]) -> Rank {
    (
        selector.to_string(),
        [built(program).into()].into_iter().chain(arguments.iter().map(Into::into)).collect(),
    )
}

/// Runs the ranks, and gives what they print.
fn mpirun(device: &Device, ranks: &[Rank]) -> String {
    let mut command = on_device("mpirun", device);
    command.args(["--oversubscribe", "--bind-to", "none", "--timeout", "180"]);
    command.envs([("OMPI_ALLOW_RUN_AS_ROOT", "1"), ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")]);
    // Ranks outnumber the cores of a small machine, so those that wait must let the rest run.
    command.env("OMPI_MCA_mpi_yield_when_idle", "1");
    // Containers often forbid one process to read another's memory.
    command.env("OMPI_MCA_btl_vader_single_copy_mechanism", "none");
    for (number, (selector, program)) in ranks.iter().enumerate() {
        command
            .args((number > 0).then_some(":"))
            .args(["-n", "1", "env", &format!("CLUDA_DEVICE={selector}")])
            .args(program);
    }
    let said = run(&mut command);
    assert!(said.succeeded, "{}{}", said.out, said.err);
    // A CUDA-aware MPI can be asked to show that it was given device pointers.
    let expected = std::env::var_os("CLUDA_TEST_MPI_DIRECT").is_some();
    let mut on_cuda = said.out.lines().filter(|line| line.contains("on cuda"));
    assert!(!expected || on_cuda.all(|line| line.ends_with("direct")), "{}", said.out);
    said.out
}

const CASES: [&str; 6] = ["ring", "sizes", "tags", "moves", "folds", "disagreements"];

fn messages_and_collectives_work_on_one_two_and_three_ranks(device: &Device) -> Outcome {
    for (count, cases) in [(1, &CASES[..5]), (2, &CASES), (3, &CASES)] {
        let said = mpirun(device, &vec![rank(device.info().id, "ranks", cases); count]);
        assert_eq!(said.matches("World(").count(), count, "{said}");
    }
    Ok(())
}

fn solvers_agree_on_one_two_and_three_ranks(device: &Device) -> Outcome {
    if !device.info().fp64 {
        return Err(Skip("the device has no f64").into());
    }
    let cases = ["solvers", "solver_memory", "solver_failures"];
    for (count, cases) in [(1, &cases[..2]), (2, &cases), (3, &cases)] {
        let said = mpirun(device, &vec![rank(device.info().id, "ranks", cases); count]);
        assert_eq!(said.matches("World(").count(), count, "{said}");
    }
    // Each of the eight points has three neighbours, so 6 x - 3 x = 1.
    let said = mpirun(device, &vec![rank(device.info().id, "poisson_mpi", &["2"]); 2]);
    assert!(said.contains("highest value: 0.333333"), "{said}");
    Ok(())
}

fn ranks_on_different_devices_work_together(device: &Device) -> Outcome {
    let ids: Vec<_> = cluda::devices().iter().map(|info| info.id).collect();
    if ids.len() < 2 || ids[0] != device.info().id {
        return Err(Skip("this runs once, if there are several devices").into());
    }
    let said = mpirun(device, &ids.iter().map(|id| rank(id, "ranks", &CASES)).collect::<Vec<_>>());
    assert!(ids.iter().all(|id| said.contains(&format!("on {id})"))), "{said}");
    Ok(())
}

fn messages_over_two_gibibytes_arrive(device: &Device) -> Outcome {
    let info = device.info();
    if info.max_allocation_bytes < 3 << 30
        || info.kind == DeviceKind::Cpu && info.memory_bytes < 12 << 30
    {
        return Err(Skip("the device has too little memory").into());
    }
    let _turn = super::huge::take_turn()?;
    assert_eq!(mpirun(device, &vec![rank(info.id, "ranks", &["huge"]); 2]).lines().count(), 2);
    Ok(())
}

fn mpi4py_can_be_a_peer(device: &Device) -> Outcome {
    let python = ["python3", "-c", include_str!("../../ranks/peer.py")].map(Into::into);
    let said = mpirun(
        device,
        &[rank(device.info().id, "ranks", &["peer"]), (String::new(), python.into())],
    );
    assert!(said.contains("rank 0 of 2"), "{said}");
    Ok(())
}

fn heat_has_the_same_bits_on_any_number_of_ranks(device: &Device) -> Outcome {
    let mut u = Array::<f32>::from_slice(
        device,
        &(0..200 * 200)
            .map(|i: i32| f32::from((i / 200 - 90).pow(2) + (i % 200 - 60).pow(2) < 2500))
            .collect::<Vec<_>>(),
    )?
    .into_shape([200, 200])?;
    for _ in 0..300 {
        let beside = |axis, by| u.shift(axis, by, Boundary::Edge);
        u = (&u + 0.2 * (beside(0, 1) + beside(0, -1) + beside(1, 1) + beside(1, -1) - 4.0 * &u))
            .eval()?;
    }
    let (expected, file) = (u.reinterpret::<u8>()?.to_vec()?, tempfile::NamedTempFile::new()?);
    for count in 1..=3 {
        std::fs::write(&file, "")?;
        mpirun(
            device,
            &vec![rank(device.info().id, "heat_mpi", &[&file.path().to_string_lossy()]); count],
        );
        assert!(std::fs::read(&file)? == expected, "{count} ranks");
    }
    Ok(())
}

fn ranks_take_a_machines_devices_in_turn(device: &Device) -> Outcome {
    let platform = format!("opencl:{}", device.info().id.platform);
    let said = mpirun(device, &vec![rank(&platform, "ranks", &[]); 3]);
    for (rank, index) in [(0, 0), (1, 1), (2, 0)] {
        assert!(said.contains(&format!("rank {rank} of 3, on {platform}:{index})")), "{said}");
    }
    Ok(())
}
