<%# Steps that work-items take together. Templates import them, and each expands in place. #%>

<%# Folds the values of a team of work-items into its first member's, by a tree that keeps their order. The
    body combines a member's value with that of the one `distance` members on, through local memory. #%>
% macro team_fold(member, team, has_partner)
    for (int distance = 1; distance < ${team}; distance *= 2) {
        LOCAL_BARRIER;
        if ((${member} & (2 * distance - 1)) == 0 && ${has_partner})
${caller() | trim("\n")}
    }
% endmacro

<%# Makes each lane's `upto` take in those of the lanes before it in its subgroup. #%>
% macro subgroup_scan(type, partner="cluda_partner", step="upto += other", guard=none)
        UNROLL for (int distance = 1; distance < SUBGROUP_SIZE; distance *= 2) {
            const ${type} other = ${partner}(scratch, upto, distance);
            if (CLUDA_HAS_PARTNER(lane, distance)${" && " ~ guard if guard else ""}) ${step};
        }
% endmacro

<%# Defines how to read and write a word of global memory that other work-groups watch. #%>
% macro status_access(bits)
%   set word_t = "uint" if bits == 32 else "ga_ulong"
#if CLUDA_PTX
#define LOAD_STATUS(word) (*(GLOBAL_MEM volatile ${word_t}*)(word))
#define STORE_STATUS(word, value) (*(GLOBAL_MEM volatile ${word_t}*)(word) = (value))
%   if bits == 64
#define STATUS_FENCE asm volatile("membar.gl;" ::: "memory")
%   endif
#else
#define LOAD_STATUS(word) cluda_atomic_add${bits}(word, 0)
#define STORE_STATUS(word, value) cluda_atomic_exchange${bits}(word, value)
%   if bits == 64
#define STATUS_FENCE mem_fence(CLK_GLOBAL_MEM_FENCE)
%   endif
#endif
% endmacro

<%# Defines a tile in which each subgroup has BATCH stripes, with a packet of each for each of its lanes. #%>
% macro striped_tile()
#define SUBGROUPS (GROUP_SIZE / SUBGROUP_SIZE)
#define STRIPE (SUBGROUP_SIZE * PACKET)
#define TILE (SUBGROUPS * BATCH * STRIPE)
% endmacro

<%# Gives the work-group its `tile`, and readies `nearest` for `look_back`. #%>
% macro take_tile(number)
    if (id == 0) {
        ticket = ${number};
        nearest = WINDOW;
    }
    LOCAL_BARRIER;
    const index_t tile = ticket;
% endmacro
