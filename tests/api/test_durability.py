"""What survives a kill, a crash, a stop, a full disk and an upgrade."""

import contextlib
import resource
import signal
import socket
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.daemon import BUILD, ROOT, SANITIZER
from support.jobs import ENDLESS, TINY, eventually, market_simulation, riccati, start_running
from support.kills import kill_under_load
from support.tables import npy


def query(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        return db.execute(sql).fetchall()


def failed_start(db):
    started = subprocess.run(
        [BUILD / "flyballd", "--listen", "127.0.0.1:0", "--db", db], capture_output=True, text=True
    )
    assert started.returncode == 1 and not started.stdout
    return started.stderr


@pytest.mark.concurrent
def test_kills_lose_and_double_nothing(start_daemon):
    tally = kill_under_load(start_daemon(), kills=6, seed=1)
    assert min(tally.values()) > 0


def test_a_killed_job_runs_again_to_the_same_result(start_daemon):
    daemon, body = start_daemon("--workers", 1), market_simulation(3000)
    blocker = start_running(daemon)
    cancelled = daemon.post("/v1/jobs", ENDLESS)["id"]
    daemon.post(f"/v1/jobs/{cancelled}/cancel", None)
    jobs = [daemon.post("/v1/jobs", body)["id"] for _ in range(40)]
    for number in (signal.SIGKILL, signal.SIGSEGV, signal.SIGABRT):  # from outside, so no job is to blame
        daemon.process.send_signal(number)
        daemon.process.wait()
        daemon.start()
        eventually(lambda: daemon.get(f"/v1/jobs/{blocker}")["status"] == "running")
    expected = daemon.post("/v1/run", body)["result"]
    assert all(daemon.finished(job)["result"] == expected for job in jobs)
    assert daemon.get(f"/v1/jobs/{cancelled}")["status"] == "cancelled"
    daemon.post(f"/v1/jobs/{blocker}/cancel", None)


@pytest.mark.skipif(bool(SANITIZER), reason="a sanitizer must be the first library loaded")
def test_a_job_that_crashes_the_daemon_twice_is_failed(start_daemon, tmp_path):
    library = tmp_path / "crash.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, ROOT / "tests/support/crash_in_blas.c"], check=True)
    daemon = start_daemon(env={"LD_PRELOAD": str(library)})
    bystander = start_running(daemon)
    with contextlib.suppress(OSError):  # it may crash before it replies
        daemon.post("/v1/jobs", riccati(60))
    assert daemon.process.wait(60) == -signal.SIGSEGV
    command = [BUILD / "flyballd", "--listen", "127.0.0.1:0", "--db", daemon.db]
    assert subprocess.run(command, env=daemon.env, capture_output=True, timeout=60).returncode == -signal.SIGSEGV
    daemon.start()
    assert daemon.get("/v1/jobs?type=riccati")["items"][0]["error"]["code"] == "crashed"
    assert daemon.post(f"/v1/jobs/{bystander}/cancel", None)["status"] == "cancelled"


@pytest.mark.concurrent
def test_a_stop_answers_waiters_and_leaves_long_jobs_for_the_next_start(start_daemon):
    daemon = start_daemon()
    job = start_running(daemon)
    with ThreadPoolExecutor() as threads:
        waiter = threads.submit(daemon.call, "GET", f"/v1/jobs/{job}?wait=600")
        follower = threads.submit(daemon.call, "GET", f"/v1/jobs/{job}/events")
        runner = threads.submit(daemon.call, "POST", "/v1/run", ENDLESS)
        eventually(lambda: b"flyball_connections 4" in daemon.get("/metrics"))
        daemon.post("/v1/jobs?wait=30", TINY)
        daemon.stop()
    assert daemon.process.returncode == 0
    assert (waiter.result().json["status"], follower.result().status, runner.result().status) == ("running", 200, 503)
    daemon.start()
    eventually(lambda: daemon.get(f"/v1/jobs/{job}")["status"] == "running")
    daemon.post(f"/v1/jobs/{job}/cancel", None)


@pytest.mark.parametrize("restored", [False, True])
def test_a_database_has_one_daemon_and_is_private(start_daemon, restored):
    daemon = start_daemon()
    if restored:
        daemon.stop()
        daemon.db.chmod(0o644)
        daemon.start()
    assert "in use" in failed_start(daemon.db)
    daemon.post("/v1/jobs?wait=30", TINY)
    assert {path.stat().st_mode & 0o777 for path in daemon.folder.glob("flyball.db*")} == {0o600}


def test_a_newer_or_foreign_database_is_refused_untouched(start_daemon, tmp_path):
    daemon = start_daemon()
    daemon.stop()
    query(daemon.db, "PRAGMA user_version = 999")
    query(tmp_path / "other.db", "CREATE TABLE notes (text)")
    (tmp_path / "log.csv").write_text("a,b\n1,2\n" * 100)
    for path, words in ((daemon.db, "newer"), (tmp_path / "other.db", "another"), (tmp_path / "log.csv", "not a data")):
        before = path.read_bytes()
        assert words in failed_start(path) and path.read_bytes() == before


MIGRATIONS = sorted((ROOT / "migrations").glob("*.sql"))


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
def test_every_schema_version_opens_whole(start_daemon, version):
    """Builds a database of that version from the migrations, holding a running daemon's rows."""
    source, upgraded = start_daemon(), start_daemon()
    dataset = source.upload(["x", "u"], np.arange(20.0).reshape(10, 2))
    paths = [f"/v1/datasets/{dataset}", f"/v1/datasets/{dataset}/data", "/v1/jobs"]
    paths.append("/v1/jobs/" + source.post("/v1/jobs?wait=30", TINY)["id"])
    if version >= 2:
        market = "/v1/markets/" + source.post("/v1/markets", {"agents": [{"id": "a"}], "arms": [{"id": "x"}]})["id"]
        paths += [market, f"{market}/rounds/{source.post(market + '/rounds', {})['round']}"]
    expected = [source.get(path) for path in paths]
    source.stop()
    upgraded.stop()
    upgraded.db.unlink()
    with contextlib.closing(sqlite3.connect(upgraded.db)) as db, db:
        db.executescript("".join(path.read_text() for path in MIGRATIONS[:version]))
        db.executescript(f"PRAGMA user_version = {version}; PRAGMA application_id = {0x466C7962}")
        db.execute("ATTACH ? AS source", [str(source.db)])
        for (table,) in db.execute(
            "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
        ).fetchall():
            columns = ", ".join(row[1] for row in db.execute(f"PRAGMA main.table_info({table})"))
            db.execute(f"INSERT INTO main.{table} SELECT {columns} FROM source.{table}")
    upgraded.start()
    assert [upgraded.get(path) for path in paths] == expected
    assert query(upgraded.db, "PRAGMA user_version") == [(len(MIGRATIONS),)]


@pytest.mark.concurrent
def test_a_full_disk_gives_507_and_recovers(start_daemon, rng):
    daemon, table = start_daemon(), rng.random((300_000, 3))
    market = "/v1/markets/" + daemon.post("/v1/markets", {"agents": [{"id": "a"}], "arms": [{"id": "x"}]})["id"]
    job = start_running(daemon, ENDLESS | {"timeout": 1})
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (50_000, resource.RLIM_INFINITY))
    for path, body in (("/v1/datasets", npy(table)), ("/v1/jobs", TINY), (market + "/rounds", {})):
        reply = daemon.call("POST", path, body)
        assert (reply.status, reply.json["code"]) == (507, "storage_full")
    assert daemon.call("GET", "/v1/backup").status == 507
    assert daemon.post("/v1/run", TINY) and daemon.get(f"/v1/jobs/{job}?wait=1.2")["status"] == "running"

    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert daemon.finished(job)["error"]["code"] == "timeout"
    daemon.post(market + "/rounds", {})
    assert daemon.get(market)["round"] == 1 and len(daemon.get("/v1/jobs")["items"]) == 1
    assert daemon.post("/v1/datasets", npy(table))["rows"] == len(table)


