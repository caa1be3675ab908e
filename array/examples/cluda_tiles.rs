//! How to write a kernel in CLUDA, with a template, local memory and barriers. It is the textbook's tiled
//! matrix product. For real work, `matmul` is many times faster.

use cluda::prelude::*;

const TILE: usize = 16;

/// Each work-group computes one tile of `c`. It brings tiles of `a` and `b` into local memory in turn,
/// so that each element is read from global memory once for a whole tile.
const SOURCE: &str = "
KERNEL REQD_WG_SIZE(${tile}, ${tile}, 1) void product(
    GLOBAL_MEM const ${T} *a, GLOBAL_MEM const ${T} *b, GLOBAL_MEM ${T} *c,
    ga_size rows, ga_size inner, ga_size columns)
{
    LOCAL_MEM ${T} a_tile[${tile}][${tile}];
    LOCAL_MEM ${T} b_tile[${tile}][${tile}];
    const ga_size x = LID_0, y = LID_1, column = get_global_id(0), row = get_global_id(1);
    ${T} sum = 0;
    for (ga_size first = 0; first < inner; first += ${tile}) {
        a_tile[y][x] = row < rows && first + x < inner ? a[row * inner + first + x] : 0;
        b_tile[y][x] = first + y < inner && column < columns ? b[(first + y) * columns + column] : 0;
        local_barrier();
        % for k in range(tile):
        sum += a_tile[y][${k}] * b_tile[${k}][x];
        % endfor
        local_barrier();
    }
    if (row < rows && column < columns) c[row * columns + column] = sum;
}";

fn main() -> cluda::Result<()> {
    let device = Device::from_config()?;
    let (rows, inner, columns) = (300, 250, 201);
    let matrix = |rows, columns| {
        Array::linspace(&device, -1.0f32, 1.0, rows * columns)?.into_shape([rows, columns])
    };
    let (a, b) = (matrix(rows, inner)?, matrix(inner, columns)?);
    let mut c = Array::<f32>::zeros(&device, [rows, columns])?;

    let source = Source::template(SOURCE).ctype::<f32>("T").set("tile", TILE);
    let product = device.compile(&source)?.kernel("product")?;
    let grid = Grid::covering([columns, rows]).in_groups_of([TILE, TILE]);
    // SAFETY: the kernel checks each index against the sizes, which are those of the arrays.
    unsafe { product.launch(grid, (&a, &b, &mut c, rows as u64, inner as u64, columns as u64)) }?;

    let expected = a.matmul(&b).eval()?;
    println!("largest element {:.3}", c.abs().max()?.item()?);
    println!("largest difference {:.6}", (&c - &expected).abs().max()?.item()?);
    Ok(())
}
