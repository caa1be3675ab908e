% from "blocks/state_type.cl" import state_type
<%# Wraps the roots of a graph in functions. A plain reduction or scan has one phase, whose roots have no number. #%>
% set is_single = code.input is defined
% for phase in range(phases)
${state_type("state" ~ phase ~ "_t", types["input" ~ ("" if is_single else phase)])}
% endfor

// Each phase's total: of the whole row for a fold, and up to the current point for a scan. A phase reads only the
// totals of earlier phases.
typedef struct {
% for phase in range(phases)
    state${phase}_t phase${phase};
% else
    int none;
% endfor
% if is_single
    state0_t previous;
    bool has_previous;
    index_t chunk;
% endif
} totals_t;

% for phase in range(phases)
%   set state_t, number = "state" ~ phase ~ "_t", "" if is_single else phase
CLUDA_FUNCTION ${state_t} read_state${phase}(PARAMETERS, item_t e, totals_t totals) {
    typedef ${state_t} state_t;
${code["input" ~ number]}
}

CLUDA_FUNCTION ${state_t} combine${phase}(PARAMETERS, ${state_t} left, ${state_t} right) {
    typedef ${state_t} state_t;
${code["combine" ~ number]}
}

% endfor
CLUDA_FUNCTION item_t compute_item(PARAMETERS, item_t e, totals_t totals) {
% if is_single
    const state0_t total = totals.phase0, previous = totals.previous;
    const bool has_previous = totals.has_previous;
    const index_t chunk = totals.chunk;
% endif
${code.output}
    return e;
}

