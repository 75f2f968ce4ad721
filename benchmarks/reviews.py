"""Fifty made-up reviews: ten things, and five of ten opinions of each. They are model-labelled."""

_THINGS = ["kettle", "novel", "hotel", "film", "app", "jacket", "course", "meal", "bike", "game"]
_OPINIONS = [
    ("I loved this {}, and would pay for it again.", "positive"),
    ("This {} was a waste of money.", "negative"),
    ("The {} was better than I had hoped.", "positive"),
    ("I regret choosing this {}.", "negative"),
    ("Not a single complaint about the {}.", "positive"),
    ("The {} looked promising, but it let me down.", "negative"),
    ("I have told all my friends to try this {}.", "positive"),
    ("I asked for a refund on the {}.", "negative"),
    ("I had my doubts, but the {} won me over.", "positive"),
    ("Not the {} that I would give to anyone I like.", "negative"),
]
REVIEWS = {
    text.format(thing): label
    for at, thing in enumerate(_THINGS)
    for text, label in (_OPINIONS * 2)[at : at + 5]
}
