% include "blocks/state.cl"
// The number of values that a digit can have.
#define RADIX 256

// The byte of an item's key at a place, counted from the least significant.
CLUDA_FUNCTION uint read_digit(PARAMETERS, state_t item, index_t digit_place) {
${code.digit}
}

% if code.bucket_start is defined
// Where a bucket starts in the result. A bucket is the items with one digit: all of them with look-back, or else one chunk's.
CLUDA_FUNCTION index_t bucket_start(PARAMETERS, index_t bucket) {
${code.bucket_start}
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
// Writes an item to its index in the result.
CLUDA_FUNCTION item_t write_state(PARAMETERS, item_t e, state_t item, index_t destination) {
${code.output | default("")}
    return e;
}

