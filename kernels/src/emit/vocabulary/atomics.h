// Atomic operations, which return the old value. A name ends in a letter for the type (i, I: 32-bit
// signed and unsigned; l, L: 64-bit; f: float; d: double; e: half) and one for the memory (g: global;
// l: local). Those of 64 bits need CLUDA_ATOMICS64.

#define CLUDA_INTEGER_ATOMICS(suffix, SPACE, T, U, bits) \
    CLUDA_FUNCTION T atom_add_##suffix(SPACE volatile T* at, T value) { \
        return cluda_atomic_add##bits((SPACE U*)at, (U)value); \
    } \
    CLUDA_FUNCTION T atom_xchg_##suffix(SPACE volatile T* at, T value) { \
        return cluda_atomic_exchange##bits((SPACE U*)at, (U)value); \
    } \
    CLUDA_FUNCTION T atom_cmpxchg_##suffix(SPACE volatile T* at, T expected, T value) { \
        return cluda_atomic_cas##bits((SPACE U*)at, (U)expected, (U)value); \
    }

// A float addition by a loop of compare-and-swap. The first guess is zero, since a plain read would race with other
// work-items' writes.
#define CLUDA_ADD_BY_RETRYING(suffix, SPACE, T, U, bits) \
    CLUDA_FUNCTION T atom_add_##suffix(SPACE volatile T* at, T value) { \
        U guess, found = 0; \
        do { \
            guess = found; \
            const U sum = cluda_##T##_bits(cluda_bits_##T(guess) + value); \
            found = cluda_atomic_cas##bits((SPACE U*)at, guess, sum); \
        } while (found != guess); \
        return cluda_bits_##T(found); \
    }

#ifdef __CUDACC__
#define CLUDA_FLOAT_ADD(suffix, SPACE, T, U, bits, space, reg) \
    CLUDA_FUNCTION T atom_add_##suffix(volatile T* at, T value) { return atomicAdd((T*)at, value); }
#elif CLUDA_PTX >= 60
#define CLUDA_FLOAT_ADD(suffix, SPACE, T, U, bits, space, reg) \
    CLUDA_FUNCTION T atom_add_##suffix(SPACE volatile T* at, T value) { \
        asm volatile("atom." space ".add.f" #bits " %0, [%1], %0;" : "+" reg(value) : "l"(at) : "memory"); \
        return value; \
    }
#else
#define CLUDA_FLOAT_ADD(suffix, SPACE, T, U, bits, space, reg) CLUDA_ADD_BY_RETRYING(suffix, SPACE, T, U, bits)
#endif

#define CLUDA_FLOAT_ATOMICS(suffix, SPACE, T, U, bits, space, reg) \
    CLUDA_FLOAT_ADD(suffix, SPACE, T, U, bits, space, reg) \
    CLUDA_FUNCTION T atom_xchg_##suffix(SPACE volatile T* at, T value) { \
        return cluda_bits_##T(cluda_atomic_exchange##bits((SPACE U*)at, cluda_##T##_bits(value))); \
    }

CLUDA_INTEGER_ATOMICS(ig, GLOBAL_MEM, int, uint, 32)
CLUDA_INTEGER_ATOMICS(il, LOCAL_MEM_ARG, int, uint, 32)
CLUDA_INTEGER_ATOMICS(Ig, GLOBAL_MEM, uint, uint, 32)
CLUDA_INTEGER_ATOMICS(Il, LOCAL_MEM_ARG, uint, uint, 32)
CLUDA_FLOAT_ATOMICS(fg, GLOBAL_MEM, float, uint, 32, "global", "f")
CLUDA_FLOAT_ATOMICS(fl, LOCAL_MEM_ARG, float, uint, 32, "shared", "f")
#if CLUDA_ATOMICS64
CLUDA_INTEGER_ATOMICS(lg, GLOBAL_MEM, ga_long, ga_ulong, 64)
CLUDA_INTEGER_ATOMICS(ll, LOCAL_MEM_ARG, ga_long, ga_ulong, 64)
CLUDA_INTEGER_ATOMICS(Lg, GLOBAL_MEM, ga_ulong, ga_ulong, 64)
CLUDA_INTEGER_ATOMICS(Ll, LOCAL_MEM_ARG, ga_ulong, ga_ulong, 64)
#if CLUDA_FP64
// Maxwell has an atomic addition of floats, but none of doubles.
#if CLUDA_PTX < 60
#undef CLUDA_FLOAT_ADD
#define CLUDA_FLOAT_ADD(suffix, SPACE, T, U, bits, space, reg) CLUDA_ADD_BY_RETRYING(suffix, SPACE, T, U, bits)
#endif
CLUDA_FLOAT_ATOMICS(dg, GLOBAL_MEM, double, ga_ulong, 64, "global", "d")
CLUDA_FLOAT_ATOMICS(dl, LOCAL_MEM_ARG, double, ga_ulong, 64, "shared", "d")
#endif
#endif

// A half is changed within the word that holds it.
#define CLUDA_HALF_ATOMIC(name, SPACE, result) \
    CLUDA_FUNCTION ga_half name(SPACE volatile ga_half* at, ga_half value) { \
        const int upper = (size_t)at >> 1 & 1, shift = 16 * upper; \
        ga_half old; \
        uint guess, found = 0; \
        do { \
            guess = found; \
            old.data = guess >> shift; \
            const uint word = (guess & 0xffff0000u >> shift) | (uint)(result).data << shift; \
            found = cluda_atomic_cas32((SPACE uint*)(at - upper), guess, word); \
        } while (found != guess); \
        return old; \
    }

CLUDA_HALF_ATOMIC(atom_add_eg, GLOBAL_MEM, ga_float2half(ga_half2float(old) + ga_half2float(value)))
CLUDA_HALF_ATOMIC(atom_add_el, LOCAL_MEM_ARG, ga_float2half(ga_half2float(old) + ga_half2float(value)))
CLUDA_HALF_ATOMIC(atom_xchg_eg, GLOBAL_MEM, value)
CLUDA_HALF_ATOMIC(atom_xchg_el, LOCAL_MEM_ARG, value)
