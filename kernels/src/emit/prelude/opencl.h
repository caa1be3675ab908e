// The CLUDA vocabulary in OpenCL's terms.

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#ifdef cl_khr_int64_base_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#endif

#define KERNEL __kernel
#define WITHIN_KERNEL
// PoCL 3.1 miscompiles a static function that is given local memory and is not inlined.
#define INLINE __attribute__((always_inline))
#define REQD_WG_SIZE(x, y, z) __attribute__((reqd_work_group_size(x, y, z)))
#define CLUDA_LAUNCH_BOUNDS(size, groups) REQD_WG_SIZE(size, 1, 1)
#define GLOBAL_MEM __global
#define LOCAL_MEM __local
#define LOCAL_MEM_DECL __local
#define LOCAL_MEM_ARG __local
#define LOCAL_BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define CLUDA_FULL_BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

#define LID_0 get_local_id(0)
#define GID_0 get_group_id(0)
#define CLUDA_LOCAL_INDEX \
    (get_local_id(0) + get_local_size(0) * (get_local_id(1) + get_local_size(1) * get_local_id(2)))

#define COMPLEX_CTR(T) (T)

typedef long ga_long;
typedef ulong ga_ulong;

// A conversion to float that is sure to round.
#if CLUDA_ROUNDS_CONVERSIONS
#define cluda_rounded(x) ((float)(x))
#else
// The addition keeps the compiler from cancelling this conversion against a later one back to the wider
// type. The zero is a variable, because the compiler would fold a constant away.
static INLINE float cluda_rounded(float value) {
    float zero = -0.0f;
    return value + zero;
}
#endif

#define cluda_clz32(x) clz((uint)(x))
#define cluda_clz64(x) clz((ulong)(x))
#if CLUDA_UNROLLS
#define cluda_mul_hi32(a, b) mul_hi((uint)(a), (uint)(b))
#else
// On a CPU this is one widening multiplication, where the library's `mul_hi` may take four.
#define cluda_mul_hi32(a, b) (uint)((ulong)(uint)(a) * (uint)(b) >> 32)
#endif
#define cluda_mul_hi64(a, b) mul_hi((ulong)(a), (ulong)(b))
#define cluda_popcount32(x) popcount((uint)(x))
#define cluda_popcount64(x) popcount((ulong)(x))
#define cluda_float_bits(x) as_uint(x)
#define cluda_bits_float(x) as_float(x)
#define cluda_double_bits(x) as_ulong(x)
#define cluda_bits_double(x) as_double(x)

#define cluda_atomic_add32(p, x) atomic_add(p, x)
#define cluda_atomic_add64(p, x) atom_add(p, x)
#define cluda_atomic_min32(p, x) atomic_min(p, x)
#define cluda_atomic_exchange32(p, x) atomic_xchg(p, x)
#define cluda_atomic_exchange64(p, x) atom_xchg(p, x)
#define cluda_atomic_cas32(p, expected, x) atomic_cmpxchg(p, expected, x)
#define cluda_atomic_cas64(p, expected, x) atom_cmpxchg(p, expected, x)
