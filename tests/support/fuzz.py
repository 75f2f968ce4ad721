"""Strategies that damage real data in one place, which finds more than noise does."""

import copy

from hypothesis import strategies as st

any_text = st.text(st.characters(codec=None, exclude_categories=()), max_size=20)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | any_text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(any_text, inner, max_size=3),
    max_leaves=6,
)


def _places(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _places(value[key])


@st.composite
def mutations(draw, originals):
    value = copy.deepcopy(originals[draw(st.integers(0, len(originals) - 1))])
    places = list(_places(value))
    holder, key = places[draw(st.integers(0, len(places) - 1))]
    if draw(st.integers(0, 4)):
        holder[key] = draw(json_values)
    else:
        del holder[key]
    return value
