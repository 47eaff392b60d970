/* The warden that holds the host's login files for the keeper, which has no files. A refresh token
 * works once, so the wardens of all runs take turns, and each reads the file anew in its turn. */
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "policy/base/file.h"
#include "policy/base/path.h"
#include "policy/credentials/messages.h"
#include "policy/credentials/secret.h"
#include "sandbox/warden/confine.h"
#include "sandbox/warden/state/job.h"
#include "sandbox/warden/state/mask.h"

enum { FILE_MAX = 128 << 20, ISSUED_MAX = 60 };
enum { TURN_MAX_MS = 15000, TURN_WAIT_MS = 60000, TURN_POLL_MS = 10 };
/* For a token whose file does not say when it expires. */
enum { ASSUMED_SECONDS = 3600 };

/* Their names in a token endpoint's answer. */
static const struct {
    const char *name;
    enum slot_role role;
} tokens[] = {
    {"access_token", SLOT_ACCESS}, {"refresh_token", SLOT_REFRESH}, {"id_token", SLOT_IDENTITY}};

/* All else that the client gets of such an answer. Another member might be another token. */
static const char *const harmless[] = {
    "token_type",   "expires_in", "refresh_token_expires_in", "scope", "account",
    "organization", "token_uuid", "earliest_refresh_at"};

static struct {
    const cJSON *input;
    int turn;                 /* the refresh lock, or -1 */
    char *spent;              /* the refresh token that was given out in this turn */
    char *issued[ISSUED_MAX]; /* paths */
    size_t issued_count;
} self = {.turn = -1};

/* One of the host's files. */
struct login {
    const cJSON *spec;
    struct slots slots;
    int provider;
    cJSON *json; /* null if it is missing or damaged */
};

static void login_free(struct login *login)
{
    json_free(&login->json);
}

static void login_read(struct login *login)
{
    size_t size = 0;
    const char *path = json_string(login->spec, "host");
    const char *text = read_file_exact(AT_FDCWD, path, FILE_MAX, &size);
    login->json = text ? json_parse_lossless(text, size, path) : NULL;
}

static const struct slot *slot_for(const struct login *login, enum slot_role role)
{
    vec_each (slot, &login->slots)
        if (slot->provider == login->provider && slot->role == role)
            return slot;
    return NULL;
}

/* The file that holds the provider's subscription login; not yet read. */
static struct login login_of(int provider)
{
    for (const cJSON *spec = json_first(self.input, "items"); spec; spec = spec->next) {
        struct login login = {spec, slots_from_json(spec), .provider = provider};
        if (slot_for(&login, SLOT_REFRESH))
            return login;
    }
    return (struct login){0};
}

/* The object that holds the role's member, whose name is then *name. */
static cJSON *holder_of(const struct login *login, enum slot_role role, const char **name)
{
    const struct slot *slot = slot_for(login, role);
    cJSON *holder = slot ? login->json : NULL;
    *name = slot ? slot->names.at[slot->names.count - 1] : "";
    for (size_t i = 0; holder && i + 1 < slot->names.count; i++)
        holder = cJSON_GetObjectItemCaseSensitive(holder, slot->names.at[i]);
    return cJSON_IsObject(holder) ? holder : NULL;
}

static cJSON *member_of(const struct login *login, enum slot_role role)
{
    const char *name;
    const cJSON *holder = holder_of(login, role, &name);
    return cJSON_GetObjectItemCaseSensitive(holder, name);
}

static void set_member(const struct login *login, enum slot_role role, cJSON *value)
{
    const char *name;
    cJSON *holder = holder_of(login, role, &name);
    if (!holder)
        cJSON_Delete(value);
    else if (cJSON_GetObjectItemCaseSensitive(holder, name))
        cJSON_ReplaceItemInObjectCaseSensitive(holder, name, value);
    else
        cJSON_AddItemToObject(holder, name, value);
}

static void add_credential(cJSON *reply, const struct slot *slot, const char *stand_in,
                           const char *value)
{
    cJSON *one = json_append_object(cJSON_GetObjectItem(reply, "credentials"));
    json_add_string(one, "stand_in", stand_in);
    json_add_string(one, "value", value);
    cJSON_AddNumberToObject(one, "provider", slot->provider);
    cJSON_AddBoolToObject(one, "sent", slot->role <= SLOT_ACCESS);
}

