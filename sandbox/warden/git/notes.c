/* What the user is told when a run ends. A note that a later carry would not find again ("lasting")
 * waits in a file until then. */
#include <stdio.h>
#include <unistd.h>

#include "policy/base/path.h"
#include "sandbox/warden/confine.h"
#include "sandbox/warden/git/carry.h"
#include "sandbox/warden/git/swap.h"

#define NOTES_FILE "notes.json"

enum { NOTES_MAX = 1000, REFUSALS_SAID = 5, NEWS_SAID = 10 };

void carry_answer(char kind, const char *text)
{
    printf("%c%s%c", kind, warden_reveal(text), '\0');
}

void notes_load(struct carry *carry)
{
    const char *text = git_private_read(carry->folder, NOTES_FILE);
    AUTO_JSON cJSON *list = text ? json_parse(text, strlen(text), NOTES_FILE) : NULL;
    for (const cJSON *item = list ? list->child : NULL; item; item = item->next)
        if (json_string(item, "path") && json_string(item, "text"))
            notes_add(carry,
                      (struct note){json_copy(item, "path"), json_copy(item, "key"),
                                    json_copy(item, "text"), json_copy(item, "reason"), true});
}

static struct note *find(const struct carry *carry, const char *path, const char *key)
{
    vec_each (note, &carry->notes)
        if (str_eq(note->path, path) && str_eq(note->key, key))
            return note;
    return NULL;
}

bool notes_have(const struct carry *carry, const char *path, const char *key)
{
    return find(carry, path, key) != NULL;
}

void notes_add(struct carry *carry, struct note note)
{
    note.text = warden_reveal(note.text);
    note.reason = note.reason ? warden_reveal(note.reason) : NULL;
    note.key = note.key ? note.key : note.text;
    struct note *earlier = find(carry, note.path, note.key);
    if (earlier)
        *earlier = note;
    else if (carry->notes.count < NOTES_MAX)
        vec_push(&carry->notes, note);
}

void note_news(struct carry *carry, const char *path, const char *key, const char *text)
{
    notes_add(carry, (struct note){path, key, text, .lasting = true});
}

void note_refusal(struct member *member, const char *file, const char *what, const char *reason)
{
    notes_add(member->carry, (struct note){member_file(member, file), .text = strf("%.300s", what),
                                           .reason = reason});
}

static void store(const struct carry *carry)
{
    AUTO_JSON cJSON *list = cJSON_CreateArray();
    vec_each (note, &carry->notes) {
        if (!note->lasting)
            continue;
        cJSON *item = json_append_object(list);
        json_add_string(item, "path", note->path);
        json_add_string(item, "key", note->key);
        json_add_string(item, "text", note->text);
        json_add_string(item, "reason", note->reason);
    }
    if (list->child)
        (void)file_put(carry->folder, NOTES_FILE, text_content(json_bytes(list, false)));
}

void notes_close(struct carry *carry)
{
    if (!carry->report) {
        store(carry);
        return;
    }
    const char *workspace = json_string(carry->job, "workspace");
    size_t news = 0, refusals = 0;
    vec_each (note, &carry->notes) {
        const char *rest = path_within(note->path, workspace);
        const char *path = rest && *rest ? rest : note->path;
        if (!note->reason && news++ < NEWS_SAID)
            carry_answer(CARRY_LINE, strf("%s: %s", path, note->text));
        if (note->reason && refusals++ < REFUSALS_SAID)
            carry_answer(CARRY_LINE,
                         strf("%s: not carried back, as %s: %s", path, note->reason, note->text));
    }
    if (news > NEWS_SAID)
        carry_answer(CARRY_LINE,
                     strf("and %zu more; see git remote -v and git branch -vv", news - NEWS_SAID));
    if (refusals > REFUSALS_SAID)
        carry_answer(
            CARRY_LINE,
            strf("%zu more of git's changes were not carried back; see claude-sandbox review",
                 refusals - REFUSALS_SAID));
    notes_record_refusals(carry);
    unlink(path_join(carry->folder, NOTES_FILE));
}
