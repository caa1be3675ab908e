// Complex numbers, as a ${T} of the real and imaginary parts.

CLUDA_FUNCTION ${T} make_${t}(${R} re, ${R} im) { return COMPLEX_CTR(${T})(re, im); }

CLUDA_FUNCTION ${T} mul_${t}(${T} a, ${T} b) {
    return make_${t}(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

// Scales by the divisor's larger part, so that no square overflows.
CLUDA_FUNCTION ${T} div_${t}(${T} a, ${T} b) {
    if (b.x == 0 && b.y == 0) return make_${t}(a.x / fabs(b.x), a.y / fabs(b.x));
    if (fabs(b.x) >= fabs(b.y)) {
        const ${R} ratio = b.y / b.x, scale = b.x + b.y * ratio;
        return make_${t}((a.x + a.y * ratio) / scale, (a.y - a.x * ratio) / scale);
    }
    const ${R} ratio = b.x / b.y, scale = b.y + b.x * ratio;
    return make_${t}((a.x * ratio + a.y) / scale, (a.y * ratio - a.x) / scale);
}

// A product in which an exact zero wins over an infinity, as it does on the axes.
CLUDA_FUNCTION ${R} scale_${t}(${R} large, ${R} small) {
    return small == 0 ? copysign((${R})1, large) * small : large * small;
}

CLUDA_FUNCTION ${T} exp_${t}(${T} a) {
    const ${R} size = exp(a.x);
    return make_${t}(size * cos(a.y), scale_${t}(size, sin(a.y)));
}

CLUDA_FUNCTION ${T} log_${t}(${T} a) {
    const ${R} large = fmax(fabs(a.x), fabs(a.y)), small = fmin(fabs(a.x), fabs(a.y));
    const ${R} size = hypot(a.x, a.y);
    // Near the unit circle the logarithm is small, and rounding the size would swamp it.
    const bool near_one = size > 0.7${f} && size < 1.5${f};
    const ${R} re = near_one ? log1p((large - 1) * (large + 1) + small * small) / 2 : log(size);
    return make_${t}(re, atan2(a.y, a.x));
}

CLUDA_FUNCTION ${T} sqrt_${t}(${T} a) {
    if (isinf(a.y)) return make_${t}(fabs(a.y), a.y);
    if (a.x == 0 && a.y == 0) return make_${t}(0, a.y);
    // Scaling by a square keeps the sum clear of overflow and of subnormals.
    const bool large = fmax(fabs(a.x), fabs(a.y)) > 1;
    const ${R} down = large ? 0.25${f} : 0x1p60${f}, up = large ? 2 : 0x1p-30${f};
    const ${R} root = sqrt((fabs(a.x) * down + hypot(a.x * down, a.y * down)) / 2) * up;
    const ${R} other = a.y / (2 * root);
    return a.x >= 0 ? make_${t}(root, other) : make_${t}(fabs(other), copysign(root, a.y));
}

CLUDA_FUNCTION ${T} pow_${t}(${T} a, ${T} b) {
    if (b.x == 0 && b.y == 0) return make_${t}(1, 0);
    if (a.x == 0 && a.y == 0 && b.x > 0) return make_${t}(0, 0);
    if (b.y != 0 || b.x != trunc(b.x) || fabs(b.x) >= 100) return exp_${t}(mul_${t}(b, log_${t}(a)));
    // Small whole powers are products, so that i squared is exactly -1.
    ${T} power = make_${t}(1, 0);
    for (int rest = (int)fabs(b.x); rest; rest >>= 1, a = mul_${t}(a, a))
        if (rest & 1) power = mul_${t}(power, a);
    return b.x < 0 ? div_${t}(make_${t}(1, 0), power) : power;
}

CLUDA_FUNCTION ${T} sinh_${t}(${T} a) {
    return make_${t}(sinh(a.x) * cos(a.y), scale_${t}(cosh(a.x), sin(a.y)));
}

CLUDA_FUNCTION ${T} cosh_${t}(${T} a) {
    return make_${t}(cosh(a.x) * cos(a.y), scale_${t}(sinh(a.x), sin(a.y)));
}

CLUDA_FUNCTION ${T} tanh_${t}(${T} a) {
    const ${R} s = sin(a.y), c = cos(a.y);
    if (fabs(a.x) > 20) return make_${t}(copysign((${R})1, a.x), 4 * s * c * exp(-2 * fabs(a.x)));
    const ${R} h = sinh(a.x), scale = h * h + c * c;
    return make_${t}(h * cosh(a.x) / scale, s * c / scale);
}

// The circular functions are the hyperbolic ones, a quarter turn away.
CLUDA_FUNCTION ${T} times_i_${t}(${T} a) { return make_${t}(-a.y, a.x); }
CLUDA_FUNCTION ${T} over_i_${t}(${T} a) { return make_${t}(a.y, -a.x); }
