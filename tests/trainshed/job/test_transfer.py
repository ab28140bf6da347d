import io
import json
import os

import pytest

from trainshed.job.remote import stamps, transfer
from trainshed_clusters.node.agent import wire
from trainshed_clusters.node.agent.control import converse
from trainshed_clusters.node.agent.protocol import Put

pytestmark = pytest.mark.engine


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def read(root):
    files = (path for path in root.rglob("*") if path.is_file() and path.name != stamps.JOURNAL)
    return {path.relative_to(root).as_posix(): path.read_text() for path in files}


def test_uploads_send_only_what_changed(cluster, tmp_path):
    write(tmp_path / "images", {"a b\n'é'.txt": "one", "deep/empty": ""})
    assert "Sent 2 " in cluster.job("upload", "images")
    write(tmp_path / "images", {"deep/empty": "now full"})
    assert "Sent 1 " in cluster.job("upload", "images/")
    assert "to $DATA_DIR/more" in cluster.job("upload", "images/deep/empty", "--to=more")
    expected = {"images/a b\n'é'.txt": "one", "images/deep/empty": "now full", "more/empty": "now full"}
    assert read(cluster.storage.root / "data") == expected
    assert "outside DATA_DIR" in cluster.job("upload", "images", "--to=../runs", expect=2)


def test_fetch_brings_checkpoints_and_logs_but_not_the_environment(cluster, tmp_path):
    files = {"checkpoints/model.pt": "weights", "checkpoints/result.json": "{}", "logs/attempt-1/rank-0.log": "hello"}
    write(cluster.storage.folder("example"), files)
    assert "Fetched 2 " in cluster.job("fetch", "--only=*.json")
    assert "Fetched 2 " in cluster.job("fetch")
    record = (cluster.storage.folder("example") / "run.json").read_text()
    assert read(tmp_path / "runs/example") == files | {"run.json": record}
    assert "No file of run 'example' matches" in cluster.job("fetch", "--only=*.bin", expect=2)


def test_an_upload_mixes_old_files_with_new_only_when_asked(cluster, tmp_path):
    stored = cluster.storage.root / "data/set"
    write(tmp_path / "set", {"0-of-2": "old", "part/1-of-2": "old", "index": "old"})
    cluster.job("upload", "set")
    write(tmp_path / "new", {"0-of-1": "new", "index": "newer"})
    (tmp_path / "new/cats/empty").mkdir(parents=True)
    assert "0-of-2, part/1-of-2. Nothing was changed." in cluster.job("upload", "new", "--to=set", expect=2)
    assert read(stored) == read(tmp_path / "set")
    assert "Give only one" in cluster.job("upload", "new", "--merge", "--delete", expect=2)
    assert "is a file" in cluster.job("upload", "new/index", "--delete", expect=2)

    cluster.job("upload", "new", "--to=set", "--merge")
    assert read(stored) == read(tmp_path / "set") | read(tmp_path / "new")
    write(tmp_path / "new", {"part": "a file now", "0-of-2/a": "a folder now"})
    assert "one name, at 0-of-2, part/1-of-2" in cluster.job("upload", "new", "--to=set", "--merge", expect=2)

    write(cluster.storage.root, {"data/other/model": "linked"})
    (stored / "link").symlink_to("../other")
    assert "deleted 3 files" in cluster.job("upload", "new", "--to=set", "--delete")
    assert read(stored) == read(tmp_path / "new")
    assert (stored / "cats/empty").is_dir()
    assert read(cluster.storage.root / "data/other") == {"model": "linked"}
    assert "Sent 0 " in cluster.job("upload", "new", "--to=set")


def test_an_upload_sends_no_secrets(cluster, tmp_path):
    copy = json.dumps({"username": "me", "key": "a" * 32})
    write(tmp_path / "set", {"kaggle.json": "{}", "k.json": copy, ".git/config": "", ".gitignore": "*", "a.csv": "1"})
    write(tmp_path, {".aws/config": ""})
    assert "may hold secrets: k.json, kaggle.json." in cluster.job("upload", "set")
    for secret in ("set/kaggle.json", "set/k.json", ".aws", ".aws/config"):
        assert "may hold secrets" in cluster.job("upload", secret, expect=2)
    assert read(cluster.storage.root / "data") == {"set/.gitignore": "*", "set/a.csv": "1"}
    write(tmp_path / "set", {".trainshedignore": "!k.json"})
    assert "Sent 1 " in cluster.job("upload", "set/k.json")
    assert "Sent 0 " in cluster.job("upload", "set/k.json")


