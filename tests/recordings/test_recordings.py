import json
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cosmos_notebook import Turn
from cosmos_notebook.display.blocks import saved_forms
from cosmos_notebook.recordings.store import read_recording, write_recording
from tests.support.fuzz import mutations

[SAMPLE] = (Path(__file__).parents[1] / "magics/format-1").glob("*.json")


def test_line_ends_and_a_byte_order_mark_keep_the_signature(tmp_path):
    write_recording(path := tmp_path / "r.json", read_recording(SAMPLE, print).recording)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert read_recording(path, print).signed
    assert not read_recording(SAMPLE, print).signed


@settings(max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.binary() | mutations([json.loads(SAMPLE.read_bytes())]))
def test_any_damage_gives_a_warning_or_an_unsigned_recording_that_renders(tmp_path, damaged):
    path, warnings = tmp_path / "r.json", []
    path.write_bytes(damaged if isinstance(damaged, bytes) else json.dumps(damaged).encode())
    if stored := read_recording(path, warnings.append):
        stored.recording.fill(turn := Turn())
        assert not stored.signed
        assert stored.recording.digest
        assert saved_forms(turn)["text/html"]
    else:
        assert warnings
