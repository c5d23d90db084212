// Dates and times of day, to and from text.
#pragma once

#include "api/text.h"

enum { SECONDS_PER_DAY = 86400 };

typedef enum { ORDER_UNKNOWN, DAY_FIRST, MONTH_FIRST } DateOrder;

typedef struct {
    bool has_date, has_clock, has_zone;
    // In 01/02/2024 the year comes last and the order of the rest is not written. It is kept as
    // day 1 and month 2, with `swappable` set.
    bool swappable;
    int year, month, day;
    int zone;       // seconds east of UTC
    double seconds; // since midnight; without a date it may be more than a day
} Moment;

// Reads all of [first, last) as a date, a time of day (h:mm:ss), or one and then the other.
bool calendar_read(const char *first, const char *last, Moment *moment);
// The order in which alone a swappable date exists, as in 31/01/2024, or ORDER_UNKNOWN.
DateOrder calendar_order(const Moment *moment);
// Days since 1970. False if there is no such date in that order.
bool calendar_day(const Moment *moment, DateOrder order, int64_t *day);

void calendar_write_date(Text *out, int64_t day);
// hh:mm:ss, with the decimals that a number as large as `magnitude` really holds.
void calendar_write_clock(Text *out, double seconds, double magnitude);
