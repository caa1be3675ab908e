% from "blocks/local_memory.cl" import ptx_helpers, local_memory
% from "blocks/lone_entry.cl" import lone_entry
// Moves small matrices between global and local memory, through their prologues and epilogues.
//
// A *unit* of work is a matrix with one chunk of its right-hand sides. Each team has a *slot* of local memory for one unit,
// or for LANES units side by side. A slot holds *lines* of numbers, `pitch` apart, then some vectors, and then the
// matrix's status. Whether a line is a row or a column is up to the algorithm, which gives each work-item whole lines.

${ptx_helpers()}
#define LINE_MEM LOCAL_MEM_ARG
typedef LINE_MEM number_t* line_t;
typedef LINE_MEM real_t* reals_t;

// Whether anything reads the matrices' statuses. If nothing does, they are not worked out.
#define REPORTS ${1 if code.report is defined else 0}

// How far apart an operand's elements are in a slot.
typedef struct { int row_step, column_step; } window_t;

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

CLUDA_FUNCTION element_t zero_element(void) {
    const element_t zero = ${"{0, 0}" if is_complex else "0"};
    return zero;
}

// What an epilogue reads: an element, and its matrix's status.
typedef struct { element_t f0; uint f1; } result_t;

CLUDA_FUNCTION uint get_status(PARAMETERS, line_t slot, int lane) {
    return REPORTS ? (uint)((LINE_MEM scalar_t*)(slot + status_at))[lane] : 0;
}

// Where a unit starts in every array, and its chunk of the right-hand sides.
typedef struct {
    place_t at;
    index_t first_side;
    int sides;
    bool exists;
} unit_t;

CLUDA_FUNCTION void find_unit(PARAMETERS, index_t number, unit_t* unit) {
    const index_t own = least(number, units - 1), matrix = quotient(own, chunks, chunks_magic);
    unit->at = along_outer(ARGUMENTS, origin(ARGUMENTS), matrix);
    unit->first_side = (own - matrix * chunks) * chunk_sides;
    unit->sides = least(sides - unit->first_side, chunk_sides);
    unit->exists = number < units;
}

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

// Takes an element from where it is, and puts it where it is going.
CLUDA_FUNCTION element_t take_${name}(PARAMETERS, place_t at, line_t number, int lane) {
    return ${"read_" ~ name ~ "(ARGUMENTS, at)" if operand.is_input else "get_element(number, lane)"};
}

CLUDA_FUNCTION void put_${name}(PARAMETERS, place_t at, line_t number, int lane, element_t element, uint status) {
%   if operand.is_input
    set_element(number, lane, element);
%   else
    const result_t result = {element, status};
    write_${name}(ARGUMENTS, at, result);
%   endif
}

CLUDA_FUNCTION place_t along_${name}(PARAMETERS, place_t at, index_t row, index_t column) {
    return along_axis${inner[operand.column_axis]}(ARGUMENTS, along_axis${inner[operand.row_axis]}(ARGUMENTS, at, row), column);
}

// Moves `count` elements, each `rows_on` and `columns_on` from the last, between `at` and `number`.
CLUDA_FUNCTION void move_run_of_${name}(PARAMETERS, place_t at, line_t number, int lane, window_t window, int rows_on, int columns_on, int count, uint status) {
    const int step = rows_on * window.row_step + columns_on * window.column_step;
%   if group_size == 1
    ALONG_LINE for (int k = 0; k < count; k++) {
        const place_t own = along_${name}(ARGUMENTS, at, k * rows_on, k * columns_on);
        put_${name}(ARGUMENTS, own, number + k * step, lane, take_${name}(ARGUMENTS, own, number + k * step, lane), status);
    }
%   else
    ROLLED for (; count > 0; count -= ${operand.in_flight}) {
        element_t elements[${operand.in_flight}];
        UNROLL for (int k = 0; k < ${operand.in_flight}; k++)
            if (k < count) elements[k] = take_${name}(ARGUMENTS, along_${name}(ARGUMENTS, at, k * rows_on, k * columns_on), number + k * step, lane);
        UNROLL for (int k = 0; k < ${operand.in_flight}; k++)
            if (k < count) put_${name}(ARGUMENTS, along_${name}(ARGUMENTS, at, k * rows_on, k * columns_on), number + k * step, lane, elements[k], status);
        at = along_${name}(ARGUMENTS, at, ${operand.in_flight} * rows_on, ${operand.in_flight} * columns_on);
        number += ${operand.in_flight} * step;
    }
%   endif
}

