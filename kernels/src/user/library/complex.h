% set T, t, f = ["float2", "c32", "f"] if R == "float" else ["double2", "c64", ""]
% set c, m = "c" ~ R, ""
% set Z = c ~ "_t"
#define ROLLED
% include "functions/complex.cl"

// The type and the functions that PyOpenCL's kernels use. An `r` marks the operand that is real.
typedef union {
    struct { ${R} x, y; };
    struct { ${R} real, imag; };
    // This gives it the alignment at which it is moved whole.
    ${T} cluda_pair;
} ${Z};

CLUDA_FUNCTION ${Z} ${c}_new(${R} re, ${R} im) {
    ${Z} z;
    z.x = re;
    z.y = im;
    return z;
}

CLUDA_FUNCTION ${T} pair_${t}(${Z} a) { return make_${t}(a.x, a.y); }
CLUDA_FUNCTION ${Z} unpair_${t}(${T} a) { return ${c}_new(a.x, a.y); }

CLUDA_FUNCTION ${R} ${c}_real(${Z} a) { return a.x; }
CLUDA_FUNCTION ${R} ${c}_imag(${Z} a) { return a.y; }
CLUDA_FUNCTION ${R} ${c}_abs(${Z} a) { return hypot(a.x, a.y); }
CLUDA_FUNCTION ${R} ${c}_abs_squared(${Z} a) { return a.x * a.x + a.y * a.y; }
CLUDA_FUNCTION ${Z} ${c}_fromreal(${R} a) { return ${c}_new(a, 0); }
CLUDA_FUNCTION ${Z} ${c}_neg(${Z} a) { return ${c}_new(-a.x, -a.y); }
CLUDA_FUNCTION ${Z} ${c}_conj(${Z} a) { return ${c}_new(a.x, -a.y); }
CLUDA_FUNCTION ${Z} ${c}_add(${Z} a, ${Z} b) { return ${c}_new(a.x + b.x, a.y + b.y); }
CLUDA_FUNCTION ${Z} ${c}_addr(${Z} a, ${R} b) { return ${c}_new(a.x + b, a.y); }
CLUDA_FUNCTION ${Z} ${c}_radd(${R} a, ${Z} b) { return ${c}_addr(b, a); }
CLUDA_FUNCTION ${Z} ${c}_sub(${Z} a, ${Z} b) { return ${c}_new(a.x - b.x, a.y - b.y); }
CLUDA_FUNCTION ${Z} ${c}_mulr(${Z} a, ${R} b) { return ${c}_new(a.x * b, a.y * b); }
CLUDA_FUNCTION ${Z} ${c}_rmul(${R} a, ${Z} b) { return ${c}_mulr(b, a); }
CLUDA_FUNCTION ${Z} ${c}_divider(${Z} a, ${R} b) { return ${c}_new(a.x / b, a.y / b); }

CLUDA_FUNCTION ${Z} ${c}_fma(${Z} a, ${Z} b, ${Z} c) {
    return ${c}_new(fma(a.x, b.x, fma(-a.y, b.y, c.x)), fma(a.x, b.y, fma(a.y, b.x, c.y)));
}

% for name, own in [("mul", "mul"), ("divide", "div"), ("pow", "pow")]
CLUDA_FUNCTION ${Z} ${c}_${name}(${Z} a, ${Z} b) { return unpair_${t}(${own}_${t}(pair_${t}(a), pair_${t}(b))); }
% endfor
% for name in ["sqrt", "exp", "log", "sinh", "cosh", "tanh"]
CLUDA_FUNCTION ${Z} ${c}_${name}(${Z} a) { return unpair_${t}(${name}_${t}(pair_${t}(a))); }
% endfor
% for name in ["sin", "tan"]
CLUDA_FUNCTION ${Z} ${c}_${name}(${Z} a) { return unpair_${t}(over_i_${t}(${name}h_${t}(times_i_${t}(pair_${t}(a))))); }
% endfor
CLUDA_FUNCTION ${Z} ${c}_cos(${Z} a) { return ${c}_cosh(${c}_new(-a.y, a.x)); }
CLUDA_FUNCTION ${Z} ${c}_rdivide(${R} a, ${Z} b) { return ${c}_divide(${c}_fromreal(a), b); }
CLUDA_FUNCTION ${Z} ${c}_powr(${Z} a, ${R} b) { return ${c}_pow(a, ${c}_fromreal(b)); }
CLUDA_FUNCTION ${Z} ${c}_rpow(${R} a, ${Z} b) { return ${c}_pow(${c}_fromreal(a), b); }

// Names
typedef cluda_lib_${Z} ${Z};
#define ${c}_cast(a) cluda_lib_${c}_new((a).x, (a).y)
% for name in ("abs abs_squared add addr conj cos cosh divide divider exp fma fromreal imag log mul mulr neg new pow "
    ~ "powr radd rdivide real rmul rpow sin sinh sqrt sub tan tanh") | split
#define ${c}_${name} cluda_lib_${c}_${name}
% endfor
