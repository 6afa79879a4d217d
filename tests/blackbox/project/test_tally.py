"""The last line of scripts/test, made from reports of the real CTest."""

import sys

import pytest

from support import ROOT

SUITE = """import pytest
def test_good(): pass
def test_bad(): assert "9 passed" == ""
def test_later(): pytest.skip()
"""
CMOCKA = r"[ RUN      ] a\\n[       OK ] a\\n[ RUN      ] b\\n[       OK ] b\\n"
PYTEST = f"{sys.executable} -m pytest -q test_suite.py"


def tally(box, tests, *reports):
    box.write("test_suite.py", SUITE)
    box.write("CTestTestfile.cmake", tests)
    box.call(["ctest", "--output-junit", "report.xml"])
    done = box.call([sys.executable, ROOT / "scripts/tally", "report.xml", *reports])
    return done.returncode, done.stdout.splitlines()[-1]


@pytest.mark.parametrize("tests, counts", [
    (f"add_test(t {PYTEST})", (1, 1, 1)),
    (f"add_test(t {PYTEST} -k later)", (0, 0, 1)),
    (f"add_test(t {PYTEST} -k none)\nset_tests_properties(t PROPERTIES SKIP_RETURN_CODE 5)", (0, 0, 0)),
    (f'add_test(t printf "{CMOCKA}")', (2, 0, 0)),
    (f'add_test(t sh -c "printf \'{CMOCKA}\'; exit 1")', (2, 1, 0)),
    ("add_test(t true)\nadd_test(u false)\nadd_test(v ./not-built)", (1, 2, 0)),
    ("add_test(t sleep 30)\nset_tests_properties(t PROPERTIES TIMEOUT 0.1)", (0, 1, 0)),
    ("", (0, 1, 0)),
], ids=["pytest", "skipped", "deselected", "cmocka", "leak", "plain", "timeout", "empty"])
def test_cases_are_counted(box, tests, counts):
    assert tally(box, tests) == (int(counts[1] > 0), "{} passed, {} failed, {} skipped".format(*counts))


def test_a_case_counts_once_and_a_build_without_a_report_fails(box):
    assert tally(box, "add_test(t true)", "report.xml", "missing.xml") == (1, "1 passed, 1 failed, 0 skipped")
