// Each program is a header, the constants, and a fixed text that steps the controller.
#include "api/control/export.h"

#include "api/control/regulator.h"
#include "api/formats/code.h"

#include <string.h>

const char *const export_controller_formats[] = {"c", "python", "matlab", NULL}; // as in Language

typedef struct {
    const char *name;
    Matrix value;
    bool is_vector;
} Constant;

typedef struct {
    Language language;
    Params result;
    int order, measurements, inputs;
    Constant constants[10]; // they end at one without a name
} Program;

static const char c_step_start[] =
    "\n"
    "/* All zero at the start, and after the loop has been opened. */\n"
    "typedef struct {\n"
    "    double s[FLYBALL_STATES > 0 ? FLYBALL_STATES : 1];\n"
    "} FlyballState;\n"
    "\n"
    "/* Call once per sample: reads the measurements y, and writes the inputs u to apply now.\n"
    "   Returns 0, and changes nothing, if a measurement is not finite. */\n"
    "int flyball_step(FlyballState *state, const double *y, double *u);\n"
    "\n"
    "static double flyball_dot(const double *a, const double *b, int count) {\n"
    "    double sum = 0;\n"
    "    for (int i = 0; i < count; i++)\n"
    "        sum += a[i] * b[i];\n"
    "    return sum;\n"
    "}\n"
    "\n"
    "int flyball_step(FlyballState *state, const double *y, double *u) {\n"
    "    double error[FLYBALL_MEASUREMENTS], wanted[FLYBALL_INPUTS];\n"
    "    for (int i = 0; i < FLYBALL_MEASUREMENTS; i++) {\n"
    "        if (!isfinite(y[i]))\n"
    "            return 0;\n"
    "        error[i] = y[i] - flyball_y0[i];\n"
    "    }\n"
    "    for (int i = 0; i < FLYBALL_INPUTS; i++) {\n"
    "        wanted[i] = flyball_u0[i] + flyball_dot(flyball_D[i], error, FLYBALL_MEASUREMENTS);\n";

static const char c_step_state_term[] =
    "        wanted[i] += flyball_dot(flyball_C[i], state->s, FLYBALL_STATES);\n";

static const char c_step_limits[] =
    "        u[i] = wanted[i] < flyball_u_min[i] ? flyball_u_min[i] : wanted[i];\n"
    "        u[i] = u[i] > flyball_u_max[i] ? flyball_u_max[i] : u[i];\n"
    "    }\n";

static const char c_step_update[] =
    "    FlyballState next;\n"
    "    for (int i = 0; i < FLYBALL_STATES; i++) {\n"
    "        next.s[i] = flyball_dot(flyball_A[i], state->s, FLYBALL_STATES) +\n"
    "                    flyball_dot(flyball_B[i], error, FLYBALL_MEASUREMENTS);\n"
    "        for (int j = 0; j < FLYBALL_INPUTS; j++)\n"
    "            next.s[i] += flyball_E[i][j] * (u[j] - wanted[j]);\n"
    "    }\n"
    "    *state = next;\n";

static const char python_step[] =
    "\n\n"
    "class Controller:\n"
    "    \"\"\"The controller as it runs, with its limits and anti-windup.\"\"\"\n"
    "\n"
    "    def __init__(self) -> None:\n"
    "        self.s = np.zeros(len(A))\n"
    "\n"
    "    def step(self, y: ArrayLike) -> np.ndarray:\n"
    "        \"\"\"Call once per sample: takes the measurements, and returns the inputs to apply "
    "now.\"\"\"\n"
    "        error = np.asarray_chkfinite(y, float).reshape(y0.shape) - y0\n"
    "        wanted = u0 + C @ self.s + D @ error\n"
    "        u = np.clip(wanted, u_min, u_max)\n"
    "        self.s = A @ self.s + B @ error + E @ (u - wanted)\n"
    "        return u\n"
    "\n\n"
    "def system():\n"
    "    \"\"\"The linear part for python-control, from y - y0 to u - u0: close it with "
    "sign=+1.\"\"\"\n"
    "    import control\n"
    "\n"
    "    return control.ss(A, B, C, D, dt or True)\n";

static const char matlab_step[] =
    "\n"
    "% Start from s = zeros(size(A, 1), 1). Then, once per sample, with the measurements in a "
    "column y:\n"
    "%   u = controller_input(s, y);\n"
    "%   s = controller_update(s, y);\n"
    "controller_wanted = @(s, y) u0 + C * s + D * (y - y0);\n"
    "controller_input = @(s, y) min(max(controller_wanted(s, y), u_min), u_max);\n"
    "controller_update = @(s, y) A * s + B * (y - y0) + ...\n"
    "    E * (controller_input(s, y) - controller_wanted(s, y));\n"
    "\n"
    "% The linear part, from y - y0 to u - u0, for the control toolbox: close it with sign +1.\n"
    "controller_system = @() ss(A, B, C, D, dt - (dt == 0));\n";

