// Elementary functions of ${T} for CPUs. A driver's scalar functions are calls, or loop, which keeps a compiler from
// making vectors of the loop round them. These only ever choose between values.

% set is_single = t == "f32"
% set B, S, fraction, bias = ["uint", "int", 23, 127] if is_single else ["ga_ulong", "ga_long", 52, 1023]
% set infinity = "cluda_bits_" ~ T ~ ("(0x7f800000)" if is_single else "(0x7ff0000000000000)")
% set nan = "cluda_bits_" ~ T ~ ("(0x7fc00000)" if is_single else "(0x7ff8000000000000)")
<%# A constant, as each type has it. #%>
% macro either(single, double)
${single if is_single else double}${f}<%%- endmacro %%>
<%# Declares the value of a polynomial. Its coefficients, lowest first, interpolate at Chebyshev's points. #%>
% macro polynomial(name, of, single, double)
%   set terms = (single if is_single else double) | split | reverse | list
    ${T} ${name} = ${terms[0]}${f};
%   for term in terms[1:]
    ${name} = fma(${name}, ${of}, ${term}${f});
%   endfor
<%%- endmacro %%>
% set built_in = ["fma", "fabs", "copysign", "sqrt"]
// To Intel's compiler even these are calls, unless they are Clang's.
#ifdef __clang__
% for name in built_in
#pragma push_macro("${name}")
#undef ${name}
#define ${name} __builtin_${name}${f}
% endfor
#endif

// Adding this rounds a value of up to half its size to a whole number, which is then the sum's low bits.
#define ${m}ROUNDER 0x1.8p${fraction}${f}

CLUDA_FUNCTION ${T} ${m}two_to(int power) { return cluda_bits_${T}((${B})(power + ${bias}) << ${fraction}); }

CLUDA_FUNCTION bool ${m}has_sign(${T} x) { return (${S})cluda_${T}_bits(x) < 0; }

CLUDA_FUNCTION ${T} ${m}limit(${T} x, ${T} least, ${T} most) { return x < least ? least : x > most ? most : x; }

CLUDA_FUNCTION ${T} ${m}rint(${T} x) {
    const ${T} size = fabs(x), whole = 0x1p${fraction}${f};
    return copysign(size < whole ? (size + whole) - whole : size, x);
}

CLUDA_FUNCTION ${T} ${m}floor(${T} x) {
    const ${T} near = ${m}rint(x);
    return near > x ? near - 1 : near;
}

CLUDA_FUNCTION ${T} ${m}ceil(${T} x) { return -${m}floor(-x); }

CLUDA_FUNCTION ${T} ${m}trunc(${T} x) { return copysign(${m}floor(fabs(x)), x); }

// This one is a call, since Intel's vector form of it is wrong for subnormals.
CLUDA_CALLED ${T} ${m}fmod(${T} x, ${T} y) {
    const ${T} size = fabs(y), count = fabs(x) / size;
    if (!(count < 0x1p${fraction - 2}${f} && size < ${infinity})) return fmod(x, y);
    const ${T} rest = fma(-${m}rint(count), size, fabs(x));
    return copysign(rest < 0 ? rest + size : rest, x);
}

CLUDA_FUNCTION ${T} ${m}hypot(${T} x, ${T} y) {
    x = fabs(x), y = fabs(y);
    const ${T} large = x > y ? x : y;
    const int power = large > ${either("0x1p60", "0x1p500")} ? -${70 if is_single else 600} : large < ${either("0x1p-40", "0x1p-400")} ? ${100 if is_single else 700} : 0;
    const ${T} a = x * ${m}two_to(power), b = y * ${m}two_to(power);
    const ${T} size = sqrt(fma(a, a, b * b)) * ${m}two_to(-power);
    return (x == ${infinity}) | (y == ${infinity}) ? ${infinity} : size;
}

% include "functions/elementary/exponentials.cl"

% include "functions/elementary/logarithms.cl"

% include "functions/elementary/angles.cl"

#ifdef __clang__
% for name in built_in
#pragma pop_macro("${name}")
% endfor
#endif
