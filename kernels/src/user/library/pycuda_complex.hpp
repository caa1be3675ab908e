#define ROLLED
namespace cluda_complex {
% set m = ""
% for R, T, t, f in [("float", "float2", "c32", "f"), ("double", "double2", "c64", "")]
%   include "functions/complex.cl"

%   for name in ["sqrt", "exp", "log", "sinh", "cosh", "tanh"]
CLUDA_FUNCTION ${T} ${name}_of(${T} a) { return ${name}_${t}(a); }
%   endfor
%   for name in ["mul", "div", "pow"]
CLUDA_FUNCTION ${T} ${name}_of(${T} a, ${T} b) { return ${name}_${t}(a, b); }
%   endfor
CLUDA_FUNCTION ${T} pair(${R} re, ${R} im) { return make_${t}(re, im); }

% endfor
}
#undef ROLLED

// The class that PyCUDA's kernels use, which is like the standard library's.
namespace cluda_pycuda {

template <class T> struct __align__(2 * sizeof(T)) complex {
    typedef T value_type;
    T _M_re, _M_im;

    __device__ complex(T re = 0, T im = 0) : _M_re(re), _M_im(im) {}
    template <class U> __device__ complex(const complex<U>& a) : _M_re(a._M_re), _M_im(a._M_im) {}

    __device__ T real() const volatile { return _M_re; }
    __device__ T imag() const volatile { return _M_im; }
    __device__ void real(T re) { _M_re = re; }
    __device__ void imag(T im) { _M_im = im; }
% for op in "+-*/"
    template <class U> __device__ complex& operator${op}=(const U& b) { return *this = *this ${op} b; }
% endfor
};

// A real operand is not deduced, so that a literal of any type will do.
#define CLUDA_REAL typename complex<T>::value_type
#define CLUDA_GENERIC template <class T> CLUDA_FUNCTION

template <class T> CLUDA_FUNCTION auto pair(complex<T> a) { return cluda_complex::pair(a._M_re, a._M_im); }
template <class V> CLUDA_FUNCTION auto unpair(V a) { return complex<decltype(a.x)>(a.x, a.y); }

CLUDA_GENERIC T real(complex<T> a) { return a._M_re; }
CLUDA_GENERIC T imag(complex<T> a) { return a._M_im; }
CLUDA_GENERIC T abs(complex<T> a) { return ::hypot(a._M_re, a._M_im); }
CLUDA_GENERIC T arg(complex<T> a) { return ::atan2(a._M_im, a._M_re); }
CLUDA_GENERIC T norm(complex<T> a) { return a._M_re * a._M_re + a._M_im * a._M_im; }
CLUDA_GENERIC complex<T> conj(complex<T> a) { return complex<T>(a._M_re, -a._M_im); }
CLUDA_GENERIC complex<T> polar(T size, CLUDA_REAL angle = 0) { return complex<T>(size * ::cos(angle), size * ::sin(angle)); }

CLUDA_GENERIC complex<T> operator+(complex<T> a) { return a; }
CLUDA_GENERIC complex<T> operator-(complex<T> a) { return complex<T>(-a._M_re, -a._M_im); }
% for op in "+-"
CLUDA_GENERIC complex<T> operator${op}(complex<T> a, complex<T> b) { return complex<T>(a._M_re ${op} b._M_re, a._M_im ${op} b._M_im); }
CLUDA_GENERIC complex<T> operator${op}(complex<T> a, CLUDA_REAL b) { return complex<T>(a._M_re ${op} b, a._M_im); }
CLUDA_GENERIC complex<T> operator${op}(CLUDA_REAL a, complex<T> b) { return complex<T>(a ${op} b._M_re, ${op}b._M_im); }
% endfor
% for op in "*/"
CLUDA_GENERIC complex<T> operator${op}(complex<T> a, CLUDA_REAL b) { return complex<T>(a._M_re ${op} b, a._M_im ${op} b); }
% endfor
% for name, own in [("operator*", "mul"), ("operator/", "div"), ("pow", "pow")]
CLUDA_GENERIC complex<T> ${name}(complex<T> a, complex<T> b) { return unpair(cluda_complex::${own}_of(pair(a), pair(b))); }
% endfor
CLUDA_GENERIC complex<T> operator*(CLUDA_REAL a, complex<T> b) { return b * a; }
CLUDA_GENERIC complex<T> operator/(CLUDA_REAL a, complex<T> b) { return complex<T>(a) / b; }
CLUDA_GENERIC complex<T> pow(complex<T> a, CLUDA_REAL b) { return pow(a, complex<T>(b)); }
CLUDA_GENERIC complex<T> pow(CLUDA_REAL a, complex<T> b) { return pow(complex<T>(a), b); }

CLUDA_GENERIC bool operator==(complex<T> a, complex<T> b) { return a._M_re == b._M_re && a._M_im == b._M_im; }
CLUDA_GENERIC bool operator==(complex<T> a, CLUDA_REAL b) { return a == complex<T>(b); }
CLUDA_GENERIC bool operator==(CLUDA_REAL a, complex<T> b) { return b == a; }
CLUDA_GENERIC bool operator!=(complex<T> a, complex<T> b) { return !(a == b); }
CLUDA_GENERIC bool operator!=(complex<T> a, CLUDA_REAL b) { return !(a == b); }
CLUDA_GENERIC bool operator!=(CLUDA_REAL a, complex<T> b) { return !(a == b); }

% for name in ["sqrt", "exp", "log", "sinh", "cosh", "tanh"]
CLUDA_GENERIC complex<T> ${name}(complex<T> a) { return unpair(cluda_complex::${name}_of(pair(a))); }
% endfor
CLUDA_GENERIC complex<T> log10(complex<T> a) { return log(a) * 0.43429448190325182765; }

// The circular functions are the hyperbolic ones, a quarter turn away.
CLUDA_GENERIC complex<T> times_i(complex<T> a) { return complex<T>(-a._M_im, a._M_re); }
CLUDA_GENERIC complex<T> sin(complex<T> a) { return -times_i(sinh(times_i(a))); }
CLUDA_GENERIC complex<T> cos(complex<T> a) { return cosh(times_i(a)); }
CLUDA_GENERIC complex<T> tan(complex<T> a) { return -times_i(tanh(times_i(a))); }

}
// Names
namespace pycuda { using namespace cluda_pycuda; }
