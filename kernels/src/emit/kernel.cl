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
// Neighbours share a random block only where a compiler sees them side by side.
#define UNROLL${' _Pragma("unroll")' if draws and group_size == 1 and packet <= 4 else ""}
// For a loop over a run. A compiler would choose narrower vectors, and unroll them beyond the length of most runs.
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
