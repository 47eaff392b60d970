/* Copies the image on the host's clipboard into the sandbox, after the user has typed Ctrl-V. */
#include <inttypes.h>
#include <sys/random.h>
#include <unistd.h>

#include "launcher/portal/portal.h"
#include "policy/base/file.h"

enum { READ_SECONDS = 3, IMAGE_MIB = 32 };

/* Each program lists the clipboard's types, or prints the one that follows its arguments. */
static const struct reader {
    const char *variable, *program, *package;
    const char *const *list, *const *print;
} readers[] = {
    {"WAYLAND_DISPLAY", "wl-paste", "wl-clipboard", LIST("--list-types"),
     LIST("--no-newline", "--type")},
    {"DISPLAY", "xclip", "xclip", LIST("-selection", "clipboard", "-o", "-t", "TARGETS"),
     LIST("-selection", "clipboard", "-o", "-t")},
};

/* The content must start like an image: some owners answer with their text, whatever was asked. */
static const struct format {
    const char *type, *ending, *magic;
} formats[] = {
    {"image/png", "png", "\x89PNG\r\n"},
    {"image/jpeg", "jpg", "\xff\xd8\xff"},
    {"image/gif", "gif", "GIF8"},
    {"image/webp", "webp", "RIFF"},
};

static void collect(const struct caller *caller, int stream, const char *bytes, size_t size)
{
    if (stream == STDOUT_FILENO)
        buffer_add(caller->context, bytes, size);
}

/* The output is empty if the program has failed, as it does for an empty clipboard. */
static int read_output(const struct portal_setup *setup, struct invocation invocation,
                       const char *const *words, const char *last, struct buffer *output)
{
    invocation.argv = strings_from(invocation.argv.at);
    while (*words)
        vec_push(&invocation.argv, *words++);
    if (last)
        vec_push(&invocation.argv, last);
    struct companion limits = {invocation.program, "/", .seconds = READ_SECONDS,
                               .output_bytes = IMAGE_MIB << 20};
    struct caller caller = {.hang_ups = {setup->channel, -1}, .output = collect, .context = output};
    struct outcome outcome;
    *output = (struct buffer){0};
    if (companion_execute(&invocation, &limits, &caller, &outcome) < 0)
        return -1;
    if (outcome.timed_out)
        return fail("%s did not answer within %d s", invocation.program, READ_SECONDS);
    if (outcome.output_bytes > limits.output_bytes)
        return fail("it is larger than %d MiB", IMAGE_MIB);
    if (outcome.status != 0)
        *output = (struct buffer){0};
    return 0;
}

/* The folder is the sandbox's, so the file is a new one, under a name that it cannot foresee. */
static int hand_over(const struct portal_setup *setup, const struct format *format,
                     const struct buffer *image)
{
    uint64_t random;
    if (getrandom(&random, sizeof random, 0) != sizeof random)
        return fail_errno("cannot name its file");
    const char *name = strf("clipboard-%016" PRIx64 ".%s", random, format->ending);
    AUTO_CLOSE int fd = open_exact(setup->target, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (fd < 0 || write_all(fd, image->at, image->count) < 0) {
        failure_set_errno("cannot write it to the sandbox's " PASTE_FOLDER);
        unlinkat(setup->target, name, 0);
        return -1;
    }
    return portal_tell(setup, PORTAL_PASTED, strf(PASTE_FOLDER "/%s", name));
}

static int paste_with(const struct portal_setup *setup, const struct reader *reader,
                      struct invocation invocation)
{
    struct buffer output;
    if (read_output(setup, invocation, reader->list, NULL, &output) < 0)
        return -1;
    struct strings types = str_split(buffer_text(&output), "\n");
    array_each (format, formats) {
        if (!strings_has(&types, format->type))
            continue;
        if (read_output(setup, invocation, reader->print, format->type, &output) < 0)
            return -1;
        if (str_after(buffer_text(&output), format->magic))
            return hand_over(setup, format, &output);
    }
    return 0;
}

static int paste(const struct portal_setup *setup)
{
    const struct reader *missing = NULL;
    array_each (reader, readers) {
        struct invocation invocation;
        if (!env_get(&setup->host.env, reader->variable))
            continue;
        if (desktop_program(setup, reader->program, &invocation) == 0)
            return paste_with(setup, reader, invocation);
        missing = reader;
    }
    return missing ? fail("%s; install %s, or set paste-images = off", failure(), missing->package)
                   : 0;
}

void portal_paste(const struct portal_setup *setup)
{
    if (paste(setup) < 0)
        say("cannot paste an image from the clipboard: %s", failure());
}
