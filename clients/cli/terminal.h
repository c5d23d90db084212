// What reaches the terminal. Names, labels and messages come from other people's files, so none is
// printed before its control characters are made visible.
#pragma once

#include <stdio.h>

// One line, with control characters, direction overrides and stray bytes written as escapes.
const char *plain(const char *text);
// Roughly how many columns plain text takes.
int plain_width(const char *text);
// Prints JSON as a line, with the same characters as JSON's own escapes.
void print_json_text(const char *text);
// Prints a file's content, keeping only its tabs and line ends as they are.
void print_plain_lines(const char *text, size_t size);

// A bar on standard error, which must be a terminal. It is a FlyballOptions callback.
void progress_show(void *unused, const char *job, double fraction);
void progress_clear(void);
