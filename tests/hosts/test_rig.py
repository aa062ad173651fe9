"""The rig's isolation, on which every test with a real host relies."""

import json
import sys

import pytest
from hosts.rig import Rig

pytestmark = pytest.mark.hosts


def test_a_program_has_only_loopback_and_the_rigs_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("DEVELOPERS_OWN", "1")
    program = "import json, os, socket; print(json.dumps([socket.if_nameindex(), dict(os.environ)]))"
    with Rig(tmp_path) as rig:
        interfaces, env = json.loads(rig.run([sys.executable, "-c", program]).stdout)
    assert [name for _, name in interfaces] == ["lo"]
    assert env == rig.env
