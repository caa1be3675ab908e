<%# The start of every generated kernel: the headers and records that its graph needs, the pragmas for loops, the type of
    indices, and the libraries of functions. CLUDA_UNROLLS is 1 on a GPU and 0 on a CPU.

    A library is rendered for one type. It knows that type as T, its short name as t, the unsigned type in which it wraps
    as U, the type of its real part as R, the suffix of its literals as f, and the prefix of `exp` and the like as m. #%>
% for part in needs
%   include part

% endfor
${records}
#if CLUDA_UNROLLS
#define UNROLL _Pragma("${"unroll" if group_size > 1 else "unroll 1"}")
#define UNROLL_BY_4 _Pragma("unroll 4")
#define UNROLL_BY_8 _Pragma("unroll 8")
#define ROLLED _Pragma("unroll 1")
#define EACH_LANE ROLLED
#else
// Neighbouring points share a Philox block, which a compiler computes once only if the loop over them is unrolled.
#define UNROLL${' _Pragma("unroll")' if draws and group_size == 1 and packet <= 4 else ""}
// Vectorises a loop over a run (see blocks/runs.cl). Left alone, a compiler would choose narrower vectors, and unroll
// them beyond the length of most runs.
#define EACH_LANE _Pragma("clang loop vectorize_width(CLUDA_LANES) interleave_count(2) unroll(disable)")
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#endif
#define UNROLL_BY_4
#define UNROLL_BY_8
#define ROLLED
#endif

% if exact
#ifdef __OPENCL_VERSION__
#pragma OPENCL FP_CONTRACT OFF
#endif

% endif
typedef ${"int" if index_bits == 32 else "ga_long"} index_t;
typedef ${"uint" if index_bits == 32 else "ga_ulong"} uindex_t;

% for library in libraries
%   with T = library.type, U = library.unsigned, R = library.real, t = library.suffix, f = library.literal, m = library.math, bits = library.bits, signed = library.signed
%     include "functions/" ~ library.file ~ ".cl"
%   endwith

% endfor
% include "operands.cl"
