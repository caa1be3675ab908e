//! Calls that all ranks make. Rank 1's part is empty, and the others' are uneven.

use crate::{Outcome, assert_fails};
use cluda::f16;
use cluda::mpi::World;
use cluda::prelude::*;

/// The whole array, and this rank's rows of it.
fn whole(world: &World, device: &Device) -> cluda::Result<(Array<i32>, std::ops::Range<usize>)> {
    let first =
        |rank| (0..rank).map(|rank| if rank == 1 { 0 } else { 1000 + 37 * rank }).sum::<usize>();
    let values: Vec<_> =
        (0..3 * first(world.size()) as i32).map(|i| i * 7919 % 1009 - 500).collect();
    let whole = Array::from_slice(device, &values)?.into_shape([values.len() / 3, 3])?;
    Ok((whole, first(world.rank())..first(world.rank() + 1)))
}

pub fn moves(world: &World, device: &Device) -> Outcome {
    let ((whole, rows), rank, last) = (whole(world, device)?, world.rank(), world.size() - 1);
    let mut part = Array::zeros(device, [3, rows.len()])?.into_transposed();
    world.scatter((rank == last).then_some(&whole), &mut part, last)?;
    assert_eq!(part.to_vec()?, whole.slice(s![rows])?.to_vec()?);
    let gathered = world.gather(&part, 0)?.map(|all| all.to_vec()).transpose()?;
    assert_eq!(gathered, (rank == 0).then_some(whole.to_vec()?));
    assert_eq!(world.all_gather(-&part)?.to_vec()?, (-&whole).eval()?.to_vec()?);

    // A rank sends each as many rows as the sum of their numbers, and says in them who they are from and for.
    let counts = Vec::from_iter((0..=last).map(|other| rank + other));
    let rows = |label: &dyn Fn(usize) -> [usize; 2]| {
        let all = (0..=last).flat_map(|other| label(other).repeat(counts[other]));
        Vec::from_iter(all.map(|own| own as u32))
    };
    let sent = Array::from_slice(device, &rows(&|other| [rank, other]))?;
    let (come, lens) = world.all_to_all(sent.reshape([sent.len() / 2, 2])?, &counts)?;
    assert_eq!((come.to_vec()?, &lens), (rows(&|other| [other, rank]), &counts));

    let mut m = Array::full(device, [2, 2], rank as u64)?;
    world.broadcast(m.slice_mut(s![.., 1])?, last)?;
    assert_eq!(m.to_vec()?, [rank, last, rank, last].map(|rank| rank as u64));
    Ok(())
}

pub fn folds(world: &World, device: &Device) -> Outcome {
    let (whole, rows) = whole(world, device)?;
    let part = whole.slice(s![rows.clone()])?;
    let ours =
        [world.sum(&part * &part)?, world.min(&part)?, world.max(&part)?, world.prod(&part | 1)?];
    let expected = [whole.square().sum()?, whole.min()?, whole.max()?, (&whole | 1).prod()?];
    for (ours, expected) in ours.iter().zip(expected) {
        assert_eq!(ours.item()?, expected.item()?);
    }
    let ours = [
        world.cumsum(&part)?,
        world.cummin(&part)?,
        world.cummax(&part)?,
        world.cumprod(&part | 1)?,
    ];
    let expected = [whole.cumsum(0)?, whole.cummin(0)?, whole.cummax(0)?, (&whole | 1).cumprod(0)?];
    for (ours, expected) in ours.iter().zip(expected) {
        assert_eq!(ours.to_vec()?, expected.slice(s![rows.clone()])?.to_vec()?);
    }
    assert_fails(world.max(whole.slice(s![..0])?), "every rank's part is empty");

    // Each part's sum overflows an f16, but the whole's does not.
    let sign = [1.0, 0.0, -1.0].get(world.rank()).filter(|_| world.size() > 2).unwrap_or(&0.0);
    assert_eq!(
        world.sum(Array::full(device, [4], f16::from_f32(60_000.0 * sign))?)?.item()?,
        f16::ZERO
    );
    let total = world.sum(part.cast::<f32>().sin())?.into_shape([1])?;
    assert!(world.all_gather(&total)?.eq(&total).all()?.item()?);

    for len in [0, 1, 1001] {
        let mut m = Array::full(device, [len, 2], world.rank() as i32 + 1)?;
        world.all_reduce(m.slice_mut(s![.., 0])?, |a, b| a + b)?;
        world.all_reduce(m.slice_mut(s![.., 1])?, |_, later| later + 0)?;
        let size = world.size() as i32;
        assert_eq!(m.to_vec()?, [size * (size + 1) / 2, size].repeat(len));
    }
    Ok(())
}

/// Every rank gets an error, and the next call works.
pub fn disagreements(world: &World, device: &Device) -> Outcome {
    let is_odd_one = world.rank() == 1;
    let mut x = Array::<i32>::zeros(device, [2, 2 + usize::from(is_odd_one)])?;
    assert_fails(world.broadcast(&mut x, 0), "did not");
    assert_fails(world.all_reduce(&mut x, |a, b| a + b), "did not");
    assert_fails(world.all_gather(&x), "did not");
    assert_fails(world.cumsum(&x), "did not");
    let mut row = Array::<i32>::zeros(device, [2])?;
    assert_fails(world.gather(&row, usize::from(is_odd_one)), "did not");
    assert_fails(if is_odd_one { world.cumprod(&row) } else { world.cumsum(&row) }, "did not");
    let halves = if is_odd_one {
        world.cumsum(row.cast::<f16>()).map(drop)
    } else {
        world.cumsum(row.cast::<f32>()).map(drop)
    };
    assert_fails(halves, "did not");
    // Records of one name, as in programs that were built from different versions.
    let records = if is_odd_one {
        cluda::record! { struct Point { x: f32 } }
        world.gather(Array::<Point>::zeros(device, [1 << 16])?, 1).map(drop)
    } else {
        cluda::record! { struct Point { x: f32, y: f32 } }
        world.gather(Array::<Point>::zeros(device, [1 << 16])?, 1).map(drop)
    };
    assert_fails(records, "did not");
    assert_fails(
        world.sum(&x + &row),
        if is_odd_one { "cannot broadcast" } else { "failed on rank 1" },
    );
    let text = if is_odd_one { "parts that add up" } else { "failed on rank 1" };
    assert_fails(world.scatter(Some(&x), &mut row, 1), text);
    let mut counts = vec![0; world.size()];
    counts[0] = 2 + usize::from(is_odd_one);
    assert_fails(
        world.all_to_all(&row, &counts),
        if is_odd_one { "do not cut" } else { "failed on rank 1" },
    );
    assert_eq!(world.sum(&row + 1)?.item()?, 2 * world.size() as i32);
    Ok(())
}
