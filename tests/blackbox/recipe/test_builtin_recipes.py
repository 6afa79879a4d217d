"""The built-in recipes really launch, and the defects of the launchers that they replace are gone."""

import json
import sys

import pytest

from fake_machine import FakeMachine, two_sockets_eight_gpus
from support import MPI_FLAVORS, PEERS, TRAINRUN, open_mpi_rank, slurm_shell, slurm_task, use_mpi, value_after

# Each Habana recipe, with the words that scale it out to two workers.
HABANA = {
    "habana-unet2d": "--data_dir d --hvd_workers 2",
    "habana-resnext": "--num_workers_per_hls 2",
    "habana-resnet-keras": "--num_workers_per_hls 2 --use_horovod",
    "habana-ssd": "--hvd_workers 2",
    "habana-densenet": "--num_workers_per_hls 2 --use_hpu_strategy",
    "habana-transformer": "--hvd_workers 2",
    "habana-cyclegan": "--hvd_workers 2",
    "habana-efficientdet": "--use_horovod 2",
}
TWO_HOSTS = {"MULTI_HLS_IPS": "192.0.2.1,192.0.2.2", "MPI_TCP_INCLUDE": "192.0.2.0/24", "MPI_ROOT": "/opt/mpi"}
HCL = {"HABANA_HCCL_COMM_API": "0"}


@pytest.fixture
def lab(box):
    """A sandbox whose Python is the recorder."""
    box.recorder("bin/python3")
    box.recorder("bin/python")
    return box


def scaled(recipe):
    return [recipe, *HABANA[recipe].split()]


def has(words, text):
    return f" {text} " in f" {' '.join(words)} "


@pytest.mark.parametrize("flavor", MPI_FLAVORS)
@pytest.mark.parametrize("recipe", HABANA)
def test_habana_recipes_launch_or_refuse_clearly(lab, recipe, flavor):
    use_mpi(lab, flavor)
    if flavor == "hydra":
        assert "needs Open MPI" in lab.refused(*scaled(recipe))
        return
    lab.write("bin/loud", f"#!/bin/sh\necho spoken; echo warned >&2; exec {lab.path}/bin/python3 \"$@\"", True)
    worker = lab.plan(*scaled(recipe))["worker"]
    done = lab.ok("--python", "loud", *scaled(recipe), env=HCL)
    records = lab.records()
    assert [record["argv"][1:] for record in records] == [worker[1:]] * 2
    assert (done.stdout.count("spoken"), (done.stdout + done.stderr).count("warned")) == (2, 2)
    with open(records[1]["env"]["HCL_CONFIG_PATH"]) as file:
        assert json.load(file) == {"HCL_PORT": 53432, "HCL_COUNT": 2}
    assert lab.run(*scaled(recipe), env={"WORKER_STATUS": 7}).returncode == 7


@pytest.mark.parametrize("recipe", HABANA)
def test_a_single_habana_worker_gets_whole_words_and_gives_its_status(lab, recipe):
    flag = {"habana-densenet": "--dataset_dir", "habana-cyclegan": "--dataset_dir"}.get(recipe, "--data_dir")
    assert lab.run(recipe, f"{flag}=a b;$HOME *", env={"WORKER_STATUS": 7}).returncode == 7
    assert f"{flag}=a b;$HOME *" in lab.records()[0]["argv"]


def test_more_habana_workers_than_cores_still_start(lab):
    use_mpi(lab, "openmpi4")
    workers = len(lab.call(["lscpu", "-p=core"]).stdout.splitlines())
    lab.ok("-n", workers, "habana-resnext")
    assert len(lab.records()) == workers


