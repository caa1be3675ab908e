//! The element types that each operation takes and gives.
//!
//! A row has the operation, its name for errors, the class of its first operand, what the others must be, its results'
//! types, and any function that computes it.

use super::classes::Class;
use cluda_kernels::ir::{Function, Type};

/// The types that an operand after the first can have.
#[derive(Clone, Copy)]
pub(super) enum Operand {
    /// The first operand's type.
    Same,
    /// The type of the first operand's parts if it is complex, and otherwise its own type.
    Parts,
    /// The second operand's type.
    Second,
    Only(Type),
    Any(Class),
}

/// The type of a result.
#[derive(Clone, Copy)]
pub(super) enum Output {
    /// The first operand's type.
    Same,
    /// The type of the first operand's parts if it is complex, and otherwise its own type.
    Parts,
    /// The complex type of the first operand's precision.
    Complex,
    /// The second operand's type.
    Second,
    Only(Type),
}

pub(super) struct Row {
    /// The method or the operator, as users write it.
    pub(super) name: &'static str,
    pub(super) first: Class,
    /// The other operands, with their names.
    pub(super) others: &'static [(&'static str, Operand)],
    pub(super) results: &'static [Output],
    /// The function that computes an elementwise operation, if one does all of it.
    pub(super) function: Option<Function>,
}

