/* The formats of the tools' settings files. Each is read into a cJSON tree and written again from
 * it, so that nothing but the tree's keys and values reaches a sandbox, not even a comment. A value
 * that a reader cannot represent, such as a YAML alias, becomes a raw node. */
#pragma once

#include "policy/base/toml.h"

struct format {
    /* Null, with a failure that gives the name. The text has no byte-order mark. */
    cJSON *(*read)(const char *text, const char *name);
    void (*write)(struct buffer *out, const cJSON *tree);
};

extern const struct format format_pairs;  /* KEY=VALUE: npm, Go */
extern const struct format format_ini;    /* Python's, with continuation lines: pip, Mercurial */
extern const struct format format_yarnrc; /* KEY VALUE: Yarn 1 */
extern const struct format format_toml, format_yaml, format_xml;

cJSON *yaml_parse(const char *text, const char *name);
