% from "blocks/state_type.cl" import state_type
<%# An entry's last field ends with its point's index. #%>
% set last = types.entry | length - 1

${state_type("entry_t", types.entry)}
CLUDA_FUNCTION place_t place_of(PARAMETERS, index_t row, int index) {
    return along_inner(ARGUMENTS, along_outer(ARGUMENTS, origin(ARGUMENTS), row), index);
}

CLUDA_FUNCTION entry_t read_entry(PARAMETERS, index_t row, int index) {
    typedef entry_t state_t;
    const item_t e = load_item(ARGUMENTS, place_of(ARGUMENTS, row, index));
${code.entry}
}

CLUDA_FUNCTION int index_of(entry_t entry) { return (uint)entry.f${last}; }

// Padding for the end of a row. It sorts after every real entry, since no index is so high.
CLUDA_FUNCTION entry_t padding() {
    const entry_t entry = {<%% for type in types.entry %%>~(${type})0, <%% endfor %%>};
    return entry;
}

// Compares entries lexicographically, with no branch.
CLUDA_FUNCTION bool precedes(entry_t a, entry_t b) {
    bool result = a.f${last} < b.f${last};
% for field in range(last) | reverse
    result = (a.f${field} < b.f${field}) | ((a.f${field} == b.f${field}) & result);
% endfor
    return result;
}

// `is_first ? first : second`, field by field. A compiler would select between whole structures by their addresses,
// which would force them out of registers.
CLUDA_FUNCTION entry_t either(bool is_first, entry_t first, entry_t second) {
% for field in range(last + 1)
    first.f${field} = is_first ? first.f${field} : second.f${field};
% endfor
    return first;
}

// Compare-and-exchange.
CLUDA_FUNCTION void put_in_order(entry_t* low, entry_t* high) {
    const entry_t a = *low, b = *high;
    const bool swaps = precedes(b, a);
    *low = either(swaps, b, a);
    *high = either(swaps, a, b);
}

% if code.ranks is defined
${state_type("ranks_t", types.ranks)}
${state_type("picked_t", types.value * types.ranks | length)}
CLUDA_FUNCTION ranks_t wanted_ranks(PARAMETERS) {
    typedef ranks_t state_t;
${code.ranks}
}

CLUDA_FUNCTION ${types.value[0]} read_value(PARAMETERS, index_t row, entry_t entry) {
    const item_t e = load_item(ARGUMENTS, place_of(ARGUMENTS, row, index_of(entry)));
${code.value}
}

// Runs the output for a row, given its entry at each of the wanted ranks.
CLUDA_FUNCTION void write_row(PARAMETERS, index_t row<%% for field in range(types.ranks | length) %%>, entry_t entry${field}<%% endfor %%>) {
    picked_t picked;
%   for field in range(types.ranks | length)
    picked.f${field} = read_value(ARGUMENTS, row, entry${field});
%   endfor
    const place_t start = place_of(ARGUMENTS, row, 0);
    item_t e = load_item(ARGUMENTS, start);
${code.output}
    store_item(ARGUMENTS, start, e);
}
% else
// Runs the output for one rank. `e` has the operands of the point that was sorted to that rank.
CLUDA_FUNCTION void write_point(PARAMETERS, item_t e, index_t rank) {
${code.output}
}
% endif

