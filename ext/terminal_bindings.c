#define PY_SSIZE_T_CLEAN
#include "terminal_bindings.h"

#include "analysis/finding_groups.h"
#include "api/convert.h"
#include "formats/formats.h"
#include "formats/text/layout.h"

extern const lf_asset lf_web_assets[];

enum { MAX_PARAMETERS = 16 };

/* A small file can spell out to a great deal, as folded text. This is a cap: nothing is reserved.
 */
static const size_t spare_memory = (size_t)1 << 30;

static bool parse_file(PyObject *source, lf_saved_file *file,
                       lf_parameter parameters[MAX_PARAMETERS]) {
    PyObject *content = NULL;
    PyObject *pairs = NULL;
    file->name = "";
    if (!PyArg_ParseTuple(source, "SO!|y", &content, &PyTuple_Type, &pairs, &file->name)) {
        return false;
    }
    file->content = (lf_bytes){PyBytes_AS_STRING(content), (size_t)PyBytes_GET_SIZE(content)};
    file->parameters = parameters;
    file->count = (size_t)PyTuple_GET_SIZE(pairs);
    if (file->count > MAX_PARAMETERS) {
        return PyErr_Format(PyExc_ValueError, "it takes at most %d parameters", MAX_PARAMETERS);
    }
    bool ok = true;
    for (size_t i = 0; ok && i < file->count; i++) {
        ok = PyArg_Parse(PyTuple_GET_ITEM(pairs, i), "(yy)", &parameters[i].name,
                         &parameters[i].value);
    }
    return ok;
}

typedef enum { CONVERT, DIFF, COMBINE } file_command;

static PyObject *run_command(file_command command, const lf_saved_file *files, uint32_t count) {
    lf_budget budget;
    lf_budget_init(&budget, spare_memory);
    for (uint32_t i = 0; i < count; i++) {
        budget.limit += 16 * files[i].content.size;
    }
    lf_buffer out = {.budget = &budget};
    lf_buffer left_out = {.budget = &budget};
    unsigned outcome = command == CONVERT ? lf_saved_convert(files, lf_web_assets, &out)
                       : command == DIFF
                           ? lf_saved_diff(files, &out)
                           : lf_saved_combine(files, count, lf_web_assets, &out, &left_out);
    size_t size = outcome == LF_CANNOT_CONVERT ? 0 : out.size;
    PyObject *reply = Py_BuildValue(command == COMBINE ? "Iy#y#" : "Iy#", outcome,
                                    size ? out.data : "", (Py_ssize_t)size,
                                    left_out.size ? left_out.data : "", (Py_ssize_t)left_out.size);
    lf_buffer_release(&left_out);
    lf_buffer_release(&out);
    return reply;
}

static PyObject *read_files(file_command command, PyObject *const *sources, uint32_t count) {
    lf_saved_file *files = PyMem_Calloc(count, sizeof *files);
    lf_parameter(*parameters)[MAX_PARAMETERS] = PyMem_Calloc(count, sizeof *parameters);
    bool ok = (files && parameters) || PyErr_NoMemory();
    for (uint32_t i = 0; ok && i < count; i++) {
        ok = parse_file(sources[i], &files[i], parameters[i]);
    }
    PyObject *reply = ok ? run_command(command, files, count) : NULL;
    PyMem_Free(parameters);
    PyMem_Free(files);
    return reply;
}

static PyObject *convert(PyObject *module, PyObject *arguments) {
    (void)module;
    return read_files(CONVERT, &arguments, 1);
}

static PyObject *diff(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *sources[2];
    bool ok = PyArg_ParseTuple(arguments, "OO", &sources[0], &sources[1]);
    return ok ? read_files(DIFF, sources, 2) : NULL;
}

static PyObject *combine(PyObject *module, PyObject *arguments) {
    (void)module;
    return read_files(COMBINE, PySequence_Fast_ITEMS(arguments),
                      (uint32_t)PyTuple_GET_SIZE(arguments));
}

/* Takes over both references. */
static PyObject *appended(PyObject *list, PyObject *item) {
    if (list && (!item || PyList_Append(list, item))) {
        Py_CLEAR(list);
    }
    Py_XDECREF(item);
    return list;
}

