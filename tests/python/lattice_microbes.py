"""A .lm file that h5py writes runs, and h5py finds Lattice Microbes' layout in ours."""

import shutil
import subprocess
import sys

import h5py
import numpy as np

shape, slots = (16, 12, 10), 16
sites = np.prod(shape)
types = np.zeros(shape, "u1")
types[:4] = 1
lattice = np.zeros((*shape, slots), "u1")
lattice[..., :2] = 1
lattice[3, 5, 7, 2] = 3
constants = np.full((2, 10), np.nan)
# In a site, a pair of A reacts 0.5 times a second, and B is born 2 times a second where the type is 1.
constants[:, 0] = [0.25 / sites, 2.0 * sites]
diffusion = np.zeros((2, 2, 3))
diffusion[0, 1, 2] = 1e-14

with h5py.File("in.lm", "w", userblock_size=512) as file:
    file.attrs["formatVersion"] = np.uint32(4)
    parameters = file.create_group("Parameters")
    given = {
        "timestep": "0.001",
        "maxTime": "1.0",
        "writeInterval": "250",
        "latticeWriteInterval": "500",
        "siteTypeNames": "out,in",
    }
    parameters.attrs.update({key: np.bytes_(value) for key, value in given.items()})
    parameters["SpeciesNames"] = np.array([["A"], ["B"], ["C"]], h5py.string_dtype())
    chemistry, space = file.create_group("Model/Reaction"), file.create_group("Model/Diffusion")
    for group in (chemistry, space):
        group.attrs.update(numberSpecies=np.uint32(3), numberReactions=np.uint32(2))
    chemistry["InitialSpeciesCounts"] = np.array([2 * sites, 0, 1], "u4")
    chemistry["ReactionTypes"] = np.array([3, 0], "u4")
    chemistry["ReactionRateConstants"] = constants
    chemistry["StoichiometricMatrix"] = np.array([[-2, 0], [0, 1], [0, 0]], "i4")
    chemistry["DependencyMatrix"] = np.array([[1, 0], [0, 0], [0, 0]], "u4")
    sizes = dict(
        zip(["latticeXSize", "latticeYSize", "latticeZSize"], shape), particlesPerSite=slots, numberSiteTypes=2
    )
    space.attrs.update({key: np.uint32(value) for key, value in sizes.items()}, latticeSpacing=16e-9)
    space["DiffusionMatrix"] = diffusion
    space["ReactionLocationMatrix"] = np.array([[1, 1], [0, 1]], "u4")
    space.create_dataset("LatticeSites", data=types, compression="gzip")
    space.create_dataset("Lattice", data=lattice, compression="gzip")
with open("in.lm", "r+b") as raw:
    raw.write(b"LMH5")

subprocess.run([sys.argv[1], "run", "rdme/lm", "--set=model=in.lm", "--out=first"], check=True)
with open("first/result.lm", "rb") as raw:
    assert raw.read(4) == b"LMH5"
with h5py.File("first/result.lm") as ours, h5py.File("in.lm") as theirs:
    assert ours.userblock_size == 512 and ours.attrs["formatVersion"] == 4
    for group in ["Model/Reaction", "Model/Diffusion"]:
        assert all(ours[group].attrs[key] == value for key, value in theirs[group].attrs.items())
        for name in set(theirs[group]) - {"InitialSpeciesCounts", "Lattice"}:
            assert ours[group][name].dtype == theirs[group][name].dtype, name
            np.testing.assert_allclose(ours[group][name], theirs[group][name], rtol=1e-14)
    assert list(ours["Parameters/SpeciesNames"].asstr()[:, 0]) == ["A", "B", "C"]
    assert ours["Parameters"].attrs["writeInterval"] == b"250"
    run = ours["Simulations/0000001"]
    np.testing.assert_allclose(run["SpeciesCountTimes"], [0, 0.25, 0.5, 0.75, 1])
    np.testing.assert_allclose(run["LatticeTimes"], [0, 0.5, 1])
    assert (run["Lattice/0000000000"][:] == lattice).all() and (run["Sites/0000000002"][:] == types).all()
    last = run["Lattice/0000000002"]
    assert last.compression == "gzip" and last[3, 5, 7].max() == 3 and not (last[4:] == 2).any()
    a, b, c = run["SpeciesCounts"][-1]
    assert [a, b, c] == [(last[:] == species).sum() for species in (1, 2, 3)]
    left = np.exp(-0.5)
    assert abs(a / 2 - sites * left) < 4.5 * np.sqrt(sites * left * (1 - left))
    assert abs(b - sites / 2) < 4.5 * np.sqrt(sites / 2)

subprocess.run(
    [sys.argv[1], "run", "rdme/lm", "--set=model=first/result.lm", "--set=end=0.01", "--out=second"], check=True
)
crowded = subprocess.run(
    [sys.argv[1], "run", "rdme/lm", "--set=model=in.lm", "--set=slots=2", "--out=third"],
    check=False,
    capture_output=True,
    text=True,
)
assert crowded.returncode == 2 and "has room for 2" in crowded.stderr, crowded.stderr


def outcome(status, words):
    command = [sys.argv[1], "run", "rdme/lm", "--set=model=odd.lm", "--set=end=0.01", "--out=odd", "--force"]
    ran = subprocess.run(command, check=False, capture_output=True, text=True)
    assert ran.returncode == status and words in ran.stderr, ran.stderr


for group, name, value, words in [
    ("/", "formatVersion", 1, "versions 2 to 4"),
    ("Parameters", "timestep", "-1", "-1 for `timestep`"),
    ("Model/Diffusion", "latticeXSize", 16.5, "a whole number"),
    ("Model/Reaction", "ReactionTypes", [3, -1], "cannot hold -1"),
    ("Model/Reaction", "StoichiometricMatrix", [[-2, 0], [0, 1.5], [0, 0]], "cannot hold 1.5"),
    ("Parameters", "SpeciesNames", [b"A", b"B+", b"B-"], "`B+` and `B-`"),
    ("Parameters", "SpeciesNames", [b"30S", b"B+", b"C"], ""),
]:
    shutil.copy("in.lm", "odd.lm")
    with h5py.File("odd.lm", "r+") as file:
        owner = file[group] if name in file[group] else file[group].attrs
        del owner[name]
        owner[name] = value
    outcome(2 if words else 0, words)
with open("odd/counts.csv") as counts:
    assert "_30S,B_,C" in counts.readline()
with open("odd.lm", "r+b") as raw:
    raw.truncate(2000)
outcome(2, "cut short")
