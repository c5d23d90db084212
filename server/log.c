#include "server/log.h"

#include "server/stamp.h"

#include <stdio.h>

void log_line(const char *level, const char *format, ...) {
    char line[1024];
    size_t start =
        (size_t)snprintf(line, sizeof line, "%s %s ", time_format(time_now()).text, level);
    va_list arguments;
    va_start(arguments, format);
    size_t end = start + (size_t)vsnprintf(line + start, sizeof line - start, format, arguments);
    va_end(arguments);
    end = MIN(end, sizeof line - 1);
    for (size_t i = start; i < end; i++)
        if ((unsigned char)line[i] < ' ' || line[i] == 0x7f)
            line[i] = '?';
    line[end] = '\n';
    fwrite(line, 1, end + 1, stderr);
}
