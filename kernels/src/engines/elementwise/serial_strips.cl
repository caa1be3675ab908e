% set transposed = streams | selectattr("spacing", "eq", "transposed") | list
% if transposed
// Transposition on a CPU, a strip of STRIP_ROWS rows of a tile at a time. An input that is contiguous down the columns
// is copied a column at a time, and then transposed by log2(STRIP_ROWS) inverse perfect shuffles. Each of those moves
// the lowest bit of every element's index to the top, in a loop that vectorises.

#define STRIP_ROWS ${strip_rows}
#define STRIP_SIZE (STRIP_ROWS * PACKET)
#if CLUDA_UNROLLS
#define EACH_PAIR ROLLED
#else
// `assume_safety`, since a compiler cannot tell that the two arrays of a shuffle do not overlap.
#define EACH_PAIR _Pragma("clang loop vectorize(assume_safety) vectorize_width(CLUDA_LANES) interleave_count(2) unroll(disable)")
#endif

typedef struct {
%   for s in transposed
    ${s.type} ${s.name}[2][STRIP_SIZE];
%   endfor
} VECTOR_ALIGNED strip_t;

// Loads and transposes a strip. The shuffles go back and forth between a pair of arrays, and end in the first, since
// STRIP_ROWS is a power of four.
CLUDA_FUNCTION void open_strip(PARAMETERS, place_t at, int height, int width, strip_t* strip) {
%   for s in transposed
    ONE_BY_ONE for (int j = 0; j < width; j++) {
        GLOBAL_MEM const ${s.type}* const from = ${s.name} + (at.${s.name} + j * ${s.step});
        ${s.type}* const to = strip->${s.name}[0] + j * STRIP_ROWS;
        prefetch_bytes(from, 2 * STRIP_ROWS * ${s.size}, STRIP_ROWS * ${s.size});
        if (height == STRIP_ROWS) {
            _Pragma("unroll") for (int row = 0; row < STRIP_ROWS; row++) to[row] = from[row];
        } else {
            ONE_BY_ONE for (int row = 0; row < height; row++) to[row] = from[row];
        }
    }
    ONE_BY_ONE for (int rows = STRIP_ROWS; rows > 1; rows /= 4) {
%     for from in [0, 1]
        EACH_PAIR for (int j = 0; j < STRIP_SIZE / 2; j++) {
            strip->${s.name}[${1 - from}][j] = strip->${s.name}[${from}][2 * j];
            strip->${s.name}[${1 - from}][STRIP_SIZE / 2 + j] = strip->${s.name}[${from}][2 * j + 1];
        }
%     endfor
    }
%   endfor
}

// Copies one row of a strip into a run. It also prefetches what a later row will write, since a tile's rows are too far
// apart for the hardware's prefetcher.
CLUDA_FUNCTION void take_from_strip(PARAMETERS, place_t at, const strip_t* strip, int row, packet_t* run) {
%   for s in streams if s.role == "write" and s.spacing == "contiguous"
    prefetch_bytes(${s.name} + at.${s.name}, (ga_long)${s.strides[inner[0]]} * (4 * ${s.size}), PACKET * ${s.size});
%   endfor
%   for s in transposed
    EACH_LANE for (int j = 0; j < PACKET; j++) run->${s.name}[j] = strip->${s.name}[0][row * PACKET + j];
%   endfor
}

% endif
