// flyball market ...: each command is one call on a live market.
#include "clients/cli/daemon.h"
#include "clients/cli/fields.h"
#include "clients/cli/render.h"
#include "clients/cli/resources.h"
#include "clients/cli/terminal.h"

static const char *const sides[] = {"agents", "arms", NULL};

static int relay(const Call *call, const char *method, const char *path, const json_t *body) {
    return render_reply(call, daemon_call(call, method, path, body));
}

static int post(const Call *call, const char *action, const json_t *body) {
    return relay(call, "POST", PATH("/v1/markets/{}/{}", call->words[0], action), body);
}

// The call's fields from the word `first` on, with the ids that --agents and --arms list.
static json_t *with_sides(const Call *call, int first, bool as_objects) {
    json_t *body = fields_from(call, first), *id;
    const char *text;
    size_t index;
    for (const char *const *side = sides; *side; side++)
        for (size_t i = 0; (text = option_each(call, *side, i)); i++) {
            if (!value_at(body, *side))
                json_object_set_new(body, *side, json_array());
            const json_t *ids = fields_split(text);
            json_array_foreach (ids, index, id)
                json_array_append(value_at(body, *side),
                                  as_objects ? held_json(json_pack("{sO}", "id", id)) : id);
        }
    return body;
}

static int create(Call *call) {
    json_t *market = daemon_call(call, "POST", "/v1/markets", with_sides(call, 0, true));
    if (call->json)
        return render_reply(call, market);
    puts(plain(text_at(market, "id")));
    return 0;
}

static int list(Call *call) {
    return resources_list(call, "markets");
}

static int show(Call *call) {
    return relay(call, "GET",
                 call->word_count == 1
                     ? PATH("/v1/markets/{}", call->words[0])
                     : PATH("/v1/markets/{}/rounds/{}", call->words[0], call->words[1]),
                 NULL);
}

static int play_round(Call *call) {
    return post(call, "rounds", with_sides(call, 1, false));
}

static int reward(Call *call) {
    json_t *body = held_json(json_pack("{s[]}", "rewards"));
    for (int i = 1; i < call->word_count; i++) {
        const char *value, *match = fields_cut(call->words[i], true, &value);
        json_array_append_new(value_at(body, "rewards"),
                              json_pack("{sssO}", "match", match,
                                        option_text(call, "arm") ? "arm_reward" : "reward",
                                        fields_number(match, value)));
    }
    if (option_text(call, "file")) {
        json_t *given = held_json(json_object());
        fields_add(call, given, text_of("@%s", option_text(call, "file")));
        json_array_extend(value_at(given, "rewards"), value_at(body, "rewards"));
        body = given;
    } else if (call->word_count == 1) {
        die(EXIT_USAGE, "give rewards as MATCH=REWARD, or with --file");
    }
    return post(call, "rewards", body);
}

static int add(Call *call) {
    return post(call, "participants", with_sides(call, 1, true));
}

static int history(Call *call) {
    return post(call, "history", fields_from(call, 1));
}

static int participant(const Call *call, const char *side) {
    const char *path = PATH("/v1/markets/{}/{}/{}", call->words[0], side, call->words[1]);
    bool removes = option_text(call, "remove"), changes = call->word_count > 2;
    if (removes && changes)
        die(EXIT_USAGE, "--remove takes no fields");
    return relay(call,
                 removes   ? "DELETE"
                 : changes ? "PUT"
                           : "GET",
                 path, changes ? fields_from(call, 2) : NULL);
}

static int agent(Call *call) {
    return participant(call, "agents");
}

static int arm(Call *call) {
    return participant(call, "arms");
}

static int why(Call *call) {
    return relay(
        call, "GET",
        PATH("/v1/markets/{}/rounds/{}/agents/{}", call->words[0], call->words[1], call->words[2]),
        NULL);
}

static int export(Call *call) {
    daemon_download(call, PATH("/v1/markets/{}/export", call->words[0]),
                    option_text(call, "output"), false);
    return 0;
}

static int delete_market(Call *call) {
    daemon_call(call, "DELETE", PATH("/v1/markets/{}", call->words[0]), NULL);
    return 0;
}

static const Option joining_options[] = {
    {"agents", "A,B", "agents that need no more than an id"},
    {"arms", "X,Y", "arms with one seat, which accept everyone"},
    {0},
};
static const Option round_options[] = {
    {"agents", "A,B", "the agents available now; all by default"},
    {"arms", "X,Y", "the arms available now; all by default"},
    {0},
};
static const Option reward_options[] = {
    {"arm", NULL, "these are what the arms got, not the agents"},
    {"file", "FILE", "JSON: {\"rewards\": [{\"match\": ..., \"reward\": ...}]}"},
    {0},
};
static const Option participant_options[] = {
    {"remove", NULL, "take it out, with all that was learned about it"}, {0}};
static const Option list_options[] = {LIMIT_OPTION, {0}};
static const Option export_options[] = {OUTPUT_OPTION, {0}};

const Command market_commands[] = {
    {"market create", "[FIELD]...", "Open a market, or import one, and print its id", 0, ANY_NUMBER,
     joining_options,
     "  MARKET=$(flyball market create --agents ann,bo --arms north,south)\n"
     "  flyball market create exported.json\n" FIELDS_HELP,
     create},
    {"market round", "MARKET [FIELD]...", "Play a round, and print who is matched with whom", 1,
     ANY_NUMBER, round_options,
     "  flyball market round $MARKET\n"
     "  flyball market round $MARKET --agents ann,bo forbid.ann=[south]\n" FIELDS_HELP,
     play_round},
    {"market reward", "MARKET MATCH=REWARD...", "Report how matches went", 1, ANY_NUMBER,
     reward_options, "  flyball market reward $MARKET $FIRST=4.5 $SECOND=2\n", reward},
    {"market why", "MARKET ROUND AGENT", "Explain what an agent got in a round", 3, 3, NULL,
     "  flyball market why $MARKET 12 ann\n", why},
    {"market agent", "MARKET ID [FIELD]...", "Print, change or remove an agent", 2, ANY_NUMBER,
     participant_options,
     "  flyball market agent $MARKET ann\n"
     "  flyball market agent $MARKET cy score=4.5\n" FIELDS_HELP,
     agent},
    {"market arm", "MARKET ID [FIELD]...", "Print, change or remove an arm", 2, ANY_NUMBER,
     participant_options,
     "  flyball market arm $MARKET north capacity=2 prefers=[bo,ann]\n"
     "  flyball market arm $MARKET south --remove\n" FIELDS_HELP,
     arm},
    {"market add", "MARKET [FIELD]...", "Add or change agents and arms in bulk", 1, ANY_NUMBER,
     joining_options,
     "  flyball market add $MARKET --agents cy,di\n"
     "  flyball market add $MARKET arms=@arms.json\n" FIELDS_HELP,
     add},
    {"market history", "MARKET FIELD...", "Add rewards from outside the market's rounds", 2,
     ANY_NUMBER, NULL, "  flyball market history $MARKET history=@last-year.json\n" FIELDS_HELP,
     history},
    {"market show", "MARKET [ROUND]", "Print a market, or one of its rounds again", 1, 2, NULL,
     "  flyball market show $MARKET 12\n", show},
    {"market list", "", "List the markets", 0, 0, list_options, "  flyball market list\n", list},
    {"market export", "MARKET", "Write a market as JSON that creates it again", 1, 1,
     export_options, "  flyball market export $MARKET -o exported.json\n", export},
    {"market delete", "MARKET", "Delete a market", 1, 1, NULL, "  flyball market delete $MARKET\n",
     delete_market},
    {0},
};