@pytest.mark.parametrize("recipe, expected", [
    ("habana-unet2d --data_dir d", "--use_horovod --hvd_workers 8 --data_dir d --batch_size 128 --dtype fp32"),
    ("habana-resnext", "--use_horovod --batch_size 128 --dtype fp32"),
    ("habana-resnet-keras", "--use_horovod --batch_size 128 --dtype fp32"),
    ("habana-resnet-keras --distribution_strategy hpu", "--batch_size 1024 --dtype fp32"),
    ("habana-ssd", "--use_horovod --hvd_workers 8 --num_workers_per_hls 8 --batch_size 128 --dtype fp32"),
    ("habana-densenet", "--num_workers_per_hls 8 --use_hpu_strategy --batch_size 128 --dtype fp32"),
    ("habana-cyclegan", "--use_horovod --hvd_workers 8 --batch_size 128 --data_type fp32"),
    ("habana-efficientdet", "--use_horovod 8 --train_batch_size 128"),
    ("habana-transformer", "--use_horovod=True --use_hpu=True --use_bf16=False"),
    ("singa-cnn cnn mnist", "-p float32 -m 10 -b 128"),
    ("vnet --data_dir d --model_dir m", "--batch_size 128 --augment"),
    ("resnet50", "--batch-size 1024"),
])
def test_standard_settings_mean_what_they_say(box, recipe, expected):
    plan = box.plan("-n", "8", "-b", "128", "--precision", "fp32", *recipe.split())
    assert has(plan["worker"], expected)
    assert value_after(plan["argv"], "-np") == "8"
    by_global = box.ok("--dry-run=json", "-n", "8", "--global-batch-size", "1024", "--precision", "fp32", "--dir", ".",
                       *recipe.split())
    assert json.loads(by_global.stdout)["worker"] == plan["worker"] and "no effect" not in by_global.stderr


def test_a_scaled_rate_replaces_the_typed_one(box):
    scaling = "-n 4 --lr-scaling linear --reference-batch 8".split()
    worker = box.plan(*scaling, "habana-unet2d", "--data_dir", "d", "--learn", "0.5")["worker"]
    assert worker[-4:] == ["--learn", "0.5", "--learning_rate", "2.0"]


@pytest.mark.parametrize("words, expected, absent", [
    ("", "--fuse-bn-add-relu 1 --input-layout NCHW --conv-layout NHWC", None),
    ("--precision fp32", "--dtype float32 --image-shape 3,224,224", "--conv-layout"),
    ("--layout NCHW", "--conv-layout NCHW --batchnorm-layout NCHW --pooling-layout NCHW", "--fuse-bn-relu"),
    ("--precision fp32 --layout NHWC", "--conv-layout NHWC", "--fuse-bn-relu"),
])
def test_resnet50_precision_and_layout(box, words, expected, absent):
    worker = box.plan(*words.split(), "resnet50")["worker"]
    assert has(worker, expected) and absent not in worker


@pytest.mark.parametrize("words", ["-n 0", "-b -1", "-l -1", "-l nan", "-e -1"])
def test_resnet50_refuses_impossible_numbers(lab, words):
    assert words.split()[0] in lab.refused("resnet50", *words.split())


def test_resnet50_variables_can_be_overridden_on_purpose(box):
    assert box.plan("resnet50", env={"OMP_NUM_THREADS": 8})["env"]["OMP_NUM_THREADS"] == "1"
    assert box.plan("--env", "OMP_NUM_THREADS=8", "resnet50")["env"]["OMP_NUM_THREADS"] == "8"


@pytest.mark.parametrize("before, env, launcher", [
    (["-N", "2"], {}, "srun"), ([], slurm_shell(), "srun"), ([], slurm_task(), "none"),
])
def test_resnet50_under_slurm_scales_by_the_whole_job(box, before, env, launcher):
    plan = box.plan(*before, "resnet50", "-n", "4", "--launcher", "slurm", env=env)
    assert plan["launcher"] == launcher
    assert has(plan["worker"], "--lr 1.536 --gpus 0,1,2,3 --batch-size 1536")


def test_resnet50_never_has_several_processes_drive_every_gpu(lab):
    assert "one process drives" in lab.refused("resnet50", "--kv-store", "device", env=slurm_task())


@pytest.mark.parametrize("value, launcher", [
    ("True", "none"), ("1", "none"), (None, "none"), ("False", "mpirun"), ("0", "mpirun"), ("", "mpirun"),
])
def test_kubernetes_run_reads_its_value(box, value, launcher):
    words = ["--kubernetes_run"] + ([] if value is None else [value])
    assert box.plan(*scaled("habana-unet2d"), *words)["launcher"] == launcher