static PyObject *group_findings(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *findings = NULL;
    int merges = 0;
    long long now = 0;
    if (!PyArg_ParseTuple(arguments, "O!pL", &PyTuple_Type, &findings, &merges, &now)) {
        return NULL;
    }
    lf_budget budget;
    lf_budget_init(&budget, spare_memory);
    lf_array groups = lf_array_of(&budget, sizeof(lf_finding_group));
    lf_finding_row *rows = PyMem_Calloc((size_t)PyTuple_GET_SIZE(findings), sizeof *rows);
    bool ok = rows || PyErr_NoMemory();
    for (Py_ssize_t i = 0; ok && i < PyTuple_GET_SIZE(findings); i++) {
        lf_finding_row *row = &rows[i];
        int ongoing = 0;
        int certain = 0;
        ok = PyArg_Parse(PyTuple_GET_ITEM(findings, i), "(sKppLL)", &row->kind, &row->group,
                         &ongoing, &certain, &row->start, &row->duration) &&
             (lf_array_append(&groups, &(lf_finding_group){.lead = row}, 1) || PyErr_NoMemory());
        row->ongoing = ongoing;
        row->certain = certain;
    }
    PyObject *list = ok ? PyList_New(0) : NULL;
    if (list) {
        lf_group_findings(&groups, merges, now);
    }
    for (uint32_t i = 0; list && i < groups.count; i++) {
        const lf_finding_group *group = lf_array_at(&groups, i);
        list = appended(list, Py_BuildValue("nI", group->lead - rows, group->count));
    }
    lf_array_release(&groups);
    PyMem_Free(rows);
    return list;
}

static PyObject *lay_out(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *text = NULL;
    int indent = 0;
    int width = 0;
    int wraps = 0;
    if (!PyArg_ParseTuple(arguments, "yiip", &text, &indent, &width, &wraps)) {
        return NULL;
    }
    if (indent < 0 || width - 8 < indent) {
        return PyErr_Format(PyExc_ValueError, "the indent leaves no room");
    }
    lf_budget budget;
    lf_budget_init(&budget, SIZE_MAX / 2);
    lf_buffer out = {.budget = &budget};
    (wraps ? lf_page_paragraph : lf_page_line)(&(lf_page_writer){&out, (unsigned)width},
                                               (unsigned)indent, text);
    PyObject *lines =
        out.failed ? PyErr_NoMemory()
                   : PyUnicode_FromStringAndSize(out.size ? out.data : "", (Py_ssize_t)out.size);
    lf_buffer_release(&out);
    return lines;
}

static PyObject *columns_of(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *text = NULL;
    return PyArg_ParseTuple(arguments, "s", &text) ? PyLong_FromSize_t(lf_columns_of(text)) : NULL;
}

static PyObject *figure_of(PyObject *number, lf_figure (*spell)(int64_t amount)) {
    long long amount = PyLong_AsLongLong(number);
    return PyErr_Occurred() ? NULL : PyUnicode_FromString(spell(amount).text);
}

static PyObject *duration(PyObject *module, PyObject *microseconds) {
    (void)module;
    return figure_of(microseconds, lf_figure_of_time);
}

static PyObject *size(PyObject *module, PyObject *bytes) {
    (void)module;
    return figure_of(bytes, lf_figure_of_bytes);
}

static PyObject *short_file(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *file = NULL;
    const char *name = NULL;
    return PyArg_ParseTuple(arguments, "ss", &file, &name)
               ? PyUnicode_FromString(lf_short_file(file, name))
               : NULL;
}

static PyObject *modes(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    PyObject *list = PyList_New(0);
    for (lf_mode mode = 0; list && mode < LF_MODE_ALL; mode++) {
        if (lf_mode_is_offered(mode)) {
            list = appended(list, PyUnicode_FromString(lf_name_of_mode(mode)));
        }
    }
    return list;
}

static PyObject *formats(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    PyObject *list = PyList_New(0);
    for (const lf_format_info *row = lf_format_table; list && row < lf_format_table + LF_EXPORTS;
         row++) {
        list = appended(list, Py_BuildValue("ssNN", row->name, row->extension,
                                            PyBool_FromLong(lf_format_holds_all_modes(row)),
                                            PyBool_FromLong(row->is_binary)));
    }
    return list;
}

static PyObject *text_widths(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    return Py_BuildValue("iii", LF_TEXT_MIN_WIDTH, LF_TEXT_WIDTH, LF_TEXT_MAX_WIDTH);
}

PyMethodDef lf_terminal_functions[] = {
    {"convert", convert, METH_VARARGS, NULL},
    {"diff", diff, METH_VARARGS, NULL},
    {"combine", combine, METH_VARARGS, NULL},
    {"group_findings", group_findings, METH_VARARGS, NULL},
    {"size", size, METH_O, NULL},
    {"lay_out", lay_out, METH_VARARGS, NULL},
    {"columns_of", columns_of, METH_VARARGS, NULL},
    {"duration", duration, METH_O, NULL},
    {"short_file", short_file, METH_VARARGS, NULL},
    {"modes", modes, METH_NOARGS, NULL},
    {"formats", formats, METH_NOARGS, NULL},
    {"text_widths", text_widths, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};
