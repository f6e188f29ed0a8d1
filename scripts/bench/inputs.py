"""Writes an input file with about so many rows, values or elements, and prints its path.

python inputs.py CONSORT KIND SIZE FOLDER
"""

import json
import math
import shutil
import struct
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from runs import run

WATER = """
import "BENCH/msm/shared/water" as water;
let atoms = water::water(round(cbrt(SIZE / 3)).to_int());
let number = arange(atoms.len);
atoms.element = number.to_list().map(|n| if n % 3 == 0 { "O" } else { "H" });
atoms.resid = floor(number / 3) % 9999;
"""
RASTER = "let n = round(sqrt(SIZE)); write(NAME, (100 * random([n, n, 1], 1)).m.on_grid([5, 5, 0].m, 10.m));"
MAP = 'let n = round(cbrt(SIZE)); write(NAME, random([n, n, n], 1).with_unit("Ha/e").on_grid([0, 0, 0].bohr, 1.bohr));'
TISSUE = 'import "BENCH/cells/shared/tissue" as tissue; write(NAME, tissue::cells(round(cbrt(SIZE)).to_int()));'

# What Consort can write, by extension.
SCRIPTS = {
    **dict.fromkeys(["pqr", "pdb", "xyz"], WATER + "write(NAME, atoms);"),
    **dict.fromkeys(["tif", "asc"], RASTER),
    **dict.fromkeys(["dx", "cube", "mrc", "npy", "zarr"], MAP),
    **dict.fromkeys(["csv", "json"], TISSUE),
    # So many frames of 98,304 atoms.
    "dcd": """
        import "BENCH/msm/shared/water" as water;
        let atoms = water::water(32);
        let out = trajectory_writer(NAME);
        for frame in 0..SIZE { out.add(stack([atoms.x + 0.01.angstrom * sin(frame), atoms.y, atoms.z])); }
        out.close();""",
    "2dm": """
        import "BENCH/flood/shared/dam" as dam;
        write(NAME, simulation().add("flood", #{ terrain: dam::mesh(round(sqrt(SIZE / 2)).to_int()) }).mesh());""",
    "lm": """
        let each = round(SIZE / 30);
        let cell = simulation().add("rdme", #{
            counts: [64, 64, round(SIZE / 4096)], spacing: 16.nm, step: 50.us, diffusivity: 1.with_unit("um^2/s"),
            species: #{ A: each, B: each, C: each }, reactions: [#{ equation: "A + B <-> C", c: [60, 2] / 1.s }],
        });
        write(NAME, cell.lm(8));""",
}


def lattice(size: int) -> tuple[list[tuple[int, int]], list[tuple[int, int, int]]]:
    """The nodes of about so many triangles, and their corners, counted from one."""
    n = round(math.sqrt(size / 2))
    firsts = [i * (n + 1) + j + 1 for i in range(n) for j in range(n)]
    halves = [half for a in firsts for half in [(a, a + n + 1, a + n + 2), (a, a + n + 2, a + 1)]]
    return [(i, j) for i in range(n + 1) for j in range(n + 1)], halves


def gmsh(size: int, _: Path) -> Iterator[str]:
    nodes, cells = lattice(size)
    yield f"$MeshFormat\n2.2 0 8\n$EndMeshFormat\n$Nodes\n{len(nodes)}"
    yield from (f"{n} {x} {y} 0" for n, (x, y) in enumerate(nodes, 1))
    yield f"$EndNodes\n$Elements\n{len(cells)}"
    yield from (f"{n} 2 2 1 1 {a} {b} {c}" for n, (a, b, c) in enumerate(cells, 1))
    yield "$EndElements"


def peka2d(size: int, path: Path) -> Iterator[str]:
    """A dam break for 36 s, with fields every 9 s."""
    nodes, cells = lattice(size)
    with path.with_suffix(".FED").open("w") as file:
        file.write(f"{len(cells)} {len(nodes)} 3 0\n")
        file.writelines(f"{n} {x} {y} 0 0 0 0 0\n" for n, (x, y) in enumerate(nodes, 1))
        for n, (a, b, c) in enumerate(cells, 1):
            file.write(f"{n} {a} {b} {c} 0.03 0 {4 if 2 * n < len(cells) else 1} 0 0\n")
    path.with_suffix(".OBCP").write_text("202407\n0\n")
    yield f"202407\n1\n{'0 ' * 11}\n1\n{'0 ' * 5}\n100 0.9 0.0025 0.0025 0.01\n2 0\n0\n1.0\n1\n0\n0.001\n0\n0"


