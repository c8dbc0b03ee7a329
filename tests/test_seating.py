import numpy as np
import pytest

from hmstore import seating
from hmstore.errors import InputError
from hmstore.seating import Seat


def order(*places, width=100):
    return seating.reading_order([Seat(x, y, width, 0, 1) for x, y in places])


@pytest.mark.parametrize("seed", range(20))
def test_a_gallery_is_read_by_rows_wherever_people_sit_in_their_tiles(seed):
    rng = np.random.default_rng(seed)
    columns, count = rng.integers(1, 5), rng.integers(2, 9)
    tiles = np.column_stack([np.arange(count) % columns * 480, np.arange(count) // columns * 300])
    shuffle = rng.permutation(count)
    places = (tiles + rng.uniform(-40, 40, (count, 2)))[shuffle]
    assert shuffle[order(*places)].tolist() == list(range(count))


def test_a_parent_and_a_baby_who_sits_lower_go_from_left_to_right():
    assert order((580, 100), (330, 365)) == [1, 0]
    assert order((400, 200), (320, 350)) == [1, 0]


def test_people_in_one_place_go_by_their_arrival():
    assert seating.reading_order([Seat(9, 9, 50, 4, 1), Seat(9, 9, 50, 0, 1)]) == [1, 0]


def test_people_without_names_are_named_by_their_number():
    assert [list(seating.unnamed(count)) for count in (1, 2, 3)] == [
        ["solo"],
        ["left", "right"],
        ["person1", "person2", "person3"],
    ]


@pytest.mark.parametrize("position", [0, -1, 1.5, "2", "4 of 3", "top", (1, 2, 3)])
def test_what_is_no_position_is_refused(position):
    with pytest.raises(InputError, match='position of "a"'):
        seating.positions({"a": position})
