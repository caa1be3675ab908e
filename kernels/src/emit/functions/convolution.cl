// One point of a convolution of ${T}, as a sum over the pairs of elements of `x` and `y` that meet there.
// A function whose name has a number takes that many axes, and calls the one before it for each step along the first.

% set shrink, grow = ["0x1p-80f", "0x1p80f"] if R == "float" else ["0x1p-528", "0x1p528"]
% if T == R
CLUDA_FUNCTION ${T} no_terms_${t}(void) { return 0; }
CLUDA_FUNCTION ${T} plus_${t}(${T} a, ${T} b) { return a + b; }
CLUDA_FUNCTION ${T} product_${t}(${T} a, ${T} b) { return a * b; }
CLUDA_FUNCTION ${T} scaled_${t}(${T} a, ${R} scale) { return a * scale; }
CLUDA_FUNCTION bool is_finite_${t}(${T} a) { return isfinite(a); }
CLUDA_FUNCTION bool is_all_nan_${t}(${T} a) { return a != a; }
% else
CLUDA_FUNCTION ${T} no_terms_${t}(void) { return COMPLEX_CTR(${T})(0, 0); }
CLUDA_FUNCTION ${T} plus_${t}(${T} a, ${T} b) { return COMPLEX_CTR(${T})(a.x + b.x, a.y + b.y); }
CLUDA_FUNCTION ${T} product_${t}(${T} a, ${T} b) { return COMPLEX_CTR(${T})(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
CLUDA_FUNCTION ${T} scaled_${t}(${T} a, ${R} scale) { return COMPLEX_CTR(${T})(a.x * scale, a.y * scale); }
CLUDA_FUNCTION bool is_finite_${t}(${T} a) { return isfinite(a.x) && isfinite(a.y); }
CLUDA_FUNCTION bool is_all_nan_${t}(${T} a) { return a.x != a.x && a.y != a.y; }
% endif

// Along one axis, each element `i` of `x` from `first` to `last` meets the element `at - i` of `y`.
typedef struct { index_t at, first, last, x_len, x_stride, y_stride; } overlap_${t};

CLUDA_FUNCTION overlap_${t} overlap_at_${t}(index_t at, index_t x_len, index_t x_stride, index_t y_len, index_t y_stride) {
    const overlap_${t} axis = {at, at < y_len ? 0 : at - y_len + 1, at < x_len ? at : x_len - 1, x_len, x_stride, y_stride};
    return axis;
}

// The largest magnitude in each block of `1 << bits` elements of `x`, in row-major order. There may be none.
typedef struct { GLOBAL_MEM const ${R}* of_blocks; uint bits; } peaks_${t};

typedef GLOBAL_MEM const ${T}* elements_${t};

CLUDA_FUNCTION ${T} plain_terms0_${t}(elements_${t} x, elements_${t} y, const overlap_${t}* axis) { return product_${t}(*x, *y); }

CLUDA_FUNCTION ${T} shrunk_terms0_${t}(elements_${t} x, elements_${t} y, const overlap_${t}* axis) {
    return product_${t}(scaled_${t}(*x, ${shrink}), scaled_${t}(*y, ${shrink}));
}

CLUDA_FUNCTION ${T} non_finite_terms0_${t}(elements_${t} x, elements_${t} y, const overlap_${t}* axis, peaks_${t} peaks, ga_long index) {
    return is_finite_${t}(*x) && is_finite_${t}(*y) ? no_terms_${t}() : product_${t}(*x, *y);
}

% for rank in range(1, most_convolved_axes + 1)
// The sum of the products, and the same with each factor scaled down. That is seldom needed, so it is not unrolled.
%   for kind, pragma in [("plain", ""), ("shrunk", "ROLLED ")]
CLUDA_FUNCTION ${T} ${kind}_terms${rank}_${t}(elements_${t} x, elements_${t} y, const overlap_${t}* axis) {
    ${T} total = no_terms_${t}();
    ${pragma}for (index_t i = axis->first; i <= axis->last; i++) {
        total = plus_${t}(total, ${kind}_terms${rank - 1}_${t}(
            x + i * axis->x_stride, y + (axis->at - i) * axis->y_stride, axis + 1));
    }
    return total;
}

%   endfor
// The sum of the products in which a factor is infinite or NaN. It skips each block of `x` whose peak is finite. `row`
// is the row-major index of `x` along the earlier axes.
CLUDA_FUNCTION ${T} non_finite_terms${rank}_${t}(elements_${t} x, elements_${t} y, const overlap_${t}* axis, peaks_${t} peaks, ga_long row) {
    ${T} total = no_terms_${t}();
    ROLLED for (index_t i = axis->first; i <= axis->last && !is_all_nan_${t}(total); i++) {
        const ga_long index = row * axis->x_len + i;
%   if rank == 1
        if (peaks.of_blocks && isfinite(peaks.of_blocks[index >> peaks.bits])) {
            i += ~index & ((1 << peaks.bits) - 1); // To the block's last element.
            continue;
        }
%   endif
        total = plus_${t}(total, non_finite_terms${rank - 1}_${t}(
            x + i * axis->x_stride, y + (axis->at - i) * axis->y_stride, axis + 1, peaks, index));
    }
    return total;
}

% endfor
% macro parameters(rank)
    GLOBAL_MEM const ${T}* x, index_t x_start, GLOBAL_MEM const ${T}* y, index_t y_start, bool is_needed
%   for a in range(rank)
    , index_t at${a}, index_t x_len${a}, index_t x_stride${a}, index_t y_len${a}, index_t y_stride${a}
%   endfor
% endmacro
% macro overlaps(rank)
    overlap_${t} axes[${rank + 1}];
%   for a in range(rank)
    axes[${a}] = overlap_at_${t}(at${a}, x_len${a}, x_stride${a}, y_len${a}, y_stride${a});
%   endfor
% endmacro
% for rank in range(most_convolved_axes + 1)
// The plain sum is tried first. If it is not finite although every factor is, then a partial sum has overflowed, so the
// sum is taken again with the factors scaled down. What underflows then is far below the rounding error of the terms
// that overflowed.
CLUDA_FUNCTION ${T} direct_sum${rank}_${t}(
${parameters(rank)}) {
    if (!is_needed) return no_terms_${t}();
${overlaps(rank)}
    const ${T} plain = plain_terms${rank}_${t}(x + x_start, y + y_start, axes);
    if (is_finite_${t}(plain)) return plain;
    const peaks_${t} no_peaks = {0, 0};
    const ${T} non_finite = non_finite_terms${rank}_${t}(x + x_start, y + y_start, axes, no_peaks, 0);
    if (!is_finite_${t}(non_finite)) return non_finite;
    return scaled_${t}(scaled_${t}(shrunk_terms${rank}_${t}(x + x_start, y + y_start, axes), ${grow}), ${grow});
}

CLUDA_FUNCTION ${T} non_finite_sum${rank}_${t}(
${parameters(rank)}    , GLOBAL_MEM const ${R}* all_peaks, index_t peaks_start, uint block_bits) {
    if (!is_needed) return no_terms_${t}();
${overlaps(rank)}
    const peaks_${t} peaks = {all_peaks + peaks_start, block_bits};
    return non_finite_terms${rank}_${t}(x + x_start, y + y_start, axes, peaks, 0);
}

% endfor
