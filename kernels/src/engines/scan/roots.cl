% include "blocks/state.cl"
% if code.carry is defined
// The state of everything before a chunk, which an earlier pass has worked out.
CLUDA_FUNCTION state_t read_carry(PARAMETERS, item_t e, index_t chunk) {
${code.carry}
}

% endif
// Runs the epilogue at one point. `total` is the inclusive prefix, and `previous` is the exclusive one, if
// `has_previous`.
CLUDA_FUNCTION item_t write_state(PARAMETERS, item_t e, state_t total, state_t previous, bool has_previous) {
${code.output}
    return e;
}