@pytest.mark.parametrize("earlier", ["whole", "part", "without an id", "without a record"])
def test_a_new_run_with_an_old_name_is_not_fetched_over_the_first(cluster, tmp_path, earlier):
    def train(weights, *options):
        cluster.start("job", *options)
        cluster.job("stop")
        write(cluster.storage.folder("job"), {f"checkpoints/{name}": weights for name in ("model", weights)})

    train("first")
    write(cluster.storage.folder("job"), {"logs/attempt-1/rank-0.log": "step 1"})
    (cluster.storage.folder("job") / "checkpoints/empty").mkdir()
    cluster.job("fetch", *["--only=checkpoints/*"] * (earlier == "part"))
    record = tmp_path / "runs/job/run.json"
    assert (record.parent / "checkpoints/empty").is_dir()
    if earlier != "without a record":
        train("resumed", "--resume")
    as_stored_earlier(record, earlier)
    cluster.job("fetch")
    as_stored_earlier(record, earlier)
    first = read(record.parent)
    assert first["checkpoints/model"] == ("first" if earlier == "without a record" else "resumed")

    cluster.job("rm", "job", "--yes")
    train("second")
    assert "not from this run" in cluster.job("fetch", expect=2)
    assert "not from this run" in cluster.job("fetch", "--only=second", expect=2)
    assert read(record.parent) == first
    cluster.job("fetch", "--to=again")
    assert read(tmp_path / "again/checkpoints") == {"model": "second", "second": "second"}


def as_stored_earlier(record, how):
    if how == "without a record":
        record.unlink()
    elif how == "without an id":
        record.write_text(
            json.dumps({key: value for key, value in json.loads(record.read_text()).items() if key != "id"})
        )


