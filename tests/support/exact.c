#include "tests/support/exact.h"

#include <inttypes.h>

uint64_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005 + 1442695040888963407;
    uint64_t mixed = (*state ^ *state >> 32) * 0xd6e8feb86659fd93;
    return mixed ^ mixed >> 32;
}

static int bias_of(const mslgen_type_info *info) { return (1 << (info->exponent_bits - 1)) - 1; }

uint64_t random_element(mslgen_type type, uint64_t *state) {
    const mslgen_type_info *info = mslgen_describe_type(type);
    uint64_t bits = next_random(state), sign = (next_random(state) & 1) << (info->bits - 1);
    if (type == MSLGEN_BOOL)
        return bits & 1;
    uint64_t binade = 1ull << info->mantissa_bits, one = 1;
    if (info->kind == MSLGEN_FLOATING)
        one = bias_of(info) * binade;
    uint64_t specials[] = {0,   1,     one,          one - 1,       one + 1,          one - binade,
                           ~0u, ~0ull, one + binade, info->largest, info->largest + 1};
    uint64_t choice = next_random(state) % 8, place = next_random(state) % info->bits;
    if (choice < 2)
        bits = specials[bits % (sizeof specials / sizeof *specials)] ^ sign;
    else if (choice < 6 && info->kind == MSLGEN_FLOATING)
        bits = (one - 6 * binade + bits % ((choice == 2 ? 72 : 13) * binade)) ^ sign;
    else if (choice < 6)
        bits = sign ? -(bits >> (63 - place)) : bits >> (63 - place);
    if (choice == 2 || choice == 7) {
        uint64_t half = 1ull << next_random(state) % info->bits;
        bits = ((bits & -half) | half) + next_random(state) % 3 - 1;
    }
    return bits & UINT64_MAX >> (64 - info->bits);
}

void exact_decode(mpfr_t value, mslgen_type type, uint64_t bits) {
    const mslgen_type_info *info = mslgen_describe_type(type);
    uint64_t top = 1ull << (info->bits - 1), binade = 1ull << info->mantissa_bits;
    if (info->kind != MSLGEN_FLOATING) {
        bool negative = info->kind == MSLGEN_SIGNED && bits >= top;
        mpfr_set_ui(value, negative ? top - (bits - top) : bits, MPFR_RNDN);
        mpfr_setsign(value, value, negative, MPFR_RNDN);
        return;
    }
    uint64_t size = type == MSLGEN_F8E8M0 ? bits : bits % top;
    long exponent = (long)(size / binade);
    bool normal = exponent || type == MSLGEN_F8E8M0;
    if (size <= info->largest)
        mpfr_set_ui_2exp(value, size % binade + (normal ? binade : 0),
                         exponent + !normal - bias_of(info) - info->mantissa_bits, MPFR_RNDN);
    else if (info->has_infinity && size == info->largest + 1)
        mpfr_set_inf(value, 1);
    else
        mpfr_set_nan(value);
    mpfr_setsign(value, value, size != bits, MPFR_RNDN);
}

long exact_step(mslgen_type type, mpfr_t value) {
    const mslgen_type_info *info = mslgen_describe_type(type);
    long exponent = 1 - bias_of(info);
    if (mpfr_regular_p(value) && mpfr_get_exp(value) - 1 > exponent)
        exponent = mpfr_get_exp(value) - 1;
    return exponent - info->mantissa_bits;
}

static void round_to_float(mpfr_t value, mslgen_type type) {
    const mslgen_type_info *info = mslgen_describe_type(type);
    if (mpfr_nan_p(value)) {
        if (!info->has_nan)
            mpfr_set_zero(value, 1);
        return;
    }
    if (type == MSLGEN_F8E8M0) {
        mpfr_abs(value, value, MPFR_RNDN);
        if (mpfr_cmp_d(value, 0x1p-127) < 0)
            mpfr_set_d(value, 0x1p-127, MPFR_RNDN);
    }
    // A count of 1.5 goes up to the even 2, which is also the rule of f8e8m0.
    long step = type == MSLGEN_F8E8M0 && mpfr_regular_p(value) ? mpfr_get_exp(value) - 1
                                                               : exact_step(type, value);
    mpfr_mul_2si(value, value, -step, MPFR_RNDN);
    mpfr_roundeven(value, value);
    mpfr_mul_2si(value, value, step, MPFR_RNDN);

    MPFR_DECL_INIT(limit, 64);
    exact_decode(limit, type, info->largest);
    if (mpfr_cmpabs(value, limit) > 0) {
        if (info->has_infinity)
            mpfr_set_inf(limit, 1);
        mpfr_copysign(value, limit, value, MPFR_RNDN);
    }
}

static void round_to_integer(mpfr_t value, mslgen_type type) {
    const mslgen_type_info *info = mslgen_describe_type(type);
    MPFR_DECL_INIT(limit, 64);
    mpfr_trunc(value, value);
    if (mpfr_nan_p(value) || mpfr_zero_p(value))
        mpfr_set_zero(value, 1);
    exact_decode(limit, type, info->largest);
    mpfr_min(value, value, limit, MPFR_RNDN);
    exact_decode(limit, type, info->kind == MSLGEN_SIGNED ? info->largest + 1 : 0);
    mpfr_max(value, value, limit, MPFR_RNDN);
}

void assert_cast_of(mpfr_t value, mslgen_type type, uint64_t bits, const char *what) {
    const mslgen_type_info *info = mslgen_describe_type(type);
    mpfr_t want, got;
    mpfr_inits2(mpfr_get_prec(value), want, got, (mpfr_ptr)NULL);
    mpfr_set(want, value, MPFR_RNDN);
    if (type == MSLGEN_BOOL)
        mpfr_set_ui(want, !mpfr_zero_p(value), MPFR_RNDN);
    else
        (info->kind == MSLGEN_FLOATING ? round_to_float : round_to_integer)(want, type);
    exact_decode(got, type, bits);
    bool same = mpfr_nan_p(want)
                    ? mpfr_nan_p(got)
                    : mpfr_equal_p(want, got) && !mpfr_signbit(want) == !mpfr_signbit(got);
    double wanted = mpfr_get_d(want, MPFR_RNDN);
    mpfr_clears(want, got, (mpfr_ptr)NULL);
    if (!same || bits >> 1 >> (info->bits - 1))
        fail_msg("%s as %s gave 0x%" PRIx64 ", not %a", what, info->name, bits, wanted);
}
