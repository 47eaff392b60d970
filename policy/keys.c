#include "policy/keys.h"

#include <ctype.h>

#include "policy/places.h"

#define AS_SCALAR .shape = SHAPE_SCALAR
#define AS_SWITCH .shape = SHAPE_SCALAR, .bare = "1"
#define AS_PATHS .shape = SHAPE_PATHS, .expands_home = true
#define AS_LINES .shape = SHAPE_LINES
#define AS_WORDS .shape = SHAPE_WORDS
#define SPEC(key, name, checker, ...) [key] = {name, __VA_ARGS__},

const struct key_spec key_specs[KEY_COUNT] = {KEY_LIST(SPEC)};

char *key_lower(const char *text)
{
    char *copy = str_slice(text, strlen(text));
    for (char *at = copy; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return copy;
}

int key_find(const char *spelling)
{
    char *name = key_lower(spelling);
    for (char *at = name; (at = strchr(at, '_'));)
        *at = '-';
    for (int key = 0; key < KEY_COUNT; key++)
        if (str_eq(name, key_specs[key].name) || str_eq(name, key_specs[key].plural))
            return key;

    const char *nearest = key_specs[0].name;
    array_each (spec, key_specs)
        if (str_distance(name, spec->name) < str_distance(name, nearest))
            nearest = spec->name;
    return fail("unknown key '%.80s'; the nearest valid key is '%s'", spelling, nearest);
}

const char *config_key_name(enum key key)
{
    return key_specs[key].name;
}

const struct setting *config_last(const struct config *config, enum key key)
{
    const struct settings *all = &config->of[key];
    return all->count ? &all->at[all->count - 1] : NULL;
}

const char *config_value(const struct config *config, enum key key)
{
    const struct setting *last = config_last(config, key);
    return last ? last->value : NULL;
}

const char *config_effective(const struct config *config, enum key key)
{
    const char *value = config_value(config, key);
    if (value)
        return value;
    return key_specs[key].fallback ? key_specs[key].fallback : key_specs[key].bare ? "0" : NULL;
}

bool config_on(const struct config *config, enum key key)
{
    return str_eq(config_effective(config, key), "1");
}

uint64_t config_number(const struct config *config, enum key key)
{
    const char *value = config_value(config, key);
    uint64_t number;
    return value && str_number(value, UINT64_MAX, &number) ? number : 0;
}

bool setting_is_administrators(const struct setting *setting, const char *lock)
{
    const char *line = strrchr(lock, ':');
    return str_after(setting->origin, SYSTEM_CONFIG) ||
           (line && strncmp(setting->origin, lock, (size_t)(line - lock) + 1) == 0);
}

const char *expand_home(const char *value, const char *home)
{
    bool below_home = home && (str_eq(value, "~") || str_after(value, "~/"));
    return below_home ? strf("%s%s", home, value + 1) : value;
}