static void write_header(Text *out, const Program *program) {
    static const char *const marks[] = {"//", "#", "%"};
    const char *mark = marks[program->language];
    Params certificate = param_object(program->result, "certificate");
    text_printf(out, "%s A controller designed by Flyball. At each sample, with e = y - y0:\n",
                mark);
    text_printf(out, "%s   wanted = u0 + C s + D e\n", mark);
    text_printf(out, "%s   u      = wanted, kept between u_min and u_max\n", mark);
    text_printf(out, "%s   s      = A s + B e + E (u - wanted)\n", mark);
    text_printf(
        out, "%s dt is the sample time; if it is 0, run at the rate of the model's steps.\n", mark);
    if (param_bool(certificate, "certified"))
        text_printf(
            out, "%s Certified: an average cost of at most %.6g per step, while no limit acts.\n\n",
            mark, param_number(certificate, "cost_bound"));
    else
        text_printf(out, "%s NOT CERTIFIED (%s): nothing is proved about the real plant.\n\n", mark,
                    param_text(certificate, "reason"));
}

// Writes `before`, the names in the result's `member`, and `after`.
static void write_names(Text *out, const Program *program, const char *before, const char *member,
                        const char *after) {
    int count = 0;
    const char *const *names = param_texts(program->result, member, &count);
    text_put(out, before);
    code_strings(out, program->language, names, count);
    text_put(out, after);
}

static void write_dt(Text *out, const Program *program, const char *before, const char *after) {
    text_put(out, before);
    text_real(out, param_number_or(program->result, "dt", 0));
    text_put(out, after);
}

static void write_value(Text *out, const Program *program, const Constant *constant) {
    (constant->is_vector ? code_vector : code_matrix)(out, program->language, constant->value);
}

static void write_c(Text *out, const Program *program) {
    text_printf(out,
                "#include <math.h>\n\nenum { FLYBALL_MEASUREMENTS = %d, FLYBALL_INPUTS = %d, "
                "FLYBALL_STATES = %d };\n\n",
                program->measurements, program->inputs, program->order);
    write_names(out, program, "const char *const flyball_measurements[] = ", "measurements", ";\n");
    write_names(out, program, "const char *const flyball_inputs[] = ", "inputs", ";\n");
    write_dt(out, program, "const double flyball_dt = ", ";\n\n");
    for (const Constant *c = program->constants; c->name; c++) {
        if (mat_size(c->value) == 0)
            continue;
        text_printf(out, "static const double flyball_%s[%d]", c->name, c->value.rows);
        text_printf(out, c->is_vector ? " = " : "[%d] = ", c->value.cols);
        write_value(out, program, c);
        text_put(out, ";\n");
    }
    bool dynamic = program->order > 0;
    text_printf(out, "%s%s%s%s    return 1;\n}\n", c_step_start, dynamic ? c_step_state_term : "",
                c_step_limits, dynamic ? c_step_update : "    (void)state;\n");
}

static void write_python(Text *out, const Program *program) {
    text_put(out, "import numpy as np\nfrom numpy.typing import ArrayLike\n\n");
    write_names(out, program, "measurements = ", "measurements", "\n");
    write_names(out, program, "inputs = ", "inputs", "\n");
    write_dt(out, program, "dt = ", "\n\n");
    for (const Constant *c = program->constants; c->name; c++) {
        if (mat_size(c->value) == 0) {
            text_printf(out, "%s = np.zeros((%d, %d))\n", c->name, c->value.rows, c->value.cols);
            continue;
        }
        text_printf(out, "%s = np.array(", c->name);
        write_value(out, program, c);
        text_put(out, ")\n");
    }
    text_put(out, python_step);
}

static void write_matlab(Text *out, const Program *program) {
    write_names(out, program, "measurements = ", "measurements", ";\n");
    write_names(out, program, "inputs = ", "inputs", ";\n");
    write_dt(out, program, "dt = ", ";\n\n");
    for (const Constant *c = program->constants; c->name; c++) {
        text_printf(out, "%s = ", c->name);
        if (mat_size(c->value) == 0)
            text_printf(out, "zeros(%d, %d)", c->value.rows, c->value.cols);
        else
            write_value(out, program, c);
        text_put(out, ";\n");
    }
    text_put(out, matlab_step);
}

void export_controller(Job *job, Params result, const char *format, Text *out) {
    static void (*const writers[])(Text *, const Program *) = {write_c, write_python, write_matlab};
    Regulator regulator = regulator_from_result(result);
    Controller controller = regulator.controller;
    Limits limits = regulator.limits.min.data ? regulator.limits
                                              : regulator_no_limits(job->cx, controller.D.rows);
    Program program = {CODE_C,
                       result,
                       controller.A.rows,
                       controller.D.cols,
                       controller.D.rows,
                       {{"y0", regulator.point.y, true},
                        {"u0", regulator.point.u, true},
                        {"u_min", limits.min, true},
                        {"u_max", limits.max, true},
                        {"A", controller.A},
                        {"B", controller.B},
                        {"C", controller.C},
                        {"D", controller.D},
                        {"E", regulator.windup}}};
    while (program.language < CODE_MATLAB &&
           strcmp(format, export_controller_formats[program.language]) != 0)
        program.language++;
    write_header(out, &program);
    writers[program.language](out, &program);
}
