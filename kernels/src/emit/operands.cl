// Operands: where their elements are, and how to load and store them. Every engine's template builds on these names.
//
// - A point is one index of the iteration space. The outer axes number its rows, and the inner axes lie along a row.
// - A stream (a0, a1, ...) is an operand with an element at each point. A pointer (p0, ...) is indexed freely.
// - A `place_t` locates a point, as an offset into each stream. It starts at `origin`, and the `along_` functions move it.
// - An `item_t` holds each stream's element at one point. A `packet_t` holds them at PACKET neighbouring points, which
//   a GPU moves as one vector where it can.
// - A function that needs operands or sizes takes PARAMETERS, and its caller passes ARGUMENTS. Those are all of the
//   kernel's operands and indices (such as `length`) under their own names, and cost nothing once inlined.

#define GROUP_SIZE ${group_size}
#define PACKET ${packet}
#define PARAMETERS ${parameters | join(", \\\n    ")}
#define ARGUMENTS ${arguments | join(", ")}

// A driver spends time on each argument of a launch, so the plan's indices arrive as one.
typedef struct { index_t ${indices | join(", ")}; } indices_t;
#define KERNEL_PARAMETERS ${operands | join(", \\\n    ")}, indices_t indices_
#define KERNEL_ARGUMENTS ${arguments[:operands | length] | join(", ")}, indices_
#define UNPACK_INDICES \
% for name in indices
    ${"const index_t " if loop.first else ""}${name} = indices_.${name}${"" if loop.last else ", \\"}
% endfor

// Local memory, barriers and a work-item's number, for a template that also serves CPUs. There a work-group is a single
// work-item, so private memory will do. It must: a function that asks the driver for its number is inlined into the
// kernel, which would undo what entry.cl is for.
% if is_for_cpu
#define GROUP_MEM
#define GROUP_MEM_ARG
#define GROUP_BARRIER
#define ITEM_ID 0
% else
#define GROUP_MEM LOCAL_MEM
#define GROUP_MEM_ARG LOCAL_MEM_ARG
#define GROUP_BARRIER ${"LOCAL_BARRIER" if group_size > 1 else ""}
#define ITEM_ID LID_0
% endif

// Runs a block for each of the plan's work-groups that this work-group of the launch stands for. That is one, unless
// groups are single work-items: the launch is then coarsened, and each runs `coarsening` neighbouring groups of the plan.
% if group_size == 1
#define FOR_EACH_GROUP(group) \
    for (index_t group = ${"launched" if is_for_cpu else "GID_0"} * coarsening, next_ = least(group + coarsening, groups); group < next_; group++)
% else
#define FOR_EACH_GROUP(group) const index_t group = GID_0;
% endif

CLUDA_FUNCTION index_t least(index_t a, index_t b) { return a < b ? a : b; }

// n / divisor, by multiplying with the `magic` number that the host has computed for the divisor (Granlund and
// Montgomery, "Division by invariant integers using multiplication", 1994).
CLUDA_FUNCTION index_t quotient(index_t n, index_t divisor, index_t magic) {
    const int shift = ${index_bits} - cluda_clz${index_bits}(divisor - 1);
    return (cluda_mul_hi${index_bits}((uindex_t)n, (uindex_t)magic) + (uindex_t)n) >> shift;
}

// One point of the iteration space, as an offset into each operand.
typedef struct {
% for s in streams
    index_t ${s.name};
% else
    index_t none;
% endfor
% if place_counters is defined
    // How far a template has moved it in some directions of its own.
    index_t ${place_counters};
% endif
} place_t;

// The operands' elements at one point, and at PACKET neighbouring points.
typedef struct {
% for s in streams
    ${s.type} ${s.name};
% else
    index_t none;
% endfor
} item_t;

typedef struct {
% for s in streams
    ${s.type} ${s.name}[PACKET];
% else
    index_t none;
% endfor
} packet_t;

CLUDA_FUNCTION place_t origin(PARAMETERS) {
    const place_t at = {${streams | map(attribute="origin") | join(", ") or 0}};
    return at;
}

