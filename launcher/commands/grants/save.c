#include "launcher/commands/grants/save.h"

#include <errno.h>
#include <stdio.h>
#include <strings.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/keys.h"
#include "policy/links.h"
#include "policy/typed.h"

enum { FILE_MAX = 4 << 20 };

struct line {
    const char *typed; /* with its comment and line break */
    bool ours;         /* it is the workspace's header, or a setting below one */
    int key;           /* -1 if it is no setting */
    const char *value;
};

struct file {
    const char *path;
    int lock;
    mode_t mode;
    const char *newline;
    struct VEC(struct line) lines;
};

static void close_file(struct file *file)
{
    close_fd(&file->lock);
}

static bool is_header_of(const char *text, const char *workspace, const char *home)
{
    const char *inner = str_trim(str_slice(text + 1, strlen(text) - 1 - str_ends(text, "]")));
    if (strncasecmp(inner, "workspace", strlen("workspace")) != 0)
        return false;
    const char *path = expand_home(typed_unquote(str_trim(inner + strlen("workspace"))), home);
    return path[0] == '/' && str_eq(canonical_path(path), workspace);
}

static int read_lines(struct file *file, const char *text, const char *workspace, const char *home)
{
    bool in_section = false;
    while (*text) {
        size_t length = strcspn(text, "\r\n");
        const char *newline =
            str_after(text + length, "\r\n") ? "\r\n" : strf("%.1s", text + length);
        file->newline = *newline ? newline : file->newline;
        struct line line = {str_slice(text, length + strlen(newline)), .key = -1};
        struct typed_lines read;
        if (typed_lines(file->path, line.typed, strlen(line.typed), &read) < 0)
            return -1;
        const char *plain = read.count ? read.at->text : "", *equals = strchr(plain, '=');
        if (plain[0] == '[')
            in_section = is_header_of(plain, workspace, home);
        else if (equals && (line.key = key_find(str_slice(plain, strcspn(plain, "= \t")))) >= 0)
            line.value =
                key_clean(line.key, expand_home(typed_unquote(str_trim(equals + 1)), home));
        line.ours = in_section && *plain;
        vec_push(&file->lines, line);
        text += strlen(line.typed);
    }
    return 0;
}

static int open_file(struct file *file, const struct host *host, const char *workspace)
{
    const char *usual = path_join(host->config_dir, "config"), *real = canonical_path(usual);
    *file = (struct file){real ? real : usual, .lock = -1, .mode = 0600, .newline = "\n"};
    if ((mkdir(path_parent(host->config_dir), 0700) < 0 && errno != EEXIST) ||
        (mkdir(host->config_dir, 0700) < 0 && errno != EEXIST) ||
        (file->lock = open(host->config_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return fail_errno("cannot open %s", host->config_dir);
    /* NFS cannot lock a folder. */
    (void)TEMP_FAILURE_RETRY(flock(file->lock, LOCK_EX));
    if (!file_exists(AT_FDCWD, file->path))
        return 0;
    size_t size;
    struct stat status;
    const char *text = read_file(AT_FDCWD, file->path, FILE_MAX, &size);
    if (!text || stat(file->path, &status) < 0)
        return -1;
    if (strlen(text) < size)
        return fail("%s is not in UTF-8", file->path);
    if (!(status.st_mode & S_IWUSR))
        return fail("%s is read-only", file->path);
    file->mode = status.st_mode & 0777;
    return read_lines(file, text, workspace, host->home);
}

/* A guard holds on to the file that it covers. A sandbox that writes the folder could open a new
 * file in its place before that is covered too. */
static int overwrite(const char *path, const struct buffer *text)
{
    AUTO_CLOSE int fd = open_exact(AT_FDCWD, path, O_WRONLY, 0);
    if (fd < 0 || (text->count && (errno = posix_fallocate(fd, 0, (off_t)text->count))) ||
        write_all(fd, text->at, text->count) < 0 || ftruncate(fd, (off_t)text->count) < 0 ||
        fsync(fd) < 0)
        return fail_errno("cannot write %s", path);
    return 0;
}

static int write_file(const struct file *file, const struct host *host)
{
    struct buffer text = {0};
    vec_each (line, &file->lines)
        buffer_addf(&text, "%s", line->typed);
    if (config_read_text(&(struct config){0}, &(struct config_scope){.home = host->home},
                         file->path, buffer_text(&text), text.count, false) < 0)
        return -1;
    struct links links;
    if (links_load(&links, host) < 0)
        return -1;
    if (links_writable_root(&links, file->path) && file_exists(AT_FDCWD, file->path))
        return overwrite(file->path, &text);
    return replace_file(AT_FDCWD, file->path, buffer_text(&text), text.count, file->mode);
}

/* After the section's last setting, and indented like it; or in a new section at the end. */
static int add_line(struct file *file, const char *workspace, const char *added)
{
    struct line *last = NULL;
    vec_each (line, &file->lines)
        last = line->ours ? line : last;
    if (last) {
        added = strf("%.*s%s", (int)strspn(last->typed, " \t"), last->typed, added);
    } else {
        const char *quoted = config_line(KEY_WORKSPACE_ROOT, workspace);
        if (!quoted)
            return fail("no section of the configuration can name this workspace");
        if (!file->lines.count)
            vec_push(&file->lines, {.typed = ""});
        last = &file->lines.at[file->lines.count - 1];
        added = strf("%s[workspace%s]%s%s", *str_trim(last->typed) ? file->newline : "",
                     strchr(quoted, '=') + 1, file->newline, added);
    }
    bool ended = !*last->typed || strpbrk(last->typed, "\r\n");
    last->typed = strf("%s%s%s%s", last->typed, ended ? "" : file->newline, added, file->newline);
    return 0;
}

int save_line(const struct host *host, const char *workspace, enum key key, const char *value)
{
    CLEANUP(close_file) struct file file;
    const char *added = config_line(key, str_eq(key_specs[key].bare, value) ? "on" : value);
    bool present = false;
    int result = open_file(&file, host, workspace);
    vec_each (line, &file.lines)
        present = present || (line->ours && line->key == (int)key && str_eq(line->value, value));
    if (result < 0 ||
        (!present && (add_line(&file, workspace, added) < 0 || write_file(&file, host) < 0)))
        return fail("%s; add the line yourself: %s", failure(), added);
    puts(text_inert(strf("saved for %s in %s: %s", workspace, file.path, added)));
    return 0;
}

int unsave_lines(const struct host *host, const char *workspace, struct wish wish)
{
    CLEANUP(close_file) struct file file;
    if (open_file(&file, host, workspace) < 0)
        return -1;
    struct strings removed = {0};
    vec_each (line, &file.lines) {
        if (line->ours && line->value && wish_names(wish, (enum key)line->key, line->value)) {
            vec_push(&removed, str_trim(line->typed));
            line->typed = "";
        }
    }
    if (removed.count && write_file(&file, host) < 0)
        return -1;
    vec_each (line, &removed)
        puts(text_inert(strf("removed from %s: %s", file.path, *line)));
    return (int)removed.count;
}
