/* Only settings that restrict or redirect, and what those need to work. None may hold a secret,
 * other than in a URL. */
#include "policy/tools/tools.h"

#define FILES(...) ((const struct tool_file[]){__VA_ARGS__, {0}})
#define IN_CONFIG(file) "XDG_CONFIG_HOME", ".config", .name = (file)
#define IN_HOME(file) NULL, "", .name = (file)
#define FILE_NAMED_BY(variable, usual) variable, usual, .name = NULL

/* pnpm, Yarn 1 and Bun read npm's files and variables too. */
#define NPM_KEYS                                                                                   \
    "registry", "@*:registry", "replace-registry-host", "ca", "cafile", "strict-ssl",              \
        "ignore-scripts", "ignore-dep-scripts", "allow-scripts", "strict-allow-scripts",           \
        "allow-git", "allow-remote", "allow-file", "allow-directory", "before", "min-release-age", \
        "min-release-age-exclude", "minimum-release-age", "minimum-release-age-exclude",           \
        "minimum-release-age-strict", "offline", "prefer-offline", "audit", "audit-level", "fund", \
        "update-notifier", "engine-strict", "save-exact", "save-prefix", "package-lock",           \
        "frozen-lockfile", "strict-peer-deps", "legacy-peer-deps", "strict-peer-dependencies",     \
        "access", "dry-run", "disturl", "*-mirror"

