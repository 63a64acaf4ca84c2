// The distance between a device's result and the reference's.
#include "cli/tensor.h"

#include <float.h>
#include <math.h>

// In units of the last place of `want`. Between integers it is their difference.
static double ulps_apart(mslgen_type type, mslgen_value got, mslgen_value want, bool flushes) {
    const mslgen_type_info *info = mslgen_describe_type(type);
    if (info->kind != MSLGEN_FLOATING) {
        uint64_t bias = info->kind == MSLGEN_SIGNED ? (uint64_t)1 << 63 : 0;
        uint64_t a = mslgen_cast(MSLGEN_I64, type, got).bits ^ bias;
        uint64_t b = mslgen_cast(MSLGEN_I64, type, want).bits ^ bias;
        return (double)(a > b ? a - b : b - a);
    }
    double a = real_of(type, got), b = real_of(type, want);
    if (a == b || (isnan(a) && isnan(b)))
        return 0;
    if (!isfinite(a) || !isfinite(b))
        return INFINITY;
    if (flushes && (type == MSLGEN_F32 || type == MSLGEN_BF16) && a == 0 && fabs(b) < FLT_MIN)
        return 0;
    int lowest = lowest_exponent(type);
    int exponent = b != 0 && ilogb(b) > lowest ? ilogb(b) : lowest;
    return ldexp(fabs(a - b), info->mantissa_bits - exponent);
}

double report_error(FILE *stream, const Tensor *got, const Tensor *want,
                    const mslgen_device_info *device) {
    mslgen_type type = got->type;
    size_t count = element_count(&got->shape), worst = 0, differing = 0;
    double largest = 0;
    for (size_t i = 0; i < count; i++) {
        double error =
            ulps_apart(type, mslgen_get_element(type, got->data, i),
                       mslgen_get_element(type, want->data, i), device->flushes_subnormals);
        differing += error > 0;
        if (error > largest) {
            largest = error;
            worst = i;
        }
    }
    fprintf(stream, "%s: largest error %.4g ulp against cpu", got->name, largest);
    if (differing) {
        mslgen_shape place = got->shape;
        size_t rest = worst;
        for (int axis = place.rank; axis--; rest /= got->shape.sizes[axis])
            place.sizes[axis] = (int64_t)(rest % got->shape.sizes[axis]);
        char ours[32], theirs[32];
        fprintf(stream, ", at %s: %s on %s, %s on cpu; %zu of %zu elements differ",
                shape_text(&place),
                mslgen_format_value(type, mslgen_get_element(type, got->data, worst), ours),
                device->name,
                mslgen_format_value(type, mslgen_get_element(type, want->data, worst), theirs),
                differing, count);
    }
    fputc('\n', stream);
    return largest;
}
