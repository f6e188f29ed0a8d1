"""One window that takes a million values from a grid to the nearest nodes of another.

preCICE has a process for each side, which meet on the loopback interface. Consort has one thread. Neither's set-up counts.
"""

import ctypes
import multiprocessing
import os
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
from numpy.typing import NDArray

from peers import ONE_CORE, Result
from runs import run

WINDOWS = 20
SCRIPT = """
let sim = simulation();
let source = sim.grid(#{ counts: 100, spacing: 1.m }).add_field("source", |own| (own.x + 2 * own.y + 3 * own.z) / 1.m);
let target = sim.grid(#{ counts: 100, spacing: 0.97.m, origin: 1.503.m });
sim.couple(source, target.add_field("seen", 0.0), #{ weights: "nearest", every: 1.s });
sim.run(2.s);
let start = wall_time();
sim.run(102.s);
report("seconds", (wall_time() - start) / 100);
write("seen.npy", target.seen);
"""
CONFIGURATION = f"""<precice-configuration>
<log enabled="false"/><profiling mode="off"/>
<data:scalar name="Value"/>
<mesh name="SourceMesh" dimensions="3"><use-data name="Value"/></mesh>
<mesh name="TargetMesh" dimensions="3"><use-data name="Value"/></mesh>
<participant name="Source"><provide-mesh name="SourceMesh"/><write-data name="Value" mesh="SourceMesh"/></participant>
<participant name="Target">
  <provide-mesh name="TargetMesh"/><receive-mesh name="SourceMesh" from="Source"/><read-data name="Value" mesh="TargetMesh"/>
  <mapping:nearest-neighbor direction="read" from="SourceMesh" to="TargetMesh" constraint="consistent"/>
</participant>
<m2n:sockets acceptor="Source" connector="Target" network="lo"/>
<coupling-scheme:serial-explicit>
  <participants first="Source" second="Target"/><max-time-windows value="{WINDOWS + 2}"/><time-window-size value="1"/>
  <exchange data="Value" mesh="SourceMesh" from="Source" to="Target"/>
</coupling-scheme:serial-explicit>
</precice-configuration>"""


def take_part(name: str, folder: str) -> None:
    os.chdir(folder)
    library, mesh, one = ctypes.CDLL(os.environ["PRECICE_LIBRARY"]), f"{name}Mesh".encode(), ctypes.c_double(1)
    along = np.arange(100) + 0.5 if name == "Source" else 1.503 + 0.97 * np.arange(100)
    places = np.stack(np.meshgrid(along, along, along, indexing="ij"), axis=-1).reshape(-1, 3)
    values: NDArray[np.float64] = places @ np.array([1.0, 2.0, 3.0])
    ids = np.zeros(len(places), np.int32)
    library.precicec_createParticipant(name.encode(), b"precice.xml", 0, 1)
    library.precicec_setMeshVertices(mesh, len(ids), places.ctypes, ids.ctypes)
    library.precicec_initialize()
    moments = []
    for _ in range(WINDOWS + 2):
        moments.append(time.perf_counter())
        if name == "Source":
            library.precicec_writeData(mesh, b"Value", len(ids), ids.ctypes, values.ctypes)
        else:
            library.precicec_readData(mesh, b"Value", len(ids), ids.ctypes, one, values.ctypes)
        library.precicec_advance(one)
    library.precicec_finalize()
    np.savez(name, values=values, seconds=(moments[-1] - moments[1]) / WINDOWS)


def compare(consort: str) -> list[Result]:
    with tempfile.TemporaryDirectory() as folder:
        ours = run(consort, SCRIPT, *ONE_CORE, folder=Path(folder)).reported["seconds"]
        Path(folder, "precice.xml").write_text(CONFIGURATION)
        # Its own C++ library must come before the one that NumPy would load.
        beside = {"LD_LIBRARY_PATH": str(Path(os.environ["PRECICE_LIBRARY"]).parent)}
        with mock.patch.dict(os.environ, beside), multiprocessing.get_context("spawn").Pool(2) as pool:
            pool.starmap_async(take_part, [("Source", folder), ("Target", folder)], 1).get(timeout=600)
        theirs, seen = np.load(f"{folder}/Target.npz"), np.load(f"{folder}/out/seen.npy").ravel()
        difference = float(abs(theirs["values"] - seen).max() / seen.max())
        return [Result("coupling: nearest, grid to grid", ours, "preCICE", float(theirs["seconds"]), difference, 1e-12)]
