// Arithmetic on ${T} that C leaves undefined at the edges.
% set minus_one = "b == -1" if signed else "false"

CLUDA_FUNCTION ${T} div_${t}(${T} a, ${T} b) {
    return b == 0 ? 0 : ${minus_one} ? (${T})(0 - (${U})a) : a / b;
}

CLUDA_FUNCTION ${T} rem_${t}(${T} a, ${T} b) { return b == 0 || ${minus_one} ? 0 : a % b; }

% if signed
CLUDA_FUNCTION ${T} floor_div_${t}(${T} a, ${T} b) {
    return div_${t}(a, b) - (rem_${t}(a, b) != 0 && (a < 0) != (b < 0));
}

CLUDA_FUNCTION ${T} modulo_${t}(${T} a, ${T} b) {
    const ${T} rest = rem_${t}(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}
% else
#define floor_div_${t} div_${t}
#define modulo_${t} rem_${t}
% endif

// The quotient of two magnitudes, given the divisor's multiplier and shift (Granlund and Montgomery, "Division by
// invariant integers using multiplication", 1994).
CLUDA_FUNCTION ${U} magic_quotient_${t}(${U} a, ${U} magic, uint shift) {
    const uint first = shift > 0;
    const ${U} high = ${"cluda_mul_hi64(a, magic)" if bits == 64 else "(ga_ulong)a * magic >> 32"};
    return (((a - high) >> first) + high) >> (shift - first);
}

% if signed
// `dividend` has the quotient's sign, and `flip` is all ones if that is negative, so `(x ^ flip) - flip` negates x just
// then. A plain absolute value would become an instruction that Oclgrind lacks.
CLUDA_FUNCTION ${T} div_by_${t}(${T} a, ${T} b, ${U} magic, uint shift) {
    const ${U} dividend = b < 0 ? 0 - (${U})a : a, flip = (a ^ b) < 0 ? ~(${U})0 : 0;
    return (magic_quotient_${t}((dividend ^ flip) - flip, magic, shift) ^ flip) - flip;
}

// For a negative quotient, floor(-n / d) = ~((n - 1) / d), and n - 1 = ~(-n).
CLUDA_FUNCTION ${T} floor_div_by_${t}(${T} a, ${T} b, ${U} magic, uint shift) {
    const ${U} dividend = b < 0 ? 0 - (${U})a : a, flip = (b < 0 ? a > 0 : a < 0) ? ~(${U})0 : 0;
    return magic_quotient_${t}(dividend ^ flip, magic, shift) ^ flip;
}
% else
#define div_by_${t}(a, b, magic, shift) magic_quotient_${t}(a, magic, shift)
#define floor_div_by_${t} div_by_${t}
% endif

// A shift by the type's width or more, or by a negative count, shifts every bit out.
CLUDA_FUNCTION ${T} shl_${t}(${T} a, ${T} b) {
    return (${U})b < 8 * sizeof(${T}) ? (${T})((${U})a << b) : 0;
}

CLUDA_FUNCTION ${T} shr_${t}(${T} a, ${T} b) {
    return (${U})b < 8 * sizeof(${T}) ? a >> b : ${"-(a < 0)" if signed else 0};
}

CLUDA_FUNCTION ${T} pow_${t}(${T} a, ${T} b) {
% if signed
    // A negative power is a fraction, which truncates to zero unless the base is 1 or -1.
    if (b < 0) return a == 1 || a == -1 ? (b & 1 ? a : 1) : 0;
% endif
    ${U} power = 1;
    for (${U} base = a, rest = b; rest; rest >>= 1, base *= base)
        if (rest & 1) power *= base;
    return (${T})power;
}
