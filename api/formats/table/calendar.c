// ISO 8601, and the spellings of spreadsheets, MATLAB and data loggers. No locale or time zone of
// the machine plays a part.
#include "api/formats/table/calendar.h"

#include "api/formats/number.h"
#include "api/formats/table/cell.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <string.h>
#include <strings.h>
#include <time.h>

typedef struct {
    const char *at, *end;
} Scanner;

// Takes one of `characters` and returns it, or returns 0.
static char take(Scanner *in, const char *characters) {
    for (; in->at < in->end && *characters; characters++)
        if (*in->at == *characters)
            return *in->at++;
    return 0;
}

static bool take_word(Scanner *in, const char *word, size_t size) {
    if ((size_t)(in->end - in->at) < size || strncasecmp(in->at, word, size) != 0)
        return false;
    in->at += size;
    return true;
}

// Returns how many digits it took.
static int take_digits(Scanner *in, int most, int *value) {
    int count = 0;
    for (*value = 0; count < most && in->at < in->end && isdigit((unsigned char)*in->at); count++)
        *value = 10 * *value + (*in->at++ - '0');
    return count;
}

static bool take_month_name(Scanner *in, int *month) {
    static const char *const names[] = {"january",   "february", "march",    "april",
                                        "may",       "june",     "july",     "august",
                                        "september", "october",  "november", "december"};
    if (in->at == in->end || !isalpha((unsigned char)*in->at))
        return false;
    for (int i = 0; i < 12; i++)
        if (take_word(in, names[i], strlen(names[i])) || take_word(in, names[i], 3)) {
            *month = i + 1;
            return true;
        }
    return false;
}

static bool take_year(Scanner *in, bool may_be_short, int *year) {
    int digits = take_digits(in, 4, year);
    if (digits == 2)
        *year += *year < 69 ? 2000 : 1900;
    return digits == 4 || (digits == 2 && may_be_short);
}

static bool take_date(Scanner *in, Moment *moment) {
    if (take_month_name(in, &moment->month)) {
        bool has_day = take(in, " ") && take_digits(in, 2, &moment->day);
        take(in, ",");
        return has_day && take(in, " ") && take_year(in, false, &moment->year);
    }
    int leading, digits = take_digits(in, 4, &leading);
    char separator[] = {take(in, "-/. "), 0};
    if (digits == 0 || digits == 3 || !*separator)
        return false;
    if (digits == 4) {
        moment->year = leading;
        return *separator != ' ' && take_digits(in, 2, &moment->month) && take(in, separator) &&
               take_digits(in, 2, &moment->day);
    }
    moment->day = leading;
    if (take_month_name(in, &moment->month))
        return take(in, separator) && take_year(in, true, &moment->year);
    moment->swappable = *separator != '.';
    digits += take_digits(in, 2, &moment->month);
    return *separator != ' ' && take(in, separator) &&
           take_year(in, *separator == '/' || (*separator == '.' && digits == 4), &moment->year);
}

static bool take_seconds(Scanner *in, double *seconds) {
    const char *start = in->at;
    int whole;
    if (take_digits(in, 2, &whole) != 2 || whole > 60)
        return false;
    *seconds = whole;
    char mark = take(in, ".,");
    if (!mark)
        return true;
    while (take_digits(in, 9, &whole))
        continue;
    return cell_read_short((Slice){start, in->at}, mark, seconds) ||
           number_parse(start, in->at, mark, seconds) == in->at;
}

static bool take_zone(Scanner *in, Moment *moment) {
    take(in, " ");
    moment->has_zone = take(in, "Zz") || take_word(in, "utc", 3) || take_word(in, "gmt", 3);
    char sign = take(in, "+-");
    if (!sign)
        return true;
    int hours, minutes;
    bool has_hours = take_digits(in, 2, &hours) == 2;
    take(in, ":");
    bool has_half_minutes = take_digits(in, 2, &minutes) == 1;
    moment->has_zone = true;
    moment->zone = (sign == '-' ? -60 : 60) * (60 * hours + minutes);
    return has_hours && !has_half_minutes && hours < 24 && minutes < 60;
}

static bool take_clock(Scanner *in, Moment *moment) {
    int hours, minutes;
    double seconds = 0;
    if (!take_digits(in, 6, &hours) || !take(in, ":") || take_digits(in, 2, &minutes) != 2)
        return false;
    bool has_seconds = take(in, ":");
    if (minutes > 59 || (has_seconds && !take_seconds(in, &seconds)))
        return false;
    take(in, " ");
    bool after_noon = take_word(in, "pm", 2), twelve_hour = after_noon || take_word(in, "am", 2);
    if (twelve_hour && hours > 12)
        return false;
    if (twelve_hour)
        hours = hours % 12 + (after_noon ? 12 : 0);
    moment->seconds = 3600.0 * hours + 60 * minutes + seconds;
    if (moment->has_date)
        return moment->seconds <= SECONDS_PER_DAY + 1 && take_zone(in, moment);
    return has_seconds || twelve_hour; // 12:30 alone may be hours or minutes
}

bool calendar_read(const char *first, const char *last, Moment *moment) {
    Scanner in = {first, last};
    *moment = (Moment){.has_date = true};
    if (take_date(&in, moment)) {
        int64_t day;
        if (!calendar_day(moment, calendar_order(moment), &day))
            return false;
        if (in.at == in.end)
            return true;
        if (!take(&in, "T _,"))
            return false;
        while (take(&in, " "))
            continue;
    } else {
        in.at = first;
        *moment = (Moment){0};
    }
    moment->has_clock = true;
    return take_clock(&in, moment) && in.at == in.end;
}

DateOrder calendar_order(const Moment *moment) {
    if (!moment->swappable)
        return ORDER_UNKNOWN;
    return moment->day > 12 ? DAY_FIRST : moment->month > 12 ? MONTH_FIRST : ORDER_UNKNOWN;
}

// Counted here, since timegm takes a lock and would be most of the time spent on a row.
bool calendar_day(const Moment *moment, DateOrder order, int64_t *day) {
    static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    bool swap = moment->swappable && order == MONTH_FIRST;
    int year = moment->year, month = swap ? moment->day : moment->month;
    int day_of_month = swap ? moment->month : moment->day;
    bool leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    if (year < 1 || month < 1 || month > 12 || day_of_month < 1 ||
        day_of_month > before[month] - before[month - 1] + (leap && month == 2))
        return false;
    const int days_before_1970 = 719162, past = year - 1;
    *day = 365 * past + past / 4 - past / 100 + past / 400 + before[month - 1] +
           (leap && month > 2) + day_of_month - 1 - days_before_1970;
    return true;
}

void calendar_write_date(Text *out, int64_t day) {
    time_t midnight = day * SECONDS_PER_DAY;
    struct tm date;
    gmtime_r(&midnight, &date);
    text_printf(out, "%04d-%02d-%02d", date.tm_year + 1900, date.tm_mon + 1, date.tm_mday);
}

void calendar_write_clock(Text *out, double seconds, double magnitude) {
    int decimals = 0;
    int64_t scale = 1;
    double slack = 2 * DBL_EPSILON * MAX(magnitude, SECONDS_PER_DAY);
    for (; decimals < 9 && fabs(round(seconds * scale) / scale - seconds) > slack; decimals += 3)
        scale *= 1000;
    long long ticks = llround(seconds * scale), whole = ticks / scale;
    text_printf(out, "%02lld:%02lld:%02lld", whole / 3600, whole / 60 % 60, whole % 60);
    if (decimals)
        text_printf(out, ".%0*lld", decimals, ticks % scale);
}
