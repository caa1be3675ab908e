// The commonest names of OpenCL C's library, which stand in for a driver's own header.

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef __SIZE_TYPE__ size_t;

#define CLK_LOCAL_MEM_FENCE 1
#define CLK_GLOBAL_MEM_FENCE 2
#define as_uint(x) __builtin_astype((x), uint)
#define as_ulong(x) __builtin_astype((x), ulong)
#define as_float(x) __builtin_astype((x), float)
#define as_double(x) __builtin_astype((x), double)

#define CLUDA_VECTORS(T) \
    typedef T T##2 __attribute__((ext_vector_type(2))), T##3 __attribute__((ext_vector_type(3))), \
        T##4 __attribute__((ext_vector_type(4))), T##8 __attribute__((ext_vector_type(8))), T##16 __attribute__((ext_vector_type(16)));
CLUDA_VECTORS(char) CLUDA_VECTORS(short) CLUDA_VECTORS(int) CLUDA_VECTORS(long) CLUDA_VECTORS(float)
CLUDA_VECTORS(uchar) CLUDA_VECTORS(ushort) CLUDA_VECTORS(uint) CLUDA_VECTORS(ulong) CLUDA_VECTORS(double)

// The attributes of a declaration's first function go to all the rest, so these two never share one.
#define CLUDA_IMPURE __attribute__((overloadable))
#define CLUDA_PURE __attribute__((overloadable, const))
size_t CLUDA_PURE get_group_id(uint), CLUDA_PURE get_local_id(uint), CLUDA_PURE get_local_size(uint);
void __attribute__((overloadable, convergent)) barrier(uint);
void CLUDA_IMPURE mem_fence(uint);
float CLUDA_IMPURE vload_half(size_t, const half*);
void CLUDA_IMPURE vstore_half_rte(float, size_t, half*);

#define CLUDA_ATOMIC(name, T, ...) T CLUDA_IMPURE name(volatile __global T*, __VA_ARGS__), CLUDA_IMPURE name(volatile __local T*, __VA_ARGS__);
#define CLUDA_INTEGERS(T, atomic) \
    T CLUDA_PURE clz(T), CLUDA_PURE popcount(T), CLUDA_PURE mul_hi(T, T), CLUDA_PURE min(T, T), CLUDA_PURE max(T, T); \
    CLUDA_ATOMIC(atomic##_add, T, T) CLUDA_ATOMIC(atomic##_min, T, T) CLUDA_ATOMIC(atomic##_xchg, T, T) CLUDA_ATOMIC(atomic##_cmpxchg, T, T, T)
CLUDA_INTEGERS(int, atomic) CLUDA_INTEGERS(uint, atomic) CLUDA_INTEGERS(long, atom) CLUDA_INTEGERS(ulong, atom)

#define CLUDA_OF_ONE(name) float CLUDA_PURE name(float); double CLUDA_PURE name(double);
#define CLUDA_OF_TWO(name) float CLUDA_PURE name(float, float); double CLUDA_PURE name(double, double);
CLUDA_OF_ONE(fabs) CLUDA_OF_ONE(sqrt) CLUDA_OF_ONE(rsqrt) CLUDA_OF_ONE(cbrt) CLUDA_OF_ONE(logb)
CLUDA_OF_ONE(floor) CLUDA_OF_ONE(ceil) CLUDA_OF_ONE(trunc) CLUDA_OF_ONE(rint) CLUDA_OF_ONE(round)
CLUDA_OF_ONE(exp) CLUDA_OF_ONE(exp2) CLUDA_OF_ONE(exp10) CLUDA_OF_ONE(expm1)
CLUDA_OF_ONE(log) CLUDA_OF_ONE(log2) CLUDA_OF_ONE(log10) CLUDA_OF_ONE(log1p)
CLUDA_OF_ONE(sin) CLUDA_OF_ONE(cos) CLUDA_OF_ONE(tan) CLUDA_OF_ONE(sinpi) CLUDA_OF_ONE(cospi)
CLUDA_OF_ONE(asin) CLUDA_OF_ONE(acos) CLUDA_OF_ONE(atan) CLUDA_OF_ONE(sinh) CLUDA_OF_ONE(cosh) CLUDA_OF_ONE(tanh)
CLUDA_OF_ONE(asinh) CLUDA_OF_ONE(acosh) CLUDA_OF_ONE(atanh)
CLUDA_OF_ONE(erf) CLUDA_OF_ONE(erfc) CLUDA_OF_ONE(tgamma) CLUDA_OF_ONE(lgamma)
CLUDA_OF_TWO(copysign) CLUDA_OF_TWO(fmod) CLUDA_OF_TWO(fmin) CLUDA_OF_TWO(fmax)
CLUDA_OF_TWO(pow) CLUDA_OF_TWO(hypot) CLUDA_OF_TWO(atan2)
#define CLUDA_FLOATS(T) \
    int CLUDA_PURE isnan(T), CLUDA_PURE isinf(T), CLUDA_PURE isfinite(T); \
    T CLUDA_PURE ldexp(T, int), CLUDA_PURE fma(T, T, T); \
    T CLUDA_IMPURE frexp(T, int*); \
    T##2 CLUDA_PURE fma(T##2, T##2, T##2); T##4 CLUDA_PURE fma(T##4, T##4, T##4); \
    T##8 CLUDA_PURE fma(T##8, T##8, T##8); T##16 CLUDA_PURE fma(T##16, T##16, T##16);
CLUDA_FLOATS(float) CLUDA_FLOATS(double)

// What the factorisations do to vectors that have a matrix in each lane.
#define CLUDA_LANE_FUNCTIONS(T, I) \
    T CLUDA_PURE fabs(T), CLUDA_PURE sqrt(T), CLUDA_PURE rsqrt(T), CLUDA_PURE copysign(T, T); int CLUDA_PURE any(I);
CLUDA_LANE_FUNCTIONS(float4, int4) CLUDA_LANE_FUNCTIONS(float8, int8)
CLUDA_LANE_FUNCTIONS(double2, long2) CLUDA_LANE_FUNCTIONS(double4, long4) CLUDA_LANE_FUNCTIONS(double8, long8)
#line 1
