// Arithmetic for the factorisations, which are each written once for real and complex numbers.
//
// On a CPU, a `real_t` may be a vector with one number of each of LANES matrices. The algorithms therefore choose between
// values with `?:`, which OpenCL applies lane by lane. They branch only on what all the lanes, and all the work-items
// that share barriers, agree on.
% set vector = lanes if lanes > 1 else ""
% set is_double = scalar == "double"

#define LANES ${lanes}
// A matrix's element in global memory, and one real part of it.
typedef ${element} element_t;
typedef ${scalar} scalar_t;
typedef ${scalar}${vector} real_t;
% if lanes > 1
%   set integer = ("long" if is_double else "int") ~ lanes
// What a comparison gives, and an integer that has a real number's bits.
typedef ${integer} mask_t;
typedef ${integer} bits_t;
// An index that differs from one matrix to the next, such as a pivot's row.
typedef real_t whole_t;
typedef union { real_t real; bits_t bits; } real_or_bits_t;
#define TO_BITS(number) ((real_or_bits_t){.real = (number)}.bits)
#define FROM_BITS(integer) ((real_or_bits_t){.bits = (integer)}.real)
#define ANY_LANE any
% else
typedef bool mask_t;
typedef ${"ga_long" if is_double else "int"} bits_t;
typedef int whole_t;
#define TO_BITS (bits_t)cluda_${scalar}_bits
#define FROM_BITS cluda_bits_${scalar}
#define ANY_LANE
% endif

% if is_double
#define EPSILON 0x1p-52
#define LARGEST 0x1.fffffffffffffp1023
// A sum of squares that is at least this has lost nothing that matters to underflow.
#define TINY 0x1p-970
#define FRACTION_BITS 52
#define EXPONENT_BIAS 1023
% else
#define EPSILON 0x1p-23f
#define LARGEST 0x1.fffffep127f
// A sum of squares that is at least this has lost nothing that matters to underflow.
#define TINY 0x1p-103f
#define FRACTION_BITS 23
#define EXPONENT_BIAS 127
% endif
#define ZERO ((real_t)0)
#define ONE ((real_t)1)

% for failure in failures
#define ${failure.name} ${failure.code}
% endfor

// Goes before a loop along a contiguous line of numbers. A CPU makes vectors of it, unless the numbers are vectors already.
% if not is_for_cpu
#define ALONG_LINE UNROLL_BY_4
% elif lanes > 1
#define ALONG_LINE _Pragma("clang loop vectorize(disable) unroll(disable)")
% else
#define ALONG_LINE _Pragma("clang loop vectorize(assume_safety) vectorize_predicate(enable) interleave_count(1)")
% endif

CLUDA_FUNCTION real_t multiply_add(real_t a, real_t b, real_t c) {
% if is_for_cpu
// A call of `fma` is very slow on a CPU that lacks the instruction.
#pragma OPENCL FP_CONTRACT ON
    return a * b + c;
% else
    return fma(a, b, c);
% endif
}

// The reciprocal of the root of a number that is at least TINY.
CLUDA_FUNCTION real_t inverse_root(real_t a) {
#if CLUDA_PTX && ${1 if is_double else 0}
    // One step of the third order takes the estimate's 22 bits to full precision, with none of the library's special cases.
    double estimate;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(estimate) : "d"(a));
    const double error = fma(-a * estimate, estimate, 1.0);
    return fma(fma(error, 0.375, 0.5), error * estimate, estimate);
#else
    return rsqrt(a);
#endif
}

CLUDA_FUNCTION real_t larger(real_t a, real_t b) { return b > a ? b : a; }

// 1 or -1. A zero has a sign too.
CLUDA_FUNCTION real_t sign_of(real_t a) { return copysign(ONE, a); }

