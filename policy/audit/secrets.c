#include "policy/audit/secrets.h"

#include <errno.h>
#include <unistd.h>

enum { RANDOM_RUN = 20, SCRUBBED_LENGTH_MIN = 6, CHUNK = 1 << 18 };

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* A long run of letters and digits, as in most keys. Store paths have such runs too. */
static bool looks_random(const char *value)
{
    for (size_t run; *value && *value != '/'; value += run ? run : 1) {
        run = strspn(value, LETTERS DIGITS);
        if (run >= RANDOM_RUN && strcspn(value, DIGITS) < run && strcspn(value, LETTERS) < run)
            return true;
    }
    return false;
}

bool looks_secret(const char *name, const char *value)
{
    static const char *const names[] = {"KEY",  "TOKEN",  "SECRET",  "PASS",    "AUTH",
                                        "CRED", "COOKIE", "SESSION", "PRIVATE", "_PWD",
                                        "_PAT", "HEADER", "WEBHOOK", "DSN",     "JWT"};
    static const char *const starts[] = {"sk-", "ghp_", "gho_", "github_pat_", "glpat-",
                                         "xox", "AKIA", "eyJ",  "Bearer ",     "-----BEGIN"};
    array_each (part, names)
        if (strcasestr(name, *part) && !(str_eq(*part, "_PAT") && strcasestr(name, "_PATH")))
            return true;
    array_each (start, starts)
        if (str_after(value, *start))
            return true;
    const char *at = strchr(value, '@');
    bool url_secret = (at && memchr(value, ':', (size_t)(at - value))) ||
                      (strstr(value, "://") && strchr(value, '?'));
    return url_secret || looks_random(value);
}

static void search(const struct secrets *secrets, const char *bytes, size_t size,
                   struct strings *labels)
{
    vec_each (secret, secrets)
        if (memmem(bytes, size, secret->value, strlen(secret->value)))
            strings_add_once(labels, secret->label);
}

void secrets_in_text(const struct secrets *secrets, const char *text, struct strings *labels)
{
    search(secrets, text, strlen(text), labels);
}

/* Chunks overlap by the longest value. Holes are skipped, so a huge sparse file costs nothing. */
int secrets_in_file(const struct secrets *secrets, int fd, const char *name, struct strings *labels)
{
    size_t overlap = 0;
    vec_each (secret, secrets)
        overlap = strlen(secret->value) > overlap ? strlen(secret->value) : overlap;
    AUTO_FREE char *chunk = xcalloc(CHUNK + overlap, 1);
    for (off_t at = 0; (at = lseek(fd, at, SEEK_DATA)) >= 0; at += CHUNK) {
        ssize_t got = pread(fd, chunk, CHUNK + overlap, at);
        if (got < 0)
            return fail_errno("cannot read %s", name);
        search(secrets, chunk, (size_t)got, labels);
    }
    return errno == ENXIO ? 0 : fail_errno("cannot read %s", name);
}

static const char *scrub_text(const struct secret *secret, const char *text)
{
    size_t length = strlen(secret->value);
    if (length < SCRUBBED_LENGTH_MIN || !strstr(text, secret->value))
        return text;
    struct buffer clean = {0};
    for (const char *found; (found = strstr(text, secret->value)); text = found + length)
        buffer_addf(&clean, "%.*s[%s]", (int)(found - text), text, secret->label);
    buffer_addf(&clean, "%s", text);
    return clean.at;
}

void secrets_scrub(const struct secrets *secrets, cJSON *json)
{
    if (cJSON_IsString(json)) {
        const char *text = json->valuestring;
        vec_each (secret, secrets)
            text = scrub_text(secret, text);
        if (text != json->valuestring)
            cJSON_SetValuestring(json, text);
    }
    for (cJSON *child = json->child; child; child = child->next)
        secrets_scrub(secrets, child);
}
