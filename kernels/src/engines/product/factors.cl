// The factors of a product: their types, and how to find and compute their elements, which is the prologue.
//
// A left factor is M by K, and a right one K by N. `mn` counts rows of the first or columns of the second. A factor is K-major
// if its neighbours in memory lie along K, and else MN-major.
//
// A complex product is computed as a real one with twice the rows and columns: each element's two PARTS are
// neighbouring "real rows" of the left factor, or "real columns" of the right.

// An element of a factor, one real part of that element, and a real sum while it is accumulated.
typedef ${types[factors[0].root][0]} factor_t;
typedef ${scalar_type} scalar_t;
typedef ${sum_type} sum_t;
#define PARTS ${parts}

% if scalar == "f16"
#define WIDEN(scalar) ga_half2float(scalar)
% elif scalar == "bf16"
#define WIDEN(scalar) cluda_bits_float((uint)(scalar) << 16)
% else
#define WIDEN(scalar) ((sum_t)(scalar))
% endif

% for factor in factors
// Moves a place in each array that the ${factor.name} factor reads.
CLUDA_FUNCTION place_t along_${factor.name}(PARAMETERS, place_t at, index_t mn, index_t k) {
%   for number in factor.streams
%     set s = streams[number]
%     if number not in factor.contiguous
    at.${s.name} += mn * ${s.strides[factor.mn_axis]} + k * ${s.strides[factor.k_axis]};
%     elif factor.is_k_major
    at.${s.name} += mn * ${s.strides[factor.mn_axis]} + k;
%     else
    at.${s.name} += mn + k * ${s.strides[factor.k_axis]};
%     endif
%   endfor
%   if factor.jumps
    at.mn += mn;
    at.k += k;
%   endif
    return at;
}

// `along_${factor.name}` takes rows, columns and values of K to be evenly spaced. Where they are nested axes, as those of windows are,
// this adds the jumps between their runs. A place must pass through it once, just before it is read.
CLUDA_FUNCTION place_t jumped_${factor.name}(PARAMETERS, place_t at) {
%   for jump in factor.jumps
    at = along_axis${jump.axis}(ARGUMENTS, at, quotient(at.${jump.counter}, ${jump.run}, ${jump.magic}));
%   endfor
    return at;
}

// Computes one element of the ${factor.name} factor, with its prologue.
CLUDA_FUNCTION factor_t read_${factor.name}(PARAMETERS, place_t at) {
    const item_t e = load_item(ARGUMENTS, at);
${code[factor.root]}
}

% endfor
