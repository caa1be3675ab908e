// Native source has no prelude.
#ifndef CLUDA_FUNCTION
#ifdef __CUDACC__
#define CLUDA_FUNCTION __device__ __forceinline__
#else
#define CLUDA_FUNCTION static inline
#endif
#endif
