// The core for tensor cores that a subgroup feeds from its registers.

% set depth_of_slice = slice_depth if slice_depth > 4 else 8
#define SLICES (SLAB_DEPTH / ${depth_of_slice})
#define COPYING_SLICES 1
#define publish_slabs()
#define finish_slabs()
#define finish_sums(sums)

// A lane's share of 16 rows or columns of a slice, with an entry for each quarter.
typedef struct { ${"double" if operand == "f64" else "uint"} quarters[4]; } fragment_t;

% for port in ports
%   set across_half, depth_half = ("% 2", "/ 2") if loop.first else ("/ 2", "% 2")
CLUDA_FUNCTION fragment_t ${port.name}_fragment(local_t stage, int across, int deep, uint lane) {
    fragment_t own;
%   if slice_depth == 16
    // Each lane names one line of a quarter.
    across += lane / 8 ${across_half} * 8 + ${"lane % 8" if port.along_depth else 0};
    deep += lane / 8 ${depth_half} * 8 + ${0 if port.along_depth else "lane % 8"};
    asm volatile("ldmatrix.sync.aligned.m8n8.x4${"" if port.along_depth else ".trans"}.shared.b16 {%0,%1,%2,%3}, [%4];"
        : "=r"(own.quarters[0]), "=r"(own.quarters[1]), "=r"(own.quarters[2]), "=r"(own.quarters[3])
        : "r"(LOCAL_ADDRESS(${port.name}_scalar(stage, across, deep))));
%   else
    UNROLL for (int quarter = 0; quarter < 4; quarter++)
        own.quarters[quarter] = ${"cluda_float_bits" if operand == "tf32" else ""}(
            *${port.name}_scalar(stage, across + quarter ${across_half} * 8 + lane / 4, deep + quarter ${depth_half} * 4 + lane % 4));
%   endif
    return own;
}

% endfor
// Adds to the sums of 16 rows by 8 columns.
CLUDA_FUNCTION void multiply_half(sum_t* sums, fragment_t left, fragment_t right, int first) {
% set sum, given = ("d", "d") if operand == "f64" else ("f", "r")
% if slice_depth == 4
    UNROLL for (int q = 0; q < 4; q++)
        asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
            : "+d"(sums[q % 2 * 2]), "+d"(sums[q % 2 * 2 + 1]) : "d"(left.quarters[q]), "d"(right.quarters[first + q / 2]));
% else
%   set wide = "f64" if operand == "f64" else "f32"
    asm("mma.sync.aligned.m16n8k${slice_depth}.row.col.${wide}.${operand}.${operand}.${wide} {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+${sum}"(sums[0]), "+${sum}"(sums[1]), "+${sum}"(sums[2]), "+${sum}"(sums[3])
        : "${given}"(left.quarters[0]), "${given}"(left.quarters[1]), "${given}"(left.quarters[2]), "${given}"(left.quarters[3]),
          "${given}"(right.quarters[first]), "${given}"(right.quarters[first + 1]));
% endif
}

CLUDA_FUNCTION void multiply_slice(sums_t* sums, local_t stage, seat_t seat, int slice) {
    const int deep = slice * ${depth_of_slice};
    fragment_t right[BLOCKS_ACROSS];
    UNROLL for (int j = 0; j < BLOCKS_ACROSS; j++) right[j] = right_fragment(stage, seat.right + 16 * j, deep, seat.lane);
    UNROLL for (int i = 0; i < BLOCKS_DOWN; i++) {
        const fragment_t left = left_fragment(stage, seat.left + 16 * i, deep, seat.lane);
        UNROLL for (int j = 0; j < 2 * BLOCKS_ACROSS; j++)
            multiply_half(sums->blocks[i * BLOCKS_ACROSS + j / 2] + j % 2 * 4, left, right[j / 2], j % 2 * 2);
    }
}

