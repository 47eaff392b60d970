"""`log` gives up the user's rights before it parses what the broker wrote."""
from pathlib import Path


def test_log_is_confined_while_it_reads(user):
    run = user.popen("claude-sandbox", "run", "--", "sh", "-c", "curl -s 10.20.0.5; echo up; cat")
    assert run.stdout.readline() == "up\n"
    reader = user.popen("claude-sandbox", "log", "--follow", "--json")
    assert "10.20.0.5" in reader.stdout.readline()
    status = Path(f"/proc/{reader.pid}/status").read_text()
    for line in "CapPrm:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2":
        assert line in status
    run.communicate("", timeout=30)
    assert reader.wait(30) == 0

    terminal = user.pty("claude-sandbox", "log")
    terminal.expect("allow-ip = 10.20.0.5")
    assert terminal.wait() == 0
    failed = user.sh("claude-sandbox log >/dev/full")
    assert failed.returncode == 2 and "cannot write the output" in failed.stderr
