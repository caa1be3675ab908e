// Writes a positive `x` as 2^*exponent times a mantissa between the roots of 1/2 and 2, and gives the mantissa.
CLUDA_FUNCTION ${T} ${m}log_argument(${T} x, ${T}* exponent) {
    const bool is_subnormal = x < 0x1p${1 - bias}${f};
    const ${B} bits = cluda_${T}_bits(is_subnormal ? x * 0x1p${fraction}${f} : x);
    const ${S} power = (${S})(bits - ${"0x3f3504f3" if is_single else "0x3fe6a09e667f3bcd"}) >> ${fraction};
    // Converting by way of the rounder's bits keeps the exponent in lanes as wide as the value's.
    *exponent = cluda_bits_${T}(cluda_${T}_bits(${m}ROUNDER) + power) - (is_subnormal ? ${m}ROUNDER + ${fraction} : ${m}ROUNDER);
    return cluda_bits_${T}(bits - ((${B})power << ${fraction}));
}

// With s = (mantissa - 1) / (mantissa + 1), the mantissa's logarithm is 2 atanh(s), or 2 s + 2/3 s^3 + s^5 rest. `z` is s^2.
CLUDA_FUNCTION ${T} ${m}log_rest(${T} z) {
${polynomial("rest", "z",
    "0.40000015 0.28562236 0.23048232",
    "0.4 0.28571428571429364 0.22222222221655907 0.181818183353876 0.15384594963074136 0.13334804663624336
     0.11706237148816367 0.11723170160799117")}
    return rest;
}

// `logarithm` if `x` is positive and finite, and otherwise what log(x) is there.
CLUDA_FUNCTION ${T} ${m}log_or_limit(${T} x, ${T} logarithm) {
    return (x > 0) & (x < ${infinity}) ? logarithm : x == 0 ? -${infinity} : x < 0 ? ${nan} : x;
}

CLUDA_FUNCTION ${T} ${m}log(${T} x) {
    ${T} exponent;
    const ${T} less = ${m}log_argument(x, &exponent) - 1, s = less / (less + 2), z = s * s;
    // 2 s is `less - s less`. Only the smaller of those two terms has any rounding error.
    const ${T} beyond = fma(z, fma(z, ${m}log_rest(z), ${either("0.6666667", "0.6666666666666666")}), -less);
    return ${m}log_or_limit(x, fma(exponent, ${m}LN2_HIGH, less + fma(s, beyond, exponent * ${m}LN2_LOW)));
}

// log(x), with a dozen more bits in `*low`, which a power needs. `*low` means nothing unless the result is finite.
CLUDA_FUNCTION ${T} ${m}long_log(${T} x, ${T}* low) {
    ${T} exponent;
    const ${T} mantissa = ${m}log_argument(x, &exponent);
    const ${T} less = mantissa - 1, more = mantissa + 1, inverse = 1 / more, s = less * inverse;
    const ${T} s_low = fma(s, (more - 1) - mantissa, fma(-s, more, less)) * inverse;
    const ${T} z = s * s, cube = z * s, cube_low = fma(fma(s, s, -z), s, fma(z, s, -cube));
    const ${T} two_thirds = ${either("0.6666667", "0.6666666666666666")}, second = cube * two_thirds;
    ${T} lost = fma(cube_low, two_thirds, fma(cube, two_thirds, -second));
    lost = fma(cube, fma(z, ${m}log_rest(z), ${either("-1.9868216e-08", "3.700743415417188e-17")}), lost);
    lost = fma(exponent, ${m}LN2_LOW, fma(2 * s_low, 1 + z, lost));

    // Each addend is smaller than the sum before it, so what rounding loses can be had back.
    const ${T} whole = exponent * ${m}LN2_HIGH, near = whole + 2 * s, nearer = near + second;
    lost += ((whole - near) + 2 * s) + ((near - nearer) + second);
    const ${T} high = nearer + lost;
    *low = (nearer - high) + lost;
    return ${m}log_or_limit(x, high);
}

// log(x) (factor + factor_low)
CLUDA_FUNCTION ${T} ${m}scaled_log(${T} x, ${T} factor, ${T} factor_low) {
    ${T} low;
    const ${T} high = ${m}long_log(x, &low);
    return fabs(high) < ${infinity} ? fma(high, factor, fma(high, factor_low, low * factor)) : high;
}

CLUDA_FUNCTION ${T} ${m}log2(${T} x) {
    return ${m}scaled_log(x, ${either("1.442695", "1.4426950408889634")}, ${either("1.925963e-08", "2.0355273740931033e-17")});
}

CLUDA_FUNCTION ${T} ${m}log10(${T} x) {
    return ${m}scaled_log(x, ${either("0.4342945", "0.4342944819032518")}, ${either("-1.010305e-08", "1.098319650216765e-17")});
}

CLUDA_FUNCTION ${T} ${m}log1p(${T} x) {
    ${T} low;
    const ${T} sum = 1 + x, high = ${m}long_log(sum, &low);
    return sum == 1 ? x : fabs(high) < ${infinity} ? high + (low + (x - (sum - 1)) / sum) : high;
}

CLUDA_FUNCTION ${T} ${m}pow(${T} x, ${T} y) {
    ${T} low;
    const ${T} size = fabs(x), high = ${m}long_log(size, &low);
    const ${T} power = (y == 0) | (size == 1) ? 1 : ${m}exp_of_product(y, high, low);
    // Adding 2^${fraction} rounds a smaller exponent to a whole number, whose parity is then the sum's last bit.
    const ${T} y_size = fabs(y), rounder = y_size < 0x1p${fraction}${f} ? 0x1p${fraction}${f} : 0, rounded = y_size + rounder;
    const bool is_whole = rounded - rounder == y_size;
    const ${B} odd_sign = is_whole & (y_size < 0x1p${fraction + 1}${f}) ? cluda_${T}_bits(rounded) << ${31 if is_single else 63} : 0;
    const bool is_complex = (x < 0) & (size < ${infinity}) & !is_whole;
    return is_complex ? ${nan} : cluda_bits_${T}(cluda_${T}_bits(power) | (odd_sign & cluda_${T}_bits(x)));
}

CLUDA_FUNCTION ${T} ${m}cbrt(${T} x) {
    ${T} low;
    const ${T} high = ${m}long_log(fabs(x), &low), third = high * (1.0${f} / 3);
    return copysign(${m}scaled_exp(third, (fma(third, -3.0${f}, high) + low) * (1.0${f} / 3), 0), x);
}

// Beyond 2^60, where a square might overflow, these two are log(2 x).
CLUDA_FUNCTION ${T} ${m}asinh(${T} x) {
    const ${T} size = fabs(x), z = x * x;
    const bool is_huge = size > 0x1p60${f};
    return copysign(${m}log1p(is_huge ? size : size + z / (1 + sqrt(1 + z))) + (is_huge ? 0.6931471805599453${f} : 0), x);
}

CLUDA_FUNCTION ${T} ${m}acosh(${T} x) {
    const ${T} less = x - 1;
    const bool is_huge = x > 0x1p60${f};
    return x < 1 ? ${nan} : ${m}log1p(is_huge ? x : less + sqrt(less * (x + 1))) + (is_huge ? 0.6931471805599453${f} : 0);
}

CLUDA_FUNCTION ${T} ${m}atanh(${T} x) { return copysign(0.5${f} * ${m}log1p(2 * fabs(x) / (1 - fabs(x))), x); }
