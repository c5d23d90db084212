// Parses a command's arguments, and prints its help.
#include "clients/cli/command.h"

#include <getopt.h>
#include <string.h>

enum { MOST_OPTIONS = 40, FIRST_LONG_OPTION = 256, HELP_COLUMN = 28 };

const Option common_options[] = {
    {"json", NULL, "print the daemon's reply as JSON"},
    {"url", "URL", "the daemon; $FLYBALL_URL, or else http://127.0.0.1:8080"},
    {"cacert", "FILE", "the certificate to trust over https; $FLYBALL_CACERT"},
    {"retry", "SECONDS", "how long to try a busy or restarting daemon (30)"},
    {"help", NULL, "print help, with examples", 'h'},
    {0},
};

typedef struct {
    const Option *options[MOST_OPTIONS];
    struct option longs[MOST_OPTIONS + 1];
    char letters[2 * MOST_OPTIONS + 3];
    int count;
} Known;

static void add_known(Known *known, const Option *options) {
    for (const Option *option = options; option && option->name; option++) {
        int value = option->letter ? option->letter : FIRST_LONG_OPTION + known->count;
        known->longs[known->count] = (struct option){
            option->name, option->placeholder ? required_argument : no_argument, NULL, value};
        known->options[known->count++] = option;
        char *letter = strchr(known->letters, 0);
        letter[0] = option->letter;
        letter[1] = option->letter && option->placeholder ? ':' : 0;
    }
}

static void record(Call *call, const Option *option, const char *value) {
    if (!json_object_get(call->options, option->name))
        json_object_set_new(call->options, option->name, json_array());
    // A file's name need not be UTF-8.
    json_array_append_new(json_object_get(call->options, option->name),
                          json_string_nocheck(value ? value : ""));
}

void command_parse(Call *call, int count, char **arguments) {
    Known known = {.letters = ":"};
    add_known(&known, call->command->options);
    add_known(&known, common_options);
    call->options = held_json(json_object());
    for (int found;
         (found = getopt_long(count, arguments, known.letters, known.longs, NULL)) >= 0;) {
        if (found == '?' || found == ':')
            die(EXIT_USAGE, "%s %s; see flyball %s --help",
                optopt > 0 && optopt < FIRST_LONG_OPTION ? text_of("-%c", optopt)
                                                         : arguments[optind - 1],
                found == ':' ? "needs a value" : "is not an option here", call->command->name);
        for (int i = 0; i < known.count; i++)
            if (known.longs[i].val == found)
                record(call, known.options[i], optarg);
    }
    call->words = arguments + optind;
    call->word_count = count - optind;
    call->json = option_text(call, "json");
}

void command_print_options(const Option *options) {
    for (const Option *option = options; option && option->name; option++) {
        int width = option->letter ? printf("  -%c, ", option->letter) : printf("  ");
        width += printf("--%s %s", option->name, option->placeholder ? option->placeholder : "");
        printf("%*s%s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 1, "", option->help);
    }
}

void command_print_help(const Command *command) {
    printf("Usage: flyball %s %s\n%s.\n\nOptions:\n", command->name, command->usage,
           command->summary);
    command_print_options(command->options);
    command_print_options(common_options);
    printf("\nExamples:\n%s", command->examples);
}

const char *option_each(const Call *call, const char *name, size_t index) {
    return json_string_value(json_array_get(json_object_get(call->options, name), index));
}

const char *option_text(const Call *call, const char *name) {
    return option_each(call, name, json_array_size(json_object_get(call->options, name)) - 1);
}
