% from "blocks/state_type.cl" import state_type
// The state that a reduction or a scan accumulates. `read_state` computes a point's state, and so holds the prologue.
${state_type("state_t", state)}
CLUDA_FUNCTION state_t read_state(PARAMETERS, item_t e) {
${code.input}
}

% if code.combine is defined
// The associative operator. Unless it commutes, `left` always covers earlier points than `right`.
CLUDA_FUNCTION state_t combine_states(PARAMETERS, state_t left, state_t right) {
${code.combine}
}
#define COMBINE(left, right) combine_states(ARGUMENTS, left, right)

% endif
