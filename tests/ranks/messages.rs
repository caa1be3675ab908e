//! Messages between two ranks.

use crate::{Outcome, assert_fails};
use cluda::mpi::World;
use cluda::prelude::*;

fn neighbours(world: &World) -> (usize, usize) {
    ((world.rank() + world.size() - 1) % world.size(), (world.rank() + 1) % world.size())
}

/// Views, expressions and tags, at sizes that MPI sends at once and that it waits to send.
pub fn ring(world: &World, device: &Device) -> Outcome {
    let ((before, after), rank) = (neighbours(world), world.rank() as i32);
    for len in [0, 5, 300_000] {
        let x = Array::<i32>::arange(&device.new_queue()?, 0..len as i32)?;
        let theirs = (0..len as i32).rev().map(|i| i + before as i32);
        let mut m = Array::full(device, [len, 2], -1)?;
        world.exchange(x.flip(0)? + rank, after, m.slice_mut(s![.., 0])?, before)?;
        assert!(m.to_vec()?.into_iter().eq(theirs.flat_map(|value| [value, -1])), "{len} elements");

        // They are taken in the other order than they are sent, and the source changes meanwhile.
        let mut y = x.eval()?;
        let first = world.start_send(&y, (after, 1))?;
        y.fill(rank)?;
        let second = world.start_send(&y, (after, 2))?;
        let mut pending = world.start_receive(Array::<i32>::zeros(device, [len])?, (before, 2))?;
        while !pending.is_complete() {}
        world.receive_into(&mut y, (before, 1))?;
        assert_eq!(
            (pending.wait()?.to_vec()?, y.to_vec()?),
            (vec![before as i32; len], x.to_vec()?)
        );
        first.wait().and(second.wait())?;
    }
    // Each rank's blocking send needs the next rank's receive to be under way.
    let x = Array::full(device, [300_000], rank)?;
    let [first, second] =
        [0; 2].map(|_| world.start_receive(x.eval()?, before).map_err(cluda::Error::from));
    world.send(&x, after).and_then(|()| world.send(-&x, after))?;
    assert_eq!(
        [second?.wait()?.max()?.item()?, first?.wait()?.max()?.item()?],
        [-(before as i32), before as i32]
    );

    // A receive that is dropped takes no later message.
    let mut flags = Array::full(device, [3], false)?;
    drop(world.start_receive(flags.eval()?, before)?);
    world.sum(Array::<i32>::zeros(device, [0])?)?;
    world.exchange(Array::from_slice(device, &[true, false, true])?, after, &mut flags, before)?;
    world.exchange(Array::full(device, [3], false)?, None, &mut flags, None)?;
    assert_eq!(flags.to_vec()?, [true, false, true]);
    Ok(())
}

pub fn sizes(world: &World, device: &Device) -> Outcome {
    let (before, after) = neighbours(world);
    for (sent, expected, text) in [
        (3, 4, "has 12 bytes, not the 16"),
        (4, 3, "has 16 bytes, not the 12"),
        (0, 1, "has 0 bytes"),
        (900_000, 300_000, "has 3600000 bytes"),
    ] {
        let (x, mut y) =
            (Array::full(device, [sent], 1.0f32)?, Array::full(device, [expected], 7.0f32)?);
        assert_fails(world.exchange(&x, after, &mut y, before), text);
        let (sending, receiving) = (world.start_send(&x, after)?, world.start_receive(y, before)?);
        assert_eq!(
            receiving.wait().expect_err("a wrong size").into_inner().to_vec()?,
            vec![7.0; expected]
        );
        sending.wait()?;
    }
    assert_fails(world.send(Array::<u8>::zeros(device, [1])?, 99), "no rank 99");
    Ok(())
}

/// More elements than a 32-bit count holds.
pub fn huge(world: &World, device: &Device) -> Outcome {
    const LEN: usize = (1 << 31) + 4099;
    let pattern = (Expr::<u64>::coordinate(device, [LEN], 0) % 251).cast::<u8>();
    if world.rank() == 0 {
        world.send(&pattern, 1)?;
    }
    let mut x = Array::<u8>::zeros(device, [LEN])?;
    if world.rank() == 1 {
        world.receive_into(&mut x, 0)?;
    }
    world.broadcast(&mut x, 1)?;
    assert_eq!(x.ne(&pattern).count_nonzero()?.item()?, 0);
    Ok(())
}

/// Rank 0, whose peer is `peer.py`.
pub fn peer(world: &World, device: &Device) -> Outcome {
    let mut x = Array::arange(device, 0.0..1000.0f64)?;
    let expected = x.cumsum(0)?.to_vec()?;
    world.send(&x, (1, 7))?;
    world.receive_into(&mut x, 1)?;
    assert_eq!(x.to_vec()?, expected);
    Ok(())
}
