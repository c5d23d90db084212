// From the moments in a column to seconds, and back.
#include "api/formats/table/timeline.h"

#include <math.h>
#include <stdlib.h>

enum { HALF_A_DAY = SECONDS_PER_DAY / 2, HOUR = 3600 };

static bool seconds_in_order(const Timeline *line, const Moment *moment, DateOrder order,
                             double *seconds) {
    int64_t first_day, day;
    if (!calendar_day(&line->first, order, &first_day) || !calendar_day(moment, order, &day))
        return false;
    int64_t whole = (day - first_day) * SECONDS_PER_DAY + line->first.zone - moment->zone;
    *seconds = (double)whole + moment->seconds;
    return true;
}

// The order in which the log has just run past midnight; in the other it would leap a month.
static DateOrder order_at_midnight(const Timeline *line, const Moment *moment) {
    for (DateOrder order = DAY_FIRST; order <= MONTH_FIRST; order++) {
        double seconds;
        if (seconds_in_order(line, moment, order, &seconds) && seconds > line->previous &&
            seconds - line->previous <= HALF_A_DAY)
            return order;
    }
    return ORDER_UNKNOWN;
}

static const char *place_date(Timeline *line, const Moment *moment, double *seconds) {
    const Moment *first = &line->first;
    if (!line->order)
        line->order = calendar_order(moment);
    bool same_date =
        moment->day == first->day && moment->month == first->month && moment->year == first->year;
    if (!line->order && moment->swappable && !same_date) {
        line->order = order_at_midnight(line, moment);
        if (!line->order)
            return "may have the day or the month first; write dates as 2024-01-31";
    }
    if (!seconds_in_order(line, moment, line->order, seconds))
        return "has its day and month in another order than other rows; write dates as 2024-01-31";
    return NULL;
}

static double place_clock(Timeline *line, const Moment *moment) {
    double previous = line->previous - (double)line->midnights * SECONDS_PER_DAY;
    line->past_a_day |= moment->seconds >= SECONDS_PER_DAY;
    if (!line->past_a_day && previous - moment->seconds >= SECONDS_PER_DAY - HOUR)
        line->midnights++;
    return (double)line->midnights * SECONDS_PER_DAY + moment->seconds;
}

const char *timeline_place(Timeline *line, const Moment *moment, double *seconds) {
    if (!line->started)
        line->first = *moment;
    line->started = true;
    line->has_clock |= moment->has_clock;
    if (moment->has_date != line->first.has_date || moment->swappable != line->first.swappable)
        return "is not written like the times above it";
    if (moment->has_zone != line->first.has_zone)
        return "cannot be compared with the times above it; give all of them a time zone, or none";
    const char *fault = NULL;
    if (moment->has_date)
        fault = place_date(line, moment, seconds);
    else
        *seconds = place_clock(line, moment);
    if (!fault)
        line->previous = *seconds;
    return fault;
}

json_t *timeline_describe(Context *cx, const Timeline *line) {
    const Moment *first = &line->first;
    if (!first->has_date)
        return JSON_OF({"clock", json_true()}, {"wraps", json_boolean(!line->past_a_day)});
    Text date = {.cx = cx};
    int64_t day = 0;
    calendar_day(first, line->order, &day);
    if (first->swappable && !line->order)
        text_printf(&date, "%02d/%02d/%04d", first->day, first->month, first->year);
    else
        calendar_write_date(&date, day);
    return JSON_OF({"date", json_string(date.data)}, {"clock", json_boolean(line->has_clock)},
                   {"zone", first->has_zone ? json_integer(first->zone) : NULL});
}

void timeline_write(Text *out, const json_t *description, double seconds) {
    const json_t *date = json_object_get(description, "date");
    const json_t *zone = json_object_get(description, "zone");
    bool has_clock = json_is_true(json_object_get(description, "clock"));
    double days = 0;
    if (date || json_is_true(json_object_get(description, "wraps")))
        days = floor(seconds / SECONDS_PER_DAY);
    if (date) {
        const char *text = json_string_value(date);
        Moment first;
        int64_t first_day;
        if (calendar_read(text, text + json_string_length(date), &first) && !first.swappable &&
            calendar_day(&first, ORDER_UNKNOWN, &first_day))
            calendar_write_date(out, first_day + (int64_t)days);
        else
            text_put(out, text);
        text_put(out, has_clock ? " " : "");
    }
    if (has_clock)
        calendar_write_clock(out, seconds - days * SECONDS_PER_DAY, fabs(seconds));
    if (zone) {
        int minutes = (int)json_integer_value(zone) / 60;
        text_printf(out, "%c%02d:%02d", minutes < 0 ? '-' : '+', abs(minutes) / 60,
                    abs(minutes) % 60);
    }
}
