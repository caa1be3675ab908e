// Operands: where each one's elements are, and how to move them one or a packet at a time.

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

// What a work-group shares. A CPU's lone work-item has it to itself, since a kernel that asks the driver is inlined.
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

// Runs a block for each work-group of the plan that falls to this one of the launch.
% if group_size == 1
#define FOR_EACH_GROUP(group) \
    for (index_t group = ${"launched" if is_for_cpu else "GID_0"} * turns, next_ = least(group + turns, groups); group < next_; group++)
% else
#define FOR_EACH_GROUP(group) const index_t group = GID_0;
% endif

CLUDA_FUNCTION index_t least(index_t a, index_t b) { return a < b ? a : b; }

// Divides by multiplying with a number that the host has worked out for the divisor.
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
} place_t;

// The operands' elements at one point, and at PACKET neighbouring points.
% for name, length in [("item_t", ""), ("packet_t", "[PACKET]")]
typedef struct {
%   for s in streams
    ${s.type} ${s.name}${length};
%   else
    index_t none;
%   endfor
} ${name};
% endfor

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
// Fills in a packet's positions. Knowing that one is aligned lets a compiler share work among its items.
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

