/* Merges a settings or login file key by key, three ways: the host's file, the one inside, and the
 * host's as it was at the last merge. Where the host's key has changed, it wins. */
#include <errno.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "policy/base/digest.h"
#include "policy/base/file.h"
#include "policy/base/hash.h"
#include "policy/base/pairs.h"
#include "policy/base/path.h"
#include "policy/state/stamp.h"
#include "sandbox/warden/state/key_rules.h"
#include "sandbox/warden/state/mask.h"

enum { FILE_MAX = 128 << 20, LOGIN_MAX = 1 << 20 };
/* Other workspaces wait while a merge runs. */
enum { LOGIN_KEYS_MAX = 1000, CARRIED_KEYS_MAX = 500 };

struct side {
    int dir;
    const char *path;
    uint64_t stamp;
    const char *text; /* null if there is no file */
    size_t size;
    struct document document;
};

struct merge {
    struct item *item;
    struct rules rules;
    struct side host, inside;
    struct mask mask;    /* the merge sees the host's credentials only as their stand-ins */
    bool key_typed;      /* a real one was carried, and is still inside */
    struct pairs base;   /* key: digest, so that the record holds no secret */
    const char *refusal; /* why the credential in the current key was not carried, or null */
    bool logout_refused;
    int carried;
    bool differs;   /* afterwards, the two sides do not have the same keys and values */
    bool overruled; /* a held change gave way */
};

static void merge_free(struct merge *merge)
{
    document_free(&merge->host.document);
    document_free(&merge->inside.document);
}

static int read_side(struct side *side, int dir, const char *path, size_t limit)
{
    *side = (struct side){dir, path, .stamp = stamp_at(dir, path)};
    side->text = side->stamp ? read_file_exact(dir, path, limit, &side->size) : NULL;
    return side->text || !side->stamp ? 0 : -1;
}

static int parse_side(struct merge *merge, struct side *side)
{
    document_free(&side->document);
    if (side == &merge->host && side->size &&
        mask_hide(&merge->mask, merge->item->shown, &side->text, &side->size) < 0)
        return -1;
    return document_parse(&side->document, merge->item->shown, side->size ? side->text : NULL,
                          side->size, rules_open, &merge->rules);
}

/* An editor or agent may empty a file before it fills it, and closing it starts another job. */
static bool is_being_written(const struct side *side)
{
    struct stat status;
    return side->text && !side->size && fstatat(side->dir, side->path, &status, 0) == 0 &&
           status.st_mtime + 2 > time(NULL);
}

/* A null text removes the file. */
static int write_side(struct item *item, const struct side *side, const char *text)
{
    item->wrote = true;
    if (stamp_at(side->dir, side->path) != side->stamp) {
        errno = EAGAIN;
        return fail("%s keeps changing", item->shown);
    }
    return text ? put_file(side->dir, side->path, text, strlen(text))
                : remove_tree(side->dir, side->path);
}

static const char *digest_of(const struct entry *entry)
{
    return entry ? digest_text(entry->plain) : NULL;
}

/* Sorted, as the entries are. */
static struct pairs digests_of(const struct merge *merge, const struct document *document)
{
    struct pairs digests = {0};
    vec_each (entry, &document->entries)
        if (rules_class(&merge->rules, entry) != KEY_CLASS_PRIVATE)
            vec_push(&digests, {entry->key, digest_of(entry)});
    return digests;
}

static int copy_key(struct document *to, const struct entry *from, const struct entry *either)
{
    if (from)
        return document_set(to, from);
    document_delete(to, &either->path);
    return 0;
}

static void take_from_host(struct merge *merge, const struct entry *host,
                           const struct entry *either)
{
    struct document *inside = &merge->inside.document;
    if (copy_key(inside, host, either) == 0 || !host)
        return;
    /* The same table, spelled another way inside. */
    vec_each (entry, &inside->entries)
        if (str_eq(entry->path.at[0], host->path.at[0]) && entry->path.count < host->path.count &&
            cJSON_IsObject(entry->value))
            document_delete(inside, &entry->path);
    document_delete(inside, &host->path);
    merge->differs |= document_set(inside, host) < 0;
}

static void name_account(const struct merge *merge, const struct entry *old,
                         const struct entry *new)
{
    const struct job *job = merge->item->job;
    if (str_eq(rules_account(&merge->rules, old), rules_account(&merge->rules, new)))
        return;
    const char *who = "";
    vec_each (name, &merge->rules.accounts)
        if (str_after(*name, "email") && new != NULL && json_string(new->value, *name))
            who = strf(", to %.100s", json_string(new->value, *name));
    note_account(job, strf("this run %s %s's login for every project%s (%.100s in %s)",
                           !new  ? "removed"
                           : old ? "changed the account of"
                                 : "set",
                           job->agent, who, strings_join(new ? &new->path : &old->path, "."),
                           merge->item->shown));
}

