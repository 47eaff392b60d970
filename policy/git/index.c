/* The format is in git's gitformat-index(5). The file is read through a window, not mapped: a
 * file that is cut short meanwhile would otherwise end the reader with SIGBUS. */
#include "policy/git/index.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"

enum { HEADER = 12, STAT_DATA = 40, MODE_AT = 24, LONG_NAME = 0xfff, EXTENDED = 0x4000 };
enum { NAME_LIMIT = 2 * PATH_MAX, ENTRY_LIMIT = NAME_LIMIT + 128, WINDOW = 65536 };
enum { INDEX_LIMIT = 1 << 30 };

struct reader {
    int fd;
    size_t hash_size;
    struct index_search *search;
    const char *problem; /* why an entry was refused, unless it is malformed */
    bool nameless_link;  /* a gitlink was found that takes its name from the shared half */
    bool every_name;     /* so any entry of the shared half may be a gitlink */
    const char *shared;  /* the shared half's hash */
    uint32_t version, count;
    size_t end; /* of the entries and extensions */
    size_t window_at, window_size;
    char name[NAME_LIMIT + 1];
    size_t name_size;
    unsigned char window[WINDOW + ENTRY_LIMIT];
};

/* ENTRY_LIMIT bytes of the file; zeros stand in for what lies past its end. */
static const unsigned char *view(struct reader *reader, size_t at)
{
    if (at < reader->window_at || at + ENTRY_LIMIT > reader->window_at + reader->window_size) {
        ssize_t got = pread(reader->fd, reader->window, WINDOW, (off_t)at);
        size_t size = got < 0 ? 0 : (size_t)got;
        memset(reader->window + size, 0, ENTRY_LIMIT);
        reader->window_at = at;
        reader->window_size = size < WINDOW ? size + ENTRY_LIMIT : size;
    }
    return reader->window + (at - reader->window_at);
}

static uint32_t number(const unsigned char *bytes)
{
    return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

bool git_path_is_safe(const char *path)
{
    for (size_t length;; path += length + 1) {
        length = strcspn(path, "/");
        if ((length <= 2 && strspn(path, ".") >= length) ||
            (length == 4 && !strncasecmp(path, ".git", 4)))
            return false;
        if (!path[length])
            return true;
    }
}

/* Judges the name in reader->name, which is not empty. */
static bool take_name(struct reader *reader, mode_t mode)
{
    struct index_search *search = reader->search;
    size_t size = reader->name_size;
    bool sparse = S_ISDIR(mode) && reader->name[size - 1] == '/';
    bool gitlink = !sparse && !S_ISREG(mode) && !S_ISLNK(mode);
    reader->name[size - sparse] = '\0';
    if (search->check_names && !git_path_is_safe(reader->name))
        reader->problem = "it names a path outside the work tree, or in .git";
    if (sparse)
        reader->name[size - 1] = '/';
    reader->name[size] = '\0';
    bool wanted = gitlink;
    if (!gitlink && (sparse || reader->every_name)) {
        ARENA_SCOPE;
        wanted = !search->tree || is_folder(path_join(search->tree, reader->name));
    }
    if (wanted && search->names.count == INDEX_NESTED_MAX)
        reader->problem = "it names more than 2,000 submodules and sparse folders";
    else if (wanted)
        vec_push(&search->names, str_slice(reader->name, size));
    return !reader->problem;
}

/* Returns the entry's size, or 0 if it is malformed. */
static size_t read_entry(struct reader *reader, const unsigned char *entry, bool first)
{
    const unsigned char *at = entry + STAT_DATA + reader->hash_size;
    unsigned flags = (unsigned)at[0] << 8 | at[1];
    at += flags & EXTENDED ? 4 : 2;

    size_t kept = 0;
    if (reader->version == 4) {
        size_t cut = *at & 0x7f;
        while (*at++ & 0x80 && cut <= NAME_LIMIT)
            cut = (cut + 1) << 7 | (*at & 0x7f);
        if (cut > (first ? NAME_LIMIT : reader->name_size))
            return 0;
        kept = first ? 0 : reader->name_size - cut;
    }
    size_t added = strnlen((const char *)at, NAME_LIMIT), size = kept + added;
    if (size >= NAME_LIMIT || ((flags & LONG_NAME) != LONG_NAME && (flags & LONG_NAME) != size))
        return 0;

    mode_t mode = number(entry + MODE_AT);
    bool plain = S_ISREG(mode) || S_ISLNK(mode);
    bool judged = !plain || reader->every_name || reader->search->check_names;
    if (judged || reader->version == 4)
        memcpy(reader->name + kept, at, added);
    reader->name_size = size;
    if (judged && size && !take_name(reader, mode))
        return 0;
    reader->nameless_link = reader->nameless_link || (!plain && !size);

    size_t used = (size_t)(at - entry) + added;
    return reader->version == 4 ? used + 1 : (used + 8) & ~(size_t)7;
}

/* Returns where the entries end, or 0. */
static size_t read_entries(struct reader *reader, size_t at, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        size_t size = read_entry(reader, view(reader, at), i == 0);
        if (!size || (at += size) > reader->end)
            return 0;
    }
    return at;
}

