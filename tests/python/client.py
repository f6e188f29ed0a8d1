"""Values, errors, runs and sweeps through the Python client."""

import contextlib
import io
import json
import multiprocessing
import os
import runpy
import subprocess
import sys
import warnings
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from clients import EXAMPLES, consort, raises

with consort.Interpreter(device="cpu") as rhai:
    assert rhai.eval("1 + 1") == 2 and rhai.eval("let x = 3;") is None and rhai.eval("x / 2") == 1.5
    assert rhai.get("x.nm") == consort.Quantity(3.0, "nm") and rhai.get("[x, 1].km", "m").tolist() == [3000, 1000]
    plain = [None, True, -(2**63), 0.1, 5e-324, float("inf"), 'é\n"\\', [1, [2.0]], {"type": "array", "b": {}}]
    for value in plain:
        back = rhai.eval("v", v=value)
        assert back == value and type(back) is type(value), (value, back)
    assert np.isnan(rhai.eval("v", v=float("nan")))
    block = np.arange(24).reshape(2, 3, 4)
    for array in [block, block.T, block[:, ::2], block > 5, block[:0], *map(block.astype, ["f4", ">f8", "f2", "u1"])]:
        rhai.set("a", array)
        back = rhai.get("a")
        assert back.shape == array.shape and (back == array).all() and back.flags.writeable, array
    assert rhai.eval("a[1][0][2]", a=np.asfortranarray(block)) == 14
    assert np.isnan(rhai.eval("a", a=np.ma.array([1, 2], mask=[0, 1]))).tolist() == [False, True]
    assert rhai.eval('a.value("m")', a=xr.DataArray([1.0], attrs={"units": "km"}))[0] == 1000
    frame = pd.DataFrame({"z": pd.to_datetime(["2026-03-01T01:00"]), "name": ["é"], "a": pd.to_timedelta([2], "min")})
    table = rhai.eval("t", t=frame)
    assert list(table) == ["z", "name", "a"] and table["name"][0] == "é" and table["a"] == consort.Quantity([120], "s")
    assert rhai.eval('simulation(#{ start: "2026-03-01" }).time_of(t.z[0])', t=table).value == 3600

    rhai.eval("""let sim = simulation();
        let plate = sim.add("heat", #{ counts: [3, 2, 1], spacing: 2.cm, diffusivity: 0.with_unit("m^2/s") });""")
    rhai.set("plate.temperature", np.arange(6.0).reshape(3, 2, 1), "K")
    field = rhai.get("plate.temperature")
    assert field.unit == "K" and field.grid["origin"][0] == 0.01 and rhai.eval("m.origin[0]", m=field).value == 0.01
    assert rhai.get("plate.max(|cell| if cell.x < 2.cm { cell.temperature } else { 0.K })", "K") == 1
    assert "simulation of [heat]" in repr(rhai.eval("sim"))

    # Functions, imports and closures outlive their piece, and what is lent does not.
    rhai.eval('import "consort:calibration" as fit;\nfn twice(x) {\n    2.m + x\n}\nlet late = || x;')
    rhai.set("x", 7)
    assert rhai.eval("late.call() + fit::rmse([1], [3])") == 9 and rhai.eval("x", x=1) == 1 and rhai.get("x") == 7
    error = raises(consort.InputError, "cannot", rhai.eval, "let y = 1;\ntwice(1.s)")
    assert [(own.line, own.text.strip()) for own in error.places] == [(3, "2.m + x"), (2, "twice(1.s)")], error.places
    for version in [1, 2, 1]:
        assert rhai.eval(f"fn version() {{ {version} }} version()") == version
    assert raises(consort.InputError, "unknown variable `v`", rhai.eval, "\n\nv").line == 3
    raises(consort.RunError, "too cold", rhai.eval, 'assert(false, "too cold")')
    raises(consort.InputError, "expected a temperature", rhai.set, "plate.temperature", 1, "m")
    raises(consort.InputError, "furlong", rhai.set, "a", block, "furlong")
    raises(consort.InputError, "is no data", rhai.get, "plate")
    raises(consort.InputError, "above 2^63", rhai.set, "a", np.array([2**63], "u8"))
    raises(TypeError, "complex", rhai.set, "a", np.array([1j]))
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()) as printed:
        warnings.simplefilter("error")
        raises(consort.ConsortWarning, "careful", rhai.eval, 'print("said"); warn("careful"); report("y", y.nm)')
    assert printed.getvalue() == "said\n"
    for text in ["bad \udc80", json.loads("[" * 200 + "]" * 200)]:
        raises(consort.InputError, "not a request", rhai.eval, "1", v=text, a=block)
    for version in [1, 2, 1, 2]:
        Path(f"m{version}.rhai").write_text(f"fn v() {{ {version} }}")
        rhai.eval(f'import "m{version}" as m;')
        assert rhai.eval("m::v()") == version
    logger = pd.DataFrame({"at": pd.to_datetime(["2026-03-01T02:00+01:00"]), "wait [min]": [2.0]})
    assert rhai.eval("t", t=logger).to_pandas().columns.tolist() == ["at", "wait [min]"]
    assert (
        rhai.eval("simulation(#{ start: day }).time_of(t.at[0]) + t.wait[0]", t=logger, day=date(2026, 3, 1)).value
        == 3720
    )
    # A forked worker outlives the interpreter, and must not hold it open.
    workers = multiprocessing.get_context("fork").Pool(1)
    # More calls than Rhai can count lines.
    for n in range(700):
        assert rhai.eval("\n" * 100 + f"{n}") == n
