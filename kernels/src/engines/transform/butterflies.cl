// Transforms of a few points in registers, of LANES lines at once.

typedef ${scalar_type ~ lanes if lanes > 1 else "scalar_t"} real_t;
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

CLUDA_FUNCTION complex_t pair(real_t x, real_t y) {
    const complex_t a = {x, y};
    return a;
}

CLUDA_FUNCTION complex_t widened(value_t a) { return pair((real_t)a.x, (real_t)a.y); }
CLUDA_FUNCTION complex_t plus(complex_t a, complex_t b) { return pair(a.x + b.x, a.y + b.y); }
CLUDA_FUNCTION complex_t minus(complex_t a, complex_t b) { return pair(a.x - b.x, a.y - b.y); }
CLUDA_FUNCTION complex_t over_i(complex_t a) { return pair(a.y, -a.x); }

CLUDA_FUNCTION complex_t times(complex_t a, complex_t b) {
    return pair(plus_product(a.x * b.x, -a.y, b.y), plus_product(a.x * b.y, a.y, b.x));
}

CLUDA_FUNCTION complex_t plus_multiple(complex_t sum, complex_t a, real_t factor) {
    return pair(plus_product(sum.x, a.x, factor), plus_product(sum.y, a.y, factor));
}

% macro part(butterfly, steps, number)
(real_t)${butterfly.roots[steps % butterfly.size][number]}${literal}<%%- endmacro %%>
% for butterfly in butterflies
%   set size, first = butterfly.size, butterfly.first
CLUDA_FUNCTION void butterfly${size}(complex_t* v) {
%   if size == 2
    const complex_t first = v[0];
    v[0] = plus(first, v[1]);
    v[1] = minus(first, v[1]);
%   elif first == 1
%     set half = range(1, size // 2 + 1)
    // Opposite points share their cosines and sines, and so do opposite frequencies.
    const complex_t first = v[0];
%     for j in half
    const complex_t sum${j} = plus(v[${j}], v[${size - j}]), difference${j} = minus(v[${j}], v[${size - j}]);
    v[0] = plus(v[0], sum${j});
%     endfor
    complex_t even, odd;
%     for k in half
    even = first;
    odd = pair(difference1.x * ${part(butterfly, k, 1)}, difference1.y * ${part(butterfly, k, 1)});
%       for j in half
    even = plus_multiple(even, sum${j}, ${part(butterfly, j * k, 0)});
%         if j > 1
    odd = plus_multiple(odd, difference${j}, ${part(butterfly, j * k, 1)});
%         endif
%       endfor
    v[${k}] = minus(even, over_i(odd));
    v[${size - k}] = plus(even, over_i(odd));
%     endfor
%   else
%     set second = size // first
%     for j in range(second)
    complex_t column${j}[] = {<%% for i in range(first) %%>v[${(i * second + j * (first if butterfly.is_coprime else 1)) % size}], <%% endfor %%>};
    butterfly${first}(column${j});
%       for k in range(1, first) if j and not butterfly.is_coprime
%         if 4 * j * k == size
    column${j}[${k}] = over_i(column${j}[${k}]);
%         else
    column${j}[${k}] = times(column${j}[${k}], pair(${part(butterfly, j * k, 0)}, ${part(butterfly, j * k, 1)}));
%         endif
%       endfor
%     endfor
%     for k in range(first)
    complex_t row${k}[] = {<%% for j in range(second) %%>column${j}[${k}], <%% endfor %%>};
    butterfly${second}(row${k});
%     endfor
%     for k in range(size)
    v[${k}] = row${k % first}[${k % second if butterfly.is_coprime else k // first}];
%     endfor
%   endif
}

%   if butterfly.is_radix
// Multiplies each point by that power of a twiddle, given the first, the second, the fourth and so on.
CLUDA_FUNCTION void twiddle${size}(complex_t* v, const complex_t* doublings) {
%     for bit in range(size) if 2 ** bit < size
%       for rest in range(2 ** bit) if 2 ** bit + rest < size
%         set j = 2 ** bit + rest
    const complex_t power${j} = ${"times(doublings[%d], power%d)" | format(bit, rest) if rest else "doublings[%d]" | format(bit)};
    v[${j}] = times(v[${j}], power${j});
%       endfor
%     endfor
}

%   endif
% endfor
% macro each_doubling(pass)
%   for bit in range(pass.radix) if 2 ** bit < pass.radix
${caller(bit, 2 ** bit * pass.butterflies // pass.done) | trim("\n")}
%   endfor
% endmacro
% for passes in transforms
%   set transform = loop.index0
%   for pass in passes
// One butterfly of a pass. A twist turns each power of its twiddle further, by the same for all of a line.
CLUDA_FUNCTION void pass${transform}_${loop.index0}(PARAMETERS, complex_t* v, uint number, const complex_t* twists) {
%     if pass.done > 1
    const table_t table = twiddles(ARGUMENTS) + ${pass.table} + number % ${pass.done};
    const complex_t doublings[] = {
%       call(bit, steps) each_doubling(pass)
%         set plain = "widened(table[%d])" | format(bit * pass.done)
        ${"times(%s, twists[%d])" | format(plain, bit) if pass.is_twisted else plain},
%       endcall
    };
    twiddle${pass.radix}(v, doublings);
%     elif pass.is_twisted
    twiddle${pass.radix}(v, twists);
%     endif
    butterfly${pass.radix}(v);
}

%   endfor
% endfor
// No radix has more doublings.
#define DOUBLINGS 5

