#include "policy/tools/gaps.h"

#include <stdarg.h>
#include <stdio.h>

#include "policy/base/digest.h"
#include "policy/base/file.h"
#include "policy/grants/wish.h"
#include "policy/plan/parts.h"

/* A sandbox can write some of the files that cause gaps, and must not flood the terminal. */
enum { GAPS_MAX = 100, NOTICES_MAX = 8 };

const char *gap_seen_name(const struct gap *gap)
{
    return str_slice(digest_text(gap->text), 24);
}

static bool was_seen(const struct plan *plan, const struct gap *gap)
{
    const char *folder = host_workspace_dir(plan->host, plan->workspace);
    return file_exists(AT_FDCWD, strf("%s/" GAPS_SEEN "/%s", folder, gap_seen_name(gap)));
}

void gap_add(struct plan *plan, enum gap_topic topic, enum gap_level level, const char *fix,
             const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    size_t said = 0;
    vec_each (known, plan->gaps) {
        if (str_eq(known->text, text))
            return;
        said += known->notice != NULL;
    }

    struct gap gap = {topic, level, strf("%s", text), .fix = fix};
    bool due = level == GAP_SAFEGUARD || (level == GAP_ONCE && !was_seen(plan, &gap));
    if (plan->gaps->count == GAPS_MAX || (due && said == NOTICES_MAX)) {
        plan_notice(plan, "more of your set-up is missing inside; claude-sandbox doctor lists it");
    } else if (due) {
        const char *caution = topic == GAP_SERVER ? "" : "if you set that up and it is no secret, ";
        const char *command = allow_command(fix);
        gap.notice = fix ? strf("%s; %s%sadd: %s", text, caution,
                                command ? strf("run `%s`, or ", command) : "", fix)
                         : gap.text;
        vec_push(&plan->notices, gap.notice);
    }
    if (plan->gaps->count < GAPS_MAX)
        vec_push(plan->gaps, gap);
}

const char *gap_read_line(const struct plan *plan, const char *path)
{
    const char *real = links_resolve(plan->links, path).path;
    return folder_objection(plan, real) || folder_agent(plan, real)
               ? NULL
               : config_line(KEY_ALLOW_READ, path);
}