@pytest.mark.parametrize("recipe", sorted(set(HABANA) - {"habana-transformer"}))
def test_kubernetes_mode_starts_the_worker_and_needs_no_file(lab, recipe):
    use_mpi(lab, "openmpi4")
    done = lab.call(["mpirun", "--allow-run-as-root", "--oversubscribe", "-np", "2", TRAINRUN, *scaled(recipe),
                     "--kubernetes_run"])
    assert done.returncode == 0, done.stderr
    records = lab.records()
    assert [record["env"]["RANK"] for record in records] == ["0", "1"]
    assert recipe != "habana-efficientdet" or records[0]["argv"][2:] == ["--use_horovod", "2"]
    assert "HCL_CONFIG_PATH must name" in lab.refused(*scaled(recipe), "--kubernetes_run", env=HCL)


@pytest.mark.parametrize("recipe", ["habana-densenet", "habana-cyclegan", "habana-efficientdet"])
def test_every_habana_recipe_gets_the_same_words_for_several_hosts(box, recipe):
    argv = box.plan(*scaled(recipe), env={**TWO_HOSTS, "TF_X": "a 'b'"})["argv"]
    assert value_after(argv, "--prefix") == "/opt/mpi" and "TF_X=a 'b'" in argv
    assert "--prefix" not in box.plan(*scaled(recipe), env={**TWO_HOSTS, "MPI_ROOT": None})["argv"]


def test_a_failed_copy_of_the_hcl_file_starts_no_worker(lab):
    lab.write("bin/mpirun", '#!/bin/sh\necho "$*" >>calls\nexit 5', executable=True)
    assert "step 1 of 1 failed" in lab.refused(*scaled("habana-unet2d"), env={**TWO_HOSTS, **HCL}, status=5)
    assert (lab.path / "calls").read_text().count("--allow-run-as-root") == 1


def test_a_forwarded_secret_goes_by_name(box):
    done = box.ok("--dry-run=json", *scaled("habana-unet2d"),
                  env={**TWO_HOSTS, "HABANA_TOKEN": "hunter2", "BUILD_ID": 7})
    argv = json.loads(done.stdout)["argv"]
    assert "HABANA_TOKEN" in argv and "BUILD_ID=7" in argv and "hunter2" not in done.stdout + done.stderr


@pytest.mark.parametrize("before, env, expected", [
    ([], {}, "--bind-to core --map-by socket:PE=8"),
    ([], {"MPI_PE": 3}, "--map-by socket:PE=3"),
    ([], {"MPI_MAP_BY": "slot"}, "--map-by slot:PE=16"),
    (["--bind", "none"], {}, "--bind-to none"),
    (["--bind", "cores"], {}, "--bind=cores"),
])
def test_the_core_arithmetic_can_be_overridden(box, before, env, expected):
    machine = FakeMachine(box.path / "root").cpus(2, 8, 2)
    assert has(box.plan("--sysroot", machine, *before, *scaled("habana-unet2d"), env=env)["argv"], expected)


@pytest.mark.parametrize("words, env, message", [
    ("habana-unet2d", {}, "needs --data_dir"),
    ("habana-ssd --hvd_workers 2", {"HABANA_NCCL_COMM_API": "maybe"}, "HABANA_NCCL_COMM_API is 'maybe'"),
    ("habana-ssd --hvd_workers 2", {**HCL, "HCL_PORT": "x"}, "HCL_PORT is 'x'"),
    ("habana-ssd --hvd_workers 2", {"HOME": "/dev/null"}, "cannot write in the folder '/dev/null/tmp'"),
    ("habana-ssd --hvd_workers 2", {"HOME": None}, "HOME is not set"),
    ("habana-ssd --hvd_workers 2", {"MULTI_HLS_IPS": "a,,b"}, "MULTI_HLS_IPS is 'a,,b'"),
    ("habana-ssd --hvd_workers 3 --kubernetes_run", open_mpi_rank(0, 16, 8), "3 workers were asked for"),
    ("-b 8 habana-resnext -bs 16", {}, "given both"),
    ("habana-resnet-keras --num_workers_per_hls 2 --distribution_strategy off", {}, "each train alone"),
    ("habana-resnet-keras --num_workers_per_hls 2 --distribution_strategy=off", {}, "each train alone"),
    ("habana-transformer -s calc_bleu", {}, "no checkpoint to score"),
    ("mlperf-resnet50", {"DGXSYSTEM": "DGX3"}, "DGXSYSTEM: 'DGX3' is not one of"),
    ("--precision fp32 mlperf-resnet50", {}, "only fp16 input in NHWC"),
    ("--precision bf16 mlperf-resnet50", {}, "not one of fp32, fp16"),
    ("--layout NCHW mlperf-resnet50", {}, "only fp16 input in NHWC"),
    ("-n 9 mlperf-resnet50", {}, "--bind numa"),
    ("--preset DGX2_multi mlperf-resnet50", {}, "96 nodes were asked for"),
    ("singa-cnn cnn mnist -w 0", {}, "-w must be at least 1"),
    ("singa-cnn cnn mnist -s 1.5", {}, "-s must be at most 1"),
    ("singa-cnn cnn mnist -d partialUpdate", {}, "add -g"),
    ("singa-cnn", {}, "needs MODEL, DATA"),
    ("--launcher mpirun singa-cnn cnn mnist -p float16", {}, "only train_multiprocess.py honours float16"),
])
def test_bad_input_names_its_cause(lab, words, env, message):
    assert message in lab.refused(*words.split(), env=env)
    assert list((lab.path / "home").iterdir()) == []