def test_a_long_transfer_shows_progress_without_a_terminal(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(transfer, "LOG_EVERY_BYTES", 2 << 20)
    (tmp_path / "big").write_bytes(bytes(5 << 20))
    assert cluster.job("upload", "big").splitlines()[:2] == ["Sending: 2 of 5 MiB", "Sending: 4 of 5 MiB"]


def test_an_error_at_either_end_is_a_message(cluster, tmp_path):
    write(cluster.storage.root, {"data/taken": "", "runs/example/checkpoints/a": ""})
    (tmp_path / "big").write_bytes(bytes(5 << 20))
    assert "On the coordinator: [Errno" in cluster.job("upload", "big", "--to=taken", expect=2)
    assert "Not a directory" in cluster.job("fetch", "--to=big/inside", expect=2)


def test_fetch_brings_the_working_folders_links_and_never_writes_through_one(cluster, tmp_path):
    script = """import os, pathlib
first = os.environ["TRAINSHED_ATTEMPT"] == "1"
first or os.remove("out/last")
(folder := pathlib.Path("out/step-1" if first else "out/last")).mkdir(parents=True)
(folder / "model").write_text("first" if first else "second")
if first:
    os.mkdir("empty"); os.symlink("step-1", "out/last"); os.symlink(os.path.abspath("out/step-1/model"), "best")
    os.symlink(os.environ["CHECKPOINT_DIR"], "shared"); open("shared/state", "w").write("state")
    os.symlink("/etc", "outside")
"""
    (cluster.code / "train.py").write_text(script)
    cluster.start("job")
    cluster.work()
    assert "outputs/worker-0/outside (to /etc, which is not among the run's files)" in cluster.job("fetch")
    here = tmp_path / "runs/job/outputs/worker-0"
    texts = [(here / name).read_text() for name in ("out/last/model", "best", "shared/state")]
    assert (texts, (here / "empty").is_dir(), (here / "outside").is_symlink()) == (["first", "first", "state"], 1, 0)
    cluster.job("run", "--name=job", "--resume")
    cluster.work()
    cluster.job("fetch")
    assert [(here / "out" / name / "model").read_text() for name in ("step-1", "last")] == ["first", "second"]


def test_a_kept_file_that_gives_way_to_edited_code_is_not_overwritten(cluster):
    (cluster.code / "train.py").write_text("open('model', 'a').write(', trained')")
    for text, options in (("first", []), ("the laptop's", ["--resume", "--overwrite"])):
        (cluster.code / "model").write_text(text)
        cluster.start("job", *options)
        cluster.work()
    expected = {"worker-0/model": "the laptop's, trained", "worker-0.before-attempt-2/model": "first, trained"}
    assert read(cluster.storage.folder("job") / "outputs") == expected


def test_a_local_test_does_not_set_a_resumed_run_back(cluster):
    write(cluster.code, {"train.py": "open('out/model', 'a').write('+')", "out/model": "local", "lr": "1"})
    cluster.start("job")
    cluster.work()
    write(cluster.code, {"lr": "2"})
    cluster.start("job", "--resume")
    cluster.work()

    write(cluster.code, {"out/model": "local again"})
    assert "in your folder too: out/model. Nothing was changed" in cluster.start("job", "--resume", expect=2)
    assert cluster.storage.load("job").finished
    write(cluster.code, {".trainshedignore": "out/model"})
    cluster.start("job", "--resume")
    cluster.work()
    assert read(cluster.storage.folder("job") / "outputs") == {"worker-0/out/model": "local+++"}


def test_a_local_test_does_not_bring_back_a_checkpoint_that_the_run_deleted(cluster):
    script = "import shutil; shutil.copytree('ck', 'next', dirs_exist_ok=True); shutil.rmtree('ck')"
    write(cluster.code, {"train.py": script, "ck/1": "sent"})
    cluster.start("job")
    cluster.work()
    write(cluster.code, {"ck/1": "local"})
    assert "in your folder too: ck/1." in cluster.start("job", "--resume", expect=2)
    cluster.start("job", "--resume", "--overwrite")
    cluster.work()
    assert read(cluster.storage.folder("job") / "outputs") == {"worker-0/next/1": "local"}


@pytest.mark.parametrize("sent", [{"config": "sent"}, {}])
def test_overwrite_settles_a_clash_for_good(cluster, sent):
    script = """import os
os.path.exists("seen") or open("config", "w").write("the run's")
print(open("config").read(), file=open("seen", "a"))
"""
    write(cluster.code, {"train.py": script, **sent})
    assert "--overwrite needs --resume" in cluster.start("job", "--overwrite", expect=2)
    cluster.start("job")
    cluster.work()
    write(cluster.code, {"config": "mine"})
    if not sent:
        assert "goes on from its own config" in cluster.start("job", "--resume")
        cluster.work()
    assert "in place of the run's: config." in cluster.start("job", "--resume", "--overwrite")
    cluster.work()
    assert "config" not in cluster.start("job", "--resume")
    cluster.work()
    seen = "the run's\n" * (1 if sent else 2) + "mine\n" * 2
    assert read(cluster.storage.folder("job") / "outputs/worker-0") == {"config": "the run's", "seen": seen}


@pytest.mark.parametrize("case", ["plain", "rewritten later", "on another disk", "without stamps"])
def test_fetch_does_not_overwrite_an_edit(cluster, tmp_path, case):
    stored, here = cluster.storage.folder("example") / "checkpoints", tmp_path / "runs/example/checkpoints"
    write(stored, {"config": "first", "model": "first"})
    os.utime(stored / "config", (1e9, 1e9))
    cluster.job("fetch")
    write(here, {"config": "edited"})
    write(stored, {"model": "trained on"})
    if case == "rewritten later":
        os.utime(stored / "config", (4e9, 4e9))
    elif case == "on another disk":
        here.symlink_to(here.rename(tmp_path / "disk"))
    elif case == "without stamps":
        (here.parent / stamps.JOURNAL).unlink()
    assert "wrote or edited: checkpoints/config. Nothing was changed" in cluster.job("fetch", expect=2)
    assert read(here.resolve()) == {"config": "edited", "model": "first"}
    (here / "config").rename(here / "mine")
    cluster.job("fetch")
    assert read(here.resolve()) == {"config": "first", "mine": "edited", "model": "trained on"}


@pytest.mark.parametrize("made", ["open('data', 'w').close()", "os.symlink('elsewhere', 'data')"])
@pytest.mark.parametrize("indexed", [True, False])
def test_overwrite_puts_a_folder_in_place_of_a_file_or_link(cluster, made, indexed):
    write(cluster.code, {"train.py": f"import os; {made}"})
    cluster.start("job")
    cluster.work()
    if not indexed:  # As 0.2.0 stored a run, with files only.
        write(cluster.storage.folder("job"), {"outputs/worker-0/data": ""})
        (cluster.storage.folder("job") / "folder.json").unlink()
    write(cluster.code, {"train.py": "import shutil; shutil.copy('data/a', 'seen')", "data/a": "mine"})
    assert "in place of the run's: data." in cluster.start("job", "--resume", "--overwrite")
    cluster.work()
    assert read(cluster.storage.folder("job") / "outputs")["worker-0/seen"] == "mine"


def test_the_refusal_names_all_that_overwrite_would_replace(cluster):
    write(cluster.code, {"train.py": "[open(name, 'a').write('+') for name in ('config', 'model')]", "config": "sent"})
    cluster.start("job")
    cluster.work()
    write(cluster.code, {"config": "edited", "model": "of a local test"})
    assert "which also replaces the run's model." in cluster.start("job", "--resume", expect=2)


@pytest.mark.parametrize("mine", ["notes", "notes/inside"])
def test_fetch_keeps_what_the_user_put_where_the_run_writes_later(cluster, tmp_path, mine):
    cluster.job("fetch")
    write(here := tmp_path / "runs/example/checkpoints", {mine: "mine"})
    write(stored := cluster.storage.folder("example") / "checkpoints", {"notes": "the run's"})
    os.utime(stored / "notes", (4e9, 4e9))
    assert "wrote or edited: checkpoints/notes." in cluster.job("fetch", expect=2)
    assert read(here) == {mine: "mine"}


def test_fetch_knows_its_files_after_it_was_cut_short_and_an_edit_made_meanwhile(cluster, tmp_path, monkeypatch):
    stored, here = cluster.storage.folder("example") / "checkpoints", tmp_path / "runs/example/checkpoints"
    write(stored, {"config": "first", "log": "1", "model": "1"})
    cluster.job("fetch")
    write(stored, {"log": "12", "model": "12"})
    whole_file, journal = wire.whole_file, []

    def cut_short(path, modified):
        if path.name == "model":
            write(here, {"config": "edited"})
            journal.append((here.parent / stamps.JOURNAL).read_bytes())
            raise OSError("cut short")
        return whole_file(path, modified)

    with monkeypatch.context() as patch:
        patch.setattr(wire, "whole_file", cut_short)
        cluster.job("fetch", expect=2)
    (here.parent / stamps.JOURNAL).write_bytes(journal[0])  # What a kill would have left.
    write(stored, {"log": "123"})
    assert "wrote or edited: checkpoints/config." in cluster.job("fetch", expect=2)
    (here / "config").unlink()
    cluster.job("fetch")
    assert read(here) == read(stored)


def test_fetch_knows_its_files_in_a_folder_that_was_moved_with_tar(cluster, tmp_path):
    stored, here = cluster.storage.folder("example") / "checkpoints", tmp_path / "runs/example/checkpoints"
    write(stored, {"model": "first"})
    cluster.job("fetch")
    os.utime(here / "model", (int((here / "model").stat().st_mtime),) * 2)
    write(stored, {"model": "trained on"})
    cluster.job("fetch")
    assert read(here) == {"model": "trained on"}


def test_fetch_follows_a_file_back_in_time(cluster, tmp_path):
    stored = cluster.storage.folder("example") / "checkpoints"
    for text, time in (("step 2", 2e9), ("step 1", 1e9)):
        write(stored, {"best": text})
        os.utime(stored / "best", (time, time))
        cluster.job("fetch")
        assert read(tmp_path / "runs/example/checkpoints") == {"best": text}


def test_fetch_puts_a_link_in_place_of_its_own_file_only(cluster, tmp_path):
    script = """import os
if os.path.exists("last"):
    os.remove("last"); os.symlink("model", "last")
else:
    open("model", "w").write("model"); open("last", "w").write("a file")
"""
    write(cluster.code, {"train.py": script})
    for options in ([], ["--resume"]):
        cluster.start("job", *options)
        cluster.work()
        cluster.job("fetch")
    last = tmp_path / "runs/job/outputs/worker-0/last"
    assert last.is_symlink()
    last.unlink()
    last.write_text("mine")
    assert "worker-0/last (a file of yours is there)" in cluster.job("fetch")
    assert last.read_text() == "mine"


def test_an_upload_leaves_the_storage_room_for_logs_and_records(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "statvfs", lambda _: os.statvfs_result((1, 1, 1000, 55, 55, 0, 0, 0, 0, 255)))
    (tmp_path / "big").write_text("6 long")
    requests = io.BytesIO()
    wire.send(requests, Put("data/set"))
    wire.send_files(requests, tmp_path, ["big"])
    with pytest.raises(OSError, match="No space left"):
        converse(cluster.storage.root, cluster.socket, io.BytesIO(requests.getvalue()), io.BytesIO())
    assert read(cluster.storage.root / "data") == {}
