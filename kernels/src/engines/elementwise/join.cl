% set T = types.output[0]
% macro find(first, count, indent)
%   if count == 1
${indent}from = p${first} + ${entry(first, 0)};
${indent}begin = ${entry(first - 1, 1) if first else 0}, end = ${entry(first, 1)};
%   else
%     set middle = first + count // 2
${indent}if (column < ${entry(middle - 1, 1)}) {
${find(first, count // 2, indent ~ "    ")}${indent}} else {
${find(middle, count - count // 2, indent ~ "    ")}${indent}}
%   endif
% endmacro
CLUDA_FUNCTION index_t place_of(PARAMETERS, item_t e) {
${code.place}
}

// Finds the part that a point is in, and writes its element.
CLUDA_FUNCTION item_t compute_item(PARAMETERS, item_t e) {
    const index_t place = place_of(ARGUMENTS, e);
    const index_t row = quotient(place, joined_length, joined_magic), column = place - row * joined_length;
    GLOBAL_MEM const ${T}* from;
    index_t begin, end;
${find(0, parts, "    ")}
    const struct { ${T} f0; } joined = {from[row * (end - begin) + column - begin]};
${code.output}
    return e;
}