static bool carry(struct merge *merge, const struct entry *host, const struct entry *inside,
                  enum key_class class)
{
    struct entry clean = inside ? *inside : *host;
    /* Written afresh from the checked value: no byte of the sandbox's TOML reaches the host. */
    if (class == KEY_CLASS_PREFERENCE)
        clean.typed = clean.value->valueint == TOML_UNQUOTED && cJSON_IsString(clean.value)
                          ? clean.value->valuestring
                          : clean.plain;
    enum origin origin = inside ? mask_origin(&merge->mask, inside) : ORIGIN_KNOWN;
    if (origin == ORIGIN_LOST ||
        (origin == ORIGIN_TYPED && class != KEY_CLASS_SETUP && !merge->item->job->may_log_in)) {
        merge->refusal = origin == ORIGIN_LOST ? "holds a stand-in that is not its own"
                                               : "is not the host's, and the run has an allowlist";
        failure_set("it %s", merge->refusal);
        return false;
    }
    /* With no login left, the next start would accept any, such as one from a planted hook. */
    if (class != KEY_CLASS_SETUP && !merge->item->job->may_log_in &&
        mask_loses_last(&merge->mask, &merge->host.document, host, inside)) {
        merge->logout_refused = true;
        return false;
    }
    merge->key_typed |= origin == ORIGIN_TYPED;
    if (merge->item->read_only ||
        (class != KEY_CLASS_SETUP && ++merge->carried > CARRIED_KEYS_MAX) ||
        copy_key(&merge->host.document, inside ? &clean : NULL, &clean) < 0)
        return false;
    if (class == KEY_CLASS_LOGIN)
        name_account(merge, host, inside);
    return true;
}

/* The host's login may hold members that no rule knows. They must not keep a refreshed token, or
 * the logout, from reaching the host. */
static bool renews_login(const struct merge *merge, const struct entry *host,
                         const struct entry *inside)
{
    if (merge->item->kind != STATE_LOGIN || !host || !inside)
        return merge->item->kind == STATE_LOGIN && !inside;
    if (!cJSON_IsObject(host->value) || !cJSON_IsObject(inside->value))
        return false;
    AUTO_JSON cJSON *news = cJSON_CreateObject();
    for (const cJSON *member = inside->value->child; member; member = member->next) {
        const cJSON *old = cJSON_GetObjectItemCaseSensitive(host->value, member->string);
        if (!old || !str_eq(json_bytes(old, false), json_bytes(member, false)))
            cJSON_AddItemToObject(news, member->string, cJSON_Duplicate(member, true));
    }
    struct entry changed = *inside;
    changed.value = news;
    return rules_class(&merge->rules, &changed) == KEY_CLASS_LOGIN;
}

/* Of TOML, the very text that --accept would write. */
static const char *as_shown(const struct entry *entry)
{
    return !entry ? "" : entry->typed ? entry->typed : entry->plain;
}

static void merge_key(struct merge *merge, const struct entry *host, const struct entry *inside)
{
    struct item *item = merge->item;
    const struct entry *either = inside ? inside : host;
    if (host && rules_class(&merge->rules, host) == KEY_CLASS_PRIVATE) {
        merge->differs = true;
        return;
    }
    if (host && inside && str_eq(host->plain, inside->plain))
        return;
    merge->refusal = NULL;
    enum key_class class = rules_class(&merge->rules, either);
    const char *base = pairs_get(&merge->base, either->key);
    if (!str_eq(digest_of(host), base)) {
        merge->overruled |= class == KEY_CLASS_SETUP && inside && !str_eq(digest_of(inside), base);
        take_from_host(merge, host, either);
        return;
    }
    if (class == KEY_CLASS_SETUP && renews_login(merge, host, inside))
        class = KEY_CLASS_LOGIN;
    if (class >= KEY_CLASS_PREFERENCE && carry(merge, host, inside, class))
        return;
    bool undo = class >= KEY_CLASS_SETUP && is_chosen(item, STATE_UNDO, item->shown);
    merge->differs |= !undo;
    if (class < KEY_CLASS_SETUP)
        return;

    const char *key = strf("%.200s", strings_join(&either->path, "."));
    const char *what = strf("%s %s in %s",
                            !inside ? "removed"
                            : host  ? "changed"
                                    : "added",
                            key, item->shown);
    if (item->kind == STATE_LOGIN && merge->logout_refused) {
        note(item->job,
             "under an allowlist a run cannot log out, so %s stays; use the agent's logout "
             "command, or delete the file",
             item->shown);
    } else if (item->kind == STATE_LOGIN && merge->refusal) {
        note(item->job, "%s in %s %s, so it ended with the run", key, item->shown, merge->refusal);
    } else if (item->kind == STATE_LOGIN) {
        note(item->job,
             "%s in %s %s, so it ended with the run; to keep it, log in with agent-state = shared",
             key, item->shown, item->read_only ? "is protected" : "does not look like a login");
    } else if (undo) {
        merge->overruled = true;
        take_from_host(merge, host, either);
        note(item->job, "undone: %s", what);
    } else if (!is_chosen(item, STATE_ACCEPT, item->shown)) {
        hold(item, (struct held){what, .stamp = inside ? hash_text(inside->plain) : 0},
             as_shown(host), as_shown(inside));
    } else if (carry(merge, host, inside, KEY_CLASS_SETUP)) {
        note(item->job, "accepted: %s", what);
    } else {
        hold(
            item,
            (struct held){.what = strf("%s (%s)", what, item->read_only ? "protected" : failure())},
            NULL, NULL);
    }
}

