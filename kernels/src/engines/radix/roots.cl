% include "blocks/state.cl"
CLUDA_FUNCTION uint read_digit(PARAMETERS, state_t item, index_t digit_place) {
${code.digit}
}

% if code.run_start is defined
// Where a run of items with one digit starts in the result.
CLUDA_FUNCTION index_t run_start(PARAMETERS, index_t run) {
${code.run_start}
}

% endif
% if code.digit_counts is defined
CLUDA_FUNCTION GLOBAL_MEM uint* digit_counts(PARAMETERS) {
${code.digit_counts}
}

% elif code.digit_status is defined
CLUDA_FUNCTION GLOBAL_MEM uint* digit_status(PARAMETERS) {
${code.digit_status}
}

% endif
// Writes an item to its place in the result.
CLUDA_FUNCTION item_t write_state(PARAMETERS, item_t e, state_t item, index_t destination) {
${code.output | default("")}
    return e;
}

