//! The elementwise engine.

use super::prelude::*;
use cluda::Order;
use ndarray::s as host_s;

cases! {
    Shapes: [
        every_size_is_covered,
        any_offset_reads_and_writes_only_its_view,
        rows_of_any_length_broadcast,
        transposed_operands_pair_up_by_index,
        an_update_reads_the_old_values,
    ],
    Device: [a_fused_chain_matches_the_host],
    Alone: [new_values_and_lengths_compile_nothing, dumped_sources_compile_alone],
}

fn every_size_is_covered(device: &Device) -> Outcome {
    for len in boundary_sizes(16) {
        let (x, array) = random_array(device, &[len], |rng| rng.i32(..));
        let expected = x.iter().map(|x| x.wrapping_mul(3).wrapping_add(*x));
        assert_holds(&(&array * 3 + &array).eval()?, expected, len);
    }
    Ok(())
}

fn any_offset_reads_and_writes_only_its_view(device: &Device) -> Outcome {
    let (bytes, source) = random_array(device, &[300], |rng| rng.u8(..));
    for (from, to, len) in
        [(0, 0, 256), (1, 0, 255), (2, 3, 200), (7, 7, 100), (0, 15, 18), (3, 5, 1), (4, 1, 290)]
    {
        let mut narrow = Array::full(device, [300], 9u8)?;
        let mut wide = Array::full(device, [300], 9u32)?;
        let view = source.slice(s![from..from + len])?;
        narrow.slice_mut(s![to..to + len])?.assign(&view + 1)?;
        wide.slice_mut(s![to..to + len])?.assign((&view + 1).cast::<u32>())?;
        let expected = (0..300).map(|i| {
            if (to..to + len).contains(&i) { bytes[i - to + from].wrapping_add(1) } else { 9 }
        });
        assert_holds(&narrow, expected.clone(), (from, to, len));
        assert_holds(&wide, expected.map(u32::from), (from, to, len));
    }
    Ok(())
}

fn rows_of_any_length_broadcast(device: &Device) -> Outcome {
    for (rows, columns) in [(7, 3), (5, 64), (300, 33), (3, 1001)] {
        let (mut m, mut matrix) = random_array(device, &[rows, columns + 2], |rng| rng.i32(0..100));
        let (r, row) = random_array(device, &[columns], |rng| rng.i32(0..100));
        let (c, column) = random_array(device, &[rows, 1], |rng| rng.i32(0..100));
        matrix.slice_mut(s![.., 1..-1])?.update(|inner| inner + &row * &column)?;
        m.slice_mut(host_s![.., 1..=columns]).scaled_add(1, &(&r * &c));
        assert_holds(&matrix, m, (rows, columns));
    }
    Ok(())
}

fn transposed_operands_pair_up_by_index(device: &Device) -> Outcome {
    for shape in [&[3, 5][..], &[64, 128], &[68, 20], &[131, 67], &[20, 3, 24]] {
        let (x, array) = random_array(device, shape, |rng| rng.i32(0..1000));
        let fortran = array.to_order(Order::F)?;
        assert!(fortran.is_contiguous(Order::F) && !fortran.is_contiguous(Order::C));
        assert_holds(&(&array + &fortran * 2).eval()?, x.iter().map(|x| 3 * x), shape);
        assert_eq!(array.t().to_vec()?, x.t().iter().copied().collect::<Vec<_>>());
    }
    Ok(())
}

fn an_update_reads_the_old_values(device: &Device) -> Outcome {
    let mut x = Array::arange(device, 0..50_001i64)?;
    x.update(|x| (x % 2).eq(0).if_else(x / 2, 3 * x + 1))?;
    assert_holds(&x, (0..50_001).map(|x| if x % 2 == 0 { x / 2 } else { 3 * x + 1 }), "Collatz");
    Ok(())
}

fn a_fused_chain_matches_the_host(device: &Device) -> Outcome {
    let (x, a) = random_array(device, &[10_000], |rng| rng.f32() * 4.0);
    let chain = (-&a * &a).exp() + 2.0 * a.square().maximum(0.5);
    let expected = x.iter().map(|&x| f64::from(-x * x).exp() + 2.0 * f64::from((x * x).max(0.5)));
    assert_each(
        chain,
        expected,
        |&got, expected| (f64::from(got) / expected - 1.0).abs() < 3e-7,
        "chain",
    );
    Ok(())
}

/// It runs alone, so that no other case has compiled its kernel.
fn new_values_and_lengths_compile_nothing(device: &Device) -> Outcome {
    for (len, compiles) in [(1, 1), (2, 0), (100, 0), (100_000, 0)] {
        let x = Array::from_slice(device, &vec![1u16; len])?;
        let value = len as u16;
        let (result, work) = work_of(|| (!!(&x ^ value) ^ 77).eval())?;
        assert_holds(&result, vec![1 ^ value ^ 77; len], len);
        assert_eq!(work.compiles, compiles, "for {len} elements");
    }
    Ok(())
}

/// It runs alone, so that its kernels are compiled through its own handle.
fn dumped_sources_compile_alone(device: &Device) -> Outcome {
    let folder = tempfile::tempdir()?;
    let mut config = cluda::Config::default();
    config.device = vec![device.info().id.to_string()];
    config.dump_dir = Some(folder.path().into());
    let device = Device::with_config(&config)?;
    assert_eq!(Array::arange(&device, 0..100)?.sum()?.item()?, 4950);
    device.compile(
        &Source::new("KERNEL void own(GLOBAL_MEM T *x) { x[GID_0] = 1; }").define("T", "int"),
    )?;

    let native =
        if device.info().id.api == cluda::Api::Cuda { Source::cuda } else { Source::opencl };
    let mut kernels = Vec::new();
    for entry in std::fs::read_dir(&folder)?.collect::<Result<Vec<_>, _>>()? {
        let file = entry.file_name().into_string().expect("a plain name");
        let name = file.split('-').next().filter(|&name| name != "source").unwrap_or("own");
        device.compile(&native(&std::fs::read_to_string(entry.path())?))?.kernel(name)?;
        kernels.push(name.to_owned());
    }
    kernels.sort();
    assert_eq!(kernels, ["elementwise", "own", "reduce_rows"]);
    Ok(())
}
