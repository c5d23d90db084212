// A policy as a program that needs no library. Only numbers of the job go into it.
#include "api/search/policy.h"

#include "api/formats/code.h"

#include <string.h>

const char *const policy_export_formats[] = {"c", "python", NULL};

// `heads` declare M, mean, std, min and max.
static void put_constants(Text *out, Language language, const Policy *policy,
                          const char *const *heads) {
    int p = policy->M.rows, n = policy->M.cols;
    const Matrix values[] = {policy->M,
                             {n, 1, policy->mean},
                             {n, 1, policy->std},
                             {p, 1, policy->min},
                             {p, 1, policy->max}};
    for (size_t k = 0; k < COUNT_OF(values); k++) {
        text_printf(out, "%s = ", heads[k]);
        (k == 0 ? code_matrix : code_vector)(out, language, values[k]);
        text_put(out, language == CODE_C ? ";\n" : "\n");
    }
}

static void export_c(Text *out, const Policy *policy) {
    text_printf(
        out,
        "/* A linear policy from Flyball: action = clip(M ((observation - mean) / std)). */\n"
        "#include <math.h>\n\n"
        "enum { POLICY_OBSERVATIONS = %d, POLICY_ACTIONS = %d };\n\n",
        policy->M.cols, policy->M.rows);
    put_constants(out, CODE_C, policy,
                  CHOICES("static const double policy_M[POLICY_ACTIONS][POLICY_OBSERVATIONS]",
                          "static const double policy_mean[POLICY_OBSERVATIONS]",
                          "static const double policy_std[POLICY_OBSERVATIONS]",
                          "static const double policy_min[POLICY_ACTIONS]",
                          "static const double policy_max[POLICY_ACTIONS]"));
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
    put_constants(out, CODE_PYTHON, policy, CHOICES("M", "MEAN", "STD", "MIN", "MAX"));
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
