"""The keeper starts while the root is built, and its authority is added to the bundles last."""
import pytest

SECRET = {"TOKEN": "a-made-up-value", "CLAUDE_SANDBOX_SECRETS": "TOKEN public.example"}


@pytest.mark.parametrize("container", [False, True])
def test_every_bundle_has_the_authority_and_is_read_only(dev, machine, container):
    if container:  # with a mount in it, /etc is bound entry by entry
        machine.root.run("mount", "--bind", "/etc/hosts", "/etc/hosts", check=True)
    result = dev.sandbox_sh("""line=$(sed -n 2p $NODE_EXTRA_CA_CERTS); [ "$line" ] || exit
        for file in /etc/ssl/certs/ca-certificates.crt $SSL_CERT_FILE; do
            grep -cF "$line" $file; echo >>$file
        done""", env=SECRET)
    assert result.stdout == "1\n1\n" and result.stderr.count("Read-only file system") == 2


def test_a_keeper_that_dies_at_its_start_stops_the_launch(dev, machine):
    machine.root.write("/usr/libexec/claude-sandbox/keeper", "#!/bin/sh\nexit 3\n", 0o755)
    result = dev.sandbox("touch", "ran", env=SECRET)
    assert result.returncode == 125 and not dev.path("ran").exists()
    assert "the credential keeper" in result.stderr and "has died" in result.stderr
