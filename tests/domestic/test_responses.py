import numpy as np
import pyroomacoustics as pra
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st

from edgeasc import EdgeascError
from edgeasc.data.homes.apartment import Array, Room, load_apartment
from edgeasc.data.homes.responses import response_path, responses, walls

APARTMENT = load_apartment()
BEDROOM = APARTMENT.rooms[1]


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEASC_CACHE", str(tmp_path))


def direct_sound(room, position):
    """Return each microphone's distance, and the time and height of its first arrival."""
    distances = np.linalg.norm(room.microphones(Array()) - room.source(position)[0], axis=-1)
    fine = scipy.signal.resample_poly(responses(room, Array(), position), 32, 1, axis=-1)
    first = (fine > 0.4 / distances[..., None] * (1 - 2 * room.directivity)).argmax(axis=-1)
    lobes = np.take_along_axis(fine, first[..., None] + np.arange(32), axis=-1)
    return distances, (first + lobes.argmax(axis=-1)) / 32, lobes.max(axis=-1)


def test_the_built_in_apartment_has_the_papers_facts():
    rooms = APARTMENT.rooms
    assert len(rooms) == 6
    assert sum(room.size[0] * room.size[1] for room in rooms) == pytest.approx(92.81)
    assert (min(r.rt60_s for r in rooms), max(r.rt60_s for r in rooms)) == (0.25, 0.5)
    for room in rooms:
        places = room.microphones(APARTMENT.array)
        assert room.positions >= 8 and places.shape == (4, 4, 3)
        np.testing.assert_allclose(places[..., 2], 2.8)
        np.testing.assert_allclose(np.linalg.norm(np.diff(places, axis=1), axis=-1), 0.05)
        assert len({tuple(node[0, :2] > np.divide(room.size[:2], 2)) for node in places}) == 4


@given(st.tuples(*[st.floats(1.5, 50)] * 3), st.integers(0, 255))
def test_sources_keep_clear_of_the_walls(size, position):
    place, _ = Room("room", size, 0.3).source(position)
    assert np.all(place >= 0.499) and np.all(size - place >= 0.499)


@pytest.mark.parametrize("position", [0, 5])
def test_delays_between_microphones_match_the_geometry(position):
    distances, arrivals, _ = direct_sound(BEDROOM, position)
    expected = distances / 343 * 16000
    assert np.ptp(expected, axis=1).max() > 1
    np.testing.assert_allclose(arrivals - arrivals[0, 0], expected - expected[0, 0], atol=0.15)


def test_a_source_is_louder_where_it_faces():
    distances, _, heights = direct_sound(BEDROOM, 0)
    place, azimuth = BEDROOM.source(0)
    cosines = (BEDROOM.microphones(Array()) - place) @ [np.cos(azimuth), np.sin(azimuth), 0]
    expected = 0.7 + 0.3 * cosines / distances
    assert np.ptp(expected) > 0.3
    np.testing.assert_allclose(heights * distances, expected, atol=0.12)


@pytest.mark.parametrize("room", APARTMENT.rooms, ids=lambda room: room.name)
def test_reverberation_lasts_as_long_as_asked(room):
    heard = responses(room, Array(microphones=1), 2)[:, 0]
    measured = [pra.experimental.measure_rt60(row, 16000, decay_db=20) for row in heard]
    assert np.mean(measured) == pytest.approx(room.rt60_s, rel=0.15)


def test_the_bank_is_reused_and_a_damaged_entry_is_made_again():
    first, path = responses(BEDROOM, Array(), 0), response_path(BEDROOM, Array(), 0)
    np.save(path, 2 * first)
    np.testing.assert_array_equal(responses(BEDROOM, Array(), 0), 2 * first)
    path.write_bytes(path.read_bytes()[:500])
    np.testing.assert_array_equal(responses(BEDROOM, Array(), 0), first)
    assert path != response_path(BEDROOM, Array(spacing=0.04), 0)


def test_a_room_beyond_reach_is_refused():
    with pytest.raises(EdgeascError, match="Lower its `rt60_s` to 0"):
        walls(Room("cell", (2, 2, 2), 2))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('rooms = [{name = "a", size = [3, 3, 3], rt60 = 0.3}]', "nearest valid key is .*rt60_s"),
        ('rooms = [{name = "a", size = [300, 300, 300], rt60_s = 0.3}]', "<= 50"),
        ('rooms = [{name = "a", size = [3, 3, 3], rt60_s = 0.3}]\narray.spacing = 5', "do not fit"),
        ("rooms = []", "length >= 1"),
    ],
)
def test_mistakes_in_an_apartment(tmp_path, text, cause):
    (tmp_path / "rooms.toml").write_text(text)
    with pytest.raises(EdgeascError, match=cause):
        load_apartment(tmp_path / "rooms.toml")