// The power of two that brings a magnitude to between 1 and 2, or as near as a normal number can.
CLUDA_FUNCTION real_t inverse_scale(real_t size) {
    const bits_t lowest = 1, highest = 2 * EXPONENT_BIAS - 1, exponent = TO_BITS(size) >> FRACTION_BITS;
    const bits_t clamped = exponent < lowest ? lowest : exponent > highest ? highest : exponent;
    return FROM_BITS((highest + lowest - clamped) << FRACTION_BITS);
}

% if is_complex
%   if lanes > 1
typedef struct { real_t x, y; } number_t;
%   else
typedef element_t number_t;
%   endif

CLUDA_FUNCTION number_t from_parts(real_t re, real_t im) {
    const number_t a = {re, im};
    return a;
}

CLUDA_FUNCTION number_t from_real(real_t a) { return from_parts(a, ZERO); }
CLUDA_FUNCTION real_t real_part(number_t a) { return a.x; }
CLUDA_FUNCTION real_t imaginary_part(number_t a) { return a.y; }
CLUDA_FUNCTION number_t conjugate(number_t a) { return from_parts(a.x, -a.y); }
CLUDA_FUNCTION number_t plus(number_t a, number_t b) { return from_parts(a.x + b.x, a.y + b.y); }
CLUDA_FUNCTION number_t scaled(number_t a, real_t factor) { return from_parts(a.x * factor, a.y * factor); }
CLUDA_FUNCTION number_t either(mask_t is_first, number_t a, number_t b) { return from_parts(is_first ? a.x : b.x, is_first ? a.y : b.y); }
CLUDA_FUNCTION real_t plus_square(real_t sum, number_t a) { return multiply_add(a.x, a.x, multiply_add(a.y, a.y, sum)); }
CLUDA_FUNCTION real_t largest_part(number_t a) { return larger(fabs(a.x), fabs(a.y)); }
// The magnitude by which LAPACK chooses pivots.
CLUDA_FUNCTION real_t rough_size(number_t a) { return fabs(a.x) + fabs(a.y); }
CLUDA_FUNCTION mask_t is_finite(number_t a) { return fabs(a.x) <= LARGEST && fabs(a.y) <= LARGEST; }

CLUDA_FUNCTION number_t times(number_t a, number_t b) {
    return from_parts(multiply_add(a.x, b.x, -a.y * b.y), multiply_add(a.x, b.y, a.y * b.x));
}

CLUDA_FUNCTION number_t plus_product(number_t sum, number_t a, number_t b) {
    return from_parts(multiply_add(a.x, b.x, multiply_add(-a.y, b.y, sum.x)), multiply_add(a.x, b.y, multiply_add(a.y, b.x, sum.y)));
}

CLUDA_FUNCTION number_t plus_multiple(number_t sum, number_t a, real_t factor) {
    return from_parts(multiply_add(a.x, factor, sum.x), multiply_add(a.y, factor, sum.y));
}

CLUDA_FUNCTION number_t negated(number_t a) { return from_parts(-a.x, -a.y); }
// These two need a number whose square neither overflows nor underflows.
CLUDA_FUNCTION number_t reciprocal(number_t a) { return scaled(conjugate(a), ONE / plus_square(ZERO, a)); }
CLUDA_FUNCTION number_t phase_of(number_t a) { return scaled(a, ONE / sqrt(plus_square(ZERO, a))); }
% else
typedef real_t number_t;

