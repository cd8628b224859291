import pytest


@pytest.mark.slow
def test_selftest_passes_on_two_replicas(run):
    printed = run("selftest", cpu_replicas=2)
    assert printed.count(" passed: ") == 3
    assert "on 2 replicas" in printed


def test_a_failed_check_is_named(run, monkeypatch):
    checks = [("Training", True, "all"), ("Export", False, "nothing")]
    monkeypatch.setattr("fisher_da_tf.commands.selftest.selftest", lambda: checks)
    assert "fail at export." in run("selftest", 2)
