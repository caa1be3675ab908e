//! Convolution layers against their definition in NumPy, in every form of product that the device has.

use super::prelude::*;
use super::products::{forms, small};
use cluda::{Complex, bf16};

cases! {
    Device: [a_layer_copies_no_patches, mistakes_are_explained],
    Device(Full): [every_option_agrees_with_the_definition, every_type_and_either_order_of_channels_is_exact],
}

const DEFINITION: &str = "
def conv(x, w, stride, padding, dilation, groups):
    d = w.ndim - 2
    x = np.pad(x.astype(int), [(0, 0)] * 2 + [(p, p) for p in padding])
    spans = [(k - 1) * g + 1 for k, g in zip(w.shape[2:], dilation)]
    windows = np.lib.stride_tricks.sliding_window_view(x, spans, range(2, 2 + d))
    windows = windows[(..., *(slice(None, None, s) for s in stride + dilation))]
    summed = [1, *range(2 + d, 2 + 2 * d)], range(1, 2 + d)
    parts = zip(np.split(windows, groups, 1), np.split(w.astype(int), groups))
    return np.moveaxis(np.concatenate([np.tensordot(a, b, summed) for a, b in parts], -1), -1, 1)
";

fn a_layer_copies_no_patches(device: &Device) -> Outcome {
    let [x, w, bias] = [&[4, 8, 20, 20][..], &[24, 8, 3, 3], &[24, 1, 1]]
        .map(|shape| small(device, shape).cast::<f32>().eval().unwrap());
    let padded = x.pad([(0, 0), (0, 0), (1, 1), (1, 1)], Boundary::Constant(0.0));
    let layers = [
        x.conv(&w, Conv::new().padding(1)),
        padded.windows([3, 3]).tensordot(&w, [1, 4, 5], [1, 2, 3]).permute([0, 3, 1, 2]),
    ];
    let mut twins = Twins::new(NumPy::new().with("x", &x).with("w", &w).with("bias", &bias))
        .defining(DEFINITION);
    for layer in layers {
        let activated = (layer + &bias).maximum(0.0);
        // The input and the filters are each rearranged once, and the product's epilogue does the rest.
        let (explanation, patch_bytes) = (activated.explain()?, 9 * x.len() * size_of::<f32>());
        assert!(
            explanation.launches() == 3 && explanation.peak_bytes() < patch_bytes * 2 / 3,
            "{explanation}"
        );
        twins.equal(activated, "np.maximum(conv(x, w, [1, 1], [1, 1], [1, 1], 1) + bias, 0)");
    }
    twins.check();
    Ok(())
}

fn mistakes_are_explained(device: &Device) -> Outcome {
    let (x, w) =
        (Array::<f32>::ones(device, [2, 6, 5, 5])?, Array::<f32>::ones(device, [4, 6, 3, 3])?);
    let (third, empty) = (w.slice(s![.., ..2, .., ..])?, w.slice(s![.., .., ..0, ..])?);
    let mistakes = [
        (
            x.conv(w.slice(s![0, 0, .., ..])?, Conv::new()),
            "their axes are the filters, the channels, and 1 to 3 more",
        ),
        (
            x.slice(s![0, 0, .., ..])?.conv(&w, Conv::new()),
            "last axes must be its channels and 2 more",
        ),
        (x.conv(&third, Conv::new()), "they take 2 channels, and the input has 6"),
        (x.conv(&third, Conv::new().groups(3)), "4 filters do not make 3 equal groups"),
        (x.conv(&empty, Conv::new()), "they are empty"),
        (x.conv(&w, Conv::new().dilation(3)), "they span 7 points where the padded input has 5"),
        (x.conv(&w, Conv::new().stride(0)), "the stride of `conv` must be at least 1"),
        (x.conv(&w, Conv::new().groups(0)), "the groups of `conv` must be at least 1"),
        (
            x.conv(&w, Conv::new().paddings([1, 1, 1])),
            "slide along 2 axes, so the padding cannot be [1, 1, 1]",
        ),
        (x.conv(&w, Conv::new().padding(usize::MAX)), "too"),
    ];
    for (mistake, expected) in mistakes {
        let message = mistake.eval().expect_err(expected).to_string();
        assert!(message.contains(expected), "{message}");
    }
    Ok(())
}

