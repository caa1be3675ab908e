% set T = types.output[0]
CLUDA_FUNCTION index_t flat_index(PARAMETERS, item_t e) {
${code.flat_index}
}

// One of the arrays that are joined: its elements, and the columns of the result that it fills.
typedef struct {
    GLOBAL_MEM const ${T}* elements;
    index_t begin, end;
} part_t;

<%# The parts are separate parameters, which no loop can index, so the search is written out as a tree of branches. #%>
% macro search(first, count)
%   if count == 1
part.elements = p${first} + ${part_offset(first)};
part.begin = ${part_end(first - 1) if first else 0}, part.end = ${part_end(first)};
%   else
%     set middle = first + count // 2
if (column < ${part_end(middle - 1)}) {
    ${search(first, count // 2) | trim | indent(4)}
} else {
    ${search(middle, count - count // 2) | trim | indent(4)}
}
%   endif
% endmacro
// Reads a point's element from its part, and runs the output on it.
CLUDA_FUNCTION item_t compute_item(PARAMETERS, item_t e) {
    const index_t index = flat_index(ARGUMENTS, e);
    const index_t row = quotient(index, joined_length, joined_magic), column = index - row * joined_length;
    // A binary search for the part that has this column.
    part_t part;
    ${search(0, parts) | trim | indent(4)}
    const struct { ${T} f0; } joined = {part.elements[row * (part.end - part.begin) + column - part.begin]};
${code.output}
    return e;
}