// Moves the operand between global memory and a window of the slot. It starts and ends with a barrier.
CLUDA_FUNCTION void ${"load" if operand.is_input else "store"}_${name}(PARAMETERS, index_t first_unit, team_t team, line_t slot, int start, int row_step, int column_step) {
    const window_t window = {row_step, column_step};
    const bool is_column_major = column_major_operands >> ${loop.index0} & 1;
    TEAM_BARRIER;
    for (int lane = 0; lane < LANES; lane++) {
        unit_t unit;
        find_unit(ARGUMENTS, first_unit + lane, &unit);
        const int height = ${operand.height}, width = unit.exists ? ${"unit.sides" if operand.is_chunked else operand.width} : 0;
        const place_t corner = along_${name}(ARGUMENTS, unit.at, 0, ${"unit.first_side" if operand.is_chunked else 0});
%   if operand.is_input
        const uint status = 0;
%   else
%     if not operand.is_chunked and name != "report"
        if (unit.first_side > 0) continue;
%     endif
        const uint status = get_status(ARGUMENTS, slot, lane);
%   endif
%   if group_size == 1
        // Each run is a row or a column, whichever is contiguous in global memory.
        for (int line = 0; line < (is_column_major ? width : height); line++) {
            const int row = is_column_major ? 0 : line, column = is_column_major ? line : 0;
            move_run_of_${name}(ARGUMENTS, along_${name}(ARGUMENTS, corner, row, column), slot + start + row * row_step + column * column_step, lane,
                window, is_column_major, !is_column_major, is_column_major ? height : width, status);
        }
%   else
        // Neighbouring work-items take neighbours in global memory, so that their accesses coalesce.
        const int fast_len = is_column_major ? height : width, slow_len = is_column_major ? width : height;
        team_t along, between;
        divide_team(team, positive(fast_len), &along, &between);
        const int count = (slow_len - between.rank + between.size - 1) >> log2_above(between.size);
        EACH(along, fast, 0, fast_len) {
            const int row = is_column_major ? fast : between.rank, column = is_column_major ? between.rank : fast;
            move_run_of_${name}(ARGUMENTS, along_${name}(ARGUMENTS, corner, row, column), slot + start + row * row_step + column * column_step, lane,
                window, is_column_major ? 0 : between.size, is_column_major ? between.size : 0, count, status);
        }
%   endif
%   if operand.is_input
        // Zeros stand for what is past the last right-hand side, or the last unit.
        for (int column = width; column < ${operand.width}; column++)
            EACH(team, row, 0, height) set_element(slot + start + row * row_step + column * column_step, lane, zero_element());
%   endif
    }
%   if operand.is_input and group_size > 1
    // An output may overwrite what has just been read.
    CLUDA_FULL_BARRIER;
%   else
    TEAM_BARRIER;
%   endif
}

% endfor
// Combines the statuses that a team's work-items have found, for the epilogues to read.
CLUDA_FUNCTION void report_status(PARAMETERS, index_t unit, team_t team, line_t slot, real_t status) {
#if REPORTS
    status = team_largest(team, status);
    if (team.rank == 0) slot[status_at] = from_real(status);
    store_report(ARGUMENTS, unit, team, slot, status_at, 0, 0);
#endif
}

// Each algorithm defines this. It loads a unit's operands, works on them in its team's slot, and stores its results.
CLUDA_FUNCTION void factorise(PARAMETERS, index_t unit, team_t team, line_t slot);

% if group_size == 1
${lone_entry([["number_t", "memory", "(" ~ local_bytes ~ " / sizeof(number_t))"]])}
    UNPACK_INDICES;
    const team_t team = {1, 0, 0};
    FOR_EACH_GROUP(group) {
        factorise(ARGUMENTS, group * LANES, team, memory);
    }
}
% else
KERNEL CLUDA_LAUNCH_BOUNDS(GROUP_SIZE, ${resident_groups}) void ${kernel}(KERNEL_PARAMETERS) {
    UNPACK_INDICES;
${local_memory(local_bytes, exact_architecture)}
    const team_t team = {(int)team_size, (int)LID_0 & ((int)team_size - 1), (LOCAL_MEM_ARG exchange_t*)memory};
    const int slot = (int)LID_0 >> log2_above(team.size);
    factorise(ARGUMENTS, (index_t)GID_0 * teams + slot, team, (line_t)(memory + ${exchange_bytes}) + slot * (int)slot_len);
}
% endif