def geojson(size: int, _: Path) -> Iterator[str]:
    rings = ([[n, 0], [n + 1, 0], [n + 1, 1], [n, 0]] for n in range(size))
    shapes = ({"type": "Polygon", "coordinates": [ring]} for ring in rings)
    features = [{"type": "Feature", "properties": {"manning": 0.03}, "geometry": shape} for shape in shapes]
    crs = {"type": "name", "properties": {"name": "EPSG:32616"}}
    yield json.dumps({"type": "FeatureCollection", "crs": crs, "features": features})


def cif(size: int, _: Path) -> Iterator[str]:
    items = "group_PDB id label_atom_id label_comp_id label_asym_id label_seq_id Cartn_x Cartn_y Cartn_z"
    yield "data_water\nloop_"
    yield from (f"_atom_site.{item}" for item in items.split())
    yield from (f"ATOM {n + 1} O HOH A {n + 1} {n % 100}.125 {n // 100 % 100}.5 {n // 10000}.25" for n in range(size))


def psf(size: int, _: Path) -> Iterator[str]:
    yield f"PSF EXT\n\n1 !NTITLE\n* A chain\n\n{size} !NATOM"
    yield from (f"{n + 1} A {n // 3 + 1} RES C{n % 3} CT 0.1 12.011 0" for n in range(size))
    yield f"\n{size - 1} !NBOND: bonds"
    yield from (f"{n} {n + 1}" for n in range(1, size))


def prmtop(size: int, _: Path) -> Iterator[str]:
    def section(flag: str, form: str, each: int, values: list[str]) -> Iterator[str]:
        yield f"%FLAG {flag}\n%FORMAT({each}{form})"
        yield from ("".join(values[first : first + each]) for first in range(0, max(len(values), 1), each))

    starts = [f"{n:8}" for n in range(1, size + 1, 3)]
    yield "%VERSION  VERSION_STAMP = V0001.000"
    yield from section("POINTERS", "I8", 10, [f"{size:8}"])
    for flag, count in [("ATOM_NAME", size), ("AMBER_ATOM_TYPE", size), ("RESIDUE_LABEL", len(starts))]:
        yield from section(flag, "a4", 20, ["CT  "] * count)
    for flag in ["CHARGE", "MASS"]:
        yield from section(flag, "E16.8", 5, [f"{12.0:16.8E}"] * size)
    yield from section("RESIDUE_POINTER", "I8", 10, starts)
    yield from section("BONDS_INC_HYDROGEN", "I8", 10, [])
    bonds = [f"{word:8}" for n in range(1, size) for word in (3 * n - 3, 3 * n, 1)]
    yield from section("BONDS_WITHOUT_HYDROGEN", "I8", 10, bonds)


def sbml(size: int, _: Path) -> Iterator[str]:
    """A ring of so many species, each of which turns into the next."""
    yield '<sbml xmlns="http://www.sbml.org/sbml/level3/version1/core" level="3" version="1">'
    yield '<model substanceUnits="item" extentUnits="item" timeUnits="second">'
    yield '<listOfCompartments><compartment id="c" constant="true"/></listOfCompartments><listOfSpecies>'
    flags = 'hasOnlySubstanceUnits="true" boundaryCondition="false" constant="false"'
    yield from (f'<species id="S{n}" compartment="c" initialAmount="10" {flags}/>' for n in range(size))
    yield "</listOfSpecies><listOfReactions>"
    for n in range(size):
        yield f'<reaction id="r{n}" reversible="false" fast="false">'
        for side, own in [("Reactants", n), ("Products", (n + 1) % size)]:
            yield f'<listOf{side}><speciesReference species="S{own}" stoichiometry="1"/></listOf{side}>'
        law = f"<apply><times/><cn>2</cn><ci>S{n}</ci></apply>"
        yield f'<kineticLaw><math xmlns="http://www.w3.org/1998/Math/MathML">{law}</math></kineticLaw></reaction>'
    yield "</listOfReactions></model></sbml>"


