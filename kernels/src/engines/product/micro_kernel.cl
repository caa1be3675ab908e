// A CPU's micro-kernel. It multiplies a left micro-panel of MR rows, which it reads one number at a time, by a right one of
// NR columns, which it reads as vectors, into a micro-tile of sums in vector registers.

#define MR ${mr}
#define LANES ${lanes}
#define NR_VECTORS ${nr_vectors}
#define NR (NR_VECTORS * LANES)

// For a loop whose body is a vector already. Vectorised again, it would gather and scatter.
#define NOT_VECTORISED _Pragma("clang loop vectorize(disable)")

% if lanes > 1
typedef ${vector_element}${lanes} vector_t;
% else
typedef sum_t vector_t;
% endif
typedef LOCAL_MEM_ARG sum_t* buffer_t;

// A compiler that prefers narrower vectors would split each `vector_t` in two, unless some function takes one as a parameter.
CLUDA_FUNCTION vector_t add_product(vector_t sum, sum_t left, vector_t right) {
#ifdef __OPENCL_VERSION__
// A call of `fma` is very slow on a CPU that lacks the instruction.
#pragma OPENCL FP_CONTRACT ON
#endif
    return sum + left * right;
}

// Multiplies two micro-panels by `kc` rank-1 updates, with a variable for each vector of the micro-tile. It adds that to some
// sums, whose rows are `row_vectors` apart, or overwrites them in the first k-tile.
CLUDA_FUNCTION void micro_kernel(buffer_t left, int left_row_stride, int left_k_stride, LOCAL_MEM_ARG const vector_t* right, int kc,
                                 LOCAL_MEM_ARG vector_t* sums, int row_vectors, bool is_first_k_tile) {
% for i in range(mr)
%   for j in range(nr_vectors)
    vector_t sum${i}_${j} = 0;
%   endfor
% endfor
    _Pragma("unroll 4") for (int k = 0; k < kc; k++) {
% for i in range(mr)
%   for j in range(nr_vectors)
        sum${i}_${j} = add_product(sum${i}_${j}, left[${i} * left_row_stride + k * left_k_stride], right[k * NR_VECTORS + ${j}]);
%   endfor
% endfor
    }
% for i in range(mr)
%   for j in range(nr_vectors)
    sums[${i} * row_vectors + ${j}] = is_first_k_tile ? sum${i}_${j} : sums[${i} * row_vectors + ${j}] + sum${i}_${j};
%   endfor
% endfor
}

