//! Records, and operators that do not commute.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each snippet touches only its own elements")]

use super::prelude::*;
use super::scans::running;
use cluda::Complex;

cases! {
    Shapes: [affine_maps_compose_along_any_axis, a_record_of_24_bytes_scans_and_reduces],
    Device: [matrices_multiply_in_order, an_operator_can_use_only_placeholders_and_constants, fields_are_views, records_pass_to_kernels_by_name],
}

type Map = (u32, u32);

fn then((a1, b1): Map, (a2, b2): Map) -> Map {
    (a1.wrapping_mul(a2), b1.wrapping_mul(a2).wrapping_add(b2))
}

fn affine_maps_compose_along_any_axis(device: &Device) -> Outcome {
    let (a, b) =
        (Array::from_slice(device, &[2u32, 3, 5])?, Array::from_slice(device, &[1u32, 4, 6])?);
    let (a, b) = (&a, &b).scan_with(0, |(a1, b1), (a2, b2)| (a1 * a2, b1 * a2 + b2))?;
    assert_eq!((a.to_vec()?, b.to_vec()?), (vec![2, 6, 30], vec![1, 7, 41]));

    for (shape, axis) in [([1, 300_001], 1), ([40_000, 3], 0), ([700, 64], 0), ([500, 37], 1)] {
        let (host_a, a) = random_array(device, &shape, |rng| rng.u32(..) | 1);
        let (host_b, b) = random_array(device, &shape, |rng| rng.u32(..));
        let mut maps = ndarray::Zip::from(&host_a).and(&host_b).map_collect(|&a, &b| (a, b));
        maps.accumulate_axis_inplace(ndarray::Axis(axis), |&before, map| *map = then(before, *map));

        let (_, scanned) =
            (&a, &b).scan_with(axis, |(a1, b1), (a2, b2)| (a1 * a2, b1 * a2 + b2))?;
        assert_holds(&scanned, maps.iter().map(|map| map.1), shape);
        let (_, reduced) = (&a, &b)
            .reduce_axis_with(axis, (1, 0), |(a1, b1), (a2, b2)| (a1 * a2, b1 * a2 + b2))?;
        assert_holds(
            &reduced,
            maps.index_axis(ndarray::Axis(axis), shape[axis] - 1).iter().map(|map| map.1),
            shape,
        );
    }
    Ok(())
}

fn matrices_multiply_in_order(device: &Device) -> Outcome {
    // With a determinant of 1, the products never wrap down to zero.
    let (len, one) = (150_001, 1u32);
    let host = random(len, |rng| (rng.u32(..), rng.u32(..)))
        .into_iter()
        .map(|(b, c)| [b.wrapping_mul(c).wrapping_add(1), b, c, one]);
    let host: Vec<_> = host.collect();
    let dot = |p: u32, q: u32, r: u32, s: u32| p.wrapping_mul(q).wrapping_add(r.wrapping_mul(s));
    let products = running(host.clone(), |[a, b, c, d], [e, f, g, h]| {
        [dot(a, e, b, g), dot(a, f, b, h), dot(c, e, d, g), dot(c, f, d, h)]
    });

    let m = Array::from_slice(device, host.as_flattened())?.into_shape([len, 4])?;
    let entries = || {
        cluda::Result::<_>::Ok((
            m.slice(s![.., 0])?,
            m.slice(s![.., 1])?,
            m.slice(s![.., 2])?,
            m.slice(s![.., 3])?,
        ))
    };
    let scanned = entries()?.scan_with(0, |(a, b, c, d), (e, f, g, h)| {
        (a * e + b * g, a * f + b * h, c * e + d * g, c * f + d * h)
    })?;
    assert_holds(&scanned.1, products.iter().map(|product| product[1]), "scan");
    let whole = entries()?.reduce_with((1, 0, 0, 1), |(a, b, c, d), (e, f, g, h)| {
        (a * e + b * g, a * f + b * h, c * e + d * g, c * f + d * h)
    })?;
    assert_eq!(
        [whole.0.item()?, whole.1.item()?, whole.2.item()?, whole.3.item()?],
        products[len - 1]
    );
    Ok(())
}

cluda::record! {
    #[derive(PartialEq)]
    struct Run { map: [u64; 2], first: u32, count: u32 }
}

