"""The ranks' output, input and descriptors, with readers and disks that misbehave."""

import collections
import fcntl
import os
import re
import resource
import signal
import socket
import struct
import subprocess
import termios
import time
from datetime import datetime, timezone

import pytest

from supervised import Job, read_until, status_number
from support import wait_until

FLOOD = """
    ready()
    while True:
        out(("x" * 99 + "\\n") * 1000)
"""


def wait_until_full(pipe):
    def waiting():
        return struct.unpack("i", fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))[0]

    wait_until(lambda: waiting() >= fcntl.fcntl(pipe, fcntl.F_GETPIPE_SZ) // 2, "the pipe to fill")


@pytest.mark.parametrize("tag", [[], ["--tag-output"]], ids=["plain", "tagged"])
@pytest.mark.parametrize("block", [4096, 1000, 70001])
def test_lines_are_never_torn(box, tag, block):
    job = Job(box, f"""
        text = "".join(f"{{RANK}} {{n:05}} " + str(RANK) * 91 + "\\n" for n in range(10000))
        for start in range(0, len(text), {block}):
            out(text[start:start + {block}], 1 + RANK % 2)
    """, *tag, "--log-dir", "logs", ranks=4, stderr=subprocess.STDOUT)
    assert job.finish() == 0
    lines = job.stdout.splitlines()
    assert len(lines) == 40000
    for rank in range(4):
        written = [f"{rank} {n:05} " + str(rank) * 91 for n in range(10000)]
        prefix = f"[{rank}] " if tag else ""
        assert [line for line in lines if line.startswith(f"{prefix}{rank}")] == [prefix + line for line in written]
        assert job.log(rank).splitlines() == written


def test_lines_longer_than_any_buffer_stay_whole(box):
    job = Job(box, "for _ in range(4): out(str(RANK) * 1000000 + '\\n')", "--tag-output", ranks=3)
    assert job.finish() == 0
    lines = collections.Counter((line[:4], len(line), "".join(set(line[4:]))) for line in job.stdout.splitlines())
    assert lines == {(f"[{rank}] ", 1000004, str(rank)): 4 for rank in range(3)}


def test_a_line_that_stdio_cut_waits_for_its_end(box):
    job = Job(box, """
        if RANK == 0:
            out("a" * 4090 + "\\nbegin")
            wait_for("go")
            out(" end\\n")
        else:
            wait_for("speak")
            time.sleep(0.1)
            out("other\\n")
    """)
    seen = read_until(job.process.stdout.fileno(), "a\n")
    job.tell("speak")
    seen += read_until(job.process.stdout.fileno(), "other\n")
    job.tell("go")
    assert job.finish() == 0
    assert (seen + job.stdout).splitlines()[1:] == ["other", "begin end"]


def test_an_unfinished_line_shows_at_once_and_is_ended_for_another_rank(box):
    job = Job(box, """
        wait_for(f"go.{RANK}")
        out("other\\n" if RANK else "loading... ")
        wait_for("finish")
        RANK or out("done\\n")
    """, "--tag-output")
    job.tell("go.0")
    assert read_until(job.process.stdout.fileno(), "loading... ") == "[0] loading... "
    job.tell("go.1")
    assert read_until(job.process.stdout.fileno(), "other\n") == "\n[1] other\n"
    job.tell("finish")
    assert (job.finish(), job.stdout) == (0, "[0] done\n")


def test_a_progress_bar_shows_each_step_and_keeps_its_tag(box):
    job = Job(box, """
        for step in range(0 if RANK else 3):
            err(f"\\r{step}/3")
            wait_for(f"seen.{step}")
        RANK or err("\\r\\n\\n")
    """, "--tag-output")
    for step in range(3):
        assert read_until(job.process.stderr.fileno(), f"{step}/3") == f"\r[0] {step}/3"
        job.tell(f"seen.{step}")
    assert read_until(job.process.stderr.fileno(), "] \n") == "\r\n[0] \n"
    assert job.finish() == 0


def test_any_bytes_pass_unchanged(box):
    data = bytes(range(256)) * 1000 + b"no line end"
    box.write("data", data)
    with open(box.path / "copy", "wb") as copy:
        assert Job(box, ["sh", "-c", "[ $RANK = 0 ] || cat data"], stdout=copy).finish() == 0
    assert (box.path / "copy").read_bytes() == data


def test_a_burst_of_empty_lines_gets_every_tag(box):
    job = Job(box, "out('\\n' * 200000)", "--tag-output")
    assert job.finish() == 0
    assert collections.Counter(job.stdout.splitlines()) == {"[0] ": 200000, "[1] ": 200000}


def test_hidden_ranks_are_still_logged_and_no_run_overwrites_another(box):
    for run in (1, 2):
        job = Job(box, f"out(f'out {{RANK}} {run}\\n'); err(f'err {{RANK}}')", "--show-ranks", "0,2",
                  "--log-dir", "logs", ranks=3)
        assert job.finish() == 0
        assert sorted(job.stdout.splitlines()) == [f"out 0 {run}", f"out 2 {run}"]
        assert sorted(job.stderr.splitlines()) == ["err 0", "err 2"]
    for run, folder in enumerate(["logs", "logs/run-2"], 1):
        assert sorted(job.log(1, folder=folder).splitlines()) == ["err 1", f"out 1 {run}"]


def test_secrets_reach_the_console_but_no_log_or_report(box):
    secrets = {"HUB_TOKEN": "hf_abcdefgh", "LONGER_TOKEN": "hf_abcdefgh-ijklmnop",
               "SIGNING_KEY": "first-key-line\nsecond-key-line"}
    job = Job(box, """
        if RANK == 0:
            idle()
        token = os.environ["LONGER_TOKEN"]
        for edge in (61440, 65536):
            out("." * (edge - 8) + token + "." * 70000 + "\\n")
        out(token[:5])
        wait_for("go")
        out(token[5:] + "\\n")
        sys.exit(f"denied: {os.environ['HUB_TOKEN']} {os.environ['SIGNING_KEY']}")
    """, "--log-dir", "logs", env=secrets)
    seen = read_until(job.process.stdout.fileno(), "\nhf_ab")
    job.tell("go")
    assert job.finish() == 1
    assert (seen + job.stdout).count(secrets["LONGER_TOKEN"]) == 3
    assert sorted(job.log(1).replace(".", "").splitlines()) == ["<hidden>"] * 4 + ["denied: <hidden> <hidden>"]
    console, report = job.stderr.split("trainrun: rank 1")
    assert "hf_abcdefgh" in console and "| denied: <hidden> <hidden>\n  | <hidden>\n" in report


@pytest.mark.parametrize("options, reader", [([], 0), (["--stdin-rank", 1], 1)])
def test_one_rank_reads_stdin_and_the_others_get_its_end(box, options, reader):
    job = Job(box, "out(repr(sys.stdin.read()) + '\\n')", "--tag-output", *options, ranks=3, stdin=subprocess.PIPE)
    assert job.finish("typed") == 0
    assert sorted(job.stdout.splitlines()) == [f"[{rank}] {'typed' * (rank == reader)!r}" for rank in range(3)]


def test_ranks_get_inherited_descriptors_and_none_of_ours(box):
    with open(box.path / "pmi", "w") as inherited:
        job = Job(box, """
            out(" ".join(str(d) for d in range(1024) if os.path.exists(f"/proc/self/fd/{d}")) + "\\n")
        """, "--log-dir", "logs", ranks=3, pass_fds=[inherited.fileno()])
        expected = " ".join(map(str, sorted([0, 1, 2, inherited.fileno(), job.witness.writer])))
    assert (job.finish(), job.stdout.splitlines()) == (0, [expected] * 3)


def test_standard_descriptors_may_start_closed(box):
    job = Job(box, "out(f'read {sys.stdin.read()!r}\\n'); sys.exit(4 * RANK)", "--log-dir", "logs",
              through=["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"])
    assert (job.finish(), job.log(1)) == (4, "read ''\n")


def test_the_soft_limit_on_open_files_is_raised(box):
    job = Job(box, ["sh", "-c", "ulimit -Sn"],
              preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (256, 1000)))
    assert (job.finish(), job.stdout) == (0, "1000\n1000\n")


