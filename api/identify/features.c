#include "api/identify/features.h"

#include <string.h>

FeatureMap features_read(Params params, const char *name, const char *const *names, int m, int p) {
    int count;
    const char *const *texts = param_texts(params, name, &count);
    if (count == 0 || count > MAX_FEATURES)
        param_fail(params, name, "must have from 1 to %d formulas.", MAX_FEATURES);
    return features_compile(params.cx, texts, count, names, m, p, param_path(params, name));
}

FeatureModel features_read_model(Params model, const char *const *names, int m, int p) {
    FeatureMap map = features_read(model, "features", names, m, p);
    return (FeatureModel){map, param_matrix(model, "coefficients", m, map.count),
                          param_vector(model, "c", m), param_bool(model, "increment")};
}

json_t *features_model_json(const FeatureModel *model) {
    return JSON_OF({"features", json_strings(model->map.texts, model->map.count)},
                   {"coefficients", json_matrix(model->coefficients)},
                   {"c", json_vector(model->constant)},
                   {"increment", json_boolean(model->increment)});
}

// Whether a formula has, outside all brackets and quotes, an operator looser than a product.
static bool needs_brackets(const char *formula) {
    int depth = 0;
    char quote = 0;
    for (const char *at = formula; *at; at++) {
        if (quote || *at == '"' || *at == '\'')
            quote = (char)(!quote ? *at : *at == quote ? 0 : quote);
        else if (strchr("([", *at))
            depth++;
        else if (strchr(")]", *at))
            depth--;
        else if (depth == 0 && strchr("+-<>=!&|? ", *at))
            return true;
    }
    return false;
}

static void put_term(Text *text, bool *first, double factor, const char *term) {
    if (factor == 0)
        return;
    text_put(text, *first ? (factor < 0 ? "-" : "") : factor < 0 ? " - " : " + ");
    text_printf(text, "%.6g", fabs(factor));
    if (term)
        text_printf(text, needs_brackets(term) ? "*(%s)" : "*%s", term);
    *first = false;
}

json_t *features_equations(Context *cx, const char *const *names, const char *const *terms,
                           Matrix coefficients, Matrix constant, bool increment) {
    json_t *equations = json_array();
    for (int i = 0; i < coefficients.rows; i++) {
        Text text = {.cx = cx};
        const char *name = formula_quote(cx, names[i]);
        text_printf(&text, "%s[t+1] = %s", name, increment ? name : "");
        bool first = !increment;
        for (int j = 0; j < coefficients.cols; j++)
            put_term(&text, &first, AT(coefficients, i, j), terms[j]);
        put_term(&text, &first, constant.data[i], NULL);
        text_put(&text, first ? "0" : "");
        json_array_append(equations, json_string(text.data));
    }
    return equations;
}