const struct tool tools[] = {
    {
        .name = "npm",
        .files = FILES({&format_pairs, FILE_NAMED_BY("NPM_CONFIG_USERCONFIG", ".npmrc"),
                        .in_prefix = "etc/npmrc"},
                       {&format_pairs, .variable = "npm_config_userconfig"},
                       {&format_pairs, .variable = "NPM_CONFIG_GLOBALCONFIG"},
                       {&format_pairs, .variable = "npm_config_globalconfig"}),
        .keys = LIST(NPM_KEYS),
        .prefixes = LIST("npm_config_", "NPM_CONFIG_"),
        .variables = LIST("COREPACK_NPM_REGISTRY", "COREPACK_ENABLE_*", "NODEJS_ORG_MIRROR"),
        .shows_paths = true,
    },
    {
        .name = "pnpm",
        .files = FILES({&format_pairs, IN_CONFIG("pnpm/rc")},
                       {&format_pairs, IN_CONFIG("pnpm/auth.ini")},
                       {&format_yaml, IN_CONFIG("pnpm/config.yaml")}),
        .keys =
            LIST(NPM_KEYS, "registries/*", "named-registries/*", "allow-builds/*",
                 "only-built-dependencies", "never-built-dependencies",
                 "ignored-built-dependencies", "strict-dep-builds", "ignore-pnpmfile",
                 "block-exotic-subdeps", "trust-policy", "trust-policy-exclude",
                 "trust-policy-ignore-after", "verify-store-integrity", "verify-deps-before-run"),
        .prefixes = LIST("pnpm_config_", "PNPM_CONFIG_"),
        .shows_paths = true,
    },
    {
        .name = "Yarn",
        .files = FILES({&format_yarnrc, IN_HOME(".yarnrc"), .in_parents = ".yarnrc"},
                       {&format_yaml, IN_HOME(".yarnrc.yml"), .in_parents = ".yarnrc.yml"}),
        .keys =
            LIST(NPM_KEYS, "--*.ignore-scripts", "--*.frozen-lockfile", "yarn-offline-mirror",
                 "npmRegistryServer", "npmPublishRegistry", "npmAuditRegistry", "npmPublishAccess",
                 "npmScopes/*/npmRegistryServer", "npmScopes/*/npmPublishRegistry",
                 "npmMinimalAgeGate", "npmPreapprovedPackages", "approvedGitRepositories",
                 "enableScripts", "enableHardenedMode", "enableImmutableInstalls", "enableNetwork",
                 "enableOfflineMode", "enableStrictSsl", "enableTelemetry", "checksumBehavior",
                 "httpsCaFilePath", "unsafeHttpWhitelist", "networkSettings/*/enableNetwork",
                 "networkSettings/*/httpsCaFilePath", "defaultSemverRangePrefix", "nodeLinker"),
        .prefixes = LIST("YARN_", "yarn_"),
        .shows_paths = true,
    },
    {
        .name = "Bun",
        .files = FILES({&format_toml, "XDG_CONFIG_HOME", "", .name = ".bunfig.toml"},
                       {&format_toml, IN_HOME(".bunfig.toml")}),
        .keys = LIST("registry", "registry/url", "scopes/*", "scopes/*/url", "ca", "cafile",
                     "ignoreScripts", "minimumReleaseAge", "minimumReleaseAgeExcludes",
                     "frozenLockfile", "exact", "auto", "security/scanner", "telemetry"),
        .section = "install",
        .variables = LIST("BUN_CONFIG_REGISTRY"),
        .shows_paths = true,
    },
    {
        .name = "pip",
        .files = FILES({&format_ini, IN_CONFIG("pip/pip.conf"), .in_prefix = "pip.conf"},
                       {&format_ini, IN_HOME(".pip/pip.conf")},
                       {&format_ini, .variable = "PIP_CONFIG_FILE"}),
        .keys = LIST("index", "index-url", "extra-index-url", "no-index", "find-links",
                     "trusted-host", "cert", "require-hashes", "require-virtualenv", "require-venv",
                     "only-binary", "no-binary", "prefer-binary", "no-deps", "uploaded-prior-to",
                     "constraint", "build-constraint", "disable-pip-version-check"),
        .section = "*",
        .prefixes = LIST("PIP_"),
        .shows_paths = true,
    },
    {
        .name = "uv",
        .files = FILES({&format_toml, IN_CONFIG("uv/uv.toml"), .in_parents = "uv.toml"},
                       {&format_toml, .variable = "UV_CONFIG_FILE"}),
        .keys =
            LIST("index", "index/name", "index/url", "index/default", "index/explicit",
                 "index/format", "index/exclude-newer", "index/authenticate", "default-index",
                 "index-url", "extra-index-url", "no-index", "find-links", "index-strategy",
                 "exclude-newer", "exclude-newer-package/*", "require-hashes", "verify-hashes",
                 "no-build", "no-build-package", "only-binary", "no-binary", "no-sources",
                 "offline", "locked", "frozen", "no-sync", "no-config", "prerelease", "constraint",
                 "build-constraint", "native-tls", "system-certs", "allow-insecure-host",
                 "insecure-host", "python-downloads", "python-preference", "python-install-mirror",
                 "pypy-install-mirror", "publish-url", "required-version"),
        .section = "pip",
        .prefixes = LIST("UV_"),
        .shows_paths = true,
    },
    {
        .name = "Poetry",
        .files = FILES({&format_toml, IN_CONFIG("pypoetry/config.toml")}),
        .keys = LIST("virtualenvs/create", "virtualenvs/in-project", "virtualenvs/path",
                     "repositories/*/url", "installer/only-binary", "installer/no-binary",
                     "solver/min-release-age"),
        .prefixes = LIST("POETRY_"),
    },
    {
        .name = "conda",
        .files = FILES(
            {&format_yaml, IN_HOME(".condarc"), .in_prefix = ".condarc"},
            {&format_yaml, IN_HOME(".conda/condarc"), .in_prefix = "condarc"},
            {&format_yaml, IN_HOME(".mambarc"), .in_prefix = ".mambarc"},
            {&format_yaml, IN_HOME(".conda/.condarc")}, {&format_yaml, IN_HOME(".conda/condarc.d")},
            {&format_yaml, IN_CONFIG("conda/.condarc")}, {&format_yaml, IN_CONFIG("conda/condarc")},
            {&format_yaml, .variable = "CONDARC"}),
        .keys = LIST("channels", "default_channels", "channel_alias", "channel_priority",
                     "custom_channels/*", "custom_multichannels/*", "mirrored_channels/*",
                     "allowlist_channels", "whitelist_channels", "denylist_channels",
                     "override_channels_enabled", "disallowed_packages", "pinned_packages",
                     "exclude_newer", "safety_checks", "extra_safety_checks", "ssl_verify",
                     "offline", "report_errors", "anaconda_anon_usage", "anaconda_upload"),
        .prefixes = LIST("CONDA_", "MAMBA_"),
        .shows_paths = true,
    },
    {
        .name = "cargo",
        .files =
            FILES({&format_toml, "CARGO_HOME", ".cargo", "config.toml",
                   .in_parents = ".cargo/config.toml"},
                  {&format_toml, "CARGO_HOME", ".cargo", "config", .in_parents = ".cargo/config"}),
        .keys = LIST("source/*/replace-with", "source/*/registry", "source/*/local-registry",
                     "source/*/directory", "source/*/git", "source/*/branch", "source/*/tag",
                     "source/*/rev", "registries/*/index", "registries/*/protocol",
                     "registries/*/min-publish-age", "registry/default",
                     "registry/global-min-publish-age", "net/offline", "net/git-fetch-with-cli",
                     "http/cainfo", "build/jobs", "resolver/*"),
        .prefixes = LIST("CARGO_"),
        .shows_paths = true,
    },
    {
        .name = "Go",
        .files = FILES({&format_pairs, IN_CONFIG("go/env")}, {&format_pairs, .variable = "GOENV"}),
        .keys = LIST("GOPROXY", "GONOPROXY", "GOPRIVATE", "GOSUMDB", "GONOSUMDB", "GOINSECURE",
                     "GOVCS", "GOFLAGS", "GOTOOLCHAIN"),
        .prefixes = LIST(""),
        .shows_paths = true,
    },
    {
        .name = "Maven",
        .files = FILES({&format_xml, IN_HOME(".m2/settings.xml")}),
        .keys = LIST("offline", "mirrors/mirror/*", "activeProfiles/*", "profiles/profile/id",
                     "profiles/profile/activation/*", "profiles/profile/activation/*/*",
                     "profiles/profile/*repositories/*/*", "profiles/profile/*repositories/*/*/*"),
        .section = "settings",
        .shows_paths = true,
        .only_file_urls = true,
    },
    {
        .name = "mise",
        .files = FILES({&format_toml, IN_CONFIG("mise/config.toml")}),
        .keys = LIST("tools/*", "tools/*/version", "settings/paranoid", "settings/lockfile",
                     "settings/install_before", "settings/minimum_release_age"),
    },
    {
        .name = "jj",
        .files = FILES(
            {&format_toml, IN_CONFIG("jj/config.toml")}, {&format_toml, IN_CONFIG("jj/conf.d")},
            {&format_toml, IN_HOME(".jjconfig.toml")}, {&format_toml, .variable = "JJ_CONFIG"}),
        .keys = LIST("user/name", "user/email", "--when/*", "aliases/*", "revsets/*",
                     "revset-aliases/*", "snapshot/*", "git/private-commits", "git/fetch",
                     "git/push", "ui/default-command"),
        .section = "--scope",
        .variables = LIST("JJ_USER", "JJ_EMAIL"),
    },
    {
        .name = "Mercurial",
        .files = FILES({&format_ini, IN_HOME(".hgrc")}, {&format_ini, IN_CONFIG("hg/hgrc")}),
        .keys = LIST("ui/username"),
        .variables = LIST("HGUSER"),
    },
    {
        .name = "Gradle",
        .files = FILES({NULL, IN_HOME(".gradle/init.gradle")}, {NULL, IN_HOME(".gradle/init.d")},
                       {NULL, IN_HOME(".gradle/gradle.properties")}),
    },
    {.name = "NuGet", .files = FILES({NULL, IN_HOME(".nuget/NuGet/NuGet.Config")})},
    {
        .name = "RubyGems",
        .files = FILES({NULL, IN_HOME(".gemrc")}, {NULL, IN_HOME(".bundle/config")}),
    },
    {.name = NULL},
};
