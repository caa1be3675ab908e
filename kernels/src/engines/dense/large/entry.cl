% from "blocks/status_access.cl" import status_access

${status_access(64)}
% include "entry.cl"
{
    UNPACK_INDICES;
    GROUP_MEM exchange_t exchange;
    GROUP_MEM shared_t shared;
    const team_t team = {GROUP_SIZE, (int)ITEM_ID, &exchange};
% if code.counters is defined
    // All the phases are in one launch. A *task* is one chunk in one phase, and work-groups draw tickets for them in order.
    // A task waits only for those of earlier phases, which running work-groups already hold, so no number of resident
    // work-groups is too few.
    GROUP_MEM index_t drawn;
    GLOBAL_MEM ga_ulong* const tickets = find_counters(ARGUMENTS, origin(ARGUMENTS));
    GLOBAL_MEM ga_ulong* const finished = tickets + ${counters_len - 1};
    const phases_t phases = own_phases(ARGUMENTS);
    for (;;) {
        if (team.rank == 0) {
            const index_t ticket = cluda_atomic_add64(tickets, 1), phase = quotient(ticket, phase_tasks, phase_tasks_magic);
            while (phase < phases.f1 && LOAD_STATUS(finished) < phase * phase_tasks) {}
            STATUS_FENCE;
            drawn = ticket;
        }
        MEMORY_BARRIER;
        const index_t phase = quotient(drawn, phase_tasks, phase_tasks_magic), task = drawn - phase * phase_tasks, matrix = quotient(task, chunks, chunks_magic);
        if (phase >= phases.f1) break;
        run_phase(ARGUMENTS, along_outer(ARGUMENTS, origin(ARGUMENTS), matrix), team, &shared, task - matrix * chunks, phase);
        MEMORY_BARRIER;
        if (team.rank == 0) {
            STATUS_FENCE;
            cluda_atomic_add64(finished, 1);
        }
    }
% else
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
% endif
}
