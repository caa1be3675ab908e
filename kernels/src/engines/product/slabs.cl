// Slabs: a tile's rows of the left factor or columns of the right, for SLAB_DEPTH points of the depth. A stage of local
// memory holds one of each, as lines that run the way that the factor's memory does. Past an edge they hold zeros.

#define SLAB_DEPTH ${slab_depth}
#define SLICE_DEPTH ${slice_depth}
#define BLOCKS_DOWN ${left.blocks}
#define BLOCKS_ACROSS ${right.blocks}
#define PIECE_PITCH ${piece_pitch}
% set run_len = 16 // element_bytes

// What OpenCL's first compiler must not see.
#ifdef __CUDACC__
#define EXACT
#define LOCAL_ADDRESS(pointer) ((uint)__cvta_generic_to_shared(pointer))
#else
#define EXACT "//exact "
#define LOCAL_ADDRESS(pointer) ((uint)(size_t)(pointer))
#endif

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

// Starts to fetch the slab at a place, of which `across` by `deep` points exist.
CLUDA_FUNCTION void fetch_${port.name}(PARAMETERS, place_t at, int across, int deep, local_t stage, ${port.name}_runs_t* held) {
    const int first = (uint)LID_0 / ${runs}, start = (uint)LID_0 % ${runs} * ${run_len};
%   if port.along_depth
#define ALONG(at, lines, items) along_${port.name}(ARGUMENTS, at, lines, items)
    const int lines_left = across - first, len = min(max(deep - start, 0), ${run_len});
%   else
#define ALONG(at, lines, items) along_${port.name}(ARGUMENTS, at, items, lines)
    const int lines_left = deep - first, len = min(max(across - start, 0), ${run_len});
%   endif
%   if port.is_plain
%     set name = streams[port.streams[0]].name
%   endif
%   if port.is_copied
%     if lines < line_step
    if (first >= ${lines}) return;
%     endif
#define COPY(size) asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" :: "r"(LOCAL_ADDRESS(${port.name}_run_in(stage, turn))), \
    "l"(${name} + ALONG(at, first + turn * ${line_step}, start).${name}), size : "memory")
    // A size that varies costs several instructions.
    if (across == ${port.span} && deep == SLAB_DEPTH) {
        UNROLL for (int turn = 0; turn < ${turns}; turn++) COPY("n"(16));
    } else {
        ROLLED for (int turn = 0; turn < ${turns}; turn++) COPY("r"(turn * ${line_step} < lines_left ? len * ${element_bytes} : 0));
    }
#undef COPY
%   else
    UNROLL for (int turn = 0; turn < ${turns}; turn++) {
        const place_t from = ALONG(at, first + turn * ${line_step}, start);
        const int live = turn * ${line_step} < lines_left ? len : 0;
        run_t run;
        run.vector.x = run.vector.y = run.vector.z = run.vector.w = 0;
%     if port.is_plain
        if (live == ${run_len}) run.vector = *(GLOBAL_MEM const uint4*)(${name} + from.${name});
        else
%     endif
        UNROLL for (int j = 0; j < ${run_len}; j++)
            if (j < live) run.items[j] = read_${port.name}(ARGUMENTS, ALONG(from, 0, j));
        held->runs[turn].vector = run.vector;
    }
%   endif
#undef ALONG
}

CLUDA_FUNCTION void place_${port.name}(local_t stage, const ${port.name}_runs_t* held) {
%   if not port.is_copied
    UNROLL for (int turn = 0; turn < ${turns}; turn++)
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
