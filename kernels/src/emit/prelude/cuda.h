// The CLUDA vocabulary in CUDA's terms.

#define KERNEL extern "C" __global__
#define WITHIN_KERNEL __device__
#define INLINE __forceinline__
#define REQD_WG_SIZE(x, y, z) __launch_bounds__((x) * (y) * (z))
// Like REQD_WG_SIZE, and also limits the kernel's registers so that `groups` work-groups fit on one
// compute unit.
#define CLUDA_LAUNCH_BOUNDS(size, groups) __launch_bounds__(size, groups)
#define GLOBAL_MEM
#define LOCAL_MEM __shared__
#define LOCAL_MEM_DECL __shared__
#define LOCAL_MEM_ARG
#define LOCAL_BARRIER __syncthreads()
#define CLUDA_FULL_BARRIER __syncthreads()

#define LID_0 threadIdx.x
#define GID_0 blockIdx.x
#define CLUDA_LOCAL_INDEX (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z))

#define COMPLEX_CTR(T) make_##T

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef long long ga_long;
typedef unsigned long long ga_ulong;

#define cluda_rounded(x) ((float)(x))
#define cluda_clz32(x) __clz(x)
#define cluda_clz64(x) __clzll(x)
#define cluda_mul_hi32(a, b) __umulhi(a, b)
#define cluda_mul_hi64(a, b) __umul64hi(a, b)
#define cluda_popcount32(x) __popc(x)
#define cluda_popcount64(x) __popcll(x)
#define cluda_float_bits(x) __float_as_uint(x)
#define cluda_bits_float(x) __uint_as_float(x)
#define cluda_double_bits(x) ((ga_ulong)__double_as_longlong(x))
#define cluda_bits_double(x) __longlong_as_double(x)

#define cluda_atomic_add32(p, x) atomicAdd(p, x)
#define cluda_atomic_add64(p, x) atomicAdd(p, x)
#define cluda_atomic_min32(p, x) atomicMin(p, x)
#define cluda_atomic_exchange32(p, x) atomicExch(p, x)
#define cluda_atomic_exchange64(p, x) atomicExch(p, x)
#define cluda_atomic_cas32(p, expected, x) atomicCAS(p, expected, x)
#define cluda_atomic_cas64(p, expected, x) atomicCAS(p, expected, x)
