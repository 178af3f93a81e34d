"""The launch scripts, against mocks that run the remote commands in a temporary folder."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MOCKS = "gcloud ssh curl uv nvidia-smi sbatch squeue srun scancel scontrol sleep"
# Nothing else is on the PATH, so a missing mock cannot fall through to the real program.
TOOLS = (
    "bash sh env basename dirname cat chmod cksum cmp cp cut find flock gzip id ln ls mkdir mktemp "
    "mv nohup pgrep rm rmdir sed setsid sha256sum sort sync tail tar touch tr true"
)
AWKWARD = "my 'own' \"é\" $HOME `id` a\\b;*&"
VM = ("--name", "car", "--zone", "z")
TARGETS = {"gpu": VM, "tpu": VM, "slurm": ("--login", "me@cluster.invalid")}
FAREWELLS = {
    "gpu": "gcloud compute instances delete car --zone=z\n",
    "tpu": "gcloud compute tpus tpu-vm delete car --zone=z\n",
    "slurm": "scancel --name=run-",
}

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not all(map(shutil.which, TOOLS.split())),
    reason="the mock hosts need Linux's tools",
)


class World:
    def __init__(self, path):
        self.path, self.laptop, self.bin = path, path / "laptop", path / "bin"
        self.started = []
        self.bin.mkdir()
        for tool in TOOLS.split():
            (self.bin / tool).symlink_to(shutil.which(tool))
        for mock in MOCKS.split():
            (self.bin / mock).symlink_to(ROOT / "tests/launch_mock.sh")
        (path / "real-sleep").symlink_to(shutil.which("sleep"))
        self.write("addresses", "host0")
        self.write("calls")
        self.write("laptop/photos/a.jpg", "a")

    def write(self, name, text=""):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)

    def read(self, name):
        return (self.path / name).read_text()

    def remove(self, name):
        (self.path / name).unlink(missing_ok=True)

    def start(self, script, *options, run=("--photos", "photos", "--out", "run"), target=None):
        target = TARGETS[script] if target is None else target
        process = subprocess.Popen(
            [ROOT / f"launch/{script}.sh", *target, *options, "--", *run],
            cwd=self.laptop,
            env={"PATH": str(self.bin), "HOME": str(self.laptop), "WORLD": str(self.path)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.started.append(process)
        return process

    def launch(self, *args, status=0, **kwargs):
        return finish(self.start(*args, **kwargs), status)

    def calls(self, pattern):
        return [line for line in self.read("calls").splitlines() if re.match(pattern, line)]

    def pid(self, name):
        until(lambda: (self.path / f"{name}.pid").exists() and self.read(f"{name}.pid"))
        return int(self.read(f"{name}.pid"))

    def arguments(self, host=0):
        return self.read(f"run.{host}.arguments").split("\0")[:-1]

    def environment(self, host=0):
        return dict(x.split("=", 1) for x in self.read(f"run.{host}.environment").split("\0")[:-1])

    def given(self, option, host=0):
        """Where an option's value leads on the host."""
        words = self.arguments(host)
        return Path(self.environment(host)["PWD"], words[words.index(option) + 1])

    def steps(self, folder="run"):
        return self.read(f"laptop/{folder}/steps").count("step")


def finish(process, status=0):
    output, _ = process.communicate(timeout=30)
    assert process.returncode == status, output
    return output


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def world(tmp_path):
    world = World(tmp_path.resolve())
    yield world
    world.remove("hold")
    for process in world.started:
        process.kill()
        process.wait()


@pytest.mark.parametrize(("script", "extra"), [("gpu", "cuda"), ("tpu", "tpu"), ("slurm", "cuda")])
def test_a_run_goes_out_and_comes_back_whatever_its_paths(world, script, extra):
    world.write(f"laptop/{AWKWARD}/sub/{AWKWARD}.jpg", "photo")
    world.write(f"laptop/-{AWKWARD}.py", "config")
    run = ["--photos", f"{AWKWARD}:sub", f"--config=-{AWKWARD}.py", "--set", f"x={AWKWARD}\n"]
    options = ["--dir", AWKWARD] if script == "slurm" else []
    output = world.launch(script, *options, run=[*run, "--out", f"runs/{AWKWARD}/"])

    photos, split = str(world.given("--photos")).rsplit(":", 1)
    assert Path(photos, split, f"{AWKWARD}.jpg").read_text() == "photo"
    assert Path(photos).is_relative_to(world.path / "hosts/0")
    assert world.given("--config").read_text() == "config"
    assert f"x={AWKWARD}\n" in world.arguments()
    assert world.calls("uv pip install")[0].endswith(f"./code[{extra}]")
    assert "UDAPART_COORDINATOR" not in world.environment()
    assert world.environment().get("NO_GCE_CHECK") == (None if script == "slurm" else "false")
    assert [path.name for path in (world.laptop / "runs").iterdir()] == [AWKWARD]
    assert world.read(f"laptop/runs/{AWKWARD}/weights.safetensors") == "weights\n"
    assert "training" in output
    assert FAREWELLS[script] in output