static void add_hosts_credentials(cJSON *reply)
{
    for (const cJSON *spec = json_first(self.input, "items"); spec; spec = spec->next) {
        CLEANUP(login_free) struct login login = {spec, .slots = slots_from_json(spec)};
        login_read(&login);
        struct filled_slots found = slots_find(&login.slots, NULL, login.json);
        vec_each (one, &found)
            if (one->slot->role != SLOT_UNUSED)
                add_credential(reply, one->slot, slot_stand_in(one), one->node->valuestring);
    }
}

/* ---- refresh ---- */

/* It polls, so that neither a stopped run nor the end of this one leaves it waiting for good. */
static int take_turn(void)
{
    AUTO_CLOSE int fd = open_exact(AT_FDCWD, json_string(self.input, "refresh_lock"), O_RDWR, 0);
    /* A run that is waiting goes first, even if this one asks without a pause. */
    poll(NULL, 0, 5 * TURN_POLL_MS);
    for (int waited = 0; fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0; waited += TURN_POLL_MS) {
        if (waited >= TURN_WAIT_MS ||
            poll(&(struct pollfd){WARDEN_PASSED_FD, POLLRDHUP, 0}, 1, TURN_POLL_MS) != 0)
            return fail("another run has been renewing a login for too long; try again");
    }
    return (self.turn = take_fd(&fd));
}

static int refresh(struct login *login, const char *offered, cJSON *reply)
{
    const char *shown = json_string(login->spec, "shown"), *host = json_string(login->spec, "host");
    if (take_turn() < 0)
        return -1;
    login_read(login);
    const char *current = cJSON_GetStringValue(member_of(login, SLOT_REFRESH));
    if (!current || !credential_value_valid(current))
        return fail("%s holds no login; log in again", shown);
    const cJSON *expires = member_of(login, SLOT_EXPIRES);
    double seconds = cJSON_IsNumber(expires) ? expires->valuedouble / 1000 - (double)time(NULL)
                                             : ASSUMED_SECONDS;
    if (!str_eq(offered, token_stand_in(current)) && seconds >= 1) {
        cJSON *answer = cJSON_AddObjectToObject(reply, "answer");
        array_each (token, tokens) {
            const char *value = cJSON_GetStringValue(member_of(login, token->role));
            if (value)
                json_add_string(answer, token->name, token_stand_in(value));
        }
        json_add_string(answer, "token_type", "Bearer");
        cJSON_AddNumberToObject(answer, "expires_in",
                                seconds < INT32_MAX ? (int)seconds : INT32_MAX);
        return 0;
    }
    if (json_is_true(login->spec, "read_only") || access(path_parent(host), W_OK) < 0)
        return fail("%s is protected or read-only, so a renewed login could not be saved", shown);
    json_add_string(reply, "token", current);
    self.spent = strdup(current);
    return 0;
}

/* ---- store ---- */

/* Does nothing if the user has logged out or in meanwhile. */
static int save_renewed(struct login *login, const cJSON *answer)
{
    AUTO_CLOSE int lock = take_lock(json_string(self.input, "lock"));
    if (lock < 0)
        return -1;
    login_read(login);
    if (!str_eq(cJSON_GetStringValue(member_of(login, SLOT_REFRESH)), self.spent))
        return 0;
    array_each (token, tokens)
        if (json_string(answer, token->name))
            set_member(login, token->role, cJSON_CreateString(json_string(answer, token->name)));
    const cJSON *lasts = cJSON_GetObjectItemCaseSensitive(answer, "expires_in");
    time_t now = time(NULL);
    char date[sizeof "2000-01-01T00:00:00Z"];
    strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%SZ", gmtime(&now));
    set_member(login, SLOT_RENEWED, cJSON_CreateString(date));
    set_member(
        login, SLOT_EXPIRES,
        cJSON_CreateNumber(
            ((double)now + (cJSON_IsNumber(lasts) ? lasts->valueint : ASSUMED_SECONDS)) * 1000));
    const char *text = json_print_lossless(login->json);
    return put_file(AT_FDCWD, json_string(login->spec, "host"), text, strlen(text));
}

