
% include "entry.cl"
{
    UNPACK_INDICES;
    GROUP_MEM exchange_t exchange;
    GROUP_MEM shared_t shared;
    const team_t team = {GROUP_SIZE, (int)ITEM_ID, &exchange};
    FOR_EACH_GROUP(group) {
        const index_t matrix = quotient(group, chunks, chunks_magic);
        const place_t at = along_outer(ARGUMENTS, origin(ARGUMENTS), matrix);
        const int chunk = group - matrix * chunks;
% if code.phases is defined
        const phases_t phases = own_phases(ARGUMENTS);
        ROLLED for (int phase = phases.f0; phase < phases.f1; phase++) {
            run_phase(ARGUMENTS, at, team, &shared, chunk, phase);
            MEMORY_BARRIER;
        }
% else
        run_chunk(ARGUMENTS, at, team, &shared, chunk);
% endif
    }
}
