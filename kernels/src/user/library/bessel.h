% for T, t, f in [("float", "f32", "f"), ("double", "f64", "")]
#if ${"defined(cl_khr_fp64)" if T == "double" else 1}
%   include "functions/bessel.cl"

%   for name in ["j0", "j1", "y0", "y1"]
CLUDA_FUNCTION __attribute__((overloadable)) ${T} either_${name}(${T} x) { return bessel_${name}_${t}(x); }
%   endfor
%   for name in ["jn", "yn"]
CLUDA_FUNCTION __attribute__((overloadable)) ${T} either_${name}(int n, ${T} x) { return bessel_${name}_${t}(n, x); }
%   endfor
#endif

% endfor
// Names
% for name in ["j0", "j1", "y0", "y1"]
#define ${name}(x) cluda_lib_either_${name}((x) * 1.0f)
#define ${name}f(x) cluda_lib_bessel_${name}_f32(x)
% endfor
% for name in ["jn", "yn"]
#define ${name}(n, x) cluda_lib_either_${name}(n, (x) * 1.0f)
#define ${name}f(n, x) cluda_lib_bessel_${name}_f32(n, x)
% endfor
