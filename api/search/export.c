// A policy as a program that needs no library. Only numbers of the job go into it.
#include "api/search/policy.h"

#include <string.h>

const char *const policy_export_formats[] = {"c", "python", NULL};

typedef struct {
    const char *open, *close, *infinity;
} Syntax;

static void put_row(Text *out, Syntax syntax, const double *values, int count) {
    text_put(out, syntax.open);
    for (int i = 0; i < count; i++) {
        text_put(out, i == 0 ? "" : i % 4 ? ", " : ",\n     ");
        if (isfinite(values[i]))
            text_real(out, values[i]);
        else
            text_printf(out, "%s%s", values[i] < 0 ? "-" : "", syntax.infinity);
    }
    text_put(out, syntax.close);
}

// `heads` declare M, mean, std, min and max, and `tail` ends each declaration.
static void put_constants(Text *out, Syntax syntax, const Policy *policy, const char *const *heads,
                          const char *tail) {
    text_printf(out, "%s = %s\n", heads[0], syntax.open);
    for (int i = 0; i < policy->M.rows; i++) {
        text_put(out, "    ");
        put_row(out, syntax, mat_row(policy->M, i), policy->M.cols);
        text_put(out, ",\n");
    }
    text_printf(out, "%s%s\n", syntax.close, tail);
    const double *vectors[] = {policy->mean, policy->std, policy->min, policy->max};
    for (int k = 0; k < 4; k++) {
        text_printf(out, "%s = ", heads[k + 1]);
        put_row(out, syntax, vectors[k], k < 2 ? policy->M.cols : policy->M.rows);
        text_printf(out, "%s\n", tail);
    }
}

static void export_c(Text *out, const Policy *policy) {
    text_printf(
        out,
        "/* A linear policy from Flyball: action = clip(M ((observation - mean) / std)). */\n"
        "#include <math.h>\n\n"
        "enum { POLICY_OBSERVATIONS = %d, POLICY_ACTIONS = %d };\n\n",
        policy->M.cols, policy->M.rows);
    put_constants(out, (Syntax){"{", "}", "INFINITY"}, policy,
                  CHOICES("static const double policy_M[POLICY_ACTIONS][POLICY_OBSERVATIONS]",
                          "static const double policy_mean[POLICY_OBSERVATIONS]",
                          "static const double policy_std[POLICY_OBSERVATIONS]",
                          "static const double policy_min[POLICY_ACTIONS]",
                          "static const double policy_max[POLICY_ACTIONS]"),
                  ";");
    text_put(
        out,
        "\nvoid policy_act(const double observation[POLICY_OBSERVATIONS], "
        "double action[POLICY_ACTIONS]) {\n"
        "    for (int i = 0; i < POLICY_ACTIONS; i++) {\n"
        "        double sum = 0;\n"
        "        for (int j = 0; j < POLICY_OBSERVATIONS; j++)\n"
        "            sum += policy_M[i][j] * ((observation[j] - policy_mean[j]) / policy_std[j]);\n"
        "        action[i] = sum < policy_min[i] ? policy_min[i] : sum > policy_max[i] ? "
        "policy_max[i] : sum;\n"
        "    }\n"
        "}\n");
}

static void export_python(Text *out, const Policy *policy) {
    text_put(out, "\"\"\"A linear policy from Flyball: action = clip(M ((observation - mean) / "
                  "std)).\"\"\"\n\n"
                  "from collections.abc import Sequence\n\n");
    put_constants(out, (Syntax){"[", "]", "float(\"inf\")"}, policy,
                  CHOICES("M", "MEAN", "STD", "MIN", "MAX"), "");
    text_put(
        out,
        "\n\ndef act(observation: Sequence[float]) -> list[float]:\n"
        "    scaled = [(x - mean) / std for x, mean, std in zip(observation, MEAN, STD, "
        "strict=True)]\n"
        "    sums = [sum(weight * x for weight, x in zip(row, scaled)) for row in M]\n"
        "    return [min(max(value, low), high) for value, low, high in zip(sums, MIN, MAX)]\n");
}

void policy_export(Text *out, const Policy *policy, const char *format) {
    (strcmp(format, "c") == 0 ? export_c : export_python)(out, policy);
}
