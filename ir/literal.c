// Numbers from text and back. The C library converts the digits, but never sees or supplies a
// decimal point, which is the one thing about them that a locale changes.
#include "ir/error.h"
#include "ir/number.h"

#include <fenv.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// No boundary between two roundings to f64 has more than 768 significant digits.
enum { KEPT_DIGITS = 800, EXPONENT_LIMIT = 1000000000 };

typedef struct Literal {
    LiteralKind kind;
    bool negative;
    int base;
    Span digits; // with the point, if there is one; or the word
    int64_t exponent;
} Literal;

static int digit_value(char c) {
    if (c >= '0' && c <= '9')
        return c - '0';
    return (c | 32) >= 'a' && (c | 32) <= 'f' ? (c | 32) - 'a' + 10 : 16;
}

static const char *skip_digits(const char *at, const char *end, int base) {
    while (at < end && digit_value(*at) < base)
        at++;
    return at;
}

static const char *skip_sign(const char *at, const char *end, bool *negative) {
    *negative = at < end && *at == '-';
    return at + (at < end && (*at == '-' || *at == '+'));
}

static bool scan_exponent(const char *at, const char *end, int64_t *exponent) {
    bool negative;
    at = skip_sign(at, end, &negative);
    if (at == end || skip_digits(at, end, 10) != end)
        return false;
    int64_t size = 0;
    for (; at < end && size < EXPONENT_LIMIT; at++)
        size = size * 10 + digit_value(*at);
    *exponent = negative ? -size : size;
    return true;
}

static Literal scan(Span text) {
    if (span_is(text, "true") || span_is(text, "false"))
        return (Literal){BOOL_LITERAL, .digits = text};
    Literal literal = {FLOAT_LITERAL, .base = 10};
    const char *end = text.start + text.length;
    const char *start = skip_sign(text.start, end, &literal.negative);
    literal.digits = (Span){start, end - start};
    if (span_is(literal.digits, "pi")) {
        literal.digits = span_of("3.14159265358979323846264338327950288");
        return literal;
    }
    if (span_is(literal.digits, "inf") || span_is(literal.digits, "nan"))
        return literal;

    if (end - start > 2 && start[0] == '0' && (start[1] | 32) == 'x') {
        literal.base = 16;
        start += 2;
    }
    const char *at = skip_digits(start, end, literal.base);
    bool point = at < end && *at == '.';
    if (point)
        at = skip_digits(at + 1, end, literal.base);
    literal.digits = (Span){start, at - start};
    char marker = literal.base == 16 ? 'p' : 'e';
    if (at - start == point ||
        (at < end && ((*at | 32) != marker || !scan_exponent(at + 1, end, &literal.exponent))))
        literal.kind = NOT_A_LITERAL;
    else if (at == end && !point)
        literal.kind = INTEGER_LITERAL;
    return literal;
}

LiteralKind literal_kind(Span text) { return scan(text).kind; }

static bool read_integer(const Literal *literal, Type type, uint64_t *bits) {
    uint64_t size = 0, limit = type_table[type].largest;
    if (literal->negative)
        limit = type_in(type, SIGNED_INTS) ? limit + 1 : 0;
    for (size_t i = 0; i < literal->digits.length; i++)
        if (__builtin_mul_overflow(size, literal->base, &size) ||
            __builtin_add_overflow(size, digit_value(literal->digits.start[i]), &size) ||
            size > limit)
            return false;
    *bits = (literal->negative ? -size : size) & type_mask(type);
    return true;
}

static double read_rounded(const char *text, int direction) {
    int saved = fegetround();
    fesetround(direction);
    double value = strtod(text, NULL);
    fesetround(saved);
    return value;
}

// For a type narrower than f64 this rounds to odd, which leaves the one rounding to the caller.
static double read_size(const Literal *literal, Type type) {
    if (span_is(literal->digits, "inf"))
        return INFINITY;
    if (span_is(literal->digits, "nan"))
        return NAN;

    bool hex = literal->base == 16, fraction = false, lost = false;
    char text[KEPT_DIGITS + 32] = "0x0";
    size_t count = 0;
    int64_t places = 0;
    for (size_t i = 0; i < literal->digits.length; i++) {
        char digit = literal->digits.start[i];
        if (digit == '.') {
            fraction = true;
            continue;
        }
        places += (count == KEPT_DIGITS) - fraction;
        if (count == KEPT_DIGITS)
            lost |= digit != '0';
        else if (count || digit != '0')
            text[3 + count++] = digit;
    }
    // One more digit stands for all that were dropped.
    snprintf(text + 3 + count, 28, "%d%c%" PRId64, lost, hex ? 'p' : 'e',
             literal->exponent + (places - 1) * (hex ? 4 : 1));
    const char *start = hex ? text : text + 2;
    if (type == MSLGEN_F64)
        return read_rounded(start, FE_TONEAREST);
    mslgen_value below = {.f64 = read_rounded(start, FE_DOWNWARD)};
    below.bits |= below.f64 != read_rounded(start, FE_UPWARD);
    return below.f64;
}

