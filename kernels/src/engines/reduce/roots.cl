% include "blocks/state.cl"
// Runs the epilogue on the total of one chunk of a row.
CLUDA_FUNCTION item_t write_state(PARAMETERS, item_t e, state_t total, index_t chunk) {
${code.output}
    return e;
}