macro_rules! operations {
    ($($variant:ident $name:literal ($first:ident $(, $other:ident: $operand:expr)*) -> [$($result:expr),*] $(= $function:ident)?;)*) => {
        /// An operation on arrays, as far as its element types go. Its `_axis`, `_into` and `_with` forms share it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs)]
        pub enum Operation { $($variant),* }

        pub(super) const ROWS: &[Row] = &[$(Row {
            name: $name,
            first: Class::$first,
            others: &[$((stringify!($other), { #[allow(unused_imports)] use {Class::*, Operand::*, Type::*}; $operand })),*],
            results: &[$({ #[allow(unused_imports)] use {Output::*, Type::*}; $result }),*],
            function: operations!(@function $($function)?),
        }),*];

        impl Operation {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];
        }
    };
    (@function) => { None };
    (@function $function:ident) => { Some(Function::$function) };
}

operations! {
    // Operators.
    Add "+" (Number, right: Same) -> [Same] = Add;
    Sub "-" (Number, right: Same) -> [Same] = Sub;
    Mul "*" (Number, right: Same) -> [Same] = Mul;
    Div "/" (Number, right: Same) -> [Same] = Div;
    Rem "%" (Real, right: Same) -> [Same] = Rem;
    Neg "-" (Number) -> [Same] = Neg;
    And "&" (Bits, right: Same) -> [Same] = And;
    Or "|" (Bits, right: Same) -> [Same] = Or;
    Xor "^" (Bits, right: Same) -> [Same] = Xor;
    Not "!" (Bits) -> [Same] = Not;
    Shl "<<" (Integer, right: Same) -> [Same] = Shl;
    Shr ">>" (Integer, right: Same) -> [Same] = Shr;

    // Elementwise functions.
    Eq "eq" (Scalar, other: Same) -> [Only(Bool)] = Eq;
    Ne "ne" (Scalar, other: Same) -> [Only(Bool)] = Ne;
    Lt "lt" (Ordered, other: Same) -> [Only(Bool)] = Lt;
    Le "le" (Ordered, other: Same) -> [Only(Bool)] = Le;
    Gt "gt" (Ordered, other: Same) -> [Only(Bool)] = Gt;
    Ge "ge" (Ordered, other: Same) -> [Only(Bool)] = Ge;
    Maximum "maximum" (Ordered, other: Same) -> [Same] = Maximum;
    Minimum "minimum" (Ordered, other: Same) -> [Same] = Minimum;
    Abs "abs" (Number) -> [Parts] = Abs;
    Re "re" (Number) -> [Parts] = Re;
    Im "im" (Number) -> [Parts] = Im;
    Conj "conj" (Number) -> [Same] = Conj;
    Sign "sign" (Real) -> [Same] = Sign;
    FloorDiv "floor_div" (Real, divisor: Same) -> [Same] = FloorDiv;
    Modulo "modulo" (Real, divisor: Same) -> [Same] = Modulo;
    Fmod "fmod" (Real, divisor: Same) -> [Same] = Rem;
    MulAdd "mul_add" (Real, factor: Same, term: Same) -> [Same] = MulAdd;
    CountOnes "count_ones" (Integer) -> [Only(U32)] = CountOnes;
    Sqrt "sqrt" (Inexact) -> [Same] = Sqrt;
    AbsSquared "norm_sqr" (Inexact) -> [Parts] = AbsSquared;
    Exp "exp" (Inexact) -> [Same] = Exp;
    Log "log" (Inexact) -> [Same] = Log;
    Sin "sin" (Inexact) -> [Same] = Sin;
    Cos "cos" (Inexact) -> [Same] = Cos;
    Tan "tan" (Inexact) -> [Same] = Tan;
    Sinh "sinh" (Inexact) -> [Same] = Sinh;
    Cosh "cosh" (Inexact) -> [Same] = Cosh;
    Tanh "tanh" (Inexact) -> [Same] = Tanh;
    Expm1 "expm1" (Inexact) -> [Same] = Expm1;
    Log2 "log2" (Inexact) -> [Same] = Log2;
    Log10 "log10" (Inexact) -> [Same] = Log10;
    Log1p "log1p" (Inexact) -> [Same] = Log1p;
    Asin "asin" (Inexact) -> [Same] = Asin;
    Acos "acos" (Inexact) -> [Same] = Acos;
    Atan "atan" (Inexact) -> [Same] = Atan;
    Asinh "asinh" (Inexact) -> [Same] = Asinh;
    Acosh "acosh" (Inexact) -> [Same] = Acosh;
    Atanh "atanh" (Inexact) -> [Same] = Atanh;
    Angle "angle" (Inexact) -> [Parts] = Angle;
    IsNan "is_nan" (Inexact) -> [Only(Bool)] = IsNan;
    IsInfinite "is_infinite" (Inexact) -> [Only(Bool)] = IsInfinite;
    IsFinite "is_finite" (Inexact) -> [Only(Bool)] = IsFinite;
    Rsqrt "rsqrt" (Float) -> [Same] = Rsqrt;
    Sigmoid "sigmoid" (Float) -> [Same] = Sigmoid;
    LogAddExp "logaddexp" (Float, other: Same) -> [Same] = LogAddExp;
    Cbrt "cbrt" (Float) -> [Same] = Cbrt;
    Hypot "hypot" (Float, other: Same) -> [Same] = Hypot;
    Exp2 "exp2" (Float) -> [Same] = Exp2;
    Exp10 "exp10" (Float) -> [Same] = Exp10;
    Atan2 "atan2" (Float, x: Same) -> [Same] = Atan2;
    SinPi "sinpi" (Float) -> [Same] = SinPi;
    CosPi "cospi" (Float) -> [Same] = CosPi;
    TanPi "tanpi" (Float) -> [Same] = TanPi;
    AsinPi "asinpi" (Float) -> [Same] = AsinPi;
    AcosPi "acospi" (Float) -> [Same] = AcosPi;
    AtanPi "atanpi" (Float) -> [Same] = AtanPi;
    Atan2Pi "atan2pi" (Float, x: Same) -> [Same] = Atan2Pi;
    Erf "erf" (Float) -> [Same] = Erf;
    Erfc "erfc" (Float) -> [Same] = Erfc;
    Gamma "gamma" (Float) -> [Same] = Gamma;
    LogGamma "lgamma" (Float) -> [Same] = LogGamma;
    BesselJ0 "j0" (Float) -> [Same] = BesselJ0;
    BesselJ1 "j1" (Float) -> [Same] = BesselJ1;
    BesselJ "jn" (Float, order: Only(I32)) -> [Same] = BesselJ;
    BesselY0 "y0" (Float) -> [Same] = BesselY0;
    BesselY1 "y1" (Float) -> [Same] = BesselY1;
    BesselY "yn" (Float, order: Only(I32)) -> [Same] = BesselY;
    Floor "floor" (Float) -> [Same] = Floor;
    Ceil "ceil" (Float) -> [Same] = Ceil;
    Trunc "trunc" (Float) -> [Same] = Trunc;
    RoundTiesEven "round" (Float) -> [Same] = RoundTiesEven;
    RoundTiesAway "round_ties_away" (Float) -> [Same] = RoundTiesAway;
    CopySign "copysign" (Float, sign: Same) -> [Same] = CopySign;
    Ldexp "ldexp" (Float, exponent: Only(I32)) -> [Same] = Ldexp;
    Logb "logb" (Float) -> [Same] = Logb;
    Ilogb "ilogb" (Float) -> [Only(I32)] = Ilogb;
    IfElse "if_else" (Mask, yes: Any(Element), no: Second) -> [Second] = Select;
    WithIm "with_im" (WideFloat, im: Same) -> [Complex] = Complex;

    // Elementwise operations that are made of several functions. A cast's second operand is only a type.
    Cast "cast" (Scalar, to: Any(Scalar)) -> [Second];
    Square "square" (Number) -> [Same];
    Clamp "clamp" (Ordered, low: Same, high: Same) -> [Same];
    Pow "pow" (Number, exponent: Same) -> [Same];
    Powi "powi" (Number) -> [Same];
    Scale "scale" (Inexact, factor: Parts) -> [Same];
    Unscale "unscale" (Inexact, divisor: Parts) -> [Same];
    Cis "cis" (WideFloat) -> [Complex];
    Frexp "frexp" (Float) -> [Same, Only(I32)];
    Modf "modf" (Float) -> [Same, Same];
    IsClose "is_close" (Inexact, other: Same, relative: Parts, absolute: Parts) -> [Only(Bool)];

    // Constructors, whose first operand may be only a type.
    Ones "ones" (Scalar) -> [Same];
    Eye "eye" (Scalar) -> [Same];
    Arange "arange" (Real, end: Same) -> [Same];
    Linspace "linspace" (Float) -> [Same];
    Frequencies "fftfreq" (Float) -> [Same];
    Coordinate "coordinate" (Real) -> [Same];
    Uniform "uniform" (Float) -> [Same];
    Normal "normal" (Float) -> [Same];
    Exponential "exponential" (Float) -> [Same];
    Integers "integers" (Integer, start: Same, end: Same) -> [Same];

    // Reductions.
    Sum "sum" (Number) -> [Same];
    Product "prod" (Number) -> [Same];
    Min "min" (Ordered) -> [Same];
    Max "max" (Ordered) -> [Same];
    ArgMin "argmin" (Ordered) -> [Only(U64)];
    ArgMax "argmax" (Ordered) -> [Only(U64)];
    Any "any" (Mask) -> [Only(Bool)];
    All "all" (Mask) -> [Only(Bool)];
    Count "count_nonzero" (Scalar) -> [Only(U64)];
    Mean "mean" (Inexact) -> [Same];
    Variance "var" (Inexact) -> [Parts];
    Deviation "std" (Inexact) -> [Parts];
    Norm "norm" (Inexact) -> [Parts];
    NanSum "nansum" (Inexact) -> [Same];
    NanMean "nanmean" (Inexact) -> [Same];
    NanMin "nanmin" (Float) -> [Same];
    NanMax "nanmax" (Float) -> [Same];
    NanArgMin "nanargmin" (Float) -> [Only(U64)];
    NanArgMax "nanargmax" (Float) -> [Only(U64)];
    NanVariance "nanvar" (Inexact) -> [Parts];
    NanDeviation "nanstd" (Inexact) -> [Parts];
    Softmax "softmax" (Float) -> [Same];
    LogSoftmax "log_softmax" (Float) -> [Same];
    LogSumExp "logsumexp" (Float) -> [Same];
    Median "median" (Float) -> [Same];
    NanMedian "nanmedian" (Float) -> [Same];
    Quantile "quantile" (Float) -> [Same];

    // Scans.
    CumSum "cumsum" (Number) -> [Same];
    CumProd "cumprod" (Number) -> [Same];
    CumMin "cummin" (Ordered) -> [Same];
    CumMax "cummax" (Ordered) -> [Same];

    // Folds by a closure. `value` is what the closure gives, or the neutral value.
    Fold "reduce_with" (Element, value: Same) -> [Same];

    // Products, transforms and convolutions.
    Dot "dot" (Number, other: Same) -> [Same];
    Matmul "matmul" (Number, other: Same) -> [Same];
    Tensordot "tensordot" (Number, other: Same) -> [Same];
    Conv "conv" (Number, filters: Same) -> [Same];
    Einsum "einsum" (Number, operands: Same) -> [Same];
    Trace "trace" (Number) -> [Same];
    Outer "outer" (Number, b: Same) -> [Same];
    Cross "cross" (Number, b: Same) -> [Same];
    Kron "kron" (Number, b: Same) -> [Same];
    Cholesky "cholesky" (WideInexact) -> [Same];
    Lu "lu" (WideInexact) -> [Same, Only(U32)];
    Qr "qr" (WideInexact) -> [Same, Same];
    Solve "solve" (WideInexact, b: Same) -> [Same];
    SolveTriangular "solve_triangular" (WideInexact, b: Same) -> [Same];
    SolveTridiagonal "solve_tridiagonal" (WideInexact, diagonal: Same, above: Same, b: Same) -> [Same];
    Inv "inv" (WideInexact) -> [Same];
    Det "det" (WideInexact) -> [Same];
    Slogdet "slogdet" (WideInexact) -> [Same, Parts];
    Eigh "eigh" (WideInexact) -> [Parts, Same];
    Eigvalsh "eigvalsh" (WideInexact) -> [Parts];
    Svd "svd" (WideInexact) -> [Same, Parts, Same];
    Svdvals "svdvals" (WideInexact) -> [Parts];
    Lstsq "lstsq" (WideInexact, b: Same) -> [Same];
    Pinv "pinv" (WideInexact) -> [Same];
    MatrixRank "matrix_rank" (WideInexact) -> [Only(U64)];
    MatrixNorm "matrix_norm" (WideInexact) -> [Parts];
    MatrixPower "matrix_power" (Number) -> [Same];
    Fft "fft" (WideInexact) -> [Complex];
    Ifft "ifft" (WideInexact) -> [Complex];
    Rfft "rfft" (WideFloat) -> [Complex];
    Irfft "irfft" (WideInexact) -> [Parts];
    Convolve "convolve" (Number, filter: Same) -> [Same];
    Correlate "correlate" (Number, filter: Same) -> [Same];

    // Gathers. `boundary` is the constant beyond the ends of an axis, if there is one.
    Take "take" (Element, indices: Any(Integer), boundary: Same) -> [Same];
    TakeAlong "take_along" (Element, indices: Any(Integer), boundary: Same) -> [Same];
    Shift "shift" (Element, boundary: Same) -> [Same];
    Pad "pad" (Element, boundary: Same) -> [Same];
    Diff "diff" (Number) -> [Same];
    Repeat "repeat" (Element, counts: Any(Integer)) -> [Same];
    Interp "interp" (Float, xs: Same, ys: Same) -> [Same];

    // Writes, whose first operand is the destination.
    Assign "assign" (Element, value: Same) -> [];
    AssignWhere "assign_where" (Element, mask: Only(Bool), value: Same) -> [];
    Put "put" (Element, indices: Any(Integer), values: Same) -> [];
    ScatterAdd "scatter_add" (Number, indices: Any(Integer), values: Same) -> [];
    ScatterMin "scatter_min" (Ordered, indices: Any(Integer), values: Same) -> [];
    ScatterMax "scatter_max" (Ordered, indices: Any(Integer), values: Same) -> [];

    // Joins, whose first part is checked with each of the others.
    Concatenate "concatenate" (Element, parts: Same) -> [Same];

    // Selections.
    Filter "filter" (Element, keep: Only(Bool)) -> [Same];
    Partition "partition" (Element, first: Only(Bool)) -> [Same, Only(U64)];
    Compress "compress" (Element, keep: Only(Bool)) -> [Same];
    Nonzero "nonzero" (Scalar) -> [Only(U64)];
    Unique "unique" (Scalar) -> [Same];

    // Segments. Their scans and reductions have the rows of those.
    Segmented "segmented" (Element, starts: Only(Bool)) -> [Same];
    SegmentedByKey "segmented_by_key" (Element, keys: Any(Scalar)) -> [Same];
    SegmentedByOffsets "segmented_by_offsets" (Element, offsets: Any(Integer)) -> [Same];
    ReduceByKey "reduce_by_key" (Element, keys: Any(Scalar)) -> [Second, Same];
    RunLengths "run_lengths" (Scalar) -> [Same, Only(U64)];

    // Sorts, searches and sets.
    Sort "sort" (Ordered) -> [Same];
    SortPairs "sort_pairs" (Ordered, values: Any(Element)) -> [];
    ArgSort "argsort" (Ordered) -> [Only(U64)];
    ArgSortInto "argsort_into" (Ordered, out: Any(Integer)) -> [];
    TopK "top_k" (Ordered) -> [Same, Only(U64)];
    Search "searchsorted" (Ordered, values: Same) -> [Only(U64)];
    Distinct "distinct" (Ordered) -> [Same];
    DistinctCounts "distinct_counts" (Ordered) -> [Same, Only(U64)];
    DistinctInverse "distinct_inverse" (Ordered) -> [Same, Only(U64)];
    IsIn "isin" (Ordered, members: Same) -> [Only(Bool)];
    Matches "matches" (Ordered, right: Same) -> [Only(U64), Only(U64)];

    // Bins.
    Histogram "histogram" (Real) -> [Only(U64)];
    HistogramByEdges "histogram_by_edges" (Ordered, edges: Same) -> [Only(U64)];
    Bincount "bincount" (Integer) -> [Only(U64)];
    BincountWeighted "bincount_weighted" (Integer, weights: Any(Number)) -> [Second];

    // Sparse matrices, whose first operand is their values, and the solvers, whose first is the solution.
    FromTriplets "Csr::from_triplets" (Number, rows: Any(Integer), columns: Any(Integer)) -> [Same];
    FromOffsets "Csr::from_offsets" (Number, offsets: Any(Integer), columns: Any(Integer)) -> [Same];
    SparseDot "Csr::dot" (Number, x: Same) -> [Same];
    SparseMatmul "Csr::matmul" (Number, dense: Same) -> [Same];
    SparseAdd "Csr::add_scaled" (Number, factor: Same, other: Same) -> [Same];
    SparseProduct "Csr::matmul_sparse" (Number, other: Same) -> [Same];
    Iterate "ConjugateGradients::solve" (WideInexact, b: Same, diagonal: Same) -> [];
}
