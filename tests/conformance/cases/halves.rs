//! The 16-bit floats, against the `half` crate.

use super::numbers::in_one_kernel;
use super::prelude::*;
use cluda::{bf16, f16};

cases! {
    Device: [f16_rounds_after_each_step, bf16_rounds_after_each_step, wide_values_are_rounded_once],
    Shapes: [accumulators_stay_wide],
}

macro_rules! rounding {
    ($($name:ident: $t:ident),*) => {$(
        fn $name(device: &Device) -> Outcome {
            let a: Vec<_> = (0..=u16::MAX).map($t::from_bits).collect();
            let b = random(a.len(), |rng| $t::from_bits(rng.u16(..)));
            let (x, y) = (Array::from_slice(device, &a)?, Array::from_slice(device, &b)?);
            let rows = vec![(&x + &y) * &x - &y, &x / &y, x.sqrt(), x.lt(&y).if_else(-&x, &y), x.cast::<i8>().cast()];
            let expected: [fn($t, $t) -> $t; 5] = [
                |a, b| (a + b) * a - b,
                |a, b| a / b,
                |a, _| $t::from_f32(a.to_f32().sqrt()),
                |a, b| if a < b { -a } else { b },
                |a, _| (a.to_f32() as i8).into(),
            ];
            for (row, (got, expected)) in in_one_kernel(device, rows)?.iter().zip(expected).enumerate() {
                assert_slices(got, a.iter().zip(&b).map(|(&a, &b)| expected(a, b)), same, row);
            }
            assert_gives(x.cast::<f32>(), a.iter().map(|a| a.to_f32()), "widened");
            Ok(())
        }
    )*};
}

rounding!(f16_rounds_after_each_step: f16, bf16_rounds_after_each_step: bf16);

fn wide_values_are_rounded_once(device: &Device) -> Outcome {
    // Each is just off a tie of the narrow type, and would land on it as an `f32`.
    let (tie, nudge) = (1.0 + 2f64.powi(-11), 2f64.powi(-40));
    let doubles = Array::from_slice(
        device,
        &[tie + nudge, tie, -tie - nudge, tie + 2f64.powi(-10) - nudge, 1e300, 1e-300],
    )?;
    assert_gives(
        doubles.cast::<f16>(),
        [0x3c01, 0x3c00, 0xbc01, 0x3c01, 0x7c00, 0].map(f16::from_bits),
        "f64",
    );
    let tie = (1i64 << 40) + (1 << 32);
    let integers = Array::from_slice(device, &[tie + 1, tie, -tie - 1, i64::MIN, 0])?;
    assert_gives(
        integers.cast::<bf16>(),
        [0x5381, 0x5380, 0xd381, 0xdf00, 0].map(bf16::from_bits),
        "i64",
    );
    Ok(())
}

fn accumulators_stay_wide(device: &Device) -> Outcome {
    // A 16-bit sum of ones would stop at 2048.
    let ones = Array::full(device, [60_000], f16::ONE)?;
    assert_holds(&ones.sum()?, [f16::from_f32(60_000.0)], "sum");
    assert_holds(&ones.cumsum(0)?, (1..=60_000).map(|count| f16::from_f32(count as f32)), "scan");
    Ok(())
}
