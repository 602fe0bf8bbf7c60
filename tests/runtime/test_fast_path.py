"""`step` without a Python frame must be `step` as it is written."""

import copy
import inspect
import pickle
import sys
import warnings
import weakref

import numpy as np
import pytest

from streamrnn import BPTT, SGD, Elman, OnlineLearner, WilliamsZipser

written = OnlineLearner.step.__wrapped__


def frames_entered(call):
    names = []
    sys.setprofile(lambda frame, event, _: names.append(frame.f_code.co_name) if event == "call" else None)
    try:
        call()
    finally:
        sys.setprofile(None)
    return names


def test_only_unusual_calls_reach_python():
    learner, out = OnlineLearner(2), np.empty(1)
    for usual in (
        lambda: learner.step([1.0, 2.0]),
        lambda: learner.step(np.ones(2), 3.0),
        lambda: learner.step((1, 2), None, out=out),
    ):
        assert "step" not in frames_entered(usual)
    assert "step" in frames_entered(lambda: learner.step([1.0, 2.0], 3.0, weight=2.0))


@pytest.mark.parametrize("algorithm", [BPTT(3), BPTT(None)])  # whose history must grow on the way
def test_every_way_to_call_gives_what_python_gives(algorithm):
    learner, rng = OnlineLearner(2, 2, cell=Elman(3), algorithm=algorithm), np.random.default_rng(0)
    twin = copy.deepcopy(learner)
    for x, d in rng.normal(size=(20, 2, 2)):
        for arguments, keywords in [
            ((x,), {}),
            ((x, d), {}),
            ((x.astype(np.float32), d), {}),
            ((x,), {"d": d}),
            ((), {"x": x}),
            ((x, d, 2.0), {}),
            ((x, d), {"out": None}),
            ((x, d), {"out": np.empty(2)}),
            ((x,), {"out": np.empty(4)[::2]}),
            ((x, d), {"weight": 0.5, "out": np.empty(2)}),
        ]:
            given = learner.step(*arguments, **keywords)
            assert keywords.get("out") is None or given is keywords["out"]
            np.testing.assert_array_equal(given.copy(), written(twin, *arguments, **keywords), strict=True)


def test_mistakes_raise_what_python_raises_and_change_nothing():
    learner = OnlineLearner(1)
    with pytest.raises(TypeError, match="missing 1 required"):
        learner.step()
    with pytest.raises(TypeError, match="unexpected keyword"):
        learner.step(1.0, target=2.0)
    with pytest.raises(ValueError, match="out must be"):
        learner.step(1.0, out=[0.0])
    with pytest.raises(AttributeError):
        OnlineLearner.step(object(), 1.0)
    assert learner.ticks == 0


def test_a_warning_points_at_the_caller_and_may_be_an_error():
    def learner():
        return OnlineLearner(1, cell=WilliamsZipser(2), optimizer=SGD(0.1))

    with pytest.warns(RuntimeWarning, match="outside the range") as caught:
        assert np.isfinite(learner().step(1.0, 3.0)).all()
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning):
        (strict := learner()).step(1.0, 3.0)
    assert strict.ticks == 1


def test_each_result_is_a_new_array_and_no_reference_is_lost_or_kept():
    learner, x, narrow, out = OnlineLearner(1), np.ones(1), np.ones(1, np.float32), np.empty(1)
    watched = learner, learner._buffer, x, narrow, out, written
    before = list(map(sys.getrefcount, watched))
    for given in (x, narrow):
        y = learner.step(given, given)
        assert y.flags.owndata and y.flags.writeable and y.flags.c_contiguous
        alive = weakref.ref(y)
        del y
        assert alive() is None
        learner.step(given, out=out)
    del given
    assert list(map(sys.getrefcount, watched)) == before


def test_it_serves_as_a_method_does():
    class Counting(OnlineLearner):
        plain_step, calls = OnlineLearner.step, 0

        def step(self, *arguments):
            self.calls += 1
            return super().step(*arguments)

    learner = Counting(1)
    learner.step(1.0), learner.plain_step(2.0), weakref.WeakMethod(learner.plain_step)()(3.0)
    assert (learner.calls, learner.ticks) == (1, 3)
    assert list(inspect.signature(learner.plain_step).parameters) == ["x", "d", "weight", "elapsed", "out"]
    assert pickle.loads(pickle.dumps(OnlineLearner(1).step))(1.0).shape == (1,)
