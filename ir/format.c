// Numbers as text. The C library supplies the digits, but not the locale's decimal point.
#include "ir/number.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
        if (*at >= '0' && *at <= '9')
            decimal.digits = decimal.digits * 10 + (uint64_t)(*at - '0');
    return decimal;
}

static bool reads_back(Decimal decimal, Type type, double size) {
    char text[48];
    snprintf(text, sizeof text, "%" PRIu64 "e%d", decimal.digits, decimal.exponent);
    double read = literal_size(span_of(text), type);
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

const char *number_format(Type type, uint64_t bits, char text[32]) {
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
