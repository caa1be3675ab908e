% include "blocks/state.cl"
// Runs the output for a chosen point, with the count up to and including it, or else for the final count.
CLUDA_FUNCTION item_t write_state(PARAMETERS, item_t e, state_t count, bool is_final) {
${code.output}
    return e;
}

% include "blocks/tiles.cl"
