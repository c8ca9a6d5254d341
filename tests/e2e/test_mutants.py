"""The mutants stay usable between runs of tests/mutants/check."""

from mutants import CHECKOUT, CLAIMS, all_mutants, files_of_tests


def test_each_claim_has_a_mutant_and_each_mutant_still_fits():
    mutants, tests = all_mutants(), set(files_of_tests())
    assert {mutant.claim for mutant in mutants} == set(CLAIMS)
    for mutant in mutants:
        source = (CHECKOUT / mutant.file).read_text()
        assert mutant.apply(source) != source
        assert set(mutant.tests) <= tests, mutant.name
