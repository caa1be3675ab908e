//! Sparse matrices, against SciPy and plain loops.

use super::prelude::*;
use cluda::{Complex, Order, f16};

cases! {
    Shapes: [
        products_are_exact_however_the_rows_are_spread,
        products_agree_with_scipy_and_repeat_their_bits,
    ],
    Device: [
        other_types_and_views_multiply,
        dense_matrices_multiply_in_either_order,
        sorted_entries_are_not_sorted_again,
        bad_matrices_are_errors,
    ],
    Device(Full): [
        building_transposing_and_the_diagonal_agree_with_scipy,
        sums_and_products_of_sparse_matrices_agree_with_scipy,
    ],
}

/// A Poisson matrix with every 50th row emptied, and one whose rows' lengths follow a power law, as
/// shuffled triplets with duplicates.
const MATRICES: &str = "
from scipy import sparse
rng = random.default_rng(1)
line = sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(90, 90))
poisson = (sparse.diags(1.0 * (arange(8100) % 50 > 0)) @ sparse.kronsum(line, line)).tocoo()
places = ((9000 * rng.random(60000) ** 6).astype(int) * 7 % 9000, rng.integers(0, 8100, 60000))
power = sparse.coo_matrix((rng.random(60000) - 0.5, places), shape=(9000, 8100))
x = rng.random(8100)
";

fn each_matrix(
    device: &Device,
    mut check: impl FnMut(Csr<f32>, &dyn Fn(&[&str]) -> Vec<Vec<f32>>) -> Outcome,
) -> Outcome {
    for (name, rows) in [("poisson", 8100), ("power", 9000)] {
        let scipy = NumPy::new().defining(&format!(
            "{MATRICES}t = {name}; a = t.tocsr(); order = rng.permutation(t.nnz)"
        ));
        let values = |expressions: &[&str]| scipy.values::<f32>(device, "float32", expressions);
        let triplets = values(&["t.row[order]", "t.col[order]", "t.data[order]"]);
        let [row, column, value] = [0, 1, 2].map(|at| Array::from_slice(device, &triplets[at]));
        check(
            Csr::from_triplets([rows, 8100], row?.cast::<i32>(), column?.cast(), value?)?,
            &values,
        )?;
    }
    Ok(())
}

fn is_near(got: &f32, expected: &f32) -> bool {
    (got - expected).abs() <= 2e-5 * (1.0 + expected.abs())
}

fn products_agree_with_scipy_and_repeat_their_bits(device: &Device) -> Outcome {
    each_matrix(device, |a, scipy| {
        let expected = scipy(&["x", "a @ x", "(diff(a.indptr) == 0).sum()"]);
        assert!(expected[2][0] > 100.0);
        let x = Array::from_slice(device, &expected[0])?;
        let first = a.dot(&x)?.to_vec()?;
        assert_slices(&first, expected[1].clone(), is_near, a.shape());
        (0..5).try_for_each(|run| {
            Ok(a.dot(&x).map(|again| assert_holds(&again, first.clone(), run))?)
        })
    })
}

fn building_transposing_and_the_diagonal_agree_with_scipy(device: &Device) -> Outcome {
    each_matrix(device, |a, scipy| {
        let parts = |of: &str| {
            ["indptr", "indices", "data"].map(|part| format!("{of}.sorted_indices().{part}"))
        };
        let again = Csr::from_offsets(a.shape(), a.offsets(), a.columns(), a.values())?;
        for (matrix, of) in [(&a, "a"), (&again, "a"), (&a.to_transposed()?, "a.T.tocsr()")] {
            let expected = scipy(&parts(of).each_ref().map(String::as_str));
            assert_gives(matrix.offsets().cast::<f32>(), expected[0].clone(), of);
            assert_gives(matrix.columns().cast::<f32>(), expected[1].clone(), of);
            assert_each(matrix.values(), expected[2].clone(), is_near, of);
        }
        assert_each(a.to_diagonal()?, scipy(&["a.diagonal()"]).remove(0), is_near, "the diagonal");
        Ok(())
    })
}

