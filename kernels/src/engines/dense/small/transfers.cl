% from "blocks/local_memory.cl" import ptx_helpers, local_memory
% from "blocks/lone_entry.cl" import lone_entry
// Moves small matrices between global and local memory, through their prologues and epilogues.
//
// A *unit* of work is a matrix with one chunk of its right-hand sides. Each team has a *slot* of local memory for one unit,
// or for LANES units side by side. A slot holds *lines* of numbers, `pitch` apart, then some vectors, and then the
// matrix's status. Whether a line is a row or a column is up to the algorithm, which gives each work-item whole lines.
// The whole work-group fills and empties the slots together, so that its global accesses coalesce.

${ptx_helpers()}
#define LINE_MEM LOCAL_MEM_ARG
typedef LINE_MEM number_t* line_t;
typedef LINE_MEM real_t* reals_t;

// Whether anything reads the matrices' statuses. If nothing does, they are not worked out.
#define REPORTS ${1 if code.report is defined else 0}

// A work-group's slots, and the unit that the first holds.
typedef struct {
    line_t first;
    index_t unit;
} slots_t;

// Where an operand's elements are in a slot.
typedef struct { int start, row_step, column_step; } window_t;

CLUDA_FUNCTION void set_element(line_t number, int lane, element_t element) {
% if lanes == 1
    *number = element;
% elif is_complex
    ((LINE_MEM scalar_t*)number)[lane] = element.x;
    ((LINE_MEM scalar_t*)number)[LANES + lane] = element.y;
% else
    ((LINE_MEM scalar_t*)number)[lane] = element;
% endif
}

CLUDA_FUNCTION element_t get_element(line_t number, int lane) {
% if lanes == 1
    return *number;
% elif is_complex
    const element_t element = {((LINE_MEM scalar_t*)number)[lane], ((LINE_MEM scalar_t*)number)[LANES + lane]};
    return element;
% else
    return ((LINE_MEM scalar_t*)number)[lane];
% endif
}

// What an epilogue reads: an element, and its matrix's status.
typedef struct { element_t f0; uint f1; } result_t;

CLUDA_FUNCTION uint get_status(PARAMETERS, line_t slot, int lane) {
    return REPORTS ? (uint)((LINE_MEM scalar_t*)(slot + status_at))[lane] : 0;
}

// Where a unit starts in every array, and its chunk's first right-hand side. A slot that is past the last unit repeats it.
CLUDA_FUNCTION place_t find_unit(PARAMETERS, index_t unit, index_t* first_side) {
    unit = least(unit, units - 1);
% if code.sides is defined
    const index_t matrix = quotient(unit, chunks, chunks_magic);
    *first_side = (unit - matrix * chunks) * chunk_sides;
    return along_outer(ARGUMENTS, origin(ARGUMENTS), matrix);
% else
    *first_side = 0;
    return along_outer(ARGUMENTS, origin(ARGUMENTS), unit);
% endif
}

% if group_size > 1
// `number / divisor`, where their product is under 2^31, given `small_reciprocal(divisor)`.
CLUDA_FUNCTION uint small_reciprocal(int divisor) { return 0x80000000u / (uint)divisor + 1; }
CLUDA_FUNCTION int small_quotient(int number, uint reciprocal) { return cluda_mul_hi32(2 * (uint)number, reciprocal); }

% endif
% for operand in transfers
%   set name = operand.name
%   if operand.is_input
CLUDA_FUNCTION element_t read_${name}(PARAMETERS, place_t at) {
    const item_t e = load_item(ARGUMENTS, at);
${code[name]}
}
%   else
CLUDA_FUNCTION void write_${name}(PARAMETERS, place_t at, result_t result) {
    item_t e = load_item(ARGUMENTS, at);
${code[name]}
%     for number in operand.written
    a${number}[at.a${number}] = e.a${number};
%     endfor
}
%   endif