/* With threads, git reads the entries from where this table says that they are. */
static bool read_offset_table(struct reader *reader, size_t at, size_t size)
{
    uint64_t total = 0;
    for (size_t row = 4; row + 8 <= size; row += 8) {
        const unsigned char *block = view(reader, at + row);
        uint32_t offset = number(block), count = number(block + 4);
        if ((total += count) > reader->count || !count || !read_entries(reader, offset, count))
            return false;
    }
    return true;
}

static bool read_extensions(struct reader *reader, size_t at)
{
    /* With threads, git also takes the extensions' start from a record at the very end. */
    size_t record = 12 + reader->hash_size;
    const unsigned char *last = reader->end >= record ? view(reader, reader->end - record) : NULL;
    if (last && !memcmp(last, "EOIE", 4) && number(last + 8) != at)
        return false;

    bool tabled = false;
    for (size_t size, count = 0; at + 8 <= reader->end; at += 8 + size) {
        const unsigned char *extension = view(reader, at);
        size = number(extension + 4);
        if (size > reader->end - at - 8 || ++count > 64)
            return false;
        if (!memcmp(extension, "link", 4)) {
            struct buffer hex = {0};
            for (size_t i = 0; i < reader->hash_size; i++)
                buffer_addf(&hex, "%02x", extension[8 + i]);
            reader->shared = hex.at;
        } else if (!memcmp(extension, "IEOT", 4)) {
            if (tabled || !read_offset_table(reader, at + 8, size))
                return false;
            tabled = true;
        }
    }
    return true;
}

static int read_index(struct reader *reader)
{
    struct stat status;
    if (fstat(reader->fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size > INDEX_LIMIT)
        return fail("it is not a regular file of at most 1 GiB");
    reader->window_at = reader->window_size = 0;
    const unsigned char *header = view(reader, 0);
    reader->version = number(header + 4);
    reader->count = number(header + 8);
    if ((size_t)status.st_size < HEADER + reader->hash_size || memcmp(header, "DIRC", 4) != 0 ||
        reader->version < 2 || reader->version > 4)
        return fail("it is not an index of version 2, 3 or 4");
    reader->end = (size_t)status.st_size - reader->hash_size;
    size_t at = read_entries(reader, HEADER, reader->count);
    if (at && read_extensions(reader, at))
        return 0;
    return fail("%s", reader->problem ? reader->problem : "it is malformed");
}

static int read_named(struct reader *reader, const char *git_dir, const char *name)
{
    AUTO_CLOSE int fd =
        open_exact(AT_FDCWD, path_join(git_dir, name), O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
    if (fd < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : -1;
    reader->fd = fd;
    return read_index(reader);
}

/* The buffers are left as they are: clearing them would cost more than reading a small index. */
static struct reader *new_reader(struct index_search *search)
{
    struct reader *reader =
        memset(xrealloc(NULL, sizeof *reader), 0, offsetof(struct reader, name));
    reader->hash_size = search->hash_size;
    reader->search = search;
    return reader;
}

int index_nested_fd(int fd, struct index_search *search)
{
    AUTO_FREE struct reader *reader = new_reader(search);
    reader->fd = fd;
    return read_index(reader);
}

int index_nested(const char *git_dir, struct index_search *search)
{
    AUTO_FREE struct reader *reader = new_reader(search);
    if (read_named(reader, git_dir, "index") < 0)
        return -1;
    reader->every_name = reader->nameless_link;
    return reader->shared ? read_named(reader, git_dir, strf("sharedindex.%s", reader->shared)) : 0;
}
