// A command is a row in a table, from which both its parsing and its help come.
#pragma once

#include "clients/c/flyball.h"
#include "clients/cli/program.h"

// A table of options ends with {0}.
typedef struct {
    const char *name;
    const char *placeholder; // NULL for a switch
    const char *help;
    char letter; // of its short form, if any
} Option;

typedef struct Command Command;

// One run of a command.
typedef struct {
    const Command *command;
    Flyball *client;
    char **words; // the arguments that are not options
    int word_count;
    json_t *options; // {name: [each value given]}
    bool json;
} Call;

enum { ANY_NUMBER = 1 << 20 };

// A table of commands ends with {0}.
struct Command {
    const char *name; // one word, or two as in "market round"
    const char *usage;
    const char *summary;
    int least_words, most_words;
    const Option *options;
    const char *examples;
    int (*run)(Call *call); // returns the exit code
};

extern const Command design_commands[], job_commands[], resource_commands[], market_commands[];
extern const Option common_options[];

// Fills in the call's words and options. `arguments[0]` is skipped.
void command_parse(Call *call, int count, char **arguments);
void command_print_options(const Option *options);
void command_print_help(const Command *command);

// The last value given, or NULL. A switch that was given is "".
const char *option_text(const Call *call, const char *name);
// Every value given, in order. Returns NULL past the last.
const char *option_each(const Call *call, const char *name, size_t index);
