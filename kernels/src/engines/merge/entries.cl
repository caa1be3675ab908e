// How the points of a row become entries, and how sorted entries reach the output. `row` is where the row starts.

% if code.key is defined
%   set T = types.key[0]
// A key with no payload is its own entry. It is encoded, reversibly, as an unsigned integer that has the wanted order.
// `flip` is all ones for a descending sort, and otherwise zero.
#define SIGN ((word_t)1 << ${word_bits - 1})
%   if has_ties
// Negative NaNs would come first, so their number is subtracted from every entry, which wraps them round to the top.
#define NEGATIVE_NANS (((word_t)1 << ${23 if T == "float" else 52}) - 1)
#define LOWER_ZERO (SIGN - 1 - NEGATIVE_NANS)
#define FIRST_NAN (0 - 2 * NEGATIVE_NANS)

CLUDA_FUNCTION word_t encoded(${T} key, word_t flip) {
    const word_t bits = cluda_${T}_bits(key) ^ (flip & SIGN);
    return (bits & SIGN ? ~bits : bits | SIGN) - NEGATIVE_NANS;
}

CLUDA_FUNCTION ${T} decoded(word_t entry, word_t flip) {
    const word_t bits = entry + NEGATIVE_NANS;
    return cluda_bits_${T}((bits & SIGN ? bits ^ SIGN : ~bits) ^ (flip & SIGN));
}
%   else
#define BIAS ${"SIGN" if is_signed else 0}

CLUDA_FUNCTION word_t encoded(${T} key, word_t flip) { return (word_t)key ^ flip ^ BIAS; }

CLUDA_FUNCTION ${T} decoded(word_t entry, word_t flip) { return entry ^ flip ^ BIAS; }
%   endif

CLUDA_FUNCTION ${T} read_key(PARAMETERS, item_t e) {
${code.key}
}

CLUDA_FUNCTION void load_entry(PARAMETERS, place_t row, index_t index, GLOBAL_MEM word_t* to) {
    *to = encoded(read_key(ARGUMENTS, load_item(ARGUMENTS, along_inner(ARGUMENTS, row, index))), 0 - (word_t)descending);
}

CLUDA_FUNCTION void write_entry(PARAMETERS, place_t row, index_t rank, GLOBAL_MEM const word_t* entry) {
    const struct { ${T} f0; } sorted = {decoded(*entry, 0 - (word_t)descending)};
    const item_t e = load_item(ARGUMENTS, row);
${code.output}
}
%   if has_ties

// The number of a sorted row's entries that are below a bound.
CLUDA_FUNCTION index_t count_below(PARAMETERS, GLOBAL_MEM const word_t* sorted, word_t bound) {
    if (sorted[0] >= bound) return 0;
    if (sorted[length - 1] < bound) return length;
    index_t below = 0;
    for (index_t rest = length; rest > 1; rest -= rest / 2) below += sorted[below + rest / 2] < bound ? rest / 2 : 0;
    return below + 1;
}

// The two zeros are equal keys, and so are all NaNs, but their entries have been sorted by their bits. If a row has
// more than one kind of either, this puts those back in the order of the input, which makes the sort stable.
CLUDA_FUNCTION void restore_ties(PARAMETERS, place_t row, GLOBAL_MEM word_t* sorted) {
    const index_t upper = count_below(ARGUMENTS, sorted, LOWER_ZERO + 1);
    index_t next_nan = count_below(ARGUMENTS, sorted, FIRST_NAN);
    const bool zeros_differ = upper > 0 && upper < length && sorted[upper - 1] == LOWER_ZERO && sorted[upper] == LOWER_ZERO + 1;
    if (!zeros_differ && (next_nan == length || sorted[next_nan] == sorted[length - 1])) return;

    index_t next_zero = count_below(ARGUMENTS, sorted, LOWER_ZERO);
    for (index_t index = 0; index < length; index++) {
        const ${T} key = read_key(ARGUMENTS, load_item(ARGUMENTS, along_inner(ARGUMENTS, row, index)));
        const word_t entry = encoded(key, 0 - (word_t)descending);
        if (entry - LOWER_ZERO < 2 && next_zero < length) sorted[next_zero++] = entry;
        if (entry >= FIRST_NAN && next_nan < length) sorted[next_nan++] = entry;
    }
}
%   endif
% else
%   from "blocks/state_type.cl" import state_type
${state_type("state_t", types.entry)}
CLUDA_FUNCTION state_t read_entry(PARAMETERS, item_t e, index_t index) {
${code.entry}
}

CLUDA_FUNCTION void load_entry(PARAMETERS, place_t row, index_t index, GLOBAL_MEM word_t* to) {
    const state_t entry = read_entry(ARGUMENTS, load_item(ARGUMENTS, along_inner(ARGUMENTS, row, index)), index);
%   for word in range(words)
    to[${word} * pitch] = entry.f${word};
%   endfor
}

CLUDA_FUNCTION void write_entry(PARAMETERS, place_t row, index_t rank, GLOBAL_MEM const word_t* entry) {
    const item_t e = load_item(ARGUMENTS, along_inner(ARGUMENTS, row, (uint)entry[${words - 1} * pitch]));
${code.output}
}
% endif