CLUDA_FUNCTION number_t from_real(real_t a) { return a; }
CLUDA_FUNCTION real_t real_part(number_t a) { return a; }
CLUDA_FUNCTION real_t imaginary_part(number_t a) { return ZERO; }
CLUDA_FUNCTION number_t conjugate(number_t a) { return a; }
CLUDA_FUNCTION number_t plus(number_t a, number_t b) { return a + b; }
CLUDA_FUNCTION number_t scaled(number_t a, real_t factor) { return a * factor; }
CLUDA_FUNCTION number_t either(mask_t is_first, number_t a, number_t b) { return is_first ? a : b; }
CLUDA_FUNCTION real_t plus_square(real_t sum, number_t a) { return multiply_add(a, a, sum); }
CLUDA_FUNCTION real_t largest_part(number_t a) { return fabs(a); }
CLUDA_FUNCTION real_t rough_size(number_t a) { return fabs(a); }
CLUDA_FUNCTION mask_t is_finite(number_t a) { return fabs(a) <= LARGEST; }
CLUDA_FUNCTION number_t times(number_t a, number_t b) { return a * b; }
CLUDA_FUNCTION number_t plus_product(number_t sum, number_t a, number_t b) { return multiply_add(a, b, sum); }
CLUDA_FUNCTION number_t plus_multiple(number_t sum, number_t a, real_t factor) { return multiply_add(a, factor, sum); }
CLUDA_FUNCTION number_t negated(number_t a) { return -a; }
CLUDA_FUNCTION number_t reciprocal(number_t a) { return ONE / a; }
CLUDA_FUNCTION number_t phase_of(number_t a) { return sign_of(a); }
% endif

CLUDA_FUNCTION number_t minus_product(number_t sum, number_t a, number_t b) { return plus_product(sum, negated(a), b); }

// A number that is ready to divide by many times. `value` is that number times `scale`, so its reciprocal cannot overflow.
typedef struct { number_t value, inverse; real_t scale; } divisor_t;

CLUDA_FUNCTION void prepare_divisor(divisor_t* divisor, number_t value) {
    divisor->scale = inverse_scale(largest_part(value));
    divisor->value = scaled(value, divisor->scale);
% if is_complex or lanes > 1 or not is_double
    divisor->inverse = reciprocal(divisor->value);
% else
    divisor->inverse = cluda_share_of_double(ONE, divisor->value);
% endif
}

// Multiplies by the reciprocal, and corrects that by its remainder, so that an exact quotient comes out exactly.
CLUDA_FUNCTION number_t divided(number_t a, const divisor_t* divisor) {
    const number_t estimate = times(a, divisor->inverse);
    return scaled(plus_product(estimate, minus_product(a, estimate, divisor->value), divisor->inverse), divisor->scale);
}

// A pivot of zero has only zeros under it, and dividing those by 1 leaves them so.
CLUDA_FUNCTION void prepare_pivot(divisor_t* divisor, number_t pivot) {
    prepare_divisor(divisor, either(rough_size(pivot) == ZERO, from_real(ONE), pivot));
}

// Whether a pivot has no correct digit, given the largest term that was subtracted to make it.
CLUDA_FUNCTION mask_t is_cancelled(real_t pivot_size, real_t largest_term) {
    return pivot_size <= EPSILON * largest_term && largest_term <= LARGEST;
}

// A matrix's status is the code of its worst failure, or zero.
CLUDA_FUNCTION real_t failing_if(real_t status, mask_t has_failed, int failure) {
    return larger(status, has_failed ? (real_t)failure : ZERO);
}

// The Householder reflection I - tau v v^H, which takes a vector x to (beta, 0, ..., 0) with beta real. The vector v is
// x with `head` for its first element. It is not normalised, as LAPACK's is, so making it takes no pass over x.
typedef struct { number_t head, tau; real_t beta; } reflector_t;

// `first` is the first element of x, and `tail` is the sum of the squares of the rest. The matrix has been scaled to
// about 1, so a tail that underflows is negligible. The reflection then only negates the first element, which is exact.
CLUDA_FUNCTION void find_reflector(reflector_t* reflector, number_t first, real_t tail) {
    // Adding zero clears a zero's sign, which could otherwise flip a whole column of Q.
    const real_t re = real_part(first) + ZERO, im = imaginary_part(first), others = multiply_add(im, im, tail);
    const mask_t is_trivial = others < TINY;
    const real_t beta = -copysign(sqrt(multiply_add(re, re, others)), re);
    const number_t head = plus(first, from_real(-beta));
    reflector->beta = is_trivial ? -re : beta;
    reflector->head = either(is_trivial, from_real(ONE), head);
    reflector->tau = either(is_trivial, from_real((real_t)2), scaled(reciprocal(head), -ONE / beta));
}