def molden(size: int, _: Path) -> Iterator[str]:
    """Far apart helium atoms, with as many orbitals: `size` is the number of coefficients."""
    count = round(math.sqrt(size))
    yield "[Molden Format]\n[Atoms] (AU)"
    yield from (f"He {n + 1} 2 {8 * (n % 8)} {8 * (n // 8 % 8)} {8 * (n // 64)}" for n in range(count))
    yield "[GTO]"
    yield from (f"{n + 1} 0\ns 1 1.00\n1.0 1.0\n" for n in range(count))
    yield "[MO]"
    for orbital in range(count):
        yield f"Sym= A\nEne= {orbital / count - 2}\nSpin= Alpha\nOccup= 2"
        yield from (f"{n + 1} {n == orbital:.12f}" for n in range(count))


def basis(size: int, _: Path) -> Iterator[str]:
    """So many sets, of which the last two are wanted."""
    names = [f"H SET-{n}" for n in range(size)] + ["H LAST", "O LAST"]
    yield from (f"{name}\n1\n1 0 0 2 1\n3.0 0.4\n0.5 0.7" for name in names)


def physicell(size: int, _: Path) -> Iterator[str]:
    yield "x,y,z,type,volume"
    yield from (f"{16 * (n % 100)},{16 * (n // 100 % 100)},{16 * (n // 10000)},tumour,2494" for n in range(size))


def snapshot(size: int, path: Path) -> Iterator[str]:
    ids = np.arange(size)
    cells = np.column_stack(
        [ids, 16 * (ids % 100), 16 * (ids // 100 % 100), 16 * (ids // 10000), 2494 + 0 * ids, 0 * ids]
    )
    for name, rows in [("cells", cells), ("levels", np.array([[1000, 1000, 1000, 8e9, 38]]))]:
        head = struct.pack("<5I", 0, rows.shape[1], len(rows), 0, len(name)) + name.encode()
        path.with_name(f"{name}.mat").write_bytes(head + rows.astype("<f8").tobytes())
    yield "<MultiCellDS><microenvironment><domain><mesh><bounding_box>0 0 0 2000 2000 2000</bounding_box>"
    yield from (f"<{axis}_coordinates>1000</{axis}_coordinates>" for axis in "xyz")
    yield '</mesh><variables><variable name="oxygen"><diffusion_coefficient>100</diffusion_coefficient>'
    yield "<decay_rate>0</decay_rate></variable></variables><data><filename>levels.mat</filename></data>"
    yield '</domain></microenvironment><simplified_data source="PhysiCell"><cell_types><type ID="0">tumour</type>'
    labels = [(0, 1, "ID"), (1, 3, "position"), (4, 1, "total_volume"), (5, 1, "cell_type")]
    yield "</cell_types><labels>" + "".join(f'<label index="{a}" size="{n}">{name}</label>' for a, n, name in labels)
    yield "</labels><filename>cells.mat</filename></simplified_data></MultiCellDS>"


def xtc(size: int) -> bytes:
    """So many frames of 10,000 atoms. Each position is 24 bits within a box of 255³, and a clear flag."""
    atoms = 10_000
    bits = np.zeros((atoms, 25), np.uint8)
    bits[:, :24] = np.unpackbits(np.random.default_rng(1).integers(0, 128, (atoms, 3), np.uint8), axis=1)
    packed = np.packbits(bits).tobytes()
    head = struct.pack(">3i10fif8i", 1995, atoms, 0, *[0] * 10, atoms, 1000, 0, 0, 0, 254, 254, 254, 9, len(packed))
    return (head + packed + bytes(-len(packed) % 4)) * size


TEXTS: dict[str, Callable[[int, Path], Iterable[str]]] = {
    "msh": gmsh,
    "DAT": peka2d,
    "geojson": geojson,
    "cif": cif,
    "psf": psf,
    "prmtop": prmtop,
    "sbml.xml": sbml,
    "molden": molden,
    "basis": basis,
    "physicell.csv": physicell,
    "snapshot.xml": snapshot,
}


def main(consort: str, kind: str, size: str, folder: str) -> None:
    path = Path(folder, f"input{size}.{kind}").resolve()
    if kind in SCRIPTS:
        script = SCRIPTS[kind].replace("SIZE", size).replace("NAME", f'"{path.name}"')
        run(consort, script, "--device=cpu", folder=path.parent)
        shutil.move(path.parent / "out" / path.name, path)
    elif kind == "xtc":
        path.write_bytes(xtc(int(size)))
    else:
        with path.open("w") as file:
            file.writelines(line + "\n" for line in TEXTS[kind](int(size), path))
    print(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