fn a_record_of_24_bytes_scans_and_reduces(device: &Device) -> Outcome {
    let preamble = "WITHIN_KERNEL Run then(Run a, Run b) {
            Run both = {{a.map[0] * b.map[0], a.map[1] * b.map[0] + b.map[1]}, a.first, a.count + b.count};
            return both;
        }
        WITHIN_KERNEL Run none() { Run run = {{1, 0}, 0, 0}; return run; }";
    let (host, mut runs) = random_array(device, &[120_001], |rng| Run {
        map: [rng.u64(..) | 1, rng.u64(..)],
        first: rng.u32(..),
        count: 1,
    });
    let expected = running(host.iter().copied(), |a, b| {
        let map = [
            a.map[0].wrapping_mul(b.map[0]),
            a.map[1].wrapping_mul(b.map[0]).wrapping_add(b.map[1]),
        ];
        Run { map, first: a.first, count: a.count + b.count }
    });
    let reduction = Reduction::<Run>::new("Run *runs", "then(a, b)", "none()")?.preamble(preamble);
    assert_eq!(Some(&unsafe { reduction.run((&runs,)) }?.item()?), expected.last());

    let best = runs.reduce_with(host[0], |a, b| {
        Expr::from(b).field::<u32>("first").gt(Expr::from(a).field::<u32>("first")).if_else(b, a)
    })?;
    assert_eq!(Some(best.item()?.first), host.iter().map(|run| run.first).max());

    let scan = Scan::<Run>::new("Run *runs", "then(a, b)", "none()")?
        .preamble(preamble)
        .output("runs[i] = item");
    unsafe { scan.run((&mut runs,)) }?;
    assert_holds(&runs, expected, "scan");
    Ok(())
}

fn an_operator_can_use_only_placeholders_and_constants(device: &Device) -> Outcome {
    let x = Array::from_slice(device, &[3, 0, 4, 0])?;
    assert_holds(&x.scan_with(0, |a, b| b.eq(0).if_else(a, b))?, [3, 3, 4, 4], "filled forwards");
    assert_holds(
        &x.scan_with(Along::axis(0).backwards(), |a, b| b.eq(0).if_else(a, b))?,
        [3, 4, 4, 0],
        "backwards",
    );
    assert_eq!(x.slice(s![..0])?.reduce_with(-1, |a, b| a + b)?.item()?, -1);

    let owned = x.eval()?;
    assert_error!(x.reduce_with(0, move |a, b| a + b + owned), Invalid, "not arrays");
    assert_error!(
        x.scan_with(Along::axis(0).exclusive(), |a, b| a + b),
        Invalid,
        "no neutral value"
    );
    assert_error!(
        x.scan_with(0, |a, b| (0..9999).fold(a + b, |sum, _| sum + b)),
        Invalid,
        "400 operations at most"
    );
    Ok(())
}

cluda::record! {
    #[derive(PartialEq)]
    struct Flags { alive: bool, marks: [bool; 3] }
}

cluda::record! {
    #[derive(PartialEq)]
    struct Body { inertia: [[f32; 2]; 2], mass: f32, flags: Flags }
}

const BODY: Body = Body {
    inertia: [[1.0, 2.0], [3.0, 4.0]],
    mass: 5.0,
    flags: Flags { alive: true, marks: [false; 3] },
};

fn fields_are_views(device: &Device) -> Outcome {
    let mut bodies = Array::full(device, [3], BODY)?;
    let mut fields = bodies.fields_mut();
    let (mut mass, inertia) = (fields.take::<f32>("mass")?, fields.take::<f32>("inertia")?);
    assert_error!(fields.take::<f32>("mass"), Invalid, "taken already");
    mass.slice_mut(s![1..])?.assign(inertia.slice(s![1.., 1, 0])?)?;
    bodies
        .field_mut::<Flags>("flags")?
        .field_mut::<bool>("marks")?
        .reinterpret_mut::<u8>()?
        .slice_mut(s![2, 1])?
        .fill(200)?;

    let (lighter, flags) =
        (Body { mass: 3.0, ..BODY }, Flags { alive: true, marks: [false, true, false] });
    let got = bodies.to_vec()?;
    assert_eq!(bytemuck::bytes_of(&got[2].flags), [1, 0, 1, 0]);
    assert_eq!(got, [BODY, lighter, Body { flags, ..lighter }]);
    assert_error!(
        bodies.field::<f32>("weight"),
        Invalid,
        "its fields are [\"inertia\", \"mass\", \"flags\"]"
    );
    assert_error!(bodies.field::<u32>("mass"), Invalid, "is f32, not u32");
    Ok(())
}

cluda::record! { struct Misaligned { real: f32, complex: Complex<f32>, other: f32 } }

fn records_pass_to_kernels_by_name(device: &Device) -> Outcome {
    let text = "KERNEL void test(GLOBAL_MEM Body *to, Body from) { to->mass = from.inertia[1][0] + from.flags.alive; }";
    let kernel =
        device.compile(&Source::new(text).declare::<Body>().declare::<Run>())?.kernel("test")?;
    let mut body = Array::full(device, [], BODY)?;
    unsafe { kernel.launch(Grid::new(1, 1), (&mut body, BODY)) }?;
    assert_eq!(body.item()?, Body { mass: 4.0, ..BODY });

    // The two records have the same size.
    let run = Run { map: [0; 2], first: 0, count: 0 };
    assert_error!(
        unsafe { kernel.launch(Grid::new(1, 1), (&mut body, run)) },
        Invalid,
        "is Body, but was given a value of Run"
    );
    assert_error!(
        Array::<Misaligned>::zeros(device, [1]),
        Compile,
        "Misaligned_needs_its_fields_aligned"
    );
    Ok(())
}
