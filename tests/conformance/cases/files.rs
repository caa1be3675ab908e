//! Exchanging arrays with NumPy and ndarray.

use super::prelude::*;
use cluda::{Complex, Element, Order, bf16, f16};
use std::fs;

cases! {
    Device: [
        every_npy_that_numpy_writes_loads_and_saves_back,
        shapes_from_python_2_load,
        a_bad_npy_is_a_clear_error,
        a_failed_save_loses_nothing,
        ndarrays_of_any_layout_go_there_and_back,
        floats_print_as_numpy_prints_them,
    ],
    Alone: [a_header_that_promises_too_much_allocates_nothing],
}

const FORMS: &str = "
base = arange(24).reshape(2, 3, 4) % 5
def forms(code):
    a = (base * (1 + 2j if code[0] == 'c' else 1)).astype(code)
    swapped = a.astype(a.dtype.newbyteorder())
    return dict(c=a, f=asfortranarray(a), big=swapped, bigf=asfortranarray(swapped), one=a[1, 1, 1], none=a[:, :0])
codes = 'b1 u1 u2 u4 u8 i1 i2 i4 i8 f2 f4 f8 c8 c16'.split()
";

fn every_npy_that_numpy_writes_loads_and_saves_back(device: &Device) -> Outcome {
    fn copy<T: Element>(device: &Device, numpy: &NumPy, code: &str) -> cluda::Result<()> {
        ["c", "f", "big", "bigf", "one", "none"].into_iter().try_for_each(|form| {
            let array = Array::<T>::load_npy(device, numpy.path(&format!("{code}{form}")))?;
            assert_eq!(array.is_contiguous(Order::C), !form.ends_with('f'));
            array.save_npy(numpy.path(&format!("{code}{form}-back")))
        })
    }
    let numpy = NumPy::new().defining(FORMS);
    numpy.run(
        "for n, code in enumerate(codes):
            for form, a in forms(code).items():
                with open(f'{code}{form}.npy', 'wb') as file: lib.format.write_array(file, asanyarray(a), (1 + n % 3, 0))",
    );
    macro_rules! each {
        ($($t:ty: $code:literal),*) => { $(copy::<$t>(device, &numpy, $code)?;)* };
    }
    each!(bool: "b1", u8: "u1", u16: "u2", u32: "u4", u64: "u8", i8: "i1", i16: "i2", i32: "i4", i64: "i8");
    each!(f16: "f2", f32: "f4", f64: "f8", Complex<f32>: "c8", Complex<f64>: "c16");
    numpy.run(
        "for code in codes:
            for form, a in forms(code).items():
                testing.assert_array_equal(load(f'{code}{form}-back.npy'), a.astype(code), strict=True)",
    );
    let swapped = Array::<i32>::load_npy(device, numpy.path("i4bigf"))?;
    assert_holds(&swapped, (0..24).map(|i| i % 5), "as the device sees it");

    Array::from_slice(device, &[bf16::PI])?.save_npy(numpy.path("bf16"))?;
    numpy.run("save('bf16', load('bf16.npy'))");
    assert_holds(&Array::load_npy(device, numpy.path("bf16"))?, [bf16::PI], "bf16");
    Ok(())
}

/// A version 1 file with this header and eight bytes of data.
fn npy(header: &str) -> Vec<u8> {
    [
        b"\x93NUMPY\x01\x00",
        &(header.len() as u16 + 1).to_le_bytes()[..],
        header.as_bytes(),
        b"\n12345678",
    ]
    .concat()
}

fn shaped(shape: &str) -> Vec<u8> {
    npy(&format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}"))
}

fn shapes_from_python_2_load(device: &Device) -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    for (text, shape) in [("(2L,)", &[2][..]), ("(1L, 2L)", &[1, 2]), ("(2, 1L, 1)", &[2, 1, 1])] {
        fs::write(&file, shaped(text))?;
        let loaded = Array::<f32>::load_npy(device, &file)?;
        assert_eq!(loaded.shape(), shape);
        assert_holds(&loaded, [*b"1234", *b"5678"].map(f32::from_le_bytes), text);
    }
    Ok(())
}

