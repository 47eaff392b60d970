/* --expect: compares what a run would get with what the caller assumes. */
#include "launcher/commands/isolate/isolate.h"
#include "policy/base/digest.h"

enum subject { SUBJECT_VARIABLE, SUBJECT_FILE, SUBJECT_VERSION, SUBJECT_TOOL };
struct expectation {
    enum subject subject;
    const char *name, *value;
};

static bool is_digest(const char *text)
{
    return strlen(text) == 64 && strspn(text, "0123456789abcdefABCDEF") == 64;
}

static const char *without(const char *text, const char *prefix)
{
    return str_after(text, prefix) ? str_after(text, prefix) : text;
}

static int parse_expectation(const char *typed, struct expectation *expectation)
{
    /* No variable has a slash or a dot in its name. */
    bool file = str_after(typed, "file:") || strcspn(typed, "/.") < strcspn(typed, "=");
    const char *sign = file ? strrchr(typed, '=') : strchr(typed, '=');
    if (!sign || sign == typed)
        return fail("--expect takes NAME=VALUE: a variable, file:PATH, version or sha256");
    const char *name = str_slice(typed, (size_t)(sign - typed));
    enum subject subject = file                      ? SUBJECT_FILE
                           : str_eq(name, "version") ? SUBJECT_VERSION
                           : str_eq(name, "sha256")  ? SUBJECT_TOOL
                                                     : SUBJECT_VARIABLE;
    *expectation = (struct expectation){subject, without(name, file ? "file:" : "env:"), sign + 1};
    if (subject != SUBJECT_FILE && subject != SUBJECT_TOOL)
        return 0;
    if (!is_digest(expectation->value = without(sign + 1, "sha256:")))
        return fail("--expect %s: the value must be a SHA-256, of 64 hexadecimal digits", name);
    return 0;
}

int expectation_check(const char *expectation)
{
    return parse_expectation(expectation, &(struct expectation){0});
}

/* The whole line, or one whole word of it: 1.2 is not 1.2.3. */
static bool is_version(const char *line, const char *expected)
{
    struct strings words = str_split(line, " \t,()\"'/");
    vec_each (word, &words)
        if (str_eq(without(*word, "v"), without(expected, "v")))
            return true;
    return str_eq(line, expected);
}

static bool variable_differs(const struct isolation *isolation, struct expectation *expected,
                             const char **found)
{
    const char *digest = str_after(expected->value, "sha256:");
    bool by_digest = digest && is_digest(digest);
    if (*found && (str_eq(*found, expected->value) ||
                   (by_digest && strcasecmp(digest, digest_text(*found)) == 0)))
        return false;
    if (by_digest || variable_is_secret(isolation, expected->name, expected->value) ||
        (*found && variable_is_secret(isolation, expected->name, *found))) {
        expected->value = strf("sha256:%s", by_digest ? digest : digest_text(expected->value));
        *found = *found ? strf("sha256:%s", digest_text(*found)) : NULL;
    }
    return true;
}

void expectations_compare(const struct isolation *isolation, const struct plan *plan,
                          const cJSON *tool, struct strings *findings)
{
    static const char *const missing[] = {
        [SUBJECT_VARIABLE] = "no such variable in the run (--env brings one in)",
        [SUBJECT_FILE] = "no readable file",
        [SUBJECT_VERSION] = "no version (see --version-flag)",
        [SUBJECT_TOOL] = "an unreadable program",
    };
    vec_each (typed, &isolation->expectations) {
        struct expectation expected;
        if (parse_expectation(*typed, &expected) < 0 ||
            (expected.subject >= SUBJECT_VERSION) != (tool != NULL))
            continue;
        const char *found;
        bool differs;
        if (expected.subject == SUBJECT_VARIABLE) {
            found = env_get(&plan->env, expected.name);
            differs = variable_differs(isolation, &expected, &found);
        } else if (expected.subject == SUBJECT_VERSION) {
            found = json_string(tool, "version");
            differs = !found || !is_version(found, expected.value);
        } else {
            found = tool ? json_string(tool, "sha256")
                         : digest_file(isolation_host_path(&isolation->host, expected.name));
            differs = !found || strcasecmp(found, expected.value) != 0;
        }
        if (differs)
            vec_push(findings, strf("%s: expected %s, found %s", expected.name, expected.value,
                                    found ? found : missing[expected.subject]));
    }
}