fn products_are_exact_however_the_rows_are_spread(device: &Device) -> Outcome {
    // A tile has 1792 entries and ends of rows.
    let spreads: [Vec<usize>; 9] = [
        vec![],
        vec![0; 3],
        vec![1],
        vec![1791],
        vec![1792, 0, 1789, 1791, 1790],
        [vec![0; 4000], vec![20_000], vec![0; 4000], vec![3], vec![0; 1792]].concat(),
        (0..300).collect(),
        vec![1; 2688],
        random(500, |rng| rng.usize(..30).pow(rng.u32(..3))),
    ];
    let x: Vec<i32> = random(20_000, |rng| rng.i32(..));
    for lens in spreads {
        let offsets: Vec<_> =
            (0..=lens.len()).map(|row| lens[..row].iter().sum::<usize>() as u32).collect();
        let columns: Vec<_> = lens.iter().flat_map(|&len| (0..len as u32).rev()).collect();
        let [offsets, columns] =
            [&offsets, &columns].map(|indices| Array::from_slice(device, indices));
        let a = Csr::from_offsets([lens.len(), x.len()], offsets?, columns?, 3)?;
        let mut out = Array::full(device, [lens.len()], -1)?;
        a.dot_into(Array::from_slice(device, &x)?, &mut out)?;
        let sum =
            |&len: &usize| x[..len].iter().fold(0i32, |sum, x| sum.wrapping_add(x.wrapping_mul(3)));
        assert_holds(&out, lens.iter().map(sum), &lens[..lens.len().min(5)]);
        let scales = Array::arange(device, 0..7)?;
        let wide = (Array::from_slice(device, &x)?.into_shape([x.len(), 1])? * &scales).eval()?;
        let scaled =
            lens.iter().map(sum).flat_map(|sum| (0..7).map(move |by| sum.wrapping_mul(by)));
        assert_holds(&a.matmul(&wide)?, scaled, ("a matrix", &lens[..lens.len().min(5)]));
    }
    Ok(())
}

fn dense_matrices_multiply_in_either_order(device: &Device) -> Outcome {
    each_matrix(device, |a, scipy| {
        let expected = scipy(&["cos(outer(x, arange(150)))", "a @ cos(outer(x, arange(150)))"]);
        let [dense, product] = [0, 1].map(|at| Array::from_slice(device, &expected[at]));
        let (dense, product) =
            (dense?.into_shape([8100, 150])?, product?.into_shape([a.shape()[0], 150])?);
        for (width, order) in
            [(150, Order::C), (33, Order::F), (3, Order::C), (1, Order::C), (0, Order::C)]
        {
            let got = a.matmul(dense.slice(s![.., ..width])?.to_order(order)?)?;
            assert_eq!(got.strides()[0] == 1, order == Order::F || width <= 1);
            let is_near = |got: &f32, expected: &f32| (got - expected).abs() <= 2e-4;
            assert_each(&got, product.slice(s![.., ..width])?.to_vec()?, is_near, (width, order));
        }
        assert_holds(
            &a.matmul(dense.slice(s![.., 9])?)?,
            a.dot(dense.slice(s![.., 9])?)?.to_vec()?,
            "a vector",
        );
        assert_error!(a.matmul(dense.t()), Shape, "by [150, 8100]");
        Ok(())
    })
}

fn sorted_entries_are_not_sorted_again(device: &Device) -> Outcome {
    let offsets = Array::from_slice(device, &[0, 2, 2, 5])?;
    for (columns, is_sorted) in
        [([1, 4, 0, 2, 3], true), ([1, 4, 0, 3, 2], false), ([1, 1, 0, 2, 3], false)]
    {
        let given = Array::from_slice(device, &columns)?;
        let (a, work) = work_of(|| Csr::from_offsets([3, 5], &offsets, &given, 1))?;
        // One scan finds each entry's row. A second follows a sort, to add up the entries in one place.
        let scans = work.launches.iter().filter(|name| name.starts_with("scan")).count();
        assert_eq!(scans, if is_sorted { 1 } else { 2 }, "{work:?}");
        assert_holds(
            &a.dot(Array::arange(device, 0..5)?)?,
            [columns[0] + columns[1], 0, 5],
            columns,
        );
    }
    Ok(())
}