fn a_bad_npy_is_a_clear_error(device: &Device) -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("x.npy");
    let load = |bytes: &[u8]| {
        fs::write(&path, bytes).expect("a file");
        Array::<f32>::load_npy(device, &path)
    };
    assert_error!(Array::<f32>::load_npy(device, &path), File, "x.npy");
    let whole = shaped("(2,)");
    assert_eq!(load(&whole)?.shape(), [2]);
    assert_error!(
        Array::<i32>::load_npy(device, &path),
        File,
        "its elements are \"<f4\", but i32 is \"i4\""
    );
    for len in 1..whole.len() {
        assert_error!(load(&whole[..len]), File, "cut short");
    }
    for (bytes, cause) in [
        (Vec::new(), "it is empty"),
        (b"1,2,3\n4,5,6\n7,8,9\n".to_vec(), "not a .npy file"),
        (b"PK\x03\x04".to_vec(), "unzip it"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff".to_vec(), "over the limit"),
        (npy("{'descr': '<f4'}"), "malformed"),
        (npy("{'descr': [('x', '<f4')], 'fortran_order': False, 'shape': (2,)}"), "records"),
        (shaped("(-1,)"), "malformed"),
        (shaped("(1L2,)"), "malformed"),
        (shaped(&"(".repeat(5000)), "nested too deeply"),
        (shaped("(4294967296, 4294967296)"), "overflows"),
    ] {
        assert_error!(load(&bytes), File, cause);
    }
    Ok(())
}

fn a_header_that_promises_too_much_allocates_nothing(device: &Device) -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, shaped("(100000000,)"))?;
    assert_error!(
        Array::<f32>::load_npy(device, &file),
        File,
        "needs 400000000 bytes, and it has 8"
    );
    assert_eq!(device.memory_usage().peak, 0);
    Ok(())
}

fn a_failed_save_loses_nothing(device: &Device) -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("x.npy");
    let x = Array::full(device, [2], 7)?;
    x.save_npy(&path)?;
    assert_error!(x.broadcast([1 << 55, 2])?.save_npy(&path), OutOfMemory, "no room");
    assert_error!(x.save_npy(folder.path().join("absent/x.npy")), File, "absent/x.npy");
    assert_holds(&Array::load_npy(device, &path)?, [7, 7], "the old file");
    assert_eq!(fs::read_dir(&folder)?.count(), 1);
    Ok(())
}

fn ndarrays_of_any_layout_go_there_and_back(device: &Device) -> Outcome {
    let (host, _) = random_array(device, &[4, 6], |rng| rng.i32(..));
    let (stepped, none) = (host.slice(ndarray::s![..;-1, 1..;2]), host.slice(ndarray::s![..0, ..]));
    let (single, repeated) =
        (ndarray::arr0(3), host.broadcast(&[2, 4, 6][..]).expect("a broadcast"));
    for view in [
        host.view(),
        host.t(),
        stepped.into_dyn(),
        none.into_dyn(),
        single.view().into_dyn(),
        repeated,
    ] {
        assert_eq!(Array::from_ndarray(device, &view)?.to_ndarray()?, view);
    }
    let vast = single.broadcast([1 << 58]).expect("a broadcast");
    assert_error!(Array::from_ndarray(device, &vast), OutOfMemory, "the host has no room");
    Ok(())
}

fn floats_print_as_numpy_prints_them(device: &Device) -> Outcome {
    fn check<T: Element>(array: &Array<T>) {
        assert_eq!(format!("{array}\n"), NumPy::new().with("x", array).run("print(x)"));
    }
    check(&random_array(device, &[3, 11], |rng| rng.f32() * 20.0 - 10.0).1);
    check(&random_array(device, &[2, 40, 50], |rng| 1.0 + rng.f64()).1);
    check(&random_array(device, &[9], |rng| rng.f64().powi(40)).1);
    check(&random_array(device, &[20], |rng| f16::from_f32(rng.f32() + 0.5)).1);
    check(
        &random_array(device, &[2, 2], |rng| {
            Complex::new(f64::from(rng.i8(..)) / 4.0, f64::from(rng.i8(..)) / 8.0)
        })
        .1,
    );
    Ok(())
}
