# packaging/build-rpm builds this, and defines source_version.
Name:           claude-sandbox
Version:        %{source_version}
Release:        1%{?dist}
Summary:        Sandbox for the coding agents claude, codex and pi
License:        Apache-2.0
Source0:        %{name}-%{version}.tar.gz
ExclusiveArch:  x86_64 aarch64

BuildRequires:  cmake >= 3.21, gcc, make
BuildRequires:  (glibc-static or glibc-devel-static)
BuildRequires:  pkgconfig(libcap), pkgconfig(libcjson), pkgconfig(libmd), pkgconfig(libmnl)
BuildRequires:  pkgconfig(libnftnl), pkgconfig(libseccomp), pkgconfig(openssl), pkgconfig(sqlite3)
BuildRequires:  pkgconfig(yaml-0.1), pkgconfig(zlib)
Requires:       ca-certificates, curl, tar
Recommends:     git, (libyaml or libyaml-0-2)

%description
Runs a coding agent so that it can work on one project and reach the internet,
but cannot read the user's keys, drive the desktop, gain privileges or reach
the local network. The agent is started under its usual name, and needs no
configuration, daemon, container or setuid program.

Its commits reach the repository as it works, but it cannot destroy history.
"claude-sandbox diff" shows what a run changed and "claude-sandbox rollback"
takes it back. Network access can be narrowed to a list of domains, API keys
can be kept outside the sandbox, and "claude-sandbox verify" tests each defence
on the running kernel.

The agents are not in this package. Run "claude-sandbox install" as root to
adopt those on the machine, or to fetch them from npm.

%prep
%setup -q

%build
cmake -S . -B build -DPACKAGED=ON -DSTATIC_LIBRARIES=OFF -DBUILD_TESTING=OFF \
    -DZSH_FUNCTIONS=site-functions
cmake --build build %{?_smp_mflags}

%install
DESTDIR=%{buildroot} cmake --install build
mkdir -p %{buildroot}/usr/bin
ln -s ../libexec/claude-sandbox/shim %{buildroot}/usr/bin/claude-sandbox

%post
# The package has taken over from an install from source, so uninstall must leave its files.
rm -f /usr/libexec/claude-sandbox/installed-files
[ "$1" != 1 ] || echo "To adopt the agents and place their wrappers, run: sudo claude-sandbox install"

%preun
# The wrappers would lead nowhere once the package is gone, so the user's own entries come back.
[ "$1" != 0 ] || /usr/bin/claude-sandbox uninstall

# The locations are fixed (policy/places.h), so no macro stands for them.
%files
%license LICENSE
%doc README.md docs/*.md
%config(noreplace) /etc/claude-code/.claude/commands/*
/usr/bin/claude-sandbox
/usr/libexec/claude-sandbox
/usr/share/bash-completion/completions/claude-sandbox
/usr/share/claude-sandbox
/usr/share/man/man?/claude-sandbox*
/usr/share/zsh/site-functions/_claude-sandbox
