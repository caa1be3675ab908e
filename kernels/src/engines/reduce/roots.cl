% include "blocks/state.cl"
// Writes the total of one chunk of a row.
CLUDA_FUNCTION item_t write_state(PARAMETERS, item_t e, state_t total, state_t unused_state, bool unused_flag, index_t chunk) {
${code.output}
    return e;
}

