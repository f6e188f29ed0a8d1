"""Interrupts keep the state. If either side dies, the other says so and no process is left."""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

from clients import consort, raises

MODEL = """let sim = simulation();
    let plate = sim.add("heat", #{ counts: [40, 40, 1], spacing: 1.m, diffusivity: 0.with_unit("m^2/s"), step: 1.s, initial: 0.K });
    sim.every(1.s, plate.each(|cell| cell.temperature += 1.K));
    sim.at(5.s, || write("begun.txt", ""));"""
Path("long.rhai").write_text(f'param("n", 0); {MODEL} sim.run(1e12.s);')
# A shell starts its background jobs with this ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)


def wait_for(condition):
    start = time.monotonic()
    while not condition():
        assert time.monotonic() < start + 60
        time.sleep(0.01)


def once_begun(folder, action):
    def wait():
        wait_for(lambda: any(Path(folder).rglob("begun.txt")))
        action()

    threading.Thread(target=wait).start()


def running():
    """The processes of Consort that work in this folder."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            if (entry / "cwd").samefile(".") and (entry / "exe").samefile(sys.argv[1]):
                found.append((int((entry / "stat").read_text().split()[3]), int(entry.name)))
        except OSError:
            pass
    return found


def press():
    os.kill(os.getpid(), signal.SIGINT)


def kill_child():
    os.kill(next(own for parent, own in running() if parent == os.getpid()), signal.SIGKILL)


with consort.Interpreter(out="kept", device="cpu") as rhai:
    rhai.eval(MODEL)
    once_begun("kept", press)
    raises(KeyboardInterrupt, "", rhai.eval, "sim.run(1e12.s)")
    reached = rhai.get("sim.time", "s")
    assert reached >= 4 and rhai.eval("sim.run(t.s); plate.temperature.min()", t=reached + 3).value == reached + 3
    once_begun("kept/trial", rhai.interrupt)
    raises(
        consort.RunError,
        "interrupted",
        rhai.eval,
        'sim.trial(|| { sim.run(sim.time + 9.s); write("trial/begun.txt", ""); loop {} })',
    )
    assert rhai.get("sim.time", "s") == rhai.get("plate.temperature.max()", "K") == reached + 3

    # With no task to wait for, the engine is far ahead of the clock.
    rhai.eval(
        'let idle = simulation(); let slab = idle.add("heat", #{ counts: 1, spacing: 1.m, diffusivity: 0.with_unit("m^2/s"), step: 1.s });'
    )
    threading.Timer(0.5, press).start()
    raises(KeyboardInterrupt, "", rhai.eval, "idle.run(1e15.s)")
    assert rhai.eval("let reached = idle.time; idle.run(reached + 1.s); reached > 0.s")

once_begun("stopped", press)
raises(KeyboardInterrupt, "", consort.run, "long.rhai", out="stopped", device="cpu")
assert Path("stopped/checkpoint.consort").exists() and not running()

rhai = consort.Interpreter(out="killed", device="cpu")
once_begun("killed", kill_child)
raises(consort.Died, "killed by SIGKILL", rhai.eval, MODEL + "sim.run(1e12.s)")
rhai = consort.Interpreter(device="cpu")
kill_child()
raises(consort.Died, "killed by SIGKILL", rhai.set, "x", [0] * 10**6)
once_begun("swept", kill_child)
raises(consort.Died, "killed by SIGKILL", consort.sweep, "long.rhai", {"n": [1, 2]}, out="swept", device="cpu")
wait_for(lambda: not running())
consort.Interpreter(device="cpu").eval("1")
assert not running()

for n, work in enumerate(
    [
        f"consort.Interpreter(out=out).eval({MODEL!r} + 'sim.run(1e12.s)')",
        f"rhai = consort.Interpreter(out=out); rhai.eval({MODEL!r} + 'sim.run(5.s)'); time.sleep(99)",
        "consort.run('long.rhai', out=out)",
        "consort.sweep('long.rhai', {'n': [1, 2]}, out=out, device='cpu')",
    ]
):
    script = f"import consort, time; out = 'orphan_{n}'; {work}"
    client = subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE, text=True)
    once_begun(f"orphan_{n}", client.kill)
    assert "the program that started this one has gone" in client.communicate(timeout=60)[1], work
    wait_for(lambda: not running())
