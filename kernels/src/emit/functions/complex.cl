// Complex numbers, as a ${T} of the real and imaginary parts.

<%# A part above `huge` or below `tiny` is scaled first. exp overflows just above `steep`. #%>
% set huge, tiny, steep = ["0x1p125f", "0x1p-100f", 88] if t == "c32" else ["0x1p1021", "0x1p-960", 709]

CLUDA_FUNCTION ${T} make_${t}(${R} re, ${R} im) {
    const ${T} a = {re, im};
    return a;
}

CLUDA_FUNCTION ${T} mul_${t}(${T} a, ${T} b) {
    return make_${t}(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
}

CLUDA_FUNCTION ${T} times_${t}(${T} a, ${R} factor) { return make_${t}(a.x * factor, a.y * factor); }

// The power of two that takes a number clear of overflow and of subnormals, which is 1 for most.
CLUDA_FUNCTION ${R} safe_scale_${t}(${T} a) {
    const ${R} large = fmax(fabs(a.x), fabs(a.y));
    return large > ${huge} ? 0.25${f} : large < ${tiny} ? 0x1p60${f} : 1;
}

// Smith's algorithm: it divides through by the divisor's larger part, so that no square overflows.
CLUDA_FUNCTION ${T} div_${t}(${T} a, ${T} b) {
    if (b.x == 0 && b.y == 0) return make_${t}(a.x / fabs(b.x), a.y / fabs(b.x));
    const ${R} a_scale = safe_scale_${t}(a), b_scale = safe_scale_${t}(b);
    a = times_${t}(a, a_scale);
    b = times_${t}(b, b_scale);
    ${T} quotient;
    if (fabs(b.x) >= fabs(b.y)) {
        const ${R} ratio = b.y / b.x, size = b.x + b.y * ratio;
        quotient = make_${t}((a.x + a.y * ratio) / size, (a.y - a.x * ratio) / size);
    } else {
        const ${R} ratio = b.x / b.y, size = b.y + b.x * ratio;
        quotient = make_${t}((a.x * ratio + a.y) / size, (a.y * ratio - a.x) / size);
    }
    return a_scale == b_scale ? quotient : times_${t}(quotient, b_scale / a_scale);
}

// A product in which an exact zero wins over an infinity, as it does on the axes.
CLUDA_FUNCTION ${R} scale_${t}(${R} large, ${R} small) {
    return small == 0 ? copysign((${R})1, large) * small : large * small;
}

// `a * factor * exp(x)`, for an `x` whose exponential may overflow alone. That is taken in three steps,
// which are enough for the smallest part that `a` can have.
CLUDA_FUNCTION ${T} times_large_exp_${t}(${T} a, ${R} factor, ${R} x) {
    ROLLED for (int step = 0; step < 3; step++, factor = 1) {
        const ${R} share = step < 2 ? fmin(x, (${R})${steep}) : x;
        const ${R} size = ${m}exp(share) * factor;
        a = make_${t}(scale_${t}(size, a.x), scale_${t}(size, a.y));
        x -= share;
    }
    return a;
}

// This and the hyperbolic functions follow Annex G of C99 where the imaginary part is not finite, and so has no sine.
CLUDA_FUNCTION ${T} exp_${t}(${T} a) {
    if (isinf(a.x) && !isfinite(a.y)) return a.x < 0 ? make_${t}(0, 0) : make_${t}(a.x, a.y - a.y);
    const ${T} turn = make_${t}(${m}cos(a.y), ${m}sin(a.y));
    if (a.x > ${steep}) return times_large_exp_${t}(turn, 1, a.x);
    const ${R} size = ${m}exp(a.x);
    return make_${t}(size * turn.x, scale_${t}(size, turn.y));
}

CLUDA_FUNCTION ${T} log_${t}(${T} a) {
    const ${R} large = fmax(fabs(a.x), fabs(a.y)), small = fmin(fabs(a.x), fabs(a.y));
    const ${R} scale = safe_scale_${t}(a), size = ${m}hypot(a.x * scale, a.y * scale);
    // Near the unit circle the logarithm is small, and rounding the size would swamp it.
    const bool near_one = size > 0.7${f} && size < 1.5${f};
    const ${R} re = near_one ? ${m}log1p((large - 1) * (large + 1) + small * small) / 2 : ${m}log(size);
    return make_${t}(scale == 1 ? re : re - ${m}log(scale), ${m}atan2(a.y, a.x));
}

CLUDA_FUNCTION ${T} sqrt_${t}(${T} a) {
    if (isinf(a.y)) return make_${t}(fabs(a.y), a.y);
    if (a.x == 0 && a.y == 0) return make_${t}(0, a.y);
    // Scaling by a square keeps the sum clear of overflow and of subnormals.
    const bool large = fmax(fabs(a.x), fabs(a.y)) > 1;
    const ${R} down = large ? 0.25${f} : 0x1p60${f}, up = large ? 2 : 0x1p-30${f};
    const ${R} root = sqrt((fabs(a.x) * down + ${m}hypot(a.x * down, a.y * down)) / 2) * up;
    const ${R} other = a.y / (2 * root);
    return a.x >= 0 ? make_${t}(root, other) : make_${t}(fabs(other), copysign(root, a.y));
}

CLUDA_FUNCTION ${T} pow_${t}(${T} a, ${T} b) {
    if (b.x == 0 && b.y == 0) return make_${t}(1, 0);
    if (a.x == 0 && a.y == 0 && b.x > 0) return make_${t}(0, 0);
    if (b.y == 0 && b.x == ${m}trunc(b.x) && fabs(b.x) < 100) {
        // Small whole powers are products, so that i squared is exactly -1.
        ${T} power = make_${t}(1, 0), square = a;
        for (int rest = (int)fabs(b.x); rest; rest >>= 1, square = mul_${t}(square, square))
            if (rest & 1) power = mul_${t}(power, square);
        // A product that has overflowed or underflowed has lost its parts and its reciprocal, so the logarithm is used instead.
        const bool is_lost = !isfinite(power.x) || !isfinite(power.y) || (b.x < 0 && power.x == 0 && power.y == 0);
        const bool has_log = isfinite(a.x) && isfinite(a.y) && (a.x != 0 || a.y != 0);
        if (!is_lost || !has_log) return b.x < 0 ? div_${t}(make_${t}(1, 0), power) : power;
    }
    return exp_${t}(mul_${t}(b, log_${t}(a)));
}

// Far from the imaginary axis, sinh and cosh are each half an exponential.
CLUDA_FUNCTION ${T} sinh_${t}(${T} a) {
    if ((a.x == 0 || isinf(a.x)) && !isfinite(a.y)) return make_${t}(a.x, a.y - a.y);
    const ${R} c = ${m}cos(a.y), s = ${m}sin(a.y);
    if (fabs(a.x) > ${steep}) return times_large_exp_${t}(make_${t}(a.x < 0 ? -c : c, s), 0.5${f}, fabs(a.x));
    return make_${t}(${m}sinh(a.x) * c, scale_${t}(${m}cosh(a.x), s));
}

CLUDA_FUNCTION ${T} cosh_${t}(${T} a) {
    if (a.x == 0 && !isfinite(a.y)) return make_${t}(a.y - a.y, 0);
    if (isinf(a.x) && !isfinite(a.y)) return make_${t}(fabs(a.x), a.y - a.y);
    const ${R} c = ${m}cos(a.y), s = ${m}sin(a.y);
    if (fabs(a.x) > ${steep}) return times_large_exp_${t}(make_${t}(c, a.x < 0 ? -s : s), 0.5${f}, fabs(a.x));
    return make_${t}(${m}cosh(a.x) * c, scale_${t}(${m}sinh(a.x), s));
}

CLUDA_FUNCTION ${T} tanh_${t}(${T} a) {
    if (isinf(a.x) && !isfinite(a.y)) return make_${t}(copysign((${R})1, a.x), copysign((${R})0, a.y));
    if (!isfinite(a.y)) return make_${t}(a.x == 0 ? a.x : a.y - a.y, a.y - a.y);
    if (a.x != a.x && a.y == 0) return a;
    const ${R} s = ${m}sin(a.y), c = ${m}cos(a.y);
    if (fabs(a.x) > 20) return make_${t}(copysign((${R})1, a.x), 4 * s * c * ${m}exp(-2 * fabs(a.x)));
    const ${R} h = ${m}sinh(a.x), scale = h * h + c * c;
    return make_${t}(h * ${m}cosh(a.x) / scale, s * c / scale);
}

// The circular functions are the hyperbolic ones, a quarter turn away.
CLUDA_FUNCTION ${T} times_i_${t}(${T} a) { return make_${t}(-a.y, a.x); }
CLUDA_FUNCTION ${T} over_i_${t}(${T} a) { return make_${t}(a.y, -a.x); }

CLUDA_FUNCTION ${T} log2_${t}(${T} a) { return times_${t}(log_${t}(a), 1.4426950408889634${f}); }
CLUDA_FUNCTION ${T} log10_${t}(${T} a) { return times_${t}(log_${t}(a), 0.4342944819032518${f}); }

CLUDA_FUNCTION bool is_small_${t}(${T} a) { return fabs(a.x) < 0.5${f} && fabs(a.y) < 0.5${f}; }

// Near zero the real part is expm1(x) cos(y) - 2 sin(y / 2)^2, in which 1 is never subtracted.
CLUDA_FUNCTION ${T} expm1_${t}(${T} a) {
    const ${T} power = exp_${t}(a);
    if (!is_small_${t}(a)) return make_${t}(power.x - 1, power.y);
    const ${R} half_sine = ${m}sin(a.y / 2);
    return make_${t}(${m}expm1(a.x) * ${m}cos(a.y) - 2 * half_sine * half_sine, power.y);
}

CLUDA_FUNCTION ${T} log1p_${t}(${T} a) {
    const ${T} plain = log_${t}(make_${t}(1 + a.x, a.y));
    return is_small_${t}(a) ? make_${t}(${m}log1p(a.x * (2 + a.x) + a.y * a.y) / 2, plain.y) : plain;
}

// Whether 1 is lost beside a part. The inverse functions are then their first terms about infinity.
CLUDA_FUNCTION bool is_far_${t}(${T} a) { return fabs(a.x) > 0x1p40${f} || fabs(a.y) > 0x1p40${f}; }

// Kahan's formulas, in terms of sqrt(1 - a) and sqrt(1 + a), which keep the side of a branch cut that a zero's sign names.
// The parts are the real part of acos, that of asin, and the imaginary part of asin.
CLUDA_FUNCTION void inverse_circular_${t}(${T} a, ${R} *parts) {
    if (is_far_${t}(a)) {
        parts[0] = ${m}atan2(fabs(a.y), a.x);
        parts[1] = ${m}atan2(a.x, fabs(a.y));
        parts[2] = copysign(log_${t}(a).x + 0.6931471805599453${f}, a.y);
        return;
    }
    const ${T} below = sqrt_${t}(make_${t}(1 - a.x, -a.y)), above = sqrt_${t}(make_${t}(1 + a.x, a.y));
    const bool is_imaginary = a.x == 0;
    parts[0] = is_imaginary ? 1.5707963267948966${f} : 2 * ${m}atan2(below.x, above.x);
    parts[1] = is_imaginary ? a.x : ${m}atan2(a.x, below.x * above.x - below.y * above.y);
    parts[2] = ${m}asinh(below.x * above.y - below.y * above.x);
}

CLUDA_FUNCTION ${T} asin_${t}(${T} a) {
    ${R} parts[3];
    inverse_circular_${t}(a, parts);
    return make_${t}(parts[1], parts[2]);
}

CLUDA_FUNCTION ${T} acos_${t}(${T} a) {
    ${R} parts[3];
    inverse_circular_${t}(a, parts);
    return make_${t}(parts[0], -parts[2]);
}

CLUDA_FUNCTION ${T} acosh_${t}(${T} a) {
    const ${T} angle = acos_${t}(a);
    return make_${t}(fabs(angle.y), copysign(angle.x, a.y));
}

// Half of log((1 + a) / (1 - a)), found for a real part that is not negative, since the function is odd.
CLUDA_FUNCTION ${T} atanh_${t}(${T} a) {
    const ${R} x = fabs(a.x), quarter_turn = a.y != a.y ? a.y : copysign(1.5707963267948966${f}, a.y);
    if (isinf(a.x) || isinf(a.y)) return make_${t}(copysign((${R})0, a.x), quarter_turn);
    if (is_far_${t}(a)) {
        const ${T} inverse = div_${t}(make_${t}(1, 0), a);
        return make_${t}(inverse.x, quarter_turn + inverse.y);
    }
    const ${R} to_one = ${m}hypot(1 - x, a.y);
    const ${R} re = x == 0 ? 0
        : to_one < 0.5${f} ? (${m}log(${m}hypot(1 + x, a.y)) - ${m}log(to_one)) / 2
        : ${m}log1p(4 * x / (to_one * to_one)) / 4;
    return make_${t}(copysign(re, a.x), ${m}atan2(2 * a.y, (1 - x) * (1 + x) - a.y * a.y) / 2);
}