/* Removals first: a key that comes may stand where one that goes had a table. */
static void merge_keys(struct merge *merge)
{
    const struct document *host = &merge->host.document, *inside = &merge->inside.document;
    vec_each (entry, &host->entries)
        if (!document_find(inside, entry->key))
            merge_key(merge, entry, NULL);
    vec_each (entry, &inside->entries)
        merge_key(merge, document_find(host, entry->key), entry);
}

/* Afterwards, the host's side holds the host's file as it now is. */
static int merge_and_write(struct merge *merge, bool logged_out)
{
    struct item *item = merge->item;
    struct side *host = &merge->host, *inside = &merge->inside;
    merge_keys(merge);
    /* The login's other members stay too, or the agent could not use it. */
    if (host->document.changed && !(merge->logout_refused && item->kind == STATE_LOGIN)) {
        const char *text = document_text(&host->document);
        bool gone = logged_out && !host->document.json->child;
        /* Of a symlinked login, logging out removes the link, as the agent would. */
        const char *link = gone ? read_link(AT_FDCWD, item->shown) : NULL;
        const char *real = gone ? NULL : mask_reveal(&merge->mask, &host->document);
        if (link ? remove_tree(AT_FDCWD, item->shown) : write_side(item, host, real))
            return -1;
        host->text = gone ? NULL : text;
        host->size = gone ? 0 : strlen(text);
        if (parse_side(merge, host) < 0)
            return -1;
    }
    if (!inside->document.changed && !merge->key_typed && (inside->text || !host->text))
        return 0;
    if (merge->overruled && item->kind == STATE_SETTINGS &&
        set_aside(item, item->name, item->shown) < 0)
        return -1;
    /* With the user's own layout and comments, unless some key has to differ. */
    const char *text = merge->differs ? document_text(&inside->document) : host->text;
    if (text && merge->key_typed &&
        mask_hide(&merge->mask, item->shown, &text, &(size_t){strlen(text)}) < 0)
        return -1;
    return write_side(item, inside, text);
}

int sync_settings(struct item *item)
{
    const struct job *job = item->job;
    CLEANUP(merge_free) struct merge merge = {item, .rules = rules_of(item), .mask = mask_of(item)};
    struct side *host = &merge.host, *inside = &merge.inside;
    reopen(job, item->name);
    bool usable = read_side(inside, job->inside, item->name, FILE_MAX) == 0 && inside->size &&
                  parse_side(&merge, inside) == 0;
    if (!usable && inside->stamp && job->action == STATE_SYNC)
        return 0; /* perhaps half written; with no stamps, it is looked at again */
    if (!usable && inside->stamp) {
        if ((inside->size || !inside->text) && set_aside(item, item->name, item->shown) < 0)
            return -1;
        if (remove_tree(job->inside, item->name) < 0)
            return -1;
    }
    if (!usable) {
        document_free(&inside->document);
        *inside = (struct side){job->inside, .path = item->name};
        parse_side(&merge, inside);
    }

    AUTO_CLOSE int lock = job->store ? take_lock(job->lock) : -1;
    if ((job->store && lock < 0) || read_side(host, AT_FDCWD, item->host, FILE_MAX) < 0 ||
        parse_side(&merge, host) < 0)
        return -1;
    if (is_being_written(host) && job->action == STATE_SYNC)
        return 0;
    stamp_list_add(&item->stamps, host->stamp, item->host);
    stamp_list_add(&item->stamps, inside->stamp, inside_path(job, item->name));

    /* Without a file inside there is no base either, so all comes from the host again. */
    const char *record = record_path(job, item->name, ".base");
    const char *base = usable ? read_file_exact(AT_FDCWD, record, FILE_MAX, NULL) : NULL;
    AUTO_JSON cJSON *before = base ? json_parse(base, strlen(base), record) : NULL;
    merge.base = pairs_from_json(before);
    if (merge_and_write(&merge, false) < 0)
        return -1;
    struct pairs digests = digests_of(&merge, &host->document);
    if (!job->store || (usable && !pairs_differing(&merge.base, &digests).count))
        return 0;
    AUTO_JSON cJSON *after = pairs_to_json(&digests);
    const char *text = json_bytes(after, false);
    return put_file(AT_FDCWD, record, text, strlen(text));
}