// Moves one element of a unit that starts at `at`.
CLUDA_FUNCTION void move_one_of_${name}(PARAMETERS, place_t at, index_t first_side, bool exists, line_t slot, int lane, window_t window, int row, int column) {
    const line_t number = slot + window.start + row * window.row_step + column * window.column_step;
    at = along_axis${inner[operand.row_axis]}(ARGUMENTS, at, row);
%   if operand.is_chunked
    at = along_axis${inner[operand.column_axis]}(ARGUMENTS, at, least(first_side + column, sides - 1));
    exists &= first_side + column < sides;
%   else
    at = along_axis${inner[operand.column_axis]}(ARGUMENTS, at, column);
%     if name != "report"
    exists &= first_side == 0;
%     endif
%   endif
%   if operand.is_input
    set_element(number, lane, read_${name}(ARGUMENTS, at));
%   else
    const result_t result = {get_element(number, lane), get_status(ARGUMENTS, slot, lane)};
    if (exists) write_${name}(ARGUMENTS, at, result);
%   endif
}

// Moves the operand for all of a work-group's units, in its own order in global memory.
CLUDA_FUNCTION void ${"load" if operand.is_input else "store"}_${name}(PARAMETERS, slots_t slots, int start, int row_step, int column_step) {
    const window_t window = {start, row_step, column_step};
    const int height = ${operand.height}, width = ${operand.width};
    const bool is_column_major = column_major_operands >> ${loop.index0} & 1;
    index_t first_side;
%   if group_size == 1
    for (int lane = 0; lane < LANES; lane++) {
        const place_t at = find_unit(ARGUMENTS, slots.unit + lane, &first_side);
        const bool exists = slots.unit + lane < units;
        if (is_column_major) {
            for (int column = 0; column < width; column++)
                ALONG_LINE for (int row = 0; row < height; row++) move_one_of_${name}(ARGUMENTS, at, first_side, exists, slots.first, lane, window, row, column);
        } else {
            for (int row = 0; row < height; row++)
                ALONG_LINE for (int column = 0; column < width; column++) move_one_of_${name}(ARGUMENTS, at, first_side, exists, slots.first, lane, window, row, column);
        }
    }
%   else
    const int fast_len = is_column_major ? height : width, slow_len = is_column_major ? width : height;
    const uint fast_reciprocal = small_reciprocal(fast_len), slow_reciprocal = small_reciprocal(slow_len);
    const int count = (int)least(teams, ${"teams" if operand.is_input else "units - slots.unit"}) * height * width;
    LOCAL_BARRIER;
    ${operand.unroll} for (int flat = LID_0; flat < count; flat += GROUP_SIZE) {
        const int run = small_quotient(flat, fast_reciprocal), slot = small_quotient(run, slow_reciprocal);
        const int fast = flat - run * fast_len, slow = run - slot * slow_len;
        const place_t at = find_unit(ARGUMENTS, slots.unit + slot, &first_side);
        move_one_of_${name}(ARGUMENTS, at, first_side, true, slots.first + slot * (int)slot_len, 0, window,
            is_column_major ? fast : slow, is_column_major ? slow : fast);
    }
    LOCAL_BARRIER;
%   endif
}

% endfor
// Combines the statuses that a team's work-items have found, for the epilogues to read.
CLUDA_FUNCTION void report_status(PARAMETERS, slots_t slots, team_t team, line_t slot, real_t status) {
#if REPORTS
    status = team_largest(team, status);
    if (team.rank == 0) slot[status_at] = from_real(status);
    store_report(ARGUMENTS, slots, status_at, 0, 0);
#endif
}

// Each algorithm defines this. It loads its operands, works on its team's slot, and stores its results.
CLUDA_FUNCTION void factorise(PARAMETERS, slots_t slots, team_t team, line_t slot);

% if group_size == 1
${lone_entry([["number_t", "memory", "(" ~ local_bytes ~ " / sizeof(number_t))"]])}
    UNPACK_INDICES;
    const team_t team = {1, 0, 0};
    FOR_EACH_GROUP(group) {
        const slots_t slots = {memory, group * LANES};
        factorise(ARGUMENTS, slots, team, memory);
    }
}
% else
KERNEL REQD_WG_SIZE(GROUP_SIZE, 1, 1) void ${kernel}(KERNEL_PARAMETERS) {
    UNPACK_INDICES;
${local_memory(local_bytes, exact_architecture)}
    const slots_t slots = {(line_t)(memory + ${exchange_bytes}), (index_t)GID_0 * teams};
    const team_t team = {(int)team_size, (int)LID_0 & ((int)team_size - 1), (LOCAL_MEM_ARG exchange_t*)memory};
    factorise(ARGUMENTS, slots, team, slots.first + (int)LID_0 / team.size * (int)slot_len);
}
% endif

