#include "api/formats/number.h"

#include <charconv>
#include <fast_float/fast_float.h>

const char *number_parse(const char *first, const char *last, char decimal_mark, double *value) {
    fast_float::parse_options options(fast_float::chars_format::general, decimal_mark);
    auto result = fast_float::from_chars_advanced(first, last, *value, options);
    return result.ec == std::errc::invalid_argument ? nullptr : result.ptr;
}

char *number_format(char out[NUMBER_MAX_LENGTH], double value) {
    return std::to_chars(out, out + NUMBER_MAX_LENGTH, value).ptr;
}
