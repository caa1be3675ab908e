// C's names for functions that OpenCL overloads or lacks.
// Names
% for name in ("acos acosh asin asinh atan atanh cbrt ceil cos cosh cospi erf erfc exp exp10 exp2 expm1 fabs floor "
    ~ "ilogb lgamma log log10 log1p log2 logb rint round rsqrt sin sinh sinpi sqrt tan tanh tgamma trunc") | split
#define ${name}f(x) ${name}((float)(x))
% endfor
% for name in "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder" | split
#define ${name}f(x, y) ${name}((float)(x), (float)(y))
% endfor
% for name in "frexp ldexp modf" | split
#define ${name}f(x, other) ${name}((float)(x), other)
% endfor
#define fmaf(x, y, z) fma((float)(x), (float)(y), (float)(z))
#define remquof(x, y, quotient) remquo((float)(x), (float)(y), quotient)
#define sincosf(x, sine, cosine) ((void)(*(sine) = sincos((float)(x), cosine)))
#define nanf(tag) NAN
% for f, cast in [("f", "(float)"), ("", "")]
#define scalbn${f}(x, power) ldexp(${cast}(x), power)
#define nearbyint${f}(x) rint(${cast}(x))
%   for name in ["rint", "round"]
#define l${name}${f}(x) ((long)${name}(${cast}(x)))
#define ll${name}${f}(x) ((long)${name}(${cast}(x)))
%   endfor
% endfor
