/* What has changed at the known paths (policy/review/known.h) since a baseline. */
#include "sandbox/warden/review/job.h"

#include "policy/base/path.h"
#include "sandbox/warden/review/file_copies.h"
#include "sandbox/warden/review/normalise.h"

enum { KEYS_NAMED = 5 };

struct comparison {
    const struct baseline *baseline;
    struct findings *findings;
    struct seen seen;
    size_t reread_files, reread_bytes;
};

static bool same_content(const struct file_info *before, const struct file_info *now,
                         enum content_kind kind)
{
    ARENA_SCOPE;
    struct buffer old, new;
    if (kind == CONTENT_OPAQUE && (before->mode != now->mode || before->size != now->size))
        return false;
    if (!copies_read(before, &old) || !copies_read_present(now, &new))
        return str_eq(before->stamp, now->stamp);
    return normalised_equal(kind, before->mode ? &old : NULL, now->mode ? &new : NULL);
}

static bool unchanged(struct comparison *comparison, struct file_info before, struct file_info now,
                      enum content_kind kind)
{
    if (before.target || now.target)
        return str_eq(before.target, now.target);
    if (str_eq(before.stamp, now.stamp) && !before.fresh &&
        (!now.mode || ++comparison->reread_files > REREAD_FILES ||
         (comparison->reread_bytes += now.size) > REREAD_BYTES))
        return true;
    /* Of the permissions, only whether it can be executed matters. */
    before.mode &= S_IFMT | S_IXUSR;
    now.mode &= S_IFMT | S_IXUSR;
    return same_content(&before, &now, kind);
}

static void add(struct comparison *comparison, struct finding finding)
{
    finding.after = finding_fingerprint(&finding);
    vec_push(comparison->findings, finding);
}

/* The lines that the normalised file did not have before. False if that cannot be told. */
static bool gained_lines(enum content_kind kind, const struct file_info *before,
                         const struct file_info *now, struct strings *lines)
{
    struct buffer old, new;
    if (!copies_read(before, &old) || !copies_read_present(now, &new))
        return false;
    old = normalise(kind, buffer_text(&old), old.count);
    new = normalise(kind, buffer_text(&new), new.count);
    struct strings had = str_split(buffer_text(&old), "\n"),
                   has = str_split(buffer_text(&new), "\n");
    AUTO_SEEN struct seen seen = {0};
    vec_each (line, &had)
        seen_add(&seen, *line);
    vec_each (line, &has)
        if (seen_add(&seen, *line))
            vec_push(lines, *line);
    return strlen(buffer_text(&new)) == new.count;
}

/* Names the new keys of a git config in the summary, since they are in force. */
static const char *with_keys(const char *what, const struct strings *settings)
{
    struct strings keys = {0};
    vec_each (line, settings)
        if (keys.count < KEYS_NAMED)
            strings_add_once(&keys, str_slice(*line, strcspn(*line, " ")));
    return keys.count ? strf("%s; now sets %s", what, strings_join(&keys, ", ")) : what;
}

/* A new symlink is reported and never followed: what it leads to may be an innocent file. */
static void compare_file(struct comparison *comparison, const char *path, const char *what,
                         enum content_kind kind)
{
    const struct file_info *kept = baseline_file(comparison->baseline, path);
    struct file_info before = kept ? *kept : (struct file_info){.path = path}, now = inspect(path);
    if ((!kept && !now.mode) || !seen_add(&comparison->seen, path))
        return;
    if (!str_eq(now.path, path))
        compare_file(comparison, now.path, what, CONTENT_OPAQUE);
    if (!str_eq(now.path, path) || S_ISDIR(now.mode))
        now = (struct file_info){.path = path};
    if (unchanged(comparison, before, now, kind))
        return;
    struct strings gained = {0};
    bool by_line = (kind == CONTENT_GIT_CONFIG || kind == CONTENT_REBASE_TODO) &&
                   gained_lines(kind, &before, &now, &gained);
    /* A rebase that went on, or ended, leaves nothing new to run. */
    if (kind == CONTENT_REBASE_TODO && by_line && !gained.count)
        return;
    if (kind == CONTENT_GIT_CONFIG)
        what = with_keys(what, &gained);
    enum change change = !before.mode ? CHANGE_ADDED : now.mode ? CHANGE_CHANGED : CHANGE_REMOVED;
    add(comparison, (struct finding){path, what, change, kind, .before = before});
}

static void compare_tree(struct comparison *comparison, const struct watch *watch)
{
    struct strings paths = {0};
    if (!watch_files(watch, &paths))
        add(comparison, (struct finding){watch->path, watch->what, .change = CHANGE_UNCHECKED});
    vec_each (file, &comparison->baseline->files)
        if (!watch->pattern && path_within(file->path, watch->path))
            vec_push(&paths, file->path);
    strings_sort(&paths);
    vec_each (path, &paths)
        compare_file(comparison, *path, watch->what, CONTENT_OPAQUE);
}

static void compare_signature(struct comparison *comparison, const struct watch *watch)
{
    if (str_eq(watch_signature(watch), watch->signature))
        return;
    struct finding finding = {watch->path, watch->what, .change = CHANGE_ADDED};
    struct file_info now = inspect(watch->path);
    if (watch->reach == REACH_INODE) {
        finding.change = CHANGE_REPLACED;
    } else if (now.mode && !S_ISDIR(now.mode)) {
        compare_file(comparison, watch->path, watch->what, CONTENT_OPAQUE);
        return;
    } else if (watch->signature) {
        finding.change = now.mode ? CHANGE_CHANGED : CHANGE_REMOVED;
        finding.before = (struct file_info){.path = watch->path, .mode = S_IFDIR};
    }
    if (watch->reach != REACH_INODE || watch->signature)
        add(comparison, finding);
}

void find_known_changes(const struct baseline *baseline, struct findings *findings)
{
    struct comparison comparison = {.baseline = baseline, .findings = findings};
    vec_each (finding, findings)
        if (finding->change != CHANGE_NOT_CARRIED)
            seen_add(&comparison.seen, finding->path);
    vec_each (watch, &baseline->watches) {
        if (watch->reach == REACH_FILE)
            compare_file(&comparison, watch->path, watch->what, watch->content);
        else if (watch->reach == REACH_TREE)
            compare_tree(&comparison, watch);
        else
            compare_signature(&comparison, watch);
    }
    seen_free(&comparison.seen);
}