fn every_option_agrees_with_the_definition(device: &Device) -> Outcome {
    for (device, kernel) in &forms(device) {
        let is_native =
            (device.info().kind == cluda::DeviceKind::Gpu) != (kernel == "product_panels");
        let mut rng = fastrand::Rng::with_seed(35);
        for case in 0..if is_native { 18 } else { 6 } {
            let (dimensions, groups) = (1 + case % 3, [1, 1, 2, 3][rng.usize(..4)]);
            let mut draw = |range: std::ops::Range<usize>| {
                Vec::from_iter((0..dimensions).map(|_| rng.usize(range.clone())))
            };
            let (sizes, strides, paddings, dilations) =
                (draw(1..5), draw(1..4), draw(0..3), draw(1..3));
            let extents = draw(7..[300, 30, 12][dimensions - 1]);
            let [channels, filters] =
                [[1, 3, 8, 20], [1, 5, 16, 70]].map(|choices| choices[rng.usize(..4)]);
            let x = small(device, &[&[rng.usize(1..4), groups * channels], &extents[..]].concat())
                .cast::<f32>()
                .eval()?;
            let w = small(device, &[&[groups * filters, channels], &sizes[..]].concat())
                .cast::<f32>()
                .eval()?;
            let options = Conv::new()
                .strides(&strides)
                .paddings(&paddings)
                .dilations(&dilations)
                .groups(groups);
            let mut twins =
                Twins::new(NumPy::new().with("x", &x).with("w", &w)).defining(DEFINITION);
            twins.equal(
                x.conv(&w, options),
                format!("conv(x, w, {strides:?}, {paddings:?}, {dilations:?}, {groups})"),
            );
            twins.check();
        }
    }
    Ok(())
}

fn every_type_and_either_order_of_channels_is_exact(device: &Device) -> Outcome {
    fn check<T: Number>(device: &Device, size: usize) -> Outcome {
        let (x, w) = (small(device, &[3, size, size + 1, 16]), small(device, &[40, 3, 3, 16]));
        let channels_first = [0, 3, 1, 2];
        let windows = x
            .permute(channels_first)?
            .windows([3, 3])?
            .slice(s![.., .., ..;2, ..;2, .., ..])?
            .cast::<i32>()
            .eval()?;
        let exact = windows.tensordot(w.cast::<i32>(), [4, 5, 1], [1, 2, 3]).cast::<T>().eval()?;

        let (x, w) = (x.cast::<T>().eval()?, w.cast::<T>().eval()?);
        let (x, w) = (x.permute(channels_first)?, w.permute(channels_first)?);
        let layer = x.conv(&w, Conv::new().stride(2));
        let last = layer.permute([0, 2, 3, 1]);
        assert_eq!(last.to_vec()?, exact.to_vec()?);
        let windows = x.windows([3, 3])?.slice(s![.., .., ..;2, ..;2, .., ..])?;
        assert_eq!(
            w.tensordot(&windows, [2, 1, 3], [4, 1, 5]).permute([1, 0, 2, 3]).to_vec()?,
            exact.permute(channels_first)?.to_vec()?
        );
        let lengthy = (0..9).fold(Expr::from(&windows), |sum, _| sum + &windows - &windows);
        assert_eq!(lengthy.tensordot(&w, [1, 4, 5], [1, 2, 3]).to_vec()?, exact.to_vec()?);
        Ok(())
    }
    for (device, _) in &forms(device) {
        check::<f32>(device, 4)?;
        check::<bf16>(device, 61)?;
        check::<f64>(device, 61)?;
        check::<Complex<f32>>(device, 61)?;
        check::<i16>(device, 61)?;
    }
    Ok(())
}
