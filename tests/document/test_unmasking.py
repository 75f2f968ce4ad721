"""An edit of a cell keeps the secrets that the model saw masked."""

import pytest

from cosmos_notebook.document.unmasking import with_secrets
from cosmos_notebook.masking.patterns import mask_secrets
from cosmos_notebook.tools.effects import Refusal

SOURCE = """\
password = "alpha-12345678"
connect(host="a", api_key="gamma-00112233")
password = "beta-87654321"
print("*** done ***")"""


def edited(old, new):
    masked = mask_secrets(SOURCE)
    assert not any(word in masked for word in ("alpha", "beta", "gamma"))
    return with_secrets(masked.replace(old, new, 1), SOURCE, masked)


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
