/* The fixed locations. No variable or file moves them. */
#pragma once

#define WRAPPER_DIR "/usr/local/bin"
#define LIBEXEC_DIR "/usr/libexec/claude-sandbox"
#define SUPERVISOR_PATH LIBEXEC_DIR "/claude-sandbox"
#define INIT_PATH LIBEXEC_DIR "/init"
#define RELAY_PATH LIBEXEC_DIR "/relay"
#define BROKER_PATH LIBEXEC_DIR "/broker"
#define CONTROL_PATH LIBEXEC_DIR "/control"
#define KEEPER_PATH LIBEXEC_DIR "/keeper"
#define PORTAL_PATH LIBEXEC_DIR "/portal"
#define WATCHER_PATH LIBEXEC_DIR "/watcher"
#define WARDEN_PATH LIBEXEC_DIR "/warden"
#define SHIM_PATH LIBEXEC_DIR "/shim"
#define AGENTS_DIR LIBEXEC_DIR "/agents"

#define SYSTEM_CONFIG "/etc/claude-sandbox.conf"
#define SYSTEM_CONFIG_DIR "/etc/claude-sandbox.conf.d"

/* Below the user's home, and never visible inside. */
#define USER_CONFIG_DIR ".config/claude-sandbox"
#define USER_STATE_DIR ".local/state/claude-sandbox"

/* These exist only inside, on the read-only root. */
#define INSIDE_DIR "/.claude-sandbox"
#define INSIDE_PLAN INSIDE_DIR "/plan.json"
#define INSIDE_CONTROL INSIDE_DIR "/control"
#define INSIDE_GITCONFIG "/etc/claude-gitconfig"

/* The shim puts this before each of the caller's variables, so that the loader and libc of the
 * supervisor act on none of them. */
#define CALLER_PREFIX "CALLER_"
