// A 16-bit float, as a struct so that it cannot be mistaken for an integer.
typedef struct { ushort data; } ga_half;

CLUDA_FUNCTION float ga_half2float(ga_half narrow) {
#if CLUDA_PTX
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(narrow.data));
    return value;
#else
    return vload_half(0, (const half*)&narrow.data);
#endif
}

CLUDA_FUNCTION ga_half ga_float2half(float value) {
    ga_half narrow;
#if CLUDA_PTX
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.data) : "f"(value));
#else
    vstore_half_rte(value, 0, (half*)&narrow.data);
#endif
    return narrow;
}
