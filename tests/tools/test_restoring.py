"""An edit keeps what the model was not shown, or is refused."""

import pytest

from cosmos_notebook.masking.patterns import mask_secrets
from cosmos_notebook.text import cut_middle
from cosmos_notebook.tools.restoring import restored, restored_replacement
from cosmos_notebook.turns.actions import Replacement
from cosmos_notebook.turns.refusal import Refusal

SOURCE = """\
password = "alpha-12345678"
connect(host="a", api_key="gamma-00112233")
password = "beta-87654321"
print("*** done ***")"""


def edited(old, new):
    masked = mask_secrets(SOURCE)
    assert not any(word in masked for word in ("alpha", "beta", "gamma"))
    return restored(masked.replace(old, new, 1), SOURCE, masked)


@pytest.mark.parametrize(
    ("old", "new"), [('host="a"', 'host="b"'), ("connect(", "con = connect(\n"), ("\n", "\n\n")]
)
def test_each_secret_stays_in_its_place(old, new):
    assert edited(old, new) == SOURCE.replace(old, new, 1)


def test_a_secret_can_be_taken_out():
    assert "gamma" not in edited('api_key="***"', "api_key=environ['KEY']")


@pytest.mark.parametrize(("old", "new"), [("api_key=", "key="), ('password = "***"\n', "")])
def test_an_edit_that_could_mix_them_up_is_refused(old, new):
    with pytest.raises(Refusal, match="which goes where"):
        edited(old, new)


def test_a_replacement_finds_and_keeps_the_real_secret():
    edit = Replacement('"a", api_key="***")\npassword = "***"', '"b", api_key="***")')
    real = restored_replacement(edit, SOURCE, mask_secrets(SOURCE))
    assert real.old == '"a", api_key="gamma-00112233")\npassword = "beta-87654321"'
    assert real.new == '"b", api_key="gamma-00112233")'


@pytest.mark.parametrize("old", ['password = "***"', 'token = "***"', "***"])
def test_a_replacement_that_has_no_one_place_is_refused(old):
    with pytest.raises(Refusal, match="exactly once"):
        restored_replacement(Replacement(old, "x"), SOURCE, mask_secrets(SOURCE))


def test_a_mask_is_never_written_in_a_secrets_place():
    with pytest.raises(Refusal, match="were not shown"):
        restored('connect(password="***")', "", "")
    emphasis = "***\n# *** Notes ***\nPassword: ***required***"
    assert restored(emphasis, "", "") == emphasis


def test_a_text_that_was_sent_cut_cannot_come_back_so():
    source = "x = 1\n" * 2000
    with pytest.raises(Refusal, match="its middle would be lost"):
        restored(cut_middle(source, 400), source, source)
    assert restored(quoted := "# … cut …", quoted, quoted) == quoted