@pytest.mark.parametrize("kind", ["pipe", "socket", "terminal"])
def test_a_reader_that_takes_nothing_blocks_no_signal(box, kind):
    makers = {"pipe": os.pipe, "terminal": os.openpty, "socket": lambda: [s.detach() for s in socket.socketpair()]}
    reader, writer = makers[kind]()
    job = Job(box, """
        import select
        hold(SIGUSR1)
        os.set_blocking(1, False)
        while select.select([], [1], [], 0.2)[1]:
            os.write(1, b"x" * 999 + b"\\n")
        ready()
        note("got", sigwait([SIGUSR1]))
        idle()
    """, stdout=writer, stderr=writer)
    job.ready()
    assert os.get_blocking(writer), "the descriptor is shared, so its mode is not ours to change"
    job.signal(signal.SIGUSR1)
    job.wait_for_notes("got", 2)
    job.signal(signal.SIGTERM)
    assert job.finish() == 143
    os.close(reader)
    os.close(writer)


@pytest.mark.parametrize("blocking", [True, False])
def test_a_slow_reader_loses_nothing_and_is_no_hang(box, blocking):
    reader, writer = os.pipe()
    os.set_blocking(writer, blocking)
    job = Job(box, ["seq", 200000], "--hang-timeout", 1, stdout=writer)
    os.close(writer)
    wait_until_full(reader)
    time.sleep(1.3)
    with open(reader) as stream:
        assert sorted(map(int, stream)) == sorted([*range(1, 200001)] * 2)
    assert job.finish() == 0


