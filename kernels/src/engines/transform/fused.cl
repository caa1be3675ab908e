// The elementwise work that is fused with a chain of transforms: a prologue before each, and an epilogue after the last.

#define LEN ${length}
#define LANES ${lanes}
// A complex number as it is in memory, and one of its parts.
typedef ${value_type} value_t;
typedef ${scalar_type} scalar_t;

// The result of the previous transform: `f0` at a point's own frequency, and `f1` at the opposite frequency.
typedef struct { value_t f0, f1; } spectrum_t;

// The point that has the negative of a point's frequency.
CLUDA_FUNCTION uint opposite(uint point) { return point ? LEN - point : 0; }

% for transform in transforms
// One point of the input of transform ${transform.number}, in the line that begins at `start`.
CLUDA_FUNCTION value_t prologue${transform.number}(PARAMETERS, place_t start, int point, spectrum_t spectrum) {
    const item_t e = load_item(ARGUMENTS, along_inner(ARGUMENTS, start, point));
    const bool is_first = point == 0;
${code["prologue" ~ transform.number]}
}

% endfor
// What the kernel is to store at one point of the last transform's result.
CLUDA_FUNCTION item_t epilogue(PARAMETERS, place_t start, int point, spectrum_t spectrum) {
    item_t e = load_item(ARGUMENTS, along_inner(ARGUMENTS, start, point));
    const bool is_first = point == 0;
${code.output}
    return e;
}

