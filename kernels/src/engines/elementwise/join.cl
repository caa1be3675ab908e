% set T = types.output[0]
<%# Part k starts at the offset s(2k) in p(k), and ends at the column s(2k + 1) of each row. #%>
% macro find(first, count, indent)
%   if count == 1
${indent}from = p${first} + s${2 * first}, begin = ${"s" ~ (2 * first - 1) if first else 0}, end = s${2 * first + 1};
%   else
%     set middle = first + count // 2
${indent}if (column < s${2 * middle - 1}) {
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

