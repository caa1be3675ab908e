// What the kernels for large matrices share. Each operand is the address of a matrix or a vector for every point of the
// batch, and a matrix's rows are contiguous. A matrix has `chunks` work-groups, each of which is one team.

typedef GLOBAL_MEM number_t* numbers_t;
typedef GLOBAL_MEM real_t* reals_t;
typedef GLOBAL_MEM int* integers_t;
#define LINE_MEM GROUP_MEM_ARG
// A barrier for global memory too.
#define MEMORY_BARRIER ${"CLUDA_FULL_BARRIER" if group_size > 1 else ""}
// The loads that a work-item starts before it stores anything. A compiler cannot tell that the stores are to other places.
#define IN_FLIGHT ${in_flight}

% for name in code if name != "phases"
CLUDA_FUNCTION GLOBAL_MEM ${types[name][0]}* find_${name}(PARAMETERS, place_t at) {
    const item_t e = load_item(ARGUMENTS, at);
${code[name]}
}

% endfor
% if code.phases is defined
// A launch runs the phases of its algorithm from `f0` up to `f1`. If a matrix has several work-groups that cannot
// wait for each other, that is a single phase, and the end of the launch is the barrier between them.
typedef struct { index_t f0, f1; } phases_t;

CLUDA_FUNCTION phases_t own_phases(PARAMETERS) {
    typedef phases_t state_t;
${code.phases}
}

% endif
