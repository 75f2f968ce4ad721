"""An edit keeps what the model was not shown, or is refused."""

import itertools
import re

import pytest

from cosmos_notebook.masking.known import Masker
from cosmos_notebook.masking.patterns import mask_secrets
from cosmos_notebook.text import cut_middle
from cosmos_notebook.tools.restoring import restored, restored_replacements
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
    [real] = restored_replacements([edit], SOURCE, mask_secrets(SOURCE))
    assert real.old == '"a", api_key="gamma-00112233")\npassword = "beta-87654321"'
    assert real.new == '"b", api_key="gamma-00112233")'


@pytest.mark.parametrize("old", ['password = "***"', 'token = "***"', "***"])
def test_a_replacement_that_has_no_one_place_is_refused(old):
    with pytest.raises(Refusal, match="exactly once"):
        restored_replacements([Replacement(old, "x")], SOURCE, mask_secrets(SOURCE))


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


PASSWORDS = {"prod": "Zq81prodX4", "dev": "Kw43devY77", "test": "Lm95testZ2"}
mask = Masker(PASSWORDS.values())
# How a block is written, what joins blocks, and what surrounds them.
NAMED_BLOCKS = [
    ("NAME:\n  host: db\n  password: SECRET\n", "", "{}"),
    ("  NAME:\n    db:\n      password: SECRET\n", "", "envs:\n{}"),
    ("- password: SECRET\n  name: NAME\n", "", "envs:\n{}"),
    ("[NAME]\npassword = SECRET\n", "\n", "{}"),
    ('NAME = dict(password="SECRET")', "\n", "{}"),
    ('"NAME": {"password": "SECRET"}', ", ", "{{{}}}"),
    ('  {\n    "password": "SECRET",\n    "name": "NAME"\n  }', ",\n", "[\n{}\n]"),
    ('("SECRET", "NAME")', ", ", "logins = [{}]"),
    ("SECRET,NAME", "\n", "password,user\n{}"),
]
LOOSE_BLOCKS = [
    ('    # NAME\n    "SECRET",\n', "", "passwords = [\n{}]"),
    ("  # NAME\n  - password: SECRET\n", "", "logins:\n{}"),
    ('# NAME\npassword = "SECRET"\n', "", "{}"),
    ('password = "SECRET"\nconnect("NAME")\n', "", "{}"),
    ('    "SECRET",  # NAME\n', "", "passwords = [\n{}]"),
    ('NAME = dict(password="SECRET")', "; ", "{}"),
    ("user: NAME\npassword: SECRET\n", "---\n", "{}"),
]
ORDERS = [order for size in (1, 2, 3) for order in itertools.permutations(PASSWORDS, size)]


def written(layout, names):
    block, between, around = layout
    blocks = (block.replace("NAME", name).replace("SECRET", PASSWORDS[name]) for name in names)
    return around.format(between.join(blocks))


def rewritten(source, wanted):
    return restored(mask(wanted), source, mask(source))


@pytest.mark.parametrize("layout", NAMED_BLOCKS)
def test_blocks_keep_their_secrets_when_reordered_or_dropped(layout):
    for order in ORDERS:
        wanted = written(layout, order)
        assert rewritten(written(layout, PASSWORDS), wanted) == wanted


@pytest.mark.parametrize("layout", NAMED_BLOCKS + LOOSE_BLOCKS)
def test_no_rearrangement_gives_a_block_the_secret_of_another(layout):
    for before, after in itertools.product(ORDERS[3:], ORDERS):
        if not set(after) <= set(before):
            continue
        wanted = written(layout, after)
        try:
            result = rewritten(written(layout, before), wanted)
        except Refusal:
            continue
        assert result == wanted


TWO = "prod:\n  password: Zq81prodX4\ndev:\n  password: Kw43devY77\n"
LIST = '{"password":["Zq81prodX4","Kw43devY77"]}'


@pytest.mark.parametrize(
    ("source", "wanted"),
    [
        (LIST, '{\n  "password": [\n    "Zq81prodX4",\n    "Kw43devY77"\n  ]\n}'),
        (TWO, TWO.replace("Zq81prodX4", "${DB_PASSWORD}")),
        (TWO, TWO.replace("Kw43devY77", "${DB_PASSWORD}")),
        (TWO, TWO.replace("prod:", "live:")),
        (TWO, re.sub("  password", "  port: 1\n  password", TWO)),
    ],
)
def test_a_harmless_edit_works(source, wanted):
    assert rewritten(source, wanted) == wanted


@pytest.mark.parametrize(
    ("source", "edit"),
    [
        (TWO, "local:\n  password: ***\nlive:\n  password: ***\n"),
        (TWO, "prod:\n  password: ***\ndev:\n  password: ${X}\nstage:\n  password: ***\n"),
        (TWO.replace("password: Kw", "secret: Kw"), "dev:\n  password: ***\n"),
        (LIST, '{"password":["***"]}'),
        (f"users = [ada, bob]\n{LIST}", f"users = [bob, ada]\n{mask(LIST)}"),
    ],
)
def test_a_doubtful_edit_is_refused(source, edit):
    with pytest.raises(Refusal, match="which goes where"):
        restored(edit, source, mask(source))


def test_two_replacements_that_swap_blocks_swap_their_secrets():
    prod = "prod:\n  password: ***"
    dev = "dev:\n  password: ***"
    real = restored_replacements([Replacement(dev, prod), Replacement(prod, dev)], TWO, mask(TWO))
    assert [each.new for each in real] == [real[1].old, real[0].old]
    assert real[0].new == "prod:\n  password: Zq81prodX4"
