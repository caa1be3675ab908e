"""What fuses, what is stored, and how pending work is bounded."""

import pickle

import cluda as xp
import numpy as np
import pytest
from comparing import assert_same


def is_stored(x):
    return xp.explain(x).launches == 0


def bytes_in_use():
    return xp.default_device().memory_usage()["in_use"]


@pytest.fixture
def x():
    return xp.asarray(np.linspace(0, 1, 64 * 512, dtype="float32").reshape(64, 512))


def test_a_softmax_with_a_named_part_is_one_kernel(x):
    e = xp.exp(x - x.max(axis=1, keepdims=True))
    p = e / e.sum(axis=1, keepdims=True)
    assert xp.explain(p).launches == 1
    assert_same(p.sum(1), np.ones(64, "float32"))
    assert not is_stored(e)


def test_a_value_is_stored_when_a_second_evaluation_needs_it(x):
    y = xp.tanh(x) * xp.cbrt(x)
    float(y.sum())
    assert not is_stored(y)
    float(y.max())
    assert is_stored(y)


def test_a_loop_learns_to_store_what_it_needs_twice(x):
    stored_at_first_use = []
    for _ in range(3):
        y = xp.cosh(x) - xp.asinh(x)
        float(y.sum())
        stored_at_first_use.append(is_stored(y))
        float(y.max())
    assert stored_at_first_use == [False, True, True]


def test_a_deep_product_is_not_computed_twice(x):
    h = xp.tile(x, 4) @ xp.tile(x, 4).T
    float(xp.tanh(h).sum())
    assert is_stored(h)


def test_a_view_of_a_pending_value_stays_pending_until_either_is_written(x):
    y = x + 1
    row = y[3, ::-1]
    assert xp.explain(row * 2).bytes_moved < x.nbytes / 8 and not is_stored(y)
    row[0] = -5
    assert float(y[3, -1]) == -5 and float(x[3, -1]) != -5


def test_a_write_keeps_only_the_old_values_that_it_overwrites(x):
    top, bottom, expected = x[:8] * 2, x[8:] * 2, x[:8].get() * 2
    x[0] = 7
    assert is_stored(top) and not is_stored(bottom)
    assert_same(top, expected)


def test_updates_of_a_pending_value_fuse_and_those_of_a_stored_one_take_no_memory(x):
    y = x * 2
    y -= 1
    y /= 3
    assert xp.explain(y).launches == 1
    del y
    peak = bytes_in_use()
    x -= x.mean(1, keepdims=True)
    assert is_stored(x) and bytes_in_use() == peak


def test_a_costly_operand_that_is_broadcast_is_computed_once_for_each_element(x):
    factor = xp.exp(xp.sin(x[0])) / xp.cos(x[0])
    assert xp.explain(xp.broadcast_to(x, (64, 64, 512)) * factor).launches == 2


def test_eager_mode_leaves_nothing_pending(x):
    with xp.eager():
        assert is_stored(x + 1)
    assert not is_stored(x + 1)


def test_synchronize_computes_results_but_not_the_steps_to_them(x):
    step = xp.log1p(x) ** 3
    result = step.min(0)
    xp.synchronize()
    assert is_stored(result) and not is_stored(step)


def test_pending_results_do_not_keep_their_dropped_inputs(run_script, tmp_path):
    (tmp_path / "cluda.toml").write_text("pool_limit = '16 MiB'")
    run_script("""
        import numpy as np, cluda as xp
        means = [xp.asarray(np.full(1 << 18, number, "float32")).mean() for number in range(100)]
        assert [float(mean) for mean in means] == list(range(100))
    """)


LOOPS = {
    "chain": "x = x * 0.5 + xp.sqrt(x) * (step % 7)",
    "coupled": "v = v - 0.01 * xp.sin(x); x = x + 0.01 * v",
    "watched": "v = v * 0.9 + x; x = x - 0.1 * v; step % 50 or float((x * x).sum())",
    "in place": "x[1:-1] += 0.1 * (x[2:] + x[:-2] - 2 * x[1:-1]); v += x",
    "shifting": "x = 0.5 * (xp.roll(x, 1) + xp.roll(x, -1)); v = v + x.sum()",
}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.full] * (name != "coupled")) for name in LOOPS]
)
def test_a_long_loop_has_flat_memory_and_soon_stops_compiling(run_script, tmp_path, name):
    steps = 100_000 if name != "coupled" else 20_000
    code = f"""
        import os, resource, numpy as np, cluda as xp
        x, v = xp.asarray(np.linspace(1, 2, 100)), xp.zeros(100)
        def usage():
            host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            return len(os.listdir("kernels")), x.device.memory_usage()["peak"], host
        for step in range({steps}):
            {LOOPS[name]}
            if step == 1000:
                early = usage()
            if step == {steps} // 4:
                warm = usage()
        late = usage()
        assert late[0] == early[0] <= 32 and late[1] == early[1], (early, late)
        assert late[2] - warm[2] < 8 << 10, (warm, late)
        assert xp.isfinite(x).all()
    """
    run_script(code, CLUDA_DUMP_DIR=str(tmp_path / "kernels"))


