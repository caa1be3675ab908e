// What OpenCL has built in, and nvcc takes from the host's headers.
// Names
% for name, value in [
    ("E", "2.71828182845904523536"), ("LOG2E", "1.44269504088896340736"), ("LOG10E", "0.43429448190325182765"),
    ("LN2", "0.69314718055994530942"), ("LN10", "2.30258509299404568402"), ("PI", "3.14159265358979323846"),
    ("PI_2", "1.57079632679489661923"), ("PI_4", "0.78539816339744830962"), ("1_PI", "0.31830988618379067154"),
    ("2_PI", "0.63661977236758134308"), ("2_SQRTPI", "1.12837916709551257390"),
    ("SQRT2", "1.41421356237309504880"), ("SQRT1_2", "0.70710678118654752440")]
#define M_${name} ${value}
#define M_${name}_F ${value}f
% endfor
#define INFINITY __int_as_float(0x7f800000)
#define HUGE_VALF __int_as_float(0x7f800000)
#define HUGE_VAL __longlong_as_double(0x7ff0000000000000ll)
#define NAN __int_as_float(0x7fc00000)
#define MAXFLOAT 0x1.fffffep127f
#define FLT_MAX 0x1.fffffep127f
#define FLT_MIN 0x1p-126f
#define FLT_EPSILON 0x1p-23f
#define FLT_MANT_DIG 24
#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_MIN 0x1p-1022
#define DBL_EPSILON 0x1p-52
#define DBL_MANT_DIG 53
#define CHAR_BIT 8
% for name, most, suffix in [("SCHAR", "0x7f", ""), ("SHRT", "0x7fff", ""), ("INT", "0x7fffffff", ""),
                             ("LONG", "0x7fffffffffffffff", "ll"), ("LLONG", "0x7fffffffffffffff", "ll")]
#define ${name}_MAX ${most}${suffix}
#define ${name}_MIN (-${most}${suffix} - 1)
#define U${name | replace("SCHAR", "CHAR")}_MAX ${most | replace("7", "f")}${"u" ~ suffix if most | length > 6 else ""}
% endfor
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long long ulong;
