// The first has so few bits that its product with any exponent is exact.
#define ${m}LN2_HIGH ${either("0.69314575", "0.693147180559663")}
#define ${m}LN2_LOW ${either("1.4286068e-06", "2.8235290563031577e-13")}

// Writes exp(high + low) as 2^power (1 + *first + the result), for a `low` that is far the smaller.
CLUDA_FUNCTION ${T} ${m}exp_parts(${T} high, ${T} low, int* power, ${T}* first) {
    const ${T} rounded = fma(high, ${either("1.442695", "1.4426950408889634")}, ${m}ROUNDER), halvings = rounded - ${m}ROUNDER;
    *power = (short)cluda_${T}_bits(rounded);
    *first = fma(halvings, -${m}LN2_HIGH, high);
    low = fma(halvings, -${m}LN2_LOW, low);
    const ${T} r = *first + low;
    // (exp(r) - 1 - r) / r^2
${polynomial("rest", "r",
    "0.5 0.16666667 0.041666463 0.0083333105 0.00139337 0.00019891046",
    "0.5 0.1666666666666667 0.04166666666666667 0.008333333333326103 0.0013888888888883726 0.00019841269874932202
     2.4801587325627418e-05 2.755725525875986e-06 2.7557273542102106e-07 2.5105275841936966e-08
     2.0914728984148772e-09")}
    return fma(r * r, rest, low);
}

// exp(high + low) 2^shift. It errs by so little over half an ulp that a power which fits is exact.
CLUDA_FUNCTION ${T} ${m}scaled_exp(${T} high, ${T} low, int shift) {
    const ${T} within = ${m}limit(high, ${either("-110.0", "-750.0")}, ${either("100.0", "720.0")});
    int power;
    ${T} first;
    const ${T} rest = ${m}exp_parts(within, within == high ? low : -0.0${f}, &power, &first), sum = 1 + first;
    power += shift;
    return (sum + (((1 - sum) + first) + rest)) * ${m}two_to(power >> 1) * ${m}two_to(power - (power >> 1));
}

CLUDA_FUNCTION ${T} ${m}exp(${T} x) { return ${m}scaled_exp(x, -0.0${f}, 0); }

// exp(x (high + low))
CLUDA_FUNCTION ${T} ${m}exp_of_product(${T} x, ${T} high, ${T} low) {
    const ${T} product = x * high;
    return ${m}scaled_exp(product, fma(x, low, fma(x, high, -product)), 0);
}

CLUDA_FUNCTION ${T} ${m}exp2(${T} x) {
    return ${m}exp_of_product(x, ${either("0.6931472", "0.6931471805599453")}, ${either("-1.9046542e-09", "2.3190468138462996e-17")});
}

CLUDA_FUNCTION ${T} ${m}exp10(${T} x) {
    return ${m}exp_of_product(x, ${either("2.3025851", "2.302585092994046")}, ${either("-3.1975436e-08", "-2.1707562233822494e-16")});
}

CLUDA_FUNCTION ${T} ${m}expm1(${T} x) {
    int power;
    ${T} first;
    const ${T} rest = ${m}exp_parts(${m}limit(x, -50, ${either("89.0", "710.0")}), -0.0${f}, &power, &first);
    // The whole power of two might overflow where the result does not.
    const ${T} scale = ${m}two_to(power - 1);
    return fabs(x) < 0x1p-60${f} ? x : 2 * fma(scale, first + rest, scale - 0.5${f});
}

CLUDA_FUNCTION ${T} ${m}cosh(${T} x) {
    const ${T} rising = ${m}scaled_exp(fabs(x), -0.0${f}, -1);
    return rising + 0.25${f} / rising;
}

CLUDA_FUNCTION ${T} ${m}sinh(${T} x) {
    const ${T} size = fabs(x), rising = ${m}scaled_exp(size, -0.0${f}, -1), z = x * x;
    // (sinh(x) / x - 1) / z
${polynomial("rest", "z",
    "0.16666667 0.008333339 0.00019838102 2.8062802e-06",
    "0.16666666666666666 0.008333333333333299 0.00019841269841324198 2.7557319191381816e-06 2.5052117695907823e-08
     1.6057679623801638e-10 7.746178593018827e-13")}
    return copysign(size < 1 ? fma(size * z, rest, size) : rising - 0.25${f} / rising, x);
}

CLUDA_FUNCTION ${T} ${m}tanh(${T} x) {
    const ${T} grown = ${m}expm1(2 * ${m}limit(fabs(x), 0, 20));
    return copysign(grown / (grown + 2), x);
}

// For an `x` up to 1 in size.
CLUDA_FUNCTION ${T} ${m}near_erf(${T} x) {
    const ${T} z = x * x;
${polynomial("ratio", "z",
    "1.1283791 -0.37612626 0.11283594 -0.026854211 0.0051890872 -0.00080168643 7.875875e-05",
    "1.1283791670955126 -0.3761263890318375 0.11283791670954879 -0.026866170645076792 0.0052239776248180145
     -0.000854832698083379 0.0001205533111164271 -1.4925595266831182e-05 1.6461000484121368e-06
     -1.6350312701054695e-07 1.4659775274047435e-08 -1.1372848856791672e-09 5.957176147748909e-11")}
    return x * ratio;
}

// For an `x` from 1/2 on.
CLUDA_FUNCTION ${T} ${m}far_erfc(${T} x) {
    x = ${m}limit(x, 0, 28);
    const ${T} u = (x - 3) / (x + 3);
    // erfc(x) exp(x^2) (x + 1)
${polynomial("ratio", "u",
    "0.71600455 -0.23092629 0.09902465 -0.010259882 -0.023845216 0.022117337 -0.009611102 0.0012185863 0.0004907174",
    "0.7160046047255598 -0.23092733308380928 0.09902075367944005 -0.010235388898999396 -0.023803913108666055
     0.0219577640123049 -0.009750689292795286 0.0016185691337868558 0.0006458142019580434 -0.0003672885495475232
     -2.0551574258437498e-05 5.611980423018526e-05 -1.5146949900629323e-06 -8.991692375330005e-06
     2.6219664840316674e-07 1.5925469799082324e-06 5.631776216571117e-08 -2.9866239285371646e-07
     -3.9246710737825334e-08 5.4591726464153675e-08 8.645742269265112e-09 -7.5039875613526e-09")}
    return ${m}exp_of_product(-x, x, -0.0${f}) * (ratio / (x + 1));
}

CLUDA_FUNCTION ${T} ${m}erf(${T} x) { return fabs(x) < 1 ? ${m}near_erf(x) : copysign(1 - ${m}far_erfc(fabs(x)), x); }

CLUDA_FUNCTION ${T} ${m}erfc(${T} x) {
    const ${T} tail = ${m}far_erfc(fabs(x));
    return fabs(x) < 0.5${f} ? 1 - ${m}near_erf(x) : x < 0 ? 2 - tail : tail;
}
