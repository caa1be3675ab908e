% include "blocks/state.cl"
// Writes a chosen point with the count up to it, or else the final count.
CLUDA_FUNCTION item_t write_state(PARAMETERS, item_t e, state_t count, bool is_final) {
${code.output}
    return e;
}

% include "blocks/tiles.cl"
