// Functions of ${T} that CUDA or OpenCL lacks, or that NumPy defines in its own way.

#define pi_${t}() 3.14159265358979323846${f}

CLUDA_FUNCTION ${T} modulo_${t}(${T} a, ${T} b) {
    const ${T} rest = ${m}fmod(a, b);
    if (rest == 0) return copysign((${T})0, b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

// The quotient that goes with `modulo`. Flooring a / b would be wrong where that rounds up.
CLUDA_FUNCTION ${T} floor_div_${t}(${T} a, ${T} b) {
    if (b == 0) return a / b;
    const ${T} rest = ${m}fmod(a, b);
    ${T} near = (a - rest) / b;
    if (rest != 0 && (rest < 0) != (b < 0)) near -= 1;
    if (near == 0) return copysign((${T})0, a / b);
    const ${T} whole = ${m}floor(near);
    return near - whole > 0.5${f} ? whole + 1 : whole;
}

// Some drivers give the zeros and infinities of these three the wrong sign.
CLUDA_FUNCTION ${T} cospi_${t}(${T} a) { return cospi(a) + 0; }

CLUDA_FUNCTION ${T} gamma_${t}(${T} a) {
#if !CLUDA_ACCURATE_GAMMA
    // This driver's tgamma is exp(lgamma(a)), which is accurate only near 1. So it is called there, and the recurrence
    // gamma(x + 1) = x gamma(x), whose factors are exact, goes the rest of the way.
    const ${T} steps = trunc(a), part = a - steps, first = a < 0 ? 2 : 1;
    if (fabs(a) < ${50 if t == "f32" else 190} && (a > 0 || part != 0)) {
        ${T} above = tgamma(part + first), below = 1;
        for (${T} k = first; k < steps; k++) above *= part + k;
        for (${T} k = first - 1; k >= steps; k--) below *= part + k;
        return above / below;
    }
    if (a < 0) return part == 0 ? NAN : 0 * sinpi(a);
#endif
    const ${T} value = tgamma(a);
    return a == 0 ? 1 / a : value == 0 ? copysign(value, sinpi(a)) : value;
}

CLUDA_FUNCTION ${T} lgamma_${t}(${T} a) { return isinf(a) ? fabs(a) : lgamma(a); }

// Equal arguments are tested for, since the difference of two equal infinities is NaN.
CLUDA_FUNCTION ${T} log_add_exp_${t}(${T} a, ${T} b) {
    return (a > b ? a : b) + ${m}log1p(${m}exp(a == b ? 0 : -fabs(a - b)));
}

// The radius of the Box-Muller transform, which two neighbouring points share. It is never inlined: a compiler merges
// two equal calls, but not the branches that inlining would leave.
CLUDA_CALLED ${T} normal_radius_${t}(${T} a) { return sqrt(log(a) * -2); }

CLUDA_FUNCTION ${T} fract_${t}(${T} a) { return copysign(isinf(a) ? 0 : a - ${m}trunc(a), a); }

CLUDA_FUNCTION ${T} mantissa_${t}(${T} a) {
    int exponent;
    return frexp(a, &exponent);
}

CLUDA_FUNCTION int exponent_${t}(${T} a) {
    int exponent;
    frexp(a, &exponent);
    return isfinite(a) ? exponent : 0;
}

// C lets each compiler choose the answers for zero and NaN.
CLUDA_FUNCTION int ilogb_${t}(${T} a) {
    return a == 0 || isnan(a) ? -2147483647 - 1 : isinf(a) ? 2147483647 : exponent_${t}(a) - 1;
}

// An unsigned integer that sorts as the float does. The two zeros are equal, and every NaN comes after infinity.
% set B = "uint" if t == "f32" else "ga_ulong"
CLUDA_FUNCTION ${B} ordered_bits_${t}(${T} a) {
    const ${B} sign = ~(~(${B})0 >> 1), bits = cluda_${T}_bits(a) == sign ? 0 : cluda_${T}_bits(a);
    return a != a ? ~(${B})0 : bits & sign ? ~bits : bits | sign;
}
