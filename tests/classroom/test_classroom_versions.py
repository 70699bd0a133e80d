"""version_1/ holds a key and an answered handout exactly as version 1 wrote them. Never regenerate them."""

import json
import shutil
from pathlib import Path

import pytest
from classroom_kit import Course, run

from kvteach import KVTeachError
from kvteach.classroom import Handout
from kvteach.classroom.record import MIME

FROZEN = Path(__file__).parent / "version_1"


@pytest.fixture
def course(tmp_path):
    course = Course(tmp_path)
    course.hw.mkdir()
    shutil.copy(FROZEN / "key.jsonl", course.hw)
    shutil.copy(FROZEN / "answered.json", course.inbox / "ada.ipynb")
    return course


def test_a_version_1_key_grades_version_1_records(course):
    assert course.grade() == {"007": "2,1,0,1,4,graded"}
    assert "mistake: the 2 for keys and values left out" in course.feedback("007")


def test_a_version_1_handout_still_runs_and_writes_the_same_records():
    def records(notebook):
        outputs = [output for cell in notebook["cells"] for output in cell.get("outputs", [])]
        return [output["data"][MIME] for output in outputs if MIME in output["data"]]

    notebook = json.loads((FROZEN / "answered.json").read_bytes())
    stored = records(notebook)
    assert len(stored) == 4
    assert records(run(notebook)) == stored


def test_a_newer_handout_is_refused():
    with pytest.raises(KVTeachError, match=r"version 2 .* upgrade kvteach"):
        Handout(2, "", {}, "an argument that version 1 lacks", or_a_keyword=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: b'{"version": 2}\n', "is version 2 and this kvteach reads 1"),
        (lambda data: data[:-40], "is damaged"),
        (lambda data: data.replace(b'"expected"', b'"expect"'), "is damaged"),
        (lambda data: b"", "is damaged"),
    ],
)
def test_a_newer_or_damaged_key_is_refused(course, capsys, change, message):
    (course.hw / "key.jsonl").write_bytes(change((FROZEN / "key.jsonl").read_bytes()))
    assert course.try_grading() == 2
    assert message in capsys.readouterr().err
    assert not (course.hw / "grades.csv").exists()
