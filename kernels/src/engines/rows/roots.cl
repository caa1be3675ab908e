% from "blocks/state_type.cl" import state_type
% for stage in range(stages)
${state_type("state" ~ stage ~ "_t", types["input" ~ stage])}
% endfor

// A row's totals. A stage reads only those before its own.
typedef struct {
% for stage in range(stages)
    state${stage}_t stage${stage};
% endfor
} totals_t;

% for stage in range(stages)
%   set state_t = "state" ~ stage ~ "_t"
CLUDA_FUNCTION ${state_t} read_state${stage}(PARAMETERS, item_t e, totals_t totals) {
    typedef ${state_t} state_t;
${code["input" ~ stage]}
}

CLUDA_FUNCTION ${state_t} combine${stage}(PARAMETERS, ${state_t} left, ${state_t} right) {
    typedef ${state_t} state_t;
${code["combine" ~ stage]}
}

% endfor
CLUDA_FUNCTION item_t compute_item(PARAMETERS, item_t e, totals_t totals) {
${code.output}
    return e;
}

