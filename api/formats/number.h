// Exact, fast conversion between doubles and text: fast_float and std::to_chars, callable from C.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

enum { NUMBER_MAX_LENGTH = 32 };

// Reads the number at the start of [first, last), with `decimal_mark` for its point. Returns the
// end of the number, or NULL. "inf" and "nan" are numbers; a leading "+" or space is not.
const char *number_parse(const char *first, const char *last, char decimal_mark, double *value);
// Writes the shortest form that reads back exactly, with no NUL, and returns its end.
char *number_format(char out[NUMBER_MAX_LENGTH], double value);

#ifdef __cplusplus
}
#endif
