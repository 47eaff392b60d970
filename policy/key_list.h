/* Every key of the configuration: ROW(KEY, NAME, CHECKER, FORM, more members of its key_spec).
 * config.h makes the enum from the list, keys.c the specs, and key_values.c the table of checkers.
 * That table is separate so that a program which only reads settings holds no checker. */
#pragma once

// clang-format off
#define KEY_LIST(ROW) \
    ROW(KEY_WORKSPACE_ROOT, "workspace-root", clean_path, AS_SCALAR, .expands_home = true) \
    ROW(KEY_ALLOW_WRITE, "allow-write", clean_path, AS_PATHS) \
    ROW(KEY_ALLOW_READ, "allow-read", clean_path, AS_PATHS) \
    /* may be relative to the workspace */ \
    ROW(KEY_HIDE, "hide", clean_any_path, AS_PATHS) \
    /* may be relative to the workspace */ \
    ROW(KEY_PROTECT, "protect", clean_any_path, AS_PATHS) \
    ROW(KEY_ALLOW_SOCKET, "allow-socket", clean_path, AS_PATHS) \
    ROW(KEY_ALLOW_DEVICE, "allow-device", clean_device, AS_PATHS, .plural = "allow-devices") \
    ROW(KEY_GPU, "gpu", clean_switch, AS_SWITCH) \
    ROW(KEY_PASS_ENV, "pass-env", clean_variable, AS_WORDS) \
    ROW(KEY_SSH_AGENT, "ssh-agent", clean_switch, AS_SWITCH) \
    /* "own" (the default) or "host" */ \
    ROW(KEY_FORGE, "forge", clean_forge, AS_SCALAR) \
    ROW(KEY_NO_FORGE, "no-forge", clean_switch, AS_SWITCH) \
    ROW(KEY_IDE, "ide", clean_switch, AS_SWITCH) \
    ROW(KEY_EGRESS_JAIL, "egress-jail", clean_switch, AS_SWITCH, .fallback = "1") \
    /* "public", "allowlist" or "none"; unset by default */ \
    ROW(KEY_EGRESS, "egress", clean_egress, AS_SCALAR) \
    ROW(KEY_ALLOW_IP, "allow-ip", net_clean_address, AS_WORDS) \
    ROW(KEY_ALLOW_DOMAIN, "allow-domain", net_clean_domain, AS_WORDS) \
    ROW(KEY_DENY_DOMAIN, "deny-domain", net_clean_domain, AS_WORDS) \
    ROW(KEY_LOCAL_PORT, "local-port", clean_port, AS_WORDS, .plural = "local-ports") \
    /* "0" drops it */ \
    ROW(KEY_LOCAL_MODEL_PORT, "local-model-port", clean_port_or_none, AS_SCALAR, .bare = "1920") \
    ROW(KEY_CALLBACK_PORT, "callback-port", clean_port, AS_WORDS, .plural = "callback-ports") \
    ROW(KEY_NESTED_NAMESPACES, "nested-namespaces", clean_switch, AS_SWITCH) \
    ROW(KEY_LIMIT_PROCESSES, "limit-processes", clean_count, AS_SCALAR) \
    ROW(KEY_LIMIT_MEMORY, "limit-memory", clean_size, AS_SCALAR) \
    ROW(KEY_LIMIT_TMP, "limit-tmp", clean_size, AS_SCALAR) \
    /* "private" (the default), "read-only" or "direct" */ \
    ROW(KEY_GIT, "git", clean_git, AS_SCALAR) \
    /* "workspace" (the default) or "shared" */ \
    ROW(KEY_AGENT_STATE, "agent-state", clean_agent_state, AS_SCALAR) \
    /* "agents" (the default), "on" or "off" */ \
    ROW(KEY_SNAPSHOT, "snapshot", clean_snapshot, AS_SCALAR, .bare = "on") \
    /* "PORT" or "FIRST-LAST" */ \
    ROW(KEY_PUBLISH_PORT, "publish-port", net_clean_ports, AS_WORDS, .plural = "publish-ports") \
    ROW(KEY_OPEN_URLS, "open-urls", clean_switch, AS_SWITCH) \
    ROW(KEY_PASTE_IMAGES, "paste-images", clean_switch, AS_SWITCH, .fallback = "1") \
    ROW(KEY_TELL_AGENT, "tell-agent", clean_switch, AS_SWITCH, .fallback = "1") \
    ROW(KEY_SECRET, "secret", secret_clean, AS_LINES, .plural = "secrets") \
    /* "inside" (the default) or "outside" */ \
    ROW(KEY_CREDENTIALS, "credentials", clean_credentials, AS_SCALAR) \
    ROW(KEY_ALLOW_REQUEST, "allow-request", request_rule_clean, AS_LINES) \
    ROW(KEY_ALLOW_PUSH, "allow-push", push_rule_clean, AS_LINES) \
    ROW(KEY_LOCK, "lock", clean_key, AS_WORDS)
// clang-format on
