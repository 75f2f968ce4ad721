"""Which results count as changed."""

from cosmos_notebook.checking.results import Earlier, changes_in
from cosmos_notebook.document.cells import Cell


def changes(old, new):
    return list(changes_in({Cell("a", "code", "x"): new}, [Earlier("then", {"a": old})]))


def picture(data):
    return [{"output_type": "display_data", "data": {"image/png": data, "text/plain": "<Figure>"}}]


def printed(*pieces):
    return [{"output_type": "stream", "name": "stdout", "text": each} for each in pieces]


def test_a_picture_differs_by_its_content():
    assert changes(picture("AAAA"), picture("AAAB"))[0].in_pictures
    assert not changes(picture("AAAA\n"), picture("AAAA"))


def test_addresses_and_the_pieces_of_a_stream_are_no_difference():
    assert not changes(printed("<A at 0x7f12345678a0>\n"), printed("<A at", " 0x7f12345678b0>\n"))
