% from "blocks/lanes.cl" import lanes
// Several folds of each row, and then an output, by one work-item. The cache keeps the row between phases.
// It works on PACKET lanes at once, which lie along a row, or else across a strip of neighbouring rows.

// The points of a row in each step.
#define STEP ${1 if across else "PACKET"}
// Steps are folded in blocks, so that no chain of additions is long.
#define BLOCK ${block}

% for phase in range(phases)
${lanes("lanes" ~ phase, "state" ~ phase ~ "_t", types["input" ~ phase], "PACKET")}
% endfor
// Each lane's fold. Lanes along a row leave its total in the first.
typedef struct {
% for phase in range(phases)
    lanes${phase}_t phase${phase};
% endfor
} folds_t;

// The totals of a lane's row.
CLUDA_FUNCTION totals_t totals_of(const folds_t* folds, int j) {
    totals_t totals;
% for phase in range(phases)
    totals.phase${phase} = get_lanes${phase}(&folds->phase${phase}, ${"j" if across else 0});
% endfor
    return totals;
}

% for phase in range(phases)
%   set state_t, get, set, combine = "state" ~ phase ~ "_t", "get_lanes" ~ phase, "set_lanes" ~ phase, "combine" ~ phase
CLUDA_FUNCTION ${state_t} lane_state${phase}(PARAMETERS, const folds_t* folds, place_t at, int j) {
    return read_state${phase}(ARGUMENTS, load_item(ARGUMENTS, along_packet(ARGUMENTS, at, j)), totals_of(folds, j));
}

CLUDA_FUNCTION void fold_phase${phase}(PARAMETERS, folds_t* folds, place_t start, int width) {
    const index_t steps = length / STEP;
    lanes${phase}_t block;
    lanes${phase}_t* const all = &folds->phase${phase};
    for (index_t first = 0; first < steps; first += BLOCK) {
        place_t at = along_inner(ARGUMENTS, start, first * STEP);
        for (int j = 0; j < width; j++) ${set}(&block, j, lane_state${phase}(ARGUMENTS, folds, at, j));
        for (index_t next = first + 1; next < least(first + BLOCK, steps); next++) {
            at = along_inner(ARGUMENTS, start, next * STEP);
            for (int j = 0; j < width; j++)
                ${set}(&block, j, ${combine}(ARGUMENTS, ${get}(&block, j), lane_state${phase}(ARGUMENTS, folds, at, j)));
        }
        for (int j = 0; first > 0 && j < width; j++)
            ${set}(&block, j, ${combine}(ARGUMENTS, ${get}(all, j), ${get}(&block, j)));
        *all = block;
    }
%   if not across
    for (int apart = PACKET / 2; steps > 0 && apart > 0; apart /= 2) {
        for (int j = 0; j < apart; j++) ${set}(all, j, ${combine}(ARGUMENTS, ${get}(all, j), ${get}(all, j + apart)));
    }
    ROLLED for (index_t i = steps * STEP; i < length; i++) {
        const ${state_t} item = lane_state${phase}(ARGUMENTS, folds, along_inner(ARGUMENTS, start, i), 0);
        ${set}(all, 0, i ? ${combine}(ARGUMENTS, ${get}(all, 0), item) : item);
    }
%   endif
}

% endfor
% include "entry.cl"
{
    UNPACK_INDICES;
    FOR_EACH_GROUP(group) {
% if across
        const index_t band = quotient(group, strips, strips_magic), column = (group - band * strips) * strip_width;
        const place_t start = along_outer(ARGUMENTS, origin(ARGUMENTS), band * columns + column);
        const int width = least(columns - column, strip_width);
% else
        const place_t start = along_outer(ARGUMENTS, origin(ARGUMENTS), group);
        const int width = PACKET;
% endif
        folds_t folds = {0};
% for phase in range(phases)
        fold_phase${phase}(ARGUMENTS, &folds, start, width);
% endfor

        const index_t outputs = ${1 if once_a_row else "length"};
        for (index_t next = 0; next < outputs; next += STEP) {
            const place_t at = along_inner(ARGUMENTS, start, next);
            const int count = ${"width" if across else "least(outputs - next, PACKET)"};
            for (int j = 0; j < count; j++) {
                const place_t here = along_packet(ARGUMENTS, at, j);
                store_item(ARGUMENTS, here, compute_item(ARGUMENTS, load_item(ARGUMENTS, here), totals_of(&folds, j)));
            }
        }
    }
}