def test_training_outlasts_a_full_disk(start_daemon):
    daemon = start_daemon("--workers", 1)
    job = start_running(daemon, {"type": "ars", "params": {"env": {"task": "pendulum"}, "iterations": 10**6}})
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (100_000, resource.RLIM_INFINITY))
    eventually(lambda: f"{job}: no checkpoint" in daemon.log.read_text())
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    daemon.post(f"/v1/jobs/{job}/cancel", None)
    assert daemon.finished(job)["result"]["policy"]


@pytest.mark.skipif(bool(SANITIZER), reason="a sanitizer reserves terabytes of address space")
def test_a_failed_allocation_fails_one_job(start_daemon):
    daemon = start_daemon()
    daemon.job("riccati", **riccati(20)["params"])
    with open(f"/proc/{daemon.process.pid}/statm") as sizes:
        in_use = int(sizes.read().split()[0]) * resource.getpagesize()
    resource.prlimit(daemon.process.pid, resource.RLIMIT_AS, (in_use + (20 << 20), resource.RLIM_INFINITY))
    hungry = {"means": np.ones((50, 1)), "arm_rankings": [list(range(50))], "horizon": 100, "trials": 50_000}
    assert daemon.refusal("matching", **hungry)["code"] == "out_of_memory"
    assert daemon.post("/v1/jobs?wait=30", TINY)["status"] == "succeeded"