def test_ssd_starts_as_many_workers_as_asked(box):
    assert value_after(box.plan(*scaled("habana-ssd"))["argv"], "-np") == "2"


def test_lars_defaults_leave_a_flag_in_either_form_alone(box):
    worker = box.plan("habana-resnet-keras", "--optimizer", "LARS", "--base_learning_rate=1.0")["worker"]
    assert "--base_learning_rate" not in worker and has(worker, "--warmup_epochs 3")
    worker = box.plan("--lr", "2", "habana-resnet-keras", "--optimizer=LARS")["worker"]
    assert (worker.count("--base_learning_rate"), value_after(worker, "--base_learning_rate")) == (1, "2.0")


@pytest.mark.parametrize("word", ["--experimental_preloading=FALSE", "--noexperimental_preloading"])
def test_preloading_can_be_turned_off(box, word):
    assert "HBN_TF_REGISTER_DATASETOPS" not in box.plan("habana-resnext", word)["env"]


def test_jemalloc_is_optional_and_the_users_copy_wins(box):
    machine = FakeMachine(box.path / "root")
    done = box.ok("--dry-run", "--sysroot", machine, "habana-ssd")
    assert "jemalloc was not found" in done.stderr and "LD_PRELOAD" not in done.stdout
    machine.write("/usr/lib64/libjemalloc.so.2").write("/mine/libjemalloc.so.2.5")
    (machine.root / "mine/libjemalloc.so.2").symlink_to("libjemalloc.so.2.5")
    plan = box.plan("--sysroot", machine, "habana-ssd", env={"LD_LIBRARY_PATH": "/mine"})
    assert plan["env"]["LD_PRELOAD"] == "/mine/libjemalloc.so.2.5"


def test_efficientdet_defaults_to_eight_and_lets_the_worker_add_its_help(lab):
    assert lab.plan("habana-efficientdet", "--use_horovod", "--x")["argv"][-5:] == [
        "python3", "./main.py", "--use_horovod", "8", "--x"]
    assert lab.ok("habana-efficientdet", "-h").stdout.startswith("usage:")
    assert lab.records()[0]["argv"][-1] == "-h"
    assert lab.plan("habana-resnext", "-hk", "x")["argv"][-2:] == ["-hk", "x"]


def test_the_transformers_old_output_is_renamed_aside(lab):
    for run in ("first", "second"):
        lab.write("my out/weights", run)
        assert "is now 'my out.old-" in lab.ok("habana-transformer", "-od", "my out/").stderr
    assert sorted(path.read_text() for path in lab.path.glob("my out.old-*/weights")) == ["first", "second"]


def test_a_launch_that_cannot_start_leaves_the_old_output_in_place(box):
    box.write("out/weights", "kept")
    box.refused("--python", "nosuch", "habana-transformer", "-od", "out", status=127)
    assert (box.path / "out/weights").read_text() == "kept"