@pytest.mark.parametrize("script", TARGETS)
def test_a_dry_run_calls_and_changes_nothing(world, script):
    world.write("laptop/run/run.json")
    before = sorted(world.path.rglob("*"))
    output = world.launch(script, "--dry-run")
    assert world.read("calls") == ""
    assert sorted(world.path.rglob("*")) == before
    for expected in (" put folder code", "/photos", " start", " get out", FAREWELLS[script]):
        assert expected in output


@pytest.mark.parametrize(
    ("script", "options", "run", "message"),
    [
        ("gpu", "", "--photos absent --out run", "absent: no such file"),
        ("gpu", "", "--photos photos", "give --out"),
        ("gpu", "", "--out", "needs a value"),
        ("gpu", "", "--out photos", "not a run folder"),
        ("gpu", "", "--out remote:run", "must be absolute"),
        ("gpu", "", "--label-map absent.json --out run", "no such file"),
        ("gpu", "--photos photos", "--out run", "go after --"),
        ("gpu", "--cache here", "--out run", "must be gs://"),
        ("gpu", "--zone=", "--out run", "give --name and --zone"),
        ("tpu", "--type v4-32", "--out run", "pod slice"),
        ("tpu", "--spot", "--out run", "loses its disk"),
        ("slurm", "--spot", "--out run", "unknown option"),
    ],
)
def test_mistakes_are_refused_before_anything_is_rented(world, script, options, run, message):
    assert message in world.launch(script, *options.split(), run=run.split(), status=2)
    assert world.read("calls") == ""


def test_the_manuals_commands_pass_a_dry_run(world):
    world.write("laptop/my-photos/a.jpg")
    page = (ROOT / "docs/launch.md").read_text().replace("\\\n", "")
    commands = [shlex.split(line) for line in page.splitlines() if line.startswith("launch/")]
    assert len(commands) >= 3
    for script, *words in commands:
        cut = words.index("--")
        world.launch(Path(script).stem, "--dry-run", target=words[:cut], run=words[cut + 1 :])


def test_a_spot_vm_is_restarted_and_resumes_without_sending_the_photos_again(world):
    world.write("hold")
    first = world.start("gpu", "--spot")
    group = os.getpgid(world.pid("run.0"))
    assert group != os.getpgrp()
    world.write("state", "TERMINATED")
    os.killpg(group, signal.SIGKILL)
    assert FAREWELLS["gpu"] in finish(first, 255)
    world.remove("hold")

    assert "sending" not in world.launch("gpu", "--spot")
    [create] = world.calls("gcloud compute instances create")
    assert "--instance-termination-action=STOP" in create
    assert world.steps() == 2


@pytest.mark.parametrize("script", ["gpu", "slurm"])
def test_a_run_outlives_its_connection_and_is_rejoined(world, script):
    world.write("hold")
    world.write("drop", " follow$")
    assert FAREWELLS[script] in world.launch(script, status=1)
    world.remove("drop")
    assert "other options" in world.launch(script, run=["--out", "run"], status=2)
    second = world.start(script)
    assert any("reattaching" in line for line in second.stdout)
    world.remove("hold")
    finish(second)
    assert world.steps() == 1
    assert len(world.calls("uv pip")) == 1


def test_a_stopped_run_is_fetched_and_resumes_on_a_fresh_host(world):
    world.write("hold")
    first = world.start("gpu")
    os.killpg(os.getpgid(world.pid("run.0")), signal.SIGTERM)
    output = finish(first, 143)
    assert "saved on SIGTERM" in output
    assert FAREWELLS["gpu"] in output
    world.remove("hold")
    shutil.rmtree(world.path / "hosts")
    world.launch("slurm", "--dir", str(world.path / "scratch"), target=())
    assert world.steps() == 2
    assert not list(world.laptop.glob("run.*"))


def test_local_results_survive_a_failed_fetch_and_are_kept_if_changed(world):
    world.launch("gpu")
    world.write("laptop/run/notes.txt", "mine")
    world.write("laptop/photos/a.jpg", "b")
    world.write("drop", " get ")
    assert "No results were brought back" in world.launch("gpu", status=1)
    assert sorted(path.name for path in world.laptop.iterdir()) == ["photos", "run"]
    assert (world.given("--photos") / "a.jpg").read_text() == "b"
    assert world.steps() == 1
    world.remove("drop")
    world.launch("gpu")
    assert world.steps() == 3
    assert world.read("laptop/run.before-1/notes.txt") == "mine"


