"""Runs other programs beside Consort on the same cases and cores, and checks that the answers agree.

`compare` beside it installs them first. CP2K needs files of its own, and has `peers/cp2k.py`.
"""

import importlib
import sys

from runs import arguments, header, row

PEERS = ["fmm3d", "rebop", "pyscf", "anuga", "precice"]


def main() -> None:
    given = arguments(__doc__, PEERS)
    header("Case", "Consort (s)", "Peer", "Its time (s)", "Ratio", "They differ by")
    agree = True
    for name in given.names:
        for own in importlib.import_module(f"peers.with_{name}").compare(given.consort):
            row([own.case, own.ours, own.peer, own.theirs, own.theirs / own.ours, own.difference])
            agree &= own.difference <= own.allowed
    sys.exit(0 if agree else "some answers differ by more than they may")


if __name__ == "__main__":
    main()
