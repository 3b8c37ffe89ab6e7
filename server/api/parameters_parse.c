#include "api/parameters.h"

#include <cJSON.h>
#include <stdio.h>

static int hex_digit(char digit) {
    if (digit >= '0' && digit <= '9') {
        return digit - '0';
    }
    int letter = digit | 0x20;
    return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

/* Copies a name, or the value of `owner`. A stray `%` stands for itself, as it does in browsers. */
static const char *keep(lf_parameters *parameters, lf_bytes text, bool encoded, const char *owner) {
    char *kept = parameters->text + parameters->text_size;
    size_t room = sizeof parameters->text - parameters->text_size;
    size_t size = 0;
    for (size_t at = 0; at < text.size && size < room; at++) {
        char byte = text.data[at];
        if (encoded && byte == '+') {
            byte = ' ';
        } else if (encoded && byte == '%' && at + 2 < text.size &&
                   hex_digit(text.data[at + 1]) >= 0 && hex_digit(text.data[at + 2]) >= 0) {
            byte = (char)(hex_digit(text.data[at + 1]) * 16 + hex_digit(text.data[at + 2]));
            at += 2;
        }
        kept[size++] = byte;
    }
    lf_quoted which = lf_quote(owner ? owner : "");
    const char *what = owner ? which.text : "a parameter's name";
    if (size == room) {
        lf_problem_set(&parameters->problem, 400, "invalid_parameter",
                       "%s is too long: all parameters together may have %d bytes", what,
                       LF_MAX_BODY);
        return NULL;
    }
    if (memchr(kept, '\0', size)) {
        lf_problem_set(&parameters->problem, 400, "invalid_parameter",
                       "%s must not contain a NUL character", what);
        return NULL;
    }
    kept[size] = '\0';
    parameters->text_size += size + 1;
    return kept;
}

static void add(lf_parameters *parameters, lf_bytes raw_name, lf_bytes raw_value, bool encoded) {
    const char *name = keep(parameters, raw_name, encoded, NULL);
    const char *value = name ? keep(parameters, raw_value, encoded, name) : NULL;
    if (!value) {
        return;
    }
    if (lf_parameters_text(parameters, name)) {
        lf_problem_set(&parameters->problem, 400, "invalid_parameter", "%s must be given only once",
                       lf_quote(name).text);
    } else if (parameters->count == LF_MAX_PARAMETERS) {
        lf_problem_set(&parameters->problem, 400, "invalid_parameter",
                       "%s is one too many: a request may have %d parameters", lf_quote(name).text,
                       LF_MAX_PARAMETERS);
    } else {
        parameters->items[parameters->count].name = name;
        parameters->items[parameters->count++].value = value;
    }
}

void lf_parameters_add(lf_parameters *parameters, const char *name, const char *value) {
    add(parameters, lf_bytes_of(name), lf_bytes_of(value), false);
}

void lf_parameters_add_encoded(lf_parameters *parameters, lf_bytes name, lf_bytes value) {
    if (name.size || value.size) {
        add(parameters, name, value, true);
    }
}

/* Takes what comes before `separator` off the front of `rest`, and the separator too. */
static lf_bytes split(lf_bytes *rest, char separator) {
    const char *found = memchr(rest->data, separator, rest->size);
    lf_bytes front = {rest->data, found ? (size_t)(found - rest->data) : rest->size};
    size_t taken = front.size + (found != NULL);
    *rest = (lf_bytes){rest->data + taken, rest->size - taken};
    return front;
}

static void add_form(lf_parameters *parameters, lf_bytes form) {
    while (form.size) {
        lf_bytes pair = split(&form, '&');
        lf_bytes name = split(&pair, '=');
        lf_parameters_add_encoded(parameters, name, pair);
    }
}

/* Finds what cJSON would take badly: it cuts a string short at a NUL, and recurses. */
static const char *screen_json(lf_bytes json) {
    enum { MAX_NESTING = 8 };
    bool in_string = false;
    int depth = 0;
    for (size_t at = 0; at < json.size; at++) {
        char byte = json.data[at];
        if (!byte || (json.size - at >= 6 && !memcmp(json.data + at, "\\u0000", 6))) {
            return "contains a NUL character";
        }
        if (byte == '\\') {
            at++;
        } else if (byte == '"') {
            in_string = !in_string;
        } else if (!in_string) {
            depth += (byte == '[' || byte == '{') - (byte == ']' || byte == '}');
        }
        if (depth > MAX_NESTING) {
            return "is nested too deeply";
        }
    }
    return NULL;
}

static void add_member(lf_parameters *parameters, const cJSON *member) {
    char number[32];
    const char *value = "null";
    if (cJSON_IsString(member)) {
        value = member->valuestring;
    } else if (cJSON_IsNumber(member)) {
        snprintf(number, sizeof number, "%.16g", member->valuedouble);
        value = number;
    } else if (cJSON_IsBool(member)) {
        value = cJSON_IsTrue(member) ? "true" : "false";
    } else if (!cJSON_IsNull(member)) {
        value = cJSON_IsArray(member) ? "[...]" : "{...}";
    }
    lf_parameters_add(parameters, member->string, value);
}

static void add_json(lf_parameters *parameters, lf_bytes json) {
    const char *fault = screen_json(json);
    const char *end = NULL;
    cJSON *object = fault ? NULL : cJSON_ParseWithLengthOpts(json.data, json.size, &end, false);
    if (!fault && (!object || end != json.data + json.size)) {
        fault = "is not valid JSON";
    } else if (!fault && !cJSON_IsObject(object)) {
        fault = "is not an object";
    }
    if (fault) {
        lf_problem_set(&parameters->problem, 400, "invalid_body",
                       "the body %s: send a flat JSON object such as {\"hz\": 100}, or a form "
                       "such as hz=100",
                       fault);
    } else {
        for (const cJSON *member = object->child; member; member = member->next) {
            add_member(parameters, member);
        }
    }
    cJSON_Delete(object);
}

static bool is_space(char byte) {
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

void lf_parameters_add_body(lf_parameters *parameters, lf_bytes body) {
    while (body.size && is_space(body.data[body.size - 1])) {
        body.size--;
    }
    while (body.size && is_space(body.data[0])) {
        body = (lf_bytes){body.data + 1, body.size - 1};
    }
    if (body.size && (body.data[0] == '{' || body.data[0] == '[' || body.data[0] == '"')) {
        add_json(parameters, body);
    } else {
        add_form(parameters, body);
    }
}
