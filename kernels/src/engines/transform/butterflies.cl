// Complex arithmetic, and butterflies: `butterflyN` replaces N points in registers with their transform.

// A complex number of each of LANES lines. With several lanes, each part is a vector.
% if lanes > 1
typedef ${scalar_type}${lanes} real_t;
% else
typedef scalar_t real_t;
% endif
typedef struct { real_t x, y; } complex_t;

CLUDA_FUNCTION real_t plus_product(real_t sum, real_t a, real_t b) {
% if group_size == 1
#ifdef __OPENCL_VERSION__
// A call of `fma` is very slow on a CPU that lacks the instruction.
#pragma OPENCL FP_CONTRACT ON
#endif
    return sum + a * b;
% else
    return fma(a, b, sum);
% endif
}

CLUDA_FUNCTION complex_t complex_of(real_t x, real_t y) {
    const complex_t a = {x, y};
    return a;
}

CLUDA_FUNCTION complex_t to_complex(value_t a) { return complex_of((real_t)a.x, (real_t)a.y); }
CLUDA_FUNCTION complex_t plus(complex_t a, complex_t b) { return complex_of(a.x + b.x, a.y + b.y); }
CLUDA_FUNCTION complex_t minus(complex_t a, complex_t b) { return complex_of(a.x - b.x, a.y - b.y); }
CLUDA_FUNCTION complex_t times_minus_i(complex_t a) { return complex_of(a.y, -a.x); }

CLUDA_FUNCTION complex_t times(complex_t a, complex_t b) {
    return complex_of(plus_product(a.x * b.x, -a.y, b.y), plus_product(a.x * b.y, a.y, b.x));
}

CLUDA_FUNCTION complex_t plus_multiple(complex_t sum, complex_t a, real_t factor) {
    return complex_of(plus_product(sum.x, a.x, factor), plus_product(sum.y, a.y, factor));
}

% for butterfly in butterflies
%   set size, height, width = butterfly.size, butterfly.height, butterfly.width
CLUDA_FUNCTION void butterfly${size}(complex_t* v) {
%   if size == 2
    const complex_t first = v[0];
    v[0] = plus(first, v[1]);
    v[1] = minus(first, v[1]);
%   elif butterfly.algorithm == "direct"
%     set half = range(1, size // 2 + 1)
    // The sums of the definition, for an odd prime. Points j and -j have conjugate twiddles, so their sum takes the
    // real part and their difference the imaginary part. Frequencies k and -k are then `even ± i * odd`.
    const complex_t first = v[0];
%     for j in half
    const complex_t sum${j} = plus(v[${j}], v[${size - j}]), difference${j} = minus(v[${j}], v[${size - j}]);
    v[0] = plus(v[0], sum${j});
%     endfor
    complex_t even, odd;
%     for k in half
%       set w = butterfly.twiddles[k]
    odd = complex_of(difference1.x * (real_t)${w.im}${f}, difference1.y * (real_t)${w.im}${f});
    even = plus_multiple(first, sum1, (real_t)${w.re}${f});
%       for j in half if j > 1
%         set w = butterfly.twiddles[j * k % size]
    even = plus_multiple(even, sum${j}, (real_t)${w.re}${f});
    odd = plus_multiple(odd, difference${j}, (real_t)${w.im}${f});
%       endfor
    v[${k}] = minus(even, times_minus_i(odd));
    v[${size - k}] = plus(even, times_minus_i(odd));
%     endfor
%   elif butterfly.algorithm == "good_thomas"
    // Good-Thomas, on a ${height} x ${width} matrix: transform the columns, and then the rows. The sides are coprime, so
    // indices that wrap round take the place of twiddles.
%     for j in range(width)
    complex_t column${j}[] = {<%% for i in range(height) %%>v[${(i * width + j * height) % size}], <%% endfor %%>};
    butterfly${height}(column${j});
%     endfor
%     for i in range(height)
    complex_t row${i}[] = {<%% for j in range(width) %%>column${j}[${i}], <%% endfor %%>};
    butterfly${width}(row${i});
%     endfor
%     for k in range(size)
    v[${k}] = row${k % height}[${k % width}];
%     endfor
%   else
    // Cooley-Tukey, on a ${height} x ${width} matrix: transform the columns, twiddle, transform the rows, and transpose.
%     for j in range(width)
    complex_t column${j}[] = {<%% for i in range(height) %%>v[${i * width + j}], <%% endfor %%>};
    butterfly${height}(column${j});
%       for i in range(height) if i * j > 0
%         if 4 * i * j == size
    column${j}[${i}] = times_minus_i(column${j}[${i}]);
%         else
%           set w = butterfly.twiddles[i * j]
    column${j}[${i}] = times(column${j}[${i}], complex_of((real_t)${w.re}${f}, (real_t)${w.im}${f}));
%         endif
%       endfor
%     endfor
%     for i in range(height)
    complex_t row${i}[] = {<%% for j in range(width) %%>column${j}[${i}], <%% endfor %%>};
    butterfly${width}(row${i});
%     endfor
%     for k in range(size)
    v[${k}] = row${k % height}[${k // height}];
%     endfor
%   endif
}

% endfor
