"""Which labels are spelled alike, found in time proportional to their number."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

NUMBER = re.compile(r"-?\d{1,18}")
_LONGEST = 80


def folded(label: str) -> str:
    """What is left without case, accents, brackets, padding and a number's needless zeros."""
    text = label.casefold()
    if not text.isascii():
        # Other scripts' marks make other letters, so only Latin accents go.
        text = re.sub("[\u0300-\u036f\u200b-\u200f\ufeff]", "", unicodedata.normalize("NFKD", text))
        text = text.translate(str.maketrans("−–’‘", "--''"))
    text = re.sub(r"^[(\[\"']+(.+?)[)\]\"']*$", r"\1", text)
    text = re.sub(r"(?<=[,;]) | (?=[,;])|(?<=[^\W\d]) (?=\d)|^ | $", "", text)
    text = re.sub(r"(?<![\d.])0+(?=\d)|(?<=\d)\.0+(?![\d.])", "", text)
    return re.sub(r"^(-?\d+\.\d*[1-9])0+$", r"\1", text)


def words(label: str) -> list[str]:
    """Without the numbers and lone letters that tell s1 from s2, and roomA from roomB."""
    # From U+2E80 on, in East Asian scripts, one character is a word or a numeral by itself.
    return re.findall(
        r"[^\W\d_\u2e80-\uffff]{2,}", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).casefold()
    )


def next_in_count(label: str) -> Iterator[str]:
    """The labels that have one of its numbers higher or lower by one."""
    for found in NUMBER.finditer(label):
        for step in (-1, 1):
            yield f"{label[: found.start()]}{int(found[0]) + step}{label[found.end() :]}"


def slips(subjects: Iterable[int], labels: Mapping[int, str]) -> dict[int, list[int]]:
    """For each subject, the labels that differ by one wrong, added, lost or swapped character."""
    # Two such labels are equal once each has lost at most one character.
    index = defaultdict(list)
    for subject in subjects:
        for key in _shortened(labels[subject]):
            index[key].append(subject)
    near = defaultdict(list)
    for other, label in labels.items() if index else ():
        for subject in {s for key in _shortened(label) for s in index.get(key, ())}:
            if _is_slip(labels[subject], label):
                near[subject].append(other)
    return dict(sorted(near.items()))


def _shortened(label: str) -> set[str]:
    if not 1 < len(label) <= _LONGEST:
        return {label}
    return {label, *(label[:n] + label[n + 1 :] for n in range(len(label)))}


def _is_slip(one: str, other: str) -> bool:
    same = next((n for n, c in enumerate(one) if other[n : n + 1] != c), len(one))
    one, other = one[same:], other[same:]
    swapped = one[:2] == other[1::-1] and one[2:] == other[2:]
    return one != other and (one[1:] in (other, other[1:]) or one == other[1:] or swapped)
