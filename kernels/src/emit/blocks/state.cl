% from "blocks/state_type.cl" import state_type
// What a reduction or a scan accumulates.
${state_type("state_t", state)}
CLUDA_FUNCTION state_t read_state(PARAMETERS, item_t e) {
${code.input}
}

% if code.combine is defined
// The operator. `left` always stands for earlier items than `right`, unless it commutes.
CLUDA_FUNCTION state_t combine_states(PARAMETERS, state_t left, state_t right) {
${code.combine}
}
#define COMBINE(left, right) combine_states(ARGUMENTS, left, right)

% endif
