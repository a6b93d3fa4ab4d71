import pytest

from markovx._core.recycling import empty_table

pytestmark = pytest.mark.memory


def address(array):
    return array.__array_interface__["data"][0]


def test_memory_is_used_again_only_after_its_last_view_is_gone():
    table = empty_table(1000, 20)
    first, view = address(table), table[3:, ::2].T
    del table
    other = empty_table(1000, 20)
    assert address(other) != first
    del view
    assert address(empty_table(500, 30)) == first


def test_a_large_room_grows_to_what_is_asked():
    empty_table(1000, 600)
    first = address(empty_table(1000, 900))
    assert address(empty_table(1000, 700)) == first
