// The float ops that need more precision than their result has. reference.c includes this once for
// each precision, with `Real` as its type and NAME marking the functions; <tgmath.h> does the rest.

static Real NAME(sin_pi)(Real x) {
    Real turn = remainder(x, (Real)2), size = fabs(turn);
    if (size == 0 || size == 1)
        return copysign((Real)0, x);
    return copysign(sin((Real)PI * (size > 0.5 ? 1 - size : size)), turn);
}

static Real NAME(cos_pi)(Real x) { return sin((Real)PI * (0.5 - fabs(remainder(x, (Real)2)))); }

// Winitzki's estimate is good to 0.2%, and each of Halley's steps triples the digits.
static Real NAME(erf_inverse)(Real x) {
    Real size = fabs(x);
    if (!(size < 1))
        return size == 1 ? x * INFINITY : NAN;
    Real depth = -log1p(-size * size), middle = 4.33 - depth / 2;
    Real y = sqrt(depth / 0.147 / (sqrt(middle * middle + depth / 0.147) + middle));
    for (int i = 0; i < 3; i++) {
        Real miss = size < 0.5 ? erf(y) - size : (1 - size) - erfc(y);
        Real step = miss * exp(y * y) * (Real)HALF_SQRT_PI;
        y -= step / (1 + y * step);
    }
    return copysign(y, x);
}

static Real NAME(floor_divide)(Real a, Real b) {
    if (b == 0)
        return a / b;
    Real rest = fmod(a, b), quotient = rint((a - rest) / b);
    if (rest != 0 && (rest < 0) != (b < 0))
        quotient -= 1;
    return quotient == 0 ? copysign(quotient, a / b) : quotient;
}

static Real NAME(log_add_exp)(Real a, Real b) {
    Real gap = a == b ? 0 : fabs(a - b);
    return (a > b ? a : b) + log1p(exp(-gap));
}

static Real NAME(interpolate)(Real a, Real b, Real t) {
    if (isfinite(a) && isfinite(b) && (t == 0 || t == 1))
        return t == 0 ? a : b;
    return a + t * (b - a);
}

static Real NAME(sigmoid)(Real x) {
    Real small = exp(-fabs(x));
    return (x < 0 ? small : 1) / (1 + small);
}

// x times a gate that closes faster than x falls.
static Real NAME(gated)(Real x, Real gate) { return x == -INFINITY ? -0.0 : x * gate; }

static Real NAME(function)(Op op, Real x, Real y, Real z) {
    int sign;
    switch (op) {
    case OP_APPROX_RSQRT:
    case OP_RSQRT: return 1 / sqrt(x);
    case OP_CBRT: return cbrt(x);
    case OP_EXP: return exp(x);
    case OP_APPROX_EXP2:
    case OP_EXP2: return exp2(x);
    case OP_EXP10: return pow((Real)10, x);
    case OP_EXPM1: return expm1(x);
    case OP_LOG: return log(x);
    case OP_APPROX_LOG2:
    case OP_LOG2: return log2(x);
    case OP_LOG10: return log10(x);
    case OP_LOG1P: return log1p(x);
    case OP_SIN: return sin(x);
    case OP_COS: return cos(x);
    case OP_TAN: return tan(x);
    case OP_SINPI: return NAME(sin_pi)(x);
    case OP_COSPI: return NAME(cos_pi)(x);
    case OP_ASIN: return asin(x);
    case OP_ACOS: return acos(x);
    case OP_ATAN: return atan(x);
    case OP_SINH: return sinh(x);
    case OP_COSH: return cosh(x);
    case OP_TANH: return tanh(x);
    case OP_ASINH: return asinh(x);
    case OP_ACOSH: return acosh(x);
    case OP_ATANH: return atanh(x);
    case OP_ERF: return erf(x);
    case OP_ERFC: return erfc(x);
    case OP_ERFINV: return NAME(erf_inverse)(x);
    case OP_LGAMMA: return _Generic(x, double : lgamma_r, default : lgammal_r)(x, &sign);
    case OP_DEGREES: return x * (Real)(180 / PI);
    case OP_RADIANS: return x * (Real)(PI / 180);
    case OP_FLOORDIV: return NAME(floor_divide)(x, y);
    // Such an exponent is even, and glibc's powl(-inf, -0x1p63) is wrong.
    case OP_C_POW:
    case OP_POW: return pow(fabs(y) >= 0x1p53 ? fabs(x) : x, y);
    case OP_C_ATAN2:
    case OP_ATAN2: return atan2(x, y);
    case OP_HYPOT: return hypot(x, y);
    case OP_RHYPOT: return 1 / hypot(x, y);
    case OP_LOGADDEXP: return NAME(log_add_exp)(x, y);
    case OP_LERP: return NAME(interpolate)(x, y, z);
    case OP_SIGMOID: return NAME(sigmoid)(x);
    case OP_SILU: return NAME(gated)(x, NAME(sigmoid)(x));
    case OP_GELU: return NAME(gated)(x, erfc(-x * (Real)SQRT_HALF) / 2);
    case OP_GELU_TANH:
        return NAME(gated)(x,
                           NAME(sigmoid)(x * (1 + (Real)0.044715L * x * x) * (Real)SQRT_8_OVER_PI));
    case OP_SOFTPLUS: return NAME(log_add_exp)(x, 0);
    case OP_MISH: return NAME(gated)(x, tanh(NAME(log_add_exp)(x, 0)));
    case OP_ELU: return x > 0 ? x : expm1(x);
    default: return NAN;
    }
}
