// OpenCL's functions that CUDA lacks.
#define CLUDA_OVER_PI(x) ((x) / (decltype(x))3.14159265358979323846)
// Names
% for name in ["acos", "asin", "atan"]
#define ${name}pi(x) CLUDA_OVER_PI(${name}(x))
% endfor
#define atan2pi(y, x) CLUDA_OVER_PI(atan2(y, x))
#define mad(x, y, z) fma(x, y, z)
#define pown(x, power) pow(x, power)
#define powr(x, y) pow(x, y)
