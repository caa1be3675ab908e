//! Ordering between queues and threads. Slow work comes first, so that a missing wait would show.

use super::prelude::*;
use crate::harness::races::{occupy, twice};

cases! {
    Device: [
        a_reader_on_another_queue_sees_the_write,
        a_writer_on_another_queue_waits_for_readers,
        dropping_an_array_that_another_queue_reads_keeps_its_values,
        an_operation_runs_on_the_first_queue_that_is_not_the_default,
        events_complete_and_measure_time,
        threads_share_arrays_across_queues,
    ],
    Alone: [the_first_new_queue_follows_earlier_work],
}

const LEN: usize = 1 << 20;

fn a_reader_on_another_queue_sees_the_write(device: &Device) -> Outcome {
    let (writer, reader) = (device.new_queue()?, device.new_queue()?);
    let mut x = Array::zeros(&writer, [LEN])?;
    twice(|value| {
        occupy(&writer)?;
        x.fill(value)?;
        assert_eq!(x.view().on(&reader).min()?.item()?, value);
        occupy(&writer)?;
        x.fill(-value)?;
        assert_eq!(x.slice(s![-1])?.on(&reader).item()?, -value);
        Ok(())
    })
}

fn a_writer_on_another_queue_waits_for_readers(device: &Device) -> Outcome {
    let readers = [device.new_queue()?, device.new_queue()?];
    twice(|value| {
        let mut x = Array::full(device, [LEN], value)?;
        occupy(&readers[0])?;
        let sums = readers.each_ref().map(|queue| x.view().on(queue).min());
        x.copy_from_slice(&vec![0; LEN])?;
        for sum in sums {
            assert_eq!(sum?.item()?, value);
        }
        Ok(())
    })
}

fn dropping_an_array_that_another_queue_reads_keeps_its_values(device: &Device) -> Outcome {
    let reader = device.new_queue()?;
    twice(|value| {
        // No other case has arrays of this size, so the next one takes this one's memory.
        let x = Array::full(device, [3 * LEN / 2], value)?;
        occupy(&reader)?;
        let least = x.view().on(&reader).min()?;
        drop(x);
        let next = Array::full(device, [3 * LEN / 2], 0)?;
        assert_eq!((least.item()?, next.max()?.item()?), (value, 0));
        Ok(())
    })
}

fn the_first_new_queue_follows_earlier_work(device: &Device) -> Outcome {
    let mut x = Array::full(device, [LEN], 1)?;
    assert_eq!(x.min()?.item()?, 1);
    occupy(&device.default_queue())?;
    occupy(&device.default_queue())?;
    x.fill(2)?;
    let (_first, second) = (device.new_queue()?, device.new_queue()?);
    assert_eq!(x.view().on(&second).min()?.item()?, 2);
    Ok(())
}

fn an_operation_runs_on_the_first_queue_that_is_not_the_default(device: &Device) -> Outcome {
    let (first, second) = (device.new_queue()?, device.new_queue()?);
    let [shared, a, b] =
        [&device.default_queue(), &first, &second].map(|queue| Array::full(queue, [1], 1));
    let (shared, a, b) = (shared?, a?, b?);
    assert_eq!((&shared + &a + &b).eval()?.queue(), &first);
    assert_eq!((&shared * &b).sum()?.queue(), &second);
    assert_eq!((&shared + 1).cumsum(0)?.queue(), &device.default_queue());
    assert_ne!(first, second);
    Ok(())
}

fn events_complete_and_measure_time(device: &Device) -> Outcome {
    let queue = device.new_queue()?;
    let start = queue.record()?;
    occupy(&queue)?;
    let end = queue.record()?;
    drop(queue);
    device.finish()?;
    assert!(start.is_complete()? && end.is_complete()?);
    assert!(!end.elapsed_since(&start)?.is_zero() && start.elapsed_since(&end)?.is_zero());
    Ok(())
}

fn threads_share_arrays_across_queues(device: &Device) -> Outcome {
    let weights = Array::arange(device, 0..20_000i64)?;
    let shared = device.new_queue()?;
    let work = |thread: i64| {
        let queue = if thread % 2 == 0 { shared.clone() } else { device.new_queue()? };
        for round in 0..20 {
            let sums = (weights.view().on(&queue) * (thread + round)).cumsum(0)?;
            assert_eq!(sums.on(&shared).slice(s![-1])?.item()?, (thread + round) * 19_999 * 10_000);
        }
        Ok::<(), cluda::Error>(())
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..16).map(|thread| scope.spawn(move || work(thread))).collect();
        threads.into_iter().try_for_each(|thread| Ok(thread.join().expect("no panic")?))
    })
}
