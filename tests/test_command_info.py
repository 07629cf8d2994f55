import dask
import pytest
from click.testing import CliRunner

from dask_gpumr.cli import gpumr, machine
from dask_gpumr.cli.machine import Card, Driver, Machine
from dask_gpumr.engines.select import has_gpu

DRIVER = Driver((13, 0), "580.65", [Card("H100", 80 << 30, (9, 0))])
SOUND = Machine(True, DRIVER, {"cupy-cuda13x": "14.0"}, None, (13, 0), "c++", "cuda")
ON_12 = {"libraries": {"cupy-cuda12x": "14.0"}, "nvrtc": (12, 9)}
NO_CUPY = {"libraries": {}, "cupy_error": "ModuleNotFoundError", "nvrtc": None}
OLDER = DRIVER._replace(cuda=(12, 4))


@pytest.mark.parametrize("changes", [{}, ON_12, {**NO_CUPY, "has_gpu": False, "driver": None}])
def test_a_sound_machine_needs_nothing(changes):
    assert "To mend    nothing" in machine.report(SOUND._replace(**changes))


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        (NO_CUPY, 'not installed. Run: pip install "dask-gpumr[cuda13]"'),
        ({**NO_CUPY, "driver": OLDER}, "[cuda12]"),
        ({"driver": OLDER}, 'pip uninstall cupy-cuda13x; pip install "dask-gpumr[cuda12]"'),
        ({"driver": DRIVER._replace(cards=[Card("V100", 1, (7, 0))])}, "V100 is too old"),
        ({"libraries": {"cupy-cuda12x": "14", "cupy-cuda13x": "14"}}, "Several builds"),
        ({"cupy_error": "ImportError: libcudart"}, "libcudart"),
        ({"nvrtc": None}, "NVRTC, which compiles"),
        ({**ON_12, "driver": OLDER, "nvrtc": (13, 0)}, "NVRTC 13.0 does not suit"),
        ({"driver": DRIVER._replace(cuda=(11, 8))}, "driver 525 or later"),
        ({"driver": DRIVER._replace(cards=[], error="error 803")}, "error 803"),
        ({"driver": None}, "libcuda.so.1"),
        ({"compiler": None}, "install g++"),
    ],
)
def test_a_broken_machine_has_one_remedy(changes, says):
    (problem,) = machine.problems(SOUND._replace(**changes))
    assert says in problem
    assert problem in machine.report(SOUND._replace(**changes))


def test_this_machine():
    found = machine.survey()
    assert not [*machine.problems(found)]
    assert found.engine == ("cuda" if has_gpu() else "cpu")
    if has_gpu():
        import cupy

        card, device = found.driver.cards[0], cupy.cuda.Device(0)
        assert card.name == cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
        assert "{}{}".format(*card.capability) == device.compute_capability
        assert card.memory == pytest.approx(device.mem_info[1], rel=0.05)
        assert found.driver.cuda[0] == cupy.cuda.runtime.driverGetVersion() // 1000


def test_a_bad_setting_is_named():
    with dask.config.set({"gpumr.engine": "gpu"}):
        done = CliRunner().invoke(gpumr, ["info"])
    assert done.exit_code == 1
    assert "gpumr.engine must be one of" in done.stdout