% for axis in outer + inner
CLUDA_FUNCTION place_t along_axis${axis}(PARAMETERS, place_t at, index_t steps) {
%   for s in streams if s.strides[axis] != "0"
    at.${s.name} += steps * ${s.strides[axis]};
%   endfor
    return at;
}

% endfor
% for name, axes in [("outer", outer), ("inner", inner)]
// Moves to the point of the ${name} axes that has this index in row-major order.
CLUDA_FUNCTION place_t along_${name}(PARAMETERS, place_t at, index_t index) {
%   for axis in axes[1:] | reverse
    const index_t rest${axis} = quotient(index, extent${axis}, magic${axis});
    at = along_axis${axis}(ARGUMENTS, at, index - rest${axis} * extent${axis});
    index = rest${axis};
%   endfor
%   if axes
    return along_axis${axes[0]}(ARGUMENTS, at, index);
%   else
    return at;
%   endif
}

% endfor
// Moves from a packet's first point to a later one.
% if packet_axis is none
#define along_packet(parameters, at, steps) (at)
% elif is_interleaved
#define along_packet(parameters, at, steps) along_axis${packet_axis}(parameters, at, (steps) * row_packets)
% else
#define along_packet along_axis${packet_axis}
% endif

CLUDA_FUNCTION item_t get_item(const packet_t* packet, int j) {
    item_t e;
% for s in streams if s.role != "write"
    e.${s.name} = packet->${s.name}[j];
% endfor
    return e;
}

CLUDA_FUNCTION void set_item(packet_t* packet, int j, item_t e) {
% for s in streams if s.role == "write"
    packet->${s.name}[j] = e.${s.name};
% endfor
}

CLUDA_FUNCTION item_t load_item(PARAMETERS, place_t at) {
    item_t e;
% for s in streams if s.role == "read"
    e.${s.name} = ${s.name}[at.${s.name}];
% endfor
% for s in streams if s.role == "position"
    e.${s.name} = at.${s.name};
% endfor
    return e;
}

CLUDA_FUNCTION void store_item(PARAMETERS, place_t at, item_t e) {
% for s in streams if s.role == "write"
    ${s.name}[at.${s.name}] = e.${s.name};
% endfor
}

% for move in vector_moves
%   include "vectors.cl"
% endfor
// Fills in the streams whose value is their own offset. Telling a compiler that the first is a multiple of PACKET lets
// it share work among the packet's points.
CLUDA_FUNCTION void place_packet(PARAMETERS, place_t at, packet_t* packet) {
% for s in streams if s.role == "position"
%   if s.spacing == "aligned"
    UNROLL for (int j = 0; j < PACKET; j++) packet->${s.name}[j] = (at.${s.name} & -PACKET) | j;
%   else
    UNROLL for (int j = 0; j < PACKET; j++) packet->${s.name}[j] = at.${s.name} + j * ${s.step};
%   endif
% endfor
}

CLUDA_FUNCTION void load_packet(PARAMETERS, place_t at, packet_t* packet) {
    place_packet(ARGUMENTS, at, packet);
% for s in streams if s.role == "read" and s.spacing != "transposed"
%   if s.spacing in ["aligned", "shifted"]
    load_${s.spacing}_${s.suffix}(${s.name}, at.${s.name}, packet->${s.name});
%   else
    UNROLL for (int j = 0; j < PACKET; j++) packet->${s.name}[j] = ${s.name}[at.${s.name} + j * ${s.step}];
%   endif
% endfor
}

CLUDA_FUNCTION void store_packet(PARAMETERS, place_t at, const packet_t* packet) {
% for s in streams if s.role == "write"
%   if s.spacing == "aligned"
    store_aligned_${s.suffix}(${s.name}, at.${s.name}, packet->${s.name});
%   else
    UNROLL for (int j = 0; j < PACKET; j++)
        ${s.name}[at.${s.name} + j * ${s.step}] = packet->${s.name}[j];
%   endif
% endfor
}

