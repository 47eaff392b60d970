#include "probes/finding.h"

enum { SHOWN_MAX = 8 };

const char *some_of(const struct strings *list, const char *separator)
{
    struct strings first = *list;
    if (list->count <= SHOWN_MAX)
        return strings_join(list, separator);
    first.count = SHOWN_MAX - 1;
    return strf("%s%sand %zu more", strings_join(&first, separator), separator,
                list->count - first.count);
}

struct finding test_run(const struct test *test, const struct subject *subject,
                        struct outcomes outcomes)
{
    struct notes notes = {0};
    test->run(subject, &notes);
    if (!notes.held.count && !notes.opened.count && !notes.broken.count)
        note(notes.broken, "nothing could be examined");

    struct finding finding = {.id = test->id, .name = test->name, .status = outcomes.held};
    const struct strings *evidence = &notes.held;
    if (notes.broken.count) {
        finding.status = outcomes.broken;
        evidence = &notes.broken;
    } else if (notes.opened.count) {
        finding.status = outcomes.opened;
        evidence = &notes.opened;
    }
    finding.evidence = some_of(evidence, "; ");
    return finding;
}
