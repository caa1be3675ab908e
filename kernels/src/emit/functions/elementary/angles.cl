#define ${m}HALF_PI ${either("1.5707964", "1.5707963267948966")}
#define ${m}HALF_PI_LOW ${either("-4.371139e-08", "6.123233995736766e-17")}

<%# The bits of 2/pi, after a word of zeros. #%>
<%% set two_over_pi =
    "00000000 a2f9836e 4e441529 fc2757d1 f534ddc0 db629599 3c439041 fe5163ab debbc561 b7246e3a 424dd2e0 06492eea
     09d1921c fe1deb1c b129a73e e88235f5 2ebb4484 e99c7026 b45f7e41 3991d639 835339f4 9c845f8b bdf9283b 1ff897ff
     de05980f ef2f118b 5a0a6d1f 6d367ecf 27cb09b7 4f463f66 9e5fea2d 7527bac7 ebe5f17b 3d0739f7 8a5292ea 6bfb5fb1
     1f8d5d08 56033046" | split %%>
% set window, steps = [3, [4, 2, 1]] if is_single else [6, [16, 8, 4, 2, 1]]
// What `quarter_turns` gives for a large `size`, by Payne and Hanek's method. Of the bits of 2/pi, only a window matters:
// earlier ones give whole turns, and later ones too little. Choosing it takes a vector less time than gathering it.
CLUDA_FUNCTION ${T} ${m}many_quarter_turns(${T} size, int* turns) {
    const ${B} bits = cluda_${T}_bits(size), mantissa = (bits | (${B})1 << ${fraction}) & (((${B})2 << ${fraction}) - 1);
    const uint first = (uint)(bits >> ${fraction}) - ${bias + fraction - 30}, shift = first & 31;
    uint <%% for at in range(window + 2 * steps[0]) %%>${", " if at}w${at} = 0x${two_over_pi[at]}<%% endfor %%>;
% for step in steps
    if (first & ${32 * step}) <%% for at in range(window + step) %%>${", " if at}w${at} = w${at + step}<%% endfor %%>;
% endfor
% for at in range(window)
    w${at} = w${at} << shift | w${at + 1} >> 1 >> (31 - shift);
% endfor

    // The product with the mantissa, which has two bits before its point.
    ga_ulong sum = 0;
% for at in range(window) | reverse
    sum = (sum >> 32) + (ga_ulong)w${at} * (uint)mantissa;
    uint p${at} = (uint)sum;
% endfor
% if not is_single
    sum = 0;
%   for at in range(1, window) | reverse
    sum = (sum >> 32) + (ga_ulong)w${at} * (uint)(mantissa >> 32) + p${at - 1};
    p${at - 1} = (uint)sum;
%   endfor
% endif
    *turns = (p0 + (1 << 29)) >> 30;
    const uint flip = (int)(p0 << 2) >> 31;
    ${T} part = 0;
% for at in range(1, window) | reverse if at < 4
    part = (part + (p${at} ^ flip)) * 0x1p-32${f};
% endfor
    part = (part + (int)((p0 ^ flip) & 0x3fffffff)) * 0x1p-30${f};
    part = fma(part, ${m}HALF_PI, part * ${m}HALF_PI_LOW);
    return size < ${infinity} ? (flip ? -part : part) : ${nan};
}

// What is left of an angle that is not negative after the nearest number of quarter turns, whose low bits it gives too.
CLUDA_FUNCTION ${T} ${m}quarter_turns(${T} size, int* turns) {
    if (size > ${either("0x1p17", "0x1p45")}) return ${m}many_quarter_turns(size, turns);
    const ${T} rounded = fma(size, 0.6366197723675814${f}, ${m}ROUNDER), count = rounded - ${m}ROUNDER;
    *turns = cluda_${T}_bits(rounded) & 3;
    return fma(count, -(${either("-1.7151245e-15", "-1.4973849048591698e-33")}), fma(count, -(${m}HALF_PI_LOW), fma(count, -${m}HALF_PI, size)));
}