def score(box, python, fail_at="never"):
    """Scores three checkpoints with a decoder whose output decides the score."""
    box.write("decoder.py", f"""import sys
flags = dict(word[2:].split("=", 1) for word in sys.argv[1:])
step = flags["checkpoint_path"].rpartition("-")[2]
open("decoded", "a").write(step + " ")
open(flags["decode_to_file"], "w").write(step)
sys.exit(3 if step == "{fail_at}" else 0)
""")
    box.write("compute_bleu.py", "import sys\nprint('BLEU:', {'900': 20.5, '1000': 27.25, '2000': 26.0}"
                                 "[open(sys.argv[1].split('=')[1]).read()])")
    for step in (1000, 2000, 900):
        box.write(f"my [out]/model.ckpt-{step}.meta", "")
    return box.run("--python", python, "habana-transformer", "-s", "calc_bleu", "-od", "my [out]",
                   "--recipe_cache", "cache")


@pytest.mark.heavy
def test_calc_bleu_scores_in_order_and_shows_the_best_in_tensorboard_too(box):
    python = PEERS / "tensorflow/bin/python"
    box.env["NO_GCE_CHECK"] = "true"
    box.write("cache/old", "kept")
    done = score(box, python)
    assert done.returncode == 0, done.stderr
    assert (box.path / "decoded").read_text() == "900 1000 2000 "
    assert "BLEU 20.5 for model.ckpt-900\n" in done.stdout
    assert done.stdout.endswith("best BLEU 27.25 for model.ckpt-1000\n")
    assert [path.read_text() for path in box.path.glob("cache.old-*/old")] == ["kept"]
    done = box.call([python, "-c", """
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
events = EventAccumulator("my [out]/eval").Reload()
print([(event.step, event.value) for tag in ("BLEU", "accuracy") for event in events.Scalars(tag)])"""])
    assert done.stdout == "[(900, 20.5), (1000, 27.25), (2000, 26.0), (0, 27.25)]\n", done.stderr


def test_calc_bleu_stops_at_the_first_failure(box):
    assert score(box, sys.executable, fail_at=1000).returncode == 3
    assert (box.path / "decoded").read_text() == "900 1000 "


@pytest.mark.parametrize("flavor", MPI_FLAVORS)
def test_mlperf_binds_each_rank_and_draws_one_seed(lab, flavor):
    use_mpi(lab, flavor)
    lab.write("bin/numactl", '#!/bin/sh\nexport BOUND="$1 $2"\nshift 2\nexec "$@"', executable=True)
    (lab.path / "model").mkdir()
    lab.ok("--dir", "model", "mlperf-resnet50", "--seed", "random")
    records = lab.records()
    assert [(record["env"]["BOUND"], record["env"]["OMPI_MCA_btl_openib_if_include"]) for record in records] == [
        (f"--physcpubind={5 * r}-{5 * r + 4},{5 * r + 40}-{5 * r + 44} --membind={r // 4}", f"mlx5_{r // 2}")
        for r in range(8)]
    [seed] = {value_after(record["argv"], "--seed") for record in records}
    assert seed.isdigit()
    assert {(record["cwd"], record["env"]["NVIDIA_MXNET_VERSION"]) for record in records} == {
        (str(lab.path / "model"), "19.05")}


def test_mlperf_runs_on_any_machine_without_its_cpu_numbers(lab):
    use_mpi(lab, "openmpi4")
    assert lab.run("-n", "2", "--bind", "none", "mlperf-resnet50", env={"WORKER_STATUS": 7}).returncode == 7
    assert lab.records()[0]["argv"][1:4] == ["train_imagenet.py", "--gpus", "0,1"]
    plan = lab.plan("--sysroot", two_sockets_eight_gpus(lab.path / "root"), "--bind", "cores", "mlperf-resnet50",
                    env=open_mpi_rank(5, 8, 8))
    assert (plan["argv"][0], plan["ranks"][0]["cpus"]) == ("python", [10, 11, 26, 27])


