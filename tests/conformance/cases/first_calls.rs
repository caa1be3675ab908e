//! What a program can find out and get done before its first call.

use super::prelude::*;

cases! {
    Device: [
        an_explanation_names_the_line_of_each_step_and_the_peak_memory,
        each_way_to_make_an_expression_names_its_line,
        a_precompiled_expression_runs_without_compiling,
    ],
}

fn an_explanation_names_the_line_of_each_step_and_the_peak_memory(device: &Device) -> Outcome {
    let x = Array::<f32>::zeros(device, [64, 64])?;
    let (weights, first) = (x.softmax(1), line!());
    let (mixed, second) = (weights.matmul(&x), line!());
    let (mirrored, third) = (mixed.flip(0) + &mixed, line!());
    let told = mirrored.explain()?;
    let text = told.to_string();
    let mut lines = Vec::from_iter(
        text.lines().filter_map(|step| step.split_once(file!())).map(|(_, line)| line),
    );
    assert_eq!(lines.len(), told.launches(), "{told}");
    lines.dedup();
    assert_eq!(lines, [first, second, third].map(|line| format!(":{line})")), "{told}");
    assert_eq!(told.peak_bytes(), 3 * 64 * 64 * 4, "{told}");

    let told = (x.over(1).min(), x.over(1).argmax()).explain()?;
    assert_eq!((told.launches(), told.temporaries(), told.peak_bytes()), (1, 0, 64 * (4 + 8)));
    assert_error!((&x, x.over(7).min()).explain(), Index, "there is no axis 7");
    Ok(())
}

fn each_way_to_make_an_expression_names_its_line(device: &Device) -> Outcome {
    let (x, indices) = (Array::<f32>::zeros(device, [4])?, Array::<i32>::zeros(device, [2])?);
    macro_rules! assert_names_line {
        ($made:expr) => {
            let told = $made.explain()?.to_string();
            assert!(told.contains(&format!("{}:{})", file!(), line!())), "{told}");
        };
    }
    assert_names_line!(2.0 * &x);
    assert_names_line!(-&x);
    assert_names_line!(x.cast::<i32>());
    assert_names_line!(x.square());
    assert_names_line!(x.powi(3));
    assert_names_line!(x.cis());
    assert_names_line!(x.frexp().1);
    assert_names_line!(x.modf());
    assert_names_line!(x.is_close(&x, 0.1, 0.0));
    assert_names_line!(x.take(0, &indices)?);
    assert_names_line!((&x, &x));
    assert_names_line!(Expr::<u8>::coordinate(device, [4], 0));
    assert_names_line!(Random::new(device, 1).normal::<f32>([4]));
    Ok(())
}

fn a_precompiled_expression_runs_without_compiling(device: &Device) -> Outcome {
    // Nothing else has these kernels. A prime length takes a table that is itself transformed.
    fn odd(x: &Array<f32>, scale: f32) -> Expr<'_, f32> {
        (x.asinpi().cbrt() * scale).rfft(1).re().over(0).nanmax().exp10()
    }
    let (x, y) = (Array::<f32>::zeros(device, [40, 43])?, Array::<f32>::zeros(device, [44, 43])?);
    let before = device.memory_usage().in_use;
    let ((), work) = work_of(|| odd(&x, 2.0).precompile())?;
    assert!(work.compiles >= 2 && work.launches.is_empty(), "{work:?}");
    assert_eq!(device.memory_usage().in_use, before);

    let (result, work) = work_of(|| odd(&y, 3.0).eval())?;
    assert_eq!(work.compiles, 0);
    assert_holds(&result, [1.0; 22], "the result");

    let pair = || (x.erfc() + 1.0, x.atanpi().cbrt());
    pair().precompile()?;
    assert_eq!(work_of(|| pair().eval())?.1.compiles, 0);
    Ok(())
}