assert rhai.close().summary == {"y": consort.Quantity(1.0, "nm")}
workers.terminate()
raises(consort.Died, "has ended", rhai.eval, "1")

Path("-a decay.rhai").write_text("""let rate = param("rate", 0.1 / 1.s);
    let label = param("label", "");
    let at = param("at", [0, 0].m);
    if rate > 1 / 1.s { throw "too fast"; }
    let sim = simulation();
    let body = sim.add("heat", #{ counts: 1, spacing: 1.m, diffusivity: 0.with_unit("m^2/s"), step: 1.s, cooling: rate, initial: 0.K });
    body.temperature = 100.K;
    sim.record("warmth", || body.temperature.max(), #{ every: 1.s });
    sim.run(3.s);
    report("last", body.temperature.max());
    report("given", #{ label: label, at: at });""")
given = {"rate": consort.Quantity(30, "1/min"), "label": "<a, 'b'> $c", "at": consort.Quantity(np.array([1, 2]), "km")}
summary, data = run = consort.run("-a decay.rhai", given, device="cpu")
assert summary["last"] == consort.Quantity(12.5, "K") and data.warmth.values.tolist() == [100, 50, 25, 12.5]
assert summary["given"]["label"] == given["label"] and data.warmth.attrs["units"] == "K"
assert run._repr_html_().count("<") == 2 and "warmth" in run._repr_html_()
assert raises(consort.InputError, "too fast", consort.run, "-a decay.rhai", {"rate": 2}).line == 4
raises(consort.InputError, "did you mean `rate`", consort.run, "-a decay.rhai", {"rte": 2})
raises(consort.InputError, "--threads", consort.run, "-a decay.rhai", threads=0)
raises(consort.InputError, "not empty", consort.Interpreter, out=run.folder)

with warnings.catch_warnings(record=True) as warned:
    members, data = consort.sweep(
        "-a decay.rhai", {"rate": np.array([0.0, 0.5, 2]), "label": ["a,b", "c"]}, device="cpu"
    )
assert members.status.tolist().count("failed") == len(warned) == 2
np.testing.assert_array_equal(data.warmth.sel(label="a,b", time=2).squeeze(), [100, 25, np.nan])

found = runpy.run_path(EXAMPLES / "manning.py")["fit"].x
np.testing.assert_allclose(found, [0.03, 0.08], rtol=0.02)

# The protocol as a client in another language would meet it.
array = io.BytesIO()
np.save(array, np.array([1.5, 2]))
request = b'{"with": {"a": {"type": "array", "index": 0, "unit": "m"}}, "eval": "a.sum()", "arrays": [144]}\n'
lines = [b"nonsense\n", b'{"evil": "1"}\n', request, b"x" * 144, request, array.getvalue(), request, b"short"]
ran = subprocess.run([sys.argv[1], "repl", "--json"], input=b"".join(lines), capture_output=True, check=False)
said = [line for line in ran.stdout.decode().splitlines() if not line.startswith('{"log"')]
expected = ['"protocol":1', '"value":null', "not a request", "unknown field", "not a .npy", '"value":3.5,"unit":"m"']
assert all(part in line for part, line in zip([*expected, '"folder":null', "ends within"], said, strict=True)), said
assert ran.returncode == 2
with consort.Interpreter(device="cpu") as rhai:
    held = [os.readlink(own) for own in Path(f"/proc/{rhai._connection.process.pid}/fd").iterdir()]
    ports = "".join(own.read_text() for own in Path("/proc/net").glob("[tu][cd]p*"))
    assert not any(f" {own[8:-1]} " in ports for own in held if own.startswith("socket"))

page = (EXAMPLES.parents[1] / "docs/python.md").read_text()
Path("manual.py").write_text("".join(block.split("```")[0] for block in page.split("```python\n")[1:]))
assert 290 < runpy.run_path("manual.py")["warmest"] < 300
