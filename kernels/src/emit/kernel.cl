% for part in needs
%   include part

% endfor
${records}
#if CLUDA_UNROLLS
#define UNROLL _Pragma("${"unroll" if group_size > 1 else "unroll 1"}")
#define UNROLL_BY_8 _Pragma("unroll 8")
#define ROLLED _Pragma("unroll 1")
#else
#define UNROLL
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
%   with T = library.type, U = library.unsigned, R = library.real, t = library.suffix, f = library.literal, bits = library.bits, signed = library.signed
%     include "functions/" ~ library.file ~ ".cl"
%   endwith

% endfor
% include "operands.cl"