def test_the_job_outlives_its_reader(box):
    reader, writer = os.pipe()
    job = Job(box, "out('first\\n'); wait_for('go'); out('more\\n' * 100000)", "--log-dir", "logs", stdout=writer)
    read_until(reader, "first\n")
    os.close(reader)
    os.close(writer)
    job.tell("go")
    assert job.finish() == 0
    assert job.stderr.count("cannot write to stdout: Broken pipe") == 1
    assert job.log(1) == "first\n" + "more\n" * 100000


def test_a_full_disk_under_stdout_is_told_once(box):
    with open("/dev/full", "w") as full:
        job = Job(box, ["seq", 100000], stdout=full)
    assert job.finish() == 0
    assert job.stderr.count("No space left on device") == 1


def test_a_log_that_cannot_grow_does_not_stop_the_training(box):
    job = Job(box, ["seq", 100000], "--log-dir", "logs",
              preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50000, 50000)))
    assert (job.finish(), len(job.stdout.splitlines())) == (0, 200000)
    assert re.fullmatch(r"trainrun: warning: cannot write '\S*attempt-0.log': File too large; .*\n", job.stderr)


@pytest.mark.heavy
def test_a_full_log_disk_does_not_stop_the_training(box):
    mount = 'mkdir logs && mount -t tmpfs -o size=64k tmpfs logs && exec "$@"'
    job = Job(box, ["seq", 100000], "--log-dir", "logs",
              through=["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"])
    assert (job.finish(), len(job.stdout.splitlines())) == (0, 200000)
    assert re.findall(r"(log|json)': No space left", job.stderr) == ["log", "json"]


def test_an_existing_log_is_never_overwritten(box):
    job = Job(box, """
        if ATTEMPT == 0:
            note("logs/rank-0.attempt-1.log", "precious")
            sys.exit(1)
        out("second attempt\\n")
    """, "--log-dir", "logs", "--max-restarts", 1, ranks=1)
    assert (job.finish(), job.log(0, attempt=1), job.stdout) == (0, "precious\n", "second attempt\n")
    assert "File exists" in job.stderr


@pytest.mark.parametrize("flood", [FLOOD, FLOOD.replace('"\\n"', '"y"')], ids=["lines", "no line end"])
def test_a_flood_grows_no_memory_and_starves_nobody(box, flood):
    job = Job(box, "\n    if RANK == 2:\n        wait_for('go'); out('heard\\n'); idle()" + flood,
              "--tag-output", ranks=3)
    stdout, supervisor = job.process.stdout.fileno(), job.supervisor()

    def memory_after(count):
        while count > 0:
            count -= len(os.read(stdout, 65536))
        return status_number(supervisor, "RssAnon")

    early = memory_after(5 << 20)
    assert memory_after(100 << 20) - early < 1024
    job.tell("go")
    recent = b""
    for _ in range(100000):
        recent = recent[-20:] + os.read(stdout, 65536)
        if b"\n[2] heard\n" in recent:
            break
    else:
        pytest.fail("rank 2 never got its turn")
    job.signal(signal.SIGTERM)
    assert job.finish() == 143


def test_timestamps_start_each_line_of_the_logs_and_nothing_else(box):
    before = datetime.now(timezone.utc).replace(microsecond=0)
    job = Job(box, "out('one\\ntwo\\n' + 'x' * 200000 + '\\n'); sys.exit(7)", "--log-dir", "logs", "--timestamps",
              ranks=1, env={"TZ": "EST5"})
    assert (job.finish(), job.stdout) == (7, f"one\ntwo\n{'x' * 200000}\n")
    stamps, lines = zip(*(line.split(" ", 1) for line in job.log(0).splitlines()))
    assert list(lines) == job.stdout.splitlines()
    assert all(before <= datetime.fromisoformat(stamp) <= datetime.now(timezone.utc) for stamp in stamps)
    assert "add --log-dir" in box.refused("--timestamps", "--", "true")