@pytest.mark.concurrent
@pytest.mark.parametrize("ending", ["drop", "kill", "bad line", "delete"])
def test_an_unfinished_or_deleted_upload_leaves_nothing(start_daemon, ending):
    daemon, rows = start_daemon(), b"1,2,3,4\n" * 400_000

    def chunks():
        return query(daemon.db, "SELECT count(*) FROM dataset_chunks")[0][0]

    with socket.create_connection(("127.0.0.1", daemon.port)) as client:
        client.sendall(b"POST /v1/datasets HTTP/1.0\r\nContent-Length: %d\r\n\r\n%b" % (len(rows) + 8, rows))
        eventually(chunks)
        if ending == "kill":
            daemon.crash_and_restart()
        elif ending != "drop":
            client.sendall(b"1,2,3,4\n" if ending == "delete" else b"1,2,x,4\n")
            assert client.recv(12).split()[1] == (b"201" if ending == "delete" else b"400")
    for dataset in daemon.get("/v1/datasets")["items"]:
        assert ending == "delete"
        daemon.ok("DELETE", f"/v1/datasets/{dataset['id']}")
    eventually(lambda: chunks() == 0)


@pytest.mark.concurrent
def test_a_backup_taken_under_load_restores(start_daemon, rng):
    daemon, table = start_daemon(), rng.standard_normal((70_000, 3))
    dataset, job = daemon.post("/v1/datasets", npy(table))["id"], daemon.post("/v1/jobs?wait=30", TINY)
    with ThreadPoolExecutor(4) as threads:
        load = threads.map(lambda _: daemon.post("/v1/jobs", TINY), range(100))
        backup = daemon.get("/v1/backup")
        list(load)
    assert not list(daemon.folder.glob("*backup*"))

    restored = start_daemon()
    restored.stop()
    restored.db.write_bytes(backup)
    assert query(restored.db, "PRAGMA integrity_check") == [("ok",)]
    restored.start()
    assert restored.get(f"/v1/jobs/{job['id']}") == job
    assert np.array_equal(np.column_stack(list(restored.download(dataset).values())), table)
    assert all(restored.finished(each["id"])["status"] == "succeeded" for each in restored.get("/v1/jobs")["items"])


def test_old_jobs_and_keys_expire(start_daemon):
    daemon, key = start_daemon("--keep-days", 7), {"Idempotency-Key": "old"}
    old = daemon.post("/v1/jobs?wait=30", TINY, key)["id"]
    query(daemon.db, "UPDATE jobs SET finished_at = finished_at - 8 * 86400")
    query(daemon.db, "UPDATE idempotency_keys SET created_at = created_at - 8 * 86400")
    recent = daemon.post("/v1/jobs?wait=30", TINY)["id"]
    daemon.crash_and_restart()
    eventually(lambda: [job["id"] for job in daemon.get("/v1/jobs")["items"]] == [recent])
    assert daemon.post("/v1/jobs?wait=30", TINY, key)["id"] != old
