"""Widgets with no kernel. The browser tests show that a real front end sends these messages."""

import queue

import pytest

from cosmos_notebook.display.widgets import Kit
from tests.support.waiting import until


@pytest.fixture
def entered():
    return queue.SimpleQueue()


@pytest.fixture
def box(entered):
    box = (kit := Kit()).text("Answer", "", lambda: entered.put(box.value))
    yield box
    kit.close()


def press_enter(box):
    box._handle_custom_msg({"event": "submit"}, [])


def test_enter_acts_once_as_soon_as_its_text_arrives(box, entered):
    press_enter(box)
    box.value = "Ada"
    box.value = "Ada, and then the box lost the focus"
    assert entered.get_nowait() == "Ada"
    assert entered.empty()


def test_enter_acts_on_text_that_has_not_changed(box, entered):
    box.value = "Ada"
    assert entered.empty()
    press_enter(box)
    assert entered.get(timeout=30) == "Ada"


def test_a_long_turns_widgets_close_in_batches():
    kit = Kit()
    made = [kit.html() for _ in range(1000)]
    kit.close()
    assert any(each.comm for each in made)
    until(lambda: not any(each.comm for each in made))
