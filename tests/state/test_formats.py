import msgspec
import pytest

from wtsafe.errors import WtsafeError
from wtsafe.state import formats


class Note(msgspec.Struct):
    text: str


def test_known_version_is_converted():
    assert formats.convert({"version": 1, "text": "a"}, Note, known=1, source="f") == Note("a")


def test_newer_version_is_not_taken_for_damage_whatever_its_shape():
    with pytest.raises(WtsafeError, match=r"notes\.json was written by a newer") as caught:
        formats.convert({"version": 2, "text": []}, Note, known=1, source="notes.json")
    assert caught.value.code == "newer_format"


@pytest.mark.parametrize("data", [None, [], {"text": "a"}, {"version": "2", "text": "a"}, {"version": 1}])
def test_data_without_a_version_or_of_another_shape_is_damaged(data):
    with pytest.raises(formats.DamagedData):
        formats.convert(data, Note, known=1, source="f")
