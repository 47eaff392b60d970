/* YAML, read by libyaml into a cJSON tree. The library is loaded on first use, so that only a
 * launch that has such a file to read pays for it. */
#include <dlfcn.h>
#include <yaml.h>

#include "policy/tools/formats.h"

#define LIBYAML "libyaml-0.so.2"
#define CALL(function) ((__typeof__(function) *)dlsym(library, #function))

enum { DEPTH_MAX = 32 };

static void *library;

static cJSON *scalar_of(const yaml_event_t *event)
{
    const char *text = (const char *)event->data.scalar.value;
    bool plain = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && !event->data.scalar.tag;
    cJSON *value = plain && !*text ? cJSON_CreateNull() : cJSON_CreateString(text);
    value->valueint = plain ? TOML_UNQUOTED : 0;
    return value;
}

/* The next node. Null after the last of a list or map, and on an error, which sets *failed. */
static cJSON *read_node(yaml_parser_t *parser, int depth, bool *failed)
{
    yaml_event_t event;
    if ((*failed = *failed || depth > DEPTH_MAX || !CALL(yaml_parser_parse)(parser, &event)))
        return NULL;
    yaml_event_type_t type = event.type;
    cJSON *node = type == YAML_SCALAR_EVENT           ? scalar_of(&event)
                  : type == YAML_ALIAS_EVENT          ? cJSON_CreateRaw("")
                  : type == YAML_SEQUENCE_START_EVENT ? cJSON_CreateArray()
                  : type == YAML_MAPPING_START_EVENT  ? cJSON_CreateObject()
                                                      : NULL;
    CALL(yaml_event_delete)(&event);
    if (type == YAML_STREAM_START_EVENT || type == YAML_DOCUMENT_START_EVENT)
        return read_node(parser, depth, failed);
    while (cJSON_IsArray(node) && cJSON_AddItemToArray(node, read_node(parser, depth + 1, failed)))
        continue;
    while (cJSON_IsObject(node)) {
        AUTO_JSON cJSON *key = read_node(parser, depth + 1, failed);
        if (!key || (*failed = *failed || !cJSON_IsString(key)))
            break;
        cJSON_AddItemToObject(node, key->valuestring, read_node(parser, depth + 1, failed));
    }
    return node;
}

cJSON *yaml_parse(const char *text, const char *name)
{
    yaml_parser_t parser;
    /* libyaml's time grows with the square of the number of directives. */
    if (strlen(text) > TOML_MAX) {
        failure_set("%s is over %d KiB", name, TOML_MAX >> 10);
        return NULL;
    }
    if ((!library && !(library = dlopen(LIBYAML, RTLD_NOW))) ||
        !CALL(yaml_parser_initialize)(&parser)) {
        failure_set("cannot read %s without " LIBYAML "; install libyaml", name);
        return NULL;
    }
    CALL(yaml_parser_set_input_string)(&parser, (const unsigned char *)text, strlen(text));
    bool failed = false;
    cJSON *tree = read_node(&parser, 0, &failed);
    size_t line = parser.problem_mark.line + 1;
    CALL(yaml_parser_delete)(&parser);
    if (!failed && cJSON_IsObject(tree))
        return tree;
    bool empty = !failed && (!tree || cJSON_IsNull(tree));
    cJSON_Delete(tree);
    failure_set("%s:%zu: not a YAML map of settings", name, line);
    return empty ? cJSON_CreateObject() : NULL;
}
