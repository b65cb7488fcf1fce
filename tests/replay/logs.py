"""Exports made and altered by hand."""

import json

from fourfold.replay.export import Chain, Export
from fourfold.replay.playback import play_back
from fourfold_schemas.log import Commit
from tests.support.offline import NOW


def read(export):
    return play_back(Export([export]))


def played(offline):
    """The moments of a session that had no server."""
    return play_back((seq, Commit(release="0", at=NOW, event=event)) for seq, event in enumerate(offline.events, 1))


def forged(export, change):
    """The export with `change` applied to its list of commits, and with every digest made good."""
    header, *records, _ = map(json.loads, export.rstrip().split(b"\n"))
    change([record["commit"] for record in records])
    chain = Chain()
    lines = [chain.header(header["session"])]
    lines += [chain.commit(record["seq"], json.dumps(record["commit"]).encode()) for record in records]
    return b"".join([*lines, chain.footer()])


def events(commits, type):
    return [commit["event"] for commit in commits if commit["event"]["type"] == type]
