import json
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.image import imread

from annealing import InputError
from annealing.cli import main
from annealing.files import read_numbers, read_space

POINTS = [[0, 0], [1.5, 0], [1.5, 2], [4, -1]]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "spaces",
    ["--source 5x3", "--source 12 --target 4x3", "--source 4x3 --target 6x2", "--source p.npy"],
)
def test_score_repeats_the_cost_that_solve_saved(spaces, capsys):
    np.save("p.npy", np.random.default_rng(0).normal(size=(12, 3)))
    assert main(f"solve inverted --sigma 1.5 {spaces} --out m.json --figure m.png".split()) == 0
    cost = capsys.readouterr().out.removeprefix("inverted 1.5: ").strip()
    assert main(["score", "m.json", "--measure", "inverted", "--sigma", "1.5"]) == 0
    assert capsys.readouterr().out.split()[-2] == cost
    assert imread("m.png")[..., :3].std() > 0.03


@pytest.mark.parametrize("count", [3, 6])
def test_a_matrix_of_similarities_is_not_taken_for_points(count, capsys):
    similarities = np.corrcoef(np.random.default_rng(0).normal(size=(count, 20)))
    np.save("similarities.npy", similarities)
    assert main(["solve", "wiring", "--source", "similarities.npy"]) == 2
    assert f"{count}x{count} matrix" in capsys.readouterr().err
    np.save("points.npy", np.pad(similarities, ((0, 0), (0, 1))))
    assert read_space("points.npy").shape == (count, count + 1)


@pytest.mark.parametrize("name", ["row.txt", "column.csv", "list.json", "array.npy"])
def test_score_takes_a_bare_order(name, tmp_path, capsys):
    order = list(range(100))
    np.savetxt("row.txt", [order], fmt="%d")
    np.savetxt("column.csv", order)
    (tmp_path / "list.json").write_text(json.dumps(order))
    np.save("array.npy", order)
    assert main(["score", name, "--measure", "wiring"]) == 0
    assert capsys.readouterr().out.split()[-2] == "990"


@pytest.mark.parametrize(
    "text",
    [
        "0,0\n1.5,0\n1.5,2\n4,-1",
        "\ufeffMy points\r\n\r\nX;Y\r\n0;0\r\n1,5;0\r\n;\r\n1,5;2\r\n4;-1\r\n\r\n",
        "name\ty\tx\na\t0\t0\nb\t0\t1.5\nc d\t2\t1.5\ne\t-1\t4\n",
        ",x,y\n0,0,0\n1,1.5,0\n2,1.5,2\n3,4,-1\n",
        '"x", "y"\n0, 0\n1.5, 0\n1.5, 2\n4, -1\n',
        "# x y\n  0   0 \n1.5e0 0\n# a note\n1.5 2\n4 -1\n",
    ],
)
def test_points_as_people_save_them(text, tmp_path):
    (tmp_path / "p.csv").write_bytes(text.encode())
    assert read_numbers(tmp_path / "p.csv").tolist() == POINTS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no rows"),
        (b"x,y\n", "no rows"),
        (b"id,east,north\n1,0,0\n2,0,1\n3,1,1\n", "name the coordinate columns"),
        (b"0,oops\n1,0\n2,2\n3,1\n", "line 1"),
        (b"x,y\n0,0\n1\n2,2\n", "line 3"),
        (b"x;y\n0;0\n1.234,5;1\n2;2\n", "line 3"),
        ("x,y\n0,0".encode("utf-16"), "not UTF-8"),
    ],
)
def test_unclear_points_are_refused(content, cause, tmp_path):
    (tmp_path / "p.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_numbers(tmp_path / "p.csv")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("", "required"),
        ("solve stress", "invalid choice"),
        ("solve distortion --sigma 0", "sigma must be"),
        ("solve mds --source 100x100", "too many points"),
        ("solve mds --source 0x4", "at least 1"),
        ("solve mds --source twins.csv", "coincide"),
        ("solve mds --source absent.csv", "No such file"),
        ("solve mds --source empty.npy", "not a .npy"),
        ("solve mds --out absent/map.json", "no folder"),
        ("solve mds --source twins.csv --out twins.csv", "must end in .json"),
        ("solve mds --figure map.doc", "must end in .png"),
        ("compare --out twins.csv", "twins.csv"),
        ("compare --out run --seed -1", "seed"),
        ("score broken.json", "not JSON"),
        ("score other.json", 'no "order"'),
        ("score future.json", "newer release"),
        ("score twins.csv", "list of 100 points"),
        ("score other.json --sigma 2", "needs --measure"),
    ],
)
def test_bad_input_gets_one_line(command, cause, tmp_path, capsys):
    for name, text in {
        "twins.csv": "0,0\n1,1\n0,0\n",
        "empty.npy": "",
        "broken.json": "[1,",
        "other.json": "{}",
        "future.json": '{"format": 2, "order": []}',
    }.items():
        (tmp_path / name).write_text(text)
    assert main(command.split()) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message


def test_the_command_runs_without_importing_the_node():
    command = "-X importtime -m annealing solve path --source 3x3"
    done = subprocess.run([sys.executable, *command.split()], capture_output=True, text=True)
    assert done.stdout.startswith("path: 8\norder: ")
    assert "annealing.kernels" in done.stderr
    assert "jigsaw_node" not in done.stderr
