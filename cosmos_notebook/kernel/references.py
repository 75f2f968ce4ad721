"""Evaluates what a prompt attaches: its references, written as $`expr`, and its `--image`s.

Each becomes an `Input`: something that the turn read, whose fingerprint must be the same for its
recording to be replayed.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..digests import digest, is_opaque
from ..errors import UsageError
from ..masking.known import Masker
from ..masking.patterns import mask_secrets
from ..text import fence_after, one_line
from ..tools.inputs import Input, InputKind
from ..tools.noise import without_known_noise
from ..tools.workspace import Attached, Reference
from ..turns.images import picture_of
from ..turns.turn import Image
from .description import safely_describe
from .fingerprints import fingerprint

MAX_REFERENCES = 50
# Inline code is matched too, only to be passed over: `US$` or `EUR`.
_REFERENCE = re.compile(r"\$`([^`]++)`|``.{1,200}?``|`[^`]++`")


def references_in(prompt: str) -> list[str]:
    """Return the expression of each $`expr` outside fenced code, once each and in order."""
    matches = (match for line in _unfenced(prompt) for match in _REFERENCE.findall(line))
    expressions = [match.strip() for match in matches if match.strip()]
    return list(dict.fromkeys(expressions))


def attach(prompt: str, images: Sequence[Any], namespace: dict[str, Any], mask: Masker) -> Attached:
    """Evaluate a prompt's references and images once each, and return what is sent with it."""
    expressions = references_in(prompt)
    if len(expressions) + len(images) > MAX_REFERENCES:
        raise UsageError(f"A prompt can have {MAX_REFERENCES} references and images. Use fewer.")
    references = [_reference_to(each, namespace) for each in expressions]
    inputs = inputs_of(references, _fingerprint_of)
    pictures: list[Image] = []
    sections = []
    for reference in references:
        words = reference.described  # Text, or an Image if the value is a figure or a picture.
        if isinstance(words, Image):
            pictures.append(words)
            words = f"See attached image {len(pictures)}."
        sections.append(f"The value of $`{reference.expression}`:\n{mask(words)}")
    for number, source in enumerate(images, 1):
        image = _image_from(source, namespace)
        pictures.append(image)
        inputs[Input(InputKind.IMAGE, str(number))] = digest(image.data)
    text = "\n\n".join(sections)
    return Attached(text=text, images=pictures, inputs=inputs, references=references)


def inputs_of(
    references: Sequence[Reference], fingerprint_of: Callable[[Any, str], str]
) -> dict[Input, str]:
    """Return the references as inputs to replay, each with its fingerprint.

    `fingerprint_of` takes a value and its description. An input is named by its masked expression,
    so two references that differ only in a secret are one input, whose fingerprint covers both.
    """
    inputs: dict[Input, str] = {}
    for reference in references:
        if isinstance(reference.described, Image):
            content = digest(reference.described.data)
        else:
            content = fingerprint_of(reference.value, reference.described)
        inputs[reference.as_input] = digest(inputs.get(reference.as_input), content)
    return inputs


def _reference_to(expression: str, namespace: dict[str, Any]) -> Reference:
    """Evaluate a reference's expression, and describe its value for the model."""
    value = evaluate(expression, namespace, written_as=f"$`{expression}`")
    as_input = Input(InputKind.REFERENCE, mask_secrets(expression))
    return Reference(expression, value, safely_describe(value, expression), as_input)


def _fingerprint_of(value: Any, described: str) -> str:
    """Fingerprint a value by its content, or by its description if the content cannot be read."""
    content = fingerprint(value)
    return digest(content, without_known_noise(described) if is_opaque(content) else "")


def evaluate(expression: str, namespace: dict[str, Any], written_as: str) -> Any:
    """Evaluate the user's expression. If it fails, the UsageError calls it `written_as`."""
    try:
        return eval(expression, namespace)
    except (Exception, SystemExit) as error:
        raise UsageError(
            f"{one_line(written_as)} failed, so nothing was sent. "
            f"{type(error).__name__}: {one_line(str(error), 300)}"
        ) from None


def _image_from(source: Any, namespace: dict[str, Any]) -> Image:
    """Make an image of a path, bytes, a figure, or a string of Python that gives one of those."""
    label = one_line(str(source)) if isinstance(source, str | os.PathLike) else "An image"
    if isinstance(source, str) and not _is_file(source):
        start_of_error = f"--image {source} is no file, and as Python it"
        source = evaluate(source, namespace, written_as=start_of_error)
    try:
        is_path_or_bytes = isinstance(source, str | os.PathLike | bytes)
        # The description of a figure or a PIL image is its picture.
        image = picture_of(source) if is_path_or_bytes else safely_describe(source)
    except (OSError, ValueError) as error:
        raise UsageError(f"{label} cannot be sent as an image: {error}.") from None
    if not isinstance(image, Image):
        raise UsageError(f"{label} is not an image. Give a path, a figure or a PIL image.")
    return image


def _is_file(text: str) -> bool:
    return os.path.isfile(os.path.expanduser(text))  # noqa: PTH111, PTH113 (Path would raise)


def _unfenced(prompt: str) -> Iterator[str]:
    """Yield the prompt's lines that are outside fenced code blocks."""
    fence = ""  # The marker of the block that is open, or "" outside one.
    for line in prompt.split("\n"):
        fence_before = fence
        fence = fence_after(line, fence)
        if not fence_before and not fence:
            yield line
