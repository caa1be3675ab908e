#ifdef __CUDACC__
#define CLUDA_LONG long long
#else
#define CLUDA_LONG long
#endif
// Names
% for bits, type in [(8, "char"), (16, "short"), (32, "int"), (64, "CLUDA_LONG")]
%   set signed, unsigned = ["(CLUDA_LONG)", "(unsigned CLUDA_LONG)"] if bits == 64 else ["", ""]
%   set ones = "f" * (bits // 4 - 1)
%   for kind in ["", "_least", "_fast"]
typedef signed ${type} int${kind}${bits}_t;
typedef unsigned ${type} uint${kind}${bits}_t;
%   endfor
#define INT${bits}_MAX 0x7${ones}
#define INT${bits}_MIN (-0x7${ones} - 1)
#define UINT${bits}_MAX 0xf${ones}
#define INT${bits}_C(value) (${signed}value)
#define UINT${bits}_C(value) (${unsigned}value##u)
% endfor
#define SIZE_MAX ((size_t)-1)
