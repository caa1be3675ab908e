% from "blocks/state_type.cl" import state_type
<%# A reduction's or a scan's graph has one stage, whose roots have no number. #%>
% set is_single = code.input is defined
% for stage in range(stages)
${state_type("state" ~ stage ~ "_t", types["input" ~ ("" if is_single else stage)])}
% endfor

// Each stage's total: that of the row for a fold, and that up to the point for a scan. A stage reads only those before its own.
typedef struct {
% for stage in range(stages)
    state${stage}_t stage${stage};
% else
    int none;
% endfor
% if is_single
    state0_t previous;
    bool has_previous;
    index_t chunk;
% endif
} totals_t;

% for stage in range(stages)
%   set state_t, number = "state" ~ stage ~ "_t", "" if is_single else stage
CLUDA_FUNCTION ${state_t} read_state${stage}(PARAMETERS, item_t e, totals_t totals) {
    typedef ${state_t} state_t;
${code["input" ~ number]}
}

CLUDA_FUNCTION ${state_t} combine${stage}(PARAMETERS, ${state_t} left, ${state_t} right) {
    typedef ${state_t} state_t;
${code["combine" ~ number]}
}

% endfor
CLUDA_FUNCTION item_t compute_item(PARAMETERS, item_t e, totals_t totals) {
% if is_single
    const state0_t total = totals.stage0, previous = totals.previous;
    const bool has_previous = totals.has_previous;
    const index_t chunk = totals.chunk;
% endif
${code.output}
    return e;
}