def test_a_chain_of_copies_of_a_constant_is_cut():
    x = xp.ones(3)
    for _ in range(100_000):
        x = x.copy()
    assert x.tolist() == [1, 1, 1]


def test_values_that_are_stored_after_their_names_have_gone_are_bounded_too(x):
    def statistics(scale):
        e = xp.exp(x * scale)
        return e.sum(), e.max(), e.min()

    before, kept = bytes_in_use(), []
    for scale in range(600):
        total, most, least = statistics(scale / 600)
        xp.evaluate(total)
        xp.evaluate(most)
        kept.append(least)
    assert bytes_in_use() - before < 300 * x.nbytes


def test_a_replay_runs_earlier_work_and_needs_no_check_of_sorted_indices():
    state, unrelated = xp.asarray([3, 1, 2]), xp.asarray([1.0]) * 2
    offset = xp.asarray([1, 2, 3]) * 10
    xp.Replay(lambda x: x.fill(x[xp.argsort(x)] + offset), state).run()
    assert (state.tolist(), offset.tolist()) == ([11, 22, 33], [10, 20, 30])
    assert not is_stored(unrelated)


def test_reading_elements_compiles_nothing(run_script, tmp_path):
    code = """
        import os, numpy as np, cluda as xp
        for dtype in ("int8", "float64", "complex64"):
            x = xp.asarray(np.arange(24, dtype=dtype).reshape(2, 3, 4)).T
            assert [complex(value) for value in x[1, :, 0]] == [1, 5, 9] and x[3, 2, 1].item() == 23
        assert float(xp.asarray(2.5)) == 2.5 and not os.path.exists("kernels")
    """
    run_script(code, CLUDA_DUMP_DIR=str(tmp_path / "kernels"))


def test_a_replay_repeats_a_step_with_new_random_values(x):
    def step(total, generator):
        total += generator.random(total.shape, "float32") * x

    total, generator = xp.zeros_like(x), xp.random.default_rng(3)
    expected, plain = xp.zeros_like(x), xp.random.default_rng(3)
    replay = xp.Replay(step, total, generator)
    before = total + 1
    replay.run(2)
    total *= 2
    replay.run()
    for number in range(3):
        step(expected, plain)
        expected *= 2 if number == 1 else 1
    assert xp.array_equal(total, expected) and xp.all(before == 1)
    assert float(generator.random()) == float(plain.random())
    with pytest.raises(ValueError, match="captured"):
        x += 1


def test_a_replay_refuses_what_its_runs_would_not_repeat(x):
    state, escaped = xp.zeros(3), []
    steps = {
        "cannot record": lambda state: float(state.sum()),
        "would be lost": lambda state: state + 1,
        "same values": lambda state: xp.random.default_rng(),
        "captures": lambda state: x.fill(0),
    }
    for message, step in steps.items():
        with pytest.raises(ValueError, match=message):
            xp.Replay(step, state)
    with pytest.raises(KeyError):
        xp.Replay(lambda state: {}[0], state)
    xp.Replay(lambda state: escaped.append(state + 1), state).run()
    with pytest.raises(ValueError, match="cannot be used outside"):
        escaped[0].get()
    assert state.tolist() == [0, 0, 0]


def test_queues_and_pinned_memory_keep_work_in_order(x):
    queue, host = xp.Queue(), xp.empty_pinned((2, *x.shape), x.dtype)
    start, expected = queue.record(), x.get() * 2
    doubled = x.with_queue(queue) * 2
    assert doubled.queue == queue != x.queue
    doubled.get_async(host[1]).synchronize()
    x.set_async(host[1])
    assert_same(x + 0, expected)
    assert queue.record().seconds_since(start) > 0 and not host[0].any()
    with pytest.raises(ValueError, match="empty_pinned"):
        x.get_async(expected)


@pytest.mark.full
def test_random_values_have_their_distributions_and_survive_pickling():
    generator, count = xp.random.default_rng(1), 100_000
    samples = {
        (2, 9): generator.normal(2, 3, count),
        (3, 4 / 12): generator.uniform(2, 4, count),
        (2, 4): generator.exponential(2, count),
        (2, 2): generator.integers(5, size=count),
        (26, 64): generator.choice([10, 20, 30, 40], count, p=[0.2, 0, 0.8, 0]),
    }
    for moments, values in samples.items():
        assert (float(values.mean()), float(values.var())) == pytest.approx(moments, rel=0.05)
    assert sorted(generator.choice(9, 9, replace=False).tolist()) == list(range(9))
    assert pickle.loads(pickle.dumps(generator)).random(3).tolist() == generator.random(3).tolist()