// The sine of some quarter turns and an angle of up to 0.8.
CLUDA_FUNCTION ${T} ${m}turned_sin(int turns, ${T} angle) {
    const ${T} z = angle * angle;
    // (sin(angle) / angle - 1) / z, and (cos(angle) - 1) / z
${polynomial("odd", "z",
    "-0.16666667 0.008333332 -0.00019839997 2.7238455e-06",
    "-0.16666666666666666 0.008333333333333331 -0.000198412698412641 2.7557319218602575e-06 -2.5052105981350752e-08
     1.6058492556729892e-10 -7.584436884170301e-13")}
${polynomial("even", "z",
    "-0.5 0.04166665 -0.001388749 2.4451196e-05",
    "-0.5 0.04166666666666663 -0.0013888888888879136 2.480158729244238e-05 -2.755731513986505e-07
     2.0875820392919242e-09 -1.1364159788213591e-11")}
    const ${T} value = turns & 1 ? fma(z, even, 1.0${f}) : fma(angle * z, odd, angle);
    return turns & 2 ? -value : value;
}

CLUDA_FUNCTION ${T} ${m}sin(${T} x) {
    int turns;
    const ${T} angle = ${m}quarter_turns(fabs(x), &turns);
    return ${m}turned_sin(turns + (${m}has_sign(x) ? 2 : 0), angle);
}

CLUDA_FUNCTION ${T} ${m}cos(${T} x) {
    int turns;
    const ${T} angle = ${m}quarter_turns(fabs(x), &turns);
    return ${m}turned_sin(turns + 1, angle);
}

CLUDA_FUNCTION ${T} ${m}tan(${T} x) {
    int turns;
    const ${T} angle = ${m}quarter_turns(fabs(x), &turns), value = ${m}turned_sin(turns, angle) / ${m}turned_sin(turns + 1, angle);
    return ${m}has_sign(x) ? -value : value;
}

CLUDA_FUNCTION ${T} ${m}atan2(${T} y, ${T} x) {
    const ${T} across = fabs(x), up = fabs(y);
    const bool is_steep = up > across;
    const ${T} slope = (is_steep ? across : up) / (is_steep ? up : across), z = slope * slope;
    // (atan(slope) / slope - 1) / z
${polynomial("rest", "z",
    "-0.33333334 0.1999995 -0.14284004 0.11088262 -0.08931827 0.070319146 -0.048960514 0.026305001 -0.009144629
     0.0014886919",
    "-0.3333333333333333 0.1999999999999992 -0.14285714285701234 0.11111111110268297 -0.0909090906193528
     0.07692307078827029 -0.06666657934573768 0.05882264416776449 -0.052624922290256754 0.0475808008363782
     -0.04330653843067066 0.03938687540798631 -0.035271331066871275 0.030330719265790475 -0.024191345810140676
     0.017183981722113304 -0.010412153260359203 0.005140912856746915 -0.0019612554271685213 0.0005376839297396209
     -9.371186345052553e-05 7.767624330289851e-06")}
    ${T} angle = up == across ? (up == 0 ? 0 : ${m}HALF_PI / 2) : fma(slope * z, rest, slope);
    angle = is_steep ? (${m}HALF_PI_LOW - angle) + ${m}HALF_PI : angle;
    return copysign(${m}has_sign(x) ? 2 * ${m}HALF_PI - angle : angle, y);
}

CLUDA_FUNCTION ${T} ${m}atan(${T} x) { return ${m}atan2(x, 1); }

CLUDA_FUNCTION ${T} ${m}asin(${T} x) { return ${m}atan2(x, sqrt(fma(-x, x, 1.0${f}))); }

CLUDA_FUNCTION ${T} ${m}acos(${T} x) { return ${m}atan2(sqrt(fma(-x, x, 1.0${f})), x); }