def test_mlperf_options_beat_the_preset(box):
    worker = box.plan("--preset", "DGX2", "-b", "64", "--lr", "1e-5", "mlperf-resnet50", "--conv-layout", "NCHW",
                      "--fuse-bn-relu", "0", "--conv-algo", "-1", "--verbose", "1",
                      env={"DGXSYSTEM": "DGX1", "SEED": 9, "DALI_THREADS": ""})["worker"]
    flags = ["--batch-size", "--lr", "--conv-layout", "--fuse-bn-relu", "--conv-algo", "--verbose", "--seed",
             "--dali-threads"]
    assert [value_after(worker, flag) for flag in flags] == ["64", "1e-5", "NCHW", "0", "-1", "1", "9", "3"]
    assert value_after(worker, "--gpus").endswith(",15")
    plan = box.plan("mlperf-resnet50", "--kv-store", "device")
    assert (plan["launcher"], plan["argv"][0]) == ("none", "python")


def test_mlperf_keeps_values_whole_on_the_way_to_other_hosts(box):
    plan = box.plan("-N", "2", "--hosts", "a,b", "--env", "NAME=x-e y", "mlperf-resnet50")
    assert has(plan["argv"], "-x NAME") and plan["env"]["NAME"] == "x-e y"


@pytest.mark.parametrize("flavor", MPI_FLAVORS)
def test_singa_runs_under_mpirun_and_reports_a_failure(lab, flavor):
    use_mpi(lab, flavor)
    lab.ok("singa-cnn", "cnn", "mnist")
    assert [" ".join(record["argv"][1:]) for record in lab.records()] == [
        "./train_mpi.py cnn mnist -p float32 -m 10 -b 32 -l 0.005 -d plain -s 0.05 -v 0"] * 2
    assert lab.run("singa-cnn", "cnn", "mnist", env={"WORKER_STATUS": 7}).returncode == 7


@pytest.mark.parametrize("words", ["--launcher none singa-cnn cnn mnist -w 4", "singa-cnn cnn mnist -w 4 -p float16"])
def test_singa_forks_for_itself_where_mpi_will_not_do(lab, words):
    lab.ok(*words.split())
    [record] = lab.records()
    assert (record["argv"][1], value_after(record["argv"], "-w")) == ("./train_multiprocess.py", "4")


@pytest.mark.parametrize("recipe", ["resnet50", "habana-resnext", "mlperf-resnet50",
                                    "vnet --precision fp16 --data_dir d --model_dir m"])
def test_one_process_in_place_of_a_world_draws_a_warning(box, recipe):
    assert "one process is started" in box.ok("--dry-run", "-n", "8", "--launcher", "none", *recipe.split()).stderr


def test_an_extending_recipes_variables_reach_other_hosts(box):
    box.write("r.yaml", "extends: habana-resnext\nenv: {MINE: 5, TF_MINE: 6}")
    argv = box.plan("--hosts", "a:2,b:2", "r.yaml")["argv"]
    assert has(argv, "-x MINE") and "TF_MINE=6" in argv and "TF_MINE" not in argv


def test_a_typed_random_seed_reaches_the_worker_as_a_number(box):
    assert box.plan("habana-densenet", "--seed", "random")["worker"][2:] == ["--seed", "<seed>"]


def test_kubernetes_mode_takes_a_count_of_all_workers(box):
    plan = box.plan("habana-cyclegan", "--hvd_workers", "16", "--kubernetes_run", env=open_mpi_rank(0, 16, 8))
    assert (plan["values"]["gpus"], plan["values"]["world_size"]) == (8, 16)


def test_calc_bleu_never_uses_mpi(box):
    plan = box.plan("habana-transformer", "-s", "calc_bleu", "-cp", "c", "--hvd_workers", "8", env=TWO_HOSTS)
    assert (plan["launcher"], plan["files"]) == ("none", {})


@pytest.mark.parametrize("env", [{}, open_mpi_rank(3, 4, 4), open_mpi_rank(3, 8, 8)])
def test_mlperf_lists_as_many_gpus_as_slurm_has_tasks(box, env):
    plan = box.plan("mlperf-resnet50", env={**env, "SLURM_NTASKS_PER_NODE": 4})
    assert (value_after(plan["worker"], "--gpus"), plan["env"]["NGPUS"]) == ("0,1,2,3", "4")
    assert "BATCHSIZE has no effect" in box.ok("--dry-run", "mlperf-resnet50", env={"BATCHSIZE": 1}).stderr
