#define LEN ${length}
#define LANES ${lanes}
typedef ${value_type} value_t;
typedef ${scalar_type} scalar_t;
typedef GLOBAL_MEM const value_t* table_t;

// The transform before a link, at a point's frequency and at its negative.
typedef struct { value_t f0, f1; } spectrum_t;

% for passes in transforms
CLUDA_FUNCTION value_t link${loop.index0}(PARAMETERS, place_t start, int point, spectrum_t spectrum) {
    const item_t e = load_item(ARGUMENTS, along_inner(ARGUMENTS, start, point));
    const bool is_first = point == 0;
${code["link" ~ loop.index0]}
}

% endfor
CLUDA_FUNCTION item_t compute_item(PARAMETERS, place_t start, int point, spectrum_t spectrum) {
    item_t e = load_item(ARGUMENTS, along_inner(ARGUMENTS, start, point));
    const bool is_first = point == 0;
${code.output}
    return e;
}

CLUDA_FUNCTION table_t twiddles(PARAMETERS) {
${code.twiddles}
}

% if transforms[0][0].is_twisted
CLUDA_FUNCTION index_t twist_at(PARAMETERS, place_t start) {
    const item_t e = load_item(ARGUMENTS, start);
${code.twist}
}

CLUDA_FUNCTION table_t circle(PARAMETERS) {
${code.circle}
}

CLUDA_FUNCTION value_t round_circle(PARAMETERS, index_t steps) {
    const index_t fine_len = (index_t)1 << fine_bits;
    const value_t fine = circle(ARGUMENTS)[steps & (fine_len - 1)];
    value_t root = circle(ARGUMENTS)[fine_len + (steps >> fine_bits)];
    const value_t coarse = root;
    root.x += coarse.x * fine.x - coarse.y * fine.y;
    root.y += coarse.x * fine.y + coarse.y * fine.x;
    return root;
}

% endif