static int keep_issued(const struct slot *slot, const char *value)
{
    if (self.issued_count == ISSUED_MAX)
        return fail("this run has logged in too often; start it again");
    const char *path = issued_path(json_string(self.input, "store"), slot, token_stand_in(value));
    self.issued[self.issued_count++] = strdup(path);
    return put_file(AT_FDCWD, path, value, strlen(value));
}

static int store(struct login *login, cJSON *answer, cJSON *reply)
{
    /* The old refresh token is spent, so one odd member must not cost the new one. */
    array_each (token, tokens)
        while (json_string(answer, token->name) &&
               !credential_value_valid(json_string(answer, token->name)))
            cJSON_DeleteItemFromObjectCaseSensitive(answer, token->name);
    if (self.spent && save_renewed(login, answer) < 0)
        return fail("the login was renewed, but not saved: %s; log in again", failure());
    if (!json_string(answer, "access_token"))
        return fail("the server's answer has no usable access_token");
    cJSON *masked = cJSON_AddObjectToObject(reply, "answer");
    array_each (token, tokens) {
        const char *value = json_string(answer, token->name);
        const struct slot *slot = slot_for(login, token->role);
        if (!value)
            continue;
        json_add_string(masked, token->name, token_stand_in(value));
        if (slot && !self.spent && keep_issued(slot, value) < 0)
            return -1;
        if (slot)
            add_credential(reply, slot, token_stand_in(value), value);
    }
    array_each (name, harmless)
        cJSON_AddItemToObject(masked, *name,
                              cJSON_Duplicate(cJSON_GetObjectItemCaseSensitive(answer, *name), 1));
    return 0;
}

/* ---- Serving ---- */

static void end_turn(void)
{
    close_fd(&self.turn);
    free(self.spent);
    self.spent = NULL;
}

static int serve(const cJSON *question, cJSON *reply)
{
    const char *ask = json_string(question, "ask");
    const cJSON *provider = cJSON_GetObjectItem(question, "provider");
    CLEANUP(login_free) struct login login = login_of(provider ? provider->valueint : -1);
    if (!str_eq(ask, "store"))
        end_turn();
    if (str_eq(ask, "list"))
        return 0;
    if (!login.spec)
        return fail("the agent's login file is hidden from this sandbox");
    return str_eq(ask, "store") ? store(&login, cJSON_GetObjectItem(question, "answer"), reply)
                                : refresh(&login, json_string(question, "token"), reply);
}

static const char *reply_to(const char *text, size_t size)
{
    AUTO_JSON cJSON *question = json_parse(text, size, "the keeper's question");
    AUTO_JSON cJSON *reply = cJSON_CreateObject();
    cJSON_AddArrayToObject(reply, "credentials");
    int result = serve(question, reply);
    if (result == 0)
        add_hosts_credentials(reply);
    if (result == 0 && strlen(json_bytes(reply, false)) >= LOGIN_MESSAGE_MAX)
        result = fail("the agent's login files hold too many credentials");
    if (result < 0) {
        cJSON_Delete(reply);
        json_add_string(reply = cJSON_CreateObject(), "error", failure());
    }
    if (!json_string(reply, "token"))
        end_turn();
    return json_bytes(reply, false);
}

/* The sandbox can stall its refresh, so a turn runs out. A late answer is still saved. */
static ssize_t read_question(char *question, size_t room)
{
    if (self.turn >= 0 && poll(&(struct pollfd){WARDEN_PASSED_FD, POLLIN, 0}, 1, TURN_MAX_MS) <= 0)
        close_fd(&self.turn);
    return read(WARDEN_PASSED_FD, question, room);
}

int logins_job(const cJSON *input)
{
    static char question[LOGIN_MESSAGE_MAX];
    self.input = input;
    signal(SIGPIPE, SIG_IGN);
    for (ssize_t size; (size = read_question(question, sizeof question)) > 0;) {
        ARENA_SCOPE;
        const char *reply = reply_to(question, (size_t)size);
        write_all(WARDEN_PASSED_FD, reply, strlen(reply));
    }
    while (self.issued_count)
        unlink(self.issued[--self.issued_count]);
    return 0;
}
