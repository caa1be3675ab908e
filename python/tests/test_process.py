"""Forks, threads, signals and exits."""

import sys

import cluda as xp
import pytest


def test_importing_opens_no_device_and_a_missing_one_says_what_to_install(run_script):
    code = """
        import cluda as xp
        try:
            xp.zeros(3)
        except xp.DeviceError as error:
            print(error)
    """
    assert "pip install 'cluda[cuda]'" in run_script(code, CLUDA_DEVICE="opencl:no such device")


@pytest.mark.skipif(sys.platform == "win32", reason="there is no fork")
def test_a_forked_child_gets_an_error_only_if_its_parent_had_a_device(run_script):
    code = """
        import os, sys, warnings, cluda as xp
        warnings.simplefilter("ignore")
        def in_child(work):
            if os.fork() == 0:
                try:
                    print(work())
                except xp.DeviceError as error:
                    print(error)
                sys.exit()
            assert os.wait()[1] == 0
        in_child(lambda: xp.ones(3).sum())
        x = xp.ones(3) + xp.asarray([1, 2, 3])
        in_child(x.sum)
        print(x.sum())
    """
    before, after, parent = run_script(code).splitlines()
    assert (before, parent) == ("3.0", "9.0") and "spawn" in after


def test_threads_may_share_arrays():
    from concurrent.futures import ThreadPoolExecutor

    totals, shared = xp.zeros((4, 8), "int32"), xp.arange(8, dtype="int32") * 2
    rows, marks = xp.arange(4), xp.zeros(4, "int32")

    def work(row):
        for _ in range(200):
            totals[row] += shared + row
            marks[rows == row] = marks[row] + 1
        return int(totals[row].sum())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [200 * (56 + 8 * row) for row in range(4)]
    assert marks.tolist() == [200] * 4


@pytest.mark.full
def test_ctrl_c_ends_a_wait_during_which_other_threads_run(run_script):
    code = """
        import _thread, threading, time, cluda as xp
        def work(count):
            return xp.sin(xp.arange(count, dtype="float32")).max()
        # The work is made to take about two seconds.
        count = 1 << 33 if not xp.default_device().is_cpu else 1 << 26
        float(work(count))
        start = time.perf_counter()
        float(work(count))
        rounds = 1 + int(2 / (time.perf_counter() - start))
        results = [work(count) for _ in range(rounds)]
        xp.evaluate(*results)
        end = results[0].queue.record()
        threading.Timer(0.1, _thread.interrupt_main).start()
        try:
            float(results[-1])
        except KeyboardInterrupt:
            print(end.done, round(float(results[-1]), 3))
    """
    assert run_script(code) == "False 1.0\n"


def test_exit_is_clean_with_arrays_and_threads_still_busy(run_script):
    run_script("""
        import threading, numpy as np, cluda as xp
        lent, x = xp.from_dlpack(np.ones(1000)), xp.ones(1000) + 1
        capsule = x.__dlpack__(dl_device=x.__dlpack_device__())
        started = threading.Event()
        def work():
            while True:
                float((lent + x).sum())
                started.set()
        threading.Thread(target=work, daemon=True).start()
        started.wait()
        xp.evaluate(xp.cos(x).cumsum())
    """)
