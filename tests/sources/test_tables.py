"""CSV files as people save them: signals, layouts and motor commands."""

import numpy as np
import pytest
from node_support import some_map

from jigsaw_node import InputError
from jigsaw_node.sources import Recording, open_recording, table
from jigsaw_node.sources.layout_file import in_order_of, read_layout
from jigsaw_node.sources.motor_file import read_commands

SIGNALS = "Fz,Cz,Pz,Oz\n1.5,2,,-4\n0.25,,7,8\n9,10,11.5,\n"
VALUES = [[1.5, 2, np.nan, -4], [0.25, np.nan, 7, 8], [9, 10, 11.5, np.nan]]
LAYOUT = "name,x,y\nFz,0.5,1\nCz,,\nPz,-2,3.5\nOz,4,4\n"
PLACES = [[0.5, 1], [np.nan, np.nan], [-2, 3.5], [4, 4]]

SAVED_AS = {
    "clean": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace(",", "\t"),
    "european": lambda text: "sep=;\n" + text.replace(",", ";").replace(".", ","),
    "padded": lambda text: text.replace(",", " , "),
    "quoted": lambda text: "\n".join(
        ",".join(f'"{cell}"' for cell in line.split(",")) for line in text.splitlines()
    ),
    "titled": lambda text: "Recording 3; second try\nRate,100\n\n" + text,
    "spreadsheet": lambda text: "Title,,,,,\n,,,,,\n" + text.replace("\n", ",,\n,,,,,\n"),
    "commented": lambda text: "# by hand\n" + text + "# the end\n",
    "fenced": lambda text: "```csv\n" + text + "```\n",
    "summed": lambda text: text + "\nTotal,9,9,9\nAverage:,3,3,3\n",
    "not available": lambda text: text.replace(",,", ",N/A,"),
}


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "table.CSV").write_bytes(text.encode())
        return tmp_path / "table.CSV"

    return save


@pytest.mark.parametrize("style", SAVED_AS)
def test_every_style_reads_as_the_clean_file(saved, style):
    recording = open_recording(saved(SAVED_AS[style](SIGNALS)))
    assert recording.signal_names == ("Fz", "Cz", "Pz", "Oz")
    assert np.array_equal(list(recording), VALUES, equal_nan=True)
    positions, names = read_layout(saved(SAVED_AS[style](LAYOUT)))
    assert names == recording.signal_names and np.array_equal(positions, PLACES, equal_nan=True)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("1,2,3,4,5\n6,7,8,9,10", None),
        ("My signals\n1 2 3 4 5\n6 7 8 9 10", None),
        ("# a b c d e\n1 2 3 4 5\n6 7 8 9 10", "abcde"),
        ("a,b,c,d,e\nuV,uV,uV,uV,uV\n1,2,3,4,5\n6,7,8,9,10", "abcde"),
        ("a,b,c,d,e\n-,-,-,-,-\n1,2,3,4,5\n6,7,8,9,10", "abcde"),
        ("a,b,c,d,e,Remarks\n1,2,3,4,5,\n6,7,8,9,10,fine", "abcde"),
        (",0,1,2,3,4\n0,1,2,3,4,5\n1,6,7,8,9,10", "01234"),
        ("Time (s),a,b,c,d,e\n12:00:01,1,2,3,4,5\n12:00:02,6,7,8,9,10", "abcde"),
    ],
)
def test_headers_of_many_kinds(saved, text, names):
    recording = open_recording(saved(text))
    assert recording.signal_names == (names and tuple(names))
    assert np.array_equal(list(recording), np.arange(1, 11).reshape(2, 5))


def test_random_tables_survive_any_separator_and_gaps(saved):
    rng = np.random.default_rng(0)
    for _ in range(150):
        values = rng.normal(size=rng.integers(2, 30, 2)).round(2)
        values[:, 1:][rng.random(values[:, 1:].shape) < rng.random()] = np.nan
        rows = [[f"s{column}" for column in range(values.shape[1])]]
        rows += [["" if np.isnan(value) else str(value) for value in row] for row in values]
        separator = rng.choice(list(",;\t|"))
        recording = open_recording(saved("\n".join(map(separator.join, rows))))
        assert np.array_equal(list(recording), values, equal_nan=True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b,c\n1,oops,3\n4,5,6\n7,8,9", "line 2, column b: 'oops' is not a number"),
        ("a;b\n1,234;5\n6;7", "'1,234' is ambiguous"),
        ("a;b\n1,5;2.5\n6;7", "'1,5' is ambiguous"),
        ("a,b\n1,2\n3,4,5\n6,7", "line 3: 3 cells"),
        ("a,b\n1,2\n#DIV/0!,\n6,7", "'#DIV/0!' is not a number"),
        ("a,b\n", "no rows"),
        ("\n\n", "no rows"),
        ("time\n1\n2", "no column of signals"),
        ("a,b\n" + "1,2\n" * 300, "limit"),
    ],
    ids=lambda text: text[:20],
)
def test_what_is_wrong_or_ambiguous_is_named(saved, text, cause, monkeypatch):
    monkeypatch.setattr(table, "MAX_CSV_BYTES", 1000)
    with pytest.raises(InputError, match=cause):
        open_recording(saved(text))


def test_layouts_from_maps_and_arrays(tmp_path):
    positions = some_map().positions
    some_map().save(tmp_path / "map.npz")
    np.save(tmp_path / "plain.npy", positions)
    np.savez(tmp_path / "several.npz", signals=np.zeros(3), layout=positions)
    np.savetxt(tmp_path / "text.txt", positions)
    for path in tmp_path.iterdir():
        assert np.allclose(read_layout(path)[0], positions), path


def test_a_layout_is_matched_to_signals_by_name(saved):
    layout = read_layout(saved("Index,Y (mm),X (mm),Label\n0,1,2,cz\n1,3,4,FZ\n"))
    ordered = in_order_of(layout, ("Fz", "Cz", "Oz"))
    assert np.array_equal(ordered, [[4, 3], [2, 1], [np.nan] * 2], equal_nan=True)
    with pytest.raises(InputError, match="names none"):
        in_order_of(layout, ("A1", "A2"))


def test_a_layout_without_names_keeps_the_place_of_an_unknown_signal(saved):
    positions, _ = read_layout(saved("x,y\n1,2\nnan,nan\n3,4\n"))
    assert np.array_equal(positions, [[1, 2], [np.nan] * 2, [3, 4]], equal_nan=True)


FOUR_FRAMES = Recording("clip", list, 4, count_is_exact=True)


@pytest.mark.parametrize(
    "text",
    [
        "command\n\n3\n\n0\n",
        'Moves\n\nCommand\n""\n3.0\n""\n0\n\n\n',
        "frame;COMMAND\n0;\n1;3\n\n2;\n3;0\n",
        "command\nNaN\n3\nn/a\n0\n",
        "command,pan\n,\n3,1.5\n,\n0,2\n",
    ],
)
def test_an_empty_command_is_a_frame_with_no_move(saved, text):
    assert read_commands(saved(text), FOUR_FRAMES) == [None, 3, None, 0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("move\n1\n2\n3\n4", "no column named"),
        ("command\n1\n2.5\n3\n4", "line 3"),
        ("command\n1\n-1\n3\n4", "leave the cell empty"),
        ("command\n1\n2\n3", "3 rows, but clip has 4"),
        ("command\n1\n2\n3\n4\n5", "5 rows, but clip has 4"),
    ],
)
def test_commands_that_could_be_out_of_step_are_refused(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_commands(saved(text), FOUR_FRAMES)
