namespace cluda_std {
% for name in ("abs acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 fabs "
    ~ "fdim floor fma fmax fmin fmod frexp hypot isfinite isinf isnan ldexp lgamma log log10 log1p log2 modf "
    ~ "nearbyint nextafter pow printf ptrdiff_t remainder rint round signbit sin sinh size_t sqrt tan tanh tgamma "
    ~ "trunc") | split
using ::${name};
% endfor
% for bits, type in [(8, "char"), (16, "short"), (32, "int"), (64, "long long")]
typedef signed ${type} int${bits}_t;
typedef unsigned ${type} uint${bits}_t;
% endfor
}
// Names
namespace std { using namespace cluda_std; }
typedef long long intptr_t;
typedef unsigned long long uintptr_t;
