//! The functions of a graph, each in Rust and in CUDA C++. Flags count as 0 and 1.

macro_rules! functions {
    ($kind:ident, $with:ident, $d:tt; $($name:ident $flag:literal $cuda:literal $rust:expr),* $(,)?) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $kind {
            $($name),*
        }

        impl $kind {
            /// Whether it gives a flag.
            pub fn is_test(self) -> bool {
                match self {
                    $(Self::$name => $flag),*
                }
            }

            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name)),*
                }
            }

            pub(crate) fn named(name: &str) -> Option<Self> {
                [$(Self::$name),*].into_iter().find(|function| function.name() == name)
            }

            /// With `A` and `B` for its arguments.
            pub(crate) fn cuda(self) -> &'static str {
                match self {
                    $(Self::$name => $cuda),*
                }
            }
        }

        /// Evaluates a body once for each function, so that its loop is compiled for that function alone.
        macro_rules! $with {
            ($d which:expr, $d function:ident => $d body:expr) => {
                match $d which {
                    $($kind::$name => {
                        let $d function = $rust;
                        $d body
                    })*
                }
            };
        }
        pub(crate) use $with;
    };
}

#[inline(always)]
pub(crate) fn flag(holds: bool) -> f64 {
    if holds { 1.0 } else { 0.0 }
}

functions!(Unary, with_unary, $;
    Not true "!A" |a: f64| flag(a == 0.0),
    IsFinite true "isfinite((double)A)" |a: f64| flag(a.is_finite()),
    Negate false "-(double)A" |a: f64| -a,
    Abs false "fabs((double)A)" f64::abs,
    Sign false "A != A ? A : (double)((A > 0) - (A < 0))" |a: f64| if a == 0.0 { 0.0 } else { a.signum() },
    Floor false "floor((double)A)" f64::floor,
    Ceil false "ceil((double)A)" f64::ceil,
    Round false "round((double)A)" f64::round,
    Truncate false "trunc((double)A)" f64::trunc,
    Sqrt false "sqrt((double)A)" f64::sqrt,
    Cbrt false "cbrt((double)A)" f64::cbrt,
    Exp false "exp((double)A)" f64::exp,
    Ln false "log((double)A)" f64::ln,
    Log10 false "log10((double)A)" f64::log10,
    Sin false "sin((double)A)" f64::sin,
    Cos false "cos((double)A)" f64::cos,
    Tan false "tan((double)A)" f64::tan,
    Asin false "asin((double)A)" f64::asin,
    Acos false "acos((double)A)" f64::acos,
    Atan false "atan((double)A)" f64::atan,
    Sinh false "sinh((double)A)" f64::sinh,
    Cosh false "cosh((double)A)" f64::cosh,
    Tanh false "tanh((double)A)" f64::tanh,
);

functions!(Binary, with_binary, $;
    Add false "__dadd_rn(A, B)" |a: f64, b: f64| a + b,
    Subtract false "__dadd_rn(A, -(double)B)" |a: f64, b: f64| a - b,
    Multiply false "__dmul_rn(A, B)" |a: f64, b: f64| a * b,
    Divide false "(double)A / (double)B" |a: f64, b: f64| a / b,
    // With the divisor's sign, so that it wraps a coordinate into a box.
    Remainder false "wrapped_remainder(A, B)" |a: f64, b: f64| if a % b != 0.0 && (a < 0.0) != (b < 0.0) { a % b + b } else { a % b },
    Power false "B == 2 ? __dmul_rn(A, A) : pow((double)A, (double)B)" |a: f64, b: f64| if b == 2.0 { a * a } else { a.powf(b) },
    Min false "A < B || A != A ? (double)A : (double)B" |a: f64, b: f64| if a < b || a.is_nan() { a } else { b },
    Max false "A > B || A != A ? (double)A : (double)B" |a: f64, b: f64| if a > b || a.is_nan() { a } else { b },
    Hypot false "hypot((double)A, (double)B)" f64::hypot,
    Atan2 false "atan2((double)A, (double)B)" f64::atan2,
    Less true "A < B" |a: f64, b: f64| flag(a < b),
    AtMost true "A <= B" |a: f64, b: f64| flag(a <= b),
    Equal true "A == B" |a: f64, b: f64| flag(a == b),
    And true "A && B" |a: f64, b: f64| flag((a != 0.0) & (b != 0.0)),
    Or true "A || B" |a: f64, b: f64| flag((a != 0.0) | (b != 0.0)),
);

impl Unary {
    pub fn of(self, a: f64) -> f64 {
        with_unary!(self, function => function(a))
    }
}

impl Binary {
    pub fn of(self, a: f64, b: f64) -> f64 {
        with_binary!(self, function => function(a, b))
    }
}