bool literal_value(Span text, Type type, uint64_t *bits) {
    Literal literal = scan(text);
    if (literal.kind == BOOL_LITERAL && type == MSLGEN_BOOL) {
        *bits = span_is(text, "true");
        return true;
    }
    if (literal.kind == INTEGER_LITERAL && type_in(type, INTS))
        return read_integer(&literal, type, bits);
    if (literal.kind == NOT_A_LITERAL || literal.kind == BOOL_LITERAL || !type_in(type, FLOATS))
        return false;
    *bits = number_encode(type, copysign(read_size(&literal, type), literal.negative ? -1 : 1));
    return true;
}

bool mslgen_parse_value(const char *text, mslgen_type type, mslgen_value *value,
                        mslgen_error **error) {
    if (!present(text, "text", error) || !present(value, "value", error))
        return false;
    if (!mslgen_describe_type(type))
        return fail(error, MSLGEN_INVALID_ARGUMENT, "%d is not a type", (int)type);
    Literal literal = scan(span_of(text));
    bool integer = literal.kind == INTEGER_LITERAL;
    // Data, unlike a kernel's text, may spell a bool as 0 or 1.
    if (literal_value(span_of(text), type, &value->bits) ||
        (type == MSLGEN_BOOL && integer && read_integer(&literal, type, &value->bits)))
        return true;

    const char *wanted = type == MSLGEN_BOOL   ? "true or false"
                         : type_in(type, INTS) ? "an integer"
                                               : "a number";
    if (!integer || type == MSLGEN_BOOL)
        return fail(error, MSLGEN_INVALID_ARGUMENT, "cannot read '%s' as %s: expected %s", text,
                    type_name(type), wanted);
    uint64_t largest = type_table[type].largest;
    return fail(error, MSLGEN_INVALID_ARGUMENT,
                "%s does not fit in %s, which holds %" PRId64 " to %" PRIu64, text, type_name(type),
                type_in(type, SIGNED_INTS) ? -(int64_t)largest - 1 : 0, largest);
}

// digits * 10^exponent
typedef struct Decimal {
    uint64_t digits;
    int exponent;
} Decimal;

static Decimal nearest_decimal(double size, int count) {
    char text[48];
    snprintf(text, sizeof text, "%.*e", count - 1, size);
    const char *marker = strrchr(text, 'e');
    Decimal decimal = {0, (int)strtol(marker + 1, NULL, 10) - (count - 1)};
    for (const char *at = text; at < marker; at++)
        if (digit_value(*at) < 10)
            decimal.digits = decimal.digits * 10 + digit_value(*at);
    return decimal;
}

static bool reads_back(Decimal decimal, Type type, double size) {
    char text[48];
    snprintf(text, sizeof text, "%" PRIu64 "e%d", decimal.digits, decimal.exponent);
    Literal literal = scan(span_of(text));
    double read = read_size(&literal, type);
    // A decimal that only saturates to the value, as 8 does to 7.5, would mislead.
    if (!type_table[type].has_infinity && read > number_decode(type, type_table[type].largest))
        return false;
    return number_decode(type, number_encode(type, read)) == size;
}

static Decimal shortest_decimal(Type type, double size) {
    for (int count = 1; count < 17; count++) {
        // More reads back from above a power of two than from below it.
        Decimal nearest = nearest_decimal(size, count), above = nearest;
        above.digits++;
        if (reads_back(nearest, type, size))
            return nearest;
        if (reads_back(above, type, size))
            return above;
    }
    return nearest_decimal(size, 17);
}

static void format_size(Type type, double size, char *text, size_t room) {
    // An integer's own digits are no longer than a shorter decimal padded with zeros.
    if (size < 1e9 && size == floor(size)) {
        snprintf(text, room, "%d", (int)size);
        return;
    }
    Decimal decimal = shortest_decimal(type, size);
    for (; decimal.digits % 10 == 0; decimal.digits /= 10)
        decimal.exponent++;
    char digits[21];
    int count = snprintf(digits, sizeof digits, "%" PRIu64, decimal.digits);
    int whole = count + decimal.exponent;
    if (whole < -3 || whole > count)
        snprintf(text, room, "%c%s%.16se%+03d", digits[0], count > 1 ? "." : "", digits + 1,
                 (whole - 1) % 1000);
    else if (whole > 0)
        snprintf(text, room, "%.*s%s%s", whole, digits, whole < count ? "." : "", digits + whole);
    else
        snprintf(text, room, "0.%.*s%s", -whole, "000", digits);
}

const char *mslgen_format_value(mslgen_type type, mslgen_value value, char text[32]) {
    if (!text)
        return NULL;
    text[0] = '\0';
    if (!mslgen_describe_type(type))
        return text;
    uint64_t bits = number_of(type, value);
    double real = number_widen(type, bits);
    bool negative = signbit(real);
    if (type == MSLGEN_BOOL)
        snprintf(text, 32, "%s", bits ? "true" : "false");
    else if (type_in(type, SIGNED_INTS))
        snprintf(text, 32, "%" PRId64, number_extend(type, bits));
    else if (type_in(type, UNSIGNED_INTS))
        snprintf(text, 32, "%" PRIu64, bits);
    else if (!isfinite(real))
        snprintf(text, 32, "%s", isnan(real) ? "nan" : negative ? "-inf" : "inf");
    else {
        text[0] = '-';
        format_size(type, fabs(real), text + negative, 31);
    }
    return text;
}