@pytest.mark.parametrize(
    ("fault", "status", "message"),
    [("no-quota", 1, "No results"), ("no-driver", 2, "no NVIDIA"), ("exit", 2, "with status 2")],
)
def test_a_failure_is_passed_on_with_the_delete_command(world, fault, status, message):
    world.write(fault, "2")
    output = world.launch("gpu", status=status)
    assert message in output
    assert output.endswith(FAREWELLS["gpu"])


def test_a_cpu_vm_installs_uv_and_uses_shared_paths_in_place(world):
    world.remove("bin/uv")
    for name in ("car.glb", "car.mapping.toml", "texture.png", "dino/model.safetensors"):
        world.write(f"laptop/{name}")
    same = ["--photos", "gs://b/p:val", "--label-map", "dsmlr", "--until", "render"]
    same += ["--set", "weights.vgg16=timm/vgg16.tv_in1k"]
    run = [*same, "--eval", "remote:/mnt/set:val", "--set", "weights.dinov2-small=dino"]
    run += ["--models", "car.glb", "--out", f"remote:{world.path}/mount/car"]
    world.launch("gpu", "--cpu", "--cache", "gs://b/cache", "--send", "texture.png", run=run)

    assert world.arguments()[:11] == ["run", *same, "--eval", "/mnt/set:val"]
    assert f"weights.dinov2-small=inputs{world.laptop}/dino" in world.arguments()
    sent = sorted(path.name for path in world.given("--models").parent.iterdir())
    assert sent == ["car.glb", "car.mapping.toml", "dino", "texture.png"]
    assert world.environment()["UDAPART_CACHE"] == "gs://b/cache"
    assert world.calls("curl")
    assert world.calls("uv pip install")[0].endswith("./code")
    assert world.steps("runs/car") == 1


def test_a_pre_empted_pod_is_replaced_and_every_host_runs_the_same_command(world):
    world.write("state", "PREEMPTED")
    world.write("addresses", "host0;host1;host2")
    world.write("bucket/b/car/steps", "step\n")
    run = ["--photos", "photos", "--out", "gs://b/car"]
    world.launch("tpu", "--type", "v6e-16", "--spot", "--results", "here", run=run)
    [create] = world.calls("gcloud compute tpus tpu-vm create")
    assert create.endswith("--accelerator-type=v6e-16 --version=v2-alpha-tpuv6e --spot")
    for host in range(3):
        assert world.arguments(host) == world.arguments(0)
        assert world.environment(host)["UDAPART_COORDINATOR"] == "auto"
        assert (world.given("--photos", host) / "a.jpg").exists()
    assert world.steps("here") == 2


def test_ctrl_c_leaves_a_pods_run_going(world):
    world.write("hold")
    world.write("addresses", "host0;host1")
    process = world.start("tpu", run=["--out", "gs://b/car"])
    until(lambda: len(world.calls(".* follow$")) == 2)
    runs = [world.pid("run.0"), world.pid("run.1")]
    process.terminate()  # handled as SIGINT is, which a test run in the background would ignore
    assert FAREWELLS["tpu"] in finish(process, 130)
    for pid in runs:
        os.kill(pid, 0)


def test_an_existing_pod_is_recognised_whatever_the_type_says(world):
    world.write("state", "READY")
    world.write("addresses", "host0;host1")
    assert "pod slice" in world.launch("tpu", status=2)


def test_slurm_saves_and_requeues_before_the_time_limit(world):
    world.write("hold")
    process = world.start("slurm", "--nodes", "2", "--flag", "--partition=gpu")
    world.pid("run.0"), world.pid("run.1")
    os.kill(world.pid("batch"), signal.SIGUSR1)
    assert finish(process).count("saved on SIGTERM") == 2
    [sbatch] = world.calls("sbatch")
    assert {"--requeue", "--signal=B:USR1@180", "--partition=gpu"} <= set(sbatch.split())
    for node in range(2):
        assert world.environment(node)["UDAPART_PROCESS"] == f"{node}/2"
        assert world.environment(node)["UDAPART_COORDINATOR"] == "node1:20077"
    assert world.steps() == 2


def test_a_cancelled_slurm_job_saves_and_stays_cancelled(world):
    world.write("hold")
    process = world.start("slurm")
    task = world.pid("run.0")
    os.kill(world.pid("batch"), signal.SIGTERM)
    os.kill(task, signal.SIGTERM)
    assert "saved on SIGTERM" in finish(process, 143)
    assert not world.calls("scontrol requeue")


def test_nothing_is_submitted_while_the_queue_cannot_be_read(world):
    world.write("no-controller")
    world.launch("slurm", status=1)
    assert not world.calls("sbatch")
