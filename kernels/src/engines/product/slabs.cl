// Slabs: a tile's rows of the left factor or columns of the right, for SLAB_DEPTH points of the depth. A stage of local
// memory holds one of each, as lines that run the way that the factor's memory does. Past an edge they hold zeros.

#define SLAB_DEPTH ${slab_depth}
#define SLICE_DEPTH ${slice_depth}
#define BLOCKS_DOWN ${left.blocks}
#define BLOCKS_ACROSS ${right.blocks}
#define PIECE_PITCH ${piece_pitch}
% set run_len = 16 // element_bytes

% from "blocks/local_memory.cl" import exact_mark, local_memory
${exact_mark()}

// PoCL 7 miscompiles the loops over runs if they are left as loops.
#define ALWAYS_UNROLL _Pragma("unroll")

typedef LOCAL_MEM_ARG uchar* local_t;

// Where a work-item stands: its lane, and the first real row and column of its subgroup's part of a tile.
typedef struct { int lane, left, right; } seat_t;

// Sixteen bytes of a line.
typedef union {
    uint4 vector;
    factor_t items[${run_len}];
} run_t;

% for port in ports
%   set lines, line_len = (port.span, slab_depth) if port.along_depth else (slab_depth, port.span)
%   set runs = line_len // run_len
%   set turns = (lines * runs + group_size - 1) // group_size
%   set line_step = group_size // runs
// The work-item's runs of a ${port.name} slab, while they are in registers.
typedef struct { run_t runs[${turns}]; } ${port.name}_runs_t;

CLUDA_FUNCTION local_t ${port.name}_run_in(local_t stage, int turn) {
    const uint line = (uint)LID_0 / ${runs}, run = (uint)LID_0 % ${runs};
%   if is_shuffled
    // Lines have eight runs, in an order that depends on the line. Longer ones are cut, and stacked.
    return stage + ${port.offset} + run / 8 * 8192 + line * 128 + (run ^ line) % 8 * 16 + turn * ${line_step * 128};
%   else
    return stage + ${port.offset} + line * ${port.pitch} + run * 16 + turn * ${line_step * port.pitch};
%   endif
}

%   if port.along_depth
#define ALONG(at, lines, items) along_${port.name}(ARGUMENTS, at, lines, items)
%   else
#define ALONG(at, lines, items) along_${port.name}(ARGUMENTS, at, items, lines)
%   endif
#define FIRST_LINE ((int)((uint)LID_0 / ${runs}))
#define RUN_AT(at, turn) ALONG(at, FIRST_LINE + (turn) * ${line_step}, (uint)LID_0 % ${runs} * ${run_len})
%   if port.is_plain
%     set name = streams[port.streams[0]].name
%   endif
%   if port.is_copied
<%# A factor that every tile reads would queue up at a few slices of the device's cache, so each compute unit keeps it. #%>
%     set copy = "cp.async." ~ ("ca" if port.is_small else "cg") ~ ".shared.global [%0], [%1], 16"

// Starts one of several shares of the copies of a slab that has no edge.
CLUDA_FUNCTION void copy_${port.name}(PARAMETERS, place_t at, int across, int deep, local_t stage, int share, int shares) {
    const int is_whole = across == ${port.span} && deep == SLAB_DEPTH && FIRST_LINE < ${lines};
    UNROLL for (int turn = share; turn < ${turns}; turn += shares)
        asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p ${copy}; }"
            :: "r"(LOCAL_ADDRESS(${port.name}_run_in(stage, turn))), "l"(${name} + RUN_AT(at, turn).${name}), "r"(is_whole) : "memory");
}
%   endif

// Starts to fetch ${"what that leaves of " if port.is_copied else ""}a slab, of which `across` by `deep` points exist.
CLUDA_FUNCTION void fetch_${port.name}(PARAMETERS, place_t at, int across, int deep, local_t stage, ${port.name}_runs_t* held) {
    const int lines_left = ${"across" if port.along_depth else "deep"} - FIRST_LINE;
    const int len = min(max(${"deep" if port.along_depth else "across"} - (int)((uint)LID_0 % ${runs} * ${run_len}), 0), ${run_len});
%   if port.is_copied
    if ((across == ${port.span} && deep == SLAB_DEPTH) || FIRST_LINE >= ${lines}) return;
    ROLLED for (int turn = 0; turn < ${turns}; turn++)
        asm volatile("${copy}, %2;" :: "r"(LOCAL_ADDRESS(${port.name}_run_in(stage, turn))), "l"(${name} + RUN_AT(at, turn).${name}),
            "r"(turn * ${line_step} < lines_left ? len * ${element_bytes} : 0) : "memory");
%   else
    ALWAYS_UNROLL for (int turn = 0; turn < ${turns}; turn++) {
        const place_t from = RUN_AT(at, turn);
        const int live = turn * ${line_step} < lines_left ? len : 0;
        run_t run;
        run.vector.x = run.vector.y = run.vector.z = run.vector.w = 0;
%     if port.is_plain
        if (live == ${run_len}) run.vector = *(GLOBAL_MEM const uint4*)(${name} + from.${name});
        else
%     endif
        ALWAYS_UNROLL for (int j = 0; j < ${run_len}; j++)
            if (j < live) run.items[j] = read_${port.name}(ARGUMENTS, ALONG(from, 0, j));
        held->runs[turn].vector = run.vector;
    }
%   endif
}
#undef ALONG
#undef FIRST_LINE
#undef RUN_AT

CLUDA_FUNCTION void place_${port.name}(local_t stage, const ${port.name}_runs_t* held) {
%   if not port.is_copied
    ALWAYS_UNROLL for (int turn = 0; turn < ${turns}; turn++)
        if (${"true" if lines >= line_step else "LID_0 < " ~ lines * runs})
            *(LOCAL_MEM_ARG uint4*)${port.name}_run_in(stage, turn) = held->runs[turn].vector;
%   endif
}

%   if not is_shuffled
// A real number of the ${port.name} slab.
CLUDA_FUNCTION LOCAL_MEM_ARG const scalar_t* ${port.name}_scalar(local_t stage, uint across, uint deep) {
%     if port.along_depth
    return (LOCAL_MEM_ARG const scalar_t*)(stage + ${port.offset} + across / PARTS * ${port.pitch}) + deep * PARTS + across % PARTS;
%     else
    return (LOCAL_MEM_ARG const scalar_t*)(stage + ${port.offset} + deep * ${port.pitch}) + across;
%     endif
}

%   endif
% endfor
// A lane's share of its subgroup's sums, in blocks of 16 by 16.
typedef struct { sum_t blocks[BLOCKS_DOWN * BLOCKS_ACROSS][8]; } sums_t;

% if operand
// Writes a block to rows of local memory. Tensor cores give a lane two neighbours in each quarter.
CLUDA_FUNCTION void spread_block(LOCAL_MEM_ARG part_t* to, const sum_t* block, int lane) {
    UNROLL for (int quarter = 0; quarter < 4; quarter++) {
        ${part_type}2 pair;
        pair.x = block[2 * quarter];
        pair.y = block[2 * quarter + 1];
        *(LOCAL_MEM_ARG ${part_type}2*)(to + (lane / 4 + quarter % 2 * 8) * PIECE_PITCH + lane % 4 * 2 + quarter / 2 * 8) = pair;
    }
}

% endif
