% from "blocks/lanes.cl" import lanes
% include "blocks/runs.cl"
${lanes("lanes", "state_t", state, "PACKET")}
${lanes("batch", "state_t", state, batch_rows * packet)}
// A commutative reduction of many short rows on a CPU. A work-item folds each row of a batch into PACKET lanes. It then
// combines neighbouring lanes of the whole batch at once, until each row has one, so that those loops fill their
// vectors too.

#if CLUDA_UNROLLS
#define ONE_VECTOR
#else
#define ONE_VECTOR _Pragma("clang loop vectorize_width(PACKET) interleave_count(1) unroll(disable)")
#endif

CLUDA_FUNCTION void fold_row(PARAMETERS, place_t start, lanes_t* states) {
    packet_t run;
    prefetch_run(ARGUMENTS, start, length);
    open_run(ARGUMENTS, start, PACKET, &run);
    ONE_VECTOR for (int j = 0; j < PACKET; j++) set_lanes(states, j, read_state(ARGUMENTS, get_from_run(ARGUMENTS, start, &run, j)));
    for (index_t next = PACKET; next < length; next += PACKET) {
        // The last run is moved back to end with the row, so its first `repeated` points have been folded already.
        const int repeated = next - least(next, length - PACKET);
        const place_t at = along_packet(ARGUMENTS, start, next - repeated);
        open_run(ARGUMENTS, at, PACKET, &run);
        ONE_VECTOR for (int j = 0; j < PACKET; j++) {
            state_t state = get_lanes(states, j);
            const state_t both = COMBINE(state, read_state(ARGUMENTS, get_from_run(ARGUMENTS, at, &run, j)));
% for field in range(state | length)
            state.f${field} = j < repeated ? state.f${field} : both.f${field};
% endfor
            set_lanes(states, j, state);
        }
    }
}

% include "entry.cl"
{
    UNPACK_INDICES;
    FOR_EACH_GROUP(group) {
        const index_t first = group * ${batch_rows};
        const int count = least(rows - first, ${batch_rows});
        batch_t states, halved;
        for (int row = 0; row < count; row++) {
            lanes_t own;
            fold_row(ARGUMENTS, along_outer(ARGUMENTS, origin(ARGUMENTS), first + row), &own);
            ONE_VECTOR for (int j = 0; j < PACKET; j++) set_batch(&states, row * PACKET + j, get_lanes(&own, j));
        }
        for (int pairs = count * PACKET / 2; pairs >= count; pairs /= 2) {
            EACH_LANE for (int j = 0; j < pairs; j++) set_batch(&halved, j, COMBINE(get_batch(&states, 2 * j), get_batch(&states, 2 * j + 1)));
            EACH_LANE for (int j = 0; j < pairs; j++) set_batch(&states, j, get_batch(&halved, j));
        }
        for (int row = 0; row < count; row++) {
            const place_t start = along_outer(ARGUMENTS, origin(ARGUMENTS), first + row);
            store_item(ARGUMENTS, start, write_state(ARGUMENTS, load_item(ARGUMENTS, start), get_batch(&states, row), 0));
        }
    }
}
