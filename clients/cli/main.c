// flyball: the command line. Finds the command, and runs it with a client.
#include "clients/cli/command.h"
#include "clients/cli/fields.h"
#include "clients/cli/terminal.h"

#include <errno.h>
#include <locale.h>
#include <string.h>
#include <unistd.h>

static const Command *const tables[] = {design_commands, job_commands, resource_commands,
                                        market_commands, NULL};

static void print_commands(const char *prefix) {
    for (const Command *const *table = tables; *table; table++)
        for (const Command *command = *table; command->name; command++)
            if (strncmp(command->name, prefix, strlen(prefix)) == 0)
                printf("  %-17s%s\n", command->name, command->summary);
}

static void print_overview(const char *prefix) {
    puts("Usage: flyball COMMAND [ARGUMENT]... [OPTION]...\n"
         "Talks to a Flyball daemon. flyball COMMAND --help says more about each.\n\nCommands:");
    print_commands(prefix);
    puts("\nOptions:");
    command_print_options(common_options);
    puts("  --version                 print the release\n"
         "\nIf $FLYBALL_TOKEN is set, it is sent as a bearer token.\n"
         "\nExamples:\n"
         "  flyball design heater.csv --inputs power --outputs temperature\n"
         "  flyball submit lqr 'model={\"A\": [[1.1]], \"B\": [[1]]}' R=10\n"
         "  flyball list jobs --status running\n"
         "\nExit codes:\n"
         "  0 done, 1 refused or failed, 2 wrong usage, 3 no daemon, 4 unknown id,\n"
         "  5 designed but not certified, 6 a local file");
}

// `arguments` ends with NULL. Sets how many of them the command's name takes.
static const Command *find_command(char **arguments, int *taken) {
    const char *both = arguments[1] ? text_of("%s %s", arguments[0], arguments[1]) : "";
    for (const Command *const *table = tables; *table; table++)
        for (const Command *command = *table; command->name; command++) {
            *taken = strchr(command->name, ' ') ? 2 : 1;
            if (strcmp(command->name, *taken == 2 ? both : arguments[0]) == 0)
                return command;
        }
    return NULL;
}

// Options that every command takes may come before its name. Returns where the name is.
static int skip_common_options(int argc, char **argv) {
    int at = 1;
    for (bool found = true; found && at < argc && strncmp(argv[at], "--", 2) == 0;) {
        size_t size = strcspn(argv[at] + 2, "=");
        const Option *option = common_options;
        while (option->name &&
               (strlen(option->name) != size || strncmp(option->name, argv[at] + 2, size) != 0))
            option++;
        found = option->name && !option->letter;
        if (found)
            at += option->placeholder && !argv[at][2 + size] ? 2 : 1;
    }
    return at < argc ? at : argc;
}

static bool asks_for_help(const char *word) {
    return word && (!strcmp(word, "help") || !strcmp(word, "--help") || !strcmp(word, "-h"));
}

static int run_without_command(char **arguments) {
    int taken;
    const char *word = arguments[0];
    if (word && strcmp(word, "--version") == 0)
        return puts("flyball " FLYBALL_VERSION) < 0;
    if (word && strcmp(word, "market") == 0 && (!arguments[1] || asks_for_help(arguments[1]))) {
        print_overview("market ");
        return arguments[1] ? 0 : EXIT_USAGE;
    }
    if (word && !asks_for_help(word))
        die(EXIT_USAGE, "\"%s%s\" is not a command; see flyball --help", word,
            strcmp(word, "market") == 0 ? text_of(" %s", arguments[1]) : "");
    const Command *topic = word && arguments[1] ? find_command(arguments + 1, &taken) : NULL;
    if (topic)
        command_print_help(topic);
    else
        print_overview("");
    return word ? 0 : EXIT_USAGE;
}

static int run(Call *call) {
    const Command *command = call->command;
    if (option_text(call, "help")) {
        command_print_help(command);
        return 0;
    }
    if (call->word_count < command->least_words || call->word_count > command->most_words)
        die(EXIT_USAGE, "usage: flyball %s %s", command->name, command->usage);
    const char *retry = option_text(call, "retry");
    double seconds = retry ? json_number_value(fields_number("--retry", retry)) : 0;
    call->client = held(flyball_new(&(FlyballOptions){
        .url = option_text(call, "url"),
        .cacert = option_text(call, "cacert"),
        .retry_seconds = retry && seconds == 0 ? -1 : seconds,
        .progress = isatty(STDERR_FILENO) ? progress_show : NULL,
    }));
    return command->run(call);
}

int main(int argc, char **argv) {
    setlocale(LC_CTYPE, "C.UTF-8");
    int name = skip_common_options(argc, argv), taken;
    Call call = {name < argc ? find_command(argv + name, &taken) : NULL};
    if (!call.command)
        return run_without_command(argv + name);
    memmove(argv + 1 + taken, argv + 1, (size_t)(name - 1) * sizeof *argv);
    command_parse(&call, argc - taken, argv + taken);
    int code = run(&call);
    if (fflush(stdout) != 0 || ferror(stdout))
        die(EXIT_FILE, "cannot write the output: %s", strerror(errno));
    return code;
}
