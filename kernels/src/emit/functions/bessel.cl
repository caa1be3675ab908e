// Bessel functions of ${T}, from recurrences and Hankel's expansion (DLMF 10.6, 10.17 and 10.23).

<%# Miller's recurrence starts at the order `top`. From x = `far` on, Hankel's expansion is used, with `terms` terms. #%>
% set top, far, terms = [24, 9, 8] if t == "f32" else [52, 19, 17]
// J and Y of the orders 0 and 1. A compiler drops the work for those that a caller does not read.
typedef struct { ${T} j[2], y[2]; } bessel_${t}_t;

// Miller's method. The recurrence runs down on u(k), which is J(k) / (x / 2)^k but for a common factor,
// so that it divides by nothing. The sums of that factor and of Neumann's series are in Horner's form.
CLUDA_FUNCTION bessel_${t}_t bessel_near_${t}(${T} x) {
    const ${T} middle = x / 2, q = middle * middle;
    ${T} above = 0, u = 0x1p-${64 if t == "f32" else 200}${f}, factor = 0, even = 0, odd = 0;
% for k in range(top // 2, 0, -1)
    factor = q * (factor + 2 * u);
    even = -q * (even + u * ${1 / k}${f});
    odd = -q * (odd + above * ${(2 * k + 1) / (k * (k + 1))}${f});
    above = ${2 * k} * u - q * above;
    u = ${2 * k - 1} * above - q * u;
% endfor
    factor += u;
    const ${T} growth = log(x) - 0.11593151565841244881${f}, two_over_pi = 0.63661977236758134308${f};
    bessel_${t}_t b;
    b.j[0] = u / factor;
    b.j[1] = middle * (above / factor);
    b.y[0] = two_over_pi * (growth * b.j[0] - 2 * (even / factor));
    b.y[1] = two_over_pi * ((x == 0 ? 0 : (growth - 1) * b.j[1]) - b.j[0] / x - middle * (odd / factor));
    return b;
}

CLUDA_FUNCTION bessel_${t}_t bessel_far_${t}(${T} x) {
    const ${T} r = 1 / (8 * x), size = 0.56418958354775628695${f} / sqrt(x);
    // These are the cosine and the sine of x - pi / 4, times the root of 2.
    const ${T} c = isinf(x) ? 0 : sin(x) + cos(x), s = isinf(x) ? 0 : sin(x) - cos(x);
    ${T} p[2] = {1, 1}, q[2] = {1, 1};
% for order in [0, 1]
%   for k in range(2 * terms, 0, -2)
%     set middle = 4 * order - (2 * k - 1) ** 2
    p[${order}] = 1 - p[${order}] * r * r * ${middle * (4 * order - (2 * k - 3) ** 2) / (k * (k - 1))}${f};
    q[${order}] = 1 - q[${order}] * r * r * ${middle * (4 * order - (2 * k + 1) ** 2) / (k * (k + 1))}${f};
%   endfor
    q[${order}] *= ${4 * order - 1} * r;
% endfor
    bessel_${t}_t b;
    b.j[0] = size * (p[0] * c - q[0] * s);
    b.y[0] = size * (p[0] * s + q[0] * c);
    b.j[1] = size * (p[1] * s + q[1] * c);
    b.y[1] = size * (q[1] * s - p[1] * c);
    return b;
}

// `x` is not negative.
CLUDA_FUNCTION bessel_${t}_t bessel_${t}(${T} x) { return x < ${far} ? bessel_near_${t}(x) : bessel_far_${t}(x); }

CLUDA_FUNCTION ${T} bessel_j0_${t}(${T} x) { return bessel_${t}(fabs(x)).j[0]; }
CLUDA_FUNCTION ${T} bessel_j1_${t}(${T} x) { return copysign((${T})1, x) * bessel_${t}(fabs(x)).j[1]; }
CLUDA_FUNCTION ${T} bessel_y0_${t}(${T} x) { return x < 0 ? sqrt(x) : bessel_${t}(fabs(x)).y[0]; }
CLUDA_FUNCTION ${T} bessel_y1_${t}(${T} x) { return x < 0 ? sqrt(x) : bessel_${t}(fabs(x)).y[1]; }

// The magnitude of an order. NVIDIA's compilers treat that of INT_MIN as negative, so the nearest even number stands in.
CLUDA_FUNCTION unsigned bessel_order_${t}(int n) { return n >= 0 ? n : n < -0x7fffffff ? 0x7ffffffe : -n; }

// J or Y of any order, by the upward recurrence from the orders 0 and 1. It stops once it has overflowed.
CLUDA_FUNCTION ${T} bessel_upwards_${t}(unsigned order, ${T} x, ${T} zeroth, ${T} first) {
    for (unsigned k = 1; k < order && isfinite(first); k++) {
        const ${T} next = 2 * (${T})k / x * first - zeroth;
        zeroth = first;
        first = next;
    }
    return order ? first : zeroth;
}

// Upwards, the recurrence is stable only for orders below x. The rest of the way is a product of ratios,
// each of which comes from the one above.
CLUDA_FUNCTION ${T} bessel_jn_${t}(int n, ${T} x) {
    const unsigned order = bessel_order_${t}(n);
    const ${T} size = fabs(x);
    const unsigned stable = size < order ? (unsigned)size : order;
    const bessel_${t}_t b = bessel_${t}(size);
    ${T} value = bessel_upwards_${t}(stable, size, b.j[0], b.j[1]), ratio = 0;
    const unsigned start = stable < order ? order + 20 + (unsigned)(8 * cbrt((${T})order)) : 0;
    for (unsigned k = start; k > stable && value != 0; k--) {
        ratio = size / (2 * (${T})k - size * ratio);
        if (k <= order) value *= ratio;
    }
    return (order & 1) && (n < 0) != (x < 0) ? -value : value;
}

CLUDA_FUNCTION ${T} bessel_yn_${t}(int n, ${T} x) {
    const bessel_${t}_t b = bessel_${t}(fabs(x));
    const ${T} value = bessel_upwards_${t}(bessel_order_${t}(n), fabs(x), b.y[0], b.y[1]);
    return x < 0 ? sqrt(x) : n < 0 && (n & 1) ? -value : value;
}