fn other_types_and_views_multiply(device: &Device) -> Outcome {
    let indices = |end| Array::arange(device, 0..end);
    let extra = Csr::from_offsets([1, 2], indices(2)?, indices(1)?, indices(3)?);
    assert_error!(extra, Shape, "cannot broadcast [3] to [1]");
    // Summed in 16 bits, this row would stop at 2048.
    let columns = Array::arange(device, 0..4000u16)?;
    let mut halves = Csr::from_triplets([2, 4000], 1, &columns, f16::ONE)?;
    assert_holds(
        &halves.dot(Array::full(device, [4000], f16::ONE)?)?,
        [0.0, 4000.0].map(f16::from_f32),
        "halves",
    );
    halves.values_mut().fill(f16::ZERO)?;
    assert_holds(&halves.to_diagonal()?, [f16::ZERO; 2], "changed values");

    let a = Csr::from_triplets([2, 4000], &columns % 2, &columns, Complex::new(0.0f32, 1.0))?;
    let mut out = Array::zeros(&device.new_queue()?, [2, 2])?;
    a.dot_into(columns.flip(0)?.cast::<Complex<f32>>(), out.slice_mut(s![..;-1, 1])?)?;
    assert_holds(&out, [0.0, 3_998_000.0, 0.0, 4e6].map(|im| Complex::new(0.0, im)), "views");
    Ok(())
}

fn bad_matrices_are_errors(device: &Device) -> Outcome {
    let indices = Array::from_slice(device, &[0, 2, -1])?;
    assert_error!(
        Csr::from_triplets([3, 3], &indices, 0, 1.0f32),
        Index,
        "triplet 2 has the row -1"
    );
    assert_error!(
        Csr::from_triplets([3, 2], 0, &indices, 1.0f32),
        Index,
        "triplet 1 has the column 2"
    );
    assert_error!(
        Csr::from_triplets([3, 3], &indices, indices.slice(s![..2])?, 1.0f32),
        Shape,
        "cannot broadcast"
    );
    assert_error!(Csr::from_triplets([1 << 32, 3], &indices, 0, 1.0f32), Shape, "32-bit");
    assert_error!(
        Csr::from_offsets([2, 3], &indices, &indices, 1.0f32),
        Index,
        "offsets must run from 0 to 3"
    );
    let a = Csr::from_triplets([2, 4], 0, indices.abs(), 1)?;
    assert_error!(a.dot(&indices), Shape, "[2, 4] by [3]");
    let none = Csr::from_triplets([2, 0], indices.slice(s![..0])?, 0, 1)?;
    assert_holds(&none.dot(indices.slice(s![..0])?)?, [0, 0], "no columns");
    Ok(())
}

fn sums_and_products_of_sparse_matrices_agree_with_scipy(device: &Device) -> Outcome {
    each_matrix(device, |a, scipy| {
        // SciPy drops entries that cancel, so the places come from a matrix of magnitudes.
        let check = |got: &Csr<f32>, places: &str, values: &str| {
            let places = format!("({places}).tocsr().sorted_indices()");
            let [offsets, columns] = ["indptr", "indices"].map(|part| format!("{places}.{part}"));
            let expected =
                scipy(&[&offsets, &columns, &format!("({values}).tocsr()[{places}.nonzero()]")]);
            assert_gives(got.offsets().cast::<f32>(), expected[0].clone(), "offsets");
            assert_gives(got.columns().cast::<f32>(), expected[1].clone(), "columns");
            let is_close =
                |got: &f32, expected: &f32| (got - expected).abs() < 1e-4 * (1.0 + expected.abs());
            assert_each(got.values(), expected[2].clone(), is_close, values);
        };
        let product = a.matmul_sparse(&a.to_transposed()?)?;
        check(&product, "abs(a) @ abs(a).T", "a @ a.T");
        let diagonal = Array::arange(device, 0..a.shape()[0] as i32)?;
        let identity = Csr::from_triplets(product.shape(), &diagonal, &diagonal, 1.0)?;
        let (sum, eye) = (product.add_scaled(-2.0, &identity)?, "sparse.eye(a.shape[0])");
        check(&sum, &format!("abs(a) @ abs(a).T + {eye}"), &format!("a @ a.T - 2 * {eye}"));

        let none = diagonal.slice(s![..0])?;
        let empty = Csr::from_triplets([a.shape()[1], 2], &none, &none, 1.0)?;
        assert_eq!(a.matmul_sparse(&empty)?.offsets().max()?.item()?, 0);
        assert_error!(a.add_scaled(1.0, &empty), Shape, "cannot add sparse matrices");
        assert_error!(empty.matmul_sparse(&a), Shape, "cannot multiply sparse matrices");
        Ok(())
    })
}