/* ---- A run's own copies ---- */

/* In the workspace's folder a login is a symlink to the run's copy. An agent that saves by rename
 * leaves a file in its place, and one that logs out leaves nothing. */
static int restore_link(struct item *item, const char *copy)
{
    const struct job *job = item->job;
    const char *target = path_join(STATE_RUN_DIR, copy);
    reopen(job, item->name);
    if (str_eq(read_link(job->inside, item->name), target))
        return 0;
    struct stat status, host;
    size_t size = 0;
    const char *saved = read_file_exact(job->inside, item->name, LOGIN_MAX, &size);
    bool there = fstatat(job->inside, item->name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    /* What a killed run left counts only if the host has nothing newer. */
    bool stale = there && job->action == STATE_START &&
                 (stat(item->host, &host) < 0 || host.st_mtime > status.st_ctime);
    if (saved && !stale && put_file(STATE_RUN_FD, copy, saved, size) < 0)
        return -1;
    if (!there && job->action == STATE_SYNC && file_exists(job->inside, STATE_MARKER) &&
        remove_tree(STATE_RUN_FD, copy) < 0)
        return -1;

    AUTO_CLOSE int dir = make_folders(job->inside, path_parent(strf("./%s", item->name)), 0700);
    const char *fresh = ".claude-sandbox-link";
    if (dir < 0 || remove_tree(dir, fresh) < 0 ||
        (there && S_ISDIR(status.st_mode) && remove_tree(dir, copy) < 0))
        return -1;
    if (symlinkat(target, dir, fresh) < 0 || renameat(dir, fresh, dir, copy) < 0)
        return fail_errno("cannot link %s", item->shown);
    return 0;
}

/* With shared state, the later write wins, as between two programs on the host. */
static int mirror(struct item *item, struct side *host, struct side *copy, const char *agreed)
{
    if (copy->text && !str_eq(copy->text, agreed)) {
        if (write_side(item, host, copy->text) < 0)
            return -1;
        host->text = copy->text;
    }
    return host->text && !str_eq(host->text, copy->text) ? write_side(item, copy, host->text) : 0;
}

int sync_run_copy(struct item *item)
{
    const struct job *job = item->job;
    const char *name = path_name(item->name), *record = strf("%s" STATE_AGREED, name);
    if (!job->store)
        return restore_link(item, name);
    CLEANUP(merge_free) struct merge merge = {item, .rules = rules_of(item), .mask = mask_of(item)};
    struct side *host = &merge.host, *copy = &merge.inside, agreed;
    AUTO_CLOSE int lock = take_lock(job->lock);
    if (lock < 0 || (item->kind == STATE_LOGIN && restore_link(item, name) < 0) ||
        read_side(host, AT_FDCWD, item->host, FILE_MAX) < 0)
        return -1;
    if (read_side(copy, STATE_RUN_FD, name, LOGIN_MAX) < 0)
        return -1;
    if (is_being_written(copy) || is_being_written(host))
        return 0;
    read_side(&agreed, STATE_RUN_FD, record, LOGIN_MAX);

    if (item->kind == STATE_MIRROR) {
        if (mirror(item, host, copy, agreed.text) < 0)
            return -1;
    } else {
        if (parse_side(&merge, copy) < 0 || parse_side(&merge, host) < 0)
            return -1;
        if (copy->document.entries.count > LOGIN_KEYS_MAX)
            return fail("it has more than %d keys", LOGIN_KEYS_MAX);
        if (parse_side(&merge, &agreed) == 0)
            merge.base = digests_of(&merge, &agreed.document);
        document_free(&agreed.document);
        if (merge_and_write(&merge, !copy->text) < 0)
            return -1;
    }
    return str_eq(host->text, agreed.text) ? 0 : write_side(item, &agreed, host->text);
}
